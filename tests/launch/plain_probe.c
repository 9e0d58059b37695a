/* The probe without MPI. Given a number, it then stays for that many seconds. */
#include <stdlib.h>
#include <unistd.h>

#include "probe_report.h"

int main(int argc, char** argv) {
  probe_observe();
  static const char* const names[] = {"RANK",        "OMPI_COMM_WORLD_RANK", "PMI_RANK",
                                      "PALS_RANKID", "FLUX_TASK_RANK",       "SLURM_PROCID"};
  const char* rank = NULL;
  for (size_t i = 0; rank == NULL && i < sizeof names / sizeof *names; ++i) {
    rank = getenv(names[i]);
  }
  probe_print(rank != NULL ? (int)strtol(rank, NULL, 10) : 0, 0);
  sleep(argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 0);
  return 0;
}
