#include "backend_tcp/tcp.h"
#include "core/system.h"

#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>

#define GREETING_LIMIT (30 * AV_SECOND)
/* The loser of a crossed dial may still be heard from this long after. */
#define CROSSING_TIME AV_SECOND

enum {
    MOST_ANONYMOUS = 256,
    ACCEPTS_PER_CALL = 32,
    /* More in the socket would only make other QPs' pieces wait longer. */
    MOST_UNSENT_BYTES = 512 * 1024,
    LONGEST_ALGORITHM_NAME = 16,
};

static int new_socket(const struct av_host *host)
{
    return socket(av_address_family(&host->address), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int av_tcp_listen(struct av_tcp *tcp, struct av_reason *why)
{
    const struct av_transport_config *config = &tcp->transport.config;
    const int fd = new_socket(config->host);
    /* Old connections may linger on the port; two listeners still can't share it. */
    int error = fd < 0 ? -errno : av_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    av_listener_init(&tcp->listener, &tcp->transport, fd);
    if (!error)
        error = av_host_bind(config->host, fd, config->port);
    if (!error)
        error = av_listener_start(&tcp->listener);
    if (error)
        return av_fail(why, -error, "can't listen on TCP port %u of %s: %s", config->port,
                       av_address_format(&config->host->address).text, strerror(-error));
    return 0;
}

static void give_up_greeting(struct av_timer *timer, av_time now)
{
    (void)now;
    av_tcp_hang_up(AV_CONTAINER(timer, struct av_tcp_connection, timer));
}

static bool use_algorithm(int fd, const char *name)
{
    return setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, (socklen_t)strlen(name)) == 0;
}

/* BBR paces by timers, which over round trips of microseconds costs up to a third of the
 * bandwidth. Any other choice of the administrator's stands. */
static void avoid_pacing(int fd)
{
    char name[LONGEST_ALGORITHM_NAME] = "";
    (void)getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, &(socklen_t){sizeof name});
    if (strncmp(name, "bbr", strlen("bbr")) == 0 && !use_algorithm(fd, "cubic"))
        (void)use_algorithm(fd, "reno");
}

/* Takes over `fd`, even on failure. */
static struct av_tcp_connection *new_connection(struct av_tcp *tcp, int fd, uint32_t events)
{
    struct av_tcp_connection *connection = calloc(1, sizeof *connection);
    struct av_tcp_seal *seal = tcp->key ? calloc(1, sizeof *seal) : NULL;
    if (!connection || (tcp->key && !seal) ||
        av_watch_fd(tcp->transport.fd, EPOLL_CTL_ADD, fd, events, connection) != 0) {
        free(seal);
        free(connection);
        av_close(&fd);
        return NULL;
    }
    (void)av_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    (void)av_set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, MOST_UNSENT_BYTES);
    avoid_pacing(fd);
    connection->tcp = tcp;
    connection->seal = seal;
    connection->fd = fd;
    av_list_init(&connection->in_transport);
    av_timer_init(&connection->timer, give_up_greeting);
    return connection;
}

void av_tcp_hang_up(struct av_tcp_connection *connection)
{
    struct av_tcp *tcp = connection->tcp;
    if (!connection->path)
        tcp->anonymous_count--;
    else if (connection->path->connection == connection)
        connection->path->connection = NULL;
    else
        connection->path->far_end = NULL;
    /* A child that has yet to exec may hold a copy, and closing would then leave the socket in the
     * set. But in the child of a fork, the set is still the parent's. */
    if (getpid() == tcp->owner)
        (void)av_watch_fd(tcp->transport.fd, EPOLL_CTL_DEL, connection->fd, 0, NULL);
    tcp->closures++;
    av_timer_cancel(tcp->transport.config.timers, &connection->timer);
    av_list_remove(&connection->in_transport);
    av_close(&connection->fd);
    av_tcp_free_seal(connection->seal);
    free(connection);
}

void av_tcp_break(struct av_tcp_path *path, enum av_break cause)
{
    if (path->connection)
        av_tcp_hang_up(path->connection);
    if (path->far_end)
        av_tcp_hang_up(path->far_end);
    av_outbox_clear(&path->outbox);
    path->is_doomed = false;
    av_path_broke(&path->path, cause);
}

