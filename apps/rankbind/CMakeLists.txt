add_executable(rankbind_command
  check_command.cpp running_ranks.cpp undo.cpp
  command_line.cpp dry_run.cpp exec_command.cpp machine_command.cpp main.cpp plan_command.cpp program.cpp)
set_target_properties(rankbind_command PROPERTIES OUTPUT_NAME rankbind)
target_compile_definitions(rankbind_command PRIVATE RANKBIND_VERSION="${PROJECT_VERSION}")
target_link_libraries(rankbind_command PRIVATE
  rankbind_apply rankbind_binder rankbind_description rankbind_discovery rankbind_network
  rankbind_shim_support rankbind_pmix rankbind_report CLI11::CLI11)
target_sources(rankbind_command PRIVATE job_hosts.cpp pattern.cpp run_command.cpp)
target_link_libraries(rankbind_command PRIVATE
  rankbind_network_file rankbind_traffic_file rankbind_traffic_order)
# A library that lacks a symbol then fails the shim's trial run, and not the real one.
target_link_options(rankbind_command PRIVATE LINKER:-z,now)
install(TARGETS rankbind_command)
