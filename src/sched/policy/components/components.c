#include "sched/policy/components/components.h"

#include <math.h>

const struct anyverbs_component *const shipped_components[] = {
    &cpu_probe,           &memory_probe,
    &jobs_probe,          &traffic_probe,
    &overload_analyzer,   &shortage_analyzer,
    &chatter_analyzer,    &gossip_manager,
    &round_robin_manager, &least_loaded_manager,
    &rebalance_manager,   &talkers_manager,
    &mover_manager,       NULL,
};

struct cluster_view view_cluster(struct anyverbs_seat *seat)
{
    struct cluster_view view;
    view.nodes = seat->calls->nodes(seat, &view.count, &view.self);
    return view;
}

size_t view_find(const struct cluster_view *view, uint64_t key)
{
    size_t index = 0;
    while (index < view->count && view->nodes[index].key != key)
        index++;
    return index;
}

const struct anyverbs_job *latest_job(struct anyverbs_seat *seat, const char *id)
{
    const struct anyverbs_message message = seat->calls->latest(seat, "jobs");
    const struct anyverbs_job *jobs = message.items;
    for (size_t i = 0; i < message.count; i++)
        if (strcmp(jobs[i].id, id) == 0)
            return &jobs[i];
    return NULL;
}

double local_chatter(struct anyverbs_seat *seat, const struct anyverbs_job *job)
{
    const struct anyverbs_message message = seat->calls->latest(seat, "chatter");
    const struct anyverbs_chatter *items = message.items;
    double share = 0;
    for (size_t i = 0; i < message.count; i++)
        if (items[i].is_local && strcmp(items[i].talk.job, job->id) == 0)
            share += items[i].share;
    return share;
}

double speed_gain(const struct anyverbs_node *from, const struct anyverbs_node *to, double load)
{
    return 1 - fmax(1, (to->load + load) / to->cpus) / fmax(1, from->load / from->cpus);
}
