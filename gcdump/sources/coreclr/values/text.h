/* A value on one line, as a debugger shows it. */
#ifndef GCD_CORECLR_VALUE_TEXT_H
#define GCD_CORECLR_VALUE_TEXT_H

#include "eventpipe/base/buffer.h"
#include "gcdump/heap/contents.h"
#include "gcdump/sources/coreclr/values/value.h"

/* Numbers, enums, dates and the like as text, spelled as .NET's invariant culture would. */

bool gcd_clr_is_scalar(gcd_clr *clr, gcd_clr_value value);

/* A value on one line, as a debugger shows it. The text is valid UTF-8 with no NUL, and otherwise untrusted.
 */

/* A collection reads `Count = 2 {"a": 1, "b": 2}`. Any other object shows its first strings and scalars,
 * `{Id = 7, Name = "x"}`, and if it has none, or cannot be read, nothing is appended. */
void gcd_clr_put_value(gcd_clr *clr, gcd_clr_value value, const gcd_value_style *style, ep_buffer *out);

/* Whether a struct reads better whole than field by field, as a date does. */
bool gcd_clr_reads_whole(gcd_clr *clr, gcd_clr_value value);

#endif
