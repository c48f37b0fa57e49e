#include "gcdump/heap/types.h"

#include <stdlib.h>
#include <xxhash.h>

#include "eventpipe/base/buffer.h"

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static uint64_t hash_text(uint64_t seed, const char *text)
{
    return text && *text ? XXH3_64bits_withSeed(text, strlen(text), seed) : seed;
}

static bool same_text(const char *one, const char *other)
{
    return strcmp(or_empty(one), or_empty(other)) == 0;
}

static bool same_type(const gcd_type *one, const gcd_type *other)
{
    return one->token == other->token && one->root == other->root && same_text(one->name, other->name) &&
           same_text(one->module, other->module) && same_text(gcd_stock_name(one), gcd_stock_name(other));
}

/* Types whose hashes are equal take the keys that follow. Leaves *key at the first free one. The seed differs
 * in each run, so that a file cannot choose names that collide. */
static uint32_t probe(const gcd_type_table *table, const gcd_type *type, uint64_t *key)
{
    uint64_t seed = (uintptr_t)&probe + ((uint64_t)type->root << 32 | type->token);
    seed = hash_text(seed, same_text(type->name, gcd_stock_name(type)) ? NULL : type->stock_name);
    for (*key = hash_text(hash_text(seed, type->name), type->module);; ++*key) {
        const uint64_t *index = ep_id_map_find(&table->by_hash, *key);
        if (!index || same_type(&table->types[*index], type))
            return index ? (uint32_t)*index : GCD_NO_TYPE;
    }
}

uint32_t gcd_type_table_put(gcd_type_table *table, const gcd_type *type)
{
    uint64_t key;
    uint32_t index = probe(table, type, &key);
    if (index != GCD_NO_TYPE) {
        table->types[index].traits |= type->traits;
        return index;
    }
    gcd_type copy;
    if (!gcd_type_copy(&copy, type))
        return GCD_NO_TYPE;
    if (!ep_array_reserve(&table->types, &table->capacity, (size_t)table->count + 1, sizeof copy) ||
        !ep_id_map_add(&table->by_hash, key, table->count)) {
        gcd_type_free(&copy);
        return GCD_NO_TYPE;
    }
    table->text_size += strlen(copy.name) + strlen(copy.module) + strlen(or_empty(copy.stock_name));
    table->types[table->count] = copy;
    return table->count++;
}

uint32_t gcd_type_table_add(gcd_type_table *table, const char *name, const char *module, gcd_type_kind kind)
{
    return gcd_type_table_put(table,
                              &(gcd_type){.name = (char *)name, .module = (char *)module, .kind = kind});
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
