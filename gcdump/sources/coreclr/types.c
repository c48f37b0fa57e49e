/* A method table is taken as valid when its class points back at it, or at its canonical form. */
#include "gcdump/heap/type.h"
#include "gcdump/sources/coreclr/internal.h"

#define HAS_COMPONENT_SIZE 0x80000000U

enum {
    HAS_REFERENCES = 0x01000000,
    HAS_FINALIZER = 0x00100000,
    CATEGORY = 0xC0000,
    VALUE_TYPE = 0x40000,
    ARRAY = 0x80000,
    INTERFACE = 0xC0000,
    VECTOR = 0x20000,
    GENERICS = 0x30, /* Both bits are set in a definition. */
    CLASS_METHOD_TABLE = 16,
    AUXILIARY_LOADER_MODULE = 8,
    MAX_RUNS = 1 << 20,
    MAX_RANK = 32,
    /* .NET 8's second flags: the low bits say which optional words a method table has. */
    HAS_OTHER_MODULE_8 = 0x10,
    OPTIONAL_WORDS_8 = 0x1F,
    MAX_ROW = 0xFFFFFF,
    ROW_ELSEWHERE_8 = 0xFFFF,
};

static gcd_type_entry *entry_at(gcd_clr *clr, uint64_t address, unsigned depth);

static bool read_table(gcd_clr *clr, uint64_t address, gcd_method_table *table)
{
    *table = (gcd_method_table){0};
    /* The last words are absent from some method tables, which may then end a mapping. */
    return address % 8 == 0 &&
           (gcd_space_read(clr->space, address, table, sizeof *table) ||
            gcd_space_read(clr->space, address, table, offsetof(gcd_method_table, dictionaries)));
}

/* The first two optional words are at 48 and 56, and the rest follow the vtable's pointers. */
static uint64_t optional_word_8(uint64_t address, const gcd_method_table *table, unsigned index)
{
    return index < 2 ? address + 48 + (uint64_t)index * 8
                     : address + 64 + ((table->virtual_count + 7ULL) / 8 + index - 2) * 8;
}

uint64_t gcd_clr_optional_members_8(uint64_t address, const gcd_method_table *table)
{
    unsigned used = (unsigned)__builtin_popcount(table->more_flags & OPTIONAL_WORDS_8);
    return optional_word_8(address, table, used < 2 ? 2 : used);
}

static uint64_t defining_module(gcd_clr *clr, uint64_t canonical, const gcd_method_table *table)
{
    if (clr->profile.major > 8 || !(table->more_flags & HAS_OTHER_MODULE_8))
        return table->module;
    unsigned index = (unsigned)__builtin_popcount(table->more_flags & (HAS_OTHER_MODULE_8 - 1));
    return gcd_space_u64(clr->space, optional_word_8(canonical, table, index));
}

/* .NET 8 has 16 bits for the row. A larger one is the last of a method table's optional members, which come
 * after its optional words: those for generic statics and for interfaces are before it. */
static uint32_t row_of(gcd_clr *clr, uint64_t address, const gcd_method_table *table)
{
    uint32_t row = table->more_flags >> clr->profile.type_row_shift;
    if (clr->profile.major > 8 || row != ROW_ELSEWHERE_8)
        return row;
    uint64_t member = gcd_clr_optional_members_8(address, table) +
                      (table->flags & GCD_GENERIC_STATICS_8 ? 16 : 0) + (table->interface_count ? 8 : 0);
    return gcd_space_u32(clr->space, member) & MAX_ROW;
}

/* The GC's description lies before the method table: a count, then the series at falling addresses. */
static bool read_series(gcd_clr *clr, const gcd_clr_type *type, gcd_clr_run *runs, uint32_t count)
{
    uint64_t size = (uint64_t)type->base_size + type->component_size;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t series[2];
        if (!gcd_space_read(clr->space, type->method_table - 24 - 16 * i, series, sizeof series))
            return false;
        uint64_t length = series[0] + size, offset = series[1];
        if (offset > size || length > size - offset)
            return false;
        runs[i] = (gcd_clr_run){.offset = (uint32_t)offset, .count = (uint32_t)(length / 8)};
    }
    return true;
}

/* An array of structs has a first offset, then pairs of a count of references and of bytes to skip. */
static bool read_pattern(gcd_clr *clr, const gcd_clr_type *type, gcd_clr_run *runs, uint32_t count)
{
    uint64_t first = gcd_space_u64(clr->space, type->method_table - 16), offset = first;
    uint64_t end = (uint64_t)type->base_size - 8 + type->component_size;
    for (uint64_t i = 0; i < count; i++) {
        uint32_t item[2];
        if (!gcd_space_read(clr->space, type->method_table - 24 - 8 * i, item, sizeof item) || offset > end ||
            item[0] > (end - offset) / 8)
            return false;
        runs[i] = (gcd_clr_run){.offset = (uint32_t)offset, .count = item[0]};
        offset += (uint64_t)item[0] * 8 + item[1];
    }
    return offset - first == type->component_size;
}

