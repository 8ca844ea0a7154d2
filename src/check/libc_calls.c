/* The calls that give memory up. They come before any constructor, and from inside sanitizers. */
#include "check/lock.h"
#include "check/next.h"
#include "check/objects.h"
#include "check/regions.h"
#include "check/report.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

/* The call that gives memory up. */
struct call {
    const char *name;
    uintptr_t caller;
};

#define CALL(name) ((struct call){name, (uintptr_t)__builtin_return_address(0)})

static bool is_watching(void)
{
    return av_any_region_is_watched() && !av_records_are_mine();
}

static void check(struct call call, const struct av_release *release)
{
    if (av_enter_unless_forking(call.name)) {
        av_regions_check_release(release);
        av_leave();
    }
}

/* Of the bytes from `kept` up to `size`. */
static void check_block(struct call call, uintptr_t block, size_t kept, size_t size,
                        uint64_t serial)
{
    if (kept < size)
        check(call,
              &(struct av_release){block + kept, block + size - 1, serial, kept == 0, call.caller});
}

static size_t whole_pages(size_t size)
{
    const size_t page = (size_t)getpagesize();
    return (size + page - 1) / page * page;
}

static void check_pages(struct call call, const void *start, size_t kept, size_t size,
                        uint64_t serial)
{
    const uintptr_t first = (uintptr_t)start + whole_pages(kept);
    const uintptr_t end = (uintptr_t)start + whole_pages(size);
    if (first < end)
        check(call, &(struct av_release){first, end - 1, serial, false, call.caller});
}

static bool is_held_back(void *block)
{
    if (!av_thread_is_destroying() || av_records_are_mine())
        return false;
    const size_t size = AV_NEXT(malloc_usable_size)(block);
    if (size == 0 || !av_records_lock_unless_forking())
        return false;
    const bool is_held = av_objects_hold(block, size);
    av_records_unlock();
    return is_held;
}

void free(void *block)
{
    if (!block || is_held_back(block))
        return;
    if (is_watching())
        check_block(CALL("free"), (uintptr_t)block, 0, AV_NEXT(malloc_usable_size)(block),
                    UINT64_MAX);
    AV_NEXT(free)(block);
}

void *realloc(void *block, size_t size)
{
    if (!block || !is_watching())
        return AV_NEXT(realloc)(block, size);
    const uintptr_t old = (uintptr_t)block;
    const size_t old_size = AV_NEXT(malloc_usable_size)(block);
    const uint64_t serial = av_ranges_newest_serial();
    void *result = AV_NEXT(realloc)(block, size);
    if (result || size == 0)
        check_block(CALL("realloc"), old,
                    (uintptr_t)result == old ? AV_NEXT(malloc_usable_size)(result) : 0, old_size,
                    serial);
    return result;
}

int munmap(void *start, size_t size)
{
    const uint64_t serial = av_ranges_newest_serial();
    const int result = AV_NEXT(munmap)(start, size);
    if (result == 0 && is_watching())
        check_pages(CALL("munmap"), start, 0, size, serial);
    return result;
}

static void *mapped(struct call call, void *result, size_t size, int flags, uint64_t serial)
{
    if (result != MAP_FAILED && (flags & MAP_FIXED) && is_watching())
        check_pages(call, result, 0, size, serial);
    return result;
}

void *mmap(void *start, size_t size, int rights, int flags, int fd, off_t offset)
{
    const uint64_t serial = av_ranges_newest_serial();
    return mapped(CALL("mmap with MAP_FIXED"),
                  AV_NEXT(mmap)(start, size, rights, flags, fd, offset), size, flags, serial);
}

void *mmap64(void *start, size_t size, int rights, int flags, int fd, off64_t offset)
{
    const uint64_t serial = av_ranges_newest_serial();
    return mapped(CALL("mmap with MAP_FIXED"),
                  AV_NEXT(mmap64)(start, size, rights, flags, fd, offset), size, flags, serial);
}

void *mremap(void *start, size_t size, size_t new_size, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *wanted = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    const uint64_t serial = av_ranges_newest_serial();
    void *result = AV_NEXT(mremap)(start, size, new_size, flags, wanted);
    if (result == MAP_FAILED || !is_watching())
        return result;
    check_pages(CALL("mremap"), start, result == start ? new_size : 0, size, serial);
    if (flags & MREMAP_FIXED)
        check_pages(CALL("mremap"), result, 0, new_size, serial);
    return result;
}

struct mapping {
    uintptr_t end;
    bool is_shared;
};

/* All zeroes if it can't be found. */
static struct mapping mapping_at(const void *address)
{
    const int saved_errno = errno;
    struct mapping found = {0};
    FILE *maps = fopen("/proc/self/maps", "rce");
    char *line = NULL;
    size_t room = 0;
    while (maps && !found.end && getline(&line, &room, maps) > 0) {
        char *rest;
        const uintptr_t first = strtoul(line, &rest, 16);
        const uintptr_t end = strtoul(rest + 1, &rest, 16);
        if (first <= (uintptr_t)address && (uintptr_t)address < end)
            found = (struct mapping){end, rest[sizeof " rwx" - 1] == 's'};
    }
    free(line);
    if (maps)
        fclose(maps);
    errno = saved_errno;
    return found;
}

static bool is_registered(const void *start, size_t size)
{
    if (size == 0 || !av_records_lock_unless_forking())
        return false;
    const bool is_found = av_regions_overlap((uintptr_t)start, (uintptr_t)start + size - 1);
    av_records_unlock();
    return is_found;
}

int madvise(void *start, size_t size, int advice)
{
    const uint64_t serial = av_ranges_newest_serial();
    const int result = AV_NEXT(madvise)(start, size, advice);
    const bool discards = advice == MADV_DONTNEED || advice == MADV_FREE || advice == MADV_REMOVE;
    /* A shared mapping gets the same pages back. */
    if (result == 0 && discards && is_watching() && is_registered(start, whole_pages(size)) &&
        (advice == MADV_REMOVE || !mapping_at(start).is_shared))
        check_pages(CALL("madvise"), start, 0, size, serial);
    return result;
}

int shmdt(const void *start)
{
    const uintptr_t end = is_watching() ? mapping_at(start).end : 0;
    const uint64_t serial = av_ranges_newest_serial();
    const int result = AV_NEXT(shmdt)(start);
    if (result == 0 && end)
        check_pages(CALL("shmdt"), start, 0, end - (uintptr_t)start, serial);
    return result;
}
