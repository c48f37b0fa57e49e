/* Finds the parts of a .gcdump, reads all but its nodes, and checks its checksum. */
#include "gcdump/sources/gcdump_file/layout.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "eventpipe/base/io.h"
#include "gcdump/heap/facts.h"
#include "gcdump/heap/limits.h"
#include "gcdump/heap/types.h"

/* Reads the serializer's values from a file, in order. */

#define LONGEST_UNIT 3U
#define STRING_PART_UNITS 65536U

static bool scan_ok(const gcd_scanner *scanner)
{
    return scanner->failed_field == NULL;
}

/* Skips what a later version added to an object, and its end tag. */
static void scan_end(gcd_scanner *scanner);

static void scan_reject(gcd_scanner *scanner, const char *field)
{
    if (scan_ok(scanner))
        scanner->failed_field = field;
}

static bool scan_check(const gcd_scanner *scanner, ep_error *error)
{
    ep_cursor place = {.origin = scanner->position, .failed_field = scanner->failed_field};
    return ep_window_check(&scanner->file, error) && ep_cursor_check(&place, "the dump", error);
}

static ep_cursor view(gcd_scanner *scanner, size_t size)
{
    return ep_window_read(&scanner->file, scanner->position, scan_ok(scanner) ? size : 0);
}

static void advance(gcd_scanner *scanner, const ep_cursor *in, const char *field)
{
    if (ep_cursor_ok(in))
        scanner->position += in->position;
    else
        scan_reject(scanner, field);
}

static uint64_t scan_uint(gcd_scanner *scanner, size_t width, const char *field)
{
    ep_cursor in = view(scanner, width);
    uint64_t value = ep_cursor_uint(&in, width, field);
    advance(scanner, &in, field);
    return value;
}

/* Returns where the bytes start. */
static uint64_t scan_skip(gcd_scanner *scanner, uint64_t size, const char *field)
{
    uint64_t start = scanner->position;
    if (scan_ok(scanner) && ep_window_reaches(&scanner->file, start + size))
        scanner->position += size;
    else
        scan_reject(scanner, field);
    return start;
}

/* A count of things that each take at least `least_size` of the bytes that follow. */
static uint32_t scan_count(gcd_scanner *scanner, size_t least_size, const char *field)
{
    uint64_t count = scan_uint(scanner, 4, field);
    if (count <= INT32_MAX && ep_window_reaches(&scanner->file, scanner->position + count * least_size))
        return (uint32_t)count;
    if (scan_ok(scanner))
        scanner->position -= 4;
    scan_reject(scanner, field);
    return 0;
}

/* A collection's log may be of any length, so it is passed in parts. */
static void skip_units(gcd_scanner *scanner, uint32_t units, const char *field)
{
    ep_buffer ignored = {0};
    for (uint32_t part; units > 0 && scan_ok(scanner); units -= part) {
        part = units < STRING_PART_UNITS ? units : STRING_PART_UNITS;
        ep_cursor in = view(scanner, (size_t)part * LONGEST_UNIT);
        ep_buffer_rewind(&ignored, 0);
        gcd_get_string_units(&in, part, &ignored);
        advance(scanner, &in, field);
    }
    ep_buffer_free(&ignored);
}

/* Appends the string and a NUL, or skips it if `out` is NULL. False for a null string. */
static bool scan_string(gcd_scanner *scanner, ep_buffer *out, const char *field)
{
    uint32_t units = (uint32_t)scan_uint(scanner, 4, field);
    bool is_null = units == UINT32_MAX;
    if (!out) {
        skip_units(scanner, is_null ? 0 : units, field);
        return !is_null;
    }
    if (!is_null && units > GCD_MAX_NAME_UNITS) {
        scanner->position -= 4;
        scan_reject(scanner, "length of a name (the limit is a million characters)");
    } else if (!is_null) {
        ep_cursor in = view(scanner, (size_t)units * LONGEST_UNIT);
        gcd_get_string_units(&in, units, out);
        advance(scanner, &in, field);
    }
    ep_buffer_u8(out, 0);
    if (out->failed) {
        scanner->file.system_error = ENOMEM;
        scan_reject(scanner, field);
    }
    return !is_null;
}

