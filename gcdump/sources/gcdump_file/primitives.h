/* The tags, integers and strings of PerfView's serializer, in which a .gcdump is written. */
#ifndef GCD_PRIMITIVES_H
#define GCD_PRIMITIVES_H

#include "eventpipe/base/text.h"

#define GCD_SIGNATURE "!FastSerialization.1" /* After its length as a u32. */
#define GCD_DUMP_CLASS "GCHeapDump"
#define GCD_GRAPH_CLASS "Graphs.MemoryGraph"
#define GCD_WRITER_NAME "gcdump " /* The start of the writer's name in our files. */

enum {
    GCD_DUMP_VERSION = 10,
    GCD_OLDEST_DUMP_VERSION = 9,
};

typedef enum gcd_tag {
    GCD_TAG_NULL = 1,
    GCD_TAG_EARLIER_OBJECT,
    GCD_TAG_FORWARD_REFERENCE,
    GCD_TAG_OBJECT,
    GCD_TAG_PRIVATE_OBJECT,
    GCD_TAG_END,
    GCD_TAG_FORWARD_DEFINITION,
    GCD_TAG_BYTE,
    GCD_TAG_I16,
    GCD_TAG_I32,
    GCD_TAG_I64,
    GCD_TAG_REGION,
    GCD_TAG_STRING,
    GCD_TAG_BLOB,
} gcd_tag;

/* A file's time counts 100 ns from the year 1. */
#define GCD_TICKS_PER_MS 10000U
#define GCD_UNIX_EPOCH_MS 62135596800000U
#define GCD_LATEST_UNIX_MS 253402300799999U

/* A compressed integer is signed, in 7-bit groups with the most significant first. Both calls may move 8
 * bytes whatever its length, which saves branches that could not be predicted. */
#define GCD_CINT_MAX_SIZE 5U
#define GCD_CINT_SLACK 8U

static inline uint8_t *gcd_put_cint(uint8_t *out, int32_t value)
{
    uint32_t low = (uint32_t)value;
    if (low + 64 < 128) {
        *out = low & 0x7F;
        return out + 1;
    }
    unsigned top_bit = 31 - (unsigned)__builtin_clz((uint32_t)(value ^ value >> 31));
    unsigned size = (top_bit + 8) * 37 >> 8; /* A division by 7. */
    if (__builtin_expect(size == GCD_CINT_MAX_SIZE, 0)) {
        *out++ = (uint8_t)(value >> 28 | 0x80);
        size--;
    }
    uint32_t halves = (low & 0x3FFF) | (low << 2 & 0x3FFF0000);
    uint32_t groups = (halves + (halves & 0x3F803F80)) | 0x80808000;
    uint32_t bytes = __builtin_bswap32(groups << (32 - 8 * size));
    memcpy(out, &bytes, sizeof bytes);
    return out + size;
}

/* A fifth byte ends the integer whatever its top bit, and what passes 32 bits is dropped. */
static inline const uint8_t *gcd_get_cint(const uint8_t *in, int32_t *value)
{
    uint64_t bytes;
    memcpy(&bytes, in, sizeof bytes);
    unsigned size = (unsigned)__builtin_ctzll((~bytes & 0x80808080) | 0x8000000000) / 8 + 1;
    uint64_t groups = __builtin_bswap64(bytes) >> (64 - 8 * size);
    uint64_t halves = (groups & 0x7F007F007F) | (groups >> 1 & 0x3F803F80);
    uint64_t wide = (halves & 0x3FFF) | (halves >> 2 & 0xFFFC000) | (halves >> 4 & 0x7F0000000);
    unsigned unused = 64 - 7 * size;
    *value = (int32_t)((int64_t)(wide << unused) >> unused);
    return in + size;
}

/* The same, but quicker: whether a value is short is easy to predict, unlike the length of a long one. */
static inline const uint8_t *gcd_get_small_cint(const uint8_t *in, int32_t *value)
{
    *value = (int8_t)(in[0] << 1) >> 1;
    if (in[0] < 0x80)
        return in + 1;
    *value = *value * 128 + (in[1] & 0x7F);
    if (in[1] < 0x80)
        return in + 2;
    if (__builtin_expect(in[2] & in[3] & 0x80, 0))
        return gcd_get_cint(in, value);
    int32_t three = *value * 128 + (in[2] & 0x7F), continues = in[2] >> 7;
    *value = three + ((three * 127 + in[3]) & -continues);
    return in + 3 + continues;
}

/* A string is its count of UTF-16 units, or -1 for null, then each unit as UTF-8 on its own. */
void gcd_put_string(ep_buffer *out, const char *text);
/* Appends `units` units as valid UTF-8, with no terminator. They take at most 3 bytes each. */
void gcd_get_string_units(ep_cursor *in, uint32_t units, ep_buffer *out);

#endif
