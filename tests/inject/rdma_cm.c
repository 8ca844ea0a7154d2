/* rdma_cm's own QP and calls are not the program's, and its messages meet the bad network. */
#include "cm/party.h"

#include <anyverbs/anyverbs.h>
#include <stdlib.h>

static void only_the_programs_calls_are_counted(struct test_side *side)
{
    CHECK_SYS(setenv("ANYVERBS_INJECT",
                     "ibv_create_ah=1+,ibv_create_qp=2+,lose=1+,drop=10%,delay=10us", 1));
    struct party party = gather(side, RDMA_PS_TCP);
    establish(side, &party);
    converse(side, party.id, party.id->qp);
    test_barrier(side);
    disperse(&party);
    CHECK_EQ(anyverbs_injected("ibv_create_ah") + anyverbs_injected("ibv_create_qp") +
                 anyverbs_injected("lose"),
             0);
    CHECK_GE(anyverbs_injected("delay"), 1);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(only_the_programs_calls_are_counted, TEST_APART),
};

TEST_MAIN(scenarios)
