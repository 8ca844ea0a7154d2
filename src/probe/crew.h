/* The processes of a probe, as the leader sees them. If one fails, the calls end them all. */
#ifndef AV_PROBE_CREW_H
#define AV_PROBE_CREW_H

#include "probe/messages.h"

#include <stdnoreturn.h>

struct member {
    int fd;
    struct hello hello;    /* with no name until it has come */
    struct message answer; /* to its last order */
    size_t filled;
    uint8_t awaited; /* the kind of answer that it owes, or 0 */
};

struct crew {
    struct member *members; /* by rank */
    uint32_t size;
    av_time timeout;
    av_time last_sign_of_life;
};

struct crew crew_make(uint32_t size, av_time timeout);
/* Closes the connections, without a word. */
void crew_free(struct crew *crew);

void crew_order(struct crew *crew, uint32_t rank, const struct message *order);
/* Sleeps until all orders have their answers. */
void crew_await(struct crew *crew);

void crew_dismiss(const struct crew *crew);
__attribute__((format(printf, 2, 3))) noreturn void crew_fail(const struct crew *crew,
                                                              const char *format, ...);

#endif
