#include "report/findings.h"

#include "report/efficiency.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* From where on a thing is worth a word. */
static const double least_loss = 0.05;
static const double least_run_queue = 0.1;
static const double least_retries = 0.01;
static const double least_region_share = 0.25;
/* These two are more than the file of a rank that still runs can lag. */
static const double least_absence = 0.1;
static const double shortest_absence = 0.25 * AV_SECOND;

struct clause {
    char text[AV_NAME_BYTES + 96];
};

void add_finding(struct findings *findings, const char *kind, double weight, const char *format,
                 ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    make_printable(text);
    findings->items = grow(findings->items, findings->count, sizeof *findings->items);
    findings->items[findings->count++] = (struct finding){kind, format_text("%s", text), weight};
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        free(findings->items[i].text);
    free(findings->items);
    *findings = (struct findings){0};
}

static double lost_to_imbalance(const struct efficiency *efficiency)
{
    return (double)efficiency->most_useful - mean_useful(efficiency);
}

static double lost_to_waiting(const struct efficiency *efficiency)
{
    return (double)(efficiency->longest - efficiency->most_useful);
}

/* Regions may nest, so of those that lose nearly the most, the shortest says most. */
static struct clause blame_region(const struct job *job, double (*lost)(const struct efficiency *))
{
    double most = 0;
    for (size_t i = 0; i < job->region_count; i++)
        if (lost(&job->regions[i].efficiency) > most)
            most = lost(&job->regions[i].efficiency);
    struct clause clause = {""};
    if (most < least_region_share * lost(&job->efficiency))
        return clause;
    for (size_t i = 0; i < job->region_count; i++) {
        const struct region *region = &job->regions[i];
        if (lost(&region->efficiency) >= 0.9 * most)
            snprintf(clause.text, sizeof clause.text, " The region \"%s\" loses %.20s that way.",
                     region->name, say_time(lost(&region->efficiency)).text);
    }
    return clause;
}

static void judge_balance(struct findings *findings, const struct job *job)
{
    const struct efficiency *whole = &job->efficiency;
    if (!(1 - load_balance(whole) >= least_loss))
        return;
    const double lost = lost_to_imbalance(whole);
    if (lost < least_loss * (double)whole->longest)
        return;
    /* As the target of WRITEs and READs does, on a socket of its own. */
    const bool may_wait = job->timing == AV_TIMING_ESTIMATED && mostly_sleeps(whole->busiest);
    add_finding(
        findings, "imbalance", lost / (double)whole->longest,
        "Load imbalance: rank %" PRId64 " has %s of useful time, and rank %" PRId64
        " only %s. With the work spread evenly, the job could end up to %s (%s) sooner.%s%s",
        whole->busiest->number, say_time((double)whole->most_useful).text, whole->idlest->number,
        say_time((double)whole->least_useful).text, say_time(lost).text,
        say_percent(lost / (double)whole->longest).text, blame_region(job, lost_to_imbalance).text,
        may_wait ? " But the busier rank mostly slept, so it may only have been waiting." : "");
}

static void judge_waiting(struct findings *findings, const struct job *job)
{
    const struct efficiency *whole = &job->efficiency;
    const double share = 1 - communication_efficiency(whole);
    if (!(share >= least_loss))
        return;
    const struct av_times *busiest = &whole->busiest->times;
    if (whole->longest - busiest->elapsed > busiest->waiting)
        add_finding(findings, "staggered", share,
                    "Ranks that start late or end early: the busiest, rank %" PRId64
                    ", was measured for only %s of the job's %s.",
                    whole->busiest->number, say_time((double)busiest->elapsed).text,
                    say_time((double)whole->longest).text);
    else
        add_finding(findings, "communication", share,
                    "Waiting for communication: even the busiest rank, %" PRId64
                    ", waits for %s, which is %s of the job's time.%s",
                    whole->busiest->number, say_time((double)busiest->waiting).text,
                    say_percent((double)busiest->waiting / (double)whole->longest).text,
                    blame_region(job, lost_to_waiting).text);
}

