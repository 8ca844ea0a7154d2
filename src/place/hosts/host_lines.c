/* The lines that name a host: ours, Open MPI's, MPICH's and Slurm's. */
#include "place/hosts/reader.h"

#include "tool/arrays.h"
#include "tool/ending.h"
#include "util/spelling.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum meaning {
    KEY_SLOTS,
    KEY_MOST_SLOTS,
    KEY_CORES,
    KEY_SPEED,
    KEY_CPUS,
    KEY_USER,
    KEY_FOR_LAUNCHER, /* says nothing that a placement needs */
    MEANING_COUNT
};

static const struct {
    const char *name;
    enum meaning meaning;
} keys[] = {
    {"slots", KEY_SLOTS},
    {"cores", KEY_CORES},
    {"speed", KEY_SPEED},
    {"cpus", KEY_CPUS},
    {"cpu", KEY_SLOTS},
    {"count", KEY_SLOTS},
    {"max_slots", KEY_MOST_SLOTS},
    {"slots_max", KEY_MOST_SLOTS},
    {"max_cpu", KEY_MOST_SLOTS},
    {"cpu_max", KEY_MOST_SLOTS},
    {"max_count", KEY_MOST_SLOTS},
    {"count_max", KEY_MOST_SLOTS},
    {"username", KEY_USER},
    {"user_name", KEY_USER},
    {"user", KEY_USER},
    {"port", KEY_FOR_LAUNCHER},
    {"boards", KEY_FOR_LAUNCHER},
    {"sockets", KEY_FOR_LAUNCHER},
    {"sockets_per_board", KEY_FOR_LAUNCHER},
    {"cores_per_socket", KEY_FOR_LAUNCHER},
    {"cpu_set", KEY_FOR_LAUNCHER},
    {"ifhn", KEY_FOR_LAUNCHER},
    {"binding", KEY_FOR_LAUNCHER},
};

/* What one line gives; a key is NULL for what it doesn't. */
struct host_settings {
    struct setting by_meaning[MEANING_COUNT];
};

static enum meaning meaning_of(const struct setting *setting)
{
    for (size_t i = 0; i < COUNT(keys); i++)
        if (has_key(setting, keys[i].name))
            return keys[i].meaning;
    if (has_key(setting, "latency") || has_key(setting, "bandwidth"))
        die_at(setting->place, "%s= belongs on a line that begins `link HOST *`", setting->key);
    struct av_guess guess = {.typed = setting->key, .typed_length = strlen(setting->key)};
    for (size_t i = 0; i < COUNT(keys); i++)
        av_guess_offer(&guess, keys[i].name);
    die_at(setting->place, "unknown key '%s'%s", setting->key,
           guess.best ? say_guess(guess.best).text : "; a host has slots, cores, speed and cpus");
}

static void note(struct host_settings *settings, struct setting setting)
{
    const enum meaning meaning = meaning_of(&setting);
    const struct setting *earlier = &settings->by_meaning[meaning];
    refuse_unit(&setting);
    if (earlier->key && meaning != KEY_FOR_LAUNCHER && meaning != KEY_USER)
        die_at(setting.place, "%s=%s and %s=%s set the same thing; keep one", earlier->key,
               earlier->value, setting.key, setting.value);
    settings->by_meaning[meaning] = setting;
}

static void set_user(struct host *host, const struct setting *user)
{
    bool is_valid = user->value[0] != '\0' && user->value[0] != '-';
    for (const char *next = user->value; *next != '\0'; next++)
        is_valid &= (uint8_t)*next < 0x80 && (isalnum((uint8_t)*next) || strchr("_-.", *next));
    if (!is_valid)
        die_at(user->place, "'%s' is no user's name", user->value);
    free(host->user);
    host->user = format_text("%s", user->value);
}

static void add_slots(struct host *host, const struct host_settings *settings,
                      struct file_line place)
{
    const struct setting *slots = &settings->by_meaning[KEY_SLOTS];
    const struct setting *most = &settings->by_meaning[KEY_MOST_SLOTS];
    const uint32_t limit = most->key ? setting_count(most) : 0;
    if (slots->key)
        host->slots += setting_count(slots);
    else
        host->slots = limit > host->slots ? limit : host->slots + 1;
    host->has_slots |= slots->key || limit > 0 || host->line != place.number;
    if (limit > 0 && host->slots > limit)
        die_at(place, "%s has %u slots, which is more than its %s=%s", host->name, host->slots,
               most->key, most->value);
    if (host->slots > MOST_SLOTS)
        die_at(place, "%s has more slots than the limit of %d", host->name, MOST_SLOTS);
}

/* Takes [USER@]HOST, which may end in :SLOTS or *SLOTS. */
static void add_host(struct hosts_reader *reader, const char *word, struct host_settings *settings,
                     struct file_line place)
{
    char *copy = format_text("%s", word);
    char *name = copy;
    char *at = strchr(copy, '@');
    if (at) {
        *at = '\0';
        name = at + 1;
        note(settings, (struct setting){place, "user", copy, NULL});
    }
    char *mark = is_address(name) ? NULL : strpbrk(name, ":*");
    if (mark && mark > name && mark[1] != '\0' && !strchr(mark + 1, ':')) {
        *mark = '\0';
        note(settings, (struct setting){place, "slots", mark + 1, NULL});
    }

    struct host *host = find_or_add_host(reader, name, place);
    const struct setting *given = settings->by_meaning;
    add_slots(host, settings, place);
    if (given[KEY_USER].key)
        set_user(host, &given[KEY_USER]);
    if (given[KEY_CORES].key)
        host->cores = setting_count(&given[KEY_CORES]);
    if (given[KEY_SPEED].key)
        host->speed = setting_factor(&given[KEY_SPEED]);
    if (given[KEY_CPUS].key)
        host->cpus = setting_factor(&given[KEY_CPUS]);
    free(copy);
}

void read_host_line(struct hosts_reader *reader, struct line *line)
{
    const char *word = line->words[0];
    if (!is_plain_word(line, 0))
        die_at(line->place, "the line begins with '%s=', and not with a host's name",
               *word == '=' ? "" : word);
    if (is_plain_word(line, 1) && strcmp(word, "*") != 0) {
        struct av_guess guess = {.typed = word, .typed_length = strlen(word)};
        av_guess_offer(&guess, "link");
        av_guess_offer(&guess, "version");
        die_at(line->place, "'%s' after '%s' is not of the form KEY=VALUE%s", line->words[1], word,
               guess.best ? say_guess(guess.best).text
                          : "; write one host on a line, as in `node1 slots=4`");
    }
    struct host_settings settings = {0};
    line->next = 1;
    for (struct setting setting; take_setting(line, &setting);)
        note(&settings, setting);
    if (*word == '^') {
        reader->excluded = grow(reader->excluded, reader->excluded_count, sizeof word);
        reader->excluded[reader->excluded_count++] = word + 1;
    } else {
        add_host(reader, word, &settings, line->place);
    }
}

/* Open MPI takes a rankfile for a host file, with a slot for each `rank N=HOST slot=CORES`. */
void read_rank_line(struct hosts_reader *reader, struct line *line)
{
    if (!is_plain_word(line, 3))
        die_at(line->place, "the rank has no host; write `rank 0=HOST slot=0`");
    struct host_settings settings = {0};
    note(&settings, (struct setting){line->place, "slots", "1", NULL});
    add_host(reader, line->words[3], &settings, line->place);
}
