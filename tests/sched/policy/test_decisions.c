/* Where jobs are placed, and when they move. */
#include "simulator.h"
#include "tool/arrays.h"
#include "unit.h"

#define FOR_EVER 1e4

static struct simulator *open_loaded(struct sim_setup setup, const size_t *loads)
{
    struct simulator *sim = sim_open(&setup);
    for (size_t node = 0; loads && node < setup.node_count; node++)
        for (size_t i = 0; i < loads[node]; i++)
            sim_start_on(sim, node, FOR_EVER);
    return sim;
}

#define LOADED(policy, seed, ...)                                                          \
    open_loaded(sim_usual(policy, sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t), seed), \
                (size_t[]){__VA_ARGS__})

static size_t place_once(struct simulator *sim)
{
    sim_run(sim, 3);
    const size_t node = sim_node_of(sim_submit(sim, 0, FOR_EVER));
    sim_close(sim);
    return node;
}

static unsigned attempts_in(struct simulator *sim, double seconds)
{
    sim_run(sim, seconds);
    const unsigned attempts = sim->attempts;
    sim_close(sim);
    return attempts;
}

static void places_as_the_method_says(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        assert_int_equal(place_once(LOADED(DEFAULT_POLICY, seed, 3, 1, 0, 0)), 3);
        assert_int_equal(place_once(LOADED(DEFAULT_POLICY, seed, 1, 0)), 0);
        assert_int_equal(attempts_in(LOADED("rebalance", seed, 2, 0, 0), 120), 1);
    }
}

static void counts_cpus(void **state)
{
    (void)state;
    struct simulator *sim = LOADED(DEFAULT_POLICY, 1, 2, 4, 1);
    sim->nodes[1].cpus = 16;
    assert_int_equal(place_once(sim), 1);
}

static void bursts_spread(void **state)
{
    (void)state;
    static const double gaps[] = {0, 0.002, 0.02, 0.3};
    for (size_t i = 0; i < COUNT(gaps); i++) {
        struct simulator *sim = open_loaded(sim_usual(DEFAULT_POLICY, 8, i), NULL);
        sim_run(sim, 3);
        for (int job = 0; job < 40; job++) {
            sim_submit(sim, 0, FOR_EVER);
            sim_run(sim, gaps[i]);
        }
        for (size_t node = 0; node < 8; node++)
            assert_in_range(sim_jobs_on(sim, node), 4, 6);
        sim_close(sim);
    }
}

static void a_job_that_is_reported_at_once_counts_once(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 5; seed++) {
        struct simulator *sim = LOADED("rebalance", seed, 0, 0, 0, 0);
        sim_run(sim, 3);
        for (int job = 0; job < 64; job++) {
            sim_submit(sim, 0, FOR_EVER);
            sim_run(sim, 0.01);
        }
        assert_int_equal(sim_jobs_on(sim, 0), 16);
        sim_close(sim);
    }
}

static void new_and_sleeping_jobs_spread(void **state)
{
    (void)state;
    for (int do_sleep = 0; do_sleep < 2; do_sleep++) {
        struct simulator *sim = LOADED(DEFAULT_POLICY, 1, 0, 0, 0, 0);
        sim_run(sim, 3);
        for (int job = 0; job < 4; job++) {
            sim_submit(sim, 0, FOR_EVER)->is_suspended = do_sleep;
            sim_run(sim, do_sleep ? 5 : 0.01);
        }
        for (size_t node = 0; node < 4; node++)
            assert_int_equal(sim_jobs_on(sim, node), 1);
        sim_close(sim);
    }
    struct simulator *sim = LOADED(DEFAULT_POLICY, 1, 3, 1);
    for (size_t i = 0; i < 3; i++)
        sim->jobs[i]->is_suspended = true;
    assert_int_equal(place_once(sim), 0);
}

