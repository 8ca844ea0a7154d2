#include "inject/device.h"

#include "core/explain.h"
#include "core/lanes.h"
#include "core/qp.h"
#include "core/text.h"
#include "inject/plan.h"

#include <semaphore.h>
#include <stdlib.h>

/* The thread that brings about the moments. It exists only while a SPEC has some. */
struct watch {
    pthread_t thread;
    bool is_stopping;
};

/* Under the process lock. */
static struct av_list contexts = {&contexts, &contexts};
static bool has_had_spec;
static bool port_is_reported_down;

static _Atomic(struct watch *) watch;
static sem_t bell;
static _Atomic bool is_dead;

_Atomic bool av_inject_port_down;

bool av_inject_device_is_dead(void)
{
    return is_dead;
}

static void raise_in_all(enum av_device_event event)
{
    AV_LIST_EACH (node, &contexts) {
        struct av_context *context = AV_CONTAINER(node, struct av_context, in_process);
        av_event_raise(&context->async_events, &context->events[event]);
    }
}

static void set_port(bool is_down)
{
    av_inject_port_down = is_down;
    if (port_is_reported_down == is_down)
        return;
    port_is_reported_down = is_down;
    av_warn("injected: the port is %s", is_down ? "down" : "up");
    av_plan_tally(is_down ? AV_FAULT_PORT_DOWN : AV_FAULT_PORT_UP);
    av_lanes_visit(av_endpoint_follow_faults);
    raise_in_all(is_down ? AV_DEVICE_PORT_DOWN : AV_DEVICE_PORT_UP);
}

static void fail_qps(struct av_endpoint *endpoint)
{
    for (uint32_t i = 0; i < endpoint->qp_numbers; i++) {
        struct av_qp *qp = endpoint->qps[i];
        if (!qp || av_context_of(qp->verbs.context)->is_own)
            continue;
        av_note_failure(qp, "a fatal error of the device was injected");
        if (qp->xrc.target && qp->xrc.target->number == qp->number)
            qp->xrc.target->state = IBV_QPS_ERR;
        else if (qp->type != IBV_QPT_XRC_RECV)
            av_qp_fail(qp);
    }
}

static void kill_device(void)
{
    is_dead = true;
    av_warn("injected: a fatal error of the device");
    av_plan_tally(AV_FAULT_FATAL);
    av_lanes_visit(fail_qps);
    raise_in_all(AV_DEVICE_FATAL);
}

/* Returns the time of the next. */
static av_time bring_about_moments(void)
{
    av_time next;
    for (enum av_fault fault; (fault = av_plan_take_moment(av_clock(), &next)) != AV_FAULTS;) {
        if (fault == AV_FAULT_FATAL)
            kill_device();
        else
            set_port(fault == AV_FAULT_PORT_DOWN);
    }
    return next;
}

/* A request may have begun one that the thread has not come to yet. */
static void finish_due_moments(void)
{
    if (has_had_spec)
        (void)bring_about_moments();
}

static void *keep_watch(void *argument)
{
    const struct watch *self = argument;
    av_process_lock();
    while (!self->is_stopping) {
        const av_time next = bring_about_moments();
        const struct timespec deadline = av_timespec(next);
        av_process_unlock();
        (void)(next == AV_NEVER ? sem_wait(&bell)
                                : sem_clockwait(&bell, CLOCK_MONOTONIC, &deadline));
        av_process_lock();
    }
    av_process_unlock();
    return NULL;
}

static void forget_watch_in_child(struct av_fork_hook *hook)
{
    (void)hook;
    free(atomic_exchange(&watch, NULL));
}

static int start_watch(void)
{
    if (watch || av_list_is_empty(&contexts) || !av_plan_has_moments())
        return 0;
    struct watch *started = calloc(1, sizeof *started);
    const int error =
        started ? av_thread_start(&started->thread, "av-inject", keep_watch, started) : -ENOMEM;
    if (error)
        free(started);
    else
        watch = started;
    return error;
}

/* Drops the process lock. It and a successor may each take a ring that was meant for the other. */
static void stop_watch_and_unlock(void)
{
    struct watch *stopping = atomic_exchange(&watch, NULL);
    if (stopping)
        stopping->is_stopping = true;
    av_process_unlock();
    if (!stopping)
        return;
    do {
        (void)sem_post(&bell);
        av_nap();
    } while (pthread_tryjoin_np(stopping->thread, NULL) == EBUSY);
    free(stopping);
    (void)sem_post(&bell);
}

static int adopt(const struct av_spec *spec)
{
    static struct av_fork_hook fork_hook = {.in_child = forget_watch_in_child};
    if (!has_had_spec) {
        (void)sem_init(&bell, 0, 0);
        av_fork_hook_add(&fork_hook);
    }
    finish_due_moments();
    has_had_spec = true;
    av_plan_adopt(spec, av_clock());
    av_lanes_visit(av_endpoint_follow_faults);
    (void)bring_about_moments();
    (void)sem_post(&bell);
    return start_watch();
}

int av_inject(const char *text, struct av_reason *why)
{
    struct av_spec spec;
    int error = av_spec_parse(text, &spec, why);
    if (error)
        return error;
    av_process_lock();
    error = adopt(&spec);
    av_process_unlock();
    if (error)
        return av_fail(why, -error, "can't start the thread that times the faults: %s",
                       av_error_format(-error).text);
    return 0;
}

static int take_spec_of_settings(const struct av_settings *settings)
{
    struct av_spec spec;
    struct av_reason why;
    if (has_had_spec || !settings->inject[0])
        return 0;
    const int error = av_spec_parse(settings->inject, &spec, &why);
    return error ? error : adopt(&spec);
}

int av_inject_enlist(struct av_context *context)
{
    av_list_init(&context->in_process);
    if (context->is_own)
        return 0;
    av_process_lock();
    const bool was_dead = is_dead;
    av_list_append(&contexts, &context->in_process);
    int error = take_spec_of_settings(&context->node->settings);
    if (!error && has_had_spec)
        error = start_watch();
    av_process_unlock();
    /* A device that dies as it is opened still opens, and has the event to show. */
    if (!error && (was_dead || !is_dead) && av_inject_refuses(AV_CALL_OPEN_DEVICE))
        error = -errno;
    if (error)
        av_inject_dismiss(context);
    return error;
}

void av_inject_dismiss(struct av_context *context)
{
    av_process_lock();
    if (!context->is_own)
        finish_due_moments();
    av_list_remove(&context->in_process);
    if (!av_list_is_empty(&contexts)) {
        av_process_unlock();
        return;
    }
    is_dead = false;
    stop_watch_and_unlock();
}

void av_inject_keep_watch(void)
{
    if (watch || !av_plan_has_moments())
        return;
    av_process_lock();
    (void)start_watch(); /* the next call tries again */
    av_process_unlock();
}

/* What the request itself must meet is set at once, and the rest left to the thread. */
void av_inject_note_moments(unsigned moments)
{
    if (moments & av_moment_bit(AV_FAULT_PORT_DOWN))
        av_inject_port_down = true;
    if (moments & av_moment_bit(AV_FAULT_PORT_UP))
        av_inject_port_down = false;
    if (moments & av_moment_bit(AV_FAULT_FATAL))
        is_dead = true;
    (void)sem_post(&bell);
}
