/* The calls that rdma-core has gained since release 44. They are declared here, and their structs
 * copied under other names, so that any release's header will do. */
#include "core/limits.h"
#include "verbs/link_rate.h"
#include "verbs/owner.h"
#include "verbs/query.h"
#include "verbs/refusal.h"

#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

struct ibv_comp_cntr;
struct ibv_comp_cntr_caps;
struct ibv_comp_cntr_init_attr;
struct ibv_dmah;
struct ibv_dmah_init_attr;
struct ibv_mr_init_attr;
struct ibv_qp_attach_comp_cntr_attr;

/* The system's is opaque, and can't start with this address. */
static const char our_buffers_mark;

struct ibv_buf {
    const char *mark;
    struct ibv_pd *pd;
    void *start;
    size_t size;
};

/* struct ibv_mr_init_attr. It has grown, so a field is read only if the mask has it. */
struct __attribute__((may_alias)) region_request {
    size_t length;
    int access;
    uint64_t mask;
    uint64_t iova;
    void *address;
    int fd;
    uint64_t fd_offset;
    struct ibv_dmah *dma_handle;
    struct ibv_buf *buffer;
};

enum {
    HAS_IOVA = 1 << 0,
    HAS_ADDRESS = 1 << 1,
    HAS_FD = 1 << 2,
    HAS_FD_OFFSET = 1 << 3,
    HAS_DMA_HANDLE = 1 << 4,
    HAS_BUFFER = 1 << 5,
};

/* NOLINTBEGIN(readability-redundant-declaration) */
const char *ibv_wr_opcode_str(enum ibv_wr_opcode opcode);
int ibv_query_port_speed(struct ibv_context *context, uint32_t port_num, uint64_t *port_speed);
struct ibv_mr *ibv_reg_mr_ex(struct ibv_pd *pd, struct ibv_mr_init_attr *attr);
void *ibv_alloc_buf(struct ibv_pd *pd, size_t size, struct ibv_buf **buf);
void ibv_free_buf(struct ibv_buf *buf);
struct ibv_mr *ibv_reg_buf_mr(struct ibv_pd *pd, struct ibv_buf *buf, void *addr, size_t length,
                              int access);
/* NOLINTEND(readability-redundant-declaration) */

const char *ibv_wr_opcode_str(enum ibv_wr_opcode opcode)
{
    static const char *const names[] = {
        "rdma-write",
        "rdma-write-with-imm",
        "send",
        "send-with-imm",
        "rdma-read",
        "atomic-cmp-and-swp",
        "atomic-fetch-and-add",
        "local-inv",
        "bind-mw",
        "send-with-inv",
        "tso",
        "driver1",
        "unknown",
        "unknown",
        "flush",
        "atomic-write",
    };
    return (size_t)opcode < sizeof names / sizeof names[0] ? names[opcode] : "unknown";
}

int ibv_query_port_speed(struct ibv_context *context, uint32_t port_num, uint64_t *port_speed)
{
    if (av_is_real(context))
        return AV_SYSTEM(ibv_query_port_speed, context, port_num, port_speed);
    struct ibv_port_attr port;
    if (av_check_range("port_num", port_num, AV_PORT_NUMBER, AV_PORT_NUMBER))
        return av_refuse_with_errno(EINVAL);
    av_verbs_query_port(context, AV_PORT_NUMBER, &port, sizeof port);
    *port_speed = av_link_rate_of(&port).tenths_of_gbps;
    return 0;
}

static bool is_our_buffer(const struct ibv_buf *buffer)
{
    return buffer->mark == &our_buffers_mark;
}

/* This and the next calls also serve a real device whose libibverbs is too old to have them. */
void *ibv_alloc_buf(struct ibv_pd *pd, size_t size, struct ibv_buf **buf)
{
    if (av_is_real(pd->context) && AV_SYSTEM_HAS(ibv_alloc_buf))
        return AV_SYSTEM(ibv_alloc_buf, pd, size, buf);
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        const int error = errno;
        return av_refuse_with_null(AV_WHY(error, "%zu bytes can't be mapped", size));
    }
    struct ibv_buf *buffer = malloc(sizeof *buffer);
    if (!buffer) {
        munmap(start, size);
        return av_refuse_with_null(ENOMEM);
    }
    *buffer = (struct ibv_buf){.mark = &our_buffers_mark, .pd = pd, .start = start, .size = size};
    *buf = buffer;
    return start;
}

void ibv_free_buf(struct ibv_buf *buf)
{
    if (buf && !is_our_buffer(buf)) {
        AV_SYSTEM(ibv_free_buf, buf);
        return;
    }
    if (buf)
        munmap(buf->start, buf->size);
    free(buf);
}

static bool holds(const struct ibv_buf *buffer, const struct ibv_pd *pd, const void *address,
                  size_t length)
{
    if (!buffer || !is_our_buffer(buffer) || buffer->pd != pd)
        return false;
    const size_t offset = (uintptr_t)address - (uintptr_t)buffer->start;
    return offset <= buffer->size && length <= buffer->size - offset;
}

