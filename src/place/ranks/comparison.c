#include "place/ranks/comparison.h"

#include "tool/ending.h"
#include "tool/table.h"
#include "tool/words.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

/* A model that is further than this from the traced run is not to be trusted. */
#define TOLERATED_ERROR 0.15

enum {
    JSON_VERSION = 1,
    HOSTS_LISTED = 16,
    RUNS_LISTED = 16,
};

static struct words say_seconds(double seconds)
{
    return say_time(seconds * AV_SECOND);
}

static uint32_t hosts_used(const struct problem *problem, const uint32_t *placement)
{
    uint32_t *counts = count_ranks(problem, placement);
    uint32_t used = 0;
    for (uint32_t host = 0; host < problem->host_count; host++)
        used += counts[host] > 0;
    free(counts);
    return used;
}

static void print_candidates(FILE *stream, const struct problem *problem,
                             const struct choice *choice)
{
    struct table table = {0};
    for (enum method method = 0; method < METHODS; method++) {
        const struct candidate *candidate = &choice->candidates[method];
        if (!candidate->placement)
            continue;
        table_add_row(&table);
        table_add_text(&table, "Placement", method_names[method]);
        table_add_figure(&table, "Predicted", say_seconds(candidate->seconds).text);
        table_add_figure(&table, "Gain over block", say("%.2fx", gain_of(choice, candidate)).text);
        table_add_figure(&table, "Hosts",
                         say_number(hosts_used(problem, candidate->placement)).text);
        table_add_figure(&table, "Between hosts", say_bytes(candidate->crossing_bytes).text);
        table_add_text(&table, "", method == choice->chosen ? "chosen" : "");
    }
    table_print(&table, stream);
    table_free(&table);
}

/* As "0-3, 8". */
static void print_ranks_on(FILE *stream, const struct problem *problem, const uint32_t *placement,
                           uint32_t host)
{
    unsigned runs = 0;
    for (uint32_t rank = 0; rank < problem->rank_count && runs <= RUNS_LISTED; rank++) {
        if (placement[rank] != host)
            continue;
        const uint32_t first = rank;
        while (rank + 1 < problem->rank_count && placement[rank + 1] == host)
            rank++;
        fputs(runs > 0 ? ", " : " ", stream);
        if (runs++ == RUNS_LISTED)
            fputs("...", stream);
        else if (rank > first)
            fprintf(stream, "%" PRIu32 "-%" PRIu32, first, rank);
        else
            fprintf(stream, "%" PRIu32, rank);
    }
    fputc('\n', stream);
}

static void print_chosen(FILE *stream, const struct problem *problem, const struct choice *choice)
{
    const uint32_t *placement = choice->candidates[choice->chosen].placement;
    uint32_t *counts = count_ranks(problem, placement);
    uint32_t used = 0;
    fprintf(stream, "\nRanks under %s:\n", method_names[choice->chosen]);
    for (uint32_t host = 0; host < problem->host_count; host++) {
        if (counts[host] > 0 && used++ < HOSTS_LISTED) {
            fprintf(stream, "  %s:", problem->cluster->hosts[host].name);
            print_ranks_on(stream, problem, placement, host);
        }
    }
    if (used > HOSTS_LISTED)
        fprintf(stream, "  and on %s\n",
                say_count(used - HOSTS_LISTED, "more host", "more hosts").text);
    free(counts);
}

void print_comparison(FILE *stream, const struct problem *problem, const struct choice *choice)
{
    fprintf(stream, "The traced run of %s took %s",
            say_count(problem->rank_count, "rank", "ranks").text,
            say_seconds(choice->traced_seconds).text);
    if (choice->traced.placement)
        fprintf(stream, "; replayed where it ran, it takes %s",
                say_seconds(choice->traced.seconds).text);
    if (problem->link_efficiency < 1)
        fprintf(stream, ", once links are given %s of their bandwidth",
                say_percent(problem->link_efficiency).text);
    fputs(".\n", stream);
    if (choice->traced.placement && fabs(choice->traced.seconds - choice->traced_seconds) >
                                        TOLERATED_ERROR * choice->traced_seconds)
        fputs("So these times are rough: the hosts were busy, or are not as their file says.\n",
              stream);
    fputc('\n', stream);
    print_candidates(stream, problem, choice);
    print_chosen(stream, problem, choice);
}

static json_t *candidate_json(const struct problem *problem, const struct choice *choice,
                              const char *method, const struct candidate *candidate)
{
    json_t *hosts = json_array();
    for (uint32_t rank = 0; rank < problem->rank_count; rank++)
        json_array_append_new(
            hosts, json_string(problem->cluster->hosts[candidate->placement[rank]].name));
    return json_pack("{ss sf sf sI so}", "method", method, "predicted_seconds", candidate->seconds,
                     "gain", gain_of(choice, candidate), "crossing_bytes",
                     (json_int_t)fmin(candidate->crossing_bytes, 0x1p62), "hosts", hosts);
}

void print_comparison_json(FILE *stream, const struct problem *problem, const struct choice *choice)
{
    json_t *candidates = json_array();
    for (enum method method = 0; method < METHODS; method++)
        if (choice->candidates[method].placement)
            json_array_append_new(candidates, candidate_json(problem, choice, method_names[method],
                                                             &choice->candidates[method]));
    json_t *all = json_pack(
        "{si ss sf sI sf sf so so}", "version", JSON_VERSION, "chosen",
        method_names[choice->chosen], "makespan", choice->candidates[choice->chosen].seconds,
        "ranks", (json_int_t)problem->rank_count, "traced_seconds", choice->traced_seconds,
        "link_efficiency", problem->link_efficiency, "traced",
        choice->traced.placement ? candidate_json(problem, choice, "traced", &choice->traced)
                                 : json_null(),
        "candidates", candidates);
    if (!all)
        die(EXIT_OWN_ERROR, "out of memory");
    json_dumpf(all, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    fputc('\n', stream);
    json_decref(all);
}
