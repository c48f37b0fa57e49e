/* The counts, indexes and nested parts of attachments that are tables. */
#ifndef GCD_PACKED_TABLES_H
#define GCD_PACKED_TABLES_H

#include "gcdump/heap/packing.h"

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
