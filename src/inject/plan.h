/* The SPEC that is in force, and how far it has got. Safe in any thread, under any lock. */
#ifndef AV_INJECT_PLAN_H
#define AV_INJECT_PLAN_H

#include "inject/spec.h"

/* Starts every count afresh. Needs the process lock. */
void av_plan_adopt(const struct av_spec *spec, av_time now);

/* Counts one more of the things that this fault can strike. Returns whether it strikes this one,
 * and then gives the rule's error. */
bool av_plan_strikes(enum av_fault fault, int *error);

static inline unsigned av_moment_bit(enum av_fault fault)
{
    return 1U << (fault - AV_FAULT_PORT_DOWN);
}

/* Counts a send request towards the moments that wait for one. Returns a bit for each that it
 * brings. */
unsigned av_plan_count_request(av_time now);
/* Returns the earliest moment that is due, once; else AV_FAULTS, and when to ask again. */
enum av_fault av_plan_take_moment(av_time now, av_time *next);
bool av_plan_has_moments(void);

/* Whether any frame can be harmed or held up. */
bool av_plan_spoils_wire(void);
/* `*generation` changes with every SPEC. */
struct av_wire_spec av_plan_wire(uint32_t *generation);
/* Gives each wire of a SPEC a die of its own. */
uint64_t av_plan_next_die(void);

/* How often the fault has struck under this SPEC. */
void av_plan_tally(enum av_fault fault);
uint64_t av_plan_tally_of(enum av_fault fault);

#endif
