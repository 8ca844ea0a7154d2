/* Everything, as JSON. It is streamed, since it may take gigabytes. */
#include "place/show/views.h"

#include "place/show/edges.h"
#include "place/show/labels.h"

enum {
    OUTPUT_VERSION = 1
};

static inline void put_time(struct sink *sink, const char *before, double seconds)
{
    sink_number(sink, before, whole_nanoseconds(seconds));
}

/* Of a word that needs no escaping. */
static inline void put_word(struct sink *sink, const char *before, const char *word)
{
    sink_text(sink, before);
    sink_text(sink, "\"");
    sink_text(sink, word);
    sink_text(sink, "\"");
}

static inline void put_computing(struct sink *sink, struct computing computing)
{
    put_time(sink, ",\"computing_ns\":", computing.elapsed);
    put_time(sink, ",\"kept_off_ns\":", computing.kept_off);
    put_time(sink, ",\"asleep_ns\":", computing.asleep);
}

static void put_hosts_and_ranks(struct sink *sink, const struct analysis *analysis)
{
    sink_begin_list(sink, ",\n\"hosts\":");
    for (size_t i = 0; i < analysis->timeline.host_count; i++) {
        sink_next_item(sink);
        sink_json_string(sink, "{\"name\":", analysis->timeline.hosts[i].name);
        put_time(sink, ",\"clock_shift_ns\":", analysis->timeline.hosts[i].shift);
        sink_text(sink, "}");
    }
    sink_begin_list(sink, "],\n\"ranks\":");
    for (size_t i = 0; i < analysis->graph->rank_count; i++) {
        const struct rank *rank = &analysis->graph->ranks[i];
        sink_next_item(sink);
        sink_number(sink, "{\"rank\":", i);
        sink_json_string(sink, ",\"host\":", rank->header.identity.host);
        sink_number(sink, ",\"pid\":", (uint32_t)rank->header.pid);
        sink_json_string(sink, ",\"command\":", rank->header.identity.command);
        sink_number(sink, ",\"first_task\":", rank->first_step);
        sink_number(sink, ",\"task_count\":", rank->step_count);
        put_time(sink, ",\"begin_ns\":", rank->began);
        put_time(sink, ",\"end_ns\":", analysis->graph->steps[last_step_of(rank)].at);
        put_computing(sink,
                      (struct computing){rank->elapsed,
                                         time_kept_off(rank->elapsed, rank->cpu, rank->asleep),
                                         rank->asleep});
        put_time(sink, ",\"waiting_ns\":", rank->waited);
        put_time(sink, ",\"waiting_cpu_ns\":", rank->waiting_cpu);
        sink_text(sink, "}");
    }
    sink_text(sink, "]");
}

static void put_traffic_and_groups(struct sink *sink, const struct analysis *analysis)
{
    sink_begin_list(sink, ",\n\"traffic\":");
    for (size_t i = 0; i < analysis->traffic.count; i++) {
        const struct flow *flow = &analysis->traffic.flows[i];
        sink_next_item(sink);
        sink_number(sink, "{\"from\":", flow->from);
        sink_number(sink, ",\"to\":", flow->to);
        sink_number(sink, ",\"messages\":", flow->messages);
        sink_number(sink, ",\"bytes\":", flow->bytes);
        sink_text(sink, "}");
    }
    sink_begin_list(sink, "],\n\"groups\":");
    for (size_t i = 0; i < analysis->graph->group_count; i++) {
        const struct group *group = &analysis->graph->groups[i];
        sink_next_item(sink);
        sink_text(sink, "[");
        for (size_t j = 0; j < group->size; j++)
            sink_number(sink, j > 0 ? "," : "", group->members[j]);
        sink_text(sink, "]");
    }
    sink_text(sink, "]");
}

