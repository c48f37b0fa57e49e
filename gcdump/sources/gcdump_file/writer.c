#include "gcdump/sources/gcdump_file/writer.h"

#include <stdlib.h>
#include <unistd.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include "eventpipe/base/io.h"
#include "gcdump/base/output_file.h"
#include "gcdump/base/units.h"
#include "gcdump/heap/bits.h"
#include "gcdump/sources/gcdump_file/frame.h"
#include "gcdump/sources/gcdump_file/packed_columns.h"
#include "gcdump/sources/gcdump_file/type_facts.h"

/* The format's labels are 32 bits, and its lengths 31. */
#define MAX_FILE_SIZE ((uint64_t)UINT32_MAX)
#define MAX_BLOB_SIZE ((uint64_t)INT32_MAX)

/* The file is: head, each node's offset, the blob's size, the blob, the node count, addresses, tail. */
struct gcd_file_writer {
    const gcd_file_content *content;
    gcd_output_file file;
    ep_buffer head, tail;
    uint32_t *offsets;
    gcd_extras extras;
    uint64_t blob_size, size_limit;
    XXH3_state_t checksum;
    size_t checksum_offset; /* In the tail. */
    bool measures, writes;  /* What a pass over the records does. */
    bool too_large;
};

static bool put(gcd_file_writer *writer, const void *bytes, size_t size, ep_error *error)
{
    return ep_write_whole(writer->file.fd, bytes, size) || gcd_output_fail(&writer->file, error);
}

static bool put_hashed(gcd_file_writer *writer, const void *bytes, size_t size, ep_error *error)
{
    XXH3_64bits_update(&writer->checksum, bytes, size);
    return put(writer, bytes, size, error);
}

static bool seek(gcd_file_writer *writer, uint64_t offset, ep_error *error)
{
    return lseek(writer->file.fd, (off_t)offset, SEEK_SET) >= 0 || gcd_output_fail(&writer->file, error);
}

static uint64_t blob_start(const gcd_file_writer *writer)
{
    return writer->head.size + ((uint64_t)writer->content->node_count + 1) * sizeof(uint32_t);
}

static uint64_t tail_start(const gcd_file_writer *writer)
{
    return blob_start(writer) + writer->blob_size + sizeof(uint32_t) +
           writer->content->node_count * sizeof(uint64_t);
}

static bool fits(const gcd_file_writer *writer)
{
    return writer->blob_size <= MAX_BLOB_SIZE && writer->tail.size <= MAX_BLOB_SIZE &&
           tail_start(writer) + writer->tail.size <= writer->size_limit;
}

static bool check_fit(gcd_file_writer *writer, ep_error *error)
{
    writer->too_large = !fits(writer);
    return !writer->too_large ||
           ep_fail(error, EP_E_LIMIT,
                   "a graph of %s nodes is too large for a .gcdump, which holds up to %s, of which 2 GB of "
                   "records",
                   gcd_count_text(writer->content->node_count).text, gcd_bytes_text(writer->size_limit).text);
}

bool gcd_file_put_records(gcd_file_writer *writer, gcd_records *records, ep_error *error)
{
    if (writer->measures) {
        uint32_t start = (uint32_t)writer->blob_size;
        writer->blob_size += records->blob.size;
        if (!check_fit(writer, error))
            return false;
        const gcd_placement *placements = records->placements;
        for (size_t i = 0; i < records->placement_count; i++)
            writer->offsets[placements[i].node] = start + placements[i].offset;
        if (!gcd_extras_move(&records->extras, &writer->extras))
            return ep_fail_memory(error, "the file's extension");
    } else {
        gcd_extras_free(&records->extras);
    }
    size_t size = records->blob.size;
    records->blob.size = records->placement_count = 0;
    return !writer->writes || put_hashed(writer, records->blob.bytes, size, error);
}

bool gcd_file_put_addresses(gcd_file_writer *writer, const uint64_t *addresses, size_t count, ep_error *error)
{
    static const uint64_t zeros[512];
    if (addresses)
        return put_hashed(writer, addresses, count * sizeof *addresses, error);
    for (size_t part; count > 0; count -= part) {
        part = count < EP_COUNT_OF(zeros) ? count : EP_COUNT_OF(zeros);
        if (!put_hashed(writer, zeros, part * sizeof *zeros, error))
            return false;
    }
    return true;
}

/* The blob starts with the record that all undefined nodes share: type 0 and no edges. */
static bool pass_over_records(gcd_file_writer *writer, bool measures, bool writes, ep_error *error)
{
    static const uint8_t undefined[2];
    writer->measures = measures;
    writer->writes = writes;
    writer->blob_size += measures ? sizeof undefined : 0;
    return (!writes || put_hashed(writer, undefined, sizeof undefined, error)) &&
           writer->content->write_records(writer->content->context, writer, error);
}

/* An id leads to the file's type, which is that of its first record. So a variant can have one id at most,
 * which its record holds. */
