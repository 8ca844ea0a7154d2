/* When to spin, when to yield, and when to sleep. */
#include "core/numbers.h"
#include "monitor/stopwatch.h"
#include "monitor/waiter.h"

#include <sched.h>

/* With cores to spare, only our own daemons may be waiting for this one. */
#define YIELD_INTERVAL (50 * AV_MICROSECOND)
/* About what it costs to give the core up and get it back. */
#define SPIN (5 * AV_MICROSECOND)
#define LEAST_SPIN 300
/* Ranks that yield in step would never meet. */
#define LONGEST_SPIN_BETWEEN_YIELDS (3 * AV_MICROSECOND)

/* A yield is cheaper than a sleep among others that soon yield back. To one that only computes, it
 * gives a whole time slice, and no message ends that. */
#define YIELD_ALLOWANCE (150 * AV_MICROSECOND) /* for each wait */
#define MOST_YIELD_CREDIT (10 * AV_MILLISECOND)
#define CREDIT_AFTER_BAN (2 * AV_MILLISECOND)
#define SHORTEST_BAN (4 * AV_MILLISECOND)
#define LONGEST_BAN (1600 * AV_MILLISECOND)

enum {
    /* After this many long waits in a row, the next is expected to be long too. */
    LONG_WAITS_BELIEVED = 3,
    /* Two ranks that never spin would not find out that both could. */
    SPIN_EVERY = 16,
    YIELDS_BEFORE_SLEEP = 30,
    /* A ban is longer than the last, unless this many waits came between them. */
    WAITS_THAT_FORGIVE = 2000,
    BAN_GROWTH = 4,
    /* A program may be counting its polls, so they go on for this part of a sleep in vain. */
    SPIN_AFTER_SLEEP_SHARE = 16,
};

static enum av_wait_mode mode(void)
{
    return atomic_load_explicit(&av_wait_rules.mode, memory_order_relaxed);
}

static bool is_generous(av_time now)
{
    return mode() == AV_WAIT_SLEEP || (mode() == AV_WAIT_AUTO && av_is_crowded(now));
}

static void spin_from(struct av_dozer *dozer, av_time now)
{
    const bool expects_long_wait =
        dozer->long_waits >= LONG_WAITS_BELIEVED && dozer->long_waits % SPIN_EVERY != 0;
    dozer->idle_since = now;
    dozer->has_slept = dozer->is_gathering = false;
    dozer->yields = 0;
    if (is_generous(now))
        dozer->acts_at = now + (expects_long_wait ? LEAST_SPIN : SPIN);
    else
        dozer->acts_at = mode() == AV_WAIT_SPIN ? AV_NEVER : now + YIELD_INTERVAL;
}

static void learn_from_news(struct av_dozer *dozer, av_time now)
{
    const bool was_long = dozer->has_slept || dozer->yields > 0 || now > dozer->idle_since + SPIN;
    dozer->long_waits = was_long ? dozer->long_waits + 1 : 0;
    dozer->is_woken |= dozer->has_slept;
    dozer->has_slept = false;
    if (now >= dozer->no_yields_until) {
        dozer->yield_credit = AV_MIN(dozer->yield_credit + YIELD_ALLOWANCE, MOST_YIELD_CREDIT);
        dozer->waits_since_ban++;
    }
}

void av_dozer_begin_wait(struct av_dozer *dozer, av_time now)
{
    if (dozer->found_at)
        learn_from_news(dozer, dozer->found_at);
    dozer->found_at = 0;
    dozer->is_woken &= !dozer->has_slept;
    spin_from(dozer, now);
}

void av_dozer_note_news(struct av_dozer *dozer, av_time now)
{
    learn_from_news(dozer, now);
    spin_from(dozer, now);
}

AV_ASIDE void av_dozer_note_work(struct av_dozer *dozer, av_time now)
{
    dozer->is_gathering = false;
    dozer->worked_at = now;
}

static av_time yield(struct av_waiter *waiter, av_time next_after)
{
    sched_yield();
    const av_time now = av_fine_clock(&waiter->clock);
    waiter->dozer.is_gathering = false;
    waiter->dozer.acts_at = now + next_after;
    return now;
}

static void charge_for_yield(struct av_dozer *dozer, av_time began, av_time now)
{
    const av_time spent = av_time_between(began, now);
    if (spent <= dozer->yield_credit) {
        dozer->yield_credit -= spent;
        return;
    }
    const av_time ban = dozer->waits_since_ban < WAITS_THAT_FORGIVE ? BAN_GROWTH * dozer->ban
                                                                    : dozer->ban / BAN_GROWTH;
    dozer->ban = AV_MIN(AV_MAX(ban, SHORTEST_BAN), LONGEST_BAN);
    dozer->waits_since_ban = 0;
    dozer->no_yields_until = now + dozer->ban;
    dozer->yield_credit = CREDIT_AFTER_BAN;
}

static av_time take_turns(struct av_waiter *waiter, av_time now)
{
    struct av_dozer *dozer = &waiter->dozer;
    /* The clock's last digits are random enough. */
    const av_time later = yield(waiter, LEAST_SPIN + now * 61 % LONGEST_SPIN_BETWEEN_YIELDS);
    dozer->yields++;
    charge_for_yield(dozer, now, later);
    return later;
}

static av_time doze(struct av_waiter *waiter, av_time now)
{
    struct av_dozer *dozer = &waiter->dozer;
    const bool was_woken = av_dozer_sleep(waiter, now);
    const av_time later = av_fine_clock(&waiter->clock);
    const av_time slept = AV_MIN(av_time_between(now, later), AV_LONGEST_DOZE);
    dozer->has_slept = true;
    dozer->is_gathering = false;
    dozer->acts_at =
        later + (was_woken || mode() == AV_WAIT_SLEEP ? 0 : slept / SPIN_AFTER_SLEEP_SHARE);
    return later;
}

static av_time act(struct av_waiter *waiter, av_time now)
{
    struct av_dozer *dozer = &waiter->dozer;
    if (dozer->is_gathering) {
        const enum av_round round = av_dozer_count_poll(dozer);
        if (round == AV_ROUND_FAILED)
            return yield(waiter, SPIN);
        return round == AV_ROUND_COMPLETE ? doze(waiter, now) : now;
    }
    if (mode() == AV_WAIT_AUTO)
        av_crowding_look(dozer, now);
    if (!is_generous(now))
        return yield(waiter, YIELD_INTERVAL);
    /* It may only be slow at polling, so it still lets others have a turn now and then. */
    if (dozer->worked_at > waiter->left_at) {
        if (now < AV_MAX(dozer->idle_since, dozer->yielded_at) + YIELD_INTERVAL ||
            now < dozer->no_yields_until)
            return now;
        dozer->yielded_at = take_turns(waiter, now);
        return dozer->yielded_at;
    }
    if (mode() == AV_WAIT_AUTO && av_parting_consider(&dozer->parting, now))
        return av_fine_clock(&waiter->clock);
    if (mode() == AV_WAIT_AUTO && !dozer->has_slept && dozer->yields < YIELDS_BEFORE_SLEEP &&
        now >= dozer->no_yields_until)
        return take_turns(waiter, now);
    av_dozer_begin_round(dozer);
    return av_fine_clock(&waiter->clock);
}

AV_ASIDE av_time av_dozer_act(struct av_waiter *waiter, av_time now)
{
    const int saved_errno = errno;
    now = act(waiter, now);
    errno = saved_errno;
    return now;
}
