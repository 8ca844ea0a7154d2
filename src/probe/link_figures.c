#include "probe/link_figures.h"

#include "core/system.h"
#include "probe/median.h"

#include <math.h>
#include <stdlib.h>

enum {
    LAST_PING = 0,
    WARMING_PINGS = 2,
    FEWEST_PINGS = 9,
    OPEN_WRITES = 16,
    SHORTEST_WRITE = 2048,
    MOST_GROWTH = 16, /* of a write's length, from one stage to the next */
    MOST_WARMING_STAGES = 10,
    STAGES = 3,
};

/* The open writes last this long at the least, which rides out a late wake-up. */
#define LEAST_BACKLOG (20 * AV_MILLISECOND)

static av_time ping(struct link_end *end)
{
    const av_time start = av_clock();
    link_end_send_word(end, LAST_PING + 1);
    link_end_receive_word(end);
    return av_clock() - start;
}

av_time measure_round_trip(struct link_end *end, av_time duration)
{
    for (int i = 0; i < WARMING_PINGS; i++)
        ping(end);
    double *times = NULL;
    size_t count = 0;
    for (av_time spent = 0; spent < duration || count < FEWEST_PINGS; count++) {
        const av_time time = ping(end);
        times = grow(times, count, sizeof *times);
        times[count] = (double)time;
        spent += time;
    }
    link_end_send_word(end, LAST_PING);
    link_end_receive_word(end);
    const double middle = median(times, count);
    free(times);
    return (av_time)middle;
}

void echo_pings(struct link_end *end)
{
    uint64_t word = 0;
    do {
        word = link_end_receive_word(end);
        link_end_send_word(end, word);
    } while (word != LAST_PING);
}

struct stream {
    struct link_end *end;
    uint32_t length;
    uint32_t open_writes;
};

/* Returns the rate. A stage runs from one completion to another, so it has no partial writes. */
static double run_stage(struct stream *stream, av_time duration)
{
    const av_time start = av_clock();
    struct finished_writes total = {0};
    av_time elapsed = 0;
    while (elapsed < duration || total.count < OPEN_WRITES) {
        for (; stream->open_writes < OPEN_WRITES; stream->open_writes++)
            link_end_write(stream->end, stream->length);
        const struct finished_writes finished = link_end_await_writes(stream->end);
        stream->open_writes -= finished.count;
        total.count += finished.count;
        total.bytes += finished.bytes;
        elapsed = av_clock() - start;
    }
    return (double)total.bytes * AV_SECOND / (double)elapsed;
}

/* Writes start short, since a slow link may pass for a fast one until its token bucket is empty,
 * and all that is posted must be waited for. They grow until they keep the link full. */
static void warm_up(struct stream *stream, av_time round_trip, av_time stage_time)
{
    const double backlog = fmax(LEAST_BACKLOG, 4.0 * (double)round_trip) / AV_SECOND;
    run_stage(stream, stage_time / 4);
    for (int stage = 0; stage < MOST_WARMING_STAGES; stage++) {
        const double before = stream->length;
        const double fitting = run_stage(stream, stage_time / 4) * backlog / OPEN_WRITES;
        stream->length = (uint32_t)fmax(SHORTEST_WRITE,
                                        fmin(fitting, fmin(MOST_GROWTH * before, LONGEST_WRITE)));
        if (stream->length < 1.25 * before && stream->length > before / 2)
            break;
    }
}

double measure_bandwidth(struct link_end *end, av_time round_trip, av_time stage_time)
{
    struct stream stream = {.end = end, .length = SHORTEST_WRITE};
    warm_up(&stream, round_trip, stage_time);
    double rates[STAGES];
    for (int stage = 0; stage < STAGES; stage++)
        rates[stage] = run_stage(&stream, stage_time);
    while (stream.open_writes > 0)
        stream.open_writes -= link_end_await_writes(end).count;
    return median(rates, STAGES);
}
