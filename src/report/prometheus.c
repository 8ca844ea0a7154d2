/* Prometheus' text format, in which all samples of a metric stand together. */
#include "report/formats.h"

#include "core/names.h"
#include "report/efficiency.h"
#include "report/phrases.h"
#include "report/traffic.h"
#include "tool/arrays.h"
#include "util/utf8.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum level {
    OF_JOB,
    OF_REGION,
    OF_RANK,
    OF_FLOW,
};

enum quantity {
    RANKS,
    BALANCE,
    COMMUNICATION,
    PARALLEL,
    ELAPSED,
    USEFUL,
    WAITING,
    CPU,
    RUN_QUEUE,
    STATE,
    SENT_MESSAGES,
    SENT_BYTES,
    RECEIVED_MESSAGES,
    RECEIVED_BYTES,
    RETRIES,
    ERRORS,
};

static const struct metric {
    enum level level;
    enum quantity quantity;
    const char *name; /* of a counter if it ends in _total, or else of a gauge */
    const char *help;
} metrics[] = {
    {OF_JOB, RANKS, "job_ranks", "Ranks of the job on this host."},
    {OF_JOB, BALANCE, "job_load_balance", "Mean over greatest useful time."},
    {OF_JOB, COMMUNICATION, "job_communication_efficiency", "Greatest useful over elapsed time."},
    {OF_JOB, PARALLEL, "job_parallel_efficiency", "Mean useful over elapsed time."},
    {OF_REGION, BALANCE, "region_load_balance", "Mean over greatest useful time."},
    {OF_REGION, COMMUNICATION, "region_communication_efficiency",
     "Greatest useful over elapsed time."},
    {OF_REGION, PARALLEL, "region_parallel_efficiency", "Mean useful over elapsed time."},
    {OF_RANK, ELAPSED, "rank_elapsed_seconds_total", "Time measured."},
    {OF_RANK, USEFUL, "rank_useful_seconds_total", "Time not spent waiting."},
    {OF_RANK, WAITING, "rank_waiting_seconds_total", "Time spent waiting for communication."},
    {OF_RANK, CPU, "rank_cpu_seconds_total", "CPU time of all threads."},
    {OF_RANK, RUN_QUEUE, "rank_run_queue_seconds_total", "Time ready to run, but with no core."},
    {OF_FLOW, STATE, "qp_info", "The type and state of a QP that is open."},
    {OF_FLOW, SENT_MESSAGES, "qp_sent_messages_total", "Messages sent."},
    {OF_FLOW, SENT_BYTES, "qp_sent_bytes_total", "Payload sent."},
    {OF_FLOW, RECEIVED_MESSAGES, "qp_received_messages_total", "Messages received."},
    {OF_FLOW, RECEIVED_BYTES, "qp_received_bytes_total", "Payload received."},
    {OF_FLOW, RETRIES, "qp_retries_total", "Retries."},
    {OF_FLOW, ERRORS, "qp_errors_total", "Errors."},
};

/* The format has no escape for what would steer a terminal, so that is spelt out. A `?` for each
 * could make two regions one series. */
static void print_label(FILE *stream, const char *name, const char *value)
{
    fprintf(stream, ",%s=\"", name);
    for (size_t length; *value != '\0'; value += length) {
        length = av_utf8_length(value);
        const uint32_t code = decode_utf8(value, length);
        if (code == '"' || code == '\\' || code == '\n')
            fprintf(stream, "\\%c", code == '\n' ? 'n' : *value);
        else if (is_control(code))
            fprintf(stream, "<U+%04" PRIX32 ">", code);
        else
            fwrite(value, 1, length, stream);
    }
    fputc('"', stream);
}

/* Prometheus keeps the label `job` for itself. */
static void begin_sample(FILE *stream, const struct metric *metric, const struct job *job,
                         const struct rank *rank)
{
    fprintf(stream, "anyverbs_%s{job_id=\"%" PRIu64 "\"", metric->name, job->id);
    print_label(stream, "job_name", job->name);
    if (rank)
        fprintf(stream, ",rank=\"%" PRId64 "\",pid=\"%" PRId32 "\"", rank->number,
                rank->figures->pid);
    if (metric->level != OF_FLOW)
        print_label(stream, "timing", timing_name(rank ? rank->figures->timing : job->timing));
}

static void print_efficiency(FILE *stream, const struct metric *metric, const struct job *job,
                             const struct region *region)
{
    const struct efficiency *efficiency = region ? &region->efficiency : &job->efficiency;
    const double value = metric->quantity == RANKS      ? (double)job->rank_count
                         : metric->quantity == BALANCE  ? load_balance(efficiency)
                         : metric->quantity == PARALLEL ? parallel_efficiency(efficiency)
                                                        : communication_efficiency(efficiency);
    if (isnan(value))
        return;
    begin_sample(stream, metric, job, NULL);
    if (region)
        print_label(stream, "region", region->name);
    fprintf(stream, "} %.9g\n", value);
}

