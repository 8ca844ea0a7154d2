/* The three layers of one node. The engine does no I/O and reads no clock, so the same code runs in
 * the agent and in the simulator. All calls are for one thread, and none may be made from inside a
 * callback. Running out of memory ends the program.
 *
 * The host calls engine_set_members when they change, engine_take_reading every
 * ENGINE_READING_INTERVAL, and engine_run when engine_deadline has come. */
#ifndef AV_SCHED_POLICY_ENGINE_H
#define AV_SCHED_POLICY_ENGINE_H

#include "core/timer.h"
#include "sched/policy/policy.h"

#include <anyverbs/policy.h>

#define ENGINE_READING_INTERVAL (AV_SECOND / 2)

enum {
    ENGINE_FIRST_MESSAGE = 0x200,
    ENGINE_LAST_MESSAGE = 0x2ff,
    ENGINE_MOST_MESSAGE_BYTES = 2048,
};

struct engine_host {
    void *context;
    /* The message may be lost, and should be dropped if the node is slow or out of reach. */
    void (*send)(void *context, const char *node, uint16_t type, const void *bytes, size_t length);
    /* Returns whether the move has begun. If so, engine_move_ended must follow. */
    bool (*move)(void *context, const char *job, const char *node);
};

/* readings.h makes the real ones. Of a job, the host leaves `move_cost` and `since_moved` to the
 * engine, and clears `may_move` while it is suspended, starting, or in a move or checkpoint. */
struct engine_reading {
    struct anyverbs_reading figures;
    uint32_t machine; /* the same for nodes that share their CPUs; 0 if unknown */
    bool can_move;    /* CRIU works here */
};

struct engine_member {
    const char *address;
    bool is_reachable;
};

struct engine_outcome {
    const char *job;
    bool has_moved;
    uint64_t bytes;   /* of the image; with 0, nothing is learnt */
    av_time duration; /* for which the job stood still */
};

/* It begins with DEFAULT_POLICY in force. The seed must differ from one start to the next. */
struct engine *engine_create(const char *own_address, uint64_t seed, const struct engine_host *host,
                             av_time now);
void engine_destroy(struct engine *engine);

/* In any order, with or without this node. They are copied. */
void engine_set_members(struct engine *engine, const struct engine_member *members, size_t count,
                        av_time now);
void engine_take_reading(struct engine *engine, const struct engine_reading *reading, av_time now);
/* Returns false for a message that is malformed or of another version, and ignores it. */
bool engine_receive(struct engine *engine, const char *sender, uint16_t type, const void *bytes,
                    size_t length, av_time now);

/* Any call may bring it forward. Calling engine_run more often does no harm. */
av_time engine_deadline(const struct engine *engine);
void engine_run(struct engine *engine, av_time now);

/* The address of the node for a new job, maybe this one's; good until the members change. */
const char *engine_place(struct engine *engine, av_time now);
/* A job has been put on that node, maybe this one, other than by this engine's engine_place. It
 * counts until a report has it. */
void engine_count_start(struct engine *engine, const char *node, av_time now);
/* At the source, for moves that users ask for too: the costs are learnt from them. */
void engine_move_ended(struct engine *engine, const struct engine_outcome *outcome, av_time now);

/* NULL if it is no member. Good until the next call. */
const struct anyverbs_node *engine_node(struct engine *engine, const char *address, av_time now);

/* Takes the policy, also if it fails, and drops one that was prepared before. Returns false with a
 * line in `why`. The policy in force is not touched. */
bool engine_prepare(struct engine *engine, struct policy *policy, char why[POLICY_WHY_SIZE]);
/* Both do nothing if none is prepared. Moves under way go on, and open offers lapse. */
void engine_commit(struct engine *engine, av_time now);
void engine_abort(struct engine *engine);
const struct policy *engine_policy(const struct engine *engine);

#endif
