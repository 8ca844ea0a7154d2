/* A life uses the library from the first call to the last, through a shortage if there is one. */
#ifndef TESTS_SURVIVAL_LIFE_H
#define TESTS_SURVIVAL_LIFE_H

#include "support/scenario.h"

/* Judges a call that failed with `error`. True if it is to be made again; else the life gives up
 * what it has, and ends. */
bool may_retry(const char *call, int error);
/* For loops that wait for the library's threads. Ends a shortage that holds them up. */
void bear_with_shortage(void);
/* Whether the shortage has been felt, so that a datagram or a connection may have been lost. */
bool has_felt_shortage(void);

/* These return false from the calling function if the life ends. */
#define ATTEMPT(has_worked, text, error) \
    while (errno = 0, !(has_worked))     \
        if (!may_retry(text, error))     \
    return false
#define MAKE(object, call) ATTEMPT((object) = (call), #call, errno)
/* For calls that return an errno, or -1 and set it. */
#define DO(...) ATTEMPT(life_succeeds(__VA_ARGS__), #__VA_ARGS__, errno)

static inline bool life_succeeds(int result)
{
    if (result > 0)
        errno = result;
    return result == 0;
}

/* Each returns whether it got to the end. */
bool live_with_verbs(const struct test_side *side);
bool live_with_rdma_cm(const struct test_side *side);
/* One half of that, with the other on the host at `side->address`, which is the listener's. */
bool live_as_listener(const struct test_side *side);
bool live_as_client(const struct test_side *side);
/* The next listener sends a byte on the side's channel once it listens. */
void announce_listening_to(struct test_side *side);
bool live_with_vapi(const struct test_side *side);

#endif
