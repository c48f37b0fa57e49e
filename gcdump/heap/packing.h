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

/* The counts, indexes and nested parts of attachments that are tables. */

/* Its size, and then its bytes. */
static inline void gcd_put_part(ep_buffer *out, const void *bytes, size_t size)
{
    ep_buffer_varint(out, size);
    ep_buffer_put(out, bytes, size);
}

/* The buffer may be NULL. */
static inline ep_cursor gcd_cursor_of(const ep_buffer *buffer)
{
    return buffer && buffer->size ? ep_cursor_over(buffer->bytes, buffer->size, 0) : ep_cursor_over("", 0, 0);
}

static inline ep_cursor gcd_get_part(ep_cursor *in, const char *field)
{
    return ep_cursor_part(in, ep_cursor_varint(in, field), field);
}

static inline uint32_t gcd_get_u32(ep_cursor *in, const char *field)
{
    return (uint32_t)gcd_get_at_most(in, UINT32_MAX, field);
}

/* Fails unless it is below `count`. */
static inline uint32_t gcd_get_index(ep_cursor *in, size_t count, const char *field)
{
    if (count == 0)
        ep_cursor_reject(in, field);
    return (uint32_t)gcd_get_at_most(in, count - 1, field);
}

/* Each item takes a byte at least. */
static inline size_t gcd_get_count(ep_cursor *in, size_t limit, const char *field)
{
    return gcd_get_at_most(in, ep_cursor_left(in) < limit ? ep_cursor_left(in) : limit, field);
}

#endif
