#include "cm_commands.h"

#include "cm/device_file.h"
#include "cm_program.h"
#include "core/numbers.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>

enum {
    RESPONSE_BYTES = 1024,
    LONGEST_OPTION = 1024,
};

/* Returns its size. The first commands have no room for AF_IB, and get the start of one. */
static uint16_t put_address(void *to, size_t room, uint16_t space, uint16_t port, bool is_group)
{
    static const struct {
        sa_family_t family;
        uint32_t ipv4;
    } choices[] = {
        {AF_INET, INADDR_LOOPBACK}, {AF_INET, INADDR_LOOPBACK + 1},
        {AF_INET, INADDR_ANY},      {AF_INET6, 0},
        {AF_IB, INADDR_LOOPBACK},
    };
    const uint32_t choice = input_below(COUNT_OF(choices));
    struct av_cm_name name = {
        .family = choices[choice].family,
        .space = space,
        .port = input_rarely() ? 0 : port,
        .address = av_address_from_ipv4(htonl(is_group ? 0xefc00001 : choices[choice].ipv4)),
    };
    if (name.family == AF_INET6)
        name.address = (struct av_address){{is_group ? 0xff : 0, [15] = input_either()}};
    struct sockaddr_storage address = {0};
    const uint16_t size = av_cm_name_write(&name, &address);
    memcpy(to, &address, AV_MIN(size, room));
    return size;
}

#define PUT_ADDRESS(member, port, is_group) \
    put_address(&(member), sizeof(member), space, port, is_group)

static struct rdma_ucm_conn_param make_parameters(bool is_valid)
{
    return (struct rdma_ucm_conn_param){
        .qp_num = 0x4000, .private_data_len = (uint8_t)input_near(8), .valid = is_valid};
}

static void make_option(struct rdma_ucm_set_option *option)
{
    static const uint32_t lengths[] = {1, sizeof(int), sizeof(int), 1};
    const bool is_path = input_either();
    option->level = is_path ? RDMA_OPTION_IB : RDMA_OPTION_ID;
    option->optname = is_path ? RDMA_OPTION_IB_PATH : input_below(COUNT_OF(lengths));
    option->optlen = is_path ? sizeof(struct ib_path_rec_data) : lengths[option->optname];
}

static void fill(struct cm_command *command, uint32_t handle, uint16_t space, int other_fd)
{
    static const uint16_t spaces[] = {RDMA_PS_TCP, RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB};
    static const uint8_t types[] = {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_XRC_SEND, 0};
    __typeof__(command->in) *in = &command->in;
    switch (command->header.cmd) {
    case RDMA_USER_CM_CMD_CREATE_ID:
        in->create.ps = ONE_OF(spaces);
        in->create.qp_type = ONE_OF(types);
        break;
    case RDMA_USER_CM_CMD_BIND_IP:
        PUT_ADDRESS(in->bind_ip.addr, CM_OWN_PORT, false);
        break;
    case RDMA_USER_CM_CMD_BIND:
        in->bind.addr_size = PUT_ADDRESS(in->bind.addr, CM_OWN_PORT, false);
        break;
    case RDMA_USER_CM_CMD_RESOLVE_IP:
        PUT_ADDRESS(in->resolve_ip.dst_addr, CM_PEERS_PORT, input_rarely());
        break;
    case RDMA_USER_CM_CMD_RESOLVE_ADDR:
        in->resolve.dst_size = PUT_ADDRESS(in->resolve.dst_addr, CM_PEERS_PORT, false);
        in->resolve.src_size = input_rarely() ? PUT_ADDRESS(in->resolve.src_addr, 0, false) : 0;
        in->resolve.timeout_ms = 2000;
        break;
    case RDMA_USER_CM_CMD_JOIN_IP_MCAST:
        PUT_ADDRESS(in->join_ip.addr, 0, true);
        break;
    case RDMA_USER_CM_CMD_JOIN_MCAST:
        in->join.addr_size = PUT_ADDRESS(in->join.addr, 0, true);
        break;
    case RDMA_USER_CM_CMD_LEAVE_MCAST:
        in->destroy.id = av_cm_agent()->next_group_handle - input_below(3);
        break;
    case RDMA_USER_CM_CMD_CONNECT:
        in->connect.conn_param = make_parameters(true);
        break;
    case RDMA_USER_CM_CMD_ACCEPT:
        in->accept.conn_param = make_parameters(input_either());
        break;
    case RDMA_USER_CM_CMD_INIT_QP_ATTR:
        in->qp.qp_state = input_below(IBV_QPS_ERR);
        break;
    case RDMA_USER_CM_CMD_QUERY:
        in->query.option = input_below(RDMA_USER_CM_QUERY_GID + 1);
        break;
    case RDMA_USER_CM_CMD_SET_OPTION:
        make_option(&in->option);
        break;
    case RDMA_USER_CM_CMD_NOTIFY:
        in->notify.event = IBV_EVENT_COMM_EST;
        break;
    case RDMA_USER_CM_CMD_MIGRATE_ID:
        in->migrate = (struct rdma_ucm_migrate_id){.id = handle, .fd = (uint32_t)other_fd};
        break;
    case AV_CM_CMD_WRITE_EVENT:
        in->event.event = AV_CM_EVENT_USER;
        break;
    default:
        break;
    }
}

