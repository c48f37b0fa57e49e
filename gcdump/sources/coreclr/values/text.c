/* A value on one line, as a debugger shows it. */
#include "gcdump/sources/coreclr/values/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "eventpipe/base/text.h"
#include "gcdump/sources/coreclr/values/value.h"

/* Numbers, enums, dates and the like as text, spelled as .NET's invariant culture would. */

#define TICKS_PER_SECOND UINT64_C(10000000)
#define TICKS_PER_MINUTE (60 * TICKS_PER_SECOND)
#define TICKS_PER_DAY (TICKS_PER_MINUTE * 60 * 24)
#define SECONDS_BEFORE_1970 INT64_C(62135596800)
#define DATE_KIND_SHIFT 62

/* As it would stand between two of the quote in C#. */
static void put_escaped(ep_buffer *out, uint32_t character, char quote)
{
    static const char letters[] = {['\0'] = '0', ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r'};
    if (character == (uint32_t)quote || character == '\\')
        ep_buffer_printf(out, "\\%c", (char)character);
    else if (character < sizeof letters && letters[character])
        ep_buffer_printf(out, "\\%c", letters[character]);
    else if (character < ' ' || (character >= 0xD800 && character <= 0xDFFF))
        ep_buffer_printf(out, "\\u%04x", character);
    else
        ep_buffer_utf8_character(out, character);
}

/* With the fewest digits that read back as the same number. */
static void put_real(ep_buffer *out, double number, bool is_single)
{
    if (!isfinite(number)) {
        ep_buffer_string(out, isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
        return;
    }
    char text[40];
    for (int digits = is_single ? 6 : 15; digits <= 17; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, number);
        if (is_single ? strtof(text, NULL) == (float)number : strtod(text, NULL) == number)
            break;
    }
    ep_buffer_string(out, text);
}

static void put_primitive(ep_buffer *out, gcd_clr_element kind, int64_t bits)
{
    union {
        int64_t bits;
        float single;
        double real;
    } number = {bits};
    switch (kind) {
    case GCD_CLR_BOOLEAN:
        ep_buffer_string(out, bits ? "true" : "false");
        break;
    case GCD_CLR_CHAR:
        ep_buffer_u8(out, '\'');
        put_escaped(out, (uint32_t)bits, '\'');
        ep_buffer_u8(out, '\'');
        break;
    case GCD_CLR_R4:
    case GCD_CLR_R8:
        put_real(out, kind == GCD_CLR_R4 ? number.single : number.real, kind == GCD_CLR_R4);
        break;
    case GCD_CLR_U8:
        ep_buffer_printf(out, "%" PRIu64, (uint64_t)bits);
        break;
    case GCD_CLR_POINTER:
    case GCD_CLR_FUNCTION_POINTER:
    case GCD_CLR_NATIVE_INT:
    case GCD_CLR_NATIVE_UINT:
        ep_buffer_printf(out, "0x%" PRIx64, (uint64_t)bits);
        break;
    default:
        ep_buffer_printf(out, "%" PRId64, bits);
    }
}

/* Whether the enum has [Flags] is not read, so a combination shows its number too. */
static void put_enum(gcd_clr *clr, gcd_clr_value value, ep_buffer *out)
{
    size_t count = 0, start = out->size;
    const gcd_clr_enum_member *members = gcd_clr_enum_members(clr, value.type, &count);
    int64_t number = gcd_clr_integer(clr, value);
    uint64_t bits = (uint64_t)number & UINT64_MAX >> (64 - 8 * gcd_clr_primitive_size(value.kind)),
             rest = bits;
    for (size_t i = 0; i < count; i++) {
        if (members[i].value == bits) {
            ep_buffer_string(out, members[i].name);
            return;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (__builtin_popcountll(members[i].value) == 1 && (rest & members[i].value)) {
            ep_buffer_printf(out, "%s%s", rest == bits ? "" : " | ", members[i].name);
            rest &= ~members[i].value;
        }
    }
    bool is_combination = bits != 0 && rest == 0;
    if (!is_combination)
        out->size = start;
    ep_buffer_string(out, is_combination ? " (" : "");
    put_primitive(out, value.kind, number);
    ep_buffer_string(out, is_combination ? ")" : "");
}

static void put_clock(ep_buffer *out, uint64_t ticks)
{
    uint64_t seconds = ticks % TICKS_PER_DAY / TICKS_PER_SECOND, fraction = ticks % TICKS_PER_SECOND;
    ep_buffer_printf(out, "%02" PRIu64 ":%02" PRIu64 ":%02" PRIu64, seconds / 3600, seconds / 60 % 60,
                     seconds % 60);
    int digits = 7;
    for (; fraction && fraction % 10 == 0; fraction /= 10)
        digits--;
    if (fraction)
        ep_buffer_printf(out, ".%0*" PRIu64, digits, fraction);
}

static void put_day(ep_buffer *out, uint64_t days)
{
    struct tm day = {0};
    gmtime_r(&(time_t){(int64_t)(days * (TICKS_PER_DAY / TICKS_PER_SECOND)) - SECONDS_BEFORE_1970}, &day);
    ep_buffer_printf(out, "%04d-%02d-%02d", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday);
}

static void put_moment(ep_buffer *out, uint64_t ticks)
{
    ticks &= (UINT64_C(1) << DATE_KIND_SHIFT) - 1;
    put_day(out, ticks / TICKS_PER_DAY);
    ep_buffer_u8(out, 'T');
    put_clock(out, ticks);
}

static uint64_t word_of(gcd_clr *clr, gcd_clr_value value)
{
    return gcd_space_u64(gcd_clr_space(clr), value.address);
}

static void put_date_time(gcd_clr *clr, gcd_clr_value value, ep_buffer *out)
{
    static const char *const kinds[] = {"", "Z", " local", " local"};
    put_moment(out, word_of(clr, value));
    ep_buffer_string(out, kinds[word_of(clr, value) >> DATE_KIND_SHIFT]);
}

static void put_date_time_offset(gcd_clr *clr, gcd_clr_value value, ep_buffer *out)
{
    int minutes = (int16_t)gcd_clr_integer_member(clr, value, "_offsetMinutes");
    put_moment(out,
               word_of(clr, gcd_clr_member(clr, value, "_dateTime")) + (uint64_t)minutes * TICKS_PER_MINUTE);
    ep_buffer_printf(out, "%c%02d:%02d", minutes < 0 ? '-' : '+', abs(minutes) / 60, abs(minutes) % 60);
}

static void put_time_span(gcd_clr *clr, gcd_clr_value value, ep_buffer *out)
{
    uint64_t ticks = word_of(clr, value);
    if ((int64_t)ticks < 0) {
        ep_buffer_u8(out, '-');
        ticks = 0 - ticks;
    }
    if (ticks >= TICKS_PER_DAY)
        ep_buffer_printf(out, "%" PRIu64 ".", ticks / TICKS_PER_DAY);
    put_clock(out, ticks);
}

static void put_date_only(gcd_clr *clr, gcd_clr_value value, ep_buffer *out)
{
    put_day(out, gcd_space_u32(gcd_clr_space(clr), value.address));
}

static void put_guid(gcd_clr *clr, gcd_clr_value value, ep_buffer *out)
{
    /* The first three groups are little-endian numbers. */
    static const uint8_t order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    uint8_t bytes[sizeof order];
    gcd_space_read(gcd_clr_space(clr), value.address, bytes, sizeof bytes);
    for (size_t i = 0; i < sizeof order; i++)
        ep_buffer_printf(out, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes[order[i]]);
}

static void put_decimal(gcd_clr *clr, gcd_clr_value value, ep_buffer *out)
{
    struct {
        uint32_t flags, high, low, middle;
    } parts;
    gcd_space_read(gcd_clr_space(clr), value.address, &parts, sizeof parts);
    uint32_t limbs[] = {parts.high, parts.middle, parts.low};
    size_t scale = parts.flags >> 16 & 0xFF, count = 0;
    char digits[0x100];
    while (count <= scale || limbs[0] || limbs[1] || limbs[2]) {
        uint64_t rest = 0;
        for (size_t i = 0; i < EP_COUNT_OF(limbs); i++) {
            rest = rest << 32 | limbs[i];
            limbs[i] = (uint32_t)(rest / 10);
            rest %= 10;
        }
        digits[count++] = (char)('0' + rest);
    }
    ep_buffer_string(out, parts.flags >> 31 ? "-" : "");
    for (; count > 0; count--)
        ep_buffer_printf(out, "%s%c", count == scale ? "." : "", digits[count - 1]);
}

typedef void struct_writer(gcd_clr *clr, gcd_clr_value value, ep_buffer *out);

static struct_writer *writer_of(gcd_clr *clr, gcd_clr_value value)
{
    static const struct {
        const char *name;
        struct_writer *write;
    } writers[] = {
        {"System.DateTime", put_date_time}, {"System.DateTimeOffset", put_date_time_offset},
        {"System.TimeSpan", put_time_span}, {"System.TimeOnly", put_time_span},
        {"System.DateOnly", put_date_only}, {"System.Guid", put_guid},
        {"System.Decimal", put_decimal},
    };
    const char *name = value.kind == GCD_CLR_STRUCT && value.type ? gcd_clr_type_name(clr, value.type) : NULL;
    for (size_t i = 0; name && i < EP_COUNT_OF(writers); i++)
        if (strcmp(name, writers[i].name) == 0)
            return writers[i].write;
    return NULL;
}

bool gcd_clr_is_scalar(gcd_clr *clr, gcd_clr_value value)
{
    return gcd_clr_primitive_size(value.kind) > 0 || writer_of(clr, value);
}

/* The value must be a scalar. */
static void clr_put_scalar(gcd_clr *clr, gcd_clr_value value, ep_buffer *out)
{
    uint8_t first;
    struct_writer *write = writer_of(clr, value);
    if (!gcd_space_read(gcd_clr_space(clr), value.address, &first, sizeof first))
        ep_buffer_u8(out, '?');
    else if (write)
        write(clr, value, out);
    else if (value.type && value.type->is_enum)
        put_enum(clr, value, out);
    else
        put_primitive(out, value.kind, gcd_clr_integer(clr, value));
}

/* A value on one line, as a debugger shows it. */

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
        put_escaped(out, ep_text_next(&text), '"');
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
        clr_put_scalar(clr, value, writer->out);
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
