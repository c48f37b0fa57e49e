/* A field does not point at its type, so its signature is decoded, with the owner's arguments put in for the
 * type parameters, and the result is looked for among the loaded types. */
#include "gcdump/sources/coreclr/internal.h"

enum {
    FIELD_SIGNATURE = 0x06,
    ELEMENT_VOID = 0x01,
    ELEMENT_STRING = 0x0E,
    ELEMENT_BY_REFERENCE = 0x10,
    ELEMENT_PARAMETER = 0x13,
    ELEMENT_ARRAY = 0x14,
    ELEMENT_INSTANTIATION = 0x15,
    ELEMENT_OBJECT = 0x1C,
    ELEMENT_VECTOR = 0x1D,
    ELEMENT_REQUIRED_MODIFIER = 0x1F,
    ELEMENT_OPTIONAL_MODIFIER = 0x20,
    MAX_SIGNATURE = 1024,
    MAX_ARGUMENTS = 32,
    MAX_NESTING = 16,
    MAX_COMPARISONS = 1 << 20,
};

typedef struct decoder {
    gcd_clr *clr;
    const gcd_clr_type *owner;
    ep_cursor signature;
    uint32_t comparisons_left;
} decoder;

static gcd_declared_type decode(decoder *decoder, unsigned depth);

static bool is_shared_form(const gcd_clr *clr, const gcd_clr_type *type)
{
    return type->module == &clr->core_module->module && type->row == clr->canon_row;
}

static gcd_declared_type of_loaded(gcd_clr *clr, const gcd_clr_type *type)
{
    if (!type)
        return (gcd_declared_type){0};
    if (is_shared_form(clr, type))
        return (gcd_declared_type){.is_reference = true};
    const gcd_clr_type *element = type->rank ? gcd_clr_type_at(clr, type->element) : NULL;
    return (gcd_declared_type){.type = type,
                               .element = element,
                               .definition = gcd_clr_definition_hash(clr, element ? element : type),
                               .is_exact = true,
                               .is_reference = !type->is_value_type,
                               .is_array = type->rank != 0};
}

static gcd_declared_type decode_primitive(gcd_clr *clr, uint8_t element)
{
    static const char *const names[EP_COUNT_OF(clr->primitives)] = {
        [GCD_CLR_BOOLEAN] = "System.Boolean", [GCD_CLR_CHAR] = "System.Char",
        [GCD_CLR_I1] = "System.SByte",        [GCD_CLR_U1] = "System.Byte",
        [GCD_CLR_I2] = "System.Int16",        [GCD_CLR_U2] = "System.UInt16",
        [GCD_CLR_I4] = "System.Int32",        [GCD_CLR_U4] = "System.UInt32",
        [GCD_CLR_I8] = "System.Int64",        [GCD_CLR_U8] = "System.UInt64",
        [GCD_CLR_R4] = "System.Single",       [GCD_CLR_R8] = "System.Double",
        [ELEMENT_STRING] = "System.String",   [GCD_CLR_NATIVE_INT] = "System.IntPtr",
        [ELEMENT_OBJECT] = "System.Object",   [GCD_CLR_NATIVE_UINT] = "System.UIntPtr",
    };
    if (element >= EP_COUNT_OF(names) || !names[element])
        return (gcd_declared_type){0};
    if (!clr->primitives[element].is_known) {
        clr->primitives[element].is_known = true;
        clr->primitives[element].type = gcd_clr_core_type(clr, names[element]);
    }
    return of_loaded(clr, clr->primitives[element].type);
}

static gcd_declared_type decode_token(decoder *decoder, bool is_reference)
{
    gcd_clr *clr = decoder->clr;
    const gcd_clr_module *module = decoder->owner->module;
    uint32_t token = gcd_signature_number(&decoder->signature), row = token >> 2;
    gcd_declared_type found = {.is_reference = is_reference};
    if ((token & 3) > 1)
        return found;
    gcd_table table = token & 3 ? GCD_TYPE_REF : GCD_TYPE_DEF;
    found.definition = gcd_clr_row_hash(clr, module, table, row);
    const gcd_clr_type *type = gcd_clr_type_at(clr, gcd_clr_resolved_row(clr, module, table, row));
    found.is_exact = type && gcd_clr_definition_hash(clr, type) == found.definition;
    /* Precompiled code leaves many references to other modules unresolved. */
    found.type = found.is_exact          ? type
                 : table == GCD_TYPE_REF ? gcd_clr_only_definition(clr, found.definition)
                                         : NULL;
    found.is_exact = found.type != NULL;
    return found;
}

static bool is_same_definition(const gcd_clr_type *a, const gcd_clr_type *b)
{
    return a->module == b->module && a->row == b->row;
}

static bool has_same_layout(decoder *decoder, const gcd_clr_type *a, const gcd_clr_type *b, unsigned depth)
{
    if (!a || !b || depth > MAX_NESTING || decoder->comparisons_left == 0)
        return false;
    decoder->comparisons_left--;
    if (a == b || (!a->is_value_type && !b->is_value_type))
        return true;
    if (!is_same_definition(a, b))
        return false;
    for (uint32_t i = 0; i < gcd_entry_of_type(a)->argument_count; i++)
        if (!has_same_layout(decoder, gcd_clr_type_argument(decoder->clr, a, i),
                             gcd_clr_type_argument(decoder->clr, b, i), depth + 1))
            return false;
    return true;
}

static bool is_shared(decoder *decoder, const gcd_clr_type *type, unsigned depth)
{
    if (!type->is_value_type)
        return is_shared_form(decoder->clr, type);
    for (uint32_t i = 0;
         i < gcd_entry_of_type(type)->argument_count && depth < MAX_NESTING && decoder->comparisons_left;
         i++) {
        const gcd_clr_type *argument = gcd_clr_type_argument(decoder->clr, type, i);
        decoder->comparisons_left--;
        if (!argument || !is_shared(decoder, argument, depth + 1))
            return false;
    }
    return true;
}

