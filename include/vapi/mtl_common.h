/* Vendor ids, rounding, and the functions of libmtl_common. */
#ifndef H_MTL_COMMON_H
#define H_MTL_COMMON_H

#include "mtl_types.h"
#include "sys/mtl_sys_defs.h"

enum {
    MT_MELLANOX_IEEE_VENDOR_ID = 0x02C9,
    MT_MELLANOX_PCI_VENDOR_ID = 0x15B3,
    MT_TOPSPIN_PCI_VENDOR_ID = 0x1867
};

/* Round to a multiple of 2 to the power `bits`. Shifts keep the width of `value`. */
#define MT_DOWN_ALIGNX(value, bits) (((value) >> (bits)) << (bits))
#define MT_UP_ALIGNX(value, bits) \
    ((((value) >> (bits)) + (MT_DOWN_ALIGNX(value, bits) != (value))) << (bits))

#define MT_DOWN_ALIGNX_VIRT(value, bits) MT_DOWN_ALIGNX((MT_virt_addr_t)(value), bits)
#define MT_UP_ALIGNX_VIRT(value, bits) MT_UP_ALIGNX((MT_virt_addr_t)(value), bits)
#define MT_DOWN_ALIGNX_PHYS(value, bits) MT_DOWN_ALIGNX((MT_phys_addr_t)(value), bits)
#define MT_UP_ALIGNX_PHYS(value, bits) MT_UP_ALIGNX((MT_phys_addr_t)(value), bits)
#define MT_DOWN_ALIGNX_U32(value, bits) MT_DOWN_ALIGNX((u_int32_t)(value), bits)
#define MT_UP_ALIGNX_U32(value, bits) MT_UP_ALIGNX((u_int32_t)(value), bits)
#define MT_DOWN_ALIGNX_U64(value, bits) MT_DOWN_ALIGNX((u_int64_t)(value), bits)
#define MT_UP_ALIGNX_U64(value, bits) MT_UP_ALIGNX((u_int64_t)(value), bits)
#define MT_DOWN_ALIGNX_SIZE(value, bits) MT_DOWN_ALIGNX((MT_size_t)(value), bits)
#define MT_UP_ALIGNX_SIZE(value, bits) MT_UP_ALIGNX((MT_size_t)(value), bits)
#define MT_DOWN_ALIGNX_ULONG(value, bits) MT_DOWN_ALIGNX((unsigned long)(value), bits)
#define MT_UP_ALIGNX_ULONG(value, bits) MT_UP_ALIGNX((unsigned long)(value), bits)
#define MT_DOWN_ALIGNX_ULONG_PTR(value, bits) MT_DOWN_ALIGNX((MT_ulong_ptr_t)(value), bits)
#define MT_UP_ALIGNX_ULONG_PTR(value, bits) MT_UP_ALIGNX((MT_ulong_ptr_t)(value), bits)

#ifdef __cplusplus
extern "C" {
#endif

const char *mtl_strerror(call_result_t result);
const char *mtl_strerror_sym(call_result_t result);
/* What follows the last slash of `path`. */
const char *mtl_basename(const char *path);

#ifdef __cplusplus
}
#endif

#endif
