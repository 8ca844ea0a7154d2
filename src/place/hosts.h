/* The hosts that ranks or tasks may go to, and the links between them.
 *
 *     version 1
 *     big    slots=4 cores=4 speed=1.00 cpus=3.9
 *     small  slots=2 cores=2 speed=0.40 cpus=0.4
 *     link *   *     latency=20us  bandwidth=1.1GB/s
 *     link big small latency=0.2ms bandwidth=100Mbit/s
 *     link big big   latency=0.3us bandwidth=8GB/s
 *
 * Everything but a host's name is optional, so a host file of Open MPI's is one too. */
#ifndef AV_PLACE_HOSTS_H
#define AV_PLACE_HOSTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    HOSTS_VERSION = 1,
    MOST_HOSTS = 4096,
    MOST_SLOTS = 65535, /* on a host */
};

struct host {
    char *name;
    char *user;     /* to log in as; NULL if not given */
    bool has_slots; /* else the file gives no count, so it has 1, where Open MPI counts cores */
    uint32_t slots; /* the most ranks that it takes; 0 also for one that ^NAME excludes */
    uint32_t cores; /* that a rankfile can bind to; 0 if unknown */
    double speed;   /* of one rank that has the host to itself, in any unit; 1 if not given */
    double cpus; /* how many cores' worth of time its ranks get together; if not given, the lesser
                    of slots and cores */
    bool has_cpus;
    size_t line;
};

struct link {
    float latency;   /* seconds, one way */
    float bandwidth; /* bytes a second, each way */
};

/* For what no line covers: 1 Gbit/s Ethernet between hosts, and shared memory within one. */
#define ASSUMED_LINK ((struct link){50e-6F, 125e6F})
#define ASSUMED_LOCAL_LINK ((struct link){0.5e-6F, 5e9F})

struct cluster {
    struct host *hosts; /* in the file's order */
    size_t host_count;
    struct link *links;
    bool has_assumed_links; /* no line covers some pair of different hosts with slots */
};

/* The path "-" is stdin. Dies with the file's name, the line and the cause. */
struct cluster cluster_read(const char *path);
void cluster_free(struct cluster *cluster);

/* NULL if there is none. Where no name is the same, one that differs only by case, by a user or by
 * a domain will do, unless another is as close. */
const struct host *cluster_find(const struct cluster *cluster, const char *name);

/* From a host to itself, that between two of its ranks. */
static inline struct link cluster_link(const struct cluster *cluster, size_t from, size_t to)
{
    return cluster->links[from * cluster->host_count + to];
}

/* The work in a second of CPU time. */
static inline double host_core_speed(const struct host *host)
{
    return host->cpus < 1 ? host->speed / host->cpus : host->speed;
}

/* The speed of each, while that many ranks run there. */
static inline double host_speed_among(const struct host *host, double ranks)
{
    return host_core_speed(host) * (ranks > host->cpus ? host->cpus / ranks : 1);
}

#endif
