/* The inside of the engine. */
#ifndef AV_SCHED_POLICY_LAYERS_STATE_H
#define AV_SCHED_POLICY_LAYERS_STATE_H

#include "sched/policy/layers/crew.h"
#include "sched/policy/layers/ledger.h"
#include "sched/policy/layers/roster.h"

struct engine {
    struct engine_host host;
    av_time clock;
    double now; /* the same, in seconds */
    uint64_t dice;
    struct crew *crew;
    struct crew *prepared;
    struct roster roster;
    struct ledger ledger;

    struct engine_reading reading; /* its talks hold only during a tick */
    double read_at;
    struct anyverbs_report report; /* as published, without what is reserved */
    double reported_at;
    av_time gossip_due;
    av_time gossip_allowed;
    unsigned letters_sent;
    size_t placed;
};

extern const struct anyverbs_policy_calls engine_calls;

/* Brings this node's own entry up to date. */
void engine_testify(struct engine *engine);

/* As soon as the limit on its rate allows. */
void gossip_soon(struct engine *engine);
void gossip_now(struct engine *engine);
void send_letter(const struct seat *seat, size_t node, const void *bytes, size_t length);
/* Keeps the reservation for the outgoing job alive, or ends it. */
void send_progress(struct engine *engine, bool is_coming);
bool hear_node(struct engine *engine, size_t sender, uint16_t type, const void *bytes,
               size_t length);

#endif
