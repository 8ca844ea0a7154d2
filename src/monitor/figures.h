/* What is known of one process at one moment: read from its sheet, or from its report file. */
#ifndef AV_MONITOR_FIGURES_H
#define AV_MONITOR_FIGURES_H

#include "core/address.h"
#include "core/timer.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    AV_NAME_BYTES = 64,
    AV_COMMAND_BYTES = 256,
    AV_MOST_REGIONS = 256,
};

/* Where the times come from. */
enum av_timing {
    AV_TIMING_NONE,      /* --monitor counts: useful and waiting time are unknown */
    AV_TIMING_ESTIMATED, /* from polls and sleeps */
    AV_TIMING_MPI,       /* exact */
};

struct av_times {
    av_time elapsed;
    av_time waiting;
    av_time cpu;
    av_time run_queue;
};

enum av_flow_kind {
    AV_FLOW_OF_QP = 1, /* a QP, with its peer if it has just one */
    AV_FLOW_OF_PEER,   /* one peer of a UD QP; the QP's own flow leaves these messages out */
    AV_FLOW_OF_OTHERS, /* the sum of those for which there was no room */
};

struct av_volume {
    uint64_t messages;
    uint64_t bytes;
};

/* Payload is counted in the direction in which it travels: a READ is received. */
struct av_flow_counts {
    struct av_volume sent;
    struct av_volume received;
    /* The parts of those that the peer's own counts lack, since none of its code ran for them. */
    struct av_volume sent_unseen;
    struct av_volume received_unseen;
    uint64_t retries;
    uint64_t errors;
};

/* What a program may know of a port. Either part may be zero. */
struct av_port_name {
    struct av_address gid;
    uint16_t lid;
};

struct av_flow_label {
    uint8_t kind;      /* enum av_flow_kind */
    uint8_t type;      /* enum ibv_qp_type */
    uint8_t state;     /* enum ibv_qp_state; the last, once it is closed */
    uint8_t is_closed; /* the QP is destroyed, or has gone on to another peer */
    uint8_t is_native; /* on a real device, whose retries can't be seen */
    uint32_t qp_number;
    uint32_t peer_qp_number; /* 0 for none */
    struct av_port_name port;
    struct av_port_name peer_port;
};

struct av_flow_figures {
    struct av_flow_label label;
    struct av_flow_counts counts;
};

struct av_region_figures {
    char name[AV_NAME_BYTES];
    uint64_t visits;
    av_time elapsed;
    av_time waiting; /* never more than `elapsed`; the rest is useful */
};

/* Text ends in a zero, and may hold any other byte. */
struct av_identity_figures {
    char host[AV_NAME_BYTES + 8];
    char command[AV_COMMAND_BYTES]; /* the arguments, with spaces between them */
    char job[AV_NAME_BYTES];        /* from --job or the launcher; empty if unknown */
    char backend[16];
    int32_t rank;        /* -1 if unknown */
    int32_t job_size;    /* how many ranks the launcher started; 0 if unknown */
    uint64_t started_at; /* nanoseconds since 1970 */
};

struct av_figures {
    struct av_identity_figures identity;
    int32_t pid;
    uint64_t taken_at; /* nanoseconds since 1970 */
    bool has_exited;   /* in good order. In a report file, false means killed or still running */
    enum av_timing timing;

    /* These cover the measured time: from MPI_Init to MPI_Finalize, or else while the process has
     * QPs, from the first connection on. `elapsed` is 0 until that begins. */
    av_time elapsed;
    av_time waiting;   /* never more than `elapsed`; the rest is useful */
    av_time cpu;       /* of all threads */
    av_time run_queue; /* ready, but kept off a core: the longest of the program's threads */
    bool knows_run_queue;
    uint64_t mpi_calls;

    size_t region_count;
    struct av_region_figures *regions;
    size_t flow_count;
    struct av_flow_figures *flows;
};

/* Frees the two arrays, which come from malloc. */
void av_figures_free(struct av_figures *figures);

#endif
