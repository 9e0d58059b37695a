add_subdirectory(rankbind)
if(with_stencil)
  add_subdirectory(stencil)
endif()
# It runs what it builds.
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(manual)
endif()
