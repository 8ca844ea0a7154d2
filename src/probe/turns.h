/* Which measurements may run together: those that have no kernel, and so no host, in common. */
#ifndef AV_PROBE_TURNS_H
#define AV_PROBE_TURNS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pair {
    uint32_t hosts[2]; /* the same twice, for a host alone */
};

struct turns {
    const uint32_t *kernels; /* for each host; below the count of hosts */
    uint32_t host_count;
    struct pair *pairs; /* those that wait are last */
    size_t pair_count;
    size_t taken;
};

struct turns turns_of_hosts(const uint32_t *kernels, uint32_t host_count);
/* Each two hosts once, and each host with itself. */
struct turns turns_of_links(const uint32_t *kernels, uint32_t host_count);
void turns_free(struct turns *turns);

/* Points to the next round's pairs, and returns their count, which is 0 at the end. */
size_t turns_next(struct turns *turns, const struct pair **round);

#endif
