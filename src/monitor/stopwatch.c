#include "monitor/stopwatch.h"

#include "core/numbers.h"
#include "core/system.h"
#include "monitor/edition.h"
#include "monitor/run_queue.h"

#include <fcntl.h>
#include <stdlib.h>

struct av_times av_times_at(const struct av_sheet *sheet, av_time now)
{
    const uint32_t count = sheet->account_count;
    const bool is_mpi = sheet->timing == AV_TIMING_MPI;
    struct av_times times = {.elapsed = now};
    for (uint32_t i = 0; i < AV_MIN(count, AV_MOST_ACCOUNTS); i++) {
        const struct av_account *account = &sheet->accounts[i];
        const av_time waited =
            av_wait_word_read(is_mpi ? &account->in_mpi : &account->waited, times.elapsed);
        times.waiting = AV_MAX(times.waiting, waited);
    }
    return times;
}

av_time av_own_clock_offset(void)
{
    char text[256];
    av_read_short_file(AT_FDCWD, "/proc/self/timens_offsets", text, sizeof text);
    char *rest = strstr(text, "monotonic");
    if (!rest)
        return 0;
    const av_time seconds = (av_time)strtoll(rest + strlen("monotonic"), &rest, 10);
    return seconds * AV_SECOND + strtoull(rest, NULL, 10);
}

bool av_times_ask_kernel(struct av_times *times, pid_t pid)
{
    clockid_t clock;
    if (pid <= 0)
        return false;
    if (clock_getcpuclockid(pid, &clock) == 0)
        times->cpu = av_read_clock(clock);
    return av_run_queue_of_process(pid, &times->run_queue);
}

static void publish(struct av_timed *timed, const struct av_stopwatch *stopwatch)
{
    av_edition_write(&timed->edition, &timed->stopwatch, stopwatch, sizeof *stopwatch);
}

void av_stopwatch_start(struct av_timed *timed, const struct av_times *now)
{
    const struct av_stopwatch *old = &timed->stopwatch;
    if (!old->is_running)
        publish(timed, &(struct av_stopwatch){old->closed, *now, old->starts + 1, true});
}

void av_stopwatch_stop(struct av_timed *timed, const struct av_times *now)
{
    const struct av_stopwatch *old = &timed->stopwatch;
    publish(timed,
            &(struct av_stopwatch){.closed = av_stopwatch_total(old, now), .starts = old->starts});
}

void av_stopwatch_clear(struct av_timed *timed)
{
    publish(timed, &(struct av_stopwatch){0});
}

struct av_stopwatch av_stopwatch_copy(const struct av_timed *timed)
{
    struct av_stopwatch copy = {0};
    av_edition_read(&timed->edition, &timed->stopwatch, &copy, sizeof copy);
    return copy;
}

struct av_times av_stopwatch_total(const struct av_stopwatch *stopwatch, const struct av_times *now)
{
    struct av_times total = stopwatch->closed;
    if (stopwatch->is_running) {
        const struct av_times *start = &stopwatch->at_start;
        const av_time elapsed = av_time_between(start->elapsed, now->elapsed);
        const av_time waiting = av_time_between(start->waiting, now->waiting);
        const av_time run_queue = av_time_between(start->run_queue, now->run_queue);
        total.elapsed += elapsed;
        total.waiting += AV_MIN(waiting, elapsed);
        total.run_queue += AV_MIN(run_queue, elapsed);
        total.cpu += av_time_between(start->cpu, now->cpu);
    }
    total.waiting = AV_MIN(total.waiting, total.elapsed);
    return total;
}
