#include "core/address_handle.h"

#include "core/because.h"
#include "core/limits.h"
#include "core/route.h"
#include "monitor/monitor.h"

#include <stdlib.h>

enum {
    SERVICE_LEVEL_MASK = 0xf
};

/* As on hardware, an address that leads nowhere is accepted, and what is sent there is lost. */
static struct av_route route_of(const struct av_node *node, const struct ibv_ah_attr *path)
{
    struct av_route route = {.service_level = path->sl & SERVICE_LEVEL_MASK,
                             .is_global = path->is_global};
    if (path->is_global) {
        memcpy(route.address.bytes, path->grh.dgid.raw, sizeof route.address.bytes);
        route.flow = AV_GRH_VERSION | (uint32_t)path->grh.traffic_class << AV_GRH_CLASS_SHIFT |
                     (path->grh.flow_label & AV_GRH_FLOW_MASK);
        route.hop_limit = path->grh.hop_limit;
    }
    struct av_reason why;
    route.leads_nowhere = !av_address_is_group(&route.address) &&
                          av_route_to_host(node, path, &route.address, &why) != 0;
    if (route.leads_nowhere)
        av_warn("an address handle leads nowhere, so its datagrams will be lost: %s", why.text);
    return route;
}

int av_ah_create(struct av_pd *pd, const struct ibv_ah_attr *path, struct av_ah **created)
{
    struct av_context *context = av_context_of(pd->verbs.context);
    if (av_check_range("port_num", path->port_num, AV_PORT_NUMBER, AV_PORT_NUMBER) ||
        (path->is_global && av_check_range("grh.sgid_index", path->grh.sgid_index, 0, 0)))
        return -EINVAL;
    /* RoCE demands a GID. We take a LID in its place, but it has to be one or the other. */
    if (av_node_packets(context->node) && !path->is_global && path->dlid == 0)
        return AV_BECAUSE(EINVAL, "is_global and dlid are both 0, and RoCE needs a GID");
    struct av_ah *ah = malloc(sizeof *ah);
    if (!ah)
        return -ENOMEM;
    *ah = (struct av_ah){
        .verbs = {.context = pd->verbs.context, .pd = &pd->verbs},
        .route = route_of(context->node, path),
        .owner = pd,
    };
    av_list_init(&ah->in_context);

    av_process_lock();
    const bool fits = context->ah_count < AV_MAX_AH;
    if (fits) {
        ah->verbs.handle = context->ah_count++;
        pd->users++;
        av_list_append(&context->ahs, &ah->in_context);
    }
    av_process_unlock();
    if (!fits) {
        free(ah);
        return AV_BECAUSE(ENOMEM, "the context has %d address handles, the most that it can",
                          AV_MAX_AH);
    }
    if (!context->is_own)
        av_monitor_note_connection();
    *created = ah;
    return 0;
}

void av_ah_destroy(struct av_ah *ah)
{
    av_process_lock();
    av_context_of(ah->verbs.context)->ah_count--;
    ah->owner->users--;
    av_list_remove(&ah->in_context);
    av_process_unlock();
    free(ah);
}
