/* A policy at work: its components, the queue between them, and the dispatcher. */
#ifndef AV_SCHED_POLICY_LAYERS_CREW_H
#define AV_SCHED_POLICY_LAYERS_CREW_H

#include "sched/policy/config/parts.h"

struct parcel;

struct seat {
    struct anyverbs_seat public;
    struct engine *engine;
    struct crew *crew;
    const struct part *part;
    struct parcel *latest[MOST_PORTS]; /* by the port that took it */
};

struct crew {
    struct policy *policy;
    struct seat *seats;
    size_t started;
    struct parcel *first, *last;
};

#define EVERY_SEAT UINT64_MAX

/* Takes the policy. Returns NULL with a line in `why`. */
struct crew *crew_start(struct policy *policy, struct engine *engine, char why[POLICY_WHY_SIZE]);
void crew_stop(struct crew *crew);

static inline size_t seat_index(const struct seat *seat)
{
    return (size_t)(seat - seat->crew->seats);
}

/* Queues a copy for those of the seats that take its type. The type's name must outlast the crew.
 */
void crew_post(struct crew *crew, uint64_t seats, const struct anyverbs_message *message,
               size_t item_size);
/* Delivers until the queue is empty. */
void crew_dispatch(struct crew *crew);

void seat_post(struct anyverbs_seat *public, const char *type, const void *items, size_t count);
struct anyverbs_message seat_latest(struct anyverbs_seat *public, const char *type);

#endif
