/* The parts of rings.c. */
#ifndef TESTS_FUZZ_RINGS_H
#define TESTS_FUZZ_RINGS_H

#include "backend_shm/shm.h"

/* shm_calls.c: the peer's end of shm's socket. */
void calls_open(void);
void calls_close(void);
/* Answers the rig's call, or makes one. */
void calls_connect(void);
void calls_hang_up(void);
void calls_wake_rig(void);
/* The rig's end, or NULL. */
struct av_shm_connection *rig_connection(void);

/* tables.c. Plays one input. */
void play_tables(void);

#endif
