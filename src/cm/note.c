#include "cm/note.h"

#include "cm/agent.h"
#include "core/limits.h"
#include "core/numbers.h"
#include "core/system.h"

#include <netinet/tcp.h>
#include <stdio.h>

enum {
    VERSION = 1,
    /* The highest slots but the last, which multicast has. Lanes fill the slots from below. */
    DOOR_SLOTS = 2047,
    FIRST_DOOR_SLOT = AV_SLOTS - 1 - DOOR_SLOTS,
    /* Shares no factor with DOOR_SLOTS. */
    DOOR_STRIDE = 257,
    /* The most that TCP allows. An idle connection should outlast a break in the network. */
    KEEPALIVES = 127,
    LONGEST_KEEPALIVE_SECONDS = 32767,
};

static const uint8_t magic[4] = {'A', 'V', 'C', 'M'};

struct wire_note {
    uint8_t magic[4];
    __be16 version;
    uint8_t kind, choice;
    __be64 token;
    struct av_address address;
    __be16 space, port;
    __be32 qp_number;
    struct av_address gid;
    __be16 lid;
    uint8_t reserved[6];
};

_Static_assert(sizeof(struct wire_note) == AV_CM_NOTE_BYTES, "a note has no padding");

void av_cm_note_write(const struct av_cm_note *note, uint8_t bytes[AV_CM_NOTE_BYTES])
{
    struct wire_note wire = {
        .version = htobe16(VERSION),
        .kind = (uint8_t)note->kind,
        .choice = note->choice,
        .token = htobe64(note->token),
        .address = note->name.address,
        .space = htobe16(note->name.space),
        .port = htobe16(note->name.port),
        .qp_number = htobe32(note->sender.qp_number),
        .gid = note->sender.gid,
        .lid = htobe16(note->sender.lid),
    };
    memcpy(wire.magic, magic, sizeof magic);
    memcpy(bytes, &wire, sizeof wire);
}

bool av_cm_note_read(struct av_cm_note *note, const uint8_t *bytes, long length)
{
    static bool has_warned;
    struct wire_note wire;
    if (length != sizeof wire || memcmp(bytes, magic, sizeof magic) != 0)
        return false;
    memcpy(&wire, bytes, sizeof wire);
    if (be16toh(wire.version) != VERSION) {
        if (!has_warned)
            av_warn("a peer has version %u of rdma_cm's lookup, and we have %u; "
                    "use one release on all hosts",
                    be16toh(wire.version), VERSION);
        has_warned = true;
        return false;
    }
    *note = (struct av_cm_note){
        .kind = wire.kind,
        .choice = wire.choice,
        .token = be64toh(wire.token),
        .name = {.family = (sa_family_t)av_address_family(&wire.address),
                 .space = be16toh(wire.space),
                 .port = be16toh(wire.port),
                 .address = wire.address},
        .sender = {wire.gid, be32toh(wire.qp_number), be16toh(wire.lid)},
    };
    return wire.choice < AV_CM_DOOR_CHOICES;
}

bool av_cm_note_is_plain(const uint8_t *bytes, size_t length)
{
    return length == AV_CM_NOTE_BYTES && memcmp(bytes, magic, sizeof magic) == 0;
}

uint16_t av_cm_door_port(const struct av_cm_name *name, unsigned choice)
{
    const uint32_t place = (uint32_t)av_cm_service_id(name) + choice * DOOR_STRIDE;
    return (uint16_t)(av_cm_agent()->node->settings.port_base + (uint32_t)FIRST_DOOR_SLOT +
                      place % DOOR_SLOTS);
}

socklen_t av_cm_door_name(struct sockaddr_un *name, uint16_t port)
{
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    const int length =
        snprintf(name->sun_path + 1, sizeof name->sun_path - 1, "anyverbs/cm/door/%u", port);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

void av_cm_end_abruptly(int fd)
{
    const struct linger at_once = {.l_onoff = 1};
    (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

void av_cm_keep_checking(int fd)
{
    const av_time patience = av_cm_agent()->manager.patience;
    const int seconds =
        (int)AV_MIN((patience + AV_SECOND - 1) / AV_SECOND, (av_time)LONGEST_KEEPALIVE_SECONDS);
    (void)av_set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
    (void)av_set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, seconds);
    (void)av_set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVES);
    (void)av_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}
