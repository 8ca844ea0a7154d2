/* Ping-pong and streaming on the device, through either API. The active QPs take turns. */
#include "control/channel.h"
#include "measure/carrier.h"
#include "measure/connecting.h"
#include "measure/idle_qps.h"

enum {
    SEND_DEPTH = 128,
    RECEIVE_DEPTH = 512,
    /* Bounds the time that a stream takes to drain. */
    MAX_BYTES_IN_FLIGHT = 8 * MIB,
    /* A stream signals only the last request of each batch. */
    BATCHES_IN_FLIGHT = 4,
};

static struct {
    const struct worker *worker;
    const struct payload *payload;
    const struct rdma_api *api;
    enum operation operation;
    uint32_t turn;
    uint64_t signalled;
    uint64_t completed;
    uint64_t arrived;
    uint64_t taken;
} end;

static void open_end(const struct worker *worker, const struct payload *payload)
{
    const struct job *job = &worker->job;
    end.worker = worker;
    end.payload = payload;
    end.api = job->transport == VIA_VAPI ? &vapi_api : &verbs_api;
    end.operation = job->operation;

    const uint32_t qp_count = job->idle_qps + job->active_qps;
    const struct rdma_address own = end.api->open(payload, qp_count);
    const struct rdma_address peer = swap_rdma_addresses(worker, worker->channel, &own);
    if (job->idle_qps > 0)
        connect_idle_qps(worker, &peer);
    const struct qp_shape shape = {SEND_DEPTH, RECEIVE_DEPTH, INLINE_SIZE};
    connect_qps(end.api, worker->channel, &peer, &shape, job->idle_qps, job->active_qps);
    for (uint32_t qp = job->idle_qps; qp < qp_count && end.operation == OP_SEND; qp++) {
        for (unsigned i = 0; i < RECEIVE_DEPTH; i++)
            end.api->post_receive(qp);
    }
    report_threads_and_descriptors();
}

static bool take_completions(void)
{
    struct completion completions[POLL_BATCH];
    const size_t count = end.api->poll(completions);
    for (size_t i = 0; i < count; i++) {
        if (completions[i].is_receive) {
            end.arrived++;
            end.api->post_receive(completions[i].qp);
        } else {
            end.completed++;
        }
    }
    return count > 0;
}

static bool poll_until(const uint64_t *counter, uint64_t target)
{
    for (struct spin spin = {0}; *counter < target;) {
        if (take_completions())
            spin = (struct spin){0};
        else if (!keep_spinning(end.worker, &spin))
            return false;
    }
    return true;
}

/* Waits until at most `limit` signalled requests are open. */
static bool drain_to(uint64_t limit)
{
    return end.signalled <= limit || poll_until(&end.completed, end.signalled - limit);
}

static void post_batch(uint32_t count)
{
    const struct job *job = &end.worker->job;
    for (uint32_t i = 1; i <= count; i++)
        end.api->post_send(job->idle_qps + end.turn, end.operation, i == count);
    end.signalled++;
    if (++end.turn == job->active_qps)
        end.turn = 0;
}

/* Never 0, which the buffer starts with. */
static uint8_t mark_of(uint64_t message)
{
    return (uint8_t)(message | 0x80);
}

/* As in perftest, a WRITE or READ waits for its completion, and a SEND doesn't. */
static bool send_one(void)
{
    if (end.operation == OP_WRITE)
        payload_set_mark(end.payload, mark_of(end.signalled));
    post_batch(1);
    return drain_to(end.operation == OP_SEND ? SEND_DEPTH - 1 : 0);
}

static bool receive_one(void)
{
    if (end.operation == OP_SEND)
        return poll_until(&end.arrived, ++end.taken);
    const uint8_t mark = mark_of(end.taken++);
    for (struct spin spin = {0}; payload_mark(end.payload) != mark;) {
        if (!keep_spinning(end.worker, &spin))
            return false;
    }
    return true;
}

static uint64_t pour(uint64_t deadline)
{
    const uint32_t fitting = MAX_BYTES_IN_FLIGHT / GREATER(end.payload->size, 1);
    const uint32_t window = LESSER(GREATER(fitting, BATCHES_IN_FLIGHT), SEND_DEPTH);
    const uint32_t batch = window / BATCHES_IN_FLIGHT;
    uint64_t sent = 0;
    do {
        post_batch(batch);
        sent += batch;
        drain_to(BATCHES_IN_FLIGHT - 1);
    } while (now() < deadline);
    drain_to(0);
    return sent;
}

/* The target of WRITE and READ makes no call, and sleeps. */
static uint64_t absorb(void)
{
    if (end.operation != OP_SEND)
        return receive_number(end.worker->channel, UINT64_MAX);
    poll_until(&end.arrived, UINT64_MAX);
    const uint64_t sent = receive_number(end.worker->channel, UINT64_MAX);
    end.taken += sent;
    while (end.arrived < end.taken)
        take_completions();
    return sent;
}

const struct carrier rdma_carrier = {open_end, send_one, receive_one, pour, absorb};
