/* A hash table from bytes to bytes. It copies both, and does no locking. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include <stddef.h>
#include <stdint.h>

typedef struct table_entry table_entry;

/* All zeros is an empty table. */
typedef struct table {
    table_entry **buckets;
    size_t bucket_count; /* a power of two */
    size_t count;
} table;

uint64_t hash_bytes(uint64_t seed, const void *data, size_t bytes);
uint64_t hash_text(uint64_t seed, const char *text);

/* The stored value, which never moves and is aligned to 8 bytes, or NULL. */
void *table_find(const table *map, const void *key, size_t key_bytes);

/* Stores a value under a key that is absent. Returns the copy, or NULL without memory. */
void *table_insert(table *map, const void *key, size_t key_bytes, const void *value,
                   size_t value_bytes);

/* The stored value, which is `value` only if the key was absent. NULL without memory. */
void *table_find_or_insert(table *map, const void *key, size_t key_bytes, const void *value,
                           size_t value_bytes);

/* Empties the table, first passing each value to `release` if that is given. */
void table_clear(table *map, void (*release)(void *value, void *context), void *context);

#endif