struct ibv_mr *ibv_reg_buf_mr(struct ibv_pd *pd, struct ibv_buf *buf, void *addr, size_t length,
                              int access)
{
    if (av_is_real(pd->context) && AV_SYSTEM_HAS(ibv_reg_buf_mr))
        return AV_SYSTEM(ibv_reg_buf_mr, pd, buf, addr, length, access);
    if (!holds(buf, pd, addr, length))
        return av_refuse_with_null(AV_WHY(
            EINVAL, "the %zu bytes at %p are not all in that buffer, or it is another domain's",
            length, addr));
    return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned)access);
}

struct ibv_mr *ibv_reg_mr_ex(struct ibv_pd *pd, struct ibv_mr_init_attr *attr)
{
    if (av_is_real(pd->context) && AV_SYSTEM_HAS(ibv_reg_mr_ex))
        return AV_SYSTEM(ibv_reg_mr_ex, pd, attr);
    const struct region_request *request = (const struct region_request *)attr;
    const uint64_t mask = request->mask;
    const bool is_dmabuf = mask & (HAS_FD | HAS_FD_OFFSET);
    if (is_dmabuf == !!(mask & HAS_ADDRESS))
        return av_refuse_with_null(
            AV_WHY(EINVAL, "comp_mask must name either an address or a descriptor"));
    if (mask & ~(uint64_t)(HAS_IOVA | HAS_ADDRESS | HAS_BUFFER))
        return av_refuse_with_null(EOPNOTSUPP);
    if ((mask & HAS_BUFFER) && !holds(request->buffer, pd, request->address, request->length))
        return av_refuse_with_null(AV_WHY(
            EINVAL, "the %zu bytes at %p are not all in that buffer, or it is another domain's",
            request->length, request->address));
    const uint64_t iova = mask & HAS_IOVA ? request->iova : (uintptr_t)request->address;
    return ibv_reg_mr_iova2(pd, request->address, request->length, iova, (unsigned)request->access);
}

/* NOLINTBEGIN(readability-redundant-declaration) */

static intptr_t refuse_as(const char *name, enum av_system_call call)
{
    av_log_refusal(name, EOPNOTSUPP);
    return av_system_refuse(call);
}

/* Declares and defines a call that only a real device has. The last arguments are its own. */
#define ONLY_REAL(result, name, parameters, is_real, ...)            \
    result name parameters;                                          \
    result name parameters                                           \
    {                                                                \
        return (is_real) ? AV_SYSTEM(name, __VA_ARGS__)              \
                         : (result)refuse_as(#name, AV_CALL_##name); \
    }

/* For the kinds of object that ours never makes. */
static bool is_systems(const void *object)
{
    return object && av_system_is_loaded();
}

ONLY_REAL(struct ibv_dmah *, ibv_alloc_dmah,
          (struct ibv_context * context, struct ibv_dmah_init_attr *attr), av_is_real(context),
          context, attr)
ONLY_REAL(int, ibv_dealloc_dmah, (struct ibv_dmah * dmah), is_systems(dmah), dmah)
ONLY_REAL(int, ibv_dm_export_dmabuf_fd, (struct ibv_dm * dm), dm &&av_is_real(dm->context), dm)
ONLY_REAL(int, ibv_export_buf_dmabuf_fd, (struct ibv_buf * buf), buf && !is_our_buffer(buf), buf)

ONLY_REAL(int, _ibv_query_comp_cntr_caps,
          (struct ibv_context * context, struct ibv_comp_cntr_caps *caps, size_t caps_size),
          av_is_real(context), context, caps, caps_size)
ONLY_REAL(struct ibv_comp_cntr *, ibv_create_comp_cntr,
          (struct ibv_context * context, struct ibv_comp_cntr_init_attr *attr), av_is_real(context),
          context, attr)
ONLY_REAL(int, ibv_destroy_comp_cntr, (struct ibv_comp_cntr * counter), is_systems(counter),
          counter)
ONLY_REAL(int, ibv_set_comp_cntr, (struct ibv_comp_cntr * counter, uint64_t value),
          is_systems(counter), counter, value)
ONLY_REAL(int, ibv_set_err_comp_cntr, (struct ibv_comp_cntr * counter, uint64_t value),
          is_systems(counter), counter, value)
ONLY_REAL(int, ibv_inc_comp_cntr, (struct ibv_comp_cntr * counter, uint64_t amount),
          is_systems(counter), counter, amount)
ONLY_REAL(int, ibv_inc_err_comp_cntr, (struct ibv_comp_cntr * counter, uint64_t amount),
          is_systems(counter), counter, amount)
ONLY_REAL(int, ibv_read_comp_cntr, (struct ibv_comp_cntr * counter, uint64_t *value),
          is_systems(counter), counter, value)
ONLY_REAL(int, ibv_read_err_comp_cntr, (struct ibv_comp_cntr * counter, uint64_t *value),
          is_systems(counter), counter, value)
ONLY_REAL(int, ibv_qp_attach_comp_cntr,
          (struct ibv_qp * qp, struct ibv_comp_cntr *counter,
           struct ibv_qp_attach_comp_cntr_attr *attr),
          av_is_real(qp->context), qp, counter, attr)

/* NOLINTEND(readability-redundant-declaration) */
