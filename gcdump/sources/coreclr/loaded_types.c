/* Every loaded type, from two tables of each module: its definitions by row, and the hash table of the
 * instantiations and arrays that it is the loader of. A live process may be changing them, so a type is
 * listed only if its method table is valid. */
#include "gcdump/sources/coreclr/internal.h"

enum {
    /* For one listing, however the tables are linked. */
    MAX_STEPS = 1 << 24,
    HASH_BUCKETS = 16,
    BUCKETS_NEWER = 8, /* While the table grows, some entries are in this array already. */
    BUCKETS_FIRST = 24,
    ENTRY_NEXT = 8,
};

typedef struct listing {
    gcd_clr *clr;
    uint32_t steps_left;
    ep_id_map modules;
} listing;

static uint64_t definition_key(const gcd_type_entry *entry)
{
    return entry->type.module->address << 16 ^ entry->type.row;
}

static bool step(listing *listing)
{
    return listing->steps_left && listing->steps_left-- && !listing->clr->out_of_memory;
}

static void add(gcd_clr *clr, uint64_t method_table)
{
    gcd_type_entry *entry = gcd_entry_of_type(gcd_clr_type_at(clr, method_table));
    if (!entry || entry->is_listed)
        return;
    if (!ep_array_reserve(&clr->loaded, &clr->loaded_capacity, clr->loaded_count + 1,
                          sizeof(gcd_type_entry *))) {
        clr->out_of_memory = true;
        return;
    }
    entry->is_listed = true;
    clr->loaded[clr->loaded_count++] = entry;
    if (entry->argument_count && !entry->is_open) {
        (void)gcd_clr_recall(&clr->alike, definition_key(entry), &entry->next_alike);
        (void)gcd_clr_remember(clr, &clr->alike, definition_key(entry), entry);
    }
}

static void add_instantiations(listing *listing, uint64_t module)
{
    gcd_address_space *space = listing->clr->space;
    uint64_t table = gcd_space_u64(space, module + listing->clr->profile.module_instantiations);
    uint64_t buckets = gcd_space_u64(space, table + HASH_BUCKETS);
    for (gcd_chain arrays = {0}; gcd_chain_goes_on(&arrays, buckets);
         buckets = gcd_space_u64(space, buckets + BUCKETS_NEWER)) {
        uint64_t count = gcd_space_u64(space, buckets), entry;
        for (uint64_t i = 0;
             i < count && step(listing) && gcd_space_read(space, buckets + BUCKETS_FIRST + i * 8, &entry, 8);
             i++)
            for (gcd_chain chain = {0}; !(entry & 1) && gcd_chain_goes_on(&chain, entry) && step(listing);
                 entry = gcd_space_u64(space, entry + ENTRY_NEXT))
                add(listing->clr, gcd_space_u64(space, entry) & ~(uint64_t)1);
    }
}

static bool add_module(void *context, uint64_t address)
{
    listing *listing = context;
    gcd_clr *clr = listing->clr;
    if (ep_id_map_find(&listing->modules, address) ||
        !gcd_clr_remember(clr, &listing->modules, address, NULL))
        return step(listing);
    const gcd_clr_module *module = &gcd_clr_module_at(clr, address)->module;
    const gcd_metadata *metadata = gcd_clr_metadata(clr, module);
    for (uint32_t row = 1; metadata && row <= metadata->row_counts[GCD_TYPE_DEF] && step(listing); row++) {
        uint64_t method_table = gcd_clr_resolved_row(clr, module, GCD_TYPE_DEF, row);
        if (method_table)
            add(clr, method_table);
    }
    add_instantiations(listing, address);
    return step(listing);
}

void gcd_clr_list_types(gcd_clr *clr)
{
    if (clr->listed_epoch == gcd_space_epoch(clr->space) + 1)
        return;
    clr->listed_epoch = gcd_space_epoch(clr->space) + 1;
    listing listing = {.clr = clr, .steps_left = MAX_STEPS};
    gcd_clr_visit_modules(clr, add_module, &listing);
    ep_id_map_free(&listing.modules);
}

const gcd_type_entry *gcd_clr_instantiations(gcd_clr *clr, const gcd_clr_type *definition)
{
    const gcd_type_entry *first;
    gcd_clr_list_types(clr);
    (void)gcd_clr_recall(&clr->alike, definition_key(gcd_entry_of_type(definition)), &first);
    return first;
}

const gcd_clr_type *gcd_clr_only_definition(gcd_clr *clr, uint64_t hash)
{
    gcd_clr_list_types(clr);
    for (; clr->homonyms_indexed < clr->loaded_count; clr->homonyms_indexed++) {
        const gcd_type_entry *entry = clr->loaded[clr->homonyms_indexed];
        if (entry->type.row == 0 || (entry->argument_count && !entry->is_open))
            continue;
        uint64_t its_hash = gcd_clr_definition_hash(clr, &entry->type);
        (void)gcd_clr_remember(clr, &clr->homonyms, its_hash,
                               ep_id_map_find(&clr->homonyms, its_hash) ? NULL : entry);
    }
    const gcd_clr_type *only;
    return hash && gcd_clr_recall(&clr->homonyms, hash, &only) ? only : NULL;
}
