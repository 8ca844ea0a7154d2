/* Registered memory, and its keys. All but the first need the lock. */
#ifndef AV_CHECK_REGIONS_H
#define AV_CHECK_REGIONS_H

#include "check/records.h"

/* Memory that the program gives up. */
struct av_release {
    uint64_t first;
    uint64_t last;
    uint64_t serial;    /* the newest before the call; later ranges may be other memory's */
    bool is_heap_block; /* its neighbours stay */
    uintptr_t caller;   /* the code that gives it up */
};

bool av_any_region_is_watched(void);

/* Starts, or starts anew, from the record's address, length and iova. */
void av_region_begin(struct av_region_record *region, const struct ibv_mr *mr);
/* Reports a request that is still open on it. */
void av_region_check_unused(const struct av_region_record *region);
/* Stops watching its memory. Its keys are known until it is forgotten. */
void av_region_end(struct av_region_record *region);
void av_region_forget(struct av_region_record *region);

/* Reports a stale lkey. NULL unless the entry lies in the host's memory, in a live region. */
struct av_region_record *av_region_holding(const struct av_object *user, const struct ibv_sge *sge);
/* Reports the rkey if it was that of a region of ours, at this address, and the peer is ours. */
void av_region_check_rkey(const struct av_qp_record *qp, uint32_t rkey, uint64_t address);

bool av_regions_overlap(uint64_t first, uint64_t last);
void av_regions_check_release(const struct av_release *release);

#endif
