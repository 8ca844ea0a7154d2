/* The listener's side of the lookup. */
#include "cm/binding.h"
#include "cm/lookup.h"
#include "cm/mailbox.h"
#include "cm/note.h"
#include "core/system.h"

#include <stdlib.h>
#include <sys/epoll.h>

/* Out of descriptors, an entrance would otherwise stay readable and be served without end. */
#define PAUSE (100 * AV_MILLISECOND)

enum {
    /* Streams that are no ties yet. The oldest makes way. A tie never does, since its caller would
     * take that for our end. */
    MOST_NEW_CALLERS = 256,
    LOCAL = 0,
    TCP,
    ENTRANCES,
};

struct entrance {
    struct av_cm_file file;
    struct av_timer pause;
};

struct av_cm_door {
    struct entrance entrances[ENTRANCES];
    struct av_cm_file udp;
};

struct caller {
    struct av_cm_file file;
    struct av_cm_note_buffer buffer;
    struct av_cm_peer *peer;
    struct av_list in_agent;
};

/* Turns a question into its answer. */
static bool answer(struct av_cm_note *note)
{
    if (note->kind != AV_CM_NOTE_QUESTION)
        return false;
    /* Or whoever diverted the question to this host would decide where the caller connects. */
    if (av_cm_agent()->node->key && av_cm_check_local(&note->name) != 0)
        return false;
    note->kind = av_cm_find_listener(&note->name) ? AV_CM_NOTE_HERE : AV_CM_NOTE_NOT_HERE;
    note->sender = av_cm_mailbox_place();
    return true;
}

static void drop_caller(struct caller *caller)
{
    if (caller->peer)
        av_cm_untie(caller->peer, av_clock());
    else
        av_cm_agent()->new_caller_count--;
    av_list_remove(&caller->in_agent);
    av_cm_file_close(&caller->file);
    free(caller);
}

void av_cm_callers_close(void)
{
    AV_LIST_EACH (node, &av_cm_agent()->callers)
        drop_caller(AV_CONTAINER(node, struct caller, in_agent));
    AV_LIST_EACH (node, &av_cm_agent()->new_callers)
        drop_caller(AV_CONTAINER(node, struct caller, in_agent));
}

static void tie_caller(struct caller *caller, const struct av_cm_place *place)
{
    struct av_cm_agent *agent = av_cm_agent();
    caller->peer = av_cm_tie(&agent->manager, place);
    if (!caller->peer)
        return;
    av_cm_keep_checking(caller->file.fd);
    agent->new_caller_count--;
    av_list_remove(&caller->in_agent);
    av_list_append(&agent->callers, &caller->in_agent);
}

/* The caller hangs up, whatever the answer. */
static void serve_caller(struct av_cm_file *file)
{
    struct caller *caller = AV_CONTAINER(file, struct caller, file);
    struct av_cm_note note = {0};
    const int error = av_cm_note_receive(&note, &caller->buffer, file->fd);
    if (error == -EAGAIN)
        return;
    const struct av_cm_place from = note.sender;
    if (error || !answer(&note) || !av_cm_note_send(&note, &caller->buffer, file->fd))
        drop_caller(caller);
    else if (note.kind == AV_CM_NOTE_HERE)
        tie_caller(caller, &from);
}

static void admit(struct av_cm_file *file)
{
    struct av_cm_agent *agent = av_cm_agent();
    struct caller *caller = calloc(1, sizeof *caller);
    const int error =
        caller ? av_cm_file_adopt(&caller->file, accept4(file->fd, NULL, NULL, SOCK_CLOEXEC))
               : -ENOMEM;
    if (error) {
        free(caller);
        if (error != -EAGAIN && error != -ECONNABORTED && av_cm_file_watch(file, 0, admit) == 0)
            av_timer_move(&agent->timers, &AV_CONTAINER(file, struct entrance, file)->pause,
                          av_clock() + PAUSE);
        return;
    }
    av_list_init(&caller->in_agent);
    av_list_append(&agent->new_callers, &caller->in_agent);
    if (++agent->new_caller_count > MOST_NEW_CALLERS)
        drop_caller(AV_CONTAINER(agent->new_callers.next, struct caller, in_agent));
    if (!av_cm_exchange_begin(&caller->buffer, NULL, caller->file.fd) ||
        av_cm_file_watch(&caller->file, EPOLLIN, serve_caller) != 0)
        drop_caller(caller);
}

