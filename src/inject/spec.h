/* A SPEC: which faults to cause. See docs/inject.md. */
#ifndef AV_INJECT_SPEC_H
#define AV_INJECT_SPEC_H

#include "inject/inject.h"
#include "inject/values.h"

enum av_fault {
    AV_FAULT_DROP,
    AV_FAULT_CORRUPT,
    AV_FAULT_DUPLICATE,
    AV_FAULT_REORDER,
    AV_FAULT_DELAY,
    AV_FAULT_RATE,
    AV_FAULT_REQUEST,
    AV_FAULT_RNR,
    AV_FAULT_LOSE,
    AV_FAULT_BREAK,
    AV_FAULT_PORT_DOWN,
    AV_FAULT_PORT_UP,
    AV_FAULT_FATAL,
    AV_FAULT_OF_CALL, /* plus an enum av_call */
    AV_FAULTS = AV_FAULT_OF_CALL + AV_CALLS,
};

enum {
    AV_CHANCE_FAULTS = AV_FAULT_REORDER + 1,
    AV_MOMENT_FAULTS = AV_FAULT_FATAL + 1 - AV_FAULT_PORT_DOWN,
    AV_MOST_RULES = 32,
    AV_LONGEST_SPEC = 1023,
};

struct av_wire_spec {
    uint64_t seed;
    av_chance chances[AV_CHANCE_FAULTS];
    av_time least_delay, most_delay;
    uint64_t bits_per_second; /* 0: no limit */
};

/* A fault that strikes chosen requests, messages or calls. */
struct av_rule {
    enum av_fault fault;
    struct av_selection which;
    int error; /* a completion's status, or a call's errno */
};

struct av_spec {
    struct av_wire_spec wire;
    struct av_moment moments[AV_MOMENT_FAULTS]; /* from AV_FAULT_PORT_DOWN on */
    unsigned rule_count;
    struct av_rule rules[AV_MOST_RULES];
};

/* Returns 0, or -EINVAL with the item and its valid forms in `why`. */
int av_spec_parse(const char *text, struct av_spec *spec, struct av_reason *why);

/* Its key in a SPEC. */
const char *av_fault_name(enum av_fault fault);
/* AV_FAULTS if there is none of that name. */
enum av_fault av_fault_named(const char *name);

#endif
