/* The stream of pieces, tcp's greetings and multicast datagrams, into live QPs. */
#include "pieces.h"

#include "target.h"

static void run(void)
{
    static void (*const plays[])(void) = {play_bare_stream, play_bare_stream, play_bare_stream,
                                          play_bare_stream, play_bare_stream, play_tcp,
                                          play_tcp,         play_multicast};
    ONE_OF(plays)();
}

const struct target target = {
    .prepare = prepare_bare_stream,
    .run = run,
    .milestones = (const char *const[]){"RC receive", "SRQ receive", "UC receive", "UD receive",
                                        "XRC receive", "long receive", "request", "READ", "landing",
                                        "tcp call taken", "tcp call answered", "sealed tcp",
                                        "multicast", "sealed multicast", "held peer", NULL},
    .needs_namespaces = true,
};
