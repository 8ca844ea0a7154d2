#include "report/snapshot.h"

#include "report/efficiency.h"
#include "report/grouping.h"
#include "report/links.h"
#include "report/traffic.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <stdlib.h>

int compare_processes(const struct av_figures *a, const struct av_figures *b)
{
    int order = strcmp(a->identity.host, b->identity.host);
    if (order == 0)
        order = ORDER(a->identity.started_at, b->identity.started_at);
    return order != 0 ? order : ORDER(a->pid, b->pid);
}

static int by_process_then_latest(const void *left, const void *right)
{
    const struct av_figures *a = left;
    const struct av_figures *b = right;
    const int order = compare_processes(a, b);
    return order != 0 ? order : ORDER(b->taken_at, a->taken_at);
}

static int by_region_name(const void *left, const void *right)
{
    const struct av_region_figures *a = left;
    const struct av_region_figures *b = right;
    return strcmp(a->name, b->name);
}

/* Mending may have made two names the same. */
static void merge_regions(struct av_figures *process)
{
    struct av_region_figures *regions = process->regions;
    sort(regions, process->region_count, sizeof *regions, by_region_name);
    size_t kept = 0;
    for (size_t i = 0; i < process->region_count; i++) {
        if (kept == 0 || strcmp(regions[kept - 1].name, regions[i].name) != 0) {
            regions[kept++] = regions[i];
            continue;
        }
        add_count(&regions[kept - 1].visits, regions[i].visits);
        add_count(&regions[kept - 1].elapsed, regions[i].elapsed);
        add_count(&regions[kept - 1].waiting, regions[i].waiting);
    }
    process->region_count = kept;
}

static void mend_names(struct av_figures *process)
{
    mend_utf8(process->identity.host);
    mend_utf8(process->identity.command);
    mend_utf8(process->identity.job);
    mend_utf8(process->identity.backend);
    for (size_t i = 0; i < process->region_count; i++)
        mend_utf8(process->regions[i].name);
    merge_regions(process);
}

static size_t drop_copies(struct av_figures *processes, size_t count)
{
    sort(processes, count, sizeof *processes, by_process_then_latest);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept > 0 && compare_processes(&processes[kept - 1], &processes[i]) == 0)
            av_figures_free(&processes[i]);
        else
            processes[kept++] = processes[i];
    }
    return kept;
}

static void begin_rank(struct rank *rank, const struct av_figures *process)
{
    *rank = (struct rank){
        .figures = process,
        .links = allocate(process->flow_count, sizeof *rank->links),
        .leader = rank,
        .times = {process->elapsed, process->waiting, process->cpu, process->run_queue},
    };
    for (size_t i = 0; i < process->flow_count; i++)
        rank->links[i] = (struct link){.flow = &process->flows[i], .rank = rank};
}

struct snapshot snapshot_make(struct av_figures *processes, size_t count, enum grouping grouping)
{
    for (size_t i = 0; i < count; i++)
        mend_names(&processes[i]);
    struct snapshot snapshot = {
        .processes = processes,
        .process_count = drop_copies(processes, count),
        .ranks = allocate(count, sizeof *snapshot.ranks),
    };
    for (size_t i = 0; i < snapshot.process_count; i++)
        if (processes[i].elapsed > 0)
            begin_rank(&snapshot.ranks[snapshot.rank_count++], &processes[i]);

    find_peers(&snapshot);
    find_jobs(&snapshot, grouping);
    for (size_t i = 0; i < snapshot.job_count; i++) {
        measure_job(&snapshot.jobs[i]);
        count_traffic(&snapshot.jobs[i]);
    }
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->job_count; i++) {
        free(snapshot->jobs[i].ranks);
        free(snapshot->jobs[i].regions);
        free(snapshot->jobs[i].routes);
    }
    for (size_t i = 0; i < snapshot->rank_count; i++)
        free(snapshot->ranks[i].links);
    for (size_t i = 0; i < snapshot->process_count; i++)
        av_figures_free(&snapshot->processes[i]);
    free(snapshot->jobs);
    free(snapshot->ranks);
    free(snapshot->processes);
    *snapshot = (struct snapshot){0};
}
