/* The client's node leads a checkpoint, and writes the file. */
#include "core/system.h"
#include "sched/moves/checkpoint_file.h"
#include "sched/moves/deal.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Where the file system allows, it has no name until it is whole, so a crash leaves nothing. */
struct draft {
    int folder;
    int file;
    char name[64];
    bool is_named;
    const char *final_name;
};

static bool fail_to_write(struct deal *deal, int error)
{
    return explain(&deal->why, "can't write %s: %s", deal->path, strerror(error));
}

static bool open_draft(struct deal *deal, struct draft *draft)
{
    struct stat old;
    const bool exists = fstatat(draft->folder, draft->final_name, &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (!exists && errno != ENOENT)
        return fail_to_write(deal, errno);
    if (!*draft->final_name || (exists && !S_ISREG(old.st_mode)))
        return explain(&deal->why, "%s is no regular file", deal->path);
    snprintf(draft->name, sizeof draft->name, ".anyverbs-checkpoint.%" PRIx64, av_random());
    /* Images hold all of a job's memory, so the file is the user's alone. */
    draft->file = openat(draft->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (draft->file < 0) {
        draft->file =
            openat(draft->folder, draft->name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
        draft->is_named = draft->file >= 0;
    }
    return draft->file >= 0 || fail_to_write(deal, errno);
}

static bool write_head(struct deal *deal, int file, const struct checkpoint_index *index)
{
    task_leave(deal->task);
    const int error = checkpoint_write_head(file, index);
    task_enter(deal->task);
    return !error || fail_to_write(deal, -error);
}

static bool fill_draft(struct deal *deal, int file)
{
    struct checkpoint_index index = {deal->stops, deal->count,
                                     allocate(deal->count, sizeof *index.entries)};
    for (size_t i = 0; i < deal->count; i++)
        index.entries[i] = (struct checkpoint_entry){.record = deal->members[i].record,
                                                     .length = deal->members[i].image.length};
    bool is_written = write_head(deal, file, &index);
    for (size_t i = 0; is_written && i < deal->count; i++) {
        const int error = image_fetch(deal->moves, deal->task, &deal->members[i].image, file,
                                      &index.entries[i].checksum, &deal->why);
        is_written = !error || (error != -EREMOTEIO && fail_to_write(deal, -error));
    }
    is_written = is_written && write_head(deal, file, &index);
    free(index.entries);
    return is_written;
}

static bool make_lasting(struct draft *draft)
{
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", draft->file);
    if (fsync(draft->file) ||
        (!draft->is_named && linkat(AT_FDCWD, link, draft->folder, draft->name, AT_SYMLINK_FOLLOW)))
        return false;
    draft->is_named = renameat(draft->folder, draft->name, draft->folder, draft->final_name) != 0;
    if (draft->is_named)
        return false;
    /* A folder that can't be read can't be synced either. */
    const int folder = openat(draft->folder, ".", O_RDONLY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    return true;
}

static bool publish(struct deal *deal, struct draft *draft)
{
    task_leave(deal->task);
    const bool is_done = make_lasting(draft) || fail_to_write(deal, errno);
    task_enter(deal->task);
    return is_done;
}

static bool write_checkpoint(struct deal *deal)
{
    struct draft draft = {.folder = client_file(deal->client),
                          .file = -1,
                          .final_name = strrchr(deal->path, '/') + 1};
    task_leave(deal->task);
    bool is_done = open_draft(deal, &draft);
    task_enter(deal->task);
    is_done = is_done && deal_hold(deal) && deal_pause(deal, deal->count > 1) && deal_dump(deal) &&
              fill_draft(deal, draft.file) && (!deal->stops || deal_prepare(deal)) &&
              publish(deal, &draft);
    task_leave(deal->task);
    if (draft.is_named)
        unlinkat(draft.folder, draft.name, 0);
    av_close(&draft.file);
    task_enter(deal->task);
    return is_done;
}

static void lead(void *subject)
{
    struct deal *const deal = subject;
    if (!write_checkpoint(deal)) {
        explain(&deal->why, "can't checkpoint: %s", deal->why.text);
        deal_abort(deal, deal->why.text);
        deal_refuse(deal, "%s", deal->why.text);
    } else if (!deal->stops) {
        deal_abort(deal, "");
    } else if (!deal_decide(deal)) {
        deal_abort(deal, deal->why.text);
        deal_refuse(deal, "the file is written, but the jobs go on: %s", deal->why.text);
    } else {
        deal_carry_out(deal);
        deal_settle(deal);
    }
    client_answer(deal->client, "%s", "");
    deal_close(deal);
}

static bool is_sound(struct moves *moves, struct client *client,
                     const struct checkpoint_order *order)
{
    if (order->count == 0 || order->count > MOST_CHECKPOINTED_JOBS || *order->path != '/') {
        client_refuse(client, "a checkpoint needs a file, and 1 to %d jobs",
                      MOST_CHECKPOINTED_JOBS);
        return false;
    }
    for (size_t i = 0; i < order->count; i++) {
        if (!agent_job(moves->agent, order->ids[i])) {
            client_refuse(client, "there is no job %s", order->ids[i]);
            return false;
        }
    }
    return true;
}

void moves_checkpoint(struct moves *moves, struct client *client,
                      const struct checkpoint_order *order)
{
    if (!is_sound(moves, client, order))
        return;
    struct deal *const deal = deal_open(moves, lead);
    deal->client = client;
    deal->path = format_text("%s", order->path);
    deal->stops = order->stops;
    for (size_t i = 0; i < order->count; i++) {
        const struct job_record *const record = agent_job(moves->agent, order->ids[i]);
        deal_add_member(deal, record->node, record, false);
    }
}
