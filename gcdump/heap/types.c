#include "gcdump/heap/types.h"

#include <stdlib.h>

#include "eventpipe/base/buffer.h"

/* The seed differs in each run, so that a file cannot choose names that collide. */
static uint64_t hash_text(uint64_t hash, const char *text, uint64_t seed)
{
    for (size_t left = strlen(text) + 1; left > 0;) {
        uint64_t word = 0;
        size_t count = left < sizeof word ? left : sizeof word;
        memcpy(&word, text, count);
        hash = (hash ^ word) * seed;
        hash = (hash ^ hash >> 29) * seed;
        text += count;
        left -= count;
    }
    return hash;
}

/* Types whose hashes are equal take the keys that follow. Leaves *key at the first free one. */
static uint32_t probe(const gcd_type_table *table, const char *name, const char *module, uint64_t *key)
{
    uint64_t seed = (uintptr_t)&probe * 0x9E3779B97F4A7C15U | 1;
    for (*key = hash_text(hash_text(0, name, seed), module, seed);; ++*key) {
        const uint64_t *index = ep_id_map_find(&table->by_hash, *key);
        if (!index)
            return GCD_NO_TYPE;
        const gcd_type *type = &table->types[*index];
        if (strcmp(type->name, name) == 0 && strcmp(type->module, module) == 0)
            return (uint32_t)*index;
    }
}

uint32_t gcd_type_table_find(const gcd_type_table *table, const char *name, const char *module)
{
    uint64_t key;
    return probe(table, name, module ? module : "", &key);
}

uint32_t gcd_type_table_add(gcd_type_table *table, const char *name, const char *module, gcd_type_kind kind)
{
    module = module ? module : "";
    uint64_t key;
    uint32_t index = probe(table, name, module, &key);
    if (index != GCD_NO_TYPE)
        return index;

    gcd_type type = {.name = strdup(name), .module = strdup(module), .kind = kind};
    if (!type.name || !type.module ||
        !ep_array_reserve(&table->types, &table->capacity, (size_t)table->count + 1, sizeof type) ||
        !ep_id_map_add(&table->by_hash, key, table->count)) {
        free(type.name);
        free(type.module);
        return GCD_NO_TYPE;
    }
    table->text_size += strlen(name) + strlen(module);
    table->types[table->count] = type;
    return table->count++;
}

void gcd_type_table_move(gcd_type_table *table, gcd_graph *graph)
{
    graph->types = table->types;
    graph->type_count = table->count;
    ep_id_map_free(&table->by_hash);
    *table = (gcd_type_table){0};
}

bool gcd_type_table_move_to_fields(gcd_type_table *table, gcd_graph *graph)
{
    bool ok = gcd_graph_allocate_field_names(graph, table->count);
    for (uint32_t i = 0; ok && i < table->count; i++) {
        graph->field_names[GCD_FIRST_NAMED_FIELD + i] = table->types[i].name;
        table->types[i].name = NULL;
    }
    gcd_type_table_free(table);
    return ok;
}

void gcd_type_table_free(gcd_type_table *table)
{
    gcd_graph owner = {0};
    gcd_type_table_move(table, &owner);
    gcd_graph_free(&owner);
}
