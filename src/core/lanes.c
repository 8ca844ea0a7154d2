#include "core/lanes.h"

#include "capture/capture.h"
#include "core/counter_store.h"
#include "core/moving.h"
#include "core/numbers.h"
#include "core/qp.h"
#include "core/slot.h"
#include "core/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/un.h>

/* Opening a lane can take tens of milliseconds, so a few are kept for the next QP. */
enum {
    IDLE_LANES_KEPT = 2
};

#define ANY_SLOT UINT32_MAX

static struct av_list lanes = {&lanes, &lanes};

static struct av_lane *lane_of(struct av_list *node)
{
    return AV_CONTAINER(node, struct av_lane, in_process);
}

/* The child has no daemons, and must not keep the parent's ports and connections alive. */
static void orphan_in_child(struct av_fork_hook *hook)
{
    struct av_lane *lane = AV_CONTAINER(hook, struct av_lane, fork_hook);
    struct av_endpoint *endpoint = &lane->endpoint;
    if (lane->is_orphan)
        return;
    lane->is_orphan = true;
    for (uint32_t i = 0; i < endpoint->qp_numbers; i++)
        if (endpoint->qps[i])
            av_qp_orphan(endpoint->qps[i]);
    av_endpoint_close_transports(endpoint);
    av_close(&lane->interrupt_fd);
    av_close(&lane->claim_fd);
    lane->has_daemons = false;
    lane->watch.by_caller = false;
    lane->sender_wakes_at = 0;
}

/* Each may hold a descriptor, and the program needs some too. */
static uint32_t count_affordable_visitors(void)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    return (uint32_t)AV_MIN(limit.rlim_cur / 4, AV_MOST_VISITORS);
}

/* A process binds the ports of its own backends only. This name keeps the others off its slot, or a
 * peer under `auto` could take them for it. Where there are no Unix sockets, we do without. */
static int claim_port(struct av_lane *lane, const struct av_node *node, uint16_t port)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    const int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "anyverbs/%s/%u/claim",
                                av_address_format(&av_node_host_now(node)->address).text, port);
    const size_t name_bytes = offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length;
    lane->claim_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool is_taken =
        lane->claim_fd >= 0 &&
        bind(lane->claim_fd, (const struct sockaddr *)&name, (socklen_t)name_bytes) != 0 &&
        errno == EADDRINUSE;
    return is_taken ? -EADDRINUSE : 0;
}

static int open_endpoint(struct av_lane *lane, const struct av_node *node, struct av_reason *why)
{
    int error = claim_port(lane, node, (uint16_t)(node->settings.port_base + lane->slot));
    if (!error)
        error = av_endpoint_open(&lane->endpoint, node, lane->slot, why);
    if (error)
        av_close(&lane->claim_fd);
    return error;
}

static void share_counters(struct av_lane *lane)
{
    struct av_counters *shared = av_counters_claim(
        &(struct av_location){lane->endpoint.home.address, lane->endpoint.place.port});
    if (shared)
        lane->endpoint.counters = shared;
}

int av_lane_reopen(struct av_lane *lane, uint16_t port, struct av_reason *why)
{
    int error = claim_port(lane, lane->endpoint.node, port);
    if (!error)
        error = av_endpoint_reopen(&lane->endpoint, port, why);
    if (error)
        av_close(&lane->claim_fd);
    else
        share_counters(lane);
    return error;
}

static void close_endpoint(struct av_lane *lane)
{
    /* In the child of a fork, another lane may have the slot by now. */
    if (lane->endpoint.is_captured && !lane->is_orphan)
        av_capture_remove_lane(lane->endpoint.node, lane->slot);
    av_endpoint_close(&lane->endpoint);
    av_close(&lane->claim_fd);
}

/* Binding a slot's port claims it. The search goes on from the last claim, since a process that
 * has many lanes has filled the slots before it. */
