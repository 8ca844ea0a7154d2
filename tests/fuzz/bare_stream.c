/* A backend that is nothing but the fuzzer. */
#include "peer.h"
#include "pieces.h"

#include "capture/capture.h"
#include "capture/file.h"
#include "core/note.h"

#include <stdlib.h>

enum {
    ROOM_BYTES = 256 * 1024
};

static const struct av_settings capturing = {
    .capture_file = "/dev/null", .capture_snap_bytes = 2048, .capture_limit_bytes = UINT64_MAX};
static bool can_capture;
static size_t room_left;

static int open_transport(const struct av_transport_config *config, struct av_transport **opened,
                          struct av_reason *why)
{
    (void)why;
    static struct av_transport transport;
    transport = (struct av_transport){.config = *config, .fd = -1};
    *opened = &transport;
    return 0;
}

static void close_transport(struct av_transport *transport)
{
    (void)transport;
}

static bool receive(struct av_transport *transport, unsigned events, av_time now)
{
    (void)transport, (void)events, (void)now;
    return false;
}

static struct av_path *open_path(const struct av_path *base)
{
    struct av_path *path = malloc(sizeof *path);
    EXPECT(path);
    *path = *base;
    path->best_fragment_bytes = path->largest_fragment_bytes = 16 * 1024;
    return path;
}

static void close_path(struct av_path *path)
{
    free(path);
}

static void connect_path(struct av_path *path, av_time now)
{
    (void)now;
    if (path->peer->path != path)
        av_path_opened(path);
}

/* Whatever the peer says, we answer with valid pieces, and with no byte that it may not see. */
static bool queue(struct av_path *path, const uint8_t *header, uint32_t header_length,
                  const struct av_payload *payload)
{
    (void)path;
    struct av_piece piece;
    if (room_left == 0)
        return false;
    room_left -= AV_MIN(room_left, 1024 + payload->length);
    EXPECT(memory_may_leave(payload->bytes, payload->length));
    if (header_length >= AV_PIECE_BASE_BYTES)
        EXPECT(av_piece_header_length(header) > 0 && av_piece_decode(header, &piece));
    return true;
}

static void flush(struct av_path *path, av_time now)
{
    (void)path, (void)now;
}

static void revoke_nothing(struct av_path *path, const void *owner)
{
    (void)path, (void)owner;
}

static bool settle(struct av_path *path, av_time now)
{
    (void)path, (void)now;
    return true;
}

static const struct av_backend backend = {
    .name = "fuzzer",
    .open = open_transport,
    .close = close_transport,
    .receive = receive,
    .open_path = open_path,
    .close_path = close_path,
    .connect = connect_path,
    .queue = queue,
    .flush = flush,
    .revoke = revoke_nothing,
    .settle = settle,
};

static void break_stream(struct av_path *path)
{
    peer_start();
    av_path_broke(path, input_below(AV_BREAK_PEER_REPLACED + 1));
}

/* From memory of just that size, so that reading past it is caught. */
static bool deliver(struct av_peer *peer, size_t (*speak)(uint8_t *, size_t), size_t room)
{
    static uint8_t bytes[3 * LONGEST_MESSAGE];
    const size_t padding = input_rarely() ? input_below(20) : 0;
    memset(bytes, 0, padding);
    const size_t length = padding + speak(bytes + padding, AV_MIN(room, sizeof bytes - padding));
    uint8_t *copy = malloc(length + !length);
    EXPECT(copy);
    memcpy(copy, bytes, length);
    const bool makes_sense = av_peer_deliver(peer, copy, length);
    free(copy);
    return makes_sense;
}

/* As the kernel does. */
static void land(struct av_peer *peer)
{
    struct iovec spans[AV_MAX_LANDING_SPANS];
    const unsigned count = av_peer_landing(peer, spans);
    if (count > 0 && input_rarely()) {
        av_peer_landing_faulted(peer);
        return;
    }
    size_t landed = 0;
    for (unsigned i = 0; i < count; i++) {
        const size_t length = peer_skip_payload((uint32_t)spans[i].iov_len);
        memset(spans[i].iov_base, PEER_FILLING, length);
        landed += length;
    }
    if (landed > 0) {
        av_peer_landed(peer, landed);
        target_reached("landing");
    }
}

