/* Results of the support libraries. No verb returns one. */
#ifndef H_MTL_ERRNO_H
#define H_MTL_ERRNO_H

#include <errno.h>

typedef enum {
    MT_OK = 0,
    MT_ERROR = -1,
    MT_ENOINIT = -2,
    MT_EINVAL = -3,
    MT_ENORSC = -4,
    MT_EPERM = -5,
    MT_ENOSYS = -6,
    MT_EAGAIN = -7,
    MT_EINTR = -12
} call_result_t;

#endif
