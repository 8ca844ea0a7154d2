/* New peers seek a job at the ports that it first had. So a node that a job has left holds those,
 * and keeps asking where the job listens now. Asking mends itself after any restart or partition.
 */
#include "cli/report.h"
#include "core/system.h"
#include "sched/moves/shared.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <anyverbs/anyverbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "move/forward/"
#define ASKING_INTERVAL (2 * AV_SECOND)

struct forward {
    struct forward *next;
    struct moves *moves;
    struct task *task;
    char id[JOB_ID_SIZE];
    char *whereabouts;
    unsigned changes; /* an answer to a question from before one is stale */
    bool has_failed;
};

static struct forward **find(struct moves *moves, const char *id)
{
    struct forward **place = &moves->forwards;
    while (*place && strcmp((*place)->id, id) != 0)
        place = &(*place)->next;
    return place;
}

static void hold_ports(struct forward *changed)
{
    struct field_writer all = {0};
    for (const struct forward *each = changed->moves->forwards; each; each = each->next)
        put_raw(&all, each->whereabouts, strlen(each->whereabouts));
    put_u8(&all, 0);
    char why[ANYVERBS_REASON_SIZE];
    const bool has_failed = anyverbs_forward((const char *)all.bytes, why, sizeof why) != 0;
    if (has_failed && !changed->has_failed)
        remark("new peers may not find a job that has left this node: %s", why);
    changed->has_failed = has_failed;
    free(all.bytes);
}

static void save(const struct forward *forward)
{
    struct field_writer value = {0};
    put_u16(&value, JOURNAL_VERSION);
    put_text(&value, forward->whereabouts);
    moves_note(forward->moves, PREFIX, forward->id, &value);
}

static void update(struct forward *forward, const char *whereabouts)
{
    const bool is_new = strcmp(forward->whereabouts, whereabouts) != 0;
    if (is_new) {
        free(forward->whereabouts);
        forward->whereabouts = format_text("%s", whereabouts);
        save(forward);
    }
    if (is_new || forward->has_failed)
        hold_ports(forward);
}

/* Returns whether the job may still run. */
static bool ask(struct forward *forward, struct call *call)
{
    const struct job_record *const known = agent_job(forward->moves->agent, forward->id);
    if (!known || job_is_over(known))
        return false;
    struct job_record record = *known;
    const unsigned changes = forward->changes;
    const enum finding finding =
        ask_about_job(forward->moves, forward->task, call, VERB_WHEREABOUTS, &record, NULL);
    agent_learn_job(forward->moves->agent, &record);
    if (changes != forward->changes)
        return true;
    if (finding == FOUND && take_u8(&call->results))
        update(forward, take_text(&call->results, MESH_LONGEST_MESSAGE));
    return finding != FOUND_NOTHING && !job_is_over(&record);
}

static void follow(void *subject)
{
    struct forward *const forward = subject;
    if (*forward->whereabouts)
        hold_ports(forward);
    struct call call = {0};
    for (unsigned changes = forward->changes; ask(forward, &call); changes = forward->changes) {
        const av_time due = av_clock() + ASKING_INTERVAL;
        while (changes == forward->changes && av_clock() < due)
            task_wait(forward->task, due);
    }
    call_end(&call);
    update(forward, "");
    moves_note(forward->moves, PREFIX, forward->id, NULL);
    *find(forward->moves, forward->id) = forward->next;
    free(forward->whereabouts);
    free(forward);
}

static struct forward *add(struct moves *moves, const char *id, const char *whereabouts)
{
    struct forward *const forward = allocate(1, sizeof *forward);
    *forward = (struct forward){
        .next = moves->forwards, .moves = moves, .whereabouts = format_text("%s", whereabouts)};
    snprintf(forward->id, sizeof forward->id, "%s", id);
    forward->task = task_start(&moves->turns, follow, forward);
    return moves->forwards = forward;
}

void forwarding_begin(struct moves *moves, const char *id)
{
    if (!*find(moves, id))
        save(add(moves, id, ""));
}

void forwarding_refresh(struct moves *moves, const char *id)
{
    struct forward *const forward = *find(moves, id);
    if (!forward)
        return;
    forward->changes++;
    task_wake(forward->task);
}

void forwarding_yield(struct moves *moves, const char *id)
{
    struct forward *const forward = *find(moves, id);
    if (!forward)
        return;
    forward->changes++;
    update(forward, "");
}

static void recover(void *context, const char *key, struct field_reader *value)
{
    if (is_known_entry(key, value))
        add(context, key + strlen(PREFIX), take_text(value, MESH_LONGEST_MESSAGE));
}

void forwarding_recover(struct moves *moves)
{
    journal_each(agent_journal(moves->agent), PREFIX, recover, moves);
}
