/* What the launcher says about this process, and where to find the one that leads. */
#ifndef AV_PROBE_LAUNCH_H
#define AV_PROBE_LAUNCH_H

#include "probe/names.h"
#include "probe/options.h"

enum {
    MOST_PROBED_HOSTS = 1024,
    MOST_PROCESSES = 1 << 18,
};

enum meeting_way {
    MEET_NOBODY,
    MEET_AS_TOLD,
    MEET_BY_SLURM,
    MEET_BY_PMIX,
};

struct launch {
    enum meeting_way way;
    uint32_t rank;
    uint32_t size;
    bool leads;
    uint32_t allotted_cpus; /* on this host; 0 if the launcher doesn't say */
    char *name;
    uint64_t token;            /* the same in all processes of this probe, and in no other */
    struct names leader_hosts; /* names and addresses of the leader's host, the best first */
    uint16_t port;             /* 0 if the token chooses it */
    struct names all_hosts;    /* empty if the launcher doesn't say */
};

/* These die on an error. */
struct launch launch_read(const struct options *options);
/* For the leader, once it listens. `address` may be NULL. */
void launch_announce(const struct launch *launch, const char *address, uint16_t port);

/* Asks Slurm for the address of the leader's node, whose name may be one that only Slurm knows. */
void launch_add_node_address(struct launch *launch);

void launch_free(struct launch *launch);

#endif
