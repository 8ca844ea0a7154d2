/* What a crowd of connected QPs costs its process. */
#ifndef BENCH_MEASURE_IDLE_QPS_H
#define BENCH_MEASURE_IDLE_QPS_H

#include "measure/rdma_api.h"

/* Connects the job's idle QPs through verbs, uses each once, and reports memory and idle CPU. */
void connect_idle_qps(const struct worker *worker, const struct rdma_address *peer);

void report_threads_and_descriptors(void);

#endif
