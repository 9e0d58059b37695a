add_executable(rankbind_command
  check_command.cpp command_line.cpp dry_run.cpp exec_command.cpp help.cpp job_hosts.cpp
  machine_command.cpp main.cpp pattern.cpp plan_command.cpp program.cpp run_command.cpp
  running_ranks.cpp undo.cpp)
set_target_properties(rankbind_command PROPERTIES OUTPUT_NAME rankbind)
set_source_files_properties(help.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR})
target_link_libraries(rankbind_command PRIVATE
  rankbind_apply rankbind_binder rankbind_description rankbind_discovery rankbind_topology_yaml
  rankbind_pmix rankbind_report rankbind_shim_support rankbind_traffic_file rankbind_traffic_order
  CLI11::CLI11)
# A library that lacks a symbol then fails the shim's trial run, and not the real one.
target_link_options(rankbind_command PRIVATE LINKER:-z,now)
rankbind_install_program(rankbind_command)
