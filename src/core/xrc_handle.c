/* A handle is a QP that carries nothing. It takes the target's state, lets the usual state machine
 * change that, and puts it back. */
#include "core/because.h"
#include "core/lane.h"
#include "core/route.h"
#include "core/xrc.h"

static int lock(const struct av_xrcd *xrcd)
{
    av_process_lock();
    const int error = av_xrc_table_lock(&xrcd->table);
    if (error)
        av_process_unlock();
    return error;
}

static void unlock(const struct av_xrcd *xrcd)
{
    av_xrc_table_unlock(&xrcd->table);
    av_process_unlock();
}

static bool is_held_here(struct av_xrcd *xrcd, const struct av_xrc_target *target)
{
    AV_LIST_EACH (node, &xrcd->handles)
        if (AV_CONTAINER(node, struct av_qp, xrc.in_owner)->xrc.target == target)
            return true;
    return false;
}

/* A target can outlive the process whose slot gave it its number. */
static int add_target(struct av_xrcd *xrcd, struct av_qp *handle, struct av_xrc_target **target)
{
    int error = -EEXIST;
    for (uint32_t tries = 0; error == -EEXIST && tries < handle->endpoint->qp_numbers; tries++) {
        if (tries > 0) {
            av_lock(&handle->lane->lock);
            av_qp_leave(handle);
            av_qp_enter(handle, handle->endpoint);
            av_unlock(&handle->lane->lock);
        }
        error = av_xrc_table_add(&xrcd->table, handle->number, target);
    }
    return error == -EEXIST ? -ENOMEM : error;
}

static int find_target(struct av_xrcd *xrcd, uint32_t number, struct av_xrc_target **target)
{
    *target = av_xrc_table_find(&xrcd->table, number);
    if (!*target)
        return AV_BECAUSE(EINVAL, "the XRC domain has no QP %#x", number);
    if (is_held_here(xrcd, *target) || av_xrc_table_is_held_elsewhere(&xrcd->table, *target))
        return av_xrc_table_hold(&xrcd->table, *target);
    av_xrc_table_release(&xrcd->table, *target); /* its holders were killed */
    return AV_BECAUSE(EINVAL, "all the processes that had QP %#x open were killed", number);
}

/* The lane's threads look at it when a packet names the handle. */
static void set_target(struct av_qp *handle, struct av_xrc_target *target)
{
    av_lock(&handle->lane->lock);
    handle->xrc.target = target;
    av_unlock(&handle->lane->lock);
}

static int tie(struct av_qp *handle, struct av_xrcd *xrcd, uint32_t number)
{
    int error = lock(xrcd);
    if (error)
        return error;
    struct av_xrc_target *target = NULL;
    error = number ? find_target(xrcd, number, &target) : add_target(xrcd, handle, &target);
    if (!error) {
        handle->xrc.domain = xrcd;
        set_target(handle, target);
        handle->verbs.pd = NULL;
        handle->verbs.qp_num = target->number;
        handle->verbs.state = (enum ibv_qp_state)target->state;
        av_list_append(&xrcd->handles, &handle->xrc.in_owner);
    }
    unlock(xrcd);
    return error;
}

int av_xrc_open_target(struct av_xrcd *xrcd, uint32_t number, void *user, struct av_qp **handle)
{
    int error = av_qp_create(
        xrcd->pd, &(struct ibv_qp_init_attr){.qp_context = user, .qp_type = IBV_QPT_XRC_RECV},
        handle);
    if (error)
        return error;
    error = tie(*handle, xrcd, number);
    if (error)
        (void)av_qp_destroy(*handle);
    return error;
}

void av_xrc_release_target(struct av_qp *handle)
{
    struct av_xrcd *xrcd = handle->xrc.domain;
    struct av_xrc_target *target = handle->xrc.target;
    av_process_lock();
    av_list_remove(&handle->xrc.in_owner);
    set_target(handle, NULL);
    if (!is_held_here(xrcd, target) && av_xrc_table_lock(&xrcd->table) == 0) {
        av_xrc_table_release(&xrcd->table, target);
        av_xrc_table_unlock(&xrcd->table);
    }
    av_process_unlock();
}

static void load(struct av_qp *handle)
{
    const struct av_xrc_target *target = handle->xrc.target;
    const uint32_t state = target->state;
    handle->attr = target->attr;
    handle->state = (enum ibv_qp_state)AV_MIN(state, IBV_QPS_ERR);
    handle->responder.expected_psn = target->expected_psn;
}

static void store_peer(const struct av_qp *handle)
{
    struct av_xrc_target *target = handle->xrc.target;
    const struct ibv_qp_attr *attr = &handle->attr;
    struct av_location peer;
    struct av_reason why;
    if (av_route_to_qp(handle->endpoint->node, &attr->ah_attr, attr->dest_qp_num, &peer, &why) != 0)
        peer = (struct av_location){0};
    av_xrc_target_set_peer(target, &peer);
    target->peer_qp_number = attr->dest_qp_num;
    target->path_mtu = attr->path_mtu;
    target->traffic_class = attr->ah_attr.is_global ? attr->ah_attr.grh.traffic_class : 0;
}

static void store(const struct av_qp *handle, unsigned mask, uint32_t state_before)
{
    struct av_xrc_target *target = handle->xrc.target;
    const struct ibv_qp_attr *attr = &handle->attr;
    target->attr = *attr;
    target->access = attr->qp_access_flags;
    target->min_rnr_timer = attr->min_rnr_timer;
    target->max_rd_atomic = attr->max_dest_rd_atomic;
    if (mask & IBV_QP_AV)
        store_peer(handle);
    if (mask & IBV_QP_RQ_PSN) {
        target->expected_psn = handle->responder.expected_psn;
        target->messages = 0;
    }
    if ((mask & IBV_QP_AV) || handle->state == IBV_QPS_RESET)
        target->life++;
    /* A deputy may have failed it meanwhile, and only a reset undoes that. */
    if (handle->state == IBV_QPS_RESET)
        target->state = IBV_QPS_RESET;
    else
        atomic_compare_exchange_strong(&target->state, &state_before, handle->state);
}

int av_xrc_change_target(struct av_qp *handle, const struct ibv_qp_attr *attr, unsigned mask)
{
    int error = lock(handle->xrc.domain);
    if (error)
        return error;
    av_lane_enter(handle->lane);
    load(handle);
    const enum ibv_qp_state before = handle->state;
    error = av_qp_modify(handle, attr, mask);
    if (!error) {
        store(handle, mask, before);
        handle->verbs.state = handle->state;
    }
    av_lane_leave(handle->lane);
    unlock(handle->xrc.domain);
    return error;
}

void av_xrc_refresh_target(struct av_qp *handle)
{
    if (lock(handle->xrc.domain) != 0)
        return;
    av_lock(&handle->lane->lock);
    load(handle);
    av_unlock(&handle->lane->lock);
    unlock(handle->xrc.domain);
}
