#include "place/load/groups.h"

#include "place/patterns.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DROPPED UINT32_MAX

enum {
    MOST_MEMBERS_IN_ALL = 1 << 28
};

struct group_history {
    uint32_t *collectives;
    uint32_t count;
    uint32_t first_rank, present_rank;
    uint32_t ranks_seen;
    uint32_t joined_by_present, joined_by_all_before;
};

static struct key key_of(const struct group *group, uint64_t twin)
{
    uint64_t hash = twin >> 32;
    for (uint32_t i = 0; i < group->size; i++) {
        hash = (hash + group->members[i] + 1) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    return (struct key){(uint32_t)(hash >> 32), (uint32_t)hash, (uint32_t)twin};
}

static void check_members(const struct builder *builder, const struct group *group)
{
    bool *is_member = allocate(builder->graph->rank_count, sizeof *is_member);
    for (uint32_t i = 0; i < group->size; i++) {
        if (is_member[group->members[i]])
            trace_refuse(builder->file, "rank %u is in a communicator twice", group->members[i]);
        is_member[group->members[i]] = true;
    }
    if (!is_member[builder->rank])
        trace_refuse(builder->file, "the rank is no member of its own communicator");
    free(is_member);
}

static uint32_t joined_by_all(const struct group_history *history)
{
    return history->joined_by_present < history->joined_by_all_before
               ? history->joined_by_present
               : history->joined_by_all_before;
}

static void add_group(struct groups *groups, struct builder *builder, struct group group)
{
    struct graph *graph = builder->graph;
    groups->member_total += group.size;
    if (groups->member_total > MOST_MEMBERS_IN_ALL)
        die(EXIT_OWN_ERROR,
            "the run's communicators have more than %d members in all, which is the limit; trace a "
            "shorter one",
            MOST_MEMBERS_IN_ALL);
    graph->groups = grow(graph->groups, graph->group_count, sizeof *graph->groups);
    groups->histories = grow(groups->histories, graph->group_count, sizeof *groups->histories);
    groups->histories[graph->group_count] =
        (struct group_history){.first_rank = builder->rank,
                               .present_rank = builder->rank,
                               .ranks_seen = 1,
                               .joined_by_all_before = UINT32_MAX};
    graph->groups[graph->group_count++] = group;
}

uint32_t groups_declare(struct groups *groups, struct builder *builder, struct group group,
                        uint64_t twin)
{
    check_members(builder, &group);
    struct key key = key_of(&group, twin);
    uint32_t place;
    for (;; key.a++) {
        place = index_add(&groups->index, key);
        if (place == builder->graph->group_count) {
            add_group(groups, builder, group);
            return place;
        }
        const struct group *known = &builder->graph->groups[place];
        if (known->size == group.size &&
            memcmp(known->members, group.members, group.size * sizeof *group.members) == 0)
            break;
    }
    free(group.members);
    struct group_history *history = &groups->histories[place];
    if (history->present_rank != builder->rank) {
        history->joined_by_all_before = joined_by_all(history);
        history->joined_by_present = 0;
        history->present_rank = builder->rank;
        history->ranks_seen++;
    }
    return place;
}

uint32_t groups_join(struct groups *groups, struct builder *builder, uint32_t group,
                     const struct av_trace_event *event)
{
    struct graph *graph = builder->graph;
    struct group_history *history = &groups->histories[group];
    if (event->collective.pattern >= AV_TRACE_PATTERNS ||
        event->collective.root >= graph->groups[group].size)
        trace_refuse(builder->file,
                     "there is no collective of pattern %" PRIu64 " with root %" PRIu64,
                     event->collective.pattern, event->collective.root);
    builder_check_length(builder, event->collective.bytes);
    const struct collective own = {.group = group,
                                   .root = (uint16_t)event->collective.root,
                                   .pattern = (uint8_t)event->collective.pattern};
    if (history->joined_by_present == history->count) {
        history->collectives = grow(history->collectives, history->count, sizeof(uint32_t));
        history->collectives[history->count++] = (uint32_t)graph->collective_count;
        graph->collectives = grow(graph->collectives, graph->collective_count, sizeof own);
        graph->collectives[graph->collective_count++] = own;
    }
    const uint32_t place = history->collectives[history->joined_by_present++];
    struct collective *collective = &graph->collectives[place];
    if (collective->pattern != own.pattern || collective->root != own.root)
        die(EXIT_OWN_ERROR,
            "%s, event %" PRIu64 ": collective %" PRIu32
            " of a communicator is %s with root %u here, but %s with root %u for the ranks from "
            "%" PRIu32 " on; are the traces of one run?",
            builder->file->path, builder->file->event_count, history->joined_by_present,
            pattern_name(own.pattern), own.root, pattern_name(collective->pattern),
            collective->root, history->first_rank);
    collective->bytes += event->collective.bytes;
    return place;
}

/* `places` has DROPPED for those that go. */
static void close_gaps(struct graph *graph, uint32_t *places)
{
    uint32_t kept = 0;
    for (size_t i = 0; i < graph->collective_count; i++) {
        if (places[i] != DROPPED) {
            graph->collectives[kept] = graph->collectives[i];
            places[i] = kept++;
        }
    }
    graph->collective_count = kept;
    for (struct step *step = graph->steps; step < graph->steps + graph->step_count; step++) {
        if (step->kind != STEP_ENTER && step->kind != STEP_LEAVE)
            continue;
        const uint32_t place = places[step->subject];
        step->subject = (place == DROPPED ? 0 : place) & MOST_STEPS;
        if (place == DROPPED)
            step->kind = STEP_PLAIN;
    }
}

size_t groups_finish(struct groups *groups, struct graph *graph)
{
    uint32_t *places = allocate(graph->collective_count, sizeof *places);
    size_t dropped = 0;
    for (size_t i = 0; i < graph->collective_count; i++) {
        const uint32_t size = graph->groups[graph->collectives[i].group].size;
        graph->collectives[i].bytes = (graph->collectives[i].bytes + size - 1) / size;
    }
    for (size_t i = 0; i < graph->group_count; i++) {
        struct group_history *history = &groups->histories[i];
        const uint32_t whole =
            history->ranks_seen == graph->groups[i].size ? joined_by_all(history) : 0;
        for (uint32_t k = whole; k < history->count; k++, dropped++)
            places[history->collectives[k]] = DROPPED;
        free(history->collectives);
    }
    if (dropped > 0)
        close_gaps(graph, places);
    free(places);
    free(groups->histories);
    index_free(&groups->index);
    return dropped;
}
