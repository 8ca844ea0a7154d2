#include "place/load/runs.h"

#include "place/load/trace_file.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/paths.h"
#include "tool/usage.h"
#include "tool/words.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define WHO_WRITES                                                                         \
    "; `anyverbs run --trace DIR` leaves a trace for each process that calls MPI_Init or " \
    "connects a QP"

struct process {
    struct av_trace_header header;
    const char *path;
    uint64_t run_began; /* this and `run` tell its run from the others */
    size_t run;
};

struct found {
    struct process *processes;
    size_t count;
    size_t run_count;
};

static void add_file(struct found *found, const char *path, bool takes_partial)
{
    struct trace_file file;
    if (!trace_open(&file, path)) {
        if (!takes_partial)
            die(EXIT_OWN_ERROR,
                "%s is cut off within its header; perhaps the disk was full. Remove it, or use "
                "--partial",
                path);
        remark("%s is cut off within its header, and is left out", path);
        return;
    }
    found->processes = grow(found->processes, found->count, sizeof *found->processes);
    found->processes[found->count++] = (struct process){.header = file.header, .path = path};
    trace_close(&file);
}

static int compare_jobs(const struct process *a, const struct process *b)
{
    const struct av_identity_figures *x = &a->header.identity;
    const struct av_identity_figures *y = &b->header.identity;
    if (a->header.is_mpi != b->header.is_mpi)
        return ORDER(a->header.is_mpi, b->header.is_mpi);
    if ((x->rank < 0) != (y->rank < 0))
        return ORDER(x->rank, y->rank);
    return x->job_size != y->job_size ? ORDER(x->job_size, y->job_size) : strcmp(x->job, y->job);
}

static int compare_starts(const struct av_trace_header *a, const struct av_trace_header *b)
{
    if (a->identity.started_at != b->identity.started_at)
        return ORDER(a->identity.started_at, b->identity.started_at);
    return a->pid != b->pid ? ORDER(a->pid, b->pid) : strcmp(a->identity.host, b->identity.host);
}

static int by_job_and_start(const void *first, const void *second)
{
    const struct process *a = first;
    const struct process *b = second;
    const int order = compare_jobs(a, b);
    return order ? order : compare_starts(&a->header, &b->header);
}

static int by_run_and_start(const void *first, const void *second)
{
    const struct process *a = first;
    const struct process *b = second;
    if (a->run_began != b->run_began)
        return ORDER(a->run_began, b->run_began);
    return a->run != b->run ? ORDER(a->run, b->run) : compare_starts(&a->header, &b->header);
}

/* Hosts' traces get copied together, and a folder may be named twice. */
static void drop_copies(struct found *found)
{
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++) {
        const struct process *process = &found->processes[i];
        const struct process *last = kept > 0 ? &found->processes[kept - 1] : NULL;
        if (!last || by_job_and_start(last, process) != 0 ||
            last->header.identity.rank != process->header.identity.rank)
            found->processes[kept++] = *process;
    }
    found->count = kept;
}

static bool has_distinct_ranks(const struct process *processes, size_t count)
{
    const struct av_identity_figures *identity = &processes[0].header.identity;
    if (identity->rank < 0 || identity->job_size > MOST_RANKS)
        return false;
    bool *is_taken = allocate((size_t)identity->job_size, sizeof *is_taken);
    size_t i = 0;
    for (; i < count && !is_taken[processes[i].header.identity.rank]; i++)
        is_taken[processes[i].header.identity.rank] = true;
    free(is_taken);
    return i == count;
}

static uint64_t end_of(const struct process *process)
{
    struct trace_file file;
    struct av_trace_event event;
    if (trace_open(&file, process->path)) {
        while (trace_next(&file, &event))
            continue;
        trace_close(&file);
    }
    return process->header.identity.started_at + file.at;
}

/* Hosts' clocks may differ, so time decides only where the ranks don't. */
static void split_job(struct found *found, struct process *processes, size_t count)
{
    const bool is_one_run = has_distinct_ranks(processes, count);
    uint64_t began = 0;
    uint64_t ended = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t started_at = processes[i].header.identity.started_at;
        if (i == 0 || (!is_one_run && started_at > ended)) {
            began = started_at;
            found->run_count++;
        }
        processes[i].run = found->run_count;
        processes[i].run_began = began;
        const uint64_t end = is_one_run || i + 1 == count ? 0 : end_of(&processes[i]);
        ended = end > ended ? end : ended;
    }
}

static void split_into_runs(struct found *found)
{
    for (size_t first = 0, end = 0; first < found->count; first = end) {
        while (end < found->count &&
               compare_jobs(&found->processes[first], &found->processes[end]) == 0)
            end++;
        split_job(found, &found->processes[first], end - first);
    }
}

