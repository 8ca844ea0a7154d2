#include "backend_tcp/tcp.h"

#include "core/node.h"
#include "core/system.h"

#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

enum {
    BEST_FRAGMENT_BYTES = 1 << 20,
    EVENTS_PER_CALL = 32,
    READS_PER_EPOLL = 8,
};

static struct av_tcp *tcp_of(struct av_transport *transport)
{
    return AV_CONTAINER(transport, struct av_tcp, transport);
}

static struct av_tcp_path *path_of(struct av_path *path)
{
    return AV_CONTAINER(path, struct av_tcp_path, path);
}

static int probe(const struct av_host *host, struct av_reason *why)
{
    int fd = socket(av_address_family(&host->address), SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return av_fail(why, errno, "can't make a TCP socket: %s", strerror(errno));
    av_close(&fd);
    return 0;
}

static void close_transport(struct av_transport *transport)
{
    struct av_tcp *tcp = tcp_of(transport);
    AV_LIST_EACH (node, &tcp->anonymous)
        av_tcp_hang_up(AV_CONTAINER(node, struct av_tcp_connection, in_transport));
    av_listener_close(&tcp->listener);
    av_close(&transport->fd);
    free(tcp);
}

static int open_transport(const struct av_transport_config *config, struct av_transport **transport,
                          struct av_reason *why)
{
    int fd = epoll_create1(EPOLL_CLOEXEC);
    if (fd < 0)
        return av_fail(why, errno, "can't make an epoll set: %s", strerror(errno));
    struct av_tcp *tcp = calloc(1, sizeof *tcp);
    if (!tcp) {
        av_close(&fd);
        return av_fail(why, ENOMEM, "out of memory");
    }
    tcp->transport = (struct av_transport){.config = *config, .fd = fd};
    tcp->key = av_key_of(config);
    tcp->owner = getpid();
    av_list_init(&tcp->connections);
    av_list_init(&tcp->anonymous);
    const int error = av_tcp_listen(tcp, why);
    if (error)
        close_transport(&tcp->transport);
    else
        *transport = &tcp->transport;
    return error;
}

static struct av_tcp_connection *lone_connection(const struct av_tcp *tcp)
{
    const struct av_list *all = &tcp->connections;
    if (av_list_is_empty(all) || all->next != all->previous || tcp->anonymous_count > 0)
        return NULL;
    struct av_tcp_connection *only =
        AV_CONTAINER(all->next, struct av_tcp_connection, in_transport);
    return only->state == AV_TCP_OPEN && !only->waits_for_room ? only : NULL;
}

static void handle(struct av_tcp *tcp, const struct epoll_event *event, av_time now)
{
    struct av_tcp_connection *connection = event->data.ptr;
    if (!connection) {
        av_tcp_accept(tcp, now);
    } else if (connection->state != AV_TCP_OPEN) {
        av_tcp_greet(connection, now);
    } else {
        if (event->events & EPOLLOUT) {
            av_tcp_wait_for_room(connection, false);
            av_peer_wants_flush(connection->path->path.peer);
        }
        if (event->events & ~(uint32_t)EPOLLOUT)
            av_tcp_read(connection, now);
    }
}

static bool receive(struct av_transport *transport, unsigned seen, av_time now)
{
    struct av_tcp *tcp = tcp_of(transport);
    struct av_tcp_connection *only = lone_connection(tcp);
    /* Reading a lone connection saves a system call. If that finds nothing, the news is another's.
     */
    const bool has_read = only && av_tcp_read(only, now);
    if (only && (!seen || (has_read && ++tcp->receives % READS_PER_EPOLL != 0)))
        return has_read;

    struct epoll_event events[EVENTS_PER_CALL];
    const long count =
        syscall(SYS_epoll_pwait, transport->fd, events, EVENTS_PER_CALL, 0, NULL, (size_t)0);
    const uint32_t closures = tcp->closures;
    for (long i = 0; i < count && tcp->closures == closures; i++)
        handle(tcp, &events[i], now);
    return has_read || count > 0;
}

static struct av_path *open_path(const struct av_path *base)
{
    const size_t copies = offsetof(struct av_tcp_path, outbox.copies);
    struct av_tcp_path *path =
        av_allocate_with_buffer(sizeof *path, copies, copies + AV_OUTBOX_COPY_BYTES);
    if (!path)
        return NULL;
    path->path = *base;
    path->path.best_fragment_bytes = BEST_FRAGMENT_BYTES;
    path->tcp = tcp_of(base->transport);
    return &path->path;
}

static void close_path(struct av_path *base)
{
    struct av_tcp_path *path = path_of(base);
    if (path->connection)
        av_tcp_hang_up(path->connection);
    if (path->far_end)
        av_tcp_hang_up(path->far_end);
    av_outbox_clear(&path->outbox);
    free(path);
}

static void connect_path(struct av_path *base, av_time now)
{
    (void)now;
    if (!path_of(base)->connection)
        av_tcp_dial(path_of(base));
}

static bool queue(struct av_path *base, const uint8_t *header, uint32_t header_length,
                  const struct av_payload *payload)
{
    struct av_tcp_path *path = path_of(base);
    const bool fits = av_outbox_add(&path->outbox, header, header_length, payload);
    path->was_full |= !fits;
    return fits;
}

static void flush(struct av_path *base, av_time now)
{
    (void)now;
    struct av_tcp_path *path = path_of(base);
    if (path->is_doomed)
        av_tcp_break(path, AV_BREAK_TRANSIENT);
    else if (av_tcp_has_output(path) && path->connection->state == AV_TCP_OPEN &&
             !path->connection->waits_for_room)
        av_tcp_write(path);
}

static void revoke_payloads(struct av_path *base, const void *owner)
{
    struct av_tcp_path *path = path_of(base);
    if (!path->is_doomed && !av_outbox_revoke(&path->outbox, owner)) {
        path->is_doomed = true;
        av_peer_wants_flush(base->peer);
    }
}

/* The kernel would go on sending after a close, but not once the peer had said another word. */
static bool settle(struct av_path *base, av_time now)
{
    (void)now;
    const struct av_tcp_path *path = path_of(base);
    int unconfirmed = 0;
    if (path->connection->state != AV_TCP_OPEN)
        return av_outbox_is_empty(&path->outbox);
    (void)ioctl(path->connection->fd, SIOCOUTQ, &unconfirmed);
    return !av_tcp_has_output(path) && unconfirmed == 0;
}

const struct av_backend av_backend_tcp = {
    .name = "tcp",
    .summary = "TCP connections; needs no privileges",
    .traits = ANYVERBS_BACKEND_USES_TCP,
    .probe = probe,
    .open = open_transport,
    .close = close_transport,
    .receive = receive,
    .open_path = open_path,
    .close_path = close_path,
    .connect = connect_path,
    .queue = queue,
    .flush = flush,
    .revoke = revoke_payloads,
    .settle = settle,
};
