#include "probe/turns.h"

#include "tool/arrays.h"

#include <stdlib.h>

struct turns turns_of_hosts(const uint32_t *kernels, uint32_t host_count)
{
    const struct turns turns = {kernels, host_count, allocate(host_count, sizeof *turns.pairs),
                                host_count, 0};
    for (uint32_t host = 0; host < host_count; host++)
        turns.pairs[host] = (struct pair){{host, host}};
    return turns;
}

/* Pairs whose numbers have the same sum, modulo the count, have no host in common. */
struct turns turns_of_links(const uint32_t *kernels, uint32_t host_count)
{
    struct turns turns = {kernels, host_count,
                          allocate((size_t)host_count * (host_count + 1) / 2, sizeof *turns.pairs),
                          0, 0};
    for (uint32_t sum = 0; sum < host_count; sum++) {
        for (uint32_t host = 0; host < host_count; host++) {
            const uint32_t other = (sum + host_count - host) % host_count;
            if (host <= other)
                turns.pairs[turns.pair_count++] = (struct pair){{host, other}};
        }
    }
    return turns;
}

void turns_free(struct turns *turns)
{
    free(turns->pairs);
}

size_t turns_next(struct turns *turns, const struct pair **round)
{
    bool *is_free = allocate(turns->host_count, sizeof *is_free);
    size_t free_count = 0;
    for (uint32_t host = 0; host < turns->host_count; host++) {
        free_count += !is_free[turns->kernels[host]];
        is_free[turns->kernels[host]] = true;
    }
    const size_t first = turns->taken;
    for (size_t i = first; i < turns->pair_count && free_count > 0; i++) {
        const struct pair pair = turns->pairs[i];
        const uint32_t one = turns->kernels[pair.hosts[0]];
        const uint32_t other = turns->kernels[pair.hosts[1]];
        if (!is_free[one] || !is_free[other])
            continue;
        is_free[one] = is_free[other] = false;
        free_count -= one == other ? 1 : 2;
        turns->pairs[i] = turns->pairs[turns->taken];
        turns->pairs[turns->taken++] = pair;
    }
    free(is_free);
    *round = turns->pairs + first;
    return turns->taken - first;
}
