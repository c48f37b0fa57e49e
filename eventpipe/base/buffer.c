#include "eventpipe/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SMALLEST_CAPACITY = 16
};

bool ep_array_reserve(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (needed <= *capacity)
        return true;
    size_t grown = *capacity + *capacity / 2 + SMALLEST_CAPACITY;
    if (grown < needed)
        grown = needed;
    void *array;
    memcpy(&array, items, sizeof array);
    array = reallocarray(array, grown, item_size);
    if (!array)
        return false;
    memcpy(items, &array, sizeof array);
    *capacity = grown;
    return true;
}

bool ep_buffer_reserve(ep_buffer *buffer, size_t count)
{
    if (buffer->failed)
        return false;
    if (count <= buffer->capacity - buffer->size)
        return true;
    buffer->failed = buffer->fixed || count > SIZE_MAX - buffer->size ||
                     !ep_array_reserve(&buffer->bytes, &buffer->capacity, buffer->size + count, 1);
    return !buffer->failed;
}

void ep_buffer_free(ep_buffer *buffer)
{
    if (!buffer->fixed)
        free(buffer->bytes);
    *buffer = (ep_buffer){0};
}

void ep_buffer_printf(ep_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0 || !ep_buffer_reserve(buffer, (size_t)length + 1)) {
        buffer->failed = true;
        return;
    }
    va_start(arguments, format);
    (void)vsnprintf((char *)buffer->bytes + buffer->size, (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer->size += (size_t)length;
}

char *ep_buffer_take_string(ep_buffer *buffer)
{
    ep_buffer_u8(buffer, 0);
    if (buffer->failed) {
        ep_buffer_free(buffer);
        return NULL;
    }
    char *text = (char *)buffer->bytes;
    *buffer = (ep_buffer){0};
    return text;
}
