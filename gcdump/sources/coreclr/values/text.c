#include "gcdump/sources/coreclr/values/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "eventpipe/base/text.h"
#include "gcdump/sources/coreclr/values/collections.h"
#include "gcdump/sources/coreclr/values/scalars.h"

enum {
    ITEMS_SHOWN = 4,
    FIELDS_SHOWN = 8,
    FIELDS_TRIED = 48,
    BOXED_WORD_SIZE = 24,
    DEEPEST_VALUE = 4, /* Bounds the recursion. Objects are entered only from depths 0 and 1. */
    DEEPEST_OBJECT = 1,
    CHARACTER_ARRAY_DATA_OFFSET = 16,
};

typedef struct writer {
    gcd_clr *clr;
    const gcd_value_style *style;
    ep_buffer *out;
} writer;

/* Fills the part of `units` that a run of characters, which starts at `position` in the whole text, covers.
 */
static bool read_units(const writer *writer, uint64_t address, uint64_t position, uint64_t length,
                       ep_buffer *units)
{
    uint64_t room = units->size / 2;
    if (position >= room || length == 0)
        return true;
    size_t count = length < room - position ? length : room - position;
    return gcd_space_read(gcd_clr_space(writer->clr), address, units->bytes + 2 * position, 2 * count);
}

/* A builder is its last chunk, and links to the earlier ones. */
static bool read_builder(const writer *writer, gcd_clr_value chunk, ep_buffer *units)
{
    gcd_clr *clr = writer->clr;
    for (gcd_chain chain = {0}; gcd_chain_goes_on(&chain, chunk.address);
         chunk = gcd_clr_member(clr, chunk, "m_ChunkPrevious"))
        if (!read_units(writer,
                        gcd_clr_member(clr, chunk, "m_ChunkChars").address + CHARACTER_ARRAY_DATA_OFFSET,
                        (uint32_t)gcd_clr_integer_member(clr, chunk, "m_ChunkOffset"),
                        (uint32_t)gcd_clr_integer_member(clr, chunk, "m_ChunkLength"), units))
            return false;
    return true;
}

static void put_units(const writer *writer, ep_text text, uint64_t length, bool is_bare)
{
    ep_buffer *out = writer->out;
    const char *mark = length > writer->style->characters ? GCD_CUT_MARK : "";
    text = ep_text_limit(text, writer->style->characters);
    if (is_bare) {
        ep_buffer_utf8(out, text);
        ep_buffer_string(out, mark);
        return;
    }
    ep_buffer_u8(out, '"');
    while (text.size > 0)
        gcd_put_escaped(out, ep_text_next(&text), '"');
    ep_buffer_printf(out, "%s\"", mark);
    if (*mark)
        ep_buffer_printf(out, " (%" PRIu64 " characters)", length);
}

/* Of a string or a StringBuilder. */
static bool put_text(const writer *writer, gcd_clr_value value, unsigned depth)
{
    gcd_clr *clr = writer->clr;
    uint64_t length = value.type->is_string ? gcd_clr_length(clr, value)
                                            : (uint32_t)(gcd_clr_integer_member(clr, value, "m_ChunkOffset") +
                                                         gcd_clr_integer_member(clr, value, "m_ChunkLength"));
    /* One more than is shown, so that the cut does not split a surrogate pair. */
    size_t count = length > writer->style->characters ? (size_t)writer->style->characters + 1 : length;
    ep_buffer units = {0};
    if (count > 0 && ep_buffer_extend(&units, 2 * count))
        memset(units.bytes, 0, units.size);
    writer->out->failed |= units.failed;
    bool is_read = value.type->is_string
                       ? read_units(writer, value.address + GCD_CLR_STRING_DATA, 0, length, &units)
                       : read_builder(writer, value, &units);
    if (is_read)
        put_units(writer, (ep_text){units.bytes, units.size, true}, length,
                  depth == 0 && writer->style->bare);
    ep_buffer_free(&units);
    return is_read;
}

static bool put_value(const writer *writer, gcd_clr_value value, unsigned depth);

