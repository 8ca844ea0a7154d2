#include "report/listing.h"

#include "report/efficiency.h"
#include "report/formats.h"
#include "report/phrases.h"
#include "report/rows.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <inttypes.h>
#include <stdlib.h>

struct writer {
    struct listing listing;
    const struct folding *folding;
    av_time interval;
    struct subject subject;
};

/* Takes over the text. */
static void add_line(struct writer *writer, enum line_kind kind, const char *margin, char *text)
{
    struct listing *listing = &writer->listing;
    struct line line = {format_text("%s%s", margin, text), kind, writer->subject};
    free(text);
    make_printable(line.text);
    listing->lines = grow(listing->lines, listing->count, sizeof line);
    listing->lines[listing->count++] = line;
}

static void add_gap(struct writer *writer)
{
    if (writer->listing.count > 0)
        add_line(writer, LINE_PLAIN, "", format_text("%s", ""));
}

static bool is_unfolded(const struct writer *writer)
{
    const struct folding *folding = writer->folding;
    if (!folding)
        return true;
    const bool usually = writer->subject.kind == LINE_JOB || folding->shows_qps;
    for (size_t i = 0; i < folding->turned_count; i++)
        if (is_same_subject(folding->turned[i], writer->subject))
            return !usually;
    return usually;
}

static void add_efficiency(struct table *table, const char *period,
                           const struct efficiency *efficiency)
{
    table_add_row(table);
    table_add_text(table, "", period);
    table_add_figure(table, "Load balance", say_ratio(load_balance(efficiency)).text);
    table_add_figure(table, "Communication efficiency",
                     say_ratio(communication_efficiency(efficiency)).text);
    table_add_figure(table, "Parallel efficiency", say_ratio(parallel_efficiency(efficiency)).text);
}

static void add_table(struct writer *writer, const char *margin, struct table *table)
{
    if (table->row_count > 0)
        add_line(writer, LINE_HEADING, margin, table_heading_line(table));
    for (size_t i = 0; i < table->row_count; i++)
        add_line(writer, LINE_PLAIN, margin, table_line(table, i));
    table_free(table);
}

static void add_efficiencies(struct writer *writer, const struct job *job)
{
    struct table table = {0};
    add_efficiency(&table, "Since start", &job->efficiency);
    if (writer->interval > 0) {
        char period[32];
        snprintf(period, sizeof period, "Last %.20s", say_time((double)writer->interval).text);
        add_efficiency(&table, period, &job->recent_efficiency);
    }
    add_table(writer, "  ", &table);
}

static void add_ranks(struct writer *writer, const struct job *job)
{
    struct table ranks = {0};
    for (size_t i = 0; i < job->rank_count; i++)
        add_running_rank(&ranks, job->ranks[i], writer->interval);
    add_line(writer, LINE_HEADING, "  ", table_heading_line(&ranks));
    for (size_t i = 0; i < job->rank_count; i++) {
        const struct rank *rank = job->ranks[i];
        const size_t count = rank->figures->flow_count;
        writer->subject = (struct subject){LINE_RANK, id_of(rank->figures)};
        const bool shows_qps = is_unfolded(writer);
        const char *mark = shows_qps ? "- " : "+ ";
        add_line(writer, LINE_RANK, writer->folding && count > 0 ? mark : "  ",
                 table_line(&ranks, i));
        struct table links = {0};
        for (size_t j = 0; shows_qps && j < count; j++)
            add_link_row(&links, &rank->links[j], writer->interval);
        add_table(writer, "        ", &links);
    }
    table_free(&ranks);
}

static void add_job(struct writer *writer, const struct job *job)
{
    add_gap(writer);
    writer->subject = (struct subject){LINE_JOB, job->id};
    const bool shows_ranks = is_unfolded(writer);
    char launched[48] = "";
    if ((size_t)job->size > job->rank_count)
        snprintf(launched, sizeof launched, " here, of %" PRId32, job->size);
    const char *mark = shows_ranks ? "- " : "+ ";
    add_line(writer, LINE_JOB, writer->folding ? mark : "",
             format_text("Job %s: %s%s; %s",
                         job->name[0] != '\0' ? job->name : say_number(job->id).text,
                         say_count(job->rank_count, "rank", "ranks").text, launched,
                         timing_phrase(job->timing)));
    if (job->timing != AV_TIMING_NONE)
        add_efficiencies(writer, job);
    if (!shows_ranks)
        return;
    struct table regions = {0};
    for (size_t i = 0; i < job->region_count; i++)
        add_region_row(&regions, &job->regions[i]);
    add_table(writer, "  ", &regions);
    add_ranks(writer, job);
    if (job->flow_count == 0)
        add_line(writer, LINE_PLAIN, "  ", format_text(NO_FLOWS_NOTE));
}

struct listing listing_make(const struct snapshot *snapshot, const struct folding *folding)
{
    struct writer writer = {.folding = folding, .interval = snapshot->interval};
    for (size_t i = 0; i < snapshot->job_count; i++)
        add_job(&writer, &snapshot->jobs[i]);
    writer.subject = (struct subject){0};
    if (snapshot->job_count == 0)
        add_line(&writer, LINE_PLAIN, "", format_text("No jobs of this user are running here."));
    const size_t idle_count = snapshot->process_count - snapshot->rank_count;
    if (idle_count > 0) {
        add_gap(&writer);
        add_line(
            &writer, LINE_PLAIN, "",
            format_text("Not counted: %s yet to make a connection or call MPI_Init.",
                        say_count(idle_count, "process that has", "processes that have").text));
    }
    return writer.listing;
}

void listing_free(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->lines[i].text);
    free(listing->lines);
    *listing = (struct listing){0};
}

void print_jobs_text(FILE *stream, const struct snapshot *snapshot)
{
    struct listing listing = listing_make(snapshot, NULL);
    for (size_t i = 0; i < listing.count; i++)
        fprintf(stream, "%s\n", listing.lines[i].text);
    listing_free(&listing);
}
