cmake_minimum_required(VERSION 3.22)
project(rankbind VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Gives each rank of a job a GPU with the cores, memory and NIC beside it")

option(RANKBIND_BUILD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(RANKBIND_MPI "Build the MPI helpers, where MPI is found" ON)
option(RANKBIND_FORTRAN "Build the Fortran module, where a compiler is found" ON)
option(RANKBIND_SCOTCH "Order ranks by their traffic (needs Scotch 7)" ON)
option(RANKBIND_YAML "Read Slurm's topology.yaml (needs yaml-cpp)" ON)
option(RANKBIND_WERROR "Treat compiler warnings as errors" OFF)
option(RANKBIND_FUZZ "Build the libFuzzer targets (needs Clang)" OFF)
set(RANKBIND_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Targets.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(runtime)
add_subdirectory(pmix)
add_subdirectory(bindings)
add_subdirectory(apps)
include(cmake/Package.cmake)

if(RANKBIND_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
