/* Every type, enumeration and mask of VAPI and EVAPI. */
#ifndef H_VAPI_TYPES_H
#define H_VAPI_TYPES_H

#include "ib_defs.h"
#include "mtl_common.h"

/* Handles */

typedef u_int32_t VAPI_hca_hndl_t;
typedef u_int32_t VAPI_mr_hndl_t;
typedef u_int32_t VAPI_eec_hndl_t;
typedef u_int32_t VAPI_rdd_hndl_t;
typedef u_int32_t VAPI_devmem_hndl_t;
typedef u_int32_t VAPI_k_cq_hndl_t;
typedef u_int32_t VAPI_k_qp_hndl_t;
typedef u_int32_t EVAPI_async_handler_hndl_t;
typedef u_int32_t EVAPI_fmr_hndl_t;
typedef MT_ulong_ptr_t VAPI_pd_hndl_t;
typedef MT_ulong_ptr_t VAPI_cq_hndl_t;
typedef MT_ulong_ptr_t VAPI_qp_hndl_t;
typedef MT_ulong_ptr_t VAPI_srq_hndl_t;
typedef MT_ulong_ptr_t VAPI_mw_hndl_t;
typedef MT_ulong_ptr_t VAPI_ud_av_hndl_t;
typedef MT_ulong_ptr_t EVAPI_compl_handler_hndl_t;

/* 32 bits of ones, also in the handles that are wider. */
#define VAPI_INVAL_HNDL 0xFFFFFFFF
#define VAPI_INVAL_PD_HNDL 0xFFFFFFFF
#define VAPI_INVAL_SRQ_HNDL 0xFFFFFFFF

/* Numbers */

typedef u_int8_t VAPI_sched_queue_t;
typedef u_int8_t VAPI_retry_count_t;
typedef u_int8_t VAPI_timeout_t;
typedef u_int8_t VAPI_gid_t[16];
typedef u_int16_t VAPI_pkey_t;
typedef u_int16_t VAPI_ethertype_t;
typedef u_int32_t VAPI_qp_num_t;
typedef u_int32_t VAPI_eec_num_t;
typedef u_int32_t VAPI_psn_t;
typedef u_int32_t VAPI_qkey_t;
typedef u_int32_t VAPI_lkey_t;
typedef u_int32_t VAPI_rkey_t;
typedef u_int32_t VAPI_pkey_ix_t;
typedef u_int32_t VAPI_key_counter_t;
typedef u_int32_t VAPI_cqe_num_t;
typedef u_int32_t VAPI_imm_data_t;
typedef u_int32_t EVAPI_vendor_err_syndrome_t;
typedef u_int64_t VAPI_virt_addr_t;
typedef u_int64_t VAPI_phy_addr_t;
typedef u_int64_t VAPI_size_t;
typedef u_int64_t VAPI_wr_id_t;

/* Results: all but VAPI_OK are negative */

