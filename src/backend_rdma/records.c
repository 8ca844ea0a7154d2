#include "backend_rdma/records.h"
#include "core/numbers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct av_record *record_at(struct av_list *node)
{
    return AV_CONTAINER(node, struct av_record, in_pool);
}

static void move(struct av_record *record, struct av_list *list)
{
    av_list_remove(&record->in_pool);
    av_list_append(list, &record->in_pool);
}

static struct av_record *find_staying(const struct av_pool *pool, const void *object)
{
    struct av_record *record = av_index_peek(&pool->index, (uintptr_t)object);
    return record && !record->is_leaving ? record : NULL;
}

bool av_record_exists(struct av_pool *pool, const void *object)
{
    av_lock(&av_index_lock);
    const bool exists = find_staying(pool, object);
    av_unlock(&av_index_lock);
    return exists;
}

/* On lines of its own, so that threads with a QP each don't slow one another. */
static struct av_record *find_spare(struct av_pool *pool)
{
    if (!av_list_is_empty(&pool->spare))
        return record_at(pool->spare.next);
    const size_t bytes = (pool->record_bytes + AV_CACHE_LINE - 1) / AV_CACHE_LINE * AV_CACHE_LINE;
    struct av_record *record = aligned_alloc(AV_CACHE_LINE, bytes);
    if (record) {
        memset(record, 0, bytes);
        av_list_init(&record->in_pool);
        av_list_append(&pool->spare, &record->in_pool);
    }
    return record;
}

void *av_record_add(struct av_pool *pool, const void *object, const struct av_record *owner)
{
    av_lock(&av_index_lock);
    struct av_record *record = find_spare(pool);
    const bool is_added = record && av_index_put(&pool->index, (uintptr_t)object, record);
    if (is_added) {
        record->object = object;
        record->owner = owner;
        record->is_leaving = false;
        move(record, &pool->used);
    }
    av_unlock(&av_index_lock);
    return is_added ? record : NULL;
}

struct av_record *av_record_claim(struct av_pool *pool, const void *object)
{
    /* With no record, nothing resets the lock in the child of a fork. */
    if (!pool->index.table)
        return NULL;
    av_lock(&av_index_lock);
    struct av_record *record = find_staying(pool, object);
    if (record)
        record->is_leaving = true;
    av_unlock(&av_index_lock);
    return record;
}

void av_record_settle(struct av_pool *pool, struct av_record *record, bool is_gone)
{
    if (!record)
        return;
    const int saved_errno = errno;
    if (is_gone && pool->finish)
        pool->finish(record);
    av_lock(&av_index_lock);
    if (is_gone)
        av_index_remove(&pool->index, (uintptr_t)record->object, record);
    record->is_leaving = false;
    move(record, is_gone ? &pool->spare : &pool->used);
    av_unlock(&av_index_lock);
    errno = saved_errno;
}

void av_records_claim(struct av_pool *pool, const struct av_record *owner, struct av_list *claimed)
{
    av_list_init(claimed);
    av_lock(&av_index_lock);
    AV_LIST_EACH (node, &pool->used) {
        struct av_record *record = record_at(node);
        if (record->owner == owner && !record->is_leaving) {
            record->is_leaving = true;
            move(record, claimed);
        }
    }
    av_unlock(&av_index_lock);
}

void av_records_settle(struct av_pool *pool, struct av_list *claimed, bool are_gone)
{
    AV_LIST_EACH (node, claimed)
        av_record_settle(pool, record_at(node), are_gone);
}
