/* Nothing is copied ahead: a cell is read when it is asked for, so only the pages that hold the names in use
 * are touched. A table's place depends on the row sizes of all before it, hence the schema. */
#include "gcdump/sources/assemblies/metadata.h"

#include "eventpipe/base/search.h"
#include "eventpipe/base/text.h"

enum {
    MAX_TEXT = 2048,
    MAX_ROWS = 0xFFFFFF,
    MAX_SECTIONS = 96,
    MAX_STREAMS = 16,
    MAX_SEGMENTS = 4096,
    CLI_DIRECTORY = 14 * 8,
    CLI_HEADER_SIZE = 72,
    ROOT_MAGIC = 0x424A5342,
    HAS_EXTRA_DATA = 0x40,
};

/* A column is a row of the table with that number, or one of these. */
enum {
    U16 = 0x40,
    U32,
    STRING,
    GUID,
    BLOB,
    TYPE_DEF_OR_REF,
    HAS_CONSTANT,
    HAS_ATTRIBUTE,
    HAS_MARSHAL,
    HAS_SECURITY,
    MEMBER_PARENT,
    HAS_SEMANTICS,
    METHOD_DEF_OR_REF,
    MEMBER_FORWARDED,
    IMPLEMENTATION,
    ATTRIBUTE_TYPE,
    RESOLUTION_SCOPE,
    TYPE_OR_METHOD_DEF,
    FIRST_CODED = TYPE_DEF_OR_REF,
};

/* ECMA-335, II.22, and the portable PDB format. No column points at table 0, so 0 ends a row. */
static const uint8_t schema[GCD_TABLES_READ][GCD_MOST_TABLE_COLUMNS] = {
    [0x00] = {U16, STRING, GUID, GUID, GUID},
    [0x01] = {RESOLUTION_SCOPE, STRING, STRING},
    [0x02] = {U32, STRING, STRING, TYPE_DEF_OR_REF, 0x04, 0x06},
    [0x03] = {0x04},
    [0x04] = {U16, STRING, BLOB},
    [0x05] = {0x06},
    [0x06] = {U32, U16, U16, STRING, BLOB, 0x08},
    [0x07] = {0x08},
    [0x08] = {U16, U16, STRING},
    [0x09] = {0x02, TYPE_DEF_OR_REF},
    [0x0A] = {MEMBER_PARENT, STRING, BLOB},
    [0x0B] = {U16, HAS_CONSTANT, BLOB},
    [0x0C] = {HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB},
    [0x0D] = {HAS_MARSHAL, BLOB},
    [0x0E] = {U16, HAS_SECURITY, BLOB},
    [0x0F] = {U16, U32, 0x02},
    [0x10] = {U32, 0x04},
    [0x11] = {BLOB},
    [0x12] = {0x02, 0x14},
    [0x13] = {0x14},
    [0x14] = {U16, STRING, TYPE_DEF_OR_REF},
    [0x15] = {0x02, 0x17},
    [0x16] = {0x17},
    [0x17] = {U16, STRING, BLOB},
    [0x18] = {U16, 0x06, HAS_SEMANTICS},
    [0x19] = {0x02, METHOD_DEF_OR_REF, METHOD_DEF_OR_REF},
    [0x1A] = {STRING},
    [0x1B] = {BLOB},
    [0x1C] = {U16, MEMBER_FORWARDED, STRING, 0x1A},
    [0x1D] = {U32, 0x04},
    [0x1E] = {U32, U32},
    [0x1F] = {U32},
    [0x20] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},
    [0x21] = {U32},
    [0x22] = {U32, U32, U32},
    [0x23] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB},
    [0x24] = {U32, 0x23},
    [0x25] = {U32, U32, U32, 0x23},
    [0x26] = {U32, STRING, BLOB},
    [0x27] = {U32, U32, STRING, STRING, IMPLEMENTATION},
    [0x28] = {U32, U32, STRING, IMPLEMENTATION},
    [0x29] = {0x02, 0x02},
    [0x2A] = {U16, U16, TYPE_OR_METHOD_DEF, STRING},
    [0x2B] = {METHOD_DEF_OR_REF, BLOB},
    [0x2C] = {0x2A, TYPE_DEF_OR_REF},
    [0x30] = {BLOB, GUID, BLOB, GUID},
    [0x31] = {0x30, BLOB},
};

