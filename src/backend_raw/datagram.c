#include "backend_raw/datagram.h"

#include "core/numbers.h"

#include <netinet/ip.h>
#include <netinet/udp.h>

enum {
    IP_LENGTH_AT = AV_IP_OFFSET + offsetof(struct iphdr, tot_len),
    IP_CHECKSUM_AT = AV_IP_OFFSET + offsetof(struct iphdr, check),
    IP_ADDRESSES_AT = AV_IP_OFFSET + offsetof(struct iphdr, saddr),
    UDP_LENGTH_AT = AV_UDP_OFFSET + offsetof(struct udphdr, len),
    UDP_CHECKSUM_AT = AV_UDP_OFFSET + AV_UDP_CHECKSUM_OFFSET,
    ALL_ONES = 0xffff,
};

/* The Internet checksum's sum is the same in either byte order, so words stay as they lie. */
static uint16_t fold(uint64_t sum)
{
    while (sum > ALL_ONES)
        sum = (sum & ALL_ONES) + (sum >> 16);
    return (uint16_t)sum;
}

static uint16_t sum_of(const uint8_t *bytes, size_t length)
{
    uint64_t sum = 0;
    uint64_t carries = 0;
    uint64_t word;
    for (; length >= sizeof word; bytes += sizeof word, length -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        carries += __builtin_add_overflow(sum, word, &sum);
    }
    word = 0;
    memcpy(&word, bytes, length);
    carries += __builtin_add_overflow(sum, word, &sum);
    return fold((sum & UINT32_MAX) + (sum >> 32) + carries);
}

static void put_word(uint8_t *at, __be16 word)
{
    memcpy(at, &word, sizeof word);
}

static uint32_t pseudo_header_sum(const uint8_t *header)
{
    return (uint32_t)sum_of(&header[IP_ADDRESSES_AT], 2 * sizeof(__be32)) + htons(IPPROTO_UDP);
}

void av_datagram_prepare(struct av_datagram_template *template, const struct av_location *from,
                         const uint8_t from_mac[ETH_ALEN], const struct av_location *to,
                         const uint8_t to_mac[ETH_ALEN])
{
    struct ether_header ethernet = {.ether_type = htons(ETHERTYPE_IP)};
    const struct iphdr ip = {
        .version = IPVERSION,
        .ihl = AV_IP_HEADER_BYTES / 4,
        .frag_off = htons(IP_DF),
        .ttl = IPDEFTTL,
        .protocol = IPPROTO_UDP,
        .saddr = av_address_ipv4(&from->address),
        .daddr = av_address_ipv4(&to->address),
    };
    const struct udphdr udp = {.source = htons(from->port), .dest = htons(to->port)};
    memcpy(ethernet.ether_dhost, to_mac, ETH_ALEN);
    memcpy(ethernet.ether_shost, from_mac, ETH_ALEN);
    memcpy(template->bytes, &ethernet, sizeof ethernet);
    memcpy(&template->bytes[AV_IP_OFFSET], &ip, sizeof ip);
    memcpy(&template->bytes[AV_UDP_OFFSET], &udp, sizeof udp);
    template->ip_sum = sum_of(&template->bytes[AV_IP_OFFSET], sizeof ip);
    template->pseudo_header_sum = pseudo_header_sum(template->bytes);
}

void av_datagram_stamp(const struct av_datagram_template *template, uint32_t payload_length,
                       uint8_t header[AV_DATAGRAM_HEADER_BYTES])
{
    const __be16 udp_length = htons((uint16_t)(AV_UDP_HEADER_BYTES + payload_length));
    const __be16 ip_length =
        htons((uint16_t)(AV_IP_HEADER_BYTES + AV_UDP_HEADER_BYTES + payload_length));
    memcpy(header, template->bytes, AV_DATAGRAM_HEADER_BYTES);
    put_word(&header[IP_LENGTH_AT], ip_length);
    put_word(&header[IP_CHECKSUM_AT], (__be16)~fold(template->ip_sum + ip_length));
    put_word(&header[UDP_LENGTH_AT], udp_length);
    put_word(&header[UDP_CHECKSUM_AT], fold(template->pseudo_header_sum + udp_length));
}

void av_datagram_finish_checksum(uint8_t *datagram, uint32_t payload_length)
{
    const __be16 checksum =
        (__be16)~sum_of(&datagram[AV_UDP_OFFSET], AV_UDP_HEADER_BYTES + payload_length);
    put_word(&datagram[UDP_CHECKSUM_AT], checksum ? checksum : ALL_ONES);
}

bool av_datagram_parse(const uint8_t header[AV_DATAGRAM_HEADER_BYTES], size_t wire_length,
                       struct av_location *from, uint32_t *payload_length)
{
    struct iphdr ip;
    struct udphdr udp;
    if (wire_length < AV_DATAGRAM_HEADER_BYTES)
        return false;
    memcpy(&ip, &header[AV_IP_OFFSET], sizeof ip);
    memcpy(&udp, &header[AV_UDP_OFFSET], sizeof udp);
    const uint32_t udp_length = ntohs(udp.len);
    if (ip.version != IPVERSION || ip.ihl != AV_IP_HEADER_BYTES / 4 || ip.protocol != IPPROTO_UDP ||
        (ip.frag_off & htons(IP_MF | IP_OFFMASK)) ||
        sum_of(&header[AV_IP_OFFSET], sizeof ip) != ALL_ONES || udp_length < sizeof udp ||
        ntohs(ip.tot_len) != sizeof ip + udp_length || udp_length > wire_length - AV_UDP_OFFSET)
        return false;
    *from = (struct av_location){av_address_from_ipv4(ip.saddr), ntohs(udp.source)};
    *payload_length = udp_length - AV_UDP_HEADER_BYTES;
    return true;
}

/* We always send a checksum, so zero gets no pass as "none". */
bool av_datagram_checksum_is_right(const uint8_t *datagram, uint32_t payload_length)
{
    const uint32_t udp_length = AV_UDP_HEADER_BYTES + payload_length;
    return fold(pseudo_header_sum(datagram) + htons((uint16_t)udp_length) +
                sum_of(&datagram[AV_UDP_OFFSET], udp_length)) == ALL_ONES;
}
