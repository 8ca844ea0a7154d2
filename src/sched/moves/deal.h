/* The leader's side of a deal. */
#ifndef AV_SCHED_MOVES_DEAL_H
#define AV_SCHED_MOVES_DEAL_H

#include "sched/moves/shared.h"

struct member {
    char node[MESH_NODE_SIZE];
    bool is_clone;
    bool has_part;    /* its node may have one */
    bool is_given_up; /* a clone, by `cancel --force` after the decision */
    struct job_record record;
    struct image image;
    struct call call;
};

struct deal {
    struct deal *next;
    struct moves *moves;
    struct task *task;
    char name[NAME_SIZE];
    struct member *members;
    size_t count;
    char *path; /* of a checkpoint file, or NULL */

    /* Whoever waits for the outcome: at most one of these. */
    struct client *client;
    struct request *request;

    /* What the user asked for, beyond members and path. */
    bool stops;
    bool is_forced;
    char target[MESH_NODE_SIZE];

    bool is_held;
    av_time deadline; /* for the decision */
    uint64_t bytes;   /* of all images: first a guess, then as dumped */
    struct keeper_why why;
};

/* `lead` runs as a task, and ends with deal_close. */
struct deal *deal_open(struct moves *moves, void (*lead)(void *deal));
void deal_close(struct deal *deal);
struct member *deal_add_member(struct deal *deal, const char *node, const struct job_record *record,
                               bool is_clone);
/* Leaves time for images of that size. */
void deal_allow_for(struct deal *deal, uint64_t bytes);

/* Tells whoever still waits. */
__attribute__((format(printf, 2, 3))) void deal_refuse(struct deal *deal, const char *format, ...);

/* Begins a member's call. `shared` may be NULL. */
void deal_ask(struct deal *deal, struct member *member, enum verb verb,
              const struct field_writer *shared);

/* Each of these is done by all members of its kind. If any fails, `why` says why. */
bool deal_hold(struct deal *deal);
bool deal_pause(struct deal *deal, bool is_with_peers);
bool deal_dump(struct deal *deal);
bool deal_restore(struct deal *deal);
/* The originals are to end, and unless the deal `stops` them, to become their members' records. */
bool deal_prepare(struct deal *deal);
/* Whether a node can take that many bytes. */
bool deal_check(struct deal *deal, const char *node, uint64_t bytes);

/* The originals go on, with `error` ("" for none) in their records, and clones are discarded. */
void deal_abort(struct deal *deal, const char *error);
/* Once this has returned true, the deal goes through, whatever restarts. */
bool deal_decide(struct deal *deal);
/* Ends the originals, and then starts the clones, however long that takes, unless they are given
 * up. */
void deal_carry_out(struct deal *deal);
/* Removes the images and the decision. A job that was given up leaves a checkpoint, and the deal
 * lasts until its clone is known to be gone. */
void deal_settle(struct deal *deal);

/* Whether the journal has a decision on the deal of that part. */
bool is_in_journal(struct moves *moves, const char *part);
void deals_recover(struct moves *moves);
void serve_is_wanted(struct request *request);
void serve_migrate(struct request *request);

#endif