/* Takes the tag if it is next. */
static bool scan_accept(gcd_scanner *scanner, gcd_tag tag)
{
    ep_cursor in = view(scanner, 1);
    bool is_next = ep_cursor_u8(&in, "tag") == tag;
    scanner->position += is_next;
    return is_next;
}

static const gcd_class *define_class(gcd_scanner *scanner, const char *field)
{
    gcd_class defined = {.label = scanner->position};
    if (scanner->class_count == EP_COUNT_OF(scanner->classes) || !scan_accept(scanner, GCD_TAG_OBJECT) ||
        !scan_accept(scanner, GCD_TAG_NULL))
        scan_reject(scanner, field);
    defined.version = (uint32_t)scan_uint(scanner, 4, "class version");
    defined.least_reader = (uint32_t)scan_uint(scanner, 4, "class version");
    ep_buffer name = {0};
    scan_string(scanner, &name, "class name");
    scan_end(scanner);
    if (scan_ok(scanner)) {
        GCD_SET_TEXT(defined.name, ep_text_of((const char *)name.bytes));
        scanner->classes[scanner->class_count++] = defined;
    }
    ep_buffer_free(&name);
    return scan_ok(scanner) ? &scanner->classes[scanner->class_count - 1] : NULL;
}

/* Begins an object and gives its class; NULL for a null object or a reference to an earlier one. */
static const gcd_class *scan_object(gcd_scanner *scanner, const char *field)
{
    if (scan_accept(scanner, GCD_TAG_NULL))
        return NULL;
    if (scan_accept(scanner, GCD_TAG_EARLIER_OBJECT)) {
        scan_skip(scanner, 4, field);
        return NULL;
    }
    if (!scan_accept(scanner, GCD_TAG_OBJECT) && !scan_accept(scanner, GCD_TAG_PRIVATE_OBJECT))
        scan_reject(scanner, field);
    if (!scan_accept(scanner, GCD_TAG_EARLIER_OBJECT))
        return define_class(scanner, field);

    uint64_t label = scan_uint(scanner, 4, "class label");
    for (size_t i = 0; i < scanner->class_count; i++)
        if (scanner->classes[i].label == label)
            return &scanner->classes[i];
    scan_reject(scanner, "class label");
    return NULL;
}

static uint32_t label_at(gcd_scanner *scanner, uint64_t offset)
{
    ep_cursor in = ep_window_read(&scanner->file, offset, 4);
    return ep_cursor_u32(&in, "label");
}

/* The file's last label leads to the trailer, that to the forward table, and that past the region. */
static void skip_region(gcd_scanner *scanner)
{
    uint64_t index = scan_uint(scanner, 4, "region");
    if (!scan_ok(scanner) || scan_accept(scanner, GCD_TAG_NULL))
        return;
    uint64_t table = label_at(scanner, label_at(scanner, scanner->file.file_size - 4));
    uint64_t end = index < label_at(scanner, table) ? label_at(scanner, table + 4 + 4 * index) : 0;
    if (end < scanner->position)
        scan_reject(scanner, "region");
    else
        scan_skip(scanner, end - scanner->position, "region");
}

/* Skips one tagged value that is not an object. */
static void scan_skip_value(gcd_scanner *scanner)
{
    static const uint8_t sizes[GCD_TAG_REGION] = {
        [GCD_TAG_EARLIER_OBJECT] = 4,
        [GCD_TAG_FORWARD_REFERENCE] = 4,
        [GCD_TAG_FORWARD_DEFINITION] = 4,
        [GCD_TAG_BYTE] = 1,
        [GCD_TAG_I16] = 2,
        [GCD_TAG_I32] = 4,
        [GCD_TAG_I64] = 8,
    };
    uint64_t tag = scan_uint(scanner, 1, "tag");
    if (tag == GCD_TAG_REGION)
        skip_region(scanner);
    else if (tag == GCD_TAG_STRING)
        scan_string(scanner, NULL, "string");
    else if (tag == GCD_TAG_BLOB)
        scan_skip(scanner, scan_count(scanner, 1, "blob size"), "blob");
    else if (tag < GCD_TAG_REGION && sizes[tag])
        scan_skip(scanner, sizes[tag], "value");
    else if (tag != GCD_TAG_NULL)
        scan_reject(scanner, "tag");
}

