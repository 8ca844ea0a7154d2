#include "check/numbers.h"

static struct av_ranges numbers;

struct numbering {
    enum av_object_kind kind;
    const struct ibv_device *device;
};

static bool is_numbered_by(const struct av_range *range, const void *argument)
{
    const struct numbering *numbering = argument;
    const struct av_object *object = AV_RECORD(range, av_object, by_number);
    return object->kind == numbering->kind && object->context->device == numbering->device;
}

void *av_object_numbered(enum av_object_kind kind, const struct ibv_device *device, uint32_t number)
{
    struct av_range *found =
        av_ranges_find(&numbers, number, number, is_numbered_by, &(struct numbering){kind, device});
    return found ? AV_RECORD(found, av_object, by_number) : NULL;
}

void av_object_set_number(struct av_object *object, uint32_t number)
{
    av_object_forget_number(object);
    struct av_object *older = av_object_numbered(object->kind, object->context->device, number);
    if (older)
        av_object_forget_number(older);
    av_ranges_add(&numbers, &object->by_number, number, number);
}

void av_object_forget_number(struct av_object *object)
{
    av_ranges_remove(&numbers, &object->by_number);
}
