/* The check that a schedule of tasks is possible. */
#ifndef TESTS_PLACE_SCHEDULES_H
#define TESTS_PLACE_SCHEDULES_H

#include "text_files.h"

#include "place/dag/schedule.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <stdlib.h>

static inline double arrival_of(const struct dag *dag, const struct edge *edge,
                                const struct booking *source, uint32_t processor, size_t site)
{
    if (source->processor == processor)
        return source->finish;
    const struct link link = site_link(dag, source->site, site);
    return source->finish +
           (edge->is_in_bytes ? link.latency + edge->amount / link.bandwidth : edge->amount);
}

static inline int compare_bookings(const void *left, const void *right)
{
    const struct booking *a = left;
    const struct booking *b = right;
    if (a->processor != b->processor)
        return ORDER(a->processor, b->processor);
    return a->start != b->start ? ORDER(a->start, b->start) : ORDER(a->finish, b->finish);
}

static inline void assert_possible(const struct dag *dag, const struct schedule *schedule)
{
    struct booking *sorted = allocate(dag->task_count, sizeof *sorted);
    double last = 0;
    for (size_t i = 0; i < dag->task_count; i++) {
        const struct booking *booking = &schedule->bookings[i];
        assert_ptr_equal(site_of_processor(dag, booking->processor), &dag->sites[booking->site]);
        assert_true(booking->start >= 0);
        assert_close(booking->finish,
                     booking->start + task_time(dag, &dag->tasks[i], booking->site));
        last = fmax(last, booking->finish);
        sorted[i] = *booking;
    }
    assert_true(schedule->makespan == last);
    for (size_t i = 0; i < dag->edge_count; i++) {
        const struct edge *edge = &dag->edges[i];
        const struct booking *target = &schedule->bookings[edge->to];
        assert_true(target->start >= arrival_of(dag, edge, &schedule->bookings[edge->from],
                                                target->processor, target->site));
    }
    sort(sorted, dag->task_count, sizeof *sorted, compare_bookings);
    for (size_t i = 1; i < dag->task_count; i++)
        assert_true(sorted[i].processor != sorted[i - 1].processor ||
                    sorted[i].start >= sorted[i - 1].finish);
    free(sorted);
}

#endif
