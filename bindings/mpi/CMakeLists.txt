# MPI is private: a program that passes communicators links its own.
rankbind_add_library(rankbind-mpi mpi
  SOURCES collectives.cpp fortran_calls.cpp groups.cpp
  EXPORTS exports.map
  PRIVATE rankbind_support MPI::MPI_CXX)
target_link_libraries(rankbind-mpi PUBLIC rankbind)
