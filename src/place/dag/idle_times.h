/* When processors are idle. Finding and filling a gap each take logarithmic time. */
#ifndef AV_PLACE_DAG_IDLE_TIMES_H
#define AV_PLACE_DAG_IDLE_TIMES_H

#include <stddef.h>
#include <stdint.h>

/* Stands for the time after a processor's last task. */
enum {
    NO_GAP = 0
};

/* Those of one processor. Begins as zeroes. */
struct idle_times {
    double free_from;    /* the finish of its last task */
    double last_gap_end; /* the start of that */
    double most_room;
    uint32_t root;
};

/* The gaps of all processors: one before each task, which may be empty. */
struct gap_pool {
    struct gap *gaps;
    uint32_t count;
};

struct opening {
    double start;
    uint32_t gap;
};

/* The caller frees `gaps`. */
struct gap_pool gap_pool_make(size_t task_count);

struct opening search_gaps(const struct gap_pool *pool, const struct idle_times *times,
                           double ready, double length);

/* The earliest, at or after `ready`, that is long enough. */
static inline struct opening find_opening(const struct gap_pool *pool,
                                          const struct idle_times *times, double ready,
                                          double length)
{
    if (length <= times->most_room && ready + length <= times->last_gap_end)
        return search_gaps(pool, times, ready, length);
    return (struct opening){ready > times->free_from ? ready : times->free_from, NO_GAP};
}

void fill_opening(struct gap_pool *pool, struct idle_times *times, struct opening opening,
                  double finish);

#endif
