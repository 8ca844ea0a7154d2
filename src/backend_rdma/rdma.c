#include "backend_rdma/rdma.h"

#include "backend_rdma/libraries.h"
#include "core/system.h"
#include "core/text.h"
#include "seal/key_file.h"
#include "verbs/private_abi.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static const char *selected_backend(void)
{
    const char *name = secure_getenv("ANYVERBS_BACKEND");
    return name && name[0] != '\0' ? name : "auto";
}

bool av_rdma_is_selected(void)
{
    return strcmp(selected_backend(), av_backend_rdma.name) == 0;
}

static bool is_node(int folder, const char *name, void *context)
{
    (void)folder, (void)context;
    return strncmp(name, "uverbs", strlen("uverbs")) == 0;
}

/* By system calls alone, since the view adds our own node to this folder. */
static bool kernel_has_devices(void)
{
    char path[IBV_SYSFS_PATH_MAX + sizeof "/class/infiniband_verbs"];
    (void)snprintf(path, sizeof path, "%s/class/infiniband_verbs", ibv_get_sysfs_path());
    return av_visit_folder(path, is_node, NULL);
}

bool av_rdma_is_beside_ours(void)
{
    return strcmp(selected_backend(), "auto") == 0 && !av_key_file_named() && kernel_has_devices();
}

bool av_rdma_is_in_use(void)
{
    struct av_reason why;
    return av_system_is_loaded() ||
           ((av_rdma_is_selected() || av_rdma_is_beside_ours()) && av_system_load(&why) == 0);
}

int av_rdma_list_devices(struct ibv_device ***list, struct av_reason *why)
{
    if (av_key_file_forbid("real devices", why) != 0)
        return -EINVAL;
    if (!kernel_has_devices())
        return av_fail(why, ENODEV,
                       "this machine has no RDMA device; load its adapter's driver and ib_uverbs, "
                       "or use --backend auto");
    const int error = av_system_load(why);
    if (error)
        return error;
    int count = 0;
    struct ibv_device **devices = AV_SYSTEM(ibv_get_device_list, &count);
    if (!devices)
        return av_fail(why, ENODEV, "the system's libibverbs can't list its devices: %s",
                       av_error_format(errno).text);
    if (count == 0) {
        AV_SYSTEM(ibv_free_device_list, devices);
        return av_fail(why, ENODEV,
                       "the kernel has an RDMA device, but the system's libibverbs lists none; "
                       "install its provider (ibverbs-providers), and in a container pass "
                       "/dev/infiniband in");
    }
    *list = devices;
    return count;
}

static int probe(const struct av_host *host, struct av_reason *why)
{
    (void)host;
    struct ibv_device **devices = NULL;
    const int count = av_rdma_list_devices(&devices, why);
    if (count < 0)
        return count;
    AV_SYSTEM(ibv_free_device_list, devices);
    return 0;
}

const struct av_backend av_backend_rdma = {
    .name = "rdma",
    .summary = "the machine's real devices, through the system's libibverbs",
    .traits = ANYVERBS_BACKEND_IS_NATIVE,
    .probe = probe,
};