static void put_path_parts(struct sink *sink, const struct analysis *analysis)
{
    const struct path_totals *totals = &analysis->totals;
    sink_begin_list(sink, ",\n\"by_rank\":");
    for (size_t i = 0; i < analysis->graph->rank_count; i++) {
        if (whole_nanoseconds(totals->by_rank[i].elapsed) == 0)
            continue;
        sink_next_item(sink);
        sink_number(sink, "{\"rank\":", i);
        put_computing(sink, totals->by_rank[i]);
        sink_text(sink, "}");
    }
    sink_begin_list(sink, "],\n\"by_pair\":");
    for (size_t i = 0; i < analysis->traffic.count; i++) {
        if (whole_nanoseconds(totals->by_flow[i]) == 0)
            continue;
        sink_next_item(sink);
        sink_number(sink, "{\"from\":", analysis->traffic.flows[i].from);
        sink_number(sink, ",\"to\":", analysis->traffic.flows[i].to);
        put_time(sink, ",\"length_ns\":", totals->by_flow[i]);
        sink_text(sink, "}");
    }
    sink_begin_list(sink, "],\n\"by_collective\":");
    for (size_t group = 0; group < analysis->graph->group_count; group++) {
        for (size_t pattern = 0; pattern < AV_TRACE_PATTERNS; pattern++) {
            if (whole_nanoseconds(totals->by_group[group][pattern]) == 0)
                continue;
            sink_next_item(sink);
            put_word(sink, "{\"pattern\":", pattern_label((enum av_trace_pattern)pattern));
            sink_number(sink, ",\"group\":", group);
            put_time(sink, ",\"length_ns\":", totals->by_group[group][pattern]);
            sink_text(sink, "}");
        }
    }
    sink_text(sink, "]");
}

/* What the step's event is about. */
static void put_subject(struct sink *sink, const struct graph *graph, const struct step *step)
{
    if (step->kind == STEP_ENTER || step->kind == STEP_LEAVE) {
        sink_number(sink, ",\"collective\":", collective_node(graph, step->subject));
    } else if (step->kind != STEP_PLAIN) {
        const struct message *message = &graph->messages[step->subject];
        sink_number(sink, ",\"from\":", message->from);
        sink_number(sink, ",\"to\":", message->to);
        sink_number(sink, ",\"bytes\":", message->bytes);
    }
}

static void put_stretch(struct sink *sink, const struct graph *graph, const struct stretch *stretch)
{
    const struct leg *leg = &stretch->first_leg;
    sink_next_item(sink);
    put_time(sink, "{\"begin_ns\":", leg->begin);
    put_time(sink, ",\"length_ns\":", stretch->length);
    if (leg->kind == LEG_CROSSING) {
        const struct step *step = &graph->steps[leg->step];
        put_word(sink, ",\"kind\":", step->kind == STEP_LEAVE ? "collective" : "message");
        put_subject(sink, graph, step);
    } else {
        sink_number(sink, ",\"kind\":\"rank\",\"rank\":", leg->rank);
        sink_number(sink, ",\"first_task\":", leg->step);
        sink_number(sink, ",\"task_count\":", stretch->task_count);
        put_time(sink, ",\"computing_ns\":", stretch->computing);
    }
    sink_text(sink, "}");
}

static void put_path(struct sink *sink, const struct analysis *analysis)
{
    const struct critical_path *path = &analysis->path;
    const struct path_totals *totals = &analysis->totals;
    put_time(sink, ",\n\"critical_path\":{\"begin_ns\":", path->begin);
    put_time(sink, ",\"length_ns\":", path->end - path->begin);
    put_computing(sink, totals->computing);
    put_time(sink, ",\"messages_ns\":", totals->messages);
    put_time(sink, ",\"collectives_ns\":", totals->collectives);
    put_time(sink, ",\"other_waits_ns\":", totals->other);
    put_path_parts(sink, analysis);
    sink_begin_list(sink, ",\n\"longest_stretches\":");
    for (size_t i = 0; i < totals->stretch_count; i++)
        put_stretch(sink, analysis->graph, &totals->longest[i]);
    sink_text(sink, "],\n\"tasks\":[");
    for (size_t i = 0; i < path->task_count; i++)
        sink_number(sink, i == 0 ? "" : i % 16 == 0 ? ",\n" : ",", path->tasks[i]);
    sink_text(sink, "]}");
}

