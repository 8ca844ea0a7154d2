/* A treap, ordered by start and then by age. */
#include "check/ranges.h"

#include <stdatomic.h>
#include <stddef.h>

static _Atomic uint64_t newest_serial;

uint64_t av_ranges_newest_serial(void)
{
    return newest_serial;
}

static uint64_t priority_of(const struct av_range *range)
{
    return av_stir(av_stir(range->serial));
}

static bool comes_after(const struct av_range *a, const struct av_range *b)
{
    return a->first != b->first ? a->first > b->first : a->serial > b->serial;
}

static struct av_range *measured(struct av_range *top)
{
    top->reach = top->last;
    for (size_t side = 0; side < 2; side++)
        if (top->sides[side] && top->sides[side]->reach > top->reach)
            top->reach = top->sides[side]->reach;
    return top;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the tree, which is logarithmic */

static struct av_range *with(struct av_range *top, struct av_range *range)
{
    if (!top)
        return measured(range);
    const bool side = comes_after(range, top);
    struct av_range *child = with(top->sides[side], range);
    if (child != range || priority_of(child) <= priority_of(top)) {
        top->sides[side] = child;
        return measured(top);
    }
    top->sides[side] = child->sides[!side];
    child->sides[!side] = measured(top);
    return measured(child);
}

static struct av_range *joined(struct av_range *low, struct av_range *high)
{
    if (!low || !high)
        return low ? low : high;
    if (priority_of(low) > priority_of(high)) {
        low->sides[1] = joined(low->sides[1], high);
        return measured(low);
    }
    high->sides[0] = joined(low, high->sides[0]);
    return measured(high);
}

static struct av_range *without(struct av_range *top, const struct av_range *range)
{
    if (top == range)
        return joined(top->sides[0], top->sides[1]);
    const bool side = comes_after(range, top);
    top->sides[side] = without(top->sides[side], range);
    return measured(top);
}

static struct av_range *find_below(struct av_range *top, uint64_t first, uint64_t last,
                                   av_range_filter *filter, const void *argument)
{
    for (; top && top->reach >= first; top = top->sides[1]) {
        struct av_range *found = find_below(top->sides[0], first, last, filter, argument);
        if (found || top->first > last)
            return found;
        if (top->last >= first && (!filter || filter(top, argument)))
            return top;
    }
    return NULL;
}

/* NOLINTEND(misc-no-recursion) */

void av_ranges_add(struct av_ranges *set, struct av_range *range, uint64_t first, uint64_t last)
{
    *range = (struct av_range){.first = first, .last = last, .serial = ++newest_serial};
    set->root = with(set->root, range);
}

void av_ranges_remove(struct av_ranges *set, struct av_range *range)
{
    if (range->serial == 0)
        return;
    set->root = without(set->root, range);
    range->serial = 0;
}

struct av_range *av_ranges_find(const struct av_ranges *set, uint64_t first, uint64_t last,
                                av_range_filter *filter, const void *argument)
{
    return find_below(set->root, first, last, filter, argument);
}
