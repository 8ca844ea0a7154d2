/* Built without sanitizers, since they allocate before they are ready. */
#include "rationing.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    MOST_RANGES = 8,
    MOST_BLOCKS = 4096,
    SYSTEM_CALL_ARGUMENTS = 6,
};

static struct {
    uintptr_t start, end;
} ranges[MOST_RANGES];
static atomic_size_t range_count;

static enum resource scarce;
static bool shortage_lasts;
static atomic_bool is_rationing;
static atomic_long grants_left;
static atomic_uint refusal_count;
static const char *_Atomic refused_name = "nothing";

static void *_Atomic blocks[MOST_BLOCKS];
static atomic_size_t blocks_end;

static int note_our_code(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    if (!strstr(object->dlpi_name, "/libanyverbs.so") && !strstr(object->dlpi_name, "/libvapi.so"))
        return 0;
    for (size_t i = 0; i < object->dlpi_phnum && range_count < MOST_RANGES; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            ranges[range_count].start = object->dlpi_addr + segment->p_vaddr;
            ranges[range_count].end = ranges[range_count].start + segment->p_memsz;
            range_count++;
        }
    }
    return 0;
}

void ration(enum resource resource, unsigned granted, bool lasts)
{
    if (range_count == 0)
        dl_iterate_phdr(note_our_code, NULL);
    scarce = resource;
    shortage_lasts = lasts;
    grants_left = granted;
    is_rationing = true;
}

void end_rationing(void)
{
    is_rationing = false;
}

unsigned refusals(void)
{
    return refusal_count;
}

const char *last_refused(void)
{
    return refused_name;
}

static bool is_ours(const void *caller)
{
    for (size_t i = 0; i < range_count; i++)
        if ((uintptr_t)caller >= ranges[i].start && (uintptr_t)caller < ranges[i].end)
            return true;
    return false;
}

static bool refuses(enum resource resource, const char *name, const void *caller)
{
    static const int errors[] = {[MEMORY] = ENOMEM, [DESCRIPTORS] = EMFILE, [THREADS] = EAGAIN};
    if (!is_rationing || resource != scarce || !is_ours(caller))
        return false;
    const long left = grants_left--;
    if (left > 0 || (left < 0 && !shortage_lasts))
        return false;
    refused_name = name;
    refusal_count++;
    errno = errors[resource];
    return true;
}

static void *hold(void *block, const void *caller)
{
    if (!block || block == MAP_FAILED || !is_ours(caller))
        return block;
    for (size_t i = 0; i < MOST_BLOCKS; i++) {
        size_t end = i;
        atomic_compare_exchange_strong(&blocks_end, &end, i + 1);
        if (atomic_compare_exchange_strong(&blocks[i], &(void *){NULL}, block))
            return block;
    }
    abort();
}

static void let_go(const void *block)
{
    for (size_t i = 0; block && i < blocks_end; i++)
        if (blocks[i] == block)
            blocks[i] = NULL;
}

size_t blocks_held(void)
{
    size_t count = 0;
    for (size_t i = 0; i < blocks_end; i++)
        count += blocks[i] != NULL;
    return count;
}

typedef void any_function(void);

/* A sanitizer's version comes first. It may be part of the program, where RTLD_NEXT doesn't look.
 */
static any_function *find_next(any_function *_Atomic *known, any_function *sanitizers,
                               const char *name)
{
    if (sanitizers)
        return sanitizers;
    if (!*known) {
        any_function *found;
        memcpy((void *)&found, (const void *)&(void *){dlsym(RTLD_NEXT, name)}, sizeof found);
        *known = found;
    }
    return *known;
}

#define CALLER __builtin_return_address(0)
#define REFUSES(resource) refuses(resource, __func__, CALLER)
#define DECLARE_NEXT(name)                                   \
    any_function __interceptor_##name __attribute__((weak)); \
    static any_function *_Atomic next_##name
#define NEXT(name) ((__typeof__(&(name)))find_next(&next_##name, __interceptor_##name, #name))

#define RATION_BLOCK(name, failure, parameters, ...)                                \
    DECLARE_NEXT(name);                                                             \
    void *name parameters                                                           \
    {                                                                               \
        return REFUSES(MEMORY) ? (failure) : hold(NEXT(name)(__VA_ARGS__), CALLER); \
    }
