#include "core/address.h"

#include <arpa/inet.h>

struct av_address_text av_address_format(const struct av_address *address)
{
    struct av_address_text result = {{0}};
    if (av_address_is_ipv4(address))
        inet_ntop(AF_INET, &address->bytes[AV_IPV4_OFFSET], result.text, sizeof result.text);
    else
        inet_ntop(AF_INET6, address->bytes, result.text, sizeof result.text);
    return result;
}

struct sockaddr_in av_address_socket(const struct av_address *address, uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET,
        .sin_port = htons(port),
        .sin_addr.s_addr = av_address_ipv4(address),
    };
}
