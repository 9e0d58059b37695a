#include "runtime/launcher/table.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Slurm keeps the ids from 0xfffffff0 up for steps that have no ranks, such as salloc's shell.
 * Written as an int, they are negative. */
static int is_special_slurm_step(const char* id) {
  return id[0] == '-' || (strlen(id) == strlen("4294967280") && strcmp(id, "4294967280") >= 0);
}

/* Steps that are started from the shell of `srun --pty` inherit its port. Only in the terminal's
 * own step is the task's stderr a device. */
static int is_slurm_terminal(char* const* envp) {
  if (rankbind_find_variable(envp, "SLURM_PTY_PORT") == NULL) {
    return 0;
  }
  const char* task = rankbind_find_variable(envp, "SLURM_TASK_PID");
  char path[48] = "/proc/";
  const size_t length = task != NULL ? strnlen(task, 20) : 0;
  memcpy(path + strlen("/proc/"), length > 0 ? task : "", length);
  memcpy(path + strlen("/proc/") + length, "/fd/2", sizeof "/fd/2");
  struct statx errors;
  return syscall(SYS_statx, AT_FDCWD, path, 0, STATX_TYPE, &errors) != 0 ||
         S_ISCHR(errors.stx_mode);
}

/* clang-format off */
const struct Launcher rankbind_launchers[] = {
    {"torchrun", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "RANK", "WORLD_SIZE", "MASTER_PORT", "",
     "torchrun torch.distributed.run torch.distributed.launch accelerate"},
    {"DeepSpeed", "LOCAL_RANK", "LOCAL_SIZE", "RANK", "WORLD_SIZE", "MASTER_PORT", "",
     "deepspeed deepspeed.launcher.launch"},
    {"Open MPI", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE", "",
     "mpirun mpiexec orterun oshrun orted prterun prted prte", .serves_pmix = 1},
    {"jsrun", "JSM_NAMESPACE_LOCAL_RANK", "JSM_NAMESPACE_LOCAL_SIZE", "JSM_NAMESPACE_RANK",
     "JSM_NAMESPACE_SIZE", "PMIX_NAMESPACE", "", "jsrun"},
    {"MVAPICH", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_RANK",
     "MV2_COMM_WORLD_SIZE", "", "", "mpirun_rsh mpispawn"},
    {"Hydra", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE", "", "",
     "hydra_pmi_proxy hydra_bstrap_proxy"},
    {"PALS", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE", "PALS_RANKID", "", "PALS_APID", "",
     "palsd aprun"},
    {"Flux", "FLUX_TASK_LOCAL_ID", "", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_JOB_ID",
     "FLUX_JOB_NNODES", "flux flux-broker flux-shell",
     "$(flux job taskmap --ntasks=\"$(flux job taskmap --nodeid=\"$FLUX_TASK_RANK\" \"$FLUX_JOB_ID\""
     " 2>/dev/null)\" \"$FLUX_JOB_ID\" 2>/dev/null ||\n"
     "    echo $((FLUX_JOB_SIZE % FLUX_JOB_NNODES ? 0 : FLUX_JOB_SIZE / FLUX_JOB_NNODES)))",
     .serves_pmix = 1},
    {"Slurm", "SLURM_LOCALID", "", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID",
     "SLURM_STEP_ID", "srun salloc sbatch slurmstepd",
     "$(echo \"${SLURM_GTIDS:-}\" | awk -F, '{print NF}')",
     .serves_pmix = 1, is_special_slurm_step, is_slurm_terminal},

    {"PMIx", "", "", "PMIX_RANK", "", "PMIX_NAMESPACE", "PMIX_RANK", "prterun prted prte prun"},
    {"PMI", "", "", "PMI_RANK", "PMI_SIZE", "", "PMI_RANK", ""},
    {"ALPS", "", "", "ALPS_APP_PE", "", "ALPS_APP_ID", "ALPS_APP_PE", ""},
    {"a script", "LOCAL_RANK", "", "RANK", "WORLD_SIZE", "MASTER_PORT", "LOCAL_RANK", ""},
    {NULL},
};
/* clang-format on */

static const char* const remote_shells = "rsh ssh sshd";

int rankbind_sets_pytorch_variables(const struct Launcher* launcher) {
  return strcmp(launcher->local_rank, RANKBIND_PYTORCH_LOCAL_RANK) == 0;
}

const char* rankbind_find_variable(char* const* envp, const char* name) {
  const size_t length = strlen(name);
  for (; length > 0 && *envp != NULL; ++envp) {
    if (strncmp(*envp, name, length) == 0 && (*envp)[length] == '=') {
      return *envp + length + 1;
    }
  }
  return NULL;
}

int rankbind_marks_rank(const struct Launcher* launcher, char* const* envp) {
  const char* mark =
      rankbind_find_variable(envp, *launcher->mark != '\0' ? launcher->mark : launcher->local_size);
  return mark != NULL &&
         (*launcher->local_rank == '\0' ||
          rankbind_find_variable(envp, launcher->local_rank) != NULL) &&
         (launcher->is_special_mark == NULL || !launcher->is_special_mark(mark));
}

static const char* base_name(const char* path) {
  const char* slash = strrchr(path, '/');
  return slash != NULL ? slash + 1 : path;
}

static int is_listed(const char* list, const char* name, size_t length) {
  while (*list != '\0') {
    const size_t listed = strcspn(list, " ");
    if (listed == length && strncmp(list, name, length) == 0) {
      return 1;
    }
    list += listed + (list[listed] == ' ');
  }
  return 0;
}

static int names_one_of(const char* programs, const char* path) {
  const char* name = base_name(path);
  const size_t length = strcspn(name, ".:");
  const char* suffix = name + length;
  /* Distributions add a suffix, as in mpiexec.hydra, and daemons a title, as in "slurmstepd:
   * [7.0]". But flux.x or flux.py is likely a user's own program. */
  return is_listed(programs, name, length) &&
         (*suffix != '.' || strncmp(name, "mpi", 3) == 0 || strcmp(suffix, ".openmpi") == 0);
}

int rankbind_runs_one_of(const char* programs, char* const* argv) {
  if (*argv == NULL) {
    return 0;
  }
  if (strncmp(base_name(*argv), "python", strlen("python")) == 0) {
    for (++argv; *argv != NULL && **argv == '-'; ++argv) {
      if (strcmp(*argv, "-m") == 0 && argv[1] != NULL) {
        return strchr(argv[1], '.') != NULL && is_listed(programs, argv[1], strlen(argv[1]));
      }
    }
  }
  return *argv != NULL && names_one_of(programs, *argv);
}

static int numactl_chooses_cpus(char* const* argv) {
  static const char* const options[] = {"-C", "-N", "--physcpubind", "--cpunodebind", "--cpubind"};
  /* Its options and their lists end where the program's name begins. */
  for (; *argv != NULL && (strspn(*argv, "-+!$0123456789") > 0 || strcmp(*argv, "all") == 0);
       ++argv) {
    for (size_t i = 0; i < sizeof options / sizeof *options; ++i) {
      if (strncmp(*argv, options[i], strlen(options[i])) == 0) {
        return 1;
      }
    }
  }
  return 0;
}

int rankbind_is_launcher(char* const* argv) {
  if (*argv != NULL && strcmp(base_name(*argv), "numactl") == 0) {
    return numactl_chooses_cpus(argv + 1);
  }
  for (const struct Launcher* launcher = rankbind_launchers; launcher->name != NULL; ++launcher) {
    if (rankbind_runs_one_of(launcher->programs, argv)) {
      return 1;
    }
  }
  return rankbind_runs_one_of(remote_shells, argv);
}
