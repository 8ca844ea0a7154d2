/* What the files of moves share.
 *
 * A migration, a checkpoint and a restore are each a *deal*, which one node leads. A node that has
 * an original or a clone in it plays a *part*. The leader alone decides, and journals only that a
 * deal goes through; so a deal that it knows nothing of has failed. */
#ifndef AV_SCHED_MOVES_SHARED_H
#define AV_SCHED_MOVES_SHARED_H

#include "sched/agent/agent.h"
#include "sched/moves/calls.h"

#define RETRY_INTERVAL (AV_SECOND / 2)
/* For a step that moves no image, and for a pause in one that does. */
#define STEP_SECONDS 120
#define STEP_LIMIT (STEP_SECONDS * AV_SECOND)

enum {
    NAME_SIZE = 96, /* of a deal, "NUMBER@LEADER/", and a part, "NUMBER@LEADER/INDEX" */
    JOURNAL_VERSION = 1,
};

struct moves {
    struct agent *agent;
    struct turns turns;
    uint64_t last_number; /* of a call or a deal; it starts above an earlier agent's */
    struct call *calls;
    struct request *requests;
    struct deal *deals;
    struct part *parts;
    struct offer *offers;
    struct forward *forwards;
};

/* ---- moves.c ---- */

const char *moves_self(const struct moves *moves);
/* The key is the prefix and then the name. The value is emptied, and NULL erases. */
int moves_note(struct moves *moves, const char *prefix, const char *name,
               struct field_writer *value);
/* Returns false, with a remark, for an entry of another version. */
bool is_known_entry(const char *key, struct field_reader *value);
/* Where a job that was given up amid its move from here is saved. The caller frees it. */
char *kept_checkpoint(struct moves *moves, const char *id);
/* Waits for the probe of CRIU, if need be. */
bool can_move_here(struct task *task, struct keeper_why *why);

/* ---- part.c ---- */

/* Whether a clone of the job waits here. */
bool is_arriving(const struct moves *moves, const char *id);

/* ---- images.c ---- */

/* Some bytes of a file that a node offers. */
struct image {
    char node[MESH_NODE_SIZE];
    char offer[NAME_SIZE];
    uint64_t offset;
    uint64_t length;
};

void put_image(struct field_writer *writer, const struct image *image);
void take_image(struct field_reader *reader, struct image *image);

/* Lets other nodes read the file, which it closes when the offer is withdrawn. */
void image_offer(struct moves *moves, const char *name, int file);
void image_withdraw(struct moves *moves, const char *name);
void serve_read(struct request *request);
/* Writes it to a file or a socket. Returns 0, the writing's negative errno, or -EREMOTEIO. */
int image_fetch(struct moves *moves, struct task *task, const struct image *image, int sink,
                uint32_t *checksum, struct keeper_why *why);

/* ---- forwarding.c ---- */

void forwarding_recover(struct moves *moves);
/* The job is leaving this node, and its processes have not ended yet. */
void forwarding_begin(struct moves *moves, const struct job_record *record, const char *folder);
/* Frees the ports of a job that is coming back. */
void forwarding_yield(struct moves *moves, const char *id);
/* The job has begun to run at a new place. */
void forwarding_refresh(struct moves *moves, const char *id);

/* ---- finding.c ---- */

enum finding {
    FOUND,
    FOUND_NOTHING, /* the node knows no such job */
    FOUND_NOBODY,  /* the node didn't answer */
};

/* Follows a job from a node on, and asks the one that has it. `record` and then `call->results`
 * get its answer. `text` is for VERB_EXPECT. */
enum finding ask_about_job(struct moves *moves, struct task *task, struct call *call,
                           enum verb verb, struct job_record *record, const char *text);
void serve_question_about_job(struct request *request);

#endif
