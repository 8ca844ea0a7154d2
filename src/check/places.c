#include "check/places.h"

#include "view/symbols.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The part of libdw's ABI that we use, so that building needs none of its headers. */
struct dw_module;
struct dw_files;
struct dw_line;

struct dw_entry {
    void *words[4];
};

struct dw_attribute {
    unsigned numbers[2];
    void *words[2];
};

struct dw_callbacks {
    void *find_elf;
    void *find_debuginfo;
    void *section_address;
    char **debuginfo_path;
};

enum {
    DW_INLINED_SUBROUTINE = 0x1d,
    DW_SUBPROGRAM = 0x2e,
    DW_CALL_FILE = 0x58,
    DW_CALL_LINE = 0x59,
};

#define EACH_DW_CALL(X)                                                                         \
    X(struct av_places *, dwfl_begin, const struct dw_callbacks *)                              \
    X(void, dwfl_end, struct av_places *)                                                       \
    X(int, dwfl_linux_proc_report, struct av_places *, pid_t)                                   \
    X(int, dwfl_report_end, struct av_places *, void *, void *)                                 \
    X(struct dw_module *, dwfl_addrmodule, struct av_places *, uint64_t)                        \
    X(const char *, dwfl_module_addrname, struct dw_module *, uint64_t)                         \
    X(struct dw_entry *, dwfl_module_addrdie, struct dw_module *, uint64_t, uint64_t *)         \
    X(struct dw_entry *, dwfl_module_nextcu, struct dw_module *, struct dw_entry *, uint64_t *) \
    X(int, dwarf_haspc, struct dw_entry *, uint64_t)                                            \
    X(struct dw_line *, dwarf_getsrc_die, struct dw_entry *, uint64_t)                          \
    X(const char *, dwarf_linesrc, struct dw_line *, void *, void *)                            \
    X(int, dwarf_lineno, struct dw_line *, int *)                                               \
    X(int, dwarf_getscopes, struct dw_entry *, uint64_t, struct dw_entry **)                    \
    X(int, dwarf_getscopes_die, struct dw_entry *, struct dw_entry **)                          \
    X(int, dwarf_tag, struct dw_entry *)                                                        \
    X(const char *, dwarf_diename, struct dw_entry *)                                           \
    X(struct dw_attribute *, dwarf_attr, struct dw_entry *, unsigned, struct dw_attribute *)    \
    X(int, dwarf_formudata, struct dw_attribute *, uint64_t *)                                  \
    X(int, dwarf_getsrcfiles, struct dw_entry *, struct dw_files **, size_t *)                  \
    X(const char *, dwarf_filesrc, struct dw_files *, size_t, void *, void *)

struct libdw {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a type and a name */
#define MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
    EACH_DW_CALL(MEMBER)
#undef MEMBER
    struct dw_callbacks callbacks;
};

static const struct libdw *_Atomic dw;

struct place {
    const char *function;
    const char *file;
    int line;
};

/* With no lock, since a thread that holds the loader's may come here too. */
static bool load(void)
{
    void *library = dlopen("libdw.so.1", RTLD_NOW);
    struct libdw *found = library ? calloc(1, sizeof *found) : NULL;
    bool is_whole = found;
#define FIND(result, name, ...) is_whole = is_whole && (found->name = dlsym(library, #name));
    EACH_DW_CALL(FIND)
#undef FIND
    const struct libdw *none = NULL;
    if (is_whole) {
        found->callbacks.find_elf = dlsym(library, "dwfl_linux_proc_find_elf");
        /* The standard search would also ask servers. */
        found->callbacks.find_debuginfo = dlsym(library, "dwfl_build_id_find_debuginfo");
    }
    if (!is_whole || !atomic_compare_exchange_strong(&dw, &none, found))
        free(found);
    (void)dlerror();
    return dw;
}

struct av_places *av_places_open(void)
{
    struct av_places *places = dw || load() ? dw->dwfl_begin(&dw->callbacks) : NULL;
    if (places) {
        dw->dwfl_linux_proc_report(places, getpid());
        dw->dwfl_report_end(places, NULL, NULL);
    }
    return places;
}

void av_places_close(struct av_places *places)
{
    if (places)
        dw->dwfl_end(places);
}

static void print_place(const struct place *place, FILE *out)
{
    fprintf(out, "    %s", place->function ? place->function : "??");
    if (place->file)
        fprintf(out, " %s:%d", place->file, place->line);
}

