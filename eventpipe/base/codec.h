/* One description of a record serves writing, reading and listing it. A description is a function
 * that passes each field, in wire order, to the calls below; the codec decides which way the bytes
 * go. All of it inlines, so a hot loop over a local codec compiles to plain loads or stores. */
#ifndef EP_CODEC_H
#define EP_CODEC_H

#include "eventpipe/base/text.h"

#define EP_INLINE static inline __attribute__((always_inline))

typedef enum ep_field_kind {
    EP_FIELD_NUMBER,
    EP_FIELD_HEX, /* An address, an id or flags. */
    EP_FIELD_TEXT,
    EP_FIELD_BYTES,
} ep_field_kind;

typedef struct ep_field {
    const char *name;
    ep_field_kind kind;
    uint64_t number;
    ep_text text; /* Also holds EP_FIELD_BYTES. */
} ep_field;

typedef struct ep_codec {
    bool encoding;
    uint8_t pointer_size; /* 4 or 8. */
    uint32_t version;     /* Of the event: later versions append fields. */
    ep_buffer *out;
    ep_cursor in;
    void (*visit)(void *context, const ep_field *field); /* Optional; sees each field that is read. */
    void *visit_context;
} ep_codec;

EP_INLINE ep_codec ep_encoder(ep_buffer *out, uint32_t version)
{
    return (ep_codec){.encoding = true, .pointer_size = sizeof(void *), .version = version, .out = out};
}

EP_INLINE ep_codec ep_decoder(ep_cursor in, uint8_t pointer_size, uint32_t version)
{
    return (ep_codec){.pointer_size = pointer_size, .version = version, .in = in};
}

EP_INLINE bool ep_codec_ok(const ep_codec *codec)
{
    return codec->encoding ? !codec->out->failed : ep_cursor_ok(&codec->in);
}

EP_INLINE void ep_codec_report(ep_codec *codec, ep_field field)
{
    if (codec->visit && ep_cursor_ok(&codec->in))
        codec->visit(codec->visit_context, &field);
}

/* The low `width` bytes of *value. */
EP_INLINE void ep_code_uint(ep_codec *codec, const char *name, ep_field_kind kind, uint64_t *value,
                            size_t width)
{
    if (codec->encoding) {
        ep_buffer_put(codec->out, value, width);
        return;
    }
    *value = ep_cursor_uint(&codec->in, width, name);
    ep_codec_report(codec, (ep_field){.name = name, .kind = kind, .number = *value});
}

#define EP_DEFINE_INTEGER_FIELD(function, type, kind)                                   \
    EP_INLINE void function(ep_codec *codec, const char *name, __typeof__(type) *value) \
    {                                                                                   \
        uint64_t wide = codec->encoding ? *value : 0;                                   \
        ep_code_uint(codec, name, kind, &wide, sizeof *value);                          \
        *value = (type)wide;                                                            \
    }

EP_DEFINE_INTEGER_FIELD(ep_code_u8, uint8_t, EP_FIELD_NUMBER)
EP_DEFINE_INTEGER_FIELD(ep_code_u16, uint16_t, EP_FIELD_NUMBER)
EP_DEFINE_INTEGER_FIELD(ep_code_u32, uint32_t, EP_FIELD_NUMBER)
EP_DEFINE_INTEGER_FIELD(ep_code_u64, uint64_t, EP_FIELD_NUMBER)
EP_DEFINE_INTEGER_FIELD(ep_code_flags, uint32_t, EP_FIELD_HEX)
EP_DEFINE_INTEGER_FIELD(ep_code_id, uint64_t, EP_FIELD_HEX)

EP_INLINE void ep_code_pointer(ep_codec *codec, const char *name, uint64_t *value)
{
    /* Two calls, so that each copies a constant width. */
    if (codec->pointer_size == 8)
        ep_code_uint(codec, name, EP_FIELD_HEX, value, 8);
    else
        ep_code_uint(codec, name, EP_FIELD_HEX, value, 4);
}

/* A run of bytes whose length is known. Reading leaves *bytes pointing into the input, or NULL on
 * failure; writing a NULL gives zeros. */
EP_INLINE void ep_code_bytes(ep_codec *codec, const char *name, const uint8_t **bytes, size_t size)
{
    if (!codec->encoding) {
        *bytes = ep_cursor_take(&codec->in, size, name);
        ep_codec_report(codec,
                        (ep_field){.name = name, .kind = EP_FIELD_BYTES, .text = {*bytes, size, false}});
    } else if (*bytes) {
        ep_buffer_put(codec->out, *bytes, size);
    } else {
        for (size_t i = 0; i < size; i++)
            ep_buffer_u8(codec->out, 0);
    }
}

/* UTF-16 that ends in a NUL. Reading leaves *text pointing into the input. */
EP_INLINE void ep_code_text(ep_codec *codec, const char *name, ep_text *text)
{
    if (codec->encoding) {
        ep_buffer_utf16(codec->out, *text);
        ep_buffer_u16(codec->out, 0);
        return;
    }
    *text = ep_cursor_utf16z(&codec->in, name);
    ep_codec_report(codec, (ep_field){.name = name, .kind = EP_FIELD_TEXT, .text = *text});
}

#endif
