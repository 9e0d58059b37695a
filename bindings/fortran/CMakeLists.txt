set(sources rankbind.f90)
set(modules rankbind.mod)
set(libraries rankbind)
if(with_mpi)
  list(APPEND sources rankbind_mpi.f90)
  list(APPEND modules rankbind_mpi.mod)
  list(APPEND libraries rankbind-mpi)
endif()

add_library(rankbind-fortran STATIC ${sources})
add_library(rankbind::fortran ALIAS rankbind-fortran)
set(module_directory ${CMAKE_CURRENT_BINARY_DIR}/modules)
set_target_properties(rankbind-fortran PROPERTIES
  EXPORT_NAME fortran Fortran_MODULE_DIRECTORY ${module_directory})
target_include_directories(rankbind-fortran PUBLIC $<BUILD_INTERFACE:${module_directory}>)
target_link_libraries(rankbind-fortran PUBLIC ${libraries})
if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
  target_compile_options(rankbind-fortran PRIVATE
                         -std=f2008 -Wall -Wextra $<$<BOOL:${RANKBIND_WERROR}>:-Werror>)
endif()

# A .mod file suits one compiler only, so the sources go with them.
list(TRANSFORM modules PREPEND ${module_directory}/)
install(FILES ${modules} ${sources} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/rankbind)
install(TARGETS rankbind-fortran EXPORT rankbind
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/rankbind)
