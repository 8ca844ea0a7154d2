#include "core/xrc_table.h"

#include "core/because.h"
#include "core/limits.h"
#include "core/numbers.h"
#include "core/system.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Part of the file's name, so that two layouts never meet. */
enum {
    LAYOUT_VERSION = 1
};

/* The bytes of the file that are locked. */
enum {
    EXCLUSION,
    MEMBERSHIP,
    FIRST_TARGET,
};

struct av_xrc_file {
    _Atomic uint32_t used;
    struct av_xrc_target targets[AV_MAX_XRC_TARGETS];
};

static struct av_list tables = {&tables, &tables};

/* A `length` of 0 goes to the end. */
static int set_lock(int fd, short type, off_t start, off_t length)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
    return (int)av_system_result(TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &lock)));
}

static bool is_locked_elsewhere(int fd, off_t byte)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

int av_xrc_table_lock(const struct av_xrc_table *table)
{
    return table->fd < 0 ? -EIO : set_lock(table->fd, F_WRLCK, EXCLUSION, 1);
}

void av_xrc_table_unlock(const struct av_xrc_table *table)
{
    (void)set_lock(table->fd, F_UNLCK, EXCLUSION, 1);
}

static uint32_t used_places(const struct av_xrc_table *table)
{
    const uint32_t used = table->file->used;
    return AV_MIN(used, AV_MAX_XRC_TARGETS);
}

static off_t byte_of(const struct av_xrc_table *table, const struct av_xrc_target *target)
{
    return FIRST_TARGET + (target - table->file->targets);
}

/* A full /dev/shm must give an error here, and no signal later. */
static int back_places(int fd, uint32_t count)
{
    return -posix_fallocate(
        fd, 0,
        (off_t)(offsetof(struct av_xrc_file, targets) + count * sizeof(struct av_xrc_target)));
}

