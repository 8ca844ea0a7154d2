#include "workloads.h"

#include "core/numbers.h"
#include "inject/dice.h"

#include <math.h>

enum {
    JOBS_FOR_A_CPU = 4,
    WARM_UP_SECONDS = 3,
    MEASURED_SECONDS = 20,
};

const char *const workload_names[WORKLOAD_COUNT] = {"even", "uneven", "scattered"};

/* The work depends on the seed alone, so that every policy gets the same. */
static double draw_work(enum workload workload, double chance, size_t jobs_left, size_t *long_left)
{
    if (workload == WORKLOAD_EVEN)
        return 57 + 6 * chance;
    if (workload == WORKLOAD_SCATTERED)
        return -60 * log1p(-chance);
    const bool is_long = chance * (double)jobs_left < (double)*long_left;
    *long_left -= is_long;
    return is_long ? 240 : 15;
}

static double run_batch(const struct sim_setup *setup, enum workload workload,
                        struct comparison *comparison)
{
    struct simulator *sim = sim_open(setup);
    sim_run(sim, WARM_UP_SECONDS);
    const size_t count = (size_t)((double)setup->node_count * setup->cpus) * JOBS_FOR_A_CPU;
    size_t long_left = count / 4;
    for (size_t i = 0; i < count; i++) {
        const double chance = (double)(av_roll(setup->seed, workload, i) >> 11) * 0x1p-53;
        sim_submit(sim, 0, draw_work(workload, chance, count - i, &long_left));
        sim_run(sim, 0.01);
    }
    sim_finish(sim);
    comparison->moves += (double)sim->moves / (double)count;
    for (size_t i = 0; i < count; i++)
        comparison->most_moves = AV_MAX(comparison->most_moves, sim->jobs[i]->moves);
    const double seconds = sim_time(sim) - WARM_UP_SECONDS;
    sim_close(sim);
    return seconds;
}

struct comparison compare_with_round_robin(struct sim_setup setup, enum workload workload,
                                           unsigned seeds)
{
    struct comparison comparison = {.least_saving = INFINITY, .most_saving = -INFINITY};
    double sum = 0;
    double plain_sum = 0;
    for (unsigned i = 0; i < seeds; i++, setup.seed++) {
        struct sim_setup plain = setup;
        plain.policy = "round-robin";
        const double plain_seconds = run_batch(&plain, workload, &comparison);
        const double seconds = run_batch(&setup, workload, &comparison);
        sum += seconds;
        plain_sum += plain_seconds;
        comparison.least_saving = fmin(comparison.least_saving, 1 - seconds / plain_seconds);
        comparison.most_saving = fmax(comparison.most_saving, 1 - seconds / plain_seconds);
    }
    comparison.saving = 1 - sum / plain_sum;
    comparison.moves /= seeds;
    return comparison;
}

struct chattiness measure_chattiness(const struct sim_setup *setup)
{
    struct simulator *sim = sim_open(setup);
    const size_t count = setup->node_count;
    for (size_t node = 0; node < count; node += 10) {
        for (size_t i = 0; i < (size_t)setup->cpus * JOBS_FOR_A_CPU; i++)
            sim_start_on(sim, node, 1000);
        sim_pair(sim_start_on(sim, (node + 1) % count, 1000),
                 sim_start_on(sim, (node + 5 + count / 2) % count, 1000), 50e3);
    }
    sim_run(sim, MEASURED_SECONDS);
    struct chattiness most = {.moves = sim->moves};
    for (size_t i = 0; i < count; i++) {
        const struct sim_node *node = &sim->nodes[i];
        size_t peers = 0;
        for (size_t j = 0; j < count; j++)
            peers += node->has_written_to[j];
        most.peers = AV_MAX(most.peers, peers);
        most.messages = fmax(most.messages, (double)node->messages / MEASURED_SECONDS);
        most.bytes = fmax(most.bytes, (double)node->bytes / MEASURED_SECONDS);
        most.mean_messages += (double)node->messages / MEASURED_SECONDS / (double)count;
    }
    sim_close(sim);
    return most;
}
