/* Clocks and the critical path, on random runs whose true times are known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "place/show/path_totals.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SEEDS = 400,
    MOST_TEST_RANKS = 7,
    MOST_ACTS = 40,
    ROOM = 2 * MOST_ACTS + 1, /* for a rank's steps */
};

static const double slack = 1e-6;

/* Until it is finished, each rank's steps begin at a multiple of ROOM. */
struct run {
    struct graph graph;
    unsigned short random[3];
    uint32_t host_count, host_of[MOST_TEST_RANKS];
    double length;
};

static uint32_t below(struct run *run, size_t limit)
{
    return (uint32_t)((size_t)nrand48(run->random) % limit);
}

/* Mostly nothing, so that many times tie. */
static double some_time(struct run *run)
{
    return below(run, 2) == 0 ? 0 : below(run, 8) / 4.0;
}

static double add_step(struct run *run, uint32_t rank, enum step_kind kind, size_t subject,
                       double work, double until)
{
    struct rank *own = &run->graph.ranks[rank];
    const uint32_t index = own->first_step + own->step_count++;
    const double at = fmax(until, segment_begin(&run->graph, rank, index) + work);
    run->graph.steps[index] = (struct step){
        at, (float)work, (float)work / 2, (float)work / 4, kind & 7U, subject & MOST_STEPS};
    run->length = fmax(run->length, at);
    return at;
}

static void add_message(struct run *run)
{
    struct graph *graph = &run->graph;
    const size_t number = graph->message_count++;
    const uint32_t from = below(run, graph->rank_count);
    const uint32_t to =
        (from + 1 + below(run, graph->rank_count - 1)) % (uint32_t)graph->rank_count;
    const double sent = add_step(run, from, STEP_SEND, number, some_time(run), 0);
    if (below(run, 2) == 0)
        add_step(run, to, STEP_POST, number, some_time(run), 0);
    const double received =
        add_step(run, to, STEP_RECEIVE, number, some_time(run), sent + some_time(run));
    graph->messages[number] = (struct message){
        .from = (uint16_t)from, .to = (uint16_t)to, .awaits_receiver = below(run, 2) == 0};
    if (graph->messages[number].awaits_receiver)
        add_step(run, from, STEP_SENT, number, some_time(run), received);
}

static void add_collective(struct run *run)
{
    struct graph *graph = &run->graph;
    const size_t number = graph->collective_count++;
    graph->collectives[number] =
        (struct collective){.root = (uint16_t)below(run, graph->rank_count),
                            .pattern = (uint8_t)below(run, AV_TRACE_PATTERNS)};
    double entered[MOST_TEST_RANKS] = {0};
    for (uint32_t rank = 0; rank < graph->rank_count; rank++)
        entered[rank] = add_step(run, rank, STEP_ENTER, number, some_time(run), 0);
    for (uint32_t rank = 0; rank < graph->rank_count; rank++) {
        double last = 0;
        for (uint32_t other = 0; other < graph->rank_count; other++)
            if (awaits_entry(graph, &graph->collectives[number], rank, other))
                last = fmax(last, entered[other]);
        add_step(run, rank, STEP_LEAVE, number, 0, last + some_time(run));
    }
}

static void finish(struct run *run)
{
    struct graph *graph = &run->graph;
    for (uint32_t rank = 0; rank < graph->rank_count; rank++) {
        struct rank *own = &graph->ranks[rank];
        add_step(run, rank, STEP_PLAIN, 0, some_time(run), 0);
        memmove(&graph->steps[graph->step_count], &graph->steps[own->first_step],
                own->step_count * sizeof *graph->steps);
        own->first_step = (uint32_t)graph->step_count;
        graph->step_count += own->step_count;
    }
    for (uint32_t i = 0; i < graph->step_count; i++) {
        if (graph->steps[i].kind == STEP_SEND)
            graph->messages[graph->steps[i].subject].send_step = i;
        if (graph->steps[i].kind == STEP_RECEIVE)
            graph->messages[graph->steps[i].subject].receive_step = i;
    }
}

static struct run make_run(unsigned short seed)
{
    struct run run = {.random = {1, seed, 2}};
    struct graph *graph = &run.graph;
    graph->rank_count = 2 + below(&run, MOST_TEST_RANKS - 1);
    run.host_count = 1 + below(&run, graph->rank_count);
    graph->ranks = allocate(graph->rank_count, sizeof *graph->ranks);
    graph->steps = allocate(graph->rank_count * ROOM, sizeof *graph->steps);
    graph->messages = allocate(MOST_ACTS, sizeof *graph->messages);
    graph->collectives = allocate(MOST_ACTS, sizeof *graph->collectives);
    graph->groups = allocate(graph->group_count = 1, sizeof *graph->groups);
    *graph->groups =
        (struct group){(uint32_t)graph->rank_count, allocate(graph->rank_count, sizeof(uint16_t))};
    for (uint32_t rank = 0; rank < graph->rank_count; rank++) {
        struct rank *own = &graph->ranks[rank];
        graph->groups->members[rank] = (uint16_t)rank;
        own->first_step = rank * ROOM;
        run.host_of[rank] = rank % run.host_count;
        own->path = strdup("trace");
        snprintf(own->header.identity.host, sizeof own->header.identity.host, "host%u",
                 run.host_of[rank]);
    }
    for (uint32_t acts = below(&run, MOST_ACTS); acts > 0; acts--) {
        if (below(&run, 6) == 0)
            add_collective(&run);
        else
            add_message(&run);
    }
    finish(&run);
    return run;
}

