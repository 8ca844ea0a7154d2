#include "cm/search.h"

#include "cm/mailbox.h"
#include "core/numbers.h"
#include "core/system.h"

#include <sys/epoll.h>

#define HEAD_START (50 * AV_MILLISECOND)
/* Programs such as perftest connect and listen at the same moment, and count on a fabric's slow
 * route lookup. This is also the datagrams' time, where a firewall has refused the stream. */
#define WAIT_FOR_LISTENER (250 * AV_MILLISECOND)
/* A firewall's refusal looks like the host's own, and TCP's first retry comes after a second. */
#define WAIT_FOR_STREAM (1500 * AV_MILLISECOND)
/* How long a stream may take to follow where a datagram has led. */
#define WAIT_FOR_TIE (4 * AV_SECOND)

enum {
    /* A door that is crowded hangs up on those that it has not yet heard. */
    MOST_HANG_UPS = 3
};

static bool is_open(const struct av_cm_search *search)
{
    return search->answer.status == -EINPROGRESS;
}

static void plan(struct av_cm_search *search, av_time due)
{
    av_timer_move(&av_cm_agent()->timers, &search->timer, due);
}

static void conclude(struct av_cm_search *search, int status)
{
    search->answer.status = status;
    search->answered_at = av_clock();
    av_cm_file_close(&search->datagrams);
    if (status != 0)
        av_cm_file_close(&search->stream);
    plan(search, status == 0 && !search->tie ? search->answered_at + WAIT_FOR_TIE : AV_NEVER);
}

static void serve_stream(struct av_cm_file *file);

