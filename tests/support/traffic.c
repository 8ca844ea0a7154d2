#include "support/traffic.h"

enum {
    BATCH = 16,
    SLOTS = 2 * BATCH,
    SLOT_BYTES = 80 * TEST_KIB,
    WORD = 8,
    INLINE_BYTES = 64
};

/* Both sides work out the same message from its round, end and slot. */
struct message {
    struct test_end *end;
    uint64_t id;
    enum ibv_wr_opcode opcode;
    size_t offset;
    size_t length;
    unsigned flags;
    bool is_mine;
};

struct test_options test_traffic_options(void)
{
    struct test_options options = test_defaults();
    options.memory_bytes = SLOTS * SLOT_BYTES;
    return options;
}

static struct message invent(struct test_end *end, uint64_t id)
{
    static const size_t longest[] = {INLINE_BYTES, INLINE_BYTES, 2000, 10000, SLOT_BYTES - WORD};
    uint64_t dice = id;
    size_t slot = id % SLOTS;
    struct message message = {
        .end = end,
        .id = id,
        .offset = slot * SLOT_BYTES,
        .is_mine = end->side->is_responder == slot / BATCH,
    };
    size_t kind = test_random(&dice) % (TEST_DATA_OPCODES + 1);
    if (kind == TEST_DATA_OPCODES) {
        message.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
        message.length = WORD;
    } else {
        size_t limit = longest[test_random(&dice) % TEST_COUNT(longest)];
        message.opcode = test_data_opcodes[kind];
        message.length = test_random(&dice) % (limit + 1);
        message.offset += test_random(&dice) % WORD;
    }
    if (slot % BATCH == BATCH - 1 || test_random(&dice) % 2)
        message.flags |= IBV_SEND_SIGNALED;
    if (test_random(&dice) % 8 == 0)
        message.flags |= IBV_SEND_FENCE;
    if (kind < TEST_PUSH_OPCODES && message.length <= INLINE_BYTES && test_random(&dice) % 2)
        message.flags |= IBV_SEND_INLINE;
    return message;
}

static void prepare(const struct message *message)
{
    uint8_t *bytes = message->end->memory.bytes + message->offset;
    if (test_is_atomic(message->opcode)) {
        if (!message->is_mine)
            test_store_word(bytes, message->id);
    } else if (message->is_mine != (message->opcode == IBV_WR_RDMA_READ)) {
        test_fill(bytes, message->length, message->id);
    }
    if (!message->is_mine && test_takes_receive(message->opcode))
        test_post_receive(message->end, message->id, message->offset, message->length);
}

static void post(const struct message *message)
{
    if (message->is_mine)
        test_post_flagged(message->end, message->opcode, message->id, message->offset,
                          message->length, message->flags);
}

static void complete(const struct message *message)
{
    if (message->is_mine && message->flags & IBV_SEND_SIGNALED)
        test_expect_done(message->end, message->opcode, message->id, message->length);
    if (!message->is_mine && test_takes_receive(message->opcode))
        test_expect_arrival(message->end, message->opcode, message->id, message->length);
}

static void consume(const struct message *message)
{
    uint8_t *bytes = message->end->memory.bytes + message->offset;
    test_note("%s of %zu bytes at %zu", test_opcode_name(message->opcode), message->length,
              message->offset);
    if (test_is_atomic(message->opcode)) {
        CHECK_EQ(test_load_word(bytes), message->id + !message->is_mine);
        test_blank(bytes, WORD);
    } else {
        test_consume(bytes, message->length, message->id);
    }
}

static void for_each_message(struct test_end **ends, size_t count, unsigned round,
                             void (*step)(const struct message *))
{
    for (size_t slot = 0; slot < SLOTS; slot++) {
        for (size_t i = 0; i < count; i++) {
            struct message message = invent(ends[i], (round * count + i) * SLOTS + slot);
            step(&message);
        }
    }
}

void test_mixed_traffic(struct test_end **ends, size_t count, unsigned rounds)
{
    for (unsigned round = 0; round < rounds; round++) {
        test_note("round %u", round);
        for_each_message(ends, count, round, prepare);
        test_barrier(ends[0]->side);
        for_each_message(ends, count, round, post);
        for_each_message(ends, count, round, complete);
        test_barrier(ends[0]->side);
        for_each_message(ends, count, round, consume);
    }
    for (size_t i = 0; i < count; i++) {
        test_verify_untouched(ends[i]->memory);
        test_expect_no_completion(ends[i]);
        test_expect_no_event(ends[i]);
    }
    test_barrier(ends[0]->side);
}
