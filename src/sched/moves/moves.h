/* Migration, checkpoints and restores; see docs/migration.md. All calls are for the agent's thread.
 */
#ifndef AV_SCHED_MOVES_MOVES_H
#define AV_SCHED_MOVES_MOVES_H

#include "sched/mesh/mesh.h"

struct agent;
struct client;
struct moves;

enum {
    MOVES_FIRST_TYPE = 0x300,
    MOVES_LAST_TYPE = 0x3ff,
};

/* The program is run anew to hold a moved job's ports. Its main function must begin with
 *     if (forwarder_is_called(argc, argv))
 *         return forwarder_main(); */
bool forwarder_is_called(int argc, char **argv);
int forwarder_main(void);

/* Takes up the moves that an earlier agent left unfinished, so its jobs must have been read. */
struct moves *moves_open(struct agent *agent);
void moves_close(struct moves *moves);

/* The mesh's news: messages of the types above, and every loss of a node. */
void moves_receive(struct moves *moves, const struct mesh_message *message);
void moves_lose(struct moves *moves, const char *node, const char *why);

/* Call moves_work when this is readable. It may do all that the agent's thread does. */
int moves_fd(const struct moves *moves);
void moves_work(struct moves *moves);

/* Each of these answers its client once, sooner or later. Nodes are given by their addresses. */

/* The job may be on any node. A manager has no client. */
void moves_migrate(struct moves *moves, struct client *client, const char *id, const char *node);

struct checkpoint_order {
    const char *const *ids;
    size_t count;
    const char *path; /* absolute */
    bool stops;
};
void moves_checkpoint(struct moves *moves, struct client *client,
                      const struct checkpoint_order *order);

struct restore_order {
    const char *path; /* absolute */
    const char *node; /* NULL to have the jobs placed */
    bool is_forced;   /* even while an original runs */
};
void moves_restore(struct moves *moves, struct client *client, const struct restore_order *order);

#endif
