/* Every option's value, the variables, the command line, and the file of the program that it names.
 */
#include "cli/arguments.h"
#include "cli/environment.h"
#include "cli/program.h"
#include "core/settings.h"
#include "option_values.h"
#include "playpen.h"
#include "tool/ending.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_WORDS = 8,
    SEGMENTS = 3,
};

extern const ElfW(Ehdr) __ehdr_start;

/* An option and its variable take the same values. */
static void play_value(void)
{
    static struct av_settings settings;
    const struct anyverbs_option *option = choose_option();
    const char *value = option_value("", option);
    struct av_reason why;
    const int verdict = av_option_check(option->name, value, &why);
    if (verdict != 0)
        expect_reason(&why);
    else
        target_reached(option->name);
    EXPECT(setenv(option->variable, value, 1) == 0);
    const int error = av_settings_read(&settings, &why);
    if (error)
        expect_reason(&why);
    EXPECT(value[0] == '\0' || error == verdict);
}

static void play_variable_name(void)
{
    static const char *const words[] = {"BACKEND", "BAKEND", "PORT", "_", "BASE", "log", "=", NULL};
    struct av_reason why;
    EXPECT(putenv(playpen_text("ANYVERBS_", words)) == 0);
    if (av_settings_check_names(&why) != 0)
        expect_reason(&why);
}

static void write_script(const char *name)
{
    static const char *const words[] = {"b",  "env b", "env", "a",   " ", "\t",
                                        "\n", "\r\n",  "-S",  "X=1", "d", NULL};
    const char *text = playpen_text("#!", words);
    playpen_write(name, text, strlen(text));
}

static void write_program(const char *name)
{
    struct {
        ElfW(Ehdr) header;
        ElfW(Phdr) segments[SEGMENTS];
    } image = {.header = __ehdr_start};
    image.header.e_phoff = input_near(sizeof image.header);
    image.header.e_phnum = (uint16_t)input_near(SEGMENTS);
    image.segments[input_below(SEGMENTS)].p_type = input_either() ? PT_INTERP : PT_LOAD;
    const size_t length = input_garble(&image, sizeof image);
    playpen_confine((char *)&image, length);
    playpen_write(name, &image, length);
}

static void play_program(void)
{
    static const char *const names[] = {"a", "a", "a", "b", "d", "d/stat", "missing", NULL};
    (input_below(4) < 3 ? write_script : write_program)("a");
    (input_below(4) < 3 ? write_program : write_script)("b");
    write_program("env");
    const int status = playpen_call(become_program, (char *[]){playpen_text("", names), NULL});
    EXPECT(status == EXIT_CANNOT_RUN || status == EXIT_NOT_FOUND);
}

static void read_command_line(char **words)
{
    const struct command *command = parse_command(words[0]);
    if (command->hand_over)
        return;
    const struct arguments arguments = parse_arguments(command, words + 1);
    EXPECT(command->takes_program == (arguments.program[0] != NULL));
    settle_options();
    print_exports();
}

static void play_command_line(void)
{
    static const char *const commands[] = {"run", "env", "info", "run", "--version", "-", NULL};
    static const char *const others[] = {"a", "--", "--mpi", "--help", "-", "=", "--bakend", NULL};
    char *words[MOST_WORDS + 2] = {playpen_text("", commands)};
    for (unsigned count = 1; count < MOST_WORDS && input_below(4) != 0; count++) {
        static char names[MOST_WORDS][64];
        const struct anyverbs_option *option = choose_option();
        const uint32_t form = input_below(4);
        snprintf(names[count], sizeof names[count], "--%s%s", option->name, form == 0 ? "=" : "");
        words[count] = form == 0   ? option_value(names[count], option)
                       : form == 3 ? playpen_text("", others)
                                   : names[count];
        if (form == 1)
            words[++count] = option_value("", option);
    }
    const int status = playpen_call(read_command_line, words);
    EXPECT(status == PLAYPEN_RETURNED || status == EXIT_SUCCESS || status == EXIT_OWN_ERROR);
    if (status == PLAYPEN_RETURNED && words[2])
        target_reached("command line");
}

static void run(void)
{
    static void (*const plays[])(void) = {play_value,   play_value,        play_value,
                                          play_value,   play_command_line, play_command_line,
                                          play_program, play_variable_name};
    playpen_visit(ONE_OF(plays));
}

const struct target target = {
    .prepare = playpen_prepare,
    .run = run,
    .milestones =
        (const char *const[]){"log", "check", "inject", "capture", "command line", "exec", NULL},
};
