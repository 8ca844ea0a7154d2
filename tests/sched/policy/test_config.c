/* Reading a policy, with a site's components too. With --full it also waits for one that hangs. */
#include "inject/dice.h"
#include "sched/policy/config/parts.h"
#include "simulator.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#define HEAD "version = 1\n"
#define PLACER HEAD "[manager round-robin]\n"
#define GOSSIP HEAD "[probe cpu]\n[manager gossip]\n"
#define PLUGIN(name) "library = " PLUGIN_FOLDER "/lib" name ".so\n"

static bool is_full;

static void expect_refusal(const char *text, const char *wanted)
{
    char why[POLICY_WHY_SIZE] = "";
    assert_null(policy_load(text, "f", why));
    if (!strstr(why, wanted))
        fail_msg("wanted \"%s\", got \"%s\"", wanted, why);
}

static void shipped_policies_load(void **state)
{
    (void)state;
    size_t count = 0;
    for (const char *name; (name = shipped_policy_name(count)); count++) {
        char why[POLICY_WHY_SIZE];
        struct policy *policy = policy_load(shipped_policy_text(name), name, why);
        assert_non_null(policy);
        assert_string_equal(policy_name(policy), name);
        assert_string_equal(policy_text(policy), shipped_policy_text(name));
        policy_free(policy);
    }
    assert_int_equal(count, 4);
}

static void typed_forms_are_read(void **state)
{
    (void)state;
    char why[POLICY_WHY_SIZE];
    struct policy *policy = policy_load("; a note\r\n Version: 1\r\n"
                                        "[ Probe\tfast ]  # another\n use = \"CPU\"\n"
                                        "[probe memory]\n"
                                        "[analyser shortage]\nbelow=1.5 GiB // more\n"
                                        "[manager gossip]\nfrom = fast shortage,\n"
                                        "LIFETIME\xc2\xa0= 2500 ms\n"
                                        "[manager least_loaded]",
                                        "f", why);
    if (!policy) {
        fail_msg("%s", why);
        return;
    }
    assert_string_equal(policy_name(policy), "custom");
    assert_between(policy->parts[2].parameters[0], 0x1.8p30, 0x1.8p30);
    assert_between(policy->parts[3].parameters[0], 2.499, 2.501);
    assert_int_equal(policy->parts[2].sources, 2);
    assert_int_equal(policy->parts[3].sources, 5);
    assert_int_equal(policy->parts[4].sources, 8);
    policy_free(policy);
}

static void mistakes_are_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "f:1: a policy begins with 'version = 1'"},
        {"version = 2", "f:1: this release reads version 1, not '2'"},
        {HEAD, "f:1: nothing places jobs"},
        {HEAD "nmae = x", "f:2: only 'version' and 'name' come before the first section, not "
                          "'nmae'; did you mean 'name'?"},
        {HEAD "name = a\033b", "f:2: 'a?b' can't be a name"},
        {HEAD "<policy>", "f:2: expected 'KEY = VALUE'"},
        {HEAD "[probe cpu", "f:2: a section's line must end with its ']'"},
        {HEAD "[manger gossip]", "did you mean 'manager'?"},
        {HEAD "[manager round-robbin]",
         "f:2: this release has no manager 'round-robbin'; did you mean 'round-robin'?"},
        {HEAD "[probe gossip]", "f:2: 'gossip' belongs in [manager gossip]"},
        {HEAD "[probe cpu]\n[probe cpu]", "f:3: line 2 has a 'cpu' too"},
        {HEAD "[manager least-loaded]",
         "f:2: 'least-loaded' needs 'table' from a section above it; [manager gossip] gives it"},
        {GOSSIP "lifetme = 3s",
         "f:4: 'gossip' has no parameter 'lifetme'; did you mean 'lifetime'?"},
        {GOSSIP "lifetime =", "f:4: 'lifetime' has no value"},
        {GOSSIP "lifetime = 3MB", "f:4: 'lifetime' takes a time such as 500ms or 2s, not '3MB'"},
        {GOSSIP "lifetime = nan", "takes a time"},
        {GOSSIP "lifetime = 2,5s", "write numbers with no comma"},
        {GOSSIP "lifetime = 1ms", "f:4: 'lifetime' goes from 2s to 3600s, not '1ms'"},
        {GOSSIP "lifetime = 3s\nlifetime = 4s", "f:5: line 4 has set 'lifetime' already"},
        {GOSSIP "from = cup", "f:4: there is no section 'cup'; did you mean 'cpu'?"},
        {GOSSIP "from = gossip", "f:4: 'gossip' must stand above 'gossip'"},
        {GOSSIP "[analyzer overload]\nfrom = gossip",
         "f:5: the analyzer 'overload' can't take from the manager 'gossip'"},
        {GOSSIP "[analyzer shortage]\nfrom = cpu",
         "f:5: 'cpu' gives nothing that 'shortage' takes"},
        {GOSSIP "[analyzer overload]",
         "f:4: no section takes the 'overload' that 'overload' gives"},
        {GOSSIP "[manager round-robin]\n[manager least-loaded]",
         "f:5: both 'round-robin' and 'least-loaded' place jobs"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_refusal(cases[i][0], cases[i][1]);
    char *huge = allocate(MOST_POLICY_BYTES + 2, 1);
    memset(huge, '#', MOST_POLICY_BYTES + 1);
    expect_refusal(huge, "at most 32.0 KiB");
    free(huge);
}

