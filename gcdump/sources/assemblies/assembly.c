#include "gcdump/sources/assemblies/assembly.h"

#include <ctype.h>
#include <stdio.h>
#include <xxhash.h>
#include <zlib.h>

#include "eventpipe/base/io.h"
#include "gcdump/heap/facts.h"
#include "gcdump/heap/packed_tables.h"

#define BASE UINT64_C(0x10000)
#define MAX_INFLATED (64U << 20)

enum {
    PAGE_BYTES = 4096,
    CLI_ENTRY_POINT = 20,
    /* The debug directory, and an entry of it. */
    DEBUG_DIRECTORY = 6 * 8,
    ENTRY_STAMP = 4,
    ENTRY_MINOR_VERSION = 10,
    ENTRY_TYPE = 12,
    ENTRY_DATA_SIZE = 16,
    ENTRY_DATA = 20,
    ENTRY_SIZE = 28,
    MAX_ENTRIES = 32,
    CODE_VIEW = 2,
    EMBEDDED_PDB = 17,
    PORTABLE_CODE_VIEW = 0x504D,
    /* The first Assembly row, as the parent of an attribute. */
    OF_ASSEMBLY = 1 << 5 | 14,
    MAX_ATTRIBUTES = 1024,
};

static size_t read_extent(const gcd_extent *extent, uint64_t at, void *bytes, size_t size)
{
    if (at >= extent->size)
        return 0;
    size = size < extent->size - at ? size : extent->size - at;
    if (extent->fd < 0) {
        memcpy(bytes, extent->bytes + at, size);
        return size;
    }
    ssize_t count = ep_pread_whole(extent->fd, bytes, size, extent->offset + at);
    return count > 0 ? (size_t)count : 0;
}

/* The last page is filled up with zeros, so that the cache keeps it. */
static size_t read_space(void *context, uint64_t address, void *bytes, size_t size)
{
    size_t count = read_extent(context, address - BASE, bytes, size);
    if (count == 0 || size != PAGE_BYTES)
        return count;
    memset((uint8_t *)bytes + count, 0, size - count);
    return size;
}

bool gcd_extent_reader_open(gcd_extent_reader *reader)
{
    reader->space =
        gcd_space_open(&(gcd_memory_source){.read = read_space, .context = &reader->extent}, NULL);
    return reader->space != NULL;
}

bool gcd_metadata_of_extent(gcd_extent_reader *reader, gcd_extent extent, gcd_metadata *metadata)
{
    reader->extent = extent;
    gcd_space_forget(reader->space);
    return gcd_metadata_of_image(reader->space, BASE, metadata) ||
           gcd_metadata_of_root(reader->space, BASE, (uint32_t)extent.size, metadata);
}

