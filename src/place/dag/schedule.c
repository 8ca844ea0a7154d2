/* HEFT's second phase, which puts each task where it finishes first. */
#include "place/dag/schedule.h"

#include "place/dag/idle_times.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>

#define NO_PROCESSOR UINT32_MAX

/* When some inputs have all arrived. That is the same on each processor that they go to, but for
 * the one that holds the latest, so two times do for any number of inputs. */
struct arrival {
    double latest;
    double at_holder;
    uint32_t holder;
};

struct site_state {
    struct arrival arrival;   /* of the present task's inputs */
    struct link worst_link;   /* from here */
    uint32_t used_processors; /* the first ones; the rest are alike, so only one needs a look */
};

struct scheduler {
    const struct dag *dag;
    struct booking *bookings;
    struct site_state *sites;
    struct idle_times *processors;
    struct gap_pool pool;
};

struct choice {
    double finish;
    struct opening opening;
    uint32_t processor, site;
};

/* Unlike fmax, this is one instruction. */
static double later(double a, double b)
{
    return a > b ? a : b;
}

static void add_input(struct arrival *arrival, uint32_t holder, double time)
{
    if (holder == arrival->holder)
        arrival->latest = later(arrival->latest, time);
    else if (time > arrival->latest)
        *arrival = (struct arrival){time, arrival->latest, holder};
    else
        arrival->at_holder = later(arrival->at_holder, time);
}

static double transfer_time(struct link link, double bytes)
{
    return link.latency + bytes / link.bandwidth;
}

static void find_arrivals(struct scheduler *scheduler, const struct task *task)
{
    const struct dag *dag = scheduler->dag;
    const uint32_t end = task->first_edge + task->edge_count;
    struct arrival anywhere = {0, 0, NO_PROCESSOR};
    for (uint32_t i = task->first_edge; i < end; i++) {
        const struct booking *source = &scheduler->bookings[dag->edges[i].from];
        add_input(&anywhere, NO_PROCESSOR, source->finish);
        anywhere.at_holder = later(anywhere.at_holder, source->finish);
        if (!dag->edges[i].is_in_bytes)
            add_input(&anywhere, source->processor, source->finish + dag->edges[i].amount);
    }
    for (size_t site = 0; site < dag->site_count; site++)
        scheduler->sites[site].arrival = anywhere;

    for (uint32_t i = task->first_edge; i < end; i++) {
        const struct edge *edge = &dag->edges[i];
        const struct booking *source = &scheduler->bookings[edge->from];
        const struct link worst = scheduler->sites[source->site].worst_link;
        if (!edge->is_in_bytes ||
            source->finish + transfer_time(worst, edge->amount) <= anywhere.at_holder)
            continue;
        for (size_t site = 0; site < dag->site_count; site++)
            add_input(&scheduler->sites[site].arrival, source->processor,
                      source->finish +
                          transfer_time(site_link(dag, source->site, site), edge->amount));
    }
}

static void try_processor(const struct scheduler *scheduler, uint32_t site, uint32_t processor,
                          double ready, double length, struct choice *best)
{
    const struct opening opening =
        find_opening(&scheduler->pool, &scheduler->processors[processor], ready, length);
    const double finish = opening.start + length;
    if (finish < best->finish || (finish == best->finish && processor <= best->processor))
        *best = (struct choice){finish, opening, processor, site};
}

static void try_site(const struct scheduler *scheduler, const struct task *task, uint32_t number,
                     struct choice *best)
{
    const struct site *site = &scheduler->dag->sites[number];
    const struct site_state *state = &scheduler->sites[number];
    const struct arrival arrival = state->arrival;
    const double length = task_time(scheduler->dag, task, number);
    const uint32_t end = site->first_processor + state->used_processors +
                         (state->used_processors < site->processor_count);
    const double soonest_finish = arrival.latest + length;
    for (uint32_t at = site->first_processor; at < end && soonest_finish < best->finish; at++)
        try_processor(scheduler, number, at, arrival.latest, length, best);
    if (arrival.holder >= site->first_processor && arrival.holder < end)
        try_processor(scheduler, number, arrival.holder, arrival.at_holder, length, best);
}

static void book(struct scheduler *scheduler, uint32_t number)
{
    const struct dag *dag = scheduler->dag;
    find_arrivals(scheduler, &dag->tasks[number]);
    struct choice best = {.finish = INFINITY};
    for (uint32_t site = 0; site < dag->site_count; site++)
        try_site(scheduler, &dag->tasks[number], site, &best);

    fill_opening(&scheduler->pool, &scheduler->processors[best.processor], best.opening,
                 best.finish);
    uint32_t *used = &scheduler->sites[best.site].used_processors;
    *used += best.processor == dag->sites[best.site].first_processor + *used;
    struct booking *booking = &scheduler->bookings[number];
    *booking =
        (struct booking){booking->rank, best.opening.start, best.finish, best.processor, best.site};
}

static struct link worst_link_from(const struct dag *dag, size_t site)
{
    struct link worst = site_link(dag, site, site);
    for (size_t other = 0; other < dag->site_count; other++) {
        worst.latency = fmaxf(worst.latency, site_link(dag, site, other).latency);
        worst.bandwidth = fminf(worst.bandwidth, site_link(dag, site, other).bandwidth);
    }
    return worst;
}

struct schedule schedule_tasks(const struct dag *dag)
{
    struct schedule schedule = {
        .bookings = allocate(dag->task_count, sizeof *schedule.bookings),
        .order = allocate(dag->task_count, sizeof *schedule.order),
    };
    rank_tasks(dag, &schedule);
    struct scheduler scheduler = {
        .dag = dag,
        .bookings = schedule.bookings,
        .sites = allocate(dag->site_count, sizeof *scheduler.sites),
        .processors = allocate(dag->processor_count, sizeof *scheduler.processors),
        .pool = gap_pool_make(dag->task_count),
    };
    for (size_t site = 0; site < dag->site_count; site++)
        scheduler.sites[site].worst_link = worst_link_from(dag, site);
    for (size_t i = 0; i < dag->task_count; i++) {
        book(&scheduler, schedule.order[i]);
        schedule.makespan = later(schedule.makespan, schedule.bookings[schedule.order[i]].finish);
    }
    free(scheduler.sites);
    free(scheduler.processors);
    free(scheduler.pool.gaps);
    return schedule;
}

void schedule_free(struct schedule *schedule)
{
    free(schedule->bookings);
    free(schedule->order);
    *schedule = (struct schedule){0};
}
