add_executable(rankbind_command
  check_command.cpp command_line.cpp exec_command.cpp front.cpp help.cpp installation.cpp
  machine_command.cpp main.cpp plan_command.cpp program.cpp rank.cpp run_command.cpp
  running_ranks.cpp undo.cpp)
set_target_properties(rankbind_command PROPERTIES OUTPUT_NAME rankbind)
set_source_files_properties(help.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR})
file(RELATIVE_PATH shim ${CMAKE_INSTALL_FULL_BINDIR}
     ${CMAKE_INSTALL_FULL_LIBDIR}/librankbind-preload.so)
set_source_files_properties(installation.cpp PROPERTIES
                            COMPILE_DEFINITIONS RANKBIND_SHIM_FROM_COMMAND="${shim}")
target_link_libraries(rankbind_command PRIVATE
  rankbind_bind rankbind_claim rankbind_description rankbind_discovery rankbind_job rankbind_pmix rankbind_report)
# A library that lacks a symbol then fails the shim's trial run, and not the real one.
target_link_options(rankbind_command PRIVATE LINKER:-z,now)
if(RANKBIND_BUILT_IN_LIBRARIES)
  add_subdirectory(built_in)
endif()
rankbind_install_program(rankbind_command)