static void resume(struct av_timer *timer, av_time now)
{
    (void)now;
    (void)av_cm_file_watch(&AV_CONTAINER(timer, struct entrance, pause)->file, EPOLLIN, admit);
}

static void serve_datagram(struct av_cm_file *file)
{
    uint8_t bytes[AV_CM_PACKED_BYTES];
    union av_socket_name from = {0};
    struct iovec part = {bytes, sizeof bytes};
    struct msghdr message = {
        .msg_name = &from, .msg_namelen = sizeof from, .msg_iov = &part, .msg_iovlen = 1};
    struct av_cm_note note;
    const long got = av_recvmsg(file->fd, &message, MSG_TRUNC);
    const struct av_address sender = av_address_of_name(&from.any);
    const int error = av_cm_note_unpack(&note, &sender, bytes, got);
    if (error == -EKEYREJECTED)
        part.iov_len = av_cm_refusal_pack(bytes);
    else
        part.iov_len = !error && answer(&note) ? av_cm_note_pack(&note, bytes) : 0;
    if (part.iov_len > 0)
        (void)av_sendmsg(file->fd, &message);
}

/* On every address of both families, where the host has both. */
static int open_on_network(struct av_cm_file *file, int type, uint16_t port)
{
    union av_socket_name name = {.ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    int error = av_cm_file_adopt(file, socket(AF_INET6, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (error == -EAFNOSUPPORT) {
        name.any.sa_family = AF_INET;
        error = av_cm_file_adopt(file, socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    }
    if (error)
        return error;
    (void)av_set_option(file->fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (type == SOCK_STREAM) {
        (void)av_set_option(file->fd, SOL_SOCKET, SO_REUSEADDR, 1);
        av_cm_end_abruptly(file->fd);
    }
    return (int)av_system_result(bind(file->fd, &name.any, sizeof name));
}

static int start_admitting(struct av_cm_file *file)
{
    return listen(file->fd, SOMAXCONN) == 0 ? av_cm_file_watch(file, EPOLLIN, admit) : -errno;
}

static int open_at(struct av_cm_door *door, uint16_t port)
{
    struct av_cm_file *local = &door->entrances[LOCAL].file;
    struct av_cm_file *tcp = &door->entrances[TCP].file;
    struct sockaddr_un name;
    const socklen_t name_bytes = av_cm_door_name(&name, port);
    int error =
        av_cm_file_adopt(local, socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!error && bind(local->fd, (const struct sockaddr *)&name, name_bytes) != 0)
        error = -errno;
    if (!error && av_cm_uses_network()) {
        error = open_on_network(&door->udp, SOCK_DGRAM, port);
        if (!error)
            error = av_cm_file_watch(&door->udp, EPOLLIN, serve_datagram);
        if (!error)
            error = open_on_network(tcp, SOCK_STREAM, port);
        if (!error)
            error = start_admitting(tcp);
    }
    return error ? error : start_admitting(local);
}

static void close_files(struct av_cm_door *door)
{
    av_cm_file_close(&door->udp);
    for (unsigned i = ENTRANCES; i-- > 0;) {
        av_timer_cancel(&av_cm_agent()->timers, &door->entrances[i].pause);
        av_cm_file_close(&door->entrances[i].file);
    }
}

int av_cm_door_open(const struct av_cm_name *name, struct av_cm_door **opened)
{
    struct av_cm_door *door = malloc(sizeof *door);
    if (!door)
        return -ENOMEM;
    door->udp = AV_CM_NO_FILE;
    for (unsigned i = 0; i < ENTRANCES; i++) {
        door->entrances[i].file = AV_CM_NO_FILE;
        av_timer_init(&door->entrances[i].pause, resume);
    }
    int error = -EADDRINUSE;
    for (unsigned choice = 0; choice < AV_CM_DOOR_CHOICES && error == -EADDRINUSE; choice++) {
        error = open_at(door, av_cm_door_port(name, choice));
        if (!error) {
            *opened = door;
            return 0;
        }
        close_files(door);
    }
    if (error == -EADDRINUSE)
        av_warn("can't listen on rdma_cm port %u: all %u ports where peers would ask for it are "
                "taken, such as %u; choose another, or see --port-base",
                name->port, AV_CM_DOOR_CHOICES, av_cm_door_port(name, 0));
    free(door);
    return error;
}

void av_cm_door_close(struct av_cm_door *door)
{
    close_files(door);
    free(door);
}