/* Sets each host's clock back by up to a day, and speeds it up by up to `gain`. */
static void spoil_clocks(struct run *run, double gain, double behind[MOST_TEST_RANKS])
{
    double rates[MOST_TEST_RANKS] = {0};
    for (uint32_t host = 0; host < run->host_count; host++) {
        behind[host] = below(run, 2) == 0 ? below(run, 86400) : some_time(run);
        rates[host] = 1 + gain * erand48(run->random);
    }
    for (uint32_t rank = 0; rank < run->graph.rank_count; rank++) {
        struct rank *own = &run->graph.ranks[rank];
        const uint32_t host = run->host_of[rank];
        own->began = 86400 - behind[host];
        for (uint32_t i = own->first_step; i < end_step(own); i++)
            run->graph.steps[i].at = own->began + run->graph.steps[i].at * rates[host];
    }
}

/* Checks every edge, by the definition in graph.h. Marks each host that an edge from another
 * reaches in no time. */
static void assert_causal(const struct timeline *timeline, bool is_tight[MOST_TEST_RANKS])
{
    const struct graph *graph = timeline->graph;
    for (uint32_t i = 0; i < graph->step_count; i++) {
        const uint32_t rank = rank_of_step(graph, i);
        const struct step *effect = &graph->steps[i];
        assert_true(effect->at >= segment_begin(graph, rank, i));
        for (uint32_t j = 0; j < graph->step_count; j++) {
            const struct step *cause = &graph->steps[j];
            if (cause->subject != effect->subject)
                continue;
            const uint32_t other = rank_of_step(graph, j);
            if ((cause->kind == STEP_SEND && effect->kind == STEP_RECEIVE) ||
                (cause->kind == STEP_ENTER && effect->kind == STEP_LEAVE &&
                 awaits_entry(graph, &graph->collectives[cause->subject], rank, other))) {
                assert_true(cause->at <= effect->at);
                if (timeline->host_of[rank] != timeline->host_of[other] &&
                    effect->at - cause->at < slack)
                    is_tight[timeline->host_of[rank]] = true;
            }
        }
    }
}

static void follow_leg(void *context, const struct leg *leg)
{
    double *now = context;
    assert_true(leg->begin == *now && leg->end >= leg->begin);
    *now = leg->end;
}

/* Returns how long it is. */
static double assert_path_is_whole(const struct timeline *timeline)
{
    const struct graph *graph = timeline->graph;
    const struct critical_path path = critical_path_of(timeline);
    double now = path.begin;
    each_leg(graph, &path, follow_leg, &now);
    assert_true(now == timeline->length);

    const struct traffic traffic = traffic_of(graph);
    struct path_totals totals = path_totals_of(graph, &traffic, &path);
    double sum = totals.other;
    for (size_t i = 0; i < graph->rank_count; i++)
        sum += totals.by_rank[i].elapsed;
    for (size_t i = 0; i < traffic.count; i++)
        sum += totals.by_flow[i];
    for (size_t i = 0; i < AV_TRACE_PATTERNS; i++)
        sum += totals.by_group[0][i];
    assert_true(fabs(sum - (path.end - path.begin)) < slack);
    assert_true(fabs(totals.computing.kept_off - totals.computing.elapsed / 4) < 100 * slack);
    for (size_t i = 1; i < totals.stretch_count; i++)
        assert_true(totals.longest[i - 1].length >= totals.longest[i].length);
    path_totals_free(&totals);
    free(traffic.flows);
    free(path.tasks);
    return sum;
}

static void test_true_clocks_stay_and_the_path_spans_the_run(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct run run = make_run((unsigned short)seed);
        struct timeline timeline = timeline_of(&run.graph);
        assert_int_equal(timeline.host_count, run.host_count);
        for (size_t host = 0; host < timeline.host_count; host++)
            assert_true(timeline.hosts[host].shift == 0);
        assert_true(timeline.drift == 0);
        assert_true(fabs(assert_path_is_whole(&timeline) - run.length) < slack);
        timeline_free(&timeline);
        graph_free(&run.graph);
    }
}

static void test_shifts_are_the_least_that_do(void **state)
{
    (void)state;
    size_t shifted = 0;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct run run = make_run((unsigned short)seed);
        double behind[MOST_TEST_RANKS] = {0};
        bool is_tight[MOST_TEST_RANKS] = {0};
        spoil_clocks(&run, 0, behind);
        struct timeline timeline = timeline_of(&run.graph);
        assert_causal(&timeline, is_tight);
        assert_true(timeline.drift < slack);
        for (size_t host = 0; host < timeline.host_count; host++) {
            assert_true(timeline.hosts[host].shift <= behind[host] + slack);
            assert_true(timeline.hosts[host].shift == 0 || is_tight[host]);
            shifted += timeline.hosts[host].shift > 0;
        }
        assert_path_is_whole(&timeline);
        timeline_free(&timeline);
        graph_free(&run.graph);
    }
    assert_true(shifted > SEEDS / 2);
}

static void test_clocks_that_drift(void **state)
{
    (void)state;
    size_t drifted = 0;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct run run = make_run((unsigned short)seed);
        double behind[MOST_TEST_RANKS] = {0};
        spoil_clocks(&run, 0.01, behind);
        struct timeline timeline = timeline_of(&run.graph);
        assert_causal(&timeline, (bool[MOST_TEST_RANKS]){0});
        assert_true(timeline.drift < 0.05 * run.length + slack);
        drifted += timeline.drift > slack;
        assert_path_is_whole(&timeline);
        timeline_free(&timeline);
        graph_free(&run.graph);
    }
    assert_true(drifted > SEEDS / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_true_clocks_stay_and_the_path_spans_the_run),
        cmocka_unit_test(test_shifts_are_the_least_that_do),
        cmocka_unit_test(test_clocks_that_drift),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
