#include "report/recent.h"

#include "report/efficiency.h"
#include "report/traffic.h"
#include "tool/arrays.h"

#include <stdlib.h>

/* A count falls when the peer that had counted part of it is gone. */
static uint64_t rise(uint64_t now, uint64_t before)
{
    return now > before ? now - before : 0;
}

static struct av_volume rise_of_volume(struct av_volume now, struct av_volume before)
{
    return (struct av_volume){rise(now.messages, before.messages), rise(now.bytes, before.bytes)};
}

static struct totals rise_of_totals(const struct totals *now, const struct totals *before)
{
    return (struct totals){
        rise_of_volume(now->sent, before->sent), rise_of_volume(now->received, before->received),
        rise(now->retries, before->retries), rise(now->errors, before->errors), now->lacks_retries};
}

static void compare_links(struct rank *now, const struct rank *before)
{
    struct link **links = links_by_label(now);
    struct link **old = links_by_label(before);
    const size_t old_count = before->figures->flow_count;
    for (size_t i = 0, j = 0; i < now->figures->flow_count; i++) {
        const struct av_flow_label *label = &links[i]->flow->label;
        while (j < old_count && compare_labels(&old[j]->flow->label, label) < 0)
            j++;
        if (j < old_count && compare_labels(&old[j]->flow->label, label) == 0)
            links[i]->recent_totals = rise_of_totals(&links[i]->totals, &old[j++]->totals);
        else
            links[i]->recent_totals = links[i]->totals;
    }
    free(links);
    free(old);
}

static void compare_rank(struct rank *now, const struct rank *before)
{
    struct av_times *times = &now->recent_times;
    *times = (struct av_times){
        rise(now->times.elapsed, before->times.elapsed),
        rise(now->times.waiting, before->times.waiting),
        rise(now->times.cpu, before->times.cpu),
        rise(now->times.run_queue, before->times.run_queue),
    };
    if (times->waiting > times->elapsed)
        times->waiting = times->elapsed;
    now->recent_totals = rise_of_totals(&now->totals, &before->totals);
    compare_links(now, before);
}

void find_recent(struct snapshot *now, const struct snapshot *before, av_time interval)
{
    static const struct av_figures nothing;
    static const struct rank unborn = {.figures = &nothing};
    now->interval = interval;
    for (size_t i = 0, j = 0; i < now->rank_count; i++) {
        const struct av_figures *process = now->ranks[i].figures;
        while (j < before->rank_count && compare_processes(before->ranks[j].figures, process) < 0)
            j++;
        const bool was_there =
            j < before->rank_count && compare_processes(before->ranks[j].figures, process) == 0;
        compare_rank(&now->ranks[i], was_there ? &before->ranks[j] : &unborn);
    }
    for (size_t i = 0; i < now->job_count; i++) {
        struct job *job = &now->jobs[i];
        for (size_t j = 0; j < job->rank_count; j++) {
            const struct rank *rank = job->ranks[j];
            efficiency_add(&job->recent_efficiency, rank, rank->recent_times.elapsed,
                           rank->recent_times.waiting);
        }
    }
}
