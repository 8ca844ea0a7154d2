#include "control/message.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct frame {
    uint32_t version;
    struct av_control_head head;
    uint32_t length;
};

socklen_t av_control_address(struct sockaddr_un *address, const char *name, const char *process)
{
    char path[64];
    struct stat status;
    (void)snprintf(path, sizeof path, "/proc/%s/ns/pid", process);
    const unsigned long long space = stat(path, &status) == 0 ? status.st_ino : 0;
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    const int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
                                "anyverbs/control/%.*s/%llu", AV_CONTROL_LONGEST_NAME, name, space);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static int failure(void)
{
    return errno == ECONNRESET ? -EPIPE : errno == EAGAIN ? -ETIMEDOUT : -errno;
}

static int send_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        const ssize_t sent = send(fd, (const char *)bytes + done, length - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return failure();
        done += sent > 0 ? (size_t)sent : 0;
    }
    return 0;
}

static int receive_all(int fd, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        const ssize_t got = recv(fd, (char *)bytes + done, length - done, 0);
        if (got == 0)
            return -EPIPE;
        if (got < 0 && errno != EINTR)
            return failure();
        done += got > 0 ? (size_t)got : 0;
    }
    return 0;
}

int av_control_send(int fd, struct av_control_head head, const char *text)
{
    const size_t length = text ? strlen(text) : 0;
    if (length > AV_CONTROL_LONGEST_TEXT)
        return -EMSGSIZE;
    const struct frame frame = {AV_CONTROL_VERSION, head, (uint32_t)length};
    const int error = send_all(fd, &frame, sizeof frame);
    return error ? error : send_all(fd, text, length);
}

int av_control_receive(int fd, struct av_control_head *head, char **text)
{
    struct frame frame = {0};
    int error = receive_all(fd, &frame, sizeof frame);
    if (error)
        return error;
    if (frame.version != AV_CONTROL_VERSION || frame.length > AV_CONTROL_LONGEST_TEXT)
        return -EPROTO;
    char *received = calloc(1, frame.length + 1);
    error = received ? receive_all(fd, received, frame.length) : -ENOMEM;
    if (error) {
        free(received);
        return error;
    }
    *head = frame.head;
    *text = received;
    return 0;
}