static void describe_types(const gcd_file_content *content, gcd_extras *extras)
{
    const gcd_band *unbanded = content->bands->by_band[0];
    const gcd_type_names *ids = content->type_ids;
    uint64_t *firsts = gcd_bits_new(content->type_count);
    extras->type_ids.failed |= !firsts;
    for (uint32_t i = 0, last = 0; firsts && i < content->type_count; i++) {
        const gcd_type *type = &content->types[i];
        gcd_put_type_facts(&extras->type_facts, unbanded[i].file_type, type);
        if (type->id)
            gcd_put_pair(&extras->type_ids, type->id, unbanded[i].file_type);
        if (unbanded[i].file_type > last) {
            last = unbanded[i].file_type;
            gcd_bits_add(firsts, i);
        }
    }
    for (size_t i = 0; firsts && ids && i < ids->by_id.count; i++) {
        uint32_t type = (uint32_t)ep_id_map_probe(&ids->by_id, ids->ids[i])->value;
        if (!content->types[type].id && gcd_bits_has(firsts, type))
            gcd_put_pair(&extras->type_ids, ids->ids[i], unbanded[type].file_type);
    }
    free(firsts);
}

static bool make_tail(gcd_file_writer *writer, ep_error *error)
{
    const gcd_file_content *content = writer->content;
    gcd_extras *extras = &writer->extras;
    ep_buffer_put(&extras->field_names, content->field_names.bytes, content->field_names.size);
    describe_types(content, extras);
    gcd_pack_columns(&extras->columns, content->columns);
    gcd_pack_columns(&extras->columns, content->attachments);
    if (content->field_names.failed || extras->field_names.failed || extras->type_ids.failed ||
        extras->type_facts.failed || extras->columns.failed)
        return ep_fail_memory(error, "the file's extension");

    writer->checksum_offset = gcd_frame_tail(&writer->tail, tail_start(writer), content, extras);
    if (!fits(writer) && extras->edge_fields.size) {
        extras->edge_fields.size = extras->field_names.size = writer->tail.size = 0;
        writer->checksum_offset = gcd_frame_tail(&writer->tail, tail_start(writer), content, extras);
        if (fits(writer))
            gcd_notify(content->observer, GCD_WARNING,
                       "the names of fields were left out to fit the .gcdump format");
    }
    gcd_extras_free(extras);
    return (!writer->tail.failed || ep_fail_memory(error, "the file's extension")) &&
           check_fit(writer, error);
}

static bool put_front(gcd_file_writer *writer, ep_error *error)
{
    uint32_t blob_size = (uint32_t)writer->blob_size;
    return put(writer, writer->head.bytes, writer->head.size, error) &&
           put(writer, writer->offsets, writer->content->node_count * sizeof *writer->offsets, error) &&
           put(writer, &blob_size, sizeof blob_size, error);
}

static void finish_checksum(gcd_file_writer *writer)
{
    XXH3_state_t *state = &writer->checksum;
    uint32_t blob_size = (uint32_t)writer->blob_size;
    XXH3_64bits_update(state, writer->tail.bytes, writer->checksum_offset);
    XXH3_64bits_update(state, writer->head.bytes, writer->head.size);
    XXH3_64bits_update(state, writer->offsets, writer->content->node_count * sizeof *writer->offsets);
    XXH3_64bits_update(state, &blob_size, sizeof blob_size);
    uint64_t checksum = XXH3_64bits_digest(state);
    memcpy(writer->tail.bytes + writer->checksum_offset, &checksum, sizeof checksum);
}

static bool put_back(gcd_file_writer *writer, ep_error *error)
{
    const gcd_file_content *content = writer->content;
    if (!put_hashed(writer, &content->node_count, sizeof content->node_count, error) ||
        !content->write_addresses(content->context, writer, error))
        return false;
    finish_checksum(writer);
    return put(writer, writer->tail.bytes, writer->tail.size, error);
}

/* The offsets come before the records that give them. A file is filled in afterwards; for a pipe the
 * records are made twice, which needs no room on any disk. */
static bool put_all(gcd_file_writer *writer, ep_error *error)
{
    if (writer->file.seekable)
        return seek(writer, blob_start(writer), error) && pass_over_records(writer, true, true, error) &&
               make_tail(writer, error) && put_back(writer, error) && seek(writer, 0, error) &&
               put_front(writer, error);
    return pass_over_records(writer, true, false, error) && make_tail(writer, error) &&
           put_front(writer, error) && pass_over_records(writer, false, true, error) &&
           put_back(writer, error);
}

static bool prepare(gcd_file_writer *writer, ep_error *error)
{
    XXH3_64bits_reset(&writer->checksum);
    gcd_frame_head(&writer->head, writer->content);
    if (writer->head.failed)
        return ep_fail_memory(error, "the file's types");
    if (!check_fit(writer, error))
        return false;
    writer->offsets = writer->content->node_scratch;
    if (!writer->offsets)
        writer->offsets = gcd_large_array(writer->content->node_count, sizeof *writer->offsets);
    return writer->offsets || ep_fail_memory(error, "the file's table of nodes");
}

bool gcd_file_write(const gcd_file_content *content, const char *path, uint64_t *file_size, bool *too_large,
                    ep_error *error)
{
    bool has_lower_limit = content->size_limit && content->size_limit < MAX_FILE_SIZE;
    gcd_file_writer writer = {.content = content,
                              .size_limit = has_lower_limit ? content->size_limit : MAX_FILE_SIZE};
    bool ok = gcd_output_open(&writer.file, path, error) && prepare(&writer, error) &&
              put_all(&writer, error) && gcd_output_commit(&writer.file, error);
    *file_size = ok ? tail_start(&writer) + writer.tail.size : 0;
    *too_large = writer.too_large;
    gcd_output_abandon(&writer.file);
    ep_buffer_free(&writer.head);
    ep_buffer_free(&writer.tail);
    gcd_extras_free(&writer.extras);
    if (!content->node_scratch)
        free(writer.offsets);
    return ok;
}
