/* "Port unreachable": the nearest thing to word that a peer's process has ended. */
#include "backend_roce/roce.h"
#include "core/management.h"
#include "core/system.h"

#include <linux/errqueue.h>

enum {
    REFUSALS_PER_CALL = 64,
    MANAGEMENT_PACKET_BYTES = AV_ROCE_BASE_BYTES + 8 + AV_MANAGEMENT_BYTES + AV_ROCE_CRC_BYTES,
};

static bool is_refusal(struct msghdr *message)
{
    for (struct cmsghdr *control = CMSG_FIRSTHDR(message); control;
         control = CMSG_NXTHDR(message, control)) {
        struct sock_extended_err error;
        if (control->cmsg_type == IP_RECVERR || control->cmsg_type == IPV6_RECVERR) {
            memcpy(&error, CMSG_DATA(control), sizeof error);
            return error.ee_errno == ECONNREFUSED;
        }
    }
    return false;
}

static void take_refusal(struct av_roce *roce, const union av_socket_name *to, const uint8_t *quote,
                         uint32_t length, av_time now)
{
    const struct av_location host = {av_address_of_name(&to->any), AV_ROCE_PORT};
    struct av_path *base = av_transport_find(&roce->transport, &host);
    if (!base)
        return;
    struct av_roce_path *path = AV_CONTAINER(base, struct av_roce_path, path);
    const uint16_t port = av_port_of_name(to);
    path->refusals[port % AV_ROCE_REFUSALS_KEPT].at = now;
    path->refusals[port % AV_ROCE_REFUSALS_KEPT].port = port;

    struct av_piece piece;
    const uint8_t *payload = av_roce_decode(quote, length, &piece);
    if (payload)
        av_roce_publish(roce, &host, true, &piece, payload);
}

void av_roce_read_refusals(struct av_roce *roce, av_time now)
{
    for (unsigned i = 0; i < REFUSALS_PER_CALL; i++) {
        union av_socket_name to = {0};
        _Alignas(struct cmsghdr)
            uint8_t control[CMSG_SPACE(sizeof(struct sock_extended_err) + sizeof to) +
                            3 * CMSG_SPACE(sizeof(int))];
        uint8_t quote[MANAGEMENT_PACKET_BYTES];
        struct msghdr message = {.msg_name = &to,
                                 .msg_namelen = sizeof to,
                                 .msg_iov = &(struct iovec){quote, sizeof quote},
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof control};
        const long quoted = av_recvmsg(roce->own_fd, &message, MSG_ERRQUEUE);
        if (quoted < 0)
            return;
        if (is_refusal(&message))
            take_refusal(roce, &to, quote, (uint32_t)quoted, now);
    }
}

bool av_roce_is_gone(const struct av_path *path, uint32_t qp_number, av_time since)
{
    const struct av_roce_path *own = (const struct av_roce_path *)path;
    const bool is_local =
        av_address_equal(&path->location.address, &path->transport->config.host->address);
    const uint16_t port = is_local ? av_roce_port_of(path->transport, qp_number) : AV_ROCE_PORT;
    if (av_inject_port_is_down())
        return true;
    return own->refusals[port % AV_ROCE_REFUSALS_KEPT].port == port &&
           own->refusals[port % AV_ROCE_REFUSALS_KEPT].at >= since;
}
