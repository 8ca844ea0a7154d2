#include "core/log.h"
#include "monitor/monitor.h"
#include "monitor/stopwatch.h"
#include "monitor/waiter.h"
#include "pmpi/calls.h"
#include "pmpi/pmpi.h"
#include "trace/recorder.h"

/* No MPI function has more. Those that a caller didn't pass are whatever lies on its stack. */
#define PARAMETERS                                                                          \
    long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, \
        long l, long m, long n
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n

typedef long mpi_function(PARAMETERS);

int av_mpi_invoke(struct av_mpi_call *call)
{
    const long *a = call->arguments;
    call->result = ((mpi_function *)call->function)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7],
                                                    a[8], a[9], a[10], a[11], a[12], a[13]);
    call->left_at = av_fine_clock(&av_own_waiter.clock);
    av_trace_leave(call->left_at);
    return (int)call->result;
}

#if AV_HAS_PMPI

enum role {
    ORDINARY,
    BEGINS_JOB,
    BEGINS_SESSION,
    ENDS_JOB,
};

enum {
    WRAPPERS = 1024
};

static struct target {
    _Atomic(mpi_function *) function;
    _Atomic(const struct av_mpi_form *) form;
    _Atomic struct av_mpi_variant variant;
    _Atomic uint8_t role;
} targets[WRAPPERS];

/* Returns the thread's time in MPI so far. */
static inline av_time begin_timing(struct av_account *account, av_time began)
{
    const av_time before = av_wait_word_read(&account->in_mpi, began);
    av_wait_word_block(&account->in_mpi, before, began);
    return before;
}

static inline void end_timing(struct av_account *account, av_time in_mpi)
{
    av_wait_word_set(&account->in_mpi, in_mpi);
    atomic_store_explicit(&account->mpi_calls,
                          atomic_load_explicit(&account->mpi_calls, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

static long time_call(mpi_function *function, struct av_waiter *waiter, uintptr_t frame, PARAMETERS)
{
    struct av_account *account = waiter->account;
    const av_time began = waiter->mpi_entered_at = av_fine_clock(&waiter->clock);
    const av_time before = begin_timing(account, began);
    waiter->mpi_frame = frame;
    const long result = function(ARGUMENTS);
    waiter->mpi_frame = 0;
    end_timing(account, before + av_time_between(began, av_fine_clock(&waiter->clock)));
    return result;
}

AV_ASIDE static long trace_call(const struct target *target, uintptr_t frame, PARAMETERS)
{
    struct av_waiter *waiter = &av_own_waiter;
    struct av_account *account =
        av_wait_rules.times_mpi && av_waiter_has_account(waiter) ? waiter->account : NULL;
    struct av_mpi_call call = {.arguments = {ARGUMENTS},
                               .form = target->form,
                               .variant = target->variant,
                               .function = (void *)target->function};
    const av_time began = waiter->mpi_entered_at = av_fine_clock(&waiter->clock);
    const av_time before = account ? begin_timing(account, began) : 0;
    av_trace_enter(began);
    waiter->mpi_frame = frame;
    if (call.form)
        call.form->record(&call);
    else
        av_mpi_invoke(&call);
    waiter->mpi_frame = 0;
    if (account)
        end_timing(account, before + av_time_between(began, call.left_at));
    return call.result;
}

static void begin_job(enum role role, mpi_function *function)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    av_monitor_begin_mpi();
    if (role == BEGINS_JOB)
        av_mpi_begin_trace((void *)function);
    else if (av_trace_is_wanted() && !av_trace_records_mpi &&
             !atomic_flag_test_and_set(&has_warned))
        av_warn("--trace records MPI calls only after MPI_Init, and this program opens a session");
}

AV_ASIDE static long call_target(PARAMETERS, const struct target *target)
{
    struct av_waiter *waiter = &av_own_waiter;
    mpi_function *function = target->function;
    /* Not a count of calls: an error handler may leave one by an exception, or by longjmp. */
    const uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    if (frame < waiter->mpi_frame)
        return function(ARGUMENTS);
    const uint8_t role = target->role;
    if (role == ORDINARY && atomic_load_explicit(&av_trace_records_mpi, memory_order_acquire))
        return trace_call(target, frame, ARGUMENTS);
    if (role == ORDINARY)
        return av_wait_rules.times_mpi && av_waiter_has_account(waiter)
                   ? time_call(function, waiter, frame, ARGUMENTS)
                   : function(ARGUMENTS);
    if (role == ENDS_JOB) {
        av_trace_end_mpi();
        av_monitor_end_mpi();
    }
    waiter->mpi_frame = frame;
    const long result = function(ARGUMENTS);
    if (role != ENDS_JOB && (int)result == 0)
        begin_job(role, function);
    waiter->mpi_frame = 0;
    return result;
}

/* The digits are octal. */
/* clang-format off */
#define EIGHT(X, p) X(p##0) X(p##1) X(p##2) X(p##3) X(p##4) X(p##5) X(p##6) X(p##7)
#define SIXTY_FOUR(X, p) EIGHT(X, p##0) EIGHT(X, p##1) EIGHT(X, p##2) EIGHT(X, p##3) \
                         EIGHT(X, p##4) EIGHT(X, p##5) EIGHT(X, p##6) EIGHT(X, p##7)
#define HALF(X, p) SIXTY_FOUR(X, p##0) SIXTY_FOUR(X, p##1) SIXTY_FOUR(X, p##2) SIXTY_FOUR(X, p##3) \
                   SIXTY_FOUR(X, p##4) SIXTY_FOUR(X, p##5) SIXTY_FOUR(X, p##6) SIXTY_FOUR(X, p##7)
#define EACH_PLACE(X) HALF(X, 00) HALF(X, 01)

#define DEFINE_WRAPPER(place) \
    static long wrapper_##place(PARAMETERS) { return call_target(ARGUMENTS, &targets[place]); }
#define NAME_WRAPPER(place) wrapper_##place,

EACH_PLACE(DEFINE_WRAPPER)
static mpi_function *const wrappers[WRAPPERS] = {EACH_PLACE(NAME_WRAPPER)};
/* clang-format on */

static enum role role_of(const char *name)
{
    name += name[0] == 'P';
    if (!strcmp(name, "MPI_Init") || !strcmp(name, "MPI_Init_thread"))
        return BEGINS_JOB;
    if (!strcmp(name, "MPI_Session_init"))
        return BEGINS_SESSION;
    return strcmp(name, "MPI_Finalize") == 0 ? ENDS_JOB : ORDINARY;
}

void *av_pmpi_wrapper_of(const char *name, void *function)
{
    for (size_t place = 0; place < WRAPPERS && function != (void *)wrappers[place]; place++) {
        mpi_function *present = NULL;
        if (atomic_compare_exchange_strong(&targets[place].function, &present,
                                           (mpi_function *)function) ||
            (void *)present == function) {
            struct av_mpi_variant variant;
            targets[place].form = av_mpi_form_of(name, &variant);
            targets[place].variant = variant;
            targets[place].role = (uint8_t)role_of(name);
            return (void *)wrappers[place];
        }
    }
    return function;
}

#endif
