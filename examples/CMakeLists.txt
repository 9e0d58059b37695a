# Built with rankbind, and also on its own against an installation:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
if(NOT TARGET rankbind::rankbind)
  project(rankbind_examples C CXX Fortran)
  find_package(rankbind REQUIRED)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(where_c where.c)
target_link_libraries(where_c PRIVATE rankbind::rankbind)

if(NOT TARGET rankbind::mpi)
  return()
endif()
find_package(MPI REQUIRED)
find_package(OpenMP)

add_executable(neighbours_cpp neighbours.cpp)
target_link_libraries(neighbours_cpp PRIVATE rankbind::autobind rankbind::mpi MPI::MPI_CXX)

if(OpenMP_C_FOUND)
  add_executable(hello hello.c)
  target_link_libraries(hello PRIVATE MPI::MPI_C OpenMP::OpenMP_C)
endif()

if(TARGET rankbind::fortran AND MPI_Fortran_FOUND)
  add_executable(teams_fortran teams.f90)
  target_link_libraries(teams_fortran PRIVATE rankbind::fortran MPI::MPI_Fortran)
endif()
