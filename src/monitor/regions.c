#include "monitor/regions.h"

#include "core/lock.h"
#include "monitor/stopwatch.h"
#include "monitor/waiter.h"

#include <errno.h>

/* Only the tallies' lock is taken under this one. */
static struct av_lock lock;
static int count;
static struct {
    char name[AV_NAME_BYTES];
    uint32_t depth;
} regions[AV_MOST_REGIONS];

/* A sheet may be younger than the names: that of a child is. */
static struct av_sheet *sheet_with_names(void)
{
    struct av_sheet *sheet = av_own_sheet;
    for (uint32_t next; sheet && (next = sheet->region_count) < (uint32_t)count;
         sheet->region_count++)
        memcpy(sheet->regions[next].name, regions[next].name, AV_NAME_BYTES);
    return sheet;
}

int av_region_named(const char *name)
{
    if (!name || name[0] == '\0')
        return -EINVAL;
    if (strlen(name) >= AV_NAME_BYTES)
        return -ENAMETOOLONG;
    av_lock(&lock);
    int region = 0;
    while (region < count && strcmp(regions[region].name, name) != 0)
        region++;
    if (region == count && count < AV_MOST_REGIONS)
        memcpy(regions[count++].name, name, strlen(name) + 1);
    (void)sheet_with_names();
    av_unlock(&lock);
    return region < AV_MOST_REGIONS ? region + 1 : -ENOSPC;
}

static void turn(int place, void (*change)(struct av_timed *, const struct av_times *))
{
    struct av_sheet *sheet = sheet_with_names();
    if (sheet) {
        const struct av_times now = av_times_at(sheet, av_fine_clock(&av_own_waiter.clock));
        change(&sheet->regions[place].timed, &now);
    }
}

int av_region_enter(int region)
{
    av_lock(&lock);
    const bool is_valid = region > 0 && region <= count;
    if (is_valid && regions[region - 1].depth++ == 0)
        turn(region - 1, av_stopwatch_start);
    av_unlock(&lock);
    return is_valid ? 0 : -EINVAL;
}

int av_region_leave(int region)
{
    av_lock(&lock);
    const bool is_valid = region > 0 && region <= count && regions[region - 1].depth > 0;
    if (is_valid && --regions[region - 1].depth == 0)
        turn(region - 1, av_stopwatch_stop);
    av_unlock(&lock);
    return is_valid ? 0 : -EINVAL;
}

int64_t av_region_times(int region, struct av_times *times)
{
    av_lock(&lock);
    const struct av_sheet *sheet = sheet_with_names();
    const bool is_valid = sheet && region > 0 && region <= count;
    av_unlock(&lock);
    if (!is_valid)
        return -EINVAL;
    const struct av_stopwatch stopwatch = av_stopwatch_copy(&sheet->regions[region - 1].timed);
    const struct av_times now = av_times_now(sheet);
    *times = av_stopwatch_total(&stopwatch, &now);
    return (int64_t)stopwatch.starts;
}

struct av_lock *av_regions_lock(void)
{
    return &lock;
}

void av_regions_forget(void)
{
    av_lock_reset(&lock);
    for (int i = 0; i < count; i++)
        regions[i].depth = 0;
}
