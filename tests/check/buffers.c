/* Buffers that change, or go away, too soon. */
#include "cases.h"
#include "registrar.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

static struct ibv_sge near_entry(struct pair *pair)
{
    return entry(pair->mr, pair->near_bytes, MESSAGE);
}

static void expect_change(const char *call, const char *request, const struct ibv_qp *qp,
                          const void *bytes)
{
    expect_report("changed-sends: %s: the buffer of %s of QP %#x (64 bytes at %p) changed before "
                  "its completion",
                  call, request, qp->qp_num, bytes);
}

/* The message has arrived before the change, so only the checker can tell. */
static void deliver(struct pair *pair, enum ibv_wr_opcode opcode, uint64_t id, unsigned flags)
{
    post_receive(pair->far, 1, entry(pair->mr, pair->far_bytes, MESSAGE));
    post(pair, opcode, id, near_entry(pair), flags);
    await_completion(pair->far_cq, 1, IBV_WC_SUCCESS);
}

static void change_send(struct pair *pair, bool is_guilty)
{
    for (int round = 0; round < 3; round++) {
        deliver(pair, IBV_WR_SEND, 7, IBV_SEND_SIGNALED);
        pair->near_bytes[is_guilty ? MESSAGE - 1 : MESSAGE]++;
        await_completion(pair->near_cq, 7, IBV_WC_SUCCESS);
        pair->near_bytes[0]++;
    }
    expect_change("ibv_poll_cq", "SEND 0x7", pair->near, pair->near_bytes);
}

static void change_unsignalled_write(struct pair *pair, bool is_guilty)
{
    deliver(pair, IBV_WR_RDMA_WRITE_WITH_IMM, 7, is_guilty ? 0 : IBV_SEND_INLINE);
    pair->near_bytes[0]++;
    post(pair, IBV_WR_RDMA_WRITE, 8, near_entry(pair), IBV_SEND_SIGNALED);
    await_completion(pair->near_cq, 8, IBV_WC_SUCCESS);
    expect_change("ibv_poll_cq", "unsignalled WRITE 0x7", pair->near, pair->near_bytes);
}

static void change_before_answer(struct pair *pair, bool is_guilty)
{
    post_receive(pair->near, 2, entry(pair->mr, pair->near_bytes + MESSAGE, MESSAGE));
    deliver(pair, IBV_WR_SEND, 7, 0);
    pair->near_bytes[0] += is_guilty;
    struct ibv_send_wr *refused;
    CHECK_EQ(ibv_post_send(pair->far, &(struct ibv_send_wr){.opcode = IBV_WR_SEND}, &refused), 0);
    await_completion(pair->near_cq, 2, IBV_WC_SUCCESS);
    pair->near_bytes[1]++;
    post(pair, IBV_WR_RDMA_WRITE, 8, near_entry(pair), IBV_SEND_SIGNALED);
    await_completion(pair->near_cq, 8, IBV_WC_SUCCESS);
    expect_change("ibv_poll_cq", "unsignalled SEND 0x7", pair->near, pair->near_bytes);
}

static void change_with_new_calls(struct pair *pair, bool is_guilty)
{
    struct ibv_cq_ex *cq = ibv_create_cq_ex(pair->context, &(struct ibv_cq_init_attr_ex){.cqe = 8});
    CHECK_MADE(cq);
    struct ibv_qp *qp = make_qp(pair, IBV_QPT_RC, ibv_cq_ex_to_cq(cq), NULL, DEPTH);
    struct ibv_qp *peer = make_qp(pair, IBV_QPT_RC, pair->far_cq, NULL, DEPTH);
    connect_qp(qp, peer);
    connect_qp(peer, qp);
    post_receive(peer, 1, entry(pair->mr, pair->far_bytes, MESSAGE));
    struct ibv_qp_ex *builder = ibv_qp_to_qp_ex(qp);
    for (int is_posted = 0; is_posted < 2; is_posted++) {
        ibv_wr_start(builder);
        builder->wr_id = 7;
        builder->wr_flags = IBV_SEND_SIGNALED;
        ibv_wr_send(builder);
        ibv_wr_set_sge(builder, pair->mr->lkey, (uintptr_t)pair->near_bytes, MESSAGE);
        ibv_wr_send(builder);
        builder->wr_flags = 0;
        if (is_posted) {
            CHECK_EQ(ibv_wr_complete(builder), 0);
        } else {
            ibv_wr_abort(builder);
            pair->near_bytes[0]++;
        }
    }
    await_completion(pair->far_cq, 1, IBV_WC_SUCCESS);
    pair->near_bytes[0] += is_guilty;
    WAIT_WHILE(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}) == ENOENT);
    CHECK_EQ(cq->wr_id, 7);
    ibv_end_poll(cq);
    expect_change("ibv_start_poll", "SEND 0x7", qp, pair->near_bytes);
    CHECK_EQ(ibv_destroy_qp(qp) | ibv_destroy_qp(peer) | ibv_destroy_cq(ibv_cq_ex_to_cq(cq)), 0);
}

