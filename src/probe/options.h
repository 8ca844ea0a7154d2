/* The command line. */
#ifndef AV_PROBE_OPTIONS_H
#define AV_PROBE_OPTIONS_H

#include "core/timer.h"

#include <stdbool.h>
#include <stdint.h>

/* Text that is not given is NULL. */
struct options {
    const char *output;
    const char *name;
    const char *meeting_host;
    uint16_t meeting_port; /* 0 if not given */
    const char *rank;
    const char *size;
    av_time timeout;
    bool is_quick;
};

/* Puts the device's options into their variables. NULL ends the words. Exits on a mistake. */
struct options read_options(char **words);

static inline unsigned timeout_seconds(const struct options *options)
{
    return (unsigned)(options->timeout / AV_SECOND);
}

#endif
