#include "inject/wire.h"

#include "core/numbers.h"
#include "inject/plan.h"

#include <stdlib.h>

/* Longer than a timer may be late, so that the rate is reached. */
#define LONGEST_BACKLOG (4 * AV_MILLISECOND)
#define LONGEST_DETOUR (400 * AV_MICROSECOND)
#define FIRST_RESEND (200 * AV_MICROSECOND)
#define LONGEST_RESEND (5 * AV_MILLISECOND)
#define LONGEST_STALL AV_SECOND
#define ROOM_RETRY (100 * AV_MICROSECOND)

enum {
    MOST_HELD_BYTES = 16 << 20
};

/* The rate is the port's, and so the process's wires share it. */
static _Atomic av_time port_is_free_at;

static uint64_t roll(struct av_faulty_wire *wire)
{
    return av_roll(wire->spec.seed, wire->die, wire->turn++);
}

static bool strikes(struct av_faulty_wire *wire, enum av_fault fault)
{
    const bool hits = av_roll_hits(roll(wire), wire->spec.chances[fault]);
    if (hits)
        av_plan_tally(fault);
    return hits;
}

static void follow_plan(struct av_faulty_wire *wire)
{
    uint32_t generation;
    wire->spec = av_plan_wire(&generation);
    if (wire->generation == generation)
        return;
    wire->generation = generation;
    wire->die = av_plan_next_die();
    wire->turn = 0;
}

/* Returns when the last bit has left. */
static av_time take_port(const struct av_faulty_wire *wire, uint32_t bytes, av_time now)
{
    if (!wire->spec.bits_per_second)
        return now;
    const av_time length = 8 * AV_SECOND * bytes / wire->spec.bits_per_second;
    av_time before = port_is_free_at;
    while (!atomic_compare_exchange_weak(&port_is_free_at, &before, AV_MAX(before, now) + length))
        continue;
    av_plan_tally(AV_FAULT_RATE);
    return AV_MAX(before, now) + length;
}

static av_time travel_time(struct av_faulty_wire *wire)
{
    const struct av_wire_spec *spec = &wire->spec;
    if (spec->most_delay > 0)
        av_plan_tally(AV_FAULT_DELAY);
    return spec->least_delay + roll(wire) % (spec->most_delay - spec->least_delay + 1);
}

static struct av_wire_frame *frame_of(struct av_list *node)
{
    return AV_CONTAINER(node, struct av_wire_frame, in_wire);
}

static void hold(struct av_faulty_wire *wire, struct av_wire_frame *frame)
{
    struct av_list *follower = &wire->frames;
    while (!wire->end->give_up && follower->previous != &wire->frames &&
           frame_of(follower->previous)->due > frame->due)
        follower = follower->previous;
    av_list_init(&frame->in_wire);
    av_list_append(follower, &frame->in_wire);
    wire->held_bytes += sizeof *frame + frame->length;
    av_timer_arm(wire->timers, &wire->timer, frame_of(wire->frames.next)->due);
}

static void discard(struct av_faulty_wire *wire, struct av_wire_frame *frame)
{
    wire->held_bytes -= sizeof *frame + frame->length;
    av_list_remove(&frame->in_wire);
    free(frame);
}

static void hold_twin(struct av_faulty_wire *wire, const struct av_wire_frame *frame)
{
    struct av_wire_frame *twin = av_wire_new_frame(frame->length);
    if (!twin)
        return;
    memcpy(twin->bytes, frame->bytes, frame->length);
    twin->due = frame->due;
    hold(wire, twin);
}

struct av_wire_frame *av_wire_new_frame(uint32_t length)
{
    struct av_wire_frame *frame = malloc(sizeof *frame + length);
    if (frame)
        *frame = (struct av_wire_frame){.length = length};
    return frame;
}

