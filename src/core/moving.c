#include "core/moving.h"

#include "core/holder.h"
#include "core/interface.h"
#include "core/lanes.h"
#include "core/peer.h"
#include "core/slot.h"

#include <stdio.h>

/* A peer that paused after us could not say so, and looks the same as one that has died. */
#define LONGEST_WAIT_FOR_PEERS (60 * AV_SECOND)
/* After this the daemons go on calling. */
#define LONGEST_WELCOMING (200 * AV_MILLISECOND)
#define WAITERS_NAP (2 * AV_MILLISECOND)

enum {
    /* A thread that sleeps on a socket keeps its port until it has woken. */
    TRIES_OF_OWN_PORT = 8,
    /* Other processes claim slots from the lowest on, so one that has moved takes a high one. */
    GUEST_SLOTS = AV_PRIVATE_SLOTS / 2,
};

/* Under the process lock. */
static struct {
    _Atomic bool is_paused;
    uint64_t pause_count;
    av_time ends_at;
    av_time wait_for_peers; /* 0 unless they may be paused too */
    /* As last given. */
    char interface[IF_NAMESIZE], backend[sizeof((struct av_settings *)NULL)->backend];
    struct av_list hooks;
    struct av_fork_hook fork_hook;
} moving = {.hooks = {&moving.hooks, &moving.hooks}};

/* The number of this thread's last pause. Its id would not do: a new thread may get that again. */
static _Thread_local uint64_t own_pause;

#define EACH_LANE(lane) \
    for (struct av_lane * (lane) = av_lanes_next(NULL); (lane); (lane) = av_lanes_next(lane))

static struct av_move_hook *hook_of(struct av_list *node)
{
    return AV_CONTAINER(node, struct av_move_hook, in_process);
}

void av_move_hook_add(struct av_move_hook *hook)
{
    av_list_init(&hook->in_process);
    av_list_append(&moving.hooks, &hook->in_process);
}

void av_move_hook_remove(struct av_move_hook *hook)
{
    av_list_remove(&hook->in_process);
}

bool av_moving_is_paused(void)
{
    return moving.is_paused;
}

bool av_moving_is_pauser(void)
{
    return own_pause == moving.pause_count;
}

void av_moving_await_return(void)
{
    while (moving.is_paused && !av_moving_is_pauser() && av_clock() < moving.ends_at) {
        const struct timespec nap = av_timespec(WAITERS_NAP);
        av_process_unlock();
        syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &nap, NULL);
        av_process_lock();
    }
}

static void forget_in_child(struct av_fork_hook *hook)
{
    (void)hook;
    moving.is_paused = false;
}

static bool is_own_home(const struct av_location *home)
{
    EACH_LANE (lane)
        if (av_location_equal(&lane->endpoint.home, home))
            return true;
    return false;
}

/* Neither would know where to find the other. */
static int refuse_absent_peers(struct av_reason *why)
{
    int error = 0;
    EACH_LANE (lane) {
        av_lock(&lane->lock);
        AV_LIST_EACH (node, &lane->endpoint.peers) {
            const struct av_peer *peer = AV_CONTAINER(node, struct av_peer, in_endpoint);
            const struct av_location *home = &peer->absence.home;
            if (peer->absence.away_for && av_holder_has_charges(peer) && !is_own_home(home))
                error =
                    av_fail(why, EBUSY,
                            "the peer at port %u of %s is paused itself; try again when it is back",
                            home->port, av_address_format(&home->address).text);
        }
        av_unlock(&lane->lock);
    }
    return error;
}

static int check(const struct av_node *node, struct av_reason *why)
{
    if (node && av_node_packets(node))
        return av_fail(why, EOPNOTSUPP, "connections of the %s backend can't be moved",
                       node->settings.backend);
    EACH_LANE (lane)
        if (lane->endpoint.only_forwards)
            return av_fail(why, EOPNOTSUPP, "the process forwards for others, and so must stay");
    AV_LIST_EACH (link, &moving.hooks) {
        const int error = hook_of(link)->check ? hook_of(link)->check(hook_of(link), why) : 0;
        if (error)
            return error;
    }
    return 0;
}

