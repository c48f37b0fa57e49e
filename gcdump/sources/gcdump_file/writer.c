/* Writes a .gcdump around the records that it is given. */
#include "gcdump/sources/gcdump_file/writer.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/version.h"
#include "gcdump/base/files.h"
#include "gcdump/base/units.h"
#include "gcdump/heap/bits.h"
#include "gcdump/sources/gcdump_file/extension.h"
#include "gcdump/sources/gcdump_file/layout.h"

/* Where in the tail the bytes of edge_fields are to be inserted, and the checksum is to go. */
typedef struct gcd_tail_places {
    size_t fields, checksum;
} gcd_tail_places;

/* Encodes what stands before and after a .gcdump's nodes, as dotnet-gcdump lays it out. */

static void begin_object(ep_buffer *out, const char *class_name, uint32_t version, uint32_t least_reader)
{
    ep_buffer_u8(out, GCD_TAG_OBJECT);
    ep_buffer_u8(out, GCD_TAG_OBJECT); /* Its class is an object too, of no class. */
    ep_buffer_u8(out, GCD_TAG_NULL);
    ep_buffer_u32(out, version);
    ep_buffer_u32(out, least_reader);
    gcd_put_string(out, class_name);
    ep_buffer_u8(out, GCD_TAG_END);
}

static void put_text_or_null(ep_buffer *out, const char *text)
{
    gcd_put_string(out, *text ? text : NULL);
}

/* For a count that is known only after what it counts. */
static size_t reserve_u32(ep_buffer *out)
{
    ep_buffer_u32(out, 0);
    return out->size;
}

static void fill_u32(ep_buffer *out, size_t reserved, uint64_t value)
{
    if (!out->failed)
        memcpy(out->bytes + reserved - sizeof(uint32_t), &value, sizeof(uint32_t));
}

/* Gives each type the first that has its stock name and module, and moves a variant's default sizes there. */
static bool find_variants(const gcd_file_content *content, uint32_t *firsts)
{
    gcd_type_table stock = {0};
    uint32_t *first_by_name = calloc((size_t)content->type_count + 1, sizeof *first_by_name);
    bool ok = first_by_name != NULL;
    for (uint32_t type = 0; type < content->type_count && ok; type++) {
        const gcd_type *own = &content->types[type];
        gcd_type name = {.name = (char *)gcd_stock_name(own), .module = own->module, .token = own->kind};
        uint32_t count = stock.count, index = gcd_type_table_put(&stock, &name);
        ok = index != GCD_NO_TYPE;
        if (index == count)
            first_by_name[index] = type;
        firsts[type] = ok ? first_by_name[index] : type;
        for (unsigned band = 0; firsts[type] != type && band < GCD_BAND_COUNT; band++) {
            gcd_band *bands = content->bands->by_band[band];
            if (bands[firsts[type]].size_plus_one == 0)
                bands[firsts[type]].size_plus_one = bands[type].size_plus_one;
            bands[type].size_plus_one = 0;
        }
    }
    gcd_type_table_free(&stock);
    free(first_by_name);
    return ok;
}

/* A type with no nodes is kept for its name. Every undefined type is the file's type 0. */
static bool is_in_file(const gcd_file_content *content, uint32_t type, unsigned band)
{
    return content->types[type].kind != GCD_TYPE_UNDEFINED &&
           (band == 0 || content->bands->by_band[band][type].size_plus_one);
}

static void put_types(ep_buffer *out, const gcd_file_content *content, const uint32_t *firsts)
{
    size_t count_field = reserve_u32(out);
    uint32_t count = 1;
    gcd_put_string(out, GCD_UNDEFINED_NAME);
    ep_buffer_u32(out, 0);
    gcd_put_string(out, NULL);

    ep_buffer name = {0};
    for (uint32_t type = 0; type < content->type_count; type++) {
        for (unsigned band = 0; band < GCD_BAND_COUNT; band++) {
            gcd_band *entry = &content->bands->by_band[band][type];
            entry->file_type =
                firsts[type] == type ? 0 : content->bands->by_band[band][firsts[type]].file_type;
            if (firsts[type] != type || !is_in_file(content, type, band))
                continue;
            entry->file_type = count++;
            name.size = 0;
            ep_buffer_string(&name, gcd_stock_name(&content->types[type]));
            ep_buffer_put(&name, gcd_band_suffix(band), strlen(gcd_band_suffix(band)) + 1);
            gcd_put_string(out, name.failed ? NULL : (const char *)name.bytes);
            ep_buffer_u32(out, entry->size_plus_one - 1);
            put_text_or_null(out, content->types[type].module);
        }
    }
    out->failed |= name.failed;
    ep_buffer_free(&name);
    fill_u32(out, count_field, count);
}

