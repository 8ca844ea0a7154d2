/* The components of a scheduling policy, for sites that add their own as a shared object; see
 * docs/policies.md. There is nothing to link with.
 *
 * Components never call each other. They post typed messages, which go through a queue to those
 * that the policy's file wires to them. All of it runs in the agent's one thread, so never block.
 * Times are in seconds, and a load of 1 is one thread that always wants a CPU. */
#ifndef ANYVERBS_POLICY_H
#define ANYVERBS_POLICY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* It changes with any structure here, and an agent refuses components of another version. */
#define ANYVERBS_POLICY_VERSION 1

#define ANYVERBS_JOB_ID_SIZE 32
#define ANYVERBS_MOST_LETTER_BYTES 256

/* The types of message. The comment before each structure gives the type's name. */

/* "load", and the alarm "overload". */
struct anyverbs_load {
    double cpus;
    double own;        /* of the node's jobs */
    double outside;    /* of other programs on the same CPUs */
    double pressure;   /* the share of the time in which something waited for a CPU */
    size_t quiet_jobs; /* that have yet to show their load: they are new, asleep or suspended */
};

/* "memory", and the alarm "shortage". In bytes. */
struct anyverbs_memory {
    uint64_t total;
    uint64_t available;
};

/* "jobs": an item for each job of this node. */
struct anyverbs_job {
    char id[ANYVERBS_JOB_ID_SIZE];
    double load;
    double age;
    double efficiency; /* the share of its time that it doesn't wait for peers; -1 if unknown */
    uint64_t bytes;
    bool may_move;      /* it runs, nothing holds it, and its moves don't keep failing */
    double move_cost;   /* how long a move is expected to stop it */
    double since_moved; /* INFINITY if it began here */
};

/* "traffic": an item for each busy connection of a job. The other end has the two names reversed,
 * and they stay through moves. The rates are for a second, and add both directions. */
struct anyverbs_talk {
    char job[ANYVERBS_JOB_ID_SIZE];
    uint64_t own_end;
    uint64_t peer_end;
    double messages;
    double bytes;
};

/* The alarm "chatter": an item for each connection of the jobs that talk much. */
struct anyverbs_chatter {
    struct anyverbs_talk talk;
    bool is_local;
    double share; /* of the job's time that it takes between two nodes */
};

/* "proposal": a move that a manager wants negotiated. */
struct anyverbs_proposal {
    char job[ANYVERBS_JOB_ID_SIZE];
    size_t node;
    double gain;       /* the time that it is expected to save */
    double most_load;  /* of that node with the job, beyond which the move is pointless */
    uint64_t peer_end; /* a connection's end that must still be there, or 0 */
};

/* These have no items. Nothing is wired to the first three, which the agent posts.
 *   "tick"        there is a new reading
 *   "submission"  a job wants a node: call `place`
 *   "letter"      from the same manager on another node; `count` bytes, to be checked
 *   "table"       this node's entry in the table of nodes is new */

struct anyverbs_message {
    const char *type;
    const void *items;
    size_t count;
    size_t sender; /* a letter's node */
};

/* What the agent measures, twice a second. */
struct anyverbs_reading {
    struct anyverbs_load load;
    struct anyverbs_memory memory;
    const struct anyverbs_job *jobs;
    size_t job_count;
    const struct anyverbs_talk *talks;
    size_t talk_count;
};

/* What a node says about itself. */
struct anyverbs_report {
    struct anyverbs_load load;
    uint64_t available_bytes;
    bool is_full; /* it wants no more jobs */
};

/* An entry in the table of nodes. Its index holds only until `receive` returns. */
struct anyverbs_node {
    const char *address;
    uint64_t key; /* the same on all nodes, and for good */
    double cpus;
    double load;       /* as reported, with what has been sent or promised to it since */
    size_t quiet_jobs; /* likewise */
    double pressure;
    double age; /* of its report; INFINITY if there is none */
    uint64_t available_bytes;
    bool is_reachable;
    bool is_open;     /* as far as is known, it may be given a job */
    bool is_fresh;    /* it is open, and its figures are recent */
    bool takes_moves; /* it is fresh, CRIU works there, and it is neither in a move nor resting */
};