static void scan_end(gcd_scanner *scanner)
{
    while (scan_ok(scanner) && !scan_accept(scanner, GCD_TAG_END))
        scan_skip_value(scanner);
}

/* The graph object of a .gcdump: its types, and the places of its tables. */

#define LEAST_TYPE_SIZE 12U
#define LEAST_DEFERRED_TYPE_SIZE 9U

static bool check_text(const gcd_layout *layout, ep_error *error)
{
    return layout->text.size <= GCD_MAX_TYPE_TEXT ||
           ep_fail(error, EP_E_LIMIT, "the names of the dump's types pass the limit of %zu MB",
                   GCD_MAX_TYPE_TEXT >> 20);
}

static bool read_types(gcd_layout *layout, ep_error *error)
{
    gcd_scanner *in = &layout->scanner;
    layout->type_count = scan_count(in, LEAST_TYPE_SIZE, "type count");
    if (layout->type_count > GCD_MAX_TYPES)
        return ep_fail(error, EP_E_LIMIT, "the dump has more types than the limit of %u", GCD_MAX_TYPES);
    layout->types = calloc((size_t)layout->type_count + 1, sizeof *layout->types);
    if (!layout->types)
        return ep_fail_memory(error, "the types");
    for (uint32_t i = 0; i < layout->type_count && scan_ok(in); i++) {
        gcd_file_type *type = &layout->types[i];
        type->name = layout->text.size;
        type->is_deferred = !scan_string(in, &layout->text, "type name");
        type->size = (int32_t)scan_uint(in, 4, "type size");
        type->module = layout->text.size;
        scan_string(in, &layout->text, "module name");
        if (!check_text(layout, error))
            return false;
    }
    return true;
}

static void skip_module_details(gcd_scanner *in, size_t size_width)
{
    scan_skip(in, 8 + size_width + 8, "module"); /* The base, the size and the build time. */
    scan_string(in, NULL, "module's symbol file");
    scan_skip(in, 16 + 4, "module");
    if (!scan_accept(in, GCD_TAG_END))
        scan_reject(in, "module");
}

/* Gives the offset of the module's path in the text, or `fallback`. */
static size_t read_module(gcd_layout *layout, ep_id_map *paths_by_label, size_t *size_width, size_t fallback)
{
    gcd_scanner *in = &layout->scanner;
    uint64_t label = in->position;
    if (scan_accept(in, GCD_TAG_EARLIER_OBJECT)) {
        const uint64_t *path = ep_id_map_find(paths_by_label, scan_uint(in, 4, "module label"));
        return path ? (size_t)*path : fallback;
    }
    if (!scan_object(in, "module"))
        return fallback;
    size_t path = layout->text.size;
    scan_string(in, &layout->text, "module path");
    layout->text.failed |= !ep_id_map_add(paths_by_label, label, path);

    /* PerfView widened the size under the same version number, so both widths are tried. */
    uint64_t details = in->position;
    bool was_ok = scan_ok(in);
    skip_module_details(in, *size_width);
    if (was_ok && !scan_ok(in) && *size_width == 4) {
        in->position = details;
        in->failed_field = NULL;
        *size_width = 8;
        skip_module_details(in, *size_width);
    }
    return path;
}

