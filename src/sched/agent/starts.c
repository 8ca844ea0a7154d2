#include "sched/agent/starts.h"

#include "sched/agent/balance.h"
#include "sched/agent/clients.h"
#include "sched/agent/hosting.h"
#include "sched/agent/members.h"
#include "sched/agent/output.h"
#include "sched/agent/reports.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Its value is the launch. */
#define KEY_PREFIX "start/"
#define FIRST_INCARNATION_KEY "first incarnation"
#define PAUSE (AV_SECOND / 4)

enum {
    MOST_PLACES = 8 /* after which it starts here */
};

struct start {
    struct av_list link;
    struct client *client; /* until it has had its reply */
    struct job_record record;
    bool is_pinned;
    bool may_have_arrived;
    int disk_error;
    unsigned places;
    av_time due; /* AV_NEVER during a call */
};

static struct words key_of(const struct start *start)
{
    return say(KEY_PREFIX "%s", start->record.id);
}

static struct start *add_start(struct agent *agent)
{
    struct start *start = allocate(1, sizeof *start);
    av_list_init(&start->link);
    av_list_append(&agent->starts, &start->link);
    return start;
}

static void reply(struct start *start, enum verdict verdict, const char *delay)
{
    if (!start->client)
        return;
    struct field_writer fields = {0};
    put_text(&fields, start->record.id);
    put_text(&fields, delay);
    client_reply(start->client, verdict, &fields);
    if (verdict != VERDICT_ACCEPTED)
        start->client = NULL;
}

static void finish(struct agent *agent, struct start *start)
{
    reply(start, VERDICT_DONE, "");
    journal_erase(agent->journal, key_of(start).text);
    av_list_remove(&start->link);
    free(start);
}

/* The job surely has not started. If its id is out, it stays, as lost. */
static void abandon(struct agent *agent, struct start *start, const char *cause)
{
    char why[JOB_TEXT_SIZE];
    snprintf(why, sizeof why, "can't start the job on %s: %.400s",
             agent_node_name(agent, start->record.node), cause);
    journal_erase(agent->journal, key_of(start).text);
    struct job *job = find_job(agent, start->record.id);
    if (job && start->client) {
        drop_job(agent, job);
    } else if (job) {
        struct job_record *record = &job->facts.record;
        memcpy(record->node, record->home, sizeof record->node);
        memcpy(record->last_error, why, sizeof why);
        record->state = JOB_LOST;
        announce_job(agent, job);
    }
    journal_sync(agent->journal);
    client_refuse(start->client, "%s", why);
    start->client = NULL;
    finish(agent, start);
}

static void place(struct agent *agent, struct start *start)
{
    const char *node = ++start->places > MOST_PLACES ? own_address(agent) : balance_place(agent);
    snprintf(start->record.node, sizeof start->record.node, "%s", node);
}

static void attempt(struct agent *agent, struct start *start);

static void fail(struct agent *agent, struct start *start, struct field_reader *failure)
{
    const char *why = take_text(failure, REASON_SIZE);
    members_lose(agent, start->record.node, why);
    if (start->may_have_arrived) {
        reply(start, VERDICT_DONE, why);
        start->due = av_clock() + PAUSE;
    } else if (start->is_pinned) {
        abandon(agent, start, why);
    } else {
        place(agent, start);
        attempt(agent, start);
    }
}

static void end_start(struct agent *agent, void *context, enum verdict verdict,
                      struct field_reader *reply)
{
    struct start *start = context;
    struct job_record record;
    if (verdict == VERDICT_DONE)
        take_record(reply, &record);
    if (verdict == VERDICT_DONE && !reply->is_bad) {
        agent_learn_job(agent, &record);
        finish(agent, start);
    } else if (verdict == VERDICT_UNKNOWN) {
        abandon(agent, start, take_text(reply, REASON_SIZE));
    } else {
        start->may_have_arrived |= verdict != VERDICT_UNDELIVERED;
        fail(agent, start, reply);
    }
}

static void send_start(struct agent *agent, struct start *start)
{
    const struct field_reader launch = journal_get(agent->journal, key_of(start).text);
    const struct job *job = find_job(agent, start->record.id);
    struct field_writer fields = {0};
    put_record(&fields, &start->record);
    put_u64(&fields, job && start->may_have_arrived ? job->facts.first_asked : UINT64_MAX);
    put_raw(&fields, launch.bytes, launch.left);
    call_node(agent, start->record.node, ASK_START, &fields, end_start, start);
}

static void end_ping(struct agent *agent, void *context, enum verdict verdict,
                     struct field_reader *reply)
{
    struct start *start = context;
    if (start->disk_error)
        abandon(agent, start, say("can't record it: %s", strerror(-start->disk_error)).text);
    else if (verdict == VERDICT_DONE)
        send_start(agent, start);
    else
        fail(agent, start, reply);
}

