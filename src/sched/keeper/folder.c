#include "sched/keeper/folder.h"

#include "sched/mesh/fields.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum {
    RECORD_VERSION = 1,
    RECORD_BYTES = 256, /* within one sector */
    CHECKED_BYTES = RECORD_BYTES - sizeof(uint32_t),
    TRIES_OF_READING = 3, /* a read may meet a write */
};

int record_write(int fd, const struct record *record)
{
    struct field_writer out = {0};
    put_u32(&out, RECORD_VERSION);
    put_u8(&out, record->has_begun);
    put_u8(&out, (uint8_t)record->state.phase);
    put_u32(&out, (uint32_t)record->state.wait_status);
    put_u8(&out, record->state.is_movable);
    put_u8(&out, record->state.is_suspended);
    put_u8(&out, record->state.has_run_here);
    put_u64(&out, record->state.dropped_bytes);
    put_u32(&out, (uint32_t)record->root);
    put_text(&out, record->control_name);
    while (out.length < CHECKED_BYTES)
        put_u8(&out, 0);
    put_u32(&out, (uint32_t)crc32(0, out.bytes, CHECKED_BYTES));
    const ssize_t written = pwrite(fd, out.bytes, RECORD_BYTES, 0);
    const int error = written == RECORD_BYTES ? 0 : written < 0 ? -errno : -ENOSPC;
    free(out.bytes);
    return error;
}

static bool parse(const uint8_t bytes[RECORD_BYTES], struct record *record)
{
    struct field_reader in = {.bytes = bytes, .left = CHECKED_BYTES};
    struct field_reader sum = {.bytes = bytes + CHECKED_BYTES, .left = sizeof(uint32_t)};
    if (take_u32(&sum) != crc32(0, bytes, CHECKED_BYTES) || take_u32(&in) != RECORD_VERSION)
        return false;
    record->has_begun = take_u8(&in);
    record->state.phase = take_u8(&in);
    record->state.wait_status = (int)take_u32(&in);
    record->state.is_movable = take_u8(&in);
    record->state.is_suspended = take_u8(&in);
    record->state.has_run_here = take_u8(&in);
    record->state.dropped_bytes = take_u64(&in);
    record->root = (pid_t)take_u32(&in);
    (void)snprintf(record->control_name, sizeof record->control_name, "%s",
                   take_text(&in, sizeof record->control_name));
    return !in.is_bad && record->state.phase <= KEEPER_LOST;
}

struct record record_read(int fd)
{
    for (unsigned try = 0; try < TRIES_OF_READING; try++) {
        uint8_t bytes[RECORD_BYTES];
        struct record record = {0};
        const ssize_t got = pread(fd, bytes, sizeof bytes, 0);
        if (got == 0 || (got == RECORD_BYTES && parse(bytes, &record)))
            return record;
        keeper_nap(1);
    }
    return (struct record){.has_begun = true, .state = {KEEPER_LOST, .has_run_here = true}};
}

int record_lock(int fd)
{
    if (fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        return 0;
    return errno == EAGAIN || errno == EACCES ? -EBUSY : -errno;
}

bool record_is_locked(int fd)
{
    struct flock lock = {.l_type = F_RDLCK};
    return fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

int record_of_folder(const char *path, struct record *record)
{
    int folder = folder_open(path);
    if (folder < 0)
        return folder;
    int fd = openat(folder, RECORD_FILE, O_RDONLY | O_CLOEXEC);
    const int error = fd < 0 ? -errno : 0;
    if (fd >= 0) {
        const bool has_keeper = record_is_locked(fd);
        *record = record_read(fd);
        if (!has_keeper && !keeper_is_over(record->state.phase))
            record->state.phase = KEEPER_LOST;
    }
    keeper_close(&fd);
    keeper_close(&folder);
    return error;
}

int folder_open(const char *path)
{
    const int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? -errno : folder;
}

/* The folder's own path may be too long for a socket. */
static struct sockaddr_un address_in(int folder, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, name);
    return address;
}

static int give_up(int fd)
{
    const int error = -errno;
    keeper_close(&fd);
    return error;
}

int folder_listen(int folder, const char *name, int type)
{
    const struct sockaddr_un address = address_in(folder, name);
    (void)unlinkat(folder, name, 0);
    const int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof address) != 0 ||
        listen(fd, SOMAXCONN) != 0)
        return give_up(fd);
    return fd;
}

int folder_connect(int folder, const char *name, int type)
{
    const struct sockaddr_un address = address_in(folder, name);
    const int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof address) != 0)
        return give_up(fd);
    return fd;
}

struct parcel {
    char byte;
    struct iovec part;
    _Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(int))];
};

static struct msghdr wrap(struct parcel *parcel)
{
    *parcel = (struct parcel){.part = {&parcel->byte, 1}};
    return (struct msghdr){.msg_iov = &parcel->part,
                           .msg_iovlen = 1,
                           .msg_control = parcel->rights,
                           .msg_controllen = sizeof parcel->rights};
}

int send_descriptor(int socket, int fd)
{
    struct parcel parcel;
    const struct msghdr message = wrap(&parcel);
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    *rights = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    return sendmsg(socket, &message, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int receive_descriptor(int socket)
{
    struct parcel parcel;
    struct msghdr message = wrap(&parcel);
    if (recvmsg(socket, &message, MSG_CMSG_CLOEXEC) < 0)
        return -errno;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    int fd = -EBADF;
    if (rights && rights->cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    return fd;
}
