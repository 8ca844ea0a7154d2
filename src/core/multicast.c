#include "core/multicast.h"

#include "capture/capture.h"
#include "core/datagram.h"
#include "core/group_socket.h"
#include "core/lane.h"
#include "core/moving.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

enum {
    MESSAGES_PER_TURN = 32
};

struct group {
    struct av_group_socket socket;
    uint32_t member_count;
    struct av_qp *members[AV_MAX_GROUP_MEMBERS];
};

/* Changes hold the process lock and `lock`. The thread holds only `lock`, which comes before a
 * lane's. */
static struct {
    struct av_lock lock;
    struct group *groups[AV_MAX_GROUPS]; /* the thread is told of a group by its place here */
    uint32_t count;
    int epoll_fd;
    int stop_fd;
    pthread_t thread;
    struct av_fork_hook fork_hook;
    struct av_move_hook move_hook;
} all;

static void deliver(struct av_qp *qp, const struct av_group_message *message, bool is_first)
{
    const struct av_group_label *label = &message->label;
    av_lane_enter(qp->lane);
    struct av_endpoint *endpoint = qp->endpoint;
    if (endpoint->is_captured && is_first)
        av_capture_multicast_received(endpoint->node, &label->source, &label->group,
                                      &message->piece, message->payload);
    const bool is_own = message->piece.source == qp->number &&
                        av_address_equal(&label->source, &endpoint->node->host.address);
    const struct av_datagram datagram = {&message->piece, message->payload, &label->source,
                                         &label->group, NULL};
    if (!(is_own && qp->ignores_own_multicast) && av_datagram_deliver(qp, &datagram)) {
        av_count_received(endpoint->counters, message->piece.length);
        av_count(endpoint->counters, AV_COUNT_MULTICAST_RECEIVED, 1);
    }
    av_lane_leave(qp->lane);
}

static void serve(struct group *group)
{
    struct av_group_message message;
    for (unsigned i = 0; i < MESSAGES_PER_TURN && av_group_socket_receive(&group->socket, &message);
         i++)
        for (uint32_t member = 0; message.payload && member < group->member_count; member++)
            deliver(group->members[member], &message, member == 0);
}

static void *run(void *unused)
{
    for (;;) {
        struct epoll_event event;
        if (epoll_wait(all.epoll_fd, &event, 1, -1) != 1) {
            if (errno != EINTR)
                return unused;
            continue;
        }
        struct group *const *place = event.data.ptr;
        if (!place)
            return unused;
        if (av_lock_is_wanted(&all.lock))
            av_nap();
        av_lock(&all.lock);
        if (*place && (*place)->socket.fd >= 0)
            serve(*place);
        av_unlock(&all.lock);
    }
}

static void close_descriptors(void)
{
    av_close(&all.epoll_fd);
    av_close(&all.stop_fd);
}

static void free_group(struct group **place)
{
    av_close(&(*place)->socket.fd);
    av_group_forget(&(*place)->socket.memory);
    free(*place);
    *place = NULL;
    all.count--;
}

static void forget_in_child(struct av_fork_hook *hook)
{
    av_lock_reset(&all.lock);
    for (struct group **place = all.groups; all.count > 0; place++) {
        for (uint32_t i = 0; *place && i < (*place)->member_count; i++)
            (*place)->members[i]->groups--;
        if (*place)
            free_group(place);
    }
    close_descriptors();
    av_fork_hook_remove(hook);
    av_move_hook_remove(&all.move_hook);
}

static int open_socket(const struct av_node *node, struct group **place)
{
    const int fd = av_group_socket_join(node, &(*place)->socket.address);
    (*place)->socket.fd = fd;
    const int error = fd < 0 ? fd : av_watch_fd(all.epoll_fd, EPOLL_CTL_ADD, fd, EPOLLIN, place);
    if (error)
        av_warn("can't join an IP multicast group on %s: %s", av_node_host_now(node)->interface,
                strerror(-error));
    return error;
}

static void close_sockets(struct av_move_hook *hook)
{
    (void)hook;
    av_lock(&all.lock);
    for (struct group **place = all.groups; place < all.groups + AV_MAX_GROUPS; place++)
        if (*place)
            av_close(&(*place)->socket.fd);
    av_unlock(&all.lock);
}