static void start_here(struct agent *agent, struct start *start)
{
    struct field_reader launch = journal_get(agent->journal, key_of(start).text);
    char why[JOB_TEXT_SIZE];
    if (host_job(agent, &start->record, &launch, why))
        finish(agent, start);
    else
        abandon(agent, start, why);
}

static void attempt(struct agent *agent, struct start *start)
{
    start->due = AV_NEVER;
    if (strcmp(start->record.node, own_address(agent)) == 0) {
        start_here(agent, start);
    } else if (start->may_have_arrived) {
        send_start(agent, start);
    } else {
        /* A start that is sent to a dead node must wait for it. So the node is asked for a sign of
         * life first, which takes no longer than the disk does meanwhile. */
        call_node(agent, start->record.node, ASK_PING, &(struct field_writer){0}, end_ping, start);
        const struct member_card *card = catalog_find(&agent->members, start->record.node);
        start->disk_error =
            commit_job(agent, &(struct job_facts){.record = start->record,
                                                  .first_asked = card ? card->incarnation : 0});
        if (!start->disk_error)
            reply(start, VERDICT_ACCEPTED, "");
    }
}

void serve_submit(struct client *client, struct field_reader *request)
{
    struct agent *agent = client->agent;
    struct job_record record = {0};
    take_text_into(request, record.node, sizeof record.node);
    take_text_into(request, record.command, sizeof record.command);
    request->is_bad |=
        request->left > MOST_LAUNCH_BYTES || (record.node[0] != '\0' && !mesh_is_node(record.node));
    if (client_is_garbled(client, request))
        return;
    if (count_open_jobs(agent) >= MOST_OPEN_JOBS) {
        client_refuse(client, "this node has %d unfinished jobs, the most", MOST_OPEN_JOBS);
        return;
    }
    agent_name_job(agent, &record);
    struct start *start = add_start(agent);
    start->client = client;
    start->record = record;
    start->is_pinned = record.node[0] != '\0';
    if (start->is_pinned)
        engine_count_start(agent->engine, record.node, av_clock());
    else
        place(agent, start);

    struct field_writer launch = {0};
    put_raw(&launch, request->bytes, request->left);
    const int error = journal_put(agent->journal, key_of(start).text, &launch);
    free(launch.bytes);
    if (error)
        abandon(agent, start, say("can't record it: %s", strerror(-error)).text);
    else
        attempt(agent, start);
}

void serve_start(struct client *client, struct field_reader *request)
{
    struct agent *agent = client->agent;
    struct job_record record;
    take_record(request, &record);
    const uint64_t first_asked = take_u64(request);
    request->is_bad |= strcmp(record.node, own_address(agent)) != 0 || record.state != JOB_STARTING;
    if (client_is_garbled(client, request))
        return;
    const bool is_new = !find_job(agent, record.id);
    const bool may_have_run = is_new && first_asked < agent->first_incarnation;
    if (is_new && !may_have_run)
        engine_count_start(agent->engine, record.node, av_clock());
    char why[JOB_TEXT_SIZE] = "it has lost its state folder, and may have run the job before that";
    const struct job *job = may_have_run ? NULL : host_job(agent, &record, request, why);
    if (job) {
        client_reply_record(client, VERDICT_DONE, &job->facts.record);
        return;
    }
    struct field_writer fields = {0};
    put_text(&fields, why);
    client_reply(client, VERDICT_UNKNOWN, &fields);
}

static void load(void *context, const char *key, struct field_reader *value)
{
    (void)value;
    struct agent *agent = context;
    const struct job_record *record = agent_job(agent, key + strlen(KEY_PREFIX));
    if (!record || record->state != JOB_STARTING) {
        journal_erase(agent->journal, key);
        return;
    }
    struct start *start = add_start(agent);
    start->record = *record;
    start->may_have_arrived = true;
}

/* If this is lost, so are the jobs that follow it, and a later one is right. */
static uint64_t find_first_incarnation(struct agent *agent)
{
    struct field_reader saved = journal_get(agent->journal, FIRST_INCARNATION_KEY);
    if (!saved.is_bad)
        return take_u64(&saved);
    struct field_writer fields = {0};
    put_u64(&fields, mesh_incarnation(agent->mesh));
    journal_put(agent->journal, FIRST_INCARNATION_KEY, &fields);
    free(fields.bytes);
    return mesh_incarnation(agent->mesh);
}

void starts_open(struct agent *agent)
{
    agent->first_incarnation = find_first_incarnation(agent);
    journal_each(agent->journal, KEY_PREFIX, load, agent);
}

void starts_tick(struct agent *agent, av_time now)
{
    AV_LIST_EACH (link, &agent->starts) {
        struct start *start = AV_CONTAINER(link, struct start, link);
        if (start->due > now)
            continue;
        const struct job_record *known = agent_job(agent, start->record.id);
        if (!known || job_is_over(known) || is_later_record(known, &start->record))
            finish(agent, start);
        else if (is_reachable(agent, start->record.node))
            attempt(agent, start);
    }
}
