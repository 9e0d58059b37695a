/* What the kernel and the environment say about a process, independently of rankbind's own code. */
#ifndef PROBE_REPORT_H
#define PROBE_REPORT_H

/* Call it on the first line of main. */
void probe_observe(void);

/* One line of JSON on stdout. `sum` shows that the job's ranks could talk. */
void probe_print(int rank, int sum);

#endif
