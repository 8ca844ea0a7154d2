#include "cm_program.h"

#include "cm/connection.h"
#include "cm/device_file.h"
#include "cm/mailbox.h"
#include "cm/qp1.h"
#include "cm_commands.h"
#include "cm_messages.h"
#include "core/limits.h"
#include "core/slot.h"
#include "core/system.h"

#include <fcntl.h>
#include <stdlib.h>

enum {
    CHANNELS = 2,
    KNOWN_IDS = 4,
};

static int channels[CHANNELS];
static uint32_t handles[KNOWN_IDS]; /* the newest first */

void cm_program_prepare(const char *backend)
{
    EXPECT(setenv("ANYVERBS_BACKEND", backend, 1) == 0);
    EXPECT(av_cm_open(O_CLOEXEC) >= 0);
    av_cm_lock();
    EXPECT(av_cm_mailbox_open() == 0);
    av_cm_unlock();
}

void cm_catch_up(void)
{
    av_cm_lock();
    av_cm_catch_up();
    av_cm_unlock();
}

void cm_program_start(void)
{
    for (unsigned i = 0; i < CHANNELS; i++)
        EXPECT((channels[i] = av_cm_open(O_CLOEXEC | O_NONBLOCK)) >= 0);
    memset(handles, UINT8_MAX, sizeof handles);
}

void cm_program_end(void)
{
    for (unsigned i = 0; i < CHANNELS; i++)
        av_close(&channels[i]);
    av_cm_lock();
    while (av_cm_agent()->channels.count > 1)
        av_cm_catch_up();
    EXPECT(av_cm_agent()->ids.count == 0 && av_cm_agent()->groups.count == 0);
    av_cm_unlock();
}

struct av_cm_id *cm_program_choose_id(void)
{
    static const uint8_t ages[] = {0, 0, 0, 0, 1, 1, 2, 3};
    struct av_table_entry *entry = av_table_first(&av_cm_agent()->ids, handles[ONE_OF(ages)]);
    return entry ? AV_CONTAINER(entry, struct av_cm_id, by_handle) : NULL;
}

/* What a program would most likely do next. */
static uint32_t usual_command(const struct av_cm_id *id)
{
    static const uint8_t of_idle[] = {RDMA_USER_CM_CMD_BIND, RDMA_USER_CM_CMD_RESOLVE_ADDR,
                                      RDMA_USER_CM_CMD_BIND_IP, RDMA_USER_CM_CMD_RESOLVE_IP};
    static const uint8_t of_connected[] = {
        RDMA_USER_CM_CMD_ACCEPT,       RDMA_USER_CM_CMD_ACCEPT,     RDMA_USER_CM_CMD_GET_EVENT,
        RDMA_USER_CM_CMD_INIT_QP_ATTR, RDMA_USER_CM_CMD_DISCONNECT, RDMA_USER_CM_CMD_CREATE_ID};
    switch (id->state) {
    case AV_CM_ID_IDLE:
        return ONE_OF(of_idle);
    case AV_CM_ID_BOUND:
        return RDMA_USER_CM_CMD_LISTEN;
    case AV_CM_ID_ADDR_RESOLVED:
        return RDMA_USER_CM_CMD_RESOLVE_ROUTE;
    case AV_CM_ID_ROUTE_RESOLVED:
        return RDMA_USER_CM_CMD_CONNECT;
    case AV_CM_ID_CONNECTED:
        return ONE_OF(of_connected);
    default:
        return RDMA_USER_CM_CMD_GET_EVENT;
    }
}

static void remember(uint32_t handle)
{
    memmove(&handles[1], handles, (KNOWN_IDS - 1) * sizeof *handles);
    handles[0] = handle;
}

static void take_event(const struct rdma_ucm_event_resp *event)
{
    if (event->event == AV_CM_EVENT_CONNECT_REQUEST) {
        remember(event->id);
        target_reached("request event");
    } else if (event->event == AV_CM_EVENT_CONNECT_RESPONSE) {
        target_reached("response event");
    } else if (event->event == AV_CM_EVENT_ESTABLISHED) {
        target_reached("established event");
    }
}

void cm_program_act(void)
{
    struct cm_command command;
    av_cm_lock();
    const struct av_cm_id *id = cm_program_choose_id();
    uint32_t number = id ? usual_command(id) : RDMA_USER_CM_CMD_CREATE_ID;
    if (input_below(4) == 3)
        number = input_below(AV_CM_CMD_WRITE_EVENT + 1);
    const bool is_in_second = id && id->channel == av_cm_channel_of(channels[1]);
    const unsigned channel = is_in_second != (number == RDMA_USER_CM_CMD_MIGRATE_ID);
    cm_command_make(&command, number, id ? av_cm_id_handle(id) : 0, id ? id->space : RDMA_PS_TCP,
                    channels[!channel]);
    av_cm_unlock();

    struct rdma_ucm_event_resp response = {0};
    if (!cm_command_write(channels[channel], &command, &response))
        return;
    if (command.header.cmd == RDMA_USER_CM_CMD_CREATE_ID)
        remember((uint32_t)response.uid); /* its response is just the handle */
    else if (command.header.cmd == RDMA_USER_CM_CMD_GET_EVENT)
        take_event(&response);
}

size_t cm_program_message(struct av_cm_place *from, uint8_t bytes[AV_MAD_BYTES])
{
    av_cm_lock();
    const struct av_cm_id *id = cm_program_choose_id();
    const struct av_cm_connection *connection = id ? id->connection : NULL;
    struct av_cm_name listener = id ? id->source : (struct av_cm_name){.family = AF_INET};
    if (listener.family != AF_INET6 && input_either())
        listener.address = av_cm_agent()->node->host.address;
    *from = cm_peer_place(av_cm_uses_qp1() ? AV_MANAGEMENT_QP_NUMBER : av_slot_first_qp(1));
    if (connection && connection->peer)
        *from = connection->peer->place;
    const size_t length =
        connection ? cm_message_for(connection, bytes) : cm_request_for(&listener, bytes);
    av_cm_unlock();
    return length;
}
