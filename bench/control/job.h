/* What the workers of one case are to do, and how a client asks a server for it. */
#ifndef BENCH_CONTROL_JOB_H
#define BENCH_CONTROL_JOB_H

#include "base/basics.h"

/* These values travel, so add new ones at the end. */
enum transport {
    VIA_VERBS,
    VIA_VAPI,
    VIA_TCP,
    VIA_UDP,
    VIA_PACKET,
    VIA_UCX_TCP,
    VIA_UCX_SM,
    VIA_FABRIC_TCP,
    VIA_FABRIC_SHM,
    TRANSPORT_COUNT,
};

enum pattern {
    PING_PONG,
    STREAM,
    GREETING, /* measures nothing */
    PATTERN_COUNT,
};

/* On a bare socket, WRITE stands for the sleeping-thread loop. */
enum operation {
    OP_SEND,
    OP_WRITE,
    OP_READ,
    OPERATION_COUNT,
};

/* The only options of the library that a client can set on a server. */
enum setting {
    SET_BACKEND,
    SET_PROGRESS,
    SET_FRAGMENT_SIZE,
    SET_FRAGMENT_ORDER,
    SET_SINGLE_COPY,
    SETTING_COUNT,
};

enum {
    PROTOCOL_VERSION = 1,
    SETTING_SIZE = 32,
    MAX_MESSAGE_SIZE = 64 * MIB,
    MAX_DURATION_MS = 60000,
    MAX_ITERATIONS = 1000000000,
    MAX_ACTIVE_QPS = 16,
    MAX_IDLE_QPS = 60000,
    MAX_TIME_LIMIT_S = 3600,
};

/* Pairs of ranks that compute and then exchange a message, step after step. */
struct lockstep {
    uint32_t steps;
    uint32_t load_us[2];   /* of each rank, in each step */
    uint32_t turns_per_ms; /* of the loop that computes; 0 to go by the clock */
    uint32_t hogs;         /* processes beside the pairs, which only compute */
    int nice;
    bool reports;
};

struct job {
    enum transport transport;
    enum pattern pattern;
    enum operation operation;
    uint32_t size;
    uint32_t duration_ms;
    uint32_t iterations; /* for the tools, which can't run for a time */
    uint32_t active_qps;
    uint32_t idle_qps;
    uint32_t time_limit_s;
    char settings[SETTING_COUNT][SETTING_SIZE]; /* empty for the default */

    /* The rest doesn't travel. */
    char congestion_control[SETTING_SIZE]; /* of bare TCP */
    const char *monitor, *wait, *cosched;  /* options of the library; NULL leaves the user's */
    bool is_traced;
    struct lockstep lockstep;
};

extern const char *const transport_names[TRANSPORT_COUNT];
extern const char *const operation_names[OPERATION_COUNT];
extern const char *const setting_names[SETTING_COUNT];

static inline bool uses_device(const struct job *job)
{
    return job->transport == VIA_VERBS || job->transport == VIA_VAPI;
}

static inline bool uses_tool(const struct job *job)
{
    return job->transport >= VIA_UCX_TCP;
}

/* Whether the transport can do this at all. */
bool job_is_possible(const struct job *job);

/* The two halves of the control protocol's opening. A fault ends the worker. */
void job_send(int channel, const struct job *job);
void job_receive(int channel, struct job *job);

/* Puts the settings into the environment. Skips the case if the backend can't work here. */
void job_apply(const struct job *job);

#endif
