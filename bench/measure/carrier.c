#include "measure/carrier.h"

#include "control/channel.h"

#define LOOK_INTERVAL (100 * MICROSECOND)

bool look_at_channel(const struct worker *worker, struct spin *spin)
{
    const uint64_t time = now();
    if (time < spin->next_look)
        return true;
    const bool is_long = spin->next_look != 0;
    spin->next_look = time + LOOK_INTERVAL;
    if (!is_long || !has_message(worker->channel))
        return true;
    if (!is_leader(worker))
        return false;
    receive_number(worker->channel, 0);
    fail_case("the peer spoke out of turn");
}
