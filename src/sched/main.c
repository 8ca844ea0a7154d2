/* The program behind `anyverbs agent` and `anyverbs sched`, and each job's keeper. */
#include "sched/agent/loop.h"
#include "sched/client/commands.h"
#include "sched/keeper/keeper.h"
#include "sched/moves/moves.h"
#include "tool/ending.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Else a socket or the journal would take a closed one's number, and get what is printed. Writes
 * fail as before. */
static void fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv)
{
    if (keeper_is_called(argc, argv))
        return keeper_main(argc, argv);
    if (forwarder_is_called(argc, argv))
        return forwarder_main();
    fill_closed_streams();
    if (argc > 1 && strcmp(argv[1], "agent") == 0)
        run_agent(argv + 2);
    if (argc > 1 && strcmp(argv[1], "sched") == 0)
        run_sched(argv + 2);
    die(EXIT_OWN_ERROR, "this program is a part of `anyverbs agent` and `anyverbs sched`");
}
