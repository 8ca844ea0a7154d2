#include "sched/keeper/basics.h"

#include "core/system.h"
#include "sched/mesh/fields.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int keeper_fail(struct keeper_why *why, int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(why->text, sizeof why->text, format, arguments);
    va_end(arguments);
    for (char *letter = why->text; *letter != '\0'; letter++)
        if ((unsigned char)*letter < ' ' || *letter == '\x7f')
            *letter = '?';
    return -error;
}

int keeper_fail_errno(struct keeper_why *why, const char *format, ...)
{
    const int error = errno ? errno : EIO;
    char what[sizeof why->text];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    return keeper_fail(why, error, "%.400s: %s", what, strerror(error));
}

void keeper_close(int *fd)
{
    if (*fd >= 0)
        (void)close(*fd);
    *fd = -1;
}

void keeper_nap(unsigned milliseconds)
{
    const struct timespec nap = av_timespec(milliseconds * AV_MILLISECOND);
    (void)nanosleep(&nap, NULL);
}

int64_t keeper_milliseconds(void)
{
    return (int64_t)(av_clock() / AV_MILLISECOND);
}

char *keeper_read_file(int folder, const char *name, size_t *length)
{
    const int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct field_writer contents = {0};
    char part[4096];
    ssize_t got;
    while ((got = read(fd, part, sizeof part)) > 0)
        put_raw(&contents, part, (size_t)got);
    const int error = errno;
    (void)close(fd);
    if (got < 0) {
        free(contents.bytes);
        errno = error;
        return NULL;
    }
    if (length)
        *length = contents.length;
    put_u8(&contents, 0);
    return (char *)contents.bytes;
}

DIR *keeper_list(int folder, const char *name)
{
    const int fd = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (fd >= 0 && !listing)
        (void)close(fd);
    return listing;
}

const char *keeper_next_name(DIR *listing)
{
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): a job's folder is two deep */
int keeper_remove_tree(int folder, const char *name)
{
    if (unlinkat(folder, name, 0) == 0 || errno == ENOENT)
        return 0;
    DIR *listing = keeper_list(folder, name);
    if (!listing)
        return -errno;
    for (const char *entry; (entry = keeper_next_name(listing));)
        (void)keeper_remove_tree(dirfd(listing), entry);
    (void)closedir(listing);
    return unlinkat(folder, name, AT_REMOVEDIR) == 0 ? 0 : -errno;
}
