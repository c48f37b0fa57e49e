/* The types of fields, and from them the names of references. */
#include "eventpipe/base/search.h"
#include "gcdump/sources/coreclr/internal.h"

/* Every loaded type, from two tables of each module: its definitions by row, and the hash table of the
 * instantiations and arrays that it is the loader of. A live process may be changing them, so a type is
 * listed only if its method table is valid. */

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

/* The first loaded instantiation of a generic definition; next_alike leads to the rest. */
static const gcd_type_entry *clr_instantiations(gcd_clr *clr, const gcd_clr_type *definition)
{
    const gcd_type_entry *first;
    gcd_clr_list_types(clr);
    (void)gcd_clr_recall(&clr->alike, definition_key(gcd_entry_of_type(definition)), &first);
    return first;
}

/* The loaded definition with this hash of its name, if there is only one. */
static const gcd_clr_type *clr_only_definition(gcd_clr *clr, uint64_t hash)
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

/* A field does not point at its type, so its signature is decoded, with the owner's arguments put in for the
 * type parameters, and the result is looked for among the loaded types. */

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
                 : table == GCD_TYPE_REF ? clr_only_definition(clr, found.definition)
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
    for (const gcd_type_entry *entry = clr_instantiations(decoder->clr, definition);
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

/* Names each reference that the GC knows of in a type, by going down through the fields that hold its offset.
 * The GC's description decides where references are, so a field that is misread can only lose a name. */

enum {
    MAX_SLOTS = 1 << 18,
    MAX_STRUCT_NESTING = 32,
    BOX_OVERHEAD = 16,
};

/* The last field that starts at or before the offset, of those that can hold a reference there. */
static const gcd_clr_field *field_holding(const gcd_clr_field *fields, size_t count, uint32_t offset)
{
    size_t low = EP_FIRST_ABOVE(fields, count, offset, offset);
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
