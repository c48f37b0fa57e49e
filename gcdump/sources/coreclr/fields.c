#include <stdlib.h>

#include "gcdump/base/spelling.h"
#include "gcdump/sources/coreclr/internal.h"

enum {
    FIELD_DESC_SIZE = 16,
    /* .NET 8 keeps a class's counts in 32 bits each, at an offset that this byte gives. */
    CLASS_COUNTS_8 = 50,
    COUNTS_STATIC_FIELDS_8 = 8,
    MAX_FIELDS = UINT16_MAX,
    PARENT_IS_FIELD = 0,
};

/* The instance fields' includes the parents'. */
static uint32_t read_count(gcd_clr *clr, const gcd_clr_type *type, bool of_statics)
{
    uint64_t class = gcd_entry_of_type(type)->class_address;
    if (clr->profile.major > 8)
        return gcd_space_u16(clr->space, class + (of_statics ? clr->profile.class_static_fields
                                                             : clr->profile.class_instance_fields));
    uint64_t counts = class + gcd_space_u8(clr->space, class + CLASS_COUNTS_8);
    return gcd_space_u16(clr->space, counts + (of_statics ? COUNTS_STATIC_FIELDS_8 : 0));
}

void gcd_clr_count_fields(gcd_clr *clr, const gcd_clr_type *type, uint32_t *own_count, uint32_t *static_count)
{
    *own_count = *static_count = 0;
    if (type->row == 0)
        return;
    const gcd_clr_type *parent = gcd_clr_type_at(clr, type->parent);
    uint32_t total = read_count(clr, type, false), inherited = parent ? read_count(clr, parent, false) : 0;
    if (total < inherited || (type->parent && !parent))
        return;
    *own_count = total - inherited;
    *static_count = read_count(clr, type, true);
}

bool gcd_clr_read_field(gcd_clr *clr, const gcd_clr_type *type, uint32_t index, gcd_field_desc *field)
{
    uint64_t list =
        gcd_space_u64(clr->space, gcd_entry_of_type(type)->class_address + clr->profile.class_fields);
    uint32_t words[2];
    if (!gcd_space_read(clr->space, list + (uint64_t)index * FIELD_DESC_SIZE + 8, words, sizeof words))
        return false;
    *field = (gcd_field_desc){.row = words[0] & 0xFFFFFF,
                              .is_static = words[0] >> 24 & 1,
                              .is_thread_static = words[0] >> 25 & 1,
                              .is_in_image = words[0] >> 26 & 1,
                              .offset = words[1] & 0x7FFFFFF,
                              .kind = words[1] >> 27};
    return true;
}

bool gcd_clr_name_field(gcd_clr *clr, const gcd_clr_type *owner, uint32_t row, const char **name,
                        const char **raw_name)
{
    const gcd_metadata *metadata = gcd_clr_metadata(clr, owner->module);
    uint64_t key = owner->module->address << 16 ^ row;
    const char **known;
    if (!gcd_clr_recall(&clr->field_names, key, &known)) {
        ep_buffer text = {0};
        bool ok = metadata && gcd_metadata_text(metadata, GCD_FIELD, row, GCD_FIELD_NAME, &text) && text.size;
        const char *raw = gcd_clr_keep_text(clr, &text, ok);
        known = raw ? (const char **)gcd_clr_keep(clr, 2, sizeof *known) : NULL;
        if (!known)
            return false;
        gcd_span written = gcd_field_as_written(raw);
        ep_buffer_put(&text, written.start, written.size);
        known[0] = gcd_clr_keep_text(clr, &text, true);
        known[1] = raw;
        if (!known[0] || !gcd_clr_remember(clr, &clr->field_names, key, (const void *)known))
            return false;
    }
    *name = known[0];
    *raw_name = known[1];
    return true;
}

static int by_offset(const void *left, const void *right)
{
    const gcd_clr_field *a = left, *b = right;
    return a->offset != b->offset ? (a->offset > b->offset) - (a->offset < b->offset)
                                  : (a->row > b->row) - (a->row < b->row);
}

