#include "sched/agent/members.h"

#include "sched/agent/clients.h"
#include "sched/agent/policies.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEY_PREFIX "member/"

enum {
    MOST_MEMBERS = 4096,
    MOST_SYNCS = 16, /* at once */
};

static struct words key_of(const struct member *member)
{
    return say(KEY_PREFIX "%s", member->card.address);
}

/* Others tell of a member again if this is lost. */
static void save(struct agent *agent, const struct member *member)
{
    struct field_writer fields = {0};
    put_member(&fields, &member->card);
    journal_put(agent->journal, key_of(member).text, &fields);
    free(fields.bytes);
    agent->have_members_changed = true;
}

static bool is_gone(const struct member_card *card)
{
    return card->silent_since && card->silent_since + DAY < av_calendar_time();
}

static void learn(struct agent *agent, const struct member_card *card)
{
    struct member *member = catalog_find(&agent->members, card->address);
    if (member && (member == agent->self || member->card.incarnation >= card->incarnation))
        return;
    if (!member && (is_gone(card) || agent->members.count == MOST_MEMBERS))
        return;
    if (!member) {
        member = allocate(1, sizeof *member);
        member->card = *card;
        catalog_add(&agent->members, member);
    }
    member->card = *card;
    if (member->due != AV_NEVER)
        member->due = 0;
    save(agent, member);
}

static void load(void *agent, const char *key, struct field_reader *value)
{
    (void)key;
    struct member_card card;
    take_member(value, &card);
    if (!value->is_bad)
        learn(agent, &card);
}

void members_open(struct agent *agent, const char *name)
{
    agent->self = allocate(1, sizeof *agent->self);
    struct member_card *card = &agent->self->card;
    snprintf(card->address, sizeof card->address, "%s", own_address(agent));
    snprintf(card->name, sizeof card->name, "%s", name ? name : own_address(agent));
    gethostname(card->hostname, sizeof card->hostname - 1);
    card->incarnation = mesh_incarnation(agent->mesh);
    agent->self->has_spoken = true;
    catalog_add(&agent->members, agent->self);
    agent->have_members_changed = true;
    journal_each(agent->journal, KEY_PREFIX, load, agent);
}

const char *agent_node_name(const struct agent *agent, const char *node)
{
    const struct member *member = catalog_find(&agent->members, node);
    return member ? member->card.name : node;
}

bool is_reachable(const struct agent *agent, const char *node)
{
    const struct member *member = catalog_find(&agent->members, node);
    return member && !member->card.silent_since;
}

const char *next_reachable_node(const struct agent *agent)
{
    const struct catalog *members = &agent->members;
    const size_t own = catalog_place(members, own_address(agent));
    for (size_t step = 1; step < members->count; step++) {
        const struct member_card *card = members->items[(own + step) % members->count];
        if (!card->silent_since)
            return card->address;
    }
    return NULL;
}

void members_hear(struct agent *agent, const char *node)
{
    struct member *member = catalog_find(&agent->members, node);
    if (!member)
        return;
    agent->have_members_changed |= !member->has_spoken;
    member->has_spoken = true;
    if (!member->card.silent_since)
        return;
    remark("%s is back", member->card.name);
    member->card.silent_since = 0;
    save(agent, member);
}

void members_lose(struct agent *agent, const char *node, const char *why)
{
    struct member *member = catalog_find(&agent->members, node);
    if (!member || member == agent->self || member->card.silent_since)
        return;
    remark("%s is unreachable: %s", member->card.name, why);
    member->card.silent_since = av_calendar_time();
    if (member->due != AV_NEVER)
        member->due = 0;
    save(agent, member);
}

static uint64_t digest_of_members(const struct agent *agent)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < agent->members.count; i++) {
        const struct member_card *card = agent->members.items[i];
        digest += digest_of(card->address, strlen(card->address)) ^ card->incarnation;
    }
    return digest;
}

void call_sync(struct agent *agent, const char *node, call_ending *end, void *context)
{
    struct field_writer fields = {0};
    put_member(&fields, &agent->self->card);
    put_u64(&fields, digest_of_members(agent));
    put_u64(&fields, policies_latest_generation(agent));
    call_node(agent, node, ASK_SYNC, &fields, end, context);
}

void serve_sync(struct client *client, struct field_reader *request)
{
    struct agent *agent = client->agent;
    struct member_card card;
    take_member(request, &card);
    const uint64_t digest = take_u64(request);
    const uint64_t generation = take_u64(request);
    if (client_is_garbled(client, request))
        return;
    if (!catalog_find(&agent->members, card.address))
        remark("%s has joined", card.name);
    learn(agent, &card);
    members_hear(agent, card.address);

    struct member *caller = catalog_find(&agent->members, card.address);
    if (caller && caller->due != AV_NEVER && generation > policies_latest_generation(agent))
        caller->due = 0;
    struct field_writer fields = {0};
    put_u64(&fields, agent->policy_generation);
    put_text(&fields, generation < agent->policy_generation
                          ? policy_text(engine_policy(agent->engine))
                          : "");
    if (digest != digest_of_members(agent))
        for (size_t i = 0; i < agent->members.count; i++)
            put_member(&fields, agent->members.items[i]);
    client_reply(client, VERDICT_DONE, &fields);
}

bool take_sync(struct agent *agent, struct field_reader *reply)
{
    const uint64_t generation = take_u64(reply);
    const char *policy = take_text(reply, MOST_POLICY_BYTES + 1);
    if (policy[0] != '\0')
        policies_offer(agent, generation, policy);
    while (reply->left > 0 && !reply->is_bad)
        load(agent, NULL, reply);
    return !reply->is_bad;
}

static size_t count_silent(const struct agent *agent)
{
    size_t count = 0;
    for (size_t i = 0; i < agent->members.count; i++)
        count += ((const struct member_card *)agent->members.items[i])->silent_since != 0;
    return count;
}

static void end_sync(struct agent *agent, void *context, enum verdict verdict,
                     struct field_reader *reply)
{
    struct member *member = context;
    if (verdict == VERDICT_DONE)
        take_sync(agent, reply);
    else
        members_lose(agent, member->card.address, take_text(reply, REASON_SIZE));
    /* However many nodes there are, few are called in a second. */
    const av_time pause = member->card.silent_since ? (3 + count_silent(agent)) * AV_SECOND / 4
                                                    : (agent->members.count - 1) * AV_SECOND;
    member->due = av_clock() + pause / 2 + av_random() % pause;
}

void members_tick(struct agent *agent, av_time now)
{
    size_t syncs = 0;
    for (size_t i = 0; i < agent->members.count; i++)
        syncs += ((const struct member *)agent->members.items[i])->due == AV_NEVER;
    for (size_t i = agent->members.count; i-- > 0 && syncs < MOST_SYNCS;) {
        struct member *member = agent->members.items[i];
        if (member == agent->self || member->due > now)
            continue;
        if (is_gone(&member->card)) {
            remark("%s is forgotten, after a day of silence", member->card.name);
            journal_erase(agent->journal, key_of(member).text);
            catalog_drop(&agent->members, member);
            agent->have_members_changed = true;
            continue;
        }
        member->due = AV_NEVER;
        syncs++;
        call_sync(agent, member->card.address, end_sync, member);
    }
}
