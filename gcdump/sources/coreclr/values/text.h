/* A value on one line, as a debugger shows it. The text is valid UTF-8 with no NUL, and otherwise untrusted.
 */
#ifndef GCD_CORECLR_VALUE_TEXT_H
#define GCD_CORECLR_VALUE_TEXT_H

#include "eventpipe/base/buffer.h"
#include "gcdump/sources/coreclr/values/value.h"

#define GCD_CUT_MARK "..."

typedef struct gcd_value_style {
    uint32_t characters; /* Of a string. A longer one is cut, and ends in GCD_CUT_MARK. */
    bool bare;           /* If the whole value is a string, it has no quotes or escapes. */
    /* Items come from all over a collection. Keys and names come first, and zeros, pointers and the
     * framework's own numbers are left out. */
    bool is_sample;
} gcd_value_style;

/* A collection reads `Count = 2 {"a": 1, "b": 2}`. Any other object shows its first strings and scalars,
 * `{Id = 7, Name = "x"}`, and if it has none, or cannot be read, nothing is appended. */
void gcd_clr_put_value(gcd_clr *clr, gcd_clr_value value, const gcd_value_style *style, ep_buffer *out);

/* Whether a struct reads better whole than field by field, as a date does. */
bool gcd_clr_reads_whole(gcd_clr *clr, gcd_clr_value value);

#endif