/* Up to the node count. Numbers the file's types in content->bands. */
static void frame_head(ep_buffer *out, const gcd_file_content *content)
{
    const uint32_t least_dump_reader = 8;
    gcd_put_string(out, GCD_SIGNATURE);
    begin_object(out, GCD_DUMP_CLASS, GCD_DUMP_VERSION, least_dump_reader);
    begin_object(out, GCD_GRAPH_CLASS, 1, 0);
    ep_buffer_u64(out, content->total_size);
    ep_buffer_u32(out, content->root);
    uint32_t *firsts = calloc((size_t)content->type_count + 1, sizeof *firsts);
    if (firsts && find_variants(content, firsts))
        put_types(out, content, firsts);
    else
        out->failed = true;
    free(firsts);
    ep_buffer_u32(out, content->node_count);
}

static void put_float(ep_buffer *out, float value)
{
    ep_buffer_put(out, &value, sizeof value);
}

static void put_multipliers(ep_buffer *out, const gcd_file_content *content)
{
    size_t count_field = reserve_u32(out);
    if (!content->multipliers)
        return;
    put_float(out, 1);
    for (uint32_t type = 0, next = 1; type < content->type_count; type++) {
        for (unsigned band = 0; band < GCD_BAND_COUNT; band++) {
            if (content->bands->by_band[band][type].file_type != next)
                continue;
            put_float(out, content->multipliers[type]);
            next++;
        }
    }
    fill_u32(out, count_field, (out->size - count_field) / sizeof(float));
}

static void put_process(ep_buffer *out, const gcd_process_facts *process)
{
    bool has_time = process->time_unix_ms && process->time_unix_ms <= GCD_LATEST_UNIX_MS;
    ep_buffer_u64(out, has_time ? (process->time_unix_ms + GCD_UNIX_EPOCH_MS) * GCD_TICKS_PER_MS : 0);
    put_text_or_null(out, process->machine);
    put_text_or_null(out, process->name);
    ep_buffer_u32(out, (uint32_t)process->pid);
    ep_buffer_u64(out, 0); /* The committed bytes. */
    ep_buffer_u64(out, process->rss_bytes);
}

/* All that follows the addresses, which end at `start`. */
static gcd_tail_places frame_tail(ep_buffer *out, uint64_t start, const gcd_file_content *content,
                                  const gcd_extras *extras, uint64_t fields_size)
{
    ep_buffer_u8(out, GCD_TAG_BYTE);
    ep_buffer_u8(out, content->is_64_bit);
    ep_buffer_u8(out, GCD_TAG_END);

    ep_buffer_u8(out, content->is_64_bit);
    put_float(out, 1); /* The average multipliers of counts and of sizes. */
    put_float(out, 1);
    ep_buffer_u8(out, GCD_TAG_NULL); /* No JavaScript heap, no segments and no log. */
    ep_buffer_u8(out, GCD_TAG_NULL);
    gcd_put_string(out, NULL);
    put_process(out, &content->facts->process);
    put_multipliers(out, content);

    ep_buffer_u8(out, GCD_TAG_REGION); /* No COM records, in a region that forward label 0 ends. */
    ep_buffer_u32(out, 0);
    ep_buffer_u8(out, GCD_TAG_NULL);
    uint64_t region_end = start + out->size;
    ep_buffer_u8(out, GCD_TAG_STRING);
    gcd_put_string(out, GCD_WRITER_NAME EP_VERSION);

    ep_buffer_u8(out, GCD_TAG_BLOB);
    size_t size_field = reserve_u32(out);
    gcd_tail_places places = {
        .fields = gcd_extension_write(out, content->facts, extras, fields_size, content->node_count)};
    fill_u32(out, size_field, out->size - size_field + fields_size);
    places.checksum = out->size - sizeof(uint64_t);
    start += fields_size;
    ep_buffer_u8(out, GCD_TAG_END);
    ep_buffer_u8(out, GCD_TAG_END);

    uint64_t forward_table = start + out->size;
    ep_buffer_u32(out, 1);
    ep_buffer_u32(out, (uint32_t)region_end);
    uint64_t trailer = start + out->size;
    ep_buffer_u32(out, (uint32_t)forward_table);
    ep_buffer_u32(out, (uint32_t)trailer);
    return places;
}

