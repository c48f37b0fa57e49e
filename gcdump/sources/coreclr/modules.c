/* The loaded modules: their list, their paths and where their metadata is. */
#include <limits.h>

#include "eventpipe/base/text.h"
#include "gcdump/sources/coreclr/internal.h"

enum {
    MAX_ASSEMBLIES = 1 << 20,
    /* The assembly list, and each of its blocks. */
    LIST_FIRST_BLOCK = 8,
    BLOCK_CAPACITY = 8,
    BLOCK_ENTRIES = 16,
    /* A block of a map from rows to method tables. */
    MAP_TABLE = 8,
    MAP_COUNT = 16,
    /* The editable form of metadata. */
    FILE_IS_EDITABLE = 16,
    IMPORTER_SIZE = 512,
    TABLE_COUNT = 0x2D,
    SCHEMA_HEAP_SIZES = 6,
    SCHEMA_ROW_COUNTS = 24,
    POOL_FIRST_SEGMENT = 8,
    TABLE_ROW_SIZE = 72,
    WIDE_TYPE_DEF_SIZE = 24,
    /* .NET 8's PEImage starts with its path, as an SString. */
    IMAGE_PATH_8 = 16,
};

static const gcd_segment_layout segment_layout = {.data = 0, .next = 8, .size = 20};

void gcd_clr_visit_modules(gcd_clr *clr, bool (*visit)(void *context, uint64_t module), void *context)
{
    gcd_address_space *space = clr->space;
    uint64_t list = gcd_space_u64(space, clr->domain) + clr->profile.assembly_list;
    uint32_t left = gcd_space_u32(space, list);
    gcd_chain chain = {0};
    for (uint64_t block = list + LIST_FIRST_BLOCK;
         left && left <= MAX_ASSEMBLIES && gcd_chain_goes_on(&chain, block);
         block = gcd_space_u64(space, block)) {
        uint32_t capacity = gcd_space_u32(space, block + BLOCK_CAPACITY);
        for (uint64_t i = 0; i < capacity && left; i++, left--) {
            uint64_t entry;
            if (!gcd_space_read(space, block + BLOCK_ENTRIES + i * 8, &entry, sizeof entry))
                return;
            /* Before .NET 11 an entry is a DomainAssembly, which starts with the assembly. */
            uint64_t assembly = clr->profile.major >= 11 ? entry : gcd_space_u64(space, entry);
            uint64_t module = gcd_space_u64(space, assembly + clr->profile.assembly_module);
            if (module && !visit(context, module))
                return;
        }
    }
}

typedef struct allocator_search {
    gcd_clr *clr;
    bool found_other;
} allocator_search;

/* All that cannot be unloaded shares the core library's allocator. */
static bool compare_allocator(void *context, uint64_t module)
{
    allocator_search *search = context;
    gcd_clr *clr = search->clr;
    search->found_other = gcd_space_u64(clr->space, module + clr->profile.module_allocator) !=
                          clr->core_module->module.loader_allocator;
    return !search->found_other;
}

bool gcd_clr_has_collectible_modules(gcd_clr *clr)
{
    allocator_search search = {.clr = clr};
    gcd_clr_visit_modules(clr, compare_allocator, &search);
    return search.found_other;
}

static uint64_t image_of(gcd_clr *clr, uint64_t module)
{
    uint64_t file = gcd_space_u64(clr->space, module + clr->profile.module_file);
    return gcd_space_u64(clr->space, file + clr->profile.file_image);
}

static uint64_t base_of(gcd_clr *clr, uint64_t module)
{
    if (clr->profile.module_base)
        return gcd_space_u64(clr->space, module + clr->profile.module_base);
    uint64_t layout = gcd_space_u64(clr->space, image_of(clr, module) + clr->profile.image_layout);
    return gcd_space_u64(clr->space, layout + clr->profile.layout_base);
}

static gcd_pool editable_pool(uint64_t address)
{
    return (gcd_pool){.next_segment = address + POOL_FIRST_SEGMENT};
}

