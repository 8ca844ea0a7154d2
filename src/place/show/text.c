/* The summary for a terminal. It fits a screen or two, whatever the number of ranks. */
#include "place/show/views.h"

#include "place/show/edges.h"
#include "place/show/labels.h"
#include "tool/arrays.h"
#include "tool/table.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_RANKS_IN_FULL = 16,
    MOST_LEADERS = 8,
};

/* The heaviest of what was offered, from the heaviest on. Of equals, the first stays. */
struct leaders {
    struct {
        size_t index;
        double weight;
    } all[MOST_LEADERS + 1];
    size_t count;
    size_t offered;
    double rest; /* the weight of the others */
};

static void offer(struct leaders *leaders, size_t index, double weight)
{
    size_t place = leaders->count;
    for (; place > 0 && leaders->all[place - 1].weight < weight; place--)
        leaders->all[place] = leaders->all[place - 1];
    leaders->all[place].index = index;
    leaders->all[place].weight = weight;
    leaders->offered++;
    if (leaders->count < MOST_LEADERS)
        leaders->count++;
    else
        leaders->rest += leaders->all[MOST_LEADERS].weight;
}

static void print_and_free(struct table *table)
{
    if (table->row_count > 0) {
        putchar('\n');
        table_print(table, stdout);
    }
    table_free(table);
}

static void add_time(struct table *table, const char *heading, double seconds)
{
    table_add_figure(table, heading, duration_label(seconds).text);
}

static struct words share_of_path(const struct analysis *analysis, double seconds)
{
    const double length = analysis->path.end - analysis->path.begin;
    return say_percent(length > 0 ? seconds / length : 0);
}

static const char *host_label(const struct rank *rank)
{
    return rank->path[0] != '\0' ? rank->header.identity.host : "(no trace)";
}

static void print_run(const struct analysis *analysis)
{
    const struct graph *graph = analysis->graph;
    size_t traced_hosts = 0;
    for (size_t i = 0; i < analysis->timeline.host_count; i++)
        traced_hosts += analysis->timeline.hosts[i].name[0] != '\0';
    printf("Command: %s\n", first_command(graph));
    printf("Run:     %s, %s on %s, traced in %s\n", duration_label(analysis->timeline.length).text,
           say_count(graph->rank_count, "rank", "ranks").text,
           say_count(traced_hosts, "host", "hosts").text, graph->is_mpi ? "MPI" : "verbs");
    printf("Graph:   %s, %s and %s, from %s\n", say_count(graph->step_count, "task", "tasks").text,
           say_count(graph->collective_count, "collective", "collectives").text,
           say_count(count_task_edges(graph), "edge", "edges").text,
           say_count(graph->event_count, "event", "events").text);
    if (!graph->has_launchers_ranks && graph->rank_count > 1)
        puts("No launcher numbered the ranks, so they count in the order in which they began.");
}

static void add_rank(struct table *table, const struct analysis *analysis, size_t number)
{
    const struct rank *rank = &analysis->graph->ranks[number];
    table_add_row(table);
    table_add_figure(table, "Rank", say_number(number).text);
    table_add_text(table, "Host", host_label(rank));
    table_add_figure(table, "Tasks", say_number(rank->step_count).text);
    add_time(table, "Computing", rank->elapsed);
    add_time(table, "Kept off", time_kept_off(rank->elapsed, rank->cpu, rank->asleep));
    add_time(table, "Asleep", rank->asleep);
    add_time(table, "Waiting", rank->waited);
}

static void print_ranks(const struct analysis *analysis)
{
    const struct graph *graph = analysis->graph;
    struct table table = {0};
    if (graph->rank_count <= MOST_RANKS_IN_FULL) {
        for (size_t i = 0; i < graph->rank_count; i++)
            add_rank(&table, analysis, i);
        print_and_free(&table);
        return;
    }
    struct leaders most = {0};
    struct leaders least = {0};
    double sum = 0;
    for (size_t i = 0; i < graph->rank_count; i++) {
        const size_t from_end = graph->rank_count - 1 - i;
        offer(&most, i, graph->ranks[i].elapsed);
        offer(&least, from_end, -graph->ranks[from_end].elapsed);
        sum += graph->ranks[i].elapsed;
    }
    for (size_t i = 0; i < MOST_LEADERS / 2; i++)
        add_rank(&table, analysis, most.all[i].index);
    for (size_t i = MOST_LEADERS / 2; i-- > 0;)
        add_rank(&table, analysis, least.all[i].index);
    printf("\nA rank computes for %s on average. These compute most and least:\n",
           duration_label(sum / (double)graph->rank_count).text);
    print_and_free(&table);
}

