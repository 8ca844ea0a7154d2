/* Senders that never stop, and a receiver that counts what arrives from each. All of them sleep
 * while they wait, since there are more of them than cores. */
#include "base/statistics.h"
#include "control/channel.h"
#include "control/team.h"
#include "measure/bare.h"
#include "measure/connecting.h"
#include "measure/measures.h"

#include <poll.h>

enum {
    WINDOW = 64, /* messages */
    RECEIVE_DEPTH = 8 * WINDOW,
    COMMON_SEED = 1, /* every sender's messages land in one buffer */
};

static const struct qp_shape shape = {WINDOW, RECEIVE_DEPTH, 0};

struct inflow {
    const struct payload *payload;
    unsigned senders;
    struct pollfd sockets[MAX_TEAM_SIZE];
    uint64_t bytes[MAX_TEAM_SIZE];
    void (*receive_until)(struct inflow *inflow, uint64_t deadline);
};

static noreturn void send_by_verbs(const struct worker *worker, const struct payload *payload)
{
    const struct rdma_address own = verbs_api.open(payload, 1);
    const struct rdma_address peer = swap_rdma_addresses(worker, worker->channel, &own);
    connect_qps(&verbs_api, worker->channel, &peer, &shape, 0, 1);
    start_together(worker);
    struct completion completions[POLL_BATCH];
    for (size_t room = WINDOW;; room = verbs_await(completions, UINT64_MAX)) {
        for (size_t i = 0; i < room; i++)
            verbs_api.post_send(0, OP_SEND, true);
    }
}

static noreturn void send_by_tcp(const struct worker *worker, const struct payload *payload)
{
    const int fd = connect_tcp(worker, worker->channel, false);
    start_together(worker);
    for (size_t offset = 0;; offset %= payload->size)
        offset += bytes_moved(send(fd, payload->out + offset, payload->size - offset, MSG_NOSIGNAL),
                              "send");
}

static void receive_by_verbs(struct inflow *inflow, uint64_t deadline)
{
    while (now() < deadline) {
        struct completion completions[POLL_BATCH];
        const size_t count = verbs_await(completions, deadline);
        for (size_t i = 0; i < count; i++) {
            inflow->bytes[completions[i].qp] += inflow->payload->size;
            verbs_api.post_receive(completions[i].qp);
        }
    }
}

static void receive_by_tcp(struct inflow *inflow, uint64_t deadline)
{
    const struct payload *payload = inflow->payload;
    for (uint64_t time = now(); time < deadline; time = now()) {
        const struct timespec limit = as_timespec(deadline - time);
        ppoll(inflow->sockets, inflow->senders, &limit, NULL);
        for (unsigned i = 0; i < inflow->senders; i++) {
            const size_t offset = inflow->bytes[i] % payload->size;
            if (inflow->sockets[i].revents)
                inflow->bytes[i] += bare_tcp.get(inflow->sockets[i].fd, payload->in + offset,
                                                 payload->size - offset, false);
        }
    }
}

static void accept_qps(const struct worker *worker, struct inflow *inflow)
{
    const struct rdma_address own = verbs_api.open(inflow->payload, inflow->senders);
    for (unsigned qp = 0; qp < inflow->senders; qp++) {
        const int channel = worker->channels[qp + 1];
        const struct rdma_address peer = swap_rdma_addresses(worker, channel, &own);
        connect_qps(&verbs_api, channel, &peer, &shape, qp, 1);
        for (unsigned i = 0; i < RECEIVE_DEPTH; i++)
            verbs_api.post_receive(qp);
    }
    inflow->receive_until = receive_by_verbs;
}

static void accept_sockets(const struct worker *worker, struct inflow *inflow)
{
    for (unsigned i = 0; i < inflow->senders; i++)
        inflow->sockets[i] = (struct pollfd){
            .fd = connect_tcp(worker, worker->channels[i + 1], true), .events = POLLIN};
    inflow->receive_until = receive_by_tcp;
}

static void receive_and_report(const struct worker *worker, const struct payload *payload)
{
    struct inflow inflow = {.payload = payload, .senders = worker->team_size - 1};
    if (uses_device(&worker->job))
        accept_qps(worker, &inflow);
    else
        accept_sockets(worker, &inflow);

    /* No warm-up: what it left waiting behind a lost frame would be counted as if sent in time. */
    const uint64_t start = start_together(worker);
    inflow.receive_until(&inflow, start + worker->job.duration_ms * MILLISECOND);
    const double seconds = in_units(now() - start, SECOND);

    double shares[MAX_TEAM_SIZE];
    double total = 0;
    for (unsigned i = 0; i < inflow.senders; i++) {
        shares[i] = (double)inflow.bytes[i];
        total += shares[i];
        if (inflow.bytes[i] >= payload->size)
            payload_verify(payload, payload->size, COMMON_SEED);
    }
    report(GOODPUT, total / seconds / MIB);
    if (inflow.senders > 1)
        report(FAIRNESS, fairness_index(shares, inflow.senders));
}

void measure_inflow(struct worker *worker)
{
    const struct payload payload = payload_create(worker->job.size, COMMON_SEED);
    if (is_leader(worker))
        receive_and_report(worker, &payload);
    else if (uses_device(&worker->job))
        send_by_verbs(worker, &payload);
    else
        send_by_tcp(worker, &payload);
}
