/* mpirun ends a job, with status 1, when a rank exits without MPI_Finalize. Open MPI 4 and 5 miss
 * that in a rank which has been through an exchange, because they have already seen that rank
 * finalise once, and the other ranks then wait for ever. So such a rank fails here instead. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bindings/preload/in_program.h"
#include "runtime/bind/variables.h"
#include "runtime/launcher/table.h"

/* Before glibc 2.34 it is in libdl, which any MPI brings and the shim must not. */
#pragma weak dlsym

static long guarded_process;

static int mpi_says(const char* question) {
  void* symbol = dlsym != NULL ? dlsym(RTLD_DEFAULT, question) : NULL;
  int (*ask)(int*) = NULL;
  memcpy((void*)&ask, (void*)&symbol, sizeof ask);
  int answer = 0;
  return ask != NULL && ask(&answer) == 0 && answer != 0;
}

/* It is registered before the program begins, and so runs after the program's own handlers. A
 * profiler's wrappers of the MPI_ names may be unusable by then. */
static void fail_if_unfinalised(int status, void* unused) {
  (void)unused;
  if (status == EXIT_SUCCESS && getpid() == guarded_process && mpi_says("PMPI_Initialized") &&
      !mpi_says("PMPI_Finalized")) {
    fputs(
        "rankbind: error: this rank exited without MPI_Finalize, for which mpirun ends a job; "
        "call it before exiting\n",
        stderr);
    fflush(NULL);
    _exit(EXIT_FAILURE);
  }
}

/* A rank's children inherit the variable, but may run alone or in a job of their own. */
static int is_in_guarded_job(char* const* envp) {
  const char* guarded = rankbind_find_variable(envp, RANKBIND_MUST_FINALIZE_VARIABLE);
  for (const struct Launcher* row = rankbind_launchers; guarded != NULL && row->name != NULL;
       ++row) {
    const char* job = rankbind_find_variable(envp, row->job);
    if (job != NULL && strcmp(job, guarded) == 0) {
      return 1;
    }
  }
  return 0;
}

int rankbind_guard_finalize(char* const* envp) {
  if (!is_in_guarded_job(envp)) {
    return 0;
  }
  guarded_process = syscall(SYS_getpid);
  return on_exit(fail_if_unfinalised, NULL) == 0;
}
