/* Prints the figures of docs/policies.md, for any policy and costs. */
#include "tool/ending.h"
#include "tool/table.h"
#include "tool/usage.h"
#include "tool/words.h"
#include "workloads.h"

#include <stdlib.h>

static const struct option_usage options[] = {
    {"nodes", "N", "how many nodes (8)"},
    {"cpus", "N", "each node's CPUs (1)"},
    {"seeds", "N", "how many runs of each workload (100)"},
    {"restart", "SECONDS", "the fixed part of a move's cost"},
    {"bandwidth", "BYTES", "what a move carries in a second"},
    {"delay", "SECONDS", "of a message between agents"},
    {"loss", "SHARE", "of those messages"},
    {"messages", NULL, "count those messages instead"},
    {0},
};

static double number_of(const struct command_line *line, const char *name, double usual,
                        double least, double most)
{
    const char *text = option_value(line, name);
    char *end = NULL;
    const double number = text ? strtod(text, &end) : usual;
    if (text && (end == text || *end != '\0' || !(number >= least && number <= most)))
        die(EXIT_OWN_ERROR, "--%s takes a number from %g to %g", name, least, most);
    return number;
}

static void add_chattiness(struct table *table, const struct sim_setup *setup)
{
    const struct chattiness sent = measure_chattiness(setup);
    table_add_row(table);
    table_add_figure(table, "mean messages/s", say("%.1f", sent.mean_messages).text);
    table_add_figure(table, "most messages/s", say("%.1f", sent.messages).text);
    table_add_figure(table, "most bytes/s", say_bytes(sent.bytes).text);
    table_add_figure(table, "most peers", say_number(sent.peers).text);
    table_add_figure(table, "moves", say_number(sent.moves).text);
}

static void add_comparisons(struct table *table, const struct sim_setup *setup, unsigned seeds)
{
    for (enum workload workload = 0; workload < WORKLOAD_COUNT; workload++) {
        const struct comparison result = compare_with_round_robin(*setup, workload, seeds);
        table_add_row(table);
        table_add_text(table, "workload", workload_names[workload]);
        table_add_figure(table, "time saved", say("%.1f%%", 100 * result.saving).text);
        table_add_figure(table, "worst", say("%.1f%%", 100 * result.least_saving).text);
        table_add_figure(table, "best", say("%.1f%%", 100 * result.most_saving).text);
        table_add_figure(table, "moves/job", say("%.2f", result.moves).text);
        table_add_figure(table, "most moves", say_number(result.most_moves).text);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct usage usage = {
        "simulate", "[POLICY]",
        "Compares a shipped policy or a file with round-robin, on simulated nodes.", options};
    const struct command_line line = read_command_line(&usage, argv + 1);
    limit_operands(&line, 1);
    char *policy = policy_read_text(line.operand_count > 0 ? line.operands[0] : "rebalance");
    struct sim_setup setup = sim_usual(policy, (size_t)number_of(&line, "nodes", 8, 1, 4000), 1);
    setup.cpus = number_of(&line, "cpus", setup.cpus, 1, 256);
    setup.restart = number_of(&line, "restart", setup.restart, 0, 3600);
    setup.bandwidth = number_of(&line, "bandwidth", setup.bandwidth, 1e4, 1e12);
    setup.delay = number_of(&line, "delay", setup.delay, 0, 60);
    setup.loss = number_of(&line, "loss", setup.loss, 0, 1);
    struct table table = {0};
    if (option_value(&line, "messages"))
        add_chattiness(&table, &setup);
    else
        add_comparisons(&table, &setup, (unsigned)number_of(&line, "seeds", 100, 1, 1e6));
    table_print(&table, stdout);
    table_free(&table);
    free(policy);
    finish_output();
}