/* ECMA-335, II.24.2.6, less table 0, which has one row. */
static const struct {
    uint8_t tag_bits, tables[22];
} coded_indexes[] = {
    [TYPE_DEF_OR_REF - FIRST_CODED] = {2, {0x02, 0x01, 0x1B}},
    [HAS_CONSTANT - FIRST_CODED] = {2, {0x04, 0x08, 0x17}},
    [HAS_ATTRIBUTE - FIRST_CODED] = {5, {0x06, 0x04, 0x01, 0x02, 0x08, 0x09, 0x0A, 0x0E, 0x17, 0x14, 0x11,
                                         0x1A, 0x1B, 0x20, 0x23, 0x26, 0x27, 0x28, 0x2A, 0x2C, 0x2B}},
    [HAS_MARSHAL - FIRST_CODED] = {1, {0x04, 0x08}},
    [HAS_SECURITY - FIRST_CODED] = {2, {0x02, 0x06, 0x20}},
    [MEMBER_PARENT - FIRST_CODED] = {3, {0x02, 0x01, 0x1A, 0x06, 0x1B}},
    [HAS_SEMANTICS - FIRST_CODED] = {1, {0x14, 0x17}},
    [METHOD_DEF_OR_REF - FIRST_CODED] = {1, {0x06, 0x0A}},
    [MEMBER_FORWARDED - FIRST_CODED] = {1, {0x04, 0x06}},
    [IMPLEMENTATION - FIRST_CODED] = {2, {0x26, 0x23, 0x27}},
    [ATTRIBUTE_TYPE - FIRST_CODED] = {3, {0x06, 0x0A}},
    [RESOLUTION_SCOPE - FIRST_CODED] = {2, {0x1A, 0x23, 0x01}},
    [TYPE_OR_METHOD_DEF - FIRST_CODED] = {1, {0x02, 0x06}},
};

static bool is_wide(const gcd_metadata *metadata, uint8_t column, uint8_t heap_sizes)
{
    if (column < U16)
        return metadata->row_counts[column] > UINT16_MAX;
    if (column < FIRST_CODED)
        return column == U32 || (heap_sizes >> (column - STRING) & 1);
    for (const uint8_t *table = coded_indexes[column - FIRST_CODED].tables; *table; table++)
        if (metadata->row_counts[*table] >> (16 - coded_indexes[column - FIRST_CODED].tag_bits))
            return true;
    return false;
}

bool gcd_metadata_lay_out(gcd_metadata *metadata, uint8_t heap_sizes, bool all_wide)
{
    for (size_t table = 0; table < EP_COUNT_OF(metadata->row_counts); table++)
        if (metadata->row_counts[table] > MAX_ROWS)
            return false;
    for (size_t table = 0; table < GCD_TABLES_READ; table++) {
        uint8_t *offsets = metadata->columns[table];
        offsets[0] = 0;
        for (size_t i = 0; i < GCD_MOST_TABLE_COLUMNS; i++) {
            uint8_t column = schema[table][i];
            int width = column == 0                                                            ? 0
                        : column != U16 && (all_wide || is_wide(metadata, column, heap_sizes)) ? 4
                                                                                               : 2;
            offsets[i + 1] = (uint8_t)(offsets[i] + width);
        }
    }
    return true;
}

static bool read_tables(gcd_metadata *metadata, gcd_pool stream, bool all_wide)
{
    uint8_t heap_sizes = gcd_space_u8(metadata->space, stream.address + 6);
    uint64_t present = gcd_space_u64(metadata->space, stream.address + 8);
    uint64_t offset = 24;
    for (size_t table = 0; table < GCD_TABLE_LIMIT; table++) {
        if (!(present >> table & 1))
            continue;
        metadata->row_counts[table] = gcd_space_u32(metadata->space, stream.address + offset);
        offset += 4;
    }
    offset += heap_sizes & HAS_EXTRA_DATA ? 4 : 0;
    if (!gcd_metadata_lay_out(metadata, heap_sizes, all_wide))
        return false;
    for (size_t table = 0; table < GCD_TABLES_READ; table++) {
        uint32_t size = metadata->row_counts[table] * metadata->columns[table][GCD_MOST_TABLE_COLUMNS];
        metadata->tables[table] = (gcd_pool){.address = stream.address + offset, .size = size};
        offset += size;
    }
    return present != 0 && offset <= stream.size;
}

