/* Types: their method tables, their names, and which can be assigned to which. */
#include "gcdump/sources/coreclr/types.h"

#include <xxhash.h>

#include "gcdump/heap/type.h"
#include "gcdump/sources/coreclr/assignability.h"
#include "gcdump/sources/coreclr/internal.h"

/* A method table is taken as valid when its class points back at it, or at its canonical form. */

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

/* A type's name in three spellings. Each is kept once made, and is built from those of the arguments. */

enum {
    MAX_NAME_BYTES = 1 << 16,
    SCOPE_IS_TYPE_REF = 3,
    /* A type handle with this bit is a TypeDesc: a pointer or the like. */
    IS_TYPE_DESC = 2,
    TYPE_DESC_TARGET = 16,
    VECTOR_BASE_SIZE = 24,
};

typedef enum spelling {
    QUALIFIED,  /* Outer+Inner<Argument> */
    REFLECTION, /* Outer`1+Inner[Argument] */
    EVENT,      /* Inner[Argument], with each argument as reflection spells it */
} spelling;

static uint32_t enclosing_row(gcd_clr *clr, gcd_module_entry *module, gcd_table table, uint32_t row)
{
    const gcd_metadata *metadata = module->metadata;
    if (table == GCD_TYPE_REF) {
        uint32_t scope = gcd_metadata_cell(metadata, table, row, GCD_TYPE_REF_SCOPE);
        return (scope & 3) == SCOPE_IS_TYPE_REF ? scope >> 2 : 0;
    }
    if (!module->enclosing) {
        module->enclosing_count = metadata->row_counts[GCD_TYPE_DEF] + 1;
        module->enclosing = gcd_clr_keep(clr, module->enclosing_count, sizeof *module->enclosing);
        for (uint32_t i = 1; module->enclosing && i <= metadata->row_counts[GCD_NESTED_CLASS]; i++) {
            uint32_t nested = gcd_metadata_cell(metadata, GCD_NESTED_CLASS, i, GCD_NESTED_TYPE);
            if (nested == 0)
                break;
            if (nested < module->enclosing_count)
                module->enclosing[nested] =
                    gcd_metadata_cell(metadata, GCD_NESTED_CLASS, i, GCD_ENCLOSING_TYPE);
        }
    }
    return module->enclosing && row < module->enclosing_count ? module->enclosing[row] : 0;
}

static bool write_own_name(const gcd_metadata *metadata, gcd_table table, uint32_t row, ep_buffer *out)
{
    size_t start = out->size;
    if (!gcd_metadata_text(metadata, table, row, GCD_TYPE_NAMESPACE, out))
        return false;
    if (out->size > start)
        ep_buffer_u8(out, '.');
    start = out->size;
    return gcd_metadata_text(metadata, table, row, GCD_TYPE_NAME_COLUMN, out) && out->size > start;
}

/* Reflection puts a backslash before the characters of its own syntax. */
static void escape_from(ep_buffer *out, size_t start)
{
    for (size_t i = start; out->bytes && i < out->size; i++) {
        if (!strchr(",[]&*+\\", out->bytes[i]) || !ep_buffer_extend(out, 1))
            continue;
        memmove(out->bytes + i + 1, out->bytes + i, out->size - i - 1);
        out->bytes[i++] = '\\';
    }
}

/* Drops each count of arguments, such as the `1 of List`1. */
static void drop_arity_from(ep_buffer *out, size_t start)
{
    size_t kept = start;
    bool in_count = false;
    for (size_t i = start; i < out->size; i++) {
        size_t digit = out->bytes[i] == '`' && i + 1 < out->size ? i + 1 : i;
        in_count = (in_count || digit != i) && out->bytes[digit] >= '0' && out->bytes[digit] <= '9';
        if (!in_count)
            out->bytes[kept++] = out->bytes[i];
    }
    out->size = kept;
}

static bool write_definition(gcd_clr *clr, const gcd_clr_module *module, gcd_table table, uint32_t row,
                             spelling spelling, ep_buffer *out)
{
    const gcd_metadata *metadata = gcd_clr_metadata(clr, module);
    if (!metadata || row == 0)
        return false;
    uint32_t rows[GCD_CLR_MAX_DEPTH];
    size_t count = 0;
    for (; row && count < GCD_CLR_MAX_DEPTH; count++) {
        rows[count] = row;
        row = spelling == EVENT ? 0 : enclosing_row(clr, gcd_entry_of_module(module), table, row);
    }
    while (row == 0 && count--) {
        size_t start = out->size;
        if (!write_own_name(metadata, table, rows[count], out))
            return false;
        if (spelling == QUALIFIED)
            drop_arity_from(out, start);
        else if (spelling == REFLECTION)
            escape_from(out, start);
        ep_buffer_string(out, count ? "+" : "");
    }
    return row == 0 && !clr->out_of_memory;
}

