#include "view/bindings.h"

#include "view/libraries.h"
#include "view/symbols.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

struct pass {
    const struct av_rebinder *rebinder;
    unsigned long long loads;
    unsigned long long objects_left;
};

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

static void rebind_table(const struct av_rebinder *rebinder, const struct dl_phdr_info *object,
                         const struct link_map *tables, long table_tag, long size_tag)
{
    const ElfW(Rela) *relocations = av_object_table(tables, table_tag);
    const size_t count = av_object_number(tables, size_tag) / sizeof *relocations;
    const ElfW(Sym) *symbols = av_object_table(tables, DT_SYMTAB);
    const char *names = av_object_table(tables, DT_STRTAB);
    for (size_t i = 0; relocations && i < count; i++) {
        const size_t symbol = ELF64_R_SYM(relocations[i].r_info);
        if (symbol == STN_UNDEF || !rebinder->is_of_interest(names + symbols[symbol].st_name))
            continue;
        const uintptr_t address = object->dlpi_addr + relocations[i].r_offset;
        const ElfW(Phdr) *segment = segment_holding(object, PT_LOAD, address);
        if (!segment || !(segment->p_flags & PF_W) || address % sizeof(void *) != 0)
            continue;
        void **slot = (void **)address;
        struct av_binding binding = {.caller = tables,
                                     .name = names + symbols[symbol].st_name,
                                     .bound = __atomic_load_n(slot, __ATOMIC_RELAXED)};
        binding.is_lazy =
            table_tag == DT_JMPREL && segment_holding(object, PT_LOAD, (uintptr_t)binding.bound);
        void *chosen = rebinder->choose(&binding);
        if (chosen && chosen != binding.bound)
            store(object, slot, chosen);
    }
}

/* Runs under the loader's lock on its list, in which new objects come last. Stops if something was
 * loaded after `loads` was read, since that may be in the middle of its relocation. */
static int rebind_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct pass *pass = argument;
    if (object->dlpi_adds != pass->loads)
        return 1;
    const unsigned long long loads_before =
        __atomic_load_n(&pass->rebinder->loads, __ATOMIC_ACQUIRE);
    if (pass->objects_left > 0 && --pass->objects_left >= pass->loads - loads_before)
        return 0;
    struct link_map tables = {.l_addr = object->dlpi_addr};
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            tables.l_ld = (ElfW(Dyn) *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    if (tables.l_ld != av_own_object()->l_ld && !av_is_c_library(&tables)) {
        rebind_table(pass->rebinder, object, &tables, DT_JMPREL, DT_PLTRELSZ);
        rebind_table(pass->rebinder, object, &tables, DT_RELA, DT_RELASZ);
    }
    return 0;
}

static int count_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct pass *pass = argument;
    pass->loads = object->dlpi_adds;
    pass->objects_left++;
    return pass->loads == __atomic_load_n(&pass->rebinder->loads, __ATOMIC_ACQUIRE);
}

void av_rebind(struct av_rebinder *rebinder)
{
    const int saved_errno = errno;
    struct pass pass;
    do {
        pass = (struct pass){.rebinder = rebinder};
        if (dl_iterate_phdr(count_object, &pass) != 0)
            return;
        (void)av_own_object();
        av_object_at(rebinder); /* waits for any dlopen that is under way */
    } while (dl_iterate_phdr(rebind_object, &pass) != 0);
    __atomic_store_n(&rebinder->loads, pass.loads, __ATOMIC_RELEASE);
    errno = saved_errno;
}
