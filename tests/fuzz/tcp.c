/* The tcp backend, with a peer that calls, answers and hangs up as it likes. */
#include "keys.h"
#include "peer.h"
#include "pieces.h"

#include "backend_tcp/tcp.h"
#include "core/system.h"
#include "verbs/backends.h"

#include <netinet/tcp.h>

enum {
    CALLS = 3,
    MOST_CALLS = 16,
};

static int listener;
static int calls[CALLS]; /* the newest first */
static unsigned call_count;
static struct av_session session; /* of the newest */

static void add_call(int fd)
{
    av_close(&calls[CALLS - 1]);
    memmove(&calls[1], calls, (CALLS - 1) * sizeof *calls);
    calls[0] = fd;
    (void)av_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    session.id = 0;
    peer_start();
}

/* In two parts, with a look by the rig between them. */
static void send_slowly(const uint8_t *bytes, size_t length)
{
    const size_t first = input_below(length);
    (void)av_send(calls[0], bytes, first);
    rig_progress(AV_MICROSECOND);
    (void)av_send(calls[0], bytes + first, length - first);
    rig_progress(AV_MICROSECOND);
}

/* The rig's end of the newest call, or NULL. */
static const struct av_tcp_seal *rigs_seal(bool has_dialled)
{
    struct av_tcp *tcp = AV_CONTAINER(rig.transport, struct av_tcp, transport);
    struct av_list *list = has_dialled ? &tcp->connections : &tcp->anonymous;
    return av_list_is_empty(list)
               ? NULL
               : AV_CONTAINER(list->previous, struct av_tcp_connection, in_transport)->seal;
}

static void shake_hands(bool has_dialled)
{
    uint8_t bytes[AV_HANDSHAKE_BYTES];
    rig_progress(AV_MICROSECOND);
    const struct av_tcp_seal *seal = rigs_seal(has_dialled);
    send_slowly(bytes, keys_handshake(&rig.peer, &rig.self,
                                      seal && has_dialled ? &seal->offer : NULL, true, bytes));
    seal = rigs_seal(has_dialled);
    if (seal && seal->session.id != 0)
        session = keys_mirror(&seal->session);
}

/* The body is in its place in a record. Returns what is to be sent. */
static struct iovec wrap(uint8_t *record, size_t length)
{
    if (session.id == 0)
        return (struct iovec){record + AV_RECORD_HEADER_BYTES, length};
    return (struct iovec){record, input_garble(record, av_seal_record(&session, record, length))};
}

static void greet(bool has_dialled)
{
    if ((rig.node.key != NULL) != (input_byte() == UINT8_MAX))
        shake_hands(has_dialled);
    struct av_transport_config self = {.identity = {.id = 1 + input_rarely(), .epoch = 1},
                                       .port = rig.peer.port};
    if (input_rarely())
        self.identity = rig.transport->config.identity;
    uint8_t record[AV_GREETING_BYTES + AV_RECORD_OVERHEAD];
    uint8_t *body = record + AV_RECORD_HEADER_BYTES;
    av_greeting_encode(&self, body);
    const struct iovec sent = wrap(record, input_garble(body, AV_GREETING_BYTES));
    send_slowly(sent.iov_base, sent.iov_len);
    if (rig.transport->open_paths > 0)
        target_reached(has_dialled ? "tcp call answered" : "tcp call taken");
}

static void call(void)
{
    const int answered = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (answered >= 0) {
        add_call(answered);
        greet(true);
    } else if (call_count++ < MOST_CALLS) {
        const union av_socket_name to = rig_name_of(&rig.self);
        add_call(rig_peer_socket(SOCK_STREAM, false));
        (void)connect(calls[0], &to.any, sizeof to);
        greet(false);
    }
}

static void speak(uint8_t choice)
{
    static uint8_t bytes[LONGEST_MESSAGE + AV_RECORD_OVERHEAD];
    const size_t most = session.id != 0 ? AV_LARGEST_RECORD_BODY + input_rarely() : LONGEST_MESSAGE;
    const struct iovec sent = wrap(bytes, peer_speak(bytes + AV_RECORD_HEADER_BYTES,
                                                     choice % 8 == 0 ? 1U + input_byte() : most));
    const int fd = calls[input_rarely() ? input_below(CALLS) : 0];
    if (choice % 8 == 1)
        send_slowly(sent.iov_base, sent.iov_len);
    else
        (void)av_send(fd, sent.iov_base, sent.iov_len);
    rig_progress(AV_MICROSECOND);
    if (session.id != 0 && rig.qps[ROLE_RC]->responder.is_established)
        target_reached("sealed tcp");
    if (choice & 8)
        (void)recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);
}

void play_tcp(void)
{
    rig_open(&av_backend_tcp, (struct rig_plan){.key = keys_choose()});
    listener = rig_peer_socket(SOCK_STREAM, true);
    EXPECT(listen(listener, CALLS) == 0);
    memset(calls, -1, sizeof calls);
    call_count = session.id = 0;
    peer_start();
    while (input_has_more()) {
        const uint8_t choice = input_byte();
        if (choice >= 0xfc)
            av_close(&calls[input_below(CALLS)]);
        else if (choice % 8 >= 6)
            program_act();
        else if (choice >= INPUT_RARE_FROM || rig.transport->open_paths == 0)
            call();
        else
            speak(choice);
    }
    av_close(&listener);
    for (unsigned i = 0; i < CALLS; i++)
        av_close(&calls[i]);
    rig_close();
}
