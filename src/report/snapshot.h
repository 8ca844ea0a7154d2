/* The figures of many processes, put together as jobs. */
#ifndef AV_REPORT_SNAPSHOT_H
#define AV_REPORT_SNAPSHOT_H

#include "monitor/figures.h"

/* With what only the peers have counted. */
struct totals {
    struct av_volume sent;
    struct av_volume received;
    uint64_t retries;
    uint64_t errors;
    bool lacks_retries; /* those of a real device */
};

/* A flow, and where it leads. */
struct link {
    const struct av_flow_figures *flow;
    struct rank *rank;
    struct rank *peer;        /* NULL if it is none of the known processes */
    struct link *reverse;     /* the peer's flow that points back, or NULL */
    struct av_volume claimed; /* where it has no peer's address: what known ranks sent to it */
    struct totals totals;
    struct totals recent_totals;
};

/* A process whose measured time has begun. */
struct rank {
    const struct av_figures *figures;
    struct link *links; /* one for each flow */
    int64_t number;
    size_t place;        /* in its job's array */
    struct rank *leader; /* while jobs are being found: towards the one that stands for its job */
    struct av_times times;
    struct totals totals;
    struct av_times recent_times;
    struct totals recent_totals;
};

/* What the efficiencies are worked out from. */
struct efficiency {
    size_t rank_count;
    av_time longest;
    av_time most_useful;
    av_time least_useful;
    double all_useful;
    double all_waiting;
    const struct rank *busiest;
    const struct rank *idlest;
    bool lacks_times;
};

struct region {
    const char *name;
    uint64_t visits;
    struct efficiency efficiency; /* of the ranks that have entered it */
};

struct port_text {
    char text[INET6_ADDRSTRLEN];
};

/* Payload from one place to another. An end that is no rank is NULL, and has the address. */
struct route {
    const struct rank *from;
    const struct rank *to;
    struct port_text address; /* empty where a flow doesn't say */
    struct av_volume volume;
};

struct job {
    const char *name; /* may be empty */
    uint64_t id;      /* that of its oldest rank */
    int32_t size;     /* as the launcher gave it, or 0 */
    uint64_t started_at;
    uint64_t taken_at;
    enum av_timing timing; /* the least exact of its ranks' */
    struct rank **ranks;   /* by number */
    size_t rank_count;
    size_t flow_count;
    struct efficiency efficiency;
    struct efficiency recent_efficiency;
    struct totals totals;
    struct region *regions; /* the longest first */
    size_t region_count;
    struct route *routes; /* the heaviest first */
    size_t route_count;
};

struct snapshot {
    struct av_figures *processes;
    size_t process_count;
    struct rank *ranks; /* by host, start and pid */
    size_t rank_count;
    struct job *jobs; /* the oldest first */
    size_t job_count;
    av_time interval; /* what the recent figures cover; 0 if there are none */
};

enum grouping {
    GROUP_JOBS, /* by name, by flows and by launch */
    GROUP_RUNS, /* and what has no name, also by time */
};

/* Takes over the array. Of two copies of one process, the later counts. */
struct snapshot snapshot_make(struct av_figures *processes, size_t count, enum grouping grouping);
void snapshot_free(struct snapshot *snapshot);

/* The pid; but that is 0 in a namespace that we can't see into, and then the start must serve. */
static inline uint64_t id_of(const struct av_figures *process)
{
    return process->pid > 0 ? (uint64_t)process->pid
                            : process->identity.started_at / AV_MICROSECOND;
}

/* By host, start and pid. */
int compare_processes(const struct av_figures *a, const struct av_figures *b);

#endif
