add_subdirectory(rankbind)
add_subdirectory(stencil)