/* Writes a .gcdump from records that the caller streams in. */

/* The format's labels are 32 bits, and its lengths 31. */
#define MAX_FILE_SIZE ((uint64_t)UINT32_MAX)
#define MAX_BLOB_SIZE ((uint64_t)INT32_MAX)
#define WRITE_SIZE ((size_t)512 << 10)
#define MOST_FIELDS_KEPT ((size_t)4 << 20)
#define LIKELY_FIELDS_PER_NODE 3U /* In bytes, as is the next. */
#define LIKELY_FRONT_PER_NODE 16U
#define OFFSETS_AT_ONCE 16384U

/* The file is: head, each node's offset, the blob's size, the blob, the node count, addresses, tail. */
struct gcd_file_writer {
    const gcd_file_content *content;
    gcd_output_file file;
    /* Where bytes go now: to the file, or else to `front`, which stands in for a pipe up to the last record.
     */
    int fd;
    gcd_temporary front, fields; /* `fields` takes the edges' fields that leave `extras`. */
    uint64_t spilled_size;
    ep_buffer head, tail;
    uint32_t *offsets; /* By node; NULL if they go straight to the file. */
    gcd_extras extras;
    uint64_t blob_size, size_limit;
    XXH3_state_t checksum;
    gcd_tail_places places;
    bool measures, writes; /* What a pass over the records does. */
    bool too_large;
};

static bool fail_temporary(const gcd_temporary *file, ep_error *error)
{
    ep_error_set_errno(error, "cannot write a temporary file in %s", *file->folder ? file->folder : "memory");
    ep_error_advise(error, "set TMPDIR to a folder with room");
    return false;
}

static bool fail_writing(const gcd_file_writer *writer, ep_error *error)
{
    return writer->fd == writer->file.fd ? gcd_output_fail(&writer->file, error)
                                         : fail_temporary(&writer->front, error);
}

static bool put(gcd_file_writer *writer, const void *bytes, size_t size, ep_error *error)
{
    return ep_write_whole(writer->fd, bytes, size) || fail_writing(writer, error);
}

/* In parts, so that the second reading finds the bytes in the cache. */
static bool put_hashed(gcd_file_writer *writer, const void *bytes, size_t size, ep_error *error)
{
    for (size_t done = 0, part; done < size; done += part) {
        part = MIN(size - done, WRITE_SIZE);
        XXH3_64bits_update(&writer->checksum, (const uint8_t *)bytes + done, part);
        if (!put(writer, (const uint8_t *)bytes + done, part, error))
            return false;
    }
    return true;
}

static bool put_copy(gcd_file_writer *writer, int fd, uint64_t size, bool is_hashed, ep_error *error)
{
    uint8_t bytes[64 << 10];
    for (uint64_t done = 0; done < size; done += sizeof bytes) {
        size_t part = (size_t)MIN(size - done, sizeof bytes);
        if (!gcd_file_fetch(fd, done, bytes, part, error) ||
            !(is_hashed ? put_hashed : put)(writer, bytes, part, error))
            return false;
    }
    return true;
}

