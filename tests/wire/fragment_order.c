/* A long message travels last fragment first, and each fragment forwards in full frames. */
#include "wire/tracing.h"

#include <stdlib.h>

struct fragment {
    size_t start;
    size_t end;
};

/* A slow machine can make the sender repeat a frame; the order is that of the first sending. */
static const struct trace_piece *next_piece(const struct trace *trace, size_t *index)
{
    while (*index < trace->count && trace->pieces[*index].is_repeat)
        ++*index;
    return *index < trace->count ? &trace->pieces[(*index)++] : NULL;
}

static void expect_fragment(const struct trace *trace, size_t *index, struct fragment fragment)
{
    enum {
        NEARLY_FULL = TEST_MAX_FRAME_BYTES - 16
    };
    /* Frames may cut a word at either end. */
    for (size_t reached = fragment.start; reached + TRACE_WORD < fragment.end;) {
        const struct trace_piece *piece = next_piece(trace, index);
        if (!piece)
            FAIL("the wire never had byte %zu", reached);
        if (piece->start < reached || piece->start > reached + TRACE_WORD ||
            piece->end > fragment.end)
            FAIL("the wire had [%zu,%zu) where [%zu,%zu) should go on", piece->start, piece->end,
                 reached, fragment.end);
        reached = piece->end;
        if (reached + TRACE_WORD < fragment.end)
            CHECK_GE(piece->frame->length, NEARLY_FULL);
    }
}

static void expect_order(struct test_side *side, const char *fragment_size,
                         const struct fragment *fragments, size_t count)
{
    CHECK_SYS(setenv("ANYVERBS_FRAGMENT_SIZE", fragment_size, 1));
    size_t length = fragments[0].end;
    struct test_end *end = trace_connect(side, length);
    for (size_t kind = 0; kind < TEST_DATA_OPCODES; kind++) {
        const struct trace *trace = trace_message(end, test_data_opcodes[kind], length);
        if (!trace)
            continue;
        size_t index = 0;
        for (size_t i = 0; i < count; i++)
            expect_fragment(trace, &index, fragments[i]);
        CHECK(!next_piece(trace, &index));
    }
}

static void short_last_fragment_goes_first(struct test_side *side)
{
    static const struct fragment order[] = {{10000, 12000}, {5000, 10000}, {0, 5000}};
    expect_order(side, "5000", order, TEST_COUNT(order));
}

static void whole_fragments_go_last_to_first(struct test_side *side)
{
    static const struct fragment order[] = {{3072, 4096}, {2048, 3072}, {1024, 2048}, {0, 1024}};
    expect_order(side, "1024", order, TEST_COUNT(order));
}

static void single_fragment_goes_forwards(struct test_side *side)
{
    expect_order(side, "12000", &(struct fragment){0, 12000}, 1);
}

/* Fragments that follow each other look like one. */
static void order_can_be_made_forward(struct test_side *side)
{
    CHECK_SYS(setenv("ANYVERBS_FRAGMENT_ORDER", "forward", 1));
    expect_order(side, "1024", &(struct fragment){0, 4096}, 1);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(short_last_fragment_goes_first,
                  TEST_RELAY | TEST_ON_FRAMES | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(whole_fragments_go_last_to_first, TEST_RELAY | TEST_ON_FRAMES),
    TEST_SCENARIO(single_fragment_goes_forwards, TEST_RELAY | TEST_ON_FRAMES),
    TEST_SCENARIO(order_can_be_made_forward, TEST_RELAY | TEST_ON_FRAMES),
};

TEST_MAIN(scenarios)
