#include "gcdump/sources/assemblies/assembly.h"

#include <ctype.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <xxhash.h>
#include <zlib.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/text.h"
#include "gcdump/heap/facts.h"
#include "gcdump/heap/packing.h"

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
    return gcd_metadata_text(assembly, is_defined ? GCD_TYPE_DEF : GCD_TYPE_REF, type, GCD_TYPE_NAME_COLUMN,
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

/* The sequence points of a portable PDB, as dotnet/runtime's PortablePdb-Metadata.md lays them out. A method
 * has the same row there as in its assembly. */

enum {
    MAX_POINTS_SIZE = 1 << 18,
    MAX_NAME_PARTS = 256, /* In bytes of their list. */
    MAX_PART = 512,
    READ_PER_BYTE_KEPT = 16, /* Methods may share a blob, so the file's size does not bound the work. */
};

typedef struct digest {
    const gcd_metadata *pdb;
    const char *module;
    gcd_text_pool pool;
    ep_id_map files; /* From a document's row to its name's offset. */
    ep_buffer lines;
    uint32_t last_row;
} digest;

/* The sign is in the lowest bit, and the width says how far it extends. */
static int32_t signed_number(ep_cursor *in)
{
    size_t start = in->position;
    uint32_t value = gcd_signature_number(in);
    size_t width = in->position - start;
    int32_t bias = width == 1 ? 1 << 6 : width == 2 ? 1 << 13 : 1 << 28;
    return (int32_t)(value >> 1) - (value & 1 ? bias : 0);
}

static void put_document_name(const gcd_metadata *pdb, uint32_t row, ep_buffer *name)
{
    uint8_t list[MAX_NAME_PARTS], part[MAX_PART];
    ep_cursor parts = gcd_metadata_blob(pdb, GCD_DOCUMENT, row, GCD_DOCUMENT_NAME, list, sizeof list);
    (void)ep_cursor_u8(&parts, "separator");
    while (ep_cursor_left(&parts)) {
        gcd_pool blob = gcd_metadata_blob_at(pdb, gcd_signature_number(&parts));
        ep_buffer_u8(name, '/');
        if (blob.size <= sizeof part && gcd_space_read(pdb->space, blob.address, part, blob.size))
            ep_buffer_utf8(name, (ep_text){.bytes = part, .size = blob.size});
    }
}

/* The rest of the path is the build machine's. Where no folder has the module's name, the file's own stays.
 */
static const char *from_project(const char *path, const char *module)
{
    const char *project = NULL, *folder = path, *file = path;
    size_t size = strlen(module);
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        folder = file;
        file = slash + 1;
        if (strncmp(file, module, size) == 0 && file[size] == '/')
            project = file;
    }
    return project ? project : folder + strspn(folder, "/");
}

static uint32_t file_of(digest *d, uint32_t document)
{
    const uint64_t *known = ep_id_map_find(&d->files, document);
    if (known)
        return (uint32_t)*known;
    ep_buffer name = {0};
    put_document_name(d->pdb, document, &name);
    char *path = ep_buffer_take_string(&name);
    if (path)
        ep_buffer_string(&name, from_project(path, d->module));
    uint32_t offset = gcd_pool_text(&d->pool, &name);
    d->lines.failed |= !path || !ep_id_map_add(&d->files, document, offset);
    ep_buffer_free(&name);
    free(path);
    return offset;
}

/* Hidden points are the compiler's own code, which stays with the statement before it. */
static void digest_method(digest *d, uint32_t row, ep_cursor points)
{
    uint32_t document = gcd_metadata_cell(d->pdb, GCD_METHOD_LINES, row, GCD_LINES_DOCUMENT);
    (void)gcd_signature_number(&points); /* The signature of the locals. */
    if (document == 0)
        document = gcd_signature_number(&points);
    uint32_t offset = 0, line = 0;
    for (bool is_first = true; ep_cursor_left(&points); is_first = false) {
        uint32_t step = gcd_signature_number(&points);
        if (step == 0 && !is_first) {
            document = gcd_signature_number(&points);
            continue;
        }
        offset += step;
        uint32_t height = gcd_signature_number(&points), width = gcd_signature_number(&points);
        if (height == 0 && width == 0)
            continue;
        line = line == 0 ? gcd_signature_number(&points) : line + (uint32_t)signed_number(&points);
        (void)gcd_signature_number(&points); /* The column. */
        if (!ep_cursor_ok(&points) || document > d->pdb->row_counts[GCD_DOCUMENT])
            return;
        uint32_t file = file_of(d, document);
        ep_buffer_varint(&d->lines, row - d->last_row);
        ep_buffer_varint(&d->lines, offset);
        ep_buffer_varint(&d->lines, line);
        ep_buffer_varint(&d->lines, file);
        d->last_row = row;
    }
}

