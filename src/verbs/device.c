/* Listing, opening and closing devices. */
#include "verbs/device.h"

#include "backend_rdma/rdma.h"
#include "backend_rdma/watch.h"
#include "core/context.h"
#include "core/system.h"
#include "monitor/monitor.h"
#include "verbs/backends.h"
#include "verbs/operations.h"
#include "verbs/owner.h"
#include "verbs/query.h"
#include "verbs/refusal.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

/* No kernel device has this name, so a program that opens the node can't reach an adapter. */
#define NODE_NAME "uverbs-any"

struct av_device av_the_device = {
    .verbs = {.node_type = IBV_NODE_CA,
              .transport_type = IBV_TRANSPORT_IB,
              .dev_name = NODE_NAME,
              .dev_path = "/sys/class/infiniband_verbs/" NODE_NAME},
};

__be64 av_device_guid(const struct av_address *address)
{
    enum {
        LOCALLY_ADMINISTERED = 0x02,
        PREFIX_DIGEST_BYTES = 3
    };
    uint8_t bytes[sizeof(__be64)] = {LOCALLY_ADMINISTERED};
    for (size_t i = 0; i < AV_IPV4_OFFSET; i++)
        bytes[1 + i % PREFIX_DIGEST_BYTES] ^= address->bytes[i];
    memcpy(&bytes[1 + PREFIX_DIGEST_BYTES], &address->bytes[AV_IPV4_OFFSET], sizeof(__be32));

    __be64 guid;
    memcpy(&guid, bytes, sizeof guid);
    return guid;
}

/* Programs read the device with no lock. It differs from the node only when the node is new, and
 * so when no list or context is left to read it through. */
static void describe_device(const struct av_node *node)
{
    struct ibv_device *verbs = &av_the_device.verbs;
    const char *name = node->settings.device_name;
    const __be64 guid = av_device_guid(&node->host.address);

    av_process_lock();
    if (av_the_device.guid != guid || strcmp(verbs->name, name) != 0) {
        av_the_device.guid = guid;
        (void)snprintf(verbs->name, sizeof verbs->name, "%s", name);
        (void)snprintf(verbs->ibdev_path, sizeof verbs->ibdev_path, "/sys/class/infiniband/%s",
                       name);
    }
    av_process_unlock();
}

/* Returns NULL with errno set. Verbs have no way to hand over a reason, so it is printed. */
static const struct av_node *acquire_node(void)
{
    const struct av_node *node;
    struct av_reason why;
    av_log_configure();
    const int status = av_node_acquire(av_choose_backends, &node, &why);
    if (status < 0) {
        av_warn("%s", why.text);
        errno = AV_WHY(-status, "%s", why.text);
        return NULL;
    }
    describe_device(node);
    return node;
}

/* Takes over the real devices but for one with our name, whose place in /sys the view has taken. */
static int add_real_devices(struct ibv_device **list, struct ibv_device **real)
{
    int count = 0;
    size_t left = 0;
    for (size_t i = 0; real[i]; i++) {
        if (strcmp(real[i]->name, av_the_device.verbs.name) == 0)
            real[left++] = real[i];
        else
            list[count++] = real[i];
    }
    real[left] = NULL;
    return count;
}

/* Ours comes first, since many programs take the first. Where it can't work, the others remain. */
static int list_ours_and_real(struct ibv_device ***list)
{
    struct ibv_device **real = NULL;
    struct av_reason why;
    const int real_count = av_rdma_is_beside_ours() ? av_rdma_list_devices(&real, &why) : 0;
    if (!acquire_node()) {
        *list = real;
        return real ? real_count : -errno;
    }

    int count = -ENOMEM;
    *list = calloc(2 + (real ? (size_t)real_count : 0), sizeof(struct ibv_device *));
    if (*list) {
        (*list)[0] = &av_the_device.verbs;
        count = 1 + (real ? add_real_devices(*list + 1, real) : 0);
    } else {
        av_node_release();
    }
    if (real)
        AV_SYSTEM(ibv_free_device_list, real);
    return count;
}

