#include <stddef.h>
#include <string.h>

#include "bindings/preload/protocol.h"

static const char* const launchers[] = {"accelerate",
                                        "aprun",
                                        "deepspeed",
                                        "flux",
                                        "flux-broker",
                                        "flux-shell",
                                        "hydra_bstrap_proxy",
                                        "hydra_pmi_proxy",
                                        "jsrun",
                                        "mpiexec",
                                        "mpirun",
                                        "orted",
                                        "orterun",
                                        "oshrun",
                                        "palsd",
                                        "prte",
                                        "prted",
                                        "prterun",
                                        "prun",
                                        "rsh",
                                        "salloc",
                                        "sbatch",
                                        "slurmstepd",
                                        "srun",
                                        "ssh",
                                        "sshd",
                                        "torchrun"};

static const char* const launcher_modules[] = {"torch.distributed.launch", "torch.distributed.run"};

static const char* base_name(const char* path) {
  const char* slash = strrchr(path, '/');
  return slash != NULL ? slash + 1 : path;
}

/* Distributions add a suffix, as in mpirun.openmpi and mpiexec.hydra. */
static int names_launcher(const char* path) {
  const char* name = base_name(path);
  const size_t length = strcspn(name, ".");
  for (size_t i = 0; i < sizeof launchers / sizeof *launchers; ++i) {
    if (strlen(launchers[i]) == length && strncmp(name, launchers[i], length) == 0) {
      const char* suffix = name + length;
      /* "flux" is also a likely name for a user's own flux.x or flux.py. */
      return *suffix == '\0' || strncmp(name, "mpi", 3) == 0 || strcmp(suffix, ".openmpi") == 0;
    }
  }
  return 0;
}

static int python_runs_launcher(char* const* argv) {
  for (; *argv != NULL && **argv == '-'; ++argv) {
    if (strcmp(*argv, "-m") == 0 && argv[1] != NULL) {
      for (size_t i = 0; i < sizeof launcher_modules / sizeof *launcher_modules; ++i) {
        if (strcmp(argv[1], launcher_modules[i]) == 0) {
          return 1;
        }
      }
      return 0;
    }
  }
  return *argv != NULL && names_launcher(*argv);
}

static int numactl_chooses_cpus(char* const* argv) {
  static const char* const options[] = {"-C", "-N", "--physcpubind", "--cpunodebind", "--cpubind"};
  /* Its options and their lists end where the program's name begins. */
  for (; *argv != NULL && (strspn(*argv, "-+!0123456789") > 0 || strcmp(*argv, "all") == 0);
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
  if (argv[0] == NULL) {
    return 0;
  }
  if (strncmp(base_name(argv[0]), "python", strlen("python")) == 0) {
    return python_runs_launcher(argv + 1);
  }
  if (strcmp(base_name(argv[0]), "numactl") == 0) {
    return numactl_chooses_cpus(argv + 1);
  }
  return names_launcher(argv[0]);
}
