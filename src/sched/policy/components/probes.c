/* Each passes on one part of the node's reading. */
#include "sched/policy/components/components.h"

#include <math.h>

enum {
    OUTSIDE_READINGS = 10
};

struct cpu_state {
    double outside[OUTSIDE_READINGS];
    size_t turn;
};

/* Outside load counts once it has lasted, or a burst of `submit` commands would skew its own jobs.
 */
static void read_cpu(struct anyverbs_seat *seat, const struct anyverbs_message *tick)
{
    (void)tick;
    struct cpu_state *state = seat->state;
    struct anyverbs_load load = seat->calls->reading(seat)->load;
    state->outside[state->turn++ % OUTSIDE_READINGS] = load.outside;
    for (size_t i = 0; i < OUTSIDE_READINGS; i++)
        load.outside = fmin(load.outside, state->outside[i]);
    load.outside *= seat->parameters[0];
    seat->calls->post(seat, "load", &load, 1);
}

static void read_memory(struct anyverbs_seat *seat, const struct anyverbs_message *tick)
{
    (void)tick;
    seat->calls->post(seat, "memory", &seat->calls->reading(seat)->memory, 1);
}

static void read_jobs(struct anyverbs_seat *seat, const struct anyverbs_message *tick)
{
    (void)tick;
    const struct anyverbs_reading *reading = seat->calls->reading(seat);
    seat->calls->post(seat, "jobs", reading->jobs, reading->job_count);
}

static void read_traffic(struct anyverbs_seat *seat, const struct anyverbs_message *tick)
{
    (void)tick;
    const struct anyverbs_reading *reading = seat->calls->reading(seat);
    seat->calls->post(seat, "traffic", reading->talks, reading->talk_count);
}

const struct anyverbs_component cpu_probe = {
    .version = ANYVERBS_POLICY_VERSION,
    .layer = ANYVERBS_PROBE,
    .name = "cpu",
    .takes = PORTS(SIGNAL_PORT("tick")),
    .gives = PORTS(PORT("load", load)),
    .parameters = PARAMETERS({"outside", ANYVERBS_SHARE, 1, 0, 1}),
    .state_size = sizeof(struct cpu_state),
    .receive = read_cpu,
};

const struct anyverbs_component memory_probe = {
    .version = ANYVERBS_POLICY_VERSION,
    .layer = ANYVERBS_PROBE,
    .name = "memory",
    .takes = PORTS(SIGNAL_PORT("tick")),
    .gives = PORTS(PORT("memory", memory)),
    .receive = read_memory,
};

const struct anyverbs_component jobs_probe = {
    .version = ANYVERBS_POLICY_VERSION,
    .layer = ANYVERBS_PROBE,
    .name = "jobs",
    .takes = PORTS(SIGNAL_PORT("tick")),
    .gives = PORTS(PORT("jobs", job)),
    .receive = read_jobs,
};

const struct anyverbs_component traffic_probe = {
    .version = ANYVERBS_POLICY_VERSION,
    .layer = ANYVERBS_PROBE,
    .name = "traffic",
    .takes = PORTS(SIGNAL_PORT("tick")),
    .gives = PORTS(PORT("traffic", talk)),
    .receive = read_traffic,
};
