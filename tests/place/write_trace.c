/* Makes trace files in a folder from lines on stdin:  write_trace DIR
 *
 *   mpi RANK SIZE HOST [JOB [START]]   begins a file; group 0 is the world. START is in seconds
 *   verbs HOST [START]                 begins one of a process that has no rank
 *   work SECONDS [KEPT-OFF [ASLEEP]]   before the next event
 *   wait SECONDS                       before the next event, after its work
 *   KIND FIELD...                      an event, with the fields of trace/format.h; the rest are 0:
 *       send PEER BYTES GROUP TAG      receive PEER BYTES GROUP TAG POSTS-AGO      sent AGO
 *       collective GROUP PATTERN BYTES ROOT      qp NUMBER 0 0 PEER-LID PEER-NUMBER SERVICE 0 0 LID
 *   repeat COUNT ... again             in between, a field `i` is the number of the turn
 *   cut                                ends the file with no END; else it gets one by itself
 *
 * A semicolon ends a line too. */
#include "trace/coding.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_WORDS = 1 + AV_TRACE_MOST_FIELDS,
    MOST_REPEATED = 256,
};

static const char *const kinds[AV_TRACE_KINDS] = {
    "",        "end",        "group", "members", "send", "put", "get",     "sent",       "post",
    "receive", "collective", "enter", "leave",   "qp",   "aim", "request", "completion", "arrival"};

struct entry {
    struct av_trace_event event; /* `at` is its wait */
    unsigned turn_fields;
};

static const char *folder;
static FILE *file;
static av_time now;
static struct entry pending, repeated[MOST_REPEATED];
static size_t repeated_count;
static uint64_t turns;

static void fail(const char *why, const char *word)
{
    fprintf(stderr, "write_trace: %s: %s\n", why, word);
    exit(1);
}

static av_time nanoseconds(const char *word)
{
    return word ? (av_time)(strtod(word, NULL) * AV_SECOND + 0.5) : 0;
}

static void emit(const struct entry *entry, uint64_t turn)
{
    struct av_trace_event event = entry->event;
    uint8_t bytes[AV_TRACE_MOST_EVENT_BYTES];
    for (unsigned i = 0; i < AV_TRACE_MOST_FIELDS; i++)
        if (entry->turn_fields & 1U << i)
            event.fields[i] = turn;
    event.at += now + event.work.elapsed;
    fwrite(bytes, 1, av_trace_encode(bytes, &event, now), file);
    now = event.at;
}

static void close_file(bool ends)
{
    pending.event.kind = AV_TRACE_END;
    if (file && ends)
        emit(&pending, 0);
    if (file && fclose(file) != 0)
        fail("can't write", folder);
    file = NULL;
    pending = (struct entry){0};
}

static void open_file(long rank, long size, const char *host, const char *job, const char *start)
{
    static int32_t pid;
    struct av_trace_header header = {
        .pid = ++pid,
        .is_mpi = rank >= 0,
        .identity = {.rank = (int32_t)rank,
                     .job_size = (int32_t)size,
                     .command = "program",
                     .started_at = 1700000000 * AV_SECOND + nanoseconds(start)}};
    snprintf(header.identity.host, sizeof header.identity.host, "%s", host);
    snprintf(header.identity.job, sizeof header.identity.job, "%s", job ? job : "");
    char path[4096];
    uint8_t bytes[AV_TRACE_HEADER_BYTES];
    close_file(true);
    snprintf(path, sizeof path, "%s/%d" AV_TRACE_SUFFIX, folder, pid);
    file = fopen(path, "w");
    if (!file)
        fail("can't write", path);
    av_trace_encode_header(bytes, &header);
    fwrite(bytes, 1, sizeof bytes, file);
    now = 0;
    if (header.is_mpi) {
        emit(&(struct entry){.event = {.kind = AV_TRACE_GROUP, .group.size = (uint64_t)size}}, 0);
        emit(
            &(struct entry){.event = {.kind = AV_TRACE_MEMBERS, .members = {0, (uint64_t)size, 1}}},
            0);
    }
}

static void take_event(char **words)
{
    unsigned kind = AV_TRACE_END;
    while (kind < AV_TRACE_KINDS && strcmp(words[0], kinds[kind]) != 0)
        kind++;
    if (kind == AV_TRACE_KINDS || !file || repeated_count == MOST_REPEATED)
        fail("unexpected", words[0]);
    pending.event.kind = kind;
    for (unsigned i = 0; i < AV_TRACE_MOST_FIELDS && words[1 + i]; i++) {
        pending.event.fields[i] = strtoull(words[1 + i], NULL, 0);
        pending.turn_fields |= (unsigned)(words[1 + i][0] == 'i') << i;
    }
    if (turns > 0)
        repeated[repeated_count++] = pending;
    else
        emit(&pending, 0);
    pending = (struct entry){0};
    if (kind == AV_TRACE_END)
        close_file(false);
}

static void take_line(char **words)
{
    if (strcmp(words[0], "mpi") == 0 && words[1] && words[2] && words[3]) {
        open_file(strtol(words[1], NULL, 10), strtol(words[2], NULL, 10), words[3], words[4],
                  words[5]);
    } else if (strcmp(words[0], "verbs") == 0 && words[1]) {
        open_file(-1, 0, words[1], NULL, words[2]);
    } else if (strcmp(words[0], "work") == 0) {
        pending.event.work = (struct av_trace_work){nanoseconds(words[1]), nanoseconds(words[2]),
                                                    nanoseconds(words[3])};
    } else if (strcmp(words[0], "wait") == 0) {
        pending.event.at = nanoseconds(words[1]);
    } else if (strcmp(words[0], "repeat") == 0 && words[1]) {
        turns = strtoull(words[1], NULL, 10);
    } else if (strcmp(words[0], "again") == 0) {
        for (uint64_t turn = 0; turn < turns; turn++)
            for (size_t i = 0; i < repeated_count; i++)
                emit(&repeated[i], turn);
        turns = repeated_count = 0;
    } else if (strcmp(words[0], "cut") == 0) {
        close_file(false);
    } else {
        take_event(words);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2)
        fail("usage", "write_trace DIR");
    folder = argv[1];
    char *text = NULL;
    for (size_t room = 0; getline(&text, &room, stdin) > 0;) {
        char *rest = text;
        for (char *line; (line = strsep(&rest, ";\n"));) {
            char *words[MOST_WORDS + 1] = {0};
            char *place = NULL;
            for (size_t i = 0; i < MOST_WORDS; i++)
                words[i] = strtok_r(i == 0 ? line : NULL, " ", &place);
            if (words[0])
                take_line(words);
        }
    }
    free(text);
    close_file(true);
    return 0;
}
