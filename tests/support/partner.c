#include "support/partner.h"

#include "support/process.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void clean_up(struct test_side *side)
{
    if (side->clean_up)
        side->clean_up(side);
    close(side->channel);
}

void test_start_partner(struct test_partner *partner, const struct test_side *parent,
                        void (*body)(struct test_side *side))
{
    int channel[2];
    CHECK_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel));
    partner->process = test_fork();
    const bool is_child = partner->process == 0;
    close(channel[!is_child]);
    partner->side = (struct test_side){.is_requester = !is_child,
                                       .is_responder = is_child,
                                       .topology = TEST_ONE_HOST,
                                       .address = parent->address,
                                       .channel = channel[is_child]};
    if (!is_child)
        return;
    body(&partner->side);
    test_barrier(&partner->side);
    clean_up(&partner->side);
    _exit(EXIT_SUCCESS);
}

void test_finish_partner(struct test_partner *partner)
{
    test_barrier(&partner->side);
    clean_up(&partner->side);
    test_expect_success(partner->process);
}

void test_kill_partner(struct test_partner *partner)
{
    int status;
    CHECK_SYS(kill(partner->process, SIGKILL));
    CHECK_SYS(waitpid(partner->process, &status, 0));
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    clean_up(&partner->side);
}
