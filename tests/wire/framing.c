/* What the frames look like to the network. */
#include "wire/tracing.h"

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <string.h>

/* The Internet checksum's sum, which is all ones over intact data. */
static uint32_t add_up(uint32_t sum, const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        sum += i % 2 ? bytes[i] : bytes[i] << 8;
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    return sum;
}

static void expect_udp_datagram(const struct test_frame *frame, const char *source)
{
    const uint8_t *packet = frame->bytes + ETH_HLEN;
    struct iphdr ip;
    struct udphdr udp;
    memcpy(&ip, packet, sizeof ip);
    memcpy(&udp, packet + sizeof ip, sizeof udp);
    CHECK_EQ(frame->bytes[0] & 1, 0); /* not a broadcast */
    CHECK(ip.version == 4 && ip.ihl == 5 && ip.protocol == IPPROTO_UDP && ip.ttl > 1);
    CHECK_EQ(ip.saddr, inet_addr(source));
    CHECK_EQ(ntohs(ip.tot_len), frame->length - ETH_HLEN);
    CHECK_EQ(ntohs(ip.frag_off) & (IP_MF | IP_OFFMASK), 0);
    CHECK_EQ(add_up(0, packet, sizeof ip), 0xffff);

    uint16_t length = ntohs(udp.len);
    CHECK_EQ(length, ntohs(ip.tot_len) - sizeof ip);
    uint32_t pseudo_header =
        add_up(IPPROTO_UDP + length, packet + offsetof(struct iphdr, saddr), 2 * sizeof ip.saddr);
    CHECK_EQ(add_up(pseudo_header, packet + sizeof ip, length), 0xffff);
}

/* Anything else, such as the IP stack's complaint about a closed port, fails it too. */
static void every_frame_is_a_routable_udp_datagram(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    if (side->is_requester)
        test_link_record(side->link, TEST_REQUESTER);
    for (size_t kind = 0; kind < TEST_DATA_OPCODES; kind++)
        for (size_t length = 1; length < 200000; length *= 7)
            test_transfer(end, test_data_opcodes[kind], 1, length);
    if (side->is_responder)
        return;
    const struct test_frame *frames;
    size_t count = test_link_recording(side->link, &frames);
    CHECK_GE(count, 300);
    for (size_t i = 0; i < count; i++) {
        test_note("frame %zu, of %u bytes", i, frames[i].length);
        expect_udp_datagram(&frames[i], side->address);
    }
}

static void small_requests_posted_together_share_frames(struct test_side *side)
{
    enum {
        CHAIN = 60,
        LENGTH = 8
    };
    struct test_end *end = trace_connect(side, CHAIN * LENGTH);
    if (side->is_requester) {
        struct test_request chain[CHAIN];
        test_fill(end->memory.bytes, CHAIN * LENGTH, 1);
        for (size_t i = 0; i < CHAIN; i++) {
            test_prepare(&chain[i], end, IBV_WR_RDMA_WRITE, i, i * LENGTH, LENGTH);
            chain[i].wr.next = i + 1 < CHAIN ? &chain[i + 1].wr : NULL;
        }
        test_link_record(side->link, TEST_REQUESTER);
        test_submit(end, chain);
        for (size_t i = 0; i < CHAIN; i++)
            test_expect_done(end, IBV_WR_RDMA_WRITE, i, LENGTH);
        CHECK_LE(test_link_counts(side->link, TEST_REQUESTER).frames, CHAIN / 3);
    }
    test_barrier(side);
    test_verify(end->memory.bytes, CHAIN * LENGTH, 1);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(every_frame_is_a_routable_udp_datagram, TEST_RELAY | TEST_ON_FRAMES),
    TEST_SCENARIO(small_requests_posted_together_share_frames, TEST_RELAY | TEST_ON_FRAMES),
};

TEST_MAIN(scenarios)
