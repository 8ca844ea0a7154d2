#include "base/statistics.h"
#include "measure/measures.h"
#include "measure/rdma_api.h"

enum {
    MAX_SAMPLES = 10000
};

void measure_registration(struct worker *worker)
{
    const struct payload unused = payload_create(0, 0);
    verbs_api.open(&unused, 1);
    void *memory = map_memory(worker->job.size);
    double *samples = map_memory(MAX_SAMPLES * sizeof *samples);
    const uint64_t deadline = now() + worker->job.duration_ms * MILLISECOND;
    size_t count = 0;
    do
        samples[count++] = in_units(verbs_time_registration(memory, worker->job.size), MICROSECOND);
    while (count < MAX_SAMPLES && now() < deadline);
    report(REGISTRATION_TIME, summarise(samples, count).median);
}
