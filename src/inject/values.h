/* The values in a SPEC. Each reader takes the whole text, and returns 0, or -EINVAL with the valid
 * forms in `why`. */
#ifndef AV_INJECT_VALUES_H
#define AV_INJECT_VALUES_H

#include "core/log.h"
#include "core/timer.h"
#include "inject/dice.h"

/* Some of a run of things, which are counted from 1. Zeroed, it has none. */
struct av_selection {
    uint64_t first, last;
    av_chance chance;
};

/* Zeroed, it never comes. */
struct av_moment {
    enum {
        AV_AT_NO_TIME,
        AV_AFTER_TIME,
        AV_AT_REQUEST,
    } kind;
    uint64_t value;
};

int av_read_chance(const char *text, av_chance *chance, struct av_reason *why);
int av_read_delay(const char *text, av_time *least, av_time *most, struct av_reason *why);
int av_read_rate(const char *text, uint64_t *bits_per_second, struct av_reason *why);
int av_read_seed(const char *text, uint64_t *seed, struct av_reason *why);
int av_read_selection(const char *text, struct av_selection *selection, struct av_reason *why);
int av_read_moment(const char *text, struct av_moment *moment, struct av_reason *why);

#endif
