/* A static's slot is its field's offset from a base. From .NET 9 on each type has its own base, and its own
 * index into each thread's data. .NET 8 has one base for a module and a table of those for its generic and
 * emitted types, and the same again for each thread. */
#include "gcdump/sources/coreclr/fields.h"

#include <stdlib.h>

#include "gcdump/sources/coreclr/internal.h"

enum {
    ARRAY_DATA = 16,
    MAX_STEPS = 1 << 25,

    /* From .NET 9 on. These two lie before a method table's auxiliary data. */
    HAS_STATICS = 0x2,
    BEFORE_STATICS_BASE = 24,
    BEFORE_THREAD_INDEX = 36,
    /* A thread's data. */
    LASTING_COUNT = 0,
    COLLECTIBLE_COUNT = 4,
    LASTING_ARRAY = 8,
    COLLECTIBLE_HANDLES = 16,
    UNUSED_INDEXES = 2,
    INDEX_IS_LASTING = 0,
    INDEX_IS_COLLECTIBLE = 1,

    /* .NET 8. */
    STATICS_KIND_8 = 0x6,
    CLASS_OPTIONAL_FIELDS_8 = 8,
    OPTIONAL_FIELDS_INDEX_8 = 16,
    STATICS_TABLE_8 = 8,
    STATICS_BASE_8 = 32,
    THREAD_MODULE_HANDLE_8 = 16,
};

typedef struct search {
    gcd_clr *clr;
    gcd_static_kinds kinds;
    gcd_clr_thread *threads;
    size_t thread_count;
    gcd_clr_static *found;
    size_t count, capacity;
    uint32_t steps_left;
} search;

static uint64_t word_at(gcd_clr *clr, uint64_t address)
{
    return gcd_space_u64(clr->space, address);
}

/* These give the address where a type's static references start, or 0. */

static uint64_t in_array(uint64_t array)
{
    return array ? array + ARRAY_DATA : 0;
}

/* What a collectible type's loader allocator holds: a tagged address, or an index into its managed array. */
static uint64_t loader_handle_8(gcd_clr *clr, const gcd_clr_type *type, uint64_t handle)
{
    if (handle == 0 || handle & 1)
        return handle ? word_at(clr, handle - 1) : 0;
    uint64_t allocator =
        word_at(clr, word_at(clr, type->loader_module->loader_allocator + clr->profile.allocator_handle));
    const gcd_clr_type *its_type = gcd_clr_type_of_object(clr, allocator);
    const gcd_clr_field *field = its_type ? gcd_clr_field_named(clr, its_type, "m_slots") : NULL;
    uint64_t slots = field ? word_at(clr, allocator + 8 + field->offset) : 0, index = handle / 2 - 1;
    return index < gcd_space_u32(clr->space, slots + 8) ? word_at(clr, slots + ARRAY_DATA + index * 8) : 0;
}

/* The first word of the type's entry in a table, whose address is followed by its length. */
static uint64_t table_entry_8(gcd_clr *clr, const gcd_type_entry *entry, uint64_t table)
{
    uint64_t index;
    if (entry->table.flags & GCD_GENERIC_STATICS_8) {
        index = word_at(clr, gcd_clr_optional_members_8(entry->type.method_table, &entry->table) + 8);
    } else {
        index = gcd_space_u32(clr->space, word_at(clr, entry->class_address + CLASS_OPTIONAL_FIELDS_8) +
                                              OPTIONAL_FIELDS_INDEX_8);
    }
    return index < word_at(clr, table + 8) ? word_at(clr, word_at(clr, word_at(clr, table) + index * 16)) : 0;
}

static bool is_in_table_8(const gcd_type_entry *entry)
{
    return !entry->type.component_size && entry->table.flags & STATICS_KIND_8;
}

static uint64_t statics_8(gcd_clr *clr, const gcd_type_entry *entry)
{
    uint64_t block = word_at(clr, entry->type.loader_module->address + clr->profile.module_statics);
    if (!is_in_table_8(entry))
        return word_at(clr, block + STATICS_BASE_8);
    uint64_t word = table_entry_8(clr, entry, block + STATICS_TABLE_8);
    return entry->type.is_collectible ? in_array(loader_handle_8(clr, &entry->type, word)) : word;
}

static uint64_t thread_statics_8(gcd_clr *clr, const gcd_type_entry *entry, const gcd_clr_thread *thread)
{
    uint64_t modules = thread->address + clr->profile.thread_modules;
    uint64_t index = word_at(clr, entry->type.loader_module->address + clr->profile.module_index);
    uint64_t block = index < word_at(clr, modules + 8) ? word_at(clr, word_at(clr, modules) + index * 8) : 0;
    if (!block)
        return 0;
    uint64_t handle = is_in_table_8(entry) ? table_entry_8(clr, entry, block)
                                           : word_at(clr, block + THREAD_MODULE_HANDLE_8);
    return in_array(entry->type.is_collectible ? loader_handle_8(clr, &entry->type, handle)
                                               : word_at(clr, handle));
}

static uint64_t statics_of(gcd_clr *clr, const gcd_type_entry *entry)
{
    if (clr->profile.major == 8)
        return statics_8(clr, entry);
    if (!(entry->table.more_flags & HAS_STATICS))
        return 0;
    return word_at(clr, entry->table.auxiliary - BEFORE_STATICS_BASE) & ~(uint64_t)1;
}

