#include "cosched/place.h"

#include "cosched/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct mount {
    char *root;
    char *point;
    const char *options;
    const char *type;
    const char *controllers;
};

static void take_path(struct place *place, const char *path)
{
    snprintf(place->path, sizeof place->path, "%s", path);
    char *slash = strrchr(place->path, '/');
    place->is_inherited = strncmp(slash + 1, PLACE_PREFIX, strlen(PLACE_PREFIX)) == 0;
    if (place->is_inherited || strcmp(path, "/") == 0)
        *slash = '\0';
}

int place_read(FILE *cgroups, struct place *place, struct av_reason *why)
{
    int result =
        av_fail(why, ENOTSUP, "no cgroup has the cpu controller; mount cgroup2 on /sys/fs/cgroup");
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, cgroups) > 0) {
        char *path = line;
        const char *hierarchy = strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        if (!path || path[0] != '/' || strlen(path) >= sizeof place->path)
            continue;
        const bool is_v2 = strcmp(hierarchy, "0") == 0;
        if (!is_v2 && !files_has_word(controllers, "cpu"))
            continue;
        place->is_v2 = is_v2;
        take_path(place, strsep(&path, "\n"));
        result = 0;
        if (files_has_word(controllers, "cpuset"))
            result = av_fail(why, ENOTSUP,
                             "the cpu controller is mounted together with cpuset, so a move would "
                             "undo the process's affinity; mount them apart");
        if (!is_v2) /* then v2 can't have the controller */
            break;
    }
    free(line);
    return result;
}

/* The kernel writes white space and backslashes as three octal digits. */
static void unescape(char *text)
{
    char *out = text;
    for (const char *in = text; *in != '\0'; in++) {
        if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
}

static bool split_mount(char *line, struct mount *mount)
{
    for (int field = 0; field < 3; field++)
        strsep(&line, " ");
    mount->root = strsep(&line, " ");
    mount->point = strsep(&line, " ");
    mount->options = strsep(&line, " ");
    while (line && strcmp(strsep(&line, " "), "-") != 0)
        continue;
    mount->type = strsep(&line, " ");
    strsep(&line, " ");
    mount->controllers = line;
    if (!mount->type || !mount->controllers)
        return false;
    unescape(mount->root);
    unescape(mount->point);
    return true;
}

static bool is_of_hierarchy(const struct mount *mount, const struct place *place)
{
    if (place->is_v2)
        return strcmp(mount->type, "cgroup2") == 0;
    return strcmp(mount->type, "cgroup") == 0 && files_has_word(mount->controllers, "cpu");
}

/* What follows `root` in `path`, or NULL if that lies elsewhere. Seen from a cgroup namespace,
 * whatever is outside it begins with "/..". */
static const char *way_down(const char *root, const char *path)
{
    const size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(path, root, length) != 0)
        return NULL;
    const char *rest = path + length;
    const bool leads_up = strcmp(rest, "/..") == 0 || strncmp(rest, "/../", 4) == 0;
    return (*rest == '/' || *rest == '\0') && !leads_up ? rest : NULL;
}

int place_find_folder(FILE *mounts, const struct place *place, char folder[PATH_MAX],
                      struct av_reason *why)
{
    bool is_found = false;
    bool is_writable = false;
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, mounts) > 0) {
        struct mount mount;
        if (!split_mount(line, &mount) || !is_of_hierarchy(&mount, place))
            continue;
        const char *rest = way_down(mount.root, place->path);
        const bool allows_writes = files_has_word(mount.options, "rw");
        /* Of two equals the later wins, since it may hide the earlier. */
        if (!rest || strlen(mount.point) + strlen(rest) >= PATH_MAX ||
            (is_writable && !allows_writes))
            continue;
        stpcpy(stpcpy(folder, mount.point), rest);
        is_found = true;
        is_writable = allows_writes;
    }
    free(line);
    if (is_found)
        return 0;
    return av_fail(why, ENOENT, "no mount shows the process's cpu cgroup, %s; mount %s",
                   place->path[0] ? place->path : "/",
                   place->is_v2 ? "cgroup2" : "cgroup with -o cpu");
}
