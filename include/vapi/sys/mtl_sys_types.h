/* Integers as wide as a pointer, and their print formats. */
#ifndef H_MTL_SYS_TYPES_H
#define H_MTL_SYS_TYPES_H

#include <sys/types.h>

#define MT_API

typedef unsigned int MT_u_int_t;
typedef long MT_long_ptr_t;
typedef unsigned long MT_ulong_ptr_t;
typedef unsigned long MT_virt_addr_t;
typedef unsigned long MT_phys_addr_t;
typedef unsigned long MT_offset_t;
typedef unsigned long MT_size_t;

#if defined(__SIZEOF_POINTER__) && __SIZEOF_POINTER__ == 4
typedef short MT_half_ptr_t;
typedef unsigned short MT_uhalf_ptr_t;
#define U64_FMT "0x%llX"
#else
typedef int MT_half_ptr_t;
typedef unsigned int MT_uhalf_ptr_t;
#define U64_FMT "0x%lX"
#endif

#define SIZE_T_FMT "0x%lX"
#define SIZE_T_XFMT "0x%lX"
#define OFF_T_FMT "0x%lX"
#define VIRT_ADDR_FMT "0x%lX"
#define PHYS_ADDR_FMT "0x%lX"
#define MT_ULONG_PTR_FMT "0x%lX"
#define SIZE_T_DFMT "%lu"
#define MT_PID_FMT "%lu"

#endif
