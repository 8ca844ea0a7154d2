#include "cli/environment.h"

#include "cli/prefix.h"
#include "cli/report.h"

#include <anyverbs/anyverbs.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What the dynamic loader splits each list at. It has no way to escape them. */
#define PRELOAD_SEPARATORS ": "
#define SEARCH_PATH_SEPARATORS ":;"

static const char *const launch_variables[] = {"LD_PRELOAD", "LD_LIBRARY_PATH", "ASAN_OPTIONS"};

static const char *value_of(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

void set_variable(const char *name, const char *value)
{
    if (setenv(name, value, 1) < 0)
        die(EXIT_OWN_ERROR, "can't set %s: %s", name, strerror(errno));
}

/* Never makes an empty entry, which in a search path would mean the current folder. */
static void append_entry(const char *name, const char *entry)
{
    const char *list = value_of(name);
    char *longer = format_text("%s%s%s", list, list[0] ? ":" : "", entry);
    set_variable(name, longer);
    free(longer);
}

static void make_absolute(const char *name)
{
    const char *path = value_of(name);
    if (path[0] == '\0' || path[0] == '/')
        return;
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder))
        die(EXIT_OWN_ERROR, "can't find the current folder, for %s: %s", path, strerror(errno));
    char *absolute = format_text("%s/%s", folder, path);
    set_variable(name, absolute);
    free(absolute);
}

void settle_options(void)
{
    for (size_t i = 0; anyverbs_option_at(i); i++) {
        if (anyverbs_option_at(i)->flags & ANYVERBS_OPTION_IS_PATH)
            make_absolute(anyverbs_option_at(i)->variable);
    }
    char why[ANYVERBS_REASON_SIZE];
    if (anyverbs_check_environment(why, sizeof why) < 0)
        die(EXIT_OWN_ERROR, "%s", why);
}

static void require_loadable(const char *folder)
{
    static const char *const special[] = {":", ";", "${", "$ORIGIN", "$LIB", "$PLATFORM"};
    for (size_t i = 0; i < sizeof special / sizeof special[0]; i++) {
        if (strstr(folder, special[i]))
            die(EXIT_OWN_ERROR,
                "the dynamic loader can't use %s, because of the '%s' in it; "
                "move anyverbs to a folder without one",
                folder, special[i]);
    }
}

/* Ours goes last, so that the user's own libraries can wrap it, and replaces any other copy. */
static void preload(const char *library)
{
    char *before = format_text("%s", value_of("LD_PRELOAD"));
    set_variable("LD_PRELOAD", "");
    char *rest = NULL;
    for (const char *entry = strtok_r(before, PRELOAD_SEPARATORS, &rest); entry;
         entry = strtok_r(NULL, PRELOAD_SEPARATORS, &rest)) {
        if (strncmp(basename(entry), "libanyverbs.so", strlen("libanyverbs.so")) != 0)
            append_entry("LD_PRELOAD", entry);
    }
    free(before);
    append_entry("LD_PRELOAD", library);
}

static bool is_on_search_path(const char *folder)
{
    for (const char *entry = value_of("LD_LIBRARY_PATH"); *entry != '\0';) {
        const size_t length = strcspn(entry, SEARCH_PATH_SEPARATORS);
        if (length == strlen(folder) && strncmp(entry, folder, length) == 0)
            return true;
        entry += length + (entry[length] != '\0');
    }
    return false;
}

void add_library_to_environment(void)
{
    char *folder = path_in_prefix("lib");
    char *library = path_in_prefix("lib/" LIBRARY_SONAME);
    require_loadable(folder);

    /* A path with a space can't be preloaded, but the search path can lead to it. */
    preload(strpbrk(library, PRELOAD_SEPARATORS) ? LIBRARY_SONAME : library);
    if (!is_on_search_path(folder))
        append_entry("LD_LIBRARY_PATH", folder);
    /* Otherwise a program built with ASan refuses to start behind any preloaded library. */
    if (!strstr(value_of("ASAN_OPTIONS"), "verify_asan_link_order"))
        append_entry("ASAN_OPTIONS", "verify_asan_link_order=0");

    free(library);
    free(folder);
}

static void print_export(const char *name)
{
    const char *value = value_of(name);
    if (value[0] == '\0')
        return;
    printf("export %s='", name);
    for (; *value != '\0'; value++) {
        if (*value == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*value);
    }
    puts("'");
}

void print_exports(void)
{
    for (size_t i = 0; anyverbs_option_at(i); i++)
        print_export(anyverbs_option_at(i)->variable);
    for (size_t i = 0; i < sizeof launch_variables / sizeof launch_variables[0]; i++)
        print_export(launch_variables[i]);
}
