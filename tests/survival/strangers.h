/* A process that calls on a test host's ports as fast as it can, and never becomes a peer. */
#ifndef TESTS_SURVIVAL_STRANGERS_H
#define TESTS_SURVIVAL_STRANGERS_H

#include "support/process.h"

#include <netinet/in.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

#if TEST_UNDER_ASAN || TEST_UNDER_TSAN
#define TEST_SANITIZED 1
#else
#define TEST_SANITIZED 0
#endif

struct target {
    char address[INET_ADDRSTRLEN];
    uint32_t qp_number; /* of a QP that shares its daemons */
    uint16_t cm_port;
};

struct strangers {
    pid_t process;
    atomic_uint *volleys; /* each is a call of every kind */
};

/* Only in a network that the test has made, and before this process opens the device. */
struct strangers strangers_start(const struct target *target);
void strangers_stop(struct strangers strangers);

#endif
