/* Parameter markers, allocation and byte order. */
#ifndef H_MTL_SYS_DEFS_H
#define H_MTL_SYS_DEFS_H

#include "../mtl_log.h"
#include "../mtl_types.h"

#include <stdlib.h>
#include <string.h>

#ifndef IN
#define IN
#endif
#ifndef OUT
#define OUT
#endif

#define MALLOC(bytes) malloc(bytes)
#define VMALLOC(bytes) malloc(bytes)
#define TMALLOC(type) ((type *)malloc(sizeof(type)))
#define TNMALLOC(type, count) ((type *)malloc(sizeof(type) * (count)))
#define FREE(memory) free(memory)
#define VFREE(memory) free(memory)

#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define MOSAL_cpu_to_be16(value) __builtin_bswap16(value)
#define MOSAL_cpu_to_be32(value) __builtin_bswap32(value)
#define MOSAL_cpu_to_be64(value) __builtin_bswap64(value)
#define MOSAL_cpu_to_le16(value) ((u_int16_t)(value))
#define MOSAL_cpu_to_le32(value) ((u_int32_t)(value))
#define MOSAL_cpu_to_le64(value) ((u_int64_t)(value))
#else
#define MOSAL_cpu_to_be16(value) ((u_int16_t)(value))
#define MOSAL_cpu_to_be32(value) ((u_int32_t)(value))
#define MOSAL_cpu_to_be64(value) ((u_int64_t)(value))
#define MOSAL_cpu_to_le16(value) __builtin_bswap16(value)
#define MOSAL_cpu_to_le32(value) __builtin_bswap32(value)
#define MOSAL_cpu_to_le64(value) __builtin_bswap64(value)
#endif

#define MOSAL_be16_to_cpu(value) MOSAL_cpu_to_be16(value)
#define MOSAL_be32_to_cpu(value) MOSAL_cpu_to_be32(value)
#define MOSAL_be64_to_cpu(value) MOSAL_cpu_to_be64(value)
#define MOSAL_le16_to_cpu(value) MOSAL_cpu_to_le16(value)
#define MOSAL_le32_to_cpu(value) MOSAL_cpu_to_le32(value)
#define MOSAL_le64_to_cpu(value) MOSAL_cpu_to_le64(value)

#endif
