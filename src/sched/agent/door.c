#include "sched/agent/door.h"

#include "sched/agent/clients.h"
#include "sched/agent/joining.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

enum {
    MOST_CONNECTIONS = 1024,
    MOST_UNSENT_BYTES = 64 << 20,
    MOST_REMARKS = 20,
};

struct connection {
    struct av_list link;
    struct watch watch;
    struct field_writer arrived, unsent;
    size_t sent;
    bool wants_room;
    int file;
};

static void end_connection(struct agent *agent, struct connection *connection)
{
    clients_forget_connection(agent, connection);
    av_watch_fd(agent->events, EPOLL_CTL_DEL, connection->watch.fd, 0, NULL);
    av_close(&connection->watch.fd);
    av_close(&connection->file);
    av_list_remove(&connection->link);
    agent->connection_count--;
    free(connection->arrived.bytes);
    free(connection->unsent.bytes);
    free(connection);
}

/* A connection that fails is shut down, which the next read finds. */
static void flush(struct agent *agent, struct connection *connection)
{
    struct field_writer *unsent = &connection->unsent;
    long sent = 0;
    while (connection->sent < unsent->length &&
           (sent = av_send(connection->watch.fd, unsent->bytes + connection->sent,
                           unsent->length - connection->sent)) > 0)
        connection->sent += (size_t)sent;
    const bool has_failed =
        (sent < 0 && sent != -EAGAIN) || unsent->length - connection->sent > MOST_UNSENT_BYTES;
    if (has_failed)
        shutdown(connection->watch.fd, SHUT_RDWR);
    if (has_failed || connection->sent == unsent->length)
        connection->sent = unsent->length = 0;
    if (connection->wants_room != (unsent->length > 0)) {
        connection->wants_room = unsent->length > 0;
        av_watch_fd(agent->events, EPOLL_CTL_MOD, connection->watch.fd,
                    EPOLLIN | (connection->wants_room ? EPOLLOUT : 0), &connection->watch);
    }
}

void connection_send(struct agent *agent, struct connection *connection,
                     const struct field_writer *reply)
{
    put_bytes(&connection->unsent, reply->bytes, reply->length);
    flush(agent, connection);
}

/* False at its end. */
static bool receive(struct connection *connection)
{
    uint8_t bytes[64 << 10];
    union {
        struct cmsghdr header;
        char bytes[CMSG_LEN(sizeof(int))];
    } control;
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof bytes},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control.bytes};
    const long length = av_recvmsg(connection->watch.fd, &message, MSG_CMSG_CLOEXEC);
    if (length <= 0)
        return length == -EAGAIN;
    if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS &&
        control.header.cmsg_len == sizeof control.bytes) {
        av_close(&connection->file);
        memcpy(&connection->file, CMSG_DATA(&control.header), sizeof connection->file);
    }
    put_raw(&connection->arrived, bytes, (size_t)length);
    return true;
}

/* False if a request is too long. */
static bool serve_arrived(struct agent *agent, struct connection *connection)
{
    struct field_writer *arrived = &connection->arrived;
    struct field_reader rest = {arrived->bytes, arrived->length, false};
    for (struct field_reader next = rest;; rest = next) {
        struct field_reader request = {0};
        request.bytes = take_bytes(&next, &request.left);
        if (next.is_bad)
            break;
        const int file = connection->file;
        connection->file = -1;
        serve_command(agent, connection, &request, file);
    }
    if (rest.left > 0 && rest.left < arrived->length)
        memmove(arrived->bytes, rest.bytes, rest.left);
    arrived->length = rest.left;
    return take_u32(&rest) <= MOST_FRAME_BYTES;
}

static void serve_connection(struct agent *agent, struct watch *watch)
{
    struct connection *connection = AV_CONTAINER(watch, struct connection, watch);
    flush(agent, connection);
    if (!receive(connection) || !serve_arrived(agent, connection))
        end_connection(agent, connection);
}

/* Further commands wait in the socket's queue. */
static void stick(struct agent *agent, bool is_stuck)
{
    agent->is_door_stuck = is_stuck;
    av_watch_fd(agent->events, EPOLL_CTL_MOD, agent->door.fd, is_stuck ? 0 : EPOLLIN, &agent->door);
}

static void let_in(struct agent *agent, struct watch *door)
{
    static unsigned remarks;
    if (agent->connection_count == MOST_CONNECTIONS || is_about_to_join(agent)) {
        stick(agent, true);
        return;
    }
    const int fd = accept4(door->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0) {
        stick(agent, av_is_shortage(errno));
        return;
    }
    const uid_t user = user_at_other_end(fd);
    if (user != geteuid()) {
        if (remarks < MOST_REMARKS)
            remark("refused a command of user %u: this agent acts only for user %u%s", user,
                   geteuid(), ++remarks == MOST_REMARKS ? "; no more of these are shown" : "");
        close(fd);
        return;
    }
    struct connection *connection = allocate(1, sizeof *connection);
    *connection = (struct connection){.watch = {fd, serve_connection}, .file = -1};
    av_list_init(&connection->link);
    av_list_append(&agent->connections, &connection->link);
    agent->connection_count++;
    if (av_watch_fd(agent->events, EPOLL_CTL_ADD, fd, EPOLLIN, &connection->watch) < 0)
        end_connection(agent, connection);
}

void door_tick(struct agent *agent)
{
    if (agent->is_door_stuck)
        stick(agent, false);
}

static noreturn void refuse_second_agent(const struct sockaddr_un *address)
{
    const int other = connect_to_agent();
    if (other >= 0 && user_at_other_end(other) != geteuid())
        die(EXIT_OWN_ERROR, "a program of user %u holds this user's socket, @%s",
            user_at_other_end(other), address->sun_path + 1);
    die(EXIT_OWN_ERROR, "this user has an agent on this node already; see `anyverbs sched status`");
}

/* An agent that has just been killed, or a keeper that it was starting, may still have the name. */
static bool bind_patiently(int fd, const struct sockaddr_un *address, socklen_t length)
{
    for (const av_time end = av_clock() + AV_SECOND / 2;; usleep(10000)) {
        if (bind(fd, (const struct sockaddr *)address, length) == 0)
            return true;
        if (errno != EADDRINUSE || av_clock() > end)
            return false;
    }
}

void door_open(struct agent *agent)
{
    struct sockaddr_un address;
    const socklen_t length = agent_address(&address);
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    agent->door = (struct watch){fd, let_in};
    if (fd >= 0 && bind_patiently(fd, &address, length) && listen(fd, SOMAXCONN) == 0 &&
        av_watch_fd(agent->events, EPOLL_CTL_ADD, fd, EPOLLIN, &agent->door) == 0)
        return;
    if (errno == EADDRINUSE)
        refuse_second_agent(&address);
    die(EXIT_OWN_ERROR, "can't open the agent's socket: %s", strerror(errno));
}
