/* What a node remembers of its jobs and moves. It outlasts any policy, so that a swap forgets no
 * reservation, cool-down or cost. Times are in seconds. */
#ifndef AV_SCHED_POLICY_LAYERS_LEDGER_H
#define AV_SCHED_POLICY_LAYERS_LEDGER_H

#include "sched/policy/engine.h"

struct job_history {
    double arrived_at; /* -INFINITY if it began here */
    double retry_at;
    unsigned failures;
};

/* The weighted sums of a straight line through the moves' sizes and durations. */
struct cost_sums {
    double weight, bytes, seconds, bytes_squared, product;
};

/* Begins as zeroes. A node is in one move at a time; an empty id stands for none. */
struct ledger {
    struct anyverbs_job *jobs;
    struct job_history *histories;
    size_t job_count;
    struct anyverbs_job incoming, outgoing;
    uint64_t target; /* the key of the outgoing job's node */
    double incoming_until;
    double rest; /* after that move */
    double rests_until;
    struct cost_sums costs;
};

void ledger_free(struct ledger *ledger);
void ledger_update(struct ledger *ledger, const struct anyverbs_job *jobs, size_t count,
                   double now);
/* NULL if it is not here. */
struct anyverbs_job *ledger_job(const struct ledger *ledger, const char *id);
/* Neither in a move nor resting. */
bool ledger_is_free(const struct ledger *ledger, double now);
void ledger_end_move(struct ledger *ledger, const struct engine_outcome *outcome, double now);

#endif
