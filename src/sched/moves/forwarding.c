/* New peers seek a job at the ports that it first had. So a node that a job has left holds those,
 * and keeps asking where the job listens now. Asking mends itself after any restart or partition.
 */
#include "core/system.h"
#include "sched/moves/forwarder.h"
#include "sched/moves/shared.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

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
    char *settings;
    char *whereabouts;
    struct forwarder forwarder;
    unsigned changes; /* an answer to a question from before one is stale */
};

static struct forward **find(struct moves *moves, const char *id)
{
    struct forward **place = &moves->forwards;
    while (*place && strcmp((*place)->id, id) != 0)
        place = &(*place)->next;
    return place;
}

static void save(const struct forward *forward)
{
    struct field_writer value = {0};
    put_u16(&value, JOURNAL_VERSION);
    put_text(&value, forward->settings);
    put_text(&value, forward->whereabouts);
    moves_note(forward->moves, PREFIX, forward->id, &value);
}

static void hold_ports(struct forward *forward)
{
    const int error =
        *forward->whereabouts
            ? forwarder_start(&forward->forwarder, forward->settings, forward->whereabouts)
            : 0;
    if (error)
        remark("can't start a forwarder for job %s: %s", forward->id, strerror(-error));
}

static void update(struct forward *forward, const char *whereabouts)
{
    if (strcmp(forward->whereabouts, whereabouts) != 0) {
        forwarder_stop(&forward->forwarder);
        free(forward->whereabouts);
        forward->whereabouts = format_text("%s", whereabouts);
        save(forward);
    }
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
    free(forward->settings);
    free(forward->whereabouts);
    free(forward);
}

static struct forward *add(struct moves *moves, const char *id, const char *settings,
                           const char *whereabouts)
{
    struct forward *const forward = allocate(1, sizeof *forward);
    *forward = (struct forward){.next = moves->forwards,
                                .moves = moves,
                                .settings = format_text("%s", settings),
                                .whereabouts = format_text("%s", whereabouts)};
    snprintf(forward->id, sizeof forward->id, "%s", id);
    forward->task = task_start(&moves->turns, follow, forward);
    return moves->forwards = forward;
}

void forwarding_begin(struct moves *moves, const struct job_record *record, const char *folder)
{
    if (*find(moves, record->id))
        return;
    char *const settings = forwarder_settings(folder, record->moves > 1);
    save(add(moves, record->id, settings, ""));
    free(settings);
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
    if (!is_known_entry(key, value))
        return;
    const char *const settings = take_text(value, JOURNAL_LONGEST_VALUE);
    add(context, key + strlen(PREFIX), settings, take_text(value, MESH_LONGEST_MESSAGE));
}

void forwarding_recover(struct moves *moves)
{
    journal_each(agent_journal(moves->agent), PREFIX, recover, moves);
}
