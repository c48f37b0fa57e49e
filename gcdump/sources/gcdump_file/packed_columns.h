/* A graph's optional columns and attachments, as the extension holds them. */
#ifndef GCD_PACKED_COLUMNS_H
#define GCD_PACKED_COLUMNS_H

#include "eventpipe/base/cursor.h"
#include "gcdump/heap/graph.h"

/* Appends them to those that are there already. Accepts NULL. */
void gcd_pack_columns(ep_buffer *out, const gcd_columns *columns);
/* False when out of memory. Damage fails the cursor. */
bool gcd_unpack_columns(ep_cursor *in, bool with_byte_columns, gcd_graph *graph);

#endif
