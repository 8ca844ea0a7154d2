#include "check/trace.h"

#include "check/lock.h"
#include "core/list.h"
#include "view/symbols.h"

#include <execinfo.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_TRACES = 65536,
    MOST_OWN_FRAMES = 8,
};

/* The linker defines them. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

static struct av_ranges traces;
static size_t trace_count;
static struct av_trace unknown;

static bool is_own(const void *frame)
{
    return (uintptr_t)frame >= (uintptr_t)__ehdr_start && (uintptr_t)frame < (uintptr_t)__etext;
}

static enum av_caller caller_in(const struct link_map *object)
{
    static const struct {
        const char *stem;
        enum av_caller caller;
    } known[] = {
        {"libanyverbs.", AV_BY_DEVICE}, {"librdmacm", AV_BY_RDMACM}, {"libvapi.", AV_BY_PROGRAM}};
    if (!object || !object->l_name[0])
        return AV_BY_PROGRAM;
    for (size_t i = 0; i < sizeof known / sizeof known[0]; i++)
        if (strncmp(basename(object->l_name), known[i].stem, strlen(known[i].stem)) == 0)
            return known[i].caller;
    return AV_BY_LIBRARY;
}

bool av_is_device_code(const void *code)
{
    return caller_in(av_object_at(code)) == AV_BY_DEVICE;
}

static void find_caller(struct av_trace *trace)
{
    const struct link_map *object = av_object_at(trace->frames[0]);
    trace->caller = caller_in(object);
    if (trace->caller == AV_BY_PROGRAM)
        return;
    /* Linkers put the dynamic section after the code. */
    trace->code_start = object->l_addr;
    trace->code_end = (uintptr_t)object->l_ld;
}

static struct av_trace *find_or_add(uint64_t digest, const struct av_trace *model)
{
    av_records_lock();
    struct av_range *found = av_ranges_at(&traces, digest);
    struct av_trace *trace = found ? AV_CONTAINER(found, struct av_trace, by_digest) : NULL;
    if (!trace && trace_count == MOST_TRACES) {
        trace = &unknown;
    } else if (!trace && model && (trace = malloc(sizeof *trace))) {
        *trace = *model;
        av_ranges_add(&traces, &trace->by_digest, digest, digest);
        trace_count++;
    }
    av_records_unlock();
    return trace;
}

struct av_trace *av_trace_here(void)
{
    void *frames[MOST_OWN_FRAMES + AV_TRACE_FRAMES];
    const size_t count = (size_t)backtrace(frames, MOST_OWN_FRAMES + AV_TRACE_FRAMES);
    size_t next = count > 0; /* the first is ours, or a sanitizer's */
    while (next < count && is_own(frames[next]))
        next++;

    struct av_trace model = {0};
    uint64_t digest = 0;
    for (; next < count && model.count < AV_TRACE_FRAMES; next++) {
        model.frames[model.count++] = frames[next];
        digest = av_stir(digest ^ (uintptr_t)frames[next]);
    }
    struct av_trace *trace = find_or_add(digest, NULL);
    if (trace)
        return trace;
    find_caller(&model);
    trace = find_or_add(digest, &model);
    return trace ? trace : &unknown;
}

static bool forget_reports(const struct av_range *range, const void *unused)
{
    (void)unused;
    AV_CONTAINER((uintptr_t)range, struct av_trace, by_digest)->reported = 0;
    return false;
}

void av_traces_forget_reports(void)
{
    av_ranges_find(&traces, 0, UINT64_MAX, forget_reports, NULL);
    unknown.reported = 0;
}
