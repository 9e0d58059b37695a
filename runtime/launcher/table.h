/* The launchers that rankbind knows, one row each: the variables that tell a rank who it is, and
 * the names of the launcher's own programs. The preload shim, the C++ and the exported script all
 * read this table. It is C and allocates nothing, because the shim runs before libc is ready.
 *
 * A launcher that needs more than a row also has a file here, listed in rules.cpp. */
#ifndef RANKBIND_LAUNCHER_TABLE_H
#define RANKBIND_LAUNCHER_TABLE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A variable that a launcher does not have is "". */
struct Launcher {
  const char* name;
  const char* local_rank;
  const char* local_size;
  const char* rank;
  const char* size;
  const char* job;
  const char* mark;             /* set in a rank; where this is "", local_size is the mark */
  const char* programs;         /* its commands, daemons and Python modules, between spaces */
  const char* shell_local_size; /* a shell word, where no variable holds the count */
  int serves_pmix;
  /* Null, or whether this value of the mark is for something that has no ranks. */
  int (*is_special_mark)(const char* mark);
  /* Null, or whether a process with these variables belongs to somebody's terminal. */
  int (*is_terminal)(char* const* envp);
};

/* In the order in which launchers usually nest, innermost first, and ending in a row with no name.
 * The last rows have no local size. They show that a process is a rank, but not how to place it. */
extern const struct Launcher rankbind_launchers[];

/* PyTorch's launchers give the local rank in this variable, and their programs select the GPU of
 * that number. Scripts under other launchers often set it too. */
#define RANKBIND_PYTORCH_LOCAL_RANK "LOCAL_RANK"

int rankbind_sets_pytorch_variables(const struct Launcher* launcher);

/* Null if it is not set. */
const char* rankbind_find_variable(char* const* envp, const char* name);

/* Whether these are the variables of one of the launcher's ranks. */
int rankbind_marks_rank(const struct Launcher* launcher, char* const* envp);

/* Whether this command line runs one of `programs`, itself or through Python. */
int rankbind_runs_one_of(const char* programs, char* const* argv);

/* Whether this command line starts ranks or shells of its own, which binding it would confine, or
 * is numactl choosing CPUs, which refuses any that are outside its mask. */
int rankbind_is_launcher(char* const* argv);

#ifdef __cplusplus
}
#endif

#endif