/* A field without a name is left out. */
static void read_fields(gcd_clr *clr, gcd_type_entry *entry)
{
    /* A continuation has names only for the fields of its parent. */
    const gcd_clr_type *owner =
        entry->type.is_continuation ? gcd_clr_type_at(clr, entry->type.parent) : &entry->type;
    size_t capacity = owner && entry->class_address && !owner->rank ? read_count(clr, owner, false) : 0,
           count = 0;
    gcd_clr_field *fields = capacity ? gcd_clr_keep(clr, capacity, sizeof *fields) : NULL;
    for (unsigned depth = 0; fields && owner && depth < GCD_CLR_MAX_DEPTH; depth++) {
        uint32_t own_count, static_count;
        gcd_field_desc found;
        gcd_clr_count_fields(clr, owner, &own_count, &static_count);
        for (uint32_t i = 0; i < own_count && count < capacity && gcd_clr_read_field(clr, owner, i, &found);
             i++) {
            gcd_clr_field *field = &fields[count];
            *field =
                (gcd_clr_field){.offset = found.offset, .kind = found.kind, .owner = owner, .row = found.row};
            count += !found.is_static && found.offset < entry->type.base_size &&
                     gcd_clr_name_field(clr, owner, found.row, &field->name, &field->raw_name);
        }
        owner = gcd_clr_type_at(clr, owner->parent);
    }
    if (count)
        qsort(fields, count, sizeof *fields, by_offset);
    entry->fields = fields;
    entry->field_count = count;
    entry->has_fields = true;
}

const gcd_clr_field *gcd_clr_fields(gcd_clr *clr, const gcd_clr_type *type, size_t *count)
{
    gcd_type_entry *entry = gcd_entry_of_type(type);
    if (!entry->has_fields)
        read_fields(clr, entry);
    *count = entry->field_count;
    return entry->fields;
}

const gcd_clr_field *gcd_clr_field_named(gcd_clr *clr, const gcd_clr_type *type, const char *name)
{
    size_t count;
    const gcd_clr_field *fields = gcd_clr_fields(clr, type, &count), *found = NULL;
    for (size_t i = 0; i < count; i++)
        if ((strcmp(fields[i].name, name) == 0 || strcmp(fields[i].raw_name, name) == 0) &&
            (!found || fields[i].owner->base_size > found->owner->base_size))
            found = &fields[i];
    return found;
}

/* An enum's members exist in the metadata alone, as fields with a row in the Constant table. */
static void read_members(gcd_clr *clr, gcd_type_entry *entry)
{
    const gcd_metadata *metadata = gcd_clr_metadata(clr, entry->type.module);
    uint32_t first = 0, end = 0;
    entry->has_members = true;
    if (metadata && entry->type.is_enum && metadata->row_counts[GCD_FIELD_POINTER] == 0)
        gcd_metadata_members(metadata, entry->type.row, GCD_FIELD, &first, &end);
    size_t capacity = first < end && end - first <= MAX_FIELDS ? end - first : 0;
    gcd_clr_enum_member *members = capacity ? gcd_clr_keep(clr, capacity, sizeof *members) : NULL;
    entry->members = members;
    for (uint32_t row = 1;
         members && row <= metadata->row_counts[GCD_CONSTANT] && entry->member_count < capacity; row++) {
        uint32_t parent = gcd_metadata_cell(metadata, GCD_CONSTANT, row, GCD_CONSTANT_PARENT);
        if (parent == 0)
            break;
        if ((parent & 3) != PARENT_IS_FIELD || parent >> 2 < first || parent >> 2 >= end)
            continue;
        uint8_t bytes[8];
        const char *written;
        gcd_clr_enum_member *member = &members[entry->member_count];
        ep_cursor value =
            gcd_metadata_blob(metadata, GCD_CONSTANT, row, GCD_CONSTANT_VALUE, bytes, sizeof bytes);
        member->value = ep_cursor_uint(&value, value.size, "constant");
        entry->member_count +=
            value.size && gcd_clr_name_field(clr, &entry->type, parent >> 2, &written, &member->name);
    }
}

const gcd_clr_enum_member *gcd_clr_enum_members(gcd_clr *clr, const gcd_clr_type *type, size_t *count)
{
    gcd_type_entry *entry = gcd_entry_of_type(type);
    if (!entry->has_members)
        read_members(clr, entry);
    *count = entry->member_count;
    return entry->members;
}