bool gcd_digest_lines(const gcd_metadata *pdb, const uint8_t id[GCD_PDB_ID_SIZE], const char *module,
                      size_t limit, ep_buffer *out)
{
    uint8_t found[GCD_PDB_ID_SIZE];
    if (pdb->pdb.size < sizeof found || !gcd_space_read(pdb->space, pdb->pdb.address, found, sizeof found) ||
        memcmp(found, id, sizeof found) != 0)
        return false;
    digest d = {.pdb = pdb, .module = module};
    uint8_t *bytes = malloc(MAX_POINTS_SIZE);
    size_t read = 0;
    for (uint32_t row = 1; bytes && row <= pdb->row_counts[GCD_METHOD_LINES] &&
                           d.lines.size + d.pool.texts.size < limit && read / READ_PER_BYTE_KEPT < limit;
         row++) {
        ep_cursor points =
            gcd_metadata_blob(pdb, GCD_METHOD_LINES, row, GCD_LINES_POINTS, bytes, MAX_POINTS_SIZE);
        read += points.size;
        digest_method(&d, row, points);
    }
    gcd_finish_text_pool(&d.pool, out);
    ep_buffer_put(out, d.lines.bytes, d.lines.size);
    out->failed |= !bytes || d.lines.failed;
    ep_buffer_free(&d.lines);
    ep_id_map_free(&d.files);
    free(bytes);
    return true;
}

/* A single-file program is its host, then its files, then their manifest. The host's data holds the
 * manifest's offset, just before a fixed mark. */

enum {
    MAX_DATA = 8 << 20,
    MAX_MANIFEST = 1 << 20,
    MAX_FILES = 8192,
    MAX_SEGMENTS = 32,
    FIRST_WITH_SETTINGS = 2, /* Versions of the manifest. */
    FIRST_WITH_COMPRESSION = 6,
    SETTINGS_SIZE = 5 * 8,
};

/* The first half of the SHA-256 of ".net core bundle". */
static const uint8_t mark[] = {0x8B, 0x12, 0x02, 0xB9, 0x6A, 0x61, 0x20, 0x38,
                               0x72, 0x7B, 0x93, 0x02, 0x14, 0xD7, 0xA0, 0x32};

static ep_cursor read_part(int fd, uint64_t offset, size_t size, ep_buffer *storage)
{
    ep_buffer_rewind(storage, 0);
    ssize_t count =
        size && ep_buffer_extend(storage, size) ? ep_pread_whole(fd, storage->bytes, size, offset) : 0;
    ep_buffer_rewind(storage, count > 0 ? (size_t)count : 0);
    return gcd_cursor_of(storage);
}

/* 0 in a host that has no bundle. */
static uint64_t find_manifest(int fd, ep_buffer *storage)
{
    (void)elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Phdr segment;
    uint64_t offset = 0;
    for (int i = 0; elf && offset == 0 && i < MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_W) || segment.p_filesz > MAX_DATA)
            continue;
        ep_cursor data = read_part(fd, segment.p_offset, segment.p_filesz, storage);
        const uint8_t *found = memmem(data.bytes, data.size, mark, sizeof mark);
        if (found && (size_t)(found - data.bytes) >= sizeof offset)
            memcpy(&offset, found - sizeof offset, sizeof offset);
    }
    elf_end(elf);
    return offset;
}

static void take_file(ep_cursor *in, uint32_t version, uint64_t file_size, gcd_bundled_file *file)
{
    file->extent.offset = ep_cursor_u64(in, "offset");
    uint64_t size = ep_cursor_u64(in, "size");
    uint64_t packed_size = version >= FIRST_WITH_COMPRESSION ? ep_cursor_u64(in, "compressed size") : 0;
    file->extent.size = packed_size ? packed_size : size;
    file->inflated_size = packed_size ? size : 0;
    (void)ep_cursor_u8(in, "type");
    ep_cursor name = gcd_get_part(in, "name");
    GCD_SET_TEXT(file->name, ((ep_text){.bytes = name.bytes, .size = name.size}));
    if (file->extent.offset > file_size || file->extent.size > file_size - file->extent.offset)
        ep_cursor_reject(in, "extent");
}

gcd_bundled_file *gcd_list_bundle(int fd, size_t *count)
{
    ep_buffer storage = {0};
    struct stat status = {0};
    uint64_t offset = fstat(fd, &status) == 0 ? find_manifest(fd, &storage) : 0;
    ep_cursor in = read_part(fd, offset, offset ? MAX_MANIFEST : 0, &storage);
    uint32_t version = ep_cursor_u32(&in, "major version");
    (void)ep_cursor_u32(&in, "minor version");
    *count = ep_cursor_u32(&in, "file count");
    (void)gcd_get_part(&in, "id");
    (void)ep_cursor_take(&in, version >= FIRST_WITH_SETTINGS ? SETTINGS_SIZE : 0, "settings");
    gcd_bundled_file *files =
        ep_cursor_ok(&in) && *count <= MAX_FILES ? calloc(*count + 1, sizeof *files) : NULL;
    for (size_t i = 0; files && i < *count; i++) {
        files[i].extent.fd = fd;
        take_file(&in, version, (uint64_t)status.st_size, &files[i]);
    }
    ep_buffer_free(&storage);
    if (files && ep_cursor_ok(&in))
        return files;
    free(files);
    *count = 0;
    return NULL;
}
