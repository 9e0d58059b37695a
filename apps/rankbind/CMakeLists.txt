add_executable(rankbind_command
  command_line.cpp dry_run.cpp exec_command.cpp machine_command.cpp main.cpp plan_command.cpp program.cpp)
set_target_properties(rankbind_command PROPERTIES OUTPUT_NAME rankbind)
target_compile_definitions(rankbind_command PRIVATE RANKBIND_VERSION="${PROJECT_VERSION}")
target_link_libraries(rankbind_command PRIVATE
  rankbind_apply rankbind_binder rankbind_description rankbind_discovery rankbind_network
  rankbind_launcher_names rankbind_pmix rankbind_report CLI11::CLI11)
install(TARGETS rankbind_command)
