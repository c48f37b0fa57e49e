/* The extension of a .gcdump, and the packing of its types and columns. */
#include "gcdump/sources/gcdump_file/extension.h"

#include "gcdump/base/packer.h"
#include "gcdump/heap/limits.h"
#include "gcdump/heap/roots.h"

/* The extension's record of each type: what its name in the file does not say. */

void gcd_put_type_facts(ep_buffer *out, uint32_t file_type, const gcd_type *type)
{
    gcd_put_pair(out, file_type, type->kind);
    gcd_put_pair(out, type->traits, type->token);
    gcd_put_pair(out, type->root, type->id);
    gcd_put_text(out, type->stock_name ? type->name : NULL);
    gcd_put_text(out, type->owner);
    gcd_put_text(out, type->field);
}

static uint32_t get_number(ep_cursor *in, uint32_t greatest)
{
    uint64_t number = ep_cursor_varint(in, "number");
    if (number > greatest)
        ep_cursor_reject(in, "number");
    return (uint32_t)number;
}

static char *get_optional_text(ep_cursor *in)
{
    const char *text = gcd_get_text(in);
    return *text ? (char *)text : NULL;
}

uint32_t gcd_get_type_facts(ep_cursor *in, gcd_type *type)
{
    uint32_t file_type = get_number(in, UINT32_MAX);
    *type = (gcd_type){.kind = get_number(in, GCD_TYPE_UNDEFINED)};
    type->traits = get_number(in, UINT32_MAX);
    type->token = get_number(in, UINT32_MAX);
    type->root = get_number(in, GCD_ROOT_NONE - 1);
    type->id = ep_cursor_varint(in, "id");
    type->name = get_optional_text(in);
    type->owner = get_optional_text(in);
    type->field = get_optional_text(in);
    return file_type;
}

/* A graph's optional columns and attachments, as the extension holds them. */

static void pack_runs(ep_buffer *out, const ep_buffer *bytes)
{
    for (size_t start = 0, end; start < bytes->size; start = end) {
        for (end = start + 1; end < bytes->size && bytes->bytes[end] == bytes->bytes[start];)
            end++;
        gcd_put_pair(out, end - start, bytes->bytes[start]);
    }
}

static void pack_texts(ep_buffer *out, const gcd_text_column *column)
{
    ep_buffer_varint(out, column->texts.size);
    ep_buffer_put(out, column->texts.bytes, column->texts.size);
    gcd_node next = 0;
    for (size_t i = 0; i < column->count; i++) {
        gcd_put_pair(out, column->entries[i].node - next, column->entries[i].offset);
        next = column->entries[i].node + 1;
    }
}

void gcd_pack_columns(ep_buffer *out, const gcd_columns *columns)
{
    ep_buffer body = {0};
    for (const gcd_heap_column *column = columns ? columns->first : NULL; column; column = column->next) {
        body.size = 0;
        if (column->runs.size)
            ep_buffer_put(&body, column->runs.bytes, column->runs.size);
        else if (column->kind == GCD_BYTE_COLUMN)
            pack_runs(&body, &column->bytes);
        else if (column->kind == GCD_TEXT_COLUMN)
            pack_texts(&body, &column->texts);
        else
            ep_buffer_put(&body, column->bytes.bytes, column->bytes.size);
        gcd_put_text(out, column->name);
        gcd_put_pair(out, column->kind, body.size);
        ep_buffer_put(out, body.bytes, body.size);
        out->failed |= body.failed || column->bytes.failed;
    }
    ep_buffer_free(&body);
}

static bool unpack_runs(ep_cursor *in, uint8_t *bytes, uint32_t node_count)
{
    for (uint64_t done = 0; bytes && ep_cursor_left(in) > 0;) {
        uint64_t length = ep_cursor_varint(in, "length"), value = ep_cursor_varint(in, "value");
        if (length > node_count - done || value > UINT8_MAX) {
            ep_cursor_reject(in, "run");
        } else {
            memset(bytes + done, (int)value, length);
            done += length;
        }
    }
    return bytes != NULL;
}

