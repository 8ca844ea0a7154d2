/* A process that takes part in one round of one case, and then ends. So it frees nothing, and on
 * any fault it just says why and exits. */
#ifndef BENCH_CONTROL_WORKER_H
#define BENCH_CONTROL_WORKER_H

#include "base/metrics.h"
#include "control/job.h"
#include "hosts/host.h"

#include <stdatomic.h>

enum status {
    STATUS_PENDING,
    STATUS_OK,
    STATUS_SKIPPED,
    STATUS_FAILED,
    STATUS_TIMED_OUT,
};

struct outcome {
    enum status status;
    struct reason why;
    double values[METRIC_COUNT];
};

/* Memory that a team shares with the process that started it. The first verdict counts. */
struct scoreboard {
    atomic_flag has_verdict;
    struct outcome outcome;
};

/* The leader has rank 0, a channel to each of the others, and reports the values. */
struct worker {
    struct job job;
    struct host host;
    union address peer; /* the host at the other end of `channel` */
    unsigned rank;
    unsigned team_size;
    int channel;            /* to the leader; for the leader, to rank 1; or -1 */
    const int *channels;    /* the leader's, by rank */
    bool distrusts_address; /* the peer may name only its own host */
};

static inline bool is_leader(const struct worker *worker)
{
    return worker->rank == 0;
}

void worker_begin(const struct worker *worker, struct scoreboard *scoreboard);
noreturn void succeed(void);
PRINTF_LIKE(2) noreturn void give_up(enum status status, const char *format, ...);
#define fail_case(...) give_up(STATUS_FAILED, __VA_ARGS__)
#define skip_case(...) give_up(STATUS_SKIPPED, __VA_ARGS__)
/* Returns the result of a system call, unless it is negative: then "can't `action`". */
int must(int result, const char *action);

/* On a server, fails the case unless the address, as a GID, is the client's own. */
void require_peer(const struct worker *worker, const uint8_t gid[GID_SIZE], const char *what);

void report(enum metric metric, double value);

/* Returns once the whole team has come this far. */
void meet_team(const struct worker *worker);
/* The same, and gives the leader a time before which nobody went on. */
uint64_t start_together(const struct worker *worker);

/* Moves to a core that depends on the rank, and unless it `stays`, is free to leave it again. */
void take_core(const struct worker *worker, bool stays);

#endif
