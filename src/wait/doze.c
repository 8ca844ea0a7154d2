#include "wait/doze.h"

#include "core/numbers.h"
#include "monitor/stopwatch.h"
#include "monitor/waiter.h"

#include <poll.h>

#define SHORTEST_DOZE (20 * AV_MICROSECOND)

enum {
    SPARE_ROUND_POLLS = 4,
    MOST_ROUND_POLLS = 64,
    MOST_LAP_POLLS = 1024,
    /* Where no message would wake us, we are late by at most this part of the wait. */
    BLIND_DOZE_SHARE = 8,
};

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

void av_dozer_begin_round(struct av_dozer *dozer)
{
    dozer->is_gathering = true;
    dozer->is_blind = dozer->is_shut_out = dozer->is_amid_lap = false;
    dozer->first_cq = NULL;
    dozer->round_polls = dozer->source_count = 0;
}

void av_dozer_note_cq(struct av_dozer *dozer, const void *cq)
{
    if (!dozer->first_cq) {
        dozer->first_cq = cq;
        dozer->first_cq_polled_at = dozer->round_polls;
        dozer->is_amid_lap = true;
    } else if (cq == dozer->first_cq && dozer->round_polls != dozer->first_cq_polled_at) {
        dozer->is_amid_lap = false;
    }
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

/* A signal ends it early, which does no harm. */
bool av_dozer_sleep(struct av_waiter *waiter, av_time now)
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

enum av_round av_dozer_count_poll(struct av_dozer *dozer)
{
    dozer->round_polls++;
    if (dozer->is_amid_lap)
        return dozer->round_polls < MOST_LAP_POLLS ? AV_ROUND_GOES_ON : AV_ROUND_FAILED;
    const bool is_complete = dozer->round_polls >= 2 * dozer->source_count + SPARE_ROUND_POLLS;
    if (is_complete && all_are_quiet(dozer))
        return AV_ROUND_COMPLETE;
    return dozer->round_polls < MOST_ROUND_POLLS ? AV_ROUND_GOES_ON : AV_ROUND_FAILED;
}
