#include "output/tables.h"

#include "output/grid.h"

#include <anyverbs/anyverbs.h>
#include <string.h>

enum {
    MAX_SWEEP_COLUMNS = 12, /* with more, the sizes go down the page */
    NO_COMPARISON = MAX_COMPARISONS,
};

/* A metric, or a comparison. */
struct quantity {
    enum metric metric;
    size_t comparison;
};

void print_circumstances(FILE *file, const struct results *results)
{
    const struct circumstances *at = &results->circumstances;
    char line[2 * REASON_SIZE];
    SET_TEXT(line, "anyverbs %s on %s (Linux %s, %u cores)%s%s: %s, %s, MTU %u", anyverbs_version(),
             at->host, at->kernel, at->cores, at->peer[0] ? " with " : "", at->peer, at->path,
             at->interface, at->mtu);
    make_printable(line);
    fprintf(file,
            "%s\nFigures are medians of %u round%s. \"/ NAME\" is the median of each round's "
            "figure over that of NAME.\n",
            line, results->rounds, results->rounds == 1 ? "" : "s");
}

static struct summary summarise_quantity(const struct experiment *experiment,
                                         const struct bench_case *one, struct quantity quantity)
{
    return quantity.comparison == NO_COMPARISON
               ? summarise_metric(one, quantity.metric)
               : summarise_ratio(experiment, one, quantity.comparison);
}

/* In any case, or in any of those with that name. */
static bool has_values(const struct experiment *experiment, const char *name,
                       struct quantity quantity)
{
    for (size_t i = 0; i < experiment->case_count; i++) {
        const struct bench_case *one = &experiment->cases[i];
        if ((!name || strcmp(one->name, name) == 0) &&
            summarise_quantity(experiment, one, quantity).count > 0)
            return true;
    }
    return false;
}

static size_t list_quantities(const struct experiment *experiment, struct quantity *quantities)
{
    size_t count = 0;
    for (const enum metric *metric = experiment->shown; *metric; metric++) {
        quantities[count] = (struct quantity){*metric, NO_COMPARISON};
        count += has_values(experiment, NULL, quantities[count]);
    }
    for (size_t i = 0; experiment->comparisons[i].heading; i++) {
        quantities[count] = (struct quantity){experiment->comparisons[i].metric, i};
        count += has_values(experiment, NULL, quantities[count]);
    }
    return count;
}

static void put_value(struct grid *grid, const struct experiment *experiment,
                      const struct bench_case *one, struct quantity quantity)
{
    if (!one || one->status != STATUS_OK) {
        grid_put(grid, "%s", one && one->status >= STATUS_FAILED ? "FAILED" : "-");
        return;
    }
    const double value = summarise_quantity(experiment, one, quantity).median;
    if (quantity.metric == THREADS || quantity.metric == DESCRIPTORS)
        grid_put(grid, "%.0f", value);
    else
        grid_put(grid, "%s", format_value(value).text);
}

static void print_list(FILE *file, const struct experiment *experiment,
                       const struct quantity *quantities, size_t count)
{
    struct grid grid = {.columns = 2 + count};
    grid_put(&grid, "%s", "");
    grid_put(&grid, "size");
    for (size_t i = 0; i < count; i++)
        grid_put(&grid, "%s", metric_names[quantities[i].metric].heading);
    grid_put(&grid, "%s", "");
    grid_put(&grid, "bytes");
    for (size_t i = 0; i < count; i++) {
        if (quantities[i].comparison == NO_COMPARISON)
            grid_put(&grid, "%s", metric_names[quantities[i].metric].unit);
        else
            grid_put(&grid, "/ %s", experiment->comparisons[quantities[i].comparison].heading);
    }
    for (size_t next = 0; next < experiment->case_count; next++) {
        const struct bench_case *one = &experiment->cases[next];
        if (one->status == STATUS_SKIPPED || one->status == STATUS_PENDING)
            continue;
        grid_put(&grid, "%s", one->name);
        grid_put(&grid, "%s", format_size(one->job.size).text);
        for (size_t i = 0; i < count; i++)
            put_value(&grid, experiment, one, quantities[i]);
    }
    grid_print(&grid, file, false);
}

