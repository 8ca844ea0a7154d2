/* The scheduler of task graphs, against HEFT written as plainly as can be. */
#include "schedules.h"

enum {
    MOST_DRAWN_TASKS = 160
};

/* Small whole numbers make ties and exact fits, and tenths make rounding. */
static double draw_amount(uint64_t *seed, unsigned style)
{
    switch (style) {
    case 0:
        return draw_below(seed, 2);
    case 1:
        return draw_below(seed, 12);
    case 2:
        return draw_below(seed, 8) / 10.0;
    default:
        return exp(draw_below(seed, 100000) / 20000.0);
    }
}

static void draw_sites(struct dag *dag, uint64_t *seed)
{
    const size_t count = 1 + draw_below(seed, 5);
    const bool has_slots = draw_below(seed, 2);
    for (size_t i = 0; i < count; i++)
        dag_add_site(dag, format_text("h%zu", i), has_slots ? (i == 0) + draw_below(seed, 4) : 1,
                     1 + draw_below(seed, 3));
    dag->links = allocate(count * count, sizeof *dag->links);
    for (size_t i = 0; i < count * count; i++)
        dag->links[i] = (struct link){(float)draw_below(seed, 3), (float)(1 + draw_below(seed, 4))};
}

static struct dag draw_dag(uint64_t seed)
{
    struct dag dag = {.task_count = 1 + draw_below(&seed, seed % 8 ? 24 : MOST_DRAWN_TASKS)};
    const uint32_t count = (uint32_t)dag.task_count;
    const unsigned style = draw_below(&seed, 4);
    const unsigned share_in_bytes = draw_below(&seed, 3);
    draw_sites(&dag, &seed);
    dag.tasks = allocate(count, sizeof *dag.tasks);
    uint32_t shuffled[MOST_DRAWN_TASKS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t other = draw_below(&seed, i + 1);
        shuffled[i] = shuffled[other];
        shuffled[other] = i;
        dag.tasks[i] =
            (struct task){.name = format_text("t%u", i), .work = draw_amount(&seed, style)};
        if (draw_below(&seed, 3) == 0)
            continue;
        dag.tasks[i].costs = allocate(dag.site_count, sizeof(double));
        for (size_t site = 0; site < dag.site_count; site++)
            dag.tasks[i].costs[site] = draw_amount(&seed, style);
    }
    for (uint32_t left = draw_below(&seed, 3 * count); left > 0; left--) {
        const uint32_t a = draw_below(&seed, count);
        const uint32_t b = draw_below(&seed, count);
        const double amount = 3 * draw_amount(&seed, style);
        if (a != b)
            dag_add_edge(&dag, (struct edge){shuffled[a < b ? a : b], shuffled[a < b ? b : a],
                                             amount, draw_below(&seed, 2) < share_in_bytes});
    }
    dag_sort_edges(&dag, &(struct edge){0});
    dag_order_tasks(&dag, "drawn");
    return dag;
}

static uint32_t site_number(const struct dag *dag, uint32_t processor)
{
    return (uint32_t)(site_of_processor(dag, processor) - dag->sites);
}

static double mean_transfer(const struct dag *dag, const struct edge *edge)
{
    double latency = 0;
    double bandwidth = 0;
    double pairs = 0;
    for (uint32_t a = 0; a < dag->processor_count; a++) {
        for (uint32_t b = 0; b < dag->processor_count; b++) {
            const struct link link = site_link(dag, site_number(dag, a), site_number(dag, b));
            latency += a != b ? link.latency : 0;
            bandwidth += a != b ? link.bandwidth : 0;
            pairs += a != b;
        }
    }
    if (!edge->is_in_bytes)
        return edge->amount;
    return pairs > 0 ? latency / pairs + edge->amount / (bandwidth / pairs) : 0;
}