static void put_task(struct sink *sink, const struct graph *graph, uint32_t rank, uint32_t index)
{
    static const char *const events[] = {
        [STEP_SEND] = "send",       [STEP_SENT] = "sent",   [STEP_POST] = "post",
        [STEP_RECEIVE] = "receive", [STEP_ENTER] = "enter", [STEP_LEAVE] = "leave",
        [STEP_PLAIN] = "none",
    };
    const struct step *step = &graph->steps[index];
    /* Differences of rounded times, so that a rank's tasks add up. */
    const uint64_t begin = whole_nanoseconds(segment_begin(graph, rank, index));
    const uint64_t end = whole_nanoseconds(segment_end(graph, rank, index));
    sink_next_item(sink);
    sink_number(sink, "{\"id\":", index);
    sink_number(sink, ",\"rank\":", rank);
    sink_number(sink, ",\"begin_ns\":", begin);
    sink_number(sink, ",\"computing_ns\":", end - begin);
    put_time(sink, ",\"cpu_ns\":", step->cpu);
    sink_number(sink, ",\"waiting_ns\":", whole_nanoseconds(step->at) - end);
    put_word(sink, ",\"event\":", events[step->kind]);
    put_subject(sink, graph, step);
    sink_text(sink, "}");
}

static void put_collective(struct sink *sink, const struct graph *graph, uint32_t index)
{
    const struct collective *collective = &graph->collectives[index];
    sink_next_item(sink);
    sink_number(sink, "{\"id\":", collective_node(graph, index));
    put_word(sink, ",\"pattern\":", pattern_label(collective->pattern));
    sink_number(sink, ",\"group\":", collective->group);
    sink_number(sink, ",\"root\":", root_of(graph, collective));
    sink_number(sink, ",\"bytes\":", collective->bytes);
    sink_text(sink, "}");
}

static void put_edge(void *context, const struct task_edge *edge)
{
    static const char *const kinds[] = {[EDGE_ORDER] = "order",
                                        [EDGE_MESSAGE] = "message",
                                        [EDGE_ENTER] = "enter",
                                        [EDGE_LEAVE] = "leave"};
    struct sink *sink = context;
    sink_next_item(sink);
    sink_number(sink, "{\"from\":", edge->from);
    sink_number(sink, ",\"to\":", edge->to);
    put_word(sink, ",\"kind\":", kinds[edge->kind]);
    if (edge->kind == EDGE_MESSAGE)
        sink_number(sink, ",\"bytes\":", edge->bytes);
    sink_text(sink, "}");
}

void write_graph_json(struct sink *sink, const struct analysis *analysis)
{
    const struct graph *graph = analysis->graph;
    sink_number(sink, "{\"format\":\"anyverbs-graph\",\"version\":", OUTPUT_VERSION);
    put_word(sink, ",\"traced_in\":", graph->is_mpi ? "mpi" : "verbs");
    sink_number(sink, ",\"event_count\":", graph->event_count);
    put_time(sink, ",\"elapsed_ns\":", analysis->timeline.length);
    put_time(sink, ",\"clock_drift_ns\":", analysis->timeline.drift);
    put_hosts_and_ranks(sink, analysis);
    put_traffic_and_groups(sink, analysis);
    put_path(sink, analysis);

    sink_begin_list(sink, ",\n\"tasks\":");
    for (uint32_t rank = 0; rank < graph->rank_count; rank++)
        for (uint32_t i = 0; i < graph->ranks[rank].step_count; i++)
            put_task(sink, graph, rank, graph->ranks[rank].first_step + i);
    sink_begin_list(sink, "],\n\"collectives\":");
    for (uint32_t i = 0; i < graph->collective_count; i++)
        put_collective(sink, graph, i);
    sink_begin_list(sink, "],\n\"edges\":");
    each_task_edge(graph, put_edge, sink);
    sink_text(sink, "]}\n");
}
