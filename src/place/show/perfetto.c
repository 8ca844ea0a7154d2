/* A timeline in the JSON of Chrome's trace events, which Perfetto reads.
 *
 * A track's slices must not overlap. An arrow's ends bind to the slices that enclose their times,
 * and its start must come first. A thread's id counts for the whole file, and 0 is special. */
#include "place/show/views.h"

#include "place/show/labels.h"

enum {
    PATH_PROCESS = 1,
    FIRST_HOST_PROCESS = 2,
    /* Past every process, and its last digits are the rank. */
    FIRST_RANK_THREAD = 100000,
    /* These take about a gigabyte, and a browser's tab has some two. */
    MOST_STEPS_TO_VIEW = 3 * 1000 * 1000,
};

struct track {
    struct sink *sink;
    const struct graph *graph;
    struct words place; /* its ids, as members of an event */
};

static struct track track_of(struct sink *sink, const struct graph *graph, size_t process,
                             size_t thread)
{
    return (struct track){sink, graph, say("{\"pid\":%zu,\"tid\":%zu", process, thread)};
}

static void begin_event(const struct track *track)
{
    sink_next_item(track->sink);
    sink_text(track->sink, track->place.text);
}

static inline void put_microseconds(struct sink *sink, const char *before, uint64_t nanoseconds)
{
    const char fraction[] = {'.', (char)('0' + nanoseconds / 100 % 10),
                             (char)('0' + nanoseconds / 10 % 10), (char)('0' + nanoseconds % 10)};
    sink_number(sink, before, nanoseconds / 1000);
    sink_bytes(sink, fraction, sizeof fraction);
}

/* `what` is "process" or "thread". */
static void put_name(const struct track *track, const char *what, const char *name, size_t order)
{
    struct sink *sink = track->sink;
    begin_event(track);
    sink_text(sink, say(",\"ph\":\"M\",\"name\":\"%s_name\"", what).text);
    sink_json_string(sink, ",\"args\":{\"name\":", name);
    sink_text(sink, "}}");
    begin_event(track);
    sink_text(sink, say(",\"ph\":\"M\",\"name\":\"%s_sort_index\"", what).text);
    sink_number(sink, ",\"args\":{\"sort_index\":", order);
    sink_text(sink, "}}");
}

/* Stops within the name. Returns false, and writes nothing, if the slice takes no time. */
static bool begin_slice(const struct track *track, double begin, double end)
{
    const uint64_t first = whole_nanoseconds(begin);
    const uint64_t last = whole_nanoseconds(end);
    if (last <= first)
        return false;
    begin_event(track);
    put_microseconds(track->sink, ",\"ph\":\"X\",\"ts\":", first);
    put_microseconds(track->sink, ",\"dur\":", last - first);
    sink_text(track->sink, ",\"name\":\"");
    return true;
}

/* The rest of a wait's name, and of its slice. */
static void end_wait(const struct track *track, const struct step *step)
{
    struct sink *sink = track->sink;
    uint64_t bytes = 0;
    if (step->kind == STEP_LEAVE) {
        const struct collective *collective = &track->graph->collectives[step->subject];
        sink_text(sink, pattern_label(collective->pattern));
        bytes = collective->bytes;
    } else if (step->kind == STEP_RECEIVE || step->kind == STEP_SENT) {
        const struct message *message = &track->graph->messages[step->subject];
        if (step->kind == STEP_RECEIVE)
            sink_number(sink, "receive from ", message->from);
        else if (message->is_fetched)
            sink_number(sink, "read from ", message->from);
        else
            sink_number(sink, "send to ", message->to);
        bytes = message->bytes;
    } else {
        sink_text(sink, "other wait\"}");
        return;
    }
    sink_number(sink, "\",\"args\":{\"bytes\":", bytes);
    sink_text(sink, "}}");
}

