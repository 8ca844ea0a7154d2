/* What one call costs the thread that makes it. */
#include "measure/connecting.h"
#include "measure/measures.h"

#include <anyverbs/anyverbs.h>

enum {
    CALLS_PER_BATCH = 1000
};

/* The quickest batch is the one that nothing interrupted. */
static void time_batches(const struct worker *worker, void (*batch)(void))
{
    uint64_t best = UINT64_MAX;
    const uint64_t end = now() + worker->job.duration_ms * MILLISECOND;
    for (uint64_t start = now(); start < end || best == UINT64_MAX;) {
        batch();
        const uint64_t time = now();
        best = LESSER(best, time - start);
        start = time;
    }
    report(CALL_TIME, in_units(best, CALLS_PER_BATCH));
}

static void poll_in_vain(void)
{
    struct completion completions[POLL_BATCH];
    for (int i = 0; i < CALLS_PER_BATCH; i++)
        verbs_api.poll(completions);
}

/* The CQ has no QP, so that little but the timing is left. */
void measure_empty_polls(struct worker *worker)
{
    const struct payload payload = payload_create(worker->job.size, 0);
    verbs_api.open(&payload, 1);
    time_batches(worker, poll_in_vain);
}

static void visit_region(void)
{
    const int region = anyverbs_region("benchmark");
    for (int i = 0; i < CALLS_PER_BATCH; i += 2)
        if (anyverbs_region_begin(region) < 0 || anyverbs_region_end(region) < 0)
            fail_case("the library refuses the region");
}

void measure_region_calls(struct worker *worker)
{
    time_batches(worker, visit_region);
}
