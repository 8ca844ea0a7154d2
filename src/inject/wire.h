/* A bad wire to one peer. It takes copies of frames, and lets them out late, twice, out of turn,
 * damaged or never. It is used under its lane's lock. */
#ifndef AV_INJECT_WIRE_H
#define AV_INJECT_WIRE_H

#include "core/list.h"
#include "core/timer.h"
#include "inject/spec.h"

struct av_wire_frame {
    struct av_list in_wire;
    av_time due;
    uint64_t damage; /* if not 0, the frame is to be corrupted; a random number */
    uint32_t length;
    _Alignas(uint64_t) uint8_t bytes[];
};

struct av_faulty_wire;

struct av_wire_end {
    /* Returns false if there is no room now. */
    bool (*send)(struct av_faulty_wire *wire, struct av_wire_frame *frame, av_time now);
    /* After frames have left by the wire's own timer. May be NULL. */
    void (*flush)(struct av_faulty_wire *wire, av_time now);
    /* Set for a stream, which hides harm as TCP does: a frame is tried until it gets through, and
     * holds up those behind it. This is called when that has taken too long, and may close the
     * wire. */
    void (*give_up)(struct av_faulty_wire *wire);
};

struct av_faulty_wire {
    const struct av_wire_end *end;
    void *owner;
    struct av_timers *timers;
    struct av_timer timer;
    struct av_list frames; /* soonest first */
    size_t held_bytes;
    av_time last_due;
    av_time stall;         /* how long a stream's first frame has been tried in vain */
    bool first_is_through; /* it only waits for room */

    struct av_wire_spec spec;
    uint32_t generation;
    uint64_t die, turn;
};

void av_wire_open(struct av_faulty_wire *wire, const struct av_wire_end *end, void *owner,
                  struct av_timers *timers);
/* Sends nothing. */
void av_wire_close(struct av_faulty_wire *wire);

static inline bool av_wire_is_empty(const struct av_faulty_wire *wire)
{
    return av_list_is_empty(&wire->frames);
}

/* False while the rate or the wire's length forbids more; the end's `flush` follows when that may
 * have changed. */
bool av_wire_has_room(struct av_faulty_wire *wire, av_time now);
/* For the caller to fill and add. NULL if there is no memory. */
struct av_wire_frame *av_wire_new_frame(uint32_t length);
/* `wire_bytes` is what it counts as against the rate. */
void av_wire_add(struct av_faulty_wire *wire, struct av_wire_frame *frame, uint32_t wire_bytes,
                 av_time now);
/* Sends what is due. */
void av_wire_release(struct av_faulty_wire *wire, av_time now);

#endif
