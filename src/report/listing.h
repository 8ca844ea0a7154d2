/* The lines of `anyverbs top`. */
#ifndef AV_REPORT_LISTING_H
#define AV_REPORT_LISTING_H

#include "report/snapshot.h"

enum line_kind {
    LINE_PLAIN,
    LINE_HEADING,
    LINE_JOB,
    LINE_RANK,
};

/* A job or a rank, from one snapshot to the next. */
struct subject {
    enum line_kind kind;
    uint64_t id; /* 0 for none */
};

struct line {
    char *text; /* printable */
    enum line_kind kind;
    struct subject subject; /* what it is, or belongs to */
};

struct listing {
    struct line *lines;
    size_t count;
};

/* Jobs show their ranks, and ranks their QPs if `shows_qps`. Those in `turned` do the opposite. */
struct folding {
    bool shows_qps;
    struct subject *turned;
    size_t turned_count;
};

static inline bool is_same_subject(struct subject a, struct subject b)
{
    return a.kind == b.kind && a.id == b.id;
}

/* With NULL for `folding`, all is shown, and no line has a mark for it. */
struct listing listing_make(const struct snapshot *snapshot, const struct folding *folding);
void listing_free(struct listing *listing);

#endif