static void round_robin_takes_turns(void **state)
{
    (void)state;
    struct simulator *sim = LOADED("round-robin", 1, 0, 9, 0);
    for (size_t i = 0; i < 7; i++)
        assert_int_equal(sim_node_of(sim_submit(sim, 1, FOR_EVER)), (1 + i) % 3);
    sim_close(sim);
}

static void a_policy_needs_no_gossip(void **state)
{
    (void)state;
    struct simulator *sim = LOADED(DEFAULT_POLICY, 1, 0, 0, 0);
    sim_run(sim, 3);
    for (size_t i = 0; i < 3; i++)
        sim_swap(&sim->nodes[i], "version = 1\n[manager round-robin]");
    sim_run(sim, 20);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(sim_node_of(sim_submit(sim, 0, FOR_EVER)), i);
    sim_close(sim);
}

static void lost_silent_and_full_nodes_get_nothing(void **state)
{
    (void)state;
    for (size_t i = 0; shipped_policy_name(i); i++) {
        struct simulator *sim = LOADED(shipped_policy_name(i), 1, 0, 0, 0, 0, 0);
        sim->nodes[1].side = 1;
        sim_tell_members(sim);
        sim_run(sim, 3);
        sim->nodes[2].side = 2;
        sim->nodes[3].free_bytes = 1 << 20;
        sim_run(sim, 7);
        for (int job = 0; job < 10; job++)
            sim_submit(sim, 0, FOR_EVER);
        sim_run(sim, 60);
        assert_int_equal(sim_jobs_on(sim, 0) + sim_jobs_on(sim, 4), 10);
        assert_in_range(sim_jobs_on(sim, 4), 4, 5);
        assert_int_equal(sim->attempts, 0);
        sim_close(sim);
    }
}

static void donors_and_targets_dont_herd(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 10; seed++) {
        assert_int_equal(attempts_in(LOADED("rebalance", seed, 2, 0, 0, 0, 0, 0, 0, 0), 60), 1);
        assert_int_equal(attempts_in(LOADED("rebalance", seed, 2, 2, 2, 2, 2, 2, 2, 0), 60), 1);
        struct simulator *sim = LOADED("rebalance", seed, 2, 2, 2, 2, 0, 0, 0, 0);
        sim_run(sim, 15);
        for (size_t node = 0; node < 8; node++)
            assert_int_equal(sim_jobs_on(sim, node), 1);
        assert_int_equal(sim->most_arriving, 1);
        assert_int_equal(attempts_in(sim, 60), 4);
    }
}

static void nothing_thrashes(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 5; seed++) {
        assert_int_equal(attempts_in(LOADED("talkers", seed, 2, 1), 600), 0);
        assert_int_equal(attempts_in(LOADED("rebalance", seed, 3, 2, 2, 3), 600), 0);
        struct sim_setup setup = sim_usual("rebalance", 4, seed);
        setup.noise = 0.15;
        setup.loss = 0.2;
        setup.delay = 0.2;
        struct simulator *sim = open_loaded(setup, (size_t[]){9, 0, 0, 0});
        sim_run(sim, 120);
        for (size_t node = 0; node < 4; node++)
            assert_in_range(sim_jobs_on(sim, node), 2, 3);
        assert_in_range(attempts_in(sim, 600), 6, 7);
    }
}

static void a_move_must_pay(void **state)
{
    (void)state;
    struct simulator *sim = LOADED("rebalance", 1, 2, 0);
    sim->jobs[0]->bytes = sim->jobs[1]->bytes = UINT64_C(4) << 30;
    sim_run(sim, 60);
    assert_int_equal(sim->attempts, 0);
    assert_int_equal(attempts_in(sim, 120), 1);

    sim = LOADED("rebalance", 1, 2, 0);
    sim->jobs[0]->bytes = 1 << 30;
    sim_run(sim, 120);
    assert_int_equal(sim->jobs[0]->moves, 0);
    assert_int_equal(sim->jobs[1]->moves, 1);
    sim_close(sim);
}

