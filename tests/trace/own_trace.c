#include "own_trace.h"

#include "trace/coding.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[] = "/tmp/anyverbs-trace.XXXXXX";

const char *start_tracing(void)
{
    CHECK_MADE(mkdtemp(folder));
    setenv("ANYVERBS_TRACE", folder, 1);
    return folder;
}

static void decode(struct trace *trace, const uint8_t *bytes, size_t length)
{
    CHECK_GE(length, AV_TRACE_HEADER_BYTES);
    CHECK_EQ(av_trace_decode_header(bytes, &trace->header), AV_TRACE_VERSION);
    struct av_trace_event event = {0};
    size_t room = 0;
    for (size_t at = AV_TRACE_HEADER_BYTES; at < length;) {
        CHECK(!trace->is_whole);
        const int taken = av_trace_decode(bytes + at, length - at, event.at, &event);
        CHECK_GE(taken, 0);
        if (taken == 0)
            return;
        if (trace->count == room) {
            room = 2 * room + 64;
            trace->events = reallocarray(trace->events, room, sizeof event);
            CHECK_MADE(trace->events);
        }
        trace->events[trace->count++] = event;
        trace->is_whole = event.kind == AV_TRACE_END;
        at += (size_t)taken;
    }
}

static bool find_files(const char *process, glob_t *found)
{
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/*.%s.*" AV_TRACE_SUFFIX, folder, process);
    return glob(pattern, 0, NULL, found) == 0;
}

struct trace *read_trace(pid_t process)
{
    static struct trace trace;
    char number[16];
    glob_t found;
    struct stat status;
    snprintf(number, sizeof number, "%d", (int)process);
    if (!find_files(number, &found))
        return NULL;
    CHECK_EQ(found.gl_pathc, 1);
    FILE *file = fopen(found.gl_pathv[0], "rbe");
    CHECK_MADE(file);
    CHECK_SYS(fstat(fileno(file), &status));
    uint8_t *bytes = malloc((size_t)status.st_size);
    CHECK_MADE(bytes);
    free(trace.events);
    trace = (struct trace){0};
    decode(&trace, bytes, fread(bytes, 1, (size_t)status.st_size, file));
    CHECK_EQ(trace.header.pid, process);
    free(bytes);
    fclose(file);
    globfree(&found);
    return &trace;
}

void remove_traces(void)
{
    glob_t found;
    if (find_files("*", &found)) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            CHECK_SYS(unlink(found.gl_pathv[i]));
        globfree(&found);
    }
    CHECK_SYS(rmdir(folder));
}

struct trace *finish_trace(struct test_side *side)
{
    test_barrier(side);
    test_close_all(side);
    struct trace *trace = read_trace(getpid());
    CHECK(trace && trace->is_whole && !trace->header.is_mpi);
    remove_traces();
    return trace;
}

const struct av_trace_event *expect_event(struct trace *trace, enum av_trace_kind kind)
{
    test_note("event %zu", trace->next);
    CHECK(trace->next < trace->count);
    CHECK_EQ(trace->events[trace->next].kind, kind);
    return &trace->events[trace->next++];
}

size_t count_events(const struct trace *trace, enum av_trace_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < trace->count; i++)
        count += trace->events[i].kind == kind;
    return count;
}
