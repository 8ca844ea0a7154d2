#include "output/files.h"
#include "output/quoting.h"

#include <anyverbs/anyverbs.h>
#include <math.h>

/* Ends with a comma, so a member of another kind must come last. */
static void put_text(FILE *file, const char *key, const char *text)
{
    fprintf(file, "\"%s\": ", key);
    quote_for_json(file, text);
    fputs(", ", file);
}

static void put_summary(FILE *file, struct summary summary)
{
    fprintf(file, "\"median\": %.6g, \"min\": %.6g, \"max\": %.6g", summary.median, summary.least,
            summary.most);
}

static void put_rounds(FILE *file, const struct bench_case *one, enum metric metric,
                       unsigned rounds)
{
    fputs(", \"rounds\": [", file);
    for (unsigned round = 0; round < rounds; round++) {
        fputs(round ? ", " : "", file);
        if (isfinite(one->values[round][metric]))
            fprintf(file, "%.6g", one->values[round][metric]);
        else
            fputs("null", file);
    }
    fputc(']', file);
}

static void put_metrics(FILE *file, const struct bench_case *one, unsigned rounds)
{
    const char *separator = "";
    for (enum metric metric = METRIC_NONE + 1; metric < METRIC_COUNT; metric++) {
        const struct summary summary = summarise_metric(one, metric);
        if (summary.count == 0)
            continue;
        fprintf(file, "%s\n    \"%s\": {", separator, metric_names[metric].key);
        put_text(file, "unit", metric_names[metric].unit);
        put_summary(file, summary);
        put_rounds(file, one, metric, rounds);
        fputc('}', file);
        separator = ",";
    }
}

static void put_ratios(FILE *file, const struct experiment *experiment,
                       const struct bench_case *one)
{
    const char *separator = "";
    for (size_t i = 0; experiment->comparisons[i].heading; i++) {
        const struct summary ratio = summarise_ratio(experiment, one, i);
        if (ratio.count == 0)
            continue;
        fprintf(file, "%s\n    {", separator);
        put_text(file, "metric", metric_names[experiment->comparisons[i].metric].key);
        put_text(file, "relative_to", one->baselines[i]);
        put_summary(file, ratio);
        fputc('}', file);
        separator = ",";
    }
}

static void put_case(FILE *file, const struct experiment *experiment, const struct bench_case *one,
                     unsigned rounds)
{
    const struct job *job = &one->job;
    fputs("\n  {", file);
    put_text(file, "case", one->name);
    put_text(file, "transport", transport_names[job->transport]);
    for (size_t i = 0; uses_device(job) && i < SETTING_COUNT; i++)
        put_text(file, setting_names[i], job->settings[i]);
    put_text(file, "operation", operation_names[job->operation]);
    put_text(file, "status", status_name(one->status));
    put_text(file, "reason", one->why.text);
    fprintf(file, "\"size\": %u, \"x\": %u, \"time_ms\": %u,\n   \"metrics\": {", job->size, one->x,
            job->duration_ms);
    put_metrics(file, one, rounds);
    fputs("},\n   \"ratios\": [", file);
    put_ratios(file, experiment, one);
    fputs("]}", file);
}

void write_json(FILE *file, const struct results *results)
{
    const struct circumstances *circumstances = &results->circumstances;
    fprintf(file, "{\"format_version\": %d, ", FORMAT_VERSION);
    put_text(file, "anyverbs", anyverbs_version());
    put_text(file, "started", circumstances->started);
    put_text(file, "host", circumstances->host);
    put_text(file, "kernel", circumstances->kernel);
    put_text(file, "peer", circumstances->peer);
    put_text(file, "interface", circumstances->interface);
    put_text(file, "path", circumstances->path);
    put_text(file, "congestion_control", circumstances->congestion_control);
    fprintf(file, "\"cores\": %u, \"mtu\": %u, \"rounds\": %u,\n\"experiments\": [",
            circumstances->cores, circumstances->mtu, results->rounds);
    for (size_t i = 0; i < results->experiment_count; i++) {
        const struct experiment *experiment = &results->experiments[i];
        fprintf(file, "%s\n {", i ? "," : "");
        put_text(file, "name", experiment->name);
        put_text(file, "title", experiment->title);
        fputs("\"cases\": [", file);
        for (size_t next = 0; next < experiment->case_count; next++) {
            fputs(next ? "," : "", file);
            put_case(file, experiment, &experiment->cases[next], results->rounds);
        }
        fputs("]}", file);
    }
    fputs("]}\n", file);
}