/* Returns false if it is unknown. */
static bool pick_time(const struct rank *rank, enum quantity quantity, av_time *time)
{
    const struct av_times *times = &rank->times;
    *time = quantity == ELAPSED   ? times->elapsed
            : quantity == USEFUL  ? useful_of(times->elapsed, times->waiting)
            : quantity == WAITING ? times->waiting
            : quantity == CPU     ? times->cpu
                                  : times->run_queue;
    if (quantity == USEFUL || quantity == WAITING)
        return is_timed(rank);
    return quantity != RUN_QUEUE || rank->figures->knows_run_queue;
}

static void print_time(FILE *stream, const struct metric *metric, const struct job *job,
                       const struct rank *rank)
{
    av_time time = 0;
    if (!pick_time(rank, metric->quantity, &time))
        return;
    begin_sample(stream, metric, job, rank);
    fprintf(stream, "} %" PRIu64 ".%09" PRIu64 "\n", time / AV_SECOND, time % AV_SECOND);
}

static uint64_t pick_count(const struct totals *totals, enum quantity quantity)
{
    return quantity == SENT_MESSAGES       ? totals->sent.messages
           : quantity == SENT_BYTES        ? totals->sent.bytes
           : quantity == RECEIVED_MESSAGES ? totals->received.messages
           : quantity == RECEIVED_BYTES    ? totals->received.bytes
           : quantity == RETRIES           ? totals->retries
           : quantity == ERRORS            ? totals->errors
                                           : 1;
}

static void print_flow(FILE *stream, const struct metric *metric, const struct job *job,
                       const struct link *link, const struct totals *totals)
{
    const struct av_flow_label *label = &link->flow->label;
    if ((metric->quantity == RETRIES && totals->lacks_retries) ||
        (metric->quantity == STATE && (label->is_closed || label->kind == AV_FLOW_OF_OTHERS)))
        return;
    begin_sample(stream, metric, job, link->rank);
    fprintf(stream, ",qp=\"%" PRIu32 "\",peer_qp=\"%" PRIu32 "\"", label->qp_number,
            label->peer_qp_number);
    print_label(stream, "peer_address", port_text(&label->peer_port).text);
    if (metric->quantity == STATE) {
        print_label(stream, "peer_rank",
                    link->peer ? say_number((uint64_t)link->peer->number).text : "");
        print_label(stream, "type", av_qp_type_name((enum ibv_qp_type)label->type));
        print_label(stream, "state", av_state_name((enum ibv_qp_state)label->state));
    }
    fprintf(stream, "} %" PRIu64 "\n", pick_count(totals, metric->quantity));
}

/* A QP that has met one peer twice has two flows, and they make one series. */
static void print_flows(FILE *stream, const struct metric *metric, const struct job *job,
                        const struct rank *rank)
{
    const size_t count = rank->figures->flow_count;
    struct link **links = links_by_label(rank);
    for (size_t first = 0, end = 0; first < count; first = end) {
        const struct link *shown = links[first];
        struct totals totals = {0};
        for (; end < count && compare_labels(&shown->flow->label, &links[end]->flow->label) == 0;
             end++) {
            add_totals(&totals, &links[end]->totals);
            if (!links[end]->flow->label.is_closed)
                shown = links[end];
        }
        print_flow(stream, metric, job, shown, &totals);
    }
    free(links);
}

static void print_job(FILE *stream, const struct metric *metric, const struct job *job)
{
    if (metric->level == OF_JOB)
        print_efficiency(stream, metric, job, NULL);
    for (size_t i = 0; metric->level == OF_REGION && i < job->region_count; i++)
        print_efficiency(stream, metric, job, &job->regions[i]);
    for (size_t i = 0; metric->level == OF_RANK && i < job->rank_count; i++)
        print_time(stream, metric, job, job->ranks[i]);
    for (size_t i = 0; metric->level == OF_FLOW && i < job->rank_count; i++)
        print_flows(stream, metric, job, job->ranks[i]);
}

void print_jobs_prometheus(FILE *stream, const struct snapshot *snapshot)
{
    fprintf(stream,
            "# HELP anyverbs_jobs Jobs of this user on this host.\n"
            "# TYPE anyverbs_jobs gauge\nanyverbs_jobs %zu\n",
            snapshot->job_count);
    for (size_t i = 0; i < COUNT(metrics) && snapshot->job_count > 0; i++) {
        const struct metric *metric = &metrics[i];
        fprintf(stream, "# HELP anyverbs_%s %s\n# TYPE anyverbs_%s %s\n", metric->name,
                metric->help, metric->name, strstr(metric->name, "_total") ? "counter" : "gauge");
        for (size_t j = 0; j < snapshot->job_count; j++)
            print_job(stream, metric, &snapshot->jobs[j]);
    }
}
