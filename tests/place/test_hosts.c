/* The reader of hosts files. */
#include "text_files.h"

#include "place/hosts.h"
#include "tool/ending.h"

#include <stdlib.h>

static struct cluster read_text(const char *text)
{
    put_on_stdin(text, strlen(text));
    return cluster_read("-");
}

static void read_stdin(void)
{
    struct cluster cluster = cluster_read("-");
    cluster_free(&cluster);
}

static void assert_link(const struct cluster *cluster, size_t a, size_t b, double latency,
                        double bandwidth)
{
    assert_close(cluster_link(cluster, a, b).latency, latency);
    assert_close(cluster_link(cluster, a, b).bandwidth, bandwidth);
    assert_memory_equal(&cluster->links[a * cluster->host_count + b],
                        &cluster->links[b * cluster->host_count + a], sizeof(struct link));
}

static void specific_and_later_links_win(void **state)
{
    (void)state;
    struct cluster cluster = read_text("version 1\n"
                                       "link b a latency=1us\n"
                                       "a slots=4 cores=8 speed=2.5 cpus=3.9\nb slots=2\nc\nd\ne\n"
                                       "link a * latency=2us bandwidth=2MB/s\n"
                                       "link * c latency=3us\n"
                                       "link * * latency=9us bandwidth=9MB/s\n"
                                       "link * * latency=4us\n"
                                       "link B b latency=5ns bandwidth=5GB/s");
    assert_int_equal(cluster.hosts[0].cores, 8);
    assert_int_equal(cluster.hosts[0].line, 3);
    assert_close(cluster.hosts[0].speed, 2.5);
    assert_close(cluster.hosts[0].cpus, 3.9);
    assert_close(cluster.hosts[1].speed, 1);
    assert_close(cluster.hosts[1].cpus, 2);
    assert_link(&cluster, 0, 1, 1e-6, 2e6);
    assert_link(&cluster, 0, 2, 3e-6, 2e6);
    assert_link(&cluster, 0, 3, 2e-6, 2e6);
    assert_link(&cluster, 2, 3, 3e-6, 9e6);
    assert_link(&cluster, 3, 4, 4e-6, 9e6);
    assert_link(&cluster, 1, 1, 5e-9, 5e9);
    assert_link(&cluster, 0, 0, ASSUMED_LOCAL_LINK.latency, ASSUMED_LOCAL_LINK.bandwidth);
    assert_false(cluster.has_assumed_links);
    cluster_free(&cluster);

    cluster = read_text("a\nb\nlink a b latency=0\n");
    assert_link(&cluster, 0, 1, 0, 125e6);
    assert_true(cluster.has_assumed_links);
    cluster_free(&cluster);
}

static void units(void **state)
{
    (void)state;
    static const struct {
        const char *latency, *bandwidth;
        double seconds, bytes;
    } rows[] = {
        {"5ns", "7B/s", 5e-9, 7},
        {"12.3 us", "118 MB/s", 12.3e-6, 118e6},
        {"2\xc2\xb5s", "2KiB/s", 2e-6, 2048},
        {"2 \xce\xbcs", "1GiB/s", 2e-6, 1 << 30},
        {".5ms", "8kbit/s", 5e-4, 1000},
        {"1e-3s", "10 Gbps", 1e-3, 1.25e9},
        {"1MS", "100Mb/s", 1e-3, 12.5e6},
        {"1usec", "100mbit", 1e-6, 12.5e6},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char *text = format_text("a\nlink a a latency=%s bandwidth = %s", rows[i].latency,
                                 rows[i].bandwidth);
        struct cluster cluster = read_text(text);
        assert_link(&cluster, 0, 0, rows[i].seconds, rows[i].bytes);
        cluster_free(&cluster);
        free(text);
    }
}

static void launchers_files(void **state)
{
    (void)state;
    static const struct {
        const char *text, *name;
        uint32_t slots;
        bool has_slots;
    } rows[] = {
        {"n1", "n1", 1, false},
        {"n1\nN1\nn1\n", "n1", 3, true},
        {"n1 slots = 2 max-slots=8\nn1 cpu=3", "n1", 5, true},
        {"n1 max_slots=6", "n1", 6, true},
        {"n1 count=0", "n1", 0, true},
        {"ann@n1.example.org port=22 // c", "n1.example.org", 1, false},
        {"/* a\nb */ 10.0.0.1 username=ann slots=2#c", "10.0.0.1", 2, true},
        {"ann@fd00::1:4", "fd00::1:4", 1, false},
        {"^n1\nn1 slots=4\n^n9", "n1", 0, true},
        {"n1:4 ifhn=n1-ib", "n1", 4, true},
        {"10.0.0.1:4", "10.0.0.1", 4, true},
        {"n1*3", "n1", 3, true},
        {"rank 0=n1 slot=0:1-2\nrank 1=n1 slot=1", "n1", 2, true},
        {"link slots=2", "link", 2, true},
        {"version", "version", 1, false},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct cluster cluster = read_text(rows[i].text);
        assert_int_equal(cluster.host_count, 1);
        assert_string_equal(cluster.hosts[0].name, rows[i].name);
        assert_int_equal(cluster.hosts[0].slots, rows[i].slots);
        assert_int_equal(cluster.hosts[0].has_slots, rows[i].has_slots);
        assert_string_equal(cluster.hosts[0].user ? cluster.hosts[0].user : "",
                            strstr(rows[i].text, "ann") ? "ann" : "");
        assert_true(host_core_speed(&cluster.hosts[0]) == 1);
        cluster_free(&cluster);
    }
}

