/* The table of nodes, in an order that is the same on all of them. Times are in seconds. */
#ifndef AV_SCHED_POLICY_LAYERS_ROSTER_H
#define AV_SCHED_POLICY_LAYERS_ROSTER_H

#include "sched/policy/engine.h"

enum {
    REPORTS_IN_A_MESSAGE = 40
};

/* A node's own word, as it travels. */
struct testimony {
    struct anyverbs_report report;
    double taken_at; /* on our clock; -INFINITY if there is none */
    uint32_t incarnation;
    uint32_t sequence;
    uint32_t machine;
    bool can_move;
    bool is_free; /* neither in a move nor resting */
};

/* A job that we have sent to a node, and that its report may lack. */
struct promise {
    uint64_t key;
    double shown_from;
};

struct roster {
    struct anyverbs_node *nodes;
    char **addresses; /* which the nodes point at */
    struct testimony *testimonies;
    uint32_t *by_key;
    size_t count;
    size_t self;
    struct promise *promises;
    size_t promise_count;
    uint64_t shunned; /* the key of the node to which a move last failed */
    double shunned_until;
    double lifetime;
    double viewed_at; /* NAN once anything has changed */
};

void roster_open(struct roster *roster, const char *own_address);
void roster_close(struct roster *roster);
/* Returns whether anything has changed. */
bool roster_set(struct roster *roster, const struct engine_member *members, size_t count);

/* Both return `count` for a stranger. */
size_t roster_find_key(const struct roster *roster, uint64_t key);
size_t roster_find(const struct roster *roster, const char *address);

/* Keeps it if it is the newer. Returns whether the node had no recent one. */
bool roster_hear(struct roster *roster, size_t node, const struct testimony *testimony, double now);
void roster_promise(struct roster *roster, size_t node, double now);
/* Whether another node has our CPUs. */
bool roster_shares_machine(const struct roster *roster, uint32_t machine);

const struct anyverbs_node *roster_view(struct roster *roster, double now);

#endif