static bool read_editable(gcd_clr *clr, uint64_t module, gcd_metadata *metadata)
{
    const gcd_clr_profile *profile = &clr->profile;
    gcd_address_space *space = clr->space;
    uint64_t file = gcd_space_u64(space, module + profile->module_file);
    uint64_t store =
        gcd_space_u64(space, gcd_space_u64(space, file + profile->file_importer) + profile->importer_store);
    uint64_t schema = store + profile->store_schema;
    *metadata = (gcd_metadata){.space = space,
                               .segment = segment_layout,
                               .strings = editable_pool(store + profile->store_strings),
                               .blobs = editable_pool(store + profile->store_blobs)};
    if (!gcd_space_read(space, schema + SCHEMA_ROW_COUNTS, metadata->row_counts,
                        TABLE_COUNT * sizeof(uint32_t)))
        return false;
    for (uint64_t table = 0; table < GCD_TABLES_READ; table++)
        metadata->tables[table] = editable_pool(store + profile->store_tables + table * profile->table_size);
    /* Once any column has had to grow, all are wide. */
    uint64_t type_defs = store + profile->store_tables + (uint64_t)GCD_TYPE_DEF * profile->table_size;
    return metadata->row_counts[0] == 1 &&
           gcd_metadata_lay_out(metadata, gcd_space_u8(space, schema + SCHEMA_HEAP_SIZES),
                                gcd_space_u32(space, type_defs + TABLE_ROW_SIZE) == WIDE_TYPE_DEF_SIZE);
}

/* Before .NET 11 the runtime keeps a serialized copy for debuggers, which it replaces as types are added. */
static bool read_emitted(gcd_clr *clr, uint64_t module, gcd_metadata *metadata)
{
    if (clr->profile.major >= 11)
        return read_editable(clr, module, metadata);
    uint64_t copy = gcd_space_u64(clr->space, module + clr->profile.module_emitted_metadata);
    uint64_t root = clr->profile.major == 8 ? gcd_space_u64(clr->space, copy + 16) : copy + 4;
    return gcd_metadata_of_root(clr->space, root, gcd_space_u32(clr->space, copy), metadata);
}

/* Hot reload edits a copy of an image's metadata. Rows are only added to it, and keep their names. */
static void take_edits(gcd_clr *clr, uint64_t module, gcd_metadata *metadata)
{
    static const gcd_table growing[] = {GCD_TYPE_DEF, GCD_FIELD, GCD_METHOD_DEF};
    uint64_t file = gcd_space_u64(clr->space, module + clr->profile.module_file);
    gcd_metadata edited;
    bool has_more = false;
    if (!gcd_space_u32(clr->space, file + FILE_IS_EDITABLE) || !read_editable(clr, module, &edited))
        return;
    for (size_t i = 0; i < EP_COUNT_OF(growing); i++) {
        if (edited.row_counts[growing[i]] < metadata->row_counts[growing[i]])
            return;
        has_more |= edited.row_counts[growing[i]] > metadata->row_counts[growing[i]];
    }
    if (has_more)
        *metadata = edited;
}

static void read_importer(gcd_clr *clr, uint64_t module, uint8_t importer[IMPORTER_SIZE])
{
    uint64_t file = gcd_space_u64(clr->space, module + clr->profile.module_file);
    (void)gcd_space_read(clr->space, gcd_space_u64(clr->space, file + clr->profile.file_importer), importer,
                         IMPORTER_SIZE);
}

/* The image may have come from a file that a core only names. The runtime's importer has counted the rows of
 * the image that was loaded, at a place that the core library's own counts show. */
static bool is_of_another_build(gcd_clr *clr, uint64_t module, const gcd_metadata *metadata)
{
    const size_t size = TABLE_COUNT * sizeof(uint32_t);
    uint8_t importer[IMPORTER_SIZE];
    if (!clr->core_module || !clr->core_module->metadata ||
        gcd_space_u32(clr->space,
                      gcd_space_u64(clr->space, module + clr->profile.module_file) + FILE_IS_EDITABLE))
        return false;
    read_importer(clr, clr->core_module->module.address, importer);
    const uint8_t *counts = memmem(importer, sizeof importer, clr->core_module->metadata->row_counts, size);
    read_importer(clr, module, importer);
    /* Every image has one row in its first table. */
    return counts && memcmp(counts, metadata->row_counts, sizeof(uint32_t)) == 0 &&
           memcmp(counts, metadata->row_counts, size) != 0;
}

