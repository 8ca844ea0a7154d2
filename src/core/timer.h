/* Deadlines, on a clock that the caller supplies. Nothing here allocates. */
#ifndef AV_CORE_TIMER_H
#define AV_CORE_TIMER_H

#include <stdint.h>

typedef uint64_t av_time; /* nanoseconds */

#define AV_MICROSECOND UINT64_C(1000)
#define AV_MILLISECOND UINT64_C(1000000)
#define AV_SECOND UINT64_C(1000000000)
#define AV_NEVER UINT64_MAX

struct av_timer {
    av_time due;
    av_time late; /* how long after `due` it last expired */
    void (*expire)(struct av_timer *timer, av_time now);
    struct av_timer *child;
    struct av_timer *sibling;
    struct av_timer *before; /* the parent of a first child, else the previous sibling */
};

/* A pairing heap. */
struct av_timers {
    struct av_timer *first;
};

void av_timer_init(struct av_timer *timer, void (*expire)(struct av_timer *, av_time));
void av_timer_move(struct av_timers *timers, struct av_timer *timer, av_time due);
void av_timer_cancel(struct av_timers *timers, struct av_timer *timer);
void av_timers_run(struct av_timers *timers, av_time now);

/* Makes the timer expire at `due` or sooner. Deadlines that keep receding then cost one comparison
 * each; the handler checks what is really due, and arms again. */
static inline void av_timer_arm(struct av_timers *timers, struct av_timer *timer, av_time due)
{
    if (due < timer->due)
        av_timer_move(timers, timer, due);
}

static inline av_time av_timers_next(const struct av_timers *timers)
{
    return timers->first ? timers->first->due : AV_NEVER;
}

#endif
