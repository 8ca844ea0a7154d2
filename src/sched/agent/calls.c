#include "sched/agent/calls.h"

#include "tool/arrays.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The mesh notices a silent node sooner. This is for an agent that is stopped or stuck. */
#define PATIENCE (15 * AV_SECOND)
#define PATIENCE_FOR_PING (3 * AV_SECOND)
/* For a question to a node that is known to be away. */
#define PATIENCE_FOR_LOOK AV_SECOND

struct call {
    struct av_list link;
    uint64_t number;
    char node[MESH_NODE_SIZE];
    av_time deadline;
    int send_error;
    bool is_undelivered;
    call_ending *end;
    void *context;
};

static av_time patience_for(const struct agent *agent, const char *node, enum operation operation)
{
    if (operation == ASK_PING)
        return PATIENCE_FOR_PING;
    const struct member_card *card = catalog_find(&agent->members, node);
    return operation == ASK_FIND && card && card->silent_since ? PATIENCE_FOR_LOOK : PATIENCE;
}

void call_node(struct agent *agent, const char *node, enum operation operation,
               struct field_writer *fields, call_ending *end, void *context)
{
    struct call *call = allocate(1, sizeof *call);
    *call = (struct call){.number = ++agent->last_call, .end = end, .context = context};
    snprintf(call->node, sizeof call->node, "%s", node);
    av_list_init(&call->link);
    av_list_append(&agent->calls, &call->link);

    struct field_writer request = {0};
    put_u16(&request, PROTOCOL_VERSION);
    put_u64(&request, call->number);
    put_u8(&request, (uint8_t)operation);
    put_raw(&request, fields->bytes, fields->length);
    call->send_error = mesh_send(agent->mesh, node, MESSAGE_REQUEST, request.bytes, request.length);
    call->is_undelivered = call->send_error != 0;
    if (!call->is_undelivered)
        call->deadline = av_clock() + patience_for(agent, node, operation);
    free(request.bytes);
    free(fields->bytes);
}

static void end_call(struct agent *agent, struct call *call, enum verdict verdict,
                     struct field_reader *reply)
{
    av_list_remove(&call->link);
    call->end(agent, call->context, verdict, reply);
    free(call);
}

static void fail_call(struct agent *agent, struct call *call, const char *why)
{
    struct field_writer fields = {0};
    put_text(&fields, call->send_error ? strerror(-call->send_error) : why);
    end_call(agent, call, call->is_undelivered ? VERDICT_UNDELIVERED : VERDICT_UNREACHABLE,
             &(struct field_reader){fields.bytes, fields.length, false});
    free(fields.bytes);
}

/* Every version begins with the same two fields, and has the same refusals. */
static struct call *find_call(const struct agent *agent, const char *node,
                              struct field_reader *reader)
{
    take_u16(reader);
    const uint64_t number = take_u64(reader);
    AV_LIST_EACH (link, &agent->calls) {
        struct call *call = AV_CONTAINER(link, struct call, link);
        if (call->number == number && strcmp(call->node, node) == 0)
            return call;
    }
    return NULL;
}

void calls_take_reply(struct agent *agent, const struct mesh_message *message)
{
    struct field_reader reply = {message->bytes, message->length, false};
    struct call *call = find_call(agent, message->node, &reply);
    const enum verdict verdict = take_u8(&reply);
    if (call && !reply.is_bad && verdict != VERDICT_UNDELIVERED && verdict < VERDICT_ACCEPTED)
        end_call(agent, call, verdict, &reply);
}

void calls_take_back(struct agent *agent, const struct mesh_message *message)
{
    struct call *call = find_call(agent, message->node,
                                  &(struct field_reader){message->bytes, message->length, false});
    if (call)
        call->is_undelivered = true;
}

void calls_lose(struct agent *agent, const char *node, const char *why)
{
    /* An ending may call the node anew. */
    const uint64_t last = agent->last_call;
    AV_LIST_EACH (link, &agent->calls) {
        struct call *call = AV_CONTAINER(link, struct call, link);
        if (call->number <= last && strcmp(call->node, node) == 0)
            fail_call(agent, call, why);
    }
}

void calls_tick(struct agent *agent, av_time now)
{
    const uint64_t last = agent->last_call;
    AV_LIST_EACH (link, &agent->calls) {
        struct call *call = AV_CONTAINER(link, struct call, link);
        if (call->number <= last && call->deadline <= now)
            fail_call(agent, call, "its agent doesn't answer");
    }
}
