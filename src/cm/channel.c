#include "cm/channel.h"

#include "cm/device_file.h"
#include "cm/explain.h"
#include "cm/id.h"
#include "core/system.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A channel's socket is known by a *stamp*: a timeout for sending, which the program never does. An
 * inode number would change when the process is restored. */
#define FIRST_STAMP (UINT32_C(1) << 20)
#define STAMPS (UINT32_C(1) << 20)

/* Of the socket that we last handed out under each number. It may since have been closed. */
static _Atomic uint32_t stamps[AV_CM_MOST_DESCRIPTORS];

static uint32_t stamp_of(int fd)
{
    struct timeval timeout = {0};
    const int saved = errno;
    (void)getsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, &(socklen_t){sizeof timeout});
    errno = saved;
    return (uint32_t)timeout.tv_sec;
}

static uint32_t give_stamp(int fd)
{
    static uint32_t given;
    struct timeval timeout = {0};
    do
        timeout.tv_sec = FIRST_STAMP + given++ % STAMPS;
    while (av_table_first(&av_cm_agent()->channels, (uint64_t)timeout.tv_sec));
    (void)setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    return (uint32_t)timeout.tv_sec;
}

bool av_cm_owns(int fd)
{
    if (fd < 0 || fd >= AV_CM_MOST_DESCRIPTORS)
        return false;
    uint32_t stamp = atomic_load_explicit(&stamps[fd], memory_order_relaxed);
    if (stamp == 0)
        return false;
    if (stamp == stamp_of(fd))
        return true;
    /* The number's next user pays for this look only once. */
    atomic_compare_exchange_strong(&stamps[fd], &stamp, 0);
    return false;
}

struct av_cm_channel *av_cm_channel_of(int fd)
{
    struct av_cm_agent *agent = av_cm_agent();
    if (!agent || fd < 0 || fd >= AV_CM_MOST_DESCRIPTORS)
        return NULL;
    struct av_table_entry *entry = av_table_first(&agent->channels, stamps[fd]);
    return entry ? AV_CONTAINER(entry, struct av_cm_channel, by_stamp) : NULL;
}

/* The program has closed its end. */
static void close_channel(struct av_cm_file *file)
{
    struct av_cm_channel *channel = AV_CONTAINER(file, struct av_cm_channel, bell);
    while (!av_list_is_empty(&channel->ids))
        av_cm_id_destroy(AV_CONTAINER(channel->ids.next, struct av_cm_id, in_channel));
    av_table_remove(&av_cm_agent()->channels, &channel->by_stamp);
    av_cm_file_close(&channel->bell);
    free(channel);
}

/* The kernel's file never reports room to write, and a socket with a full buffer doesn't either. */
static void set_up_programs_end(int fd, int flags)
{
    static const char filler[2048];
    (void)av_set_option(fd, SOL_SOCKET, SO_SNDBUF, 0);
    (void)av_send(fd, filler, sizeof filler);
    if (!(flags & O_CLOEXEC))
        (void)fcntl(fd, F_SETFD, 0);
    if (flags & O_NONBLOCK)
        (void)fcntl(fd, F_SETFL, O_NONBLOCK);
}

int av_cm_channel_open(int flags)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -errno;
    struct av_cm_channel *channel = calloc(1, sizeof *channel);
    int error = !channel                            ? -ENOMEM
                : ends[0] >= AV_CM_MOST_DESCRIPTORS ? -EMFILE
                                                    : av_cm_agent_start();
    if (error) {
        av_close(&ends[1]);
    } else {
        (void)av_cm_file_adopt(&channel->bell, ends[1]);
        error = av_cm_file_watch(&channel->bell, 0, close_channel);
        if (error)
            av_cm_file_close(&channel->bell);
    }
    if (error) {
        av_close(&ends[0]);
        free(channel);
        return error;
    }
    av_list_init(&channel->ids);
    av_list_init(&channel->events);
    set_up_programs_end(ends[0], flags);
    const uint32_t stamp = give_stamp(ends[0]);
    av_table_add(&av_cm_agent()->channels, &channel->by_stamp, stamp);
    stamps[ends[0]] = stamp;
    return ends[0];
}

/* For every event, so that edge-triggered epoll sees each. A full socket is readable already. */
void av_cm_channel_ring(struct av_cm_channel *channel)
{
    (void)av_send(channel->bell.fd, "", 1);
}

void av_cm_channel_hush(struct av_cm_channel *channel, int fd)
{
    char rings[256];
    if (av_list_is_empty(&channel->events))
        while (av_recv(fd, rings, sizeof rings) == sizeof rings)
            continue;
}

/* A program would wait for ever for a lost event. Some kinds can be refused instead. */
static struct av_cm_event *allocate_event(struct av_cm_id *id, enum av_cm_event_kind kind)
{
    struct av_cm_event *event = calloc(1, sizeof *event);
    if (event || kind == AV_CM_EVENT_CONNECT_REQUEST || kind == AV_CM_EVENT_MULTICAST_JOIN ||
        kind == AV_CM_EVENT_USER || kind == AV_CM_EVENT_INTERNAL)
        return event;
    for (unsigned i = 0; i < AV_CM_SPARE_EVENTS; i++) {
        if (!id->spare_events[i].id) {
            id->spare_events[i] = (struct av_cm_event){.is_spare = true};
            return &id->spare_events[i];
        }
    }
    return NULL;
}

struct av_cm_event *av_cm_post(struct av_cm_id *id, enum av_cm_event_kind kind, int status)
{
    if (id->awaits_accept)
        return NULL;
    struct av_cm_event *event = allocate_event(id, kind);
    if (!event) {
        av_log_limited(AV_LOG_CAUSE, 0, "out of memory: an rdma_cm event is lost");
        return NULL;
    }
    av_cm_log_event(id, kind, status);
    event->id = id;
    event->response.uid = id->uid;
    event->response.id = av_cm_id_handle(id);
    event->response.event = kind;
    event->response.status = (uint32_t)status;
    av_list_init(&event->in_channel);
    av_list_init(&event->in_id);
    av_list_append(&id->channel->events, &event->in_channel);
    av_list_append(&id->events, &event->in_id);
    av_cm_channel_ring(id->channel);
    return event;
}

void av_cm_event_destroy(struct av_cm_event *event)
{
    av_list_remove(&event->in_channel);
    av_list_remove(&event->in_id);
    if (event->is_spare)
        event->id = NULL;
    else
        free(event);
}