static void judge_cores(struct findings *findings, const struct job *job)
{
    const double longest = (double)job->efficiency.longest;
    const struct rank *worst = NULL;
    size_t count = 0;
    for (size_t i = 0; i < job->rank_count; i++) {
        const struct rank *rank = job->ranks[i];
        if (!rank->figures->knows_run_queue ||
            (double)rank->times.run_queue < least_run_queue * longest)
            continue;
        count++;
        if (!worst || rank->times.run_queue > worst->times.run_queue)
            worst = rank;
    }
    if (!worst)
        return;
    const double share = (double)worst->times.run_queue / longest;
    /* It counts twice, since the rank's peers wait for it meanwhile. */
    add_finding(findings, "cores", 2 * share,
                "Too few free cores: %zu of %s stood ready with no core to run on, rank %" PRId64
                " on %s for %s (%s of the job's time). That time counts as useful or waiting, so "
                "the efficiencies may flatter the job.",
                count, say_count(job->rank_count, "rank", "ranks").text, worst->number,
                worst->figures->identity.host, say_time((double)worst->times.run_queue).text,
                say_percent(share).text);
}

/* The calendar alone would take another host's clock for an early end, and the elapsed time alone
 * a late start. */
static double absence_of(const struct job *job, const struct rank *rank)
{
    return rank->figures->has_exited ? 0
                                     : fmin((double)(job->efficiency.longest - rank->times.elapsed),
                                            (double)(job->taken_at - rank->figures->taken_at));
}

static void judge_early_end(struct findings *findings, const struct job *job)
{
    const struct rank *first = job->ranks[0];
    for (size_t i = 1; i < job->rank_count; i++)
        if (absence_of(job, job->ranks[i]) > absence_of(job, first))
            first = job->ranks[i];
    const double absence = absence_of(job, first);
    if (absence < fmax(shortest_absence, least_absence * (double)job->efficiency.longest))
        return;
    /* It comes first, since it may be the cause of all the others. */
    add_finding(findings, "killed", INFINITY,
                "A rank was lost: rank %" PRId64
                " on %s was killed or stopped after %s, and the others went on for %s. Any waiting "
                "or imbalance may come from that.",
                first->number, first->figures->identity.host,
                say_time((double)first->times.elapsed).text, say_time(absence).text);
}

static void judge_troubles(struct findings *findings, const struct job *job)
{
    const struct totals *totals = &job->totals;
    const struct rank *most_errors = job->ranks[0];
    const struct rank *most_retries = job->ranks[0];
    for (size_t i = 1; i < job->rank_count; i++) {
        if (job->ranks[i]->totals.errors > most_errors->totals.errors)
            most_errors = job->ranks[i];
        if (job->ranks[i]->totals.retries > most_retries->totals.retries)
            most_retries = job->ranks[i];
    }
    /* What these cost is unknown, so they follow the losses that were timed. */
    if (totals->errors > 0)
        add_finding(findings, "errors", least_loss / 2,
                    "Errors: %" PRIu64 " in all, and %" PRIu64 " on rank %" PRId64
                    ". Run with --log error to see their causes.",
                    totals->errors, most_errors->totals.errors, most_errors->number);
    if (totals->retries > 0 &&
        (double)totals->retries >= least_retries * (double)totals->sent.messages)
        add_finding(findings, "retries", least_loss / 4,
                    "Retries: %" PRIu64 " for %s, and %" PRIu64 " on rank %" PRId64
                    ". Receives are posted too late, or the network loses frames.",
                    totals->retries, say_count(totals->sent.messages, "message", "messages").text,
                    most_retries->totals.retries, most_retries->number);
}

static int by_weight(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;
    return a->weight != b->weight ? ORDER(b->weight, a->weight) : strcmp(a->kind, b->kind);
}

struct findings find_limits(const struct job *job)
{
    struct findings findings = {0};
    if (job->rank_count == 0) {
        add_finding(&findings, "unknown", 0,
                    "Unknown: no process got as far as a connection or MPI_Init.");
        return findings;
    }
    judge_early_end(&findings, job);
    judge_balance(&findings, job);
    judge_waiting(&findings, job);
    judge_cores(&findings, job);
    judge_troubles(&findings, job);
    if (job->timing == AV_TIMING_NONE)
        add_finding(&findings, "unknown", 0,
                    "Balance and waiting are unknown, since --monitor counts times no waiting. Run "
                    "every rank with --monitor times.");
    if (findings.count == 0)
        add_finding(&findings, "nothing", 0, "Nothing much: %s of the ranks' time is useful.%s",
                    say_percent(parallel_efficiency(&job->efficiency)).text,
                    job->timing == AV_TIMING_ESTIMATED
                        ? " But that includes any wait on memory or on a socket, which the "
                          "estimate can't see."
                        : "");
    sort(findings.items, findings.count, sizeof *findings.items, by_weight);
    return findings;
}
