/* What moves need of the agent. All calls are for the agent's thread. */
#ifndef AV_SCHED_AGENT_AGENT_H
#define AV_SCHED_AGENT_AGENT_H

#include "sched/agent/journal.h"
#include "sched/agent/record.h"

struct agent;
struct client;
struct engine;

struct mesh *agent_mesh(const struct agent *agent);
struct engine *agent_engine(const struct agent *agent);
/* The keys that begin with "move/" are free. */
struct journal *agent_journal(const struct agent *agent);
/* A node's name for people, or else its address. */
const char *agent_node_name(const struct agent *agent, const char *node);

/* ---- Jobs ---- */

/* The latest that this node knows, or NULL; good until the event loop goes on. Before a client's
 * migrate or checkpoint is passed on, this node has learnt where each of its jobs is; and before a
 * restore, nothing. A node that a job has left knows where it went. */
const struct job_record *agent_job(const struct agent *agent, const char *id);
/* The keeper's folder, or NULL unless the job is on this node. */
const char *agent_job_folder(const struct agent *agent, const char *id);
/* Takes note of what another node has said, if that is later. */
void agent_learn_job(struct agent *agent, const struct job_record *record);
/* As `sched cancel` does, for a job on this node. */
void agent_cancel_job(struct agent *agent, const char *id);

/* While a job is held it shows as moving, its keeper's RETIRED means nothing, and cancel, suspend
 * and resume wait. A hold doesn't outlast the agent, so moves_open must take it again. -ENOENT: the
 * job is not here. -ESRCH: it is over. -EBUSY: it is held, or being cancelled. */
int agent_hold_job(struct agent *agent, const char *id);
/* It stays here; if its keeper is RETIRED, as checkpointed. `error` becomes its `last_error`,
 * unless it is NULL. */
void agent_release_job(struct agent *agent, const char *id, const char *error);

/* The next two are durable once they return 0, and change nothing if they return a negative errno.
 * Repeating one does no harm. */

/* Ends the hold: the job is now on `record->node`, in a higher epoch. Its folder becomes the
 * caller's, to retire and remove. */
int agent_hand_over_job(struct agent *agent, const struct job_record *record);
/* The job is now here, in a folder from agent_new_folder, and not held. The caller has set the
 * record's `epoch` and `moves`. Does nothing if that epoch, or a higher one, has been here. */
int agent_adopt_job(struct agent *agent, const struct job_record *record, const char *folder);

/* An absolute path in the state folder that has never been used. The caller frees it. */
char *agent_new_folder(struct agent *agent, const char *id);
/* Fills in `id`, `home` and `submitted`, for a job that is new. */
void agent_name_job(struct agent *agent, struct job_record *record);

/* ---- Clients ---- */

/* Each request gets just one of these, which ends the client; it may have left by then. Both do
 * nothing for NULL. The command prints the text on stdout as it is, and succeeds. */
__attribute__((format(printf, 2, 3))) void client_answer(struct client *client, const char *format,
                                                         ...);
/* The command prints one line on stderr, and fails. */
__attribute__((format(printf, 2, 3))) void client_refuse(struct client *client, const char *format,
                                                         ...);
/* The descriptor that the command opened, until the answer: for a restore the file, and for a
 * checkpoint the folder of its path, so that an older file there can be replaced whole. */
int client_file(const struct client *client);

/* ---- Threads ---- */

/* Runs `work` on a thread of its own, with all signals blocked, and then `finish`, unless that is
 * NULL, on the agent's. An agent that is told to end waits for neither. */
void agent_run_aside(struct agent *agent, void (*work)(void *task), void (*finish)(void *task),
                     void *task);

#endif
