/* Numbers, enums, dates and the like as text, spelled as .NET's invariant culture would. */
#ifndef GCD_CORECLR_SCALARS_H
#define GCD_CORECLR_SCALARS_H

#include "eventpipe/base/buffer.h"
#include "gcdump/sources/coreclr/values/value.h"

bool gcd_clr_is_scalar(gcd_clr *clr, gcd_clr_value value);
/* The value must be a scalar. */
void gcd_clr_put_scalar(gcd_clr *clr, gcd_clr_value value, ep_buffer *out);

/* As it would stand between two of the quote in C#. */
void gcd_put_escaped(ep_buffer *out, uint32_t character, char quote);

#endif
