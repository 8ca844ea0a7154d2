/* What the mock libibverbs has, and what it has seen. */
#ifndef TESTS_NATIVE_MOCK_ADAPTER_H
#define TESTS_NATIVE_MOCK_ADAPTER_H

#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdbool.h>

/* The devices are roce0, on the interface eth0, and ib0. */
enum {
    MOCK_IPV4_V2_INDEX = 3,
    MOCK_IB_LID = 77,
    MOCK_STATED_DEPTH = 16384,
    MOCK_SEND_DEPTH = 4096, /* what it really allows */
    MOCK_CQ_ENTRIES = 32767,
    MOCK_SGES = 4,
    MOCK_FIRST_QP = 17, /* on each device */
    MOCK_FIRST_SRQ = 70,
};

struct mock_record {
    int device_references;
    int domains;
    struct ibv_ah_attr address; /* of the latest QP or handle */
    enum ibv_mtu path_mtu;
    unsigned signalled_sends;
};

/* Tests set the fields of these two themselves. */
struct mock_cq {
    struct ibv_cq_ex verbs;
    const struct ibv_wc *pending;
    int pending_count;
    bool repeats; /* polls take nothing away */
    const struct ibv_wc *current;
};

struct mock_qp {
    struct ibv_qp_ex verbs;
    const struct ibv_send_wr *refuses; /* with ENOMEM */
    bool is_busy;                      /* it can't be destroyed */
    bool spoils_requests;              /* as another thread may, once they have completed */
    unsigned builder_calls;
};

/* For the mock's own files. */
void mock_offer_queues(struct verbs_context *context);
void mock_follow_state(struct ibv_qp *qp);

/* NULL until anyverbs has loaded the mock. */
static inline struct mock_record *mock_seen(void)
{
    void *library = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD);
    return library ? dlsym(library, "mock_record") : NULL;
}

#endif
