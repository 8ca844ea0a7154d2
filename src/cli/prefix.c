#include "cli/prefix.h"

#include "tool/ending.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *path_in_prefix(const char *relative_path)
{
    char executable[PATH_MAX];
    if (!realpath("/proc/self/exe", executable))
        die(EXIT_OWN_ERROR, "can't find this command's own file through /proc/self/exe: %s",
            strerror(errno));

    char *prefix = dirname(executable);
    for (int i = 0; i < FOLDERS_BELOW_PREFIX; i++)
        prefix = dirname(prefix);
    char *path = format_text("%s/%s", strcmp(prefix, "/") == 0 ? "" : prefix, relative_path);
    if (access(path, R_OK) < 0)
        die(EXIT_OWN_ERROR, "%s: %s; keep the folders bin and lib of anyverbs together", path,
            strerror(errno));
    return path;
}
