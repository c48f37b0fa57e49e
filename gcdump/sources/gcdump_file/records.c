/* How a .gcdump spells strings, sizes and nodes. */
#include "gcdump/sources/gcdump_file/records.h"

#include <stdlib.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/text.h"
#include "gcdump/sources/gcdump_file/bands.h"
#include "gcdump/sources/gcdump_file/primitives.h"

/* The tags, integers and strings of PerfView's serializer, in which a .gcdump is written. */

void gcd_put_string(ep_buffer *out, const char *text)
{
    ep_buffer units = {0};
    ep_buffer_utf16(&units, ep_text_of(text));
    ep_buffer_u32(out, text ? (uint32_t)(units.size / 2) : UINT32_MAX);
    for (size_t i = 0; i + 1 < units.size; i += 2)
        ep_buffer_utf8_character(out, units.bytes[i] | (uint32_t)units.bytes[i + 1] << 8);
    out->failed |= units.failed;
    ep_buffer_free(&units);
}

/* The stock reader tells a unit's length by its first byte alone, so any byte is accepted here too. */
static uint16_t get_unit(ep_cursor *in)
{
    unsigned lead = ep_cursor_u8(in, "string");
    if (lead < 0x80)
        return (uint16_t)lead;
    unsigned unit = (lead & 0x1F) << 6 | (ep_cursor_u8(in, "string") & 0x3FU);
    if (lead >= 0xE0)
        unit = unit << 6 | (ep_cursor_u8(in, "string") & 0x3FU);
    return (uint16_t)unit;
}

void gcd_get_string_units(ep_cursor *in, uint32_t units, ep_buffer *out)
{
    size_t left = units < ep_cursor_left(in) ? units : ep_cursor_left(in);
    size_t plain = left ? ep_plain_ascii_length(in->bytes + in->position, left) : 0;
    if (plain > 0)
        ep_buffer_put(out, ep_cursor_take(in, plain, "string"), plain);

    ep_buffer utf16 = {0};
    for (size_t i = plain; i < units && ep_cursor_ok(in); i++)
        ep_buffer_u16(&utf16, get_unit(in));
    ep_buffer_utf8(out, (ep_text){.bytes = utf16.bytes, .size = utf16.size, .utf16 = true});
    out->failed |= utf16.failed;
    ep_buffer_free(&utf16);
}

/* In a .gcdump an object above 1,000 bytes has a type of its own, such as "String (Bytes > 10K)", and each of
 * the file's types has a default size. */

bool gcd_bands_cover(gcd_bands *bands, size_t type_count, ep_error *error)
{
    if (type_count <= bands->type_count)
        return true;
    for (unsigned band = 0; band < GCD_BAND_COUNT; band++) {
        if (!ep_array_reserve(&bands->by_band[band], &bands->capacities[band], type_count, sizeof(gcd_band)))
            return ep_fail_memory(error, "the types");
        memset(bands->by_band[band] + bands->type_count, 0,
               (type_count - bands->type_count) * sizeof(gcd_band));
    }
    bands->type_count = type_count;
    return true;
}

void gcd_bands_free(gcd_bands *bands)
{
    for (unsigned band = 0; band < GCD_BAND_COUNT; band++)
        free(bands->by_band[band]);
    *bands = (gcd_bands){0};
}

bool gcd_bands_has_nodes(const gcd_bands *bands, uint32_t type)
{
    for (unsigned band = 0; band < GCD_BAND_COUNT; band++)
        if (bands->by_band[band][type].size_plus_one)
            return true;
    return false;
}

const char *gcd_band_suffix(unsigned band)
{
    static const char *const suffixes[GCD_BAND_COUNT] = {
        "",
        " (Bytes > 1K)",
        " (Bytes > 10K)",
        " (Bytes > 100K)",
        " (Bytes > 1M)",
        " (Bytes > 10M)",
        " (Bytes > 100M)",
    };
    return suffixes[band];
}

size_t gcd_name_without_band(const char *name)
{
    static const char *const openings[] = {" (Bytes > ", " (Ptrs,ElemSize=", " (NoPtrs,ElemSize="};
    size_t length = strlen(name);
    const char *parenthesis = strrchr(name, '(');
    if (!parenthesis || parenthesis == name || name[length - 1] != ')')
        return length;
    for (size_t i = 0; i < EP_COUNT_OF(openings); i++)
        if (ep_starts_with(parenthesis - 1, openings[i]))
            return (size_t)(parenthesis - 1 - name);
    return length;
}

/* Some nodes, encoded for a .gcdump. */

void gcd_records_fields(gcd_records *records, const uint32_t *fields, size_t count)
{
    const size_t longest_varint = 5;
    ep_buffer *out = &records->extras.edge_fields;
    if (count == 0 || !ep_buffer_reserve(out, count * longest_varint))
        return;
    uint8_t *next = out->bytes + out->size;
    for (size_t i = 0; i < count; i++) {
        uint32_t field = fields[i];
        for (; __builtin_expect(field >= 0x4000, 0); field >>= 7)
            *next++ = (uint8_t)(field | 0x80);
        uint32_t continues = field >= 0x80;
        next[0] = (uint8_t)(field | continues << 7);
        next[1] = (uint8_t)(field >> 7);
        next += 1 + continues;
    }
    out->size = (size_t)(next - out->bytes);
}

bool gcd_encode_slice(gcd_records *records, const gcd_bands *bands, const gcd_graph_slice *slice,
                      ep_error *error)
{
    const gcd_graph_slice from = *slice; /* A copy, which the encoder's stores cannot alias. */
    uint32_t unnamed = from.first_edge[0],
             end = from.first_edge[from.node_count]; /* Edges whose fields are to come. */
    gcd_record_encoder encoder;
    if (!gcd_encoder_open(&encoder, records, bands, from.node_count, end - unnamed, error))
        return false;
    for (uint32_t i = 0; i < from.node_count; i++) {
        gcd_node node = from.first_node + i;
        uint32_t edge = from.first_edge[i], count = from.first_edge[i + 1] - edge;
        if (__builtin_expect(encoder.unbanded[from.types[i]].file_type == 0, 0)) {
            if (from.fields)
                gcd_records_fields(records, from.fields + unnamed, edge - unnamed);
            unnamed = edge + count;
            continue;
        }
        gcd_encode_node(&encoder, node, from.types[i], gcd_true_size(from.sizes[i], from.large_sizes, node),
                        count);
        gcd_encode_edges(&encoder, node, from.targets + edge, count);
    }
    gcd_encoder_close(&encoder);
    if (from.fields)
        gcd_records_fields(records, from.fields + unnamed, end - unnamed);
    return true;
}

void gcd_records_free(gcd_records *records)
{
    ep_buffer_free(&records->blob);
    free(records->placements);
    gcd_extras_free(&records->extras);
}

void gcd_records_release(void *records)
{
    gcd_records_free(records);
}
