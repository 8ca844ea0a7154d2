#include "sched/keeper/members.h"

#include "sched/keeper/family.h"
#include "sched/keeper/keep.h"
#include "sched/mesh/fields.h"
#include "tool/arrays.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    /* A pause may wait 3 s for rdma_cm's peers, and as long for the QPs'. */
    SECONDS_TO_ANSWER = 15,
    SECONDS_TO_CONNECT = 5,
    MOST_MEMBERS = 4096,
};

struct member {
    int fd;
    pid_t pid;
};

static struct member members[MOST_MEMBERS];
static size_t count;
static int door = -1;
static int news = -1;

int site_set(struct site *site, const char *interface, const char *backend, struct keeper_why *why)
{
    site->flags =
        (interface ? AV_CONTROL_HAS_INTERFACE : 0) | (backend ? AV_CONTROL_HAS_BACKEND : 0);
    const int length = snprintf(site->text, sizeof site->text, "%s\n%s", interface ? interface : "",
                                backend ? backend : "");
    if ((size_t)length >= sizeof site->text || (interface && strchr(interface, '\n')))
        return keeper_fail(why, EINVAL, "there is no such interface or backend");
    return 0;
}

int members_descriptor(void)
{
    if (news < 0)
        news = epoll_create1(EPOLL_CLOEXEC);
    return news;
}

static int watch(int fd)
{
    return epoll_ctl(members_descriptor(), EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){.events = EPOLLIN});
}

int members_invite(struct keeper_why *why)
{
    if (door >= 0)
        return 0;
    const struct record record = keep_record();
    struct sockaddr_un address;
    char process[16];
    (void)snprintf(process, sizeof process, "%d", record.root);
    const socklen_t bytes = av_control_address(&address, record.control_name, process);
    door = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (door >= 0 && bind(door, (const struct sockaddr *)&address, bytes) == 0 &&
        listen(door, SOMAXCONN) == 0 && watch(door) == 0)
        return 0;
    const int error = keeper_fail_errno(why, "the keeper can't listen for the job's processes");
    keeper_close(&door);
    return error;
}