bool gcd_metadata_of_root(gcd_address_space *space, uint64_t root, uint32_t size, gcd_metadata *metadata)
{
    *metadata = (gcd_metadata){.space = space};
    if (gcd_space_u32(space, root) != ROOT_MAGIC)
        return false;
    uint64_t header = root + 16 + gcd_space_u32(space, root + 12) + 4;
    unsigned stream_count = gcd_space_u16(space, header - 2);
    gcd_pool tables = {0};
    bool all_wide = false;
    for (unsigned i = 0; i < stream_count && i < MAX_STREAMS; i++) {
        char name[32];
        uint64_t offset = gcd_space_u32(space, header);
        gcd_pool stream = {.address = root + offset, .size = gcd_space_u32(space, header + 4)};
        if (!gcd_space_string(space, header + 8, name, sizeof name) || offset + stream.size > size)
            return false;
        if (strcmp(name, "#~") == 0 || strcmp(name, "#-") == 0)
            tables = stream;
        else if (strcmp(name, "#Strings") == 0)
            metadata->strings = stream;
        else if (strcmp(name, "#Blob") == 0)
            metadata->blobs = stream;
        else if (strcmp(name, "#GUID") == 0)
            metadata->guids = stream;
        else if (strcmp(name, "#Pdb") == 0)
            metadata->pdb = stream;
        all_wide |= strcmp(name, "#JTD") == 0;
        header += 8 + (strlen(name) + 4) / 4 * 4;
    }
    return read_tables(metadata, tables, all_wide);
}

/* Where a relative virtual address is in the flat file, or 0. */
static uint64_t file_offset(gcd_address_space *space, uint64_t pe_header, uint32_t address)
{
    unsigned count = gcd_space_u16(space, pe_header + 6);
    uint64_t section = pe_header + 24 + gcd_space_u16(space, pe_header + 20);
    for (unsigned i = 0; i < count && i < MAX_SECTIONS; i++, section += 40) {
        uint32_t inside = address - gcd_space_u32(space, section + 12);
        if (inside < gcd_space_u32(space, section + 16))
            return (uint64_t)gcd_space_u32(space, section + 20) + inside;
    }
    return 0;
}

static uint64_t address_in(gcd_address_space *space, const gcd_pe_image *image, uint32_t relative)
{
    return image->base + (image->is_flat ? file_offset(space, image->header, relative) : relative);
}

uint64_t gcd_metadata_address(const gcd_metadata *metadata, uint32_t relative)
{
    return address_in(metadata->space, &metadata->image, relative);
}

bool gcd_metadata_of_image(gcd_address_space *space, uint64_t base, gcd_metadata *metadata)
{
    gcd_pe_image image = {.base = base, .header = base + gcd_space_u32(space, base + 60)};
    if (gcd_space_u16(space, base) != 0x5A4D || gcd_space_u32(space, image.header) != 0x4550)
        return false;
    bool is_64_bit = gcd_space_u16(space, image.header + 24) == 0x20B;
    image.directories = image.header + 24 + (is_64_bit ? 112 : 96);
    for (int flat = 0; flat <= 1; flat++) {
        image.is_flat = flat;
        image.cli_header = address_in(space, &image, gcd_space_u32(space, image.directories + CLI_DIRECTORY));
        if (gcd_space_u32(space, image.cli_header) != CLI_HEADER_SIZE)
            continue;
        uint64_t root = address_in(space, &image, gcd_space_u32(space, image.cli_header + 8));
        if (gcd_metadata_of_root(space, root, gcd_space_u32(space, image.cli_header + 12), metadata)) {
            metadata->image = image;
            return true;
        }
    }
    return false;
}

/* The rest of the segment that holds an offset. Nothing in a pool spans two segments. */
static gcd_pool locate(const gcd_metadata *metadata, gcd_pool pool, uint32_t offset)
{
    for (unsigned i = 0; offset >= pool.size; i++) {
        uint64_t segment = pool.next_segment;
        if (segment == 0 || i == MAX_SEGMENTS)
            return (gcd_pool){0};
        offset -= pool.size;
        pool = (gcd_pool){.address = gcd_space_u64(metadata->space, segment + metadata->segment.data),
                          .next_segment = gcd_space_u64(metadata->space, segment + metadata->segment.next),
                          .size = gcd_space_u32(metadata->space, segment + metadata->segment.size)};
        if (pool.size == 0)
            return (gcd_pool){0};
    }
    return (gcd_pool){.address = pool.address + offset, .size = pool.size - offset};
}

