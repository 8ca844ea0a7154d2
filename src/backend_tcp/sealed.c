/* A connection under a key: a call, an answer, and then records, of which each end's first is its
 * greeting. The caller is adopted only at that, since its call may be a replay. */
#include "backend_tcp/tcp.h"
#include "core/numbers.h"
#include "core/system.h"

#include <stdlib.h>

enum {
    RECORD_BYTES = AV_LARGEST_RECORD_BODY + AV_RECORD_OVERHEAD,
    SEALED_GREETING_BYTES = AV_GREETING_BYTES + AV_RECORD_OVERHEAD,
};

struct av_tcp_records {
    size_t received;
    size_t written;
    size_t sealed;
    uint8_t in[3 * RECORD_BYTES];
    uint8_t out[2 * RECORD_BYTES];
};

static struct av_location own_location(const struct av_tcp *tcp)
{
    return (struct av_location){tcp->transport.config.host->address, tcp->transport.config.port};
}

static int send_handshake(const struct av_tcp_connection *connection,
                          const struct av_handshake *handshake)
{
    uint8_t bytes[AV_HANDSHAKE_BYTES];
    av_handshake_write(connection->tcp->key, handshake, bytes);
    return av_tcp_send_opening(connection, bytes, sizeof bytes);
}

int av_tcp_call(struct av_tcp_connection *connection)
{
    const struct av_key *key = connection->tcp->key;
    if (!av_offer_open(key, &connection->seal->offer))
        return EIO;
    struct av_handshake call =
        av_handshake_make(key, AV_SEALED_CALL, &connection->seal->offer, NULL);
    call.is_for_stream = true;
    call.from = own_location(connection->tcp);
    call.to = connection->path->path.location;
    return send_handshake(connection, &call);
}

int av_tcp_send_sealed_greeting(const struct av_tcp_connection *connection)
{
    uint8_t record[SEALED_GREETING_BYTES];
    av_greeting_encode(&connection->tcp->transport.config, &record[AV_RECORD_HEADER_BYTES]);
    av_seal_record(&connection->seal->session, record, AV_GREETING_BYTES);
    return av_tcp_send_opening(connection, record, sizeof record);
}

static bool take_call(struct av_tcp_connection *connection, const struct av_handshake *call)
{
    const struct av_key *key = connection->tcp->key;
    struct av_tcp_seal *seal = connection->seal;
    const struct av_location self = own_location(connection->tcp);
    if (call->kind != AV_SEALED_CALL ||
        !av_handshake_is_between(call, &(struct av_location){connection->from, call->from.port},
                                 &self) ||
        !av_offer_open(key, &seal->offer))
        return false;
    const struct av_handshake answer = av_handshake_make(key, AV_SEALED_ANSWER, &seal->offer, call);
    return av_session_start(&seal->session, key, &seal->offer, call) &&
           send_handshake(connection, &answer) == 0;
}

static bool take_answer(struct av_tcp_connection *connection, const struct av_handshake *answer)
{
    struct av_tcp_seal *seal = connection->seal;
    const struct av_location self = own_location(connection->tcp);
    return answer->kind == AV_SEALED_ANSWER && av_offer_is_echoed(&seal->offer, answer) &&
           av_handshake_is_between(answer, &connection->path->path.location, &self) &&
           av_session_start(&seal->session, connection->tcp->key, &seal->offer, answer) &&
           av_tcp_send_sealed_greeting(connection) == 0;
}

/* Tells both ends' users, if what has come so far shows that the keys differ. */
static bool is_mismatched(const struct av_tcp_connection *connection)
{
    const struct av_key *key = connection->tcp->key;
    const struct av_tcp_seal *seal = connection->seal;
    if (av_greeting_is_plain(seal->opening, seal->fill))
        av_report_keyless_peer(&connection->from);
    else if (!av_report_foreign_prefix(key, &connection->from, seal->opening, seal->fill))
        return false;
    uint8_t refusal[AV_GREETING_BYTES] = {0};
    av_prefix_write(key, AV_SEALED_REFUSAL, refusal);
    if (!connection->was_dialled)
        (void)av_tcp_send_opening(connection, refusal, sizeof refusal);
    return true;
}

