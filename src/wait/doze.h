/* Giving up the core in a poll, under --wait auto and sleep; see docs/sharing-cores.md.
 *
 * A wait spins first. Then the thread goes round its CQs once more, and each lane that it meets
 * gives it what to sleep on. It holds no pointer and no lock while it sleeps. */
#ifndef AV_WAIT_DOZE_H
#define AV_WAIT_DOZE_H

#include "core/timer.h"

#include <sched.h>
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

struct av_parting {
    av_time asked_at; /* not 0 while it asks the lanes that it polls for the next two */
    unsigned peers;   /* on this host; the most that one lane has */
    cpu_set_t peers_cores;
    uint32_t switches; /* since the last review */
    av_time reviewed_at;
};

struct av_dozer {
    av_time acts_at; /* if nothing comes */
    av_time idle_since;
    av_time worked_at;  /* the end of the last gap that was not tight */
    av_time yielded_at; /* between such gaps */
    av_time found_at;   /* if the last wait ended in a completion; else 0 */
    uint32_t yields;    /* in this wait */
    bool has_slept;
    bool is_gathering;

    /* What its recent waits predict. */
    uint32_t long_waits; /* in a row */
    bool is_woken;       /* by news, and not by something that we can't see */
    av_time yield_credit, no_yields_until, ban;
    uint64_t waits_since_ban;

    struct av_parting parting;

    /* Its last look at the run queue. */
    av_time looked_at, queued;

    /* The round before a sleep. */
    bool is_shut_out; /* of a lane, by a thread that may be bringing news */
    bool is_blind;    /* something that it polls can't wake it */
    bool is_amid_lap; /* not yet back at the first CQ; the others may hold something */
    const void *first_cq;
    uint16_t first_cq_polled_at; /* in polls, as the next */
    uint16_t round_polls;
    uint8_t source_count;
    struct av_doze_source sources[AV_MOST_SOURCES];
};

struct av_waiter;

/* policy.c */
void av_dozer_begin_wait(struct av_dozer *dozer, av_time now);
/* The program has done something else between two polls. */
void av_dozer_note_work(struct av_dozer *dozer, av_time now);
/* A message has come, but no completion. */
void av_dozer_note_news(struct av_dozer *dozer, av_time now);
/* May yield or sleep. Returns the time after that. */
av_time av_dozer_act(struct av_waiter *waiter, av_time now);

enum av_round {
    AV_ROUND_GOES_ON,
    AV_ROUND_COMPLETE,
    AV_ROUND_FAILED, /* some lane is never quiet */
};

/* doze.c */
void av_dozer_begin_round(struct av_dozer *dozer);
void av_dozer_note_cq(struct av_dozer *dozer, const void *cq);
enum av_round av_dozer_count_poll(struct av_dozer *dozer);
/* Returns whether anything woke it. */
bool av_dozer_sleep(struct av_waiter *waiter, av_time now);
/* While it gathers: the record for a lane to fill in, or NULL if there is no room. A new one has no
 * `key` yet. */
struct av_doze_source *av_dozer_source(struct av_dozer *dozer, const void *key);

/* parting.c. Before it gives up its core; true if the thread has moved to another core instead. */
bool av_parting_consider(struct av_parting *parting, av_time now);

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
