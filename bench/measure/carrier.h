/* What moves the messages of a pair of workers: the device, or a bare socket. A worker uses one
 * carrier once, so each keeps its state in its own file. */
#ifndef BENCH_MEASURE_CARRIER_H
#define BENCH_MEASURE_CARRIER_H

#include "control/worker.h"
#include "measure/payload.h"

struct carrier {
    void (*open)(const struct worker *worker, const struct payload *payload);

    /* The halves of a ping-pong. False if the leader has ended it. */
    bool (*send)(void);
    bool (*receive)(void);

    /* The leader streams until the deadline, and returns how many messages it sent. */
    uint64_t (*pour)(uint64_t deadline);
    /* The peer takes them, and that count from the channel. Returns how many arrived. */
    uint64_t (*absorb)(void);
};

extern const struct carrier rdma_carrier;
extern const struct carrier socket_carrier;

/* One wait, which starts as zeros. */
struct spin {
    unsigned turns;
    uint64_t next_look;
};

bool look_at_channel(const struct worker *worker, struct spin *spin);

/* Call this on each turn of a wait. False once the leader has spoken; if the peer has, it has
 * failed. The channel is looked at only in long waits, so that short ones pay nothing. */
static inline bool keep_spinning(const struct worker *worker, struct spin *spin)
{
    return ++spin->turns % 128 != 0 || look_at_channel(worker, spin);
}

#endif
