#include "sched/keeper/output.h"

#include "core/numbers.h"
#include "sched/keeper/basics.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PART_BYTES = 1 << 16
};

int output_open(struct output *output, int folder, const char *name, uint64_t limit)
{
    struct stat status;
    output->file = openat(folder, name, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    if (output->file < 0 || fstat(output->file, &status) != 0)
        return -errno;
    output->room = limit - AV_MIN(limit, (uint64_t)status.st_size);
    return 0;
}

static void store(struct output *output, const char *bytes, size_t length)
{
    const size_t wanted = (size_t)AV_MIN((uint64_t)length, output->room);
    const ssize_t written = wanted > 0 ? write(output->file, bytes, wanted) : 0;
    const size_t stored = written > 0 ? (size_t)written : 0;
    output->room -= stored;
    output->dropped += length - stored;
}

/* No more than the pipe can hold, so that a job which never stops writing doesn't keep us. */
void output_drain(struct output *output)
{
    static char part[PART_BYTES];
    ssize_t left = output->pipe < 0 ? 0 : AV_MAX(fcntl(output->pipe, F_GETPIPE_SZ), PART_BYTES);
    while (left > 0) {
        const ssize_t got = read(output->pipe, part, sizeof part);
        if (got == 0)
            keeper_close(&output->pipe);
        if (got <= 0)
            return;
        store(output, part, (size_t)got);
        left -= got;
    }
}
