add_subdirectory(support)
add_subdirectory(machine)
add_subdirectory(network)
add_subdirectory(planner)
