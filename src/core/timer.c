#include "core/timer.h"
#include "core/system.h"

#include <stddef.h>

void av_timer_init(struct av_timer *timer, void (*expire)(struct av_timer *, av_time))
{
    *timer = (struct av_timer){.due = AV_NEVER, .expire = expire};
}

static struct av_timer *meld(struct av_timer *a, struct av_timer *b)
{
    if (!a || !b)
        return a ? a : b;
    struct av_timer *parent = b->due < a->due ? b : a;
    struct av_timer *child = parent == a ? b : a;
    child->before = parent;
    child->sibling = parent->child;
    if (parent->child)
        parent->child->before = child;
    parent->child = child;
    return parent;
}

static struct av_timer *take_sibling(struct av_timer **siblings)
{
    struct av_timer *first = *siblings;
    if (first) {
        *siblings = first->sibling;
        first->sibling = NULL;
        first->before = NULL;
    }
    return first;
}

static struct av_timer *meld_siblings(struct av_timer *siblings)
{
    struct av_timer *pairs = NULL;
    while (siblings) {
        struct av_timer *first = take_sibling(&siblings);
        struct av_timer *pair = meld(first, take_sibling(&siblings));
        pair->sibling = pairs;
        pairs = pair;
    }
    struct av_timer *root = NULL;
    while (pairs)
        root = meld(root, take_sibling(&pairs));
    return root;
}

void av_timer_cancel(struct av_timers *timers, struct av_timer *timer)
{
    if (timer->due == AV_NEVER)
        return;
    if (!timer->before)
        timers->first = NULL;
    else if (timer->before->child == timer)
        timer->before->child = timer->sibling;
    else
        timer->before->sibling = timer->sibling;
    if (timer->sibling)
        timer->sibling->before = timer->before;
    timers->first = meld(timers->first, meld_siblings(timer->child));
    av_timer_init(timer, timer->expire);
}

AV_ASIDE void av_timer_move(struct av_timers *timers, struct av_timer *timer, av_time due)
{
    av_timer_cancel(timers, timer);
    timer->due = due;
    if (due != AV_NEVER)
        timers->first = meld(timers->first, timer);
}

AV_ASIDE void av_timers_run(struct av_timers *timers, av_time now)
{
    while (timers->first && timers->first->due <= now) {
        struct av_timer *timer = timers->first;
        const av_time late = now - timer->due;
        av_timer_cancel(timers, timer);
        timer->late = late;
        timer->expire(timer, now);
    }
}
