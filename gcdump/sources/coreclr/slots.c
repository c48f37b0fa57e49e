/* Names each reference that the GC knows of in a type, by going down through the fields that hold its offset.
 * The GC's description decides where references are, so a field that is misread can only lose a name. */
#include "gcdump/sources/coreclr/internal.h"

enum {
    MAX_SLOTS = 1 << 18,
    MAX_STRUCT_NESTING = 32,
    BOX_OVERHEAD = 16,
};

/* The last field that starts at or before the offset, of those that can hold a reference there. */
static const gcd_clr_field *field_holding(const gcd_clr_field *fields, size_t count, uint32_t offset)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (fields[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    /* With an explicit layout, several fields may start at one offset. The first declared is taken. */
    const gcd_clr_field *found = NULL;
    for (size_t i = low;
         i-- > 0 && fields[i].offset == fields[low - 1].offset && low - i < MAX_STRUCT_NESTING;)
        if (fields[i].kind == GCD_CLR_STRUCT
                ? !found || found->kind == GCD_CLR_STRUCT
                : fields[i].kind == GCD_CLR_REFERENCE && fields[i].offset == offset)
            found = &fields[i];
    return found;
}

/* The size of the one field of a struct that repeats it, an inline array; otherwise 0. */
static uint32_t repeated_size(gcd_clr *clr, const gcd_clr_type *type, const gcd_clr_field *fields,
                              size_t count)
{
    if (!type->is_value_type || count != 1 || fields->offset != 0)
        return 0;
    const gcd_clr_type *inner = fields->kind == GCD_CLR_STRUCT ? gcd_clr_field_type(clr, fields) : NULL;
    uint32_t size = fields->kind == GCD_CLR_REFERENCE ? 8 : inner ? inner->base_size - BOX_OVERHEAD : 0;
    return size < type->base_size - BOX_OVERHEAD ? size : 0;
}

/* Writes the path to the reference at an offset in the type's data, as far as it is known. */
static const gcd_clr_field *write_path(gcd_clr *clr, const gcd_clr_type *type, uint32_t offset,
                                       ep_buffer *path)
{
    for (unsigned depth = 0; type && depth < MAX_STRUCT_NESTING; depth++) {
        size_t count;
        const gcd_clr_field *fields = gcd_clr_fields(clr, type, &count);
        uint32_t repeated = repeated_size(clr, type, fields, count);
        offset = repeated ? offset % repeated : offset;
        const gcd_clr_field *field = field_holding(fields, count, offset);
        if (!field)
            return NULL;
        offset -= field->offset;
        type = field->kind == GCD_CLR_STRUCT ? gcd_clr_field_type(clr, field) : NULL;
        if (field->kind == GCD_CLR_STRUCT && type &&
            (!type->is_value_type || offset >= type->base_size - BOX_OVERHEAD))
            return NULL;
        ep_buffer_string(path, repeated ? "[]" : path->size ? "." : "");
        ep_buffer_string(path, repeated ? "" : field->name);
        if (field->kind == GCD_CLR_REFERENCE)
            return field;
    }
    return NULL;
}

static void name_slot(gcd_clr *clr, const gcd_clr_type *holder, uint32_t offset, gcd_clr_slot *slot,
                      const char *last_name)
{
    ep_buffer path = {0};
    slot->field = write_path(clr, holder, offset, &path);
    const char *same = slot->field && strlen(slot->field->name) == path.size ? slot->field->name : last_name;
    if (same && path.size && strlen(same) == path.size && memcmp(same, path.bytes, path.size) == 0 &&
        !path.failed) {
        slot->name = same;
        ep_buffer_free(&path);
    } else {
        slot->name = gcd_clr_keep_text(clr, &path, path.size != 0);
    }
}

static void read_slots(gcd_clr *clr, gcd_type_entry *entry)
{
    const gcd_clr_type *type = &entry->type;
    const gcd_clr_type *holder = type->rank ? gcd_clr_type_at(clr, type->element) : type;
    uint32_t data = type->rank ? type->base_size - 8 : 8;
    size_t count = 0;
    for (uint32_t i = 0; i < type->run_count; i++)
        count += type->runs[i].count;
    gcd_clr_slot *slots = count && count <= MAX_SLOTS ? gcd_clr_keep(clr, count, sizeof *slots) : NULL;
    entry->has_slots = true;
    entry->slots = slots;
    for (uint32_t i = 0; slots && i < type->run_count; i++) {
        for (uint32_t k = 0; k < type->runs[i].count; k++) {
            gcd_clr_slot *slot = &slots[entry->slot_count++];
            slot->offset = type->runs[i].offset + k * 8;
            if (holder && (holder->is_value_type || !type->rank))
                name_slot(clr, holder, slot->offset - data, slot, slot > slots ? slot[-1].name : NULL);
        }
    }
}

const gcd_clr_slot *gcd_clr_slots(gcd_clr *clr, const gcd_clr_type *type, size_t *count)
{
    gcd_type_entry *entry = gcd_entry_of_type(type);
    if (!entry->has_slots)
        read_slots(clr, entry);
    *count = entry->slot_count;
    return entry->slots;
}
