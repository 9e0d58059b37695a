add_subdirectory(rankbind)