enum {
    VAPI_OK = 0,
    VAPI_EGEN = -255,
    VAPI_EFATAL,
    VAPI_EAGAIN = -253,
    VAPI_ENOMEM,
    VAPI_EBUSY = -251,
    VAPI_ETIMEOUT,
    VAPI_EINTR,
    VAPI_EPERM,
    VAPI_ENOSYS,
    VAPI_ESYSCALL,
    VAPI_EINVAL_PARAM = -245,
    VAPI_EINVAL_HCA_HNDL,
    VAPI_EINVAL_HCA_ID,
    VAPI_EINVAL_COUNTER,
    VAPI_EINVAL_COUNT_VAL,
    VAPI_EINVAL_PD_HNDL = -240,
    VAPI_EINVAL_RD_UNSUPPORTED,
    VAPI_EINVAL_RDD_HNDL,
    VAPI_EINVAL_AV_HNDL,
    VAPI_E2BIG_WR_NUM,
    VAPI_E2BIG_SG_NUM,
    VAPI_EINVAL_SERVICE_TYPE,
    VAPI_ENOSYS_ATTR,
    VAPI_EINVAL_ATTR,
    VAPI_ENOSYS_ATOMIC,
    VAPI_EINVAL_PKEY_IX = -230,
    VAPI_EINVAL_PKEY_TBL_ENTRY,
    VAPI_EINVAL_QP_HNDL,
    VAPI_EINVAL_QP_STATE,
    VAPI_EINVAL_SRQ_HNDL,
    VAPI_ESRQ,
    VAPI_EINVAL_EEC_HNDL,
    VAPI_EINVAL_MIG_STATE,
    VAPI_EINVAL_MTU,
    VAPI_EINVAL_PORT,
    VAPI_EINVAL_RNR_NAK_TIMER = -220,
    VAPI_EINVAL_LOCAL_ACK_TIMEOUT,
    VAPI_E2BIG_RAW_DGRAM_NUM,
    VAPI_EINVAL_QP_TYPE,
    VAPI_ENOSYS_RAW,
    VAPI_EINVAL_CQ_HNDL,
    VAPI_E2BIG_CQ_NUM,
    VAPI_CQ_EMPTY = -213,
    VAPI_EINVAL_VA,
    VAPI_EINVAL_LEN,
    VAPI_EINVAL_ACL = -210,
    VAPI_EINVAL_PADDR,
    VAPI_EINVAL_OFST,
    VAPI_EINVAL_MR_HNDL,
    VAPI_EINVAL_MW_HNDL,
    VAPI_EINVAL_OP,
    VAPI_EINVAL_NOTIF_TYPE,
    VAPI_EINVAL_SG_FMT,
    VAPI_EINVAL_SG_NUM,
    VAPI_E2BIG_MCG_SIZE,
    VAPI_EINVAL_MCG_GID = -200,
    VAPI_EOL,
    VAPI_ERROR_MAX,
    VAPI_ERROR_DUMMY_CODE
};
typedef int32_t VAPI_ret_t;

/* Adapters */

#define HCA_MAXNAME 32
typedef char VAPI_hca_id_t[HCA_MAXNAME];

typedef enum {
    VAPI_ATOMIC_CAP_NONE,
    VAPI_ATOMIC_CAP_HCA,
    VAPI_ATOMIC_CAP_GLOB
} VAPI_atomic_cap_t;

typedef enum {
    VAPI_RESIZE_OUS_WQE_CAP = 0x1,
    VAPI_BAD_PKEY_COUNT_CAP = 0x2,
    VAPI_BAD_QKEY_COUNT_CAP = 0x4,
    VAPI_RAW_MULTI_CAP = 0x8,
    VAPI_AUTO_PATH_MIG_CAP = 0x10,
    VAPI_CHANGE_PHY_PORT_CAP = 0x20,
    VAPI_UD_AV_PORT_ENFORCE_CAP = 0x40,
    VAPI_CURR_QP_STATE_MOD_CAP = 0x80,
    VAPI_SHUTDOWN_PORT_CAP = 0x100,
    VAPI_INIT_TYPE_CAP = 0x200,
    VAPI_PORT_ACTIVE_EV_CAP = 0x400,
    VAPI_SYS_IMG_GUID_CAP = 0x800,
    VAPI_RC_RNR_NAK_GEN_CAP = 0x1000
} VAPI_hca_cap_flags_t;

typedef enum {
    HCA_ATTR_IS_SM = 1,
    HCA_ATTR_IS_SNMP_TUN_SUP = 2,
    HCA_ATTR_IS_DEV_MGT_SUP = 4,
    HCA_ATTR_IS_VENDOR_CLS_SUP = 8,
    HCA_ATTR_MAX = 16
} VAPI_hca_attr_mask_enum_t;
typedef u_int32_t VAPI_hca_attr_mask_t;

#define HCA_ATTR_MASK_CLR_ALL(mask) ((mask) = 0)
#define HCA_ATTR_MASK_SET_ALL(mask) ((mask) = 0xF)
#define HCA_ATTR_MASK_SET(mask, bits) ((mask) |= (bits))
#define HCA_ATTR_MASK_CLR(mask, bits) ((mask) &= ~(u_int32_t)(bits))
#define HCA_ATTR_IS_SET(mask, bits) (((mask) & (bits)) != 0)
#define HCA_ATTR_IS_FLAGS_SET(mask) HCA_ATTR_IS_SET(mask, 0xF)

typedef struct {
    u_int32_t vendor_id;
    u_int32_t vendor_part_id;
    u_int32_t hw_ver;
    u_int64_t fw_ver; /* major << 32 | minor << 16 | patch */
} VAPI_hca_vendor_t;