static char *map_pages(size_t pages, int sharing)
{
    char *start = mmap(NULL, pages * (size_t)getpagesize(), PROT_READ | PROT_WRITE,
                       sharing | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static void expect_loss(const char *call, const void *start, size_t size, const struct ibv_mr *mr)
{
    expect_report("freed-memory: %s: %zu bytes at %p are given up, but the region with lkey %#x "
                  "(%zu bytes at %p) is still registered",
                  call, size, start, mr->lkey, mr->length, mr->addr);
}

/* Each call gives up the second of two pages, and the guilty region is on that one. */
static void unmap_pages(struct pair *pair, bool is_guilty)
{
    static const char *const calls[] = {"munmap", "mremap", "mmap with MAP_FIXED", "madvise"};
    const size_t page = (size_t)getpagesize();
    for (size_t i = 0; i < TEST_COUNT(calls); i++) {
        char *start = map_pages(2, MAP_PRIVATE);
        char *second = start + page;
        struct ibv_mr *mr = make_mr(pair, second - MESSAGE, MESSAGE + is_guilty, RIGHTS);
        expect_loss(calls[i], second, page, mr);
        if (i == 0)
            CHECK_SYS(munmap(second, 1));
        else if (i == 1)
            CHECK(mremap(start, 2 * page, page, 0) == start);
        else if (i == 2)
            CHECK(mmap(second, page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
                  second);
        else
            CHECK_SYS(madvise(second, page, MADV_DONTNEED));
        CHECK_EQ(ibv_dereg_mr(mr), 0);
    }
}

static void unmap_pinned(struct pair *pair, bool is_guilty)
{
    const size_t page = (size_t)getpagesize();
    char *start = map_pages(1, MAP_SHARED);
    struct ibv_mr *mr = make_mr(pair, start, page, RIGHTS | (is_guilty ? 0 : IBV_ACCESS_ON_DEMAND));
    expect_loss("munmap", start, page, mr);
    CHECK_SYS(madvise(start, page, MADV_DONTNEED)); /* the same page comes back */
    CHECK_EQ(munmap(start + 1, page), -1);
    CHECK_EQ(errno, EINVAL);
    CHECK_SYS(munmap(start, page));
    CHECK_EQ(ibv_dereg_mr(mr), 0);
}

static void detach_segment(struct pair *pair, bool is_guilty)
{
    const size_t size = 2 * (size_t)getpagesize();
    const int id = CHECK_SYS(shmget(IPC_PRIVATE, size, 0600));
    char *start = shmat(id, NULL, 0);
    CHECK_SYS(shmctl(id, IPC_RMID, NULL));
    struct ibv_mr *mr = make_mr(pair, start + size - MESSAGE, MESSAGE, RIGHTS);
    expect_loss("shmdt", start, size, mr);
    CHECK(is_guilty || ibv_dereg_mr(mr) == 0);
    CHECK_SYS(shmdt(start));
    CHECK(!is_guilty || ibv_dereg_mr(mr) == 0);
}

static void free_blocks(struct pair *pair, bool is_guilty)
{
    for (int is_moved = 0; is_moved < 2; is_moved++) {
        char *block = calloc(1, MESSAGE);
        CHECK_MADE(block);
        struct ibv_mr *mr = make_mr(pair, block, MESSAGE, RIGHTS);
        expect_loss(is_moved ? "realloc" : "free", block, malloc_usable_size(block), mr);
        CHECK(is_guilty || ibv_dereg_mr(mr) == 0);
        if (is_moved) {
            void *volatile moved = realloc(block, 64 << 20);
            free(moved);
        } else {
            free(block);
        }
        CHECK(!is_guilty || ibv_dereg_mr(mr) == 0);
    }
}

/* The region covers more than the block, as where a program registers whole pages. */
static void free_under_receive(struct pair *pair, bool is_guilty)
{
    char *block = calloc(1, MESSAGE);
    CHECK_MADE(block);
    const size_t page = (size_t)getpagesize();
    const size_t before = (uintptr_t)block % page;
    struct ibv_mr *mr =
        make_mr(pair, block - before, (before + MESSAGE + page - 1) / page * page, RIGHTS);
    if (is_guilty)
        post_receive(pair->far, 5, entry(mr, block, MESSAGE));
    expect_report("freed-memory: free: %zu bytes at %p are given up, but still used by receive 0x5 "
                  "of QP %#x",
                  malloc_usable_size(block), (void *)block, pair->far->qp_num);
    free(block);
    CHECK_EQ(ibv_dereg_mr(mr), 0);
}

static void free_in_library(struct pair *pair, bool is_guilty)
{
    char *block = calloc(1, MESSAGE);
    CHECK_MADE(block);
    struct ibv_mr *mr = registrar_register(pair->pd, block, MESSAGE);
    CHECK_MADE(mr);
    expect_loss("free", block, malloc_usable_size(block), mr);
    if (is_guilty)
        registrar_free(block);
    else
        free(block);
    CHECK_EQ(ibv_dereg_mr(mr), 0);
}

static void use_unmapped_from_cache(struct pair *pair, bool is_guilty)
{
    const size_t page = (size_t)getpagesize();
    char *start = map_pages(2, MAP_PRIVATE);
    struct ibv_mr *mr = registrar_register(pair->pd, start, 2 * page);
    CHECK_MADE(mr);
    CHECK_SYS(munmap(start + page, page));
    char *used = start + page - MESSAGE + is_guilty;
    post_receive(pair->far, 5, entry(mr, used, MESSAGE));
    expect_report("freed-memory: ibv_post_recv: a request on QP %#x uses %p, which was given up "
                  "after the region with lkey %#x was registered",
                  pair->far->qp_num, (void *)used, mr->lkey);
    set_state(pair->far, IBV_QPS_RESET);
    CHECK_EQ(ibv_dereg_mr(mr), 0);
}

const struct test_case buffer_cases[] = {
    CASE(free_in_library),      CASE(use_unmapped_from_cache),
    CASE(change_send),          CASE(change_unsignalled_write),
    CASE(change_before_answer), CASE(change_with_new_calls),
    CASE(unmap_pages),          CASE(unmap_pinned),
    CASE(detach_segment),       CASE(free_blocks),
    CASE(free_under_receive),   {0},
};
