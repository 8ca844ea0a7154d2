/* A deal up to its decision. */
#include "sched/moves/deal.h"

#include "core/system.h"
#include "tool/arrays.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SLOWEST_BYTES_A_SECOND = 1 << 20,
    /* Peers wait this much longer than a deal may take, so that a node has time to restart. */
    SPARE_SECONDS = 600,
    /* Each has a CRIU running, and 2 MiB on their way. */
    RESTORES_AT_ONCE = 16,
};

struct deal *deal_open(struct moves *moves, void (*lead)(void *deal))
{
    struct deal *const deal = allocate(1, sizeof *deal);
    deal->next = moves->deals;
    deal->moves = moves;
    snprintf(deal->name, sizeof deal->name, "%" PRIx64 "@%s/", ++moves->last_number,
             moves_self(moves));
    deal_allow_for(deal, 0);
    deal->task = task_start(&moves->turns, lead, deal);
    return moves->deals = deal;
}

void deal_close(struct deal *deal)
{
    struct deal **place = &deal->moves->deals;
    while (*place != deal)
        place = &(*place)->next;
    *place = deal->next;
    image_withdraw(deal->moves, deal->name);
    for (size_t i = 0; i < deal->count; i++)
        call_end(&deal->members[i].call);
    free(deal->members);
    free(deal->path);
    free(deal);
}

struct member *deal_add_member(struct deal *deal, const char *node, const struct job_record *record,
                               bool is_clone)
{
    struct member member = {.is_clone = is_clone, .record = *record};
    snprintf(member.node, sizeof member.node, "%s", node);
    deal->members = grow(deal->members, deal->count, sizeof member);
    deal->members[deal->count] = member;
    return &deal->members[deal->count++];
}

void deal_allow_for(struct deal *deal, uint64_t bytes)
{
    deal->bytes = bytes;
    deal->deadline = av_clock() + STEP_LIMIT + bytes / SLOWEST_BYTES_A_SECOND * AV_SECOND;
}

void deal_refuse(struct deal *deal, const char *format, ...)
{
    char text[2 * sizeof deal->why.text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    client_refuse(deal->client, "%s", text);
    if (deal->request)
        request_refuse(deal->request, "%s", text);
    deal->client = NULL;
    deal->request = NULL;
}

void serve_is_wanted(struct request *request)
{
    const char *const part = take_text(&request->arguments, NAME_SIZE);
    if (!request_is_sound(request))
        return;
    const struct deal *deal = request->moves->deals;
    while (deal && strncmp(deal->name, part, strlen(deal->name)) != 0)
        deal = deal->next;
    struct field_writer results = {0};
    put_u8(&results, deal || is_in_journal(request->moves, part));
    request_grant(request, &results);
}

static void name_part(const struct deal *deal, const struct member *member, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "%.88s%u", deal->name, (uint16_t)(member - deal->members));
}

void deal_ask(struct deal *deal, struct member *member, enum verb verb,
              const struct field_writer *shared)
{
    char name[NAME_SIZE];
    name_part(deal, member, name);
    struct field_writer arguments = {0};
    put_text(&arguments, name);
    if (shared)
        put_raw(&arguments, shared->bytes, shared->length);
    if (verb == VERB_HOLD)
        put_text(&arguments, member->record.id);
    if (verb == VERB_RESTORE || verb == VERB_START || verb == VERB_PREPARE || verb == VERB_REVOKE)
        put_record(&arguments, &member->record);
    if (verb == VERB_RESTORE)
        put_image(&arguments, &member->image);
    member->has_part = true;
    call_begin(deal->moves, deal->task, &member->call, member->node, verb, &arguments);
}

static bool hear(struct deal *deal, struct member *member)
{
    return call_wait(&member->call, deal->deadline) ||
           explain(&deal->why, "%s", member->call.why.text);
}