typedef struct {
    u_int32_t max_num_qp;
    u_int32_t max_qp_ous_wr;
    u_int32_t flags;
    u_int32_t max_num_sg_ent;
    u_int32_t max_num_sg_ent_rd;
    u_int32_t max_num_cq;
    u_int32_t max_num_ent_cq;
    u_int32_t max_num_mr;
    u_int64_t max_mr_size;
    u_int32_t max_pd_num;
    u_int32_t page_size_cap;
    IB_port_t phys_port_num;
    u_int16_t max_pkeys;
    IB_guid_t node_guid;
    VAPI_timeout_t local_ca_ack_delay;
    u_int8_t max_qp_ous_rd_atom;
    u_int8_t max_ee_ous_rd_atom;
    u_int8_t max_res_rd_atom;
    u_int8_t max_qp_init_rd_atom;
    u_int8_t max_ee_init_rd_atom;
    VAPI_atomic_cap_t atomic_cap;
    u_int32_t max_ee_num;
    u_int32_t max_rdd_num;
    u_int32_t max_mw_num;
    u_int32_t max_raw_ipv6_qp;
    u_int32_t max_raw_ethy_qp;
    u_int32_t max_mcast_grp_num;
    u_int32_t max_mcast_qp_attach_num;
    u_int32_t max_total_mcast_qp_attach_num;
    u_int32_t max_ah_num;
    u_int32_t max_num_fmr;
    u_int32_t max_num_map_per_fmr;
    u_int32_t max_num_srq;
    u_int32_t max_wqe_per_srq;
    u_int32_t max_srq_sentries;
    MT_bool srq_resize_supported;
} VAPI_hca_cap_t;

typedef struct {
    IB_mtu_t max_mtu;
    u_int32_t max_msg_sz;
    IB_lid_t lid;
    u_int8_t lmc;
    IB_port_state_t state;
    IB_port_cap_mask_t capability_mask;
    u_int8_t max_vl_num;
    VAPI_key_counter_t bad_pkey_counter;
    VAPI_key_counter_t qkey_viol_counter;
    IB_lid_t sm_lid;
    IB_sl_t sm_sl;
    u_int16_t pkey_tbl_len;
    u_int16_t gid_tbl_len;
    VAPI_timeout_t subnet_timeout;
    u_int8_t initTypeReply;
} VAPI_hca_port_t;

typedef struct {
    MT_bool reset_qkey_counter;
    MT_bool is_sm;
    MT_bool is_snmp_tun_sup;
    MT_bool is_dev_mgt_sup;
    MT_bool is_vendor_cls_sup;
} VAPI_hca_attr_t;

typedef struct EVAPI_hca_profile_t {
    u_int32_t num_qp;
    u_int32_t num_cq;
    u_int32_t num_pd;
    u_int32_t num_mr;
    u_int32_t num_mw;
    u_int32_t max_qp_ous_rd_atom;
    u_int32_t max_mcg;
    u_int32_t qp_per_mcg;
    MT_bool require;
} EVAPI_hca_profile_t;

typedef enum {
    EVAPI_MAD_IGNORE_MKEY = 1
} EVAPI_proc_mad_opt_enum_t;
typedef u_int32_t EVAPI_proc_mad_opt_t;

typedef enum {
    EVAPI_DEVMEM_EXT_DRAM
} EVAPI_devmem_type_t;

typedef struct {
    VAPI_size_t total_mem;
    VAPI_size_t free_mem;
    VAPI_size_t largest_chunk;
} EVAPI_devmem_info_t;

/* Addresses */

#define VAPI_GRH_LEN 40
#define EVAPI_DEFAULT_AVS_PER_PD 0xFFFFFFFF

typedef struct {
    IB_gid_t dgid;
    IB_sl_t sl;
    IB_lid_t dlid;
    u_int8_t src_path_bits;
    IB_static_rate_t static_rate; /* a delay between packets; 0 is full speed */
    MT_bool grh_flag;
    u_int8_t traffic_class;
    u_int8_t hop_limit;
    u_int32_t flow_label;
    u_int8_t sgid_index;
    IB_port_t port;
} VAPI_ud_av_t;

/* Memory */

enum {
    VAPI_EN_LOCAL_WRITE = 1,
    VAPI_EN_REMOTE_WRITE = 2,
    VAPI_EN_REMOTE_READ = 4,
    VAPI_EN_REMOTE_ATOM = 8,
    VAPI_EN_MEMREG_BIND = 16
};
typedef u_int32_t VAPI_mrw_acl_t;

