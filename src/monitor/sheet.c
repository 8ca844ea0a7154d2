#include "monitor/sheet.h"

#include "core/text.h"

#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

_Atomic(struct av_sheet *) av_own_sheet;

static void *map_privately(void *address, int flags)
{
    return mmap(address, sizeof(struct av_sheet), PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

struct av_sheet *av_sheet_create(void)
{
    const int id = shmget(IPC_PRIVATE, sizeof(struct av_sheet), SHM_NORESERVE | S_IRUSR | S_IWUSR);
    void *memory = id < 0 ? MAP_FAILED : shmat(id, NULL, 0);
    if (memory == MAP_FAILED) {
        av_log(AV_LOG_INFO, "`anyverbs top` won't see this process: no System V segment: %s",
               av_error_format(errno).text);
        memory = map_privately(NULL, 0);
    }
    if (id >= 0)
        (void)shmctl(id, IPC_RMID, NULL);
    if (memory == MAP_FAILED)
        return NULL;
    (void)madvise(memory, sizeof(struct av_sheet), MADV_DONTDUMP);
    return memory;
}

/* In whole words, since their owners go on counting. */
__attribute__((no_sanitize("thread"))) static void copy_as_it_changes(void *to, const void *from,
                                                                      size_t bytes)
{
    typedef uint64_t __attribute__((may_alias)) word;
    for (size_t i = 0; i < bytes / sizeof(word); i++)
        ((word *)to)[i] = ((const volatile word *)from)[i];
}

void av_sheet_disown(struct av_sheet *sheet)
{
    (void)map_privately(sheet, MAP_FIXED);
}

void av_sheet_move(struct av_sheet *sheet, bool is_shared)
{
    struct av_sheet *copy = is_shared ? av_sheet_create() : map_privately(NULL, 0);
    if (!copy || copy == MAP_FAILED)
        return;
    const size_t start = offsetof(struct av_sheet, identity);
    const size_t used = (size_t)((char *)&sheet->flows[sheet->flow_count] - (char *)sheet);
    copy_as_it_changes((char *)copy + start, (const char *)sheet + start, used - start);
    copy->mark = AV_SHEET_MARK;
    if (mremap(copy, sizeof *sheet, sizeof *sheet, MREMAP_MAYMOVE | MREMAP_FIXED, sheet) ==
        MAP_FAILED)
        (void)munmap(copy, sizeof *copy);
}