static const char *name_of(gcd_clr *clr, gcd_type_entry *entry, spelling spelling, unsigned depth);

static bool write_handle(gcd_clr *clr, uint64_t handle, spelling spelling, unsigned depth, ep_buffer *out)
{
    if (depth > GCD_CLR_MAX_DEPTH || out->size > MAX_NAME_BYTES)
        return false;
    if (handle & IS_TYPE_DESC) {
        uint8_t kind = gcd_space_u8(clr->space, handle - IS_TYPE_DESC);
        uint64_t target = gcd_space_u64(clr->space, handle - IS_TYPE_DESC + TYPE_DESC_TARGET);
        bool ok = kind == GCD_CLR_FUNCTION_POINTER ||
                  (kind == GCD_CLR_POINTER && write_handle(clr, target, spelling, depth + 1, out));
        ep_buffer_string(out, kind == GCD_CLR_POINTER ? "*" : "FNPTR");
        return ok;
    }
    const gcd_clr_type *type = gcd_clr_type_at(clr, handle);
    const char *name = type ? name_of(clr, gcd_entry_of_type(type), spelling, depth + 1) : NULL;
    if (name)
        ep_buffer_string(out, name);
    return name != NULL;
}

static bool write_array(gcd_clr *clr, const gcd_clr_type *type, spelling spelling, unsigned depth,
                        ep_buffer *out)
{
    bool ok = write_handle(clr, type->element, spelling, depth, out);
    ep_buffer_string(out, type->rank == 1 && type->base_size != VECTOR_BASE_SIZE ? "[*" : "[");
    for (uint32_t i = 1; i < type->rank; i++)
        ep_buffer_u8(out, ',');
    ep_buffer_u8(out, ']');
    return ok;
}

static bool write_name(gcd_clr *clr, const gcd_type_entry *entry, spelling spelling, unsigned depth,
                       ep_buffer *out)
{
    if (entry->type.rank)
        return write_array(clr, &entry->type, spelling, depth, out);
    if (entry->type.is_continuation)
        return write_handle(clr, entry->type.parent, spelling, depth, out);
    if (!write_definition(clr, entry->type.module, GCD_TYPE_DEF, entry->type.row, spelling, out))
        return false;
    if (entry->argument_count == 0 || entry->is_open)
        return true;
    for (uint64_t i = 0; i < entry->argument_count; i++) {
        ep_buffer_string(out, i ? "," : spelling == QUALIFIED ? "<" : "[");
        if (!write_handle(clr, gcd_space_u64(clr->space, entry->arguments + i * 8),
                          spelling == EVENT ? REFLECTION : spelling, depth, out))
            return false;
    }
    ep_buffer_string(out, spelling == QUALIFIED ? ">" : "]");
    return true;
}

static const char *name_of(gcd_clr *clr, gcd_type_entry *entry, spelling spelling, unsigned depth)
{
    if (entry->names[spelling] || entry->names_failed)
        return entry->names[spelling];
    ep_buffer name = {0};
    bool ok = write_name(clr, entry, spelling, depth, &name) && name.size <= MAX_NAME_BYTES;
    entry->names[spelling] = gcd_clr_keep_text(clr, &name, ok);
    entry->names_failed = !ok && depth == 0;
    return entry->names[spelling];
}

const char *gcd_clr_type_name(gcd_clr *clr, const gcd_clr_type *type)
{
    return name_of(clr, gcd_entry_of_type(type), QUALIFIED, 0);
}

const char *gcd_clr_type_event_name(gcd_clr *clr, const gcd_clr_type *type)
{
    return name_of(clr, gcd_entry_of_type(type), EVENT, 0);
}

uint64_t gcd_clr_row_hash(gcd_clr *clr, const gcd_clr_module *module, gcd_table table, uint32_t row)
{
    uint8_t bytes[4096];
    ep_buffer name = ep_buffer_over(bytes, sizeof bytes);
    bool ok = write_definition(clr, module, table, row, REFLECTION, &name) && !name.failed;
    return ok ? XXH3_64bits(name.bytes, name.size) | 1 : 0;
}

uint64_t gcd_clr_definition_hash(gcd_clr *clr, const gcd_clr_type *type)
{
    gcd_type_entry *entry = gcd_entry_of_type(type);
    if (!entry->definition_hash)
        entry->definition_hash = gcd_clr_row_hash(clr, type->module, GCD_TYPE_DEF, entry->type.row);
    return entry->definition_hash;
}