static void a_batch_that_is_ending_stays(void **state)
{
    (void)state;
    static const double work[][3] = {{64, 68, 68}, {60, 60, 60}};
    struct simulator *sim = LOADED("rebalance", 1, 0, 0);
    for (size_t node = 0; node < COUNT(work); node++)
        for (size_t i = 0; i < COUNT(work[node]); i++)
            sim_start_on(sim, node, work[node][i]);
    assert_int_equal(attempts_in(sim, 210), 0);
}

static void costs_are_learnt(void **state)
{
    (void)state;
    struct sim_setup setup = sim_usual("rebalance", 3, 1);
    setup.restart = 30;
    struct simulator *sim = open_loaded(setup, (size_t[]){3, 0, 0});
    sim_run(sim, 45);
    assert_int_equal(sim->moves, 1);
    assert_int_equal(sim->attempts, 1);
    assert_int_equal(attempts_in(sim, 40), 2);
}

static void moves_need_criu_and_memory(void **state)
{
    (void)state;
    struct simulator *sim = LOADED("rebalance", 1, 3, 0, 0);
    sim->nodes[1].can_move = false;
    sim->nodes[2].free_bytes = 100 << 20;
    for (size_t i = 0; i < 3; i++)
        sim->jobs[i]->bytes = 80 << 20;
    assert_int_equal(attempts_in(sim, 120), 0);

    sim = LOADED("rebalance", 1, 3, 0);
    sim->nodes[0].can_move = false;
    assert_int_equal(attempts_in(sim, 120), 0);
}

static void suspended_and_failing_jobs_stay(void **state)
{
    (void)state;
    struct simulator *sim = LOADED("rebalance", 1, 3, 0);
    sim->jobs[0]->is_suspended = true;
    sim->jobs[1]->fails_to_move = sim->jobs[2]->fails_to_move = true;
    sim_run(sim, 1000);
    assert_int_equal(sim->jobs[0]->attempts, 0);
    assert_int_equal(sim->jobs[1]->attempts, 3);
    assert_int_equal(sim->jobs[2]->attempts, 3);
    sim_close(sim);
}

static void a_failing_target_is_passed_over(void **state)
{
    (void)state;
    struct simulator *sim = LOADED("rebalance", 1, 3, 0, 1);
    sim->nodes[1].fails_to_restore = true;
    sim_run(sim, 30);
    assert_int_equal(sim->moves, 1);
    assert_int_equal(sim_jobs_on(sim, 2), 2);
    sim_close(sim);
}

static void a_reservation_lasts_through_a_slow_move(void **state)
{
    (void)state;
    struct sim_setup setup = sim_usual("rebalance", 3, 1);
    setup.restart = 60;
    assert_int_equal(attempts_in(open_loaded(setup, (size_t[]){2, 2, 0}), 200), 1);
}

static void a_moved_job_cools_down(void **state)
{
    (void)state;
    struct simulator *sim = LOADED("rebalance", 1, 2, 0, 0);
    sim_run(sim, 8);
    const struct sim_job *moved = sim->jobs[sim->jobs[1]->moves];
    assert_int_equal(moved->moves, 1);
    sim_start_on(sim, sim_node_of(moved), FOR_EVER)->bytes = UINT64_C(7) << 30;
    sim_run(sim, 20);
    assert_int_equal(moved->moves, 1);
    sim_run(sim, 20);
    assert_int_equal(moved->moves, 2);
    sim_close(sim);
}

static void talkers_end_up_together(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 10; seed++) {
        struct sim_setup setup = sim_usual("talkers", 8, seed);
        setup.cpus = 2;
        setup.loss = 0.05;
        struct simulator *sim = open_loaded(setup, (size_t[]){1, 1, 1, 1, 1, 1, 1, 1});
        for (size_t i = 0; i < 4; i++)
            sim_pair(sim->jobs[i], sim->jobs[7 - i], i == 0 ? 100 : 50e3);
        sim_run(sim, 40);
        for (size_t i = 0; i < 4; i++)
            assert_int_equal(sim->jobs[i]->node == sim->jobs[7 - i]->node, i > 0);
        assert_int_equal(attempts_in(sim, 200), 3);
    }
}

