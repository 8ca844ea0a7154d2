/* The JSON of both commands; see docs/report.md. */
#include "report/formats.h"

#include "core/names.h"
#include "report/efficiency.h"
#include "report/phrases.h"
#include "report/traffic.h"
#include "tool/ending.h"

#include <jansson.h>
#include <math.h>

enum {
    OUTPUT_VERSION = 1
};

static void put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) < 0)
        die(EXIT_OWN_ERROR, "out of memory");
}

static json_t *put_new(json_t *object, const char *key, json_t *value)
{
    put(object, key, value);
    return value;
}

static json_t *append_object(json_t *list)
{
    json_t *object = json_object();
    if (json_array_append_new(list, object) < 0)
        die(EXIT_OWN_ERROR, "out of memory");
    return object;
}

static void put_if_known(json_t *object, const char *key, bool is_known, uint64_t number)
{
    put(object, key,
        is_known ? json_integer(number < INT64_MAX ? (json_int_t)number : INT64_MAX) : json_null());
}

static void put_number(json_t *object, const char *key, uint64_t number)
{
    put_if_known(object, key, true, number);
}

static void put_text(json_t *object, const char *key, const char *text)
{
    put(object, key, json_string(text));
}

static void put_name(json_t *object, const char *key, const char *name)
{
    put(object, key, name[0] != '\0' ? json_string(name) : json_null());
}

static void put_ratio(json_t *object, const char *key, double ratio)
{
    put(object, key, isnan(ratio) ? json_null() : json_real(ratio));
}

static void put_rank(json_t *object, const char *key, const struct rank *rank)
{
    put_if_known(object, key, rank != NULL, rank ? (uint64_t)rank->number : 0);
}

static void put_efficiency(json_t *object, const struct efficiency *efficiency)
{
    put_ratio(object, "load_balance", load_balance(efficiency));
    put_ratio(object, "communication_efficiency", communication_efficiency(efficiency));
    put_ratio(object, "parallel_efficiency", parallel_efficiency(efficiency));
    put_number(object, "elapsed_ns", efficiency->longest);
}

static void put_split(json_t *object, const struct rank *rank, av_time elapsed, av_time waiting)
{
    put_number(object, "elapsed_ns", elapsed);
    put_if_known(object, "useful_ns", is_timed(rank), useful_of(elapsed, waiting));
    put_if_known(object, "waiting_ns", is_timed(rank), waiting);
}

static void put_times(json_t *object, const struct rank *rank, const struct av_times *times)
{
    put_split(object, rank, times->elapsed, times->waiting);
    put_number(object, "cpu_ns", times->cpu);
    put_if_known(object, "run_queue_ns", rank->figures->knows_run_queue, times->run_queue);
}

static void put_totals(json_t *object, const struct totals *totals)
{
    put_number(object, "sent_messages", totals->sent.messages);
    put_number(object, "sent_bytes", totals->sent.bytes);
    put_number(object, "received_messages", totals->received.messages);
    put_number(object, "received_bytes", totals->received.bytes);
    put_if_known(object, "retries", !totals->lacks_retries, totals->retries);
    put_number(object, "errors", totals->errors);
}

static void put_link(json_t *object, const struct link *link, bool has_recent)
{
    const struct av_flow_label *label = &link->flow->label;
    const bool is_qp = label->kind != AV_FLOW_OF_OTHERS;
    put_text(object, "kind", !is_qp ? "others" : label->kind == AV_FLOW_OF_QP ? "qp" : "peer");
    put_if_known(object, "qp_number", is_qp, label->qp_number);
    put_name(object, "type", is_qp ? av_qp_type_name((enum ibv_qp_type)label->type) : "");
    put_name(object, "state", is_qp ? av_state_name((enum ibv_qp_state)label->state) : "");
    put(object, "is_closed", json_boolean(label->is_closed));
    put_rank(object, "peer_rank", link->peer);
    put_if_known(object, "peer_qp_number", label->peer_qp_number != 0, label->peer_qp_number);
    put_name(object, "peer_address", port_text(&label->peer_port).text);
    put_totals(object, &link->totals);
    if (has_recent)
        put_totals(put_new(object, "recent", json_object()), &link->recent_totals);
}

