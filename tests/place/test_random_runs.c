/* Seeded runs that could really have happened, on seeded hosts. */
#include "place/ranks/choice.h"
#include "place/ranks/replay.h"
#include "trace/coding.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    RANKS = 5,
    HOSTS = 3,
    ACTS = 30,
    SEEDS = 60,
};

static struct writer {
    FILE *file;
    av_time now;
} writers[RANKS];

static char folder[] = "/tmp/anyverbs-runs-XXXXXX";
static unsigned seed;

static unsigned below(unsigned limit)
{
    return (unsigned)rand_r(&seed) % limit;
}

static const char *path_of(const char *name, unsigned number, const char *suffix)
{
    static char path[100];
    snprintf(path, sizeof path, "%s/%s%u%s", folder, name, number, suffix);
    return path;
}

static void emit(unsigned rank, struct av_trace_event event)
{
    struct writer *writer = &writers[rank];
    uint8_t bytes[AV_TRACE_MOST_EVENT_BYTES];
    event.work.elapsed = below(2) ? below(1 + 4 * rank) * AV_MILLISECOND : 0;
    event.at = writer->now + event.work.elapsed + below(2) * AV_MILLISECOND;
    fwrite(bytes, 1, av_trace_encode(bytes, &event, writer->now), writer->file);
    writer->now = event.at;
}

/* As an MPI that buffers everything would allow. Returns the bytes of a message, or 0. */
static uint64_t act(void)
{
    const unsigned from = below(RANKS);
    const unsigned to = below(RANKS);
    const uint64_t bytes = below(2) ? 8 : 200000;
    if (below(4) == 0) {
        const struct av_trace_event event = {
            .kind = AV_TRACE_COLLECTIVE, .collective = {0, below(AV_TRACE_PATTERNS), bytes, from}};
        for (unsigned rank = 0; rank < RANKS; rank++)
            emit(rank, event);
        return 0;
    }
    const bool posts = below(2);
    if (posts)
        emit(to, (struct av_trace_event){.kind = AV_TRACE_POST});
    emit(from, (struct av_trace_event){.kind = AV_TRACE_SEND, .message = {to, bytes}});
    if (bytes > 8)
        emit(from, (struct av_trace_event){.kind = AV_TRACE_SENT, .sent = {1}});
    if (below(2)) { /* one that overtakes it */
        emit(from,
             (struct av_trace_event){.kind = AV_TRACE_SEND, .message = {.peer = to, .tag = 1}});
        emit(to, (struct av_trace_event){.kind = AV_TRACE_RECEIVE,
                                         .message = {.peer = from, .tag = 1}});
    }
    emit(to, (struct av_trace_event){.kind = AV_TRACE_RECEIVE,
                                     .message = {.peer = from, .posts_ago = posts}});
    return bytes;
}

static struct graph random_run(void)
{
    for (unsigned rank = 0; rank < RANKS; rank++) {
        uint8_t header[AV_TRACE_HEADER_BYTES];
        av_trace_encode_header(
            header,
            &(struct av_trace_header){
                {.host = "h0", .rank = (int32_t)rank, .job_size = RANKS}, (int32_t)rank, true});
        writers[rank] = (struct writer){.file = fopen(path_of("", rank, AV_TRACE_SUFFIX), "w")};
        fwrite(header, 1, sizeof header, writers[rank].file);
        emit(rank, (struct av_trace_event){.kind = AV_TRACE_GROUP, .group = {RANKS}});
        emit(rank, (struct av_trace_event){.kind = AV_TRACE_MEMBERS,
                                           .members = {RANKS - 1, RANKS, UINT64_MAX}});
    }
    uint64_t bytes = 0;
    for (unsigned i = 0; i < ACTS; i++)
        bytes += act();
    for (unsigned rank = 0; rank < RANKS; rank++) {
        emit(rank,
             (struct av_trace_event){.kind = AV_TRACE_END, .end = {below(20) * AV_MILLISECOND}});
        assert_int_equal(fclose(writers[rank].file), 0);
    }
    const struct graph graph =
        graph_load(&(struct load_request){.paths = (char *[]){folder}, .path_count = 1});
    for (size_t i = 0; i < graph.message_count; i++) {
        assert_int_not_equal(graph.messages[i].receive_step, NO_STEP);
        bytes -= graph.messages[i].bytes;
    }
    assert_int_equal(bytes, 0);
    for (unsigned rank = 0; rank < RANKS; rank++)
        unlink(path_of("", rank, AV_TRACE_SUFFIX));
    return graph;
}

static struct cluster random_hosts(void)
{
    const char *path = path_of("hosts", 0, "");
    FILE *file = fopen(path, "w");
    for (unsigned i = 0; i < HOSTS; i++)
        fprintf(file,
                "h%u slots=%u speed=0.%u cpus=%u.5\nlink h%u * latency=%uus bandwidth=%uMB/s\n", i,
                2 + below(3), 1 + below(9), below(3), i, 1 + below(500), 5 + below(100));
    assert_int_equal(fclose(file), 0);
    const struct cluster cluster = cluster_read(path);
    unlink(path);
    return cluster;
}

static bool fits(const struct problem *problem, const uint32_t *placement)
{
    uint32_t *counts = count_ranks(problem, placement);
    bool all_fit = true;
    for (unsigned i = 0; i < HOSTS; i++)
        all_fit &= counts[i] <= problem->cluster->hosts[i].slots;
    free(counts);
    return all_fit;
}

static void check_bounds(const struct problem *problem, const uint32_t *placement, double seconds)
{
    double work[HOSTS] = {0};
    for (unsigned rank = 0; rank < RANKS; rank++) {
        const struct host *host = &problem->cluster->hosts[placement[rank]];
        work[placement[rank]] += problem->loads[rank].work;
        assert_true(seconds * 1.0001 >= problem->loads[rank].work / host->speed);
        assert_true(seconds * 1.0001 >=
                    work[placement[rank]] / (host->cpus * host_core_speed(host)));
    }
    assert_true(isfinite(seconds));
}

static double best_of_all(const struct problem *problem)
{
    double best = INFINITY;
    for (unsigned code = 0; code < pow(HOSTS, RANKS); code++) {
        uint32_t placement[RANKS];
        for (unsigned rank = 0, rest = code; rank < RANKS; rank++, rest /= HOSTS)
            placement[rank] = rest % HOSTS;
        if (fits(problem, placement)) {
            const double seconds = replay(problem, placement);
            check_bounds(problem, placement, seconds);
            best = fmin(best, seconds);
        }
    }
    return best;
}

static void the_choice_fits_and_is_near_the_best(void **state)
{
    (void)state;
    double ratios = 0;
    assert_non_null(mkdtemp(folder));
    for (unsigned i = 0; i < SEEDS; i++) {
        seed = i;
        struct graph graph = random_run();
        struct cluster cluster = random_hosts();
        struct problem problem = problem_make(&graph, &cluster);
        struct choice choice = choice_make(&problem);
        const double chosen = choice.candidates[choice.chosen].seconds;
        for (enum method method = 0; method < METHODS; method++) {
            assert_true(fits(&problem, choice.candidates[method].placement));
            assert_true(chosen <= choice.candidates[method].seconds * 1.001);
        }
        ratios += chosen / best_of_all(&problem);
        choice_free(&choice);
        problem_free(&problem);
        cluster_free(&cluster);
        graph_free(&graph);
    }
    rmdir(folder);
    print_message("the choice takes %.3f times as long as the best\n", ratios / SEEDS);
    assert_true(ratios / SEEDS < 1.02);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_choice_fits_and_is_near_the_best)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
