# The man pages and the bash completion: the templates here, filled from the option table.

add_executable(rankbind_fill completion.cpp main.cpp man_page.cpp)
target_link_libraries(rankbind_fill PRIVATE rankbind_description rankbind_options)
target_compile_definitions(rankbind_fill PRIVATE RANKBIND_VERSION="${PROJECT_VERSION}")
set_target_properties(rankbind_fill PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# rankbind_fill(FOLDER FILE KIND TEMPLATE...): makes FOLDER/FILE, and installs it there.
function(rankbind_fill folder file kind)
  set(inputs "")
  foreach(input IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH input)
    list(APPEND inputs ${input})
  endforeach()
  set(output ${PROJECT_BINARY_DIR}/${folder}/${file})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  add_custom_command(OUTPUT ${output} COMMAND rankbind_fill ${kind} ${output} ${inputs}
                     DEPENDS rankbind_fill ${inputs} VERBATIM)
  install(FILES ${output} DESTINATION ${folder})
  set(filled ${filled} ${output} PARENT_SCOPE)
endfunction()

set(man1 ${CMAKE_INSTALL_MANDIR}/man1)
rankbind_fill(${man1} rankbind.1 exec rankbind.roff common.roff)
foreach(command run plan machine check)
  rankbind_fill(${man1} rankbind-${command}.1 ${command} ${command}.roff common.roff)
endforeach()
rankbind_fill(${CMAKE_INSTALL_DATADIR}/bash-completion/completions rankbind completion
              completion.bash)

# The stencil is a program like any user's, with options of its own.
if(with_stencil AND NOT RANKBIND_SANITIZE)
  set(help ${CMAKE_CURRENT_BINARY_DIR}/stencil-help.txt)
  # If the build runs inside a job, the stencil must not take itself for one of the ranks.
  set(stencil ${CMAKE_COMMAND} -E env --unset=OMPI_COMM_WORLD_SIZE --unset=PMI_SIZE
              --unset=SLURM_STEP_NUM_TASKS $<TARGET_FILE:rankbind-stencil>)
  add_custom_command(OUTPUT ${help}
                     COMMAND ${stencil} --help >${help}
                     COMMAND ${stencil} compare --help >>${help}
                     DEPENDS rankbind-stencil)
  rankbind_fill(${man1} rankbind-stencil.1 stencil stencil.roff ${help})
endif()

add_custom_target(rankbind_manual ALL DEPENDS ${filled})
