#include "cli/environment.h"

#include "check/setting.h"
#include "cli/prefix.h"
#include "tool/ending.h"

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

const char *value_of(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

bool selects_real_devices(void)
{
    return anyverbs_backend_traits(value_of("ANYVERBS_BACKEND")) & ANYVERBS_BACKEND_IS_NATIVE;
}

void set_variable(const char *name, const char *value)
{
    if (setenv(name, value, 1) < 0)
        die(EXIT_OWN_ERROR, "can't set %s: %s", name, strerror(errno));
}

static bool list_has(const char *list, const char *separators, const char *wanted)
{
    for (const char *entry = list; *entry != '\0';) {
        const size_t length = strcspn(entry, separators);
        if (length == strlen(wanted) && strncmp(entry, wanted, length) == 0)
            return true;
        entry += length + (entry[length] != '\0');
    }
    return false;
}

/* Never makes an empty entry, which in a search path would mean the current folder. */
void add_to_list(const char *name, const char *separators, const char *entry)
{
    const char *list = value_of(name);
    if (list_has(list, separators, entry))
        return;
    char *longer = format_text("%s%.*s%s", list, list[0] != '\0', separators, entry);
    set_variable(name, longer);
    free(longer);
}

/* The path starts `offset` bytes into the value. */
static void make_absolute(const char *name, size_t offset)
{
    const char *value = value_of(name);
    const char *path = value + offset;
    if (path[0] == '\0' || path[0] == '/')
        return;
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder))
        die(EXIT_OWN_ERROR, "can't find the current folder, for %s: %s", path, strerror(errno));
    char *absolute = format_text("%.*s%s/%s", (int)offset, value, folder, path);
    set_variable(name, absolute);
    free(absolute);
}

void settle_options(void)
{
    for (size_t i = 0; anyverbs_option_at(i); i++) {
        const struct anyverbs_option *option = anyverbs_option_at(i);
        const char *value = value_of(option->variable);
        if (option->flags & ANYVERBS_OPTION_IS_PATH)
            make_absolute(option->variable, 0);
        else if ((option->flags & ANYVERBS_OPTION_ENDS_IN_PATH) && strchr(value, ':'))
            make_absolute(option->variable, strcspn(value, ":") + 1);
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

/* The command checks no calls of its own, so nothing must warn that it lacks the checker. */
void *anyverbs_checker_function(const char *name)
{
    (void)name;
    return NULL;
}

static bool wants_checker(void)
{
    struct av_check_setting setting;
    struct av_reason why;
    return av_check_setting_parse(value_of(AV_CHECK_VARIABLE), &setting, &why) == 0 &&
           setting.is_on;
}

static bool is_copy_of(const char *entry, const char *stem)
{
    return strncmp(basename(entry), stem, strlen(stem)) == 0;
}

static void preload_from_prefix(const char *relative_path)
{
    char *library = path_in_prefix(relative_path);
    /* A path with a space can't be preloaded, but the search path can lead to it. */
    add_to_list("LD_PRELOAD", PRELOAD_SEPARATORS,
                strpbrk(library, PRELOAD_SEPARATORS) ? basename(library) : library);
    free(library);
}

/* The device goes last, so that the user's own libraries can wrap it. The checker goes first, to
 * see the calls to their allocator. Both replace any other copy. */
static void preload(void)
{
    char *before = format_text("%s", value_of("LD_PRELOAD"));
    set_variable("LD_PRELOAD", "");
    if (wants_checker())
        preload_from_prefix("lib/" CHECKER_SONAME);
    char *rest = NULL;
    for (const char *entry = strtok_r(before, PRELOAD_SEPARATORS, &rest); entry;
         entry = strtok_r(NULL, PRELOAD_SEPARATORS, &rest)) {
        if (!is_copy_of(entry, "libanyverbs.so") && !is_copy_of(entry, "libanyverbs-check.so"))
            add_to_list("LD_PRELOAD", PRELOAD_SEPARATORS, entry);
    }
    free(before);
    preload_from_prefix("lib/" LIBRARY_SONAME);
}

void add_library_to_environment(void)
{
    char *folder = path_in_prefix("lib");
    require_loadable(folder);

    preload();
    add_to_list("LD_LIBRARY_PATH", SEARCH_PATH_SEPARATORS, folder);
    /* Otherwise a program built with ASan refuses to start behind any preloaded library. */
    if (!strstr(value_of("ASAN_OPTIONS"), "verify_asan_link_order"))
        add_to_list("ASAN_OPTIONS", ":", "verify_asan_link_order=0");

    free(folder);
}

void print_export(const char *name)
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

const char *device_variable_at(size_t index)
{
    size_t options = 0;
    while (anyverbs_option_at(options))
        options++;
    if (index < options)
        return anyverbs_option_at(index)->variable;
    index -= options;
    return index < sizeof launch_variables / sizeof launch_variables[0] ? launch_variables[index]
                                                                        : NULL;
}

void print_exports(void)
{
    for (size_t i = 0; device_variable_at(i); i++)
        print_export(device_variable_at(i));
}
