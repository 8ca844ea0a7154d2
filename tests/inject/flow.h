/* Seeded requests of every kind on one QP, held against a model as they complete.
 *
 * Each end has an *arena* that only its peer's requests touch. The model is a copy of the peer's
 * arena to which requests are applied one by one, in order. So a READ or an atomic that returns
 * anything else has met a request that was lost, doubled, overtaken or misplaced. */
#ifndef TEST_INJECT_FLOW_H
#define TEST_INJECT_FLOW_H

#include "support/work.h"

enum {
    FLOW_DEPTH = 32,
    FLOW_ARENA_BYTES = 96 * TEST_KIB,
};

struct operation {
    enum ibv_wr_opcode opcode;
    uint32_t offset; /* in the arena */
    uint32_t length;
    unsigned flags;
    unsigned pattern;
    uint64_t operand, swap;
};

struct flow {
    struct test_end *end;
    uint64_t seed;
    uint64_t quota;          /* requests to post; may be raised */
    uint32_t allowed_errors; /* a bit for each status */

    uint64_t posted, completed, succeeded;
    bool has_failed;
    struct operation open[FLOW_DEPTH];
    uint8_t model[FLOW_ARENA_BYTES];

    uint64_t receives_posted, receives_completed;
    uint64_t next_arrival; /* the peer's first request that may still take a receive */
    bool receives_have_failed, is_closing;
};

/* Both sides call it, with one seed. `sibling` may be NULL. */
void flow_open(struct flow *flow, struct test_side *side, enum ibv_qp_type type,
               struct test_end *sibling, uint8_t timeout, uint64_t seed);
/* Posts and polls once. Returns whether anything completed. */
bool flow_work(struct flow *flow);
bool flow_is_done(const struct flow *flow);
/* Both sides call it once both are done. It ends the QP, and accounts for every byte and receive.
 */
void flow_close(struct flow *flow);

#endif
