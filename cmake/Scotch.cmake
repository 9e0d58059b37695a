# Where Scotch 6 or later is found: sets with_scotch and scotch_VERSION, and adds rankbind_scotch.

find_path(RANKBIND_SCOTCH_INCLUDE_DIR scotch.h PATH_SUFFIXES scotch)
if(NOT RANKBIND_SCOTCH_INCLUDE_DIR)
  return()
endif()
file(STRINGS ${RANKBIND_SCOTCH_INCLUDE_DIR}/scotch.h version_parts
     REGEX "^#define SCOTCH_(VERSION|RELEASE|PATCHLEVEL) +[0-9]+")
list(TRANSFORM version_parts REPLACE "[^0-9]" "")
list(JOIN version_parts . scotch_VERSION)

# The archive comes first: hidden inside librankbind-mpi, it cannot meet a program's own Scotch,
# whose integers may have another size.
find_library(RANKBIND_SCOTCH_LIBRARY NAMES libscotch.a scotch NAMES_PER_DIR)
if(NOT RANKBIND_SCOTCH_LIBRARY OR scotch_VERSION VERSION_LESS 6)
  return()
endif()

add_library(rankbind_scotch INTERFACE IMPORTED)
target_include_directories(rankbind_scotch INTERFACE ${RANKBIND_SCOTCH_INCLUDE_DIR})
target_link_libraries(rankbind_scotch INTERFACE ${RANKBIND_SCOTCH_LIBRARY} Threads::Threads)
# A shared Scotch cannot see the error handlers that a library hides.
if(NOT RANKBIND_SCOTCH_LIBRARY MATCHES "[.]a$")
  find_library(RANKBIND_SCOTCHERR_LIBRARY scotcherr REQUIRED)
  target_link_libraries(rankbind_scotch INTERFACE ${RANKBIND_SCOTCHERR_LIBRARY})
endif()
set(with_scotch ON)
