#include "place/causality.h"

#include "place/patterns.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <stdio.h>
#include <stdlib.h>

struct entries {
    uint16_t count;
    bool has_root;
};

struct walk {
    const struct graph *graph;
    uint32_t *next_steps; /* for each rank */
    bool *is_ready;
    uint32_t *ready;
    size_t ready_count;
    struct entries *entries; /* for each collective */
};

static bool has_ended(const struct walk *walk, uint32_t rank)
{
    return walk->next_steps[rank] == end_step(&walk->graph->ranks[rank]);
}

static void wake(struct walk *walk, uint32_t rank)
{
    if (!walk->is_ready[rank])
        walk->ready[walk->ready_count++] = rank;
    walk->is_ready[rank] = true;
}

static bool can_take(const struct walk *walk, uint32_t rank, const struct step *step)
{
    const struct graph *graph = walk->graph;
    if (step->kind == STEP_RECEIVE) {
        const struct message *message = &graph->messages[step->subject];
        return message->send_step < walk->next_steps[message->from];
    }
    if (step->kind != STEP_LEAVE)
        return true;
    const struct collective *collective = &graph->collectives[step->subject];
    const struct entries *entries = &walk->entries[step->subject];
    if (spreads_from_root(collective))
        return entries->has_root;
    return entries->count == graph->groups[collective->group].size ||
           (gathers_at_root(collective) && rank != root_of(graph, collective));
}

static void enter(struct walk *walk, uint32_t rank, uint32_t place)
{
    const struct collective *collective = &walk->graph->collectives[place];
    const struct group *group = &walk->graph->groups[collective->group];
    struct entries *entries = &walk->entries[place];
    const bool is_root = rank == root_of(walk->graph, collective);
    entries->count++;
    entries->has_root |= is_root;
    if (spreads_from_root(collective) ? is_root : entries->count == group->size)
        for (uint32_t i = 0; i < group->size; i++)
            wake(walk, group->members[i]);
}

static bool has_entered(const struct walk *walk, uint32_t rank, uint32_t collective)
{
    const struct graph *graph = walk->graph;
    for (uint32_t i = walk->next_steps[rank]; i-- > graph->ranks[rank].first_step;)
        if (graph->steps[i].kind == STEP_ENTER && graph->steps[i].subject == collective)
            return true;
    return false;
}

/* The rank that this one can't go on without. */
static uint32_t awaited_by(const struct walk *walk, uint32_t rank)
{
    const struct graph *graph = walk->graph;
    const struct step *step = &graph->steps[walk->next_steps[rank]];
    if (step->kind == STEP_RECEIVE)
        return graph->messages[step->subject].from;
    const struct collective *collective = &graph->collectives[step->subject];
    const uint16_t *member = graph->groups[collective->group].members;
    while (!awaits_entry(graph, collective, rank, *member) ||
           has_entered(walk, *member, step->subject))
        member++;
    return *member;
}

static noreturn void refuse_cycle(struct walk *walk)
{
    enum {
        RANKS_NAMED = 6
    };
    const struct graph *graph = walk->graph;
    uint32_t first = 0;
    while (has_ended(walk, first))
        first++;
    for (; !walk->is_ready[first]; first = awaited_by(walk, first))
        walk->is_ready[first] = true;
    char *text = format_text("%s", "");
    uint32_t rank = first;
    for (unsigned named = 0; named < RANKS_NAMED && (named == 0 || rank != first); named++) {
        const struct step *step = &graph->steps[walk->next_steps[rank]];
        const uint32_t next = awaited_by(walk, rank);
        char *longer = format_text(
            "%s%srank %u, at %s, awaits %s of rank %u", text, named > 0 ? "; " : "", rank,
            say_time((step->at - graph->ranks[rank].began) * AV_SECOND).text,
            step->kind == STEP_RECEIVE ? "a message"
                                       : pattern_name(graph->collectives[step->subject].pattern),
            next);
        free(text);
        text = longer;
        rank = next;
    }
    die(EXIT_OWN_ERROR,
        "%s is part of a cycle, which no real run has: %s%s. Are the traces of one run?",
        graph->ranks[first].path, text, rank == first ? "" : "; and so on");
}

uint16_t *causal_order(const struct graph *graph)
{
    struct walk walk = {.graph = graph,
                        .next_steps = allocate(graph->rank_count, sizeof *walk.next_steps),
                        .is_ready = allocate(graph->rank_count, sizeof *walk.is_ready),
                        .ready = allocate(graph->rank_count, sizeof *walk.ready),
                        .entries = allocate(graph->collective_count, sizeof *walk.entries)};
    uint16_t *order = allocate(graph->step_count, sizeof *order);
    size_t taken = 0;
    for (uint32_t rank = 0; rank < graph->rank_count; rank++) {
        walk.next_steps[rank] = graph->ranks[rank].first_step;
        wake(&walk, rank);
    }
    while (walk.ready_count > 0) {
        const uint32_t rank = walk.ready[--walk.ready_count];
        while (!has_ended(&walk, rank) &&
               can_take(&walk, rank, &graph->steps[walk.next_steps[rank]])) {
            const struct step *step = &graph->steps[walk.next_steps[rank]++];
            order[taken++] = (uint16_t)rank;
            if (step->kind == STEP_SEND)
                wake(&walk, graph->messages[step->subject].to);
            else if (step->kind == STEP_ENTER)
                enter(&walk, rank, step->subject);
        }
        walk.is_ready[rank] = false;
    }
    if (taken < graph->step_count)
        refuse_cycle(&walk);
    free(walk.next_steps);
    free(walk.is_ready);
    free(walk.ready);
    free(walk.entries);
    return order;
}