#define RATION(resource, type, name, failure, parameters, ...)          \
    DECLARE_NEXT(name);                                                 \
    type name parameters                                                \
    {                                                                   \
        return REFUSES(resource) ? (failure) : NEXT(name)(__VA_ARGS__); \
    }
#define WATCH_RELEASE(name, parameters, ...) \
    DECLARE_NEXT(name);                      \
    int name parameters                      \
    {                                        \
        let_go(block);                       \
        return NEXT(name)(__VA_ARGS__);      \
    }

/* clang-format off */
RATION_BLOCK(malloc, NULL, (size_t size), size)
RATION_BLOCK(calloc, NULL, (size_t count, size_t size), count, size)
RATION_BLOCK(aligned_alloc, NULL, (size_t alignment, size_t size), alignment, size)
RATION_BLOCK(mmap, MAP_FAILED, (void *at, size_t size, int rights, int flags, int fd, off_t offset),
             at, size, rights, flags, fd, offset)
RATION_BLOCK(shmat, MAP_FAILED, (int id, const void *at, int flags), id, at, flags)
WATCH_RELEASE(munmap, (void *block, size_t size), block, size)
WATCH_RELEASE(shmdt, (const void *block), block)
RATION(MEMORY, int, shmget, -1, (key_t key, size_t size, int flags), key, size, flags)
RATION(DESCRIPTORS, int, socket, -1, (int family, int type, int protocol), family, type, protocol)
RATION(DESCRIPTORS, int, socketpair, -1, (int family, int type, int protocol, int ends[2]),
       family, type, protocol, ends)
RATION(DESCRIPTORS, int, accept4, -1, (int fd, __SOCKADDR_ARG name, socklen_t *size, int flags),
       fd, name, size, flags)
RATION(DESCRIPTORS, int, eventfd, -1, (unsigned count, int flags), count, flags)
RATION(DESCRIPTORS, int, epoll_create1, -1, (int flags), flags)
RATION(DESCRIPTORS, int, timerfd_create, -1, (int clock, int flags), clock, flags)
RATION(DESCRIPTORS, int, memfd_create, -1, (const char *name, unsigned flags), name, flags)
RATION(DESCRIPTORS, FILE *, fopen, NULL, (const char *path, const char *mode), path, mode)
RATION(DESCRIPTORS, int, getifaddrs, -1, (struct ifaddrs **list), list)
RATION(THREADS, int, pthread_create, EAGAIN,
       (pthread_t *thread, const pthread_attr_t *wishes, void *(*body)(void *), void *argument),
       thread, wishes, body, argument)
DECLARE_NEXT(free);
DECLARE_NEXT(realloc);
DECLARE_NEXT(epoll_ctl);
DECLARE_NEXT(open);
DECLARE_NEXT(syscall);
/* clang-format on */

void free(void *block)
{
    /* dlsym frees its last error, and a sanitizer may be looking up its own `free`. */
    if (!block)
        return;
    let_go(block);
    NEXT(free)(block);
}

static void *resize(void *block, size_t size, const void *caller)
{
    if (refuses(MEMORY, "realloc", caller))
        return NULL;
    let_go(block);
    return hold(NEXT(realloc)(block, size), caller);
}

void *realloc(void *block, size_t size)
{
    return resize(block, size, CALLER);
}

void *reallocarray(void *block, size_t count, size_t size)
{
    return resize(block, count * size, CALLER);
}

int epoll_ctl(int set, int operation, int fd, struct epoll_event *event)
{
    if (operation == EPOLL_CTL_ADD && REFUSES(MEMORY))
        return -1;
    return NEXT(epoll_ctl)(set, operation, fd, event);
}

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    const bool has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    const mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return REFUSES(DESCRIPTORS) ? -1 : NEXT(open)(path, flags, mode);
}

long syscall(long number, ...)
{
    long word[SYSTEM_CALL_ARGUMENTS];
    va_list rest;
    va_start(rest, number);
    for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
        word[i] = va_arg(rest, long);
    va_end(rest);
    if ((number == SYS_accept4 || number == SYS_openat) && REFUSES(DESCRIPTORS))
        return -1;
    return NEXT(syscall)(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}