/* All lanes make progress in turn, since they may be each other's peers. Returns where a peer is
 * that `find` still found at the deadline, or port 0. */
static struct av_location await_peers(const struct av_peer *(*find)(struct av_endpoint *),
                                      av_time longest)
{
    for (const av_time deadline = av_clock() + longest;; av_nap()) {
        struct av_location awaited = {0};
        EACH_LANE (lane) {
            av_lane_enter(lane);
            av_lane_progress(lane, lane->endpoint.now);
            const struct av_peer *peer = find(&lane->endpoint);
            if (peer)
                awaited = peer->path->location;
            av_lane_leave(lane);
        }
        if (awaited.port == 0 || av_clock() >= deadline)
            return awaited;
    }
}

static int await_farewells(struct av_reason *why)
{
    const struct av_location awaited = await_peers(av_absence_awaited, AV_LONGEST_LEAVING);
    if (awaited.port == 0)
        return 0;
    return av_fail(why, ETIMEDOUT,
                   "the peer at port %u of %s doesn't answer: it is stopped or cut off, or its "
                   "anyverbs can't pause",
                   awaited.port, av_address_format(&awaited.address).text);
}

static void return_to_peers(void)
{
    EACH_LANE (lane) {
        av_lane_enter(lane);
        av_absence_return(&lane->endpoint, moving.wait_for_peers);
        EACH_LANE (other)
            av_absence_expect(&lane->endpoint, &other->endpoint.home, &other->endpoint.place);
        av_timers_run(&lane->endpoint.timers, lane->endpoint.now);
        av_lane_leave(lane);
    }
    moving.is_paused = false;
}

static void close_sockets(struct av_lane *lane)
{
    av_endpoint_close_sockets(&lane->endpoint);
    av_close(&lane->claim_fd);
    lane->endpoint.counters = &lane->endpoint.own_counters;
}

static void part(void)
{
    EACH_LANE (lane) {
        lane->awaits_daemons = lane->has_daemons;
        av_daemons_stop(lane);
        av_lane_enter(lane);
        av_absence_part(&lane->endpoint);
        close_sockets(lane);
        av_lane_leave(lane);
    }
    AV_LIST_EACH (link, &moving.hooks)
        if (hook_of(link)->pause)
            hook_of(link)->pause(hook_of(link));
}

static int pause_locked(uint32_t seconds, bool is_with_peers, struct av_reason *why)
{
    const struct av_node *node = av_node_in_use();
    int error = check(node, why);
    if (!error && !is_with_peers)
        error = refuse_absent_peers(why);
    if (error)
        return error;
    if (!moving.fork_hook.in_child) {
        moving.fork_hook.in_child = forget_in_child;
        av_fork_hook_add(&moving.fork_hook);
    }
    if (node)
        av_lanes_reserve(node);
    own_pause = ++moving.pause_count;
    moving.ends_at = av_clock() + seconds * AV_SECOND;
    moving.wait_for_peers = is_with_peers ? AV_MIN(seconds * AV_SECOND, LONGEST_WAIT_FOR_PEERS) : 0;
    moving.is_paused = true;
    EACH_LANE (lane) {
        av_lane_enter(lane);
        av_absence_leave(&lane->endpoint, seconds);
        av_lane_leave(lane);
    }
    error = await_farewells(why);
    if (!error && !is_with_peers)
        error = refuse_absent_peers(why);
    if (error)
        return_to_peers();
    else
        part();
    return error;
}

int av_moving_pause(uint32_t seconds, bool is_with_peers, struct av_reason *why)
{
    av_process_lock();
    const int error = pause_locked(seconds, is_with_peers, why);
    av_process_unlock();
    return error;
}

static int find_site(const struct av_node *node, av_backend_chooser *choose,
                     struct av_settings *settings, struct av_site *site, struct av_reason *why)
{
    settings->family = av_address_family(&node->host.address);
    int error = av_interface_describe(settings, &site->host, why);
    if (!error)
        error = choose(settings->backend, &site->host, &site->backends, why);
    if (!error && site->backends.at[0]->packets)
        error =
            av_fail(why, EOPNOTSUPP, "connections can't move to the %s backend", settings->backend);
    return error;
}