static void open_sockets(struct av_move_hook *hook, const struct av_node *node)
{
    (void)hook;
    av_lock(&all.lock);
    for (struct group **place = all.groups; place < all.groups + AV_MAX_GROUPS; place++)
        if (*place)
            (void)open_socket(node, place);
    av_unlock(&all.lock);
}

static int start(void)
{
    all.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    all.stop_fd = all.epoll_fd < 0 ? -1 : eventfd(0, EFD_CLOEXEC);
    int error = all.stop_fd < 0
                    ? -errno
                    : av_watch_fd(all.epoll_fd, EPOLL_CTL_ADD, all.stop_fd, EPOLLIN, NULL);
    if (!error)
        error = av_thread_start(&all.thread, "anyverbs-mcast", run, NULL);
    if (error) {
        close_descriptors();
        return error;
    }
    all.fork_hook.in_child = forget_in_child;
    av_fork_hook_add(&all.fork_hook);
    all.move_hook = (struct av_move_hook){.pause = close_sockets, .resume = open_sockets};
    av_move_hook_add(&all.move_hook);
    return 0;
}

static void stop(void)
{
    (void)eventfd_write(all.stop_fd, 1);
    pthread_join(all.thread, NULL);
    close_descriptors();
    av_fork_hook_remove(&all.fork_hook);
    av_move_hook_remove(&all.move_hook);
}

/* With no address, a free place. */
static struct group **find(const struct av_address *address)
{
    for (struct group **place = all.groups; place < all.groups + AV_MAX_GROUPS; place++)
        if (address ? *place && av_address_equal(&(*place)->socket.address, address) : !*place)
            return place;
    return NULL;
}

static int join(const struct av_node *node, const struct av_address *address, struct group **place)
{
    struct group *group = calloc(1, sizeof *group);
    if (!group)
        return -ENOMEM;
    group->socket = (struct av_group_socket){.fd = -1, .address = *address, .key = node->key};
    *place = group;
    all.count++;
    const int error = av_moving_is_paused() ? 0 : open_socket(node, place);
    if (error)
        free_group(place);
    return error;
}

static uint32_t place_among_members(const struct group *group, const struct av_qp *qp)
{
    uint32_t index = 0;
    while (index < group->member_count && group->members[index] != qp)
        index++;
    return index;
}

static int add_member(struct av_qp *qp, const struct av_address *address)
{
    struct group **place = find(address);
    if (!place) {
        place = find(NULL);
        const int error = place ? join(qp->endpoint->node, address, place) : -ENOMEM;
        if (error)
            return error;
    }
    struct group *group = *place;
    if (place_among_members(group, qp) < group->member_count)
        return 0;
    if (group->member_count == AV_MAX_GROUP_MEMBERS)
        return -ENOMEM;
    group->members[group->member_count++] = qp;
    qp->groups++;
    return 0;
}

int av_multicast_attach(struct av_qp *qp, const struct av_address *group)
{
    if (qp->service != AV_SERVICE_UD || !av_address_is_group(group))
        return -EINVAL;
    av_process_lock();
    int error = all.count == 0 ? start() : 0;
    if (!error) {
        av_lock(&all.lock);
        error = add_member(qp, group);
        av_unlock(&all.lock);
        if (all.count == 0)
            stop();
    }
    av_process_unlock();
    return error;
}

static int remove_member(struct av_qp *qp, struct group **place)
{
    struct group *group = place ? *place : NULL;
    const uint32_t index = group ? place_among_members(group, qp) : 0;
    if (!group || index == group->member_count)
        return -EINVAL;
    av_lock(&all.lock);
    group->members[index] = group->members[--group->member_count];
    qp->groups--;
    if (group->member_count == 0) {
        (void)av_watch_fd(all.epoll_fd, EPOLL_CTL_DEL, group->socket.fd, 0, NULL);
        free_group(place);
    }
    av_unlock(&all.lock);
    if (all.count == 0)
        stop();
    return 0;
}

int av_multicast_detach(struct av_qp *qp, const struct av_address *group)
{
    av_process_lock();
    const int error = remove_member(qp, find(group));
    av_process_unlock();
    return error;
}

void av_multicast_detach_all(struct av_qp *qp)
{
    av_process_lock();
    for (struct group **place = all.groups; qp->groups > 0; place++)
        (void)remove_member(qp, place);
    av_process_unlock();
}
