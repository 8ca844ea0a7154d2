#include "check/objects.h"

#include "check/events.h"
#include "check/lock.h"
#include "check/numbers.h"
#include "check/regions.h"
#include "check/report.h"
#include "check/requests.h"
#include "check/sizes.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_QUARANTINED = 16384,
    MOST_QUARANTINED_BYTES = 64 << 20,
};

static const struct {
    const char *name;
    size_t record_bytes;
} kinds[] = {
    [AV_CONTEXT] = {"context", sizeof(struct av_context_record)},
    [AV_PD] = {"PD", sizeof(struct av_object)},
    [AV_TD] = {"thread domain", sizeof(struct av_object)},
    [AV_XRCD] = {"XRC domain", sizeof(struct av_object)},
    [AV_DM] = {"device memory", sizeof(struct av_dm_record)},
    [AV_MR] = {"region with lkey", sizeof(struct av_region_record)},
    [AV_MW] = {"window", sizeof(struct av_object)},
    [AV_AH] = {"address handle", sizeof(struct av_object)},
    [AV_CHANNEL] = {"completion channel", sizeof(struct av_object)},
    [AV_CQ] = {"CQ", sizeof(struct av_cq_record)},
    [AV_SRQ] = {"SRQ", sizeof(struct av_srq_record)},
    [AV_QP] = {"QP", sizeof(struct av_qp_record)},
};

static struct av_ranges handles;
static struct av_list contexts = {&contexts, &contexts};

/* In the order of death, so a record outlives those that point to it. */
static struct av_list quarantine = {&quarantine, &quarantine};
static size_t quarantined;
static size_t quarantined_bytes;

static AV_PER_THREAD unsigned creations;
static AV_PER_THREAD unsigned destructions;

static struct av_object *object_in(struct av_list *node)
{
    return AV_CONTAINER(node, struct av_object, in_order);
}

struct av_name av_name_of(const struct av_object *object)
{
    struct av_name name;
    const bool has_number = object->kind == AV_QP || object->kind == AV_MR;
    (void)snprintf(name.text, sizeof name.text, "%s %#" PRIx64, kinds[object->kind].name,
                   has_number ? object->by_number.first : object->by_handle.first);
    return name;
}

static struct av_object *object_at(const void *handle)
{
    struct av_range *found = av_ranges_at(&handles, (uintptr_t)handle);
    return found ? AV_RECORD(found, av_object, by_handle) : NULL;
}

void *av_object_find(const void *handle, enum av_object_kind kind)
{
    struct av_object *object = object_at(handle);
    return object && object->kind == kind && object->life != AV_DEAD ? object : NULL;
}

static void report_stale(const struct av_object *object)
{
    av_report(AV_STALE_HANDLE, AV_AFTER("destroyed", object->destroyed),
              "%s was destroyed; the call is refused", av_name_of(object).text);
}

bool av_is_stale(const void *handle)
{
    const struct av_object *object = object_at(handle);
    if (!object || object->life != AV_DEAD)
        return false;
    report_stale(object);
    return true;
}

bool av_any_is_stale(const char *call, const void *const *list, size_t count)
{
    bool is_stale = false;
    av_enter(call);
    for (size_t i = 0; i < count && !is_stale; i++)
        is_stale = av_is_stale(list[i]);
    av_leave();
    if (is_stale)
        errno = EINVAL;
    return is_stale;
}

const struct verbs_context *av_calls_for(const char *call, const struct ibv_context *context,
                                         const void *handle, const void *other_handle)
{
    av_enter(call);
    const bool is_stale = av_is_stale(handle) || av_is_stale(other_handle) || av_is_stale(context);
    const struct av_context_record *record = is_stale ? NULL : av_object_find(context, AV_CONTEXT);
    av_leave();
    if (!record)
        errno = EINVAL;
    return record ? &record->next : NULL;
}

void av_creation_begin(void)
{
    creations++;
}

static struct av_object *add(enum av_object_kind kind, const void *handle, struct av_trace *trace)
{
    struct av_object *older = object_at(handle);
    if (older)
        av_ranges_remove(&handles, &older->by_handle);
    /* Every kind of object starts with its context. */
    struct av_context_record *context =
        kind == AV_CONTEXT ? NULL : av_object_find(*(void *const *)handle, AV_CONTEXT);
    if (kind == AV_CONTEXT ? trace->caller == AV_BY_DEVICE : !context)
        return NULL;
    struct av_object *object = calloc(1, kinds[kind].record_bytes);
    if (!object) {
        av_report_no_memory();
        return NULL;
    }
    object->kind = kind;
    object->created = trace;
    object->context = context ? context : (struct av_context_record *)object;
    av_list_init(&object->in_order);
    av_list_append(context ? &context->objects : &contexts, &object->in_order);
    av_ranges_add(&handles, &object->by_handle, (uintptr_t)handle, (uintptr_t)handle);
    return object;
}