/* Keeps the run with that number, or the latest for 0. */
static void keep_run(struct found *found, size_t wanted)
{
    if (wanted > found->run_count)
        die(EXIT_OWN_ERROR, "there is no run %zu; the traces hold %s", wanted,
            say_count(found->run_count, "run", "runs").text);
    size_t kept = 0;
    for (size_t i = 0, number = 0, run = 0; i < found->count; i++) {
        number += found->processes[i].run != run;
        run = found->processes[i].run;
        if (number == (wanted > 0 ? wanted : found->run_count))
            found->processes[kept++] = found->processes[i];
    }
    found->count = kept;
    if (wanted == 0 && found->run_count > 1)
        remark("the traces hold %zu runs, and this is the latest, from %s; choose with --run 1 to "
               "%zu, or take them as one with --run all",
               found->run_count, say_date(found->processes[0].run_began).text, found->run_count);
}

static void fill_missing_ranks(struct graph *graph, bool takes_partial)
{
    size_t missing = 0;
    size_t first = 0;
    for (size_t i = graph->rank_count; i-- > 0;) {
        if (!graph->ranks[i].path) {
            graph->ranks[i].path = format_text("%s", "");
            graph->ranks[i].header.identity.rank = (int32_t)i;
            first = i;
            missing++;
        }
    }
    const struct words others = missing > 1 ? say(" and %zu more", missing - 1) : say("%s", "");
    if (missing > 0 && !takes_partial)
        die(EXIT_OWN_ERROR,
            "the run has %zu ranks, but there is no trace of rank %zu%s; copy the traces of all "
            "hosts together, or use --partial",
            graph->rank_count, first, others.text);
    if (missing > 0)
        remark("there is no trace of rank %zu%s, which counts as idle", first, others.text);
}

static void make_ranks(struct graph *graph, const struct found *found)
{
    const struct process *first = &found->processes[0];
    graph->is_mpi = first->header.is_mpi;
    graph->has_launchers_ranks = first->header.identity.rank >= 0;
    for (size_t i = 0; i < found->count; i++) {
        const struct av_trace_header *header = &found->processes[i].header;
        const bool agrees = header->identity.rank >= 0 &&
                            header->identity.job_size == first->header.identity.job_size;
        if (header->is_mpi != graph->is_mpi || (graph->is_mpi && !agrees))
            die(EXIT_OWN_ERROR, "%s and %s can't be of one run: they are not of the same MPI job",
                first->path, found->processes[i].path);
        graph->has_launchers_ranks &= agrees;
    }
    graph->rank_count =
        graph->has_launchers_ranks ? (size_t)first->header.identity.job_size : found->count;
    if (graph->rank_count > MOST_RANKS)
        die(EXIT_OWN_ERROR, "the run of %s has %zu ranks, and the limit is %d", first->path,
            graph->rank_count, MOST_RANKS);
    graph->ranks = allocate(graph->rank_count, sizeof *graph->ranks);
    for (size_t i = 0; i < found->count; i++) {
        const struct process *process = &found->processes[i];
        const struct av_identity_figures *identity = &process->header.identity;
        struct rank *rank = &graph->ranks[graph->has_launchers_ranks ? (size_t)identity->rank : i];
        if (rank->path)
            die(EXIT_OWN_ERROR,
                "%s and %s are both rank %" PRId32
                " of one run; give each run a folder of its own, or name the files to use",
                rank->path, process->path, identity->rank);
        rank->header = process->header;
        rank->path = format_text("%s", process->path);
        rank->began =
            (double)(identity->started_at - first->header.identity.started_at) / AV_SECOND;
    }
}

void find_ranks(struct graph *graph, const struct load_request *request)
{
    const bool takes_all = request->run && strcmp(request->run, "all") == 0;
    const size_t wanted = request->run && !takes_all ? read_run_number(request->run) : 0;
    struct paths paths = {0};
    for (size_t i = 0; i < request->path_count; i++)
        if (!paths_add(&paths, request->paths[i], AV_TRACE_SUFFIX))
            die(EXIT_OWN_ERROR, "can't read %s: %s%s", request->paths[i], strerror(errno),
                errno == ENOENT ? WHO_WRITES : "");
    struct found found = {0};
    for (size_t i = 0; i < paths.count; i++)
        add_file(&found, paths.names[i], request->takes_partial);
    if (found.count == 0)
        die(EXIT_OWN_ERROR, "there are no traces (*" AV_TRACE_SUFFIX ") in %s" WHO_WRITES,
            request->path_count == 1 ? request->paths[0] : "those folders");
    sort(found.processes, found.count, sizeof *found.processes, by_job_and_start);
    drop_copies(&found);
    if (!takes_all)
        split_into_runs(&found);
    sort(found.processes, found.count, sizeof *found.processes, by_run_and_start);
    if (!takes_all)
        keep_run(&found, wanted);
    make_ranks(graph, &found);
    fill_missing_ranks(graph, request->takes_partial);
    free(found.processes);
    paths_free(&paths);
}
