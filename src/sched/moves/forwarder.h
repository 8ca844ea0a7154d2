/* A process that holds the ports of a job that has left. The agent can't hold them itself: the
 * job's new peers have the job's key and backend, not the agent's. */
#ifndef AV_SCHED_MOVES_FORWARDER_H
#define AV_SCHED_MOVES_FORWARDER_H

#include <stdbool.h>
#include <sys/types.h>

/* Begins as zeroes. */
struct forwarder {
    pid_t pid;
    int lifeline; /* it ends when this closes */
};

/* How the job in that folder meets its peers, as lines of NAME=VALUE. The caller frees them. A job
 * that came from elsewhere names another node's interface. */
char *forwarder_settings(const char *folder, bool has_moved_before);

/* Does nothing while it runs. Returns 0 or a negative errno. */
int forwarder_start(struct forwarder *forwarder, const char *settings, const char *whereabouts);
/* Its ports are free afterwards. */
void forwarder_stop(struct forwarder *forwarder);

#endif
