/* The machine's real devices: those that the kernel drives and the system's libibverbs lists. */
#ifndef AV_BACKEND_RDMA_RDMA_H
#define AV_BACKEND_RDMA_RDMA_H

#include "core/backend.h"

#include <infiniband/verbs.h>

/* It moves no bytes itself, and so has no call but `probe`, which needs no host. */
extern const struct av_backend av_backend_rdma;

/* Whether the environment names this backend: there is then no software device. Takes no lock. */
bool av_rdma_is_selected(void);
/* Whether the environment says auto and names no key, and the kernel has a device. Loads nothing.
 */
bool av_rdma_is_beside_ours(void);
/* Whether the system's libibverbs has, or may come to have, objects in this process. */
bool av_rdma_is_in_use(void);

/* A list of the system's that is not empty. Returns its length, or a negative errno. */
int av_rdma_list_devices(struct ibv_device ***list, struct av_reason *why);

#endif
