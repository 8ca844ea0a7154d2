/* Commands for rdma_cm's device file. */
#ifndef TESTS_FUZZ_CM_COMMANDS_H
#define TESTS_FUZZ_CM_COMMANDS_H

#include "cm/command.h"

struct cm_command {
    struct rdma_ucm_cmd_hdr header;
    __typeof__(((struct av_cm_command *)NULL)->in) in;
};

/* Fills in a command that is mostly valid, but for its pointers. `other_fd` is another channel. */
void cm_command_make(struct cm_command *command, uint32_t number, uint32_t handle, uint16_t space,
                     int other_fd);
/* Gives it memory of just the sizes that it names, and writes it. If it succeeds, `response` gets
 * the start of that. */
bool cm_command_write(int fd, struct cm_command *command, struct rdma_ucm_event_resp *response);

#endif
