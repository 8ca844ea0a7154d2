/* A thread that sleeps no longer queues for its core, though others still want it. So the verdict
 * stands for a while, and twice as long each time that it is confirmed. */
#include "core/numbers.h"
#include "monitor/run_queue.h"
#include "wait/doze.h"

#include <stdatomic.h>

#define LOOK_INTERVAL (4 * AV_MILLISECOND)
#define SHORTEST_VERDICT (20 * AV_MILLISECOND)
#define LONGEST_VERDICT (640 * AV_MILLISECOND)
#define CONFIRMS_WITHIN (100 * AV_MILLISECOND)

enum {
    CROWDED_SHARE = 5 /* a thread that queues for more than this part of the time */
};

static _Atomic av_time crowded_until;
static _Atomic av_time verdict_length;

bool av_is_crowded(av_time now)
{
    return now < atomic_load_explicit(&crowded_until, memory_order_relaxed);
}

static void note_crowding(av_time now)
{
    const av_time until = crowded_until;
    av_time length = verdict_length;
    if (now >= until)
        length = now - until < CONFIRMS_WITHIN ? AV_MIN(2 * length, LONGEST_VERDICT) : 0;
    length = AV_MAX(length, SHORTEST_VERDICT);
    verdict_length = length;
    crowded_until = now + length;
}

void av_crowding_look(struct av_dozer *dozer, av_time now)
{
    if (now < dozer->looked_at + LOOK_INTERVAL)
        return;
    av_time queued = dozer->queued;
    if (av_run_queue_of_thread(&queued) && dozer->looked_at &&
        (queued - dozer->queued) * CROWDED_SHARE > now - dozer->looked_at)
        note_crowding(now);
    dozer->looked_at = now;
    dozer->queued = queued;
}