/* NativeAOT's names are in its symbol files, so such a type is known only by its id. */
static bool read_deferred_types(gcd_layout *layout, ep_error *error)
{
    gcd_scanner *in = &layout->scanner;
    ep_id_map paths_by_label = {0};
    size_t size_width = 4;
    scan_skip(in, 4, "deferred types");
    uint32_t count = scan_count(in, LEAST_DEFERRED_TYPE_SIZE, "deferred type count");
    if (count > layout->type_count)
        scan_reject(in, "deferred type count");
    for (uint32_t i = 0; i < count && scan_ok(in) && layout->text.size <= GCD_MAX_TYPE_TEXT; i++) {
        gcd_file_type *type = &layout->types[i];
        uint32_t id = (uint32_t)scan_uint(in, 4, "deferred type id");
        size_t module = read_module(layout, &paths_by_label, &size_width, type->module);
        if (type->is_deferred) {
            *type = (gcd_file_type){.name = layout->text.size, .module = module, .size = type->size};
            ep_buffer_printf(&layout->text, GCD_NAME_IN_SYMBOLS_PREFIX "%x)", id);
        }
        scan_string(in, &layout->text, "deferred type suffix");
    }
    scan_end(in);
    ep_id_map_free(&paths_by_label);
    return check_text(layout, error);
}

/* The graph object, which is the dump's first field. */
static bool layout_read_graph(gcd_layout *layout, ep_error *error)
{
    gcd_scanner *in = &layout->scanner;
    const gcd_class *graph = scan_object(in, "graph");
    if (!graph || strcmp(graph->name, GCD_GRAPH_CLASS) != 0 || graph->least_reader > 1) {
        scan_reject(in, "graph");
        return scan_check(in, error);
    }
    scan_skip(in, 8, "total size");
    layout->root = (gcd_node)scan_uint(in, 4, "root");
    if (!read_types(layout, error))
        return false;

    layout->node_count = scan_count(in, sizeof(uint32_t) + sizeof(uint64_t), "node count");
    if (layout->root >= layout->node_count)
        scan_reject(in, "node count or root");
    layout->offsets_start = scan_skip(in, layout->node_count * sizeof(uint32_t), "node table");
    layout->blob_size = scan_count(in, 1, "size of the node records");
    layout->blob_start = scan_skip(in, layout->blob_size, "node records");
    if (graph->least_reader == 1 && !read_deferred_types(layout, error))
        return false;

    if (scan_count(in, sizeof(uint64_t), "address count") != layout->node_count)
        scan_reject(in, "address count");
    layout->addresses_start = scan_skip(in, layout->node_count * sizeof(uint64_t), "addresses");
    layout->is_64_bit = scan_accept(in, GCD_TAG_BYTE) && scan_uint(in, 1, "pointer size");
    scan_end(in);
    return scan_check(in, error);
}

/* All of a .gcdump but its nodes, and where those lie. */

#define MAX_MULTIPLIER 1e9F

bool gcd_file_fetch(int fd, uint64_t start, void *bytes, size_t size, ep_error *error)
{
    ssize_t count = ep_pread_whole(fd, bytes, size, start);
    if (count < 0)
        return ep_fail_errno(error, "cannot read the dump");
    return (size_t)count == size || ep_fail(error, EP_E_MALFORMED, "the dump shrank while it was being read");
}

static bool read_class(gcd_layout *layout, ep_error *error)
{
    gcd_scanner *in = &layout->scanner;
    scan_skip(in, sizeof(uint32_t) + strlen(GCD_SIGNATURE), "signature");
    const gcd_class *dump = scan_object(in, "first object");
    if (!dump) {
        scan_reject(in, "first object");
        return scan_check(in, error);
    }
    if (strcmp(dump->name, GCD_DUMP_CLASS) != 0)
        return ep_fail(error, EP_E_UNSUPPORTED,
                       "this is a PerfView file that holds a '%s', not a heap dump; open it in PerfView",
                       dump->name);
    layout->facts.format_version = dump->version;
    if (dump->version < GCD_OLDEST_DUMP_VERSION)
        return ep_fail(
            error, EP_E_UNSUPPORTED,
            "this .gcdump is of the older format version %u, and versions 9 and 10 are read; open it in "
            "the PerfView that wrote it, or take the dump again with a current tool",
            dump->version);
    return dump->least_reader <= GCD_DUMP_VERSION ||
           ep_fail(error, EP_E_UNSUPPORTED,
                   "this .gcdump is of format version %u, and versions 9 and 10 are read; use a newer gcdump",
                   dump->version);
}

