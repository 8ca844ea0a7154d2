/* What components may ask of the engine. The limits here hold whatever a manager wants. */
#include "inject/dice.h"
#include "sched/policy/layers/state.h"

#include <math.h>
#include <string.h>

static const double longest_reservation = 3600;

static struct engine *engine_of(struct anyverbs_seat *seat)
{
    return ((struct seat *)seat)->engine;
}

/* NULL for a seat of another layer. */
static struct engine *engine_for(struct anyverbs_seat *seat, enum anyverbs_layer layer)
{
    return ((struct seat *)seat)->part->layer == layer ? engine_of(seat) : NULL;
}

static double get_now(struct anyverbs_seat *seat)
{
    return engine_of(seat)->now;
}

static double get_random(struct anyverbs_seat *seat)
{
    return (double)(av_scramble(engine_of(seat)->dice++) >> 11) * 0x1p-53;
}

static const struct anyverbs_reading *get_reading(struct anyverbs_seat *seat)
{
    const struct engine *engine = engine_for(seat, ANYVERBS_PROBE);
    return engine ? &engine->reading.figures : NULL;
}

static const struct anyverbs_node *get_nodes(struct anyverbs_seat *seat, size_t *count,
                                             size_t *self)
{
    struct engine *engine = engine_for(seat, ANYVERBS_MANAGER);
    *count = engine ? engine->roster.count : 0;
    *self = engine ? engine->roster.self : 0;
    return engine ? roster_view(&engine->roster, engine->now) : NULL;
}

static void publish(struct anyverbs_seat *seat, const struct anyverbs_report *report,
                    double lifetime)
{
    struct engine *engine = engine_for(seat, ANYVERBS_MANAGER);
    if (!engine)
        return;
    engine->report = *report;
    /* What looks like outside load is then mostly the others' jobs, which they report. */
    if (roster_shares_machine(&engine->roster, engine->reading.machine))
        engine->report.load.outside = 0;
    engine->reported_at = engine->read_at;
    engine->roster.lifetime = lifetime;
    engine_testify(engine);
    gossip_soon(engine);
}

static void send_to(struct anyverbs_seat *seat, size_t node, const void *bytes, size_t length)
{
    if (engine_for(seat, ANYVERBS_MANAGER))
        send_letter((struct seat *)seat, node, bytes, length);
}

static void place(struct anyverbs_seat *seat, size_t node)
{
    struct engine *engine = engine_for(seat, ANYVERBS_MANAGER);
    if (engine && node < engine->roster.count &&
        roster_view(&engine->roster, engine->now)[node].is_open)
        engine->placed = node;
}

static bool may_give(struct anyverbs_seat *seat)
{
    const struct engine *engine = engine_for(seat, ANYVERBS_MANAGER);
    return engine && engine->reading.can_move && ledger_is_free(&engine->ledger, engine->now);
}

static bool has_room(struct engine *engine, const struct anyverbs_job *job)
{
    const struct anyverbs_node *own =
        &roster_view(&engine->roster, engine->now)[engine->roster.self];
    return own->is_fresh && own->available_bytes >= job->bytes;
}

static bool reserve(struct anyverbs_seat *seat, const struct anyverbs_job *job, double patience,
                    double rest)
{
    struct engine *engine = engine_of(seat);
    if (!may_give(seat) || !has_room(engine, job))
        return false;
    engine->ledger.incoming = *job;
    engine->ledger.incoming.id[ANYVERBS_JOB_ID_SIZE - 1] = '\0';
    engine->ledger.incoming_until = engine->now + fmin(patience, longest_reservation);
    engine->ledger.rest = rest;
    engine_testify(engine);
    return true;
}

static void release(struct anyverbs_seat *seat, const char *job)
{
    struct engine *engine = engine_for(seat, ANYVERBS_MANAGER);
    if (engine && strcmp(engine->ledger.incoming.id, job) == 0) {
        engine->ledger.incoming.id[0] = '\0';
        engine_testify(engine);
    }
}

static bool move(struct anyverbs_seat *seat, const char *id, size_t node, double rest)
{
    struct engine *engine = engine_of(seat);
    struct roster *roster = &engine->roster;
    const struct anyverbs_job *job = ledger_job(&engine->ledger, id);
    if (!may_give(seat) || !job || !job->may_move || node >= roster->count ||
        node == roster->self || !roster_view(roster, engine->now)[node].is_fresh ||
        !roster->testimonies[node].can_move)
        return false;
    engine->ledger.outgoing = *job;
    engine->ledger.target = roster->nodes[node].key;
    engine->ledger.rest = rest;
    const bool has_begun = engine->host.move(engine->host.context, id, roster->nodes[node].address);
    if (!has_begun)
        ledger_end_move(&engine->ledger, &(struct engine_outcome){.job = id}, engine->now);
    engine_testify(engine);
    return has_begun;
}

const struct anyverbs_policy_calls engine_calls = {
    .now = get_now,
    .random = get_random,
    .post = seat_post,
    .latest = seat_latest,
    .reading = get_reading,
    .nodes = get_nodes,
    .publish = publish,
    .send = send_to,
    .place = place,
    .reserve = reserve,
    .release = release,
    .move = move,
    .may_give = may_give,
};
