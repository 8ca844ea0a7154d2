/* A node's part in a deal. It is journalled before anything is done to a job, and a task serves its
 * leader's requests one by one. */
#ifndef AV_SCHED_MOVES_PART_H
#define AV_SCHED_MOVES_PART_H

#include "sched/moves/shared.h"

struct part {
    struct part *next;
    struct moves *moves;
    struct task *task;
    struct request *requests;
    bool is_held;
    bool is_over;

    /* These are in the journal. */
    char name[NAME_SIZE];
    char leader[MESH_NODE_SIZE];
    bool is_clone;
    bool is_bound;            /* the deal may go through, so only the leader can call it off */
    bool stops;               /* the original is to end, with no clone */
    struct job_record record; /* once it is bound, as it is to be afterwards */
    char *folder;
    struct image image; /* a clone's */
};

void parts_recover(struct moves *moves);
void parts_take_request(struct request *request);
bool part_save(struct part *part, struct keeper_why *why);
/* KEEPER_LOST if it never had a keeper. Returns false if that can't be told now. */
bool part_read_state(const struct part *part, struct keeper_state *state, struct keeper_why *why);
void part_remove_folder(struct part *part, const char *folder);

/* A step returns false if it has failed, and says why. */
struct step {
    struct part *part;
    struct field_reader *arguments;
    struct field_writer results;
    struct keeper_why why;
};

bool original_hold(struct step *step);
bool original_pause(struct step *step);
bool original_dump(struct step *step);
bool original_prepare(struct step *step);
bool original_retire(struct step *step);
bool original_keep(struct step *step);
bool original_forget(struct step *step);
void original_abort(struct part *part, const char *why);
void original_recover(struct part *part);

bool clone_restore(struct step *step);
bool clone_start(struct step *step);
/* These two are for a part that is over. */
void clone_confirm_start(struct request *request);
void clone_confirm_end(struct request *request);
void clone_abort(struct part *part);

#endif