static bool unpack_texts(ep_cursor *in, gcd_text_column *column, uint32_t node_count)
{
    if (!column)
        return false;
    gcd_text_column_free(column);
    ep_cursor texts = ep_cursor_part(in, ep_cursor_varint(in, "size"), "texts");
    while (ep_cursor_left(&texts) > 0)
        gcd_get_text(&texts);
    if (!ep_cursor_ok(&texts))
        ep_cursor_reject(in, "texts");
    ep_buffer_put(&column->texts, texts.bytes, texts.size);
    for (uint64_t next = 0; ep_cursor_left(in) > 0 && !column->texts.failed;) {
        uint64_t skipped = ep_cursor_varint(in, "node"), offset = ep_cursor_varint(in, "offset");
        if (skipped >= node_count - next || offset >= texts.size || (offset && texts.bytes[offset - 1])) {
            ep_cursor_reject(in, "entry");
            break;
        }
        if (!ep_array_reserve(&column->entries, &column->capacity, column->count + 1,
                              sizeof *column->entries))
            return false;
        next += skipped;
        column->entries[column->count++] = (gcd_text_entry){(gcd_node)next++, (uint32_t)offset};
    }
    return !column->texts.failed;
}

static bool unpack_attachment(const ep_cursor *in, ep_buffer *attachment)
{
    if (attachment)
        ep_buffer_put(attachment, in->bytes, in->size);
    return attachment && !attachment->failed;
}

/* A kind that a later release adds is passed over. */
bool gcd_unpack_columns(ep_cursor *in, bool with_byte_columns, gcd_graph *graph)
{
    gcd_columns *columns = &graph->columns;
    bool ok = true;
    for (unsigned count = 0; ok && ep_cursor_left(in) > 0; count++) {
        const char *name = gcd_get_text(in);
        uint64_t kind = ep_cursor_varint(in, "kind");
        ep_cursor body = ep_cursor_part(in, ep_cursor_varint(in, "size"), "column");
        if (count == GCD_MAX_COLUMNS || !ep_cursor_ok(in))
            ep_cursor_reject(&body, "column");
        else if (kind == GCD_BYTE_COLUMN && with_byte_columns)
            ok = unpack_runs(&body, gcd_add_byte_column(columns, name, graph->node_count), graph->node_count);
        else if (kind == GCD_TEXT_COLUMN)
            ok = unpack_texts(&body, gcd_add_text_column(columns, name), graph->node_count);
        else if (kind == GCD_ATTACHMENT)
            ok = unpack_attachment(&body, gcd_add_attachment(columns, name));
        if (!ep_cursor_ok(&body))
            ep_cursor_reject(in, "column");
    }
    return ok;
}

/* What a .gcdump cannot hold goes in one MessagePack map, in a blob that stock readers skip. */

#define FORMAT_NAME "gcdump"
#define VERSION 1U
#define FIELDS_KEY "edge_fields"
/* msgpack-c takes 24 bytes for each value that a container claims to hold. */
#define MAX_VALUES 100000U

typedef struct contents {
    char format[16];
    uint64_t version, nodes;
    gcd_verdict verdict;
    gcd_process_facts process;
    gcd_gc_facts gc;
    uint64_t qualified_names, has_unrooted;
    gcd_totals unrooted;
    ep_buffer generations;
    gcd_extras extras;
} contents;

typedef enum key_kind {
    KEY_NUMBER,
    KEY_TEXT,
    KEY_BYTES,
    KEY_COMPLETENESS,
} key_kind;

typedef struct key {
    const char *name;
    key_kind kind;
    size_t offset, size;
} key;

#define KEY(name, kind, member)                                                 \
    {                                                                           \
        name, kind, offsetof(contents, member), sizeof(((contents *)0)->member) \
    }

