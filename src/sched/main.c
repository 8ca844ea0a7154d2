/* The program behind `anyverbs agent` and `anyverbs sched`, and each job's keeper. */
#include "sched/agent/loop.h"
#include "sched/client/commands.h"
#include "sched/keeper/keeper.h"
#include "sched/moves/moves.h"
#include "tool/ending.h"

#include <string.h>

int main(int argc, char **argv)
{
    if (keeper_is_called(argc, argv))
        return keeper_main(argc, argv);
    if (forwarder_is_called(argc, argv))
        return forwarder_main();
    if (argc > 1 && strcmp(argv[1], "agent") == 0)
        run_agent(argv + 2);
    if (argc > 1 && strcmp(argv[1], "sched") == 0)
        run_sched(argv + 2);
    die(EXIT_OWN_ERROR, "this program is a part of `anyverbs agent` and `anyverbs sched`");
}
