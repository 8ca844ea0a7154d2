/* Truth values and other basics. */
#ifndef H_MTL_TYPES_H
#define H_MTL_TYPES_H

#include "mtl_errno.h"
#include "sys/mtl_sys_types.h"

typedef unsigned char MT_bool;
typedef u_int32_t MT_dev_id_t;

/* C++ and C23 have the keyword. A later <stdbool.h> replaces this macro. */
#if !defined(__cplusplus) && !defined(bool) && \
    !(defined(__STDC_VERSION__) && __STDC_VERSION__ >= 202311L)
#define bool MT_bool
#endif

#ifndef TRUE
#define TRUE 1
#endif
#ifndef FALSE
#define FALSE 0
#endif
#define IS_TRUE(value) ((value) != 0)
#define IS_FALSE(value) ((value) == 0)

#define EMPTY
#define POWER2(exponent) (1 << (exponent))
#define MT_BYTE_ALIGN(bytes) __attribute__((aligned(bytes)))

#endif
