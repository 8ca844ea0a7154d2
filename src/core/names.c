#include "core/names.h"

#include "core/piece.h"
#include "core/work_queue.h"

#include <errno.h>
#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define ENTRY(prefix, name) \
    {                       \
        prefix##name, #name \
    }

struct name {
    unsigned value;
    const char *text;
};

static const char unknown[] = "unknown";

static const char *find(const struct name *names, size_t count, unsigned value)
{
    for (size_t i = 0; i < count; i++)
        if (names[i].value == value)
            return names[i].text;
    return unknown;
}

static struct av_flags_text join(const struct name *names, size_t count, const char *prefix,
                                 unsigned flags)
{
    struct av_flags_text result = {"0"};
    size_t used = 0;
    for (size_t i = 0; i < count && used < sizeof result.text; i++) {
        if (flags & names[i].value)
            used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%s%s",
                                     used ? " | " : "", prefix, names[i].text);
        flags &= ~names[i].value;
    }
    if (flags && used < sizeof result.text)
        (void)snprintf(result.text + used, sizeof result.text - used, "%s%#x", used ? " | " : "",
                       flags);
    return result;
}

const char *av_status_name(enum ibv_wc_status status)
{
    static const struct name names[] = {
        ENTRY(IBV_WC_, SUCCESS),
        ENTRY(IBV_WC_, LOC_LEN_ERR),
        ENTRY(IBV_WC_, LOC_QP_OP_ERR),
        ENTRY(IBV_WC_, LOC_EEC_OP_ERR),
        ENTRY(IBV_WC_, LOC_PROT_ERR),
        ENTRY(IBV_WC_, WR_FLUSH_ERR),
        ENTRY(IBV_WC_, MW_BIND_ERR),
        ENTRY(IBV_WC_, BAD_RESP_ERR),
        ENTRY(IBV_WC_, LOC_ACCESS_ERR),
        ENTRY(IBV_WC_, REM_INV_REQ_ERR),
        ENTRY(IBV_WC_, REM_ACCESS_ERR),
        ENTRY(IBV_WC_, REM_OP_ERR),
        ENTRY(IBV_WC_, RETRY_EXC_ERR),
        ENTRY(IBV_WC_, RNR_RETRY_EXC_ERR),
        ENTRY(IBV_WC_, LOC_RDD_VIOL_ERR),
        ENTRY(IBV_WC_, REM_INV_RD_REQ_ERR),
        ENTRY(IBV_WC_, REM_ABORT_ERR),
        ENTRY(IBV_WC_, INV_EECN_ERR),
        ENTRY(IBV_WC_, INV_EEC_STATE_ERR),
        ENTRY(IBV_WC_, FATAL_ERR),
        ENTRY(IBV_WC_, RESP_TIMEOUT_ERR),
        ENTRY(IBV_WC_, GENERAL_ERR),
        ENTRY(IBV_WC_, TM_ERR),
        ENTRY(IBV_WC_, TM_RNDV_INCOMPLETE),
    };
    return find(names, COUNT(names), (unsigned)status);
}

const char *av_opcode_name(enum ibv_wr_opcode opcode)
{
    static const struct name names[] = {
        ENTRY(IBV_WR_, RDMA_WRITE),
        ENTRY(IBV_WR_, RDMA_WRITE_WITH_IMM),
        ENTRY(IBV_WR_, SEND),
        ENTRY(IBV_WR_, SEND_WITH_IMM),
        ENTRY(IBV_WR_, RDMA_READ),
        ENTRY(IBV_WR_, ATOMIC_CMP_AND_SWP),
        ENTRY(IBV_WR_, ATOMIC_FETCH_AND_ADD),
        ENTRY(IBV_WR_, LOCAL_INV),
        ENTRY(IBV_WR_, BIND_MW),
        ENTRY(IBV_WR_, SEND_WITH_INV),
        ENTRY(IBV_WR_, TSO),
        ENTRY(IBV_WR_, DRIVER1),
        {14, "FLUSH"},
        {AV_WR_ATOMIC_WRITE, "ATOMIC_WRITE"},
    };
    return find(names, COUNT(names), (unsigned)opcode);
}

const char *av_state_name(enum ibv_qp_state state)
{
    static const struct name names[] = {
        ENTRY(IBV_QPS_, RESET), ENTRY(IBV_QPS_, INIT), ENTRY(IBV_QPS_, RTR), ENTRY(IBV_QPS_, RTS),
        ENTRY(IBV_QPS_, SQD),   ENTRY(IBV_QPS_, SQE),  ENTRY(IBV_QPS_, ERR),
    };
    return find(names, COUNT(names), (unsigned)state);
}

const char *av_qp_type_name(enum ibv_qp_type type)
{
    static const struct name names[] = {
        ENTRY(IBV_QPT_, RC),         ENTRY(IBV_QPT_, UC),       ENTRY(IBV_QPT_, UD),
        ENTRY(IBV_QPT_, RAW_PACKET), ENTRY(IBV_QPT_, XRC_SEND), ENTRY(IBV_QPT_, XRC_RECV),
        ENTRY(IBV_QPT_, DRIVER),
    };
    return find(names, COUNT(names), (unsigned)type);
}

