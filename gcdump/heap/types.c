#include "gcdump/heap/types.h"

#include <stdlib.h>
#include <xxhash.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/heap/limits.h"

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

/* A dump's types with the runtime's ids for them. */

bool gcd_type_names_put(gcd_type_names *names, const gcd_type *type, uint32_t *index, ep_error *error)
{
    gcd_type unbound = *type;
    unbound.id = 0;
    *index = gcd_type_table_put(&names->table, &unbound);
    if (*index == GCD_NO_TYPE)
        return ep_fail_memory(error, "the types");
    if (names->table.count > GCD_MAX_TYPES)
        return ep_fail(error, EP_E_LIMIT, "the dump has more types than the limit of %u", GCD_MAX_TYPES);
    if (names->table.text_size > GCD_MAX_TYPE_TEXT)
        return ep_fail(error, EP_E_LIMIT, "the names of the dump's types pass the limit of %zu MB",
                       GCD_MAX_TYPE_TEXT >> 20);
    return true;
}

bool gcd_type_names_bind(gcd_type_names *names, uint64_t id, uint32_t type, ep_error *error)
{
    size_t count = names->by_id.count;
    if (count >= GCD_MAX_TYPES)
        return ep_fail(error, EP_E_LIMIT, "the dump has more types than the limit of %u", GCD_MAX_TYPES);
    if (!ep_array_reserve(&names->ids, &names->id_capacity, count + 1, sizeof id) ||
        !ep_id_map_add(&names->by_id, id, type))
        return ep_fail_memory(error, "the types");
    names->ids[count] = id;
    if (names->by_id.count == count)
        return true;
    const uint64_t *first = ep_id_map_add(&names->first_ids, type, id);
    if (!first)
        return ep_fail_memory(error, "the types");
    names->table.types[type].id = *first == id ? id : 0;
    return true;
}

const gcd_type *gcd_type_names_find(const gcd_type_names *names, uint64_t id)
{
    const uint64_t *index = ep_id_map_find(&names->by_id, id);
    const gcd_type *type = index ? &names->table.types[*index] : NULL;
    return type && type->kind == GCD_TYPE_OBJECT && !gcd_type_is_unnamed(type) ? type : NULL;
}

bool gcd_type_names_merge(gcd_type_names *names, const gcd_type_names *known, ep_error *error)
{
    for (size_t i = 0; i < known->by_id.count; i++) {
        uint64_t id = known->ids[i];
        uint32_t index;
        const gcd_type *type = gcd_type_names_find(known, id);
        if (type && !ep_id_map_find(&names->by_id, id) &&
            !(gcd_type_names_put(names, type, &index, error) && gcd_type_names_bind(names, id, index, error)))
            return false;
    }
    return true;
}

bool gcd_type_names_fit(const gcd_type_names *names, uint64_t runtime_pid, ep_error *error)
{
    return !names->runtime_pid || !runtime_pid || names->runtime_pid == runtime_pid ||
           ep_fail(error, EP_E_UNSUPPORTED,
                   "it is of process %llu, but the names are of process %llu; type ids hold only within one "
                   "process, so take the names from an earlier dump of the same one",
                   (unsigned long long)runtime_pid, (unsigned long long)names->runtime_pid);
}

void gcd_type_names_free(gcd_type_names *names)
{
    gcd_type_table_free(&names->table);
    ep_id_map_free(&names->by_id);
    ep_id_map_free(&names->first_ids);
    free(names->ids);
    *names = (gcd_type_names){0};
}

static uint32_t peek(ep_text text)
{
    return text.size ? ep_text_next(&text) : 0;
}

static bool is_digit(uint32_t character)
{
    return character >= '0' && character <= '9';
}

/* The "<>" of a compiler's name stays. */
void gcd_spell_type_name(ep_buffer *out, ep_text name)
{
    while (name.size) {
        uint32_t character = ep_text_next(&name);
        if (character == '`' && is_digit(peek(name))) {
            while (is_digit(peek(name)))
                ep_text_next(&name);
        } else if (character == '[' && peek(name) == ']') {
            ep_text_next(&name);
            ep_buffer_string(out, "[]");
        } else {
            ep_buffer_utf8_character(out, character == '[' ? '<' : character == ']' ? '>' : character);
        }
    }
}

bool gcd_type_is_unnamed(const gcd_type *type)
{
    static const char *const prefixes[] = {GCD_UNDESCRIBED_PREFIX, GCD_NAMELESS_PREFIX,
                                           GCD_NAMELESS_ARRAY_PREFIX, GCD_NAME_IN_SYMBOLS_PREFIX};
    for (size_t i = 0; i < EP_COUNT_OF(prefixes); i++)
        if (ep_starts_with(type->name, prefixes[i]))
            return true;
    return false;
}
