/* One run of a folder, with all that is said about it. */
#ifndef AV_REPORT_RUN_H
#define AV_REPORT_RUN_H

#include "report/findings.h"

struct rank_range {
    int64_t first;
    int64_t last;
};

struct run {
    const struct snapshot *snapshot;
    const struct job *job; /* has no ranks if no process began */
    size_t number;         /* from 1, or 0 if no process began */
    size_t host_count;
    size_t idle_count; /* processes that never began */
    size_t unread_count;
    struct rank_range *missing;
    size_t missing_count;
    struct findings limits;
    struct findings notes;
};

struct run run_make(const struct snapshot *snapshot, size_t number, size_t unread_count);
void run_free(struct run *run);

/* The caller frees these. They are printable. */
char *run_title(const struct run *run);
char *run_outline(const struct run *run);

#define NO_FLOWS_NOTE \
    "No QPs were made. MPI may use other ways than verbs; see `anyverbs run --mpi`."

#endif
