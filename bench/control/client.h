/* The side of a run between two hosts that decides what to measure. */
#ifndef BENCH_CONTROL_CLIENT_H
#define BENCH_CONTROL_CLIENT_H

#include "control/team.h"

struct server {
    union address address;
    struct host own_host; /* this machine, facing the server */
};

/* Tries each of the name's addresses, and dies if no server answers. */
struct server find_server(const char *name, uint16_t port, const struct job *defaults);

/* Runs the leader here, and has the server run its peer. */
struct outcome run_with_server(const struct server *server, work_function *work,
                               const struct job *job);

#endif