static bool seek(gcd_file_writer *writer, uint64_t offset, ep_error *error)
{
    return lseek(writer->fd, (off_t)offset, SEEK_SET) >= 0 || fail_writing(writer, error);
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

static uint64_t fields_size(const gcd_file_writer *writer)
{
    return writer->spilled_size + writer->extras.edge_fields.size;
}

static uint64_t tail_size(const gcd_file_writer *writer)
{
    return writer->tail.size ? writer->tail.size + fields_size(writer) : 0;
}

static bool fits(const gcd_file_writer *writer)
{
    return writer->blob_size <= MAX_BLOB_SIZE && tail_size(writer) <= MAX_BLOB_SIZE &&
           tail_start(writer) + tail_size(writer) <= writer->size_limit;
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

/* An undefined node keeps the offset 0, which is what a hole in the file reads as. */
static bool note_offsets(gcd_file_writer *writer, const gcd_records *records, uint32_t start, ep_error *error)
{
    const gcd_placement *next = records->placements;
    uint32_t *offsets = writer->offsets, run[OFFSETS_AT_ONCE];
    for (size_t i = 0; offsets && i < records->placement_count; i++)
        offsets[next[i].node] = start + next[i].offset;
    for (size_t left = offsets ? 0 : records->placement_count, count; left > 0;
         left -= count, next += count) {
        for (count = 0; count < MIN(left, OFFSETS_AT_ONCE) && next[count].node == next->node + count; count++)
            run[count] = start + next[count].offset;
        if (!ep_pwrite_whole(writer->fd, run, count * sizeof *run,
                             writer->head.size + next->node * sizeof *run))
            return fail_writing(writer, error);
    }
    return true;
}

static bool spill_fields(gcd_file_writer *writer, ep_error *error)
{
    ep_buffer *fields = &writer->extras.edge_fields;
    if (writer->content->order != GCD_RECORDS_STREAMED || fields->size < MOST_FIELDS_KEPT)
        return true;
    if (writer->fields.fd < 0 && writer->file.seekable)
        writer->fields = gcd_temporary_in(gcd_folder_of(writer->file.path).text);
    if (writer->fields.fd < 0)
        writer->fields =
            gcd_temporary_anywhere(NULL, (uint64_t)writer->content->node_count * LIKELY_FIELDS_PER_NODE);
    if (writer->fields.fd < 0 || !ep_write_whole(writer->fields.fd, fields->bytes, fields->size))
        return writer->file.seekable ? gcd_output_fail(&writer->file, error)
                                     : fail_temporary(&writer->fields, error);
    writer->spilled_size += fields->size;
    fields->size = 0;
    return true;
}

bool gcd_file_put_records(gcd_file_writer *writer, gcd_records *records, ep_error *error)
{
    if (writer->measures) {
        uint32_t start = (uint32_t)writer->blob_size;
        writer->blob_size += records->blob.size;
        if (!check_fit(writer, error) || !note_offsets(writer, records, start, error))
            return false;
        if (!gcd_extras_move(&records->extras, &writer->extras))
            return ep_fail_memory(error, "the file's extension");
        if (!spill_fields(writer, error))
            return false;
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

    writer->places = frame_tail(&writer->tail, tail_start(writer), content, extras, fields_size(writer));
    if (!fits(writer) && fields_size(writer)) {
        writer->spilled_size = extras->edge_fields.size = extras->field_names.size = writer->tail.size = 0;
        writer->places = frame_tail(&writer->tail, tail_start(writer), content, extras, 0);
        if (fits(writer))
            gcd_notify(content->observer, GCD_WARNING,
                       "the names of fields were left out to fit the .gcdump format");
    }
    return (!writer->tail.failed || ep_fail_memory(error, "the file's extension")) &&
           check_fit(writer, error);
}

static bool put_front(gcd_file_writer *writer, ep_error *error)
{
    uint32_t blob_size = (uint32_t)writer->blob_size;
    size_t offsets_size = writer->content->node_count * sizeof *writer->offsets;
    return put(writer, writer->head.bytes, writer->head.size, error) &&
           (writer->offsets ? put(writer, writer->offsets, offsets_size, error)
                            : seek(writer, writer->head.size + offsets_size, error)) &&
           put(writer, &blob_size, sizeof blob_size, error);
}

static bool hash_front(gcd_file_writer *writer, ep_error *error)
{
    XXH3_state_t *state = &writer->checksum;
    uint32_t blob_size = (uint32_t)writer->blob_size;
    size_t offsets_size = writer->content->node_count * sizeof *writer->offsets;
    XXH3_64bits_update(state, writer->head.bytes, writer->head.size);
    if (writer->offsets)
        XXH3_64bits_update(state, writer->offsets, offsets_size);
    else if (!gcd_hash_file(state, writer->front.fd >= 0 ? writer->front.fd : writer->fd, writer->head.size,
                            writer->head.size + offsets_size, error))
        return false;
    XXH3_64bits_update(state, &blob_size, sizeof blob_size);
    return true;
}

static bool put_back(gcd_file_writer *writer, ep_error *error)
{
    const gcd_file_content *content = writer->content;
    const ep_buffer *tail = &writer->tail, *fields = &writer->extras.edge_fields;
    const gcd_tail_places places = writer->places;
    if (!put_hashed(writer, &content->node_count, sizeof content->node_count, error) ||
        !content->write_addresses(content->context, writer, error) ||
        !put_hashed(writer, tail->bytes, places.fields, error) ||
        !put_copy(writer, writer->fields.fd, writer->spilled_size, true, error) ||
        !put_hashed(writer, fields->bytes, fields->size, error) ||
        !put_hashed(writer, tail->bytes + places.fields, places.checksum - places.fields, error) ||
        !hash_front(writer, error))
        return false;
    uint64_t checksum = XXH3_64bits_digest(&writer->checksum);
    memcpy(tail->bytes + places.checksum, &checksum, sizeof checksum);
    return put(writer, tail->bytes + places.checksum, tail->size - places.checksum, error);
}

/* The offsets come before the records that give them. A file is filled in afterwards; for a pipe the
 * records are made twice if they can be, which needs no room on any disk. */
static bool put_all(gcd_file_writer *writer, ep_error *error)
{
    if (!writer->file.seekable && writer->front.fd < 0)
        return pass_over_records(writer, true, false, error) && make_tail(writer, error) &&
               put_front(writer, error) && pass_over_records(writer, false, true, error) &&
               put_back(writer, error);
    if (!seek(writer, blob_start(writer), error) || !pass_over_records(writer, true, true, error) ||
        !make_tail(writer, error) || !seek(writer, 0, error) || !put_front(writer, error))
        return false;
    uint64_t records_end = blob_start(writer) + writer->blob_size;
    writer->fd = writer->file.fd;
    return (writer->file.seekable ? seek(writer, records_end, error)
                                  : put_copy(writer, writer->front.fd, records_end, false, error)) &&
           put_back(writer, error);
}

static bool prepare(gcd_file_writer *writer, ep_error *error)
{
    XXH3_64bits_reset(&writer->checksum);
    frame_head(&writer->head, writer->content);
    if (writer->head.failed)
        return ep_fail_memory(error, "the file's types");
    if (!check_fit(writer, error))
        return false;
    writer->fd = writer->file.fd;
    if (writer->content->order != GCD_RECORDS_IN_ANY_ORDER && writer->file.seekable)
        return true;
    if (writer->content->order == GCD_RECORDS_STREAMED) {
        writer->front =
            gcd_temporary_anywhere(NULL, (uint64_t)writer->content->node_count * LIKELY_FRONT_PER_NODE);
        writer->fd = writer->front.fd;
        return writer->fd >= 0 || fail_temporary(&writer->front, error);
    }
    writer->offsets = gcd_large_array(writer->content->node_count, sizeof *writer->offsets);
    return writer->offsets || ep_fail_memory(error, "the file's table of nodes");
}

bool gcd_file_write(const gcd_file_content *content, const char *path, uint64_t *file_size, bool *too_large,
                    ep_error *error)
{
    bool has_lower_limit = content->size_limit && content->size_limit < MAX_FILE_SIZE;
    gcd_file_writer writer = {.content = content,
                              .front.fd = -1,
                              .fields.fd = -1,
                              .size_limit = has_lower_limit ? content->size_limit : MAX_FILE_SIZE};
    bool ok = gcd_output_open(&writer.file, path, error) && prepare(&writer, error) &&
              put_all(&writer, error) && gcd_output_commit(&writer.file, error);
    *file_size = ok ? tail_start(&writer) + tail_size(&writer) : 0;
    *too_large = writer.too_large;
    gcd_output_abandon(&writer.file);
    if (writer.front.fd >= 0)
        close(writer.front.fd);
    if (writer.fields.fd >= 0)
        close(writer.fields.fd);
    ep_buffer_free(&writer.head);
    ep_buffer_free(&writer.tail);
    gcd_extras_free(&writer.extras);
    free(writer.offsets);
    return ok;
}
