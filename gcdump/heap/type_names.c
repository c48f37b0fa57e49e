#include "gcdump/heap/type_names.h"

#include <stdlib.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/heap/limits.h"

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
