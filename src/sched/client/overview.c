#include "sched/client/overview.h"

#include "sched/client/trail.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <stdlib.h>
#include <string.h>

static void describe_nodes(struct session *session, const struct nodes *nodes, av_time patience)
{
    struct reply *replies = ask_all(session, nodes, ASK_DESCRIBE, NULL, patience);
    for (size_t i = 0; i < nodes->count; i++) {
        struct node_view *node = &nodes->at[i];
        struct node_view own = {0};
        if (replies[i].verdict == VERDICT_DONE)
            take_node_view(&replies[i].fields, &own);
        if (replies[i].verdict == VERDICT_DONE && !replies[i].fields.is_bad)
            *node = own;
        else
            node->card.silent_since = 1;
        make_printable(node->card.name);
        make_printable(node->card.hostname);
        make_printable(node->policy);
        make_printable(node->why_not);
    }
    replies_free(replies, nodes->count);
}

static void add_job(struct overview *overview, const struct job_record *record, bool is_confirmed)
{
    struct listed_job *job = catalog_find(&overview->jobs, record->id);
    if (!job) {
        job = allocate(1, sizeof *job);
        job->record = *record;
        catalog_add(&overview->jobs, job);
    }
    if (record->epoch > job->record.epoch)
        job->is_confirmed = false;
    if (is_confirmed ? !is_later_record(&job->record, record)
                     : is_later_record(record, &job->record))
        job->record = *record;
    job->is_confirmed |= is_confirmed && record->epoch == job->record.epoch;
}

/* Returns false if the node has stopped answering. */
static bool add_pages(struct session *session, struct overview *overview, const char *node,
                      struct reply *page)
{
    for (;;) {
        struct job_record record = {0};
        size_t count = 0;
        for (; page->verdict == VERDICT_DONE && page->fields.left > 0; count++) {
            take_record(&page->fields, &record);
            require_done(page);
            add_job(overview, &record, strcmp(record.node, node) == 0);
        }
        if (count < RECORDS_IN_A_PAGE)
            return page->verdict == VERDICT_DONE;
        struct field_writer fields = {0};
        put_text(&fields, record.id);
        reply_free(page);
        *page = session_ask(session, node, ASK_JOBS, &fields);
        free(fields.bytes);
    }
}

static void list_jobs(struct session *session, struct overview *overview, av_time patience)
{
    const struct nodes *nodes = &overview->nodes;
    struct field_writer fields = {0};
    put_text(&fields, "");
    struct reply *pages = ask_all(session, nodes, ASK_JOBS, &fields, patience);
    for (size_t i = 0; i < nodes->count; i++)
        if (!add_pages(session, overview, nodes->at[i].card.address, &pages[i]))
            nodes->at[i].card.silent_since = 1;
    replies_free(pages, nodes->count);
    free(fields.bytes);
}

static void list_one_job(struct session *session, struct overview *overview, const char *id)
{
    struct trail trail = trail_of(id);
    struct reply reply = ask_along_trail(session, &trail, ASK_FIND, NULL);
    if (!trail.record.node[0])
        require_done(&reply);
    add_job(overview, &trail.record, reply.verdict == VERDICT_DONE);
    reply_free(&reply);

    struct nodes *nodes = &overview->nodes;
    *nodes = list_nodes(session);
    size_t kept = 0;
    for (size_t i = 0; i < nodes->count; i++)
        if (strcmp(nodes->at[i].card.address, trail.record.node) == 0)
            nodes->at[kept++] = nodes->at[i];
    nodes->count = kept;
}

static const char *state_of(const struct nodes *nodes, const struct listed_job *job)
{
    const struct job_record *record = &job->record;
    bool is_node_up = false;
    for (size_t i = 0; i < nodes->count && !job->is_confirmed; i++)
        is_node_up |=
            strcmp(nodes->at[i].card.address, record->node) == 0 && !nodes->at[i].card.silent_since;
    return job->is_confirmed || is_node_up || job_is_over(record) ? job_state_name(record->state)
                                                                  : "unreachable";
}

static int compare_nodes(const void *one, const void *other)
{
    return strverscmp(((const struct node_view *)one)->card.name,
                      ((const struct node_view *)other)->card.name);
}

struct overview take_overview(struct session *session, const char *id, av_time patience)
{
    struct overview overview = {0};
    if (id)
        list_one_job(session, &overview, id);
    else
        overview.nodes = list_nodes(session);
    describe_nodes(session, &overview.nodes, patience);
    if (!id)
        list_jobs(session, &overview, patience);
    sort(overview.nodes.at, overview.nodes.count, sizeof *overview.nodes.at, compare_nodes);
    for (size_t i = 0; i < overview.jobs.count; i++) {
        struct listed_job *job = overview.jobs.items[i];
        job->state = state_of(&overview.nodes, job);
        make_printable(job->record.command);
        make_printable(job->record.last_error);
    }
    return overview;
}

void overview_free(struct overview *overview)
{
    free(overview->nodes.at);
    catalog_free(&overview->jobs);
}
