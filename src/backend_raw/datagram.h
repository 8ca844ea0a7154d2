/* Ethernet, IPv4 and UDP headers around a link's frames. No I/O. */
#ifndef AV_BACKEND_RAW_DATAGRAM_H
#define AV_BACKEND_RAW_DATAGRAM_H

#include "core/backend.h"

enum {
    AV_IP_HEADER_BYTES = 20,
    AV_UDP_HEADER_BYTES = 8,
    AV_IP_OFFSET = ETH_HLEN,
    AV_UDP_OFFSET = AV_IP_OFFSET + AV_IP_HEADER_BYTES,
    AV_UDP_CHECKSUM_OFFSET = 6,
    AV_DATAGRAM_HEADER_BYTES = AV_UDP_OFFSET + AV_UDP_HEADER_BYTES,
};

struct av_datagram_template {
    uint8_t bytes[AV_DATAGRAM_HEADER_BYTES];
    uint32_t ip_sum;
    uint32_t pseudo_header_sum;
};

void av_datagram_prepare(struct av_datagram_template *template, const struct av_location *from,
                         const uint8_t from_mac[ETH_ALEN], const struct av_location *to,
                         const uint8_t to_mac[ETH_ALEN]);

/* Leaves the UDP checksum begun, for the kernel or the card to finish. */
void av_datagram_stamp(const struct av_datagram_template *template, uint32_t payload_length,
                       uint8_t header[AV_DATAGRAM_HEADER_BYTES]);
/* Finishes it. The payload follows the header. */
void av_datagram_finish_checksum(uint8_t *datagram, uint32_t payload_length);

/* Checks the headers of a datagram that was `wire_length` bytes long, and says whose it is. */
bool av_datagram_parse(const uint8_t header[AV_DATAGRAM_HEADER_BYTES], size_t wire_length,
                       struct av_location *from, uint32_t *payload_length);
/* For a parsed datagram that is all there. */
bool av_datagram_checksum_is_right(const uint8_t *datagram, uint32_t payload_length);

#endif
