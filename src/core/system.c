#include "core/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/mman.h>

int av_forbid_cancel(void)
{
    int before;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
    return before;
}

void av_allow_cancel(int before)
{
    pthread_setcancelstate(before, NULL);
}

void av_close(int *fd)
{
    if (*fd < 0)
        return;
    const int before = av_forbid_cancel();
    close(*fd);
    av_allow_cancel(before);
    *fd = -1;
}

static int write_all(int fd, const uint8_t *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        const long written = av_system_result(syscall(SYS_write, fd, bytes + done, length - done));
        if (written > 0)
            done += (size_t)written;
        else if (written != -EINTR)
            return written < 0 ? (int)written : -EIO;
    }
    return 0;
}

int av_write_quietly(int fd, const void *bytes, size_t length)
{
    sigset_t ours;
    sigset_t before;
    sigset_t programs; /* those that were waiting for it already */
    sigemptyset(&ours);
    sigemptyset(&programs);
    sigaddset(&ours, SIGPIPE);
    sigaddset(&ours, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &ours, &before);
    if (sigismember(&before, SIGPIPE) || sigismember(&before, SIGXFSZ))
        sigpending(&programs);
    const int error = write_all(fd, bytes, length);
    const int raised = error == -EPIPE ? SIGPIPE : SIGXFSZ;
    if ((error == -EPIPE || error == -EFBIG) && !sigismember(&programs, raised)) {
        const int cancel_state = av_forbid_cancel();
        sigemptyset(&ours);
        sigaddset(&ours, raised);
        (void)sigtimedwait(&ours, NULL, &(struct timespec){0});
        av_allow_cancel(cancel_state);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

size_t av_read_short_file(int folder, const char *path, char *text, size_t room)
{
    const int saved_errno = errno;
    const long fd = syscall(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC);
    long result = 0;
    if (fd >= 0) {
        result = syscall(SYS_read, fd, text, room - 1);
        (void)syscall(SYS_close, fd);
    }
    const size_t length = result > 0 ? (size_t)result : 0;
    text[length] = '\0';
    errno = saved_errno;
    return length;
}

bool av_visit_folder(const char *path, bool (*visit)(int folder, const char *name, void *context),
                     void *context)
{
    const int saved_errno = errno;
    int folder = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[1024] = "";
    bool any = false;
    long length;
    while (folder >= 0 && (length = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
        unsigned short size;
        for (long at = 0; at < length; at += size) {
            any |= visit(folder, entries + at + offsetof(struct dirent64, d_name), context);
            memcpy(&size, entries + at + offsetof(struct dirent64, d_reclen), sizeof size);
        }
    }
    av_close(&folder);
    errno = saved_errno;
    return any;
}

int av_set_option(int fd, int level, int name, int value)
{
    return (int)av_system_result(setsockopt(fd, level, name, &value, sizeof value));
}

int av_watch_fd(int set, int operation, int fd, uint32_t events, void *owner)
{
    struct epoll_event event = {.events = events, .data.ptr = owner};
    return (int)av_system_result(epoll_ctl(set, operation, fd, &event));
}

/* For sandboxes that forbid getrandom: the kernel's seed for this process, stirred. */
static uint64_t stirred_seed(void)
{
    static _Atomic uint64_t draws;
    uint64_t seed[2];
    memcpy(seed, (const void *)getauxval(AT_RANDOM), sizeof seed);
    uint64_t value = seed[0] + av_clock() + atomic_fetch_add(&draws, UINT64_C(0x9e3779b97f4a7c15));
    for (int round = 0; round < 4; round++)
        value = ((value ^ value >> 31) + seed[round % 2]) * UINT64_C(0xd6e8feb86659fd93);
    return value;
}

uint64_t av_random(void)
{
    uint64_t value = 0;
    long got;
    do
        got = av_system_result(syscall(SYS_getrandom, &value, sizeof value, 0));
    while (got == -EINTR);
    return got == sizeof value ? value : stirred_seed();
}

/* A block that malloc has used before still has its pages, so they are given back. */
void *av_allocate_with_buffer(size_t bytes, size_t buffer_start, size_t buffer_end)
{
    uint8_t *block = malloc(bytes);
    if (!block)
        return NULL;
    memset(block, 0, buffer_start);
    memset(block + buffer_end, 0, bytes - buffer_end);
    const uintptr_t page = (uintptr_t)getpagesize();
    const uintptr_t first = ((uintptr_t)block + buffer_start + page - 1) / page * page;
    const uintptr_t end = ((uintptr_t)block + buffer_end) / page * page;
    if (first < end)
        (void)syscall(SYS_madvise, first, end - first, MADV_DONTNEED);
    return block;
}
