#include "sched/agent/record.h"

#include "sched/agent/catalog.h"
#include "sched/agent/protocol.h"

#include <string.h>

enum {
    HOME_DIGITS = 6,
    NUMBER_DIGITS = 9,
};

bool is_job_id(const char *text)
{
    return is_word(text, "-.", JOB_ID_SIZE);
}

bool is_later_record(const struct job_record *one, const struct job_record *other)
{
    return one->epoch != other->epoch ? one->epoch > other->epoch : one->serial > other->serial;
}

const char *job_state_name(enum job_state state)
{
    static const char *const names[JOB_STATE_COUNT] = {
        "starting", "running", "suspended", "moving", "done", "cancelled", "checkpointed", "lost",
    };
    return names[state];
}

void put_record(struct field_writer *writer, const struct job_record *record)
{
    put_text(writer, record->id);
    put_text(writer, record->home);
    put_text(writer, record->node);
    put_u32(writer, record->epoch);
    put_u32(writer, record->serial);
    put_u32(writer, record->moves);
    put_u8(writer, (uint8_t)record->state);
    put_u32(writer, record->pid);
    put_u8(writer, record->exit_status);
    put_u64(writer, record->submitted);
    put_text(writer, record->command);
    put_text(writer, record->last_error);
}

void take_record(struct field_reader *reader, struct job_record *record)
{
    take_text_into(reader, record->id, sizeof record->id);
    take_text_into(reader, record->home, sizeof record->home);
    take_text_into(reader, record->node, sizeof record->node);
    record->epoch = take_u32(reader);
    record->serial = take_u32(reader);
    record->moves = take_u32(reader);
    const uint8_t state = take_u8(reader);
    record->state = state < JOB_STATE_COUNT ? state : JOB_LOST;
    record->pid = take_u32(reader);
    record->exit_status = take_u8(reader);
    record->submitted = take_u64(reader);
    take_text_into(reader, record->command, sizeof record->command);
    take_text_into(reader, record->last_error, sizeof record->last_error);
    reader->is_bad |= state >= JOB_STATE_COUNT || !is_job_id(record->id) ||
                      !mesh_is_node(record->home) || !mesh_is_node(record->node);
}

/* In base 32, without the letters that look like digits. Larger numbers sort later. */
static void spell(char *text, size_t digits, uint64_t number)
{
    for (; digits-- > 0; number >>= 5)
        text[digits] = "0123456789abcdefghjkmnpqrstvwxyz"[number & 31];
}

void make_job_id(char id[JOB_ID_SIZE], const char *home, uint64_t number)
{
    const uint64_t digest = digest_of(home, strlen(home));
    spell(id, HOME_DIGITS, digest ^ digest >> 32);
    id[HOME_DIGITS] = '-';
    spell(id + HOME_DIGITS + 1, NUMBER_DIGITS, number);
    id[HOME_DIGITS + 1 + NUMBER_DIGITS] = '\0';
}

bool may_be_home_of(const char *node, const char *id)
{
    char sample[JOB_ID_SIZE];
    make_job_id(sample, node, 0);
    return strncmp(sample, id, HOME_DIGITS + 1) == 0;
}
