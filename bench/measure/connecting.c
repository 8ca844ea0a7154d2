#include "measure/connecting.h"

#include "control/channel.h"

enum {
    MAX_QP_NUMBER = (1 << 24) - 1,
    /* Both ends send before they receive, so this many numbers must fit a socket's buffer. */
    QPS_AT_A_TIME = 256,
};

void send_rdma_address(int channel, const struct rdma_address *address)
{
    send_bytes(channel, address->gid, GID_SIZE);
    send_number(channel, address->lid);
    send_number(channel, address->rkey);
    send_number(channel, address->out);
    send_number(channel, address->in);
}

struct rdma_address receive_rdma_address(const struct worker *worker, int channel)
{
    struct rdma_address address;
    receive_bytes(channel, address.gid, GID_SIZE);
    address.lid = (uint16_t)receive_number(channel, UINT16_MAX);
    address.rkey = (uint32_t)receive_number(channel, UINT32_MAX);
    address.out = receive_number(channel, UINT64_MAX);
    address.in = receive_number(channel, UINT64_MAX);
    require_peer(worker, address.gid, "GID");
    return address;
}

struct rdma_address swap_rdma_addresses(const struct worker *worker, int channel,
                                        const struct rdma_address *own)
{
    send_rdma_address(channel, own);
    return receive_rdma_address(worker, channel);
}

void connect_qps(const struct rdma_api *api, int channel, const struct rdma_address *peer,
                 const struct qp_shape *shape, uint32_t first, uint32_t count)
{
    for (uint32_t done = 0; done < count; done += QPS_AT_A_TIME) {
        uint64_t numbers[QPS_AT_A_TIME];
        const uint32_t part = LESSER(count - done, QPS_AT_A_TIME);
        for (uint32_t i = 0; i < part; i++)
            numbers[i] = api->create_qp(shape);
        send_numbers(channel, numbers, part);
        receive_numbers(channel, numbers, part);
        for (uint32_t i = 0; i < part; i++) {
            if (numbers[i] > MAX_QP_NUMBER)
                fail_case("the peer sent a QP number of more than 24 bits");
            api->connect(first + done + i, peer, (uint32_t)numbers[i]);
        }
    }
}