typedef enum {
    VAPI_MR,
    VAPI_MW,
    VAPI_MPR,
    VAPI_MSHAR
} VAPI_mrw_type_t;

typedef enum {
    VAPI_MR_CHANGE_TRANS = 1,
    VAPI_MR_CHANGE_PD = 2,
    VAPI_MR_CHANGE_ACL = 4
} VAPI_mr_change_flags_t;
typedef u_int32_t VAPI_mr_change_t;

typedef struct {
    VAPI_phy_addr_t start;
    VAPI_phy_addr_t size;
} VAPI_phy_buf_t;

typedef struct {
    VAPI_mrw_type_t type;
    VAPI_lkey_t l_key;
    VAPI_rkey_t r_key;
    VAPI_virt_addr_t start;
    VAPI_size_t size;
    VAPI_pd_hndl_t pd_hndl;
    VAPI_mrw_acl_t acl;
    MT_size_t pbuf_list_len;
    VAPI_phy_buf_t *pbuf_list_p;
    VAPI_phy_addr_t iova_offset;
} VAPI_mr_t;
typedef VAPI_mr_t VAPI_mrw_t;

typedef struct {
    VAPI_lkey_t mr_lkey;
    IB_virt_addr_t start;
    VAPI_size_t size;
    VAPI_mrw_acl_t acl;
} VAPI_mw_bind_t;

typedef struct {
    VAPI_pd_hndl_t pd_hndl;
    VAPI_mrw_acl_t acl;
    u_int32_t max_pages;
    u_int8_t log2_page_sz;
    u_int32_t max_outstanding_maps;
} EVAPI_fmr_t;

typedef struct {
    VAPI_virt_addr_t start;
    VAPI_size_t size;
    MT_size_t page_array_len;
    VAPI_phy_addr_t *page_array;
} EVAPI_fmr_map_t;

/* Queue pairs */

enum {
    VAPI_TS_RC,
    VAPI_TS_RD,
    VAPI_TS_UC,
    VAPI_TS_UD,
    VAPI_TS_RAW,
    VAPI_NUM_TS_TYPES
};
typedef u_int32_t VAPI_ts_type_t;

enum {
    VAPI_RESET,
    VAPI_INIT,
    VAPI_RTR,
    VAPI_RTS,
    VAPI_SQD,
    VAPI_SQE,
    VAPI_ERR
};
typedef u_int32_t VAPI_qp_state_t;

enum {
    VAPI_REGULAR_QP,
    VAPI_SMI_QP,
    VAPI_GSI_QP,
    VAPI_RAW_IPV6_QP,
    VAPI_RAW_ETY_QP
};
typedef u_int32_t VAPI_special_qp_t;
typedef u_int32_t VAPI_qp_type_t;

typedef enum {
    VAPI_SIGNAL_ALL_WR = 0,
    VAPI_SIGNAL_REQ_WR
} VAPI_sig_type_t;

typedef enum {
    VAPI_MIGRATED,
    VAPI_REARM,
    VAPI_ARMED
} VAPI_mig_state_t;

typedef enum {
    VAPI_EN_REM_WRITE = 1,
    VAPI_EN_REM_READ = 2,
    VAPI_EN_REM_ATOMIC_OP = 4
} VAPI_rdma_atom_acl_enum_t;
typedef u_int32_t VAPI_rdma_atom_acl_t;

typedef enum {
    QP_ATTR_QP_STATE = 0x1,
    QP_ATTR_EN_SQD_ASYN_NOTIF = 0x2,
    QP_ATTR_QP_NUM = 0x4,
    QP_ATTR_REMOTE_ATOMIC_FLAGS = 0x8,
    QP_ATTR_PKEY_IX = 0x10,
    QP_ATTR_PORT = 0x20,
    QP_ATTR_QKEY = 0x40,
    QP_ATTR_AV = 0x80,
    QP_ATTR_PATH_MTU = 0x100,
    QP_ATTR_TIMEOUT = 0x200,
    QP_ATTR_RETRY_COUNT = 0x400,
    QP_ATTR_RNR_RETRY = 0x800,
    QP_ATTR_RQ_PSN = 0x1000,
    QP_ATTR_QP_OUS_RD_ATOM = 0x2000,
    QP_ATTR_ALT_PATH = 0x4000,
    QP_ATTR_RSRV_1 = 0x8000,
    QP_ATTR_RSRV_2 = 0x10000,
    QP_ATTR_RSRV_3 = 0x20000,
    QP_ATTR_RSRV_4 = 0x40000,
    QP_ATTR_RSRV_5 = 0x80000,
    QP_ATTR_RSRV_6 = 0x100000,
    QP_ATTR_MIN_RNR_TIMER = 0x200000,
    QP_ATTR_SQ_PSN = 0x400000,
    QP_ATTR_OUS_DST_RD_ATOM = 0x800000,
    QP_ATTR_PATH_MIG_STATE = 0x1000000,
    QP_ATTR_CAP = 0x2000000,
    QP_ATTR_DEST_QP_NUM = 0x4000000,
    QP_ATTR_SCHED_QUEUE = 0x8000000
} VAPI_qp_attr_mask_enum_t;
typedef u_int32_t VAPI_qp_attr_mask_t;