static void files_as_people_save_them(void **state)
{
    (void)state;
#define BYTES(text) text, sizeof(text) - 1
    static const struct {
        const char *bytes;
        size_t length;
    } rows[] = {
        {BYTES("a\r\nb:2\r\n")},
        {BYTES("a\rb:2\r")},
        {BYTES("\xef\xbb\xbf"
               "a # caf\xe9\n\xef\xbb\xbf\tb\xc2\xa0slots=2 \n\n")},
        {BYTES("\xff\xfe"
               "a\0\r\0\n\0b\0:\0"
               "2\0")},
        {BYTES("\xfe\xff\0a\0\n\0b\0:\0"
               "2")},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        put_on_stdin(rows[i].bytes, rows[i].length);
        struct cluster cluster = cluster_read("-");
        assert_int_equal(cluster.host_count, 2);
        assert_string_equal(cluster.hosts[0].name, "a");
        assert_string_equal(cluster.hosts[1].name, "b");
        assert_int_equal(cluster.hosts[1].slots, 2);
        assert_int_equal(cluster.hosts[1].line, 2);
        cluster_free(&cluster);
    }
}

static void finding_a_host(void **state)
{
    (void)state;
    struct cluster cluster = read_text("a.x\na.y\nb\nc.x\n10.0.0.1\n");
    assert_ptr_equal(cluster_find(&cluster, "A.y"), &cluster.hosts[1]);
    assert_ptr_equal(cluster_find(&cluster, "ann@b.x"), &cluster.hosts[2]);
    assert_ptr_equal(cluster_find(&cluster, "c"), &cluster.hosts[3]);
    assert_ptr_equal(cluster_find(&cluster, "c.y"), &cluster.hosts[3]);
    assert_null(cluster_find(&cluster, "a"));
    assert_null(cluster_find(&cluster, "10.0.0.2"));
    assert_null(cluster_find(&cluster, "bb"));
    cluster_free(&cluster);
}

static void mistakes(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"# none\n", "stdin lists no host"},
        {"version 2\nnew things", "stdin:1: the file has version 2"},
        {"version one", "should read `version 1`"},
        {"\r\n/*\r\n*/a slot=2", "stdin:3: unknown key 'slot'; did you mean 'slots'?"},
        {"a\n/* b", "stdin:2: the comment"},
        {"a slots= speed=2", "slots= has no value"},
        {"a slots=-1", "is negative"},
        {"a slots=1.5", "not a whole number"},
        {"a slots=0x10", "not a number"},
        {"a slots=70000", "limit of 65535"},
        {"a:60000\na:60000", "stdin:2: a has more slots than the limit"},
        {"a slots=4 max_slots=2", "more than its max_slots=2"},
        {"a:2 slots=4", "keep one"},
        {"a speed=0", "more than 0"},
        {"a speed=nan", "not a number"},
        {"a speed=1e999", "too large"},
        {"a speed=1,5", "with a point"},
        {"a speed=2 GHz", "takes no unit"},
        {"a latency=2us", "link HOST *"},
        {"a 4", "node1 slots=4"},
        {"slots=4", "not with a host's name"},
        {"a;b", "'a;b' is no host's name"},
        {"-a", "no host's name"},
        {"a\x1b[2J", "'a?[2J'"},
        {"$x@a", "no user's name"},
        {"n[1-4]", "scontrol show hostnames"},
        {"+n0", "allocation"},
        {"alpha\nlink alhpa * latency=1us", "stdin:2: unknown host 'alhpa'"},
        {"alpha\nlink alhpa * latency=1us", "did you mean 'alpha'?"},
        {"a\nlnik a a latency=1us", "did you mean 'link'?"},
        {"a\nlink a latency=1us", "two ends"},
        {"a\nlink a a", "neither"},
        {"a\nlink a a bandwith=1MB/s", "did you mean 'bandwidth'?"},
        {"a\nlink a a latency=20", "latency=20 has no unit; add ns"},
        {"a\nlink a a latency=1,5us", "with a point"},
        {"a\nlink a a latency=1us latency=2us", "twice"},
        {"a\nlink a a bandwidth=100 latency=1us", "has no unit"},
        {"a\nlink a a bandwidth=100mb/s", "bytes or bits"},
        {"a\nlink a a bandwidth=1GB", "unknown unit"},
        {"a\nlink a a bandwidth=0MB/s", "more than 0"},
        {"\xff\xfe"
         "a",
         "UTF-16"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_refused(read_stdin, rows[i][0], rows[i][1]);

    static char many[8 * (MOST_HOSTS + 1)];
    for (int i = 0, length = 0; i <= MOST_HOSTS; i++)
        length += sprintf(many + length, "n%d\n", i);
    assert_refused(read_stdin, many, "stdin:4097: more hosts than the limit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(specific_and_later_links_win),
        cmocka_unit_test(units),
        cmocka_unit_test(launchers_files),
        cmocka_unit_test(files_as_people_save_them),
        cmocka_unit_test(finding_a_host),
        cmocka_unit_test(mistakes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
