/* The readers of task graphs and workflows. Here JSON has ' for ". */
#include "schedules.h"

static char *with_quotes(const char *text)
{
    char *json = format_text("%s", text);
    for (char *next = json; (next = strchr(next, '\''));)
        *next = '"';
    return json;
}

static struct dag read_text(const char *text, const char *hosts_text)
{
    struct cluster hosts = {0};
    if (hosts_text) {
        put_on_stdin(hosts_text, strlen(hosts_text));
        hosts = cluster_read("-");
    }
    char *json = with_quotes(text);
    put_on_stdin(json, strlen(json));
    free(json);
    struct dag dag = dag_read("-", hosts_text ? &hosts : NULL);
    cluster_free(&hosts);
    return dag;
}

static void read_stdin(void)
{
    struct dag dag = dag_read("-", NULL);
    dag_free(&dag);
}

static void assert_edge(const struct dag *dag, uint32_t from, uint32_t to, double amount)
{
    const struct edge *edge = dag_find_edge(dag, from, to);
    assert_close(edge ? edge->amount : NAN, amount);
}

static void json_as_people_save_it(void **state)
{
    (void)state;
    struct dag dag = read_text("\xef\xbb\xbf// a 'graph\r\n{'tasks':\xc2\xa0[ # two\r\n"
                               "{'name': 'a//b,]#\\'/*', 'cost': [1, 2, /* caf\xe9 */ ],},\r\n"
                               "{'name': 7, 'cost': [0.25e+1 /* a long list */ , 4E-1,]},\r\n]}",
                               NULL);
    assert_int_equal(dag.processor_count, 2);
    assert_string_equal(dag.tasks[0].name, "a//b,]#\"/*");
    assert_string_equal(dag.tasks[1].name, "7");
    assert_close(task_time(&dag, &dag.tasks[0], 1), 2);
    assert_close(task_time(&dag, &dag.tasks[1], 0), 2.5);
    assert_close(task_time(&dag, &dag.tasks[1], 1), 0.4);
    assert_int_equal(dag.note_count, 0);
    dag_free(&dag);
}

static void hosts_give_slots_speeds_and_links(void **state)
{
    (void)state;
    static const char hosts[] = "a slots=2 speed=4\nb slots=4 cpus=2\nc slots=1\n"
                                "link a b latency=1s bandwidth=8B/s";
    struct dag dag = read_text("{'processors': ['x'], 'tasks': [{'name': 't', 'cost': 8}]}", hosts);
    assert_int_equal(dag.processor_count, 7);
    assert_close(task_time(&dag, dag.tasks, 0), 2);
    assert_close(task_time(&dag, dag.tasks, 1), 16);
    dag_free(&dag);

    dag = read_text("{'processors': ['b', 'a'], 'tasks': [{'name': 't', 'cost': [3, 5]}]}", hosts);
    assert_int_equal(dag.processor_count, 6);
    assert_string_equal(dag.sites[1].name, "a");
    assert_close(task_time(&dag, dag.tasks, 1), 5);
    assert_close(site_link(&dag, 0, 1).bandwidth, 8);
    dag_free(&dag);
}

#define OLD_MACHINES                                                       \
    "'machines': [{'nodeName': 'm', 'cpu': {'count': 2, 'speed': 1000}}, " \
    "{'nodeName': 'n', 'cpu': {'speed': 2000}}]"
#define OLD_FILES(size, link)                                                        \
    "'files': [{'name': 'f', '" size "': 30, 'link': '" link "'}, "                  \
    "{'name': 'g', '" size "': 12, 'link': '" link "'}, {'name': '" link "', '" size \
    "': 5, 'link': '" link "'}]"

