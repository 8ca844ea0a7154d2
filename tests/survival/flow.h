/* Verified traffic that never waits for the other side's test code, so that anything can happen in
 * the middle of it. A round is a WRITE, a READ of what that wrote, a fetch-and-add that counts the
 * rounds, and a SEND. Both ends keep several rounds open. */
#ifndef TESTS_SURVIVAL_FLOW_H
#define TESTS_SURVIVAL_FLOW_H

#include "support/work.h"

struct flow {
    struct test_end *end;
    unsigned seed; /* of every pattern, so that an earlier flow's bytes don't pass */
    uint64_t rounds_posted;
    uint64_t requests_done;
    uint64_t rounds_received;
    bool is_ending;
    bool has_flushed_receive;
    enum ibv_wc_status failure; /* of the first request that failed */
};

/* The QP's own limit is 32 ms, so `patience` decides how long silence may last. */
struct test_options flow_options(const char *patience);
/* Both sides call it, on a QP in RTS that has nothing posted. */
struct flow flow_start(struct test_end *end, unsigned seed);

/* Posts what there is room for, and verifies what has completed. Returns whether all is well. */
bool flow_pump(struct flow *flow);
/* These fail the test if a request fails. */
void flow_run(struct flow *flow, unsigned rounds);
void flow_run_for(struct flow *flow, unsigned milliseconds);
/* A barrier, at which the flow goes on. */
void flow_meet(struct flow *flow);
/* Both sides call it. Every round must have arrived, and been counted once. */
void flow_finish(struct flow *flow);
/* Goes on until a request fails, and returns its status. The rest must be flushed in order. */
enum ibv_wc_status flow_await_failure(struct flow *flow);

/* Resets this process's TCP connections, and shuts shm's sockets, behind the library's back.
 * Returns how many. */
unsigned break_connections(void);

#endif