/* For where something must stand: failing its contents, a value is shown by the short name of its type. */
static void put_value_or_type(const writer *writer, gcd_clr_value value, unsigned depth)
{
    if (put_value(writer, value, depth))
        return;
    const char *name = value.type ? gcd_clr_type_name(writer->clr, value.type) : NULL;
    if (!name) {
        ep_buffer_string(writer->out, value.kind == GCD_CLR_REFERENCE && !value.address ? "null" : "?");
        return;
    }
    const char *end = name + strcspn(name + 1, "<[") + 1, *dot = memrchr(name, '.', (size_t)(end - name));
    name = dot ? dot + 1 : name;
    ep_buffer_put(writer->out, name, (size_t)(end - name));
    if (value.type->rank > 0)
        ep_buffer_printf(writer->out, "[%u]", gcd_clr_length(writer->clr, value));
}

static void put_items(const writer *writer, const gcd_clr_items *items, unsigned depth)
{
    ep_buffer *out = writer->out;
    ep_buffer_printf(out, "Count = %" PRIu64, items->count);
    for (size_t i = 0; i < items->listed; i++) {
        ep_buffer_string(out, i == 0 ? " {" : ", ");
        if (items->has_keys) {
            put_value_or_type(writer, items->items[i].key, depth + 1);
            ep_buffer_string(out, ": ");
        }
        put_value_or_type(writer, items->items[i].value, depth + 1);
    }
    if (items->listed > 0)
        ep_buffer_string(out, items->listed < items->count ? ", " GCD_CUT_MARK "}" : "}");
}

static bool says_little(gcd_clr *clr, gcd_clr_value value)
{
    uint64_t word = 0;
    if (value.kind == GCD_CLR_POINTER || value.kind == GCD_CLR_NATIVE_INT ||
        value.kind == GCD_CLR_NATIVE_UINT)
        return true;
    if (value.kind != GCD_CLR_STRUCT)
        return value.kind != GCD_CLR_REFERENCE && gcd_clr_integer(clr, value) == 0;
    /* A struct of one word, as a date or a duration is. */
    return gcd_clr_is_scalar(clr, value) && value.type->base_size == BOXED_WORD_SIZE &&
           gcd_space_read(gcd_clr_space(clr), value.address, &word, sizeof word) && word == 0;
}

/* What a field of a sample is worth. They are shown in this order. */
typedef enum field_rank {
    IDENTIFIES,
    IS_TEXT,
    IS_DETAIL,
    IS_PLUMBING, /* Left out. */
} field_rank;

/* Whether the word is the name's last, as in "_key", "CacheKey" and "m_name". */
static bool ends_in_word(const char *name, const char *word)
{
    size_t length = strlen(name), size = strlen(word);
    const char *last = name + (length > size ? length - size : 0);
    return strcasecmp(last, word) == 0 && (last == name || last[-1] == '_' || isupper((unsigned char)*last));
}

/* The framework's own numbers are flags, hashes and versions, unless they are what it holds for the program.
 */
static field_rank rank_of(gcd_clr *clr, const gcd_clr_field *field, gcd_clr_value held)
{
    const char *name = field->name;
    if (says_little(clr, held) || ep_starts_with(name, "<>"))
        return IS_PLUMBING;
    if (ends_in_word(name, "key") || ends_in_word(name, "name"))
        return IDENTIFIES;
    if (gcd_clr_is_object(held) && held.type->is_string)
        return IS_TEXT;
    bool is_number = gcd_clr_primitive_size(held.kind) && !(held.type && held.type->is_enum);
    bool is_payload = ends_in_word(name, "value") || strncasecmp(name, "item", strlen("item")) == 0;
    return is_number && !is_payload && gcd_clr_name_starts(clr, field->owner, "System.") ? IS_PLUMBING
                                                                                         : IS_DETAIL;
}

/* Returns how many fields there have been to show. A key may be an object, and is then entered. */
static size_t put_fields_of_rank(const writer *writer, gcd_clr_value value, unsigned depth, field_rank rank,
                                 size_t shown)
{
    ep_buffer *out = writer->out;
    const gcd_clr_field *field = NULL;
    for (int i = 0; i < FIELDS_TRIED && shown <= FIELDS_SHOWN &&
                    (field = gcd_clr_next_field(writer->clr, value.type, field));
         i++) {
        gcd_clr_value held = gcd_clr_field_of(writer->clr, value, field);
        if ((writer->style->is_sample ? rank_of(writer->clr, field, held) : IS_DETAIL) != rank)
            continue;
        size_t start = out->size;
        ep_buffer_printf(out, "%s%s = ", shown ? ", " : "{", field->name);
        unsigned below = depth < DEEPEST_OBJECT && rank != IDENTIFIES ? DEEPEST_OBJECT + 1 : depth + 1;
        bool has_text = put_value(writer, held, below);
        if (!has_text || ++shown > FIELDS_SHOWN)
            out->size = start;
    }
    return shown;
}

