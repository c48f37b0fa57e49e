#include "gcdump/sources/trace/static_slots.h"

#include <stdlib.h>

#include "eventpipe/base/search.h"
#include "gcdump/sources/trace/columns.h"

static bool add_slot(gcd_static_slots *slots, gcd_slot slot)
{
    if (!ep_array_reserve(&slots->slots, &slots->capacity, slots->count + 1, sizeof slot))
        return false;
    slots->slots[slots->count++] = slot;
    return true;
}

/* Damage is left for the reading of the roots to report. */
static bool add_reported(gcd_static_slots *slots, gcd_catalog *catalog)
{
    for (size_t i = catalog->first; i < catalog->end; i++) {
        if (catalog->entries[i].kind != EP_BULK_STATIC)
            continue;
        ep_codec records = gcd_catalog_open(catalog, &catalog->entries[i]);
        for (uint32_t left = catalog->entries[i].count; left > 0 && ep_codec_ok(&records); left--) {
            ep_static_record variable = {0};
            ep_code_static_record(&records, &variable);
            if (!add_slot(slots, (gcd_slot){.address = variable.root_id, .is_reported = true}))
                return false;
        }
    }
    return true;
}

static bool add_named(gcd_static_slots *slots, const gcd_namer *namer)
{
    size_t count = 0;
    const gcd_static_slot *named =
        namer && namer->list_statics ? namer->list_statics(namer->context, &count) : NULL;
    for (size_t i = 0; named && i < count; i++)
        if (!add_slot(slots, (gcd_slot){.address = named[i].address, .named = &named[i]}))
            return false;
    return true;
}

static int by_address(const void *left, const void *right)
{
    const gcd_slot *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void sort_and_merge(gcd_static_slots *slots)
{
    size_t kept = 1;
    qsort(slots->slots, slots->count, sizeof *slots->slots, by_address);
    for (size_t i = 1; i < slots->count; i++) {
        gcd_slot *last = &slots->slots[kept - 1], *slot = &slots->slots[i];
        if (slot->address != last->address) {
            slots->slots[kept++] = *slot;
        } else {
            last->is_reported |= slot->is_reported;
            last->named = last->named ? last->named : slot->named;
        }
    }
    slots->count = kept;
}

bool gcd_gather_static_slots(gcd_assembly *assembly, ep_error *error)
{
    gcd_static_slots *slots = &assembly->statics;
    const gcd_type_table *types = &assembly->types.table;
    uint64_t array_type_id = 0;
    for (uint32_t i = 0; i < types->count; i++) {
        const char *name = gcd_stock_name(&types->types[i]);
        slots->has_loader_allocators |= strcmp(name, "System.Reflection.LoaderAllocator") == 0;
        if (strcmp(name, "System.Object[]") == 0 && !array_type_id)
            array_type_id = types->types[i].id;
    }
    if (assembly->facts.process.family != GCD_FAMILY_CORECLR ||
        (!slots->has_loader_allocators && !assembly->options.namer))
        return true;
    if (!add_reported(slots, &assembly->catalog) || !add_named(slots, assembly->options.namer))
        return ep_fail_memory(error, "the statics");
    if (slots->count) {
        sort_and_merge(slots);
        slots->array_type_id = array_type_id;
    }
    return true;
}

static size_t first_from(const gcd_static_slots *slots, uint64_t address)
{
    return EP_FIRST_FROM(slots->slots, slots->count, address, address);
}

gcd_slot_array *gcd_note_slot_array(gcd_static_slots *slots, uint64_t address, uint64_t size, bool *failed)
{
    uint32_t number = (uint32_t)slots->array_count + 1;
    size_t first = first_from(slots, address), end = first;
    for (; end < slots->count && slots->slots[end].address - address < size && !slots->slots[end].array;
         end++)
        slots->slots[end].array = number;
    if (end == first)
        return NULL;
    *failed = !ep_array_reserve(&slots->arrays, &slots->array_capacity, number, sizeof *slots->arrays) ||
              !ep_id_map_add(&slots->arrays_by_address, address, number);
    if (*failed)
        return NULL;
    slots->arrays[slots->array_count] = (gcd_slot_array){0};
    return &slots->arrays[slots->array_count++];
}

void gcd_note_handle(gcd_static_slots *slots, uint64_t object)
{
    const uint64_t *number = ep_id_map_find(&slots->arrays_by_address, object);
    if (number)
        slots->arrays[*number - 1].has_handle = true;
}

gcd_slot *gcd_find_slot(const gcd_static_slots *slots, uint64_t address)
{
    size_t index = first_from(slots, address);
    return index < slots->count && slots->slots[index].address == address ? &slots->slots[index] : NULL;
}

bool gcd_slot_is_collectible(const gcd_static_slots *slots, const gcd_slot *slot)
{
    return slots->has_loader_allocators && slot->array && !slots->arrays[slot->array - 1].has_handle;
}

static bool read_references(gcd_assembly *assembly, uint64_t number, ep_error *error)
{
    gcd_static_slots *slots = &assembly->statics;
    const gcd_slot_array *array = &slots->arrays[number - 1];
    uint64_t last = array->first_edge + array->edge_count;
    if (last > assembly->edges.record_count)
        return true;
    gcd_edge_space *space = calloc(1, sizeof *space);
    bool ok = space || ep_fail_memory(error, "the statics");
    for (uint64_t first = array->first_edge; ok && first < last; first += GCD_BATCH_EDGES) {
        uint64_t end = last - first < GCD_BATCH_EDGES ? last : first + GCD_BATCH_EDGES;
        ok = gcd_read_edge_columns(assembly, first, end, &space->room, &space->edges, error);
        for (size_t i = 0; ok && i < space->edges.count; i++)
            ok = ep_id_map_add(&slots->references, number << 32 | space->edges.targets[i], 0) ||
                 ep_fail_memory(error, "the statics");
    }
    free(space);
    return ok;
}

bool gcd_confirm_slot(gcd_assembly *assembly, const gcd_slot *slot, bool *confirmed, ep_error *error)
{
    gcd_static_slots *slots = &assembly->statics;
    gcd_node node;
    *confirmed = false;
    if (!slot->array || gcd_address_index_resolve(&assembly->addresses, &slot->named->object, 1,
                                                  assembly->first_object, &node))
        return true;
    gcd_slot_array *array = &slots->arrays[slot->array - 1];
    if (!array->is_read && !read_references(assembly, slot->array, error))
        return false;
    array->is_read = true;
    *confirmed = ep_id_map_find(&slots->references, (uint64_t)slot->array << 32 | node) != NULL;
    return true;
}

void gcd_static_slots_free(gcd_static_slots *slots)
{
    free(slots->slots);
    free(slots->arrays);
    ep_id_map_free(&slots->arrays_by_address);
    ep_id_map_free(&slots->references);
}