enum ibv_wr_opcode av_piece_opcode(uint8_t kind, uint8_t flags, bool is_variant)
{
    const bool has_immediate = flags & AV_PIECE_IMMEDIATE;
    if (kind == AV_PIECE_SEND && is_variant)
        return IBV_WR_SEND_WITH_INV;
    if (kind == AV_PIECE_SEND)
        return has_immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
    if (kind == AV_PIECE_WRITE && is_variant)
        return (enum ibv_wr_opcode)AV_WR_ATOMIC_WRITE;
    if (kind == AV_PIECE_WRITE)
        return has_immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
    if (kind == AV_PIECE_READ)
        return IBV_WR_RDMA_READ;
    return kind == AV_PIECE_COMPARE_SWAP ? IBV_WR_ATOMIC_CMP_AND_SWP : IBV_WR_ATOMIC_FETCH_AND_ADD;
}

struct av_flags_text av_qp_mask_names(unsigned mask)
{
    static const struct name names[] = {
        ENTRY(IBV_QP_, STATE),
        ENTRY(IBV_QP_, CUR_STATE),
        ENTRY(IBV_QP_, EN_SQD_ASYNC_NOTIFY),
        ENTRY(IBV_QP_, ACCESS_FLAGS),
        ENTRY(IBV_QP_, PKEY_INDEX),
        ENTRY(IBV_QP_, PORT),
        ENTRY(IBV_QP_, QKEY),
        ENTRY(IBV_QP_, AV),
        ENTRY(IBV_QP_, PATH_MTU),
        ENTRY(IBV_QP_, TIMEOUT),
        ENTRY(IBV_QP_, RETRY_CNT),
        ENTRY(IBV_QP_, RNR_RETRY),
        ENTRY(IBV_QP_, RQ_PSN),
        ENTRY(IBV_QP_, MAX_QP_RD_ATOMIC),
        ENTRY(IBV_QP_, ALT_PATH),
        ENTRY(IBV_QP_, MIN_RNR_TIMER),
        ENTRY(IBV_QP_, SQ_PSN),
        ENTRY(IBV_QP_, MAX_DEST_RD_ATOMIC),
        ENTRY(IBV_QP_, PATH_MIG_STATE),
        ENTRY(IBV_QP_, CAP),
        ENTRY(IBV_QP_, DEST_QPN),
        ENTRY(IBV_QP_, RATE_LIMIT),
    };
    return join(names, COUNT(names), "IBV_QP_", mask);
}

struct av_flags_text av_access_names(unsigned access)
{
    static const struct name names[] = {
        ENTRY(IBV_ACCESS_, LOCAL_WRITE),      ENTRY(IBV_ACCESS_, REMOTE_WRITE),
        ENTRY(IBV_ACCESS_, REMOTE_READ),      ENTRY(IBV_ACCESS_, REMOTE_ATOMIC),
        ENTRY(IBV_ACCESS_, MW_BIND),          ENTRY(IBV_ACCESS_, ZERO_BASED),
        ENTRY(IBV_ACCESS_, ON_DEMAND),        ENTRY(IBV_ACCESS_, HUGETLB),
        ENTRY(IBV_ACCESS_, RELAXED_ORDERING),
    };
    return join(names, COUNT(names), "IBV_ACCESS_", access);
}

struct av_errno_name av_errno_name(int error)
{
#define ERRNO(name) \
    {               \
        name, #name \
    }
    static const struct name names[] = {
        ERRNO(EPERM),        ERRNO(ENOENT),          ERRNO(EINTR),      ERRNO(EIO),
        ERRNO(ENXIO),        ERRNO(EBADF),           ERRNO(EAGAIN),     ERRNO(ENOMEM),
        ERRNO(EACCES),       ERRNO(EFAULT),          ERRNO(EBUSY),      ERRNO(EEXIST),
        ERRNO(ENODEV),       ERRNO(EINVAL),          ERRNO(ENFILE),     ERRNO(EMFILE),
        ERRNO(ENOSPC),       ERRNO(ERANGE),          ERRNO(ENOSYS),     ERRNO(ENODATA),
        ERRNO(EMSGSIZE),     ERRNO(EPROTONOSUPPORT), ERRNO(EOPNOTSUPP), ERRNO(EAFNOSUPPORT),
        ERRNO(EADDRINUSE),   ERRNO(EADDRNOTAVAIL),   ERRNO(ENETDOWN),   ERRNO(ENETUNREACH),
        ERRNO(ENOBUFS),      ERRNO(EISCONN),         ERRNO(ENOTCONN),   ERRNO(ETIMEDOUT),
        ERRNO(ECONNREFUSED), ERRNO(EHOSTUNREACH),    ERRNO(EALREADY),
    };
    struct av_errno_name result;
    const char *name = find(names, COUNT(names), (unsigned)error);
    if (name == unknown)
        (void)snprintf(result.text, sizeof result.text, "errno %d", error);
    else
        (void)snprintf(result.text, sizeof result.text, "%s", name);
    return result;
}
