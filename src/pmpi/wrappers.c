#include "monitor/monitor.h"
#include "monitor/stopwatch.h"
#include "monitor/waiter.h"
#include "pmpi/pmpi.h"

#if AV_HAS_PMPI

/* No MPI function has more. Those that a caller didn't pass are whatever lies on its stack. */
#define PARAMETERS                                                                          \
    long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, \
        long l, long m, long n
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n

typedef long mpi_function(PARAMETERS);

enum role {
    ORDINARY,
    BEGINS_JOB,
    ENDS_JOB,
};

enum {
    WRAPPERS = 1024
};

static struct target {
    _Atomic(mpi_function *) function;
    _Atomic uint8_t role;
} targets[WRAPPERS];

static long time_call(mpi_function *function, struct av_waiter *waiter, uintptr_t frame, PARAMETERS)
{
    struct av_account *account = waiter->account;
    const av_time began = waiter->mpi_entered_at = av_fine_clock(&waiter->clock);
    const av_time before = av_wait_word_read(&account->in_mpi, began);
    av_wait_word_block(&account->in_mpi, before, began);
    waiter->mpi_frame = frame;
    const long result = function(ARGUMENTS);
    waiter->mpi_frame = 0;
    av_wait_word_set(&account->in_mpi,
                     before + av_time_between(began, av_fine_clock(&waiter->clock)));
    atomic_store_explicit(&account->mpi_calls,
                          atomic_load_explicit(&account->mpi_calls, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    return result;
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
    if (role == ORDINARY)
        return av_wait_rules.times_mpi && av_waiter_has_account(waiter)
                   ? time_call(function, waiter, frame, ARGUMENTS)
                   : function(ARGUMENTS);
    if (role == ENDS_JOB)
        av_monitor_end_mpi();
    waiter->mpi_frame = frame;
    const long result = function(ARGUMENTS);
    waiter->mpi_frame = 0;
    if (role == BEGINS_JOB && (int)result == 0)
        av_monitor_begin_mpi();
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
    if (!strcmp(name, "MPI_Init") || !strcmp(name, "MPI_Init_thread") ||
        !strcmp(name, "MPI_Session_init"))
        return BEGINS_JOB;
    return strcmp(name, "MPI_Finalize") == 0 ? ENDS_JOB : ORDINARY;
}

void *av_pmpi_wrapper_of(const char *name, void *function)
{
    for (size_t place = 0; place < WRAPPERS && function != (void *)wrappers[place]; place++) {
        mpi_function *present = NULL;
        if (atomic_compare_exchange_strong(&targets[place].function, &present,
                                           (mpi_function *)function) ||
            (void *)present == function) {
            targets[place].role = (uint8_t)role_of(name);
            return (void *)wrappers[place];
        }
    }
    return function;
}

#endif