static void find_metadata(gcd_clr *clr, gcd_module_entry *entry)
{
    gcd_metadata found;
    uint64_t base = base_of(clr, entry->module.address);
    entry->is_emitted = base == 0;
    entry->epoch = gcd_space_epoch(clr->space);
    bool ok = base ? gcd_metadata_of_image(clr->space, base, &found)
                   : read_emitted(clr, entry->module.address, &found);
    if (ok && base && is_of_another_build(clr, entry->module.address, &found)) {
        clr->module_of_another_build = &entry->module;
        ok = false;
    }
    if (ok && base)
        take_edits(clr, entry->module.address, &found);
    gcd_metadata *kept = ok ? gcd_clr_keep(clr, 1, sizeof *kept) : NULL;
    if (kept)
        *kept = found;
    entry->metadata = kept;
    entry->enclosing = NULL;
}

static const char *path_of(gcd_clr *clr, const gcd_module_entry *entry)
{
    uint64_t module = entry->module.address;
    uint64_t address =
        gcd_space_u64(clr->space, clr->profile.module_path ? module + clr->profile.module_path
                                                           : image_of(clr, module) + IMAGE_PATH_8);
    uint16_t units[PATH_MAX];
    size_t count = 0;
    while (count < PATH_MAX && (units[count] = gcd_space_u16(clr->space, address + count * 2)))
        count++;
    ep_buffer path = {0};
    if (count && !entry->is_emitted)
        ep_buffer_utf8(&path, (ep_text){.bytes = (const uint8_t *)units, .size = count * 2, .utf16 = true});
    else if (entry->metadata)
        (void)gcd_metadata_text(entry->metadata, GCD_ASSEMBLY, 1, GCD_ASSEMBLY_NAME, &path);
    const char *kept = gcd_clr_keep_text(clr, &path, true);
    return kept ? kept : "";
}

gcd_module_entry *gcd_clr_module_at(gcd_clr *clr, uint64_t address)
{
    gcd_module_entry *entry;
    if (gcd_clr_recall(&clr->modules, address, &entry))
        return entry;
    uint64_t allocator = gcd_space_u64(clr->space, address + clr->profile.module_allocator);
    entry = allocator ? gcd_clr_keep(clr, 1, sizeof *entry) : NULL;
    if (!entry || !gcd_clr_remember(clr, &clr->modules, address, entry))
        return &clr->no_module;
    entry->module = (gcd_clr_module){.address = address, .loader_allocator = allocator};
    find_metadata(clr, entry);
    entry->module.path = path_of(clr, entry);
    return entry;
}

const gcd_metadata *gcd_clr_metadata(gcd_clr *clr, const gcd_clr_module *module)
{
    gcd_module_entry *entry = gcd_entry_of_module(module);
    if (entry->is_emitted && entry->epoch != gcd_space_epoch(clr->space))
        find_metadata(clr, entry);
    return entry->metadata;
}

uint64_t gcd_clr_resolved_row(gcd_clr *clr, const gcd_clr_module *module, gcd_table table, uint32_t row)
{
    uint64_t block = module->address +
                     (table == GCD_TYPE_DEF ? clr->profile.module_type_defs : clr->profile.module_type_refs);
    for (gcd_chain chain = {0}; gcd_chain_goes_on(&chain, block); block = gcd_space_u64(clr->space, block)) {
        uint32_t count = gcd_space_u32(clr->space, block + MAP_COUNT);
        if (row < count)
            return gcd_space_u64(clr->space,
                                 gcd_space_u64(clr->space, block + MAP_TABLE) + (uint64_t)row * 8) &
                   ~(uint64_t)7;
        row -= count;
    }
    return 0;
}
