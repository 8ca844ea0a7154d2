/* Mixed requests against a model, under every fault. TEST_REQUESTS says how many, and TEST_SEED
 * with which episode to begin; a failure names its own. */
#include "episode.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    SHORT_EPISODE = 400,
    LONG_EPISODE = 20000,
};

static void every_request_completes_once_and_in_order(struct test_side *side)
{
    const uint64_t wanted = setting("TEST_REQUESTS", 0);

    CHECK_SYS(setenv("ANYVERBS_LOG", "off", 0));
    uint64_t completed = 0;
    for (uint64_t played = 0; played < MISHAPS || completed < wanted; played++) {
        const uint64_t seed = setting("TEST_SEED", 1) + played;
        completed += play_episode(
            side, &(struct episode){.seed = seed,
                                    .mishap = seed % MISHAPS,
                                    .requests = wanted ? LONG_EPISODE : SHORT_EPISODE});
    }
    if (side->is_requester)
        printf("%llu requests completed. Faults: ", (unsigned long long)completed);
    expect_every_fault_struck(side);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(every_request_completes_once_and_in_order, TEST_APART | TEST_AUTO),
};

TEST_MAIN(scenarios)