static bool are_runs_inside(const gcd_clr_type *type)
{
    uint64_t start = type->rank ? type->base_size - 8 : 8;
    uint64_t end = (uint64_t)type->base_size - 8 + type->component_size, total = 0;
    for (const gcd_clr_run *run = type->runs; run < type->runs + type->run_count; run++) {
        total += (uint64_t)run->count * 8;
        if (run->offset < start || run->offset % 8 || run->offset + (uint64_t)run->count * 8 > end)
            return false;
    }
    return total <= end - start;
}

static bool read_runs(gcd_clr *clr, gcd_clr_type *type)
{
    uint64_t word = gcd_space_u64(clr->space, type->method_table - 8);
    bool repeats = word >> 63;
    uint64_t count = repeats ? -word : word;
    if (count == 0 || count > MAX_RUNS || count > ((uint64_t)type->base_size + type->component_size) / 8 ||
        (type->component_size && !type->rank) || (repeats && !type->rank))
        return false;
    gcd_clr_run *runs = gcd_clr_keep(clr, count, sizeof *runs);
    type->runs = runs;
    type->run_count = (uint32_t)count;
    return runs && (repeats ? read_pattern : read_series)(clr, type, runs, type->run_count) &&
           are_runs_inside(type);
}

static bool describe_array(gcd_clr *clr, gcd_type_entry *entry, unsigned depth)
{
    gcd_clr_type *type = &entry->type;
    if (type->base_size < 24 || type->component_size == 0)
        return false;
    type->rank = entry->table.flags & VECTOR ? 1 : (type->base_size - 24) / 8;
    type->element = entry->table.dictionaries;
    const gcd_type_entry *element = entry_at(clr, type->element, depth + 1);
    type->module = element ? element->type.module : type->loader_module;
    return type->rank >= 1 && type->rank <= MAX_RANK;
}

static bool has_core_parent(gcd_clr *clr, const gcd_type_entry *entry, uint32_t row)
{
    gcd_method_table parent;
    return clr->core_module && read_table(clr, entry->table.parent, &parent) &&
           row_of(clr, entry->table.parent, &parent) == row &&
           parent.module == clr->core_module->module.address && !(parent.flags & GENERICS);
}

static void describe_class(gcd_clr *clr, gcd_type_entry *entry)
{
    gcd_clr_type *type = &entry->type;
    uint32_t flags = entry->table.flags;
    type->row = row_of(clr, type->method_table, &entry->table);
    type->is_string = type->component_size == 2;
    type->is_interface = (flags & CATEGORY) == INTERFACE;
    type->is_value_type = (flags & CATEGORY) == VALUE_TYPE;
    type->is_enum = type->is_value_type && has_core_parent(clr, entry, clr->enum_row);
    type->is_delegate = !type->is_value_type && has_core_parent(clr, entry, clr->delegate_row);
    if (type->is_value_type)
        type->kind = gcd_space_u8(clr->space, entry->class_address + clr->profile.class_kind);
    if (type->component_size || !(flags & GENERICS))
        return;
    /* The type's own arguments start its last dictionary; the earlier ones are its parents'. */
    uint64_t dictionaries = entry->table.dictionaries;
    uint64_t last = gcd_space_u16(clr->space, dictionaries - 4) - (uint64_t)1;
    entry->is_open = (flags & GENERICS) == GENERICS;
    entry->argument_count = gcd_space_u16(clr->space, dictionaries - 2);
    entry->arguments = gcd_space_u64(clr->space, dictionaries + last * 8);
}

/* .NET 11 makes a type for each layout of an async method's saved state. They have no metadata, and share one
 * class. The core library's own subclasses of Continuation are ordinary types. */
static bool is_made_for_async(gcd_clr *clr, const gcd_type_entry *entry)
{
    uint64_t owner = gcd_space_u64(clr->space, entry->class_address + CLASS_METHOD_TABLE);
    gcd_method_table first;
    return clr->profile.major >= 11 && row_of(clr, entry->type.method_table, &entry->table) == 0 &&
           read_table(clr, owner, &first) && first.parent == entry->table.parent &&
           first.class_or_canonical == entry->class_address && first.module == entry->table.module &&
           has_core_parent(clr, entry, clr->continuation_row);
}

