/* The sequence points of a portable PDB, as dotnet/runtime's PortablePdb-Metadata.md lays them out. A method
 * has the same row there as in its assembly. */
#include <stdlib.h>

#include "eventpipe/base/text.h"
#include "gcdump/sources/assemblies/assembly.h"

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
