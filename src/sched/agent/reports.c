#include "sched/agent/reports.h"

#include "sched/agent/clients.h"
#include "sched/agent/members.h"
#include "sched/agent/output.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REPORT_PAUSE (AV_SECOND / 2)

static void report(struct agent *agent, struct job *job, av_time now);

static bool is_own(const struct agent *agent, const struct job_record *record)
{
    return strcmp(record->home, own_address(agent)) == 0;
}

static void end_report(struct agent *agent, void *context, enum verdict verdict,
                       struct field_reader *reply)
{
    (void)reply;
    struct job_record *told = context;
    struct job *job = find_job(agent, told->id);
    if (job) {
        job->is_being_reported = false;
        job->report_due = verdict == VERDICT_DONE ? 0 : av_clock() + REPORT_PAUSE;
    }
    if (job && verdict == VERDICT_DONE) {
        job->facts.is_news_to_home = false;
        job->facts.owes_report = is_later_record(&job->facts.record, told);
        save_job(agent, job);
        report(agent, job, av_clock());
    }
    free(told);
}

static void report(struct agent *agent, struct job *job, av_time now)
{
    const struct job_record *record = &job->facts.record;
    if (!job->facts.owes_report || job->is_being_reported || job->report_due > now)
        return;
    const char *node = is_own(agent, record) ? next_reachable_node(agent) : record->home;
    if (!node || !is_reachable(agent, node))
        return;
    job->is_being_reported = true;
    struct job_record *told = allocate(1, sizeof *told);
    *told = *record;
    struct field_writer fields = {0};
    put_record(&fields, record);
    call_node(agent, node, ASK_REPORT, &fields, end_report, told);
}

void announce_job(struct agent *agent, struct job *job)
{
    struct job_record *record = &job->facts.record;
    record->serial++;
    job->facts.owes_report =
        !is_own(agent, record) || !job_is_over(record) || agent->members.count > 1;
    save_job(agent, job);
    report(agent, job, av_clock());
    wake_readers(agent, job->facts.record.id);
}

void serve_report(struct client *client, struct field_reader *request)
{
    struct job_record record;
    take_record(request, &record);
    if (client_is_garbled(client, request))
        return;
    agent_learn_job(client->agent, &record);
    client_reply(client, VERDICT_DONE, NULL);
}

static void end_inquiry(struct agent *agent, void *context, enum verdict verdict,
                        struct field_reader *reply)
{
    struct job_record *asked = context;
    struct job_record told;
    struct job *job = find_job(agent, asked->id);
    if (verdict == VERDICT_DONE || verdict == VERDICT_ELSEWHERE) {
        take_record(reply, &told);
        if (!reply->is_bad)
            agent_learn_job(agent, &told);
    } else if (job && verdict != VERDICT_UNKNOWN) {
        job->asked_incarnation = 0;
    } else if (job && !is_later_record(&job->facts.record, asked)) {
        /* The serial stays, so the node's next word holds if it finds its folder again. */
        job->facts.record.state = JOB_LOST;
        snprintf(job->facts.record.last_error, JOB_TEXT_SIZE, "its node has lost its state folder");
        save_job(agent, job);
    }
    free(asked);
}

/* An agent that has started with an empty folder would never report. So each is asked once. */
static void inquire(struct agent *agent, struct job *job)
{
    const struct job_record *record = &job->facts.record;
    if (job_is_over(record) || job->path || record->serial == 0 ||
        (!is_own(agent, record) && strcmp(record->home, record->node) != 0))
        return;
    const struct member_card *card = catalog_find(&agent->members, record->node);
    if (!card || card->silent_since || card->incarnation == job->asked_incarnation)
        return;
    job->asked_incarnation = card->incarnation;
    struct job_record *asked = allocate(1, sizeof *asked);
    *asked = *record;
    struct field_writer fields = {0};
    put_text(&fields, record->id);
    call_node(agent, record->node, ASK_FIND, &fields, end_inquiry, asked);
}

void serve_give_up(struct client *client, struct field_reader *request)
{
    const struct job *job = find_job(client->agent, take_text(request, JOB_ID_SIZE));
    const char *node = take_text(request, MESH_NODE_SIZE);
    if (client_is_garbled(client, request))
        return;
    if (!job || job->path || job_is_over(&job->facts.record) ||
        strcmp(job->facts.record.node, node) != 0) {
        client_reply(client, VERDICT_UNKNOWN, NULL);
        return;
    }
    /* The serial stays, so the node's next word holds if it comes back. */
    struct job_facts facts = job->facts;
    facts.is_cancelled = true;
    facts.record.state = JOB_LOST;
    snprintf(facts.record.last_error, JOB_TEXT_SIZE,
             "it was given up while its node was unreachable");
    const int error = commit_job(client->agent, &facts);
    if (error)
        client_refuse(client, "can't write to %s: %s", client->agent->folder, strerror(-error));
    else
        client_reply(client, VERDICT_DONE, NULL);
}

static void end_pursuit(struct agent *agent, void *id, enum verdict verdict,
                        struct field_reader *reply)
{
    bool is_over = verdict == VERDICT_UNKNOWN;
    if (verdict == VERDICT_DONE || verdict == VERDICT_ELSEWHERE) {
        struct job_record told;
        take_record(reply, &told);
        is_over = !reply->is_bad && job_is_over(&told);
        if (!reply->is_bad)
            agent_learn_job(agent, &told);
    }
    struct job *job = find_job(agent, id);
    if (job)
        job->pursuit_due = av_clock() + REPORT_PAUSE;
    if (job && is_over && !job->path) {
        job->facts.is_cancelled = false;
        save_job(agent, job);
    }
    free(id);
}

/* A job that was given up is cancelled if its node comes back. */
static void pursue(struct agent *agent, struct job *job, av_time now)
{
    const struct job_record *record = &job->facts.record;
    if (!job->facts.is_cancelled || job->path || job->pursuit_due > now ||
        !is_reachable(agent, record->node))
        return;
    job->pursuit_due = AV_NEVER;
    struct field_writer fields = {0};
    put_text(&fields, record->id);
    call_node(agent, record->node, ASK_CANCEL, &fields, end_pursuit, format_text("%s", record->id));
}

void reports_tick(struct agent *agent, av_time now)
{
    for (size_t i = 0; i < agent->jobs.count; i++) {
        report(agent, agent->jobs.items[i], now);
        inquire(agent, agent->jobs.items[i]);
        pursue(agent, agent->jobs.items[i], now);
    }
}
