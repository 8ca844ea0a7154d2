#include "tool/usage.h"

#include "tool/ending.h"
#include "tool/words.h"
#include "util/spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static noreturn void show_help(const struct usage *usage)
{
    printf("Usage: anyverbs %s %s\n\n%s\n%s", usage->name, usage->operands, usage->details,
           usage->options->name ? "\nOptions:\n" : "");
    for (const struct option_usage *option = usage->options; option->name; option++)
        printf("  --%s%s%s\n      %s\n", option->name, option->value_name ? " " : "",
               option->value_name ? option->value_name : "", option->help);
    finish_output();
}

static bool names_option(const char *word, const char *name)
{
    const size_t length = strlen(name);
    return strncmp(word, "--", 2) == 0 && strncmp(word + 2, name, length) == 0 &&
           (word[2 + length] == '\0' || word[2 + length] == '=');
}

static const struct option_usage *find_option(const struct usage *usage, const char *word)
{
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        show_help(usage);
    if (strcmp(word, "--version") == 0) {
        puts("anyverbs " ANYVERBS_VERSION);
        finish_output();
    }
    const char *name = word + strspn(word, "-");
    struct av_guess guess = {.typed = name, .typed_length = strcspn(name, "=")};
    av_guess_offer(&guess, "help");
    av_guess_offer(&guess, "version");
    for (const struct option_usage *option = usage->options; option->name; option++) {
        if (names_option(word, option->name) && (option->value_name || !strchr(word, '=')))
            return option;
        av_guess_offer(&guess, option->name);
    }
    const int length = (int)strcspn(word, "=");
    if (guess.best && names_option(word, guess.best))
        die(EXIT_OWN_ERROR, "--%s takes no value", guess.best);
    if (guess.best)
        die(EXIT_OWN_ERROR, "unknown option %.*s; did you mean --%s?", length, word, guess.best);
    die(EXIT_OWN_ERROR, "unknown option %.*s; see `anyverbs %s --help`", length, word, usage->name);
}

/* Returns how many words it took. */
static size_t take_option(struct command_line *line, char **words)
{
    const struct option_usage *option = find_option(line->usage, words[0]);
    const char *equals = strchr(words[0], '=');
    const char *value = !option->value_name ? "" : equals ? equals + 1 : words[1];
    if (option->value_name &&
        (!value || *value == '\0' || (!equals && strncmp(value, "--", 2) == 0)))
        die(EXIT_OWN_ERROR, "--%s needs a value: --%s %s", option->name, option->name,
            option->value_name);
    line->values[option - line->usage->options] = value;
    return option->value_name && !equals ? 2 : 1;
}

struct command_line read_command_line(const struct usage *usage, char **words)
{
    struct command_line line = {.usage = usage, .operands = words};
    bool has_more_options = true;
    while (*words) {
        if (!has_more_options || (*words)[0] != '-') {
            line.operands[line.operand_count++] = *words++;
        } else if (strcmp(*words, "--") == 0) {
            has_more_options = false;
            words++;
        } else {
            words += take_option(&line, words);
        }
    }
    return line;
}

const char *option_value(const struct command_line *line, const char *name)
{
    for (size_t i = 0; line->usage->options[i].name; i++)
        if (strcmp(line->usage->options[i].name, name) == 0)
            return line->values[i];
    return NULL;
}

void limit_operands(const struct command_line *line, size_t most)
{
    if (line->operand_count > most)
        die(EXIT_OWN_ERROR, "unexpected '%s'; usage: anyverbs %s %s", line->operands[most],
            line->usage->name, line->usage->operands);
}

size_t read_run_number(const char *value)
{
    const size_t digits = strspn(value, "0123456789");
    const size_t number = strtoul(value, NULL, 10);
    if (value[digits] != '\0' || digits > 9 || number == 0)
        die(EXIT_OWN_ERROR, "--run is '%s'; use a run's number, from 1 for the oldest", value);
    return number;
}

uint32_t read_whole_number(const char *source, const char *text, uint32_t least, uint32_t most)
{
    char *end = NULL;
    const unsigned long long number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end != '\0' || number < least || number > most)
        die(EXIT_OWN_ERROR, "%s is '%s', but must be a number from %u to %u", source, text, least,
            most);
    return (uint32_t)number;
}

struct host_and_port read_host_and_port(const char *option, const char *text)
{
    const bool has_brackets = text[0] == '[';
    const bool is_bare_address = strchr(text, ':') != strrchr(text, ':');
    const char *host = text + has_brackets;
    const size_t length = strcspn(host, has_brackets ? "]" : is_bare_address ? "" : ":");
    const char *rest = host + length + (has_brackets && host[length] != '\0');
    if (length == 0 || (has_brackets && host[length] != ']') || (*rest != '\0' && *rest != ':'))
        die(EXIT_OWN_ERROR, "%s is '%s', but must be HOST, HOST:PORT or [ADDRESS]:PORT", option,
            text);
    const uint32_t port = *rest == ':' ? read_whole_number(say("the port of %s", option).text,
                                                           rest + 1, 1, UINT16_MAX)
                                       : 0;
    return (struct host_and_port){format_text("%.*s", (int)length, host), (uint16_t)port};
}