void av_tcp_wait_for_room(struct av_tcp_connection *connection, bool waits)
{
    if (connection->waits_for_room != waits)
        (void)av_watch_fd(connection->tcp->transport.fd, EPOLL_CTL_MOD, connection->fd,
                          waits ? EPOLLIN | EPOLLOUT : EPOLLIN, connection);
    connection->waits_for_room = waits;
}

static void fail_to_dial(struct av_tcp_path *path, int error)
{
    if (error != ECONNREFUSED && !path->has_warned) {
        av_log_limited(AV_LOG_CAUSE, 0,
                       "can't connect to TCP port %u of %s, and will keep trying: %s",
                       path->path.location.port,
                       av_address_format(&path->path.location.address).text, strerror(error));
        path->has_warned = true;
    }
    av_tcp_break(path, error == ECONNREFUSED ? AV_BREAK_PEER_GONE : AV_BREAK_TRANSIENT);
}

static int start_connecting(int fd, const struct av_host *host, const struct av_location *to)
{
    const union av_socket_name name = av_host_socket_name(host, &to->address, to->port);
    /* The peer knows us by our address. The port is left open until the destination is known. */
    (void)av_set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    int error = av_host_bind(host, fd, 0);
    if (!error)
        error = (int)av_system_result(syscall(SYS_connect, fd, &name, sizeof name));
    return error == -EINPROGRESS ? 0 : error;
}

void av_tcp_dial(struct av_tcp_path *path)
{
    struct av_tcp *tcp = path->tcp;
    const struct av_host *host = tcp->transport.config.host;
    int fd = new_socket(host);
    const int error = fd < 0 ? -errno : start_connecting(fd, host, &path->path.location);
    if (error) {
        av_close(&fd);
        fail_to_dial(path, -error);
        return;
    }
    path->connection = new_connection(tcp, fd, EPOLLIN | EPOLLOUT);
    if (!path->connection) {
        fail_to_dial(path, ENOMEM);
        return;
    }
    path->connection->path = path;
    path->connection->from = path->path.location.address;
    path->connection->was_dialled = true;
    path->connection->waits_for_room = true;
    av_list_append(&tcp->connections, &path->connection->in_transport);
}

void av_tcp_accept(struct av_tcp *tcp, av_time now)
{
    for (unsigned i = 0; i < ACCEPTS_PER_CALL; i++) {
        union av_socket_name name = {0};
        const int fd = av_listener_accept(&tcp->listener, &name, now);
        struct av_tcp_connection *connection = fd < 0 ? NULL : new_connection(tcp, fd, EPOLLIN);
        if (!connection)
            return;
        if (tcp->anonymous_count++ == MOST_ANONYMOUS)
            av_tcp_hang_up(
                AV_CONTAINER(tcp->anonymous.next, struct av_tcp_connection, in_transport));
        connection->state = AV_TCP_GREETING;
        connection->from = av_address_of_name(&name.any);
        av_list_append(&tcp->anonymous, &connection->in_transport);
        av_timer_arm(tcp->transport.config.timers, &connection->timer, now + GREETING_LIMIT);
    }
}

int av_tcp_send_opening(const struct av_tcp_connection *connection, const uint8_t *bytes,
                        size_t length)
{
    const long sent = av_send(connection->fd, bytes, length);
    if (sent < 0)
        return (int)-sent;
    return (size_t)sent == length ? 0 : EIO;
}

static int send_greeting(const struct av_tcp_connection *connection)
{
    if (connection->seal)
        return av_tcp_send_sealed_greeting(connection);
    uint8_t greeting[AV_GREETING_BYTES];
    av_greeting_encode(&connection->tcp->transport.config, greeting);
    return av_tcp_send_opening(connection, greeting, sizeof greeting);
}

static void open_for_traffic(struct av_tcp_connection *connection, uint64_t peer_id, av_time now)
{
    av_timer_cancel(connection->tcp->transport.config.timers, &connection->timer);
    av_timer_init(&connection->timer, av_tcp_acknowledge_when_idle);
    connection->state = AV_TCP_OPEN;
    connection->opened_at = now;
    connection->path->peer_id = peer_id;
    connection->path->has_warned = false;
    av_path_opened(&connection->path->path);
    av_peer_wants_flush(connection->path->path.peer);
}