void av_wire_add(struct av_faulty_wire *wire, struct av_wire_frame *frame, uint32_t wire_bytes,
                 av_time now)
{
    const bool is_stream = wire->end->give_up;
    follow_plan(wire);
    const bool is_doubled = strikes(wire, AV_FAULT_DUPLICATE);
    const av_time left_at = take_port(wire, wire_bytes << is_doubled, now);
    const av_time arrival = left_at + travel_time(wire);
    /* A delay that varies reorders nothing. */
    frame->due = wire->last_due = AV_MAX(wire->last_due, arrival);
    const av_time detour = 1 + roll(wire) % LONGEST_DETOUR;
    if (strikes(wire, AV_FAULT_REORDER))
        frame->due += detour;
    if (is_stream) {
        hold(wire, frame);
        return;
    }
    if (is_doubled)
        hold_twin(wire, frame);
    const uint64_t damage = roll(wire) | UINT64_C(1) << 63;
    frame->damage = strikes(wire, AV_FAULT_CORRUPT) ? damage : 0;
    if (strikes(wire, AV_FAULT_DROP))
        free(frame);
    else
        hold(wire, frame);
}

/* Else it is sent again after a while. */
static bool gets_through_stream(struct av_faulty_wire *wire, struct av_wire_frame *frame,
                                av_time now)
{
    if (!wire->first_is_through &&
        (strikes(wire, AV_FAULT_DROP) || strikes(wire, AV_FAULT_CORRUPT))) {
        const av_time wait = AV_MIN(FIRST_RESEND + wire->stall, LONGEST_RESEND);
        wire->stall += wait;
        frame->due = now + wait + 2 * wire->spec.least_delay;
        return false;
    }
    wire->first_is_through = true;
    wire->stall = 0;
    return true;
}

void av_wire_release(struct av_faulty_wire *wire, av_time now)
{
    AV_LIST_EACH (node, &wire->frames) {
        struct av_wire_frame *frame = frame_of(node);
        if (frame->due > now || (wire->end->give_up && !gets_through_stream(wire, frame, now))) {
            av_timer_arm(wire->timers, &wire->timer, frame->due);
            return;
        }
        /* A stream must get no gap: it keeps its frames until the port's going down breaks it. */
        if (av_inject_port_is_down() ? wire->end->give_up != NULL
                                     : !wire->end->send(wire, frame, now)) {
            av_timer_arm(wire->timers, &wire->timer, now + ROOM_RETRY);
            return;
        }
        wire->first_is_through = false;
        discard(wire, frame);
    }
}

static void expire(struct av_timer *timer, av_time now)
{
    struct av_faulty_wire *wire = AV_CONTAINER(timer, struct av_faulty_wire, timer);
    follow_plan(wire);
    if (wire->stall >= LONGEST_STALL) {
        wire->end->give_up(wire);
        return;
    }
    av_wire_release(wire, now);
    if (wire->end->flush)
        wire->end->flush(wire, now);
}

bool av_wire_has_room(struct av_faulty_wire *wire, av_time now)
{
    follow_plan(wire);
    /* Each wire may have one frame waiting, or a busy one could keep the port to itself. */
    const bool is_backed_up = wire->spec.bits_per_second &&
                              port_is_free_at > now + LONGEST_BACKLOG &&
                              wire->last_due > now + wire->spec.least_delay;
    if (is_backed_up)
        av_timer_arm(wire->timers, &wire->timer, now + LONGEST_BACKLOG / 4);
    return !is_backed_up && wire->held_bytes < MOST_HELD_BYTES;
}

void av_wire_open(struct av_faulty_wire *wire, const struct av_wire_end *end, void *owner,
                  struct av_timers *timers)
{
    *wire = (struct av_faulty_wire){.end = end, .owner = owner, .timers = timers};
    av_list_init(&wire->frames);
    av_timer_init(&wire->timer, expire);
}

void av_wire_close(struct av_faulty_wire *wire)
{
    av_timer_cancel(wire->timers, &wire->timer);
    AV_LIST_EACH (node, &wire->frames)
        discard(wire, frame_of(node));
}
