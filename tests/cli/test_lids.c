/* The way from a peer's LID to its address. network.sh tests the host's own LID. */
#include "unit.h"

#include "core/host.h"

#include <arpa/inet.h>
#include <errno.h>

static struct av_host host_at(const char *address, uint8_t prefix_length, uint16_t lid)
{
    return (struct av_host){
        .interface = "eth0",
        .address = av_address_from_ipv4(inet_addr(address)),
        .prefix_length = prefix_length,
        .lid = lid,
    };
}

static void assert_resolves(const struct av_host *host, uint16_t lid, const char *expected)
{
    struct av_address address;
    struct av_reason why;
    assert_int_equal(av_host_resolve_lid(host, lid, &address, &why), 0);
    const struct av_address_text found = av_address_format(&address);
    assert_string_equal(found.text, expected);
}

static void assert_unresolvable(const struct av_host *host, uint16_t lid, const char *subnet)
{
    struct av_address address;
    struct av_reason why;
    assert_int_equal(av_host_resolve_lid(host, lid, &address, &why), -EHOSTUNREACH);
    char name[16];
    snprintf(name, sizeof name, "LID %u ", lid);
    assert_mentions(&why, name);
    assert_mentions(&why, subnet);
    assert_mentions(&why, "--hosts-file");
}

static void lid_is_a_number_in_the_subnet(void **state)
{
    (void)state;
    const struct av_host host = host_at("10.77.0.200", 26, 8);
    assert_resolves(&host, 1, "10.77.0.193");
    assert_resolves(&host, 8, "10.77.0.200");
    assert_resolves(&host, 62, "10.77.0.254");
    const uint16_t bad[] = {0, 63, 64, 200, AV_LOCAL_LID, 0xc000, 0xffff};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_unresolvable(&host, bad[i], "10.77.0.192/26");
}

static void wide_subnet_numbers_our_own_part(void **state)
{
    (void)state;
    const struct av_host host = host_at("10.77.2.3", 8, 0x0203);
    assert_resolves(&host, 0x00ff, "10.77.0.255");
    assert_resolves(&host, 0xbffe, "10.77.191.254");
    assert_unresolvable(&host, AV_LOCAL_LID, "10.77.0.0/16");
    assert_unresolvable(&host, 0xc001, "10.77.0.0/16");
}

static void host_with_no_number_finds_itself(void **state)
{
    (void)state;
    const struct av_host lone = host_at("10.77.0.5", 32, AV_LOCAL_LID);
    assert_resolves(&lone, AV_LOCAL_LID, "10.77.0.5");
    assert_unresolvable(&lone, 1, "10.77.0.5/32");

    const struct av_host first_of_two = host_at("10.77.0.4", 31, AV_LOCAL_LID);
    assert_resolves(&first_of_two, AV_LOCAL_LID, "10.77.0.4");
    assert_resolves(&first_of_two, 1, "10.77.0.5");
}

static void hosts_file_overrides_both_directions(void **state)
{
    (void)state;
    static const char text[] = "4 192.0.2.9\n700 10.77.0.3\n";
    struct av_host host = host_at("10.77.0.2", 24, 2);
    struct av_reason why;
    assert_int_equal(load_hosts(text, strlen(text), &host.table, &why), 0);
    assert_resolves(&host, 4, "192.0.2.9");
    assert_resolves(&host, 700, "10.77.0.3");
    assert_unresolvable(&host, 3, "10.77.0.0/24");
    assert_resolves(&host, 5, "10.77.0.5");
    assert_unresolvable(&host, 0xffff, "10.77.0.0/24");
    av_host_close(&host);
}

static struct av_host ipv6_host_at(const char *address, uint8_t prefix_length, uint16_t lid)
{
    struct av_host host = {.interface = "eth0", .prefix_length = prefix_length, .lid = lid};
    assert_int_equal(inet_pton(AF_INET6, address, host.address.bytes), 1);
    return host;
}

static void ipv6_lid_is_the_last_group(void **state)
{
    (void)state;
    const struct av_host host = ipv6_host_at("fd77:0:0:1::203", 64, 0x0203);
    assert_resolves(&host, 1, "fd77:0:0:1::1");
    assert_resolves(&host, 0xbffe, "fd77:0:0:1::bffe");
    assert_unresolvable(&host, 0, "fd77:0:0:1::/112");
    assert_unresolvable(&host, 0xc000, "fd77:0:0:1::/112");

    /* IPv6 has no broadcast address. */
    const struct av_host narrow = ipv6_host_at("fd77::5:1208", 120, 8);
    assert_resolves(&narrow, 0xff, "fd77::5:12ff");
    assert_unresolvable(&narrow, 0x100, "fd77::5:1200/120");
}

static void generated_ipv6_address_numbers_nobody(void **state)
{
    (void)state;
    static const char text[] = "4 fd77::1:2:3:4\n";
    struct av_host host = ipv6_host_at("fd77::211:22ff:fe33:4455", 64, AV_LOCAL_LID);
    struct av_reason why;
    assert_int_equal(load_hosts(text, strlen(text), &host.table, &why), 0);
    assert_resolves(&host, AV_LOCAL_LID, "fd77::211:22ff:fe33:4455");
    assert_resolves(&host, 4, "fd77::1:2:3:4");
    assert_unresolvable(&host, 0x4456, "/112");
    av_host_close(&host);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lid_is_a_number_in_the_subnet),
        cmocka_unit_test(wide_subnet_numbers_our_own_part),
        cmocka_unit_test(host_with_no_number_finds_itself),
        cmocka_unit_test(hosts_file_overrides_both_directions),
        cmocka_unit_test(ipv6_lid_is_the_last_group),
        cmocka_unit_test(generated_ipv6_address_numbers_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