static uint64_t thread_data(gcd_clr *clr, const gcd_clr_thread *thread)
{
    return clr->profile.thread_local_data ? word_at(clr, thread->address + clr->profile.thread_local_data)
                                          : 0;
}

uint64_t gcd_clr_thread_statics_root(gcd_clr *clr, const gcd_clr_thread *thread)
{
    return word_at(clr, thread_data(clr, thread) + LASTING_ARRAY);
}

static uint64_t thread_statics_of(gcd_clr *clr, const gcd_type_entry *entry, const gcd_clr_thread *thread)
{
    if (clr->profile.major == 8)
        return thread_statics_8(clr, entry, thread);
    uint32_t tagged = gcd_space_u32(clr->space, entry->table.auxiliary - BEFORE_THREAD_INDEX);
    uint64_t data = thread_data(clr, thread), index = tagged & 0xFFFFFF, array = 0;
    if (tagged >> 24 == INDEX_IS_LASTING && index >= UNUSED_INDEXES &&
        index < gcd_space_u32(clr->space, data + LASTING_COUNT))
        array = word_at(clr, word_at(clr, data + LASTING_ARRAY) + ARRAY_DATA + (index - UNUSED_INDEXES) * 8);
    else if (tagged >> 24 == INDEX_IS_COLLECTIBLE &&
             index < gcd_space_u32(clr->space, data + COLLECTIBLE_COUNT))
        array = word_at(clr, word_at(clr, word_at(clr, data + COLLECTIBLE_HANDLES) + index * 8));
    /* These fields' offsets count from the array itself. */
    return array;
}

static bool step(search *search)
{
    return search->steps_left && search->steps_left--;
}

static void add(search *search, const gcd_type_entry *entry, const gcd_field_desc *field, uint64_t base,
                gcd_clr_thread thread)
{
    gcd_clr *clr = search->clr;
    gcd_clr_static found = {.owner = &entry->type, .slot = base + field->offset, .thread = thread};
    found.object = base ? word_at(clr, found.slot) : 0;
    if (!found.object || !gcd_clr_name_field(clr, &entry->type, field->row, &found.name, &found.raw_name))
        return;
    if (ep_array_reserve(&search->found, &search->capacity, search->count + 1, sizeof found))
        search->found[search->count++] = found;
    else
        clr->out_of_memory = true;
}

static void add_type(search *search, gcd_type_entry *entry)
{
    gcd_clr *clr = search->clr;
    bool wants_moving = search->kinds & GCD_MOVING_STATICS, has_thread_statics = false;
    bool wants_plain = entry->type.is_collectible ? wants_moving : search->kinds & GCD_PINNED_STATICS;
    if (!wants_plain && (!wants_moving || entry->lacks_thread_statics))
        return;
    uint32_t own_count, static_count;
    gcd_field_desc field;
    gcd_clr_count_fields(clr, &entry->type, &own_count, &static_count);
    for (uint32_t i = 0;
         i < static_count && step(search) && gcd_clr_read_field(clr, &entry->type, own_count + i, &field);
         i++) {
        if (!field.is_static || field.is_in_image ||
            (field.kind != GCD_CLR_REFERENCE && field.kind != GCD_CLR_STRUCT))
            continue;
        has_thread_statics |= field.is_thread_static;
        if (!field.is_thread_static && wants_plain)
            add(search, entry, &field, statics_of(clr, entry), (gcd_clr_thread){0});
        for (size_t k = 0; field.is_thread_static && wants_moving && k < search->thread_count && step(search);
             k++)
            add(search, entry, &field, thread_statics_of(clr, entry, &search->threads[k]),
                search->threads[k]);
    }
    entry->lacks_thread_statics = !has_thread_statics;
}

bool gcd_clr_add_statics(gcd_clr *clr, gcd_static_kinds kinds, gcd_clr_static **statics, size_t *count,
                         ep_error *error)
{
    search search = {.clr = clr,
                     .kinds = kinds,
                     .found = *statics,
                     .count = *count,
                     .capacity = *count,
                     .steps_left = MAX_STEPS};
    bool ok =
        !(kinds & GCD_MOVING_STATICS) || gcd_clr_threads(clr, &search.threads, &search.thread_count, error);
    if (kinds & GCD_PINNED_STATICS || !clr->listed_epoch)
        gcd_clr_list_types(clr);
    for (size_t i = 0; ok && i < clr->loaded_count && !clr->out_of_memory; i++)
        if (!clr->loaded[i]->is_open)
            add_type(&search, clr->loaded[i]);
    free(search.threads);
    ok = ok && gcd_clr_check(clr, error);
    if (!ok)
        free(search.found);
    *statics = ok ? search.found : NULL;
    *count = ok ? search.count : 0;
    return ok;
}

bool gcd_clr_statics(gcd_clr *clr, gcd_clr_static **statics, size_t *count, ep_error *error)
{
    *statics = NULL;
    *count = 0;
    return gcd_clr_add_statics(clr, GCD_PINNED_STATICS | GCD_MOVING_STATICS, statics, count, error);
}