void cm_command_make(struct cm_command *command, uint32_t number, uint32_t handle, uint16_t space,
                     int other_fd)
{
    const struct av_cm_command_kind *kind = av_cm_command_kind(number);
    memset(command, 0, sizeof *command);
    command->header = (struct rdma_ucm_cmd_hdr){number, sizeof command->in, RESPONSE_BYTES};
    if (kind->names_id)
        memcpy((char *)&command->in + kind->id_at, &handle, sizeof handle);
    fill(command, handle, space, other_fd);
    if (input_rarely()) {
        command->header.in = (uint16_t)input_near(kind->least_bytes);
        command->header.out = (uint16_t)input_near(kind->least_response_bytes);
    }
    if (input_rarely())
        input_spoil(command, sizeof command->header + kind->least_bytes);
}

static uint8_t *make_option_value(struct rdma_ucm_set_option *option)
{
    const struct ib_path_rec_data path = {.flags = IB_PATH_GMP | IB_PATH_PRIMARY |
                                                   IB_PATH_BIDIRECTIONAL};
    option->optlen %= LONGEST_OPTION;
    uint8_t *value = option->optlen ? calloc(1, option->optlen) : NULL;
    if (value) {
        memcpy(value, &path, AV_MIN(sizeof path, option->optlen));
        input_spoil(value, option->optlen);
    }
    option->optval = (uintptr_t)value;
    return value;
}

bool cm_command_write(int fd, struct cm_command *command, struct rdma_ucm_event_resp *response)
{
    const struct av_cm_command_kind *kind = av_cm_command_kind(command->header.cmd);
    const size_t room = command->header.out;
    const size_t wanted = input_near(sizeof command->header + command->header.in);
    const size_t length = AV_MIN(wanted, sizeof *command);
    uint8_t *answer = calloc(1, room + !room);
    uint8_t *written = malloc(length + !length);
    uint8_t *value = command->header.cmd == RDMA_USER_CM_CMD_SET_OPTION
                         ? make_option_value(&command->in.option)
                         : NULL;
    EXPECT(answer && written);
    if (kind && kind->least_response_bytes > 0)
        memcpy((char *)&command->in + kind->response_at, &(uint64_t){(uintptr_t)answer},
               sizeof(uint64_t));
    memcpy(written, command, length);
    const ssize_t result = av_cm_write(fd, written, length);
    EXPECT(result == (ssize_t)length || (result < 0 && result >= -EHWPOISON));
    memcpy(response, answer, AV_MIN(room, sizeof *response));
    free(value);
    free(written);
    free(answer);
    return result > 0;
}
