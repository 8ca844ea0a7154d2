/* Regions, and a program's look at its own figures. */
#include "monitor/monitor.h"
#include "monitor/regions.h"
#include "monitor/setting.h"
#include "monitor/survey.h"

#include <anyverbs/anyverbs.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

_Static_assert(ANYVERBS_TIMING_NONE == AV_TIMING_NONE &&
                   ANYVERBS_TIMING_ESTIMATED == AV_TIMING_ESTIMATED &&
                   ANYVERBS_TIMING_MPI == AV_TIMING_MPI,
               "they are handed over as they are");

int anyverbs_region(const char *name)
{
    av_monitor_start();
    return av_region_named(name);
}

int anyverbs_region_begin(int region)
{
    return av_region_enter(region);
}

int anyverbs_region_end(int region)
{
    return av_region_leave(region);
}

static int read_whole_run(struct anyverbs_figures *figures)
{
    struct av_figures all;
    const int error = av_survey_read(av_own_sheet, getpid(), &all);
    if (error)
        return error;
    *figures = (struct anyverbs_figures){.elapsed_ns = all.elapsed,
                                         .waiting_ns = all.waiting,
                                         .visits = 1,
                                         .cpu_ns = all.cpu,
                                         .run_queue_ns = all.run_queue};
    for (size_t i = 0; i < all.flow_count; i++) {
        const struct av_flow_counts *counts = &all.flows[i].counts;
        figures->sent_messages += counts->sent.messages;
        figures->sent_bytes += counts->sent.bytes;
        figures->received_messages += counts->received.messages;
        figures->received_bytes += counts->received.bytes;
        figures->retries += counts->retries;
        figures->errors += counts->errors;
    }
    av_figures_free(&all);
    return 0;
}

static int read_region(int region, struct anyverbs_figures *figures)
{
    struct av_times times;
    const int64_t visits = av_region_times(region, &times);
    if (visits < 0)
        return (int)visits;
    *figures = (struct anyverbs_figures){
        .elapsed_ns = times.elapsed, .waiting_ns = times.waiting, .visits = (uint64_t)visits};
    return 0;
}

int anyverbs_read_figures(int region, struct anyverbs_figures **figures)
{
    av_monitor_start();
    if (!figures)
        return -EINVAL;
    if (!av_own_sheet)
        return av_monitor_setting() == AV_MONITOR_OFF ? -ENODATA : -ENOMEM;
    struct anyverbs_figures *result = malloc(sizeof *result);
    if (!result)
        return -ENOMEM;
    const int error =
        region == ANYVERBS_WHOLE_RUN ? read_whole_run(result) : read_region(region, result);
    if (error) {
        free(result);
        return error;
    }
    result->timing = av_own_sheet->timing;
    if (result->timing != ANYVERBS_TIMING_NONE)
        result->useful_ns = result->elapsed_ns - result->waiting_ns;
    *figures = result;
    return 0;
}

void anyverbs_free_figures(struct anyverbs_figures *figures)
{
    free(figures);
}
