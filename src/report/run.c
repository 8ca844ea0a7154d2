#include "report/run.h"

#include "report/efficiency.h"
#include "report/phrases.h"
#include "report/spans.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_RANGES_NAMED = 12
};

struct ranges_text {
    char text[MOST_RANGES_NAMED * 48];
};

static void add_range(struct rank_range **ranges, size_t *count, int64_t first, int64_t last)
{
    if (first > last)
        return;
    if (*count > 0 && (*ranges)[*count - 1].last + 1 == first) {
        (*ranges)[*count - 1].last = last;
        return;
    }
    *ranges = grow(*ranges, *count, sizeof **ranges);
    (*ranges)[(*count)++] = (struct rank_range){first, last};
}

/* "rank 1", or "ranks 1, 4-7". */
static struct ranges_text say_ranges(const struct rank_range *ranges, size_t count)
{
    struct ranges_text result;
    char *end = stpcpy(result.text, count == 1 && ranges->first == ranges->last ? "rank" : "ranks");
    for (size_t i = 0; i < count && i < MOST_RANGES_NAMED; i++) {
        end += sprintf(end, "%s %" PRId64, i > 0 ? "," : "", ranges[i].first);
        if (ranges[i].last > ranges[i].first)
            end += sprintf(end, "-%" PRId64, ranges[i].last);
    }
    if (count > MOST_RANGES_NAMED)
        stpcpy(end, " and more");
    return result;
}

static void note_missing(struct run *run)
{
    const struct job *job = run->job;
    int64_t next = 0;
    for (size_t i = 0; i < job->rank_count && job->ranks[i]->number < job->size; i++) {
        add_range(&run->missing, &run->missing_count, next, job->ranks[i]->number - 1);
        next = job->ranks[i]->number + 1;
    }
    add_range(&run->missing, &run->missing_count, next, (int64_t)job->size - 1);
    if (run->missing_count > 0)
        add_finding(&run->notes, "missing", 0,
                    "Missing: %s of the %" PRId32 " that were launched. The figures cover only "
                    "the others. Are there files on other hosts?",
                    say_ranges(run->missing, run->missing_count).text, job->size);
}

static void note_unfinished(struct run *run)
{
    struct rank_range *ranges = NULL;
    size_t count = 0;
    for (size_t i = 0; i < run->job->rank_count; i++) {
        const struct rank *rank = run->job->ranks[i];
        if (!rank->figures->has_exited)
            add_range(&ranges, &count, rank->number, rank->number);
    }
    if (count > 0)
        add_finding(&run->notes, "unfinished", 0,
                    "Killed or still running: %s. The figures go as far as each had got.",
                    say_ranges(ranges, count).text);
    free(ranges);
}

static void note_idle(struct run *run)
{
    const struct snapshot *snapshot = run->snapshot;
    const struct span span = {run->job->started_at, run->job->taken_at};
    for (size_t i = 0; i < snapshot->process_count; i++) {
        const struct av_figures *process = &snapshot->processes[i];
        run->idle_count += process->elapsed == 0 && (snapshot->job_count <= 1 ||
                                                     gap_between(lifetime_of(process), span) == 0);
    }
    if (run->idle_count > 0)
        add_finding(&run->notes, "not_begun", 0,
                    "Not counted: %s that never got as far as a connection or MPI_Init.",
                    say_count(run->idle_count, "process", "processes").text);
}

static void note_sleepers(struct run *run)
{
    struct rank_range *ranges = NULL;
    size_t count = 0;
    for (size_t i = 0; i < run->job->rank_count; i++) {
        const struct rank *rank = run->job->ranks[i];
        if (mostly_sleeps(rank))
            add_range(&ranges, &count, rank->number, rank->number);
    }
    if (count > 0)
        add_finding(&run->notes, "asleep", 0,
                    "Asleep for most of the time that counts as useful: %s. That may be I/O, or a "
                    "wait that anyverbs can't see, so the efficiencies may flatter the job.",
                    say_ranges(ranges, count).text);
    free(ranges);
}

static void note_methods(struct run *run)
{
    const struct job *job = run->job;
    if (job->timing == AV_TIMING_ESTIMATED)
        add_finding(&run->notes, "estimated", 0,
                    "Waiting is estimated from polls and sleeps. A rank that spins on memory "
                    "counts as useful.");
    if (job->rank_count > 0 && job->flow_count == 0)
        add_finding(&run->notes, "no_flows", 0, NO_FLOWS_NOTE);
    if (job->totals.lacks_retries)
        add_finding(&run->notes, "native", 0, "The retries of real devices are unknown.");
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static size_t count_hosts(const struct job *job)
{
    const char **hosts = allocate(job->rank_count, sizeof *hosts);
    for (size_t i = 0; i < job->rank_count; i++)
        hosts[i] = job->ranks[i]->figures->identity.host;
    sort(hosts, job->rank_count, sizeof *hosts, by_text);
    size_t count = 0;
    for (size_t i = 0; i < job->rank_count; i++)
        count += i == 0 || strcmp(hosts[i - 1], hosts[i]) != 0;
    free(hosts);
    return count;
}

struct run run_make(const struct snapshot *snapshot, size_t number, size_t unread_count)
{
    static const struct job no_job = {.name = ""};
    struct run run = {
        .snapshot = snapshot,
        .job = number > 0 ? &snapshot->jobs[number - 1] : &no_job,
        .number = number,
        .unread_count = unread_count,
    };
    run.host_count = count_hosts(run.job);
    run.limits = find_limits(run.job);
    note_unfinished(&run);
    note_missing(&run);
    if (unread_count > 0)
        add_finding(&run.notes, "unread", 0, "Left out: %s that could not be read.",
                    say_count(unread_count, "file", "files").text);
    note_idle(&run);
    note_sleepers(&run);
    note_methods(&run);
    return run;
}

void run_free(struct run *run)
{
    free(run->missing);
    findings_free(&run->limits);
    findings_free(&run->notes);
}

char *run_title(const struct run *run)
{
    const struct job *job = run->job;
    char *title = job->rank_count == 0
                      ? format_text("No job")
                      : format_text("Job%s%s: %s", job->name[0] != '\0' ? " " : "", job->name,
                                    job->ranks[0]->figures->identity.command);
    make_printable(title);
    return title;
}

char *run_outline(const struct run *run)
{
    const struct job *job = run->job;
    if (job->rank_count == 0)
        return format_text("0 ranks");
    return format_text("%s on %s, for %s from %s; %s",
                       say_count(job->rank_count, "rank", "ranks").text,
                       say_count(run->host_count, "host", "hosts").text,
                       say_time((double)job->efficiency.longest).text,
                       say_date(job->started_at).text, timing_phrase(job->timing));
}
