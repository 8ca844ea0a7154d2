#include "sched/agent/output.h"

#include "sched/agent/clients.h"
#include "sched/agent/requests.h"
#include "sched/keeper/keeper.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_WAIT (2 * AV_SECOND)

static const char *const file_names[] = {KEEPER_STDOUT, KEEPER_STDERR};

struct reader {
    struct av_list link;
    struct client *client;
    char id[JOB_ID_SIZE];
    uint64_t offsets[COUNT(file_names)];
    av_time deadline;
};

/* Returns its length, or a negative errno. */
static long put_piece(struct field_writer *fields, const struct job *job, const char *name,
                      uint64_t offset)
{
    static uint8_t bytes[OUTPUT_PIECE];
    long length = 0;
    if (job->path) {
        char *path = format_text("%s/%s", job->path, name);
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        length = av_system_result(fd < 0 ? -1 : pread(fd, bytes, sizeof bytes, (off_t)offset));
        av_close(&fd);
        free(path);
    }
    if (length == -ENOENT && job->facts.record.state != JOB_DONE)
        length = 0;
    put_bytes(fields, bytes, length > 0 ? (size_t)length : 0);
    return length;
}

/* Returns whether the client has had its reply. */
static bool try_reply(const struct reader *reader, bool may_be_empty)
{
    const struct job *job = job_here_or_reply(reader->client, reader->id);
    if (!job)
        return true;
    struct field_writer fields = {0};
    put_record(&fields, &job->facts.record);
    long longest = 0;
    for (size_t i = 0; i < COUNT(file_names); i++) {
        const long length = put_piece(&fields, job, file_names[i], reader->offsets[i]);
        if (length < 0) {
            client_refuse(reader->client, "can't read %s/%s: %s", job->path, file_names[i],
                          strerror((int)-length));
            free(fields.bytes);
            return true;
        }
        longest = length > longest ? length : longest;
    }
    const bool is_over = job_is_over(&job->facts.record);
    if (longest == 0 && !is_over && !may_be_empty) {
        free(fields.bytes);
        return false;
    }
    put_u8(&fields, is_over && longest < OUTPUT_PIECE);
    put_u64(&fields, job->facts.dropped_bytes);
    client_reply(reader->client, VERDICT_DONE, &fields);
    return true;
}

void serve_output(struct client *client, struct field_reader *request)
{
    struct reader reader = {.client = client, .deadline = av_clock() + LONGEST_WAIT};
    take_text_into(request, reader.id, sizeof reader.id);
    for (size_t i = 0; i < COUNT(file_names); i++)
        reader.offsets[i] = take_u64(request);
    if (client_is_garbled(client, request) || try_reply(&reader, false))
        return;
    struct reader *waiting = allocate(1, sizeof *waiting);
    *waiting = reader;
    av_list_init(&waiting->link);
    av_list_append(&client->agent->readers, &waiting->link);
}

/* For one job, or with NULL for all. */
static void look_again(struct agent *agent, const char *id, av_time now)
{
    AV_LIST_EACH (link, &agent->readers) {
        struct reader *reader = AV_CONTAINER(link, struct reader, link);
        if ((!id || strcmp(reader->id, id) == 0) && try_reply(reader, reader->deadline <= now)) {
            av_list_remove(link);
            free(reader);
        }
    }
}

void wake_readers(struct agent *agent, const char *id)
{
    look_again(agent, id, 0);
}

void output_tick(struct agent *agent, av_time now)
{
    look_again(agent, NULL, now);
}
