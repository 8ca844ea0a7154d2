#include "seal/recording.h"

#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/ip_icmp.h>
#include <sys/socket.h>
#include <unistd.h>

/* Offsets in a frame of IPv4 with no options. */
enum {
    IP_AT = ETH_HLEN,
    IP_LENGTH_AT = IP_AT + 2,
    PROTOCOL_AT = IP_AT + 9,
    ADDRESSES_AT = IP_AT + 12,
    DESTINATION_AT = IP_AT + 16,
    PORTS_AT = IP_AT + 20,
    UDP_CHECKSUM_AT = PORTS_AT + 6,
    UDP_PAYLOAD_AT = PORTS_AT + 8,
    TCP_OFFSET_AT = PORTS_AT + 12,
    TCP_CHECKSUM_AT = PORTS_AT + 16,
};

struct recording end_recording(struct test_side *side)
{
    struct recording recording;
    recording.count = test_link_recording(side->link, &recording.frames);
    return recording;
}

bool recording_has(struct recording recording, const void *bytes, size_t length)
{
    for (size_t i = 0; i < recording.count; i++)
        if (memmem(recording.frames[i].bytes, recording.frames[i].length, bytes, length))
            return true;
    return false;
}

static uint16_t word_at(const struct test_frame *frame, size_t at)
{
    return (uint16_t)(frame->bytes[at] << 8 | frame->bytes[at + 1]);
}

static size_t end_of(const struct test_frame *frame)
{
    return IP_AT + (size_t)word_at(frame, IP_LENGTH_AT);
}

bool is_tcp(const struct test_frame *frame)
{
    return frame->bytes[PROTOCOL_AT] == IPPROTO_TCP;
}

uint16_t destination_port(const struct test_frame *frame)
{
    return word_at(frame, PORTS_AT + 2);
}

const uint8_t *payload_of(const struct test_frame *frame)
{
    return &frame->bytes[is_tcp(frame) ? PORTS_AT + (frame->bytes[TCP_OFFSET_AT] >> 4) * 4
                                       : UDP_PAYLOAD_AT];
}

size_t payload_length(const struct test_frame *frame)
{
    if (!is_tcp(frame) && frame->bytes[PROTOCOL_AT] != IPPROTO_UDP)
        return 0;
    return end_of(frame) - (size_t)(payload_of(frame) - frame->bytes);
}

struct test_frame with_last_bit_flipped(const struct test_frame *frame)
{
    struct test_frame changed = *frame;
    changed.bytes[end_of(frame) - 1] ^= 1;
    return changed;
}

struct test_frame reflected(const struct test_frame *frame)
{
    static const size_t pairs[][2] = {{ADDRESSES_AT, 4}, {PORTS_AT, 2}};
    struct test_frame back = *frame;
    for (size_t i = 0; i < TEST_COUNT(pairs); i++) {
        const size_t at = pairs[i][0];
        const size_t size = pairs[i][1];
        memcpy(&back.bytes[at], &frame->bytes[at + size], size);
        memcpy(&back.bytes[at + size], &frame->bytes[at], size);
    }
    return back;
}

static void put_checksum(uint8_t *place, uint32_t sum, const uint8_t *bytes, size_t length)
{
    memset(place, 0, 2);
    for (size_t at = 0; at < length; at++)
        sum += (uint32_t)bytes[at] << (at % 2 ? 0 : 8);
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    const uint16_t checksum = htons(sum == UINT16_MAX ? UINT16_MAX : (uint16_t)~sum);
    memcpy(place, &checksum, sizeof checksum);
}

static void send_to(int protocol, const uint8_t *address, const uint8_t *bytes, size_t length)
{
    struct sockaddr_in to = {.sin_family = AF_INET};
    memcpy(&to.sin_addr, address, sizeof to.sin_addr);
    const int fd = CHECK_SYS(socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, protocol));
    struct ip_mreqn way = {.imr_ifindex = (int)if_nametoindex("eth0")};
    CHECK_SYS(setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &way, sizeof way));
    CHECK_SYS(sendto(fd, bytes, length, 0, (const struct sockaddr *)&to, sizeof to));
    close(fd);
}

void send_frame(struct test_frame frame)
{
    const size_t end = end_of(&frame);
    put_checksum(&frame.bytes[is_tcp(&frame) ? TCP_CHECKSUM_AT : UDP_CHECKSUM_AT],
                 frame.bytes[PROTOCOL_AT] + (uint32_t)(end - PORTS_AT), &frame.bytes[ADDRESSES_AT],
                 end - ADDRESSES_AT);
    send_to(IPPROTO_RAW, &frame.bytes[DESTINATION_AT], &frame.bytes[IP_AT], end - IP_AT);
}

void send_unreachable(const struct test_frame *frame, uint8_t code)
{
    enum {
        HEADER_BYTES = 8,
        QUOTED_BYTES = UDP_PAYLOAD_AT - IP_AT + 32,
        MTU = 576
    };
    uint8_t message[HEADER_BYTES + QUOTED_BYTES] = {ICMP_DEST_UNREACH, code, [6] = MTU >> 8,
                                                    MTU & 0xff};
    memcpy(&message[HEADER_BYTES], &frame->bytes[IP_AT], QUOTED_BYTES);
    put_checksum(&message[2], 0, message, sizeof message);
    send_to(IPPROTO_ICMP, &frame->bytes[ADDRESSES_AT], message, sizeof message);
}
