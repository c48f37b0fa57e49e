#include "gcdump/sources/gcdump_file/primitives.h"

void gcd_put_string(ep_buffer *out, const char *text)
{
    ep_buffer units = {0};
    ep_buffer_utf16(&units, ep_text_of(text));
    ep_buffer_u32(out, text ? (uint32_t)(units.size / 2) : UINT32_MAX);
    for (size_t i = 0; i + 1 < units.size; i += 2)
        ep_buffer_utf8_character(out, units.bytes[i] | (uint32_t)units.bytes[i + 1] << 8);
    out->failed |= units.failed;
    ep_buffer_free(&units);
}

/* The stock reader tells a unit's length by its first byte alone, so any byte is accepted here too. */
static uint16_t get_unit(ep_cursor *in)
{
    unsigned lead = ep_cursor_u8(in, "string");
    if (lead < 0x80)
        return (uint16_t)lead;
    unsigned unit = (lead & 0x1F) << 6 | (ep_cursor_u8(in, "string") & 0x3FU);
    if (lead >= 0xE0)
        unit = unit << 6 | (ep_cursor_u8(in, "string") & 0x3FU);
    return (uint16_t)unit;
}

void gcd_get_string_units(ep_cursor *in, uint32_t units, ep_buffer *out)
{
    size_t left = units < ep_cursor_left(in) ? units : ep_cursor_left(in);
    size_t plain = left ? ep_plain_ascii_length(in->bytes + in->position, left) : 0;
    if (plain > 0)
        ep_buffer_put(out, ep_cursor_take(in, plain, "string"), plain);

    ep_buffer utf16 = {0};
    for (size_t i = plain; i < units && ep_cursor_ok(in); i++)
        ep_buffer_u16(&utf16, get_unit(in));
    ep_buffer_utf8(out, (ep_text){.bytes = utf16.bytes, .size = utf16.size, .utf16 = true});
    out->failed |= utf16.failed;
    ep_buffer_free(&utf16);
}
