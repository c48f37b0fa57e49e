/* Fits text into a number of terminal columns. */
#ifndef GCD_SHORTEN_H
#define GCD_SHORTEN_H

#include "eventpipe/base/buffer.h"

size_t gcd_display_width(const char *text);
/* Appends the text, with "..." for its end if it is too wide. */
void gcd_shorten_text(ep_buffer *out, const char *text, size_t width);
/* Appends a type's name. While it is too wide it loses the framework's namespaces, then the others,
 * then its arguments' outer types, then type arguments from the innermost outward, and last its middle. */
void gcd_shorten_type_name(ep_buffer *out, const char *name, size_t width);
/* The same for a name within a sentence, which loses the framework's namespaces even if it would fit.
 * A width of 0 keeps it whole. */
void gcd_brief_type_name(ep_buffer *out, const char *name, size_t width);
/* Whether one of those two could have given the text for the name, in any case. People copy such names. */
bool gcd_is_short_form(const char *name, const char *text);

/* Appends text that starts at `column`, breaking it at spaces and indenting later lines to that
 * column. A width of 0 is no limit. No newline follows the last line. */
void gcd_wrap_text(ep_buffer *out, const char *text, size_t column, size_t width);

#endif
