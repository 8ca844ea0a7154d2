/* Finding a QP by its number, and a region by its lkey. All need the lock. */
#ifndef AV_CHECK_NUMBERS_H
#define AV_CHECK_NUMBERS_H

#include "check/records.h"

/* The newest QP or region with that number on the device, even if dead. */
void *av_object_numbered(enum av_object_kind kind, const struct ibv_device *device,
                         uint32_t number);
void av_object_set_number(struct av_object *object, uint32_t number);
void av_object_forget_number(struct av_object *object);

#endif