/* When both ends dial at once, the call from the lower location stands. */
static bool own_call_stands(const struct av_tcp_path *path, uint64_t caller_id, av_time now)
{
    const struct av_tcp_connection *own = path->connection;
    const struct av_transport_config *self = &path->tcp->transport.config;
    if (!own || !own->was_dialled)
        return false;
    if (own->state == AV_TCP_OPEN &&
        (caller_id != path->peer_id || now - own->opened_at > CROSSING_TIME))
        return false;
    return av_location_is_lower(&(struct av_location){self->host->address, self->port},
                                &path->path.location);
}

static bool adopt(struct av_tcp_connection *connection, const struct av_greeting *greeting,
                  av_time now)
{
    struct av_tcp *tcp = connection->tcp;
    const struct av_location location = {connection->from, greeting->port};
    struct av_path *found = av_transport_admit(&tcp->transport, &location);
    if (!found)
        return false;
    struct av_tcp_path *path = AV_CONTAINER(found, struct av_tcp_path, path);
    const bool is_self = greeting->identity.id == tcp->transport.config.identity.id;
    if (is_self ? !path->connection || path->far_end
                : own_call_stands(path, greeting->identity.id, now))
        return false;
    if (send_greeting(connection) != 0)
        return false;

    if (!is_self && path->connection && path->connection->state == AV_TCP_OPEN)
        av_tcp_break(path, AV_BREAK_TRANSIENT);
    else if (!is_self && path->connection)
        av_tcp_hang_up(path->connection);
    *(is_self ? &path->far_end : &path->connection) = connection;
    connection->path = path;
    tcp->anonymous_count--;
    av_list_remove(&connection->in_transport);
    av_list_append(&tcp->connections, &connection->in_transport);
    open_for_traffic(connection, greeting->identity.id, now);
    return true;
}

/* Returns 0 once `greeting` is filled, -EAGAIN, or -EPIPE. */
static int read_plain_greeting(struct av_tcp_connection *connection)
{
    const long got = av_recv(connection->fd, &connection->greeting[connection->greeting_fill],
                             AV_GREETING_BYTES - connection->greeting_fill);
    if (got <= 0)
        return got == -EAGAIN ? -EAGAIN : -EPIPE;
    connection->greeting_fill += (uint32_t)got;
    if (connection->greeting_fill < AV_GREETING_BYTES)
        return -EAGAIN;
    if (!av_report_foreign_prefix(NULL, &connection->from, connection->greeting, AV_GREETING_BYTES))
        return 0;
    /* It shows the caller that we have no key. */
    if (!connection->was_dialled)
        (void)send_greeting(connection);
    return -EPIPE;
}

/* False if the connection is no good. */
static bool read_greeting(struct av_tcp_connection *connection, av_time now)
{
    const int error = connection->seal ? av_tcp_read_sealed_greeting(connection)
                                       : read_plain_greeting(connection);
    if (error)
        return error == -EAGAIN;
    struct av_greeting greeting;
    if (!av_greeting_decode(connection->greeting, &connection->from, &greeting))
        return false;
    if (!connection->was_dialled)
        return adopt(connection, &greeting, now);
    if (greeting.port != connection->path->path.location.port)
        return false;
    open_for_traffic(connection, greeting.identity.id, now);
    return true;
}

void av_tcp_greet(struct av_tcp_connection *connection, av_time now)
{
    if (connection->state == AV_TCP_DIALLING) {
        const int error = connection->seal ? av_tcp_call(connection) : send_greeting(connection);
        if (error) {
            fail_to_dial(connection->path, error);
            return;
        }
        connection->state = AV_TCP_GREETING;
        av_tcp_wait_for_room(connection, false);
    } else if (!read_greeting(connection, now)) {
        if (connection->path)
            av_tcp_break(connection->path, AV_BREAK_TRANSIENT);
        else
            av_tcp_hang_up(connection);
    }
}