static void talkers_heed_load(void **state)
{
    (void)state;
    struct simulator *sim = LOADED("talkers", 1, 1, 1);
    sim_pair(sim->jobs[0], sim->jobs[1], 10e3);
    assert_int_equal(attempts_in(sim, 200), 0);

    struct sim_setup setup = sim_usual("talkers", 2, 1);
    setup.cpus = 2;
    sim = open_loaded(setup, (size_t[]){2, 0});
    sim_pair(sim->jobs[0], sim->jobs[1], 50e3);
    sim_run(sim, 30);
    const struct sim_job *stranger = sim_start_on(sim, 0, FOR_EVER);
    sim_run(sim, 30);
    assert_int_equal(sim_node_of(stranger), 1);
    assert_int_equal(attempts_in(sim, 200), 1);
}

/* The simulator dies if an engine asks for a move that can't be, or if a job never ends. */
static void swaps_and_partitions_lose_no_job(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 5; seed++) {
        struct sim_setup setup = sim_usual("rebalance", 6, seed);
        setup.delay = 0.1;
        setup.loss = 0.1;
        struct simulator *sim = open_loaded(setup, NULL);
        for (size_t step = 0; step < 600; step++) {
            if (step % 20 == 0)
                sim_start_on(sim, 0, 20);
            if (step % 50 == 0) {
                sim->nodes[step / 50 % 6].side ^= 1;
                sim_tell_members(sim);
            }
            const double chance = sim_random(sim);
            if (step % 4 == 0)
                sim_swap(&sim->nodes[step / 4 % 6],
                         shipped_policy_name(chance < 0.8 ? 2 : (size_t)(chance * 100) % 4));
            sim_run(sim, 0.2);
        }
        assert_true(sim->moves >= 3);
        sim_finish(sim);
        assert_int_equal(sim->finished, 30);
        assert_int_equal(sim->most_arriving, 1);

        /* No reservation is left behind. */
        sim_run(sim, 20);
        for (size_t i = 0; i < 6; i++) {
            const struct anyverbs_node *node =
                engine_node(sim->nodes[i].engine, sim->nodes[i].address, sim->now);
            assert_true(node->takes_moves && node->load == 0);
        }
        sim_close(sim);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(places_as_the_method_says),
        cmocka_unit_test(counts_cpus),
        cmocka_unit_test(bursts_spread),
        cmocka_unit_test(a_job_that_is_reported_at_once_counts_once),
        cmocka_unit_test(new_and_sleeping_jobs_spread),
        cmocka_unit_test(round_robin_takes_turns),
        cmocka_unit_test(a_policy_needs_no_gossip),
        cmocka_unit_test(lost_silent_and_full_nodes_get_nothing),
        cmocka_unit_test(donors_and_targets_dont_herd),
        cmocka_unit_test(nothing_thrashes),
        cmocka_unit_test(a_move_must_pay),
        cmocka_unit_test(a_batch_that_is_ending_stays),
        cmocka_unit_test(costs_are_learnt),
        cmocka_unit_test(moves_need_criu_and_memory),
        cmocka_unit_test(suspended_and_failing_jobs_stay),
        cmocka_unit_test(a_failing_target_is_passed_over),
        cmocka_unit_test(a_reservation_lasts_through_a_slow_move),
        cmocka_unit_test(a_moved_job_cools_down),
        cmocka_unit_test(talkers_end_up_together),
        cmocka_unit_test(talkers_heed_load),
        cmocka_unit_test(swaps_and_partitions_lose_no_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
