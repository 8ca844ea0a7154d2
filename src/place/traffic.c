#include "place/traffic.h"

#include "place/index.h"
#include "place/patterns.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <stdlib.h>

enum {
    MOST_FLOWS = 1 << 26
};

struct matrix {
    struct index pairs;
    struct traffic traffic;
};

/* Collectives that take the same messages, but for their lengths. */
struct kindred {
    const struct collective *first;
    uint64_t count;
    double bytes;
};

static noreturn void refuse_size(void)
{
    die(EXIT_OWN_ERROR, "more than %d pairs of ranks talk in this run, which is the limit",
        MOST_FLOWS);
}

static void add(struct matrix *matrix, uint32_t from, uint32_t to, uint64_t messages,
                uint64_t bytes)
{
    struct traffic *traffic = &matrix->traffic;
    const uint32_t place = index_add(&matrix->pairs, (struct key){.a = from, .b = to});
    if (place == traffic->count) {
        if (place == MOST_FLOWS)
            refuse_size();
        traffic->flows = grow(traffic->flows, place, sizeof *traffic->flows);
        traffic->flows[traffic->count++] = (struct flow){.from = from, .to = to};
    }
    struct flow *flow = &traffic->flows[place];
    flow->messages += messages;
    if (__builtin_add_overflow(flow->bytes, bytes, &flow->bytes))
        flow->bytes = UINT64_MAX;
}

static void add_kindred(struct matrix *matrix, const struct graph *graph,
                        const struct kindred *kindred, struct transfer *transfers)
{
    const struct algorithm algorithm = algorithm_of(graph, kindred->first);
    const uint16_t *members = graph->groups[kindred->first->group].members;
    if (algorithm.pattern == AV_TRACE_ALLTOALL && algorithm.is_for_long &&
        (uint64_t)algorithm.size * (algorithm.size - 1) > MOST_FLOWS)
        refuse_size();
    size_t count;
    for (uint32_t round = 0; (count = algorithm_round(&algorithm, round, transfers)) > 0; round++) {
        for (size_t i = 0; i < count; i++) {
            const double bytes = kindred->bytes * transfers[i].share + 0.5;
            add(matrix, members[transfers[i].from], members[transfers[i].to], kindred->count,
                bytes < 0x1p64 ? (uint64_t)bytes : UINT64_MAX);
        }
    }
}

static void add_collectives(struct matrix *matrix, const struct graph *graph)
{
    struct index kinds = {0};
    struct kindred *kindreds = NULL;
    for (size_t i = 0; i < graph->collective_count; i++) {
        const struct collective *collective = &graph->collectives[i];
        const uint32_t count = kinds.count;
        const uint32_t kind =
            2U * collective->pattern + algorithm_of(graph, collective).is_for_long;
        const uint32_t place =
            index_add(&kinds, (struct key){collective->group, collective->root, kind});
        if (place == count || !kindreds) {
            kindreds = grow(kindreds, count, sizeof *kindreds);
            kindreds[place] = (struct kindred){.first = collective};
        }
        kindreds[place].count++;
        kindreds[place].bytes += (double)collective->bytes;
    }
    struct transfer *transfers = allocate(graph->rank_count, sizeof *transfers);
    for (uint32_t i = 0; kindreds && i < kinds.count; i++)
        add_kindred(matrix, graph, &kindreds[i], transfers);
    free(transfers);
    free(kindreds);
    index_free(&kinds);
}

static int by_ranks(const void *first, const void *second)
{
    const struct flow *a = first;
    const struct flow *b = second;
    return a->from != b->from ? ORDER(a->from, b->from) : ORDER(a->to, b->to);
}

struct traffic traffic_of(const struct graph *graph)
{
    struct matrix matrix = {0};
    for (size_t i = 0; i < graph->message_count; i++)
        add(&matrix, graph->messages[i].from, graph->messages[i].to, 1, graph->messages[i].bytes);
    add_collectives(&matrix, graph);
    index_free(&matrix.pairs);
    sort(matrix.traffic.flows, matrix.traffic.count, sizeof *matrix.traffic.flows, by_ranks);
    return matrix.traffic;
}
