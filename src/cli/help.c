#include "cli/help.h"

#include "tool/ending.h"

#include <anyverbs/anyverbs.h>
#include <stdio.h>

static void print_overview(void)
{
    for (size_t i = 0; command_at(i); i++)
        printf("%-6s anyverbs %s %s\n", i == 0 ? "Usage:" : "", command_at(i)->name,
               command_at(i)->operands);
    puts("       anyverbs [COMMAND] --help\n"
         "       anyverbs --version\n"
         "\n"
         "Runs RDMA programs, unchanged, on machines with no RDMA hardware.\n"
         "\n"
         "Commands:");
    for (size_t i = 0; command_at(i); i++)
        printf("  %-8s%s\n", command_at(i)->name, command_at(i)->summary);
}

static void print_options(const struct command *command)
{
    puts("\nOptions, and the variables that they override:");
    if (command && command->switch_name)
        printf("  --%s\n      %s\n", command->switch_name, command->switch_help);
    for (size_t i = 0; anyverbs_option_at(i); i++) {
        const struct anyverbs_option *option = anyverbs_option_at(i);
        const int variable_column = 36;
        const int used = option->flags & ANYVERBS_OPTION_MAY_STAND_ALONE
                             ? printf("  --%s[=%s]", option->name, option->value_name)
                             : printf("  --%s %s", option->name, option->value_name);
        printf(" %*s%s\n      %s", variable_column - used, "", option->variable, option->help);
        if (option->default_value)
            printf(" (default: %s)", option->default_value);
        putchar('\n');
    }
}

static void print_backends(void)
{
    printf("\nBackends:\n  %-6s%s\n", "auto",
           "for each peer, the first of shm, udp and tcp that gets through;\n"
           "        real devices are listed too");
    for (size_t i = 0; anyverbs_backend_name(i); i++)
        printf("  %-6s%s\n", anyverbs_backend_name(i), anyverbs_backend_summary(i));
}

void show_help(const struct command *command)
{
    if (command && command->hand_over)
        command->hand_over((char *[]){(char[]){"--help"}, NULL});
    if (command)
        printf("Usage: anyverbs %s %s\n\n%s\n", command->name, command->operands, command->details);
    else
        print_overview();
    print_options(command);
    print_backends();
    finish_output();
}

void show_version(void)
{
    puts("anyverbs " ANYVERBS_VERSION);
    finish_output();
}
