/* Node lists, the order of measurements, and the text of the file. */
#include "probe/hosts_text.h"
#include "probe/names.h"
#include "probe/turns.h"
#include "tool/arrays.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum {
    MOST = 40
};

static void expands(const char *list, const char *expected)
{
    struct names names = {0};
    char joined[256] = "";
    assert_true(expand_node_list(list, MOST, &names));
    for (size_t i = 0; i < names.count; i++)
        snprintf(joined + strlen(joined), sizeof joined - strlen(joined), "%s%s", i ? " " : "",
                 names.at[i]);
    assert_string_equal(joined, expected);
    names_free(&names);
}

static void node_lists_expand(void **state)
{
    (void)state;
    expands("solo", "solo");
    expands("b,a,b", "b a");
    expands("n[8-11]", "n8 n9 n10 n11");
    expands("n[099-100,7],gpu-1.lab", "n099 n100 n7 gpu-1.lab");
    expands("r[1-2]n[01,03]-ib", "r1n01-ib r1n03-ib r2n01-ib r2n03-ib");
}

static void bad_node_lists_are_refused(void **state)
{
    (void)state;
    static const char *const lists[] = {"",
                                        "a,",
                                        "n[",
                                        "n[]",
                                        "n[1",
                                        "n[1-]",
                                        "n[2-1]",
                                        "n[1,]",
                                        "n]",
                                        "n[a]",
                                        "a b",
                                        "-x",
                                        "n[99999999999999999999]"};
    for (size_t i = 0; i < COUNT(lists); i++) {
        struct names names = {0};
        if (expand_node_list(lists[i], MOST, &names))
            fail_msg("'%s' passes", lists[i]);
        names_free(&names);
    }
}

static void huge_node_list_stops_past_the_limit(void **state)
{
    (void)state;
    struct names names = {0};
    assert_true(expand_node_list("a[0-999999999]b[0-999999999]c[0-999999999],d", MOST, &names));
    assert_int_equal(names.count, MOST + 1);
    names_free(&names);
}

/* Returns the count of rounds. */
static size_t check_link_turns(const uint32_t *kernels, uint32_t host_count)
{
    unsigned times[MOST][MOST] = {0};
    struct turns turns = turns_of_links(kernels, host_count);
    const struct pair *round = NULL;
    size_t rounds = 0;
    for (size_t count; (count = turns_next(&turns, &round)) > 0; rounds++) {
        bool is_busy[MOST] = {false};
        for (size_t i = 0; i < count; i++) {
            const uint32_t *hosts = round[i].hosts;
            assert_false(is_busy[kernels[hosts[0]]] || is_busy[kernels[hosts[1]]]);
            is_busy[kernels[hosts[0]]] = is_busy[kernels[hosts[1]]] = true;
            times[hosts[0]][hosts[1]]++;
        }
    }
    for (uint32_t one = 0; one < host_count; one++)
        for (uint32_t other = 0; other < host_count; other++)
            assert_int_equal(times[one][other], one <= other);
    turns_free(&turns);
    return rounds;
}

static void separate_hosts_need_a_round_each(void **state)
{
    (void)state;
    uint32_t kernels[MOST];
    for (uint32_t count = 1; count <= MOST; count++) {
        kernels[count - 1] = count - 1;
        assert_int_equal(check_link_turns(kernels, count), count);
    }
}

static void hosts_of_one_kernel_take_turns(void **state)
{
    (void)state;
    uint32_t kernels[MOST] = {0};
    assert_int_equal(check_link_turns(kernels, 4), 10);
    unsigned seed = 1;
    for (uint32_t count = 1; count <= MOST; count++) {
        for (uint32_t host = 0; host < count; host++)
            kernels[host] = (uint32_t)rand_r(&seed) % count;
        check_link_turns(kernels, count);
    }

    struct turns turns = turns_of_hosts((const uint32_t[]){0, 0, 2, 3}, 4);
    const struct pair *round = NULL;
    assert_int_equal(turns_next(&turns, &round), 3);
    assert_int_equal(turns_next(&turns, &round), 1);
    assert_int_equal(round->hosts[0], 1);
    assert_int_equal(turns_next(&turns, &round), 0);
    turns_free(&turns);
}

static void many_like_links_share_a_line(void **state)
{
    (void)state;
    enum {
        HOSTS = 10
    };
    char names[HOSTS][2] = {0};
    struct host hosts[HOSTS];
    struct link links[HOSTS][HOSTS];
    for (int i = 0; i < HOSTS; i++) {
        names[i][0] = (char)('a' + i);
        hosts[i] =
            (struct host){.name = names[i], .slots = 4, .cores = 2, .speed = 0.025, .cpus = 128};
        for (int j = 0; j < HOSTS; j++)
            links[i][j] = (struct link){12.3e-6F, i == j ? 9e9F : (i + j == 1 ? 120e6F : 118e6F)};
    }
    links[2][5] = links[5][2] = (struct link){0.04F, 125e3F};
    char *text = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&text, &length);
    print_hosts(file, &(struct cluster){
                          .hosts = hosts, .host_count = HOSTS, .links = (struct link *)links});
    fclose(file);
    assert_non_null(strstr(text, "\nj slots=4 cores=2 speed=0.0250 cpus=128\n"));
    assert_non_null(strstr(text, "\nlink * * latency=12.3us   bandwidth=118MB/s\n"
                                 "link c f latency=40.0ms   bandwidth=0.125MB/s\n\n"));
    assert_non_null(strstr(text, "\nlink j j latency=12.3us   bandwidth=9.00GB/s\n"));
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(node_lists_expand),
        cmocka_unit_test(bad_node_lists_are_refused),
        cmocka_unit_test(huge_node_list_stops_past_the_limit),
        cmocka_unit_test(separate_hosts_need_a_round_each),
        cmocka_unit_test(hosts_of_one_kernel_take_turns),
        cmocka_unit_test(many_like_links_share_a_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
