/* A site's shared object. */
#include "core/system.h"
#include "sched/policy/config/parts.h"
#include "tool/words.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

enum {
    MOST_PLUGIN_BYTES = 256 << 20,
    MOST_STATE_BYTES = 256 << 20,
};

/* Returns NULL, or the cause. */
static const char *copy_file(int file, struct plugin *plugin)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode) || status.st_size > MOST_PLUGIN_BYTES)
        return "it is not a plain file of at most 256 MiB";
    if ((status.st_mode & S_IWOTH) || (status.st_uid != 0 && status.st_uid != geteuid()))
        return "it must belong to you or root, and not be writable by all";
    plugin->copy = memfd_create("anyverbs-policy", MFD_CLOEXEC);
    if (plugin->copy < 0)
        return strerror(errno);
    for (off_t done = 0; done < status.st_size;) {
        const ssize_t count = sendfile(plugin->copy, file, &done, (size_t)(status.st_size - done));
        if (count <= 0)
            return count < 0 ? strerror(errno) : "it shrank while it was read";
    }
    return NULL;
}

bool plugin_copy(struct part *part, const struct complaint *complaint)
{
    const char *path = part->library.value;
    if (path[0] != '/')
        return policy_complain(complaint, part->library.line,
                               "every node opens '%.200s', so give its whole path", path);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *cause = file < 0 ? strerror(errno) : copy_file(file, &part->plugin);
    av_close(&file);
    return !cause ||
           policy_complain(complaint, part->library.line, "can't load %.200s: %s", path, cause);
}

static struct words path_of(const struct plugin *plugin)
{
    return say("/proc/self/fd/%d", plugin->copy);
}

bool plugin_open(struct part *part, const struct complaint *complaint)
{
    struct plugin *plugin = &part->plugin;
    const char *path = part->library.value;
    const size_t line = part->library.line;
    const struct words copy = path_of(plugin);
    plugin->handle = dlopen(copy.text, RTLD_NOW | RTLD_LOCAL);
    if (!plugin->handle) {
        const char *cause = dlerror();
        if (strncmp(cause, copy.text, strlen(copy.text)) == 0)
            cause += strlen(copy.text) + strlen(": ");
        return policy_complain(complaint, line, "can't load %.200s: %s", path, cause);
    }
    plugin->components = dlsym(plugin->handle, "anyverbs_components");
    if (!plugin->components)
        return policy_complain(complaint, line, "%.200s defines no anyverbs_components", path);
    for (const struct anyverbs_component *const *next = plugin->components; *next; next++) {
        if ((*next)->version != ANYVERBS_POLICY_VERSION)
            return policy_complain(
                complaint, line,
                "%.200s was built for version %u of anyverbs/policy.h, and this is %d", path,
                (*next)->version, ANYVERBS_POLICY_VERSION);
        if (!(*next)->name || !(*next)->receive || (*next)->state_size > MOST_STATE_BYTES)
            return policy_complain(
                complaint, line,
                "a component of %.200s has no name, no 'receive', or over 256 MiB of state", path);
    }
    return true;
}

void plugin_close(struct plugin *plugin)
{
    if (plugin->handle) {
        dlclose(plugin->handle);
        /* The loader knows objects by their paths, so one that stays loaded must keep its own. */
        void *remaining = dlopen(path_of(plugin).text, RTLD_NOW | RTLD_NOLOAD);
        if (remaining) {
            dlclose(remaining);
            return;
        }
    }
    av_close(&plugin->copy);
}