static void put_series(struct grid *grid, const struct experiment *experiment, const char *name,
                       struct quantity quantity)
{
    grid_put(grid, "%s", name);
    for (size_t i = 0; i < experiment->case_count; i++) {
        const struct bench_case *column = &experiment->cases[i];
        if (starts_column(experiment, column))
            put_value(grid, experiment, find_case(experiment, name, column->x), quantity);
    }
}

static void print_sweep(FILE *file, const struct experiment *experiment, struct quantity quantity)
{
    const struct metric_names *names = &metric_names[quantity.metric];
    if (quantity.comparison == NO_COMPARISON)
        fprintf(file, "\n  %s, %s\n", names->description, names->unit);
    else
        fprintf(file, "\n  %s / %s\n", names->description,
                experiment->comparisons[quantity.comparison].heading);

    const struct bench_case *const end = experiment->cases + experiment->case_count;
    struct grid grid = {.columns = 1};
    for (const struct bench_case *one = experiment->cases; one < end; one++)
        grid.columns += starts_column(experiment, one);
    grid_put(&grid, "%s", experiment->axis);
    for (const struct bench_case *one = experiment->cases; one < end; one++) {
        if (starts_column(experiment, one))
            grid_put(&grid, "%s", format_size(one->x).text);
    }
    for (const struct bench_case *one = next_series(experiment, NULL); one;
         one = next_series(experiment, one)) {
        if (has_values(experiment, one->name, quantity))
            put_series(&grid, experiment, one->name, quantity);
    }
    grid_print(&grid, file, grid.columns > MAX_SWEEP_COLUMNS);
}

static bool has_same_trouble(const struct bench_case *one, const struct bench_case *other)
{
    return one->status == other->status && strcmp(one->family, other->family) == 0 &&
           strcmp(one->why.text, other->why.text) == 0;
}

/* A line for each reason in each family. */
static void print_troubles(FILE *file, const struct experiment *experiment)
{
    for (size_t i = 0; i < experiment->case_count; i++) {
        const struct bench_case *one = &experiment->cases[i];
        if (one->status <= STATUS_OK)
            continue;
        size_t first = i;
        size_t alike = 0;
        for (size_t other = 0; other < experiment->case_count; other++) {
            if (has_same_trouble(one, &experiment->cases[other]) && alike++ == 0)
                first = other;
        }
        if (first != i)
            continue;
        fprintf(file, "  %s: ", status_name(one->status));
        if (one->status == STATUS_SKIPPED)
            fputs(one->family, file);
        else
            fprintf(file, "%s at %s", one->name, format_size(one->x).text);
        if (one->status != STATUS_SKIPPED && alike > 1)
            fprintf(file, ", and %zu more", alike - 1);
        fprintf(file, ": %s\n", one->why.text);
    }
}

void print_experiment(FILE *file, const struct experiment *experiment)
{
    fprintf(file, "\n== %s: %s\n", experiment->name, experiment->title);
    struct quantity quantities[MAX_SHOWN_METRICS + MAX_COMPARISONS];
    const size_t count = list_quantities(experiment, quantities);
    if (experiment->case_count == 0)
        fputs("  skipped: the options leave it no case\n", file);
    if (!experiment->axis && count > 0)
        print_list(file, experiment, quantities, count);
    /* A table for each ratio would be too many, so a sweep shows those of its first rival. */
    const char *rival = NULL;
    for (size_t i = 0; experiment->axis && i < count; i++) {
        const char *heading = experiment->comparisons[quantities[i].comparison].heading;
        rival = rival ? rival : heading;
        if (!heading || strcmp(heading, rival) == 0)
            print_sweep(file, experiment, quantities[i]);
    }
    print_troubles(file, experiment);
    fflush(file);
}
