/* The task graph of a traced run.
 *
 * A rank's life is a row of steps. Each is a compute segment, which is a task and may be empty,
 * then a wait, then one event. The edges lead
 *   - from each step to the next of its rank,
 *   - from the step that sends a message to the one after the step that receives it, and
 *   - from steps that enter a collective to those after steps that leave it; see `awaits_entry`.
 * Each follows what really happened, so there is no cycle; loading proves that. */
#ifndef AV_PLACE_GRAPH_H
#define AV_PLACE_GRAPH_H

#include "trace/format.h"

#define NO_STEP UINT32_MAX

enum {
    MOST_RANKS = 65535,
    MOST_STEPS = (1 << 29) - 1,
};

enum step_kind {
    /* The subject is a message. */
    STEP_SEND,    /* begins it; for one that is fetched, on the rank that it goes to */
    STEP_SENT,    /* waits for the end of one that this rank began */
    STEP_POST,    /* posts its receive, ahead of waiting for it */
    STEP_RECEIVE, /* waits for it */
    /* The subject is a collective. */
    STEP_ENTER,
    STEP_LEAVE,
    /* No event: a rank's last step, or one whose other end the trace lacks. */
    STEP_PLAIN,
};

/* Times are in seconds. The segment begins at the `at` of the step before, or at the rank's
 * `began`. */
struct step {
    double at;     /* of the event, since the run's start */
    float elapsed; /* the segment's length in the traced run */
    float cpu;     /* of that, on a core */
    float asleep;  /* of that, blocked outside communication; for the rest it was kept off a core */
    unsigned kind : 3;
    unsigned subject : 29;
};

struct message {
    uint64_t bytes;
    uint32_t send_step;
    uint32_t receive_step; /* NO_STEP if it is one-sided, or was never received */
    uint16_t from, to;     /* the ranks, in the direction of the payload */
    bool is_one_sided;
    bool is_fetched;      /* a READ or a GET, which `to` began */
    bool awaits_receiver; /* it leaves only once its receive is posted, and the receiver waits */
};

struct group {
    uint32_t size;
    uint16_t *members; /* ranks, in the communicator's order */
};

struct collective {
    uint64_t bytes; /* the mean over the members; see enum av_trace_pattern */
    uint32_t group;
    uint16_t root;   /* its place in the group */
    uint8_t pattern; /* enum av_trace_pattern */
};

struct rank {
    struct av_trace_header header; /* its texts are printable */
    char *path;
    double began;
    uint32_t first_step, step_count; /* at least one */
    double elapsed, cpu, asleep;     /* the sums over its segments */
    double waited, waiting_cpu;      /* the rest of its time, and the CPU time that that took */
};

struct graph {
    struct rank *ranks;
    size_t rank_count;
    struct step *steps; /* rank after rank */
    size_t step_count;
    struct message *messages;
    size_t message_count;
    struct group *groups;
    size_t group_count;
    struct collective *collectives;
    size_t collective_count;
    uint64_t event_count; /* in the files */
    bool is_mpi;
    bool has_launchers_ranks; /* else they are numbered in the order in which they began */
};

struct load_request {
    char *const *paths; /* folders and files */
    size_t path_count;
    const char *run;    /* the value of --run, or NULL for the latest */
    bool takes_partial; /* --partial: use what there is of traces that are cut off */
};

/* Dies with the file, the place and the cause. Times are by each host's own clock. */
struct graph graph_load(const struct load_request *request);
void graph_free(struct graph *graph);

static inline uint32_t end_step(const struct rank *rank)
{
    return rank->first_step + rank->step_count;
}

static inline uint32_t root_of(const struct graph *graph, const struct collective *collective)
{
    return graph->groups[collective->group].members[collective->root];
}

static inline bool spreads_from_root(const struct collective *collective)
{
    return collective->pattern == AV_TRACE_BROADCAST || collective->pattern == AV_TRACE_SCATTER;
}

static inline bool gathers_at_root(const struct collective *collective)
{
    return collective->pattern == AV_TRACE_REDUCE || collective->pattern == AV_TRACE_GATHER;
}

/* Whether a member can leave the collective only after the other has entered it. Both are ranks. */
static inline bool awaits_entry(const struct graph *graph, const struct collective *collective,
                                uint32_t leaver, uint32_t enterer)
{
    if (spreads_from_root(collective))
        return enterer == root_of(graph, collective);
    return !gathers_at_root(collective) || leaver == root_of(graph, collective);
}

#endif
