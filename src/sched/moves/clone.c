/* The part of a job that is made from an image. */
#include "core/system.h"
#include "sched/moves/part.h"
#include "tool/words.h"

#include <stdlib.h>
#include <string.h>

struct revival {
    struct part *part;
    struct task *task;
    int image;
    int error;
    struct keeper_why why;
};

static void revive(void *subject)
{
    struct revival *const revival = subject;
    task_leave(revival->task);
    revival->error =
        keeper_restore(revival->part->folder, revival->image, STEP_SECONDS, NULL, &revival->why);
    close(revival->image);
    task_enter(revival->task);
    revival->task = NULL;
    task_wake(revival->part->task);
}

/* The keeper takes the image as it arrives. */
static bool make_clone(struct part *part, struct keeper_why *why)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return explain(why, "can't make a socket: %s", strerror(errno));
    struct revival revival = {.part = part, .image = ends[0]};
    revival.task = task_start(&part->moves->turns, revive, &revival);
    const int error = image_fetch(part->moves, part->task, &part->image, ends[1], NULL, why);
    close(ends[1]);
    while (revival.task)
        task_wait(part->task, AV_NEVER);
    if (revival.error && error != -EREMOTEIO)
        *why = revival.why;
    return !error && !revival.error;
}

bool clone_restore(struct step *step)
{
    struct part *const part = step->part;
    take_record(step->arguments, &part->record);
    take_image(step->arguments, &part->image);
    if (step->arguments->is_bad || strcmp(part->record.node, moves_self(part->moves)) != 0) {
        part->is_over = true;
        return explain(&step->why, "the job's record is malformed");
    }
    part->folder = agent_new_folder(part->moves->agent, part->record.id);
    if (!part_save(part, &step->why) || !make_clone(part, &step->why))
        return false;
    part->is_bound = true;
    return part_save(part, &step->why);
}

void clone_abort(struct part *part)
{
    for (;;) {
        struct keeper_why why;
        task_leave(part->task);
        keeper_retire(part->folder, &why);
        task_enter(part->task);
        struct keeper_state state;
        const bool is_known = part_read_state(part, &state, &why);
        /* One that has run is a job like any other. Its leader has lost its journal, or revokes it.
         */
        if (state.has_run_here && !agent_adopt_job(part->moves->agent, &part->record, part->folder))
            return;
        if (is_known && !state.has_run_here && keeper_is_over(state.phase))
            break;
        task_sleep(part->task, RETRY_INTERVAL);
    }
    part_remove_folder(part, part->folder);
}

/* For a clone that was killed, or whose host restarted, before it ever ran. */
static bool make_clone_anew(struct part *part, struct keeper_why *why)
{
    part_remove_folder(part, part->folder);
    free(part->folder);
    part->folder = agent_new_folder(part->moves->agent, part->record.id);
    return part_save(part, why) && make_clone(part, why);
}

static bool has_been_here(const struct moves *moves, const struct job_record *record)
{
    const struct job_record *const known = agent_job(moves->agent, record->id);
    return known && (known->epoch > record->epoch ||
                     (known->epoch == record->epoch &&
                      (job_is_over(known) || agent_job_folder(moves->agent, record->id))));
}

static bool let_run(struct part *part, struct keeper_why *why)
{
    struct keeper_state state;
    if (!part_read_state(part, &state, why))
        return false;
    if (keeper_is_over(state.phase) && !state.has_run_here && !make_clone_anew(part, why))
        return false;
    forwarding_yield(part->moves, part->record.id);
    const char *const interface = getenv("ANYVERBS_INTERFACE");
    struct keeper_why failure = {"the restored job has ended before it ran"};
    task_leave(part->task);
    const int error = keeper_go_on(part->folder, interface ? interface : "", NULL, &failure);
    task_enter(part->task);
    if (!part_read_state(part, &state, why))
        return false;
    if (!state.has_run_here)
        return explain(why, "%s", failure.text);
    if (error && !keeper_is_over(state.phase))
        memcpy(part->record.last_error, failure.text, sizeof part->record.last_error);
    return true;
}

bool clone_start(struct step *step)
{
    struct part *const part = step->part;
    struct agent *const agent = part->moves->agent;
    if (!part->is_bound)
        return explain(&step->why, "job %s was never restored", part->record.id);
    if (!has_been_here(part->moves, &part->record)) {
        if (!let_run(part, &step->why))
            return false;
        const int error = agent_adopt_job(agent, &part->record, part->folder);
        if (error)
            return explain(&step->why, "can't write its journal: %s", strerror(-error));
        forwarding_refresh(part->moves, part->record.id);
    }
    put_record(&step->results, agent_job(agent, part->record.id));
    part->is_over = true;
    return true;
}

/* A node that has lost its state can't tell whether the job ran, and the leader keeps the image. */
void clone_confirm_start(struct request *request)
{
    struct job_record record;
    take_record(&request->arguments, &record);
    if (!request_is_sound(request))
        return;
    if (!has_been_here(request->moves, &record)) {
        request_refuse(request, "it has lost its record of job %s", record.id);
        return;
    }
    struct field_writer results = {0};
    put_record(&results, agent_job(request->moves->agent, record.id));
    request_grant(request, &results);
}

void clone_confirm_end(struct request *request)
{
    struct agent *const agent = request->moves->agent;
    struct job_record record;
    take_record(&request->arguments, &record);
    if (!request_is_sound(request))
        return;
    if (!agent_job_folder(agent, record.id) || job_is_over(agent_job(agent, record.id))) {
        request_grant(request, NULL);
        return;
    }
    agent_cancel_job(agent, record.id);
    request_refuse(request, "job %s is being cancelled", record.id);
}