static const key keys[] = {
    KEY("format", KEY_TEXT, format),
    KEY("version", KEY_NUMBER, version),
    KEY("nodes", KEY_NUMBER, nodes),
    KEY("complete", KEY_COMPLETENESS, verdict.completeness),
    KEY("reason", KEY_TEXT, verdict.reason),
    KEY("advice", KEY_TEXT, verdict.advice),
    KEY("lost_events", KEY_NUMBER, verdict.lost_events),
    KEY("index_gaps", KEY_NUMBER, verdict.index_gaps),
    KEY("edges_expected", KEY_NUMBER, verdict.edges_expected),
    KEY("edges_received", KEY_NUMBER, verdict.edges_received),
    KEY("edges_dropped", KEY_NUMBER, verdict.edges_dropped),
    KEY("dangling_references", KEY_NUMBER, verdict.dangling_references),
    KEY("repeated_objects", KEY_NUMBER, verdict.repeated_objects),
    KEY("unnamed_types", KEY_NUMBER, verdict.unnamed_types),
    KEY("command_line", KEY_TEXT, process.command_line),
    KEY("runtime", KEY_TEXT, process.runtime),
    KEY("runtime_pid", KEY_NUMBER, process.runtime_pid),
    KEY("rss_bytes", KEY_NUMBER, process.rss_bytes),
    KEY("memory_limit_bytes", KEY_NUMBER, process.memory_limit_bytes),
    KEY("pause_ns", KEY_NUMBER, process.pause_ns),
    KEY("start_ticks", KEY_NUMBER, process.start_ticks),
    KEY("string_type_id", KEY_NUMBER, process.string_type_id),
    KEY("age_ms", KEY_NUMBER, process.age_ms),
    KEY("file_rss_bytes", KEY_NUMBER, process.file_rss_bytes),
    KEY("family", KEY_NUMBER, process.family),
    KEY("threads", KEY_NUMBER, process.threads),
    KEY("assemblies", KEY_NUMBER, process.assemblies),
    KEY("gc_handles", KEY_NUMBER, process.gc_handles),
    KEY("method", KEY_TEXT, process.method),
    KEY("image_path", KEY_TEXT, process.image_path),
    KEY("build_id", KEY_TEXT, process.build_id),
    KEY("remark", KEY_TEXT, process.remark),
    KEY("gc_committed_bytes", KEY_NUMBER, gc.committed_bytes),
    KEY("gc_heap_bytes", KEY_NUMBER, gc.heap_bytes),
    KEY("gc_free_bytes", KEY_NUMBER, gc.free_bytes),
    KEY("out_of_memory", KEY_TEXT, gc.out_of_memory),
    KEY("generations", KEY_BYTES, generations),
    KEY("qualified_names", KEY_NUMBER, qualified_names),
    KEY("has_unrooted", KEY_NUMBER, has_unrooted),
    KEY("unrooted_objects", KEY_NUMBER, unrooted.objects),
    KEY("unrooted_bytes", KEY_NUMBER, unrooted.bytes),
    KEY("large_sizes", KEY_BYTES, extras.large_sizes),
    KEY("weak_edges", KEY_BYTES, extras.weak_edges),
    KEY("type_ids", KEY_BYTES, extras.type_ids),
    KEY("field_names", KEY_BYTES, extras.field_names),
    KEY(FIELDS_KEY, KEY_BYTES, extras.edge_fields),
    KEY("type_facts", KEY_BYTES, extras.type_facts),
    KEY("variant_nodes", KEY_BYTES, extras.variant_nodes),
    KEY("columns", KEY_BYTES, extras.columns),
    KEY("checksum", KEY_BYTES, extras.checksum),
};

static bool move(ep_buffer *from, ep_buffer *to)
{
    ep_buffer_put(to, from->bytes, from->size);
    from->size = 0;
    return !from->failed && !to->failed;
}

bool gcd_extras_move(gcd_extras *from, gcd_extras *to)
{
    return move(&from->large_sizes, &to->large_sizes) && move(&from->weak_edges, &to->weak_edges) &&
           move(&from->variant_nodes, &to->variant_nodes) && move(&from->edge_fields, &to->edge_fields);
}

void gcd_extras_free(gcd_extras *extras)
{
    ep_buffer_free(&extras->large_sizes);
    ep_buffer_free(&extras->weak_edges);
    ep_buffer_free(&extras->type_ids);
    ep_buffer_free(&extras->field_names);
    ep_buffer_free(&extras->edge_fields);
    ep_buffer_free(&extras->type_facts);
    ep_buffer_free(&extras->variant_nodes);
    ep_buffer_free(&extras->columns);
}

static void pack_generations(ep_buffer *out, const gcd_generation *generations)
{
    for (size_t i = 0; i < GCD_MAX_GENERATIONS && *generations[i].name; i++) {
        gcd_put_text(out, generations[i].name);
        gcd_put_pair(out, generations[i].bytes, generations[i].live_bytes);
        gcd_put_pair(out, generations[i].free_bytes, generations[i].dead_bytes);
        ep_buffer_varint(out, generations[i].committed_bytes);
    }
}

static bool unpack_generations(const ep_buffer *packed, gcd_generation *generations)
{
    ep_cursor in = ep_cursor_over(packed->bytes, packed->size, 0);
    for (size_t i = 0; i < GCD_MAX_GENERATIONS && ep_cursor_left(&in) > 0; i++) {
        GCD_SET_TEXT(generations[i].name, ep_text_of(gcd_get_text(&in)));
        generations[i].bytes = ep_cursor_varint(&in, "bytes");
        generations[i].live_bytes = ep_cursor_varint(&in, "live bytes");
        generations[i].free_bytes = ep_cursor_varint(&in, "free bytes");
        generations[i].dead_bytes = ep_cursor_varint(&in, "dead bytes");
        generations[i].committed_bytes = ep_cursor_varint(&in, "committed bytes");
    }
    return ep_cursor_ok(&in);
}

