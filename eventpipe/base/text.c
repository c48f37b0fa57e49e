#include "eventpipe/base/text.h"

enum {
    HIGH_SURROGATE = 0xD800,
    LOW_SURROGATE = 0xDC00,
    PAST_SURROGATES = 0xE000,
    PAST_BASIC_PLANE = 0x10000,
    PAST_UNICODE = 0x110000,
};

static uint32_t consume(ep_text *text, size_t size, uint32_t character)
{
    text->bytes += size;
    text->size -= size;
    return character;
}

static bool is_surrogate(uint32_t unit)
{
    return unit >= HIGH_SURROGATE && unit < PAST_SURROGATES;
}

static uint32_t unit_at(const uint8_t *bytes)
{
    return bytes[0] | (uint32_t)bytes[1] << 8;
}

static uint32_t next_utf16(ep_text *text)
{
    if (text->size < 2)
        return consume(text, 1, EP_REPLACEMENT_CHARACTER);
    uint32_t first = unit_at(text->bytes);
    if (!is_surrogate(first))
        return consume(text, 2, first);
    uint32_t second = text->size >= 4 ? unit_at(text->bytes + 2) : 0;
    if (first >= LOW_SURROGATE || second < LOW_SURROGATE || second >= PAST_SURROGATES)
        return consume(text, 2, EP_REPLACEMENT_CHARACTER);
    return consume(text, 4, PAST_BASIC_PLANE + ((first - HIGH_SURROGATE) << 10) + (second - LOW_SURROGATE));
}

static uint32_t next_utf8(ep_text *text)
{
    static const uint32_t smallest_of_length[] = {0, 0, 0x80, 0x800, PAST_BASIC_PLANE};
    uint8_t lead = text->bytes[0];
    if (lead < 0x80)
        return consume(text, 1, lead);
    size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC0 || lead >= 0xF8 || length > text->size)
        return consume(text, 1, EP_REPLACEMENT_CHARACTER);
    uint32_t character = lead & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text->bytes[i] & 0xC0) != 0x80)
            return consume(text, 1, EP_REPLACEMENT_CHARACTER);
        character = character << 6 | (text->bytes[i] & 0x3FU);
    }
    if (character < smallest_of_length[length] || character >= PAST_UNICODE || is_surrogate(character))
        return consume(text, 1, EP_REPLACEMENT_CHARACTER);
    return consume(text, length, character);
}

uint32_t ep_text_next(ep_text *text)
{
    return text->utf16 ? next_utf16(text) : next_utf8(text);
}

static size_t units_of(uint32_t character)
{
    return character < PAST_BASIC_PLANE ? 1 : 2;
}

size_t ep_text_utf16_units(ep_text text)
{
    size_t units = 0;
    while (text.size)
        units += units_of(ep_text_next(&text));
    return units;
}

ep_text ep_text_limit(ep_text text, size_t units)
{
    for (ep_text rest = text; rest.size;) {
        size_t left_before = rest.size;
        size_t needed = units_of(ep_text_next(&rest));
        if (needed > units) {
            text.size -= left_before;
            break;
        }
        units -= needed;
    }
    return text;
}

bool ep_text_equals(ep_text text, const char *utf8)
{
    ep_text other = ep_text_of(utf8);
    while (text.size && other.size)
        if (ep_text_next(&text) != ep_text_next(&other))
            return false;
    return text.size == 0 && other.size == 0;
}

char *ep_text_copy(ep_text text)
{
    ep_buffer copy = {0};
    ep_buffer_reserve(&copy, (text.utf16 ? text.size / 2 : text.size) + 1);
    ep_buffer_utf8(&copy, text);
    return ep_buffer_take_string(&copy);
}

void ep_buffer_utf8_character(ep_buffer *buffer, uint32_t character)
{
    if (character < 0x80) {
        ep_buffer_u8(buffer, (uint8_t)character);
        return;
    }
    unsigned continuations = character < 0x800 ? 1 : character < PAST_BASIC_PLANE ? 2 : 3;
    ep_buffer_u8(buffer, (uint8_t)(0xFF80U >> continuations | character >> (6 * continuations)));
    while (continuations--)
        ep_buffer_u8(buffer, (uint8_t)(0x80 | (character >> (6 * continuations) & 0x3F)));
}

static uint32_t next_without_nul(ep_text *text)
{
    uint32_t character = ep_text_next(text);
    return character ? character : EP_REPLACEMENT_CHARACTER;
}

size_t ep_plain_ascii_length(const uint8_t *bytes, size_t size)
{
    size_t length = 0;
    while (length < size && bytes[length] != 0 && bytes[length] < 0x80)
        length++;
    return length;
}

void ep_buffer_utf8(ep_buffer *buffer, ep_text text)
{
    size_t plain = text.utf16 ? 0 : ep_plain_ascii_length(text.bytes, text.size);
    if (plain > 0) {
        ep_buffer_put(buffer, text.bytes, plain);
        consume(&text, plain, 0);
    }
    while (text.size)
        ep_buffer_utf8_character(buffer, next_without_nul(&text));
}

void ep_buffer_utf16(ep_buffer *buffer, ep_text text)
{
    while (text.size) {
        uint32_t character = next_without_nul(&text);
        if (character >= PAST_BASIC_PLANE) {
            ep_buffer_u16(buffer, (uint16_t)(HIGH_SURROGATE + ((character - PAST_BASIC_PLANE) >> 10)));
            character = LOW_SURROGATE + (character & 0x3FF);
        }
        ep_buffer_u16(buffer, (uint16_t)character);
    }
}

ep_text ep_cursor_utf16z(ep_cursor *cursor, const char *field)
{
    size_t left = ep_cursor_left(cursor);
    size_t size = 0;
    while (left - size >= 2 && unit_at(cursor->bytes + cursor->position + size) != 0)
        size += 2;
    const uint8_t *bytes = ep_cursor_take(cursor, size + 2, field);
    return (ep_text){.bytes = bytes, .size = bytes ? size : 0, .utf16 = true};
}