static void damaged_texts_load_or_name_a_line(void **state)
{
    (void)state;
    static const char marks[] = "[]=:#\n ,\"0-e\xc2\xff";
    for (uint64_t turn = 0; turn < 5000; turn++) {
        char *text = format_text("%s", shipped_policy_text("talkers"));
        const size_t length = strlen(text);
        for (uint64_t i = 0; i < 1 + turn % 4; i++)
            text[av_roll(1, turn, i) % length] = marks[av_roll(2, turn, i) % sizeof marks];
        char why[POLICY_WHY_SIZE] = "";
        struct policy *policy = policy_load(text, "f", why);
        assert_true(policy || strncmp(why, "f:", 2) == 0);
        policy_free(policy);
        free(text);
    }
}

static void faulty_plugins_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {PLACER "[probe x]\nlibrary = x.so",
         "f:4: every node opens 'x.so', so give its whole path"},
        {PLACER "[probe x]\n" PLUGIN("absent"), "No such file or directory"},
        {PLACER "[probe x]\nlibrary = " PLUGIN_FOLDER, "not a plain file"},
        {PLACER "[probe x]\nlibrary = " PLUGIN_FOLDER "/example_plugin.c",
         "example_plugin.c: invalid ELF header"},
        {PLACER "[probe x]\n" PLUGIN("future_plugin"), "was built for version 99"},
        {PLACER "[probe x]\n" PLUGIN("unloadable_plugin"), "trial run: Segmentation fault"},
        {PLACER "[probe crashr]\n" PLUGIN("faulty_plugin"), "did you mean 'crasher'?"},
        {PLACER "[probe crasher]\n" PLUGIN("faulty_plugin"),
         "f:4: a shared object of this policy failed its trial run: Segmentation fault"},
        {PLACER "[probe quitter]\n" PLUGIN("faulty_plugin"), "it ended the process"},
        {PLACER "[probe refuser]\n" PLUGIN("faulty_plugin"),
         "f:3: 'refuser' can't start: no ?[1mlicence"},
        {PLACER "[probe upstart]\n" PLUGIN("faulty_plugin"), "as only a manager may"},
        {PLACER "[probe cpu]\n[analyzer misfit]\n" PLUGIN("faulty_plugin"),
         "bytes, but 'misfit' takes 3"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_refusal(cases[i][0], cases[i][1]);
    if (is_full)
        expect_refusal(PLACER "[probe sleeper]\n" PLUGIN("faulty_plugin"),
                       "did not return in time");
}

static void the_example_of_the_docs_packs_nodes(void **state)
{
    (void)state;
    const struct sim_setup setup =
        sim_usual(GOSSIP "[manager pack]\n" PLUGIN("example_plugin") "fill = 200%", 3, 1);
    struct simulator *sim = sim_open(&setup);
    sim_run(sim, 2);
    for (size_t i = 0; i < 6; i++)
        assert_int_equal(sim_node_of(sim_submit(sim, 1, 10)), i / 2);
    sim_close(sim);
}

static void only_a_commit_changes_the_policy(void **state)
{
    (void)state;
    char why[POLICY_WHY_SIZE];
    const struct sim_setup setup = sim_usual(DEFAULT_POLICY, 2, 1);
    struct simulator *sim = sim_open(&setup);
    struct engine *engine = sim->nodes[0].engine;
    assert_true(engine_prepare(engine, policy_load(PLACER, "f", why), why));
    assert_string_equal(policy_name(engine_policy(engine)), DEFAULT_POLICY);
    engine_abort(engine);
    engine_commit(engine, 0);
    assert_string_equal(policy_name(engine_policy(engine)), DEFAULT_POLICY);
    assert_true(engine_prepare(engine, policy_load(PLACER, "f", why), why));
    engine_commit(engine, 0);
    assert_string_equal(engine_place(engine, 0), "node0");
    assert_string_equal(engine_place(engine, 0), "node1");
    sim_close(sim);
}

int main(int argc, char **argv)
{
    is_full = argc > 1 && strcmp(argv[1], "--full") == 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shipped_policies_load),
        cmocka_unit_test(typed_forms_are_read),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(damaged_texts_load_or_name_a_line),
        cmocka_unit_test(faulty_plugins_are_refused),
        cmocka_unit_test(the_example_of_the_docs_packs_nodes),
        cmocka_unit_test(only_a_commit_changes_the_policy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
