#include "core/system.h"
#include "monitor/waiter.h"

#include <sys/eventfd.h>

/* One more than the descriptor, or 0. A bell outlives its thread, and serves the next in the seat.
 */
static _Atomic int bells[AV_MOST_ACCOUNTS];

int av_dozer_bell_fd(struct av_waiter *waiter)
{
    return waiter->seat > 0 ? bells[waiter->seat - 1] - 1 : -1;
}

uint64_t av_dozer_bell_bit(struct av_waiter *waiter)
{
    const int seat = av_waiter_seat(waiter);
    if (seat < 0)
        return 0;
    if (bells[seat] == 0)
        bells[seat] = 1 + eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return bells[seat] ? UINT64_C(1) << seat : 0;
}

AV_ASIDE void av_dozers_ring(uint64_t bits)
{
    const uint64_t one = 1;
    for (; bits != 0; bits &= bits - 1) {
        const int bell = bells[__builtin_ctzll(bits)];
        if (bell)
            syscall(SYS_write, bell - 1, &one, sizeof one);
    }
}

void av_dozers_close_bells(void)
{
    for (size_t seat = 0; seat < AV_MOST_ACCOUNTS; seat++)
        av_close(&(int){atomic_exchange(&bells[seat], 0) - 1});
}
