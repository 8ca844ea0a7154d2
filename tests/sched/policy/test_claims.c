/* The claims of docs/policies.md. With --full it takes a hundred seeds and a thousand nodes. */
#include "unit.h"
#include "workloads.h"

#include <string.h>

static unsigned seeds = 3;
static size_t many_nodes = 200;

/* As `scripts/prove-scheduler rebalance` measures moves in the guest. */
static struct sim_setup with_measured_costs(void)
{
    struct sim_setup setup = sim_usual("rebalance", 8, 1);
    setup.restart = 1.4;
    setup.bandwidth = 4.8e6;
    return setup;
}

static void rebalancing_wins_on_uneven_work(void **state)
{
    (void)state;
    const struct comparison result =
        compare_with_round_robin(with_measured_costs(), WORKLOAD_UNEVEN, seeds);
    assert_between(result.saving, 0.25, 1);
    assert_between(result.least_saving, -0.03, 1);
    assert_between(result.moves, 0, 0.5);
    assert_in_range(result.most_moves, 1, 4);
}

static void rebalancing_costs_little_on_even_work(void **state)
{
    (void)state;
    struct sim_setup setup = with_measured_costs();
    assert_between(compare_with_round_robin(setup, WORKLOAD_EVEN, seeds).least_saving, -0.03, 1);
    setup.node_count = 4;
    setup.cpus = 4;
    assert_between(compare_with_round_robin(setup, WORKLOAD_EVEN, seeds).least_saving, -0.03, 1);
}

static void messages_dont_grow_with_the_cluster(void **state)
{
    (void)state;
    struct sim_setup setup = sim_usual("talkers", 100, 1);
    setup.cpus = 2;
    const struct chattiness few = measure_chattiness(&setup);
    setup.node_count = many_nodes;
    const struct chattiness many = measure_chattiness(&setup);
    assert_between(many.messages, 1, 1.25 * few.messages);
    assert_between(many.bytes, 1, 1.25 * few.bytes);
    assert_between(many.messages, 1, 12);
    assert_between(many.bytes, 1, 16384);
    assert_in_range(many.peers, 4, 20);
    assert_in_range(many.moves, many_nodes / 2, many_nodes);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--full") == 0) {
        seeds = 100;
        many_nodes = 1000;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rebalancing_wins_on_uneven_work),
        cmocka_unit_test(rebalancing_costs_little_on_even_work),
        cmocka_unit_test(messages_dont_grow_with_the_cluster),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