static void pack_value(msgpack_packer *packer, key_kind kind, const void *member)
{
    if (kind == KEY_NUMBER) {
        msgpack_pack_uint64(packer, *(const uint64_t *)member);
    } else if (kind == KEY_TEXT) {
        gcd_pack_text(packer, member);
    } else if (kind == KEY_BYTES) {
        const ep_buffer *bytes = member;
        msgpack_pack_bin(packer, bytes->size);
        msgpack_pack_bin_body(packer, bytes->bytes, bytes->size);
    } else {
        gcd_completeness completeness = *(const gcd_completeness *)member;
        (completeness == GCD_COMPLETE     ? msgpack_pack_true
         : completeness == GCD_INCOMPLETE ? msgpack_pack_false
                                          : msgpack_pack_nil)(packer);
    }
}

size_t gcd_extension_write(ep_buffer *out, const gcd_facts *facts, const gcd_extras *extras,
                           uint64_t fields_size, uint32_t node_count)
{
    uint64_t no_checksum = 0;
    contents all = {.format = FORMAT_NAME,
                    .version = VERSION,
                    .nodes = node_count,
                    .verdict = facts->verdict,
                    .process = facts->process,
                    .gc = facts->gc,
                    .qualified_names = facts->has_qualified_names,
                    .has_unrooted = facts->has_unrooted,
                    .unrooted = facts->unrooted,
                    .extras = *extras};
    all.extras.checksum = (ep_buffer){.bytes = (uint8_t *)&no_checksum, .size = sizeof no_checksum};
    pack_generations(&all.generations, facts->gc.generations);
    msgpack_packer packer = gcd_packer_into(out);
    msgpack_pack_map(&packer, EP_COUNT_OF(keys));
    size_t fields_place = 0;
    for (size_t i = 0; i < EP_COUNT_OF(keys); i++) {
        gcd_pack_text(&packer, keys[i].name);
        if (keys[i].offset == offsetof(contents, extras.edge_fields)) {
            msgpack_pack_bin(&packer, fields_size);
            fields_place = out->size;
        } else {
            pack_value(&packer, keys[i].kind, (const char *)&all + keys[i].offset);
        }
    }
    out->failed |= all.generations.failed;
    ep_buffer_free(&all.generations);
    return fields_place;
}

static uint64_t big_endian(ep_cursor *in, size_t width)
{
    return __builtin_bswap64(ep_cursor_uint(in, width, "length")) >> (64 - 8 * width);
}

/* Passes one value's head and bytes, and returns how many values it contains. */
static uint64_t skip_head(ep_cursor *in)
{
    /* By the first byte, from 0xC4: the width of the length, and the bytes that come regardless. */
    static const uint8_t length_widths[] = {1, 2, 4, 1, 2, 4, 0, 0, 0, 0, 0, 0, 0, 0,
                                            0, 0, 0, 0, 0, 0, 0, 1, 2, 4, 2, 4, 2, 4};
    static const uint8_t fixed_sizes[] = {0, 0, 0, 1, 1, 1, 4,  8, 1, 2, 4, 8, 1, 2,
                                          4, 8, 2, 3, 5, 9, 17, 0, 0, 0, 0, 0, 0, 0};
    unsigned first = ep_cursor_u8(in, "value");
    if (first >= 0x80 && first < 0xA0) /* A short map or array. */
        return (uint64_t)(first & 0xF) << (first < 0x90);
    if (first >= 0xA0 && first < 0xC0)
        ep_cursor_take(in, first & 0x1F, "string");
    if (first < 0xC4 || first >= 0xE0)
        return 0;
    uint64_t length = length_widths[first - 0xC4] ? big_endian(in, length_widths[first - 0xC4]) : 0;
    if (first >= 0xDC) /* A long array or map. */
        return length << (first >= 0xDE);
    ep_cursor_take(in, (size_t)length + fixed_sizes[first - 0xC4], "value");
    return 0;
}

