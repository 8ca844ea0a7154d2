#include "core/numbers.h"
#include "inject/dice.h"
#include "sched/policy/layers/state.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <math.h>
#include <stdlib.h>

/* The target of a failed move may be at fault, so the job's next try goes to another. */
static const double shunning_time = 60;

static void set_clock(struct engine *engine, av_time now)
{
    engine->clock = AV_MAX(engine->clock, now);
    engine->now = (double)engine->clock / AV_SECOND;
}

void engine_testify(struct engine *engine)
{
    struct testimony *own = &engine->roster.testimonies[engine->roster.self];
    const struct anyverbs_job *incoming = &engine->ledger.incoming;
    own->report = engine->report;
    if (incoming->id[0] != '\0') {
        own->report.load.own += incoming->load;
        own->report.available_bytes -= AV_MIN(incoming->bytes, own->report.available_bytes);
    }
    own->taken_at = engine->reported_at;
    own->sequence++;
    own->machine = engine->reading.machine;
    own->can_move = engine->reading.can_move;
    own->is_free = ledger_is_free(&engine->ledger, engine->now);
    engine->roster.viewed_at = NAN;
}

struct engine *engine_create(const char *own_address, uint64_t seed, const struct engine_host *host,
                             av_time now)
{
    struct engine *engine = allocate(1, sizeof *engine);
    *engine = (struct engine){.host = *host,
                              .dice = av_scramble(seed),
                              .read_at = -INFINITY,
                              .reported_at = -INFINITY,
                              .gossip_due = AV_NEVER};
    set_clock(engine, now);
    roster_open(&engine->roster, own_address);
    engine->roster.testimonies[0].incarnation = (uint32_t)engine->dice;
    char why[POLICY_WHY_SIZE];
    struct policy *policy = policy_load(shipped_policy_text(DEFAULT_POLICY), DEFAULT_POLICY, why);
    if (!policy || !engine_prepare(engine, policy, why))
        die(EXIT_OWN_ERROR, "%s", why);
    engine_commit(engine, now);
    return engine;
}

void engine_destroy(struct engine *engine)
{
    if (!engine)
        return;
    engine_abort(engine);
    crew_stop(engine->crew);
    roster_close(&engine->roster);
    ledger_free(&engine->ledger);
    free(engine);
}

void engine_set_members(struct engine *engine, const struct engine_member *members, size_t count,
                        av_time now)
{
    set_clock(engine, now);
    if (roster_set(&engine->roster, members, count))
        gossip_soon(engine);
}

static void announce(struct engine *engine, const char *type)
{
    crew_post(engine->crew, EVERY_SEAT, &(struct anyverbs_message){.type = type}, 0);
    crew_dispatch(engine->crew);
}

void engine_take_reading(struct engine *engine, const struct engine_reading *reading, av_time now)
{
    set_clock(engine, now);
    ledger_update(&engine->ledger, reading->figures.jobs, reading->figures.job_count, engine->now);
    engine->reading = *reading;
    engine->reading.figures.jobs = engine->ledger.jobs;
    engine->read_at = engine->now;
    engine->letters_sent = 0;
    if (engine->ledger.outgoing.id[0] != '\0')
        send_progress(engine, true);
    announce(engine, "tick");
    /* That drops old promises, which would pile up under a policy that never looks. */
    if (engine->roster.promise_count > 0)
        roster_view(&engine->roster, engine->now);
    engine->reading.figures.talks = NULL;
    engine->reading.figures.talk_count = 0;
}

bool engine_receive(struct engine *engine, const char *sender, uint16_t type, const void *bytes,
                    size_t length, av_time now)
{
    set_clock(engine, now);
    const bool is_sound =
        hear_node(engine, roster_find(&engine->roster, sender), type, bytes, length);
    crew_dispatch(engine->crew);
    return is_sound;
}

av_time engine_deadline(const struct engine *engine)
{
    return engine->gossip_due;
}

void engine_run(struct engine *engine, av_time now)
{
    set_clock(engine, now);
    if (engine->clock >= engine->gossip_due)
        gossip_now(engine);
}

const char *engine_place(struct engine *engine, av_time now)
{
    set_clock(engine, now);
    engine->placed = engine->roster.self;
    announce(engine, "submission");
    roster_promise(&engine->roster, engine->placed, engine->now);
    return engine->roster.nodes[engine->placed].address;
}

void engine_count_start(struct engine *engine, const char *node, av_time now)
{
    set_clock(engine, now);
    const size_t index = roster_find(&engine->roster, node);
    if (index < engine->roster.count)
        roster_promise(&engine->roster, index, engine->now);
}

void engine_move_ended(struct engine *engine, const struct engine_outcome *outcome, av_time now)
{
    set_clock(engine, now);
    if (!outcome->has_moved && strcmp(outcome->job, engine->ledger.outgoing.id) == 0) {
        send_progress(engine, false);
        engine->roster.shunned = engine->ledger.target;
        engine->roster.shunned_until = engine->now + shunning_time;
        engine->roster.viewed_at = NAN;
    }
    ledger_end_move(&engine->ledger, outcome, engine->now);
}

const struct anyverbs_node *engine_node(struct engine *engine, const char *address, av_time now)
{
    set_clock(engine, now);
    const size_t index = roster_find(&engine->roster, address);
    return index < engine->roster.count ? &roster_view(&engine->roster, engine->now)[index] : NULL;
}

bool engine_prepare(struct engine *engine, struct policy *policy, char why[POLICY_WHY_SIZE])
{
    engine_abort(engine);
    engine->prepared = crew_start(policy, engine, why);
    return engine->prepared != NULL;
}

void engine_commit(struct engine *engine, av_time now)
{
    set_clock(engine, now);
    if (!engine->prepared)
        return;
    crew_stop(engine->crew);
    engine->crew = engine->prepared;
    engine->prepared = NULL;
}

void engine_abort(struct engine *engine)
{
    crew_stop(engine->prepared);
    engine->prepared = NULL;
}

const struct policy *engine_policy(const struct engine *engine)
{
    return engine->crew->policy;
}
