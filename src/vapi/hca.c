/* Finding adapters by name, attaching to them and letting them go. */
#include "hca.h"

#include "result.h"
#include "roce.h"

#include <fcntl.h>
#include <stdio.h>

static void spell_alias(VAPI_hca_id_t alias, int position)
{
    snprintf(alias, HCA_MAXNAME, "InfiniHost%d", position);
}

/* A device answers to its alias, which old programs hard-code, and to its own name. */
static struct ibv_device *device_named(struct ibv_device **devices, const char *name)
{
    for (int i = 0; name && devices && devices[i]; i++) {
        VAPI_hca_id_t alias;
        spell_alias(alias, i);
        if (!strncmp(name, alias, HCA_MAXNAME) ||
            !strncmp(name, ibv_get_device_name(devices[i]), HCA_MAXNAME))
            return devices[i];
    }
    return NULL;
}

/* Right after device_named has found none. */
static VAPI_ret_t why_not_found(struct ibv_device **devices, const char *name)
{
    if (!devices && av_vapi_failure() == VAPI_EAGAIN)
        return VAPI_EAGAIN;
    return AV_VAPI_BECAUSE(VAPI_EINVAL_HCA_ID, "no adapter is named %.64s", name ? name : "NULL");
}

static void free_devices(struct ibv_device **devices)
{
    if (devices)
        ibv_free_device_list(devices);
}

static struct vapi_hca *attached_to(struct ibv_device *device)
{
    struct vapi_hca *hca = av_vapi_next_hca(NULL);

    while (hca &&
           strcmp(ibv_get_device_name(hca->context->device), ibv_get_device_name(device)) != 0)
        hca = av_vapi_next_hca(hca);
    return hca;
}

/* Joins threads that may be in a handler, so the control lock must not be held if any run. */
static void close_adapter(struct vapi_hca *hca)
{
    av_vapi_watcher_stop(&hca->async.watcher);
    av_vapi_dispatcher_destroy(&hca->dispatcher);
    av_vapi_roce_detach(hca);
    if (hca->channel)
        ibv_destroy_comp_channel(hca->channel);
    if (hca->context)
        ibv_close_device(hca->context);
    free(hca);
}

static bool make_non_blocking(int fd)
{
    int flags = fcntl(fd, F_GETFL);

    return flags >= 0 && fcntl(fd, F_SETFL, flags | O_NONBLOCK) == 0;
}

static VAPI_ret_t open_context(struct vapi_hca *hca, struct ibv_device *device)
{
    hca->context = ibv_open_device(device);
    if (!hca->context)
        return av_vapi_failure();
    hca->channel = ibv_create_comp_channel(hca->context);
    if (!hca->channel || !make_non_blocking(hca->channel->fd) ||
        !make_non_blocking(hca->context->async_fd))
        return av_vapi_failure();

    int error = ibv_query_device(hca->context, &hca->limits);
    if (!error)
        av_vapi_roce_attach(hca);
    return av_vapi_result(error);
}

static VAPI_ret_t attach(struct ibv_device *device, VAPI_hca_hndl_t *handle)
{
    struct vapi_hca *hca = attached_to(device);

    if (!hca) {
        hca = calloc(1, sizeof *hca);
        if (!hca)
            return VAPI_EAGAIN;
        av_vapi_dispatcher_init(&hca->dispatcher);

        VAPI_ret_t result = open_context(hca, device);
        if (result == VAPI_OK)
            result = av_vapi_add(&hca->object, VAPI_KIND_HCA, hca);
        if (result != VAPI_OK) {
            close_adapter(hca);
            return result;
        }
    }
    hca->attachments++;
    *handle = hca->object.handle;
    return VAPI_OK;
}

static bool is_busy(const struct vapi_hca *hca)
{
    /* A handler's thread can't join itself. */
    return hca->users || av_vapi_watcher_is_caller(&hca->dispatcher.watcher) ||
           av_vapi_watcher_is_caller(&hca->async.watcher);
}

