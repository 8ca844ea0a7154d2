#include "monitor/survey.h"

#include "core/numbers.h"
#include "core/system.h"
#include "monitor/edition.h"
#include "monitor/stopwatch.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>

static void read_identity(const struct av_sheet *sheet, struct av_identity_figures *identity)
{
    *identity = sheet->identity;
    identity->host[sizeof identity->host - 1] = '\0';
    identity->command[sizeof identity->command - 1] = '\0';
    identity->job[sizeof identity->job - 1] = '\0';
    identity->backend[sizeof identity->backend - 1] = '\0';
}

/* By its owner's clock. */
static struct av_times times_of(const struct av_sheet *sheet, pid_t pid)
{
    const av_time offset = sheet->clock_offset;
    return av_times_at(sheet, av_clock() + (offset == 0 || pid == getpid() ? 0 : offset));
}

static void read_period(const struct av_sheet *sheet, struct av_figures *figures)
{
    const struct av_stopwatch period = av_stopwatch_copy(&sheet->period);
    struct av_times now = times_of(sheet, figures->pid);
    figures->knows_run_queue = av_times_ask_kernel(&now, figures->pid);
    const struct av_times total = av_stopwatch_total(&period, &now);
    figures->elapsed = total.elapsed;
    figures->waiting = total.waiting;
    figures->cpu = total.cpu;
    figures->run_queue = total.run_queue;
    for (size_t i = 0; i < AV_MOST_ACCOUNTS; i++)
        figures->mpi_calls += sheet->accounts[i].mpi_calls;
}

static void read_regions(const struct av_sheet *sheet, uint32_t count, struct av_figures *figures)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct av_stopwatch stopwatch = av_stopwatch_copy(&sheet->regions[i].timed);
        const struct av_times now = times_of(sheet, figures->pid);
        const struct av_times total = av_stopwatch_total(&stopwatch, &now);
        struct av_region_figures *region = &figures->regions[figures->region_count++];
        *region = (struct av_region_figures){
            .visits = stopwatch.starts, .elapsed = total.elapsed, .waiting = total.waiting};
        memcpy(region->name, sheet->regions[i].name, sizeof region->name - 1);
    }
}

static uint64_t load(const uint64_t *count)
{
    return __atomic_load_n(count, __ATOMIC_RELAXED);
}

static struct av_volume load_volume(const struct av_volume *volume)
{
    return (struct av_volume){load(&volume->messages), load(&volume->bytes)};
}

static void read_flows(const struct av_sheet *sheet, uint32_t count, struct av_figures *figures)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct av_flow *flow = &sheet->flows[i];
        const struct av_flow_counts *counts = &flow->counts;
        struct av_flow_figures *copy = &figures->flows[figures->flow_count];
        av_edition_read(&flow->edition, &flow->label, &copy->label, sizeof copy->label);
        copy->counts = (struct av_flow_counts){
            .sent_unseen = load_volume(&counts->sent_unseen),
            .received_unseen = load_volume(&counts->received_unseen),
            .sent = load_volume(&counts->sent),
            .received = load_volume(&counts->received),
            .retries = load(&counts->retries),
            .errors = load(&counts->errors),
        };
        figures->flow_count +=
            copy->label.kind >= AV_FLOW_OF_QP && copy->label.kind <= AV_FLOW_OF_OTHERS;
    }
}

int av_survey_read(const struct av_sheet *sheet, pid_t pid, struct av_figures *figures)
{
    const uint32_t stated_regions = sheet->region_count;
    const uint32_t stated_flows = sheet->flow_count;
    const uint32_t timing = sheet->timing;
    const uint32_t regions = AV_MIN(stated_regions, AV_MOST_REGIONS);
    const uint32_t flows = AV_MIN(stated_flows, AV_MOST_FLOWS);
    struct av_figures result = {
        .pid = pid,
        .taken_at = av_calendar_time(),
        .has_exited = sheet->has_exited,
        .timing = timing <= AV_TIMING_MPI ? (enum av_timing)timing : AV_TIMING_NONE,
        .regions = calloc(regions + 1, sizeof *result.regions),
        .flows = calloc(flows + 1, sizeof *result.flows),
    };
    if (!result.regions || !result.flows) {
        av_figures_free(&result);
        return -ENOMEM;
    }
    read_identity(sheet, &result.identity);
    read_period(sheet, &result);
    read_regions(sheet, regions, &result);
    read_flows(sheet, flows, &result);
    *figures = result;
    return 0;
}

/* The highest place in the kernel's table of segments. */
static int last_place(void)
{
    union {
        struct shm_info summary;
        struct shmid_ds any;
    } answer;
    return shmctl(0, SHM_INFO, &answer.any);
}

/* `*pid`, unless it is 0, is the process that is wanted. It becomes 0 for one in a namespace that
 * we can't see into. */
static const struct av_sheet *attach_at(int place, pid_t *pid)
{
    struct shmid_ds segment;
    const int id = shmctl(place, SHM_STAT, &segment);
    if (id < 0 || segment.shm_perm.cuid != geteuid() ||
        segment.shm_segsz != sizeof(struct av_sheet) || (*pid && segment.shm_cpid != *pid))
        return NULL;
    /* Another reader may be keeping it alive. */
    if (segment.shm_cpid && kill(segment.shm_cpid, 0) != 0 && errno == ESRCH)
        return NULL;
    const struct av_sheet *sheet = shmat(id, NULL, SHM_RDONLY);
    if (sheet == MAP_FAILED)
        return NULL;
    if (sheet->mark != AV_SHEET_MARK) {
        av_survey_detach(sheet);
        return NULL;
    }
    *pid = segment.shm_cpid;
    return sheet;
}

/* After an exec, a reader may still hold the sheet of the program before. */
const struct av_sheet *av_survey_attach(pid_t pid)
{
    const struct av_sheet *newest = NULL;
    for (int place = last_place(); pid > 0 && place >= 0; place--) {
        const struct av_sheet *sheet = attach_at(place, &pid);
        if (sheet && newest && sheet->identity.started_at < newest->identity.started_at) {
            av_survey_detach(sheet);
        } else if (sheet) {
            av_survey_detach(newest);
            newest = sheet;
        }
    }
    return newest;
}

void av_survey_detach(const struct av_sheet *sheet)
{
    if (sheet)
        (void)shmdt(sheet);
}

int av_survey_all(struct av_figures **figures, size_t *count)
{
    const int last = last_place();
    if (last < 0)
        return -errno;
    struct av_figures *all = calloc((size_t)last + 1, sizeof *all);
    size_t found = 0;
    int error = all ? 0 : -ENOMEM;
    for (int place = 0; !error && place <= last; place++) {
        pid_t pid = 0;
        const struct av_sheet *sheet = attach_at(place, &pid);
        if (sheet && !sheet->has_exited) {
            error = av_survey_read(sheet, pid, &all[found]);
            found += !error;
        }
        av_survey_detach(sheet);
    }
    if (error) {
        while (found > 0)
            av_figures_free(&all[--found]);
        free(all);
        return error;
    }
    *figures = all;
    *count = found;
    return 0;
}
