/* The varints and texts of which attachments, and the rest of a file's extension, are made. */
#ifndef GCD_PACKING_H
#define GCD_PACKING_H

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/cursor.h"

static inline void gcd_put_pair(ep_buffer *out, uint64_t first, uint64_t second)
{
    ep_buffer_varint(out, first);
    ep_buffer_varint(out, second);
}

/* With a NUL. NULL is written as "". */
static inline void gcd_put_text(ep_buffer *out, const char *text)
{
    ep_buffer_string(out, text ? text : "");
    ep_buffer_u8(out, 0);
}

/* It points into the input. Unless it is valid UTF-8, the cursor fails and it is "". */
const char *gcd_get_text(ep_cursor *in);

/* A varint above the limit fails the cursor. 0 after a failure. */
static inline uint64_t gcd_get_at_most(ep_cursor *in, uint64_t limit, const char *field)
{
    uint64_t value = ep_cursor_varint(in, field);
    if (value > limit)
        ep_cursor_reject(in, field);
    return ep_cursor_ok(in) ? value : 0;
}

#endif
