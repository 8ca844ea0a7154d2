/* The bad wire alone, with time as a number. */
#include "inject/wire.h"
#include "../unit/unit.h"
#include "core/process.h"
#include "inject/plan.h"

#include <string.h>

enum {
    FRAMES = 20000,
    FRAME_BYTES = 1000,
    MOST_ARRIVALS = 2 * FRAMES,
};

static struct run {
    size_t count, damaged, late, timeouts;
    uint32_t numbers[MOST_ARRIVALS];
    av_time times[MOST_ARRIVALS]; /* since the start */
} run;

static av_time now, start;

static bool arrive(struct av_faulty_wire *wire, struct av_wire_frame *frame, av_time time)
{
    (void)wire;
    memcpy(&run.numbers[run.count], frame->bytes, sizeof *run.numbers);
    run.late += run.count > 0 && run.numbers[run.count] < run.numbers[run.count - 1];
    run.damaged += frame->damage != 0;
    run.times[run.count++] = time - start;
    return true;
}

static void time_out(struct av_faulty_wire *wire)
{
    run.timeouts++;
    av_wire_close(wire);
}

static const struct av_wire_end frames = {.send = arrive};
static const struct av_wire_end stream = {.send = arrive, .give_up = time_out};

static void step(struct av_timers *timers)
{
    now = av_timers_next(timers);
    av_timers_run(timers, now);
}

/* A frame every 10 microseconds, or as soon after that as the wire takes it. */
static void play(const char *text, const struct av_wire_end *end, uint32_t count)
{
    struct av_spec spec;
    assert_int_equal(av_spec_parse(text, &spec, &(struct av_reason){""}), 0);
    av_process_lock();
    av_plan_adopt(&spec, now);
    av_process_unlock();
    memset(&run, 0, sizeof run);
    start = now;

    struct av_timers timers = {0};
    struct av_faulty_wire wire;
    av_wire_open(&wire, end, NULL, &timers);
    for (uint32_t number = 0; number < count; number++) {
        while (!av_wire_has_room(&wire, now))
            step(&timers);
        struct av_wire_frame *frame = av_wire_new_frame(sizeof number);
        assert_non_null(frame);
        memcpy(frame->bytes, &number, sizeof number);
        av_wire_add(&wire, frame, FRAME_BYTES, now);
        const av_time next = now + 10 * AV_MICROSECOND;
        while (av_timers_next(&timers) <= next)
            step(&timers);
        now = next;
    }
    while (!av_wire_is_empty(&wire))
        step(&timers);
    av_wire_close(&wire);
}

static void each_fault_strikes_its_share_of_frames(void **state)
{
    (void)state;
    play("drop=2%", &frames, FRAMES);
    assert_in_range(FRAMES - run.count, 340, 460);
    assert_int_equal(FRAMES - run.count, av_plan_tally_of(AV_FAULT_DROP));
    play("duplicate=5%", &frames, FRAMES);
    assert_in_range(run.count - FRAMES, 900, 1100);
    play("corrupt=1%", &frames, FRAMES);
    assert_in_range(run.damaged, 160, 240);
    assert_int_equal(run.late, 0);
    play("reorder=1%", &frames, FRAMES);
    assert_in_range(run.late, 150, 240);
    assert_int_equal(run.count, FRAMES);
}

static void seed_repeats_a_run(void **state)
{
    (void)state;
    static struct run first;
    play("drop=9%,duplicate=9%,reorder=9%,delay=0-1ms,seed=5", &frames, 1000);
    first = run;
    play("drop=9%,duplicate=9%,reorder=9%,delay=0-1ms,seed=6", &frames, 1000);
    assert_memory_not_equal(first.numbers, run.numbers, sizeof run.numbers);
    play("drop=9%,duplicate=9%,reorder=9%,delay=0-1ms,seed=5", &frames, 1000);
    assert_memory_equal(&first, &run, sizeof run);
}

static void delay_holds_each_frame_and_keeps_the_order(void **state)
{
    (void)state;
    play("delay=3ms", &frames, 1000);
    for (size_t i = 0; i < run.count; i++)
        assert_int_equal(run.times[i], 3 * AV_MILLISECOND + i * 10 * AV_MICROSECOND);
    play("delay=1ms-5ms", &frames, 1000);
    assert_int_equal(run.count, 1000);
    assert_int_equal(run.late, 0);
    for (size_t i = 0; i < run.count; i++)
        assert_in_range(run.times[i] - i * 10 * AV_MICROSECOND, AV_MILLISECOND, 5 * AV_MILLISECOND);
}

static void rate_is_reached_and_not_passed(void **state)
{
    (void)state;
    play("rate=10MB/s,delay=50ms", &frames, 10000);
    assert_int_equal(run.count, 10000);
    assert_int_equal(run.times[run.count - 1], AV_SECOND + 50 * AV_MILLISECOND);
}

static void stream_only_loses_time(void **state)
{
    (void)state;
    play("drop=10%,corrupt=10%,duplicate=10%,reorder=10%", &stream, 1000);
    assert_int_equal(run.count, 1000);
    for (size_t i = 0; i < run.count; i++)
        assert_int_equal(run.numbers[i], i);
    assert_int_equal(run.damaged, 0);
    assert_true(run.times[run.count - 1] > 40 * AV_MILLISECOND);
}

static void stream_that_loses_all_times_out(void **state)
{
    (void)state;
    play("drop=100%", &stream, 1);
    assert_int_equal(run.count, 0);
    assert_int_equal(run.timeouts, 1);
}

static void stream_gets_no_gap_from_a_port_that_was_down(void **state)
{
    (void)state;
    play("off", &stream, 0);
    struct av_timers timers = {0};
    struct av_faulty_wire wire;
    av_wire_open(&wire, &stream, NULL, &timers);
    av_wire_add(&wire, av_wire_new_frame(sizeof(uint32_t)), FRAME_BYTES, now);
    av_inject_port_down = true;
    step(&timers);
    av_inject_port_down = false;
    assert_int_equal(run.count, 0);
    assert_false(av_wire_is_empty(&wire));
    step(&timers);
    assert_int_equal(run.count, 1);
    av_wire_close(&wire);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_fault_strikes_its_share_of_frames),
        cmocka_unit_test(seed_repeats_a_run),
        cmocka_unit_test(delay_holds_each_frame_and_keeps_the_order),
        cmocka_unit_test(rate_is_reached_and_not_passed),
        cmocka_unit_test(stream_only_loses_time),
        cmocka_unit_test(stream_that_loses_all_times_out),
        cmocka_unit_test(stream_gets_no_gap_from_a_port_that_was_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