static void print_matrix(const struct analysis *analysis)
{
    const size_t count = analysis->graph->rank_count;
    struct words numbers[MOST_RANKS_IN_FULL];
    for (size_t i = 0; i < count; i++)
        numbers[i] = say_number(i);
    struct table table = {0};
    for (uint32_t from = 0; from < count; from++) {
        table_add_row(&table);
        table_add_figure(&table, "From\\to", numbers[from].text);
        for (uint32_t to = 0; to < count; to++) {
            const struct flow *flow = flow_between(&analysis->traffic, from, to);
            table_add_figure(&table, numbers[to].text,
                             flow ? say_bytes((double)flow->bytes).text : NO_FIGURE);
        }
    }
    print_and_free(&table);
}

static void print_traffic(const struct analysis *analysis)
{
    const struct traffic *traffic = &analysis->traffic;
    if (traffic->count == 0) {
        puts("\nTraffic: none");
        return;
    }
    struct leaders heaviest = {0};
    uint64_t messages = 0;
    double bytes = 0;
    double between_hosts = 0;
    for (size_t i = 0; i < traffic->count; i++) {
        const struct flow *flow = &traffic->flows[i];
        offer(&heaviest, i, (double)flow->bytes);
        messages += flow->messages;
        bytes += (double)flow->bytes;
        if (analysis->timeline.host_of[flow->from] != analysis->timeline.host_of[flow->to])
            between_hosts += (double)flow->bytes;
    }
    printf("\nTraffic: %s in %s, of which %s between hosts\n", say_bytes(bytes).text,
           say_count(messages, "message", "messages").text, say_bytes(between_hosts).text);
    if (analysis->graph->rank_count <= MOST_RANKS_IN_FULL) {
        print_matrix(analysis);
        return;
    }
    if (heaviest.offered > heaviest.count)
        printf("The heaviest of %zu pairs:\n", traffic->count);
    struct table table = {0};
    for (size_t i = 0; i < heaviest.count; i++) {
        const struct flow *flow = &traffic->flows[heaviest.all[i].index];
        table_add_row(&table);
        table_add_figure(&table, "From", say_number(flow->from).text);
        table_add_figure(&table, "To", say_number(flow->to).text);
        table_add_figure(&table, "Bytes", say_bytes((double)flow->bytes).text);
        table_add_figure(&table, "Messages", say_number(flow->messages).text);
    }
    print_and_free(&table);
}

static void add_part(struct table *table, const struct analysis *analysis, const char *heading,
                     const char *name, double seconds)
{
    table_add_row(table);
    table_add_text(table, heading, name);
    add_time(table, "Time", seconds);
    table_add_figure(table, "Share", share_of_path(analysis, seconds).text);
}

static void print_others(const struct analysis *analysis, const struct leaders *leaders)
{
    if (leaders->offered > leaders->count)
        printf("and %zu more, with %s (%s)\n", leaders->offered - leaders->count,
               duration_label(leaders->rest).text, share_of_path(analysis, leaders->rest).text);
}

static void print_path_computing(const struct analysis *analysis)
{
    struct leaders leaders = {0};
    for (size_t i = 0; i < analysis->graph->rank_count; i++)
        if (whole_nanoseconds(analysis->totals.by_rank[i].elapsed) > 0)
            offer(&leaders, i, analysis->totals.by_rank[i].elapsed);
    struct table table = {0};
    for (size_t i = 0; i < leaders.count; i++) {
        const size_t rank = leaders.all[i].index;
        const struct computing *computing = &analysis->totals.by_rank[rank];
        add_part(&table, analysis, "Computing", say("rank %zu", rank).text, computing->elapsed);
        add_time(&table, "Kept off", computing->kept_off);
        add_time(&table, "Asleep", computing->asleep);
        table_add_text(&table, "Host", analysis->graph->ranks[rank].header.identity.host);
    }
    print_and_free(&table);
    print_others(analysis, &leaders);
}

