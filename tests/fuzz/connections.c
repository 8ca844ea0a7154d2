/* The connection manager's messages: into the manager alone, where time is a number, and through
 * QP1 into the whole agent. */
#include "cm/connection.h"
#include "cm_messages.h"
#include "cm_program.h"
#include "core/management.h"
#include "core/numbers.h"
#include "roce/envelope.h"

#include <stdlib.h>
#include <sys/socket.h>

enum {
    OWNERS = 4
};

static struct av_cm_manager manager;
static struct av_timers timers;
static av_time now;
static struct av_cm_connection *owned[OWNERS];
static uint8_t last_sent[AV_MAD_BYTES];
static int qp1_fd;

static void send_message(struct av_cm_manager *sender, const struct av_cm_place *to,
                         const uint8_t bytes[AV_MAD_BYTES])
{
    (void)sender, (void)to;
    memcpy(last_sent, bytes, AV_MAD_BYTES);
}

static enum av_cm_welcome welcome(struct av_cm_connection *connection, const struct av_mad *mad)
{
    (void)mad;
    struct av_cm_connection **owner = &ONE_OF(owned);
    if (*owner)
        return AV_CM_NOT_SERVED + input_below(AV_CM_BUSY);
    connection->owner = owner;
    *owner = connection;
    return AV_CM_TAKEN;
}

static void hear(struct av_cm_connection *connection, enum av_cm_news news,
                 const struct av_mad *mad)
{
    EXPECT(*(struct av_cm_connection **)connection->owner == connection);
    EXPECT(mad || (news != AV_CM_NEWS_REPLIED && news != AV_CM_NEWS_REJECTED));
    if (news == AV_CM_NEWS_TIMEWAIT_OVER)
        target_reached("timewait over");
}

static void release(struct av_cm_connection **owner)
{
    if (*owner)
        av_cm_release(*owner, now);
    *owner = NULL;
}

static void act_as_owner(struct av_cm_connection **owner, const struct av_cm_place *peer)
{
    struct av_cm_connection *connection = *owner;
    const struct av_mad mad = {.kind = input_either() ? AV_MAD_REQ : AV_MAD_SIDR_REQ,
                               .qp_number = 0x111};
    if (!connection)
        *owner = av_cm_prepare(&manager, &mad, owner);
    else if (input_rarely() || connection->state == AV_CM_CLOSED)
        release(owner);
    else if (input_rarely())
        (void)av_cm_reject(connection, &(struct av_mad){.status = AV_REJ_CONSUMER});
    else if (av_cm_request(connection, peer, now) != 0 && av_cm_reply(connection, &mad, now) != 0 &&
             av_cm_confirm(connection) != 0)
        av_cm_disconnect(connection, now);
}

static void pass_time(av_time length)
{
    const av_time end = now + length;
    while (av_timers_next(&timers) <= end)
        av_timers_run(&timers, now = AV_MAX(now, av_timers_next(&timers)));
    now = end;
}

static void take_step(struct av_cm_peer **tie)
{
    static const av_time waits[] = {AV_MILLISECOND, 60 * AV_MILLISECOND, 2 * AV_SECOND,
                                    75 * AV_SECOND};
    const struct av_cm_name listener = {.family = AF_INET, .space = RDMA_PS_TCP};
    const struct av_cm_place peer = cm_peer_place(1 + input_rarely());
    struct av_cm_connection **owner = &ONE_OF(owned);
    uint8_t bytes[AV_MAD_BYTES];
    const uint8_t choice = input_byte();
    if (choice >= 0xf8 && *tie) {
        av_cm_untie(*tie, now);
        *tie = NULL;
    } else if (choice >= 0xf8) {
        *tie = av_cm_tie(&manager, &peer);
    } else if (choice >= INPUT_RARE_FROM) {
        (void)input_garble(last_sent, sizeof last_sent);
        av_cm_take_refusal(&manager, &peer, last_sent, now);
    } else if (choice % 8 < 4) {
        const size_t length =
            *owner ? cm_message_for(*owner, bytes) : cm_request_for(&listener, bytes);
        av_cm_receive(&manager, &peer, bytes, length, now);
    } else if (choice % 8 < 7) {
        act_as_owner(owner, &peer);
    } else {
        pass_time(ONE_OF(waits));
    }
}

static void play_manager(void)
{
    static const struct av_cm_hooks hooks = {
        .send = send_message, .request = welcome, .tell = hear};
    struct av_cm_peer *tie = NULL;
    now = AV_SECOND;
    memset(last_sent, 0, sizeof last_sent);
    manager = (struct av_cm_manager){.hooks = &hooks,
                                     .timers = &timers,
                                     .patience = input_either() ? 5 * AV_SECOND : 0,
                                     .next_id = UINT32_MAX - 2};
    av_cm_manager_open(&manager);
    while (input_has_more())
        take_step(&tie);
    for (unsigned i = 0; i < OWNERS; i++)
        release(&owned[i]);
    /* Whatever the peer has said, all is forgotten in the end. */
    pass_time(AV_CM_ANSWER_LIMIT);
    if (tie)
        av_cm_untie(tie, now);
    pass_time(AV_CM_ANSWER_LIMIT);
    EXPECT(manager.by_local_id.count + manager.by_remote_id.count + manager.peers.count == 0);
    EXPECT(av_timers_next(&timers) == AV_NEVER);
    av_cm_manager_close(&manager);
}

static void send_to_qp1(void)
{
    struct av_cm_place from;
    struct av_management_datagram datagram = {.magic = {'A', 'V', 'Q', '1'},
                                              .version = htobe32(1),
                                              .own = av_cm_agent()->node->host.address,
                                              .was_refused = htobe32(input_rarely())};
    (void)cm_program_message(&from, datagram.bytes);
    const size_t length = input_garble(&datagram, sizeof datagram);
    datagram.other = from.gid;
    const struct sockaddr_in everybody = {.sin_family = AF_INET,
                                          .sin_port = htons(AV_ROCE_PORT),
                                          .sin_addr.s_addr = htonl(0x7fffffff)};
    (void)sendto(qp1_fd, &datagram, length, 0, (const struct sockaddr *)&everybody,
                 sizeof everybody);
    cm_catch_up();
}

static void play_qp1(void)
{
    cm_program_start();
    while (input_has_more())
        (input_below(3) == 2 ? send_to_qp1 : cm_program_act)();
    cm_program_end();
}

static void prepare(void)
{
    struct av_reason why;
    if (av_roce_load_crc(&why) != 0)
        target_skip(why.text);
    qp1_fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    EXPECT(setsockopt(qp1_fd, SOL_SOCKET, SO_BROADCAST, &(int){1}, sizeof(int)) == 0);
    cm_program_prepare("roce");
}

static void run(void)
{
    (input_either() ? play_qp1 : play_manager)();
}

const struct target target = {
    .prepare = prepare,
    .run = run,
    .milestones = (const char *const[]){"timewait over", "request event", "response event",
                                        "established event", NULL},
    .needs_namespaces = true,
    .has_threads = true,
};
