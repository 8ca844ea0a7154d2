/* Reading a SPEC. */
#include "inject/spec.h"
#include "../unit/unit.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <string.h>

static struct av_spec parse(const char *text)
{
    struct av_spec spec;
    struct av_reason why = {""};
    if (av_spec_parse(text, &spec, &why) != 0)
        fail_msg("%s: %s", text, why.text);
    return spec;
}

static void reads_faults_of_the_wire(void **state)
{
    (void)state;
    const struct av_wire_spec wire = parse(" Drop = 2% ,corrupt=0.5 %,duplicate=.25%,reorder=100%,"
                                           "delay=1.5ms-2s,seed=18446744073709551615,\r\n")
                                         .wire;
    const av_chance chances[] = {2 * AV_PERCENT, AV_PERCENT / 2, AV_PERCENT / 4, AV_CERTAIN};
    assert_memory_equal(wire.chances, chances, sizeof chances);
    assert_int_equal(wire.least_delay, 1500 * AV_MICROSECOND);
    assert_int_equal(wire.most_delay, 2 * AV_SECOND);
    assert_int_equal(wire.seed, UINT64_MAX);
    assert_int_equal(parse("drop=0,delay=0").wire.seed, 1);
}

static void reads_rates_in_bits_unless_they_say_bytes(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t bits;
    } rates[] = {{"rate=100mbit", 100000000},   {"rate=100M", 100000000},
                 {"rate=2.5 Gbps", 2500000000}, {"rate=10MB/s", 80000000},
                 {"rate=1MiB/s", 8388608},      {"rate=1Mb/s", 1000000},
                 {"rate=100000", 100000}};
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        assert_int_equal(parse(rates[i].text).wire.bits_per_second, rates[i].bits);
}

static void reads_rules_and_moments(void **state)
{
    (void)state;
    const struct av_spec spec = parse("request=5:ibv_wc_rem_op_err,request=7-9,rnr=3+,"
                                      "ibv_reg_mr=1%:efault,port-down=10,port-up=2s,fatal");
    const struct av_rule rules[] = {
        {AV_FAULT_REQUEST, {5, 5, AV_CERTAIN}, IBV_WC_REM_OP_ERR},
        {AV_FAULT_REQUEST, {7, 9, AV_CERTAIN}, IBV_WC_RETRY_EXC_ERR},
        {AV_FAULT_RNR, {3, UINT64_MAX, AV_CERTAIN}, 0},
        {AV_FAULT_OF_CALL + AV_CALL_REG_MR, {1, UINT64_MAX, AV_PERCENT}, EFAULT},
    };
    assert_int_equal(spec.rule_count, COUNT_OF(rules));
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        assert_int_equal(spec.rules[i].fault, rules[i].fault);
        assert_int_equal(spec.rules[i].which.first, rules[i].which.first);
        assert_int_equal(spec.rules[i].which.last, rules[i].which.last);
        assert_int_equal(spec.rules[i].which.chance, rules[i].which.chance);
        assert_int_equal(spec.rules[i].error, rules[i].error);
    }
    assert_true(spec.moments[0].kind == AV_AT_REQUEST && spec.moments[0].value == 10);
    assert_true(spec.moments[1].kind == AV_AFTER_TIME && spec.moments[1].value == 2 * AV_SECOND);
    assert_true(spec.moments[2].kind == AV_AFTER_TIME && spec.moments[2].value == 0);
}

static void every_fault_has_a_name_of_its_own(void **state)
{
    (void)state;
    for (enum av_fault fault = 0; fault < AV_FAULTS; fault++)
        assert_int_equal(av_fault_named(av_fault_name(fault)), fault);
}

static void refuse(const char *text, const char *words)
{
    struct av_spec spec;
    struct av_reason why = {""};
    if (av_spec_parse(text, &spec, &why) != -EINVAL || !strstr(why.text, words))
        fail_msg("%.60s: %s", text, why.text);
}

static void says_what_is_wrong(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"drop=2", "for drop, use a percentage"},
        {"drop=0.02", "with its sign"},
        {"drop=101%", "up to 100%"},
        {"drop=-1%", "percentage"},
        {"drop=0.0000001%", "percentage"},
        {"drop", "percentage"},
        {"drop=1%,drop=2%", "given twice"},
        {"drop=1% delay=1ms", "for drop"},
        {"dupliacte=1%", "did you mean duplicate?"},
        {"=1%", "unknown fault ''"},
        {"delay=5", "with its unit"},
        {"delay=11s", "up to 10s"},
        {"delay=2ms-1ms", "range"},
        {"rate=1kbit", "from 100kbit"},
        {"rate=1Mx", "for rate"},
        {"seed=18446744073709551616", "below 2^64"},
        {"request=0", "counting from 1"},
        {"request=5-4", "counting from 1"},
        {"request=1:SUCCESS", "error"},
        {"request=1:REM_ACESS_ERR", "did you mean REM_ACCESS_ERR?"},
        {"rnr=1:EIO", "for rnr"},
        {"ibv_reg_mr=1:12", "name of an errno"},
        {"ibv_regmr=1", "did you mean ibv_reg_mr?"},
        {"fatal=soon", "use now"},
        {"port-down=25h", "up to 24h"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        refuse(cases[i][0], cases[i][1]);

    char text[AV_LONGEST_SPEC + 2] = "";
    for (size_t i = 0; i <= AV_MOST_RULES; i++)
        memcpy(text + i * strlen("rnr=1,"), "rnr=1,", sizeof "rnr=1,");
    refuse(text, "at most 32");
    memset(text, ',', sizeof text - 1);
    refuse(text, "too long");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_faults_of_the_wire),
        cmocka_unit_test(reads_rates_in_bits_unless_they_say_bytes),
        cmocka_unit_test(reads_rules_and_moments),
        cmocka_unit_test(every_fault_has_a_name_of_its_own),
        cmocka_unit_test(says_what_is_wrong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
