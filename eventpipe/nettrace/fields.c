/* Decodes a payload by the description in its metadata. */
#include <inttypes.h>
#include <stdio.h>

#include "eventpipe/nettrace/tables.h"

/* Arrays of empty structs take no bytes, so the payload's size alone does not bound the work. */
#define MAX_STEPS 200000U

typedef struct listing {
    const ep_described_field *fields;
    ep_codec *codec;
    char name[256];
    unsigned steps;
} listing;

static void report_text(listing *list, const char *text)
{
    ep_codec_report(list->codec,
                    (ep_field){.name = list->name, .kind = EP_FIELD_TEXT, .text = ep_text_of(text)});
}

static void report_unsigned(listing *list, uint64_t value)
{
    ep_codec_report(list->codec, (ep_field){.name = list->name, .kind = EP_FIELD_NUMBER, .number = value});
}

static void report_signed(listing *list, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    if (value < 0)
        report_text(list, text);
    else
        report_unsigned(list, (uint64_t)value);
}

static uint64_t take(listing *list, size_t width)
{
    return ep_cursor_uint(&list->codec->in, width, "field");
}

static void list_integer(listing *list, uint32_t code)
{
    unsigned width = 1U << (code - EP_CODE_I8) / 2;
    unsigned unused_bits = 64 - 8 * width;
    uint64_t value = take(list, width);
    if ((code - EP_CODE_I8) % 2 == 0)
        report_signed(list, (int64_t)(value << unused_bits) >> unused_bits);
    else
        report_unsigned(list, value);
}

static void list_real(listing *list, bool is_single)
{
    uint64_t bits = take(list, is_single ? 4 : 8);
    float single;
    double real;
    memcpy(&single, &bits, sizeof single);
    memcpy(&real, &bits, sizeof real);
    char text[32];
    snprintf(text, sizeof text, "%.*g", is_single ? 7 : 15, is_single ? (double)single : real);
    report_text(list, text);
}

static void list_guid(listing *list)
{
    uint64_t head = take(list, 8);
    uint64_t tail = __builtin_bswap64(take(list, 8));
    char text[40];
    snprintf(text, sizeof text, "%08x-%04x-%04x-%04x-%012" PRIx64, (uint32_t)head, (uint16_t)(head >> 32),
             (uint16_t)(head >> 48), (uint16_t)(tail >> 48), tail << 16 >> 16);
    report_text(list, text);
}

static void list_bytes(listing *list, ep_field_kind kind, size_t size, bool utf16)
{
    ep_text text = {ep_cursor_take(&list->codec->in, size, "field"), size, utf16};
    ep_codec_report(list->codec, (ep_field){.name = list->name, .kind = kind, .text = text});
}

static void list_scalar(listing *list, uint32_t code)
{
    ep_cursor *in = &list->codec->in;
    if (code >= EP_CODE_I8 && code <= EP_CODE_U64) {
        list_integer(list, code);
    } else if (code == EP_CODE_BOOL32 || code == EP_CODE_BOOL8) {
        report_text(list, take(list, code == EP_CODE_BOOL8 ? 1 : 4) ? "true" : "false");
    } else if (code == EP_CODE_F32 || code == EP_CODE_F64) {
        list_real(list, code == EP_CODE_F32);
    } else if (code == EP_CODE_DECIMAL) {
        list_bytes(list, EP_FIELD_BYTES, 16, false);
    } else if (code == EP_CODE_DATE) {
        report_unsigned(list, take(list, 8));
    } else if (code == EP_CODE_GUID) {
        list_guid(list);
    } else if (code == EP_CODE_STRING) {
        ep_text text = ep_cursor_utf16z(in, "field");
        ep_codec_report(list->codec, (ep_field){.name = list->name, .kind = EP_FIELD_TEXT, .text = text});
    } else if (code == EP_CODE_VARINT) {
        report_unsigned(list, ep_cursor_varint(in, "field"));
    } else if (code == EP_CODE_SIGNED_VARINT) {
        uint64_t zigzag = ep_cursor_varint(in, "field");
        report_signed(list, (int64_t)(zigzag >> 1 ^ -(zigzag & 1)));
    } else if (code == EP_CODE_UTF8_UNIT || code == EP_CODE_UTF16_UNIT) {
        list_bytes(list, EP_FIELD_TEXT, code == EP_CODE_UTF8_UNIT ? 1 : 2, code == EP_CODE_UTF16_UNIT);
    } else {
        ep_cursor_reject(in, "field type");
    }
}

