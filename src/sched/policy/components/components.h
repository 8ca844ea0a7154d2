/* The shipped components. Of the engine they know only what a site's own do. */
#ifndef AV_SCHED_POLICY_COMPONENTS_COMPONENTS_H
#define AV_SCHED_POLICY_COMPONENTS_COMPONENTS_H

#include <anyverbs/policy.h>
#include <string.h>

#define PORT(name, item)                                            \
    {                                                               \
        .type = (name), .item_size = sizeof(struct anyverbs_##item) \
    }
#define OPTIONAL_PORT(name, item)                    \
    {                                                \
        (name), sizeof(struct anyverbs_##item), true \
    }
#define SIGNAL_PORT(name) \
    {                     \
        .type = (name)    \
    }
#define PORTS(...)                 \
    (const struct anyverbs_port[]) \
    {                              \
        __VA_ARGS__,               \
        {                          \
            0                      \
        }                          \
    }
#define PARAMETERS(...)                 \
    (const struct anyverbs_parameter[]) \
    {                                   \
        __VA_ARGS__,                    \
        {                               \
            0                           \
        }                               \
    }

extern const struct anyverbs_component cpu_probe, memory_probe, jobs_probe, traffic_probe;
extern const struct anyverbs_component overload_analyzer, shortage_analyzer, chatter_analyzer;
extern const struct anyverbs_component gossip_manager, round_robin_manager, least_loaded_manager,
    rebalance_manager, talkers_manager, mover_manager;

/* NULL ends it. */
extern const struct anyverbs_component *const shipped_components[];

static inline bool is_type(const struct anyverbs_message *message, const char *type)
{
    return strcmp(message->type, type) == 0;
}

struct cluster_view {
    const struct anyverbs_node *nodes;
    size_t count;
    size_t self;
};

struct cluster_view view_cluster(struct anyverbs_seat *seat);
/* Returns `count` for a stranger. */
size_t view_find(const struct cluster_view *view, uint64_t key);

/* Among the latest "jobs"; NULL if it is not there. */
const struct anyverbs_job *latest_job(struct anyverbs_seat *seat, const char *id);

/* The image and the restored process may both be in memory for a moment. */
static inline bool job_fits(const struct anyverbs_job *job, const struct anyverbs_node *node)
{
    return node->available_bytes / 2 >= job->bytes;
}

/* Of the jobs that have run for some time, about half run as long again. */
static inline double time_left(const struct anyverbs_job *job)
{
    return job->age;
}

/* The share of its time that a move would put on the network, by the latest "chatter". */
double local_chatter(struct anyverbs_seat *seat, const struct anyverbs_job *job);
/* The share of its time that a job saves by going to that node with that load; below 0 for a loss.
 */
double speed_gain(const struct anyverbs_node *from, const struct anyverbs_node *to, double load);

#endif
