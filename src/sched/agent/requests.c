#include "sched/agent/requests.h"

#include "sched/agent/balance.h"
#include "sched/agent/clients.h"
#include "sched/agent/hosting.h"
#include "sched/agent/members.h"
#include "sched/agent/output.h"
#include "sched/agent/policies.h"
#include "sched/agent/reports.h"
#include "sched/agent/starts.h"
#include "sched/keeper/keeper.h"
#include "sched/moves/moves.h"
#include "tool/arrays.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void put_view(struct field_writer *fields, struct agent *agent, const struct member *member)
{
    struct node_view view = {.card = member->card};
    balance_describe(agent, &view);
    if (member == agent->self) {
        struct keeper_why why = {0};
        snprintf(view.policy, sizeof view.policy, "%s", policy_name(engine_policy(agent->engine)));
        const int error = keeper_can_move(&why);
        view.criu = error == -EINPROGRESS ? CRIU_UNKNOWN : error ? CRIU_FAILS : CRIU_WORKS;
        snprintf(view.why_not, sizeof view.why_not, "%s", error ? why.text : "");
    }
    put_node_view(fields, &view);
}

static void serve_describe(struct client *client, struct field_reader *request)
{
    (void)request;
    struct field_writer fields = {0};
    put_view(&fields, client->agent, client->agent->self);
    client_reply(client, VERDICT_DONE, &fields);
}

static void serve_nodes(struct client *client, struct field_reader *request)
{
    (void)request;
    struct agent *agent = client->agent;
    struct field_writer fields = {0};
    put_view(&fields, agent, agent->self);
    for (size_t i = 0; i < agent->members.count; i++)
        if (agent->members.items[i] != agent->self)
            put_view(&fields, agent, agent->members.items[i]);
    client_reply(client, VERDICT_DONE, &fields);
}

static void serve_jobs(struct client *client, struct field_reader *request)
{
    const struct catalog *jobs = &client->agent->jobs;
    const char *last = take_text(request, JOB_ID_SIZE);
    if (client_is_garbled(client, request))
        return;
    struct field_writer fields = {0};
    const size_t first = catalog_place(jobs, last) + (catalog_find(jobs, last) != NULL);
    for (size_t i = first; i < jobs->count && i < first + RECORDS_IN_A_PAGE; i++) {
        catch_up_with_job(client->agent, jobs->items[i]);
        put_record(&fields, jobs->items[i]);
    }
    client_reply(client, VERDICT_DONE, &fields);
}

struct job *job_here_or_reply(struct client *client, const char *id)
{
    struct job *job = find_job(client->agent, id);
    if (job && strcmp(job->facts.record.node, own_address(client->agent)) == 0)
        return job;
    if (job)
        client_reply_record(client, VERDICT_ELSEWHERE, &job->facts.record);
    else
        client_reply(client, VERDICT_UNKNOWN, NULL);
    return NULL;
}

static void serve_about_job(struct client *client, enum operation operation,
                            struct field_reader *request)
{
    const char *id = take_text(request, JOB_ID_SIZE);
    struct job *job = client_is_garbled(client, request) ? NULL : job_here_or_reply(client, id);
    if (!job)
        return;
    catch_up_with_job(client->agent, job);
    if (operation == ASK_CANCEL)
        cancel_job(client->agent, job);
    else if (operation != ASK_FIND)
        suspend_job(job, operation == ASK_SUSPEND);
    client_reply_record(client, VERDICT_DONE, &job->facts.record);
}

static void take_and_learn(struct agent *agent, struct field_reader *request, char id[JOB_ID_SIZE])
{
    struct job_record record;
    take_record(request, &record);
    memcpy(id, record.id, sizeof record.id);
    if (!request->is_bad)
        agent_learn_job(agent, &record);
}

static void serve_migrate(struct client *client, struct field_reader *request)
{
    const char *node = take_text(request, MESH_NODE_SIZE);
    char id[JOB_ID_SIZE];
    take_and_learn(client->agent, request, id);
    request->is_bad |= !mesh_is_node(node);
    if (!client_is_garbled(client, request))
        moves_migrate(client->agent->moves, client, id, node);
}

static void serve_checkpoint(struct client *client, struct field_reader *request)
{
    char(*ids)[JOB_ID_SIZE] = allocate(MOST_CHECKPOINTED_JOBS, sizeof *ids);
    const char *list[MOST_CHECKPOINTED_JOBS];
    struct checkpoint_order order = {.ids = list, .path = take_text(request, PATH_MAX)};
    order.stops = take_u8(request);
    for (; request->left > 0 && !request->is_bad && order.count < COUNT(list); order.count++) {
        take_and_learn(client->agent, request, ids[order.count]);
        list[order.count] = ids[order.count];
    }
    request->is_bad |= order.count == 0 || request->left > 0 || client->file < 0;
    if (!client_is_garbled(client, request))
        moves_checkpoint(client->agent->moves, client, &order);
    free(ids);
}

static void serve_restore(struct client *client, struct field_reader *request)
{
    struct restore_order order = {.path = take_text(request, PATH_MAX)};
    const char *node = take_text(request, MESH_NODE_SIZE);
    order.node = node[0] ? node : NULL;
    order.is_forced = take_u8(request);
    request->is_bad |= (order.node && !mesh_is_node(node)) || client->file < 0;
    if (!client_is_garbled(client, request))
        moves_restore(client->agent->moves, client, &order);
}

static void serve_ping(struct client *client, struct field_reader *request)
{
    (void)request;
    client_reply(client, VERDICT_DONE, NULL);
}

void carry_out(struct client *client, enum operation operation, struct field_reader *request)
{
    static void (*const servers[])(struct client *, struct field_reader *) = {
        [ASK_NODES] = serve_nodes,
        [ASK_SUBMIT] = serve_submit,
        [ASK_MIGRATE] = serve_migrate,
        [ASK_CHECKPOINT] = serve_checkpoint,
        [ASK_RESTORE] = serve_restore,
        [ASK_DESCRIBE] = serve_describe,
        [ASK_JOBS] = serve_jobs,
        [ASK_GET_POLICY] = serve_get_policy,
        [ASK_CHECK_POLICY] = serve_check_policy,
        [ASK_SET_POLICY] = serve_set_policy,
        [ASK_GIVE_UP] = serve_give_up,
        [ASK_OUTPUT] = serve_output,
        [ASK_PING] = serve_ping,
        [ASK_START] = serve_start,
        [ASK_REPORT] = serve_report,
        [ASK_SYNC] = serve_sync,
    };
    if (operation >= ASK_FIND && operation <= ASK_RESUME)
        serve_about_job(client, operation, request);
    else if (operation < COUNT(servers) && servers[operation])
        servers[operation](client, request);
    else
        client_refuse(client, "the agent at %s is of a release that can't do this",
                      own_address(client->agent));
}
