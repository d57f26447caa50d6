#include "base/table.h"

#include "base/numbers.h"
#include <stdbool.h>
#include <stdlib.h>

struct table_entry {
    table_entry *next;
    uint64_t hash;
    size_t key_bytes;
    _Alignas(8) unsigned char key_then_value[];
};

static uint64_t scramble(uint64_t word, uint64_t place) {
    word ^= (place + 1) * UINT64_C(0x9e3779b97f4a7c15);
    word = (word ^ word >> 32) * UINT64_C(0xbf58476d1ce4e5b9);
    return word ^ word >> 29;
}

/* Every call hashes a problem and a variant, which are mostly zeros. So this is a sum, in which no
 * word waits for the one before and zeros can be skipped. */
uint64_t hash_bytes(uint64_t seed, const void *data, size_t bytes) {
    const unsigned char *start = data;
    uint64_t hash = splitmix64(&seed) + bytes, word = 0;
    size_t at = 0;
    for (; at + sizeof word <= bytes; at += sizeof word) {
        memcpy(&word, start + at, sizeof word);
        if (word != 0)
            hash += scramble(word, at);
    }
    for (; at < bytes; at++)
        hash += scramble(start[at], at);
    return splitmix64(&hash);
}

uint64_t hash_text(uint64_t seed, const char *text) {
    return hash_bytes(seed, text, strlen(text));
}

static size_t value_offset(size_t key_bytes) {
    return (key_bytes + 7) / 8 * 8;
}

static void *value_of(table_entry *entry) {
    return entry->key_then_value + value_offset(entry->key_bytes);
}

void *table_find(const table *map, const void *key, size_t key_bytes) {
    if (map->count == 0)
        return NULL;
    const uint64_t hash = hash_bytes(0, key, key_bytes);
    for (table_entry *entry = map->buckets[hash & (map->bucket_count - 1)]; entry;
         entry = entry->next)
        if (entry->hash == hash && entry->key_bytes == key_bytes &&
            memcmp(entry->key_then_value, key, key_bytes) == 0)
            return value_of(entry);
    return NULL;
}

static void link_entry(table *map, table_entry *entry) {
    table_entry **bucket = &map->buckets[entry->hash & (map->bucket_count - 1)];
    entry->next = *bucket;
    *bucket = entry;
}

static bool grow(table *map) {
    table larger = {.bucket_count = MAX(64, map->bucket_count * 2), .count = map->count};
    larger.buckets = calloc(larger.bucket_count, sizeof(table_entry *));
    if (!larger.buckets)
        return false;
    for (size_t i = 0; i < map->bucket_count; i++)
        for (table_entry *entry = map->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(&larger, entry);
        }
    free(map->buckets);
    *map = larger;
    return true;
}

void *table_insert(table *map, const void *key, size_t key_bytes, const void *value,
                   size_t value_bytes) {
    if (map->count >= map->bucket_count && !grow(map))
        return NULL;
    table_entry *entry = malloc(sizeof *entry + value_offset(key_bytes) + value_bytes);
    if (!entry)
        return NULL;
    entry->hash = hash_bytes(0, key, key_bytes);
    entry->key_bytes = key_bytes;
    memcpy(entry->key_then_value, key, key_bytes);
    link_entry(map, entry);
    map->count++;
    return memcpy(value_of(entry), value, value_bytes);
}

void *table_find_or_insert(table *map, const void *key, size_t key_bytes, const void *value,
                           size_t value_bytes) {
    void *found = table_find(map, key, key_bytes);
    return found ? found : table_insert(map, key, key_bytes, value, value_bytes);
}

void table_clear(table *map, void (*release)(void *value, void *context), void *context) {
    for (size_t i = 0; i < map->bucket_count; i++)
        for (table_entry *entry = map->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            if (release)
                release(value_of(entry), context);
            free(entry);
        }
    free(map->buckets);
    *map = (table){0};
}
