/* A task's requests to a node, which may be its own, and their replies. docs/mesh.md lists them. */
#ifndef AV_SCHED_MOVES_CALLS_H
#define AV_SCHED_MOVES_CALLS_H

#include "sched/agent/protocol.h"
#include "sched/keeper/keeper.h"
#include "sched/moves/moves.h"
#include "sched/moves/task.h"

/* These numbers travel. */
enum verb {
    VERB_MIGRATE = 1,
    VERB_CHECK,
    VERB_READ,
    VERB_IS_WANTED,
    VERB_LOCATE,
    VERB_WHEREABOUTS,
    VERB_EXPECT,
    /* The rest begin with the name of a part. */
    VERB_HOLD = 32,
    VERB_PAUSE,
    VERB_DUMP,
    VERB_PREPARE,
    VERB_RETIRE,
    VERB_FORGET,
    VERB_RESTORE,
    VERB_START,
    VERB_ABORT,
    VERB_KEEP,
    VERB_REVOKE,
    VERB_COUNT,
};

/* Begins as zeroes, and may be used again. */
struct call {
    struct call *next;
    struct moves *moves;
    struct task *task;
    char node[MESH_NODE_SIZE];
    uint64_t number;
    enum verb verb;
    bool is_open;
    bool has_succeeded;
    struct keeper_why why; /* it names the node */
    struct field_reader results;
    uint8_t *reply;
};

/* `arguments` may be NULL, and is emptied. */
void call_begin(struct moves *moves, struct task *task, struct call *call, const char *node,
                enum verb verb, struct field_writer *arguments);
/* Returns whether it has succeeded. If not, the node may still have done it. */
bool call_wait(struct call *call, av_time deadline);
void call_end(struct call *call);

struct request {
    struct request *next;
    struct request *next_of_part;
    struct moves *moves;
    struct task *task; /* if it has one to itself */
    char node[MESH_NODE_SIZE];
    uint64_t number;
    enum verb verb;
    struct field_reader arguments;
    uint8_t bytes[];
};

/* Both free the request. `results` may be NULL, and is emptied. */
void request_grant(struct request *request, struct field_writer *results);
__attribute__((format(printf, 2, 3))) void request_refuse(struct request *request,
                                                          const char *format, ...);
/* Refuses it unless its arguments were sound. */
bool request_is_sound(struct request *request);

/* Returns a request, if the message is one. */
struct request *calls_receive(struct moves *moves, const struct mesh_message *message);

/* Returns false. */
__attribute__((format(printf, 2, 3))) bool explain(struct keeper_why *why, const char *format, ...);
void take_node(struct field_reader *reader, char node[MESH_NODE_SIZE]);

#endif
