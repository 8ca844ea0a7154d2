/* The values of the ANYVERBS_* variables. */
#include "unit.h"

#include "core/limits.h"
#include "core/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

static struct av_settings read_with(const char *variable, const char *value)
{
    struct av_settings settings;
    struct av_reason why;
    clearenv();
    setenv(variable, value, 1);
    if (av_settings_read(&settings, &why) < 0)
        fail_msg("%s", why.text);
    return settings;
}

static void assert_refused(const char *variable, const char *value, const char *advice)
{
    struct av_settings settings;
    struct av_reason why;
    clearenv();
    setenv(variable, value, 1);
    if (av_settings_read(&settings, &why) != -EINVAL)
        fail_msg("%s=%s was accepted", variable, value);
    assert_mentions(&why, variable);
    assert_mentions(&why, advice);
}

static void empty_variable_gives_the_default(void **state)
{
    (void)state;
    for (size_t i = 0; av_option_at(i); i++) {
        const struct av_settings settings = read_with(av_option_at(i)->variable, "");
        assert_string_equal(settings.backend, "auto");
        assert_string_equal(settings.interface, "");
        assert_string_equal(settings.device_name, "anyverbs0");
        assert_string_equal(settings.hosts_file, "");
        assert_int_equal(settings.progress, AV_PROGRESS_AUTO);
        assert_int_equal(settings.fragment_bytes, 0);
        assert_int_equal(settings.patience_ms, 5000);
        assert_int_equal(settings.port_base, 21000);
    }
}

static void progress(void **state)
{
    (void)state;
    assert_int_equal(read_with("ANYVERBS_PROGRESS", "per-qp").progress, AV_PROGRESS_PER_QP);
    assert_int_equal(read_with("ANYVERBS_PROGRESS", "shared").progress, AV_PROGRESS_SHARED);
    assert_refused("ANYVERBS_PROGRESS", "per", "auto, per-qp or shared");
}

static void ip_version(void **state)
{
    (void)state;
    assert_int_equal(read_with("ANYVERBS_IP_VERSION", "auto").family, AF_UNSPEC);
    assert_int_equal(read_with("ANYVERBS_IP_VERSION", "4").family, AF_INET);
    assert_int_equal(read_with("ANYVERBS_IP_VERSION", "6").family, AF_INET6);
    assert_refused("ANYVERBS_IP_VERSION", "ipv6", "auto, 4 or 6");
}

static void fragment_order(void **state)
{
    (void)state;
    const char *const variable = "ANYVERBS_FRAGMENT_ORDER";
    assert_int_equal(read_with(variable, "auto").fragment_order, AV_ORDER_AUTO);
    assert_int_equal(read_with(variable, "reverse").fragment_order, AV_ORDER_REVERSE);
    assert_int_equal(read_with(variable, "forward").fragment_order, AV_ORDER_FORWARD);
    assert_refused(variable, "forwards", "auto, reverse or forward");
}

static void single_copy(void **state)
{
    (void)state;
    assert_false(read_with("ANYVERBS_SINGLE_COPY", "auto").avoids_single_copy);
    assert_true(read_with("ANYVERBS_SINGLE_COPY", "off").avoids_single_copy);
    assert_refused("ANYVERBS_SINGLE_COPY", "on", "auto or off");
}

static void fragment_size(void **state)
{
    (void)state;
    const char *const variable = "ANYVERBS_FRAGMENT_SIZE";
    assert_int_equal(read_with(variable, "5000").fragment_bytes, 5000);
    assert_int_equal(read_with(variable, "256").fragment_bytes, AV_MIN_FRAGMENT_BYTES);
    assert_int_equal(read_with(variable, "64k").fragment_bytes, 65536);
    assert_int_equal(read_with(variable, "0x400").fragment_bytes, 1024);
    assert_int_equal(read_with(variable, "4M").fragment_bytes, AV_MAX_FRAGMENT_BYTES);
    const char *const bad[] = {"0",
                               "255",
                               "4194305",
                               "-5000",
                               "1.5K",
                               "5,000",
                               "K",
                               "64KB",
                               "0x",
                               "4294972296",
                               "18446744073709556616",
                               "4097M"};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_refused(variable, bad[i], "from 256 to 4M");
}

static void patience(void **state)
{
    (void)state;
    const char *const variable = "ANYVERBS_PATIENCE";
    assert_int_equal(read_with(variable, "1ms").patience_ms, 1);
    assert_int_equal(read_with(variable, "30s").patience_ms, 30000);
    assert_int_equal(read_with(variable, "2min").patience_ms, 120000);
    assert_int_equal(read_with(variable, "24h").patience_ms, 86400000);
    const char *const bad[] = {"30", "0s", "25h", "0.5s", "-1s", "s", "4294968s"};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_refused(variable, bad[i], "its unit");
}

static void port_base_leaves_room_for_every_slot(void **state)
{
    (void)state;
    const char *const variable = "ANYVERBS_PORT_BASE";
    char port[16];
    snprintf(port, sizeof port, "%d", 65536 - AV_SLOTS);
    assert_int_equal(read_with(variable, port).port_base + AV_SLOTS - 1, 65535);
    snprintf(port, sizeof port, "%d", 65537 - AV_SLOTS);
    assert_refused(variable, port, "ports in a row");
    assert_int_equal(read_with(variable, "1024").port_base, 1024);
    assert_refused(variable, "1023", "from 1024");
    assert_refused(variable, "21K", "from 1024");
}

static void names(void **state)
{
    (void)state;
    assert_string_equal(read_with("ANYVERBS_DEVICE_NAME", "InfiniHost0").device_name,
                        "InfiniHost0");
    assert_refused("ANYVERBS_DEVICE_NAME", "a/b", "letters");
    assert_refused("ANYVERBS_DEVICE_NAME", "..", "letters");
    assert_string_equal(read_with("ANYVERBS_INTERFACE", "fifteen-letters").interface,
                        "fifteen-letters");
    assert_refused("ANYVERBS_INTERFACE", "sixteen--letters", "at most 15");

    char endless[PATH_MAX + 1] = {0};
    memset(endless, 'a', PATH_MAX);
    assert_refused("ANYVERBS_DEVICE_NAME", endless, "at most 63");
    assert_refused("ANYVERBS_HOSTS_FILE", endless, "too long");
    assert_refused("ANYVERBS_BACKEND", endless, "no such backend");
}

static void reason_is_cut_to_the_callers_buffer(void **state)
{
    (void)state;
    char why[] = "0123456789";
    assert_int_equal(anyverbs_check_option("progress", "x", why, 4), -EINVAL);
    assert_memory_equal(why, "bad\000456789", sizeof why);
    assert_int_equal(anyverbs_check_option("colour", "x", NULL, 0), -ENOENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(empty_variable_gives_the_default),
        cmocka_unit_test(progress),
        cmocka_unit_test(ip_version),
        cmocka_unit_test(fragment_order),
        cmocka_unit_test(single_copy),
        cmocka_unit_test(fragment_size),
        cmocka_unit_test(patience),
        cmocka_unit_test(port_base_leaves_room_for_every_slot),
        cmocka_unit_test(names),
        cmocka_unit_test(reason_is_cut_to_the_callers_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
