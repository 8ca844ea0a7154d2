#include "sched/agent/clients.h"

#include "sched/agent/calls.h"
#include "sched/agent/door.h"
#include "sched/agent/requests.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void end_client(struct client *client)
{
    av_list_remove(&client->link);
    av_close(&client->file);
    free(client);
}

void client_reply(struct client *client, enum verdict verdict, struct field_writer *fields)
{
    struct field_writer reply = {0};
    put_u16(&reply, PROTOCOL_VERSION);
    put_u64(&reply, client->number);
    put_u8(&reply, (uint8_t)verdict);
    if (fields) {
        put_raw(&reply, fields->bytes, fields->length);
        free(fields->bytes);
    }
    if (client->connection)
        connection_send(client->agent, client->connection, &reply);
    else if (client->node[0]) /* if this fails, the caller's time runs out */
        mesh_send(client->agent->mesh, client->node, MESSAGE_REPLY, reply.bytes, reply.length);
    free(reply.bytes);
    if (verdict != VERDICT_ACCEPTED)
        end_client(client);
}

void client_reply_record(struct client *client, enum verdict verdict,
                         const struct job_record *record)
{
    struct field_writer fields = {0};
    put_record(&fields, record);
    client_reply(client, verdict, &fields);
}

__attribute__((format(printf, 3, 0))) static void
reply_text(struct client *client, enum verdict verdict, const char *format, va_list arguments)
{
    if (!client)
        return;
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        die(EXIT_OWN_ERROR, "out of memory");
    struct field_writer fields = {0};
    put_text(&fields, text);
    free(text);
    client_reply(client, verdict, &fields);
}

void client_answer(struct client *client, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    reply_text(client, VERDICT_DONE, format, arguments);
    va_end(arguments);
}

void client_refuse(struct client *client, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    reply_text(client, VERDICT_REFUSED, format, arguments);
    va_end(arguments);
}

int client_file(const struct client *client)
{
    return client->file;
}

bool client_is_garbled(struct client *client, const struct field_reader *request)
{
    if (request->is_bad)
        client_refuse(client, "the agent at %s got a malformed request",
                      own_address(client->agent));
    return request->is_bad;
}

/* NULL if it has been refused. */
static struct client *admit(struct client model, struct field_reader *request)
{
    struct client *client = allocate(1, sizeof *client);
    *client = model;
    av_list_init(&client->link);
    av_list_append(&client->agent->clients, &client->link);
    const unsigned version = take_u16(request);
    client->number = take_u64(request);
    if (version == PROTOCOL_VERSION)
        return client;
    client_refuse(client, "the agent at %s speaks version %d, not %u; use one release everywhere",
                  own_address(client->agent), PROTOCOL_VERSION, version);
    return NULL;
}

static void pass_back(struct agent *agent, void *client, enum verdict verdict,
                      struct field_reader *reply)
{
    (void)agent;
    struct field_writer fields = {0};
    put_raw(&fields, reply->bytes, reply->left);
    client_reply(client, verdict, &fields);
}

void serve_command(struct agent *agent, struct connection *connection, struct field_reader *request,
                   int file)
{
    struct client *client =
        admit((struct client){.agent = agent, .connection = connection, .file = file}, request);
    if (!client)
        return;
    const enum operation operation = take_u8(request);
    const char *node = take_text(request, MESH_NODE_SIZE);
    request->is_bad |= operation >= ASK_PING;
    if (client_is_garbled(client, request))
        return;
    if (node[0] == '\0' || strcmp(node, own_address(agent)) == 0) {
        carry_out(client, operation, request);
        return;
    }
    struct field_writer fields = {0};
    put_raw(&fields, request->bytes, request->left);
    call_node(agent, node, operation, &fields, pass_back, client);
}

void serve_node(struct agent *agent, const char *node, struct field_reader *request)
{
    struct client model = {.agent = agent, .file = -1};
    snprintf(model.node, sizeof model.node, "%s", node);
    struct client *client = admit(model, request);
    if (!client)
        return;
    const enum operation operation = take_u8(request);
    request->is_bad |= operation < ASK_DESCRIBE;
    if (!client_is_garbled(client, request))
        carry_out(client, operation, request);
}

void clients_forget_connection(struct agent *agent, const struct connection *connection)
{
    AV_LIST_EACH (link, &agent->clients) {
        struct client *client = AV_CONTAINER(link, struct client, link);
        if (client->connection == connection)
            client->connection = NULL;
    }
}
