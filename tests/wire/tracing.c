#include "wire/tracing.h"

#include <stdlib.h>
#include <string.h>

/* A word is this mark, then its number in digits of 7 bits with the top bit set. */
static const uint8_t mark[] = {'w', 'i', 'r', 'e'};

enum fate {
    UNSENT,
    LOST,
    ARRIVED
};

static void make_word(uint8_t word[TRACE_WORD], size_t number)
{
    memcpy(word, mark, sizeof mark);
    for (size_t i = sizeof mark; i < TRACE_WORD; i++, number >>= 7)
        word[i] = 0x80 | (number & 0x7f);
}

static bool read_word(const uint8_t word[TRACE_WORD], size_t *number)
{
    if (word[0] != mark[0] || memcmp(word, mark, sizeof mark) != 0)
        return false;
    *number = 0;
    for (size_t i = TRACE_WORD; i-- > sizeof mark;) {
        if (!(word[i] & 0x80))
            return false;
        *number = *number << 7 | (word[i] & 0x7f);
    }
    return true;
}

static uint64_t word_value(size_t offset)
{
    uint64_t value;
    make_word((uint8_t *)&value, offset / TRACE_WORD);
    return value;
}

static void add_word(struct trace *trace, const struct test_frame *frame, size_t start,
                     enum fate earlier)
{
    struct trace_piece word = {start, start + TRACE_WORD, frame, earlier != UNSENT,
                               earlier == ARRIVED};
    if (trace->count > 0) {
        struct trace_piece *last = &trace->pieces[trace->count - 1];
        if (last->frame == frame && last->end == start && last->is_repeat == word.is_repeat &&
            last->is_needless == word.is_needless) {
            last->end = word.end;
            return;
        }
    }
    CHECK(trace->count < TEST_COUNT(trace->pieces));
    trace->pieces[trace->count++] = word;
}

static const struct trace *read_recording(struct test_link *link, size_t length)
{
    static struct trace trace;
    const struct test_frame *frames;
    size_t count = test_link_recording(link, &frames);
    uint8_t *fates = calloc(length / TRACE_WORD + 1, 1);
    CHECK(fates);
    trace.count = 0;
    for (const struct test_frame *frame = frames; frame < frames + count; frame++) {
        for (size_t at = 0; at + TRACE_WORD <= frame->length; at++) {
            size_t number;
            if (!read_word(&frame->bytes[at], &number) || number >= length / TRACE_WORD)
                continue;
            add_word(&trace, frame, number * TRACE_WORD, fates[number]);
            if (fates[number] != ARRIVED)
                fates[number] = frame->lost ? LOST : ARRIVED;
        }
    }
    free(fates);
    return &trace;
}

struct test_end *trace_connect(struct test_side *side, size_t length)
{
    struct test_options options = test_defaults();
    options.memory_bytes = length;
    struct test_end *end = test_connect(side, &options);
    test_ping(end);
    return end;
}

const struct trace *trace_message(struct test_end *end, enum ibv_wr_opcode opcode, size_t length)
{
    struct test_side *side = end->side;
    int source = opcode == IBV_WR_RDMA_READ ? TEST_RESPONDER : TEST_REQUESTER;
    const struct trace *trace = NULL;
    test_note("%s", test_opcode_name(opcode));
    for (size_t at = 0; at < length && side->is_responder == source; at += TRACE_WORD)
        test_store_word(end->memory.bytes + at, word_value(at));
    if (side->is_responder && test_takes_receive(opcode))
        test_post_receive(end, 1, 0, length);
    test_barrier(side);
    if (side->is_requester) {
        test_link_record(side->link, source);
        test_post(end, opcode, 1, 0, length);
        test_expect_done(end, opcode, 1, length);
        trace = read_recording(side->link, length);
    }
    test_barrier(side);
    if (side->is_responder && test_takes_receive(opcode))
        test_expect_arrival(end, opcode, 1, length);
    for (size_t at = 0; at < length; at += TRACE_WORD)
        CHECK_EQ(test_load_word(end->memory.bytes + at), word_value(at));
    test_blank(end->memory.bytes, length);
    return trace;
}
