/* How nodes learn of each other, and what they make of damaged messages. */
#include "inject/dice.h"
#include "simulator.h"
#include "tool/arrays.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>

static void expect_all_know(struct simulator *sim, size_t known)
{
    for (size_t i = 0; i < sim->setup.node_count; i++)
        assert_int_equal(sim_known(sim, i), known);
}

static void thirty_two_know_each_other_soon(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 5; seed++) {
        struct sim_setup setup = sim_usual(DEFAULT_POLICY, 32, seed);
        setup.loss = 0.1;
        struct simulator *sim = sim_open(&setup);
        sim_run(sim, 2);
        expect_all_know(sim, 32);
        sim_start_on(sim, 7, 100);
        sim_run(sim, 3);
        for (size_t i = 0; i < 32; i++)
            assert_between(engine_node(sim->nodes[i].engine, "node7", sim->now)->load, 0.9, 1.1);
        sim_close(sim);
    }
}

static void each_side_of_a_partition_knows_itself(void **state)
{
    (void)state;
    const struct sim_setup setup = sim_usual(DEFAULT_POLICY, 32, 1);
    struct simulator *sim = sim_open(&setup);
    for (size_t i = 0; i < 32; i++)
        sim->nodes[i].side = i % 2;
    sim_tell_members(sim);
    sim_run(sim, 8);
    expect_all_know(sim, 16);
    for (size_t i = 0; i < 32; i++)
        sim->nodes[i].side = 0;
    sim_tell_members(sim);
    sim_run(sim, 2);
    expect_all_know(sim, 32);
    sim_close(sim);
}

/* Two engines, joined by hand. */
struct peer {
    const char *address;
    struct engine *engine;
    uint16_t type;
    size_t length;
    uint8_t sent[ENGINE_MOST_MESSAGE_BYTES];
};

static void keep_sent(void *context, const char *node, uint16_t type, const void *bytes,
                      size_t length)
{
    (void)node;
    struct peer *peer = context;
    peer->type = type;
    peer->length = length;
    memcpy(peer->sent, bytes, length);
}

static bool refuse_move(void *context, const char *job, const char *node)
{
    (void)context, (void)job, (void)node;
    return false;
}

static void open_peer(struct peer *peer, const char *address, uint64_t seed)
{
    static const struct engine_member members[] = {{"a", true}, {"b", true}};
    char why[POLICY_WHY_SIZE];
    *peer = (struct peer){.address = address};
    peer->engine =
        engine_create(address, seed, &(struct engine_host){peer, keep_sent, refuse_move}, 0);
    assert_true(
        engine_prepare(peer->engine, policy_load(shipped_policy_text("talkers"), "", why), why));
    engine_commit(peer->engine, 0);
    engine_set_members(peer->engine, members, COUNT(members), 0);
}

static void tell(struct peer *from, struct peer *to, struct anyverbs_load load, uint32_t machine,
                 av_time now)
{
    const struct engine_reading reading = {
        {.load = load, .memory = {1 << 30, 1 << 30}}, machine, true};
    engine_take_reading(from->engine, &reading, now);
    engine_run(from->engine, now);
    assert_true(
        engine_receive(to->engine, from->address, from->type, from->sent, from->length, now));
}

static void a_restarted_node_is_believed(void **state)
{
    (void)state;
    struct peer a;
    struct peer b;
    open_peer(&a, "a", 1);
    open_peer(&b, "b", 2);
    for (av_time i = 1; i <= 9; i++)
        tell(&a, &b, (struct anyverbs_load){.cpus = 1, .own = 5}, 0, i * AV_SECOND);
    struct peer old = a;
    engine_destroy(a.engine);
    open_peer(&a, "a", 3);
    tell(&a, &b, (struct anyverbs_load){.cpus = 1, .own = 2}, 0, 10 * AV_SECOND);
    assert_true(engine_receive(b.engine, "a", old.type, old.sent, old.length, 10 * AV_SECOND));
    assert_between(engine_node(b.engine, "a", 10 * AV_SECOND)->load, 2, 2);
    engine_destroy(a.engine);
    engine_destroy(b.engine);
}

static void outside_load_counts_unless_the_cpus_are_shared(void **state)
{
    (void)state;
    for (uint32_t other_machine = 1; other_machine <= 2; other_machine++) {
        struct peer a;
        struct peer b;
        open_peer(&a, "a", 1);
        open_peer(&b, "b", 2);
        for (av_time i = 1; i <= 10; i++) {
            tell(&a, &b, (struct anyverbs_load){.cpus = 2, .own = 2}, 1, i * AV_SECOND);
            tell(&b, &a, (struct anyverbs_load){.cpus = 2, .outside = 2}, other_machine,
                 i * AV_SECOND);
        }
        assert_string_equal(engine_place(a.engine, 10 * AV_SECOND), other_machine == 1 ? "b" : "a");
        engine_destroy(a.engine);
        engine_destroy(b.engine);
    }
}

static void damage(const struct peer *from, struct peer *to, av_time now)
{
    for (size_t length = 0; length < from->length; length++)
        assert_false(
            engine_receive(to->engine, from->address, from->type, from->sent, length, now));
    assert_false(engine_receive(to->engine, from->address, ENGINE_LAST_MESSAGE, from->sent,
                                from->length, now));
    uint8_t *bytes = allocate(from->length, 1);
    for (uint64_t turn = 0; turn < 20000; turn++) {
        memcpy(bytes, from->sent, from->length);
        for (uint64_t i = 0; i < 1 + turn % 3; i++)
            bytes[(av_roll(1, turn, i) >> 32) * from->length >> 32] = (uint8_t)av_roll(2, turn, i);
        const bool is_sound = engine_receive(to->engine, turn % 7 ? from->address : "stranger",
                                             from->type, bytes, from->length, now);
        assert_true(bytes[0] == from->sent[0] || !is_sound);
        assert_non_null(engine_node(to->engine, engine_place(to->engine, now), now));
        now += AV_SECOND;
    }
    free(bytes);
}

static void damaged_messages_do_no_harm(void **state)
{
    (void)state;
    static const struct anyverbs_job job = {.id = "job", .load = 1, .age = 2, .may_move = true};
    const struct engine_reading crowded = {
        {{.cpus = 1, .own = 9}, {1 << 30, 1 << 30}, &job, 1, NULL, 0}, 0, true};
    struct peer a;
    struct peer b;
    open_peer(&a, "a", 1);
    open_peer(&b, "b", 2);
    for (av_time i = 1; i <= 4; i++) {
        tell(&b, &a, (struct anyverbs_load){.cpus = 1}, 0, i * AV_SECOND);
        engine_take_reading(a.engine, &crowded, i * AV_SECOND);
    }
    assert_true(a.type > b.type); /* an offer, and gossip */
    const struct peer gossiper = b;
    damage(&a, &b, 4 * AV_SECOND);
    damage(&gossiper, &a, 4 * AV_SECOND);
    engine_destroy(a.engine);
    engine_destroy(b.engine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thirty_two_know_each_other_soon),
        cmocka_unit_test(each_side_of_a_partition_knows_itself),
        cmocka_unit_test(a_restarted_node_is_believed),
        cmocka_unit_test(outside_load_counts_unless_the_cpus_are_shared),
        cmocka_unit_test(damaged_messages_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
