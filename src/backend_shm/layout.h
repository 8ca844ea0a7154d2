/* The memory that two endpoints share: a header, and for each direction a ring of cells and an area
 * for bulk bytes. Numbers are in the host's order. Whatever the other end wrote is copied and then
 * checked. See docs/wire.md. */
#ifndef AV_BACKEND_SHM_LAYOUT_H
#define AV_BACKEND_SHM_LAYOUT_H

#include "core/reach.h"

#include <stdalign.h>
#include <stdatomic.h>

enum {
    AV_SHM_VERSION = 1,
    /* Processors fetch cache lines in pairs. */
    AV_SHM_LINE = 128,
    AV_CELL_BYTES = AV_SHM_LINE - 8,
    AV_SHM_LOANS = 32,
    AV_SHM_HEADER_BYTES = 4096,
    AV_FEWEST_CELLS = 64,
    AV_MOST_CELLS = 256,
    AV_LEAST_BULK_BYTES = 64 * 1024,
    AV_MOST_BULK_BYTES = 512 * 1024,
};

/* Where the stream's next bytes are. */
enum av_cell_kind {
    AV_CELL_INLINE = 1, /* in the cell */
    AV_CELL_BULK,       /* in the bulk area, up to the cell's `place` */
    AV_CELL_LOAN,       /* in the writer's own memory, from `place` on */
    AV_CELL_KIND_SHIFT = 28,
    AV_CELL_LENGTH_MASK = (1 << AV_CELL_KIND_SHIFT) - 1,
};

struct av_cell {
    alignas(AV_SHM_LINE) _Atomic uint32_t
        stamp; /* its place in the stream of cells, from 1; stored last */
    _Atomic uint32_t kind_and_length;
    union {
        uint8_t bytes[AV_CELL_BYTES];
        _Atomic uint64_t place;
    };
};

enum av_loan_state {
    AV_LOAN_OPEN,
    AV_LOAN_REVOKED, /* by the writer */
    AV_LOAN_FAULTED, /* the reader couldn't read it */
};

/* The low bits of an offer; the rest count the offers. */
enum av_offer_state {
    AV_OFFER_NONE,
    AV_OFFER_OPEN,
    AV_OFFER_TAKEN,
    AV_OFFER_DONE,
    AV_OFFER_STATES,
};

/* Mostly written by the end that it is named for. */
struct av_shm_side {
    /* Set once. */
    alignas(AV_SHM_LINE) uint32_t
        pointer_bytes;          /* 0 if the other end must keep out of this one's memory */
    _Atomic uint32_t can_reach; /* it has tried copying from and to the other's */
    uint64_t mapped_at;
    struct av_directory directory;

    /* How far it has read. */
    alignas(AV_SHM_LINE) _Atomic uint32_t cells_read;
    _Atomic uint32_t bulk_read;
    _Atomic uint32_t loans_read;

    /* The other end clears these, and sends a byte over the socket if the first was set. That is an
     * enum av_sleeper, and a direct WRITE wakes only the second kind. */
    alignas(AV_SHM_LINE) _Atomic uint32_t is_asleep;
    _Atomic uint32_t wants_room;
    /* Changes whenever it takes back anything that it had let the other end copy. */
    _Atomic uint64_t generation;
    _Atomic uint32_t has_left; /* set before the last change */
    _Atomic uint32_t core;     /* a hint: 1 and the core on which it was last crowded, or 0 */

    /* Odd while it copies to or from these parts of the other's memory. */
    alignas(AV_SHM_LINE) _Atomic uint32_t copies;
    uint64_t copy_parts[AV_REACH_PARTS][2];

    /* It asks the lender to copy the end of a loan, while it copies the start. */
    alignas(AV_SHM_LINE) _Atomic uint32_t offer;
    _Atomic uint32_t offer_loan;
    _Atomic uint32_t offer_start; /* in the loan */
    _Atomic uint32_t offer_length;
    _Atomic uint64_t offer_destination;
    _Atomic uint64_t offer_generation;

    alignas(AV_SHM_LINE) _Atomic uint8_t loans[AV_SHM_LOANS]; /* its own */
};

struct av_shm_header {
    uint64_t cookie;             /* random */
    struct av_shm_side sides[2]; /* the dialler's first */
};

_Static_assert(sizeof(struct av_cell) == AV_SHM_LINE, "a cell is a pair of cache lines");
_Static_assert(sizeof(struct av_shm_header) <= AV_SHM_HEADER_BYTES, "the header fits its page");

#endif
