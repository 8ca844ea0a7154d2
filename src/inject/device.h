/* Faults of the whole device, which reach every context and lane: a new SPEC, the port going down
 * and up, and a fatal error. None of these may be called with a lock held, unless it says so. */
#ifndef AV_INJECT_DEVICE_H
#define AV_INJECT_DEVICE_H

#include "core/context.h"

/* Replaces the SPEC in force. Returns 0 or a negative errno. */
int av_inject(const char *text, struct av_reason *why);

/* The first of the program's contexts brings in the SPEC of its settings. Returns 0 or a negative
 * errno. */
int av_inject_enlist(struct av_context *context);
void av_inject_dismiss(struct av_context *context);

/* The child of a fork has no thread to wait for the moments, until this starts one. */
void av_inject_keep_watch(void);

/* Under a lane's lock: the request that is being posted brings these moments, as in plan.h. */
void av_inject_note_moments(unsigned moments);
bool av_inject_device_is_dead(void);

#endif
