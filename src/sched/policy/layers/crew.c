#include "sched/policy/layers/crew.h"

#include "sched/policy/layers/state.h"
#include "tool/arrays.h"

#include <stdlib.h>
#include <string.h>

struct parcel {
    struct parcel *next;
    unsigned holders;
    uint64_t seats;
    struct anyverbs_message message;
    max_align_t items[];
};

static void let_go(struct parcel *parcel)
{
    if (parcel && --parcel->holders == 0)
        free(parcel);
}

struct crew *crew_start(struct policy *policy, struct engine *engine, char why[POLICY_WHY_SIZE])
{
    struct crew *crew = allocate(1, sizeof *crew);
    crew->policy = policy;
    crew->seats = allocate(policy->part_count, sizeof *crew->seats);
    for (; crew->started < policy->part_count; crew->started++) {
        const struct part *part = &policy->parts[crew->started];
        struct seat *seat = &crew->seats[crew->started];
        *seat = (struct seat){.public = {.parameters = part->parameters,
                                         .state = allocate(part->component->state_size, 1)},
                              .engine = engine,
                              .crew = crew,
                              .part = part};
        const char *refusal = part->component->start ? part->component->start(&seat->public) : NULL;
        if (refusal) {
            policy_complain(&(struct complaint){policy->origin, why}, part->line,
                            "'%s' can't start: %s", part->name, refusal);
            free(seat->public.state);
            crew_stop(crew);
            return NULL;
        }
        seat->public.calls = &engine_calls;
    }
    return crew;
}

void crew_stop(struct crew *crew)
{
    if (!crew)
        return;
    while (crew->started > 0) {
        struct seat *seat = &crew->seats[--crew->started];
        seat->public.calls = NULL;
        if (seat->part->component->stop)
            seat->part->component->stop(&seat->public);
        for (size_t i = 0; i < MOST_PORTS; i++)
            let_go(seat->latest[i]);
        free(seat->public.state);
    }
    policy_free(crew->policy);
    free(crew->seats);
    free(crew);
}

void crew_post(struct crew *crew, uint64_t seats, const struct anyverbs_message *message,
               size_t item_size)
{
    const size_t bytes = message->count * item_size;
    struct parcel *parcel = allocate(1, sizeof *parcel + bytes);
    *parcel = (struct parcel){.holders = 1, .seats = seats, .message = *message};
    parcel->message.items = parcel->items;
    if (bytes > 0)
        memcpy(parcel->items, message->items, bytes);
    *(crew->first ? &crew->last->next : &crew->first) = parcel;
    crew->last = parcel;
}

static void deliver(struct seat *seat, struct parcel *parcel)
{
    const struct anyverbs_component *component = seat->part->component;
    const struct anyverbs_port *port = find_port(component->takes, parcel->message.type);
    if (!port)
        return;
    struct parcel **latest = &seat->latest[port - component->takes];
    parcel->holders++;
    let_go(*latest);
    *latest = parcel;
    component->receive(&seat->public, &parcel->message);
}

void crew_dispatch(struct crew *crew)
{
    while (crew->first) {
        struct parcel *parcel = crew->first;
        crew->first = parcel->next;
        for (size_t i = 0; i < crew->started; i++)
            if (parcel->seats >> i & 1)
                deliver(&crew->seats[i], parcel);
        let_go(parcel);
    }
}

void seat_post(struct anyverbs_seat *public, const char *type, const void *items, size_t count)
{
    const struct seat *seat = (const struct seat *)public;
    const struct anyverbs_port *port = find_port(seat->part->component->gives, type);
    const struct policy *policy = seat->crew->policy;
    uint64_t takers = 0;
    for (size_t i = 0; port && i < policy->part_count; i++)
        takers |= (policy->parts[i].sources >> seat_index(seat) & 1) << i;
    if (takers)
        crew_post(seat->crew, takers, &(struct anyverbs_message){port->type, items, count, 0},
                  port->item_size);
}

struct anyverbs_message seat_latest(struct anyverbs_seat *public, const char *type)
{
    const struct seat *seat = (const struct seat *)public;
    const struct anyverbs_port *takes = seat->part->component->takes;
    const struct anyverbs_port *port = find_port(takes, type);
    const struct parcel *parcel = port ? seat->latest[port - takes] : NULL;
    return parcel ? parcel->message : (struct anyverbs_message){.type = type};
}
