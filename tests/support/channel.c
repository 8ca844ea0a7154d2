#include "support/scenario.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

void test_tell(struct test_side *side, const void *data, size_t size)
{
    if (send(side->channel, data, size, MSG_NOSIGNAL) != (ssize_t)size)
        FAIL("the other side has gone");
}

static size_t receive(struct test_side *side, void *data, size_t size)
{
    ssize_t got;
    do
        got = recv(side->channel, data, size, MSG_TRUNC);
    while (got < 0 && errno == EINTR);
    return got < 0 ? 0 : (size_t)got;
}

void test_hear(struct test_side *side, void *data, size_t size)
{
    size_t got = receive(side, data, size);
    if (got == 0)
        FAIL("the other side has gone");
    if (got != size)
        FAIL("the sides are out of step: %zu bytes came in place of %zu", got, size);
}

void test_exchange(struct test_side *side, const void *mine, void *theirs, size_t size)
{
    test_tell(side, mine, size);
    test_hear(side, theirs, size);
}

void test_barrier(struct test_side *side)
{
    char token = 0;
    if (side->topology != TEST_ALONE)
        test_exchange(side, &token, &token, sizeof token);
}

pid_t test_other_process(struct test_side *side)
{
    pid_t process = getpid();
    test_exchange(side, &process, &process, sizeof process);
    return process;
}

void test_await_departure(struct test_side *side)
{
    char token;
    CHECK_EQ(receive(side, &token, sizeof token), 0);
}
