#include "plan/suites.h"

#include <anyverbs/anyverbs.h>

static const struct suite suites[] = {
    {"latency", "ping-pong of 8 bytes: median, tail and CPU", plan_latency, true, true},
    {"rate", "a stream of 8-byte messages: rate and CPU", plan_rate, true, true},
    {"pingpong", "ping-pong latency and bandwidth, 0 bytes to 4 MiB", plan_ping_pong, true, false},
    {"bandwidth", "streaming bandwidth and CPU, 0 bytes to 4 MiB", plan_bandwidth, true, true},
    {"microvapi", "raw against tcp, at 0 bytes and 40 sizes to 1 MiB", plan_microvapi, false,
     false},
    {"fragments", "a sweep of fragment sizes", plan_fragments, false, false},
    {"order", "reverse against forward order of fragments", plan_order, false, false},
    {"daemons", "each QP's own daemons against shared ones", plan_daemons, false, false},
    {"congestion", "a lossy link, and many senders into one receiver", plan_congestion, false,
     false},
    {"scale", "many QPs, many processes, and a large region", plan_scale, false, false},
    {"balance", "the load balance that is found for known loads", plan_balance, false, false},
    {"monitor", "what counting and timing cost", plan_monitor, false, false},
    {"waiting", "three jobs on two cores, by --wait", plan_waiting, false, false},
    {"hogs", "a job beside CPU hogs, with and without --cosched", plan_hogs, false, false},
};

const struct suite *suite_at(size_t index)
{
    return index < COUNT(suites) ? &suites[index] : NULL;
}

struct sizes choose_sizes(const struct options *options, struct sizes usual, struct sizes quick)
{
    if (options->size_count > 0)
        return (struct sizes){options->sizes, options->size_count};
    return options->is_quick ? quick : usual;
}

bool is_local_backend(const char *backend)
{
    return anyverbs_backend_traits(backend) & ANYVERBS_BACKEND_IS_LOCAL;
}

struct bench_case *add_device_case(struct experiment *experiment, const char *backend,
                                   const char *variant, struct job job)
{
    SET_TEXT(job.settings[SET_BACKEND], "%s", backend);
    struct bench_case *added = add_case(experiment, backend, variant, &job);
    added->needs_one_host = is_local_backend(backend);
    return added;
}

void compare_with_variant(struct bench_case *one, const char *variant)
{
    SET_TEXT(one->baselines[0], "%s %s", one->family, variant);
}
