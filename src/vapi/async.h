/* Asynchronous events, handed to the program's handlers. All under the control lock. */
#ifndef AV_VAPI_ASYNC_H
#define AV_VAPI_ASYNC_H

#include "handles.h"
#include "watcher.h"

struct vapi_async {
    struct vapi_watcher watcher;
    struct vapi_async_handler *handlers; /* oldest first */
    uint64_t handlers_ever_set;
    uint32_t serving; /* the handler that runs now, or 0 */
};

void av_vapi_async_clear_all(struct vapi_hca *hca);

#endif
