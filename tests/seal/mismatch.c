/* Ends whose keys differ don't talk, and both say why. */
#include "seal/keys.h"
#include "support/host.h"
#include "support/work.h"

#include <stdlib.h>

static void fail_to_talk(struct test_side *side, const char *secret, const char *before,
                         const char *after)
{
    use_key(secret);
    CHECK_SYS(setenv("ANYVERBS_PATIENCE", "150ms", 1));
    const int capture = test_capture_stderr();
    struct test_options options = test_defaults();
    options.attr.timeout = TEST_TIMEOUT_SHORT;
    struct test_end *end = test_connect(side, &options);
    if (side->is_requester) {
        memset(end->memory.bytes, 'x', 64);
        test_post(end, IBV_WR_RDMA_WRITE, 1, 0, 64);
        test_expect_failure(end, 1, IBV_WC_RETRY_EXC_ERR);
    }
    expect_one_warning(side, capture, before, after);
    CHECK(side->is_requester || end->memory.bytes[0] != 'x');
}

static void wrong_key_is_named_on_both_sides(struct test_side *side)
{
    fail_to_talk(side, side->is_requester ? RIGHT_SECRET : OTHER_SECRET, "wrong key: the peer at ",
                 " has the key with fingerprint");
}

static void one_has_a_key(struct test_side *side, bool has_it)
{
    fail_to_talk(side, has_it ? RIGHT_SECRET : NULL, "the peer at ",
                 has_it ? " has no key, and this process has one"
                        : " has a key, and this process has none");
}

static void only_the_caller_has_a_key(struct test_side *side)
{
    one_has_a_key(side, side->is_requester);
}

static void only_the_called_has_a_key(struct test_side *side)
{
    one_has_a_key(side, side->is_responder);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(wrong_key_is_named_on_both_sides, TEST_TWO_HOSTS),
    TEST_SCENARIO(only_the_caller_has_a_key, TEST_TWO_HOSTS),
    TEST_SCENARIO(only_the_called_has_a_key, TEST_TWO_HOSTS),
};

TEST_MAIN(scenarios)
