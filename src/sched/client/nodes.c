#include "sched/client/nodes.h"

#include "core/system.h"
#include "sched/mesh/address.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"
#include "util/spelling.h"

#include <stdlib.h>
#include <string.h>

#define MOMENT (300 * AV_MILLISECOND)

struct nodes list_nodes(struct session *session)
{
    struct nodes nodes = {0};
    struct reply reply = session_ask(session, "", ASK_NODES, NULL);
    while (!is_unreachable(&reply) && reply.fields.left > 0) {
        require_done(&reply);
        nodes.at = grow(nodes.at, nodes.count, sizeof *nodes.at);
        take_node_view(&reply.fields, &nodes.at[nodes.count++]);
    }
    reply_free(&reply);
    return nodes;
}

const char *node_name(const struct nodes *nodes, const char *address)
{
    for (size_t i = 0; i < nodes->count; i++)
        if (strcmp(nodes->at[i].card.address, address) == 0)
            return nodes->at[i].card.name;
    return address;
}

/* An address may lack its port, and then its brackets. */
static bool is_host_of(const char *address, const char *typed)
{
    const bool has_brackets = address[0] == '[';
    const size_t length = strlen(typed);
    return strncmp(address + has_brackets, typed, length) == 0 &&
           address[has_brackets + length] == (has_brackets ? ']' : ':') &&
           (has_brackets || strchr(address, ':') == strrchr(address, ':'));
}

/* The higher, the better it fits; 0 for not at all. */
static int fit(const struct member_card *card, const char *typed)
{
    if (strcmp(card->address, typed) == 0)
        return 4;
    /* A node that has come back at another address has left its name behind. */
    if (strcmp(card->name, typed) == 0)
        return card->silent_since ? 2 : 3;
    return strcmp(card->hostname, typed) == 0 || is_host_of(card->address, typed);
}

/* Returns how many fit best. `address` gets that of the first. */
static size_t find_best(const struct nodes *nodes, const char *typed, char address[MESH_NODE_SIZE])
{
    int best = 1;
    size_t count = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        const struct member_card *card = &nodes->at[i].card;
        const int score = fit(card, typed);
        if (score < best)
            continue;
        count = score > best ? 1 : count + 1;
        best = score;
        if (count == 1)
            memcpy(address, card->address, MESH_NODE_SIZE);
    }
    return count;
}

/* Any name that --join would take. The first node is this one. */
static size_t find_by_resolver(const struct nodes *nodes, const char *typed,
                               char address[MESH_NODE_SIZE])
{
    char found[MESH_NODE_SIZE];
    char why[REASON_SIZE];
    if (nodes->count == 0 || !mesh_resolve(typed, found, why, sizeof why))
        return 0;
    const size_t count = find_best(nodes, found, address);
    const char *own = nodes->at[0].card.address;
    return count == 0 && node_is_loopback(found) && !node_is_loopback(own)
               ? find_best(nodes, own, address)
               : count;
}

void resolve_node(struct session *session, const char *typed, char address[MESH_NODE_SIZE])
{
    /* An IPv6 address has many spellings. */
    union node_address parsed;
    char usual[MESH_NODE_SIZE];
    if (node_address_parse(typed, &parsed)) {
        node_address_format(&parsed, usual);
        typed = usual;
    }
    const struct nodes nodes = list_nodes(session);
    size_t count = find_best(&nodes, typed, address);
    if (count == 0)
        count = find_by_resolver(&nodes, typed, address);
    if (count == 0) {
        struct av_guess guess = {.typed = typed, .typed_length = strlen(typed)};
        for (size_t i = 0; i < nodes.count; i++)
            av_guess_offer(&guess, nodes.at[i].card.name);
        die(EXIT_OWN_ERROR, "there is no node '%s'; %s", typed,
            guess.best ? say("did you mean %s?", guess.best).text : "see `anyverbs sched status`");
    }
    if (count > 1)
        die(EXIT_OWN_ERROR, "%zu nodes go by '%s'; use an address from `anyverbs sched status`",
            count, typed);
    free(nodes.at);
}

struct reply *ask_all(struct session *session, const struct nodes *nodes, enum operation operation,
                      const struct field_writer *fields, av_time patience)
{
    struct reply *replies = allocate(nodes->count, sizeof *replies);
    const uint64_t first = session->last_number + 1;
    size_t missing = nodes->count;
    size_t expected = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        session_send(session, nodes->at[i].card.address, operation, fields);
        expected += !nodes->at[i].card.silent_since;
    }
    av_time heard = av_clock();
    struct reply reply;
    while (missing > 0 && session->fd >= 0 &&
           session_receive(session, heard + (expected > 0 ? patience : MOMENT), &reply)) {
        const uint64_t i = reply.number - first;
        if (i >= nodes->count || replies[i].bytes) {
            reply_free(&reply);
            continue;
        }
        replies[i] = reply;
        missing--;
        heard = av_clock();
        expected -= !nodes->at[i].card.silent_since;
    }
    for (size_t i = 0; i < nodes->count; i++)
        if (!replies[i].bytes)
            replies[i] = make_failure(VERDICT_UNREACHABLE, "it doesn't answer");
    return replies;
}

void replies_free(struct reply *replies, size_t count)
{
    for (size_t i = 0; i < count; i++)
        reply_free(&replies[i]);
    free(replies);
}