static int claim_slot(struct av_lane *lane, const struct av_node *node, struct av_reason *why)
{
    const uint32_t first = lane->is_shared ? 0 : AV_SHARED_SLOTS;
    const uint32_t count = lane->is_shared ? AV_SHARED_SLOTS : AV_PRIVATE_SLOTS;
    uint32_t start = 0;
    AV_LIST_EACH (other, &lanes)
        if (lane_of(other)->is_shared == lane->is_shared)
            start = lane_of(other)->slot - first + 1;
    for (uint32_t tried = 0; tried < count; tried++) {
        lane->slot = first + (start + tried) % count;
        const int error = open_endpoint(lane, node, why);
        if (error != -EADDRINUSE)
            return error;
    }
    return av_fail(why, EADDRINUSE, "all %u ports from %u are taken on this host; see --port-base",
                   count, node->settings.port_base + first);
}

/* With ANY_SLOT, `is_shared` says of which kind. */
static int open_lane(const struct av_node *node, bool is_shared, uint32_t slot,
                     struct av_lane **opened, struct av_reason *why)
{
    struct av_lane *lane = calloc(1, sizeof *lane);
    if (!lane)
        return av_fail(why, ENOMEM, "out of memory");
    lane->is_shared = is_shared;
    lane->slot = slot;
    int error = slot == ANY_SLOT ? claim_slot(lane, node, why) : open_endpoint(lane, node, why);
    if (!error && lane->endpoint.is_captured) {
        error = av_capture_add_lane(node, lane->slot, why);
        if (error)
            close_endpoint(lane);
    }
    if (error) {
        free(lane);
        return error;
    }
    share_counters(lane);
    lane->endpoint.most_visitors = count_affordable_visitors();
    lane->interrupt_fd = -1;
    lane->fork_hook = (struct av_fork_hook){.lock = &lane->lock, .in_child = orphan_in_child};
    av_fork_hook_add(&lane->fork_hook);
    av_list_init(&lane->in_process);
    av_list_append(&lanes, &lane->in_process);
    *opened = lane;
    return 0;
}

static void close_lane(struct av_lane *lane)
{
    av_daemons_stop(lane);
    av_lock(&lane->lock);
    av_lane_linger(lane, NULL, av_clock() + AV_LINGER);
    av_unlock(&lane->lock);
    close_endpoint(lane);
    av_fork_hook_remove(&lane->fork_hook);
    av_list_remove(&lane->in_process);
    free(lane);
}

static bool has_room(const struct av_lane *lane)
{
    return !lane->is_orphan && !lane->endpoint.only_forwards &&
           lane->qp_count < (lane->is_shared ? AV_SHARED_SLOT_QPS : 1);
}

/* QP numbers point to slots of the home, and no more can be claimed from elsewhere. */
static bool are_slots_fixed(const struct av_node *node)
{
    return av_moving_is_paused() ||
           !av_address_equal(&av_node_host_now(node)->address, &node->host.address);
}

static int find_or_open(const struct av_node *node, bool is_shared, struct av_lane **found,
                        struct av_reason *why)
{
    AV_LIST_EACH (other, &lanes) {
        if (lane_of(other)->is_shared == is_shared && has_room(lane_of(other))) {
            *found = lane_of(other);
            return 0;
        }
    }
    if (are_slots_fixed(node))
        return av_fail(
            why, ENOMEM,
            "this process is paused or has moved, and has no QP numbers of its first host left");
    return open_lane(node, is_shared, ANY_SLOT, found, why);
}

static bool has_cores_for_another_pair(void)
{
    cpu_set_t allowed;
    const long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : sysconf(_SC_NPROCESSORS_ONLN);
    long daemons = 2;
    AV_LIST_EACH (other, &lanes) {
        const struct av_lane *lane = lane_of(other);
        if (!lane->is_shared && lane->qp_count > 0 && !lane->is_orphan)
            daemons += 2;
    }
    return daemons <= cores;
}

int av_lanes_assign(const struct av_node *node, bool carries_traffic, struct av_lane **assigned,
                    struct av_reason *why)
{
    const enum av_progress_mode mode =
        carries_traffic ? node->settings.progress : AV_PROGRESS_SHARED;
    /* Lanes that carry packets share one port, and the fewer do, the better. */
    const bool is_own =
        mode == AV_PROGRESS_PER_QP ||
        (mode == AV_PROGRESS_AUTO && !av_node_packets(node) && has_cores_for_another_pair());
    int error = find_or_open(node, !is_own, assigned, why);
    if (error && is_own && (mode == AV_PROGRESS_AUTO || are_slots_fixed(node)))
        error = find_or_open(node, true, assigned, why);
    if (error)
        return error;
    (*assigned)->qp_count++;
    /* It may be handed other lanes' packets from now on. */
    error = av_node_packets(node) ? av_daemons_start(*assigned) : 0;
    if (error) {
        av_lanes_release(*assigned);
        return av_fail(why, -error, "can't start its daemons: %s", strerror(-error));
    }
    return 0;
}

