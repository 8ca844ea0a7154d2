/* What the tests' programs share that link the system's libibverbs, as a user's do. */
#ifndef TEST_CLI_USER_PROGRAM_H
#define TEST_CLI_USER_PROGRAM_H

#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                     \
    do {                                                       \
        if (!(condition)) {                                    \
            fprintf(stderr, "%d: %s\n", __LINE__, #condition); \
            exit(EXIT_FAILURE);                                \
        }                                                      \
    } while (0)

enum {
    PORT = 1
};

static inline void connect_qp(struct ibv_qp *qp, uint16_t lid, uint32_t peer)
{
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT,
        .port_num = PORT,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = peer,
        .ah_attr = {.dlid = lid, .port_num = PORT},
        .min_rnr_timer = 12,
        .timeout = 20,
        .retry_cnt = 7,
        .rnr_retry = 7,
    };
    REQUIRE(ibv_modify_qp(qp, &attr,
                          IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) ==
            0);
    attr.qp_state = IBV_QPS_RTR;
    REQUIRE(ibv_modify_qp(qp, &attr,
                          IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                              IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) ==
            0);
    attr.qp_state = IBV_QPS_RTS;
    REQUIRE(ibv_modify_qp(qp, &attr,
                          IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                              IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC) == 0);
}

#endif
