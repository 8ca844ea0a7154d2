/* The command line of `anyverbs agent`. */
#ifndef AV_SCHED_AGENT_OPTIONS_H
#define AV_SCHED_AGENT_OPTIONS_H

#include <stdint.h>

/* What is not given is NULL or 0. */
struct agent_options {
    const char *join;
    uint16_t join_port;
    const char *name;
    const char *state;
    const char *own_key_file; /* where the device is not given it */
    uint16_t port;
    struct policy *policy;
};

/* Puts the device's options into their variables. NULL ends the words. Exits on a mistake. */
struct agent_options read_agent_options(char **words);

#endif
