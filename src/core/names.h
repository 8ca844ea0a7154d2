/* The enumerators and flags of verbs, spelled as in <infiniband/verbs.h>. */
#ifndef AV_CORE_NAMES_H
#define AV_CORE_NAMES_H

#include <infiniband/verbs.h>
#include <stdbool.h>

/* Without their prefixes: "REM_ACCESS_ERR", "RDMA_WRITE", "RTS", "RC". Never NULL. */
const char *av_status_name(enum ibv_wc_status status);
const char *av_opcode_name(enum ibv_wr_opcode opcode);
const char *av_state_name(enum ibv_qp_state state);
const char *av_qp_type_name(enum ibv_qp_type type);

/* The opcode of the request that a piece belongs to. */
enum ibv_wr_opcode av_piece_opcode(uint8_t kind, uint8_t flags, bool is_variant);

/* In full, joined by " | ", with unknown bits as a number. */
struct av_flags_text {
    char text[448];
};
struct av_flags_text av_qp_mask_names(unsigned mask);
struct av_flags_text av_access_names(unsigned access);

/* "EINVAL", or "errno 200". */
struct av_errno_name {
    char text[24];
};
struct av_errno_name av_errno_name(int error);

#endif
