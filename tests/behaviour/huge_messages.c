/* The longest message there is, of each kind. */
#include "support/work.h"

#include <sys/sysinfo.h>

#define LONGEST ((size_t)1 << 31)

static struct test_end *connect_with_room(struct test_side *side, enum ibv_mtu mtu)
{
    struct sysinfo machine;
    CHECK_SYS(sysinfo(&machine));
    if ((uint64_t)machine.totalram * machine.mem_unit < 3 * LONGEST)
        test_skip("this needs 6 GiB of memory");
    struct test_options options = test_defaults();
    options.memory_bytes = LONGEST;
    options.attr.path_mtu = mtu;
    return test_connect(side, &options);
}

static void two_gibibytes_of_each_kind_arrive(struct test_side *side)
{
    struct test_end *end = connect_with_room(side, IBV_MTU_4096);
    for (size_t i = 0; i < TEST_DATA_OPCODES; i++)
        test_transfer(end, test_data_opcodes[i], 0, LONGEST);
    test_ping(end);
}

/* At that distance, comparing two PSNs breaks down. */
static void one_message_may_take_half_of_all_psns(struct test_side *side)
{
    struct test_end *end = connect_with_room(side, IBV_MTU_256);
    test_transfer(end, IBV_WR_RDMA_WRITE, 0, LONGEST);
    test_transfer(end, IBV_WR_RDMA_READ, 0, LONGEST);
    test_ping(end);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(two_gibibytes_of_each_kind_arrive, TEST_TWO_HOSTS | TEST_LONG),
    TEST_SCENARIO(one_message_may_take_half_of_all_psns, TEST_TWO_HOSTS | TEST_LONG),
    TEST_SCENARIO(two_gibibytes_of_each_kind_arrive, TEST_ONE_HOST | TEST_ON_SHM | TEST_LONG),
    TEST_SCENARIO(one_message_may_take_half_of_all_psns, TEST_ONE_HOST | TEST_ON_SHM | TEST_LONG),
};

TEST_MAIN(scenarios)
