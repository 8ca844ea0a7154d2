/* Times `anyverbs place --dag`, the first argument, on graphs of several shapes and two sizes. */
#include "schedules.h"

#include <fcntl.h>
#include <sys/resource.h>

enum {
    HOSTS = 100,
    FEWER = 10000,
    MORE = 40000,
    LAYER = 200,
    TRIES = 3,
    /* Linear growth gives 4, and quadratic 16. With 6,400 slots, the first tasks find them all
     * empty and come cheaper, which gives 7. */
    MOST_TIME_GROWTH = 12,
    MOST_MEMORY_GROWTH = 5,
};

enum shape {
    INDEPENDENT,
    CHAIN,
    LAYERS,
    FORK_JOIN,
    GAPS,
};

struct row {
    const char *name;
    enum shape shape;
    unsigned slots; /* of each host of a hosts file; with 0 there is none, and costs are lists */
};

static const struct row rows[] = {
    {"independent", INDEPENDENT, 0},
    {"chain", CHAIN, 0},
    {"layers", LAYERS, 0},
    {"fork and join", FORK_JOIN, 0},
    {"many gaps", GAPS, 0},
    {"layers, 1 slot", LAYERS, 1},
    {"fork and join, 1 slot", FORK_JOIN, 1},
    {"layers, 64 slots", LAYERS, 64},
    {"fork and join, 64 slots", FORK_JOIN, 64},
};

struct usage {
    double seconds, mebibytes;
};

static const char *program;

/* For GAPS, half the tasks are a chain that hops between two processors, and leaves gaps there that
 * the other half just fail to fit. */
static double cost_of(enum shape shape, unsigned task, unsigned count, unsigned host,
                      uint64_t *seed)
{
    if (shape != GAPS)
        return 1 + (double)(draw(seed) >> 11) * 0x1p-53 * 99;
    if (task < count / 2)
        return host == task % 2 ? 1 : 1e6;
    return host < 2 ? 3.5 : 1e5;
}

static void print_edges_to(FILE *stream, const struct row *row, unsigned to, unsigned count,
                           uint64_t *seed)
{
    unsigned first = 0;
    unsigned sources = 0;
    if (row->shape == CHAIN || (row->shape == GAPS && to < count / 2)) {
        first = to - 1;
        sources = 1;
    } else if (row->shape == LAYERS && to >= LAYER) {
        sources = 3;
        first = (to / LAYER - 1) * LAYER + draw_below(seed, LAYER - sources);
    } else if (row->shape == FORK_JOIN) {
        sources = to == count - 1 ? to : 1;
    }
    for (unsigned from = first; from < first + sources; from++)
        fprintf(stream, "{\"from\": \"t%u\", \"to\": \"t%u\", \"%s\": %u},\n", from, to,
                row->slots > 0 ? "bytes" : "cost",
                row->shape == GAPS ? 1 : draw_below(seed, row->slots > 0 ? 1000000000 : 50));
}

static FILE *write_graph(const struct row *row, unsigned count)
{
    FILE *stream = tmpfile();
    uint64_t seed = count;
    fputs("{\"tasks\": [\n", stream);
    for (unsigned task = 0; task < count; task++) {
        fprintf(stream, "{\"name\": \"t%u\", \"cost\": %s", task, row->slots > 0 ? "" : "[");
        for (unsigned host = 0; host < (row->slots > 0 ? 1 : HOSTS); host++)
            fprintf(stream, "%s%.17g", host > 0 ? ", " : "",
                    cost_of(row->shape, task, count, host, &seed));
        fputs(row->slots > 0 ? "},\n" : "]},\n", stream);
    }
    fputs("], \"edges\": [\n", stream);
    for (unsigned task = 1; task < count; task++)
        print_edges_to(stream, row, task, count, &seed);
    fputs("]}\n", stream);
    assert_int_equal(fflush(stream), 0);
    return stream;
}

static FILE *write_hosts(unsigned slots)
{
    FILE *stream = tmpfile();
    for (unsigned host = 0; host < HOSTS; host++)
        fprintf(stream, "h%u slots=%u speed=%g\nlink h%u * latency=20us bandwidth=%uMB/s\n", host,
                slots, 1 + host / 100.0, host, 100 + host);
    assert_int_equal(fflush(stream), 0);
    return stream;
}

static struct usage run_once(char *graph_path, char *hosts_path)
{
    fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        execl(program, program, "place", "--json", "--dag", graph_path,
              hosts_path ? "--hosts" : NULL, hosts_path, NULL);
        _exit(1);
    }
    int status = 0;
    struct rusage used;
    assert_int_equal(wait4(child, &status, 0, &used), child);
    assert_int_equal(status, 0);
    return (struct usage){(double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
                              (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6,
                          (double)used.ru_maxrss / 1024};
}

/* In a child, since this process's memory would count in that of every later one. */
static void check_schedule(const char *graph_path, const char *hosts_path)
{
    const pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        const struct cluster hosts = hosts_path ? cluster_read(hosts_path) : (struct cluster){0};
        const struct dag dag = dag_read(graph_path, hosts_path ? &hosts : NULL);
        const struct schedule schedule = schedule_tasks(&dag);
        assert_possible(&dag, &schedule);
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static struct usage measure(const struct row *row, unsigned count)
{
    FILE *graph = write_graph(row, count);
    FILE *hosts = write_hosts(row->slots);
    char *graph_path = format_text("/dev/fd/%d", fileno(graph));
    char *hosts_path = row->slots > 0 ? format_text("/dev/fd/%d", fileno(hosts)) : NULL;
    struct usage best = {INFINITY, 0};
    for (int i = 0; i < TRIES; i++) {
        const struct usage usage = run_once(graph_path, hosts_path);
        best = usage.seconds < best.seconds ? usage : best;
    }
    if (count == FEWER)
        check_schedule(graph_path, hosts_path);
    free(graph_path);
    free(hosts_path);
    fclose(graph);
    fclose(hosts);
    return best;
}

static void time_and_memory_grow_linearly(void **state)
{
    (void)state;
    printf("%-24s %11d tasks %11d tasks\n", "CPU time and memory", FEWER, MORE);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const struct usage fewer = measure(&rows[i], FEWER);
        const struct usage more = measure(&rows[i], MORE);
        printf("%-24s %6.2f s %4.0f MiB %6.2f s %4.0f MiB\n", rows[i].name, fewer.seconds,
               fewer.mebibytes, more.seconds, more.mebibytes);
        assert_true(more.seconds < MOST_TIME_GROWTH * fewer.seconds);
        assert_true(more.mebibytes < MOST_MEMORY_GROWTH * fewer.mebibytes);
    }
}

int main(int argc, char **argv)
{
    program = argc > 1 ? argv[1] : "anyverbs";
    const struct CMUnitTest tests[] = {cmocka_unit_test(time_and_memory_grow_linearly)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