bool gcd_inflate(gcd_extent packed, uint64_t size, ep_buffer *out)
{
    uint8_t input[4 * PAGE_BYTES];
    ep_buffer_rewind(out, 0);
    z_stream stream = {.avail_out = (uInt)size};
    if (size == 0 || size > MAX_INFLATED || !(stream.next_out = ep_buffer_extend(out, size)) ||
        inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return false;
    int status = Z_OK;
    while (status == Z_OK) {
        stream.next_in = input;
        stream.avail_in = (uInt)read_extent(&packed, stream.total_in, input, sizeof input);
        status = inflate(&stream, Z_NO_FLUSH);
    }
    (void)inflateEnd(&stream);
    return status == Z_STREAM_END && stream.avail_out == 0;
}

/* The address of the debug directory's entry of this type, or 0. A CodeView entry must be a portable PDB's:
 * precompiled code has another, for its native symbols. */
static uint64_t debug_entry(const gcd_metadata *assembly, uint32_t type)
{
    gcd_address_space *space = assembly->space;
    uint64_t directory = assembly->image.directories + DEBUG_DIRECTORY;
    uint64_t entry = gcd_metadata_address(assembly, gcd_space_u32(space, directory));
    uint32_t count = gcd_space_u32(space, directory + 4) / ENTRY_SIZE;
    for (uint32_t i = 0; i < count && i < MAX_ENTRIES; i++, entry += ENTRY_SIZE)
        if (gcd_space_u32(space, entry + ENTRY_TYPE) == type &&
            (type != CODE_VIEW || gcd_space_u16(space, entry + ENTRY_MINOR_VERSION) == PORTABLE_CODE_VIEW))
            return entry;
    return 0;
}

static uint64_t data_of_entry(const gcd_metadata *assembly, uint64_t entry)
{
    return gcd_metadata_address(assembly, gcd_space_u32(assembly->space, entry + ENTRY_DATA));
}

/* The data is "MPDB", the PDB's size, and the PDB deflated. */
bool gcd_read_embedded_pdb(const gcd_metadata *assembly, size_t limit, ep_buffer *pdb)
{
    uint64_t entry = debug_entry(assembly, EMBEDDED_PDB);
    uint32_t size = entry ? gcd_space_u32(assembly->space, entry + ENTRY_DATA_SIZE) : 0;
    uint64_t data = data_of_entry(assembly, entry);
    uint32_t inflated_size = gcd_space_u32(assembly->space, data + 4);
    if (size <= 8 || size > limit || inflated_size > limit)
        return false;
    ep_buffer packed = {0};
    bool ok =
        ep_buffer_extend(&packed, size - 8) &&
        gcd_space_read(assembly->space, data + 8, packed.bytes, packed.size) &&
        gcd_inflate((gcd_extent){.fd = -1, .bytes = packed.bytes, .size = packed.size}, inflated_size, pdb);
    ep_buffer_free(&packed);
    return ok;
}

/* The core library defines the attributes that every other refers to. */
static bool is_attribute(const gcd_metadata *assembly, uint32_t row, const char *name)
{
    uint32_t constructor = gcd_metadata_cell(assembly, GCD_CUSTOM_ATTRIBUTE, row, GCD_ATTRIBUTE_CONSTRUCTOR);
    bool is_defined = (constructor & 7) == 2;
    uint32_t type =
        is_defined ? gcd_metadata_last_row(assembly, GCD_TYPE_DEF, GCD_TYPE_DEF_METHODS, constructor >> 3)
                   : gcd_metadata_cell(assembly, GCD_MEMBER_REF, constructor >> 3, GCD_MEMBER_PARENT) >> 3;
    uint8_t storage[64];
    ep_buffer found = ep_buffer_over(storage, sizeof storage);
    return gcd_metadata_text(assembly, is_defined ? GCD_TYPE_DEF : GCD_TYPE_REF, type, GCD_TYPE_NAME,
                             &found) &&
           found.size == strlen(name) && memcmp(storage, name, found.size) == 0;
}

/* The attribute's text without the commit that follows a '+', if it starts as a version does. */
static bool version_in(const gcd_metadata *assembly, const char *attribute, gcd_assembly_identity *identity)
{
    uint32_t row =
        gcd_metadata_last_row(assembly, GCD_CUSTOM_ATTRIBUTE, GCD_ATTRIBUTE_PARENT, OF_ASSEMBLY - 1);
    for (uint32_t last = row + MAX_ATTRIBUTES;
         ++row < last &&
         gcd_metadata_cell(assembly, GCD_CUSTOM_ATTRIBUTE, row, GCD_ATTRIBUTE_PARENT) == OF_ASSEMBLY;) {
        if (!is_attribute(assembly, row, attribute))
            continue;
        uint8_t bytes[sizeof identity->version] = {0};
        ep_cursor value = gcd_metadata_blob(assembly, GCD_CUSTOM_ATTRIBUTE, row, GCD_ATTRIBUTE_VALUE, bytes,
                                            sizeof bytes - 1);
        (void)ep_cursor_u16(&value, "prolog");
        size_t size = gcd_signature_number(&value);
        const char *text = (const char *)bytes + value.position;
        size_t plain = strcspn(text, "+ ");
        size = plain < size ? plain : size;
        while (size > 0 && ispunct((unsigned char)text[size - 1]))
            size--;
        GCD_SET_TEXT(identity->version, ((ep_text){.bytes = (const uint8_t *)text, .size = size}));
        return identity->version[0] >= '0' && identity->version[0] <= '9';
    }
    return false;
}

/* The informational version is the package's. Many libraries never change the assembly's own. */
static void find_version(const gcd_metadata *assembly, gcd_assembly_identity *identity)
{
    if (version_in(assembly, "AssemblyInformationalVersionAttribute", identity) ||
        version_in(assembly, "AssemblyFileVersionAttribute", identity))
        return;
    uint32_t parts[4], any = 0;
    for (unsigned i = 0; i < EP_COUNT_OF(parts); i++)
        any |= parts[i] = gcd_metadata_cell(assembly, GCD_ASSEMBLY, 1, GCD_ASSEMBLY_MAJOR + i);
    (void)snprintf(identity->version, sizeof identity->version, "%u.%u.%u.%u", parts[0], parts[1], parts[2],
                   parts[3]);
    if (!any)
        identity->version[0] = '\0';
}

void gcd_identify_assembly(const gcd_metadata *assembly, gcd_assembly_identity *identity)
{
    gcd_address_space *space = assembly->space;
    *identity = (gcd_assembly_identity){
        .has_entry_point = gcd_space_u32(space, assembly->image.cli_header + CLI_ENTRY_POINT) != 0};
    ep_buffer name = ep_buffer_over(identity->name, sizeof identity->name - 1);
    (void)gcd_metadata_text(assembly, GCD_ASSEMBLY, 1, GCD_ASSEMBLY_NAME, &name);
    find_version(assembly, identity);

    uint64_t guid_end =
        (uint64_t)gcd_metadata_cell(assembly, GCD_MODULE_ROW, 1, GCD_MODULE_MVID) * GCD_MVID_SIZE;
    if (guid_end > 0 && guid_end <= assembly->guids.size)
        (void)gcd_space_read(space, assembly->guids.address + guid_end - GCD_MVID_SIZE, identity->mvid,
                             GCD_MVID_SIZE);
    /* A PDB's id is the GUID after "RSDS", and the entry's time stamp. */
    uint64_t entry = debug_entry(assembly, CODE_VIEW);
    if (entry && gcd_space_read(space, data_of_entry(assembly, entry) + 4, identity->pdb_id, GCD_MVID_SIZE))
        (void)gcd_space_read(space, entry + ENTRY_STAMP, identity->pdb_id + GCD_MVID_SIZE, 4);
}

uint32_t gcd_pool_text(gcd_text_pool *pool, ep_buffer *text)
{
    ep_buffer_u8(text, 0);
    uint64_t *offset = text->failed ? NULL
                                    : ep_id_map_add(&pool->offsets_by_hash,
                                                    XXH3_64bits(text->bytes, text->size), pool->texts.size);
    if (offset && *offset == pool->texts.size)
        ep_buffer_put(&pool->texts, text->bytes, text->size);
    pool->texts.failed |= !offset;
    ep_buffer_rewind(text, 0);
    return offset ? (uint32_t)*offset : 0;
}

void gcd_finish_text_pool(gcd_text_pool *pool, ep_buffer *out)
{
    gcd_put_part(out, pool->texts.bytes, pool->texts.size);
    out->failed |= pool->texts.failed;
    ep_buffer_free(&pool->texts);
    ep_id_map_free(&pool->offsets_by_hash);
}
