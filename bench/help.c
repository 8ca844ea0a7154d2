#include "help.h"

#include "plan/suites.h"

#include <anyverbs/anyverbs.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: anyverbs bench [OPTION...]          on this machine alone\n"
    "       anyverbs bench --serve [OPTION...]  on one host, and on the other:\n"
    "       anyverbs bench [OPTION...] HOST\n"
    "\n"
    "Measures anyverbs beside bare sockets, UCX and libfabric. The status is 1 if a case failed.\n"
    "\n"
    "Example: anyverbs bench --suite latency,bandwidth --csv results.csv --plots plots\n"
    "\n"
    "What to measure; a LIST has commas between its items:\n"
    "  --suite LIST        see below, or all (default: those marked *)\n"
    "  --backend LIST      backends, or auto (default: each software backend)\n"
    "  --operation LIST    send, write, read (default: all)\n"
    "  --api LIST          verbs, vapi (default: both)\n"
    "  --size LIST         bytes in a message, such as 0,8,64K,1M (default: by suite)\n"
    "  --compare LIST      sockets, ucx, libfabric; or none (default: all)\n"
    "\n"
    "For how long:\n"
    "  --quick             one short round of fewer cases\n"
    "  --rounds N          turns that each case takes (default: 3)\n"
    "  --time MS           milliseconds timed in each turn (default: by suite)\n"
    "  --time-limit S      seconds after which a turn has failed (default: 15 more than it needs)\n"
    "\n"
    "Output, beside the tables:\n"
    "  --csv FILE\n"
    "  --json FILE\n"
    "  --plots FOLDER      needs gnuplot\n"
    "  --plot-format TYPE  svg or png (default: svg)\n"
    "\n"
    "Where:\n"
    "  --serve             wait for clients, which need no password\n"
    "  --listen ADDRESS    serve on this address alone\n"
    "  --port PORT         the server's (default: 20999)\n"
    "  --loopback          make no network namespaces\n"
    "\n"
    "For the congestion and scale suites:\n"
    "  --loss PERCENT      of frames on the lossy link (default: 1)\n"
    "  --link-rate MBIT    a second, into the one receiver (default: 400)\n"
    "  --link-queue BYTES  before that link (default: 256K)\n"
    "  --senders N         (default: 8)\n"
    "  --qps N             in the crowded process (default: 10000)\n"
    "  --processes N       in the all-to-all (default: 64)\n"
    "\n"
    "Suites:\n";

void show_help(void)
{
    fputs(usage, stdout);
    for (size_t i = 0; suite_at(i); i++) {
        const struct suite *suite = suite_at(i);
        printf("%c %-12s%s\n", suite->is_default ? '*' : ' ', suite->name, suite->summary);
    }
    puts("\nThe options of the device apply too; see `anyverbs run --help`:");
    for (size_t i = 0, column = 0; anyverbs_option_at(i); i++) {
        if (!is_only_for_programs(anyverbs_option_at(i)->name))
            column += (size_t)printf("  --%s", anyverbs_option_at(i)->name);
        if (column > 70 || !anyverbs_option_at(i + 1)) {
            putchar('\n');
            column = 0;
        }
    }
    if (fflush(stdout) != 0)
        die("can't write the output");
    exit(EXIT_SUCCESS);
}

bool is_only_for_programs(const char *option)
{
    static const char *const names[] = {"check", "report", "trace", "job", "cosched"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (strcmp(option, names[i]) == 0)
            return true;
    return false;
}
