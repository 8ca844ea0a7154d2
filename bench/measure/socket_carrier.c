/* Ping-pong and streaming on a bare socket, and the sleeping-thread loop. */
#include "control/channel.h"
#include "measure/bare.h"
#include "measure/carrier.h"

#include <netinet/tcp.h>
#include <pthread.h>
#include <string.h>

/* Reading the clock for each small message would slow a stream down. */
enum {
    BYTES_BETWEEN_CLOCKS = 64 * KIB,
    MESSAGES_BETWEEN_CLOCKS = 32,
};

static struct {
    const struct worker *worker;
    const struct payload *payload;
    const struct bare_socket *socket;
    int fd;
    _Atomic uint64_t stored; /* messages, by the sleeping thread */
    uint64_t taken;
    uint64_t streamed_bytes;
} end;

static bool has_sleeper(void)
{
    return end.worker->job.operation == OP_WRITE;
}

static void *sleep_and_store(void *unused)
{
    (void)unused;
    for (const size_t size = end.payload->size;;) {
        for (size_t done = 0; done < size;)
            done += end.socket->get(end.fd, end.payload->in + done, size - done, true);
        atomic_fetch_add_explicit(&end.stored, 1, memory_order_release);
    }
    return NULL;
}

static void open_end(const struct worker *worker, const struct payload *payload)
{
    static const struct bare_socket *const sockets[TRANSPORT_COUNT] = {
        [VIA_TCP] = &bare_tcp, [VIA_UDP] = &bare_udp, [VIA_PACKET] = &bare_packet};
    end.worker = worker;
    end.payload = payload;
    end.socket = sockets[worker->job.transport];
    end.fd = end.socket->open(worker);
    pthread_t sleeper;
    const int error = has_sleeper() ? pthread_create(&sleeper, NULL, sleep_and_store, NULL) : 0;
    if (error)
        fail_case("can't start a thread: %s", strerror(error));
}

static bool send_one(void)
{
    struct spin spin = {0};
    for (size_t done = 0; done < end.payload->size;) {
        const size_t moved =
            end.socket->put(end.fd, end.payload->out + done, end.payload->size - done);
        done += moved;
        if (moved == 0 && !keep_spinning(end.worker, &spin))
            return false;
    }
    return true;
}

static bool await_sleeper(void)
{
    end.taken++;
    struct spin spin = {0};
    while (atomic_load_explicit(&end.stored, memory_order_acquire) < end.taken) {
        if (!keep_spinning(end.worker, &spin))
            return false;
    }
    return true;
}

static bool receive_one(void)
{
    if (has_sleeper())
        return await_sleeper();
    struct spin spin = {0};
    for (size_t done = 0; done < end.payload->size;) {
        const size_t moved =
            end.socket->get(end.fd, end.payload->in + done, end.payload->size - done, false);
        done += moved;
        if (moved == 0 && !keep_spinning(end.worker, &spin))
            return false;
    }
    return true;
}

static uint64_t pour(uint64_t deadline)
{
    const size_t batch =
        LESSER(BYTES_BETWEEN_CLOCKS / end.payload->size + 1, MESSAGES_BETWEEN_CLOCKS);
    uint64_t sent = 0;
    do {
        for (size_t i = 0; i < batch; i++)
            sent += send_one();
    } while (now() < deadline);
    /* Pushes out what Nagle's algorithm holds back. */
    for (int is_on = 1; end.socket == &bare_tcp && is_on >= 0; is_on--)
        setsockopt(end.fd, IPPROTO_TCP, TCP_NODELAY, &is_on, sizeof is_on);
    return sent;
}

/* TCP fills the buffer with whole messages, again and again. */
static bool take_bytes(void)
{
    const size_t span = end.payload->room - end.payload->room % end.payload->size;
    const size_t offset = end.socket == &bare_tcp ? end.streamed_bytes % span : 0;
    const size_t moved = end.socket->get(end.fd, end.payload->in + offset, span - offset, false);
    end.streamed_bytes += moved;
    return moved > 0;
}

static uint64_t absorb(void)
{
    const uint64_t start = end.streamed_bytes;
    for (struct spin spin = {0}; keep_spinning(end.worker, &spin);) {
        if (take_bytes())
            spin = (struct spin){0};
    }
    const uint64_t sent = receive_number(end.worker->channel, UINT64_MAX);
    while (end.socket == &bare_tcp && (end.streamed_bytes - start) / end.payload->size < sent)
        take_bytes();
    return (end.streamed_bytes - start) / end.payload->size;
}

const struct carrier socket_carrier = {open_end, send_one, receive_one, pour, absorb};