static void skip_heap_info(gcd_scanner *in)
{
    if (scan_object(in, "JavaScript heap"))
        scan_end(in);
    if (!scan_object(in, "heap segments"))
        return;
    scan_skip(in, 8, "size of the segments");
    for (uint32_t left = scan_count(in, 1, "segment count"); left > 0 && scan_ok(in); left--) {
        const gcd_class *segment = scan_object(in, "segment");
        if (!segment)
            continue;
        scan_skip(in, (segment->version >= 1 ? 7 : 6) * sizeof(uint64_t), "segment");
        scan_end(in);
    }
    scan_end(in);
}

static void read_text(gcd_scanner *in, char *array, size_t size, const char *field)
{
    ep_buffer text = {0};
    scan_string(in, &text, field);
    if (scan_ok(in))
        gcd_set_text(array, size, ep_text_of((const char *)text.bytes));
    ep_buffer_free(&text);
}

static void read_process(gcd_scanner *in, gcd_process_facts *process)
{
    uint64_t milliseconds = scan_uint(in, 8, "time") / GCD_TICKS_PER_MS;
    if (milliseconds > GCD_UNIX_EPOCH_MS && milliseconds - GCD_UNIX_EPOCH_MS <= GCD_LATEST_UNIX_MS)
        process->time_unix_ms = milliseconds - GCD_UNIX_EPOCH_MS;
    read_text(in, process->machine, sizeof process->machine, "machine name");
    read_text(in, process->name, sizeof process->name, "process name");
    process->pid = scan_uint(in, 4, "pid");
    scan_skip(in, 8, "committed bytes");
    uint64_t working_set = scan_uint(in, 8, "working set");
    process->rss_bytes =
        process->pid ? working_set : 0; /* Without a pid PerfView gives the idle process's. */
}

/* PerfView works each one out as a quotient, which is not a number for a type that has no nodes. */
static bool read_multipliers(gcd_layout *layout, ep_error *error)
{
    gcd_scanner *in = &layout->scanner;
    uint32_t count = scan_count(in, sizeof(float), "multiplier count");
    uint64_t start = scan_skip(in, count * sizeof(float), "multipliers");
    if (count == 0)
        return true;
    layout->multipliers = calloc((size_t)layout->type_count + 1, sizeof(float));
    if (!layout->multipliers)
        return ep_fail_memory(error, "the types");
    count = count < layout->type_count ? count : layout->type_count;
    if (!gcd_layout_fetch(layout, start, layout->multipliers, count * sizeof(float), error))
        return false;

    bool is_sampled = false;
    for (uint32_t i = 0; i < layout->type_count; i++) {
        if (!(layout->multipliers[i] > 0 && layout->multipliers[i] <= MAX_MULTIPLIER))
            layout->multipliers[i] = 1;
        is_sampled |= layout->multipliers[i] != 1;
    }
    if (!is_sampled) {
        free(layout->multipliers);
        layout->multipliers = NULL;
    }
    return true;
}

/* Passes over most of the edges' fields, which are decoded straight from the file if they are wanted. */
static bool fetch_extension(gcd_layout *layout, uint64_t start, ep_error *error)
{
    const size_t first_part = 64 << 10;
    const ep_buffer *blob = &layout->extension;
    for (size_t known = 0, fields_end = 0; known < blob->size;) {
        size_t part = fields_end ? blob->size - known : MIN(known / 4 + first_part, blob->size - known);
        if (!gcd_layout_fetch(layout, start + known, blob->bytes + known, part, error))
            return false;
        fields_end = gcd_extension_fields_end(blob, known + part);
        known = MAX(known + part, fields_end);
    }
    return true;
}

static bool read_extension(gcd_layout *layout, ep_error *error)
{
    gcd_scanner *in = &layout->scanner;
    uint32_t size = scan_count(in, 1, "size of the extension");
    uint64_t start = scan_skip(in, size, "extension");
    if (size == 0)
        return true;
    ep_buffer_rewind(&layout->extension, 0);
    if (!ep_buffer_extend(&layout->extension, size))
        return ep_fail_memory(error, "the dump's extension");
    if (!fetch_extension(layout, start, error))
        return false;
    layout->extension_start = start;
    layout->has_extension = gcd_extension_read(&layout->extension, layout->node_count, &layout->facts,
                                               &layout->extras, &layout->extension_fault);
    return true;
}

