/* Copying straight between two processes, and putting an end to it.
 *
 * The copier says that it is copying, and then looks at the peer's generation. The peer changes its
 * generation, and then looks whether anyone is copying. So one of them sees the other.
 *
 * A copier can be stopped between its look and its system call, and nobody should wait for that.
 * So the kernel reads the list of the peer's parts from shared memory, where the peer can empty it.
 */
#include "backend_shm/halted.h"
#include "backend_shm/shm.h"
#include "core/lock.h"
#include "core/system.h"

#include <poll.h>
#include <sched.h>

/* A process id is soon given out again, so we copy only to a peer that was alive this recently. */
#define SIGN_OF_LIFE AV_MILLISECOND
#define SPIN_TIME (20 * AV_MICROSECOND)
#define PATIENCE (500 * AV_MICROSECOND)

static long copy(pid_t process, bool is_write, const struct iovec *own, unsigned own_count,
                 const void *peers, unsigned peer_count)
{
    return av_system_result(syscall(is_write ? SYS_process_vm_writev : SYS_process_vm_readv,
                                    process, own, (unsigned long)own_count, peers,
                                    (unsigned long)peer_count, 0UL));
}

static bool copy_simply(pid_t process, bool is_write, void *own, uint64_t address, size_t length)
{
    return copy(process, is_write, &(struct iovec){own, length}, 1,
                &(struct iovec){(void *)(uintptr_t)address, length}, 1) == (long)length;
}

bool av_shm_has_hung_up(const struct av_shm_connection *connection)
{
    struct pollfd look = {.fd = connection->fd, .events = POLLRDHUP};
    return syscall(SYS_ppoll, &look, 1UL, &(struct timespec){0}, NULL, (size_t)0) > 0;
}

long av_shm_cross(struct av_shm_connection *connection, const struct av_crossing *crossing,
                  av_time now)
{
    if (now - connection->seen_alive_at > SIGN_OF_LIFE) {
        if (av_shm_has_hung_up(connection))
            return -ESRCH;
        connection->seen_alive_at = now;
    }
    struct av_shm_side *own = connection->own;
    const size_t list_bytes = crossing->peer_count * sizeof *crossing->peers;
    const uint32_t copies = atomic_load_explicit(&own->copies, memory_order_relaxed) | 1;
    memcpy(own->copy_parts, crossing->peers, list_bytes);
    atomic_store(&own->copies, copies);
    long copied = -ESTALE;
    if (atomic_load(&connection->peer->generation) == crossing->generation &&
        !connection->peer->has_left)
        copied = copy(connection->peer_pid, crossing->is_write, crossing->own, crossing->own_count,
                      own->copy_parts, crossing->peer_count);
    atomic_store_explicit(&own->copies, copies + 1, memory_order_release);
    return copied == 0 ? -ESTALE : copied;
}

/* From the last to the first, so that the kernel never sees a list with a hole. */
static void empty_list(struct av_shm_side *copier)
{
    struct iovec *parts = (void *)copier->copy_parts;
    for (unsigned i = AV_REACH_PARTS; i-- > 0;)
        __atomic_store_n(&parts[i].iov_len, 0, __ATOMIC_SEQ_CST);
}

void av_shm_shut_out(struct av_shm_connection *connection)
{
    struct av_shm_side *peer = connection->peer;
    atomic_fetch_add(&connection->own->generation, 1);
    const uint32_t copies = atomic_load(&peer->copies);
    if (copies % 2 == 0 || !connection->lets_reach)
        return;
    const av_time began = av_clock();
    while (atomic_load(&peer->copies) == copies) {
        const av_time waited = av_clock() - began;
        if (waited > PATIENCE) {
            empty_list(peer);
            if (av_shm_has_hung_up(connection) || av_process_is_halted(connection->peer_pid))
                return;
            av_nap();
        } else if (waited > SPIN_TIME) {
            sched_yield();
        }
    }
}

static bool read_for_core(struct av_path *path, void *to, uint64_t address, size_t length)
{
    return copy_simply(av_shm_path_of(path)->connection->peer_pid, false, to, address, length);
}

static size_t copy_for_core(struct av_path *path, const struct av_crossing *crossing, av_time now)
{
    struct av_shm_connection *connection = av_shm_path_of(path)->connection;
    const long copied = av_shm_cross(connection, crossing, now);
    av_full_fence();
    if (crossing->is_write && connection->peer->is_asleep == AV_CALLER_SLEEPS)
        av_shm_wake_peer(connection);
    return copied < 0 ? 0 : (size_t)copied;
}

/* Finding the cookie in the peer's mapping also proves that we have the right process. */
void av_shm_try_reaching(struct av_shm_connection *connection)
{
    const struct av_shm_side *peer = connection->peer;
    const uint64_t cookie_at = peer->mapped_at + offsetof(struct av_shm_header, cookie);
    uint64_t cookie = 0;
    if (!connection->lets_reach || peer->pointer_bytes != sizeof(void *) ||
        !copy_simply(connection->peer_pid, false, &cookie, cookie_at, sizeof cookie) ||
        cookie != connection->header->cookie ||
        !copy_simply(connection->peer_pid, true, &cookie, cookie_at, sizeof cookie))
        return;
    connection->reach = (struct av_reach){
        .directory = peer->directory,
        .generation = &peer->generation,
        .read = read_for_core,
        .copy = copy_for_core,
    };
    connection->path->path.reach = &connection->reach;
    connection->own->can_reach = true;
}
