/* A link's peer where either end has the key. */
#include "keys.h"
#include "link_peer.h"
#include "peer.h"

static size_t handshake(const struct av_link *link, uint8_t *bytes)
{
    const struct av_offer *offer = link && link->seal.offer.is_open ? &link->seal.offer : NULL;
    const struct av_frame frame = {.kind = AV_FRAME_PROBE,
                                   .length =
                                       (uint16_t)keys_handshake(&rig.peer, &rig.self, offer, false,
                                                                bytes + AV_FRAME_HEADER_BYTES)};
    av_frame_encode(&frame, bytes);
    return AV_FRAME_HEADER_BYTES + (size_t)frame.length;
}

static size_t seal_frames(const struct av_link_seal *seal, uint8_t *bytes)
{
    static uint8_t plain[LONGEST_DATAGRAM + AV_FRAME_HEADER_BYTES];
    struct av_session session = keys_mirror(&seal->session);
    session.out.next = input_near(seal->window.end);
    const size_t plain_length = link_peer_datagram(plain);
    size_t length = 0;
    for (size_t at = 0, part; at < plain_length; at += part) {
        part = AV_MIN(plain_length - at,
                      AV_FRAME_HEADER_BYTES + (size_t)av_frame_decode(plain + at).length);
        if (length + part + AV_SEALED_OVERHEAD > LONGEST_DATAGRAM)
            break;
        memcpy(bytes + length + AV_SEALED_HEADER_BYTES, plain + at, part);
        length += av_seal_frame(&session, bytes + length, part);
    }
    return length;
}

size_t link_peer_keyed_datagram(uint8_t bytes[LONGEST_DATAGRAM])
{
    struct av_path *path = rig_path();
    const struct av_link *link = path ? av_link_of(path) : NULL;
    const uint8_t choice = input_byte();
    if (!rig.node.key)
        return choice == UINT8_MAX ? handshake(NULL, bytes) : link_peer_datagram(bytes);
    if (choice == UINT8_MAX)
        return link_peer_datagram(bytes);
    if (!link || link->seal.session.id == 0 || choice >= 0xfc)
        return handshake(link, bytes);
    if (link->receiver.expected > 0)
        target_reached("sealed frames");
    return input_garble(bytes, seal_frames(&link->seal, bytes));
}