static int list_real(struct ibv_device ***list)
{
    struct av_reason why;
    const int count = av_rdma_list_devices(list, &why);
    if (count < 0)
        av_warn("%s", why.text);
    return count;
}

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    struct ibv_device **list = NULL;
    const int count = av_rdma_is_selected() ? list_real(&list) : list_ours_and_real(&list);
    if (num_devices)
        *num_devices = count < 0 ? 0 : count;
    return count < 0 ? av_refuse_with_null(-count) : list;
}

/* librdmacm sorts its list, so ours may be anywhere in it. The system frees any array from malloc,
 * as vendor libraries make lists of their own. */
void ibv_free_device_list(struct ibv_device **list)
{
    size_t real_count = 0;
    for (size_t i = 0; list && list[i]; i++) {
        if (av_is_real_device(list[i]))
            list[real_count++] = list[i];
        else
            av_node_release();
    }
    if (real_count > 0 && AV_SYSTEM_HAS(ibv_free_device_list)) {
        list[real_count] = NULL;
        AV_SYSTEM(ibv_free_device_list, list);
    } else {
        free(list);
    }
}

const char *ibv_get_device_name(struct ibv_device *device)
{
    if (av_is_real_device(device))
        return AV_SYSTEM(ibv_get_device_name, device);
    return device ? device->name : NULL;
}

__be64 ibv_get_device_guid(struct ibv_device *device)
{
    if (av_is_real_device(device))
        return AV_SYSTEM(ibv_get_device_guid, device);
    return device ? av_the_device.guid : 0;
}

/* The index is the kernel's, for netlink. Any number for ours would name somebody else's device. */
int ibv_get_device_index(struct ibv_device *device)
{
    return av_is_real_device(device) ? AV_SYSTEM(ibv_get_device_index, device) : -1;
}

/* The inline calls of <infiniband/verbs.h> fail by themselves on an entry that is NULL, or that a
 * newer header has added beyond `sz`. */
static void fill_verbs_context(struct av_context *context, int command_fd)
{
    context->verbs = (struct verbs_context){
        .query_port = av_verbs_query_port,
        .query_device_ex = av_verbs_query_device_ex,
        .sz = sizeof(struct verbs_context),
        .context = {.device = &av_the_device.verbs,
                    .ops = {._compat_query_device = ibv_query_device,
                            ._compat_query_port = ibv_query_port},
                    .cmd_fd = command_fd,
                    .async_fd = context->async_events.fd,
                    .num_comp_vectors = 1,
                    .mutex = PTHREAD_MUTEX_INITIALIZER,
                    .abi_compat = __VERBS_ABI_IS_EXTENDED},
    };
    av_offer_data_path(&context->verbs);
    av_offer_domains(&context->verbs);
    av_offer_memory(&context->verbs);
    av_offer_device_memory(&context->verbs);
    av_offer_extended_cqs(&context->verbs);
    av_offer_extended_qps(&context->verbs);
    av_offer_srqs(&context->verbs);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    if (av_is_real_device(device) && av_rdma_is_in_use())
        return av_real_watch(AV_SYSTEM(ibv_open_device, device));
    if (device != &av_the_device.verbs)
        return av_refuse_with_null(
            AV_WHY(ENODEV, "the device is not one from ibv_get_device_list"));
    const struct av_node *node = acquire_node();
    if (!node)
        return av_refuse_with_null(errno);

    /* It takes no command, but programs duplicate it and set its flags. */
    int command_fd = (int)av_system_result(eventfd(0, EFD_CLOEXEC));
    struct av_context *context = calloc(1, sizeof *context);
    int status = command_fd < 0 ? command_fd : -ENOMEM;
    if (command_fd >= 0 && context)
        status = av_context_open(context, node);
    if (status < 0) {
        av_close(&command_fd);
        free(context);
        av_node_release();
        return av_refuse_with_null(-status);
    }
    fill_verbs_context(context, command_fd);
    av_monitor_start();
    av_log(AV_LOG_INFO, "opened %s with --backend %s: %s on %s, LID %u", node->settings.device_name,
           node->settings.backend, av_address_format(&node->host.address).text,
           node->host.interface, node->host.lid);
    return &context->verbs.context;
}

int ibv_close_device(struct ibv_context *verbs)
{
    if (av_is_real(verbs))
        return av_real_close_device(verbs);
    struct av_context *context = av_context_of(verbs);
    av_context_close(context);
    av_close(&verbs->cmd_fd);
    free(context);
    av_node_release();
    return 0;
}
