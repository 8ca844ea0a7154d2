/* Hosts of our own, and the links between them. Call `isolate_network` first. */
#ifndef BENCH_HOSTS_NETWORK_H
#define BENCH_HOSTS_NETWORK_H

#include "hosts/host.h"

enum {
    MAX_HOSTS = 9
};

/* What the router does to frames. Zero turns a part off. */
struct impairment {
    double loss_percent; /* in both directions */
    uint32_t megabits;   /* a second, towards the first host */
    uint32_t queue_bytes;
};

struct network {
    struct host hosts[MAX_HOSTS];
    unsigned host_count;
    int router_fd; /* its namespace, or -1 */
};

/* Of the frames for the first host. */
struct frame_counts {
    uint64_t offered;
    uint64_t delivered;
};

/* Two hosts on a veth pair. */
bool network_open_pair(struct network *network, bool is_v6, struct reason *why);
/* Hosts around a router, with offloads off, so that it sees frames of at most the MTU. */
bool network_open_routed(struct network *network, unsigned host_count, bool is_v6,
                         const struct impairment *impairment, struct reason *why);
void network_close(struct network *network);

struct frame_counts network_count_frames(const struct network *network);

#endif
