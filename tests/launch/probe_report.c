#include "probe_report.h"

#include <numaif.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static char* text;
static size_t length;
static FILE* report;

static void add_cpus(const char* key, const cpu_set_t* cpus) {
  fprintf(report, "\"%s\": [", key);
  for (int cpu = 0, count = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, cpus)) {
      fprintf(report, "%s%d", count++ > 0 ? "," : "", cpu);
    }
  }
  fprintf(report, "], ");
}

static void add_nodes(const char* key, unsigned long nodes) {
  fprintf(report, "\"%s\": [", key);
  for (int node = 0, count = 0; node < 64; ++node) {
    if ((nodes >> node) & 1) {
      fprintf(report, "%s%d", count++ > 0 ? "," : "", node);
    }
  }
  fprintf(report, "], ");
}

static void add_thread_cpus(void) {
  cpu_set_t all;
  CPU_ZERO(&all);
#pragma omp parallel
  {
    cpu_set_t own;
    sched_getaffinity(0, sizeof own, &own);
#pragma omp critical
    CPU_OR(&all, &all, &own);
  }
  add_cpus("thread_cpus", &all);
}

static void add_memory(void) {
  int mode = -1;
  unsigned long nodes[16] = {0};
  get_mempolicy(&mode, nodes, sizeof nodes * 8, NULL, 0);
  fprintf(report, "\"memory_mode\": %d, ", mode);
  add_nodes("memory_nodes", nodes[0]);

  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  const size_t bytes = 256 * page;
  char* pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  unsigned long touched = 0;
  for (size_t at = 0; pages != MAP_FAILED && at < bytes; at += page) {
    pages[at] = 1;
    int node = 0;
    if (get_mempolicy(&node, NULL, 0, pages + at, MPOL_F_NODE | MPOL_F_ADDR) == 0) {
      touched |= 1UL << node;
    }
  }
  add_nodes("page_nodes", touched);
}

static void add_variables(void) {
  static const char* const names[] = {"CUDA_DEVICE_ORDER", "CUDA_VISIBLE_DEVICES", "NCCL_IB_HCA",
                                      "OMP_NUM_THREADS",   "OMP_PLACES",           "OMP_PROC_BIND",
                                      "UCX_NET_DEVICES"};
  fprintf(report, "\"env\": {");
  for (size_t i = 0, count = 0; i < sizeof names / sizeof *names; ++i) {
    const char* value = getenv(names[i]);
    if (value != NULL) {
      fprintf(report, "%s\"%s\": \"%s\"", count++ > 0 ? ", " : "", names[i], value);
    }
  }
  fprintf(report, "}, ");
}

void probe_observe(void) {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  char host[256] = "";
  gethostname(host, sizeof host - 1);
  report = open_memstream(&text, &length);
  fprintf(report, "{\"host\": \"%s\", \"max_threads\": %d, ", host, omp_get_max_threads());
  add_cpus("cpus", &cpus);
  add_thread_cpus();
  add_memory();
  add_variables();
}

void probe_print(int rank, int sum) {
  fprintf(report, "\"rank\": %d, \"sum\": %d}\n", rank, sum);
  fclose(report);
  /* One write, so that the ranks' lines do not mix. */
  if (write(STDOUT_FILENO, text, length) < 0) {
    perror("probe");
  }
  free(text);
}