static const char *const workflows[] = {
    "{'schemaVersion': '1.0', 'workflow': {" OLD_MACHINES ", 'jobs': ["
    "{'name': 'a', 'runtime': 8, 'machine': 'm', " OLD_FILES(
        "size", "output") "},"
                          "{'name': 'b', 'runtime': 3, 'parents': ['a'], " OLD_FILES(
                              "size", "input") "}]}}",

    "{'schemaVersion': '1.3', 'workflow': {" OLD_MACHINES ", 'tasks': ["
    "{'name': 'a', 'id': 'ID1', 'runtime': 8, 'machine': 'm', 'children': ['b'], " OLD_FILES(
        "size", "output") "},"
                          "{'name': 'b', 'id': 'ID2', 'runtime': 3, 'parents': ['ID1'], " OLD_FILES(
                              "size", "input") "}]}}",

    "{'schemaVersion': '1.4', 'workflow': {" OLD_MACHINES ", 'tasks': ["
    "{'name': 'x', 'id': 'a', 'runtimeInSeconds': 8, 'machine': 'm', " OLD_FILES(
        "sizeInBytes",
        "output") "},"
                  "{'name': 'x', 'id': 'b', 'runtimeInSeconds': 3, 'parents': [], " OLD_FILES(
                      "sizeInBytes", "input") "}]}}",

    "{'schemaVersion': '1.6', 'workflow': {'specification': {'tasks': ["
    "{'name': 'x', 'id': 'a', 'children': ['b'], 'outputFiles': ['f', 'g', 'h']},"
    "{'name': 'x', 'id': 'b', 'parents': ['a'], 'inputFiles': ['f', 'g', 'g'], 'outputFiles': "
    "['f']}],"
    "'files': [{'id': 'f', 'sizeInBytes': 30}, {'id': 'g', 'sizeInBytes': 12}, {'id': 'h', "
    "'sizeInBytes': 5}]},"
    "'execution': {'tasks': [{'id': 'b', 'runtimeInSeconds': 3}, {'id': 'a', 'runtimeInSeconds': "
    "8, 'machines': ['m']}],"
    "'machines': [{'nodeName': 'm', 'cpu': {'coreCount': 2, 'speedInMHz': 1000}}, {'nodeName': "
    "'n', 'cpu': {'speedInMHz': 2000}}]}}}",
};

static void every_schema_gives_one_graph(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(workflows); i++) {
        struct dag dag = read_text(workflows[i], NULL);
        assert_string_equal(dag.tasks[0].name, "a");
        assert_int_equal(dag.processor_count, 3);
        assert_close(task_time(&dag, &dag.tasks[0], 0), 8);
        assert_close(task_time(&dag, &dag.tasks[0], 1), 4);
        assert_close(task_time(&dag, &dag.tasks[1], 0), 6);
        assert_int_equal(dag.edge_count, 1);
        assert_edge(&dag, 0, 1, 42);
        dag_free(&dag);

        dag = read_text(workflows[i], "m speed=3\nother speed=6");
        assert_close(task_time(&dag, &dag.tasks[0], 1), 4);
        assert_close(task_time(&dag, &dag.tasks[1], 1), 0.5);
        dag_free(&dag);
    }
}

static void assumptions_are_noted(void **state)
{
    (void)state;
    struct dag dag = read_text("{'workflow': {'jobs': [{'name': 'a', 'runtime': 1}]}}", NULL);
    assert_int_equal(dag.processor_count, 4);
    assert_non_null(strstr(dag.notes[0], "4 equal ones are assumed"));
    dag_free(&dag);
    dag = read_text("{'tasks': [{'name': 'a', 'cost': [1], 'after': ['b']}]}", NULL);
    assert_int_equal(dag.note_count, 1);
    assert_non_null(strstr(dag.notes[0], "in tasks, such as 'after'"));
    dag_free(&dag);
}

#define TASKS                                                                                  \
    "{'tasks': [{'name': 'load', 'cost': 1}, {'name': 'b', 'cost': 1}, {'name': 'c', 'cost': " \
    "1}], "
#define EDGE(from, to) "{'from': '" from "', 'to': '" to "', 'cost': 1},"
#define COSTS(costs) "{'processors': 2, 'tasks': [{'name': 'a', 'cost': " costs "}]}"
#define LONG "1.0000000000000000000000000"
#define SPLIT(task, runs)                                       \
    "{'workflow': {'specification': {'tasks': [{'id': 'a'" task \
    "}], 'files': [{'id': 'data', 'sizeInBytes': 1}]}, 'execution': {'tasks': [" runs "]}}}"
