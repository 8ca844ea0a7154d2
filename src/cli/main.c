/* The `anyverbs` command. */
#include "cli/arguments.h"
#include "cli/help.h"
#include "tool/ending.h"

#include <string.h>
#include <sys/auxv.h>

/* Whatever this command can do, a program that it starts can do too; only rights that came from
 * the command's own file would be lost on the way, or would turn preloading off. */
static void refuse_rights_from_own_file(void)
{
    if (getauxval(AT_SECURE))
        die(EXIT_OWN_ERROR,
            "this command has file capabilities or is set-uid, which can't be passed to a "
            "program; undo that (setcap -r). For CAP_NET_RAW, run as root or make it ambient: "
            "sudo setpriv --reuid $(id -u) --regid $(id -g) --init-groups --inh-caps +net_raw "
            "--ambient-caps +net_raw anyverbs run ...");
}

int main(int argc, char **argv)
{
    refuse_rights_from_own_file();
    if (argc < 2)
        die(EXIT_OWN_ERROR,
            "name a command, as in `anyverbs run -- ibv_devinfo`; see `anyverbs --help`");
    if (strcmp(argv[1], "help") == 0)
        show_help(argc > 2 ? parse_command(argv[2]) : NULL);

    const struct command *command = parse_command(argv[1]);
    if (command->hand_over)
        command->hand_over(argv + 2);
    const struct arguments arguments = parse_arguments(command, argv + 2);
    command->execute(&arguments);
    finish_output();
}
