/* Policy files: read, wired, and run on a simulated cluster. */
#include "target.h"

#include "sched/policy/simulator.h"

#include <string.h>

static char text[MOST_POLICY_BYTES + 64];
static size_t length;

static void add(const char *const *words)
{
    length = input_text(text, length, sizeof text, words);
}

#define ADD(...) add((const char *const[]){__VA_ARGS__, NULL})

static void add_line(const char *line, size_t size)
{
    if (length + size >= sizeof text)
        return;
    memcpy(text + length, line, size);
    length += size;
}

static void add_other_lines(void)
{
    if (input_either())
        ADD("[probe cpu]\n", "[probe more]\nuse = jobs\n", "[Analyser: 'x']\nuse = overload\n",
            "[manager second]\nuse = mover\n", "[manager other]\nuse = gossip\n",
            "[manager round_robin]\n", "from = cpu, jobs; gossip\n", "library = x.so\n",
            "patience = 0%\n", "outside: 0\n", "least-load = 1e6\n", "pressure = 0\n");
    else
        ADD("margin", "lifetime", "from", "name", " = ", ":", "[", "]", "\"", "\r\n", "\n", " # ",
            " //", "\xc2\xa0", "0", "1e308", "-", "ms", "GiB", "%", ",");
}

/* A shipped one, with lines left out, added, or given other values. */
static void draw_text(void)
{
    length = 0;
    for (const char *line = shipped_policy_text(shipped_policy_name(input_below(4))); *line;) {
        const size_t size = strcspn(line, "\n") + 1;
        const unsigned change = input_rarely() ? input_below(8) : UINT8_MAX;
        if (change < 2 && memchr(line, '=', size)) {
            add_line(line, strcspn(line, "=") + 1);
            ADD("0", "1", "2.5", "1e6", "3600", "1e-320", "s", "%");
            add_line("\n", 1);
        } else if (change != 2) {
            add_line(line, size);
        }
        if (change == 3 || change == 4)
            add_other_lines();
        line += size;
    }
    text[input_garble(text, length)] = '\0';
    /* No input may load a shared object, and only a whole path is opened. */
    for (char *slash = strcasestr(text, "library"); slash && (slash = strchr(slash, '/'));)
        *slash = '_';
}

static void simulate(void)
{
    const struct sim_setup setup = sim_usual(text, 3, input_byte());
    struct simulator *sim = sim_open(&setup);
    sim_pair(sim_start_on(sim, 0, 10), sim_start_on(sim, 1, 10), 50e3);
    for (int i = 0; i < 3; i++) {
        sim_start_on(sim, 0, 3);
        sim_submit(sim, 1, 1);
    }
    sim_finish(sim);
    target_reached(sim->moves > 0 ? "move" : "no move");
    sim_close(sim);
}

static void run_input(void)
{
    draw_text();
    char why[POLICY_WHY_SIZE];
    struct policy *policy = policy_load(text, "file", why);
    if (!policy) {
        expect_one_line(why, strlen(why));
        EXPECT(strncmp(why, "file:", strlen("file:")) == 0);
        target_reached("refusal");
        return;
    }
    expect_one_line(policy_name(policy), strlen(policy_name(policy)));
    EXPECT(strcmp(policy_text(policy), text) == 0);
    policy_free(policy);
    simulate();
}

const struct target target = {
    .run = run_input,
    .milestones = (const char *const[]){"refusal", "move", "no move", NULL},
};
