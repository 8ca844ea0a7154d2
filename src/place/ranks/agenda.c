#include "place/ranks/agenda.h"

static void put(struct agenda *agenda, uint32_t place, struct appointment appointment)
{
    agenda->heap[place] = appointment;
    agenda->places[appointment.id] = place + 1;
}

static void settle(struct agenda *agenda, uint32_t place, struct appointment appointment)
{
    const struct appointment *heap = agenda->heap;
    for (; place > 0 && appointment.due < heap[(place - 1) / 2].due; place = (place - 1) / 2)
        put(agenda, place, heap[(place - 1) / 2]);
    for (uint32_t child; (child = 2 * place + 1) < agenda->count; place = child) {
        child += heap[child + (child + 1 < agenda->count)].due < heap[child].due;
        if (heap[child].due >= appointment.due)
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
