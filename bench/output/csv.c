/* A row for each metric and each ratio of a case, or one row for a case that has none. */
#include "output/files.h"
#include "output/quoting.h"

struct row {
    const struct circumstances *circumstances;
    const struct experiment *experiment;
    const struct bench_case *one;
};

static void put_text(FILE *file, const char *text)
{
    fputc(',', file);
    quote_for_csv(file, text);
}

static void put_row(FILE *file, const struct row *row, enum metric metric, const char *baseline,
                    struct summary summary)
{
    const struct job *job = &row->one->job;
    const char *const texts[] = {
        row->circumstances->host,
        row->circumstances->peer,
        row->circumstances->interface,
        row->experiment->name,
        row->one->name,
        transport_names[job->transport],
        job->settings[SET_BACKEND],
        operation_names[job->operation],
    };
    fprintf(file, "%d", FORMAT_VERSION);
    for (size_t i = 0; i < COUNT(texts); i++)
        put_text(file, texts[i]);
    fprintf(file, ",%u,%u", job->size, row->one->x);
    put_text(file, status_name(row->one->status));
    put_text(file, row->one->why.text);
    if (summary.count == 0) {
        fputs(",,,,,,,0\n", file);
        return;
    }
    put_text(file, metric_names[metric].key);
    put_text(file, baseline);
    put_text(file, baseline[0] ? "ratio" : metric_names[metric].unit);
    fprintf(file, ",%.6g,%.6g,%.6g,%zu\n", summary.median, summary.least, summary.most,
            summary.count);
}

static void put_case(FILE *file, const struct row *row)
{
    if (row->one->status != STATUS_OK)
        put_row(file, row, METRIC_NONE, "", (struct summary){0});
    for (enum metric metric = METRIC_NONE + 1; metric < METRIC_COUNT; metric++) {
        const struct summary summary = summarise_metric(row->one, metric);
        if (summary.count > 0)
            put_row(file, row, metric, "", summary);
    }
    for (size_t i = 0; row->experiment->comparisons[i].heading; i++) {
        const struct summary ratio = summarise_ratio(row->experiment, row->one, i);
        if (ratio.count > 0)
            put_row(file, row, row->experiment->comparisons[i].metric, row->one->baselines[i],
                    ratio);
    }
}

void write_csv(FILE *file, const struct results *results)
{
    fputs("format_version,host,peer,interface,experiment,case,transport,backend,operation,size,x,"
          "status,reason,metric,relative_to,unit,median,min,max,rounds\n",
          file);
    for (size_t i = 0; i < results->experiment_count; i++) {
        const struct experiment *experiment = &results->experiments[i];
        for (size_t next = 0; next < experiment->case_count; next++)
            put_case(file,
                     &(struct row){&results->circumstances, experiment, &experiment->cases[next]});
    }
}
