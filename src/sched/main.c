/* The program behind `anyverbs agent` and `anyverbs sched`. */
#include "cli/report.h"

int main(int argc, char **argv)
{
    die(EXIT_OWN_ERROR, "unknown command '%s'; see `anyverbs --help`", argc > 1 ? argv[1] : "");
}
