#include "trace/file.h"

#include "core/log.h"
#include "core/system.h"
#include "core/text.h"
#include "monitor/own_file.h"
#include "trace/coding.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

static char path[PATH_MAX + NAME_MAX + 1];
static uint64_t size;

/* Cuts the file to `size` if there are no bytes. */
static int store(int flags, const uint8_t *bytes, size_t length)
{
    const int fd =
        open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_LARGEFILE | flags, DEFFILEMODE);
    if (fd < 0)
        return -errno;
    const int error = bytes ? av_write_quietly(fd, bytes, length)
                            : (int)av_system_result(ftruncate64(fd, (off64_t)size));
    size += length;
    return close(fd) != 0 && !error ? -errno : error;
}

static bool store_or_warn(int flags, const uint8_t *bytes, size_t length)
{
    const int saved_errno = errno;
    const int cancel_state = av_forbid_cancel();
    const int error = store(flags, bytes, length);
    if (error)
        av_warn("can't write the trace %s, so it ends here: %s", path,
                av_error_format(-error).text);
    av_allow_cancel(cancel_state);
    errno = saved_errno;
    return !error;
}

bool av_trace_file_create(const char *folder, const struct av_trace_header *header)
{
    static struct av_own_file file;
    const int saved_errno = errno;
    const int cancel_state = av_forbid_cancel();
    const bool has_place =
        av_own_file_place(&file, folder, &header->identity, AV_TRACE_SUFFIX, "trace");
    av_allow_cancel(cancel_state);
    errno = saved_errno;
    if (!has_place)
        return false;
    (void)snprintf(path, sizeof path, "%s/%s", file.folder, file.name);
    uint8_t bytes[AV_TRACE_HEADER_BYTES];
    av_trace_encode_header(bytes, header);
    size = 0;
    return store_or_warn(O_CREAT | O_EXCL, bytes, sizeof bytes);
}

bool av_trace_file_append(const uint8_t *bytes, size_t length)
{
    return store_or_warn(0, bytes, length);
}

bool av_trace_file_shorten(size_t length)
{
    size -= length;
    return store_or_warn(0, NULL, 0);
}

void av_trace_file_remove(void)
{
    const int saved_errno = errno;
    (void)unlink(path);
    errno = saved_errno;
}
