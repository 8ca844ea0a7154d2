/* A lane's two threads. The receive daemon sleeps on the sockets. The send daemon finishes what a
 * post left, runs the timers, and is the watchdog that notices when the program stops polling. */
#include "core/lane.h"
#include "core/numbers.h"
#include "core/system.h"
#include "wait/doze.h"

#include <linux/futex.h>

#include <sys/eventfd.h>

/* For this long after work was left lying, the program stays under suspicion. */
#define FORGIVENESS (50 * AV_MILLISECOND)
/* Posts that have waited this long for a next one were left lying. */
#define LEFT_LYING (200 * AV_MICROSECOND)
#define DISTRUST (10 * AV_SECOND)

enum {
    SHORTEST_STREAK = 4,
    LONGEST_STREAK = 8192,
    YIELDS_TO_WAITERS = 16,
    TICKS_OFF_CORE = 8,
};

static void ring(_Atomic uint32_t *bell)
{
    atomic_fetch_add(bell, 1);
    syscall(SYS_futex, bell, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

/* Returns at once if the bell has rung since it read `rings`. */
static void sleep_on(_Atomic uint32_t *bell, uint32_t rings, av_time until)
{
    const struct timespec deadline = av_timespec(until);
    syscall(SYS_futex, bell, FUTEX_WAIT_BITSET_PRIVATE, rings, until == AV_NEVER ? NULL : &deadline,
            NULL, FUTEX_BITSET_MATCH_ANY);
}

static void interrupt_receiver(const struct av_lane *lane)
{
    const uint64_t one = 1;
    syscall(SYS_write, lane->interrupt_fd, &one, sizeof one);
}

/* Since Linux 6.12, a thread that asks for a short time slice gets the core as soon as it wakes,
 * even from a spinning program. Earlier kernels ignore the request. */
static void ask_for_prompt_wakeups(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime = 100 * AV_MICROSECOND;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void lock_after_waiters(struct av_lane *lane)
{
    for (unsigned i = 0; i < YIELDS_TO_WAITERS && av_lock_is_wanted(&lane->lock); i++)
        sched_yield();
    av_lock(&lane->lock);
}

bool av_daemons_cover(struct av_lane *lane)
{
    if (atomic_load_explicit(&lane->watch.by_caller, memory_order_relaxed) ||
        lane->sender_wakes_at == 0)
        return false;
    const av_time due = AV_MAX(av_timers_next(&lane->endpoint.timers), lane->endpoint.now);
    const bool timer_is_covered = due == AV_NEVER || lane->sender_wakes_at <= due + AV_TICK;
    lane->was_busy = true;
    if (timer_is_covered && !av_endpoint_has_output(&lane->endpoint))
        return false;
    lane->sender_wakes_at = 0;
    ring(&lane->sender_bell);
    return true;
}

bool av_daemons_will_tick(struct av_lane *lane)
{
    lane->was_busy = true;
    return lane->sender_wakes_at <= lane->endpoint.now + AV_TICK;
}

void av_daemons_note_arrival(struct av_lane *lane, bool found_polling)
{
    struct av_watch *watch = &lane->watch;
    if (atomic_load_explicit(&watch->by_caller, memory_order_relaxed))
        return;
    watch->polls_at_last_arrival = atomic_load_explicit(&watch->polls, memory_order_relaxed);
    watch->streak = found_polling ? watch->streak + 1 : 0;
    if (lane->endpoint.now - watch->stranded_at > FORGIVENESS) {
        watch->stranded_at = lane->endpoint.now;
        watch->streak_needed /= 4;
    }
    if (watch->streak < AV_MAX(watch->streak_needed, SHORTEST_STREAK) || lane->is_stopping)
        return;
    watch->by_caller = true;
    lane->sender_wakes_at = lane->endpoint.now; /* from here on, within a tick */
    interrupt_receiver(lane);
    ring(&lane->sender_bell);
}

void av_daemons_take_over(struct av_lane *lane)
{
    lane->watch.streak = 0;
    if (lane->watch.by_caller) {
        lane->watch.by_caller = false;
        ring(&lane->receiver_bell);
    }
}

/* Holds no lock, so as not to disturb the program. Returns whether it has stopped polling. */
static bool watch_the_caller(struct av_lane *lane)
{
    for (;;) {
        const uint32_t rings = lane->sender_bell;
        const uint32_t polls = lane->watch.polls;
        if (!lane->watch.by_caller)
            return false;
        const av_time now = av_clock();
        const av_time dozing_until = lane->watch.dozing_until;
        sleep_on(&lane->sender_bell, rings, AV_MAX(now, dozing_until) + AV_TICK);
        /* A call that sends megabytes can outlast a tick, and the program has not gone away. */
        if (lane->sender_bell == rings && lane->watch.polls == polls &&
            !av_lock_is_held(&lane->lock))
            return true;
    }
}

/* On a crowded core, the program has most likely just lost its turn, and can't use a message before
 * its next one. But nobody else would serve a one-sided request, or a long send. */
static bool may_be_off_its_core(struct av_lane *lane, uint32_t served_before)
{
    struct av_watch *watch = &lane->watch;
    watch->missed_ticks = watch->polls == watch->polls_at_last_miss ? watch->missed_ticks + 1 : 1;
    watch->polls_at_last_miss = watch->polls;
    return av_is_crowded(lane->endpoint.now) && watch->missed_ticks <= TICKS_OFF_CORE &&
           lane->endpoint.served_alone == served_before && !av_endpoint_has_output(&lane->endpoint);
}

static void relieve_the_caller(struct av_lane *lane)
{
    struct av_watch *watch = &lane->watch;
    const bool had_output = av_endpoint_has_output(&lane->endpoint);
    const uint32_t served_before = lane->endpoint.served_alone;
    const bool arrived = av_lane_progress(lane, av_clock());
    if (may_be_off_its_core(lane, served_before))
        return;
    av_daemons_take_over(lane);
    if (arrived || had_output) {
        watch->stranded_at = lane->endpoint.now;
        watch->streak_needed =
            AV_MIN(4 * AV_MAX(watch->streak_needed, SHORTEST_STREAK), LONGEST_STREAK);
    }
}

static void look_for_posts_left_lying(struct av_lane *lane, av_time now)
{
    if (lane->deferred_bytes > 0 && now > lane->last_post_ended + LEFT_LYING)
        lane->distrusted_until = now + DISTRUST;
    lane->deferred_bytes = 0;
}

static void *run_sender(void *argument)
{
    struct av_lane *lane = argument;
    struct av_endpoint *endpoint = &lane->endpoint;
    ask_for_prompt_wakeups();
    for (;;) {
        const bool caller_stopped = watch_the_caller(lane);
        lock_after_waiters(lane);
        if (lane->is_stopping)
            break;
        look_for_posts_left_lying(lane, av_clock());
        const av_time now = av_clock();
        const bool had_work = av_lane_has_work(lane, now);
        if (caller_stopped)
            relieve_the_caller(lane);
        if (caller_stopped || av_endpoint_progress(endpoint, now) || had_work)
            av_lane_wake_dozers(lane);

        /* Ticking through a busy spell is cheaper than being woken for every message's timer. */
        const av_time tick = endpoint->now + AV_TICK;
        const bool ticks = lane->was_busy || lane->watch.by_caller;
        const av_time until = ticks ? tick : AV_MAX(av_timers_next(&endpoint->timers), tick);
        const bool sleeps = !av_endpoint_has_output(endpoint) || lane->watch.by_caller;
        const uint32_t rings = lane->sender_bell;
        lane->was_busy = false;
        lane->sender_wakes_at = sleeps ? until : 0;
        av_unlock(&lane->lock);
        if (sleeps)
            sleep_on(&lane->sender_bell, rings, until);
    }
    av_unlock(&lane->lock);
    return NULL;
}

static void *run_receiver(void *argument)
{
    struct av_lane *lane = argument;
    struct av_watch *watch = &lane->watch;
    struct av_socket_events events = {0};
    ask_for_prompt_wakeups();
    for (;;) {
        const uint32_t rings = lane->receiver_bell;
        if (watch->by_caller) {
            sleep_on(&lane->receiver_bell, rings, AV_NEVER);
            continue;
        }
        lock_after_waiters(lane);
        if (lane->is_stopping)
            break;
        av_sockets_note(lane, events);
        if (av_endpoint_progress(&lane->endpoint, av_clock()))
            av_daemons_note_arrival(lane, watch->polls != watch->polls_at_last_arrival &&
                                              watch->last_poll_was_empty);
        av_daemons_cover(lane);
        av_lane_wake_dozers(lane);
        const bool sleeps =
            !watch->by_caller && av_endpoint_prepare_to_sleep(&lane->endpoint, AV_DAEMON_SLEEPS);
        /* Memory that keeps us busy must not starve the sockets. */
        if (!sleeps && lane->endpoint.now >= lane->next_look)
            av_sockets_look(lane, lane->endpoint.now);
        av_unlock(&lane->lock);
        events = sleeps ? av_sockets_await(lane) : (struct av_socket_events){0};
    }
    av_unlock(&lane->lock);
    return NULL;
}

/* The receive daemon, if there is one, is told too. */
static void stop_sender(struct av_lane *lane)
{
    av_lock(&lane->lock);
    lane->is_stopping = true;
    av_daemons_take_over(lane);
    interrupt_receiver(lane);
    ring(&lane->sender_bell);
    av_unlock(&lane->lock);
    pthread_join(lane->sender, NULL);
}

int av_daemons_start(struct av_lane *lane)
{
    lane->awaits_daemons = lane->endpoint.presence == AV_PAUSED;
    if (lane->has_daemons || lane->awaits_daemons)
        return 0;
    lane->interrupt_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (lane->interrupt_fd < 0)
        return -errno;
    lane->is_stopping = false;
    int error = av_thread_start(&lane->sender, "anyverbs-send", run_sender, lane);
    if (!error) {
        error = av_thread_start(&lane->receiver, "anyverbs-recv", run_receiver, lane);
        if (error)
            stop_sender(lane);
    }
    if (error)
        av_close(&lane->interrupt_fd);
    lane->has_daemons = !error;
    return error;
}

void av_daemons_stop(struct av_lane *lane)
{
    if (!lane->has_daemons)
        return;
    stop_sender(lane);
    pthread_join(lane->receiver, NULL);
    lane->has_daemons = false;
    av_close(&lane->interrupt_fd);
}