/* From the peer's home or one of two other places, about any of them, mostly with one token. */
static void send_note(void)
{
    struct av_location places[] = {rig.peer, rig.peer, rig.peer, rig.self};
    places[1].port += 2;
    places[2].port += 4;
    const struct av_note note = {.kind = (uint8_t)input_near(1 + input_below(AV_NOTE_MOVED)),
                                 .seconds = (uint32_t)input_near(1),
                                 .token = input_near(7),
                                 .location = ONE_OF(places),
                                 .pause = (uint16_t)input_near(rig.endpoint.pauses)};
    const struct av_piece piece = av_note_piece(&note);
    uint8_t header[AV_PIECE_MAX_HEADER_BYTES];
    struct av_path *path = av_transport_admit(rig.transport, &places[input_below(3)]);
    if (!path)
        return;
    connect_path(path, rig.endpoint.now);
    if (!av_peer_deliver(path->peer, header, av_piece_encode(&piece, header)))
        break_stream(path);
    if (rig.qps[ROLE_RC]->peer && rig.qps[ROLE_RC]->peer->absence.is_holder)
        target_reached("held peer");
}

/* The rig's own pause, which it calls off again. */
static void leave_or_return(void)
{
    if (rig.endpoint.presence == AV_PRESENT)
        av_absence_leave(&rig.endpoint, 1);
    else
        av_absence_return(&rig.endpoint, 0);
}

static bool disturb(struct av_peer *peer)
{
    switch (input_below(5)) {
    case 0:
        return av_peer_omit(peer, (uint32_t)input_near(peer_skip_payload(UINT32_MAX)));
    case 1:
        room_left = 1024 * input_below(4);
        return true;
    case 2:
        room_left = ROOM_BYTES;
        av_peer_has_room(peer);
        return true;
    case 3: /* Any process of the domain can write there. */
        input_spoil(rig.xrc_target, offsetof(struct av_xrc_target, attr));
        return true;
    default:
        return false;
    }
}

static void speak(uint8_t choice)
{
    struct av_path *path = av_transport_admit(rig.transport, &rig.peer);
    EXPECT(path);
    connect_path(path, rig.endpoint.now);
    bool makes_sense;
    if (choice >= INPUT_RARE_FROM) {
        makes_sense = disturb(path->peer);
    } else if (choice % 8 == 0) {
        makes_sense = deliver(path->peer, peer_speak_header, SIZE_MAX);
        if (makes_sense && input_either())
            land(path->peer);
    } else {
        makes_sense =
            deliver(path->peer, peer_speak, choice % 8 == 1 ? 1U + input_byte() : SIZE_MAX);
    }
    if (!makes_sense)
        break_stream(path);
    if (choice & 8)
        rig_progress(AV_MICROSECOND);
}

/* A capture reads the stream too. Without libpcap there is none. */
void prepare_bare_stream(void)
{
    struct av_reason why;
    av_process_lock();
    can_capture = av_capture_prepare(&why) == 0 && av_capture_file_open(&capturing, &why) == 0;
    av_process_unlock();
}

void play_bare_stream(void)
{
    struct av_settings settings = {0};
    if (input_below(4) == 3 && can_capture)
        settings = capturing;
    settings.fragment_order = input_below(AV_ORDER_FORWARD + 1);
    const bool has_notes = input_below(4) == 3;
    room_left = ROOM_BYTES;
    rig_open(&backend, (struct rig_plan){.settings = &settings});
    peer_start();
    while (input_has_more()) {
        const uint8_t choice = input_byte();
        if (choice % 8 >= 6)
            program_act();
        else if (has_notes && choice % 8 == 5)
            send_note();
        else if (has_notes && choice % 32 == 4)
            leave_or_return();
        else
            speak(choice);
    }
    rig_close();
}
