/* The kernel copies the memory for us, since it may be unmapped, protected or a GPU's. */
#include "check/digest.h"

#include "check/output.h"
#include "check/ranges.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    COPY_BYTES = 64 * 1024,
    LANES = 4, /* words that are stirred side by side */
    ROW_BYTES = LANES * sizeof(uint64_t),
};

static uint64_t copy[COPY_BYTES / sizeof(uint64_t) + LANES];

static bool fetch(uint64_t address, size_t length)
{
    static const char text[] = "anyverbs: check: the system forbids process_vm_readv, so changed "
                               "send buffers will be missed\n";
    static bool is_forbidden;
    if (is_forbidden)
        return false;
    const struct iovec to = {copy, length};
    const struct iovec from = {(void *)(uintptr_t)address, length};
    const long copied =
        syscall(SYS_process_vm_readv, syscall(SYS_gettid), &to, 1UL, &from, 1UL, 0UL);
    is_forbidden = copied < 0 && (errno == EPERM || errno == ENOSYS);
    if (is_forbidden)
        av_output_write(text, sizeof text - 1);
    return copied == (long)length;
}

bool av_digest_add(uint64_t *digest, uint64_t address, uint64_t length)
{
    uint64_t lanes[LANES] = {0};
    for (uint64_t done = 0; done < length; done += COPY_BYTES) {
        const size_t bytes = length - done < COPY_BYTES ? (size_t)(length - done) : COPY_BYTES;
        if (!fetch(address + done, bytes))
            return false;
        memset((char *)copy + bytes, 0, ROW_BYTES);
        for (const uint64_t *row = copy; (const char *)row < (char *)copy + bytes; row += LANES) {
            lanes[0] = av_stir(lanes[0] ^ row[0]);
            lanes[1] = av_stir(lanes[1] ^ row[1]);
            lanes[2] = av_stir(lanes[2] ^ row[2]);
            lanes[3] = av_stir(lanes[3] ^ row[3]);
        }
    }
    for (size_t i = 0; i < LANES; i++)
        *digest = av_stir(*digest ^ lanes[i]);
    return true;
}