#define QP_ATTR_MASK_CLR_ALL(mask) ((mask) = 0)
#define QP_ATTR_MASK_SET_ALL(mask) ((mask) = 0x07FFFFFF)
#define QP_ATTR_MASK_SET(mask, bits) ((mask) |= (bits))
#define QP_ATTR_MASK_CLR(mask, bits) ((mask) &= ~(u_int32_t)(bits))
#define QP_ATTR_IS_SET(mask, bits) (((mask) & (bits)) != 0)

typedef struct {
    u_int32_t max_oust_wr_sq;
    u_int32_t max_oust_wr_rq;
    u_int32_t max_sg_size_sq;
    u_int32_t max_sg_size_rq;
    u_int32_t max_inline_data_sq; /* an output: the library chooses it */
} VAPI_qp_cap_t;

typedef struct {
    VAPI_cq_hndl_t sq_cq_hndl;
    VAPI_cq_hndl_t rq_cq_hndl;
    VAPI_qp_cap_t cap;
    VAPI_rdd_hndl_t rdd_hndl;
    VAPI_sig_type_t sq_sig_type;
    VAPI_sig_type_t rq_sig_type;
    VAPI_pd_hndl_t pd_hndl;
    VAPI_ts_type_t ts_type;
} VAPI_qp_init_attr_t;

typedef struct {
    VAPI_srq_hndl_t srq_hndl;
} VAPI_qp_init_attr_ext_t;

#define VAPI_QP_INIT_ATTR_EXT_T_INIT(attr) ((attr)->srq_hndl = VAPI_INVAL_SRQ_HNDL)

typedef struct {
    VAPI_qp_num_t qp_num;
    VAPI_qp_cap_t cap;
} VAPI_qp_prop_t;

typedef struct {
    VAPI_qp_state_t qp_state;
    MT_bool en_sqd_asyn_notif;
    MT_bool sq_draining;
    VAPI_qp_num_t qp_num;
    VAPI_rdma_atom_acl_t remote_atomic_flags;
    VAPI_qkey_t qkey;
    IB_mtu_t path_mtu;
    VAPI_mig_state_t path_mig_state;
    VAPI_psn_t rq_psn;
    VAPI_psn_t sq_psn;
    u_int8_t qp_ous_rd_atom;  /* READs and atomics served at once, as responder */
    u_int8_t ous_dst_rd_atom; /* READs and atomics open at once, as requester */
    IB_rnr_nak_timer_code_t min_rnr_timer;
    VAPI_qp_cap_t cap;
    VAPI_qp_num_t dest_qp_num;
    VAPI_sched_queue_t sched_queue;
    VAPI_pkey_ix_t pkey_ix;
    IB_port_t port;
    VAPI_ud_av_t av;
    VAPI_timeout_t timeout;
    VAPI_retry_count_t retry_count;
    VAPI_retry_count_t rnr_retry;
    VAPI_pkey_ix_t alt_pkey_ix;
    IB_port_t alt_port;
    VAPI_ud_av_t alt_av;
    VAPI_timeout_t alt_timeout;
} VAPI_qp_attr_t;

/* Shared receive queues */

#define VAPI_SRQ_ATTR_LIMIT 1
#define VAPI_SRQ_ATTR_MAX_OUTS_WR 2
typedef u_int8_t VAPI_srq_attr_mask_t;

typedef struct {
    VAPI_pd_hndl_t pd_hndl;
    u_int32_t max_outs_wr;
    u_int32_t max_sentries;
    u_int32_t srq_limit;
} VAPI_srq_attr_t;

