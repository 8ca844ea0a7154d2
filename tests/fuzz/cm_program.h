/* A program that writes commands to rdma_cm's device file, with the real agent behind it. */
#ifndef TESTS_FUZZ_CM_PROGRAM_H
#define TESTS_FUZZ_CM_PROGRAM_H

#include "cm/id.h"
#include "target.h"

enum {
    CM_PEERS_PORT = 7000,
    CM_OWN_PORT,
};

/* Starts the agent, which then runs until the process ends. */
void cm_program_prepare(const char *backend);
void cm_program_start(void);
void cm_program_act(void);
/* Fails unless the ids go with their channels. */
void cm_program_end(void);

/* One of the program's, or NULL. Needs the agent's lock. */
struct av_cm_id *cm_program_choose_id(void);
/* Does at once what the agent's thread would find to do. */
void cm_catch_up(void);

/* A message for one of the program's ids. Returns its length, and says who sends it. */
size_t cm_program_message(struct av_cm_place *from, uint8_t bytes[AV_MAD_BYTES]);

#endif
