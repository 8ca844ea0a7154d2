#include "cli/arguments.h"

#include "cli/environment.h"
#include "cli/help.h"
#include "tool/ending.h"
#include "util/spelling.h"

#include <anyverbs/anyverbs.h>
#include <string.h>

static void answer_help_or_version(const struct command *command, const char *word)
{
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        show_help(command);
    if (strcmp(word, "--version") == 0)
        show_version();
}

/* Whether `word` is "--name" or "--name=...". */
static bool names_option(const char *word, const char *name)
{
    const size_t length = strlen(name);
    return strncmp(word, "--", 2) == 0 && strncmp(word + 2, name, length) == 0 &&
           (word[2 + length] == '\0' || word[2 + length] == '=');
}

static const struct anyverbs_option *find_option(const char *word)
{
    const struct anyverbs_option *option = anyverbs_option_at(0);
    for (size_t next = 1; option && !names_option(word, option->name); next++)
        option = anyverbs_option_at(next);
    return option;
}

/* `command` is NULL before the command's name. */
static noreturn void refuse_option(const struct command *command, const char *word)
{
    const int length = (int)strcspn(word, "=");
    const char *name = word + strspn(word, "-");
    struct av_guess guess = {.typed = name, .typed_length = strcspn(name, "=")};
    av_guess_offer(&guess, "help");
    av_guess_offer(&guess, "version");
    if (command && command->switch_name)
        av_guess_offer(&guess, command->switch_name);
    for (size_t i = 0; command && anyverbs_option_at(i); i++)
        av_guess_offer(&guess, anyverbs_option_at(i)->name);

    if (guess.best && names_option(word, guess.best))
        die(EXIT_OWN_ERROR, "--%s takes no value", guess.best);
    if (guess.best)
        die(EXIT_OWN_ERROR, "unknown option %.*s; did you mean --%s?", length, word, guess.best);
    if (!command)
        die(EXIT_OWN_ERROR, "a command comes before %.*s, as in `anyverbs run %.*s ...`", length,
            word, length, word);
    die(EXIT_OWN_ERROR, "unknown option %.*s; see `anyverbs %s --help`", length, word,
        command->name);
}

const struct command *parse_command(const char *word)
{
    answer_help_or_version(NULL, word);
    if (word[0] == '-')
        refuse_option(NULL, word);

    struct av_guess guess = {.typed = word, .typed_length = strlen(word)};
    for (size_t i = 0; command_at(i); i++) {
        if (strcmp(word, command_at(i)->name) == 0)
            return command_at(i);
        av_guess_offer(&guess, command_at(i)->name);
    }
    if (guess.best)
        die(EXIT_OWN_ERROR, "unknown command '%s'; did you mean %s?", word, guess.best);
    die(EXIT_OWN_ERROR,
        "unknown command '%s'; see `anyverbs --help`, or for a program, use `anyverbs run -- %s`",
        word, word);
}

/* Returns how many words the option took. */
static size_t take_option(const struct anyverbs_option *option, char **words)
{
    const char *equals = strchr(words[0], '=');
    const bool is_alone = !equals && (option->flags & ANYVERBS_OPTION_MAY_STAND_ALONE);
    const char *next = is_alone ? "on" : words[1];
    const char *value = equals ? equals + 1 : next;
    if (!value || (!equals && strncmp(value, "--", 2) == 0))
        die(EXIT_OWN_ERROR, "--%s needs a value: --%s %s", option->name, option->name,
            option->value_name);

    char why[ANYVERBS_REASON_SIZE];
    if (anyverbs_check_option(option->name, value, why, sizeof why) < 0)
        die(EXIT_OWN_ERROR, "%s", why);
    set_variable(option->variable, value);
    return equals || is_alone ? 1 : 2;
}

static bool is_switch(const struct command *command, const char *word)
{
    return command->switch_name && names_option(word, command->switch_name) && !strchr(word, '=');
}

struct arguments parse_arguments(const struct command *command, char **words)
{
    struct arguments arguments = {0};
    while (*words && (*words)[0] == '-') {
        if (strcmp(*words, "--") == 0) {
            words++;
            break;
        }
        answer_help_or_version(command, *words);
        const struct anyverbs_option *option = find_option(*words);
        if (option) {
            words += take_option(option, words);
        } else if (is_switch(command, *words)) {
            arguments.has_switch = true;
            words++;
        } else {
            refuse_option(command, *words);
        }
    }

    if (command->takes_program && !*words)
        die(EXIT_OWN_ERROR, "no program to run; usage: anyverbs %s %s", command->name,
            command->operands);
    if (!command->takes_program && *words)
        die(EXIT_OWN_ERROR, "unexpected '%s'; usage: anyverbs %s %s", *words, command->name,
            command->operands);
    arguments.program = words;
    return arguments;
}
