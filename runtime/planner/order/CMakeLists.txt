# Which hosts a job takes, and which rank goes where among them.
rankbind_add_module(order
  SOURCES grid.cpp grid_order.cpp host_choice.cpp inside_hosts.cpp refine.cpp region.cpp slots.cpp
          strips.cpp tiles.cpp top_down.cpp traffic.cpp
  PUBLIC rankbind_network)

# Apart from the rest, so that only what orders by traffic needs Scotch.
rankbind_add_module(traffic_order SOURCES traffic_order.cpp PUBLIC rankbind_order)
if(RANKBIND_SCOTCH)
  find_path(SCOTCH_INCLUDE_DIR scotch.h PATH_SUFFIXES scotch REQUIRED)
  # The archive comes first: hidden inside librankbind-mpi, it cannot meet a program's own Scotch,
  # whose integers may have another size.
  find_library(RANKBIND_SCOTCH_LIBRARY NAMES libscotch.a scotch REQUIRED)
  target_sources(rankbind_traffic_order PRIVATE scotch.cpp)
  target_include_directories(rankbind_traffic_order SYSTEM PRIVATE ${SCOTCH_INCLUDE_DIR})
  target_link_libraries(rankbind_traffic_order PRIVATE ${RANKBIND_SCOTCH_LIBRARY} Threads::Threads)
  # A shared Scotch cannot see the error handlers that a library hides.
  if(NOT RANKBIND_SCOTCH_LIBRARY MATCHES "[.]a$")
    find_library(RANKBIND_SCOTCHERR_LIBRARY scotcherr REQUIRED)
    target_link_libraries(rankbind_traffic_order PRIVATE ${RANKBIND_SCOTCHERR_LIBRARY})
  endif()
else()
  target_sources(rankbind_traffic_order PRIVATE without_scotch.cpp)
endif()
