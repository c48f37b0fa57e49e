/* Text in UTF-8 or UTF-16. No conversion fails: what is not valid becomes U+FFFD. */
#ifndef EP_TEXT_H
#define EP_TEXT_H

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/cursor.h"

#define EP_REPLACEMENT_CHARACTER 0xFFFDu

/* A borrowed view, unaligned and without a terminator. All zero is the empty text. */
typedef struct ep_text {
    const uint8_t *bytes;
    size_t size; /* In bytes. */
    bool utf16;
} ep_text;

/* NULL gives the empty text. */
static inline ep_text ep_text_of(const char *utf8)
{
    return (ep_text){.bytes = (const uint8_t *)utf8, .size = utf8 ? strlen(utf8) : 0};
}

static inline bool ep_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Removes the first character from a text that is not empty, and returns it. */
uint32_t ep_text_next(ep_text *text);
size_t ep_text_utf16_units(ep_text text);
/* The longest start of the text that takes at most `units` UTF-16 units, cut between characters. */
ep_text ep_text_limit(ep_text text, size_t units);
bool ep_text_equals(ep_text text, const char *utf8);
/* Valid UTF-8 with a NUL, which the caller frees; NULL when out of memory. */
char *ep_text_copy(ep_text text);
/* How many bytes at the start are ASCII other than NUL, which no conversion to UTF-8 changes. */
size_t ep_plain_ascii_length(const uint8_t *bytes, size_t size);

void ep_buffer_utf8_character(ep_buffer *buffer, uint32_t character);
/* These two write no terminator, and write a NUL inside the text as U+FFFD. */
void ep_buffer_utf8(ep_buffer *buffer, ep_text text);
void ep_buffer_utf16(ep_buffer *buffer, ep_text text);

/* UTF-16 up to a NUL unit, which is consumed. */
ep_text ep_cursor_utf16z(ep_cursor *cursor, const char *field);

#endif
