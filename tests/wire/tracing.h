/* Follows a message across the wire without knowing our headers: each of its words says where in
 * the message it belongs. A word that the end of a frame cuts in two is not seen. */
#ifndef TEST_WIRE_TRACING_H
#define TEST_WIRE_TRACING_H

#include "support/work.h"

enum {
    TRACE_WORD = 8
};

/* Bytes [start, end) of the message, side by side in one frame. */
struct trace_piece {
    size_t start;
    size_t end;
    const struct test_frame *frame;
    bool is_repeat;   /* an earlier frame had it too */
    bool is_needless; /* and that one arrived */
};

struct trace {
    size_t count;
    struct trace_piece pieces[2 * TEST_MAX_RECORDED_FRAMES];
};

/* Connects with room for a message of this length, and gets first contact out of the way. */
struct test_end *trace_connect(struct test_side *side, size_t length);
/* Both sides call it. Moves and verifies one message. Returns its pieces in the order in which they
 * were sent, to the requester; NULL to the responder. */
const struct trace *trace_message(struct test_end *end, enum ibv_wr_opcode opcode, size_t length);

#endif
