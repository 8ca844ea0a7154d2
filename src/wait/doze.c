#include "wait/doze.h"

#include "core/numbers.h"
#include "monitor/stopwatch.h"
#include "monitor/waiter.h"

#include <poll.h>
#include <sched.h>
#include <stdlib.h>

static av_time knob(const char *name, av_time usual)
{
    const char *v = getenv(name);
    return v ? strtoull(v, 0, 10) : usual;
}
#define KNOB(name, usual)              \
    ({                                 \
        static av_time k;              \
        if (!k)                        \
            k = 1 + knob(name, usual); \
        k - 1;                         \
    })

/* A peer that is running answers within this, and so does one that we have just woken. */
#define LONG_SPIN KNOB("K_LONG", 30 * AV_MICROSECOND)
#define SHORT_SPIN KNOB("K_SHORT", 2 * AV_MICROSECOND)
/* Our own daemons may be waiting for this core. */
#define YIELD_INTERVAL (50 * AV_MICROSECOND)
#define SHORTEST_DOZE (20 * AV_MICROSECOND)

enum {
    /* After this many long waits in a row, the next is expected to be long too. */
    LONG_WAITS_BELIEVED = 3,
    /* Two ranks that both sleep at once never find out that they could both spin. */
    LONG_SPIN_EVERY = 16,
    SPARE_ROUND_POLLS = 4,
    MOST_ROUND_POLLS = 64,
    /* Where no message would wake us, we are late by at most this part of the wait. */
    BLIND_DOZE_SHARE = 8,
    /* A program may be counting its polls, so they go on for this part of a sleep in vain. */
    SPIN_AFTER_DOZE_SHARE = 16,
};

static enum av_wait_mode mode(void)
{
    return atomic_load_explicit(&av_wait_rules.mode, memory_order_relaxed);
}

static bool may_sleep(av_time now)
{
    return mode() == AV_WAIT_SLEEP || (mode() == AV_WAIT_AUTO && av_is_crowded(now));
}

static av_time spin_time(const struct av_dozer *dozer)
{
    const bool expects_long_wait = dozer->long_waits >= KNOB("K_BELIEVE", LONG_WAITS_BELIEVED) &&
                                   dozer->long_waits % KNOB("K_EVERY", LONG_SPIN_EVERY) != 0;
    return expects_long_wait ? SHORT_SPIN : LONG_SPIN;
}

static void spin_from(struct av_dozer *dozer, av_time now)
{
    dozer->idle_since = now;
    dozer->has_slept = dozer->is_gathering = false;
    dozer->acts_at =
        may_sleep(now) ? AV_MIN(now + spin_time(dozer), dozer->yields_at) : dozer->yields_at;
}

void av_dozer_note_work(struct av_dozer *dozer, av_time now, bool is_new_wait)
{
    if (dozer->found_at)
        av_dozer_note_news(dozer, dozer->found_at);
    dozer->found_at = 0;
    if (is_new_wait) {
        dozer->is_woken &= !dozer->has_slept;
        dozer->yields_at = mode() == AV_WAIT_SPIN ? AV_NEVER : now + YIELD_INTERVAL;
    }
    if (is_new_wait || !dozer->has_slept)
        spin_from(dozer, now);
    else
        dozer->acts_at = now + SHORT_SPIN;
    dozer->is_gathering = false;
}

void av_dozer_note_news(struct av_dozer *dozer, av_time now)
{
    const av_time waited = av_time_between(dozer->idle_since, now);
    /* A completion often follows the last one closely, and tells nothing of the peer. */
    if (waited > LONG_SPIN)
        dozer->long_waits =
            dozer->long_waits == UINT8_MAX ? LONG_SPIN_EVERY : (uint8_t)(dozer->long_waits + 1);
    else if (waited > KNOB("K_TINY", 0) && !dozer->has_slept)
        dozer->long_waits = 0;
    else if (dozer->has_slept)
        dozer->long_waits =
            dozer->long_waits == UINT8_MAX ? LONG_SPIN_EVERY : (uint8_t)(dozer->long_waits + 1);
    dozer->is_woken |= dozer->has_slept;
    if (mode() != AV_WAIT_SPIN)
        dozer->yields_at = now + YIELD_INTERVAL;
    spin_from(dozer, now);
}

