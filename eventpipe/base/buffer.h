/* Bytes being written, into the caller's memory or into memory that grows. The first failure sticks
 * and later writes do nothing, so write a whole record and test `failed` once. */
#ifndef EP_BUFFER_H
#define EP_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* All zero is an empty growing buffer, to be released with ep_buffer_free. */
typedef struct ep_buffer {
    uint8_t *bytes;
    size_t size, capacity;
    bool fixed; /* The memory is the caller's, and no call allocates. */
    bool failed;
} ep_buffer;

static inline ep_buffer ep_buffer_over(void *bytes, size_t capacity)
{
    return (ep_buffer){.bytes = bytes, .capacity = capacity, .fixed = true};
}

/* Makes room for count more bytes, or fails the buffer. */
bool ep_buffer_reserve(ep_buffer *buffer, size_t count);
void ep_buffer_free(ep_buffer *buffer);

/* Drops everything past `size` and clears the failure: the way to take back a record that did not fit. */
static inline void ep_buffer_rewind(ep_buffer *buffer, size_t size)
{
    buffer->size = size;
    buffer->failed = false;
}

/* Adds count (at least 1) bytes for the caller to fill, or returns NULL. */
static inline uint8_t *ep_buffer_extend(ep_buffer *buffer, size_t count)
{
    bool fits = !buffer->failed && count <= buffer->capacity - buffer->size;
    if (__builtin_expect(!fits, 0) && !ep_buffer_reserve(buffer, count))
        return NULL;
    uint8_t *start = buffer->bytes + buffer->size;
    buffer->size += count;
    return start;
}

static inline void ep_buffer_put(ep_buffer *buffer, const void *bytes, size_t count)
{
    uint8_t *start = count ? ep_buffer_extend(buffer, count) : NULL;
    if (start)
        memcpy(start, bytes, count);
}

static inline void ep_buffer_u8(ep_buffer *buffer, uint8_t value)
{
    ep_buffer_put(buffer, &value, sizeof value);
}

static inline void ep_buffer_u16(ep_buffer *buffer, uint16_t value)
{
    ep_buffer_put(buffer, &value, sizeof value);
}

static inline void ep_buffer_u32(ep_buffer *buffer, uint32_t value)
{
    ep_buffer_put(buffer, &value, sizeof value);
}

static inline void ep_buffer_u64(ep_buffer *buffer, uint64_t value)
{
    ep_buffer_put(buffer, &value, sizeof value);
}

/* Unsigned LEB128. */
static inline void ep_buffer_varint(ep_buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        ep_buffer_u8(buffer, (uint8_t)(value | 0x80));
    ep_buffer_u8(buffer, (uint8_t)value);
}

/* Without its NUL. */
static inline void ep_buffer_string(ep_buffer *buffer, const char *text)
{
    ep_buffer_put(buffer, text, strlen(text));
}

/* Without a NUL. */
void ep_buffer_printf(ep_buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Ends a growing buffer with a NUL and hands its memory to the caller, who frees it. NULL if the
 * buffer has failed. Either way the buffer is empty afterwards. */
char *ep_buffer_take_string(ep_buffer *buffer);

/* Makes room for `needed` items in a malloc'ed array, growing it geometrically. `items` is the
 * address of the array's pointer. On failure nothing changes. */
bool ep_array_reserve(void *items, size_t *capacity, size_t needed, size_t item_size);

#endif