static int name_after(struct av_xrc_table *table, const struct av_host *host, int fd)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return -errno;
    (void)snprintf(table->path, sizeof table->path, "/proc/self/fd/%d", fd);
    table->inode_fd = open(table->path, O_PATH | O_CLOEXEC);
    (void)snprintf(table->path, sizeof table->path, "/dev/shm/anyverbs-xrc-%d-%u-%s-%jx-%jx",
                   LAYOUT_VERSION, geteuid(), av_address_format(&host->address).text,
                   (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    return 0;
}

/* Leaves it locked. The last member may remove the file while we wait for that. */
static int open_named(struct av_xrc_table *table)
{
    struct stat file = {0};
    while (file.st_nlink == 0) {
        av_close(&table->fd);
        table->fd = open(table->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (table->fd < 0 || fstat(table->fd, &file) != 0)
            return -errno;
        if (file.st_uid != geteuid() || !S_ISREG(file.st_mode) || file.st_nlink > 1)
            return -EACCES;
        const int error = av_xrc_table_lock(table);
        if (error || fstat(table->fd, &file) != 0)
            return error ? error : -errno;
    }
    return 0;
}

/* The two refusals are the kernel's. What a crash left behind has no member, and is wiped. */
static int become_member(struct av_xrc_table *table, int flags)
{
    const bool exists = is_locked_elsewhere(table->fd, MEMBERSHIP);
    if (exists && (flags & O_EXCL))
        return AV_BECAUSE(EINVAL, "oflags has O_EXCL, and the file has a domain already");
    if (!exists && !(flags & O_CREAT))
        return AV_BECAUSE(EAGAIN, "oflags lacks O_CREAT, and the file has no domain");
    if (!exists && (ftruncate(table->fd, 0) != 0 || ftruncate(table->fd, sizeof *table->file) != 0))
        return -errno;
    int error = back_places(table->fd, 1);
    if (!error)
        error = set_lock(table->fd, F_RDLCK, MEMBERSHIP, 1);
    if (error)
        return error;
    void *file = mmap(NULL, sizeof *table->file, PROT_READ | PROT_WRITE, MAP_SHARED, table->fd, 0);
    if (file == MAP_FAILED)
        return -errno;
    table->file = file;
    return 0;
}

/* Under the table's lock, which it gives up with all the others. */
static void leave(struct av_xrc_table *table)
{
    for (uint32_t i = 0; table->file && i < used_places(table); i++)
        if (table->file->targets[i].number)
            av_xrc_table_release(table, &table->file->targets[i]);
    if (table->path[0] && !is_locked_elsewhere(table->fd, MEMBERSHIP))
        unlink(table->path);
    (void)set_lock(table->fd, F_UNLCK, EXCLUSION, 0);
}

/* The mapping goes too, since it would keep the parent's locks alive. */
static void detach_in_child(struct av_fork_hook *hook)
{
    struct av_xrc_table *table = AV_CONTAINER(hook, struct av_xrc_table, fork_hook);
    (void)mmap(table->file, sizeof *table->file, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
    av_close(&table->fd);
}

static int open_file(struct av_xrc_table *table, const struct av_host *host, int fd)
{
    if (fd == -1) {
        table->fd = memfd_create("anyverbs-xrc", MFD_CLOEXEC);
        return table->fd < 0 ? -errno : 0;
    }
    int error = name_after(table, host, fd);
    if (error)
        return error;
    error = open_named(table);
    if (error)
        av_warn("can't share an XRC domain through %s: %s", table->path, strerror(-error));
    return error;
}

static int refuse_if_shared(struct av_move_hook *hook, struct av_reason *why)
{
    if (AV_CONTAINER(hook, struct av_xrc_table, move_hook)->path[0] == '\0')
        return 0;
    return av_fail(why, EOPNOTSUPP,
                   "the process has an XRC domain that others on its host may share");
}

int av_xrc_table_open(struct av_xrc_table *table, const struct av_host *host, int fd, int flags)
{
    *table = (struct av_xrc_table){.fd = -1,
                                   .inode_fd = -1,
                                   .fork_hook.in_child = detach_in_child,
                                   .move_hook.check = refuse_if_shared};
    int error = fd == -1 && !(flags & O_CREAT)
                    ? AV_BECAUSE(EINVAL, "with no file, oflags must have O_CREAT")
                    : open_file(table, host, fd);
    if (!error) {
        error = become_member(table, flags);
        if (error)
            leave(table);
    }
    if (error) {
        av_close(&table->fd);
        av_close(&table->inode_fd);
        return error;
    }
    av_xrc_table_unlock(table);
    av_list_init(&table->in_process);
    av_list_append(&tables, &table->in_process);
    av_fork_hook_add(&table->fork_hook);
    av_move_hook_add(&table->move_hook);
    return 0;
}

void av_xrc_table_close(struct av_xrc_table *table)
{
    if (av_xrc_table_lock(table) == 0)
        leave(table);
    munmap(table->file, sizeof *table->file);
    av_close(&table->fd);
    av_close(&table->inode_fd);
    av_list_remove(&table->in_process);
    av_fork_hook_remove(&table->fork_hook);
    av_move_hook_remove(&table->move_hook);
}

__attribute__((destructor)) static void leave_at_exit(void)
{
    if (!av_process_lock_before(av_clock() + AV_SECOND))
        return;
    AV_LIST_EACH (node, &tables) {
        struct av_xrc_table *table = AV_CONTAINER(node, struct av_xrc_table, in_process);
        if (av_xrc_table_lock(table) == 0)
            leave(table);
        av_close(&table->fd);
    }
    av_process_unlock();
}

struct av_xrc_target *av_xrc_table_find(const struct av_xrc_table *table, uint32_t number)
{
    const uint32_t used = used_places(table);
    for (uint32_t i = 0; i < used; i++)
        if (table->file->targets[i].number == number)
            return &table->file->targets[i];
    return NULL;
}

int av_xrc_table_add(struct av_xrc_table *table, uint32_t number, struct av_xrc_target **added)
{
    if (av_xrc_table_find(table, number))
        return -EEXIST;
    struct av_xrc_target *target = av_xrc_table_find(table, 0);
    if (!target) {
        const uint32_t used = used_places(table);
        if (used == AV_MAX_XRC_TARGETS || back_places(table->fd, used + 1) != 0)
            return -ENOMEM;
        target = &table->file->targets[used];
        table->file->used = used + 1;
    }
    const int error = av_xrc_table_hold(table, target);
    if (error)
        return error;
    target->attr = (struct ibv_qp_attr){0};
    target->expected_psn = 0;
    target->state = IBV_QPS_RESET;
    target->number = number;
    *added = target;
    return 0;
}

int av_xrc_table_hold(const struct av_xrc_table *table, const struct av_xrc_target *target)
{
    return set_lock(table->fd, F_RDLCK, byte_of(table, target), 1);
}

bool av_xrc_table_is_held_elsewhere(const struct av_xrc_table *table,
                                    const struct av_xrc_target *target)
{
    return is_locked_elsewhere(table->fd, byte_of(table, target));
}

void av_xrc_table_release(const struct av_xrc_table *table, struct av_xrc_target *target)
{
    (void)set_lock(table->fd, F_UNLCK, byte_of(table, target), 1);
    if (av_xrc_table_is_held_elsewhere(table, target))
        return;
    target->state = IBV_QPS_ERR;
    target->life++;
    target->number = 0;
}
