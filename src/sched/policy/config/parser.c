/* Cuts the text into sections and settings. */
#include "sched/policy/config/parts.h"
#include "tool/arrays.h"
#include "tool/text_file.h"
#include "tool/words.h"
#include "util/spelling.h"
#include "util/utf8.h"

#include <string.h>

#define SPACES " \t\r\f\v"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

struct parser {
    struct policy *policy;
    const struct complaint *complaint;
    size_t line;
    struct policy_setting version, name;
};

static char *trim(char *text)
{
    text += strspn(text, SPACES);
    size_t length = strlen(text);
    while (length > 0 && strchr(SPACES, text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

/* A comment begins a line or follows a space, so a path may have its marks. */
static char *clean(char *line)
{
    for (char *next = line; *next != '\0'; next++) {
        if (is_unicode_space(next))
            memset(next, ' ', av_utf8_length(next));
        const bool may_begin = next == line || strchr(SPACES, next[-1]);
        if (may_begin && (*next == '#' || *next == ';' || strncmp(next, "//", 2) == 0)) {
            *next = '\0';
            break;
        }
    }
    return trim(line);
}

static char *unquote(char *text)
{
    const size_t length = strlen(text);
    if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static bool check_name(const struct parser *parser, const char *name)
{
    const size_t length = strspn(name, NAME_LETTERS);
    return (length > 0 && length < POLICY_NAME_SIZE && name[length] == '\0') ||
           policy_complain(
               parser->complaint, parser->line,
               "'%.80s' can't be a name, which is up to %d letters, digits, '-', '_' and '.'", name,
               POLICY_NAME_SIZE - 1);
}

static bool read_layer(const struct parser *parser, const char *word, enum anyverbs_layer *found)
{
    struct av_guess guess = {.typed = word, .typed_length = strlen(word)};
    for (enum anyverbs_layer layer = ANYVERBS_PROBE; layer <= ANYVERBS_MANAGER; layer++) {
        *found = layer;
        if (is_same_word(word, layer_name(layer)) ||
            (layer == ANYVERBS_ANALYZER && is_same_word(word, "analyser")))
            return true;
        av_guess_offer(&guess, layer_name(layer));
    }
    return policy_complain(
        parser->complaint, parser->line,
        "a section is [probe NAME], [analyzer NAME] or [manager NAME], not '%.80s'%s", word,
        policy_hint(&guess).text);
}

static bool read_section(struct parser *parser, char *text)
{
    struct policy *policy = parser->policy;
    char *end = strchr(text, ']');
    if (!end || end[1] != '\0')
        return policy_complain(parser->complaint, parser->line,
                               "a section's line must end with its ']'");
    *end = '\0';
    char *word = trim(text + 1);
    char *name = word + strcspn(word, SPACES ":");
    if (*name != '\0')
        *name++ = '\0';
    struct part part = {.name = unquote(trim(name)), .line = parser->line, .plugin.copy = -1};
    if (!read_layer(parser, word, &part.layer) || !check_name(parser, part.name))
        return false;
    for (size_t i = 0; i < policy->part_count; i++)
        if (is_same_word(policy->parts[i].name, part.name))
            return policy_complain(
                parser->complaint, parser->line,
                "line %zu has a '%s' too; give this one another name, and 'use = %s'",
                policy->parts[i].line, part.name, part.name);
    if (policy->part_count == MOST_PARTS)
        return policy_complain(parser->complaint, parser->line, "a policy has at most %d sections",
                               MOST_PARTS);
    policy->parts = grow(policy->parts, policy->part_count, sizeof part);
    policy->parts[policy->part_count++] = part;
    return true;
}

static bool keep(const struct parser *parser, struct policy_setting *place,
                 const struct policy_setting *setting)
{
    if (place->key)
        return policy_complain(parser->complaint, parser->line, "line %zu has set '%.80s' already",
                               place->line, setting->key);
    *place = *setting;
    return true;
}

static bool keep_heading(struct parser *parser, const struct policy_setting *setting)
{
    if (is_same_word(setting->key, "name"))
        return check_name(parser, setting->value) && keep(parser, &parser->name, setting);
    if (is_same_word(setting->key, "version")) {
        if (strcmp(setting->value, "1") != 0 && strcmp(setting->value, "1.0") != 0)
            return policy_complain(parser->complaint, parser->line,
                                   "this release reads version 1, not '%.80s'", setting->value);
        return keep(parser, &parser->version, setting);
    }
    struct av_guess guess = {.typed = setting->key, .typed_length = strlen(setting->key)};
    av_guess_offer(&guess, "name");
    av_guess_offer(&guess, "version");
    return policy_complain(parser->complaint, parser->line,
                           "only 'version' and 'name' come before the first section, not '%.80s'%s",
                           setting->key, policy_hint(&guess).text);
}

static bool keep_in_part(const struct parser *parser, struct part *part,
                         const struct policy_setting *setting)
{
    if (is_same_word(setting->key, "use"))
        return keep(parser, &part->use, setting);
    if (is_same_word(setting->key, "library"))
        return keep(parser, &part->library, setting);
    if (is_same_word(setting->key, "from"))
        return keep(parser, &part->from, setting);
    size_t place = 0;
    while (place < part->setting_count && !is_same_word(part->settings[place].key, setting->key))
        place++;
    if (place == MOST_PARAMETERS)
        return policy_complain(parser->complaint, parser->line,
                               "a section has at most %d parameters", MOST_PARAMETERS);
    part->setting_count += place == part->setting_count;
    return keep(parser, &part->settings[place], setting);
}

static bool read_setting(struct parser *parser, char *text)
{
    char *mark = text + strcspn(text, "=:");
    if (*mark == '\0' || mark == text)
        return policy_complain(
            parser->complaint, parser->line,
            "expected 'KEY = VALUE' or a section such as [probe cpu], not '%.80s'", text);
    *mark = '\0';
    const struct policy_setting setting = {trim(text), unquote(trim(mark + 1)), parser->line};
    if (setting.value[0] == '\0')
        return policy_complain(parser->complaint, parser->line, "'%.80s' has no value",
                               setting.key);
    struct policy *policy = parser->policy;
    return policy->part_count == 0
               ? keep_heading(parser, &setting)
               : keep_in_part(parser, &policy->parts[policy->part_count - 1], &setting);
}

bool policy_parse(struct policy *policy, const struct complaint *complaint)
{
    struct parser parser = {.policy = policy, .complaint = complaint};
    for (char *rest = policy->words; rest;) {
        char *text = clean(strsep(&rest, "\n"));
        parser.line++;
        if (*text != '\0' && !(*text == '[' ? read_section : read_setting)(&parser, text))
            return false;
    }
    if (!parser.version.key)
        return policy_complain(complaint, 1, "a policy begins with 'version = 1'");
    policy->name = parser.name.key ? parser.name.value : "custom";
    return true;
}
