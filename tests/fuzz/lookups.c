/* Commands written to rdma_cm's device file, and the notes of its lookup: questions at our doors,
 * and answers from a door that the fuzzer keeps. Messages follow as the mailbox hands them over. */
#include "cm/mailbox.h"
#include "cm/note.h"
#include "cm_messages.h"
#include "cm_program.h"
#include "core/slot.h"
#include "core/system.h"
#include "sealed_notes.h"

#include <stdlib.h>

enum entrance {
    BY_UNIX,
    BY_TCP,
    BY_UDP,
    ENTRANCES,
};

enum {
    KEPT_STREAMS = 4
};

static int door[ENTRANCES];
static int streams[KEPT_STREAMS];

/* So the peer's address on loopback counts as another host's, and is asked over the network. */
int __real_av_cm_check_local(const struct av_cm_name *name);
int __wrap_av_cm_check_local(const struct av_cm_name *name);
int __wrap_av_cm_check_local(const struct av_cm_name *name)
{
    const struct av_cm_place peer = cm_peer_place(0);
    return name->family != AF_IB && av_address_equal(&name->address, &peer.gid)
               ? -EADDRNOTAVAIL
               : __real_av_cm_check_local(name);
}

/* Binds or connects. Returns -1 if that fails. */
static int open_entrance(enum entrance entrance, uint32_t address, uint16_t port, bool is_door)
{
    union {
        struct sockaddr any;
        struct sockaddr_in ip;
        struct sockaddr_un local;
    } name = {.ip = {AF_INET, htons(port), {htonl(address)}, {0}}};
    const socklen_t size =
        entrance == BY_UNIX ? av_cm_door_name(&name.local, port) : sizeof name.ip;
    int fd =
        socket(name.any.sa_family,
               (entrance == BY_UDP ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    av_cm_end_abruptly(fd);
    if ((is_door ? bind(fd, &name.any, size) : connect(fd, &name.any, size)) != 0 &&
        errno != EINPROGRESS)
        av_close(&fd);
    return fd;
}

static void prepare(void)
{
    cm_program_prepare("udp");
    const uint16_t port =
        av_cm_door_port(&(struct av_cm_name){.space = RDMA_PS_TCP, .port = CM_PEERS_PORT}, 0);
    for (enum entrance entrance = 0; entrance < ENTRANCES; entrance++) {
        door[entrance] = open_entrance(entrance, INADDR_LOOPBACK + 1, port, true);
        EXPECT(door[entrance] >= 0 && (entrance == BY_UDP || listen(door[entrance], 64) == 0));
    }
    memset(streams, -1, sizeof streams);
}

static size_t write_note(struct av_cm_note note, uint8_t bytes[AV_CM_NOTE_BYTES + 1])
{
    note.sender = cm_peer_place(av_slot_first_qp(1));
    av_cm_note_write(&note, bytes);
    bytes[AV_CM_NOTE_BYTES] = 0;
    const size_t length = input_garble(bytes, AV_CM_NOTE_BYTES);
    struct av_cm_note read;
    if (av_cm_note_read(&read, bytes, (long)length)) {
        uint8_t again[AV_CM_NOTE_BYTES];
        av_cm_note_write(&read, again);
        EXPECT(memcmp(bytes, again, AV_CM_NOTE_BYTES - 6) == 0); /* but for what is reserved */
    }
    return length + (input_byte() == UINT8_MAX);
}

static void send_on_stream(int fd, struct av_cm_note note)
{
    uint8_t bytes[AV_CM_NOTE_BYTES + 1];
    const size_t length = write_note(note, bytes);
    const size_t first = input_below(length);
    (void)av_send(fd, bytes, first);
    cm_catch_up();
    (void)av_send(fd, bytes + first, length - first);
    cm_catch_up();
}

/* Its end breaks a tie. */
static void keep_stream(int fd)
{
    int *place = &ONE_OF(streams);
    av_close(place);
    *place = fd;
}

static void ask(void)
{
    av_cm_lock();
    const struct av_cm_id *id = cm_program_choose_id();
    const struct av_cm_note note = {.kind = AV_CM_NOTE_QUESTION,
                                    .name = id ? id->source : (struct av_cm_name){0}};
    const uint16_t port = id && id->door ? av_cm_door_port(&note.name, 0) : 0;
    av_cm_unlock();
    const enum entrance entrance = input_below(ENTRANCES);
    const int fd = port ? open_entrance(entrance, INADDR_LOOPBACK, port, false) : -1;
    if (fd < 0)
        return;
    uint8_t bytes[AV_CM_NOTE_BYTES + 1];
    if (entrance == BY_UDP)
        (void)av_send(fd, bytes, write_note(note, bytes));
    else
        send_on_stream(fd, note);
    cm_catch_up();
    struct av_cm_note answer;
    if (av_cm_note_read(&answer, bytes, av_recv(fd, bytes, sizeof bytes)) &&
        answer.kind == AV_CM_NOTE_HERE)
        target_reached(entrance == BY_UDP ? "found by datagram" : "found on a stream");
    keep_stream(fd);
}

static void answer(void)
{
    uint8_t bytes[AV_CM_NOTE_BYTES + 1];
    struct av_cm_note note;
    const enum av_cm_note_kind kind = input_rarely() ? AV_CM_NOTE_NOT_HERE : AV_CM_NOTE_HERE;
    union av_socket_name asker;
    socklen_t size = sizeof asker;
    const long got = recvfrom(door[BY_UDP], bytes, sizeof bytes, 0, &asker.any, &size);
    if (av_cm_note_read(&note, bytes, got)) {
        note.kind = kind;
        (void)sendto(door[BY_UDP], bytes, write_note(note, bytes), 0, &asker.any, size);
        target_reached("asked by datagram");
    }
    for (enum entrance entrance = 0; entrance < BY_UDP; entrance++) {
        const int fd = accept4(door[entrance], NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0)
            continue;
        cm_catch_up();
        if (av_cm_note_read(&note, bytes, av_recv(fd, bytes, sizeof bytes))) {
            note.kind = kind;
            send_on_stream(fd, note);
        }
        keep_stream(fd);
    }
    cm_catch_up();
}

static void send_message(void)
{
    struct av_cm_place from;
    uint8_t bytes[AV_MAD_BYTES];
    const size_t length = cm_program_message(&from, bytes);
    av_cm_lock();
    const struct av_cm_place own = av_cm_mailbox_place();
    if (input_below(8) == 7) /* it then comes from ourselves, and a little later */
        av_cm_mailbox_send(&av_cm_agent()->manager, &own, bytes);
    else
        av_cm_receive(&av_cm_agent()->manager, &from, bytes, length, av_clock());
    av_cm_unlock();
}

static void empty_door(void)
{
    for (enum entrance entrance = 0; entrance < BY_UDP; entrance++)
        for (int fd; (fd = accept4(door[entrance], NULL, NULL, SOCK_CLOEXEC)) >= 0;)
            av_close(&fd);
    while (av_recv(door[BY_UDP], &(char){0}, 1) >= 0)
        continue;
}

static void run(void)
{
    static void (*const moves[])(void) = {
        cm_program_act, cm_program_act, cm_program_act, cm_program_act,
        send_message,   send_message,   answer,         ask};
    if (input_below(8) == 7) {
        play_sealed_notes();
        return;
    }
    cm_program_start();
    while (input_has_more())
        ONE_OF(moves)();
    cm_program_end();
    for (unsigned i = 0; i < KEPT_STREAMS; i++)
        av_close(&streams[i]);
    empty_door();
    cm_catch_up();
}

const struct target target = {
    .prepare = prepare,
    .run = run,
    .milestones = (const char *const[]){"found by datagram", "found on a stream",
                                        "asked by datagram", "request event", "response event",
                                        "established event", "sealed notes", NULL},
    .needs_namespaces = true,
    .has_threads = true,
};
