#include "gcdump/analysis/compare/notes.h"

#define METHOD_SLOT GCD_VALUES_PER_PATH

static uint64_t key_of(uint32_t type_path, unsigned slot)
{
    return (uint64_t)type_path << 8 | slot;
}

static const char *text_at(const gcd_path_notes *notes, uint32_t type_path, unsigned slot)
{
    const uint64_t *offset = ep_id_map_find(&notes->offsets, key_of(type_path, slot));
    return offset ? (const char *)notes->texts.bytes + *offset : NULL;
}

static bool set_text(gcd_path_notes *notes, uint32_t type_path, unsigned slot, const char *text)
{
    size_t offset = notes->texts.size;
    ep_buffer_put(&notes->texts, text, strlen(text) + 1);
    return !notes->texts.failed && ep_id_map_add(&notes->offsets, key_of(type_path, slot), offset);
}

static bool add_value(gcd_path_notes *notes, uint32_t type_path, const char *value)
{
    for (unsigned slot = 0; slot < GCD_VALUES_PER_PATH; slot++) {
        const char *known = text_at(notes, type_path, slot);
        if (!known)
            return set_text(notes, type_path, slot, value);
        if (strcmp(known, value) == 0)
            break;
    }
    return true;
}

/* Boyer and Moore's vote, which finds a majority if there is one. A column has each text at one offset. */
static bool take_methods(const gcd_text_column *column, const uint32_t *node_type_paths,
                         gcd_path_notes *notes)
{
    ep_id_map votes = {0}; /* By type path: the lead, and in the low half the leader's offset. */
    const uint64_t one = UINT64_C(1) << 32;
    bool ok = true;
    for (size_t i = 0; ok && i < column->count; i++) {
        const gcd_text_entry *entry = &column->entries[i];
        uint64_t *vote = ep_id_map_add(&votes, node_type_paths[entry->node], 0);
        if ((ok = vote != NULL))
            *vote = *vote < one                        ? one | entry->offset
                    : (uint32_t)*vote == entry->offset ? *vote + one
                                                       : *vote - one;
    }
    for (size_t i = 0; ok && i < votes.capacity; i++)
        if (votes.slots[i].used && votes.slots[i].value >= one)
            ok = set_text(notes, (uint32_t)votes.slots[i].key, METHOD_SLOT,
                          (const char *)column->texts.bytes + (uint32_t)votes.slots[i].value);
    ep_id_map_free(&votes);
    return ok;
}

bool gcd_path_notes_take(const gcd_graph *graph, const uint32_t *node_type_paths, gcd_path_notes *notes)
{
    const gcd_text_column *values = gcd_find_text_column(&graph->columns, GCD_COLUMN_VALUE);
    const gcd_text_column *methods = gcd_find_text_column(&graph->columns, GCD_COLUMN_METHOD);
    for (size_t i = 0; values && i < values->count; i++)
        if (!add_value(notes, node_type_paths[values->entries[i].node],
                       (const char *)values->texts.bytes + values->entries[i].offset))
            return false;
    return !methods || take_methods(methods, node_type_paths, notes);
}

const char *gcd_path_value(const gcd_path_notes *notes, uint32_t type_path, unsigned index)
{
    return index < GCD_VALUES_PER_PATH ? text_at(notes, type_path, index) : NULL;
}

const char *gcd_path_method(const gcd_path_notes *notes, uint32_t type_path)
{
    return text_at(notes, type_path, METHOD_SLOT);
}

void gcd_path_notes_free(gcd_path_notes *notes)
{
    ep_id_map_free(&notes->offsets);
    ep_buffer_free(&notes->texts);
}
