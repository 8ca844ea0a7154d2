#include "hosts/namespaces.h"

#include "base/process.h"
#include "hosts/host.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

bool write_setting(const char *path, const char *text)
{
    const int fd = open(path, O_WRONLY | O_CLOEXEC);
    const bool is_written = fd >= 0 && dprintf(fd, "%s", text) > 0;
    if (fd >= 0)
        close(fd);
    return is_written;
}

static bool unshare_network(void)
{
    return unshare(CLONE_NEWNET) == 0 &&
           control_interface("lo", SIOCSIFFLAGS, &(struct ifreq){.ifr_flags = IFF_UP});
}

static bool unshare_user_and_network(void)
{
    char users[32];
    char groups[32];
    SET_TEXT(users, "0 %u 1", geteuid());
    SET_TEXT(groups, "0 %u 1", getegid());
    return unshare(CLONE_NEWUSER) == 0 && write_setting("/proc/self/uid_map", users) &&
           write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/gid_map", groups) && unshare_network();
}

/* A step that fails halfway can't be undone, so a child takes it first. Sets errno. */
static bool take_if_safe(bool (*step)(void))
{
    /* ThreadSanitizer gives each child a thread, with which no user namespace can be made. */
#ifndef __SANITIZE_THREAD__
    const pid_t child = fork_child();
    if (child == 0)
        _exit(step() ? 0 : errno);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return false;
    if (status != 0) {
        errno = WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
        return false;
    }
#endif
    return step();
}

bool isolate_network(struct reason *why)
{
    return take_if_safe(unshare_network) || take_if_safe(unshare_user_and_network) ||
           explain(why, "this user can't make network namespaces: %s",
                   errno == ENOSPC ? "the system allows no more" : strerror(errno));
}

int enter_new_network(struct reason *why)
{
    const int fd = unshare_network() ? open("/proc/self/ns/net", O_RDONLY) : -1;
    if (fd < 0)
        explain(why, "can't make a network namespace: %s", strerror(errno));
    else /* or IPv6 would be usable only after a second or two */
        write_setting("/proc/sys/net/ipv6/conf/default/accept_dad", "0");
    return fd;
}

void remount_sysfs(void)
{
    if (unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0)
        mount("sysfs", "/sys", "sysfs", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
}
