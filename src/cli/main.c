/* The `anyverbs` command. */
#include "cli/arguments.h"
#include "cli/help.h"
#include "cli/report.h"

#include <string.h>

int main(int argc, char **argv)
{
    if (argc < 2)
        die(EXIT_OWN_ERROR,
            "name a command, as in `anyverbs run -- ibv_devinfo`; see `anyverbs --help`");
    if (strcmp(argv[1], "help") == 0)
        show_help(argc > 2 ? parse_command(argv[2]) : NULL);

    const struct command *command = parse_command(argv[1]);
    const struct arguments arguments = parse_arguments(command, argv + 2);
    command->execute(&arguments);
    finish_output();
}
