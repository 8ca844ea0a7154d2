/* A trace file: one process's compute segments and messages. docs/trace.md describes the bytes. */
#ifndef AV_TRACE_FORMAT_H
#define AV_TRACE_FORMAT_H

#include "monitor/figures.h"

#define AV_TRACE_SUFFIX ".avtrace"

enum {
    AV_TRACE_VERSION = 1,
    AV_TRACE_HEADER_BYTES = 512,
    AV_TRACE_MOST_FIELDS = 9,
    /* Its kind, its time, its work and its fields, at ten bytes for a number. */
    AV_TRACE_MOST_EVENT_BYTES = 1 + 10 * (4 + AV_TRACE_MOST_FIELDS),
    /* From this length on, MPI libraries hold a message back until its receive is posted. */
    AV_TRACE_LONG_MESSAGE = 16384,
};

/* The tag of the messages that stand for a collective with uneven blocks, or for a scan. */
#define AV_TRACE_COLLECTIVE_TAG UINT32_MAX

struct av_trace_header {
    struct av_identity_figures identity; /* `started_at` is the moment that events count from */
    int32_t pid;
    bool is_mpi;
};

enum av_trace_kind {
    /* The last, in a file that is whole. */
    AV_TRACE_END = 1,

    /* MPI. Peers and members are ranks of MPI_COMM_WORLD. */
    AV_TRACE_GROUP,   /* a communicator; they count from 0. Its members follow at once, in order */
    AV_TRACE_MEMBERS, /* some of those */
    AV_TRACE_SEND,    /* as the call begins */
    AV_TRACE_PUT,     /* one-sided, so the peer records nothing */
    AV_TRACE_GET,
    AV_TRACE_SENT,    /* a wait for one of those three has ended; of a SEND, only if it is long or
                         synchronous */
    AV_TRACE_POST,    /* a receive that a later call completes */
    AV_TRACE_RECEIVE, /* complete */
    AV_TRACE_COLLECTIVE, /* a blocking one has ended */
    AV_TRACE_ENTER,      /* a non-blocking one begins */
    AV_TRACE_LEAVE,      /* and has ended */

    /* Verbs. */
    AV_TRACE_QP,      /* a QP that can now carry messages, or an XRC SRQ; again for each new peer */
    AV_TRACE_AIM,     /* where a UD or XRC QP's requests go from now on */
    AV_TRACE_REQUEST, /* as it is posted */
    AV_TRACE_COMPLETION, /* polled: that of the QP's oldest request that is `awaited` and has had
                            none */
    AV_TRACE_ARRIVAL,    /* polled: that of a receive */

    AV_TRACE_KINDS
};

/* Each says what `bytes` is. */
enum av_trace_pattern {
    AV_TRACE_BARRIER,
    AV_TRACE_BROADCAST,      /* the message */
    AV_TRACE_SCATTER,        /* one member's block */
    AV_TRACE_REDUCE,         /* the vector */
    AV_TRACE_GATHER,         /* one member's block */
    AV_TRACE_ALLREDUCE,      /* the vector */
    AV_TRACE_ALLGATHER,      /* this member's block */
    AV_TRACE_ALLTOALL,       /* the block for one member */
    AV_TRACE_REDUCE_SCATTER, /* this member's block of the result */
    AV_TRACE_PATTERNS
};

enum av_trace_operation {
    AV_TRACE_DELIVERS, /* takes a receive: SEND, and WRITE with immediate */
    AV_TRACE_WRITES,
    AV_TRACE_READS, /* atomics too */
    AV_TRACE_OPERATIONS
};

enum av_trace_service {
    AV_TRACE_CONNECTED, /* RC and UC */
    AV_TRACE_DATAGRAM,
    AV_TRACE_XRC_SENDER,
    AV_TRACE_XRC_RECEIVER,
    AV_TRACE_XRC_SRQ,
    AV_TRACE_SERVICES
};

/* What the program did between the event before and this one. The rest of that time it waited. */
struct av_trace_work {
    av_time elapsed;
    av_time kept_off; /* of that, ready to run but kept off a core */
    av_time asleep;   /* of that, blocked outside communication; what remains is CPU time */
};

/* The GID's first and last eight bytes, read as big-endian. The GID or the LID may be zero. */
struct av_trace_port {
    uint64_t gid_high, gid_low, lid;
};

/* A count that ends in `_ago` goes back over this file's events of that sort: 1 is the latest. */
struct av_trace_event {
    enum av_trace_kind kind;
    av_time at; /* never less than that of the event before */
    struct av_trace_work work;
    union {
        uint64_t fields[AV_TRACE_MOST_FIELDS];
        struct {
            uint64_t waiting_cpu; /* the CPU time that all waits took */
        } end;
        struct {
            uint64_t size;
            uint64_t twin; /* tells apart those with the same members; alike in all of them */
        } group;
        struct {
            uint64_t first, count, stride;
        } members;
        struct {
            uint64_t peer, bytes;
            uint64_t group, tag; /* not of a PUT or a GET */
            uint64_t posts_ago;  /* of a RECEIVE alone; 0 if the same call posted it */
        } message;
        struct {
            uint64_t messages_ago; /* SENDs, PUTs and GETs */
        } sent;
        struct {
            uint64_t group, pattern, bytes;
            uint64_t root; /* its place in the group, or 0 */
        } collective;
        struct {
            uint64_t enters_ago;
        } leave;
        struct {
            uint64_t number;
            struct av_trace_port peer_port; /* zeroes if there is no one peer */
            uint64_t peer_number;           /* in an AIM of XRC, the SRQ's */
            uint64_t service;               /* this and the port are not in an AIM */
            struct av_trace_port port;
        } qp;
        struct {
            uint64_t qp, operation, bytes;
            uint64_t is_awaited; /* signalled, and on a QP that is not UD */
        } request;
        struct {
            uint64_t qp;
        } completion;
        struct {
            uint64_t qp, bytes;
            uint64_t source_qp, source_lid; /* of a datagram; else zeroes */
        } arrival;
    };
};

#endif
