/* Makes untrusted text harmless where it is going. Each call appends valid UTF-8. */
#ifndef GCD_ESCAPE_H
#define GCD_ESCAPE_H

#include "eventpipe/base/text.h"

/* Control characters and those that reorder text are spelled out, as \x1b or \u202e. */
void gcd_escape_for_terminal(ep_buffer *out, const char *text);
/* The same for what the buffer holds, cut to a length with "...". The buffer is emptied, and the caller frees
 * the text. NULL when out of memory. */
char *gcd_displayable(ep_buffer *buffer, size_t most_bytes);
/* A JSON string with its quotes. It also spells out what a terminal would act on, and "</" and "<!",
 * so that it can stand inside a script element. */
void gcd_escape_for_json(ep_buffer *out, const char *text);
/* One field. Text that a spreadsheet would run as a formula gets a leading apostrophe. */
void gcd_escape_for_csv(ep_buffer *out, const char *text);

/* Markdown. A code span is the one place where no renderer finds markup, a link, a mention or an emoji. These
 * spell out control characters too, and cut a text of several kilobytes. */

/* One code span. */
void gcd_quote_for_markdown(ep_buffer *out, const char *text);
/* The same between a table's bars, with a space on each side. */
void gcd_quote_for_markdown_cell(ep_buffer *out, const char *text);
/* Words, of which each that is more than letters or a number becomes a code span. */
void gcd_escape_for_markdown(ep_buffer *out, const char *text);

#endif
