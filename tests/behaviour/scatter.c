/* Scatter and gather lists, and inline data. */
#include "support/work.h"

#include <string.h>

enum {
    ENTRIES = 32,
    SLOT_BYTES = 16 * TEST_KIB
};

struct list {
    struct ibv_sge entries[ENTRIES];
    size_t length;
};

static struct test_end *connect_wide(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.cap.max_send_sge = ENTRIES;
    options.cap.max_recv_sge = ENTRIES;
    options.cap.max_inline_data = 512;
    options.memory_bytes = ENTRIES * SLOT_BYTES;
    return test_connect(side, &options);
}

/* Cuts `length` bytes into entries with gaps between them, that run backwards through the memory.
 * Some are empty, and the first and last always; nothing else in those is valid. */
static struct list make_list(struct test_end *end, size_t length, uint64_t dice, bool with_empty)
{
    struct list list = {.length = length};
    size_t left = length;
    for (size_t i = 0; i < ENTRIES; i++) {
        if (with_empty && (i % 5 == 0 || i == ENTRIES - 1)) {
            list.entries[i] = (struct ibv_sge){.addr = 8, .lkey = 0xbad};
            continue;
        }
        size_t last = with_empty ? ENTRIES - 3 : ENTRIES - 1;
        size_t share = left / (last - i + 1);
        size_t size = i == last ? left : share / 2 + test_random(&dice) % (share + 1);
        CHECK_LE(size, SLOT_BYTES - ENTRIES);
        list.entries[i] = test_entry(end->mr, (ENTRIES - 1 - i) * SLOT_BYTES + i, size);
        left -= size;
    }
    return list;
}

static void fill_list(const struct list *list, unsigned seed)
{
    size_t position = 0;
    for (const struct ibv_sge *entry = list->entries; entry < list->entries + ENTRIES; entry++) {
        test_fill_piece((uint8_t *)(uintptr_t)entry->addr, entry->length, seed, position);
        position += entry->length;
    }
}

/* The first `length` bytes of the list. */
static void consume_list(const struct list *list, size_t length, unsigned seed)
{
    size_t position = 0;
    for (const struct ibv_sge *entry = list->entries; position < length; entry++) {
        uint8_t *bytes = (uint8_t *)(uintptr_t)entry->addr;
        size_t size = entry->length < length - position ? entry->length : length - position;
        test_verify_piece(bytes, size, seed, position);
        test_blank(bytes, size);
        position += size;
    }
}

static void request_with_list(struct test_end *end, enum ibv_wr_opcode opcode, struct list list,
                              unsigned flags)
{
    struct test_request request;
    size_t length = list.length;
    if (opcode != IBV_WR_RDMA_READ)
        fill_list(&list, length);
    struct list lent = list;
    test_prepare(&request, end, opcode, length, 0, 0);
    request.wr.sg_list = lent.entries;
    request.wr.num_sge = ENTRIES;
    request.wr.send_flags |= flags;
    test_submit(end, &request);
    memset(&lent, 0xff, sizeof lent); /* the device must have its own copy */
    test_expect_done(end, opcode, length, length);
    consume_list(&list, length, length);
}

static void move_with_lists(struct test_end *end, enum ibv_wr_opcode opcode, size_t length,
                            bool with_empty, unsigned flags)
{
    struct test_side *side = end->side;
    bool is_send = opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
    test_note("%s of %zu bytes", test_opcode_name(opcode), length);
    /* The receive is cut in other places, and is longer than the message. */
    struct list list = make_list(end, length + (side->is_responder ? length / 4 : 0),
                                 length + side->is_responder, with_empty);
    if (side->is_responder && test_takes_receive(opcode))
        test_post_scatter(end, length, list.entries, ENTRIES);
    if (side->is_responder && opcode == IBV_WR_RDMA_READ)
        test_fill(end->memory.bytes, length, length);
    test_barrier(side);
    if (side->is_requester)
        request_with_list(end, opcode, list, flags);
    else if (test_takes_receive(opcode))
        test_expect_arrival(end, opcode, length, length);
    test_barrier(side);
    if (side->is_responder && is_send)
        consume_list(&list, length, length);
    else if (side->is_responder)
        test_consume(end->memory.bytes, length, length);
    test_verify_untouched(end->memory);
}

static void move_each_kind(struct test_side *side, bool with_empty)
{
    static const size_t lengths[] = {0, 1, 100, 1400, 9000, 70001};
    struct test_end *end = connect_wide(side);
    for (size_t i = 0; i < TEST_COUNT(lengths); i++)
        for (size_t kind = 0; kind < TEST_DATA_OPCODES; kind++)
            move_with_lists(end, test_data_opcodes[kind], lengths[i], with_empty, 0);
}

