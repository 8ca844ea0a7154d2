/* migrate, checkpoint and restore, which the agent carries out. */
#include "sched/client/commands.h"
#include "sched/client/nodes.h"
#include "sched/client/trail.h"
#include "tool/ending.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Frees the fields. */
static int order(struct session *session, enum operation operation, struct field_writer *fields)
{
    struct reply reply = session_ask(session, "", operation, fields);
    free(fields->bytes);
    require_done(&reply);
    fputs(take_text(&reply.fields, MOST_FRAME_BYTES), stdout);
    reply_free(&reply);
    return EXIT_SUCCESS;
}

static void put_job(struct field_writer *fields, struct session *session, const char *id)
{
    const struct job_record record = locate_job(session, id);
    if (job_is_over(&record))
        die(EXIT_OWN_ERROR, "job %s is over: it is %s", id, job_state_name(record.state));
    put_record(fields, &record);
}

int migrate_command(const struct command_line *line)
{
    struct session session = session_open();
    char node[MESH_NODE_SIZE];
    resolve_node(&session, line->operands[1], node);
    struct field_writer fields = {0};
    put_text(&fields, node);
    put_job(&fields, &session, line->operands[0]);
    return order(&session, ASK_MIGRATE, &fields);
}

/* Puts the file's absolute path, and returns its folder. */
static int open_place(struct field_writer *fields, const char *typed)
{
    char path[PATH_MAX];
    char folder[PATH_MAX];
    char whole[PATH_MAX];
    struct stat status;
    if (stat(typed, &status) == 0 && !S_ISREG(status.st_mode))
        die(EXIT_OWN_ERROR, "can't write %s: it is no regular file", typed);
    if (!realpath(typed, path))
        snprintf(path, sizeof path, "%s", typed);
    const char *slash = strrchr(path, '/');
    char *name = format_text("%s", slash ? slash + 1 : path);
    int fd = -1;
    if (realpath(dirname(path), folder) && access(folder, W_OK) == 0)
        fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        die(EXIT_OWN_ERROR, "can't write %s: %s", typed, strerror(errno));
    if (!name[0] ||
        snprintf(whole, sizeof whole, "%s/%s", folder[1] ? folder : "", name) >= PATH_MAX)
        die(EXIT_OWN_ERROR, "can't write %s: %s", typed, strerror(name[0] ? ENAMETOOLONG : EISDIR));
    put_text(fields, whole);
    free(name);
    return fd;
}

int checkpoint_command(const struct command_line *line)
{
    const char *output = option_value(line, "output");
    if (!output)
        die(EXIT_OWN_ERROR, "name the checkpoint's file with --output FILE");
    if (line->operand_count > MOST_CHECKPOINTED_JOBS)
        die(EXIT_OWN_ERROR, "a checkpoint holds at most %d jobs", MOST_CHECKPOINTED_JOBS);
    struct session session = session_open();
    struct field_writer fields = {0};
    const int folder = open_place(&fields, output);
    put_u8(&fields, option_value(line, "stop") != NULL);
    for (size_t i = 0; i < line->operand_count; i++) {
        for (size_t j = 0; j < i; j++)
            if (strcmp(line->operands[i], line->operands[j]) == 0)
                die(EXIT_OWN_ERROR, "job %s is named twice", line->operands[i]);
        put_job(&fields, &session, line->operands[i]);
    }
    session.file = folder;
    return order(&session, ASK_CHECKPOINT, &fields);
}

int restore_command(const struct command_line *line)
{
    const char *typed = line->operands[0];
    char path[PATH_MAX];
    struct stat status;
    const int file = open(typed, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0 || fstat(file, &status) < 0)
        die(EXIT_OWN_ERROR, "can't read %s: %s", typed, strerror(errno));
    if (!S_ISREG(status.st_mode) || !realpath(typed, path))
        die(EXIT_OWN_ERROR, "can't read %s: it is no regular file", typed);
    struct session session = session_open();
    char node[MESH_NODE_SIZE] = "";
    if (option_value(line, "node"))
        resolve_node(&session, option_value(line, "node"), node);
    struct field_writer fields = {0};
    put_text(&fields, path);
    put_text(&fields, node);
    put_u8(&fields, option_value(line, "force") != NULL);
    session.file = file;
    return order(&session, ASK_RESTORE, &fields);
}