/* The graph is whole by now, so damage here costs the extension at most. */
static bool read_optional_fields(gcd_layout *layout, ep_error *error)
{
    gcd_scanner *in = &layout->scanner;
    gcd_facts *facts = &layout->facts;
    while (scan_ok(in) && !layout->has_extension && !scan_accept(in, GCD_TAG_END)) {
        if (!*facts->writer && scan_accept(in, GCD_TAG_STRING))
            read_text(in, facts->writer, sizeof facts->writer, "writer's name");
        else if (!scan_accept(in, GCD_TAG_BLOB))
            scan_skip_value(in);
        else if (!read_extension(layout, error))
            return false;
    }
    ep_error *fault = &layout->extension_fault;
    bool is_ours = ep_starts_with(facts->writer, GCD_WRITER_NAME);
    if (layout->has_extension || (!is_ours && fault->status == EP_E_NOT_FOUND))
        fault->status = EP_OK;
    if (fault->status == EP_OK && !layout->has_extension && (is_ours || !scan_ok(in)))
        ep_error_set(fault, EP_E_MALFORMED, "is damaged or cut off at byte %llu",
                     (unsigned long long)in->position);
    return ep_window_check(&in->file, error);
}

bool gcd_layout_read(gcd_layout *layout, int fd, ep_error *error)
{
    *layout = (gcd_layout){.scanner.file.fd = fd};
    gcd_scanner *in = &layout->scanner;
    if (!read_class(layout, error) || !layout_read_graph(layout, error))
        return false;
    scan_skip(in, 1 + 2 * sizeof(float), "average multipliers");
    skip_heap_info(in);
    scan_string(in, NULL, "collection log");
    read_process(in, &layout->facts.process);
    return read_multipliers(layout, error) && scan_check(in, error) && read_optional_fields(layout, error);
}

void gcd_layout_free(gcd_layout *layout)
{
    ep_window_free(&layout->scanner.file);
    free(layout->types);
    free(layout->multipliers);
    ep_buffer_free(&layout->text);
    ep_buffer_free(&layout->extension);
}

/* A file's checksum is the XXH3 hash of its bytes in the order in which the writer has them: from the node
 * records up to the checksum itself, and then from the file's start up to the node records. */

bool gcd_hash_file(XXH3_state_t *state, int fd, uint64_t start, uint64_t end, ep_error *error)
{
    uint8_t bytes[64 << 10];
    for (size_t size; start < end; start += size) {
        size = (size_t)MIN(end - start, sizeof bytes);
        if (!gcd_file_fetch(fd, start, bytes, size, error))
            return false;
        XXH3_64bits_update(state, bytes, size);
    }
    return true;
}

static void compare_checksum(void *argument)
{
    gcd_checksum_check *check = argument;
    const gcd_layout *layout = check->layout;
    const ep_buffer *stored = &layout->extras.checksum;
    uint64_t end = gcd_layout_start_of(layout, stored);
    ep_cursor expected = ep_cursor_over(stored->bytes, stored->size, 0);
    int fd = layout->scanner.file.fd;
    XXH3_state_t state = {0};
    XXH3_64bits_reset(&state);
    check->matches = gcd_hash_file(&state, fd, layout->blob_start, end, &check->error) &&
                     gcd_hash_file(&state, fd, 0, layout->blob_start, &check->error) &&
                     XXH3_64bits_digest(&state) == ep_cursor_u64(&expected, "checksum");
}

void gcd_checksum_start(gcd_checksum_check *check, const gcd_layout *layout)
{
    *check = (gcd_checksum_check){.layout = layout, .matches = true};
    if (layout->extras.checksum.size > 0)
        gcd_side_task_start(&check->task, compare_checksum, check);
}

bool gcd_checksum_finish(gcd_checksum_check *check, ep_error *error)
{
    gcd_side_task_finish(&check->task);
    if (check->error.status != EP_OK && error)
        *error = check->error;
    return check->error.status == EP_OK;
}
