/* Connecting QPs by way of a channel. */
#ifndef BENCH_MEASURE_CONNECTING_H
#define BENCH_MEASURE_CONNECTING_H

#include "measure/rdma_api.h"

void send_rdma_address(int channel, const struct rdma_address *address);
struct rdma_address receive_rdma_address(const struct worker *worker, int channel);
/* Sends `own`, and returns the peer's. */
struct rdma_address swap_rdma_addresses(const struct worker *worker, int channel,
                                        const struct rdma_address *own);

/* Creates the QPs from `first` on, while the peer does the same, and connects them. */
void connect_qps(const struct rdma_api *api, int channel, const struct rdma_address *peer,
                 const struct qp_shape *shape, uint32_t first, uint32_t count);

#endif
