/* The variables that each launcher gives a rank. It is C, because the preload shim reads it too. */
#ifndef RANKBIND_LAUNCHER_VARIABLES_H
#define RANKBIND_LAUNCHER_VARIABLES_H

#include <string.h>

struct LauncherVariables {
  const char* local_rank;
  const char* mark; /* with local_rank, shows that the process is a rank */
  const char* rank;
  const char* size;
  const char* job;
};

enum { launcher_count = 6, slurm_row = launcher_count - 1 };

/* In the order of rankbind::Launcher. */
static const struct LauncherVariables launcher_variables[launcher_count] = {
    {"LOCAL_RANK", "LOCAL_WORLD_SIZE", "RANK", "WORLD_SIZE", "MASTER_PORT"},
    {"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE"},
    {"MPI_LOCALRANKID", "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE", ""},
    {"PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE", "PALS_RANKID", "", "PALS_APID"},
    {"FLUX_TASK_LOCAL_ID", "FLUX_JOB_NNODES", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_JOB_ID"},
    {"SLURM_LOCALID", "SLURM_STEP_ID", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID"},
};

/* Slurm keeps the ids from 0xfffffff0 up for steps that have no ranks, such as salloc's shell.
 * Written as an int, they are negative. */
static inline int is_special_slurm_step(const char* id) {
  return id[0] == '-' || (strlen(id) == strlen("4294967280") && strcmp(id, "4294967280") >= 0);
}

#endif