/* Returns 0, -ECONNREFUSED, or an error that no other door would change. */
static int dial(struct av_cm_search *search)
{
    const uint16_t port = av_cm_door_port(&search->question.name, search->question.choice);
    union {
        union av_socket_name ip;
        struct sockaddr_un local;
    } to = {av_cm_socket_name(&search->question.name, port)};
    const socklen_t bytes = search->is_local ? av_cm_door_name(&to.local, port) : sizeof to.ip;
    av_cm_file_close(&search->stream);
    search->has_asked = false;
    int error =
        av_cm_file_adopt(&search->stream, socket(to.ip.any.sa_family,
                                                 SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (error)
        return error;
    av_cm_end_abruptly(search->stream.fd);
    if (connect(search->stream.fd, &to.ip.any, bytes) != 0 && errno != EINPROGRESS)
        error = errno == EAGAIN ? -EAGAIN : -ECONNREFUSED;
    if (!error)
        error = av_cm_file_watch(&search->stream, EPOLLOUT, serve_stream);
    if (error)
        av_cm_file_close(&search->stream);
    return error;
}

/* From the present choice on. */
static void try_doors(struct av_cm_search *search)
{
    for (; search->question.choice < AV_CM_DOOR_CHOICES; search->question.choice++) {
        const int error = dial(search);
        if (error == -ECONNREFUSED)
            continue;
        if (error && error != -EAGAIN) /* a full backlog is left to the timer */
            conclude(search, error);
        return;
    }
    av_cm_file_close(&search->stream);
    const av_time now = av_clock();
    if (!search->missed_at) {
        search->missed_at = now;
        search->interval = AV_MILLISECOND;
        plan(search, now);
    }
    /* Eight round trips had passed, so this allows for a slow link too. */
    search->gives_up_at =
        search->missed_at + WAIT_FOR_LISTENER + (search->missed_at - search->began_at) / 4;
    search->was_refused = true;
    search->question.choice = 0;
}

static void drop_stream(struct av_cm_search *search)
{
    av_cm_file_close(&search->stream);
    if (search->tie)
        av_cm_untie(search->tie, av_clock());
    search->tie = NULL;
}

static void pass_on(struct av_cm_search *search, bool has_hung_up)
{
    drop_stream(search);
    if (!is_open(search)) {
        search->answered_at = 0;
        return;
    }
    if (!has_hung_up || ++search->hang_ups == MOST_HANG_UPS) {
        search->hang_ups = 0;
        search->question.choice++;
        /* Refusals by ICMP are rationed, so the last of them may never come. */
        search->was_refused = true;
        search->gives_up_at = av_clock() + WAIT_FOR_STREAM;
    }
    try_doors(search);
}

static void ask_on_stream(struct av_cm_search *search)
{
    int error = 0;
    (void)getsockopt(search->stream.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    search->has_asked =
        !error && av_cm_exchange_begin(&search->buffer, &search->question, search->stream.fd) &&
        av_cm_file_watch(&search->stream, EPOLLIN, serve_stream) == 0;
    if (search->has_asked)
        return;
    if (error == 0 || error == ECONNREFUSED || error == ECONNRESET)
        pass_on(search, error != ECONNREFUSED);
    else /* no route, or a firewall: the timer tries again */
        av_cm_file_close(&search->stream);
}

/* Any user can take a door's local name, and pass the question on to another host, which has a
 * loopback address too. */
static bool is_diverted(const struct av_cm_search *search, const struct av_cm_note *answer)
{
    return search->is_local && av_cm_agent()->node->key &&
           av_cm_check_local(&(struct av_cm_name){.address = answer->sender.gid}) != 0;
}

static void hear_on_stream(struct av_cm_search *search)
{
    struct av_cm_note note;
    const int error = av_cm_note_receive(&note, &search->buffer, search->stream.fd);
    if (error == -EAGAIN)
        return;
    if (error || note.kind != AV_CM_NOTE_HERE || note.token != search->question.token ||
        is_diverted(search, &note) ||
        (!is_open(search) && !av_cm_place_equal(&note.sender, &search->answer.place))) {
        pass_on(search, error != 0);
        return;
    }
    search->answer.place = note.sender;
    search->tie = av_cm_tie(&av_cm_agent()->manager, &note.sender);
    av_cm_keep_checking(search->stream.fd);
    conclude(search, 0);
}

static void serve_stream(struct av_cm_file *file)
{
    struct av_cm_search *search = AV_CONTAINER(file, struct av_cm_search, stream);
    const bool was_open = is_open(search);
    if (search->has_asked)
        hear_on_stream(search);
    else
        ask_on_stream(search);
    if (was_open && !is_open(search))
        search->finished(search);
}

static void note_refusal(struct av_cm_search *search)
{
    if (!search->was_refused)
        search->gives_up_at = AV_MIN(search->gives_up_at, av_clock() + WAIT_FOR_STREAM);
    search->was_refused = true;
}

static void serve_datagrams(struct av_cm_file *file)
{
    struct av_cm_search *search = AV_CONTAINER(file, struct av_cm_search, datagrams);
    uint8_t bytes[AV_CM_PACKED_BYTES + 1];
    struct av_cm_note note;
    const long got = av_recv(file->fd, bytes, sizeof bytes);
    if (got == -ECONNREFUSED)
        note_refusal(search);
    if (got < 0)
        (void)av_recvmsg(file->fd, &(struct msghdr){0}, MSG_ERRQUEUE);
    if (av_cm_note_unpack(&note, &search->question.name.address, bytes, got) != 0 ||
        note.token != search->question.token || note.kind == AV_CM_NOTE_QUESTION)
        return;
    if (note.kind != AV_CM_NOTE_HERE) {
        note_refusal(search);
        return;
    }
    if (search->stream.fd < 0 || search->question.choice != note.choice) {
        search->question.choice = note.choice;
        (void)dial(search);
    }
    search->answer.place = note.sender;
    conclude(search, 0);
    search->finished(search);
}

/* Not connected, since the answer may come from another of the host's addresses. */
static bool open_datagrams(struct av_cm_search *search)
{
    struct av_cm_file *file = &search->datagrams;
    const int family = av_address_family(&search->question.name.address);
    if (av_cm_file_adopt(file, socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0)) != 0)
        return false;
    (void)av_set_option(file->fd, IPPROTO_IP, IP_RECVERR, 1);
    (void)av_set_option(file->fd, IPPROTO_IPV6, IPV6_RECVERR, 1);
    if (av_cm_file_watch(file, EPOLLIN, serve_datagrams) != 0)
        av_cm_file_close(file);
    return file->fd >= 0;
}

static void ask_by_datagram(struct av_cm_search *search)
{
    struct av_cm_note note = search->question;
    for (note.choice = 0; note.choice < AV_CM_DOOR_CHOICES; note.choice++) {
        uint8_t bytes[AV_CM_PACKED_BYTES];
        const size_t length = av_cm_note_pack(&note, bytes);
        union av_socket_name to =
            av_cm_socket_name(&note.name, av_cm_door_port(&note.name, note.choice));
        const struct msghdr message = {.msg_name = &to,
                                       .msg_namelen = sizeof to,
                                       .msg_iov = &(struct iovec){bytes, length},
                                       .msg_iovlen = 1};
        /* An earlier datagram's error is reported in place of sending this one. */
        if (av_sendmsg(search->datagrams.fd, &message) == -ECONNREFUSED) {
            note_refusal(search);
            (void)av_sendmsg(search->datagrams.fd, &message);
        }
    }
}

/* A door that takes the call and says nothing belongs to a process that is stopped. */
static av_time deadline(const struct av_cm_search *search)
{
    const bool is_waited_for = search->has_asked && search->stream.fd >= 0;
    return AV_MAX(search->gives_up_at, is_waited_for ? search->began_at + AV_CM_ANSWER_LIMIT : 0);
}

static void expire(struct av_timer *timer, av_time now)
{
    struct av_cm_search *search = AV_CONTAINER(timer, struct av_cm_search, timer);
    if (!is_open(search)) {
        av_cm_file_close(&search->stream);
        return;
    }
    /* If this process was held up, the answer may be lying there. */
    if (now >= deadline(search) && timer->late < HEAD_START) {
        const bool is_absent =
            search->was_refused && !(search->has_asked && search->stream.fd >= 0);
        conclude(search, is_absent ? -ECONNREFUSED : -ETIMEDOUT);
    } else {
        if (!search->is_local && (search->datagrams.fd >= 0 || open_datagrams(search)))
            ask_by_datagram(search);
        search->interval = AV_MIN(2 * search->interval, AV_SECOND / 2);
        plan(search,
             AV_MAX(AV_MIN(now + search->interval, deadline(search)), now + AV_MILLISECOND));
        if (search->stream.fd < 0)
            try_doors(search);
    }
    if (!is_open(search))
        search->finished(search);
}

void av_cm_search_begin(struct av_cm_search *search, const struct av_cm_name *name, bool is_local,
                        void (*finished)(struct av_cm_search *))
{
    const av_time now = av_clock();
    *search = (struct av_cm_search){
        .question = {.kind = AV_CM_NOTE_QUESTION,
                     .token = av_random(),
                     .name = *name,
                     .sender = av_cm_mailbox_place()},
        .is_local = is_local,
        .answer.status = -EINPROGRESS,
        .finished = finished,
        .stream = AV_CM_NO_FILE,
        .datagrams = AV_CM_NO_FILE,
        .began_at = now,
        .gives_up_at = now + av_cm_agent()->manager.patience,
        .interval = HEAD_START / 2,
    };
    av_timer_init(&search->timer, expire);
    av_list_init(&search->in_agent);
    av_list_append(&av_cm_agent()->searches, &search->in_agent);
    plan(search, now + HEAD_START);
    try_doors(search);
}

void av_cm_search_end(struct av_cm_search *search)
{
    drop_stream(search);
    av_cm_file_close(&search->datagrams);
    plan(search, AV_NEVER);
    av_list_remove(&search->in_agent);
}

void av_cm_searches_withdraw(void)
{
    AV_LIST_EACH (node, &av_cm_agent()->searches) {
        struct av_cm_search *search = AV_CONTAINER(node, struct av_cm_search, in_agent);
        drop_stream(search);
        av_cm_file_close(&search->datagrams);
        search->answered_at = 0;
    }
}