static bool describe(gcd_clr *clr, uint64_t address, gcd_type_entry *entry, unsigned depth)
{
    const gcd_method_table *table = &entry->table;
    gcd_clr_type *type = &entry->type;
    if (!read_table(clr, address, &entry->table))
        return false;
    *type = (gcd_clr_type){.method_table = address,
                           .base_size = table->base_size,
                           .component_size = table->flags & HAS_COMPONENT_SIZE ? table->flags & 0xFFFF : 0,
                           .parent = table->parent,
                           .kind = GCD_CLR_REFERENCE,
                           .is_free = address == clr->runtime.free_type,
                           .module = &clr->no_module.module,
                           .loader_module = &clr->no_module.module};
    if (type->is_free)
        return true;

    uint64_t canonical = table->class_or_canonical & 1 ? table->class_or_canonical - 1 : address;
    gcd_method_table shared;
    if (!read_table(clr, canonical, &shared) || shared.class_or_canonical & 1)
        return false;
    entry->class_address = shared.class_or_canonical;
    type->is_continuation = is_made_for_async(clr, entry);
    if (gcd_space_u64(clr->space, entry->class_address + CLASS_METHOD_TABLE) != canonical &&
        !type->is_continuation)
        return false;

    uint64_t loader = clr->profile.major == 8
                          ? table->module
                          : gcd_space_u64(clr->space, table->auxiliary + AUXILIARY_LOADER_MODULE);
    type->loader_module = &gcd_clr_module_at(clr, loader)->module;
    if (type->loader_module == &clr->no_module.module)
        return false;
    type->is_finalizable = table->flags & HAS_FINALIZER;
    type->is_collectible = table->flags & clr->profile.collectible_flag;
    if ((table->flags & CATEGORY) == ARRAY) {
        if (!describe_array(clr, entry, depth))
            return false;
    } else {
        type->module = &gcd_clr_module_at(clr, defining_module(clr, canonical, &shared))->module;
        describe_class(clr, entry);
    }
    /* The runtime does not describe the references of a type that can have no instances. */
    return !(table->flags & HAS_REFERENCES) || entry->is_open ||
           (type->base_size >= 24 && read_runs(clr, type));
}

static gcd_type_entry *entry_at(gcd_clr *clr, uint64_t address, unsigned depth)
{
    gcd_type_entry *entry, found = {0};
    if (gcd_clr_recall(&clr->types, address, &entry))
        return entry;
    if (depth > GCD_CLR_MAX_DEPTH || !describe(clr, address, &found, depth))
        return NULL;
    if (gcd_clr_recall(&clr->types, address, &entry)) /* An array that is its own element. */
        return entry;
    found.type.index = (uint32_t)clr->types.count;
    entry = gcd_clr_keep(clr, 1, sizeof *entry);
    if (!entry || !gcd_clr_remember(clr, &clr->types, address, entry))
        return NULL;
    *entry = found;
    return entry;
}

const gcd_clr_type *gcd_clr_type_at(gcd_clr *clr, uint64_t method_table)
{
    const uint64_t *known = ep_id_map_find(&clr->types, method_table);
    return known ? (const gcd_clr_type *)(uintptr_t)*known
                 : (const gcd_clr_type *)entry_at(clr, method_table, 0);
}

const gcd_clr_type *gcd_clr_type_of_object(gcd_clr *clr, uint64_t address)
{
    return gcd_clr_type_at(clr, gcd_space_u64(clr->space, address) & ~(uint64_t)7);
}

uint32_t gcd_clr_traits(const gcd_clr_type *type)
{
    return GCD_TRAIT_SHAPE_STATED | (type->rank ? GCD_TRAIT_ARRAY : 0U) |
           (type->is_string ? GCD_TRAIT_STRING : 0U) | (type->is_delegate ? GCD_TRAIT_DELEGATE : 0U) |
           (type->is_finalizable ? GCD_TRAIT_FINALIZABLE : 0U) |
           (type->is_collectible ? GCD_TRAIT_COLLECTIBLE : 0U);
}

const gcd_clr_type *gcd_clr_type_argument(gcd_clr *clr, const gcd_clr_type *type, uint32_t index)
{
    const gcd_type_entry *entry = gcd_entry_of_type(type);
    if (index >= entry->argument_count)
        return NULL;
    return gcd_clr_type_at(clr, gcd_space_u64(clr->space, entry->arguments + (uint64_t)index * 8));
}

const gcd_clr_type *gcd_clr_core_type(gcd_clr *clr, const char *name)
{
    uint32_t row = gcd_clr_core_row(clr, name);
    const gcd_clr_module *core = &clr->core_module->module;
    const gcd_clr_type *type =
        row ? gcd_clr_type_at(clr, gcd_clr_resolved_row(clr, core, GCD_TYPE_DEF, row)) : NULL;
    return type && type->module == core && type->row == row ? type : NULL;
}