void av_lanes_release(struct av_lane *lane)
{
    if (--lane->qp_count > 0 || (!lane->is_orphan && are_slots_fixed(lane->endpoint.node)))
        return;
    unsigned idle = 0;
    AV_LIST_EACH (other, &lanes)
        idle += lane_of(other)->qp_count == 0;
    if (idle > IDLE_LANES_KEPT || lane->is_orphan ||
        lane->endpoint.node->settings.progress == AV_PROGRESS_PER_QP)
        close_lane(lane);
}

void av_lanes_close_all_idle(void)
{
    AV_LIST_EACH (node, &lanes)
        if (lane_of(node)->qp_count == 0)
            close_lane(lane_of(node));
}

void av_lanes_close_idle(void)
{
    av_process_lock();
    const struct av_node *node = av_node_in_use();
    if (!node || !are_slots_fixed(node))
        av_lanes_close_all_idle();
    av_process_unlock();
}

void av_lanes_reserve(const struct av_node *node)
{
    struct av_lane *lane;
    struct av_reason why;
    (void)find_or_open(node, true, &lane, &why);
}

int av_lanes_open_forwarder(const struct av_node *node, uint32_t slot, struct av_lane **opened,
                            struct av_reason *why)
{
    int error = open_lane(node, slot < AV_SHARED_SLOTS, slot, opened, why);
    if (error)
        return error;
    (*opened)->endpoint.only_forwards = true;
    (*opened)->qp_count = 1; /* it is never idle */
    return 0;
}

void av_lanes_close_forwarder(struct av_lane *lane)
{
    close_lane(lane);
}

struct av_lane *av_lanes_next(const struct av_lane *lane)
{
    struct av_list *node = lane ? lane->in_process.next : lanes.next;
    while (node != &lanes && lane_of(node)->is_orphan)
        node = node->next;
    return node != &lanes ? lane_of(node) : NULL;
}

void av_lanes_revoke(const void *owner)
{
    AV_LIST_EACH (node, &lanes) {
        struct av_lane *lane = lane_of(node);
        av_lane_enter(lane);
        if (owner)
            av_endpoint_revoke(&lane->endpoint, owner);
        av_daemons_cover(lane);
        av_unlock(&lane->lock);
    }
}

void av_lanes_visit(void (*visit)(struct av_endpoint *endpoint))
{
    AV_LIST_EACH (node, &lanes) {
        struct av_lane *lane = lane_of(node);
        if (!lane->is_orphan) {
            av_lane_enter(lane);
            visit(&lane->endpoint);
            av_lane_leave(lane);
        }
    }
}

static void repeat_acks(struct av_endpoint *endpoint)
{
    AV_LIST_EACH (peer, &endpoint->peers)
        AV_LIST_EACH (qp, &AV_CONTAINER(peer, struct av_peer, in_endpoint)->qps)
            av_responder_repeat_ack(AV_CONTAINER(qp, struct av_qp, in_peer));
}

/* A program may exit right after its last completion, while its peer still waits for the ACK. The
 * first round sends on every lane; the second waits. It runs after the other destructors. */
__attribute__((destructor(101))) static void linger_at_exit(void)
{
    if (!av_process_lock_before(av_clock() + AV_LINGER +
                                AV_LONGEST_LEAVING * av_moving_is_paused()))
        return;
    av_moving_await_return();
    const av_time deadline = av_clock() + AV_LINGER;
    for (unsigned round = 0; round < 2; round++) {
        AV_LIST_EACH (node, &lanes) {
            struct av_lane *lane = lane_of(node);
            if (av_lock_before(&lane->lock, deadline)) {
                if (round == 0)
                    repeat_acks(&lane->endpoint);
                av_lane_linger(lane, NULL, round == 0 ? 0 : deadline);
                av_unlock(&lane->lock);
            }
        }
    }
    av_process_unlock();
}
