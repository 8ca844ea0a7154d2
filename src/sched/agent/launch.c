#include "sched/agent/launch.h"

#include "sched/agent/protocol.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <anyverbs/anyverbs.h>
#include <stdlib.h>
#include <string.h>

/* The agent's options that describe the network. A submitter's own values come first. */
static const char *const network_variables[] = {"ANYVERBS_IP_VERSION", "ANYVERBS_HOSTS_FILE",
                                                "ANYVERBS_PORT_BASE"};

static void put_list(struct field_writer *writer, char *const *list)
{
    uint32_t count = 0;
    while (list[count])
        count++;
    put_u32(writer, count);
    for (uint32_t i = 0; i < count; i++)
        put_text(writer, list[i]);
}

void put_launch(struct field_writer *writer, const struct keeper_job *job, const char *libraries)
{
    put_list(writer, job->argv);
    put_list(writer, job->environment);
    put_text(writer, job->directory);
    put_u16(writer, (uint16_t)job->umask);
    put_text(writer, libraries);
}

/* NULL ends it, and there is room for `spare` more. */
static char **take_list(struct field_reader *reader, size_t spare)
{
    size_t count = take_u32(reader);
    reader->is_bad |= count > reader->left / sizeof(uint32_t);
    if (reader->is_bad)
        count = 0;
    char **list = allocate(count + spare + 1, sizeof *list);
    for (size_t i = 0; i < count; i++)
        list[i] = format_text("%s", take_text(reader, MOST_LAUNCH_BYTES));
    return list;
}

/* The variable's entry, or else the list's end. */
static char **entry_of(char **environment, const char *name)
{
    const size_t length = strlen(name);
    while (*environment &&
           (strncmp(*environment, name, length) != 0 || (*environment)[length] != '='))
        environment++;
    return environment;
}

static void set(char **entry, const char *name, const char *value)
{
    char *text = format_text("%s=%s", name, value);
    free(*entry);
    *entry = text;
}

/* In a list of paths, puts this node's folder for the submitter's. */
static void relocate(char **entry, const char *theirs, const char *ours)
{
    const size_t length = strlen(theirs);
    for (size_t at = 0; *entry && length > 0 && (*entry)[at] != '\0'; at++) {
        const char *path = *entry + at + 1;
        if (!strchr("=:", path[-1]) || strncmp(path, theirs, length) != 0 ||
            !strchr("/:", path[length]))
            continue;
        char *text = format_text("%.*s%s%s", (int)at + 1, *entry, ours, path + length);
        free(*entry);
        *entry = text;
    }
}

struct launch take_launch(struct field_reader *reader, const struct anyverbs_device *device,
                          const char *libraries)
{
    struct launch launch = {.words = take_list(reader, 0)};
    char **environment = launch.environment = take_list(reader, COUNT(network_variables) + 1);
    launch.directory = format_text("%s", take_text(reader, MOST_LAUNCH_BYTES));
    launch.umask = take_u16(reader) & 0777U;
    const char *theirs = take_text(reader, MOST_LAUNCH_BYTES);
    reader->is_bad |= !launch.words[0];

    relocate(entry_of(environment, "LD_PRELOAD"), theirs, libraries);
    relocate(entry_of(environment, "LD_LIBRARY_PATH"), theirs, libraries);
    set(entry_of(environment, "ANYVERBS_INTERFACE"), "ANYVERBS_INTERFACE", device->interface_name);
    for (size_t i = 0; i < COUNT(network_variables); i++) {
        char **entry = entry_of(environment, network_variables[i]);
        const char *value = getenv(network_variables[i]);
        if (!*entry && value)
            set(entry, network_variables[i], value);
    }
    return launch;
}

static void free_list(char **list)
{
    for (size_t i = 0; list[i]; i++)
        free(list[i]);
    free(list);
}

void launch_free(struct launch *launch)
{
    free_list(launch->words);
    free_list(launch->environment);
    free(launch->directory);
}
