#include "place/patterns.h"

enum {
    /* Up to this block, and past that many members, an all-to-all forwards blocks to save rounds.
     */
    SHORT_BLOCK = 256,
    FEW_MEMBERS = 8,
};

const char *pattern_name(unsigned pattern)
{
    static const char *const names[AV_TRACE_PATTERNS] = {[AV_TRACE_BARRIER] = "a barrier",
                                                         [AV_TRACE_BROADCAST] = "a broadcast",
                                                         [AV_TRACE_SCATTER] = "a scatter",
                                                         [AV_TRACE_REDUCE] = "a reduce",
                                                         [AV_TRACE_GATHER] = "a gather",
                                                         [AV_TRACE_ALLREDUCE] = "an allreduce",
                                                         [AV_TRACE_ALLGATHER] = "an allgather",
                                                         [AV_TRACE_ALLTOALL] = "an alltoall",
                                                         [AV_TRACE_REDUCE_SCATTER] =
                                                             "a reduce-scatter"};
    return names[pattern];
}

struct algorithm algorithm_of(const struct graph *graph, const struct collective *collective)
{
    const uint32_t size = graph->groups[collective->group].size;
    const bool is_for_long = collective->pattern == AV_TRACE_ALLTOALL
                                 ? collective->bytes > SHORT_BLOCK || size <= FEW_MEMBERS
                                 : collective->bytes >= AV_TRACE_LONG_MESSAGE;
    return (struct algorithm){size, collective->root, collective->pattern, is_for_long};
}

/* How many doublings reach that size. */
static uint32_t depth_of(uint32_t size)
{
    return size > 1 ? 32 - (uint32_t)__builtin_clz(size - 1) : 0;
}

/* Each member sends to the one that is `distance` further on. */
static size_t shift(uint32_t size, uint32_t distance, double share, struct transfer *transfers)
{
    for (uint32_t i = 0; i < size; i++)
        transfers[i] = (struct transfer){i, i + distance - (i + distance < size ? 0 : size), share};
    return size;
}

/* With the root, or with a parent in a binomial tree. Places count from the root. */
static struct transfer rooted(const struct algorithm *algorithm, uint32_t parent, uint32_t child)
{
    const bool is_inward =
        algorithm->pattern == AV_TRACE_REDUCE || algorithm->pattern == AV_TRACE_GATHER;
    parent = (parent + algorithm->root) % algorithm->size;
    child = (child + algorithm->root) % algorithm->size;
    return is_inward ? (struct transfer){child, parent, 1} : (struct transfer){parent, child, 1};
}

static size_t star(const struct algorithm *algorithm, struct transfer *transfers)
{
    for (uint32_t i = 1; i < algorithm->size; i++)
        transfers[i - 1] = rooted(algorithm, 0, i);
    return algorithm->size - 1;
}

static size_t tree_level(const struct algorithm *algorithm, uint32_t level,
                         struct transfer *transfers)
{
    const uint32_t distance = 1U << level;
    size_t count = 0;
    for (uint32_t parent = 0; parent + distance < algorithm->size; parent += 2 * distance)
        transfers[count++] = rooted(algorithm, parent, parent + distance);
    return count;
}

/* Recursive doubling; for long vectors, halving and then doubling. Where the size is no power of
 * two, the first few even members hand their vectors to their neighbours, and get the result back.
 */
static size_t allreduce(const struct algorithm *algorithm, uint32_t round,
                        struct transfer *transfers)
{
    const uint32_t depth = 31 - (uint32_t)__builtin_clz(algorithm->size);
    const uint32_t active = 1U << depth;
    const uint32_t extra = algorithm->size - active;
    const uint32_t exchanges = algorithm->is_for_long ? 2 * depth : depth;
    if (extra > 0 && (round == 0 || round == exchanges + 1)) {
        for (uint32_t i = 0; i < extra; i++)
            transfers[i] = (struct transfer){2 * i + (round > 0), 2 * i + (round == 0), 1};
        return extra;
    }
    const uint32_t exchange = round - (extra > 0);
    if (exchange >= exchanges)
        return 0;
    const uint32_t distance = 1U << (exchange < depth ? exchange : exchanges - 1 - exchange);
    for (uint32_t i = 0; i < active; i++) {
        const uint32_t other = i ^ distance;
        transfers[i] = (struct transfer){i < extra ? 2 * i + 1 : i + extra,
                                         other < extra ? 2 * other + 1 : other + extra,
                                         algorithm->is_for_long ? 0.5 / distance : 1};
    }
    return active;
}

/* Bruck's: the distance doubles in each round. */
static size_t doubling(const struct algorithm *algorithm, uint32_t level,
                       struct transfer *transfers)
{
    const uint32_t size = algorithm->size;
    const uint32_t distance = 1U << level;
    const uint32_t blocks = size - distance < distance ? size - distance : distance;
    return shift(size, distance, algorithm->pattern == AV_TRACE_ALLTOALL ? size / 2.0 : blocks,
                 transfers);
}

size_t algorithm_round(const struct algorithm *algorithm, uint32_t round,
                       struct transfer *transfers)
{
    const uint32_t size = algorithm->size;
    const uint32_t depth = depth_of(size);
    switch (algorithm->pattern) {
    case AV_TRACE_BROADCAST:
        return round < depth ? tree_level(algorithm, depth - 1 - round, transfers) : 0;
    case AV_TRACE_REDUCE:
        return round < depth ? tree_level(algorithm, round, transfers) : 0;
    case AV_TRACE_SCATTER:
    case AV_TRACE_GATHER:
        return round == 0 ? star(algorithm, transfers) : 0;
    case AV_TRACE_BARRIER:
    case AV_TRACE_ALLREDUCE:
        return allreduce(algorithm, round, transfers);
    default:
        if (!algorithm->is_for_long)
            return round < depth ? doubling(algorithm, round, transfers) : 0;
        return round + 1 < size
                   ? shift(size, algorithm->pattern == AV_TRACE_ALLTOALL ? round + 1 : 1, 1,
                           transfers)
                   : 0;
    }
}
