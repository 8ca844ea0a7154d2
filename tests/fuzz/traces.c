/* Trace files: loaded, shown in every format, and placed. */
#include "blocks.h"
#include "playpen.h"
#include "trace_events.h"

#include "place/ranks/comparison.h"
#include "place/show/views.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* A spoilt header may claim more, and those take seconds. */
    MOST_SHOWN_RANKS = 6
};

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument);
void __wrap_remark(const char *format, ...);

/* The list of blocks has no lock. */
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument)
{
    (void)thread, (void)attributes, (void)start, (void)argument;
    return EAGAIN;
}

/* The playpen allows one line. */
void __wrap_remark(const char *format, ...)
{
    (void)format;
    target_reached("remark");
}

static void check_view(const struct analysis *analysis,
                       void (*view)(struct sink *sink, const struct analysis *analysis),
                       bool is_json)
{
    char *output = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&output, &size);
    struct sink *sink = sink_on(stream);
    view(sink, analysis);
    sink_close(sink);
    EXPECT(fclose(stream) == 0 && !strchr(output, '\x1b'));
    json_t *root = is_json ? json_loadb(output, size, 0, NULL) : NULL;
    EXPECT(root || !is_json);
    json_decref(root);
    free(output);
}

static void show(struct graph *graph)
{
    struct analysis analysis = {
        .graph = graph, .timeline = timeline_of(graph), .traffic = traffic_of(graph)};
    analysis.path = critical_path_of(&analysis.timeline);
    analysis.totals = path_totals_of(graph, &analysis.traffic, &analysis.path);
    print_graph_text(&analysis);
    check_view(&analysis, write_graph_json, true);
    check_view(&analysis, write_perfetto, true);
    check_view(&analysis, write_task_dot, false);
    check_view(&analysis, write_rank_dot, false);
    path_totals_free(&analysis.totals);
    free(analysis.path.tasks);
    free(analysis.traffic.flows);
    timeline_free(&analysis.timeline);
}

static void check_candidate(const struct problem *problem, const struct candidate *candidate)
{
    EXPECT(candidate->placement && isfinite(candidate->seconds) && candidate->seconds >= 0);
    uint32_t *counts = count_ranks(problem, candidate->placement);
    for (uint32_t host = 0; host < problem->host_count; host++)
        EXPECT(counts[host] <= problem->cluster->hosts[host].slots);
    free(counts);
}

static void place(const struct graph *graph)
{
    static const char *const files[] = {
        "p slots=2\nq slots=4 speed=0.5\n",
        "p slots=5 cpus=0.3\nq\nlink p q latency=1s bandwidth=1kB/s\n",
        "p slots=0\nq slots=6 cpus=2\n",
        "p\nq\nr slots=4 speed=100\nlink p q bandwidth=1MB/s\n",
    };
    const char *text = ONE_OF(files);
    playpen_write("d/stat", text, strlen(text));
    struct cluster cluster = cluster_read("d/stat");
    struct problem problem = problem_make(graph, &cluster);
    struct choice choice = choice_make(&problem);
    for (enum method method = 0; method < METHODS; method++)
        check_candidate(&problem, &choice.candidates[method]);
    print_comparison(stdout, &problem, &choice);
    print_comparison_json(stdout, &problem, &choice);
    choice_free(&choice);
    problem_free(&problem);
    cluster_free(&cluster);
}

static bool has_loaded;

static void use_traces(char **words)
{
    (void)words;
    const char *run = input_either() ? "all" : NULL;
    struct graph graph =
        graph_load(&(struct load_request){trace_paths, TRACED_RANKS, run, input_either()});
    has_loaded = true;
    if (graph.rank_count <= MOST_SHOWN_RANKS) {
        place(&graph);
        show(&graph);
        if (graph.message_count > 0)
            target_reached(graph.is_mpi ? "MPI messages" : "verbs messages");
        if (graph.collective_count > 0)
            target_reached("collectives");
    }
    graph_free(&graph);
}

static void play(void)
{
    draw_traces(input_either());
    /* A reader that dies leaves its file open, with the lowest free number. */
    const int next_fd = open(".", O_PATH | O_CLOEXEC);
    EXPECT(close(next_fd) == 0);
    has_loaded = false;
    blocks_begin();
    const bool has_returned = playpen_call(use_traces, NULL) == PLAYPEN_RETURNED;
    EXPECT(has_returned == has_loaded);
    EXPECT(blocks_end() == 0 || !has_returned);
    if (!has_returned) {
        close(next_fd);
        target_reached("refusal");
    }
}

static void run_input(void)
{
    playpen_visit(play);
}

const struct target target = {
    .prepare = playpen_prepare,
    .run = run_input,
    .milestones = (const char *const[]){"refusal", "remark", "MPI messages", "verbs messages",
                                        "collectives", NULL},
};