uint32_t gcd_clr_core_row(gcd_clr *clr, const char *name)
{
    const uint32_t most_core_types = 1 << 16;
    const gcd_metadata *metadata = clr->core_module->metadata;
    for (uint32_t row = 1; row <= metadata->row_counts[GCD_TYPE_DEF] && row < most_core_types; row++) {
        uint8_t bytes[256];
        ep_buffer its_name = ep_buffer_over(bytes, sizeof bytes);
        if (write_own_name(metadata, GCD_TYPE_DEF, row, &its_name) && !its_name.failed &&
            its_name.size == strlen(name) && memcmp(bytes, name, its_name.size) == 0)
            return row;
    }
    return 0;
}

/* Types are compared by the names of their definitions, which needs no reference to be resolved. Two types of
 * one name, and the arguments of interfaces and delegates, which may vary, can only turn a "no" into "yes".
 */

enum {
    MAX_ARRAY_NESTING = 8
};

static void add(gcd_clr *clr, gcd_ancestry *ancestry, const gcd_clr_type *type)
{
    uint64_t definition = type ? gcd_clr_definition_hash(clr, type) : 0;
    const char *name = definition && type->is_interface && type->module == &clr->core_module->module &&
                               gcd_entry_of_type(type)->argument_count == 0
                           ? gcd_clr_type_name(clr, type)
                           : NULL;
    ancestry->is_partial |= !definition || (name && strstr(name, "Castable"));
    ancestry->ancestors[ancestry->count].definition = definition;
    ancestry->ancestors[ancestry->count++].type = type;
}

static const gcd_ancestry *ancestry_of(gcd_clr *clr, const gcd_clr_type *type, unsigned depth)
{
    const gcd_method_table *table = &gcd_entry_of_type(type)->table;
    const gcd_clr_type *classes[GCD_CLR_MAX_DEPTH];
    size_t class_count = 0;
    uint64_t next = type->rank ? type->parent : type->method_table;
    for (; next && class_count < GCD_CLR_MAX_DEPTH && (classes[class_count] = gcd_clr_type_at(clr, next));
         class_count++)
        next = classes[class_count]->parent;

    gcd_ancestry *ancestry = gcd_clr_keep(
        clr, 1, sizeof *ancestry + (class_count + table->interface_count) * sizeof *ancestry->ancestors);
    if (!ancestry)
        return NULL;
    ancestry->type = type;
    ancestry->is_partial = next != 0;
    for (size_t i = 0; i < class_count; i++)
        add(clr, ancestry, classes[i]);
    for (uint64_t i = 0; i < table->interface_count && !ancestry->is_partial; i++)
        add(clr, ancestry, gcd_clr_type_at(clr, gcd_space_u64(clr->space, table->interfaces + i * 8)));
    const gcd_clr_type *element =
        type->rank && depth < MAX_ARRAY_NESTING ? gcd_clr_type_at(clr, type->element) : NULL;
    ancestry->element = element ? ancestry_of(clr, element, depth + 1) : NULL;
    return ancestry;
}

const gcd_ancestry *gcd_clr_ancestry(gcd_clr *clr, const gcd_clr_type *type)
{
    return ancestry_of(clr, type, 0);
}

static bool descends_from(const gcd_ancestry *object, uint64_t definition, const gcd_clr_type *exact)
{
    bool has_arguments = exact && gcd_entry_of_type(exact)->argument_count;
    bool must_be_exact = has_arguments && !exact->is_interface && !exact->is_delegate;
    /* An array is an IList<T> and the like without listing them, and an interface is an object. */
    if (object->is_partial || !definition ||
        (object->type->rank && (!exact || (has_arguments && exact->is_interface))) ||
        (object->type->is_interface && (!exact || exact->parent == 0)))
        return true;
    for (uint32_t i = 0; i < object->count; i++)
        if (object->ancestors[i].definition == definition &&
            (!must_be_exact || object->ancestors[i].type == exact))
            return true;
    return false;
}

static bool may_hold_array(const gcd_declared_type *field, const gcd_ancestry *element)
{
    const gcd_clr_type *declared_element = field->element;
    if (!declared_element || !element)
        return true;
    if (declared_element->is_value_type != element->type->is_value_type)
        return false;
    /* Arrays of integers and enums of one size can be cast to each other. */
    if (declared_element->is_value_type)
        return declared_element == element->type ||
               (declared_element->kind != GCD_CLR_STRUCT && element->type->kind != GCD_CLR_STRUCT);
    return declared_element->rank ? element->type->rank != 0
                                  : descends_from(element, field->definition, declared_element);
}

bool gcd_may_hold(const gcd_declared_type *field, const gcd_ancestry *object)
{
    if (!object)
        return true;
    if (field->is_array)
        return object->type->rank && may_hold_array(field, object->element);
    return descends_from(object, field->definition, field->is_exact ? field->type : NULL);
}
