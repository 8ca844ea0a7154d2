#include "backend_tcp/tcp.h"
#include "core/numbers.h"
#include "core/system.h"

#include <netinet/tcp.h>

#define IDLE_BEFORE_ACK (500 * AV_MICROSECOND)
#define HEARTBEAT (20 * AV_MILLISECOND)

enum {
    BYTES_PER_READ_CALL = 1 << 20,
    /* A shorter rest of a payload is copied from the staging buffer, with what follows it. */
    SMALLEST_LANDING = 4096,
    /* After a long payload comes, most likely, the header of another. */
    STAGED_AFTER_LANDING = 256,
    /* What is staged of a long payload is copied twice, so the first look is short. */
    STAGED_AT_FIRST = 8192,
};

/* A peer that is leaving waits until our kernel confirms its last bytes, which it would put off
 * for 40 ms in the hope of a reply. */
void av_tcp_acknowledge_when_idle(struct av_timer *timer, av_time now)
{
    enum {
        ONCE_AND_GO_ON_DELAYING = 2
    };
    struct av_tcp_connection *connection = AV_CONTAINER(timer, struct av_tcp_connection, timer);
    const av_time due = connection->received_at + IDLE_BEFORE_ACK;
    if (now < due)
        av_timer_arm(connection->tcp->transport.config.timers, timer, due);
    else
        (void)av_set_option(connection->fd, IPPROTO_TCP, TCP_QUICKACK, ONCE_AND_GO_ON_DELAYING);
}

/* Returns the bytes read, 0 at the end of the stream, or a negative errno. */
static long read_once(struct av_tcp_connection *connection, size_t staging_room, bool *is_drained)
{
    struct av_peer *peer = connection->path->path.peer;
    uint8_t *staging = connection->tcp->staging;
    struct iovec spans[AV_MAX_LANDING_SPANS + 1];
    const unsigned count = av_peer_landing(peer, spans);
    size_t landing_room = 0;
    for (unsigned i = 0; i < count; i++)
        landing_room += spans[i].iov_len;

    long got = -EFAULT;
    if (landing_room >= SMALLEST_LANDING) {
        spans[count] = (struct iovec){staging, STAGED_AFTER_LANDING};
        got = av_recvmsg(connection->fd,
                         &(struct msghdr){.msg_iov = spans, .msg_iovlen = count + 1}, 0);
        if (got == -EFAULT)
            av_peer_landing_faulted(peer);
        else
            staging_room = STAGED_AFTER_LANDING;
    }
    if (got == -EFAULT) {
        landing_room = 0;
        got = av_recv(connection->fd, staging, staging_room);
    }
    if (got <= 0)
        return got;

    const size_t landed = AV_MIN((size_t)got, landing_room);
    *is_drained = (size_t)got < landing_room + staging_room;
    if (landed > 0)
        av_peer_landed(peer, landed);
    return av_peer_deliver(peer, staging, (size_t)got - landed) ? got : -EPROTO;
}

/* Over a slow link the peer's queries wait behind its own data, and it would take us for dead. */
static void show_life(struct av_tcp_connection *connection, av_time now)
{
    static const uint8_t padding = 0;
    struct av_tcp_path *path = connection->path;
    if (!connection->unanswered_since) {
        connection->unanswered_since = now;
    } else if (now - connection->unanswered_since > HEARTBEAT && connection == path->connection &&
               !av_tcp_has_output(path) && !path->far_end) {
        connection->unanswered_since = now;
        if (!connection->seal)
            (void)av_send(connection->fd, &padding, sizeof padding);
        else if (av_outbox_add(&path->outbox, &padding, sizeof padding, &(struct av_payload){0}))
            av_peer_wants_flush(path->path.peer);
    }
}

bool av_tcp_read(struct av_tcp_connection *connection, av_time now)
{
    size_t total = 0;
    bool is_drained = false;
    while (!is_drained && total < BYTES_PER_READ_CALL) {
        const long got = connection->seal
                             ? av_tcp_read_records(connection, &is_drained)
                             : read_once(connection, total ? AV_TCP_STAGING_BYTES : STAGED_AT_FIRST,
                                         &is_drained);
        if (got == -EAGAIN || got == -EINTR)
            break;
        if (got == -EPROTO)
            av_log_limited(AV_LOG_CAUSE, 0,
                           "the peer at %s sent bytes that make no sense; reconnecting",
                           av_address_format(&connection->from).text);
        if (got == -EBADMSG)
            av_log_limited(AV_LOG_CAUSE, 0,
                           "bytes from %s were forged or damaged on their way; reconnecting",
                           av_address_format(&connection->from).text);
        if (got <= 0) {
            av_tcp_break(connection->path, AV_BREAK_TRANSIENT);
            return true;
        }
        total += (size_t)got;
    }
    if (total == 0)
        return false;
    connection->received_at = now;
    show_life(connection, now);
    av_timer_arm(connection->tcp->transport.config.timers, &connection->timer,
                 now + IDLE_BEFORE_ACK);
    return true;
}

void av_tcp_write(struct av_tcp_path *path)
{
    path->connection->unanswered_since = 0;
    const int error = path->connection->seal ? av_tcp_write_records(path)
                                             : av_outbox_write(&path->outbox, path->connection->fd);
    if (error == -EFAULT) {
        av_tcp_break(path, AV_BREAK_TRANSIENT);
        return;
    }
    /* After any other failure, reading finds the peer's last answers and then the end. */
    const bool may_recover =
        error == -EAGAIN || error == -EINTR || error == -ENOBUFS || error == -ENOMEM;
    av_tcp_wait_for_room(path->connection, may_recover);
    if (!error && path->was_full) {
        path->was_full = false;
        av_peer_has_room(path->path.peer);
    }
}
