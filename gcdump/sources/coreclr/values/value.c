#include "gcdump/sources/coreclr/values/value.h"

#include <string.h>

#include "eventpipe/base/text.h"

enum {
    HEADER_SIZE = 8 /* The method table's address. */
};

gcd_clr_value gcd_clr_object(gcd_clr *clr, uint64_t address)
{
    const gcd_clr_type *type = address ? gcd_clr_type_of_object(clr, address) : NULL;
    if (address && (!type || type->is_free))
        return (gcd_clr_value){0};
    return (gcd_clr_value){address, type, GCD_CLR_REFERENCE};
}

gcd_clr_value gcd_clr_unbox(gcd_clr_value value)
{
    if (!gcd_clr_is_object(value) || !value.type->is_value_type || value.type->kind == GCD_CLR_REFERENCE)
        return value;
    return (gcd_clr_value){value.address + HEADER_SIZE, value.type, value.type->kind};
}

/* The runtime reorders a class's own fields, but keeps them after those of its base. */
const gcd_clr_field *gcd_clr_next_field(gcd_clr *clr, const gcd_clr_type *type, const gcd_clr_field *field)
{
    size_t count = 0, owner_end = 0;
    const gcd_clr_field *fields = gcd_clr_fields(clr, type, &count), *next = NULL;
    for (size_t i = 0; field && i < count; i++) {
        if (fields[i].owner != field->owner)
            continue;
        owner_end = i + 1;
        if (fields[i].row > field->row && (!next || fields[i].row < next->row))
            next = &fields[i];
    }
    if (next)
        return next;
    for (size_t i = owner_end; i < count && fields[i].owner == fields[owner_end].owner; i++)
        if (!next || fields[i].row < next->row)
            next = &fields[i];
    return next;
}

static gcd_clr_value referent(gcd_clr *clr, uint64_t slot)
{
    uint64_t address;
    return gcd_space_read(gcd_clr_space(clr), slot, &address, sizeof address) ? gcd_clr_object(clr, address)
                                                                              : (gcd_clr_value){0};
}

gcd_clr_value gcd_clr_field_of(gcd_clr *clr, gcd_clr_value owner, const gcd_clr_field *field)
{
    uint64_t address = owner.address + (owner.kind == GCD_CLR_REFERENCE ? HEADER_SIZE : 0) + field->offset;
    if (field->kind == GCD_CLR_REFERENCE)
        return referent(clr, address);
    return (gcd_clr_value){address, gcd_clr_field_type(clr, field), field->kind};
}

gcd_clr_value gcd_clr_member(gcd_clr *clr, gcd_clr_value owner, const char *name)
{
    const gcd_clr_field *field = owner.type ? gcd_clr_field_named(clr, owner.type, name) : NULL;
    return field ? gcd_clr_field_of(clr, owner, field) : (gcd_clr_value){0};
}

uint32_t gcd_clr_length(gcd_clr *clr, gcd_clr_value object)
{
    bool has_length = gcd_clr_is_object(object) && object.type->component_size > 0;
    return has_length ? gcd_space_u32(gcd_clr_space(clr), object.address + HEADER_SIZE) : 0;
}

gcd_clr_value gcd_clr_element_at(gcd_clr *clr, gcd_clr_value array, uint64_t index)
{
    if (index >= gcd_clr_length(clr, array) || array.type->rank == 0)
        return (gcd_clr_value){0};
    uint64_t address =
        array.address + array.type->base_size - HEADER_SIZE + index * array.type->component_size;
    const gcd_clr_type *type = gcd_clr_type_at(clr, array.type->element);
    if (type && type->kind == GCD_CLR_REFERENCE)
        return referent(clr, address);
    return (gcd_clr_value){address, type, type ? type->kind : GCD_CLR_POINTER};
}

unsigned gcd_clr_primitive_size(gcd_clr_element kind)
{
    static const uint8_t sizes[] = {
        [GCD_CLR_BOOLEAN] = 1,     [GCD_CLR_I1] = 1,
        [GCD_CLR_U1] = 1,          [GCD_CLR_CHAR] = 2,
        [GCD_CLR_I2] = 2,          [GCD_CLR_U2] = 2,
        [GCD_CLR_I4] = 4,          [GCD_CLR_U4] = 4,
        [GCD_CLR_R4] = 4,          [GCD_CLR_I8] = 8,
        [GCD_CLR_U8] = 8,          [GCD_CLR_R8] = 8,
        [GCD_CLR_POINTER] = 8,     [GCD_CLR_NATIVE_INT] = 8,
        [GCD_CLR_NATIVE_UINT] = 8, [GCD_CLR_FUNCTION_POINTER] = 8,
    };
    return (size_t)kind < sizeof sizes ? sizes[kind] : 0;
}

int64_t gcd_clr_integer(gcd_clr *clr, gcd_clr_value value)
{
    uint64_t bits = 0;
    unsigned size = gcd_clr_primitive_size(value.kind);
    if (size == 0 || !gcd_space_read(gcd_clr_space(clr), value.address, &bits, size))
        return 0;
    bool is_signed = value.kind == GCD_CLR_I1 || value.kind == GCD_CLR_I2 || value.kind == GCD_CLR_I4;
    uint64_t sign = is_signed ? UINT64_C(1) << (8 * size - 1) : 0;
    return (int64_t)((bits ^ sign) - sign);
}

int64_t gcd_clr_integer_member(gcd_clr *clr, gcd_clr_value owner, const char *name)
{
    return gcd_clr_integer(clr, gcd_clr_member(clr, owner, name));
}

bool gcd_clr_name_starts(gcd_clr *clr, const gcd_clr_type *type, const char *start)
{
    const char *name = type ? gcd_clr_type_name(clr, type) : NULL;
    return name && ep_starts_with(name, start);
}
