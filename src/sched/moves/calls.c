#include "core/system.h"
#include "sched/moves/shared.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    VERSION = 1,
    TYPE_REQUEST = MOVES_FIRST_TYPE,
    TYPE_REPLY,
    /* The mesh may have closed an idle link, and then tells of no loss. */
    TYPE_REMINDER,
};

#define REMINDER_INTERVAL (2 * AV_SECOND)

bool explain(struct keeper_why *why, const char *format, ...)
{
    struct keeper_why made;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    make_printable(made.text);
    *why = made;
    return false;
}

void take_node(struct field_reader *reader, char node[MESH_NODE_SIZE])
{
    take_text_into(reader, node, MESH_NODE_SIZE);
    reader->is_bad |= !mesh_is_node(node);
}

static int send_message(struct moves *moves, const char *node, uint16_t type, uint64_t number,
                        uint8_t code, struct field_writer *rest)
{
    struct field_writer writer = {0};
    put_u16(&writer, VERSION);
    put_u64(&writer, number);
    put_u8(&writer, code);
    if (rest) {
        put_raw(&writer, rest->bytes, rest->length);
        free(rest->bytes);
        *rest = (struct field_writer){0};
    }
    const int error = mesh_send(agent_mesh(moves->agent), node, type, writer.bytes, writer.length);
    free(writer.bytes);
    return error;
}

static void close_call(struct call *call)
{
    struct call **place = &call->moves->calls;
    while (*place != call)
        place = &(*place)->next;
    *place = call->next;
    call->is_open = false;
    task_wake(call->task);
}

static void fail_call(struct call *call, const char *why)
{
    explain(&call->why, "%s: %s", agent_node_name(call->moves->agent, call->node), why);
    close_call(call);
}

void call_end(struct call *call)
{
    if (call->is_open)
        close_call(call);
    free(call->reply);
    *call = (struct call){0};
}

void call_begin(struct moves *moves, struct task *task, struct call *call, const char *node,
                enum verb verb, struct field_writer *arguments)
{
    call_end(call);
    *call = (struct call){.next = moves->calls,
                          .moves = moves,
                          .task = task,
                          .number = ++moves->last_number,
                          .verb = verb,
                          .is_open = true};
    snprintf(call->node, sizeof call->node, "%s", node);
    moves->calls = call;
    const int error =
        send_message(moves, node, TYPE_REQUEST, call->number, (uint8_t)verb, arguments);
    if (error)
        fail_call(call, strerror(-error));
}

bool call_wait(struct call *call, av_time deadline)
{
    av_time reminder = av_clock() + REMINDER_INTERVAL;
    while (call->is_open) {
        const av_time now = av_clock();
        if (now >= deadline) {
            fail_call(call, "it takes too long");
        } else if (now >= reminder) {
            send_message(call->moves, call->node, TYPE_REMINDER, call->number, 0, NULL);
            reminder = now + REMINDER_INTERVAL;
        } else {
            task_wait(call->task, reminder < deadline ? reminder : deadline);
        }
    }
    return call->has_succeeded;
}

void moves_lose(struct moves *moves, const char *node, const char *why)
{
    for (struct call *call = moves->calls, *next; call; call = next) {
        next = call->next;
        if (strcmp(call->node, node) == 0)
            fail_call(call, why);
    }
}

static void send_refusal(struct moves *moves, const char *node, uint64_t number, const char *why)
{
    struct field_writer writer = {0};
    put_text(&writer, why);
    send_message(moves, node, TYPE_REPLY, number, false, &writer);
}

static void free_request(struct request *request)
{
    struct request **place = &request->moves->requests;
    while (*place != request)
        place = &(*place)->next;
    *place = request->next;
    free(request);
}

void request_grant(struct request *request, struct field_writer *results)
{
    send_message(request->moves, request->node, TYPE_REPLY, request->number, true, results);
    free_request(request);
}

void request_refuse(struct request *request, const char *format, ...)
{
    struct keeper_why why;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why.text, sizeof why.text, format, arguments);
    va_end(arguments);
    send_refusal(request->moves, request->node, request->number, why.text);
    free_request(request);
}

bool request_is_sound(struct request *request)
{
    if (!request->arguments.is_bad)
        return true;
    request_refuse(request, "a request of kind %u is malformed", request->verb);
    return false;
}

static void take_reply(struct moves *moves, const char *node, uint64_t number, bool is_granted,
                       struct field_reader *rest)
{
    struct call *call = moves->calls;
    while (call && (call->number != number || strcmp(call->node, node) != 0))
        call = call->next;
    if (!call)
        return;
    if (!is_granted && call->verb == VERB_MIGRATE) {
        /* That refusal names the node at fault itself. */
        explain(&call->why, "%s", take_text(rest, sizeof call->why.text));
        close_call(call);
        return;
    }
    if (!is_granted) {
        fail_call(call, take_text(rest, sizeof call->why.text));
        return;
    }
    call->reply = memcpy(allocate(rest->left + 1, 1), rest->bytes, rest->left);
    call->results = (struct field_reader){.bytes = call->reply, .left = rest->left};
    call->has_succeeded = true;
    close_call(call);
}

static void take_reminder(struct moves *moves, const char *node, uint64_t number)
{
    for (const struct request *request = moves->requests; request; request = request->next)
        if (request->number == number && strcmp(request->node, node) == 0)
            return;
    send_refusal(moves, node, number, "its agent has restarted, or a message was lost");
}

static struct request *take_request(struct moves *moves, const char *node, uint64_t number,
                                    enum verb verb, const struct field_reader *rest)
{
    struct request *const request = allocate(1, sizeof *request + rest->left);
    request->next = moves->requests;
    request->moves = moves;
    snprintf(request->node, sizeof request->node, "%s", node);
    request->number = number;
    request->verb = verb;
    memcpy(request->bytes, rest->bytes, rest->left);
    request->arguments = (struct field_reader){.bytes = request->bytes, .left = rest->left};
    return moves->requests = request;
}

struct request *calls_receive(struct moves *moves, const struct mesh_message *message)
{
    struct field_reader reader = {.bytes = message->bytes, .left = message->length};
    const uint16_t version = take_u16(&reader);
    const uint64_t number = take_u64(&reader);
    const uint8_t code = take_u8(&reader);
    if (reader.is_bad)
        return NULL;
    if (message->type == TYPE_REPLY)
        take_reply(moves, message->node, number, code && version == VERSION, &reader);
    else if (version != VERSION)
        send_refusal(moves, message->node, number, "its agent moves jobs by another protocol");
    else if (message->type == TYPE_REMINDER)
        take_reminder(moves, message->node, number);
    else if (message->type == TYPE_REQUEST)
        return take_request(moves, message->node, number, code, &reader);
    return NULL;
}
