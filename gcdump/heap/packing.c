#include "gcdump/heap/packing.h"

#include "eventpipe/base/text.h"

static bool is_valid(ep_text text)
{
    while (text.size) {
        size_t plain = ep_plain_ascii_length(text.bytes, text.size);
        text.bytes += plain;
        text.size -= plain;
        ep_text before = text;
        if (text.size && ep_text_next(&text) == EP_REPLACEMENT_CHARACTER &&
            (before.size < 3 || memcmp(before.bytes, "\xEF\xBF\xBD", 3) != 0))
            return false;
    }
    return true;
}

const char *gcd_get_text(ep_cursor *in)
{
    size_t left = ep_cursor_left(in), size = left ? strnlen((const char *)in->bytes + in->position, left) : 0;
    const uint8_t *bytes = ep_cursor_take(in, size + 1, "text");
    if (bytes && is_valid((ep_text){.bytes = bytes, .size = size}))
        return (const char *)bytes;
    ep_cursor_reject(in, "text");
    return "";
}