/* Anybody on the host can connect. */
static void admit_all(void)
{
    for (int fd; door >= 0 && (fd = accept4(door, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        const struct record record = keep_record();
        const struct family family = family_of_job(&record);
        const struct timeval patience = {.tv_sec = SECONDS_TO_ANSWER};
        struct ucred peer = {0};
        (void)getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
        (void)setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        (void)setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
        if (count < MOST_MEMBERS && family_has(&family, peer.pid) && watch(fd) == 0)
            members[count++] = (struct member){fd, peer.pid};
        else
            (void)close(fd);
        free(family.pids);
    }
}

/* None speaks unasked, so one that is readable has gone. */
void members_tend(void)
{
    admit_all();
    for (size_t i = count; i-- > 0;) {
        char byte;
        if (recv(members[i].fd, &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN)
            continue;
        keeper_close(&members[i].fd);
        members[i] = members[--count];
    }
}

void members_dismiss(void)
{
    admit_all();
    keeper_close(&door);
    for (size_t i = 0; i < count; i++)
        (void)shutdown(members[i].fd, SHUT_WR);
    for (; count > 0; keeper_close(&members[--count].fd)) {
        char byte;
        (void)recv(members[count - 1].fd, &byte, 1, 0);
    }
}

static bool is_connected(pid_t pid)
{
    for (size_t i = 0; i < count; i++)
        if (members[i].pid == pid)
            return true;
    return false;
}

/* `*absent` becomes one of them that is not connected, or 0. */
static size_t call_roll(pid_t *absent)
{
    const struct record record = keep_record();
    const struct family family = family_of_job(&record);
    size_t expected = 0;
    *absent = 0;
    for (size_t i = 0; i < family.count; i++) {
        if (!process_has_thread(family.pids[i], AV_CONTROL_THREAD))
            continue;
        expected++;
        if (!is_connected(family.pids[i]))
            *absent = family.pids[i];
    }
    free(family.pids);
    return expected;
}

size_t members_expected(void)
{
    pid_t absent;
    return call_roll(&absent);
}

static int gather(struct keeper_why *why)
{
    const int64_t deadline = keeper_milliseconds() + SECONDS_TO_CONNECT * 1000;
    const int error = members_invite(why);
    for (pid_t absent = 0; !error;) {
        members_tend();
        (void)call_roll(&absent);
        if (absent == 0)
            break;
        if (keeper_milliseconds() > deadline)
            return keeper_fail(why, ETIMEDOUT,
                               "process %d doesn't reach its keeper: it is stopped, or in "
                               "namespaces of its own",
                               absent);
        (void)epoll_wait(news, &(struct epoll_event){0}, 1, 20);
    }
    return error;
}

/* One that has ended needs nothing. */
static int hear(struct member *member, uint32_t kind, struct field_writer *texts,
                struct keeper_why *why)
{
    struct av_control_head answer = {0};
    char *text = NULL;
    int error = av_control_receive(member->fd, &answer, &text);
    if (error == -EPIPE)
        return 0;
    if (error) {
        /* It may yet obey, and must not stay paused then. */
        if (kind == AV_CONTROL_PAUSE)
            (void)av_control_send(member->fd, (struct av_control_head){.kind = AV_CONTROL_RESUME},
                                  "\n");
        keeper_close(&member->fd);
        return keeper_fail(why, -error, "process %d %s", member->pid,
                           error == -EPROTO
                               ? "has a release of anyverbs that the keeper can't talk to"
                               : "doesn't answer its keeper");
    }
    if (answer.number != 0)
        error = keeper_fail(why, (int)answer.number, "%s", text);
    else if (texts)
        put_raw(texts, text, strlen(text));
    free(text);
    return error;
}

/* All are asked before any is heard, since they may wait for each other. The first error counts. */
static int command(struct av_control_head head, const char *text, struct field_writer *texts,
                   struct keeper_why *why)
{
    int error = 0;
    for (size_t i = 0; i < count; i++)
        (void)av_control_send(members[i].fd, head, text);
    for (size_t i = 0; i < count; i++) {
        struct keeper_why unused;
        const int outcome = hear(&members[i], head.kind, texts, error ? &unused : why);
        error = error ? error : outcome;
    }
    members_tend();
    return error;
}

int members_pause(uint32_t seconds, uint32_t flags, size_t *paused, struct keeper_why *why)
{
    int error = gather(why);
    if (error)
        return error;
    /* They may be each other's peers. */
    flags |= count > 1 ? AV_CONTROL_WITH_PEERS : 0;
    error = command((struct av_control_head){AV_CONTROL_PAUSE, seconds, flags}, NULL, NULL, why);
    struct keeper_why unused;
    if (error)
        (void)members_resume(&(struct site){0}, &unused);
    else
        *paused = count;
    return error;
}

int members_resume(const struct site *site, struct keeper_why *why)
{
    struct keeper_why unused;
    /* Those that are there must not wait for one that is not. */
    const int absence = gather(why);
    int error = command((struct av_control_head){AV_CONTROL_RESUME, 0, site->flags}, site->text,
                        NULL, absence ? &unused : why);
    error = absence ? absence : error;
    char *whereabouts = NULL;
    if (!error && count > 1)
        error = members_whereabouts(&whereabouts, why);
    if (whereabouts)
        error = members_expect(whereabouts, why);
    free(whereabouts);
    return error;
}

int members_whereabouts(char **whereabouts, struct keeper_why *why)
{
    struct field_writer texts = {0};
    int error = gather(why);
    if (!error)
        error =
            command((struct av_control_head){.kind = AV_CONTROL_WHEREABOUTS}, NULL, &texts, why);
    put_u8(&texts, 0);
    if (error)
        free(texts.bytes);
    else
        *whereabouts = (char *)texts.bytes;
    return error;
}

int members_expect(const char *whereabouts, struct keeper_why *why)
{
    const int error = gather(why);
    return error ? error
                 : command((struct av_control_head){.kind = AV_CONTROL_EXPECT}, whereabouts, NULL,
                           why);
}
