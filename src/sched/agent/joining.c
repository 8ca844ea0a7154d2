#include "sched/agent/joining.h"

#include "sched/agent/members.h"
#include "sched/mesh/address.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEY "join"
#define FIRST_PAUSE (50 * AV_MILLISECOND)
#define LONGEST_PAUSE AV_SECOND
#define TIME_TO_JOIN AV_SECOND

struct joining {
    struct agent *agent;
    char *host;
    av_time due, pause;
    av_time commands_wait_until;
    char reported[REASON_SIZE];
    /* The lookup's. */
    bool is_resolved;
    char node[MESH_NODE_SIZE];
    char why[REASON_SIZE];
};

static void fail(struct joining *joining, const char *why)
{
    if (strcmp(why, joining->reported) != 0)
        remark("can't join %s yet, and will keep trying: %s", joining->host, why);
    snprintf(joining->reported, sizeof joining->reported, "%s", why);
    joining->due = av_clock() + joining->pause;
    joining->pause = joining->pause < LONGEST_PAUSE / 2 ? 2 * joining->pause : LONGEST_PAUSE;
}

static void end_call(struct agent *agent, void *joining, enum verdict verdict,
                     struct field_reader *reply)
{
    if (verdict != VERDICT_DONE) {
        fail(joining, take_text(reply, REASON_SIZE));
    } else if (!take_sync(agent, reply)) {
        fail(joining, "its reply is malformed");
    } else {
        remark("joined %s", agent->joining->host);
        agent->joining->commands_wait_until = 0;
        members_tick(agent, av_clock());
    }
}

static void look_up(void *task)
{
    struct joining *joining = task;
    joining->is_resolved =
        mesh_resolve(joining->host, joining->node, joining->why, sizeof joining->why);
}

static bool is_this_node(const struct agent *agent, const char *node)
{
    return strcmp(node, own_address(agent)) == 0 ||
           (node_is_loopback(node) && strcmp(agent->device->interface_name, "lo") != 0);
}

static void call(void *task)
{
    struct joining *joining = task;
    if (!joining->is_resolved)
        fail(joining, joining->why);
    else if (!is_this_node(joining->agent, joining->node))
        call_sync(joining->agent, joining->node, end_call, joining);
    else
        joining->commands_wait_until = 0;
}

bool is_about_to_join(const struct agent *agent)
{
    return agent->joining && agent->joining->commands_wait_until > av_clock();
}

void joining_tick(struct agent *agent, av_time now)
{
    if (!agent->joining || agent->joining->due > now)
        return;
    agent->joining->due = AV_NEVER;
    agent_run_aside(agent, look_up, call, agent->joining);
}

void joining_open(struct agent *agent, const char *host, uint16_t port)
{
    struct field_reader saved = journal_get(agent->journal, KEY);
    if (host) {
        struct field_writer fields = {0};
        put_text(&fields, host);
        put_u16(&fields, port);
        journal_put(agent->journal, KEY, &fields);
        free(fields.bytes);
    } else {
        host = take_text(&saved, REASON_SIZE);
        port = take_u16(&saved);
    }
    if (host[0] == '\0' || strcmp(host, agent->self->card.name) == 0)
        return;
    agent->joining = allocate(1, sizeof *agent->joining);
    *agent->joining = (struct joining){.agent = agent, .pause = FIRST_PAUSE};
    if (agent->members.count == 1)
        agent->joining->commands_wait_until = av_clock() + TIME_TO_JOIN;
    agent->joining->host = !port               ? format_text("%s", host)
                           : strchr(host, ':') ? format_text("[%s]:%u", host, port)
                                               : format_text("%s:%u", host, port);
}