int av_tcp_read_sealed_greeting(struct av_tcp_connection *connection)
{
    struct av_tcp_seal *seal = connection->seal;
    const bool has_keys = seal->session.id != 0;
    const size_t wanted = has_keys ? SEALED_GREETING_BYTES : AV_HANDSHAKE_BYTES;
    const long got = av_recv(connection->fd, &seal->opening[seal->fill], wanted - seal->fill);
    if (got <= 0)
        return got == -EAGAIN ? -EAGAIN : -EPIPE;
    seal->fill += (size_t)got;
    if (!has_keys && is_mismatched(connection))
        return -EPIPE;
    if (seal->fill < wanted)
        return -EAGAIN;
    seal->fill = 0;
    if (!has_keys) {
        struct av_handshake heard;
        return av_handshake_read(connection->tcp->key, seal->opening, wanted, &heard) &&
                       heard.is_for_stream &&
                       (connection->was_dialled ? take_answer : take_call)(connection, &heard)
                   ? -EAGAIN
                   : -EPIPE;
    }
    if (av_open_record(&seal->session, seal->opening, wanted) != AV_GREETING_BYTES)
        return -EPIPE;
    memcpy(connection->greeting, &seal->opening[AV_RECORD_HEADER_BYTES], AV_GREETING_BYTES);
    seal->records = calloc(1, sizeof *seal->records);
    return seal->records ? 0 : -ENOMEM;
}

void av_tcp_free_seal(struct av_tcp_seal *seal)
{
    if (!seal)
        return;
    free(seal->records);
    explicit_bzero(seal, sizeof *seal);
    free(seal);
}

long av_tcp_read_records(struct av_tcp_connection *connection, bool *is_drained)
{
    struct av_tcp_records *records = connection->seal->records;
    struct av_peer *peer = connection->path->path.peer;
    const size_t room = sizeof records->in - records->received;
    const long got = av_recv(connection->fd, &records->in[records->received], room);
    if (got <= 0)
        return got;
    *is_drained = (size_t)got < room;
    uint8_t *at = records->in;
    size_t left = records->received + (size_t)got;
    long length;
    while ((length = av_open_record(&connection->seal->session, at, left)) >= 0) {
        if (!av_peer_deliver(peer, at + AV_RECORD_HEADER_BYTES, (size_t)length))
            return -EPROTO;
        at += length + AV_RECORD_OVERHEAD;
        left -= (size_t)length + AV_RECORD_OVERHEAD;
    }
    memmove(records->in, at, left);
    records->received = left;
    return length == -EAGAIN ? got : length;
}

bool av_tcp_has_unwritten_records(const struct av_tcp_seal *seal)
{
    return seal->records && seal->records->written < seal->records->sealed;
}

static int seal_more(struct av_tcp_path *path)
{
    struct av_tcp_seal *seal = path->connection->seal;
    struct av_tcp_records *records = seal->records;
    records->written = records->sealed = 0;
    while (!av_outbox_is_empty(&path->outbox) &&
           sizeof records->out - records->sealed >= RECORD_BYTES) {
        uint8_t *record = &records->out[records->sealed];
        const long length =
            av_outbox_take(&path->outbox, record + AV_RECORD_HEADER_BYTES, AV_LARGEST_RECORD_BODY);
        if (length < 0)
            return (int)length;
        records->sealed += av_seal_record(&seal->session, record, (size_t)length);
    }
    return 0;
}

int av_tcp_write_records(struct av_tcp_path *path)
{
    const struct av_tcp_connection *connection = path->connection;
    struct av_tcp_records *records = connection->seal->records;
    while (av_tcp_has_output(path)) {
        const int error = records->written == records->sealed ? seal_more(path) : 0;
        if (error)
            return error;
        const long written = av_send(connection->fd, &records->out[records->written],
                                     records->sealed - records->written);
        if (written < 0)
            return (int)written;
        records->written += (size_t)written;
    }
    return 0;
}
