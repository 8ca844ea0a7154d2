/* Upward ranks, and the order that they give. */
#include "place/dag/schedule.h"

#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>

/* Ranks that agree in so many bits are equal, whatever rounding did to their sums. */
enum {
    RANK_BITS = 36
};

struct mean_link {
    double latency, bandwidth;
};

struct turn {
    double rank;
    uint32_t depth; /* the longest chain of predecessors with the same rank, as no cost gives */
    uint32_t task;
};

/* Over all pairs of different processors. */
static struct mean_link mean_link_of(const struct dag *dag)
{
    if (dag->processor_count == 1)
        return (struct mean_link){0, INFINITY};
    struct mean_link sum = {0};
    for (size_t a = 0; a < dag->site_count; a++) {
        for (size_t b = 0; b < dag->site_count; b++) {
            const double pairs =
                (double)dag->sites[a].processor_count * (dag->sites[b].processor_count - (a == b));
            sum.latency += pairs * site_link(dag, a, b).latency;
            sum.bandwidth += pairs * site_link(dag, a, b).bandwidth;
        }
    }
    const double pairs = (double)dag->processor_count * (double)(dag->processor_count - 1);
    return (struct mean_link){sum.latency / pairs, sum.bandwidth / pairs};
}

static double mean_time(const struct dag *dag, const struct task *task)
{
    double sum = 0;
    for (size_t site = 0; site < dag->site_count; site++)
        sum += dag->sites[site].processor_count * task_time(dag, task, site);
    return sum / (double)dag->processor_count;
}

static void sum_ranks(const struct dag *dag, struct booking *bookings)
{
    const struct mean_link mean = mean_link_of(dag);
    for (size_t i = 0; i < dag->task_count; i++) {
        const struct task *task = &dag->tasks[dag->order[i]];
        const double rank = bookings[dag->order[i]].rank += mean_time(dag, task);
        for (uint32_t j = task->first_edge; j < task->first_edge + task->edge_count; j++) {
            const struct edge *edge = &dag->edges[j];
            const double transfer =
                edge->is_in_bytes ? mean.latency + edge->amount / mean.bandwidth : edge->amount;
            bookings[edge->from].rank = fmax(bookings[edge->from].rank, transfer + rank);
        }
    }
}

static double rounded(double rank)
{
    int exponent = 0;
    const double fraction = frexp(rank, &exponent);
    return ldexp(round(ldexp(fraction, RANK_BITS)), exponent - RANK_BITS);
}

static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left;
    const struct turn *b = right;
    if (a->rank != b->rank)
        return ORDER(b->rank, a->rank);
    return a->depth != b->depth ? ORDER(a->depth, b->depth) : ORDER(a->task, b->task);
}

void rank_tasks(const struct dag *dag, struct schedule *schedule)
{
    sum_ranks(dag, schedule->bookings);
    struct turn *turns = allocate(dag->task_count, sizeof *turns);
    for (size_t i = dag->task_count; i-- > 0;) {
        const uint32_t number = dag->order[i];
        const struct task *task = &dag->tasks[number];
        struct turn turn = {rounded(schedule->bookings[number].rank), 0, number};
        for (uint32_t j = task->first_edge; j < task->first_edge + task->edge_count; j++) {
            const struct turn *before = &turns[dag->edges[j].from];
            if (before->rank == turn.rank && before->depth >= turn.depth)
                turn.depth = before->depth + 1;
        }
        turns[number] = turn;
    }
    sort(turns, dag->task_count, sizeof *turns, compare_turns);
    for (size_t i = 0; i < dag->task_count; i++)
        schedule->order[i] = turns[i].task;
    free(turns);
}
