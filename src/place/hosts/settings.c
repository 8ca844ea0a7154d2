#include "place/hosts/settings.h"

#include "place/hosts.h"
#include "tool/arrays.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SPACES " \t\f\v"
#define DIGITS "0123456789"

/* Far from where a float, or a quotient of two values, would overflow. */
static const double largest_value = 1e18;
static const double least_factor = 1e-9;

struct unit {
    const char *name;
    double size;
};

static void add_word(struct line *line, const char *word)
{
    if (line->count == MOST_WORDS)
        die_at(line->place, "more than %d words; give each host a line of its own", MOST_WORDS);
    line->words[line->count++] = word;
}

void split_line(struct line *line, char *text)
{
    line->count = line->next = 0;
    while (*text != '\0') {
        const size_t length = strcspn(text, SPACES "=");
        if (length > 0)
            add_word(line, text);
        text += length;
        if (*text == '=')
            add_word(line, "=");
        if (*text != '\0')
            *text++ = '\0';
    }
}

static bool is_equals(const struct line *line, size_t index)
{
    return index < line->count && line->words[index][0] == '=';
}

bool is_plain_word(const struct line *line, size_t index)
{
    return index < line->count && !is_equals(line, index) && !is_equals(line, index + 1);
}

bool take_setting(struct line *line, struct setting *setting)
{
    if (line->next == line->count)
        return false;
    const char *key = line->words[line->next];
    if (is_equals(line, line->next) || !is_equals(line, line->next + 1))
        die_at(line->place, "'%s' is not of the form KEY=VALUE, as in slots=4 or latency=20us",
               key);
    if (!is_plain_word(line, line->next + 2))
        die_at(line->place, "%s= has no value", key);
    *setting = (struct setting){line->place, key, line->words[line->next + 2], NULL};
    line->next += 3;
    if (is_plain_word(line, line->next))
        setting->unit = line->words[line->next++];
    return true;
}

bool has_key(const struct setting *setting, const char *key)
{
    const char *typed = setting->key;
    for (; *typed != '\0'; typed++, key++)
        if ((*typed == '-' ? '_' : tolower((unsigned char)*typed)) != *key)
            return false;
    return *key == '\0';
}

static noreturn void refuse(const struct setting *setting, const char *cause)
{
    die_at(setting->place, "%s=%s%s%s %s", setting->key, setting->value, setting->unit ? " " : "",
           setting->unit ? setting->unit : "", cause);
}

void refuse_unit(const struct setting *setting)
{
    if (setting->unit)
        die_at(setting->place, "'%s' is not of the form KEY=VALUE, and %s= takes no unit",
               setting->unit, setting->key);
}

/* Leaves `rest` at what follows the number in its word. */
static double read_number(const struct setting *setting, const char **rest)
{
    char *end = NULL;
    const double number = strtod(setting->value, &end);
    if (end[0] == ',' && isdigit((unsigned char)end[1]))
        refuse(setting, "has a comma; write decimals with a point, and thousands with no mark");
    if (end == setting->value || end > setting->value + strspn(setting->value, DIGITS ".eE+-"))
        refuse(setting, "is not a number");
    if (number < 0)
        refuse(setting, "is negative");
    *rest = end;
    return number;
}

static double read_bare_number(const struct setting *setting)
{
    const char *rest = NULL;
    refuse_unit(setting);
    const double number = read_number(setting, &rest);
    if (*rest != '\0')
        die_at(setting->place, "%s=%s has '%s' after its number", setting->key, setting->value,
               rest);
    return number;
}

static double within(const struct setting *setting, double value, double least)
{
    if (value < least)
        refuse(setting, value == 0 ? "must be more than 0" : "is too small");
    if (value > largest_value)
        refuse(setting, "is too large");
    return value;
}

uint32_t setting_count(const struct setting *setting)
{
    const double count = read_bare_number(setting);
    if (count > MOST_SLOTS)
        die_at(setting->place, "%s=%s is over the limit of %d", setting->key, setting->value,
               MOST_SLOTS);
    if (count != floor(count))
        refuse(setting, "is not a whole number");
    return (uint32_t)count;
}

double setting_factor(const struct setting *setting)
{
    return within(setting, read_bare_number(setting), least_factor);
}

static double read_with_unit(const struct setting *setting, const char **unit)
{
    const double number = read_number(setting, unit);
    if (setting->unit && **unit != '\0')
        die_at(setting->place, "'%s' is not of the form KEY=VALUE", setting->unit);
    if (setting->unit)
        *unit = setting->unit;
    return number;
}

double setting_seconds(const struct setting *setting)
{
    /* The micro sign, Greek mu, and Latin-1's micro sign. */
    static const struct unit units[] = {
        {"ns", 1e-9}, {"us", 1e-6}, {"\xc2\xb5s", 1e-6}, {"\xce\xbcs", 1e-6}, {"\xb5s", 1e-6},
        {"ms", 1e-3}, {"s", 1},     {"nsec", 1e-9},      {"usec", 1e-6},      {"msec", 1e-3},
        {"sec", 1},
    };
    const char *unit = NULL;
    const double number = read_with_unit(setting, &unit);
    for (size_t i = 0; i < COUNT(units); i++)
        if (strcasecmp(unit, units[i].name) == 0)
            return within(setting, number * units[i].size, 0);
    if (*unit != '\0')
        refuse(setting, "has an unknown unit; use ns, us, ms or s");
    if (number != 0)
        refuse(setting, "has no unit; add ns, us, ms or s");
    return 0;
}

/* In bytes, or 0 if it is unknown. Case tells a byte from a bit only where nothing else does. */
static double rate_unit_size(const char *unit)
{
    static const char prefixes[] = "kmgt";
    static const struct unit spelt_out[] = {
        {"bit/s", 0.125}, {"bits/s", 0.125}, {"bit", 0.125}, {"byte/s", 1}, {"bytes/s", 1},
    };
    double size = 1;
    const char *prefix = *unit != '\0' ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
    if (prefix) {
        const bool is_binary = tolower((unsigned char)unit[1]) == 'i';
        size = pow(is_binary ? 1024 : 1000, (double)(prefix - prefixes + 1));
        unit += is_binary ? 2 : 1;
    }
    for (size_t i = 0; i < COUNT(spelt_out); i++)
        if (strcasecmp(unit, spelt_out[i].name) == 0)
            return size * spelt_out[i].size;
    if (strcasecmp(unit, "b/s") == 0 || strcmp(unit, "bps") == 0 || strcmp(unit, "Bps") == 0)
        return *unit == 'B' ? size : size / 8;
    return 0;
}

double setting_bytes_per_second(const struct setting *setting)
{
    const char *unit = NULL;
    const double number = read_with_unit(setting, &unit);
    if (*unit == '\0')
        refuse(setting, "has no unit; add one such as MB/s, GiB/s or Gbit/s");
    if (strcmp(unit, "mb/s") == 0 || strcmp(unit, "gb/s") == 0 || strcmp(unit, "kb/s") == 0)
        refuse(setting, "could be bytes or bits; write the unit as in MB/s or Mbit/s");
    const double size = rate_unit_size(unit);
    if (size == 0)
        refuse(setting, "has an unknown unit; use one such as MB/s, GiB/s or Gbit/s");
    return within(setting, number * size, 1);
}