/* A plain block, so the semicolon after it is optional. */
#define VAPI_SRQ_ATTR_T_INIT(attr)            \
    {                                         \
        (attr)->pd_hndl = VAPI_INVAL_PD_HNDL; \
        (attr)->max_outs_wr = 0;              \
        (attr)->max_sentries = 0;             \
        (attr)->srq_limit = 0;                \
    }

/* Work requests */

typedef enum {
    VAPI_RDMA_WRITE,
    VAPI_RDMA_WRITE_WITH_IMM,
    VAPI_SEND,
    VAPI_SEND_WITH_IMM,
    VAPI_RDMA_READ,
    VAPI_ATOMIC_CMP_AND_SWP,
    VAPI_ATOMIC_FETCH_AND_ADD,
    VAPI_RECEIVE = 7,
    VAPI_NUM_OPCODES
} VAPI_wr_opcode_t;

typedef enum {
    VAPI_SIGNALED = 0,
    VAPI_UNSIGNALED
} VAPI_comp_type_t;

typedef struct {
    VAPI_virt_addr_t addr;
    u_int32_t len;
    VAPI_lkey_t lkey;
} VAPI_sg_lst_entry_t;

typedef struct {
    VAPI_wr_id_t id;
    VAPI_wr_opcode_t opcode;
    VAPI_comp_type_t comp_type;
    VAPI_sg_lst_entry_t *sg_lst_p;
    u_int32_t sg_lst_len;
    VAPI_imm_data_t imm_data;
    MT_bool fence;
    VAPI_ud_av_hndl_t remote_ah;
    VAPI_qp_num_t remote_qp;
    VAPI_qkey_t remote_qkey;
    VAPI_ethertype_t ethertype;
    IB_eecn_t eecn;
    MT_bool set_se; /* ask for a solicited event */
    VAPI_virt_addr_t remote_addr;
    VAPI_rkey_t r_key;
    u_int64_t compare_add; /* the value to compare with, or to add */
    u_int64_t swap;
} VAPI_sr_desc_t;

typedef struct {
    VAPI_wr_id_t id;
    VAPI_wr_opcode_t opcode;
    VAPI_comp_type_t comp_type;
    VAPI_sg_lst_entry_t *sg_lst_p;
    u_int32_t sg_lst_len;
} VAPI_rr_desc_t;

/* Completions */

enum {
    VAPI_SUCCESS,
    VAPI_LOC_LEN_ERR,
    VAPI_LOC_QP_OP_ERR,
    VAPI_LOC_EE_OP_ERR,
    VAPI_LOC_PROT_ERR,
    VAPI_WR_FLUSH_ERR = 5,
    VAPI_MW_BIND_ERR,
    VAPI_BAD_RESP_ERR,
    VAPI_LOC_ACCS_ERR,
    VAPI_REM_INV_REQ_ERR,
    VAPI_REM_ACCESS_ERR = 10,
    VAPI_REM_OP_ERR,
    VAPI_RETRY_EXC_ERR = 12,
    VAPI_RNR_RETRY_EXC_ERR,
    VAPI_LOC_RDD_VIOL_ERR,
    VAPI_REM_INV_RD_REQ_ERR,
    VAPI_REM_ABORT_ERR,
    VAPI_INV_EECN_ERR,
    VAPI_INV_EEC_STATE_ERR,
    VAPI_COMP_FATAL_ERR = 19,
    VAPI_COMP_GENERAL_ERR
};
typedef u_int32_t VAPI_wc_status_t;

/* The last value does not fit an int, which ISO C would require. */
__extension__ typedef enum {
    VAPI_CQE_SQ_SEND_DATA,
    VAPI_CQE_SQ_RDMA_WRITE,
    VAPI_CQE_SQ_RDMA_READ,
    VAPI_CQE_SQ_COMP_SWAP,
    VAPI_CQE_SQ_FETCH_ADD,
    VAPI_CQE_SQ_BIND_MRW,
    VAPI_CQE_RQ_SEND_DATA = 6,
    VAPI_CQE_RQ_RDMA_WITH_IMM,
    VAPI_CQE_INVAL_OPCODE = 0xFFFFFFFF
} VAPI_cqe_opcode_t;

typedef enum {
    VAPI_NOTIF_NONE,
    VAPI_SOLIC_COMP,
    VAPI_NEXT_COMP
} VAPI_cq_notif_type_t;