static bool ask_originals(struct deal *deal, enum verb verb, struct field_writer *shared)
{
    for (size_t i = 0; i < deal->count; i++)
        if (!deal->members[i].is_clone)
            deal_ask(deal, &deal->members[i], verb, shared);
    if (shared)
        free(shared->bytes);
    for (size_t i = 0; i < deal->count; i++)
        if (!deal->members[i].is_clone && !hear(deal, &deal->members[i]))
            return false;
    return true;
}

static bool is_reply_sound(struct deal *deal, const struct member *member)
{
    return !member->call.results.is_bad ||
           explain(&deal->why, "%s: its reply is malformed", member->node);
}

bool deal_hold(struct deal *deal)
{
    if (!ask_originals(deal, VERB_HOLD, NULL))
        return false;
    uint64_t bytes = 0;
    for (size_t i = 0; i < deal->count; i++) {
        struct member *const member = &deal->members[i];
        take_record(&member->call.results, &member->record);
        bytes += take_u64(&member->call.results);
        if (!is_reply_sound(deal, member))
            return false;
    }
    deal_allow_for(deal, bytes);
    deal->is_held = true;
    return true;
}

/* No pause ends before the deadline, so a group that is dumped by then is consistent. */
bool deal_pause(struct deal *deal, bool is_with_peers)
{
    deal_allow_for(deal, deal->bytes);
    struct field_writer shared = {0};
    put_u32(&shared, (uint32_t)((deal->deadline - av_clock()) / AV_SECOND + SPARE_SECONDS));
    put_u8(&shared, is_with_peers);
    return ask_originals(deal, VERB_PAUSE, &shared);
}

bool deal_dump(struct deal *deal)
{
    if (!ask_originals(deal, VERB_DUMP, NULL))
        return false;
    deal->bytes = 0;
    for (size_t i = 0; i < deal->count; i++) {
        struct member *const member = &deal->members[i];
        member->image = (struct image){.length = take_u64(&member->call.results)};
        memcpy(member->image.node, member->node, sizeof member->node);
        name_part(deal, member, member->image.offer);
        deal->bytes += member->image.length;
        if (!is_reply_sound(deal, member))
            return false;
    }
    return av_clock() < deal->deadline || explain(&deal->why, "the dump took too long");
}

bool deal_restore(struct deal *deal)
{
    for (size_t heard = 0, asked = 0; heard < deal->count; heard++) {
        for (; asked < deal->count && asked < heard + RESTORES_AT_ONCE; asked++)
            if (deal->members[asked].is_clone)
                deal_ask(deal, &deal->members[asked], VERB_RESTORE, NULL);
        if (deal->members[heard].is_clone && !hear(deal, &deal->members[heard]))
            return false;
    }
    return true;
}

bool deal_prepare(struct deal *deal)
{
    struct field_writer shared = {0};
    put_u8(&shared, deal->stops);
    return ask_originals(deal, VERB_PREPARE, &shared);
}

bool deal_check(struct deal *deal, const char *node, uint64_t bytes)
{
    struct field_writer arguments = {0};
    put_u64(&arguments, bytes);
    struct call call = {0};
    call_begin(deal->moves, deal->task, &call, node, VERB_CHECK, &arguments);
    const bool is_fit =
        call_wait(&call, deal->deadline) || explain(&deal->why, "%s", call.why.text);
    call_end(&call);
    return is_fit;
}

/* A part that this doesn't reach will ask, and find the deal gone. */
void deal_abort(struct deal *deal, const char *error)
{
    struct field_writer shared = {0};
    put_text(&shared, error);
    for (size_t i = 0; i < deal->count; i++)
        if (deal->members[i].has_part)
            deal_ask(deal, &deal->members[i], VERB_ABORT, &shared);
    free(shared.bytes);
    const av_time deadline = av_clock() + STEP_LIMIT;
    for (size_t i = 0; i < deal->count; i++)
        if (!deal->members[i].is_clone)
            call_wait(&deal->members[i].call, deadline);
}