static void thirty_two_entries_gather_and_scatter(struct test_side *side)
{
    move_each_kind(side, false);
}

static void empty_entries_are_passed_over(struct test_side *side)
{
    move_each_kind(side, true);
}

static void inline_data_is_gathered(struct test_side *side)
{
    struct test_end *end = connect_wide(side);
    for (size_t kind = 0; kind < TEST_PUSH_OPCODES; kind++)
        for (size_t length = 0; length <= 512; length += 128)
            move_with_lists(end, test_data_opcodes[kind], length, kind % 2, IBV_SEND_INLINE);
}

/* The receives come late, so the device has to send from its own copy long after the post. */
static void inline_data_needs_no_key_and_is_copied_at_once(struct test_side *side)
{
    struct test_end *end = connect_wide(side);
    size_t most = end->options.cap.max_inline_data;
    const size_t lengths[] = {1, 63, 64, most - 1, most, most, 7, most};
    struct test_memory unregistered = test_memory_map(most);
    for (size_t i = 0; i < TEST_COUNT(lengths) && side->is_requester; i++) {
        struct test_request request;
        test_prepare(&request, end, test_data_opcodes[i % TEST_PUSH_OPCODES], i, i * most, 0);
        request.sge = (struct ibv_sge){(uintptr_t)unregistered.bytes, lengths[i], 0};
        request.wr.send_flags |= IBV_SEND_INLINE;
        test_fill(unregistered.bytes, lengths[i], i);
        test_submit(end, &request);
        test_blank(unregistered.bytes, most);
    }
    test_memory_unmap(unregistered);
    test_barrier(side);
    for (size_t i = 0; i < TEST_COUNT(lengths); i++) {
        enum ibv_wr_opcode opcode = test_data_opcodes[i % TEST_PUSH_OPCODES];
        if (side->is_requester) {
            test_expect_done(end, opcode, i, lengths[i]);
        } else if (test_takes_receive(opcode)) {
            test_post_receive(end, i, i * most, most);
            test_expect_arrival(end, opcode, i, lengths[i]);
        }
    }
    for (size_t i = 0; i < TEST_COUNT(lengths) && side->is_responder; i++)
        test_consume(end->memory.bytes + i * most, lengths[i], i);
    test_verify_untouched(end->memory);
}

static void entries_may_lie_in_different_regions(struct test_side *side)
{
    enum {
        FIRST = 3001,
        SECOND = 40000
    };
    struct test_end *end = test_connect(side, NULL);
    struct test_memory other = test_memory_map(SECOND);
    struct ibv_mr *mr = test_register(end->pd, other.bytes, SECOND, IBV_ACCESS_LOCAL_WRITE);
    struct ibv_sge entries[] = {test_entry(end->mr, 0, FIRST), test_entry(mr, 0, SECOND)};
    if (side->is_requester) {
        struct test_request request;
        test_fill(end->memory.bytes, FIRST, 1);
        test_fill_piece(other.bytes, SECOND, 1, FIRST);
        test_prepare(&request, end, IBV_WR_SEND, 1, 0, 0);
        request.wr.sg_list = entries;
        request.wr.num_sge = 2;
        test_submit(end, &request);
        test_expect_done(end, IBV_WR_SEND, 1, FIRST + SECOND);
    } else {
        test_post_scatter(end, 1, entries, 2);
        test_expect_arrival(end, IBV_WR_SEND, 1, FIRST + SECOND);
    }
    test_consume(end->memory.bytes, FIRST, 1);
    test_verify_untouched(end->memory);
    test_verify_piece(other.bytes, SECOND, 1, FIRST);
    CHECK_EQ(ibv_dereg_mr(mr), 0);
    test_memory_unmap(other);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(thirty_two_entries_gather_and_scatter, TEST_EVERYWHERE),
    TEST_SCENARIO(empty_entries_are_passed_over, TEST_GOOD_LINKS | TEST_RELAY),
    TEST_SCENARIO(inline_data_is_gathered, TEST_GOOD_LINKS),
    TEST_SCENARIO(inline_data_needs_no_key_and_is_copied_at_once, TEST_EVERYWHERE),
    TEST_SCENARIO(entries_may_lie_in_different_regions, TEST_TWO_HOSTS),
};

TEST_MAIN(scenarios)
