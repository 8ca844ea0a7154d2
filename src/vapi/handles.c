#include "handles.h"

#include "hca.h"

#include <stdatomic.h>
#include <stdlib.h>

/* A handle is a generation above an index. It has 31 bits, so it survives being kept in an int. */
enum {
    INDEX_BITS = 22,
    INDEX_MASK = (1 << INDEX_BITS) - 1,
    LAST_GENERATION = (1 << (31 - INDEX_BITS)) - 1,
    CHUNK_SLOTS = 256,
    CHUNKS = (1 << INDEX_BITS) / CHUNK_SLOTS,
    /* So many freed slots rest before one is used again, which keeps stale handles stale. */
    RESTING_SLOTS = 128,
    CACHE_LINE = 64,
};

/* Slots are never freed, so any handle can be checked under its slot's lock. They change under
 * that lock and the control lock together. A slot keeps its kind, and so its rank among locks. */
struct slot {
    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    struct vapi_object *object; /* NULL while free */
    uint32_t handle;
    VAPI_hca_hndl_t owner;
    _Atomic enum vapi_kind kind;
    uint32_t next_free;
};

struct free_slots {
    uint32_t oldest, newest, count;
};

static struct slot *_Atomic chunks[CHUNKS];
static uint32_t slots_used;
static uint32_t slots_inherited; /* from the parent process */
static struct free_slots free_slots[VAPI_KINDS];
static struct vapi_hca *hcas;

static pthread_mutex_t control_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t control_changed = PTHREAD_COND_INITIALIZER;
static int holder_cancel_state;

/* The parent's objects stay the parent's: all their handles become invalid. Nothing that another
 * thread might have been changing is read, so no lock has to be held across the fork. */
static void start_afresh_in_child(void)
{
    control_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    control_changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    slots_used = (slots_used + CHUNK_SLOTS - 1) / CHUNK_SLOTS * CHUNK_SLOTS;
    slots_inherited = slots_used;
    memset(free_slots, 0, sizeof free_slots);
    hcas = NULL;
}

static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, start_afresh_in_child);
}

void av_vapi_control_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int cancel_state;

    pthread_once(&once, watch_for_forks);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&control_lock);
    holder_cancel_state = cancel_state;
}

void av_vapi_control_unlock(void)
{
    int cancel_state = holder_cancel_state;

    pthread_mutex_unlock(&control_lock);
    pthread_setcancelstate(cancel_state, NULL);
}

void av_vapi_control_wait(void)
{
    int cancel_state = holder_cancel_state;

    pthread_cond_wait(&control_changed, &control_lock);
    holder_cancel_state = cancel_state;
}

void av_vapi_control_wake(void)
{
    pthread_cond_broadcast(&control_changed);
}

static struct slot *slot_of(uint64_t handle)
{
    uint32_t index = handle & INDEX_MASK;
    struct slot *chunk = atomic_load_explicit(&chunks[index / CHUNK_SLOTS], memory_order_acquire);

    return chunk && index >= slots_inherited ? &chunk[index % CHUNK_SLOTS] : NULL;
}

static bool add_chunk(uint32_t first_index)
{
    struct slot *chunk = aligned_alloc(CACHE_LINE, CHUNK_SLOTS * sizeof *chunk);

    if (!chunk)
        return false;
    for (uint32_t i = 0; i < CHUNK_SLOTS; i++)
        chunk[i] = (struct slot){.lock = PTHREAD_MUTEX_INITIALIZER, .handle = first_index + i};
    atomic_store_explicit(&chunks[first_index / CHUNK_SLOTS], chunk, memory_order_release);
    return true;
}

static struct slot *take_slot(enum vapi_kind kind)
{
    struct free_slots *list = &free_slots[kind];
    bool table_full = slots_used > INDEX_MASK;

    if (list->count > (table_full ? 0 : RESTING_SLOTS)) {
        struct slot *slot = slot_of(list->oldest);
        list->oldest = slot->next_free;
        list->count--;
        return slot;
    }
    if (table_full || (!slot_of(slots_used) && !add_chunk(slots_used)))
        return NULL;
    return slot_of(slots_used++);
}

VAPI_ret_t av_vapi_add(struct vapi_object *object, enum vapi_kind kind, struct vapi_hca *hca)
{
    struct slot *slot = take_slot(kind);

    if (!slot)
        return VAPI_EAGAIN;

    uint32_t generation = (slot->handle >> INDEX_BITS) % LAST_GENERATION + 1;
    object->handle = generation << INDEX_BITS | (slot->handle & INDEX_MASK);
    object->lock = &slot->lock;
    object->hca = hca;

    av_vapi_hold(object);
    slot->object = object;
    slot->handle = object->handle;
    slot->owner = hca->object.handle;
    slot->kind = kind;
    av_vapi_leave(object);

    if (kind == VAPI_KIND_HCA) {
        hca->next = hcas;
        hcas = hca;
    }
    return VAPI_OK;
}

void av_vapi_remove(struct vapi_object *object)
{
    struct slot *slot = slot_of(object->handle);
    struct free_slots *list = &free_slots[slot->kind];

    av_vapi_hold(object);
    slot->object = NULL;
    av_vapi_leave(object);

    if (list->count++)
        slot_of(list->newest)->next_free = object->handle;
    else
        list->oldest = object->handle;
    list->newest = object->handle;

    if (slot->kind == VAPI_KIND_HCA) {
        struct vapi_hca **link = &hcas;
        while (*link != object->hca)
            link = &(*link)->next;
        *link = object->hca->next;
    }
}

static void *object_in(const struct slot *slot, VAPI_hca_hndl_t hca, uint64_t handle,
                       enum vapi_kind kind)
{
    return slot->handle == handle && slot->owner == hca && slot->kind == kind ? slot->object : NULL;
}

void *av_vapi_find(VAPI_hca_hndl_t hca, uint64_t handle, enum vapi_kind kind)
{
    const struct slot *slot = slot_of(handle);
    void *object = slot ? object_in(slot, hca, handle, kind) : NULL;

    if (!object)
        av_vapi_note_bad_handle(handle);
    return object;
}

struct vapi_hca *av_vapi_find_hca(VAPI_hca_hndl_t hca)
{
    return av_vapi_find(hca, hca, VAPI_KIND_HCA);
}

struct vapi_hca *av_vapi_next_hca(const struct vapi_hca *previous)
{
    return previous ? previous->next : hcas;
}

void *av_vapi_enter(VAPI_hca_hndl_t hca, uint64_t handle, enum vapi_kind kind)
{
    struct slot *slot = slot_of(handle);

    /* The lock of another kind may be one that the caller holds. */
    if (!slot || slot->kind != kind) {
        av_vapi_note_bad_handle(handle);
        return NULL;
    }
    pthread_mutex_lock(&slot->lock);
    void *object = object_in(slot, hca, handle, kind);
    if (!object) {
        pthread_mutex_unlock(&slot->lock);
        av_vapi_note_bad_handle(handle);
    }
    return object;
}

VAPI_ret_t av_vapi_refuse(VAPI_hca_hndl_t hca, VAPI_ret_t result)
{
    const struct vapi_object *adapter = av_vapi_enter(hca, hca, VAPI_KIND_HCA);

    if (!adapter)
        return VAPI_EINVAL_HCA_HNDL;
    av_vapi_leave(adapter);
    return result;
}
