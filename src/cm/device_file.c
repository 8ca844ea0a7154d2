#include "cm/device_file.h"

#include "backend_rdma/rdma.h"
#include "cm/command.h"
#include "cm/explain.h"
#include "cm/kernel.h"
#include "core/numbers.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* For each descriptor, a thread that is busy with an event and will come back to wait for more. */
static _Atomic pid_t handlers[AV_CM_MOST_DESCRIPTORS];

/* Other threads wait for the resume, which this one may have to call. */
static int refuse_pauser(void)
{
    return AV_BECAUSE(EBUSY, "this thread has paused the process, and has not resumed it");
}

int av_cm_open(int flags)
{
    av_cm_lock();
    const int fd = av_cm_is_at_rest() ? refuse_pauser() : av_cm_channel_open(flags);
    av_cm_unlock();
    /* Where our device can't work, the real ones are all that the program has. */
    if (fd == -ENODEV && av_rdma_is_in_use())
        return av_cm_kernel_open(flags);
    if (fd < 0)
        av_log_refusal("rdma_create_event_channel", -fd);
    return fd;
}

static int read_command(const struct av_cm_command_kind *kind,
                        const struct rdma_ucm_cmd_hdr *header, const void *body,
                        struct av_cm_command *command)
{
    if (!kind->run)
        return AV_BECAUSE(ENOSYS, "the kernel has no command %u either", header->cmd);
    if (header->in < kind->least_bytes)
        return AV_BECAUSE(EINVAL, "the command has %u bytes, and needs %u", header->in,
                          kind->least_bytes);
    memcpy(&command->in, body, AV_MIN(header->in, sizeof command->in));
    if (kind->least_response_bytes == 0)
        return 0;
    uint64_t address;
    memcpy(&address, (const char *)&command->in + kind->response_at, sizeof address);
    command->response = (void *)(uintptr_t)address;
    command->response_room = header->out;
    if (header->out < kind->least_response_bytes)
        return AV_BECAUSE(ENOSPC, "the response has room for %u bytes, and needs %u", header->out,
                          kind->least_response_bytes);
    return address ? 0 : AV_BECAUSE(EFAULT, "the response's address is NULL");
}

/* As the kernel does, we refuse a descriptor that came through a fork. */
static int run_locked(const struct av_cm_command_kind *kind, struct av_cm_command *command)
{
    command->channel = av_cm_channel_of(command->fd);
    if (!command->channel)
        return AV_BECAUSE(EACCES, "the channel came through a fork, or has been closed");
    uint32_t handle;
    memcpy(&handle, (const char *)&command->in + kind->id_at, sizeof handle);
    const int error = kind->names_id ? av_cm_id_find(command->channel, handle, &command->id) : 0;
    if (error)
        return error;
    if (kind->names_id && !kind->is_never_kernels && command->id->state == AV_CM_ID_KERNELS)
        return av_cm_twin_forward(kind, command);
    return kind->run(command);
}

static int run(const struct av_cm_command_kind *kind, struct av_cm_command *command)
{
    av_cm_lock();
    int error = av_cm_is_at_rest() ? refuse_pauser() : run_locked(kind, command);
    if (error == -EADDRINUSE) {
        /* The port may be that of a channel whose closing the thread has not yet seen. */
        av_cm_catch_up();
        error = run_locked(kind, command);
    }
    av_cm_unlock();
    return error;
}

/* In the kernel, a wait keeps its file open, so closing the descriptor doesn't end it. rping
 * closes a channel on which a thread waits, and exits with an error if that thread returns. */
static int await_nothing(void)
{
    (void)pause();
    return -EINTR;
}

/* O_NONBLOCK, signals and cancellation all work on this as on the kernel's wait. */
static int await_event(int fd)
{
    char ring;
    const ssize_t got = recv(fd, &ring, 1, MSG_PEEK);
    const int error = got < 0 ? -errno : got == 0 ? -EIO : 0;
    return error == -EAGAIN || error == -EINTR || av_cm_owns(fd) ? error : await_nothing();
}

static int take_event(const struct av_cm_command_kind *kind, struct av_cm_command *command)
{
    static _Thread_local bool has_ever_waited;
    int error;
    handlers[command->fd] = 0;
    while ((error = run(kind, command)) == -EAGAIN && (error = await_event(command->fd)) == 0)
        has_ever_waited = true;
    if (!error && has_ever_waited)
        handlers[command->fd] = gettid();
    return error == -EACCES && !av_cm_owns(command->fd) ? await_nothing() : error;
}

/* The kernel's close is slow enough for a thread that has just acknowledged the last event to be
 * waiting again. rping counts on that: it frees the channel while that thread goes on using it. */
void av_cm_before_close(int fd)
{
    enum {
        NAPS = 100,
        NAP_NS = 500000
    };
    const int saved = errno;
    for (int naps = 0; naps < NAPS; naps++) {
        const pid_t handler = handlers[fd];
        if (handler == 0 || handler == gettid() || tgkill(getpid(), handler, 0) != 0)
            break;
        (void)nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
    handlers[fd] = 0;
    errno = saved;
}

static int read_header(const void *bytes, size_t length, struct rdma_ucm_cmd_hdr *header)
{
    if (length < sizeof *header)
        return AV_BECAUSE(EINVAL, "%zu bytes are too few for a command", length);
    if (!bytes)
        return AV_BECAUSE(EFAULT, "the command's address is NULL");
    memcpy(header, bytes, sizeof *header);
    if (!av_cm_command_kind(header->cmd))
        return AV_BECAUSE(EINVAL, "there is no command %u", header->cmd);
    if (sizeof *header + header->in > length)
        return AV_BECAUSE(EINVAL, "its header announces %u bytes, and %zu follow", header->in,
                          length - sizeof *header);
    return 0;
}

ssize_t av_cm_write(int fd, const void *bytes, size_t length)
{
    const int saved = errno;
    struct av_cm_command command = {.fd = fd, .header.cmd = UINT32_MAX};
    const struct rdma_ucm_cmd_hdr *header = &command.header;
    memset(&command.in, 0, sizeof command.in);
    int error = read_header(bytes, length, &command.header);
    const struct av_cm_command_kind *kind = av_cm_command_kind(header->cmd);
    if (!error)
        error = read_command(kind, header, (const char *)bytes + sizeof *header, &command);
    if (!error)
        error = (header->cmd == RDMA_USER_CM_CMD_GET_EVENT ? take_event : run)(kind, &command);
    if (error)
        av_cm_log_refusal(header->cmd, -error);
    errno = saved;
    return error ? error : (ssize_t)length;
}
