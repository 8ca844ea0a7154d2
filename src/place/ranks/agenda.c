#include "place/ranks/agenda.h"

#include <stdbool.h>

static bool precedes(const struct appointment *a, const struct appointment *b)
{
    return a->due < b->due || (a->due == b->due && a->id < b->id);
}

static void put(struct agenda *agenda, uint32_t place, struct appointment appointment)
{
    agenda->heap[place] = appointment;
    agenda->places[appointment.id] = place + 1;
}

static void settle(struct agenda *agenda, uint32_t place, struct appointment appointment)
{
    const struct appointment *heap = agenda->heap;
    for (; place > 0 && precedes(&appointment, &heap[(place - 1) / 2]); place = (place - 1) / 2)
        put(agenda, place, heap[(place - 1) / 2]);
    for (uint32_t child; (child = 2 * place + 1) < agenda->count; place = child) {
        child += child + 1 < agenda->count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &appointment))
            break;
        put(agenda, place, heap[child]);
    }
    put(agenda, place, appointment);
}

void agenda_set(struct agenda *agenda, uint32_t id, double due)
{
    const uint32_t place = agenda->places[id] > 0 ? agenda->places[id] - 1 : agenda->count++;
    settle(agenda, place, (struct appointment){due, id});
}

void agenda_remove(struct agenda *agenda, uint32_t id)
{
    const uint32_t place = agenda->places[id];
    agenda->places[id] = 0;
    if (place > 0 && place <= --agenda->count)
        settle(agenda, place - 1, agenda->heap[agenda->count]);
}
