#include "view/rebind.h"

#include "view/libraries.h"
#include "view/symbols.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* How many objects had ever been loaded when we last went through them. */
static unsigned long long rebound_loads;

static const ElfW(Phdr) *
    segment_holding(const struct dl_phdr_info *object, uint32_t type, uintptr_t address)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == type &&
            address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

/* The loader protects the whole pages of the RELRO segment once it has filled them. */
static void store(const struct dl_phdr_info *object, void **slot, void *function)
{
    const uintptr_t page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
    const uintptr_t page = (uintptr_t)slot & ~(page_bytes - 1);
    const bool is_protected = segment_holding(object, PT_GNU_RELRO, page + page_bytes - 1);
    if (is_protected && mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE) < 0)
        return;
    __atomic_store_n(slot, function, __ATOMIC_RELAXED);
    if (is_protected)
        mprotect((void *)page, page_bytes, PROT_READ);
}

/* A lazy binding that is still to be made is taken only if it can go nowhere but to the system or
 * to us. */
static bool leads_to_system(const char *name, const void *bound, bool is_lazy)
{
    const struct link_map *own = av_own_object();
    const struct link_map *object = own;
    while (object->l_prev)
        object = object->l_prev;
    for (; object; object = object->l_next) {
        const void *defined = object == own ? NULL : av_object_function(object, name);
        if (!defined || av_is_checker(object))
            continue;
        if (!av_is_verbs_library(object) && !av_is_c_library(object))
            is_lazy = false;
        else if (defined == bound)
            return true;
    }
    /* The versions of glob differ in what they read, and we don't know which is wanted. */
    return is_lazy && strncmp(name, "glob", strlen("glob")) != 0;
}

static void rebind_table(const struct dl_phdr_info *object, const struct link_map *tables,
                         long table_tag, long size_tag)
{
    const ElfW(Rela) *relocations = av_object_table(tables, table_tag);
    const size_t count = av_object_number(tables, size_tag) / sizeof *relocations;
    const ElfW(Sym) *symbols = av_object_table(tables, DT_SYMTAB);
    const char *names = av_object_table(tables, DT_STRTAB);
    for (size_t i = 0; relocations && i < count; i++) {
        const size_t symbol = ELF64_R_SYM(relocations[i].r_info);
        if (symbol == STN_UNDEF)
            continue;
        const char *name = names + symbols[symbol].st_name;
        void *ours = av_front_function(name);
        const uintptr_t address = object->dlpi_addr + relocations[i].r_offset;
        const ElfW(Phdr) *segment = ours ? segment_holding(object, PT_LOAD, address) : NULL;
        if (!segment || !(segment->p_flags & PF_W) || address % sizeof(void *) != 0)
            continue;
        void **slot = (void **)address;
        const void *bound = __atomic_load_n(slot, __ATOMIC_RELAXED);
        const bool is_lazy =
            table_tag == DT_JMPREL && segment_holding(object, PT_LOAD, (uintptr_t)bound);
        if (bound != ours && leads_to_system(name, bound, is_lazy))
            store(object, slot, ours);
    }
}

/* Runs under the loader's lock on its list. Stops if something was loaded after `*loads` was read,
 * since that may be in the middle of its relocation. */
static int rebind_object(struct dl_phdr_info *object, size_t size, void *loads)
{
    (void)size;
    if (object->dlpi_adds != *(unsigned long long *)loads)
        return 1;
    struct link_map tables = {.l_addr = object->dlpi_addr};
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            tables.l_ld = (ElfW(Dyn) *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    if (tables.l_ld != av_own_object()->l_ld && !av_is_c_library(&tables)) {
        rebind_table(object, &tables, DT_JMPREL, DT_PLTRELSZ);
        rebind_table(object, &tables, DT_RELA, DT_RELASZ);
    }
    return 0;
}

static int read_loads(struct dl_phdr_info *object, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = object->dlpi_adds;
    return 1;
}

void av_rebind_new_objects(void)
{
    const int saved_errno = errno;
    unsigned long long loads = 0;
    do {
        dl_iterate_phdr(read_loads, &loads);
        if (loads == __atomic_load_n(&rebound_loads, __ATOMIC_ACQUIRE))
            return;
        av_object_at(&rebound_loads); /* waits for any dlopen that is under way */
    } while (dl_iterate_phdr(rebind_object, &loads) != 0);
    __atomic_store_n(&rebound_loads, loads, __ATOMIC_RELEASE);
    errno = saved_errno;
}