void *av_creation_end(const char *call, enum av_object_kind kind, const void *handle)
{
    if (--creations > 0 || !handle || !av_checking_begin()->is_on)
        return NULL;
    struct av_object *object = add(kind, handle, av_enter_traced(call));
    if (!object)
        av_leave();
    return object;
}

void *av_created(const char *call, enum av_object_kind kind, void *handle)
{
    if (av_creation_end(call, kind, handle))
        av_leave();
    return handle;
}

bool av_thread_is_destroying(void)
{
    return destructions > 0;
}

static bool is_dying(const struct av_range *range, const void *unused)
{
    (void)unused;
    const struct av_object *object = AV_RECORD(range, av_object, by_handle);
    return object->life == AV_DYING || object->context->object.life == AV_DYING;
}

bool av_objects_hold(void *block, size_t bytes)
{
    const uintptr_t first = (uintptr_t)block;
    struct av_range *found = av_ranges_find(&handles, first, first + bytes - 1, is_dying, NULL);
    struct av_object *object = found ? AV_RECORD(found, av_object, by_handle) : NULL;
    if (!object || object->block)
        return false;
    object->block = block;
    object->block_bytes = bytes;
    quarantined_bytes += bytes;
    return true;
}

static void evict_oldest(void)
{
    struct av_object *object = object_in(quarantine.next);
    av_list_remove(&object->in_order);
    av_ranges_remove(&handles, &object->by_handle);
    av_object_forget_number(object);
    if (object->kind == AV_MR)
        av_region_forget((struct av_region_record *)object);
    if (object->kind == AV_QP)
        free(((struct av_qp_record *)object)->builder);
    quarantined--;
    quarantined_bytes -= object->block_bytes;
    free(object->block);
    free(object);
}

/* `is_kept` says that nothing else can get the handle's address. */
static void bury(struct av_object *object, struct av_trace *trace, bool is_kept)
{
    object->life = AV_DEAD;
    object->destroyed = trace;
    av_requests_drop_all(object);
    if (object->kind == AV_MR)
        av_region_end((struct av_region_record *)object);
    if (!is_kept)
        av_ranges_remove(&handles, &object->by_handle);
    av_list_remove(&object->in_order);
    av_list_append(&quarantine, &object->in_order);
    quarantined++;
}

static void report_leak(const struct av_object *object)
{
    if (!object->is_inherited)
        av_report(AV_LEAK, AV_BLAMING("created", object->created), "%s was never %s",
                  av_name_of(object).text, object->kind == AV_CONTEXT ? "closed" : "destroyed");
}

static void bury_contents(struct av_context_record *context)
{
    AV_LIST_EACH (node, &context->objects) {
        report_leak(object_in(node));
        av_check_last_state(object_in(node));
        av_requests_drop_all(object_in(node));
    }
    while (!av_list_is_empty(&context->objects))
        bury(object_in(context->objects.previous), context->object.destroyed,
             context->object.block);
}

bool av_destruction_begin(struct av_destruction *destruction, const char *call, const void *handle)
{
    *destruction = (struct av_destruction){.call = call};
    if (creations == 0 && destructions == 0) {
        struct av_trace *trace = av_enter_traced(call);
        struct av_object *object = object_at(handle);
        if (object && object->life != AV_ALIVE) {
            report_stale(object);
            av_leave();
            errno = EINVAL;
            return false;
        }
        if (object) {
            object->life = AV_DYING;
            object->destroyed = trace;
            av_events_await(object, call);
        }
        destruction->object = object;
        av_leave();
    }
    destructions++;
    return true;
}

int av_destruction_end(const struct av_destruction *destruction, int result)
{
    struct av_object *object = destruction->object;
    destructions--;
    if (!object)
        return result;
    av_enter(destruction->call);
    if (result != 0) {
        object->life = AV_ALIVE;
    } else {
        if (object->kind == AV_CONTEXT)
            bury_contents(object->context);
        if (object->kind == AV_MR)
            av_region_check_unused((struct av_region_record *)object);
        av_check_last_state(object);
        bury(object, object->destroyed, object->block);
    }
    while (quarantined > MOST_QUARANTINED ||
           (quarantined > 1 && quarantined_bytes > MOST_QUARANTINED_BYTES))
        evict_oldest();
    av_leave();
    return result;
}

void av_objects_report_leaks(void)
{
    AV_LIST_EACH (outer, &contexts) {
        struct av_object *context = object_in(outer);
        if (context->created->caller != AV_BY_RDMACM)
            report_leak(context);
        AV_LIST_EACH (inner, &context->context->objects) {
            av_events_report_unacked(object_in(inner), "");
            av_check_last_state(object_in(inner));
            report_leak(object_in(inner));
        }
    }
}

void av_objects_inherit(void)
{
    AV_LIST_EACH (outer, &contexts) {
        object_in(outer)->is_inherited = true;
        AV_LIST_EACH (inner, &object_in(outer)->context->objects) {
            struct av_object *object = object_in(inner);
            object->is_inherited = true;
            av_events_forget(object);
            av_requests_inherit(object);
            if (object->kind == AV_MR)
                av_region_end((struct av_region_record *)object);
        }
    }
}
