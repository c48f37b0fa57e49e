/* A type's name in three spellings. Each is kept once made, and is built from those of the arguments. */
#include <xxhash.h>

#include "gcdump/sources/coreclr/internal.h"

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
    return gcd_metadata_text(metadata, table, row, GCD_TYPE_NAME, out) && out->size > start;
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
