#include "report/nameless.h"

#include "report/leaders.h"
#include "report/spans.h"
#include "tool/arrays.h"

#include <stdlib.h>

#define LONGEST_LAUNCH (10 * AV_SECOND)

/* Ranks that are known to belong together. */
struct part {
    struct rank *leader;
    struct span span;
    bool has_name;
    int32_t size;     /* as the launcher gave it, or 0 */
    int32_t *numbers; /* those that the launcher gave, in order */
    size_t number_count;
};

struct parts {
    struct part *items;
    size_t count;
};

static size_t count_below(const struct part *part, int32_t number)
{
    size_t low = 0;
    for (size_t high = part->number_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (part->numbers[middle] < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_number(struct part *part, int32_t number)
{
    const size_t place = count_below(part, number);
    part->numbers = grow(part->numbers, part->number_count, sizeof number);
    memmove(&part->numbers[place + 1], &part->numbers[place],
            (part->number_count++ - place) * sizeof number);
    part->numbers[place] = number;
}

/* A part's lifetime is taken from its first host alone: with clocks that differ, the span of all
 * its hosts could reach into the next run. */
static void add_rank(struct part *part, const struct av_figures *process)
{
    const struct av_identity_figures *identity = &process->identity;
    part->has_name |= identity->job[0] != '\0';
    if (identity->job_size > part->size)
        part->size = identity->job_size;
    if (identity->rank >= 0)
        add_number(part, identity->rank);
    if (strcmp(identity->host, part->leader->figures->identity.host) == 0)
        part->span = span_covering(part->span, lifetime_of(process));
}

static struct parts find_nameless_parts(struct snapshot *snapshot, bool needs_size)
{
    struct parts parts = {.items = allocate(snapshot->rank_count, sizeof *parts.items)};
    for (size_t i = 0; i < snapshot->rank_count; i++) {
        struct rank *rank = &snapshot->ranks[i];
        struct part *part = &parts.items[leader_of(rank) - snapshot->ranks];
        if (part == &parts.items[i])
            *part = (struct part){.leader = rank, .span = lifetime_of(rank->figures)};
        add_rank(part, rank->figures);
    }
    for (size_t i = 0; i < snapshot->rank_count; i++) {
        const struct part part = parts.items[i];
        if (part.leader && !part.has_name && (part.size > 0 || !needs_size))
            parts.items[parts.count++] = part;
        else
            free(part.numbers);
    }
    return parts;
}

static bool may_join(const struct part *a, const struct part *b)
{
    if (gap_between(a->span, b->span) > 0 || (a->size > 0 && b->size > 0 && a->size != b->size))
        return false;
    for (size_t i = 0; i < b->number_count; i++) {
        const size_t place = count_below(a, b->numbers[i]);
        if (place < a->number_count && a->numbers[place] == b->numbers[i])
            return false;
    }
    return true;
}

static void absorb(struct part *part, const struct part *other)
{
    join(part->leader, other->leader);
    part->span = span_covering(part->span, other->span);
    if (other->size > part->size)
        part->size = other->size;
    for (size_t i = 0; i < other->number_count; i++)
        add_number(part, other->numbers[i]);
    free(other->numbers);
}

/* Each part joins the earliest that it may. One that is out of reach stays so for all that follow.
 * Frees the parts. */
static void join_parts(struct parts parts,
                       bool (*is_in_reach)(const struct part *earlier, const struct part *later))
{
    struct part *items = parts.items;
    size_t kept = 0;
    for (size_t i = 0, first = 0; i < parts.count; i++) {
        while (first < kept && !is_in_reach(&items[first], &items[i]))
            first++;
        size_t chosen = first;
        while (chosen < kept && !may_join(&items[chosen], &items[i]))
            chosen++;
        if (chosen < kept)
            absorb(&items[chosen], &items[i]);
        else
            items[kept++] = items[i];
    }
    for (size_t i = 0; i < kept; i++)
        free(items[i].numbers);
    free(items);
}

static int by_start(const void *left, const void *right)
{
    const struct part *a = left;
    const struct part *b = right;
    const int order = ORDER(a->span.start, b->span.start);
    return order != 0 ? order : ORDER(a->leader, b->leader);
}

static int compare_programs(const struct part *left, const struct part *right)
{
    const struct av_identity_figures *a = &left->leader->figures->identity;
    const struct av_identity_figures *b = &right->leader->figures->identity;
    const int order = strcmp(a->host, b->host);
    return order != 0 ? order : strcmp(a->command, b->command);
}

static int by_program_and_start(const void *left, const void *right)
{
    const int order = compare_programs(left, right);
    return order != 0 ? order : by_start(left, right);
}

static bool is_launched_with(const struct part *earlier, const struct part *later)
{
    return compare_programs(earlier, later) == 0 &&
           starts_apart(earlier->span, later->span) <= LONGEST_LAUNCH;
}

static bool overlaps(const struct part *earlier, const struct part *later)
{
    return gap_between(earlier->span, later->span) == 0;
}

void join_launched_together(struct snapshot *snapshot)
{
    const struct parts parts = find_nameless_parts(snapshot, true);
    sort(parts.items, parts.count, sizeof *parts.items, by_program_and_start);
    join_parts(parts, is_launched_with);
}

void join_nameless_by_time(struct snapshot *snapshot)
{
    const struct parts parts = find_nameless_parts(snapshot, false);
    sort(parts.items, parts.count, sizeof *parts.items, by_start);
    join_parts(parts, overlaps);
}
