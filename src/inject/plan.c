#include "inject/plan.h"

#include "core/numbers.h"
#include "core/process.h"

enum {
    DOWN,
    UP,
};

static struct plan {
    struct av_spec spec;
    uint32_t generation;
    uint64_t seen[AV_FAULTS];
    uint64_t requests;
    uint64_t dice;
    av_time due[AV_MOMENT_FAULTS]; /* AV_NEVER until it is known, and once it has been taken */
    bool has_passed[AV_MOMENT_FAULTS];
} plan;

static struct av_lock lock;
static _Atomic bool spoils_wire;
static _Atomic uint64_t tallies[AV_FAULTS];

_Atomic bool av_inject_is_on;

/* It comes after every other lock, so a fork can't wait for it. Only counts can be half done. */
static void free_lock_in_child(struct av_fork_hook *hook)
{
    (void)hook;
    av_lock_reset(&lock);
}

static bool is_harmful(const struct av_wire_spec *wire)
{
    bool has_chance = false;
    for (unsigned i = 0; i < AV_CHANCE_FAULTS; i++)
        has_chance |= wire->chances[i] > 0;
    return has_chance || wire->most_delay > 0 || wire->bits_per_second > 0;
}

/* The port's return is timed from its going down. */
static void set_due(unsigned moment, av_time due)
{
    const struct av_moment *up = &plan.spec.moments[UP];
    plan.due[moment] = due;
    if (moment == DOWN && up->kind == AV_AFTER_TIME)
        plan.due[UP] = due + up->value;
}

void av_plan_adopt(const struct av_spec *spec, av_time now)
{
    static struct av_fork_hook fork_hook = {.in_child = free_lock_in_child};
    av_lock(&lock);
    if (plan.generation == 0)
        av_fork_hook_add(&fork_hook);
    plan = (struct plan){.spec = *spec, .generation = plan.generation + 1};
    for (unsigned i = 0; i < AV_MOMENT_FAULTS; i++)
        plan.due[i] = AV_NEVER;
    for (unsigned i = 0; i < AV_MOMENT_FAULTS; i++)
        if (spec->moments[i].kind == AV_AFTER_TIME &&
            (i != UP || spec->moments[DOWN].kind == AV_AT_NO_TIME))
            set_due(i, now + spec->moments[i].value);
    for (unsigned i = 0; i < AV_FAULTS; i++)
        tallies[i] = 0;
    spoils_wire = is_harmful(&spec->wire);
    av_unlock(&lock);
    av_inject_is_on = true;
}

static bool selects(const struct av_rule *rule, uint64_t turn)
{
    const uint64_t die = (uint64_t)(rule - plan.spec.rules);
    return turn >= rule->which.first && turn <= rule->which.last &&
           av_roll_hits(av_roll(plan.spec.wire.seed, die, turn), rule->which.chance);
}

bool av_plan_strikes(enum av_fault fault, int *error)
{
    bool strikes = false;
    av_lock(&lock);
    const uint64_t turn = ++plan.seen[fault];
    for (unsigned i = 0; i < plan.spec.rule_count && !strikes; i++) {
        const struct av_rule *rule = &plan.spec.rules[i];
        strikes = rule->fault == fault && selects(rule, turn);
        if (strikes && error)
            *error = rule->error;
    }
    av_unlock(&lock);
    if (strikes)
        av_plan_tally(fault);
    return strikes;
}

unsigned av_plan_count_request(av_time now)
{
    unsigned brought = 0;
    av_lock(&lock);
    plan.requests++;
    for (unsigned i = 0; i < AV_MOMENT_FAULTS; i++) {
        const struct av_moment *moment = &plan.spec.moments[i];
        if (moment->kind == AV_AT_REQUEST && moment->value == plan.requests) {
            set_due(i, now);
            brought |= 1U << i;
        }
    }
    av_unlock(&lock);
    return brought;
}

enum av_fault av_plan_take_moment(av_time now, av_time *next)
{
    unsigned first = 0;
    av_lock(&lock);
    for (unsigned i = 1; i < AV_MOMENT_FAULTS; i++)
        if (plan.due[i] < plan.due[first])
            first = i;
    *next = plan.due[first];
    if (*next <= now) {
        plan.due[first] = AV_NEVER;
        plan.has_passed[first] = true;
    }
    av_unlock(&lock);
    return *next <= now ? AV_FAULT_PORT_DOWN + first : AV_FAULTS;
}

bool av_plan_has_moments(void)
{
    bool has_any = false;
    av_lock(&lock);
    for (unsigned i = 0; i < AV_MOMENT_FAULTS; i++)
        has_any |= plan.spec.moments[i].kind != AV_AT_NO_TIME && !plan.has_passed[i];
    av_unlock(&lock);
    return has_any;
}

bool av_plan_spoils_wire(void)
{
    return spoils_wire;
}

struct av_wire_spec av_plan_wire(uint32_t *generation)
{
    av_lock(&lock);
    const struct av_wire_spec wire = plan.spec.wire;
    *generation = plan.generation;
    av_unlock(&lock);
    return wire;
}

uint64_t av_plan_next_die(void)
{
    av_lock(&lock);
    const uint64_t die = AV_MOST_RULES + plan.dice++;
    av_unlock(&lock);
    return die;
}

void av_plan_tally(enum av_fault fault)
{
    atomic_fetch_add_explicit(&tallies[fault], 1, memory_order_relaxed);
}

uint64_t av_plan_tally_of(enum av_fault fault)
{
    return tallies[fault];
}