/* clang leaves out the index that the quick way needs. */
static struct dw_entry *unit_at(struct dw_module *module, uint64_t address, uint64_t *bias)
{
    struct dw_entry *unit = dw->dwfl_module_addrdie(module, address, bias);
    if (unit && dw->dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dw->dwfl_module_nextcu(module, unit, bias));)
        if (dw->dwarf_haspc(unit, address - *bias) > 0)
            return unit;
    return NULL;
}

static uint64_t number_of(struct dw_entry *entry, unsigned name)
{
    struct dw_attribute attribute;
    uint64_t number = 0;
    dw->dwarf_formudata(dw->dwarf_attr(entry, name, &attribute), &number);
    return number;
}

/* Leaves in `place` where the outermost of them was called. */
static void print_inlined_calls(struct dw_entry *unit, uint64_t address, struct place *place,
                                FILE *out)
{
    struct dw_entry *innermost = NULL;
    struct dw_entry *scopes = NULL;
    struct dw_files *files = NULL;
    const int count = dw->dwarf_getscopes(unit, address, &innermost) > 0
                          ? dw->dwarf_getscopes_die(innermost, &scopes)
                          : 0;
    dw->dwarf_getsrcfiles(unit, &files, NULL);
    for (int i = 0; i < count && dw->dwarf_tag(&scopes[i]) != DW_SUBPROGRAM; i++) {
        if (dw->dwarf_tag(&scopes[i]) != DW_INLINED_SUBROUTINE)
            continue;
        print_place(&(struct place){dw->dwarf_diename(&scopes[i]), place->file, place->line}, out);
        fputs(" (inlined)\n", out);
        place->file = dw->dwarf_filesrc(files, number_of(&scopes[i], DW_CALL_FILE), NULL, NULL);
        place->line = (int)number_of(&scopes[i], DW_CALL_LINE);
    }
    free(scopes);
    free(innermost);
}

static void look_up(struct dw_module *module, uint64_t address, struct place *place, FILE *out)
{
    const char *function = dw->dwfl_module_addrname(module, address);
    if (function)
        place->function = function;
    uint64_t bias = 0;
    struct dw_entry *unit = unit_at(module, address, &bias);
    struct dw_line *line = unit ? dw->dwarf_getsrc_die(unit, address - bias) : NULL;
    if (!line)
        return;
    place->file = dw->dwarf_linesrc(line, NULL, NULL);
    dw->dwarf_lineno(line, &place->line);
    print_inlined_calls(unit, address - bias, place, out);
}

static void print_module(const struct link_map *object, uintptr_t address, FILE *out)
{
    char program[PATH_MAX] = "";
    const bool is_program =
        object->l_name[0] == '\0' && readlink("/proc/self/exe", program, sizeof program - 1) > 0;
    fprintf(out, " (%s+%#" PRIxPTR ")\n", is_program ? program : object->l_name,
            address - object->l_addr);
}

static void print_frame(struct av_places *places, uintptr_t address, FILE *out)
{
    Dl_info symbol;
    struct link_map *object = NULL;
    if (!dladdr1((void *)address, &symbol, (void **)&object, RTLD_DL_LINKMAP)) {
        fprintf(out, "    ?? (%#" PRIxPTR ", since unloaded)\n", address);
        return;
    }
    struct place place = {.function = symbol.dli_sname};
    struct dw_module *module = places ? dw->dwfl_addrmodule(places, address) : NULL;
    if (module)
        look_up(module, address, &place, out);
    print_place(&place, out);
    print_module(object, address, out);
}

static bool is_in_libc(const void *frame)
{
    const struct link_map *object = av_object_at(frame);
    return object && strncmp(basename(object->l_name), "libc.so", strlen("libc.so")) == 0;
}

/* Leaves out how libc started the thread, and _start below that. */
static size_t frames_to_show(const struct av_trace *trace)
{
    size_t count = trace->count;
    if (count > 2 && count < AV_TRACE_FRAMES && is_in_libc(trace->frames[count - 2]))
        count--;
    while (count > 1 && is_in_libc(trace->frames[count - 1]))
        count--;
    return count;
}

void av_places_print(struct av_places *places, const struct av_trace *trace, FILE *out)
{
    const size_t count = frames_to_show(trace);
    if (count == 0)
        fputs("    (no backtrace was kept)\n", out);
    /* A frame is a return address, so the call is just before it. */
    for (size_t i = 0; i < count; i++)
        print_frame(places, (uintptr_t)trace->frames[i] - 1, out);
}
