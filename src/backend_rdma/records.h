/* What we know of the system's objects, which have no room for it. Records are found by their
 * objects' addresses. They are used again but never freed, so one that is found late does no harm.
 */
#ifndef AV_BACKEND_RDMA_RECORDS_H
#define AV_BACKEND_RDMA_RECORDS_H

#include "backend_rdma/index.h"
#include "core/list.h"

/* The first member of each kind of record. */
struct av_record {
    struct av_list in_pool;
    const void *object;
    const struct av_record *owner; /* its context's */
    /* The system is destroying the object, and may give its address to another at any moment. */
    bool is_leaving;
};

/* The records of one kind, under av_index_lock. */
struct av_pool {
    struct av_index index;
    size_t record_bytes;
    struct av_list used, spare;
    /* Runs under no lock once the object is gone. May be NULL. */
    void (*finish)(struct av_record *record);
};

#define AV_POOL(name, type, finish_record)                                  \
    {                                                                       \
        .record_bytes = sizeof(type), .used = {&(name).used, &(name).used}, \
        .spare = {&(name).spare, &(name).spare}, .finish = (finish_record)  \
    }

static inline void *av_record_find(const struct av_pool *pool, const void *object)
{
    return av_index_find(&pool->index, (uintptr_t)object);
}

/* For a new object: whether the system has made it by another call of ours, which has noted it. */
bool av_record_exists(struct av_pool *pool, const void *object);
/* Past its first member, the record is zeroed or as it was left. NULL for lack of memory. */
void *av_record_add(struct av_pool *pool, const void *object, const struct av_record *owner);

/* The system's call that destroys an object goes between these. A record may be NULL. Settling
 * keeps errno. */
struct av_record *av_record_claim(struct av_pool *pool, const void *object);
void av_record_settle(struct av_pool *pool, struct av_record *record, bool is_gone);

/* The same for all that a context has left. `claimed` need not be initialised. */
void av_records_claim(struct av_pool *pool, const struct av_record *owner, struct av_list *claimed);
void av_records_settle(struct av_pool *pool, struct av_list *claimed, bool are_gone);

#endif