typedef enum {
    VAPI_RNA_RD,
    VAPI_RNA_UD,
    VAPI_RNA_RAW_ETY,
    VAPI_RNA_RAW_IPV6
} VAPI_remote_node_addr_type_t;

typedef struct {
    VAPI_remote_node_addr_type_t type;
    IB_lid_t slid;
    IB_sl_t sl;
    union {
        VAPI_qp_num_t qp;
        VAPI_ethertype_t ety;
    } qp_ety;
    union {
        VAPI_eec_num_t loc_eecn;
        u_int8_t dst_path_bits;
    } ee_dlid;
} VAPI_remote_node_addr_t;

typedef struct {
    VAPI_wc_status_t status;
    VAPI_wr_id_t id;
    IB_wqpn_t local_qp_num;
    VAPI_cqe_opcode_t opcode;
    u_int32_t byte_len;
    MT_bool imm_data_valid;
    VAPI_imm_data_t imm_data;
    VAPI_remote_node_addr_t remote_node_addr;
    MT_bool grh_flag;
    VAPI_pkey_ix_t pkey_ix;
    EVAPI_vendor_err_syndrome_t vendor_err_syndrome;
    u_int32_t free_res_count; /* queue slots that this completion gave back */
} VAPI_wc_desc_t;

typedef void (*VAPI_completion_event_handler_t)(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq, void *user);

/* Given in place of a handler, it prepares a CQ for EVAPI_poll_cq_block. */
#define EVAPI_POLL_CQ_UNBLOCK_HANDLER ((VAPI_completion_event_handler_t)(-2))

/* Asynchronous events */

typedef enum {
    VAPI_QP_PATH_MIGRATED,
    VAPI_EEC_PATH_MIGRATED,
    VAPI_QP_COMM_ESTABLISHED,
    VAPI_EEC_COMM_ESTABLISHED,
    VAPI_SEND_QUEUE_DRAINED,
    VAPI_RECEIVE_QUEUE_DRAINED,
    VAPI_SRQ_LIMIT_REACHED,
    VAPI_SRQ_CATASTROPHIC_ERROR,
    VAPI_CQ_ERROR = 8,
    VAPI_LOCAL_WQ_INV_REQUEST_ERROR,
    VAPI_LOCAL_WQ_ACCESS_VIOL_ERROR,
    VAPI_LOCAL_WQ_CATASTROPHIC_ERROR,
    VAPI_PATH_MIG_REQ_ERROR,
    VAPI_LOCAL_EEC_CATASTROPHIC_ERROR,
    VAPI_LOCAL_CATASTROPHIC_ERROR,
    VAPI_PORT_ERROR,
    VAPI_PORT_ACTIVE = 16
} VAPI_event_record_type_t;

typedef enum {
    VAPI_EV_SYNDROME_NONE,
    VAPI_CATAS_ERR_FW_INTERNAL,
    VAPI_CATAS_ERR_EQ_OVERFLOW,
    VAPI_CATAS_ERR_MISBEHAVED_UAR_PAGE,
    VAPI_CATAS_ERR_UPLINK_BUS_ERR,
    VAPI_CATAS_ERR_HCA_DDR_DATA_ERR,
    VAPI_CATAS_ERR_INTERNAL_PARITY_ERR,
    VAPI_CATAS_ERR_MASTER_ABORT,
    VAPI_CATAS_ERR_GO_BIT,
    VAPI_CATAS_ERR_CMD_TIMEOUT,
    VAPI_CATAS_ERR_FATAL_CR,
    VAPI_CATAS_ERR_FATAL_TOKEN,
    VAPI_CATAS_ERR_GENERAL,
    VAPI_CQ_ERR_OVERRUN = 13,
    VAPI_CQ_ERR_ACCESS_VIOL
} VAPI_event_syndrome_t;

typedef struct {
    VAPI_event_record_type_t type;
    VAPI_event_syndrome_t syndrome;
    union {
        VAPI_qp_hndl_t qp_hndl;
        VAPI_srq_hndl_t srq_hndl;
        VAPI_eec_hndl_t eec_hndl;
        VAPI_cq_hndl_t cq_hndl;
        IB_port_t port_num;
    } modifier;
} VAPI_event_record_t;

typedef void (*VAPI_async_event_handler_t)(VAPI_hca_hndl_t hca, VAPI_event_record_t *event,
                                           void *user);

#endif