static bool put_fields(const writer *writer, gcd_clr_value value, unsigned depth)
{
    size_t shown = 0;
    for (field_rank rank = writer->style->is_sample ? IDENTIFIES : IS_DETAIL; rank < IS_PLUMBING; rank++)
        shown = put_fields_of_rank(writer, value, depth, rank, shown);
    if (shown > 0)
        ep_buffer_string(writer->out, shown > FIELDS_SHOWN ? ", " GCD_CUT_MARK "}" : "}");
    return shown > 0;
}

static bool is_nullable(gcd_clr *clr, gcd_clr_value value)
{
    return value.kind == GCD_CLR_STRUCT && gcd_clr_name_starts(clr, value.type, "System.Nullable<");
}

static bool is_named(gcd_clr *clr, gcd_clr_value value, const char *name)
{
    return gcd_clr_name_starts(clr, value.type, name) && !gcd_clr_type_name(clr, value.type)[strlen(name)];
}

static bool put_type_object(const writer *writer, gcd_clr_value value)
{
    gcd_clr *clr = writer->clr;
    const gcd_clr_type *type = gcd_clr_type_at(clr, (uint64_t)gcd_clr_integer_member(clr, value, "m_handle"));
    const char *name = type ? gcd_clr_type_name(clr, type) : NULL;
    if (name)
        ep_buffer_printf(writer->out, "typeof(%s)", name);
    return name != NULL;
}

/* False, with nothing appended, if there is nothing to show. A null is shown only at the top. */
static bool put_value(const writer *writer, gcd_clr_value value, unsigned depth)
{
    gcd_clr *clr = writer->clr;
    value = gcd_clr_unbox(value);
    if (is_nullable(clr, value))
        value = gcd_clr_integer_member(clr, value, "hasValue") ? gcd_clr_member(clr, value, "value")
                                                               : gcd_clr_object(clr, 0);
    else if (is_named(clr, value, "System.Uri"))
        value = gcd_clr_member(clr, value, "_string");
    if (gcd_clr_is_scalar(clr, value)) {
        gcd_clr_put_scalar(clr, value, writer->out);
        return true;
    }
    if (!value.type) {
        bool shows_null = value.kind == GCD_CLR_REFERENCE && depth == 0;
        ep_buffer_string(writer->out, shows_null ? "null" : "");
        return shows_null;
    }
    if (gcd_clr_is_object(value) &&
        (value.type->is_string || is_named(clr, value, "System.Text.StringBuilder")))
        return put_text(writer, value, depth);
    if (is_named(clr, value, "System.RuntimeType"))
        return put_type_object(writer, value);
    if (depth > (value.kind == GCD_CLR_REFERENCE ? DEEPEST_OBJECT : DEEPEST_VALUE) || value.type->is_delegate)
        return false;
    gcd_clr_item shown[ITEMS_SHOWN];
    gcd_clr_items items = {
        .items = shown, .capacity = depth ? 0 : ITEMS_SHOWN, .spread = writer->style->is_sample};
    if (!gcd_clr_list_items(clr, value, &items))
        return put_fields(writer, value, depth);
    if (depth == 0)
        put_items(writer, &items, depth);
    return depth == 0;
}

void gcd_clr_put_value(gcd_clr *clr, gcd_clr_value value, const gcd_value_style *style, ep_buffer *out)
{
    put_value(&(writer){clr, style, out}, value, 0);
}

bool gcd_clr_reads_whole(gcd_clr *clr, gcd_clr_value value)
{
    return gcd_clr_is_scalar(clr, value) || is_nullable(clr, value) ||
           gcd_clr_list_items(clr, value, &(gcd_clr_items){0});
}
