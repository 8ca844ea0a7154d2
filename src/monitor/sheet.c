#include "monitor/sheet.h"

#include "core/text.h"

#include <errno.h>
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

void av_sheet_disown(struct av_sheet *sheet)
{
    (void)map_privately(sheet, MAP_FIXED);
}
