/* The shared memory in which a process publishes its figures.
 *
 * It is a System V segment that is marked for removal at once: others can still attach it, it takes
 * no descriptor, and it goes with the process. Only its owner writes, and never waits for a reader.
 * Pages that are not used take no memory. */
#ifndef AV_MONITOR_SHEET_H
#define AV_MONITOR_SHEET_H

#include "monitor/figures.h"

#include <stdalign.h>
#include <stdatomic.h>

/* "AVSHEET" and the layout's version. A sheet is only ever read by its own release. */
#define AV_SHEET_MARK UINT64_C(0x4156534845455402)

enum {
    AV_MOST_ACCOUNTS = 64,
    AV_MOST_FLOWS = 65536 + 16384,
    AV_SHEET_LINE = 64,
};

/* Twice the time waited. While the thread is blocked: 1, plus twice what is to be added to the
 * clock. So a reader sees a wait in progress, and needs only one load. */
typedef _Atomic uint64_t av_wait_word;

/* One thread's, and then the next's. */
struct av_account {
    alignas(AV_SHEET_LINE) av_wait_word waited;
    av_wait_word in_mpi;
    _Atomic uint64_t mpi_calls;
};

static inline void av_wait_word_set(av_wait_word *word, av_time waited)
{
    atomic_store_explicit(word, 2 * waited, memory_order_relaxed);
}

static inline void av_wait_word_block(av_wait_word *word, av_time waited, av_time now)
{
    atomic_store_explicit(word, 2 * (waited - now) + 1, memory_order_relaxed);
}

static inline bool av_wait_word_is_blocked(const av_wait_word *word)
{
    return atomic_load_explicit(word, memory_order_relaxed) % 2 != 0;
}

static inline av_time av_wait_word_read(const av_wait_word *word, av_time now)
{
    const uint64_t value = atomic_load_explicit(word, memory_order_relaxed);
    /* Negative if the wait began after the clock was read. */
    const int64_t twice = (int64_t)(value % 2 ? value - 1 + 2 * now : value);
    return twice > 0 ? (av_time)twice / 2 : 0;
}

/* Stretches of time, added up. */
struct av_stopwatch {
    struct av_times closed;
    struct av_times at_start; /* readings at the start of the open one */
    uint64_t starts;
    uint64_t is_running;
};

/* Each `edition` is odd while the field after it changes; see edition.h. */
struct av_timed {
    _Atomic uint32_t edition;
    struct av_stopwatch stopwatch;
};

struct av_region_record {
    char name[AV_NAME_BYTES];
    struct av_timed timed;
};

struct av_flow {
    alignas(AV_SHEET_LINE) struct av_flow_counts counts;
    _Atomic uint32_t edition;
    alignas(uint64_t) struct av_flow_label label; /* of kind 0 if the flow is free */
    uint32_t next;                                /* in the owner's lists */
};

struct av_sheet {
    _Atomic uint64_t mark; /* stored last */
    struct av_identity_figures identity;
    _Atomic uint32_t timing;
    _Atomic uint32_t has_exited;
    _Atomic uint32_t account_count;
    _Atomic uint32_t region_count;
    _Atomic uint32_t flow_count;
    _Atomic av_time clock_offset; /* the owner's clock less the host's, which a restore changes */
    struct av_timed period;
    struct av_account accounts[AV_MOST_ACCOUNTS];
    struct av_region_record regions[AV_MOST_REGIONS];
    struct av_flow flows[AV_MOST_FLOWS];
};

/* This process's; NULL until the monitor has started, and under --monitor off. */
extern __attribute__((visibility("hidden"))) _Atomic(struct av_sheet *) av_own_sheet;

/* Where there can be no segment, the memory is private. NULL if there is not even that. */
struct av_sheet *av_sheet_create(void);
/* To private memory or to a new segment, at the same address. If it can't, it stays. What other
 * threads count during the copy may be lost. */
void av_sheet_move(struct av_sheet *sheet, bool is_shared);
/* In the child of a fork. What is still written through old pointers goes nowhere. */
void av_sheet_disown(struct av_sheet *sheet);

#endif
