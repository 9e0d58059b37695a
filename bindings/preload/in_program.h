/* What both the shim and librankbind do inside a program. It is C, and needs libc alone. */
#ifndef RANKBIND_PRELOAD_IN_PROGRAM_H
#define RANKBIND_PRELOAD_IN_PROGRAM_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An OpenMP runtime that pins threads cuts the first thread's mask to one place before main. This
 * adds the CPUs of all its places to a cpu_set_t of `bytes`, and returns how many places there are.
 */
int rankbind_add_openmp_places(void* mask, size_t bytes);

/* Where the variables say that mpirun has lost sight of this rank's MPI_Finalize, makes an exit
 * without one fail. Returns whether it did. For a library's constructor. */
int rankbind_guard_finalize(char* const* envp);

#ifdef __cplusplus
}
#endif

#endif
