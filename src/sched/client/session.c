#include "sched/client/session.h"

#include "core/system.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* For an agent that a script has only just put in the background. */
#define TIME_TO_START (2 * AV_SECOND)

/* Returns a socket, or a negative errno. */
static int connect_to_own_agent(void)
{
    const int fd = connect_to_agent();
    if (fd >= 0 && user_at_other_end(fd) != geteuid())
        die(EXIT_OWN_ERROR, "this user's agent socket is held by user %u, and so is not used",
            user_at_other_end(fd));
    return fd;
}

/* As after Ctrl-Z. Its socket still takes calls, so the command would hang without a word. */
static void remark_if_stopped(int fd)
{
    struct ucred agent;
    char text[256];
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &agent, &(socklen_t){sizeof agent}) == 0 &&
        av_read_short_file(AT_FDCWD, say("/proc/%d/status", agent.pid).text, text, sizeof text) &&
        strstr(text, "\nState:\tT"))
        remark("this node's agent is stopped; waiting for `bg` or `kill -CONT %d`", agent.pid);
}

struct session session_open(void)
{
    const av_time end = av_clock() + TIME_TO_START;
    int fd;
    while ((fd = connect_to_own_agent()) == -ECONNREFUSED && av_clock() < end)
        usleep(10000);
    if (fd == -ECONNREFUSED)
        die(EXIT_OWN_ERROR, "this user has no agent on this node; start one with `anyverbs agent "
                            "--key-file FILE [--join HOST]`");
    if (fd < 0)
        die(EXIT_OWN_ERROR, "can't connect to the agent: %s", strerror(-fd));
    remark_if_stopped(fd);
    return (struct session){.fd = fd, .file = -1};
}

/* A failure shows in the next read. */
static void send_frame(struct session *session, const struct field_writer *frame)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &session->file, sizeof session->file);
    for (size_t sent = 0; sent < frame->length;) {
        const struct msghdr message = {
            .msg_iov = &(struct iovec){frame->bytes + sent, frame->length - sent},
            .msg_iovlen = 1,
            .msg_control = &control,
            .msg_controllen = session->file < 0 ? 0 : sizeof control,
        };
        const ssize_t length = sendmsg(session->fd, &message, MSG_NOSIGNAL);
        if (length < 0 && errno == EINTR)
            continue;
        if (length < 0) {
            shutdown(session->fd, SHUT_RDWR);
            return;
        }
        sent += (size_t)length;
        av_close(&session->file);
    }
}

uint64_t session_send(struct session *session, const char *node, enum operation operation,
                      const struct field_writer *fields)
{
    struct field_writer request = {0};
    struct field_writer frame = {0};
    put_u16(&request, PROTOCOL_VERSION);
    put_u64(&request, ++session->last_number);
    put_u8(&request, (uint8_t)operation);
    put_text(&request, node);
    if (fields)
        put_raw(&request, fields->bytes, fields->length);
    put_bytes(&frame, request.bytes, request.length);
    if (session->fd < 0)
        session->fd = connect_to_own_agent();
    if (session->fd >= 0)
        send_frame(session, &frame);
    free(request.bytes);
    free(frame.bytes);
    return session->last_number;
}

static bool read_all(int fd, uint8_t *bytes, size_t length)
{
    while (length > 0) {
        const ssize_t got = read(fd, bytes, length);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return false;
        bytes += got;
        length -= (size_t)got;
    }
    return true;
}

static bool read_reply(int fd, struct reply *reply)
{
    uint8_t head[sizeof(uint32_t)];
    if (!read_all(fd, head, sizeof head))
        return false;
    const size_t length = take_u32(&(struct field_reader){head, sizeof head, false});
    if (length > MESH_LONGEST_MESSAGE)
        return false;
    uint8_t *bytes = allocate(length, 1);
    if (!read_all(fd, bytes, length)) {
        free(bytes);
        return false;
    }
    *reply = (struct reply){.fields = {bytes, length, false}, .bytes = bytes};
    take_u16(&reply->fields); /* an agent of another version refuses */
    reply->number = take_u64(&reply->fields);
    reply->verdict = take_u8(&reply->fields);
    return true;
}

static bool becomes_readable(int fd, av_time deadline)
{
    for (av_time now = av_clock(); now < deadline; now = av_clock()) {
        const struct timespec wait = av_timespec(deadline - now);
        if (ppoll(&(struct pollfd){fd, POLLIN, 0}, 1, &wait, NULL) > 0)
            return true;
    }
    return false;
}

bool session_receive(struct session *session, av_time deadline, struct reply *reply)
{
    if (session->fd >= 0 && deadline != AV_NEVER && !becomes_readable(session->fd, deadline))
        return false;
    if (session->fd >= 0 && read_reply(session->fd, reply))
        return true;
    if (!session->outlasts_agent)
        die(EXIT_OWN_ERROR, "this node's agent has ended before it answered");
    av_close(&session->fd);
    *reply = make_failure(VERDICT_UNREACHABLE, "this node's agent has ended");
    reply->number = session->last_number;
    return true;
}

struct reply session_ask(struct session *session, const char *node, enum operation operation,
                         const struct field_writer *fields)
{
    const uint64_t number = session_send(session, node, operation, fields);
    struct reply reply = {0};
    while (session_receive(session, AV_NEVER, &reply) && reply.number != number)
        reply_free(&reply);
    return reply;
}

struct reply make_failure(enum verdict verdict, const char *why)
{
    struct field_writer fields = {0};
    put_text(&fields, why);
    return (struct reply){0, verdict, {fields.bytes, fields.length, false}, fields.bytes};
}

bool is_unreachable(const struct reply *reply)
{
    return reply->verdict == VERDICT_UNREACHABLE || reply->verdict == VERDICT_UNDELIVERED;
}

const char *reply_why(const struct reply *reply)
{
    struct field_reader fields = reply->fields;
    const char *why = take_text(&fields, MOST_FRAME_BYTES);
    return fields.is_bad ? "an agent's reply is malformed" : why;
}

void require_done(const struct reply *reply)
{
    if (reply->verdict == VERDICT_DONE && !reply->fields.is_bad)
        return;
    char why[REASON_SIZE];
    snprintf(why, sizeof why, "%s", reply_why(reply));
    make_printable(why);
    die(EXIT_OWN_ERROR, "%s", why);
}

void reply_free(struct reply *reply)
{
    free(reply->bytes);
    reply->bytes = NULL;
}
