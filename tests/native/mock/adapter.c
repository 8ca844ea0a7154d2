/* A libibverbs with two adapters that check what they are given as real ones do, and move nothing.
 * It lacks the newer calls. */
#include "adapter.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#undef ibv_query_port

struct mock_record mock_record;

static struct ibv_device roce = {.name = "roce0", .transport_type = IBV_TRANSPORT_IB};
static struct ibv_device infiniband = {.name = "ib0", .transport_type = IBV_TRANSPORT_IB};

/* In the kernel's order. NULL is an empty entry. */
static const char *const gids[] = {
    "fe80::1", "fe80::1", "::ffff:10.77.1.2", [MOCK_IPV4_V2_INDEX] = "::ffff:10.77.1.2",
    NULL,      NULL,      "fd00::5",          "fd00::5"};

static void *refuse(int error)
{
    errno = error;
    return NULL;
}

static int release(void *object)
{
    free(object);
    return 0;
}

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    struct ibv_device **list = calloc(3, sizeof(struct ibv_device *));
    *num_devices = getenv("MOCK_HAS_NO_PROVIDER") ? 0 : 2;
    if (*num_devices) {
        list[0] = &roce;
        list[1] = &infiniband;
    }
    mock_record.device_references += *num_devices;
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    for (size_t i = 0; list[i]; i++) {
        if (list[i] != &roce && list[i] != &infiniband)
            abort();
        mock_record.device_references--;
    }
    free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
    return device->name;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    struct verbs_context *whole = malloc(sizeof *whole);
    *whole = (struct verbs_context){.sz = sizeof *whole,
                                    .context = {.device = device,
                                                .async_fd = eventfd(0, EFD_CLOEXEC),
                                                .abi_compat = __VERBS_ABI_IS_EXTENDED}};
    mock_offer_queues(whole);
    return &whole->context;
}

int ibv_close_device(struct ibv_context *context)
{
    close(context->async_fd);
    return release(verbs_get_ctx(context));
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    (void)context;
    *device_attr = (struct ibv_device_attr){.max_qp_wr = MOCK_STATED_DEPTH,
                                            .max_cqe = MOCK_CQ_ENTRIES,
                                            .max_sge = MOCK_SGES,
                                            .phys_port_cnt = 1};
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port_num,
                   struct _compat_ibv_port_attr *port_attr)
{
    struct ibv_port_attr *port = (struct ibv_port_attr *)port_attr;
    const int is_roce = context->device == &roce;
    port->state = IBV_PORT_ACTIVE;
    port->max_mtu = IBV_MTU_4096;
    port->active_mtu = is_roce ? IBV_MTU_1024 : IBV_MTU_4096;
    port->gid_tbl_len = sizeof gids / sizeof gids[0];
    port->pkey_tbl_len = 1;
    port->lid = is_roce ? 0 : MOCK_IB_LID;
    port->link_layer = is_roce ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND;
    return port_num == 1 ? 0 : EINVAL;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid)
{
    (void)context;
    (void)port_num;
    return inet_pton(AF_INET6, gids[index] ? gids[index] : "::", gid->raw) - 1;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
                      struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
    (void)context;
    (void)flags;
    (void)entry_size;
    if (!gids[gid_index])
        return ENODATA;
    *entry = (struct ibv_gid_entry){.gid_index = gid_index,
                                    .port_num = port_num,
                                    .gid_type =
                                        gid_index % 2 ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1,
                                    .ndev_ifindex = if_nametoindex("eth0")};
    inet_pton(AF_INET6, gids[gid_index], entry->gid.raw);
    return 0;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    struct ibv_comp_channel *channel = malloc(sizeof *channel);
    *channel = (struct ibv_comp_channel){.context = context, .fd = eventfd(0, EFD_CLOEXEC)};
    return channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    close(channel->fd);
    return release(channel);
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    struct ibv_pd *pd = malloc(sizeof *pd);
    *pd = (struct ibv_pd){.context = context};
    mock_record.domains++;
    return pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    mock_record.domains--;
    return release(pd);
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
                 struct ibv_qp_init_attr *init_attr)
{
    (void)attr_mask;
    (void)init_attr;
    attr->qp_state = qp->state;
    return 0;
}

static int take_address(const struct ibv_context *context, const struct ibv_ah_attr *address)
{
    mock_record.address = *address;
    return context->device == &roce && !address->is_global ? EINVAL : 0;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    if ((attr_mask & IBV_QP_AV) && take_address(qp->context, &attr->ah_attr))
        return EINVAL;
    if (attr_mask & IBV_QP_PATH_MTU)
        mock_record.path_mtu = attr->path_mtu;
    qp->state = attr->qp_state;
    mock_follow_state(qp);
    return 0;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    if (take_address(pd->context, attr))
        return refuse(EINVAL);
    struct ibv_ah *ah = malloc(sizeof *ah);
    *ah = (struct ibv_ah){.context = pd->context, .pd = pd};
    return ah;
}

int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port_num, struct ibv_wc *wc,
                        struct ibv_grh *grh, struct ibv_ah_attr *ah_attr)
{
    (void)context;
    (void)grh;
    *ah_attr = (struct ibv_ah_attr){.dlid = wc->slid, .port_num = port_num};
    return 0;
}

struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh,
                                     uint8_t port_num)
{
    (void)wc;
    (void)grh;
    (void)port_num;
    struct ibv_ah *ah = malloc(sizeof *ah);
    *ah = (struct ibv_ah){.context = pd->context, .pd = pd};
    return ah;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
    return release(ah);
}