#define RUN "{'id': 'a', 'runtimeInSeconds': 1},"

static void mistakes(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"// nothing\n", "stdin is empty"},
        {"\xef\xbb\xbf{\r\n/* \xc3\xa9 */ 'a' 1}", "stdin:2:13: not valid JSON"},
        {"{'cost': [" LONG ",\n2]\n x}", "stdin:3:2: not valid JSON"},
        {"{'tasks': [", "cut off"},
        {"{'tasks': [], 'tasks': []}", "duplicate"},
        {"[1]", "should be an object"},
        {"{}", "neither"},
        {"{'version': 2}", "reads version 1"},
        {"{'tasks': []}", "tasks: is empty"},
        {"{'tasks': [3]}", "tasks[0]: should be an object"},
        {"{'tasks': [{'cost': 1}]}", "tasks[0].name: is missing"},
        {"{'tasks': [{'name': 'a'}]}", "tasks[0].cost (of 'a'): is missing"},
        {"{'tasks': [{'name': 'a', 'costs': 1}]}", "did you mean 'cost'?"},
        {"{'tasks': [{'name': 'a'}, {'name': 'a'}]}", "tasks[0] is also called 'a'"},
        {TASKS "'processors': ['p', 'p']}", "processors[1]: processors[0] is also"},
        {TASKS "'processors': []}", "has 0 names"},
        {TASKS "'processors': 1e9}", "from 1 to 4096"},
        {COSTS("[1]"), "has 1 cost for 2 processors"},
        {COSTS("[" LONG ", 2, 3]"), "has 3 costs for 2 processors"},
        {COSTS("[" LONG ", -2]"), "tasks[0].cost[1] (of 'a'): -2 is negative"},
        {COSTS("[" LONG ", null]"), "cost[1] (of 'a'): is missing"},
        {COSTS("[" LONG ", '2']"), "should be a number, and is text"},
        {COSTS("[" LONG ", 1e300]"), "over the limit"},
        {COSTS("[" LONG ", 02]"), "not valid JSON"},
        {COSTS("[" LONG ", 2.]"), "not valid JSON"},
        {COSTS("[" LONG ", 2e]"), "not valid JSON"},
        {COSTS("[" LONG ", 2], '_': '\\u00000'"), "not valid JSON"},
        {TASKS "'edge': []}", "did you mean 'edges'?"},
        {TASKS "'edges': [" EDGE("laod", "b") "]}",
         "edges[0].from: unknown task 'laod'; did you mean 'load'?"},
        {TASKS "'edges': [{'from': 'b', 'to': 'c'}]}", "from 'b' to 'c' has no cost"},
        {TASKS "'edges': [{'from': 'b', 'to': 'c', 'cost': [" LONG "]}]}", "and is a list"},
        {TASKS "'edges': [" EDGE("b", "c") EDGE("b", "c") "]}", "edges[1]: edges[0] also leads"},
        {TASKS "'edges': [" EDGE("c", "c") "]}", "1 task, so none of it can start: c -> c"},
        {TASKS "'edges': [" EDGE("load", "c") EDGE("c", "b") EDGE("b", "c") "]}", ": b -> c -> b"},
        {"{'workflow': {}}", "workflow.tasks: is missing"},
        {"{'workflow': {'specification': {}}}", "no run times"},
        {"{'workflow': {'jobs': [{'name': 'a'}]}}", "workflow.jobs[0] (of 'a'): has neither"},
        {SPLIT("", ""), "no run time for the task 'a'"},
        {SPLIT("", RUN RUN), "second run"},
        {SPLIT(", 'parents': ['zz']", RUN), "tasks[0].parents[0] (of 'a'): unknown task 'zz'"},
        {SPLIT(", 'inputFiles': ['dta']", RUN), "did you mean 'data'?"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char *json = with_quotes(rows[i][0]);
        assert_refused(read_stdin, json, rows[i][1]);
        free(json);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_as_people_save_it),
        cmocka_unit_test(hosts_give_slots_speeds_and_links),
        cmocka_unit_test(every_schema_gives_one_graph),
        cmocka_unit_test(assumptions_are_noted),
        cmocka_unit_test(mistakes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