static void list_value(listing *list, size_t index);

static void list_members(listing *list, size_t first, size_t end)
{
    size_t length = strlen(list->name);
    for (size_t i = first; i < end && ep_codec_ok(list->codec); i = list->fields[i].end) {
        const char *name = list->fields[i].name;
        snprintf(list->name + length, sizeof list->name - length, "%s%s", length && *name ? "." : "", name);
        list_value(list, i);
    }
}

/* Arrays of bytes and of characters come as one value. */
static void list_elements(listing *list, size_t element, size_t count)
{
    uint32_t code = list->fields[element].code;
    if (code == EP_CODE_U8 || code == EP_CODE_UTF8_UNIT || code == EP_CODE_UTF16_UNIT) {
        bool utf16 = code == EP_CODE_UTF16_UNIT;
        list_bytes(list, code == EP_CODE_U8 ? EP_FIELD_BYTES : EP_FIELD_TEXT, count << utf16, utf16);
        return;
    }
    size_t length = strlen(list->name);
    for (size_t i = 0; i < count && ep_codec_ok(list->codec); i++) {
        snprintf(list->name + length, sizeof list->name - length, "[%zu]", i);
        list_value(list, element);
    }
}

static size_t element_size(uint32_t code)
{
    if (code >= EP_CODE_I8 && code <= EP_CODE_U64)
        return (size_t)1 << (code - EP_CODE_I8) / 2;
    static const uint8_t sizes[] = {
        [EP_CODE_BOOL32] = 4, [EP_CODE_UTF16_UNIT] = 2, [EP_CODE_F32] = 4,   [EP_CODE_F64] = 8,
        [EP_CODE_DATE] = 8,   [EP_CODE_GUID] = 16,      [EP_CODE_BOOL8] = 1, [EP_CODE_UTF8_UNIT] = 1};
    return code < EP_COUNT_OF(sizes) ? sizes[code] : 0;
}

/* The elements lie elsewhere in the payload. Those that are not scalars come as bytes. */
static void list_located_array(listing *list, size_t index)
{
    ep_cursor *in = &list->codec->in;
    size_t offset = take(list, 2);
    size_t size = take(list, 2);
    size_t resume = in->position;
    if (list->fields[index].code == EP_CODE_RELATIVE_ARRAY)
        offset += resume;
    if (!ep_cursor_ok(in) || offset > in->size) {
        ep_cursor_reject(in, "array offset");
        return;
    }
    in->position = offset;
    size_t each = element_size(list->fields[index + 1].code);
    if (each)
        list_elements(list, index + 1, size / each);
    else
        list_bytes(list, EP_FIELD_BYTES, size, false);
    if (ep_cursor_ok(in))
        in->position = resume;
}

static void list_value(listing *list, size_t index)
{
    const ep_described_field *field = &list->fields[index];
    if (++list->steps > MAX_STEPS)
        ep_cursor_reject(&list->codec->in, "number of fields");
    else if (field->code == EP_CODE_STRUCT)
        list_members(list, index + 1, field->end);
    else if (field->code == EP_CODE_ARRAY)
        list_elements(list, index + 1, take(list, 2));
    else if (field->code == EP_CODE_FIXED_ARRAY)
        list_elements(list, index + 1, field->fixed_count);
    else if (field->code == EP_CODE_RELATIVE_ARRAY || field->code == EP_CODE_ABSOLUTE_ARRAY)
        list_located_array(list, index);
    else
        list_scalar(list, field->code);
}

bool ep_trace_list_fields(const ep_trace_metadata *metadata, ep_codec *payload)
{
    listing list = {.fields = metadata->described, .codec = payload};
    list_members(&list, 0, metadata->field_count);
    return ep_codec_ok(payload);
}
