/* The XRC table and the counters, with other processes writing anything into them. */
#include "rig.h"
#include "rings.h"

#include "core/counter_store.h"
#include "verbs/backends.h"

#include <sys/shm.h>

enum {
    MOST_STEPS = 16,
    LABEL_BYTES = 16,
};

static uint8_t *counters;
static size_t counter_bytes;

void *__real_shmat(int id, const void *address, int flags);
void *__wrap_shmat(int id, const void *address, int flags);
void *__wrap_shmat(int id, const void *address, int flags)
{
    struct shmid_ds segment;
    EXPECT(shmctl(id, IPC_STAT, &segment) == 0);
    counter_bytes = segment.shm_segsz;
    return counters = __real_shmat(id, address, flags);
}

/* The labels come first, one for each place of 256 bytes. Near ours, all are taken. */
static void spoil_counters(void)
{
    const uint8_t *own = (const uint8_t *)av_counters_claim(&rig.self);
    const size_t labels_bytes = counter_bytes / (256 + LABEL_BYTES) * LABEL_BYTES;
    EXPECT(own >= counters + labels_bytes && own < counters + counter_bytes);
    const size_t first = (size_t)(own - counters - labels_bytes) / 256 * LABEL_BYTES;
    const size_t length = AV_MIN(labels_bytes - first, 40 * LABEL_BYTES);
    memset(counters + first, input_byte(), length);
    input_spoil(counters + first, length);
    own = (const uint8_t *)av_counters_claim(&rig.self);
    EXPECT(own >= counters + labels_bytes && own < counters + counter_bytes);
    (void)av_counters_sum(&rig.self.address);
    memset(counters, 0, labels_bytes);
    target_reached("counters");
}

static void change(struct av_qp *handle)
{
    static const unsigned masks[IBV_QPS_ERR + 1] = {
        [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
        [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
    };
    struct ibv_qp_attr attr = rig.qps[ROLE_RC]->attr;
    attr.qp_state = (input_rarely() ? input_byte() : handle->state + 1) % COUNT_OF(masks);
    if (av_xrc_change_target(handle, &attr, IBV_QP_STATE | masks[attr.qp_state]) == 0 &&
        attr.qp_state == IBV_QPS_RTR)
        target_reached("XRC target connected");
}

static void look(struct av_qp *handle)
{
    struct ibv_qp_attr attr;
    struct ibv_qp_init_attr init;
    struct av_qp *second;
    av_qp_look(handle, &attr, &init);
    EXPECT(attr.qp_state <= IBV_QPS_ERR);
    if (av_xrc_open_target(rig.xrcd, handle->verbs.qp_num, NULL, &second) == 0)
        EXPECT(av_qp_destroy(second) == 0);
}

void play_tables(void)
{
    struct av_qp *handle;
    static const struct av_settings sharing = {.progress = AV_PROGRESS_SHARED};
    rig_open(&av_backend_shm, (struct rig_plan){.settings = &sharing, .is_one_host = true});
    EXPECT(av_xrc_open_target(rig.xrcd, 0, NULL, &handle) == 0);
    if (input_either())
        spoil_counters();
    uint8_t *table = (uint8_t *)rig.xrcd->table.file;
    for (unsigned step = 0; step < MOST_STEPS && input_has_more(); step++) {
        const uint8_t choice = input_byte();
        if (choice == UINT8_MAX)
            input_spoil(table, (size_t)((uint8_t *)rig.xrc_target - table));
        else if (choice % 4 == 2)
            input_spoil(handle->xrc.target, sizeof *handle->xrc.target);
        else
            (choice % 4 == 3 ? look : change)(handle);
    }
    EXPECT(av_qp_destroy(handle) == 0);
    rig_close();
}
