/* The extension's record of each type: what its name in the file does not say. */
#ifndef GCD_TYPE_FACTS_H
#define GCD_TYPE_FACTS_H

#include "eventpipe/base/text.h"
#include "gcdump/heap/type.h"

void gcd_put_type_facts(ep_buffer *out, uint32_t file_type, const gcd_type *type);

/* Reads one record, and gives the file's type. The texts of `type` point into the input, and are NULL where
 * the record has none. */
uint32_t gcd_get_type_facts(ep_cursor *in, gcd_type *type);

#endif
