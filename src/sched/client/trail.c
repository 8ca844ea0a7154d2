#include "sched/client/trail.h"

#include "core/system.h"
#include "sched/client/nodes.h"
#include "tool/ending.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEARCH_PATIENCE (3 * AV_SECOND)
#define SEARCH_PAUSE (10 * AV_SECOND)

enum {
    /* A job may be asked for just before it arrives. */
    TRIES_IN_TRANSIT = 20,
    TRANSIT_PAUSE_MICROSECONDS = 50000,
};

struct trail trail_of(const char *id)
{
    if (!is_job_id(id))
        die(EXIT_OWN_ERROR, "there is no job '%s'; use an id that `anyverbs sched submit` printed",
            id);
    struct trail trail = {0};
    snprintf(trail.record.id, sizeof trail.record.id, "%s", id);
    return trail;
}

/* Returns whether the reply tells of a node that the trail had not led to. */
static bool follow(struct trail *trail, struct reply *reply)
{
    if (reply->verdict != VERDICT_DONE && reply->verdict != VERDICT_ELSEWHERE)
        return false;
    struct job_record record;
    take_record(&reply->fields, &record);
    if (reply->fields.is_bad || strcmp(record.id, trail->record.id) != 0 ||
        (trail->record.node[0] && is_later_record(&trail->record, &record) &&
         reply->verdict != VERDICT_DONE))
        return false;
    const bool is_new = strcmp(record.node, trail->record.node) != 0;
    trail->record = record;
    return is_new;
}

static bool ask_for_way(struct session *session, struct trail *trail, const char *node,
                        const struct field_writer *id, bool *is_silent)
{
    struct reply reply = session_ask(session, node, ASK_FIND, id);
    const bool is_new = follow(trail, &reply);
    *is_silent |= is_unreachable(&reply);
    reply_free(&reply);
    return is_new;
}

/* Returns whether there is another node to try. `is_silent` is set if the home can't be asked. */
static bool search(struct session *session, struct trail *trail, bool *is_silent)
{
    struct field_writer id = {0};
    put_text(&id, trail->record.id);
    bool is_new = ask_for_way(session, trail, "", &id, is_silent);
    const struct nodes nodes = is_new ? (struct nodes){0} : list_nodes(session);
    for (size_t i = 1; i < nodes.count && !is_new; i++) {
        const struct member_card *card = &nodes.at[i].card;
        if (!may_be_home_of(card->address, trail->record.id))
            continue;
        *is_silent |= card->silent_since != 0;
        is_new = !card->silent_since && ask_for_way(session, trail, card->address, &id, is_silent);
    }
    if (!is_new && nodes.count > 1 && trail->next_search <= av_clock()) {
        struct reply *replies = ask_all(session, &nodes, ASK_FIND, &id, SEARCH_PATIENCE);
        for (size_t i = 0; i < nodes.count; i++)
            is_new |= follow(trail, &replies[i]);
        replies_free(replies, nodes.count);
        trail->next_search = av_clock() + SEARCH_PAUSE;
    }
    free(nodes.at);
    free(id.bytes);
    return is_new;
}

static struct reply explain(struct session *session, const struct job_record *record,
                            const struct reply *last, bool is_home_silent)
{
    const struct nodes nodes = list_nodes(session);
    const char *id = record->id;
    const char *node = node_name(&nodes, record->node);
    enum verdict verdict = VERDICT_UNREACHABLE;
    char why[REASON_SIZE];
    if (nodes.count == 0) {
        snprintf(why, sizeof why, "this node's agent has ended");
    } else if (!record->node[0] && is_home_silent) {
        snprintf(why, sizeof why, "job %s was submitted on a node that is unreachable", id);
    } else if (!record->node[0]) {
        verdict = VERDICT_UNKNOWN;
        snprintf(why, sizeof why, "there is no job '%s'; see `anyverbs sched status`", id);
    } else if (is_unreachable(last) && record->state == JOB_LOST) {
        verdict = VERDICT_UNKNOWN;
        snprintf(why, sizeof why, "job %s is lost: %s", id, record->last_error);
    } else if (is_unreachable(last)) {
        snprintf(why, sizeof why, "job %s is on %s, which is unreachable: %s", id, node,
                 reply_why(last));
    } else if (record->serial == 0 && !job_is_over(record)) {
        snprintf(why, sizeof why, "job %s is still on its way to %s", id, node);
    } else {
        verdict = VERDICT_UNKNOWN;
        snprintf(why, sizeof why, "job %s was on %s, which has forgotten it", id, node);
    }
    free(nodes.at);
    return make_failure(verdict, why);
}

struct reply ask_along_trail(struct session *session, struct trail *trail, enum operation operation,
                             const struct field_writer *fields)
{
    struct field_writer request = {0};
    put_text(&request, trail->record.id);
    if (fields)
        put_raw(&request, fields->bytes, fields->length);
    struct reply reply = {0};
    for (int tries = 0;;) {
        /* With no node yet, this one is asked. */
        reply = session_ask(session, trail->record.node, operation, &request);
        const bool is_new = follow(trail, &reply);
        if (reply.verdict == VERDICT_DONE || reply.verdict == VERDICT_REFUSED)
            break;
        bool is_home_silent = false;
        if (!is_new && trail->record.node[0] && trail->record.serial == 0 &&
            !is_unreachable(&reply) && tries++ < TRIES_IN_TRANSIT) {
            usleep(TRANSIT_PAUSE_MICROSECONDS);
        } else if (!is_new && !search(session, trail, &is_home_silent)) {
            const struct reply failure = explain(session, &trail->record, &reply, is_home_silent);
            reply_free(&reply);
            reply = failure;
            break;
        }
        reply_free(&reply);
    }
    free(request.bytes);
    return reply;
}

struct job_record locate_job(struct session *session, const char *id)
{
    struct trail trail = trail_of(id);
    struct reply reply = ask_along_trail(session, &trail, ASK_FIND, NULL);
    require_done(&reply);
    reply_free(&reply);
    return trail.record;
}
