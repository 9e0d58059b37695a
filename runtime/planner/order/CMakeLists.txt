# Which hosts a job takes, and which rank goes where among them.
rankbind_add_module(order
  SOURCES grid.cpp grid_order.cpp host_choice.cpp refine.cpp region.cpp slots.cpp strips.cpp
          tiles.cpp top_down.cpp traffic.cpp
  PUBLIC rankbind_network)

# Apart from the rest, so that only what orders by traffic needs Scotch.
find_path(SCOTCH_INCLUDE_DIR scotch.h PATH_SUFFIXES scotch REQUIRED)
find_library(SCOTCH_LIBRARY scotch REQUIRED)
rankbind_add_module(traffic_order
  SOURCES scotch.cpp traffic_order.cpp
  PUBLIC rankbind_order
  PRIVATE ${SCOTCH_LIBRARY})
target_include_directories(rankbind_traffic_order SYSTEM PRIVATE ${SCOTCH_INCLUDE_DIR})