/* Keeps an arrow's end within the rank's slices, which leave no gap. */
static uint64_t within_rank(const struct graph *graph, uint32_t rank, uint64_t moment)
{
    const uint64_t first = whole_nanoseconds(graph->ranks[rank].began) + 1;
    const uint64_t end = whole_nanoseconds(graph->steps[last_step_of(&graph->ranks[rank])].at);
    if (first >= end)
        return 0;
    return moment < first ? first : moment < end ? moment : end - 1;
}

/* One end of an arrow from the slice before the send to the one after the receive. */
static void put_arrow_end(const struct track *track, const struct step *step)
{
    const struct graph *graph = track->graph;
    const struct message *message = &graph->messages[step->subject];
    if (message->receive_step == NO_STEP)
        return;
    const uint64_t sent = whole_nanoseconds(graph->steps[message->send_step].at);
    const uint64_t received = whole_nanoseconds(graph->steps[message->receive_step].at);
    const uint64_t start = within_rank(graph, message->from, sent > 0 ? sent - 1 : 0);
    const uint64_t finish = within_rank(graph, message->to, received + 1);
    if (start == 0 || finish <= start)
        return;
    begin_event(track);
    if (step->kind == STEP_SEND)
        put_microseconds(track->sink, ",\"ph\":\"s\",\"ts\":", start);
    else
        put_microseconds(track->sink, ",\"ph\":\"f\",\"bp\":\"e\",\"ts\":", finish);
    sink_number(track->sink,
                ",\"cat\":\"message\",\"name\":\"message\",\"id\":", (uint64_t)step->subject + 1);
    sink_text(track->sink, "}");
}

static void put_rank(const struct track *track, uint32_t rank)
{
    const struct graph *graph = track->graph;
    const struct rank *own = &graph->ranks[rank];
    put_name(track, "thread", say("rank %u", rank).text, rank);
    for (uint32_t index = own->first_step; index < end_step(own); index++) {
        const struct step *step = &graph->steps[index];
        const double end = segment_end(graph, rank, index);
        if (begin_slice(track, segment_begin(graph, rank, index), end)) {
            sink_number(track->sink, "compute\",\"args\":{\"task\":", index);
            sink_number(track->sink, ",\"cpu_ns\":", whole_nanoseconds(step->cpu));
            sink_text(track->sink, "}}");
        }
        if (begin_slice(track, end, step->at))
            end_wait(track, step);
        if (step->kind == STEP_SEND || step->kind == STEP_RECEIVE)
            put_arrow_end(track, step);
    }
}

static void put_leg(void *context, const struct leg *leg)
{
    const struct track *track = context;
    if (!begin_slice(track, leg->begin, leg->end))
        return;
    sink_number(track->sink, "rank ", leg->rank);
    sink_text(track->sink, ": ");
    if (leg->kind == LEG_COMPUTING)
        sink_text(track->sink, "compute\"}");
    else
        end_wait(track, &track->graph->steps[leg->step]);
}

void write_perfetto(struct sink *sink, const struct analysis *analysis)
{
    const struct graph *graph = analysis->graph;
    const struct timeline *timeline = &analysis->timeline;
    sink_begin_list(sink, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":");
    struct track track = track_of(sink, graph, PATH_PROCESS, PATH_PROCESS);
    put_name(&track, "process", "critical path", 0);
    put_name(&track, "thread", "critical path", 0);
    each_leg(graph, &analysis->path, put_leg, &track);

    size_t named_hosts = 0;
    for (uint32_t rank = 0; rank < graph->rank_count; rank++) {
        const size_t host = timeline->host_of[rank];
        track = track_of(sink, graph, FIRST_HOST_PROCESS + host, FIRST_RANK_THREAD + rank);
        if (host == named_hosts)
            put_name(&track, "process", timeline->hosts[host].name, ++named_hosts);
        put_rank(&track, rank);
    }
    sink_text(sink, "]}\n");

    if (graph->step_count > MOST_STEPS_TO_VIEW)
        remark("a timeline of %zu tasks may be too large for a browser; open it with Perfetto's "
               "trace_processor --httpd",
               graph->step_count);
}