struct anyverbs_seat;

struct anyverbs_policy_calls {
    double (*now)(struct anyverbs_seat *seat);
    /* From 0 to below 1. */
    double (*random)(struct anyverbs_seat *seat);
    /* Copies the items. The type must be among those that the component gives. */
    void (*post)(struct anyverbs_seat *seat, const char *type, const void *items, size_t count);
    /* The last message of that type that came to this component; it has no items if none did. */
    struct anyverbs_message (*latest)(struct anyverbs_seat *seat, const char *type);

    /* For probes. Others get NULL. */
    const struct anyverbs_reading *(*reading)(struct anyverbs_seat *seat);

    /* The rest is for managers, and does nothing for others. */
    const struct anyverbs_node *(*nodes)(struct anyverbs_seat *seat, size_t *count, size_t *self);
    /* Has the report spread to other nodes, which trust it for `lifetime`. */
    void (*publish)(struct anyverbs_seat *seat, const struct anyverbs_report *report,
                    double lifetime);
    /* A letter may be lost. Those beyond 64 between two ticks are. */
    void (*send)(struct anyverbs_seat *seat, size_t node, const void *bytes, size_t length);
    /* Answers a submission. Without an answer, or if the node is not open, the job stays here. */
    void (*place)(struct anyverbs_seat *seat, size_t node);
    /* Keeps room here for a job whose move begins within `patience`. Once it has come, this node
     * rests. False if this node takes no move now. */
    bool (*reserve)(struct anyverbs_seat *seat, const struct anyverbs_job *job, double patience,
                    double rest);
    void (*release)(struct anyverbs_seat *seat, const char *job);
    /* Starts a move, after which this node rests. False if the job or either node can't. */
    bool (*move)(struct anyverbs_seat *seat, const char *job, size_t node, double rest);
    /* Whether this node could start a move now. */
    bool (*may_give)(struct anyverbs_seat *seat);
};

/* One use of a component in a policy. */
struct anyverbs_seat {
    const struct anyverbs_policy_calls *calls;
    const double *parameters; /* in the component's order */
    void *state;              /* `state_size` bytes, zero at first */
};

enum anyverbs_layer {
    ANYVERBS_PROBE = 1,
    ANYVERBS_ANALYZER,
    ANYVERBS_MANAGER,
};

enum anyverbs_unit {
    ANYVERBS_NUMBER,
    ANYVERBS_SECONDS, /* typed as 500ms, 2s or 1min */
    ANYVERBS_BYTES,   /* 64MiB, 1GB */
    ANYVERBS_SHARE,   /* 25% or 0.25 */
};

struct anyverbs_parameter {
    const char *name;
    enum anyverbs_unit unit;
    double usual, least, most;
};

/* A type that a component takes or gives. A site may make up its own. */
struct anyverbs_port {
    const char *type;
    size_t item_size;
    bool is_optional; /* it works with nothing wired to this */
};

/* An entry with no name ends each list, and a list may be NULL. */
struct anyverbs_component {
    uint32_t version; /* ANYVERBS_POLICY_VERSION */
    enum anyverbs_layer layer;
    const char *name;
    const struct anyverbs_port *takes;
    const struct anyverbs_port *gives;
    const struct anyverbs_parameter *parameters;
    size_t state_size;
    void (*receive)(struct anyverbs_seat *seat, const struct anyverbs_message *message);
    /* These two may be NULL, and make no calls. `start` returns NULL, or why it refuses. It also
     * runs for policies that never come into force. */
    const char *(*start)(struct anyverbs_seat *seat);
    void (*stop)(struct anyverbs_seat *seat);
};

/* What a shared object defines. NULL ends it. */
__attribute__((
    visibility("default"))) extern const struct anyverbs_component *const anyverbs_components[];

#ifdef __cplusplus
}
#endif

#endif