/* In an acyclic graph, only one set of ranks meets the definition. */
static void assert_ranks(const struct dag *dag, const struct schedule *schedule)
{
    for (uint32_t task = 0; task < dag->task_count; task++) {
        double sum = 0;
        for (uint32_t i = 0; i < dag->processor_count; i++)
            sum += task_time(dag, &dag->tasks[task], site_number(dag, i));
        double rest = 0;
        for (size_t i = 0; i < dag->edge_count; i++)
            if (dag->edges[i].from == task)
                rest = fmax(rest, mean_transfer(dag, &dag->edges[i]) +
                                      schedule->bookings[dag->edges[i].to].rank);
        assert_close(schedule->bookings[task].rank, sum / (double)dag->processor_count + rest);
    }
    for (size_t i = 1; i < dag->task_count; i++)
        assert_true(schedule->bookings[schedule->order[i]].rank <=
                    schedule->bookings[schedule->order[i - 1]].rank * (1 + 1e-10));
}

/* `sorted` holds the bookings so far, in the order of time on each processor. */
static struct booking book_plainly(const struct dag *dag, const struct booking *bookings,
                                   const struct booking *sorted, size_t count, uint32_t task)
{
    struct booking best = {.finish = INFINITY};
    for (uint32_t processor = 0; processor < dag->processor_count; processor++) {
        const uint32_t site = site_number(dag, processor);
        const double length = task_time(dag, &dag->tasks[task], site);
        double start = 0;
        for (size_t i = 0; i < dag->edge_count; i++) {
            const struct edge *edge = &dag->edges[i];
            if (edge->to != task)
                continue;
            assert_true(bookings[edge->from].finish >= 0);
            start = fmax(start, arrival_of(dag, edge, &bookings[edge->from], processor, site));
        }
        for (size_t i = 0; i < count; i++) {
            if (sorted[i].processor != processor)
                continue;
            if (start + length <= sorted[i].start)
                break;
            start = fmax(start, sorted[i].finish);
        }
        if (start + length < best.finish)
            best = (struct booking){0, start, start + length, processor, site};
    }
    return best;
}

static void agrees_with_plain_heft(void **state)
{
    (void)state;
    size_t insertions = 0;
    for (uint64_t seed = 0; seed < 1500; seed++) {
        struct dag dag = draw_dag(seed);
        struct schedule schedule = schedule_tasks(&dag);
        assert_ranks(&dag, &schedule);
        assert_possible(&dag, &schedule);
        struct booking plain[MOST_DRAWN_TASKS];
        struct booking sorted[MOST_DRAWN_TASKS];
        for (size_t i = 0; i < MOST_DRAWN_TASKS; i++)
            plain[i] = (struct booking){.finish = -1};
        for (size_t i = 0; i < dag.task_count; i++) {
            const uint32_t task = schedule.order[i];
            plain[task] = book_plainly(&dag, plain, sorted, i, task);
            if (compare_bookings(&plain[task], &schedule.bookings[task]) != 0)
                fail_msg("seed %u: t%u differs", (unsigned)seed, task);
            size_t at = i;
            for (; at > 0 && compare_bookings(&sorted[at - 1], &plain[task]) > 0; at--)
                sorted[at] = sorted[at - 1];
            sorted[at] = plain[task];
            insertions += at < i && sorted[at + 1].processor == sorted[at].processor;
        }
        schedule_free(&schedule);
        dag_free(&dag);
    }
    assert_true(insertions > 1000);
}

static void ties_go_by_the_file_whatever_rounding_does(void **state)
{
    (void)state;
    static const char text[] =
        "{\"processors\": 1, \"tasks\": [{\"name\": \"a\", \"cost\": 0.3},"
        "{\"name\": \"b\", \"cost\": 0.1}, {\"name\": \"c\", \"cost\": 0.2}],"
        "\"edges\": [{\"from\": \"b\", \"to\": \"c\", \"cost\": 0}]}";
    put_on_stdin(text, strlen(text));
    struct dag dag = dag_read("-", NULL);
    struct schedule schedule = schedule_tasks(&dag);
    assert_memory_equal(schedule.order, ((uint32_t[]){0, 1, 2}), 3 * sizeof(uint32_t));
    schedule_free(&schedule);
    dag_free(&dag);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_plain_heft),
        cmocka_unit_test(ties_go_by_the_file_whatever_rounding_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
