/* Protection domains. */
#ifndef AV_VAPI_PD_H
#define AV_VAPI_PD_H

#include "hca.h"

struct vapi_pd {
    struct vapi_object object;
    struct ibv_pd *verbs;
};

#endif
