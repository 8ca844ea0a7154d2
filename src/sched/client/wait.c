#include "sched/client/commands.h"
#include "sched/client/trail.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    RETRY_MICROSECONDS = 200000
};

/* Returns its length. */
static size_t copy_piece(struct reply *reply, FILE *stream)
{
    size_t length = 0;
    const uint8_t *bytes = take_bytes(&reply->fields, &length);
    if (fwrite(bytes, 1, length, stream) < length || fflush(stream) != 0)
        die(EXIT_OWN_ERROR, "can't write the output: %s", strerror(errno));
    return length;
}

static int status_of(const struct job_record *record)
{
    if (record->state == JOB_CHECKPOINTED)
        remark("job %s was stopped by a checkpoint", record->id);
    else if (record->state == JOB_LOST)
        remark("job %s is lost: %s", record->id, record->last_error);
    else
        return record->exit_status;
    return EXIT_OWN_ERROR;
}

int wait_for_job(struct session *session, const char *id)
{
    FILE *const streams[] = {stdout, stderr};
    uint64_t offsets[COUNT(streams)] = {0};
    struct trail trail = trail_of(id);
    uint64_t dropped = 0;
    session->outlasts_agent = true;
    for (bool is_complete = false, has_remarked = false; !is_complete;) {
        struct field_writer fields = {0};
        for (size_t i = 0; i < COUNT(streams); i++)
            put_u64(&fields, offsets[i]);
        struct reply reply = ask_along_trail(session, &trail, ASK_OUTPUT, &fields);
        free(fields.bytes);
        if (is_unreachable(&reply)) {
            /* Anywhere else, this would get among the job's own output. */
            if (!has_remarked && isatty(STDERR_FILENO))
                remark("still waiting: %s", reply_why(&reply));
            has_remarked = true;
            usleep(RETRY_MICROSECONDS);
        } else {
            require_done(&reply);
            for (size_t i = 0; i < COUNT(streams); i++)
                offsets[i] += copy_piece(&reply, streams[i]);
            is_complete = take_u8(&reply.fields);
            dropped = take_u64(&reply.fields);
            require_done(&reply);
            has_remarked = false;
        }
        reply_free(&reply);
    }
    const int status = status_of(&trail.record);
    if (!dropped)
        return status;
    remark("%s of job %s's output could not be kept on its node", say_bytes((double)dropped).text,
           id);
    return status ? status : EXIT_OWN_ERROR;
}

int wait_command(const struct command_line *line)
{
    for (size_t i = 0; i < line->operand_count; i++)
        trail_of(line->operands[i]);
    struct session session = session_open();
    int first_failure = EXIT_SUCCESS;
    for (size_t i = 0; i < line->operand_count; i++) {
        const int status = wait_for_job(&session, line->operands[i]);
        first_failure = first_failure ? first_failure : status;
    }
    return first_failure;
}