struct av_doze_source *av_dozer_source(struct av_dozer *dozer, const void *key)
{
    for (unsigned i = 0; i < dozer->source_count; i++)
        if (dozer->sources[i].key == key)
            return &dozer->sources[i];
    if (dozer->source_count == AV_MOST_SOURCES)
        return NULL;
    struct av_doze_source *source = &dozer->sources[dozer->source_count++];
    source->key = NULL;
    return source;
}

static void begin_round(struct av_dozer *dozer)
{
    dozer->is_gathering = true;
    dozer->is_blind = dozer->is_shut_out = false;
    dozer->round_polls = dozer->source_count = 0;
    dozer->acts_at = 0;
}

static bool all_are_quiet(const struct av_dozer *dozer)
{
    for (unsigned i = 0; i < dozer->source_count; i++)
        if (!dozer->sources[i].is_quiet)
            return false;
    return true;
}

static av_time doze_limit(const struct av_dozer *dozer, av_time now)
{
    if (dozer->is_shut_out)
        return SHORTEST_DOZE;
    if (dozer->is_woken && !dozer->is_blind && dozer->source_count > 0)
        return AV_LONGEST_DOZE;
    const av_time share = av_time_between(dozer->idle_since, now) / BLIND_DOZE_SHARE;
    return AV_MIN(AV_MAX(share, SHORTEST_DOZE), AV_LONGEST_DOZE);
}

/* A signal ends it early, which does no harm. Returns whether anything woke it. */
static bool sleep_on_sources(struct av_waiter *waiter, av_time now)
{
    const struct av_dozer *dozer = &waiter->dozer;
    const int bell = dozer->source_count > 0 ? av_dozer_bell_fd(waiter) : -1;
    struct pollfd waits[1 + AV_MOST_SOURCES * AV_FDS_PER_SOURCE];
    nfds_t count = 0;
    av_time until = now + doze_limit(dozer, now);
    waits[count++] = (struct pollfd){bell, POLLIN, 0};
    for (unsigned i = 0; i < dozer->source_count; i++) {
        const struct av_doze_source *source = &dozer->sources[i];
        until = AV_MIN(until, source->wakes_at);
        for (unsigned j = 0; j < source->fd_count; j++)
            waits[count++] = (struct pollfd){source->fds[j], POLLIN, 0};
    }
    struct timespec limit = av_timespec(av_time_between(now, until));
    const long ready = syscall(SYS_ppoll, waits, count, &limit, NULL, (size_t)0);
    uint64_t rings;
    if (waits[0].revents & POLLIN)
        syscall(SYS_read, bell, &rings, sizeof rings);
    return ready > 0;
}

static av_time doze(struct av_waiter *waiter, av_time now)
{
    struct av_dozer *dozer = &waiter->dozer;
    const bool was_woken = sleep_on_sources(waiter, now);
    const av_time later = av_fine_clock(&waiter->clock);
    dozer->has_slept = true;
    dozer->is_gathering = false;
    dozer->yields_at = later + 2 * YIELD_INTERVAL;
    const bool pauses = !was_woken && mode() == AV_WAIT_AUTO;
    const av_time slept = AV_MIN(av_time_between(now, later), AV_LONGEST_DOZE);
    dozer->acts_at = later + (pauses ? slept / SPIN_AFTER_DOZE_SHARE : 0);
    return later;
}

static av_time yield(struct av_waiter *waiter)
{
    struct av_dozer *dozer = &waiter->dozer;
    sched_yield();
    const av_time now = av_fine_clock(&waiter->clock);
    dozer->is_gathering = false;
    dozer->acts_at = dozer->yields_at = now + YIELD_INTERVAL;
    return now;
}

static av_time act(struct av_waiter *waiter, av_time now)
{
    struct av_dozer *dozer = &waiter->dozer;
    if (dozer->is_gathering) {
        if (++dozer->round_polls >= MOST_ROUND_POLLS)
            return yield(waiter);
        const bool is_complete = dozer->round_polls >= 2 * dozer->source_count + SPARE_ROUND_POLLS;
        return is_complete && all_are_quiet(dozer) ? doze(waiter, now) : now;
    }
    if (mode() == AV_WAIT_AUTO)
        av_crowding_look(dozer, now);
    if (!may_sleep(now) || (!dozer->has_slept && now < dozer->idle_since + spin_time(dozer)))
        return yield(waiter);
    begin_round(dozer);
    return av_fine_clock(&waiter->clock);
}

AV_ASIDE av_time av_dozer_act(struct av_waiter *waiter, av_time now)
{
    const int saved_errno = errno;
    now = act(waiter, now);
    errno = saved_errno;
    return now;
}
