add_subdirectory(binder)
add_subdirectory(preload)