static void put_rank_figures(json_t *object, const struct rank *rank, bool has_recent)
{
    const struct av_figures *process = rank->figures;
    put_rank(object, "rank", rank);
    put_text(object, "host", process->identity.host);
    put_number(object, "pid", (uint64_t)process->pid);
    put_text(object, "command", process->identity.command);
    put_text(object, "backend", process->identity.backend);
    put(object, "has_exited", json_boolean(process->has_exited));
    put_text(object, "timing", timing_name(process->timing));
    put_times(object, rank, &rank->times);
    put_number(object, "mpi_calls", process->mpi_calls);
    put_totals(object, &rank->totals);
    if (has_recent) {
        json_t *recent = put_new(object, "recent", json_object());
        put_times(recent, rank, &rank->recent_times);
        put_totals(recent, &rank->recent_totals);
    }
    json_t *regions = put_new(object, "regions", json_array());
    for (size_t i = 0; i < process->region_count; i++) {
        json_t *region = append_object(regions);
        put_text(region, "name", process->regions[i].name);
        put_number(region, "visits", process->regions[i].visits);
        put_split(region, rank, process->regions[i].elapsed, process->regions[i].waiting);
    }
    json_t *flows = put_new(object, "flows", json_array());
    for (size_t i = 0; i < process->flow_count; i++)
        put_link(append_object(flows), &rank->links[i], has_recent);
}

static void put_job_figures(json_t *object, const struct job *job)
{
    put_name(object, "job", job->name);
    put_text(object, "timing", timing_name(job->timing));
    put_efficiency(object, &job->efficiency);
    put_if_known(object, "started_at_ns", job->rank_count > 0, job->started_at);
    put_if_known(object, "job_size", job->size > 0, (uint64_t)job->size);
    put_totals(object, &job->totals);
}

static void put_job_lists(json_t *object, const struct job *job, bool has_recent)
{
    json_t *ranks = put_new(object, "ranks", json_array());
    for (size_t i = 0; i < job->rank_count; i++)
        put_rank_figures(append_object(ranks), job->ranks[i], has_recent);
    json_t *regions = put_new(object, "regions", json_array());
    for (size_t i = 0; i < job->region_count; i++) {
        json_t *region = append_object(regions);
        put_text(region, "name", job->regions[i].name);
        put_number(region, "rank_count", job->regions[i].efficiency.rank_count);
        put_number(region, "visits", job->regions[i].visits);
        put_efficiency(region, &job->regions[i].efficiency);
    }
    json_t *routes = put_new(object, "traffic", json_array());
    for (size_t i = 0; i < job->route_count; i++) {
        json_t *route = append_object(routes);
        put_rank(route, "from", job->routes[i].from);
        put_rank(route, "to", job->routes[i].to);
        put_name(route, "address", job->routes[i].address.text);
        put_number(route, "messages", job->routes[i].volume.messages);
        put_number(route, "bytes", job->routes[i].volume.bytes);
    }
}

static void put_findings(json_t *object, const char *key, const struct findings *findings)
{
    json_t *list = put_new(object, key, json_array());
    for (size_t i = 0; i < findings->count; i++) {
        json_t *finding = append_object(list);
        put_text(finding, "kind", findings->items[i].kind);
        put_text(finding, "text", findings->items[i].text);
    }
}

static void print_and_free(FILE *stream, json_t *root)
{
    if (json_dumpf(root, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(6)) < 0 && !ferror(stream))
        die(EXIT_OWN_ERROR, "out of memory");
    fputc('\n', stream);
    json_decref(root);
}

void print_run_json(FILE *stream, const struct run *run)
{
    json_t *root = json_object();
    put_number(root, "version", OUTPUT_VERSION);
    put_job_figures(root, run->job);
    put_findings(root, "limits", &run->limits);
    put_findings(root, "notes", &run->notes);
    put_if_known(root, "run", run->number > 0, run->number);
    put_number(root, "run_count", run->snapshot->job_count);
    put_number(root, "not_begun_count", run->idle_count);
    put_number(root, "unread_file_count", run->unread_count);
    json_t *missing = put_new(root, "missing_ranks", json_array());
    for (size_t i = 0; i < run->missing_count; i++) {
        json_t *range = append_object(missing);
        put_number(range, "first", (uint64_t)run->missing[i].first);
        put_number(range, "last", (uint64_t)run->missing[i].last);
    }
    put_job_lists(root, run->job, false);
    print_and_free(stream, root);
}

void print_jobs_json(FILE *stream, const struct snapshot *snapshot)
{
    const bool has_recent = snapshot->interval > 0;
    json_t *root = json_object();
    put_number(root, "version", OUTPUT_VERSION);
    put_if_known(root, "interval_ns", has_recent, snapshot->interval);
    put_number(root, "not_begun_count", snapshot->process_count - snapshot->rank_count);
    json_t *jobs = put_new(root, "jobs", json_array());
    for (size_t i = 0; i < snapshot->job_count; i++) {
        const struct job *job = &snapshot->jobs[i];
        json_t *object = append_object(jobs);
        put_number(object, "id", job->id);
        put_job_figures(object, job);
        if (has_recent)
            put_efficiency(put_new(object, "recent", json_object()), &job->recent_efficiency);
        put_job_lists(object, job, has_recent);
    }
    print_and_free(stream, root);
}
