/* Giving up the core in a poll, under --wait auto and sleep; see docs/waiting.md.
 *
 * A wait spins first. Then the thread goes round its CQs once more, and each lane that it meets
 * gives it what to sleep on. It holds no pointer and no lock while it sleeps. */
#ifndef AV_WAIT_DOZE_H
#define AV_WAIT_DOZE_H

#include "core/timer.h"

#include <stdbool.h>

/* The longest that one poll sleeps. */
#define AV_LONGEST_DOZE AV_MILLISECOND
/* A program that takes longer between two polls has work of its own, and is not put to sleep. */
#define AV_TIGHT_GAP AV_MICROSECOND
/* Inside one MPI call, the library goes round its other transports too. */
#define AV_TIGHT_GAP_IN_MPI (10 * AV_MICROSECOND)

enum {
    AV_MOST_SOURCES = 16,
    AV_FDS_PER_SOURCE = 6,
};

/* A lane, as far as a sleeper needs it. */
struct av_doze_source {
    const void *key;
    bool is_quiet;
    uint8_t fd_count;
    int fds[AV_FDS_PER_SOURCE];
    av_time wakes_at;
};

struct av_dozer {
    av_time acts_at; /* if nothing comes */
    av_time idle_since;
    av_time yields_at;
    av_time found_at; /* if the last wait ended in a completion; else 0 */
    bool is_gathering;
    bool has_slept;   /* in this wait */
    bool is_shut_out; /* of a lane, by a thread that may be bringing news */
    bool is_blind;    /* something that it polls can't wake it */

    /* What its recent waits predict. */
    uint8_t long_waits; /* in a row */
    bool is_woken;      /* by news, and not by something that we can't see */

    /* Its last look at the run queue. */
    av_time looked_at, queued;

    uint8_t round_polls;
    uint8_t source_count;
    struct av_doze_source sources[AV_MOST_SOURCES];
};

struct av_waiter;

/* The program has done something else than poll; `is_new_wait` if it had stopped waiting. */
void av_dozer_note_work(struct av_dozer *dozer, av_time now, bool is_new_wait);
/* A message has come. */
void av_dozer_note_news(struct av_dozer *dozer, av_time now);
/* May yield or sleep. Returns the time after that. */
av_time av_dozer_act(struct av_waiter *waiter, av_time now);

/* While it gathers: the record for a lane to fill in, or NULL if there is no room. A new one has no
 * `key` yet. */
struct av_doze_source *av_dozer_source(struct av_dozer *dozer, const void *key);

/* bells.c. Whoever has news for sleepers rings their bells, which are known by their seats. */
uint64_t av_dozer_bell_bit(struct av_waiter *waiter); /* 0 if it has no bell */
int av_dozer_bell_fd(struct av_waiter *waiter);
void av_dozers_ring(uint64_t bits);
/* Only while no thread polls a software device. */
void av_dozers_close_bells(void);

/* crowding.c: whether other threads have lately wanted our cores. */
bool av_is_crowded(av_time now);
/* Now and then, it asks the kernel about the calling thread. */
void av_crowding_look(struct av_dozer *dozer, av_time now);

#endif
