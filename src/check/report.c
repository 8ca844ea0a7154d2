#include "check/report.h"

#include "check/lock.h"
#include "check/output.h"
#include "check/places.h"
#include "core/system.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    MOST_PRINTED = 200, /* of each kind */
    TEXT_BYTES = 320,
};

struct finding {
    struct finding *next;
    enum av_mistake mistake;
    struct av_history history;
    char text[TEXT_BYTES];
};

static struct av_check_setting setting;
static _Atomic uint64_t counts[AV_MISTAKES];
static _Atomic unsigned sites[AV_MISTAKES];

static AV_PER_THREAD struct {
    const char *name;
    struct av_trace *trace;
    struct finding *first;
    struct finding *last;
    unsigned found; /* a bit for each kind that this call is to blame for */
    int saved_errno;
} call;

static void read_setting(void)
{
    struct av_reason why;
    /* libanyverbs explains a bad value, and offers no device. */
    (void)av_check_setting_parse(secure_getenv(AV_CHECK_VARIABLE), &setting, &why);
    av_output_choose();
}

const struct av_check_setting *av_checking_begin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_setting);
    return &setting;
}

bool av_is_checked(enum av_mistake mistake)
{
    return setting.is_on && !setting.ignores[mistake];
}

static void begin_call(const char *name, struct av_trace *trace)
{
    call.name = name;
    call.trace = trace;
    call.saved_errno = errno;
}

void av_enter(const char *name)
{
    av_records_lock();
    begin_call(name, NULL);
}

struct av_trace *av_enter_traced(const char *name)
{
    const int saved_errno = errno;
    struct av_trace *trace = av_trace_here();
    errno = saved_errno;
    av_records_lock();
    begin_call(name, trace);
    return trace;
}

bool av_enter_unless_forking(const char *name)
{
    if (!av_records_lock_unless_forking())
        return false;
    begin_call(name, NULL);
    return true;
}

static bool is_first_at(struct av_trace *site, enum av_mistake mistake)
{
    const unsigned bit = 1U << mistake;
    return !(__atomic_fetch_or(&site->reported, bit, __ATOMIC_RELAXED) & bit) &&
           sites[mistake]++ < MOST_PRINTED;
}

void av_report(enum av_mistake mistake, struct av_history history, const char *format, ...)
{
    if (!av_is_checked(mistake))
        return;
    counts[mistake]++;
    if (history.is_to_blame ? !is_first_at(history.trace, mistake) : call.found >> mistake & 1)
        return;
    call.found |= (unsigned)!history.is_to_blame << mistake;
    struct finding *finding = malloc(sizeof *finding);
    if (!finding)
        return;
    *finding = (struct finding){.mistake = mistake, .history = history};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(finding->text, sizeof finding->text, format, arguments);
    va_end(arguments);
    *(call.first ? &call.last->next : &call.first) = finding;
    call.last = finding;
}

static void print(const struct finding *finding, const char *name, const struct av_trace *here,
                  struct av_places *places)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return;
    fprintf(out, "anyverbs: check: %s: %s: %s\n", av_mistake_name(finding->mistake),
            name ? name : "at exit", finding->text);
    if (name)
        av_places_print(places, here, out);
    if (finding->history.trace) {
        fprintf(out, "  %s by:\n", finding->history.deed);
        av_places_print(places, finding->history.trace, out);
    }
    if (fclose(out) == 0)
        av_output_write(text, length);
    free(text);
}

static void print_new(struct finding *finding, const char *name, struct av_trace *here)
{
    const int cancel_state = av_forbid_cancel();
    struct av_places *places = NULL;
    if (!here)
        here = av_trace_here();
    while (finding) {
        if (finding->history.is_to_blame || is_first_at(here, finding->mistake)) {
            places = places ? places : av_places_open();
            print(finding, name, here, places);
        }
        struct finding *next = finding->next;
        free(finding);
        finding = next;
    }
    av_places_close(places);
    av_allow_cancel(cancel_state);
}

void av_leave(void)
{
    const int saved_errno = call.saved_errno;
    struct finding *findings = call.first;
    call.first = NULL;
    call.found = 0;
    av_records_unlock();
    if (findings)
        print_new(findings, call.name, call.trace);
    errno = saved_errno;
}

void av_report_no_memory(void)
{
    static const char text[] = "anyverbs: check: out of memory, so some mistakes will be missed\n";
    static atomic_flag has_said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_said))
        av_output_write(text, sizeof text - 1);
}

static uint64_t total(void)
{
    uint64_t sum = 0;
    for (enum av_mistake mistake = 0; mistake < AV_MISTAKES; mistake++)
        sum += counts[mistake];
    return sum;
}

bool av_must_fail(void)
{
    return total() > 0 && setting.fails;
}

void av_reports_summarise(void)
{
    char text[AV_MISTAKES * 128];
    if (total() == 0)
        return;
    int length = snprintf(text, sizeof text,
                          "anyverbs: check: summary of %.64s (%d):", program_invocation_short_name,
                          getpid());
    const char *separator = "";
    for (enum av_mistake mistake = 0; mistake < AV_MISTAKES; mistake++) {
        if (counts[mistake] == 0)
            continue;
        length += snprintf(text + length, sizeof text - (size_t)length,
                           "%s %s %" PRIu64 " at %u site%s%s", separator, av_mistake_name(mistake),
                           counts[mistake], sites[mistake], sites[mistake] == 1 ? "" : "s",
                           sites[mistake] > MOST_PRINTED ? " (not all shown)" : "");
        separator = ",";
    }
    text[length++] = '\n';
    av_output_write(text, (size_t)length);
}

void av_reports_forget(void)
{
    for (enum av_mistake mistake = 0; mistake < AV_MISTAKES; mistake++) {
        counts[mistake] = 0;
        sites[mistake] = 0;
    }
    av_traces_forget_reports();
}
