/* A user's verbs program: opens the device, sends between two QPs, and checks every byte.
 * An argument repeats all of it that many times. */
#include "user_program.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LARGEST = 300000
};

enum waiting {
    SLEEP,
    POLL
};

struct side {
    struct ibv_comp_channel *channel;
    struct ibv_cq *cq;
    struct ibv_qp *qp;
    struct ibv_mr *mr;
    uint8_t *bytes;
};

static struct side open_side(struct ibv_pd *pd)
{
    /* Left unset, so that valgrind notices if it is not told of what arrives. */
    struct side side = {.bytes = malloc(LARGEST), .channel = ibv_create_comp_channel(pd->context)};
    REQUIRE(side.bytes && side.channel);
    side.mr = ibv_reg_mr(pd, side.bytes, LARGEST, IBV_ACCESS_LOCAL_WRITE);
    side.cq = ibv_create_cq(pd->context, 2, NULL, side.channel, 0);
    REQUIRE(side.mr && side.cq);
    struct ibv_qp_init_attr init = {
        .send_cq = side.cq,
        .recv_cq = side.cq,
        .cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
        .sq_sig_all = 1,
    };
    side.qp = ibv_create_qp(pd, &init);
    REQUIRE(side.qp);
    return side;
}

static void close_side(const struct side *side)
{
    REQUIRE(ibv_destroy_qp(side->qp) == 0);
    REQUIRE(ibv_destroy_cq(side->cq) == 0);
    REQUIRE(ibv_destroy_comp_channel(side->channel) == 0);
    REQUIRE(ibv_dereg_mr(side->mr) == 0);
    free(side->bytes);
}

/* While the caller sleeps, the library's own threads move the bytes. */
static void await_completion(const struct side *side, enum waiting waiting)
{
    if (waiting == SLEEP) {
        struct ibv_cq *cq = NULL;
        void *context = NULL;
        REQUIRE(ibv_get_cq_event(side->channel, &cq, &context) == 0);
        ibv_ack_cq_events(cq, 1);
    }
    struct ibv_wc wc;
    int found = ibv_poll_cq(side->cq, 1, &wc);
    while (found == 0 && waiting == POLL) {
        sched_yield(); /* valgrind runs one thread at a time */
        found = ibv_poll_cq(side->cq, 1, &wc);
    }
    REQUIRE(found == 1 && wc.status == IBV_WC_SUCCESS);
}

static uint8_t pattern(uint32_t length, uint32_t offset)
{
    return (uint8_t)((length + offset) % 251);
}

static void transfer(const struct side *from, const struct side *to, uint32_t length,
                     enum waiting waiting)
{
    for (uint32_t i = 0; i < length; i++)
        from->bytes[i] = pattern(length, i);

    struct ibv_sge source = {(uintptr_t)from->bytes, length, from->mr->lkey};
    struct ibv_sge target = {(uintptr_t)to->bytes, length, to->mr->lkey};
    struct ibv_send_wr send = {.sg_list = &source, .num_sge = 1, .opcode = IBV_WR_SEND};
    struct ibv_recv_wr receive = {.sg_list = &target, .num_sge = 1};
    struct ibv_send_wr *bad_send = NULL;
    struct ibv_recv_wr *bad_receive = NULL;
    if (waiting == SLEEP)
        REQUIRE(ibv_req_notify_cq(from->cq, 0) == 0 && ibv_req_notify_cq(to->cq, 0) == 0);
    REQUIRE(ibv_post_recv(to->qp, &receive, &bad_receive) == 0);
    REQUIRE(ibv_post_send(from->qp, &send, &bad_send) == 0);

    await_completion(to, waiting);
    for (uint32_t i = 0; i < length; i++)
        REQUIRE(to->bytes[i] == pattern(length, i));
    await_completion(from, waiting);
}

static void use_device(struct ibv_device *device)
{
    struct ibv_context *context = ibv_open_device(device);
    REQUIRE(context);
    struct ibv_port_attr port;
    REQUIRE(ibv_query_port(context, PORT, &port) == 0);
    struct ibv_pd *pd = ibv_alloc_pd(context);
    REQUIRE(pd);

    const struct side a = open_side(pd);
    const struct side b = open_side(pd);
    connect_qp(a.qp, port.lid, b.qp->qp_num);
    connect_qp(b.qp, port.lid, a.qp->qp_num);
    for (uint32_t length = 3; length <= LARGEST; length *= 10) {
        transfer(&a, &b, length, SLEEP);
        transfer(&b, &a, length - 1, POLL);
    }
    printf("moved data on %s, LID %u\n", ibv_get_device_name(device), port.lid);

    close_side(&a);
    close_side(&b);
    REQUIRE(ibv_dealloc_pd(pd) == 0);
    REQUIRE(ibv_close_device(context) == 0);
}

int main(int argc, char **argv)
{
    for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1; rounds > 0; rounds--) {
        struct ibv_device **devices = ibv_get_device_list(NULL);
        REQUIRE(devices && devices[0]);
        use_device(devices[0]);
        ibv_free_device_list(devices);
    }
    return EXIT_SUCCESS;
}
