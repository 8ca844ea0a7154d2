/* Reading the hosts file. */
#include "unit.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>

static void assert_listed(const struct av_hosts_table *table, uint16_t lid, __be32 ipv4)
{
    const struct av_address address = av_address_from_ipv4(ipv4);
    const struct av_hosts_entry *entry = av_hosts_find_lid(table, lid);
    assert_true(entry && entry->lid == lid && av_address_equal(&entry->address, &address));
    assert_ptr_equal(av_hosts_find_address(table, &address), entry);
}

static void every_spelling_reads_alike(void **state)
{
    (void)state;
    const char *const texts[] = {
        "1 192.0.2.1\n26 192.0.2.2\n",
        "1 192.0.2.1\n26 192.0.2.2",
        "1 192.0.2.1\r\n26 192.0.2.2\r\n",
        "1 192.0.2.1\r26 192.0.2.2\r",
        "\357\273\2771 192.0.2.1\n26 192.0.2.2\n",
        "\t1\t192.0.2.1 \n\n  026   192.0.2.2\t\n \n",
        "0x0001 192.0.2.1\n0X1A 192.0.2.2\n",
        "# rack 1\nversion 1\n26 192.0.2.2# b\n1 192.0.2.1 # a\n#3 192.0.2.3\n",
    };
    for (size_t i = 0; i < COUNT(texts); i++) {
        struct av_hosts_table *table = NULL;
        struct av_reason why;
        if (load_hosts(texts[i], strlen(texts[i]), &table, &why) < 0)
            fail_msg("text %zu: %s", i, why.text);
        assert_listed(table, 1, inet_addr("192.0.2.1"));
        assert_listed(table, 26, inet_addr("192.0.2.2"));
        assert_null(av_hosts_find_lid(table, 3));
        const struct av_address unlisted = av_address_from_ipv4(inet_addr("192.0.2.3"));
        assert_null(av_hosts_find_address(table, &unlisted));
        av_hosts_table_free(table);
    }
}

static void error_names_the_file_and_the_line(void **state)
{
    (void)state;
    const struct {
        const char *text;
        const char *error;
    } cases[] = {
        {"\r\n\r\n0 192.0.2.1", ":3: '0' is not a LID"},
        {"0xbfff 192.0.2.1", ":1: '0xbfff' is not a LID"},
        {"4294967297 192.0.2.1", ":1: '4294967297' is not a LID"},
        {"192.0.2.1 1", ":1: '192.0.2.1' is not a LID"},
        {"1,192.0.2.1", ":1: '1,192.0.2.1' is not a LID"},
        {"#\n1\n192.0.2.1", ":2: the LID needs an address"},
        {"1 node1", ":1: 'node1' is not an IP address"},
        {"1 2001:db8::1::2", ":1: '2001:db8::1::2' is not an IP address"},
        {"1 ff02::1", ":1: ff02::1 is not the address of one host"},
        {"1 ::", ":1: :: is not the address of one host"},
        {"1 2001:db8::1\n2 2001:DB8:0::01", ":2: 2001:DB8:0::01 is already on line 1"},
        {"1 192.0.2.010", ":1: '192.0.2.010' is not an IP address"},
        {"1 0.0.0.0", ":1: 0.0.0.0 is not the address of one host"},
        {"1 224.0.0.1", ":1: 224.0.0.1 is not the address of one host"},
        {"1 192.0.2.1 node1", ":1: unexpected 'node1'"},
        {"1 192.0.2.1\n\n0x1 192.0.2.2", ":3: LID 0x1 is already on line 1"},
        {"\n1 192.0.2.1\n2 192.0.2.1", ":3: 192.0.2.1 is already on line 2"},
        {"", "has no line"},
        {"version 1\n# nobody\n", "has no line"},
        {"version 2", ":1: this release reads only \"version 1\""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct av_hosts_table *table = NULL;
        struct av_reason why;
        assert_int_equal(load_hosts(cases[i].text, strlen(cases[i].text), &table, &why), -EINVAL);
        assert_null(table);
        assert_mentions(&why, "/proc/self/fd/");
        assert_mentions(&why, cases[i].error);
    }
}

static void what_is_no_text_file_is_refused(void **state)
{
    (void)state;
    static const char utf16[] = "\377\3761\0 \0";
    struct av_hosts_table *table = NULL;
    struct av_reason why;
    assert_int_equal(load_hosts(utf16, sizeof utf16, &table, &why), -EINVAL);
    assert_mentions(&why, "UTF-16");
    assert_int_equal(av_hosts_table_load("/", &table, &why), -EINVAL);
    assert_mentions(&why, "not a regular file");
    assert_int_equal(av_hosts_table_load("/absent/hosts", &table, &why), -ENOENT);
    assert_mentions(&why, "/absent/hosts");
}

static void error_quotes_no_control_character(void **state)
{
    (void)state;
    static const char text[] = "1 \033[2J\n";
    struct av_hosts_table *table = NULL;
    struct av_reason why;
    assert_int_equal(load_hosts(text, strlen(text), &table, &why), -EINVAL);
    assert_mentions(&why, "'?[2J' is not an IP address");
}

static __be32 scattered_address(uint32_t lid)
{
    return htonl(0x0a000000 | ((lid * 7919) & 0xffffff));
}

static void largest_file_holds_every_lid(void **state)
{
    (void)state;
    enum {
        LIMIT = AV_MAX_HOSTS_FILE_MIB << 20
    };
    static char text[LIMIT + 1];
    size_t used = 0;
    for (uint32_t lid = 1; lid <= AV_MAX_HOST_LID; lid++)
        used += (size_t)snprintf(text + used, LIMIT - used, "%u %s\n", lid,
                                 inet_ntoa((struct in_addr){scattered_address(lid)}));
    memset(text + used, '#', sizeof text - used);

    struct av_hosts_table *table = NULL;
    struct av_reason why;
    assert_int_equal(load_hosts(text, LIMIT + 1, &table, &why), -EFBIG);
    assert_mentions(&why, "4 MiB");
    assert_int_equal(load_hosts(text, LIMIT, &table, &why), 0);
    for (uint32_t lid = 1; lid <= AV_MAX_HOST_LID; lid++)
        assert_listed(table, (uint16_t)lid, scattered_address(lid));
    av_hosts_table_free(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_reads_alike),
        cmocka_unit_test(error_names_the_file_and_the_line),
        cmocka_unit_test(what_is_no_text_file_is_refused),
        cmocka_unit_test(error_quotes_no_control_character),
        cmocka_unit_test(largest_file_holds_every_lid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
