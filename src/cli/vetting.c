#include "cli/vetting.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

typedef ElfW(Ehdr) elf_header;
typedef ElfW(Phdr) elf_segment;

/* This command's own header; the linker defines it. */
extern const elf_header __ehdr_start;

struct image {
    const char *bytes;
    size_t size;
};

/* The loader ignores LD_PRELOAD only when the exec really changes the process's rights. */
static const char *find_privilege(const char *path, const struct stat *file)
{
    struct statvfs mount;
    if (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID))
        return NULL;
    const bool ids_can_change = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
    if (ids_can_change && (file->st_mode & S_ISUID) && file->st_uid != getuid())
        return "is set-uid, so no library can be preloaded into it; run a plain copy, "
               "or if it starts other programs, put it before `anyverbs run`";
    if (ids_can_change && (file->st_mode & S_ISGID) && (file->st_mode & S_IXGRP) &&
        file->st_gid != getgid())
        return "is set-gid, so no library can be preloaded into it; run a plain copy, "
               "or if it starts other programs, put it before `anyverbs run`";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities, so no library can be preloaded into it; run a plain copy, "
               "and give it ambient capabilities with setpriv";
    return NULL;
}

static bool is_native(const elf_header *header)
{
    return header->e_ident[EI_CLASS] == __ehdr_start.e_ident[EI_CLASS] &&
           header->e_ident[EI_DATA] == __ehdr_start.e_ident[EI_DATA] &&
           header->e_machine == __ehdr_start.e_machine;
}

/* A file with damaged headers is not called static: the kernel will have its say. */
static bool is_static(struct image image, const elf_header *header)
{
    if (header->e_phnum == 0 || header->e_phoff > image.size ||
        (image.size - header->e_phoff) / sizeof(elf_segment) < header->e_phnum)
        return false;
    for (size_t i = 0; i < header->e_phnum; i++) {
        elf_segment segment;
        memcpy(&segment, image.bytes + header->e_phoff + i * sizeof segment, sizeof segment);
        if (segment.p_type == PT_INTERP)
            return false;
    }
    return true;
}

/* The loader looks static, yet preloads for the program that it is told to run. */
static bool is_dynamic_loader(const struct stat *file)
{
    Dl_info loader;
    struct stat loader_file;
    return dladdr((void *)getauxval(AT_BASE), &loader) &&
           stat(loader.dli_fname, &loader_file) == 0 && loader_file.st_dev == file->st_dev &&
           loader_file.st_ino == file->st_ino;
}

/* Every release of the library holds this name, and stripping leaves it. */
static bool embeds_anyverbs(struct image image)
{
    static const char mark[] = "ANYVERBS_FRAGMENT_SIZE";
    return memmem(image.bytes, image.size, mark, sizeof mark) != NULL;
}

static const char *find_in_image(struct image image, const char *path, const struct stat *file)
{
    elf_header header;
    memcpy(&header, image.bytes, sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if (!is_native(&header))
        return "is built for another architecture than anyverbs; build both for the same one";
    const char *privilege = find_privilege(path, file);
    if (privilege)
        return privilege;
    if (is_static(image, &header) && !is_dynamic_loader(file) && !embeds_anyverbs(image))
        return "is statically linked, so no library can be preloaded into it; link it "
               "dynamically, or if it only starts other programs, use `anyverbs env`";
    return NULL;
}

const char *find_obstacle(const char *path)
{
    struct stat file;
    if (stat(path, &file) < 0 || !S_ISREG(file.st_mode) ||
        (size_t)file.st_size < sizeof(elf_header))
        return NULL;
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return find_privilege(path, &file); /* it may be executable all the same */

    const size_t size = (size_t)file.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (bytes == MAP_FAILED)
        return find_privilege(path, &file);
    const char *obstacle = find_in_image((struct image){bytes, size}, path, &file);
    munmap(bytes, size);
    return obstacle;
}
