/* Prints trace files: a line for the header, and one for each event. With --times, each event's
 * line ends in its time and its work, in nanoseconds. Fails if a file is not whole. */
#include "trace/coding.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    const char *fields[AV_TRACE_MOST_FIELDS];
} kinds[AV_TRACE_KINDS] = {
    [AV_TRACE_END] = {"END", {NULL}},
    [AV_TRACE_GROUP] = {"GROUP", {"size", "twin"}},
    [AV_TRACE_MEMBERS] = {"MEMBERS", {"first", "count", "stride"}},
    [AV_TRACE_SEND] = {"SEND", {"peer", "bytes", "group", "tag"}},
    [AV_TRACE_PUT] = {"PUT", {"peer", "bytes"}},
    [AV_TRACE_GET] = {"GET", {"peer", "bytes"}},
    [AV_TRACE_SENT] = {"SENT", {"messages_ago"}},
    [AV_TRACE_POST] = {"POST", {NULL}},
    [AV_TRACE_RECEIVE] = {"RECEIVE", {"peer", "bytes", "group", "tag", "posts_ago"}},
    [AV_TRACE_COLLECTIVE] = {"COLLECTIVE", {"group", "pattern", "bytes", "root"}},
    [AV_TRACE_ENTER] = {"ENTER", {"group", "pattern", "bytes", "root"}},
    [AV_TRACE_LEAVE] = {"LEAVE", {"enters_ago"}},
    [AV_TRACE_QP] = {"QP",
                     {"number", "peer_gid_high", "peer_gid_low", "peer_lid", "peer_number",
                      "service", "gid_high", "gid_low", "lid"}},
    [AV_TRACE_AIM] = {"AIM",
                      {"number", "peer_gid_high", "peer_gid_low", "peer_lid", "peer_number"}},
    [AV_TRACE_REQUEST] = {"REQUEST", {"qp", "operation", "bytes", "is_awaited"}},
    [AV_TRACE_COMPLETION] = {"COMPLETION", {"qp"}},
    [AV_TRACE_ARRIVAL] = {"ARRIVAL", {"qp", "bytes", "source_qp", "source_lid"}},
};

static void print_event(const struct av_trace_event *event, bool shows_times)
{
    const char *const *fields = kinds[event->kind].fields;
    printf("%s", kinds[event->kind].name);
    for (size_t i = 0; i < AV_TRACE_MOST_FIELDS && fields[i]; i++)
        printf(" %s=%" PRIu64, fields[i], event->fields[i]);
    if (shows_times && event->kind == AV_TRACE_END)
        printf(" waiting_cpu=%" PRIu64, event->end.waiting_cpu);
    if (shows_times)
        printf(" at=%" PRIu64 " elapsed=%" PRIu64 " kept_off=%" PRIu64 " asleep=%" PRIu64,
               event->at, event->work.elapsed, event->work.kept_off, event->work.asleep);
    putchar('\n');
}

/* Returns what is wrong, or NULL. */
static const char *print_file(FILE *file, bool shows_times)
{
    uint8_t bytes[AV_TRACE_HEADER_BYTES];
    struct av_trace_header header;
    if (fread(bytes, sizeof bytes, 1, file) != 1 ||
        av_trace_decode_header(bytes, &header) != AV_TRACE_VERSION)
        return "NO TRACE";
    const struct av_identity_figures *identity = &header.identity;
    printf("HEADER is_mpi=%d rank=%d size=%d pid=%d host=%s job=%s backend=%s command=%s\n",
           header.is_mpi, identity->rank, identity->job_size, header.pid, identity->host,
           identity->job, identity->backend, identity->command);
    struct av_trace_event event = {0};
    size_t length = 0;
    while (event.kind != AV_TRACE_END) {
        length += fread(bytes + length, 1, sizeof bytes - length, file);
        const int taken = av_trace_decode(bytes, length, event.at, &event);
        if (taken <= 0)
            return taken == 0 ? "CUT OFF" : "BAD EVENT";
        print_event(&event, shows_times);
        length -= (size_t)taken;
        memmove(bytes, bytes + taken, length);
    }
    return length > 0 ? "BYTES AFTER THE END" : NULL;
}

int main(int argc, char **argv)
{
    const bool shows_times = argc > 1 && strcmp(argv[1], "--times") == 0;
    bool has_failed = false;
    for (int i = 1 + shows_times; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        const char *fault = file ? print_file(file, shows_times) : "NO FILE";
        if (fault)
            puts(fault);
        if (file)
            (void)fclose(file);
        has_failed |= fault != NULL;
    }
    return has_failed;
}