static int reopen(struct av_lane *lane, struct av_reason *why)
{
    const struct av_endpoint *endpoint = &lane->endpoint;
    const struct av_address *address = &av_node_host_now(endpoint->node)->address;
    const struct av_location *own =
        av_address_equal(address, &endpoint->place.address) ? &endpoint->place : &endpoint->home;
    int error = -EADDRINUSE;
    for (unsigned i = 0;
         i < TRIES_OF_OWN_PORT && error == -EADDRINUSE && av_address_equal(address, &own->address);
         i++) {
        if (i > 0)
            av_nap();
        error = av_lane_reopen(lane, own->port, why);
    }
    const uint32_t base = endpoint->node->settings.port_base +
                          (uint32_t)(AV_SHARED_SLOTS + AV_PRIVATE_SLOTS - GUEST_SLOTS);
    const uint32_t start = (uint16_t)av_random();
    for (uint32_t i = 0; i < GUEST_SLOTS && error == -EADDRINUSE; i++)
        error = av_lane_reopen(lane, (uint16_t)(base + (start + i) % GUEST_SLOTS), why);
    return error == -EADDRINUSE
               ? av_fail(why, EADDRINUSE, "all %d ports from %u are taken on this host",
                         GUEST_SLOTS, base)
               : error;
}

/* All or none. Until they return to their peers nothing reads their sockets, as they have no
 * daemons. */
static int reopen_all(struct av_node *node, const struct av_site *site, struct av_reason *why)
{
    const struct av_site before = node->site;
    const bool had_moved = node->has_moved;
    int error = 0;
    node->site = *site;
    node->has_moved = true;
    EACH_LANE (lane) {
        av_lock(&lane->lock);
        error = error ? error : reopen(lane, why);
        av_unlock(&lane->lock);
    }
    EACH_LANE (lane) {
        av_lock(&lane->lock);
        if (error)
            close_sockets(lane);
        av_unlock(&lane->lock);
    }
    if (error) {
        node->site = before;
        node->has_moved = had_moved;
    }
    return error;
}

static int copy_name(char *to, size_t size, const char *name, const char *what,
                     struct av_reason *why)
{
    if (strlen(name) >= size)
        return av_fail(why, EINVAL, "there is no %s named '%.100s'", what, name);
    memcpy(to, name, strlen(name) + 1);
    return 0;
}

static int move_node(struct av_node *node, av_backend_chooser *choose, const char *interface,
                     const char *backend, struct av_reason *why)
{
    struct av_settings settings = node->settings;
    struct av_site site = {0};
    interface = interface ? interface : node->has_moved ? moving.interface : node->settings.interface;
    backend = backend ? backend : node->has_moved ? moving.backend : node->settings.backend;
    int error =
        copy_name(settings.interface, sizeof settings.interface, interface, "interface", why);
    if (!error)
        error = copy_name(settings.backend, sizeof settings.backend, backend, "backend", why);
    if (!error)
        error = find_site(node, choose, &settings, &site, why);
    if (!error)
        error = reopen_all(node, &site, why);
    if (!error) {
        memcpy(moving.interface, settings.interface, sizeof moving.interface);
        memcpy(moving.backend, settings.backend, sizeof moving.backend);
    }
    return error;
}

int av_moving_resume(av_backend_chooser *choose, const char *interface, const char *backend,
                     struct av_reason *why)
{
    av_process_lock();
    struct av_node *node = av_node_in_use();
    const int error = node ? move_node(node, choose, interface, backend, why) : 0;
    if (!error) {
        return_to_peers();
        EACH_LANE (lane)
            if (lane->awaits_daemons && av_daemons_start(lane) != 0)
                av_warn("can't start the daemons again, so the QPs of a lane stay silent");
        AV_LIST_EACH (link, &moving.hooks)
            if (hook_of(link)->resume)
                hook_of(link)->resume(hook_of(link), node);
        if (!moving.wait_for_peers)
            (void)await_peers(av_absence_unwelcoming, LONGEST_WELCOMING);
    }
    av_process_unlock();
    return error;
}