/* The instantiation itself, or else its shared form. Another with the same layout would mislead. */
static void find_instantiation(decoder *decoder, gcd_declared_type *found, const gcd_declared_type *arguments,
                               uint32_t count)
{
    const gcd_clr_type *definition = found->type;
    found->type = NULL;
    found->is_exact = false;
    for (const gcd_type_entry *entry = gcd_clr_instantiations(decoder->clr, definition);
         entry && !found->is_exact && decoder->comparisons_left; entry = entry->next_alike) {
        bool fits = entry->argument_count == count && is_same_definition(&entry->type, definition);
        bool exact = fits, shared = fits;
        decoder->comparisons_left--;
        for (uint32_t i = 0; i < count && (exact || shared); i++) {
            const gcd_clr_type *its = gcd_clr_type_argument(decoder->clr, &entry->type, i);
            exact &= its && its == arguments[i].type && arguments[i].is_exact;
            shared = shared && its &&
                     (arguments[i].is_reference ? !its->is_value_type
                                                : has_same_layout(decoder, its, arguments[i].type, 0)) &&
                     is_shared(decoder, its, 0);
        }
        if (exact || shared)
            found->type = &entry->type;
        found->is_exact = exact;
    }
}

static gcd_declared_type decode_instantiation(decoder *decoder, unsigned depth)
{
    gcd_declared_type found = decode(decoder, depth + 1), arguments[MAX_ARGUMENTS];
    uint32_t count = gcd_signature_number(&decoder->signature);
    for (uint32_t i = 0; i < count && ep_cursor_ok(&decoder->signature); i++)
        arguments[i % MAX_ARGUMENTS] = decode(decoder, depth + 1);
    if (found.type && count <= MAX_ARGUMENTS && ep_cursor_ok(&decoder->signature))
        find_instantiation(decoder, &found, arguments, count);
    else
        found = (gcd_declared_type){.definition = found.definition, .is_reference = found.is_reference};
    return found;
}

static gcd_declared_type decode_array(decoder *decoder, bool has_shape, unsigned depth)
{
    ep_cursor *signature = &decoder->signature;
    gcd_declared_type element = decode(decoder, depth + 1);
    if (has_shape) {
        (void)gcd_signature_number(signature);
        for (int list = 0; list < 2; list++) /* The sizes, then the lower bounds. */
            for (uint32_t left = gcd_signature_number(signature); left && ep_cursor_ok(signature); left--)
                (void)gcd_signature_number(signature);
    }
    return (gcd_declared_type){.definition = element.definition,
                               .is_reference = true,
                               .is_array = true,
                               .element = element.is_exact ? element.type : NULL};
}

static gcd_declared_type decode(decoder *decoder, unsigned depth)
{
    ep_cursor *signature = &decoder->signature;
    uint8_t element = ep_cursor_u8(signature, "element");
    while (element == ELEMENT_REQUIRED_MODIFIER || element == ELEMENT_OPTIONAL_MODIFIER) {
        (void)gcd_signature_number(signature);
        element = ep_cursor_u8(signature, "element");
    }
    if (depth > MAX_NESTING || element == GCD_CLR_FUNCTION_POINTER)
        ep_cursor_reject(signature, "element");
    switch (ep_cursor_ok(signature) ? element : ELEMENT_VOID) {
    case GCD_CLR_REFERENCE:
    case GCD_CLR_STRUCT:
        return decode_token(decoder, element == GCD_CLR_REFERENCE);
    case ELEMENT_PARAMETER:
        return of_loaded(decoder->clr, gcd_clr_type_argument(decoder->clr, decoder->owner,
                                                             gcd_signature_number(signature)));
    case ELEMENT_INSTANTIATION:
        return decode_instantiation(decoder, depth);
    case ELEMENT_ARRAY:
    case ELEMENT_VECTOR:
        return decode_array(decoder, element == ELEMENT_ARRAY, depth);
    case GCD_CLR_POINTER:
    case ELEMENT_BY_REFERENCE:
        (void)decode(decoder, depth + 1);
        return (gcd_declared_type){0};
    case ELEMENT_VOID:
        return (gcd_declared_type){0};
    default:
        return decode_primitive(decoder->clr, element);
    }
}

gcd_declared_type gcd_clr_declared_type(gcd_clr *clr, const gcd_clr_field *field)
{
    uint64_t key = (uint64_t)field->owner->index << 32 | field->row;
    gcd_declared_type *known, found = {0};
    if (gcd_clr_recall(&clr->field_types, key, &known))
        return *known;
    const gcd_metadata *metadata = gcd_clr_metadata(clr, field->owner->module);
    uint8_t bytes[MAX_SIGNATURE];
    decoder decoder = {.clr = clr, .owner = field->owner, .comparisons_left = MAX_COMPARISONS};
    if (metadata)
        decoder.signature =
            gcd_metadata_blob(metadata, GCD_FIELD, field->row, GCD_FIELD_SIGNATURE, bytes, sizeof bytes);
    if (metadata && ep_cursor_u8(&decoder.signature, "kind") == FIELD_SIGNATURE)
        found = decode(&decoder, 0);
    known = gcd_clr_keep(clr, 1, sizeof *known);
    if (known && gcd_clr_remember(clr, &clr->field_types, key, known))
        *known = found;
    return found;
}

const gcd_clr_type *gcd_clr_field_type(gcd_clr *clr, const gcd_clr_field *field)
{
    return gcd_clr_declared_type(clr, field).type;
}
