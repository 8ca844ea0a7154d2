#include "cm_messages.h"

#include "target.h"

#include <infiniband/verbs.h>

enum {
    PEER_QP_NUMBER = 0x4321,
    MAD_HEADER_BYTES = 24,
};

struct av_cm_place cm_peer_place(uint32_t qp_number)
{
    return (struct av_cm_place){av_address_from_ipv4(htonl(INADDR_LOOPBACK + 1)), qp_number, 2};
}

/* What has been read once is written and read again with no change. */
static void expect_round_trip(const uint8_t *bytes, size_t length)
{
    struct av_mad mad;
    uint8_t first[AV_MAD_BYTES];
    uint8_t second[AV_MAD_BYTES];
    if (!av_mad_read(&mad, bytes, length))
        return;
    av_mad_write(&mad, first);
    EXPECT(av_mad_read(&mad, first, sizeof first));
    av_mad_write(&mad, second);
    EXPECT(memcmp(first, second, sizeof first) == 0);
}

static size_t write_message(const struct av_mad *mad, uint8_t bytes[AV_MAD_BYTES])
{
    av_mad_write(mad, bytes);
    if (input_rarely())
        input_spoil(bytes + MAD_HEADER_BYTES, 64);
    const size_t length = input_garble(bytes, AV_MAD_BYTES);
    if (input_rarely())
        expect_round_trip(bytes, length);
    return length;
}

size_t cm_message_for(const struct av_cm_connection *connection, uint8_t bytes[AV_MAD_BYTES])
{
    static const enum av_mad_kind awaited[AV_CM_CLOSED + 1] = {
        [AV_CM_REQ_SENT] = AV_MAD_REP,     [AV_CM_REP_SENT] = AV_MAD_RTU,
        [AV_CM_REP_RECEIVED] = AV_MAD_REP, [AV_CM_ESTABLISHED] = AV_MAD_DREQ,
        [AV_CM_DREQ_SENT] = AV_MAD_DREP,   [AV_CM_TIMEWAIT] = AV_MAD_DREQ,
    };
    static const uint32_t statuses[] = {AV_SIDR_SUCCESS, AV_SIDR_SUCCESS, AV_SIDR_UNSUPPORTED,
                                        AV_REJ_CONSUMER, AV_REJ_INVALID_SERVICE_ID};
    struct av_mad mad = {
        .kind = connection->is_datagram ? AV_MAD_SIDR_REP : awaited[connection->state],
        .transaction = connection->transaction,
        .service_id = connection->service_id,
        .local_id = connection->remote_id ? connection->remote_id : 1,
        .remote_id = connection->local_id,
        .subject = connection->is_passive ? AV_MAD_ABOUT_REP : AV_MAD_ABOUT_REQ,
        .status = ONE_OF(statuses),
        .service_timeout = (uint32_t)input_near(AV_CM_SERVICE_TIMEOUT),
    };
    if (input_below(4) == 3)
        mad.kind = input_below(AV_MAD_KINDS);
    mad.qp_number = mad.kind == AV_MAD_DREQ ? connection->terms.local_qp : PEER_QP_NUMBER;
    return write_message(&mad, bytes);
}

size_t cm_request_for(const struct av_cm_name *listener, uint8_t bytes[AV_MAD_BYTES])
{
    const bool is_datagram = listener->space == RDMA_PS_UDP || listener->space == RDMA_PS_IPOIB;
    struct av_cm_name source = {.family = AF_INET, .port = 1, .address = cm_peer_place(0).gid};
    struct av_cm_name destination = *listener;
    struct av_mad mad = {
        .kind = is_datagram != input_rarely() ? AV_MAD_SIDR_REQ : AV_MAD_REQ,
        .service_id = av_cm_service_id(listener),
        .local_id = (uint32_t)input_number(2),
        .qp_number = PEER_QP_NUMBER,
        .transport = (uint32_t)input_near(AV_TRANSPORT_RC),
        .extended_transport = AV_EXTENDED_TRANSPORT_XRC,
        .path = {.mtu = (uint32_t)input_near(IBV_MTU_1024), .ack_timeout = input_byte()},
    };
    if (listener->family == AF_INET6)
        source = destination;
    av_cm_ip_header_write(mad.private_data, &source, &destination);
    (void)input_garble(mad.private_data, AV_CM_IP_HEADER_BYTES);
    return write_message(&mad, bytes);
}
