/* An intrusive hash table, in which a key may occur many times. Zeroed, it is empty. */
#ifndef AV_CM_TABLE_H
#define AV_CM_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct av_table_entry {
    struct av_table_entry *next;
    uint64_t key;
};

struct av_table {
    struct av_table_entry **buckets; /* NULL: `only_bucket` */
    struct av_table_entry *only_bucket;
    unsigned bits;
    uint32_t count;
};

/* Can't fail: without memory, the table only gets slower. */
void av_table_add(struct av_table *table, struct av_table_entry *entry, uint64_t key);
void av_table_remove(struct av_table *table, struct av_table_entry *entry);

/* The entries with one key, and then NULL. */
struct av_table_entry *av_table_first(struct av_table *table, uint64_t key);
struct av_table_entry *av_table_next(const struct av_table_entry *entry);

/* Every entry, in no order: NULL gives the first, and the last gives NULL. */
struct av_table_entry *av_table_after(struct av_table *table, const struct av_table_entry *entry);

#define AV_TABLE_ALL(entry, table)                                               \
    for (struct av_table_entry * (entry) = av_table_after(table, NULL); (entry); \
         (entry) = av_table_after(table, entry))

#define AV_TABLE_EACH(entry, table, key)                                        \
    for (struct av_table_entry * (entry) = av_table_first(table, key); (entry); \
         (entry) = av_table_next(entry))

#endif
