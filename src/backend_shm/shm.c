#include "backend_shm/shm.h"

#include "core/lock.h"
#include "core/system.h"

#include <stdlib.h>
#include <sys/epoll.h>

static struct av_shm *shm_of(struct av_transport *transport)
{
    return AV_CONTAINER(transport, struct av_shm, transport);
}

static int probe(const struct av_host *host, struct av_reason *why)
{
    (void)host;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return av_fail(why, errno, "can't make a Unix socket: %s", strerror(errno));
    av_close(&fd);
    fd = av_shm_create_segment((struct av_shm_sizes){AV_MOST_CELLS, AV_MOST_BULK_BYTES});
    if (fd < 0)
        return av_fail(why, -fd, "can't make shared memory with memfd_create: %s%s", strerror(-fd),
                       fd == -EFBIG ? "; raise `ulimit -f`" : "");
    av_close(&fd);
    return 0;
}

static void close_transport(struct av_transport *transport)
{
    struct av_shm *shm = shm_of(transport);
    AV_LIST_EACH (node, &shm->anonymous)
        av_shm_hang_up(av_shm_connection_of(node));
    av_listener_close(&shm->listener);
    av_close(&transport->fd);
    free(shm);
}

static int open_transport(const struct av_transport_config *config, struct av_transport **transport,
                          struct av_reason *why)
{
    struct av_shm *shm = calloc(1, sizeof *shm);
    if (!shm)
        return av_fail(why, ENOMEM, "out of memory");
    shm->transport = (struct av_transport){.config = *config, .fd = epoll_create1(EPOLL_CLOEXEC)};
    if (shm->transport.fd < 0) {
        const int error = errno;
        free(shm);
        return av_fail(why, error, "can't make an epoll set: %s", strerror(error));
    }
    shm->owner = getpid();
    av_list_init(&shm->open);
    av_list_init(&shm->anonymous);
    const int error = av_shm_listen(shm, why);
    if (error)
        close_transport(&shm->transport);
    else
        *transport = &shm->transport;
    return error;
}

void av_shm_set_doorbell(struct av_shm *shm)
{
    struct av_transport *transport = &shm->transport;
    const struct av_shm_connection *only = av_shm_connection_of(shm->open.next);
    transport->doorbell = NULL;
    if (transport->open_paths != 1 || av_shm_awaits_reader(&only->writer))
        return;
    const uint32_t stamp = only->reader.cells_read + 1;
    transport->doorbell = (const uint32_t *)(void *)av_shm_next_cell(only);
    transport->doorbell_at_rest = stamp > only->sizes.cells ? stamp - only->sizes.cells : 0;
}

AV_HOT static bool receive(struct av_transport *transport, unsigned events, av_time now)
{
    struct av_shm *shm = shm_of(transport);
    bool arrived = false;
    if (events)
        av_shm_attend(shm, now);
    AV_LIST_EACH (node, &shm->open) {
        struct av_shm_connection *connection = av_shm_connection_of(node);
        if (av_shm_awaits_reader(&connection->writer)) {
            arrived |= av_shm_follow_reader(connection);
            arrived |= av_shm_help(connection, now);
        }
        if (av_shm_has_input(connection))
            arrived |= av_shm_read(connection, now) != 0;
    }
    if (arrived)
        transport->doorbell = NULL;
    else
        av_shm_set_doorbell(shm);
    return arrived;
}

static bool prepare_to_sleep(struct av_transport *transport, enum av_sleeper sleeper)
{
    struct av_shm *shm = shm_of(transport);
    bool was_prepared = true;
    AV_LIST_EACH (node, &shm->open) {
        const struct av_shm_connection *connection = av_shm_connection_of(node);
        /* The reader may have cleared it for news that we had already used. */
        if (connection->writer.was_full)
            atomic_store_explicit(&connection->own->wants_room, true, memory_order_relaxed);
        _Atomic uint32_t *is_asleep = &connection->own->is_asleep;
        if (atomic_load_explicit(is_asleep, memory_order_relaxed) < sleeper) {
            atomic_store_explicit(is_asleep, sleeper, memory_order_relaxed);
            was_prepared = false;
        }
    }
    av_full_fence();
    AV_LIST_EACH (node, &shm->open) {
        struct av_shm_connection *connection = av_shm_connection_of(node);
        if (av_shm_has_input(connection) ||
            (connection->writer.was_full && av_shm_follow_reader(connection)))
            return false;
    }
    /* A direct WRITE leaves no trace here, so the program must look at its memory once more. */
    return was_prepared || sleeper == AV_DAEMON_SLEEPS;
}

static unsigned compare_cores(struct av_transport *transport, uint32_t own, cpu_set_t *cores)
{
    struct av_shm *shm = shm_of(transport);
    unsigned peers = 0;
    AV_LIST_EACH (node, &shm->open) {
        const struct av_shm_connection *connection = av_shm_connection_of(node);
        if (connection->peer_pid == shm->owner)
            continue;
        atomic_store_explicit(&connection->own->core, own + 1, memory_order_relaxed);
        const uint32_t core =
            atomic_load_explicit(&connection->peer->core, memory_order_relaxed) - 1;
        if (core < CPU_SETSIZE)
            CPU_SET(core, cores);
        peers++;
    }
    return peers;
}

static struct av_path *open_path(const struct av_path *base)
{
    struct av_shm_path *path = calloc(1, sizeof *path);
    if (!path)
        return NULL;
    path->path = *base;
    return &path->path;
}

static void close_path(struct av_path *base)
{
    struct av_shm_path *path = av_shm_path_of(base);
    if (path->connection)
        av_shm_hang_up(path->connection);
    free(path);
}

const struct av_backend av_backend_shm = {
    .name = "shm",
    .summary = "shared memory, between one user's processes on this host",
    .traits = ANYVERBS_BACKEND_IS_LOCAL,
    .bytes_worth_a_flush = 2048,
    .connects_early = true,
    .probe = probe,
    .open = open_transport,
    .close = close_transport,
    .receive = receive,
    .prepare_to_sleep = prepare_to_sleep,
    .compare_cores = compare_cores,
    .open_path = open_path,
    .close_path = close_path,
    .connect = av_shm_connect,
    .queue = av_shm_queue,
    .reserve = av_shm_reserve,
    .hand_over = av_shm_hand_over,
    .flush = av_shm_flush,
    .revoke = av_shm_revoke,
    .settle = av_shm_settle,
};
