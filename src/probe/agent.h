/* What each process does once it has joined: it sleeps, and carries out the leader's orders. */
#ifndef AV_PROBE_AGENT_H
#define AV_PROBE_AGENT_H

#include "probe/options.h"

#include <sys/types.h>

struct agent {
    const struct options *options;
    const char *host;
    const char *leader_host;
    uint32_t threads;
    bool repeats_failure; /* the leader's words may not reach whoever watches this process */
};

/* Returns the exit status. */
int agent_serve(const struct agent *agent, int leader);

struct child {
    pid_t id; /* 0 in the child */
    int fd;   /* to the other */
};

/* Forks a child that doesn't outlive us. */
struct child child_start(void);
/* Waits for its end. */
void child_finish(struct child child);

#endif
