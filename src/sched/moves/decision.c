/* A deal from its decision on. Every step here may be repeated. */
#include "cli/report.h"
#include "core/system.h"
#include "sched/moves/deal.h"
#include "tool/words.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "move/deal/"

bool deal_decide(struct deal *deal)
{
    struct field_writer value = {0};
    put_u16(&value, JOURNAL_VERSION);
    put_text(&value, deal->path && !deal->stops ? deal->path : "");
    put_u32(&value, (uint32_t)deal->count);
    for (size_t i = 0; i < deal->count; i++) {
        put_text(&value, deal->members[i].node);
        put_u8(&value, deal->members[i].is_clone);
        put_record(&value, &deal->members[i].record);
    }
    struct journal *const journal = agent_journal(deal->moves->agent);
    int error = moves_note(deal->moves, PREFIX, deal->name, &value);
    /* It can be called off only once it is sure to be out of the journal again. */
    if (!error)
        while ((error = journal_sync(journal)) && moves_note(deal->moves, PREFIX, deal->name, NULL))
            task_sleep(deal->task, RETRY_INTERVAL);
    return !error || explain(&deal->why, "can't write the journal: %s", strerror(-error));
}

bool is_in_journal(struct moves *moves, const char *part)
{
    char key[JOURNAL_KEY_SIZE];
    snprintf(key, sizeof key, PREFIX "%.*s", (int)strcspn(part, "/") + 1, part);
    return !journal_get(agent_journal(moves->agent), key).is_bad;
}

static void report_delay(struct deal *deal, const struct member *member, enum verb verb)
{
    if (verb == VERB_FORGET)
        return;
    struct keeper_why why;
    explain(&why, "job %s will %s as soon as that can be done, but for now: %s", member->record.id,
            verb == VERB_START ? "go on at its new node" : "end at its old node",
            member->call.why.text);
    deal_refuse(deal, "%s", why.text);
    if (strcmp(why.text, deal->why.text) != 0)
        remark("%s", why.text);
    deal->why = why;
}

static void insist(struct deal *deal, enum verb verb)
{
    const bool asks_clones = verb == VERB_START;
    for (size_t i = 0; i < deal->count; i++)
        call_end(&deal->members[i].call);
    for (av_time pause = RETRY_INTERVAL / 2;; pause += pause < 4 * AV_SECOND ? pause / 4 : 0) {
        for (size_t i = 0; i < deal->count; i++)
            if (deal->members[i].is_clone == asks_clones && !deal->members[i].call.has_succeeded)
                deal_ask(deal, &deal->members[i], verb, NULL);
        const struct member *late = NULL;
        for (size_t i = 0; i < deal->count; i++) {
            struct member *const member = &deal->members[i];
            if (member->is_clone == asks_clones && !call_wait(&member->call, AV_NEVER))
                late = member;
        }
        if (!late)
            return;
        report_delay(deal, late, verb);
        task_sleep(deal->task, pause);
    }
}

/* Returns the job's whereabouts, which are none if it is over or can't tell for long. */
static const char *consult(struct deal *deal, struct member *member, enum verb verb,
                           const char *text)
{
    for (;; task_sleep(deal->task, RETRY_INTERVAL)) {
        const enum finding finding =
            ask_about_job(deal->moves, deal->task, &member->call, verb, &member->record, text);
        if (finding == FOUND && take_u8(&member->call.results))
            return take_text(&member->call.results, MESH_LONGEST_MESSAGE);
        if (finding == FOUND_NOTHING || job_is_over(&member->record) ||
            member->record.state == JOB_SUSPENDED || av_clock() > deal->deadline)
            return "";
    }
}

/* Each member of a group has moved while the others were stopped, so none knows where they are. */
static void introduce(struct deal *deal)
{
    deal_allow_for(deal, deal->bytes);
    struct field_writer all = {0};
    for (size_t i = 0; i < deal->count; i++) {
        const char *const own = consult(deal, &deal->members[i], VERB_WHEREABOUTS, NULL);
        put_raw(&all, own, strlen(own));
    }
    put_u8(&all, 0);
    for (size_t i = 0; *all.bytes && i < deal->count; i++)
        consult(deal, &deal->members[i], VERB_EXPECT, (const char *)all.bytes);
    free(all.bytes);
}

void deal_carry_out(struct deal *deal)
{
    insist(deal, VERB_RETIRE);
    insist(deal, VERB_START);
    for (size_t i = 0; i < deal->count; i++) {
        struct member *const member = &deal->members[i];
        struct job_record record;
        take_record(&member->call.results, &record);
        if (!member->is_clone || member->call.results.is_bad)
            continue;
        member->record = record;
        agent_learn_job(deal->moves->agent, &record);
        forwarding_refresh(deal->moves, record.id);
    }
    if (deal->count > 1 && deal->members[0].is_clone)
        introduce(deal);
}

void deal_settle(struct deal *deal)
{
    insist(deal, VERB_FORGET);
    moves_note(deal->moves, PREFIX, deal->name, NULL);
}

static void resume(void *subject)
{
    struct deal *const deal = subject;
    if (*deal->path) {
        task_leave(deal->task);
        const int file = open(deal->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        task_enter(deal->task);
        if (file >= 0)
            image_offer(deal->moves, deal->name, file);
    }
    deal_carry_out(deal);
    deal_settle(deal);
    deal_close(deal);
}

static void recover(void *context, const char *key, struct field_reader *value)
{
    if (!is_known_entry(key, value))
        return;
    struct deal model = {0};
    const char *const path = take_text(value, PATH_MAX);
    for (uint32_t left = take_u32(value); left > 0 && !value->is_bad; left--) {
        char node[MESH_NODE_SIZE];
        take_node(value, node);
        const bool is_clone = take_u8(value);
        struct job_record record;
        take_record(value, &record);
        deal_add_member(&model, node, &record, is_clone);
    }
    if (value->is_bad) {
        remark("the journal's entry %s is damaged, and is left as it is", key);
        free(model.members);
        return;
    }
    struct deal *const deal = deal_open(context, resume);
    snprintf(deal->name, sizeof deal->name, "%s", key + strlen(PREFIX));
    deal->members = model.members;
    deal->count = model.count;
    deal->path = format_text("%s", path);
}

void deals_recover(struct moves *moves)
{
    journal_each(agent_journal(moves->agent), PREFIX, recover, moves);
}
