#include "gcdump/report/table/escape.h"

static bool steers_a_terminal(uint32_t character)
{
    return character < 0x20 || (character >= 0x7F && character <= 0x9F) || character == 0x061C ||
           character == 0x200E || character == 0x200F || (character >= 0x2028 && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069);
}

static void put_for_terminal(ep_buffer *out, uint32_t character)
{
    if (!steers_a_terminal(character))
        ep_buffer_utf8_character(out, character);
    else if (character < 0x80)
        ep_buffer_printf(out, "\\x%02x", character);
    else
        ep_buffer_printf(out, "\\u%04x", character);
}

void gcd_escape_for_terminal(ep_buffer *out, const char *text)
{
    for (ep_text rest = ep_text_of(text); rest.size;)
        put_for_terminal(out, ep_text_next(&rest));
}

/* "<script" is harmless inside a script element unless "<!--" came before it. */
static bool upsets_a_script_element(uint32_t character, ep_text rest)
{
    return character == '<' && rest.size && (rest.bytes[0] == '/' || rest.bytes[0] == '!');
}

void gcd_escape_for_json(ep_buffer *out, const char *text)
{
    ep_buffer_u8(out, '"');
    for (ep_text rest = ep_text_of(text); rest.size;) {
        uint32_t character = ep_text_next(&rest);
        if (character == '"' || character == '\\')
            ep_buffer_u8(out, '\\');
        if (steers_a_terminal(character) || upsets_a_script_element(character, rest))
            ep_buffer_printf(out, "\\u%04x", character);
        else
            ep_buffer_utf8_character(out, character);
    }
    ep_buffer_u8(out, '"');
}

static bool starts_a_formula(const char *text)
{
    text += strspn(text, " ");
    return *text && strchr("=+-@", *text);
}

void gcd_escape_for_csv(ep_buffer *out, const char *text)
{
    /* A semicolon parts the fields in many locales' spreadsheets. */
    bool quoted = strpbrk(text, ",;\"") != NULL;
    if (quoted)
        ep_buffer_u8(out, '"');
    if (starts_a_formula(text))
        ep_buffer_u8(out, '\'');
    for (ep_text rest = ep_text_of(text); rest.size;) {
        uint32_t character = ep_text_next(&rest);
        if (character == '"')
            ep_buffer_u8(out, '"');
        put_for_terminal(out, character);
    }
    if (quoted)
        ep_buffer_u8(out, '"');
}