static struct words pair_label(uint32_t from, uint32_t to)
{
    return say("from rank %" PRIu32 " to %" PRIu32, from, to);
}

/* The flows are numbered first, and then each pattern of each group. */
static void print_path_communication(const struct analysis *analysis)
{
    const struct flow *flows = analysis->traffic.flows;
    const size_t flow_count = analysis->traffic.count;
    struct leaders leaders = {0};
    for (size_t i = 0; i < flow_count; i++)
        if (whole_nanoseconds(analysis->totals.by_flow[i]) > 0)
            offer(&leaders, i, analysis->totals.by_flow[i]);
    for (size_t i = 0; i < analysis->graph->group_count * AV_TRACE_PATTERNS; i++) {
        const double time = analysis->totals.by_group[i / AV_TRACE_PATTERNS][i % AV_TRACE_PATTERNS];
        if (whole_nanoseconds(time) > 0)
            offer(&leaders, flow_count + i, time);
    }
    struct table table = {0};
    for (size_t i = 0; i < leaders.count; i++) {
        const size_t index = leaders.all[i].index;
        const struct words name =
            index < flow_count
                ? pair_label(flows[index].from, flows[index].to)
                : collective_label(analysis->graph, (index - flow_count) / AV_TRACE_PATTERNS,
                                   (index - flow_count) % AV_TRACE_PATTERNS);
        add_part(&table, analysis, "Communication", name.text, leaders.all[i].weight);
    }
    print_and_free(&table);
    print_others(analysis, &leaders);
}

static struct words stretch_label(const struct graph *graph, const struct stretch *stretch)
{
    const struct step *step = &graph->steps[stretch->first_leg.step];
    if (stretch->first_leg.kind != LEG_CROSSING)
        return say("%s on rank %" PRIu32, say_count(stretch->task_count, "task", "tasks").text,
                   stretch->first_leg.rank);
    if (step->kind == STEP_LEAVE)
        return collective_label(graph, graph->collectives[step->subject].group,
                                graph->collectives[step->subject].pattern);
    const struct message *message = &graph->messages[step->subject];
    return say("%s %s", say_bytes((double)message->bytes).text,
               pair_label(message->from, message->to).text);
}

static void print_path(const struct analysis *analysis)
{
    const struct path_totals *totals = &analysis->totals;
    const struct critical_path *path = &analysis->path;
    printf("\nCritical path: %s, through %s", duration_label(path->end - path->begin).text,
           say_count(path->task_count, "task", "tasks").text);
    if (path->begin > 0.01 * path->end)
        printf("; rank %" PRIu32 ", where it starts, began %s into the run",
               rank_of_step(analysis->graph, path->tasks[0]), duration_label(path->begin).text);
    printf("\n  computing      %s (%s), of which %s kept off a core and %s asleep\n",
           duration_label(totals->computing.elapsed).text,
           share_of_path(analysis, totals->computing.elapsed).text,
           duration_label(totals->computing.kept_off).text,
           duration_label(totals->computing.asleep).text);
    const double communication = totals->messages + totals->collectives;
    printf("  communication  %s (%s)\n", duration_label(communication).text,
           share_of_path(analysis, communication).text);
    if (whole_nanoseconds(totals->other) > 0)
        printf("  other waits    %s (%s)\n", duration_label(totals->other).text,
               share_of_path(analysis, totals->other).text);
    print_path_computing(analysis);
    print_path_communication(analysis);

    struct table table = {0};
    for (size_t i = 0; i < totals->stretch_count; i++) {
        const struct stretch *stretch = &totals->longest[i];
        add_part(&table, analysis, "Longest stretches",
                 stretch_label(analysis->graph, stretch).text, stretch->length);
        add_time(&table, "Computing", stretch->computing);
        add_time(&table, "Begins at", stretch->first_leg.begin);
    }
    print_and_free(&table);
}

void print_graph_text(const struct analysis *analysis)
{
    print_run(analysis);
    print_ranks(analysis);
    print_traffic(analysis);
    print_path(analysis);
}