/* msgpack-c allocates for a container before it sees whether the values are there. */
static bool counts_are_honest(const ep_buffer *blob)
{
    ep_cursor in = ep_cursor_over(blob->bytes, blob->size, 0);
    uint64_t promised = 1;
    for (uint64_t seen = 0; seen < promised && promised <= MAX_VALUES && ep_cursor_ok(&in); seen++)
        promised += skip_head(&in);
    return promised <= MAX_VALUES && ep_cursor_ok(&in) && ep_cursor_left(&in) == 0;
}

size_t gcd_extension_fields_end(const ep_buffer *blob, size_t known)
{
    static const char packed_key[] =
        "\xAB" FIELDS_KEY "\xC6"; /* A short string, and the start of a long binary. */
    const size_t longest_head = sizeof packed_key + sizeof(uint32_t);
    ep_cursor in = ep_cursor_over(blob->bytes, blob->size, 0);
    for (size_t seen = 0; seen < MAX_VALUES && ep_cursor_ok(&in) && in.position + longest_head <= known;
         seen++) {
        bool is_key = memcmp(blob->bytes + in.position, packed_key, sizeof packed_key - 1) == 0;
        skip_head(&in);
        if (is_key) {
            skip_head(&in);
            return ep_cursor_ok(&in) ? in.position : 0;
        }
    }
    return 0;
}

static ep_text text_of(const msgpack_object *string)
{
    return (ep_text){.bytes = (const uint8_t *)string->via.str.ptr, .size = string->via.str.size};
}

static bool unpack_value(const key *wanted, const msgpack_object *value, void *member)
{
    if (value->type == MSGPACK_OBJECT_NIL)
        return true;
    if (wanted->kind == KEY_NUMBER && value->type == MSGPACK_OBJECT_POSITIVE_INTEGER)
        *(uint64_t *)member = value->via.u64;
    else if (wanted->kind == KEY_TEXT && value->type == MSGPACK_OBJECT_STR)
        gcd_set_text(member, wanted->size, text_of(value));
    else if (wanted->kind == KEY_BYTES && value->type == MSGPACK_OBJECT_BIN)
        *(ep_buffer *)member =
            (ep_buffer){.bytes = (uint8_t *)value->via.bin.ptr, .size = value->via.bin.size, .fixed = true};
    else if (wanted->kind == KEY_COMPLETENESS && value->type == MSGPACK_OBJECT_BOOLEAN)
        *(gcd_completeness *)member = value->via.boolean ? GCD_COMPLETE : GCD_INCOMPLETE;
    else
        return false;
    return true;
}

/* False if a key that we know has a value of another type. */
static bool unpack_map(const msgpack_object_map *map, contents *all)
{
    bool sound = true;
    for (uint32_t i = 0; i < map->size; i++) {
        const msgpack_object_kv *entry = &map->ptr[i];
        for (size_t k = 0; k < EP_COUNT_OF(keys) && entry->key.type == MSGPACK_OBJECT_STR; k++)
            if (ep_text_equals(text_of(&entry->key), keys[k].name))
                sound &= unpack_value(&keys[k], &entry->val, (char *)all + keys[k].offset);
    }
    return sound;
}

bool gcd_extension_read(const ep_buffer *blob, uint32_t node_count, gcd_facts *facts, gcd_extras *extras,
                        ep_error *error)
{
    contents all = {0};
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    bool sound = counts_are_honest(blob) &&
                 msgpack_unpack_next(&unpacked, (const char *)blob->bytes, blob->size, NULL) ==
                     MSGPACK_UNPACK_SUCCESS &&
                 unpacked.data.type == MSGPACK_OBJECT_MAP && unpack_map(&unpacked.data.via.map, &all);
    msgpack_unpacked_destroy(&unpacked);

    if (strcmp(all.format, FORMAT_NAME) != 0)
        return ep_fail(error, EP_E_NOT_FOUND, "is damaged");
    if (all.version > VERSION)
        return ep_fail(error, EP_E_UNSUPPORTED, "is of version %llu, which needs a newer gcdump",
                       (unsigned long long)all.version);
    if (!sound || all.version == 0 || all.nodes != node_count ||
        !unpack_generations(&all.generations, all.gc.generations))
        return ep_fail(error, EP_E_MALFORMED, "is damaged");
    facts->verdict = all.verdict;
    facts->gc = all.gc;
    facts->has_qualified_names = all.qualified_names != 0;
    facts->has_unrooted = all.has_unrooted != 0;
    facts->unrooted = all.unrooted;
    gcd_process_facts_overlay(&facts->process, &all.process);
    *extras = all.extras;
    return true;
}
