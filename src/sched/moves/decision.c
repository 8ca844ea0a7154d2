/* A deal from its decision on. Every step here may be repeated. */
#include "core/system.h"
#include "sched/moves/deal.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "move/deal/"

static int save(struct deal *deal)
{
    struct field_writer value = {0};
    put_u16(&value, JOURNAL_VERSION);
    put_text(&value, deal->path && !deal->stops ? deal->path : "");
    put_u32(&value, (uint32_t)deal->count);
    for (size_t i = 0; i < deal->count; i++) {
        put_text(&value, deal->members[i].node);
        put_u8(&value, deal->members[i].is_clone);
        put_u8(&value, deal->members[i].is_given_up);
        put_record(&value, &deal->members[i].record);
    }
    return moves_note(deal->moves, PREFIX, deal->name, &value);
}

bool deal_decide(struct deal *deal)
{
    struct journal *const journal = agent_journal(deal->moves->agent);
    int error = save(deal);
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
    if (verb == VERB_FORGET || verb == VERB_REVOKE)
        return;
    struct keeper_why why;
    explain(&why, "job %s will %s as soon as that can be done, but for now: %s", member->record.id,
            verb == VERB_START  ? "go on at its new node"
            : verb == VERB_KEEP ? "be saved"
                                : "end at its old node",
            member->call.why.text);
    if (verb == VERB_START && !deal->members[0].is_clone) {
        char *const path = kept_checkpoint(deal->moves, member->record.id);
        explain(&why, "%s; if that node is gone for good, `cancel --force` saves the job in %s",
                why.text, path);
        free(path);
    }
    deal_refuse(deal, "%s", why.text);
    if (strcmp(why.text, deal->why.text) != 0)
        remark("%s", why.text);
    deal->why = why;
}

/* Returns whether any has been. */
static bool notice_given_up(struct deal *deal)
{
    bool is_any = false;
    for (size_t i = 0; i < deal->count; i++) {
        struct member *const member = &deal->members[i];
        const struct job_record *const known = agent_job(deal->moves->agent, member->record.id);
        member->is_given_up |= member->is_clone && known && known->state == JOB_LOST &&
                               known->epoch == member->record.epoch &&
                               !agent_job_folder(deal->moves->agent, known->id);
        is_any |= member->is_given_up;
    }
    return is_any;
}

static bool is_asked(const struct member *member, enum verb verb)
{
    if (verb == VERB_START)
        return member->is_clone && !member->is_given_up;
    return verb == VERB_REVOKE ? member->is_given_up : !member->is_clone;
}

static void insist(struct deal *deal, enum verb verb)
{
    for (size_t i = 0; i < deal->count; i++)
        call_end(&deal->members[i].call);
    for (av_time pause = RETRY_INTERVAL / 2;; pause += pause < 4 * AV_SECOND ? pause / 4 : 0) {
        if (verb == VERB_START)
            notice_given_up(deal);
        for (size_t i = 0; i < deal->count; i++)
            if (is_asked(&deal->members[i], verb) && !deal->members[i].call.has_succeeded)
                deal_ask(deal, &deal->members[i], verb, NULL);
        const struct member *late = NULL;
        for (size_t i = 0; i < deal->count; i++)
            if (is_asked(&deal->members[i], verb) && !call_wait(&deal->members[i].call, AV_NEVER))
                late = &deal->members[i];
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
    for (; !member->is_given_up; task_sleep(deal->task, RETRY_INTERVAL)) {
        const enum finding finding =
            ask_about_job(deal->moves, deal->task, &member->call, verb, &member->record, text);
        if (finding == FOUND && take_u8(&member->call.results))
            return take_text(&member->call.results, MESH_LONGEST_MESSAGE);
        if (finding == FOUND_NOTHING || job_is_over(&member->record) ||
            member->record.state == JOB_SUSPENDED || av_clock() > deal->deadline)
            break;
    }
    return "";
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
    /* So that `status` shows them, and they can be given up. */
    for (size_t i = 0; i < deal->count; i++)
        if (deal->members[i].is_clone)
            agent_learn_job(deal->moves->agent, &deal->members[i].record);
    insist(deal, VERB_START);
    /* No restart may start such a clone, once its job can be restored elsewhere. */
    if (notice_given_up(deal))
        while (save(deal) || journal_sync(agent_journal(deal->moves->agent)))
            task_sleep(deal->task, RETRY_INTERVAL);
    for (size_t i = 0; i < deal->count; i++) {
        struct member *const member = &deal->members[i];
        struct job_record record;
        take_record(&member->call.results, &record);
        if (!is_asked(member, VERB_START) || member->call.results.is_bad)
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
    /* A migration's clone is its last member. */
    if (deal->members[deal->count - 1].is_given_up)
        insist(deal, VERB_KEEP);
    insist(deal, VERB_FORGET);
    image_withdraw(deal->moves, deal->name);
    insist(deal, VERB_REVOKE);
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
        const bool is_given_up = take_u8(value);
        struct job_record record;
        take_record(value, &record);
        deal_add_member(&model, node, &record, is_clone)->is_given_up = is_given_up;
    }
    if (value->is_bad || model.count == 0) {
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