static VAPI_ret_t detach(VAPI_hca_hndl_t handle, bool altogether)
{
    VAPI_ret_t result = VAPI_OK;
    struct vapi_hca *closing = NULL;

    av_vapi_control_lock();
    struct vapi_hca *hca = av_vapi_find_hca(handle);
    if (!hca) {
        result = VAPI_EINVAL_HCA_HNDL;
    } else if (hca->attachments > 1 && !altogether) {
        hca->attachments--;
    } else if (is_busy(hca)) {
        result = AV_VAPI_BECAUSE(VAPI_EBUSY,
                                 "%zu objects of the adapter are left, or a handler is the caller",
                                 (size_t)hca->users);
    } else {
        av_vapi_async_clear_all(hca);
        av_vapi_remove(&hca->object);
        closing = hca;
    }
    av_vapi_control_unlock();

    if (closing) {
        int cancel_state;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        close_adapter(closing);
        pthread_setcancelstate(cancel_state, NULL);
    }
    return result;
}

/* Gives VAPI_INVAL_HNDL for an adapter that exists but is not attached. */
static VAPI_ret_t look_up(const char *name, VAPI_hca_hndl_t *handle)
{
    av_vapi_control_lock();
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_device *device = device_named(devices, name);
    const struct vapi_hca *hca = device ? attached_to(device) : NULL;
    *handle = hca ? hca->object.handle : VAPI_INVAL_HNDL;
    VAPI_ret_t result = device ? VAPI_OK : why_not_found(devices, name);
    free_devices(devices);
    av_vapi_control_unlock();
    return result;
}

VAPI_ret_t EVAPI_list_hcas(u_int32_t room, u_int32_t *count, VAPI_hca_id_t *names)
{
    int found = 0;

    if (!count || (room && !names))
        return AV_VAPI_ANSWER(VAPI_EINVAL_PARAM);

    struct ibv_device **devices = ibv_get_device_list(&found);
    *count = devices ? (uint32_t)found : 0;
    if (!devices)
        return AV_VAPI_ANSWER(VAPI_ESYSCALL);
    ibv_free_device_list(devices);

    if (*count > room)
        return AV_VAPI_ANSWER(AV_VAPI_BECAUSE(
            VAPI_EAGAIN, "there are %u adapters, and room for %u names", *count, room));
    for (uint32_t i = 0; i < *count; i++)
        spell_alias(names[i], (int)i);
    return VAPI_OK;
}

VAPI_ret_t EVAPI_get_hca_hndl(const char *name, VAPI_hca_hndl_t *hca)
{
    if (!hca)
        return AV_VAPI_ANSWER(AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "hca is NULL"));

    av_vapi_control_lock();
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_device *device = device_named(devices, name);
    VAPI_ret_t result = device ? attach(device, hca) : why_not_found(devices, name);
    free_devices(devices);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t EVAPI_release_hca_hndl(VAPI_hca_hndl_t hca)
{
    return AV_VAPI_ANSWER(detach(hca, false));
}

VAPI_ret_t VAPI_open_hca(const char *name, VAPI_hca_hndl_t *hca)
{
    VAPI_hca_hndl_t attached;
    VAPI_ret_t result = look_up(name, &attached);

    if (hca)
        *hca = attached;
    return result == VAPI_OK ? VAPI_EBUSY : AV_VAPI_ANSWER(result);
}

VAPI_ret_t EVAPI_open_hca(const char *name, EVAPI_hca_profile_t *request,
                          EVAPI_hca_profile_t *reply)
{
    (void)request;
    (void)reply;
    return VAPI_open_hca(name, NULL);
}

VAPI_ret_t VAPI_close_hca(VAPI_hca_hndl_t hca)
{
    return AV_VAPI_ANSWER(detach(hca, true));
}

VAPI_ret_t EVAPI_close_hca(const char *name)
{
    VAPI_hca_hndl_t attached;
    VAPI_ret_t result = look_up(name, &attached);

    return AV_VAPI_ANSWER(attached == VAPI_INVAL_HNDL ? result : detach(attached, true));
}
