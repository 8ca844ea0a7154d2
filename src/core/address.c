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

struct av_address av_address_of_name(const struct sockaddr *name)
{
    union av_socket_name copy;
    struct av_address address;
    if (name->sa_family == AF_INET) {
        memcpy(&copy.ipv4, name, sizeof copy.ipv4);
        return av_address_from_ipv4(copy.ipv4.sin_addr.s_addr);
    }
    memcpy(&copy.ipv6, name, sizeof copy.ipv6);
    memcpy(address.bytes, &copy.ipv6.sin6_addr, sizeof address.bytes);
    return address;
}
