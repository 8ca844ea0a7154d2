#include "sched/keeper/ghost.h"

#include "sched/keeper/criu.h"
#include "sched/keeper/family.h"
#include "sched/keeper/keep.h"
#include "sched/keeper/members.h"
#include "sched/mesh/fields.h"
#include "tool/arrays.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What a keeper must know beside CRIU's files. The image's version covers it. */
#define FACTS_FILE "job"

static const char *const outputs[] = {KEEPER_STDOUT, KEEPER_STDERR};

static int open_empty_folder(struct keeper_why *why)
{
    (void)keeper_remove_tree(FD_FOLDER, IMAGE_FOLDER);
    const int folder = mkdirat(FD_FOLDER, IMAGE_FOLDER, S_IRWXU) == 0
                           ? openat(FD_FOLDER, IMAGE_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                           : -1;
    return folder < 0 ? keeper_fail_errno(why, "can't make a folder in %s", keep.path) : folder;
}

static void discard_folder(int *folder)
{
    keeper_close(folder);
    (void)keeper_remove_tree(FD_FOLDER, IMAGE_FOLDER);
}

static int add_own_files(int folder, struct keeper_why *why)
{
    const struct record record = keep_record();
    struct field_writer facts = {0};
    put_text(&facts, record.control_name);
    put_u8(&facts, record.state.is_suspended);
    put_u64(&facts, keep.output_limit);
    put_u64(&facts, record.state.dropped_bytes);
    for (size_t i = 0; i < STREAMS; i++)
        put_u64(&facts, keep.pipe_inodes[i]);
    int fd = openat(folder, FACTS_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    errno = fd < 0 ? errno : ENOSPC;
    const bool is_done = fd >= 0 && write(fd, facts.bytes, facts.length) == (ssize_t)facts.length &&
                         symlinkat("../" KEEPER_STDOUT, folder, KEEPER_STDOUT) == 0 &&
                         symlinkat("../" KEEPER_STDERR, folder, KEEPER_STDERR) == 0;
    const int error = is_done ? 0 : keeper_fail_errno(why, "can't write in %s", keep.path);
    keeper_close(&fd);
    free(facts.bytes);
    return error;
}

int ghost_export(struct image_writer *writer, const char *label, size_t paused_members,
                 struct keeper_why *why)
{
    const struct record record = keep_record();
    if (family_is_split(&record))
        return keeper_fail(
            why, ENOTSUP, "the job has a daemon that was restored once, and can't be dumped again");
    int folder = open_empty_folder(why);
    if (folder < 0)
        return folder;
    int error = criu_dump(record.root, family_warden(&record), folder, why);
    if (!error && !keep_catch_up())
        error = keeper_fail(why, ESRCH, "the job is over");
    if (!error && members_expected() > paused_members)
        error = keeper_fail(why, EAGAIN, "a process opened the device during the pause; try again");
    if (!error)
        error = add_own_files(folder, why);
    if (!error)
        error = image_write_body(writer, label, folder, why);
    discard_folder(&folder);
    return error;
}

static int take_own_files(int folder, uint64_t old_inodes[STREAMS], bool *is_suspended,
                          struct keeper_why *why)
{
    struct field_reader in = {0};
    char *facts = keeper_read_file(folder, FACTS_FILE, &in.left);
    in.bytes = (const uint8_t *)facts;
    const char *control_name = take_text(&in, AV_CONTROL_LONGEST_NAME + 1);
    *is_suspended = take_u8(&in);
    keep.output_limit = take_u64(&in);
    const uint64_t dropped_bytes = take_u64(&in);
    for (size_t i = 0; i < STREAMS; i++)
        old_inodes[i] = take_u64(&in);
    int error = in.is_bad ? keeper_fail(why, EBADMSG, "the image doesn't describe its job") : 0;
    for (size_t i = 0; !error && i < COUNT(outputs); i++)
        if (renameat(folder, outputs[i], FD_FOLDER, outputs[i]) != 0)
            error = keeper_fail_errno(why, "can't take the job's %s from the image", outputs[i]);
    if (!error && keep_adopt(control_name, dropped_bytes) != 0)
        error = keeper_fail_errno(why, "can't open the job's output in %s", keep.path);
    free(facts);
    return error;
}

int ghost_import(int image, uint32_t seconds, char **label, bool *is_suspended,
                 struct keeper_why *why)
{
    uint64_t old_inodes[STREAMS];
    int folder = open_empty_folder(why);
    if (folder < 0)
        return folder;
    int error = image_read(image, seconds, folder, label, why);
    if (!error)
        error = take_own_files(folder, old_inodes, is_suspended, why);
    if (!error && keep.init_error)
        error = keeper_fail(why, ENOTSUP, "can't make PID and mount namespaces for the job: %s",
                            strerror(keep.init_error));
    if (!error)
        error = criu_restore(keep_record().root, keep.job_pipes, old_inodes, folder, why);
    discard_folder(&folder);
    /* After a failure they stay open, or the keeper would end before it has said why. */
    for (size_t i = 0; !error && i < STREAMS; i++)
        keeper_close(&keep.job_pipes[i]);
    return error;
}
