#include "link_peer.h"

#include "core/greeting.h"
#include "peer.h"

/* A datagram that has been overtaken. */
static uint8_t late[LONGEST_DATAGRAM];
static size_t late_length;
static uint32_t session, next_sequence;

void link_peer_start(void)
{
    late_length = session = next_sequence = 0;
    peer_start();
}

static size_t put_header(const struct av_frame *frame, uint8_t *bytes)
{
    struct av_frame sent = *frame;
    uint32_t *const numbers[] = {&sent.session, &sent.sequence, &sent.ack};
    const uint8_t choice = input_byte();
    if (choice >= 0xf8)
        *numbers[choice % 3] = (uint32_t)input_instead_of(*numbers[choice % 3]);
    av_frame_encode(&sent, bytes);
    if (choice >= INPUT_RARE_FROM && choice < 0xf4)
        input_spoil(bytes, AV_FRAME_HEADER_BYTES);
    return AV_FRAME_HEADER_BYTES + (size_t)frame->length;
}

static size_t hello(const struct av_link *link, uint8_t *bytes)
{
    static const uint32_t sizes[] = {1472, 1472, AV_SMALLEST_FRAME_BYTES, 600, 8972};
    const struct av_transport_config self = {.identity = {.id = 1 + input_rarely(), .epoch = 1},
                                             .port = rig.peer.port};
    const struct av_frame frame = {
        .kind = AV_FRAME_HELLO,
        .flags = input_either() ? AV_FRAME_ANSWER : 0,
        .window = UINT8_MAX,
        .length = AV_GREETING_BYTES + 4,
        .sequence = 7,
        .ack = link && !input_rarely() ? link->offered_token : 0,
    };
    uint8_t *body = bytes + AV_FRAME_HEADER_BYTES;
    av_greeting_encode(&self, body);
    av_put32(body + AV_GREETING_BYTES, (uint32_t)input_near(ONE_OF(sizes)));
    (void)input_garble(body, frame.length);
    return put_header(&frame, bytes);
}

static struct av_frame frame_for(const struct av_link *link, uint8_t kind)
{
    const struct av_link_sender *sender = &link->sender;
    const uint8_t choice = input_byte();
    const uint32_t open = sender->unsent - sender->oldest;
    return (struct av_frame){
        .kind = kind,
        .flags = choice & (AV_FRAME_ANSWER | AV_FRAME_WHOLE | AV_FRAME_DUPLICATE),
        .window = choice & 4 ? input_byte() : UINT8_MAX,
        .session = link->session,
        .ack = sender->oldest + open * (choice % 4U) / 3,
    };
}

static size_t status(const struct av_link *link, uint8_t *bytes)
{
    struct av_frame frame = frame_for(link, input_rarely() ? AV_FRAME_PROBE : AV_FRAME_STATUS);
    frame.sequence = input_either() ? link->sender.next_sending - 1 : 0;
    frame.length = (uint16_t)input_below(8);
    input_bytes(bytes + AV_FRAME_HEADER_BYTES, frame.length);
    return put_header(&frame, bytes);
}

/* The rest of a payload, withdrawn. */
static size_t withdrawal(const struct av_link *link, uint8_t *bytes)
{
    struct av_frame frame = frame_for(link, AV_FRAME_DATA);
    uint8_t *body = bytes + AV_FRAME_HEADER_BYTES;
    const size_t length = 4 + peer_speak_header(body + 4, SIZE_MAX);
    av_put32(body, (uint32_t)input_near(peer_skip_payload(UINT32_MAX)));
    frame.flags |= AV_FRAME_VOID;
    frame.sequence = next_sequence++;
    frame.length = (uint16_t)length;
    return put_header(&frame, bytes);
}

static size_t train(const struct av_link *link, uint8_t *bytes)
{
    struct av_frame frame = frame_for(link, AV_FRAME_DATA);
    frame.length = (uint16_t)peer_speak(bytes + AV_FRAME_HEADER_BYTES,
                                        (1 + input_below(link->batch_frames)) * link->body_bytes);
    frame.sequence = next_sequence;
    next_sequence += (frame.length + link->body_bytes - 1) / link->body_bytes;
    return put_header(&frame, bytes);
}

/* A network card may have left one out, or joined one that doesn't belong. */
static size_t batch(const struct av_link *link, uint8_t *bytes)
{
    struct av_frame frame = frame_for(link, AV_FRAME_DATA);
    const uint8_t flags = frame.flags;
    const uint32_t count = link->batch_frames - input_below(link->batch_frames);
    const uint32_t odd_one = input_below(2 * (size_t)AV_BATCH_FRAMES);
    size_t length = 0;
    for (uint32_t i = 0; i < count; i++) {
        frame.length =
            (uint16_t)peer_speak(bytes + length + AV_FRAME_HEADER_BYTES, link->body_bytes);
        const bool is_last = i + 1 == count || frame.length < link->body_bytes;
        frame.flags = is_last ? flags : flags | AV_FRAME_MORE;
        frame.sequence = next_sequence++;
        av_frame_encode(&frame, bytes + length);
        if (i == 0 || i == odd_one)
            put_header(&frame, bytes + length);
        length += AV_FRAME_HEADER_BYTES + (size_t)frame.length;
        if (is_last)
            break;
    }
    return length;
}

size_t link_peer_datagram(uint8_t bytes[LONGEST_DATAGRAM])
{
    static size_t (*const usual[])(const struct av_link *, uint8_t *) = {batch, train, status,
                                                                         batch};
    struct av_path *path = rig_path();
    const struct av_link *link = path ? av_link_of(path) : NULL;
    const uint8_t choice = input_byte();
    if (!link || !link->is_established || choice == UINT8_MAX)
        return hello(link, bytes);
    if (link->session != session) {
        link_peer_start();
        session = link->session;
    }
    if (choice >= INPUT_RARE_FROM && choice < 0xf4)
        return withdrawal(link, bytes);
    if (choice >= 0xf4 && choice < 0xf8)
        return input_below(batch(link, bytes));
    if (choice % 16 == 14 && late_length > 0)
        return memcpy(bytes, late, late_length), late_length;
    if (choice % 16 == 15 && !av_is_before(link->receiver.expected, next_sequence))
        late_length = batch(link, late);
    else if (choice % 16 == 13)
        next_sequence = link->receiver.expected;
    return usual[choice % COUNT_OF(usual)](link, bytes);
}
