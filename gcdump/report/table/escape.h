/* Makes untrusted text harmless where it is going. Each call appends valid UTF-8. */
#ifndef GCD_ESCAPE_H
#define GCD_ESCAPE_H

#include "eventpipe/base/text.h"

/* Control characters and those that reorder text are spelled out, as \x1b or \u202e. */
void gcd_escape_for_terminal(ep_buffer *out, const char *text);
/* A JSON string with its quotes. It also spells out what a terminal would act on, and "</" and "<!",
 * so that it can stand inside a script element. */
void gcd_escape_for_json(ep_buffer *out, const char *text);
/* One field. Text that a spreadsheet would run as a formula gets a leading apostrophe. */
void gcd_escape_for_csv(ep_buffer *out, const char *text);

#endif
