#include "gcdump/report/table/escape.h"

#include <ctype.h>
#include <stdlib.h>

#define LONGEST_MARKDOWN_TEXT 3000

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

char *gcd_displayable(ep_buffer *buffer, size_t most_bytes)
{
    char *text = ep_buffer_take_string(buffer);
    if (!text)
        return NULL;
    ep_buffer escaped = {0};
    gcd_escape_for_terminal(&escaped, text);
    free(text);
    ep_text whole = {.bytes = escaped.bytes, .size = escaped.size};
    ep_text kept = ep_text_limit(whole, most_bytes);
    escaped.size = kept.size;
    if (kept.size < whole.size)
        ep_buffer_string(&escaped, "...");
    return ep_buffer_take_string(&escaped);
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

/* For free(). It fails `out` when out of memory. */
static char *markdown_text(ep_buffer *out, const char *text)
{
    ep_buffer copy = {0};
    ep_buffer_string(&copy, text);
    char *shown = gcd_displayable(&copy, LONGEST_MARKDOWN_TEXT);
    out->failed |= !shown;
    return shown;
}

/* The fence is longer than any run of backticks within. A table would end its cell even inside a span. */
static void put_code_span(ep_buffer *out, const char *text, size_t size, bool is_in_table)
{
    size_t fence = 1;
    for (size_t i = 0, run = 0; i < size; i++) {
        run = text[i] == '`' ? run + 1 : 0;
        fence = run >= fence ? run + 1 : fence;
    }
    const char *padding = size == 0 || *text == '`' || text[size - 1] == '`' ? " " : "";
    for (size_t i = 0; i < fence; i++)
        ep_buffer_u8(out, '`');
    ep_buffer_string(out, padding);
    for (size_t i = 0; i < size; i++) {
        if (is_in_table && text[i] == '|')
            ep_buffer_string(out, "\\x7c");
        else
            ep_buffer_u8(out, (uint8_t)text[i]);
    }
    ep_buffer_string(out, padding);
    for (size_t i = 0; i < fence; i++)
        ep_buffer_u8(out, '`');
}

static void quote(ep_buffer *out, const char *text, bool is_in_table)
{
    char *shown = markdown_text(out, text);
    if (shown)
        put_code_span(out, shown, strlen(shown), is_in_table);
    free(shown);
}

void gcd_quote_for_markdown(ep_buffer *out, const char *text)
{
    quote(out, text, false);
}

void gcd_quote_for_markdown_cell(ep_buffer *out, const char *text)
{
    ep_buffer_u8(out, ' ');
    quote(out, text, true);
    ep_buffer_u8(out, ' ');
}

/* "large-object", "process's", "+1,024.5", "85%". */
static bool is_plain_word(const char *word, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        unsigned char before = i > 0 ? (unsigned char)word[i - 1] : 0, here = (unsigned char)word[i];
        unsigned char after = i + 1 < size ? (unsigned char)word[i + 1] : 0;
        bool is_in_number = (strchr(".,", here) && isdigit(before) && isdigit(after)) ||
                            (strchr("+-", here) && i == 0 && isdigit(after)) ||
                            (here == '%' && isdigit(before));
        bool is_in_word = isalpha(before) && (here == '\'' || (here == '-' && isalpha(after)));
        if (!isalnum(here) && !is_in_number && !is_in_word)
            return false;
    }
    return true;
}

/* The sentence's own punctuation stays outside the span. */
static void put_word(ep_buffer *out, const char *word, size_t size)
{
    size_t start = *word == '(', end = size;
    bool has_call = memchr(word + start, '(', size - start) != NULL;
    while (end > start + 1 && (strchr(".,;:", word[end - 1]) || (word[end - 1] == ')' && !has_call)))
        end--;
    ep_buffer_put(out, word, start);
    if (is_plain_word(word + start, end - start))
        ep_buffer_put(out, word + start, end - start);
    else
        put_code_span(out, word + start, end - start, false);
    ep_buffer_put(out, word + end, size - end);
}

void gcd_escape_for_markdown(ep_buffer *out, const char *text)
{
    char *shown = markdown_text(out, text);
    for (const char *word = shown ? shown + strspn(shown, " ") : ""; *word;) {
        size_t size = strcspn(word, " ");
        put_word(out, word, size);
        word += size + strspn(word + size, " ");
        ep_buffer_put(out, " ", *word != '\0');
    }
    free(shown);
}
