#include "sched/moves/part.h"

#include "core/system.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "move/part/"

bool part_save(struct part *part, struct keeper_why *why)
{
    struct field_writer value = {0};
    put_u16(&value, JOURNAL_VERSION);
    put_text(&value, part->leader);
    put_u8(&value, part->is_clone);
    put_u8(&value, part->is_bound);
    put_u8(&value, part->stops);
    put_record(&value, &part->record);
    put_text(&value, part->folder);
    put_image(&value, &part->image);
    int error = moves_note(part->moves, PREFIX, part->name, &value);
    /* An original doesn't outlast its host anyway. */
    if (!error && part->is_clone && part->is_bound)
        error = journal_sync(agent_journal(part->moves->agent));
    return !error || explain(why, "can't write its journal: %s", strerror(-error));
}

bool part_read_state(const struct part *part, struct keeper_state *state, struct keeper_why *why)
{
    struct keeper *keeper = NULL;
    const int error = keeper_attach(part->folder, &keeper, why);
    *state = (struct keeper_state){.phase = KEEPER_LOST};
    if (error)
        return error == -ENOENT;
    keeper_read_state(keeper, state);
    keeper_detach(keeper);
    return true;
}

/* A keeper ends a moment after its job. */
void part_remove_folder(struct part *part, const char *folder)
{
    const av_time deadline = av_clock() + STEP_LIMIT;
    task_leave(part->task);
    while (keeper_remove(folder) == -EBUSY && av_clock() < deadline)
        usleep(10000);
    task_enter(part->task);
}

static void abort_part(struct part *part, const char *why)
{
    if (part->is_clone)
        clone_abort(part);
    else
        original_abort(part, why);
    part->is_over = true;
}

static bool take_step(enum verb verb, struct step *step)
{
    static bool (*const steps[2][VERB_COUNT])(struct step *) = {
        {[VERB_HOLD] = original_hold,
         [VERB_PAUSE] = original_pause,
         [VERB_DUMP] = original_dump,
         [VERB_PREPARE] = original_prepare,
         [VERB_RETIRE] = original_retire,
         [VERB_KEEP] = original_keep,
         [VERB_FORGET] = original_forget},
        {[VERB_RESTORE] = clone_restore, [VERB_START] = clone_start},
    };
    struct part *const part = step->part;
    if (verb == VERB_ABORT) {
        abort_part(part, take_text(step->arguments, JOB_TEXT_SIZE));
        return true;
    }
    if (verb >= VERB_COUNT || !steps[part->is_clone][verb])
        return explain(&step->why, "it knows no request of kind %u", verb);
    return steps[part->is_clone][verb](step);
}

static void serve(struct part *part)
{
    struct request *const request = part->requests;
    /* It stays in the queue, and is then answered as for a part that is over. */
    if (request->verb == VERB_REVOKE && part->is_clone) {
        abort_part(part, "");
        moves_note(part->moves, PREFIX, part->name, NULL);
        return;
    }
    part->requests = request->next_of_part;
    struct step step = {.part = part, .arguments = &request->arguments};
    const bool is_done = take_step(request->verb, &step);
    if (part->is_over)
        moves_note(part->moves, PREFIX, part->name, NULL);
    if (is_done)
        request_grant(request, &step.results);
    else
        request_refuse(request, "%s", step.why.text);
    free(step.results.bytes);
}

static void ask_leader(struct part *part)
{
    struct field_writer arguments = {0};
    put_text(&arguments, part->name);
    struct call call = {0};
    call_begin(part->moves, part->task, &call, part->leader, VERB_IS_WANTED, &arguments);
    if (!call_wait(&call, av_clock() + STEP_LIMIT)) {
        if (!part->is_bound)
            abort_part(part, call.why.text);
    } else if (!take_u8(&call.results) && !call.results.is_bad && !part->requests) {
        abort_part(part, "the agent that led the move has restarted, or has given up");
    }
    call_end(&call);
    if (part->is_over)
        moves_note(part->moves, PREFIX, part->name, NULL);
}

static void play(void *subject)
{
    struct part *const part = subject;
    for (av_time due = 0; !part->is_over;) {
        if (!part->requests && av_clock() < due) {
            task_wait(part->task, due);
            continue;
        }
        if (part->requests)
            serve(part);
        else
            ask_leader(part);
        due = av_clock() + 2 * RETRY_INTERVAL;
    }
    struct part **place = &part->moves->parts;
    while (*place != part)
        place = &(*place)->next;
    *place = part->next;
    for (struct request *request; (request = part->requests);) {
        part->requests = request->next_of_part;
        request->next_of_part = NULL;
        request->arguments.left += (size_t)(request->arguments.bytes - request->bytes);
        request->arguments.bytes = request->bytes;
        parts_take_request(request);
    }
    free(part->folder);
    free(part);
}

static struct part *add_part(struct moves *moves, const struct part *model)
{
    struct part *const part = allocate(1, sizeof *part);
    *part = *model;
    part->next = moves->parts;
    part->moves = moves;
    part->task = task_start(&moves->turns, play, part);
    return moves->parts = part;
}

/* A leader repeats its last requests until it hears that they were done. */
static void answer_for_no_part(struct request *request)
{
    if (request->verb == VERB_START)
        clone_confirm_start(request);
    else if (request->verb == VERB_REVOKE)
        clone_confirm_end(request);
    else if (request->verb == VERB_RETIRE || request->verb == VERB_KEEP ||
             request->verb == VERB_FORGET || request->verb == VERB_ABORT)
        request_grant(request, NULL);
    else
        request_refuse(request, "it has called the move off");
}

void parts_take_request(struct request *request)
{
    struct part model = {.is_clone = request->verb == VERB_RESTORE};
    take_text_into(&request->arguments, model.name, sizeof model.name);
    memcpy(model.leader, request->node, sizeof model.leader);
    if (!request_is_sound(request))
        return;
    struct part *part = request->moves->parts;
    while (part && (strcmp(part->name, model.name) != 0 || strcmp(part->leader, model.leader) != 0))
        part = part->next;
    const bool is_first = request->verb == VERB_HOLD || request->verb == VERB_RESTORE;
    if (part && is_first) {
        request_refuse(request, "it was asked twice");
    } else if (!part && !is_first) {
        answer_for_no_part(request);
    } else {
        if (!part)
            part = add_part(request->moves, &model);
        struct request **place = &part->requests;
        while (*place)
            place = &(*place)->next_of_part;
        *place = request;
        task_wake(part->task);
    }
}

static void recover(void *context, const char *key, struct field_reader *value)
{
    if (!is_known_entry(key, value))
        return;
    struct part model = {0};
    snprintf(model.name, sizeof model.name, "%s", key + strlen(PREFIX));
    take_node(value, model.leader);
    model.is_clone = take_u8(value);
    model.is_bound = take_u8(value);
    model.stops = take_u8(value);
    take_record(value, &model.record);
    const char *const folder = take_text(value, PATH_MAX);
    take_image(value, &model.image);
    if (value->is_bad) {
        remark("the journal's entry %s is damaged, and is left as it is", key);
        return;
    }
    model.folder = format_text("%s", folder);
    struct part *const part = add_part(context, &model);
    if (!part->is_clone)
        original_recover(part);
}

void parts_recover(struct moves *moves)
{
    journal_each(agent_journal(moves->agent), PREFIX, recover, moves);
}

bool is_arriving(const struct moves *moves, const char *id)
{
    for (const struct part *part = moves->parts; part; part = part->next)
        if (part->is_clone && strcmp(part->record.id, id) == 0)
            return true;
    return false;
}
