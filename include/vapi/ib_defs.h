/* Types and constants of the InfiniBand architecture. */
#ifndef H_IB_DEFS_H
#define H_IB_DEFS_H

#include "mtl_types.h"

typedef u_int8_t IB_port_t;
typedef u_int8_t IB_sl_t;
typedef u_int8_t IB_vl_t;
typedef u_int8_t IB_static_rate_t;
typedef u_int8_t IB_link_width_t;
typedef u_int16_t IB_lid_t;
typedef u_int16_t IB_pkey_t;
typedef u_int16_t IB_dev_id_t;
typedef u_int32_t IB_wqpn_t;
typedef u_int32_t IB_eecn_t;
typedef u_int32_t IB_rkey_t;
typedef u_int32_t IB_qkey_t;
typedef u_int32_t IB_psn_t;
typedef u_int32_t IB_port_cap_mask_t;
typedef u_int64_t IB_virt_addr_t;

/* These three are big-endian; every other value is in host order. */
typedef u_int8_t IB_gid_t[16];
typedef u_int8_t IB_guid_t[8];
typedef u_int8_t IB_gid_prefix_t[8];

#define IB_VALID_MULTICAST_GID(gid) ((gid)[0] == 0xFF)

#define IB_LRH_LEN 8
#define IB_GRH_LEN 40
#define IB_BTH_LEN 12
#define IB_DETH_LEN 8
#define IB_MAD_LEN 256

#define MIN_UC_LID 1
#define MAX_UC_LID 0xBFFF
#define MIN_MC_LID 0xC000
#define MAX_MC_LID 0xFFFE
#define PERMIS_LID 0xFFFF

#define INVALID_PKEY 0
#define NULL_IB_PORT 0xFF
#define IB_MULTICAST_QP 0xFFFFFF
#define IB_PSN_MAX 0xFFFFFF
#define IB_LOCAL_ACK_TIMEOUT_NUM_BITS 5
#define IB_RNR_NAK_TIMER_NUM_BITS 5

enum {
    IB_TS_RC,
    IB_TS_RD,
    IB_TS_UC,
    IB_TS_UD,
    IB_TS_RAW
};
typedef u_int32_t IB_ts_t;

enum {
    MTU256 = 1,
    MTU512,
    MTU1024,
    MTU2048,
    MTU4096
};
typedef u_int32_t IB_mtu_t;

typedef enum {
    PORT_NOP,
    PORT_DOWN,
    PORT_INITIALIZE,
    PORT_ARMED,
    PORT_ACTIVE = 4
} IB_port_state_t;

typedef enum {
    IB_CAP_MASK_IS_SM = 0x2,
    IB_CAP_MASK_IS_NOTICE_SUP = 0x4,
    IB_CAP_MASK_IS_TRAP_SUP = 0x8,
    IB_CAP_MASK_IS_AUTO_MIGR_SUP = 0x20,
    IB_CAP_MASK_IS_SL_MAP_SUP = 0x40,
    IB_CAP_MASK_IS_MKEY_NVRAM = 0x80,
    IB_CAP_MASK_IS_PKEY_NVRAM = 0x100,
    IB_CAP_MASK_IS_LED_INFO_SUP = 0x200,
    IB_CAP_MASK_IS_SM_DISABLED = 0x400,
    IB_CAP_MASK_IS_SYS_IMAGE_GUID_SUP = 0x800,
    IB_CAP_MASK_IS_PKEY_SW_EXT_PORT_TRAP_SUP = 0x1000,
    IB_CAP_MASK_IS_CONN_MGMT_SUP = 0x10000,
    IB_CAP_MASK_IS_SNMP_TUNN_SUP = 0x20000,
    IB_CAP_MASK_IS_REINIT_SUP = 0x40000,
    IB_CAP_MASK_IS_DEVICE_MGMT_SUP = 0x80000,
    IB_CAP_MASK_IS_VENDOR_CLS_SUP = 0x100000,
    IB_CAP_MASK_IS_DR_NOTICE_SUP = 0x200000,
    IB_CAP_MASK_IS_CAP_MASK_NOTICE_SUP = 0x400000,
    IB_CAP_MASK_IS_BOOT_MGMT_SUP = 0x800000
} IB_capability_mask_bits_t;

/* Named after the delay in milliseconds; note that 0 is the longest. */
enum {
    IB_RNR_NAK_TIMER_655_36 = 0,
    IB_RNR_NAK_TIMER_0_01,
    IB_RNR_NAK_TIMER_0_02,
    IB_RNR_NAK_TIMER_0_03,
    IB_RNR_NAK_TIMER_0_04,
    IB_RNR_NAK_TIMER_0_06,
    IB_RNR_NAK_TIMER_0_08,
    IB_RNR_NAK_TIMER_0_12,
    IB_RNR_NAK_TIMER_0_16,
    IB_RNR_NAK_TIMER_0_24,
    IB_RNR_NAK_TIMER_0_32,
    IB_RNR_NAK_TIMER_0_48,
    IB_RNR_NAK_TIMER_0_64,
    IB_RNR_NAK_TIMER_0_96,
    IB_RNR_NAK_TIMER_1_28,
    IB_RNR_NAK_TIMER_1_92,
    IB_RNR_NAK_TIMER_2_56,
    IB_RNR_NAK_TIMER_3_84,
    IB_RNR_NAK_TIMER_5_12,
    IB_RNR_NAK_TIMER_7_68,
    IB_RNR_NAK_TIMER_10_24,
    IB_RNR_NAK_TIMER_15_36,
    IB_RNR_NAK_TIMER_20_48,
    IB_RNR_NAK_TIMER_30_72,
    IB_RNR_NAK_TIMER_40_96,
    IB_RNR_NAK_TIMER_61_44,
    IB_RNR_NAK_TIMER_81_92,
    IB_RNR_NAK_TIMER_122_88,
    IB_RNR_NAK_TIMER_163_84,
    IB_RNR_NAK_TIMER_245_76,
    IB_RNR_NAK_TIMER_327_68,
    IB_RNR_NAK_TIMER_491_52 = 31
};
typedef u_int32_t IB_rnr_nak_timer_code_t;

typedef enum {
    IB_COMP_SUCCESS,
    IB_COMP_LOC_LEN_ERR,
    IB_COMP_LOC_QP_OP_ERR,
    IB_COMP_LOC_EE_OP_ERR,
    IB_COMP_LOC_PROT_ERR,
    IB_COMP_WR_FLUSH_ERR,
    IB_COMP_MW_BIND_ERR,
    IB_COMP_BAD_RESP_ERR,
    IB_COMP_LOC_ACCS_ERR,
    IB_COMP_REM_INV_REQ_ERR,
    IB_COMP_REM_ACCESS_ERR,
    IB_COMP_REM_OP_ERR,
    IB_COMP_RETRY_EXC_ERR,
    IB_COMP_RNR_RETRY_EXC_ERR,
    IB_COMP_LOC_RDD_VIOL_ERR,
    IB_COMP_REM_INV_RD_REQ_ERR,
    IB_COMP_REM_ABORT_ERR,
    IB_COMP_INV_EECN_ERR,
    IB_COMP_INV_EEC_STATE_ERR,
    IB_COMP_FATAL_ERR,
    IB_COMP_GENERAL_ERR
} IB_comp_status_t;

#endif
