#include "place/show/path_totals.h"

#include "tool/arrays.h"

#include <stdlib.h>

struct tally {
    const struct graph *graph;
    const struct traffic *traffic;
    struct path_totals totals;
    struct stretch stretch;
};

static int compare_pairs(const void *a, const void *b)
{
    const struct flow *first = a;
    const struct flow *second = b;
    return first->from != second->from ? ORDER(first->from, second->from)
                                       : ORDER(first->to, second->to);
}

const struct flow *flow_between(const struct traffic *traffic, uint32_t from, uint32_t to)
{
    const struct flow key = {.from = from, .to = to};
    return traffic->count == 0
               ? NULL
               : bsearch(&key, traffic->flows, traffic->count, sizeof key, compare_pairs);
}

static void end_stretch(struct tally *tally)
{
    struct path_totals *totals = &tally->totals;
    if (tally->stretch.length > 0) {
        size_t place = totals->stretch_count;
        if (totals->stretch_count < LONGEST_STRETCHES)
            totals->stretch_count++;
        for (; place > 0 && totals->longest[place - 1].length < tally->stretch.length; place--)
            if (place < LONGEST_STRETCHES)
                totals->longest[place] = totals->longest[place - 1];
        if (place < LONGEST_STRETCHES)
            totals->longest[place] = tally->stretch;
    }
    tally->stretch = (struct stretch){0};
}

static void add_computing(struct computing *sum, const struct step *step, double length)
{
    sum->elapsed += length;
    sum->kept_off += time_kept_off(step->elapsed, step->cpu, step->asleep);
    sum->asleep += step->asleep;
}

static void add_wait(struct tally *tally, const struct step *step, double length)
{
    struct path_totals *totals = &tally->totals;
    if (step->kind == STEP_RECEIVE || step->kind == STEP_SENT) {
        const struct message *message = &tally->graph->messages[step->subject];
        const struct flow *flow = flow_between(tally->traffic, message->from, message->to);
        totals->messages += length;
        if (flow)
            totals->by_flow[flow - tally->traffic->flows] += length;
    } else if (step->kind == STEP_LEAVE) {
        const struct collective *collective = &tally->graph->collectives[step->subject];
        totals->collectives += length;
        totals->by_group[collective->group][collective->pattern] += length;
    } else {
        totals->other += length;
    }
}

static void add_leg(void *context, const struct leg *leg)
{
    struct tally *tally = context;
    const struct step *step = &tally->graph->steps[leg->step];
    const double length = leg->end - leg->begin;
    if (leg->kind == LEG_CROSSING) {
        end_stretch(tally);
        tally->stretch = (struct stretch){.first_leg = *leg, .length = length};
        end_stretch(tally);
    } else {
        if (tally->stretch.task_count == 0)
            tally->stretch.first_leg = *leg;
        tally->stretch.length += length;
    }
    if (leg->kind == LEG_COMPUTING) {
        tally->stretch.task_count++;
        tally->stretch.computing += length;
        add_computing(&tally->totals.computing, step, length);
        add_computing(&tally->totals.by_rank[leg->rank], step, length);
    } else if (length > 0) {
        add_wait(tally, step, length);
    }
}

struct path_totals path_totals_of(const struct graph *graph, const struct traffic *traffic,
                                  const struct critical_path *path)
{
    struct tally tally = {.graph = graph, .traffic = traffic};
    tally.totals.by_rank = allocate(graph->rank_count, sizeof *tally.totals.by_rank);
    tally.totals.by_flow = allocate(traffic->count, sizeof *tally.totals.by_flow);
    tally.totals.by_group = allocate(graph->group_count, sizeof *tally.totals.by_group);
    each_leg(graph, path, add_leg, &tally);
    end_stretch(&tally);
    return tally.totals;
}

void path_totals_free(struct path_totals *totals)
{
    free(totals->by_rank);
    free(totals->by_flow);
    free(totals->by_group);
}
