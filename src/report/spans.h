/* Lifetimes, by the clocks of their hosts. */
#ifndef AV_REPORT_SPANS_H
#define AV_REPORT_SPANS_H

#include "monitor/figures.h"

struct span {
    uint64_t start;
    uint64_t end;
};

static inline struct span lifetime_of(const struct av_figures *process)
{
    const uint64_t start = process->identity.started_at;
    return (struct span){start, process->taken_at > start ? process->taken_at : start};
}

static inline struct span span_covering(struct span a, struct span b)
{
    return (struct span){a.start < b.start ? a.start : b.start, a.end > b.end ? a.end : b.end};
}

/* 0 if they overlap. */
static inline uint64_t gap_between(struct span a, struct span b)
{
    return a.start > b.end ? a.start - b.end : b.start > a.end ? b.start - a.end : 0;
}

static inline uint64_t starts_apart(struct span a, struct span b)
{
    return a.start > b.start ? a.start - b.start : b.start - a.start;
}

/* Whether `a` is nearer to `target` than `b` is. */
static inline bool is_nearer(struct span a, struct span b, struct span target)
{
    if (gap_between(a, target) != gap_between(b, target))
        return gap_between(a, target) < gap_between(b, target);
    return starts_apart(a, target) < starts_apart(b, target);
}

#endif
