/* Bounds-checked reading of untrusted bytes. The first failure sticks and later reads give zero, so
 * read a whole record and test ep_cursor_ok once, before any value sizes a loop or an allocation. */
#ifndef EP_CURSOR_H
#define EP_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "eventpipe/base/error.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "every format here is little-endian and copied as is");

typedef struct ep_cursor {
    const uint8_t *bytes;     /* Borrowed. */
    size_t size, position;    /* position <= size; a failure cuts size down to position. */
    uint64_t origin;          /* Where bytes[0] lies in the file, for messages. */
    const char *failed_field; /* The first field that could not be read; it starts at position. */
} ep_cursor;

static inline ep_cursor ep_cursor_over(const void *bytes, size_t size, uint64_t origin)
{
    return (ep_cursor){.bytes = bytes, .size = size, .origin = origin};
}

static inline bool ep_cursor_ok(const ep_cursor *cursor)
{
    return cursor->failed_field == NULL;
}

static inline size_t ep_cursor_left(const ep_cursor *cursor)
{
    return cursor->size - cursor->position;
}

static inline uint64_t ep_cursor_offset(const ep_cursor *cursor)
{
    return cursor->origin + cursor->position;
}

/* Fails the cursor over a value that was there but makes no sense. */
static inline void ep_cursor_reject(ep_cursor *cursor, const char *field)
{
    if (!cursor->failed_field)
        cursor->failed_field = field;
    cursor->size = cursor->position;
}

/* Returns NULL when fewer than count bytes are left. */
static inline const uint8_t *ep_cursor_take(ep_cursor *cursor, size_t count, const char *field)
{
    if (__builtin_expect(count > ep_cursor_left(cursor), 0)) {
        ep_cursor_reject(cursor, field);
        return NULL;
    }
    const uint8_t *start = cursor->bytes + cursor->position;
    cursor->position += count;
    return start;
}

/* The next `size` bytes as a cursor of their own, which is empty if they are not all there. */
static inline ep_cursor ep_cursor_part(ep_cursor *cursor, size_t size, const char *field)
{
    uint64_t origin = ep_cursor_offset(cursor);
    const uint8_t *bytes = ep_cursor_take(cursor, size, field);
    return ep_cursor_over(bytes ? bytes : cursor->bytes, bytes ? size : 0, origin);
}

/* Takes the text's bytes, or fails where they should have been. */
static inline void ep_cursor_expect(ep_cursor *cursor, const char *text, const char *field)
{
    size_t size = strlen(text);
    if (size <= ep_cursor_left(cursor) && memcmp(cursor->bytes + cursor->position, text, size) == 0)
        cursor->position += size;
    else
        ep_cursor_reject(cursor, field);
}

/* An unsigned integer of 1 to 8 bytes. */
static inline uint64_t ep_cursor_uint(ep_cursor *cursor, size_t width, const char *field)
{
    uint64_t value = 0;
    if (__builtin_expect(width > ep_cursor_left(cursor), 0)) {
        ep_cursor_reject(cursor, field);
        return 0;
    }
    memcpy(&value, cursor->bytes + cursor->position, width);
    cursor->position += width;
    return value;
}

static inline uint8_t ep_cursor_u8(ep_cursor *cursor, const char *field)
{
    return (uint8_t)ep_cursor_uint(cursor, 1, field);
}

static inline uint16_t ep_cursor_u16(ep_cursor *cursor, const char *field)
{
    return (uint16_t)ep_cursor_uint(cursor, 2, field);
}

static inline uint32_t ep_cursor_u32(ep_cursor *cursor, const char *field)
{
    return (uint32_t)ep_cursor_uint(cursor, 4, field);
}

static inline uint64_t ep_cursor_u64(ep_cursor *cursor, const char *field)
{
    return ep_cursor_uint(cursor, 8, field);
}

/* Unsigned LEB128. */
static inline uint64_t ep_cursor_varint(ep_cursor *cursor, const char *field)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = ep_cursor_u8(cursor, field);
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    ep_cursor_reject(cursor, field);
    return 0;
}

/* True if the cursor has not failed. Otherwise the error names `what`, the field and its offset. */
static inline bool ep_cursor_check(const ep_cursor *cursor, const char *what, ep_error *error)
{
    return ep_cursor_ok(cursor) ||
           ep_fail(error, EP_E_MALFORMED, "%s is damaged or cut short: bad %s at byte %llu", what,
                   cursor->failed_field, (unsigned long long)ep_cursor_offset(cursor));
}

#endif
