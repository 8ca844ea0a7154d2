/* Further processes for a side to talk to. Start them before it opens the device. */
#ifndef TEST_SUPPORT_PARTNER_H
#define TEST_SUPPORT_PARTNER_H

#include "support/scenario.h"

struct test_partner {
    struct test_side side; /* ours, a requester */
    pid_t process;
};

/* Runs `body` as a responder, in a child on the caller's host. */
void test_start_partner(struct test_partner *partner, const struct test_side *parent,
                        void (*body)(struct test_side *side));
/* Cleans up both sides, and fails unless the child ends well. */
void test_finish_partner(struct test_partner *partner);
/* The same for a child that is to end, or has ended, by SIGKILL. */
void test_kill_partner(struct test_partner *partner);

#endif
