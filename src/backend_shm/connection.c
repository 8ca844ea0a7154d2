/* A connection's life, from its socket to its end. */
#include "backend_shm/shm.h"
#include "core/lock.h"
#include "core/system.h"

#include <stdlib.h>
#include <sys/epoll.h>

int av_shm_new_connection(struct av_shm *shm, int fd, struct av_shm_connection **made)
{
    struct ucred peer = {.uid = (uid_t)-1};
    (void)getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct av_shm_connection *connection = calloc(1, sizeof *connection);
    int error = connection ? 0 : -ENOMEM;
    if (!error)
        error = peer.uid == geteuid()
                    ? av_watch_fd(shm->transport.fd, EPOLL_CTL_ADD, fd, EPOLLIN, connection)
                    : -EACCES;
    if (error) {
        free(connection);
        av_close(&fd);
        return error;
    }
    connection->shm = shm;
    connection->fd = connection->wake_fd = fd;
    connection->peer_pid = peer.pid;
    av_list_init(&connection->in_transport);
    shm->connection_count++;
    *made = connection;
    return 0;
}

void av_shm_hang_up(struct av_shm_connection *connection)
{
    struct av_shm *shm = connection->shm;
    /* In the child of a fork, the set and the memory are still the parent's. */
    if (getpid() == shm->owner) {
        (void)av_watch_fd(shm->transport.fd, EPOLL_CTL_DEL, connection->fd, 0, NULL);
        /* Nobody will tell the peer of later changes to our cards. */
        if (connection->header) {
            connection->own->has_left = true;
            av_shm_shut_out(connection);
        }
        shutdown(connection->fd, SHUT_RDWR);
    }
    if (connection->path) {
        connection->path->connection = NULL;
        connection->path->path.reach = NULL;
    } else {
        shm->anonymous_count--;
    }
    shm->transport.doorbell = NULL;
    shm->closures++;
    shm->connection_count--;
    av_list_remove(&connection->in_transport);
    av_shm_unmap_segment(connection);
    if (connection->wake_fd != connection->fd)
        av_close(&connection->wake_fd);
    av_close(&connection->fd);
    free(connection);
}

AV_ASIDE void av_shm_break(struct av_shm_connection *connection)
{
    struct av_path *path = &connection->path->path;
    av_shm_hang_up(connection);
    av_path_broke(path, AV_BREAK_TRANSIENT);
}

static void send_byte(const struct av_shm_connection *connection)
{
    static const uint8_t any = 0;
    (void)av_send(connection->wake_fd, &any, sizeof any);
}

void av_shm_wake_peer(struct av_shm_connection *connection)
{
    _Atomic uint32_t *is_asleep = &connection->peer->is_asleep;
    av_full_fence();
    if (atomic_load_explicit(is_asleep, memory_order_relaxed) && atomic_exchange(is_asleep, false))
        send_byte(connection);
}

void av_shm_open_for_traffic(struct av_shm_connection *connection)
{
    connection->is_open = true;
    connection->path->has_warned = false;
    av_list_append(&connection->shm->open, &connection->in_transport);
    connection->shm->transport.doorbell = NULL;
    av_shm_try_reaching(connection);
    av_shm_choose_fragments(connection);
    /* To the dialler this is our answer, and to the other end news of whether we can reach it. */
    send_byte(connection);
    av_path_opened(&connection->path->path);
}

void av_shm_drain_and_break(struct av_shm_connection *connection, av_time now)
{
    int cells = 0;
    for (uint32_t read = 0; connection->is_open && read < connection->sizes.cells;
         read += (uint32_t)cells)
        if ((cells = av_shm_read(connection, now)) <= 0)
            break;
    if (cells >= 0)
        av_shm_break(connection);
}
