/* A processor's gaps form a treap in the order of time, and each knows the most room below it. */
#include "place/dag/idle_times.h"

#include "tool/arrays.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

enum side {
    EARLIER,
    LATER
};

struct gap {
    double start, end;
    double room, most_room;
    uint32_t children[2], parent;
    uint32_t priority;
};

struct gap_pool gap_pool_make(size_t task_count)
{
    struct gap_pool pool = {allocate(task_count + 1, sizeof *pool.gaps), 1};
    pool.gaps[NO_GAP].most_room = -1;
    return pool;
}

static double double_of(uint64_t bits)
{
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The longest task with start + length <= end. By rounding, end - start can be more or less, and
 * the search would then overlap tasks or miss gaps. Positive doubles are ordered as their bits. */
static double room_between(double start, double end)
{
    uint64_t bits = 0;
    for (uint64_t bit = UINT64_C(1) << 62; bit > 0; bit >>= 1)
        if (start + double_of(bits | bit) <= end)
            bits |= bit;
    return double_of(bits);
}

static uint32_t scatter(uint32_t number)
{
    number = (number ^ number >> 16) * 0x85ebca6bU;
    number = (number ^ number >> 13) * 0xc2b2ae35U;
    return number ^ number >> 16;
}

static bool has_room(const struct gap *gaps, uint32_t tree, double length)
{
    return gaps[tree].most_room >= length;
}

struct opening search_gaps(const struct gap_pool *pool, const struct idle_times *times,
                           double ready, double length)
{
    const struct gap *gaps = pool->gaps;
    const double least_end = ready + length;

    /* The first that ends late enough, and has room in itself or in its later subtree. */
    uint32_t found = NO_GAP;
    for (uint32_t at = times->root; has_room(gaps, at, length);) {
        const bool is_late_enough = gaps[at].end >= least_end;
        if (is_late_enough &&
            (gaps[at].room >= length || has_room(gaps, gaps[at].children[LATER], length)))
            found = at;
        at = gaps[at].children[is_late_enough ? EARLIER : LATER];
    }
    while (found != NO_GAP && gaps[found].room < length) {
        found = gaps[found].children[LATER];
        while (has_room(gaps, gaps[found].children[EARLIER], length))
            found = gaps[found].children[EARLIER];
    }
    const double start = found == NO_GAP ? times->free_from : gaps[found].start;
    return (struct opening){start > ready ? start : ready, found};
}

static void sum_up(struct gap *gaps, uint32_t at)
{
    const uint32_t *children = gaps[at].children;
    gaps[at].most_room = fmax(
        gaps[at].room, fmax(gaps[children[EARLIER]].most_room, gaps[children[LATER]].most_room));
}

static void adopt(struct gap *gaps, struct idle_times *times, uint32_t parent, enum side side,
                  uint32_t child)
{
    if (parent == NO_GAP)
        times->root = child;
    else
        gaps[parent].children[side] = child;
    gaps[child].parent = parent;
}

static enum side side_of(const struct gap *gaps, uint32_t at)
{
    return gaps[gaps[at].parent].children[LATER] == at ? LATER : EARLIER;
}

static void rotate_up(struct gap *gaps, struct idle_times *times, uint32_t at)
{
    const uint32_t parent = gaps[at].parent;
    const enum side side = side_of(gaps, at);
    const enum side other = side == LATER ? EARLIER : LATER;
    adopt(gaps, times, gaps[parent].parent, side_of(gaps, parent), at);
    adopt(gaps, times, parent, side, gaps[at].children[other]);
    adopt(gaps, times, at, other, parent);
    sum_up(gaps, parent);
}

/* Puts a gap just before `next`, or last if that is NO_GAP. The sums of `next` are renewed too,
 * since it is above the new one at first. */
static void insert_before(struct gap_pool *pool, struct idle_times *times, uint32_t next,
                          double start, double end)
{
    struct gap *gaps = pool->gaps;
    const uint32_t added = pool->count++;
    gaps[added] = (struct gap){
        .start = start, .end = end, .room = room_between(start, end), .priority = scatter(added)};
    uint32_t parent = next;
    for (uint32_t at = next == NO_GAP ? times->root : gaps[next].children[EARLIER]; at != NO_GAP;
         at = gaps[at].children[LATER])
        parent = at;
    adopt(gaps, times, parent, parent == next ? EARLIER : LATER, added);
    while (added != times->root && gaps[added].priority > gaps[gaps[added].parent].priority)
        rotate_up(gaps, times, added);
    for (uint32_t at = added; at != NO_GAP; at = gaps[at].parent)
        sum_up(gaps, at);
    times->most_room = gaps[times->root].most_room;
}

void fill_opening(struct gap_pool *pool, struct idle_times *times, struct opening opening,
                  double finish)
{
    if (opening.gap == NO_GAP) {
        insert_before(pool, times, NO_GAP, times->free_from, opening.start);
        times->last_gap_end = opening.start;
        times->free_from = finish;
        return;
    }
    struct gap *gap = &pool->gaps[opening.gap];
    const double idle_from = gap->start;
    gap->start = finish;
    gap->room = room_between(finish, gap->end);
    insert_before(pool, times, opening.gap, idle_from, opening.start);
}
