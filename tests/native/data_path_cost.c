/* Prints what posts and polls cost on the mock, for data_path_cost.sh. It measures, and asserts no
 * time. */
#include "rig.h"

#include <time.h>

enum {
    CALLS = 20000,
    ROUNDS = 501,
};

static struct rig rig;
static struct ibv_qp *connected, *datagram;
static struct ibv_ah *ah;

static double nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void post_on(struct ibv_qp *qp)
{
    struct ibv_sge sge = {.length = 8};
    struct ibv_send_wr wr = {
        .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND, .wr.ud = {ah, 5}};
    struct ibv_send_wr *bad;
    for (int i = 0; i < CALLS; i++)
        ibv_post_send(qp, &wr, &bad);
}

static void post(void)
{
    post_on(connected);
}

static void post_datagram(void)
{
    post_on(datagram);
}

static void build(void)
{
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(connected);
    for (int i = 0; i < CALLS; i++) {
        ibv_wr_start(qp);
        ibv_wr_send(qp);
        ibv_wr_set_sge(qp, 0, 0, 8);
        ibv_wr_complete(qp);
    }
}

static void poll_for(const struct ibv_wc *wc)
{
    struct ibv_wc polled;
    rig_offer(rig.cq, wc, wc != NULL);
    for (int i = 0; i < CALLS; i++)
        ibv_poll_cq(rig.cq, 1, &polled);
    rig_offer(rig.cq, NULL, 0);
}

static void poll_send(void)
{
    poll_for(&(struct ibv_wc){.qp_num = connected->qp_num});
}

static void poll_receive(void)
{
    const struct ibv_wc arrival = rig_arrival(connected, 8);
    poll_for(&arrival);
}

static void poll_nothing(void)
{
    poll_for(NULL);
}

static void measure(const char *name, void (*loop)(void))
{
    double best = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        const double start = nanoseconds();
        loop();
        const double each = (nanoseconds() - start) / CALLS;
        if (each < best)
            best = each;
    }
    printf("%-28s %5.1f ns\n", name, best);
}

int main(void)
{
    rig = rig_open(RIG_ROCE);
    connected = rig_ready_qp(&rig, IBV_QPT_RC, true);
    datagram = rig_ready_qp(&rig, IBV_QPT_UD, false);
    struct ibv_ah_attr address = rig_address("fe80::9", 0);
    ah = ibv_create_ah(rig.pd, &address);
    ((struct mock_cq *)rig.cq)->repeats = true;
    measure("ibv_post_send, RC", post);
    measure("ibv_post_send, UD", post_datagram);
    measure("ibv_wr_*, four calls", build);
    measure("ibv_poll_cq, a send", poll_send);
    measure("ibv_poll_cq, a receive", poll_receive);
    measure("ibv_poll_cq, nothing", poll_nothing);
    return 0;
}
