/* The part of a job that is moved away, or checkpointed. */
#include "core/system.h"
#include "sched/moves/checkpoint_file.h"
#include "sched/moves/part.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define IMAGE_FILE "agent-image"
#define DRAFT_FILE "agent-draft"

static int open_image(const struct part *part, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" IMAGE_FILE, part->folder);
    return open(path, flags | O_CLOEXEC, 0600);
}

static void remove_image(struct part *part)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" IMAGE_FILE, part->folder);
    image_withdraw(part->moves, part->name);
    task_leave(part->task);
    unlink(path);
    task_enter(part->task);
}

static void release(struct part *part, const char *error)
{
    if (part->is_held)
        agent_release_job(part->moves->agent, part->record.id, error);
    part->is_held = false;
}

static bool hold(struct step *step, const char *id)
{
    struct part *const part = step->part;
    struct agent *const agent = part->moves->agent;
    const int error = agent_hold_job(agent, id);
    if (error)
        return explain(&step->why, "job %s %s", id,
                       error == -ENOENT  ? "is not there"
                       : error == -ESRCH ? "is over"
                                         : "is being started, moved or cancelled");
    part->is_held = true;
    part->record = *agent_job(agent, id);
    part->folder = format_text("%s", agent_job_folder(agent, id));
    struct keeper_state state;
    if (!can_move_here(part->task, &step->why) || !part_read_state(part, &state, &step->why))
        return false;
    if (!state.is_movable)
        return explain(&step->why, "job %s was started while CRIU didn't work there", id);
    return part_save(part, &step->why);
}

bool original_hold(struct step *step)
{
    struct part *const part = step->part;
    if (!hold(step, take_text(step->arguments, JOB_ID_SIZE))) {
        release(part, step->why.text);
        part->is_over = true;
        return false;
    }
    uint64_t size = 0;
    keeper_image_size(part->folder, &size);
    put_record(&step->results, &part->record);
    put_u64(&step->results, size);
    return true;
}

bool original_pause(struct step *step)
{
    const uint32_t seconds = take_u32(step->arguments);
    const bool is_with_peers = take_u8(step->arguments);
    task_leave(step->part->task);
    const int error = keeper_pause(step->part->folder, seconds, is_with_peers, &step->why);
    task_enter(step->part->task);
    return !error;
}

bool original_dump(struct step *step)
{
    struct part *const part = step->part;
    const int file = open_image(part, O_RDWR | O_CREAT | O_TRUNC);
    if (file < 0)
        return explain(&step->why, "can't make a file in %s: %s", part->folder, strerror(errno));
    uint64_t length = 0;
    task_leave(part->task);
    const int error =
        keeper_dump(part->folder, file, part->record.id, STEP_SECONDS, &length, &step->why);
    task_enter(part->task);
    image_offer(part->moves, part->name, file);
    put_u64(&step->results, length);
    return !error;
}

bool original_prepare(struct step *step)
{
    struct part *const part = step->part;
    struct job_record record;
    const bool stops = take_u8(step->arguments);
    take_record(step->arguments, &record);
    if (step->arguments->is_bad || strcmp(record.id, part->record.id) != 0)
        return explain(&step->why, "the job's new record is malformed");
    struct keeper_state state;
    if (!part_read_state(part, &state, &step->why))
        return false;
    if (state.phase != KEEPER_DUMPED)
        return explain(&step->why, "job %s has ended meanwhile", part->record.id);
    part->record = record;
    part->stops = stops;
    part->is_bound = true;
    return part_save(part, &step->why);
}

/* A job that has left and come back has another folder. */
static bool is_still_here(const struct part *part)
{
    const char *const folder = agent_job_folder(part->moves->agent, part->record.id);
    return folder && strcmp(folder, part->folder) == 0;
}

bool original_retire(struct step *step)
{
    struct part *const part = step->part;
    if (!part->is_bound)
        return explain(&step->why, "job %s was not prepared to end", part->record.id);
    if (!part->stops && is_still_here(part))
        forwarding_begin(part->moves, &part->record, part->folder);
    task_leave(part->task);
    int error = keeper_retire(part->folder, &step->why);
    task_enter(part->task);
    struct keeper_state state;
    struct keeper_why ignored;
    if (error && !(part_read_state(part, &state, &ignored) && keeper_is_over(state.phase)))
        return false;
    if (part->stops) {
        release(part, NULL);
    } else if (is_still_here(part)) {
        error = agent_hand_over_job(part->moves->agent, &part->record);
        if (error)
            return explain(&step->why, "can't write its journal: %s", strerror(-error));
        part->is_held = false;
    }
    return true;
}

/* The job's folder and `path` are in the same folder. */
static int save_as(const struct part *part, int image, const char *path)
{
    int folder = open(part->folder, O_PATH | O_CLOEXEC);
    int above = openat(folder, "..", O_RDONLY | O_CLOEXEC);
    int file = openat(folder, DRAFT_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int error = file < 0 ? -errno : checkpoint_wrap_image(file, &part->record, image);
    if (!error && (fsync(file) || renameat(folder, DRAFT_FILE, AT_FDCWD, path)))
        error = -errno;
    if (error)
        unlinkat(folder, DRAFT_FILE, 0);
    else
        fsync(above);
    av_close(&file);
    av_close(&above);
    av_close(&folder);
    return error;
}

bool original_keep(struct step *step)
{
    struct part *const part = step->part;
    char *const path = kept_checkpoint(part->moves, part->record.id);
    task_leave(part->task);
    int image = open_image(part, O_RDONLY);
    const int error = image < 0 ? -errno : save_as(part, image, path);
    av_close(&image);
    task_enter(part->task);
    if (error)
        explain(&step->why, "can't write %s: %s", path, strerror(-error));
    else
        remark("job %s was given up amid its move; `anyverbs sched restore %s` revives it",
               part->record.id, path);
    free(path);
    /* An image that has gone won't come back. */
    return !error || error == -ENOENT;
}

bool original_forget(struct step *step)
{
    struct part *const part = step->part;
    remove_image(part);
    if (!is_still_here(part) && !part->stops)
        part_remove_folder(part, part->folder);
    part->is_over = true;
    return true;
}

/* Even a call that fails may have let it go on; then its keeper sees to the rest. */
static bool let_go_on(struct part *part)
{
    struct keeper_why why;
    task_leave(part->task);
    const int error = keeper_go_on(part->folder, NULL, NULL, &why);
    task_enter(part->task);
    struct keeper_state state;
    return !error || (part_read_state(part, &state, &why) && state.phase != KEEPER_DUMPING &&
                      state.phase != KEEPER_DUMPED);
}

void original_abort(struct part *part, const char *why)
{
    while (!let_go_on(part))
        task_sleep(part->task, RETRY_INTERVAL);
    remove_image(part);
    release(part, *why ? why : NULL);
}

void original_recover(struct part *part)
{
    part->is_held = is_still_here(part) && agent_hold_job(part->moves->agent, part->record.id) == 0;
    const int file = part->is_bound ? open_image(part, O_RDONLY) : -1;
    if (file >= 0)
        image_offer(part->moves, part->name, file);
}