static bool read_cell(const gcd_metadata *metadata, gcd_table table, uint32_t row, unsigned column,
                      uint32_t *value)
{
    *value = 0;
    if (row == 0 || row > metadata->row_counts[table] || row > MAX_ROWS)
        return false;
    const uint8_t *offsets = metadata->columns[table];
    gcd_pool place = locate(metadata, metadata->tables[table], (row - 1) * offsets[GCD_MOST_TABLE_COLUMNS]);
    return place.size >= offsets[GCD_MOST_TABLE_COLUMNS] &&
           gcd_space_read(metadata->space, place.address + offsets[column], value,
                          (size_t)(offsets[column + 1] - offsets[column]));
}

uint32_t gcd_metadata_cell(const gcd_metadata *metadata, gcd_table table, uint32_t row, unsigned column)
{
    uint32_t value;
    (void)read_cell(metadata, table, row, column, &value);
    return value;
}

bool gcd_metadata_text(const gcd_metadata *metadata, gcd_table table, uint32_t row, unsigned column,
                       ep_buffer *out)
{
    char text[MAX_TEXT];
    uint32_t offset;
    if (!read_cell(metadata, table, row, column, &offset))
        return false;
    if (offset == 0)
        return true;
    gcd_pool place = locate(metadata, metadata->strings, offset);
    if (!gcd_space_string(metadata->space, place.address, text,
                          place.size < MAX_TEXT ? place.size : MAX_TEXT))
        return false;
    ep_buffer_utf8(out, ep_text_of(text));
    return true;
}

ep_cursor gcd_metadata_blob(const gcd_metadata *metadata, gcd_table table, uint32_t row, unsigned column,
                            uint8_t *bytes, size_t capacity)
{
    gcd_pool blob = gcd_metadata_blob_at(metadata, gcd_metadata_cell(metadata, table, row, column));
    size_t size = blob.size < capacity ? blob.size : capacity;
    return ep_cursor_over(bytes, gcd_space_read(metadata->space, blob.address, bytes, size) ? size : 0, 0);
}

gcd_pool gcd_metadata_blob_at(const gcd_metadata *metadata, uint32_t offset)
{
    gcd_pool place = locate(metadata, metadata->blobs, offset);
    uint8_t start[4];
    ep_cursor prefix = ep_cursor_over(start, place.size < sizeof start ? place.size : sizeof start, 0);
    (void)gcd_space_read(metadata->space, place.address, start, prefix.size);
    uint32_t size = gcd_signature_number(&prefix);
    return (gcd_pool){.address = place.address + prefix.position,
                      .size = size <= place.size - prefix.position ? size : 0};
}

uint32_t gcd_metadata_last_row(const gcd_metadata *metadata, gcd_table table, unsigned column, uint32_t value)
{
    return EP_PARTITION_POINT(i, metadata->row_counts[table],
                              gcd_metadata_cell(metadata, table, i + 1, column) <= value);
}

void gcd_metadata_members(const gcd_metadata *metadata, uint32_t type_row, gcd_table members, uint32_t *first,
                          uint32_t *end)
{
    unsigned column = members == GCD_FIELD ? GCD_TYPE_DEF_FIELDS : GCD_TYPE_DEF_METHODS;
    uint32_t limit = metadata->row_counts[members] + 1;
    uint32_t next = gcd_metadata_cell(metadata, GCD_TYPE_DEF, type_row + 1, column);
    *first = gcd_metadata_cell(metadata, GCD_TYPE_DEF, type_row, column);
    *end = *first == 0 ? 0 : next == 0 || next > limit ? limit : next;
}

uint32_t gcd_signature_number(ep_cursor *signature)
{
    uint32_t value = ep_cursor_u8(signature, "number");
    unsigned more = value < 0x80 ? 0 : value < 0xC0 ? 1 : 3;
    value &= more ? 0x3F : 0x7F;
    while (more--)
        value = value << 8 | ep_cursor_u8(signature, "number");
    return ep_cursor_ok(signature) ? value : 0;
}
