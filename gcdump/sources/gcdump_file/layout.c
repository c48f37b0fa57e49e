#include "gcdump/sources/gcdump_file/layout.h"

#include <stdlib.h>
#include <sys/param.h>

#include "eventpipe/base/io.h"
#include "gcdump/sources/gcdump_file/frame.h"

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
    gcd_scan_skip(in, sizeof(uint32_t) + strlen(GCD_SIGNATURE), "signature");
    const gcd_class *dump = gcd_scan_object(in, "first object");
    if (!dump) {
        gcd_scan_reject(in, "first object");
        return gcd_scan_check(in, error);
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
    if (gcd_scan_object(in, "JavaScript heap"))
        gcd_scan_end(in);
    if (!gcd_scan_object(in, "heap segments"))
        return;
    gcd_scan_skip(in, 8, "size of the segments");
    for (uint32_t left = gcd_scan_count(in, 1, "segment count"); left > 0 && gcd_scan_ok(in); left--) {
        const gcd_class *segment = gcd_scan_object(in, "segment");
        if (!segment)
            continue;
        gcd_scan_skip(in, (segment->version >= 1 ? 7 : 6) * sizeof(uint64_t), "segment");
        gcd_scan_end(in);
    }
    gcd_scan_end(in);
}

static void read_text(gcd_scanner *in, char *array, size_t size, const char *field)
{
    ep_buffer text = {0};
    gcd_scan_string(in, &text, field);
    if (gcd_scan_ok(in))
        gcd_set_text(array, size, ep_text_of((const char *)text.bytes));
    ep_buffer_free(&text);
}

static void read_process(gcd_scanner *in, gcd_process_facts *process)
{
    uint64_t milliseconds = gcd_scan_uint(in, 8, "time") / GCD_TICKS_PER_MS;
    if (milliseconds > GCD_UNIX_EPOCH_MS && milliseconds - GCD_UNIX_EPOCH_MS <= GCD_LATEST_UNIX_MS)
        process->time_unix_ms = milliseconds - GCD_UNIX_EPOCH_MS;
    read_text(in, process->machine, sizeof process->machine, "machine name");
    read_text(in, process->name, sizeof process->name, "process name");
    process->pid = gcd_scan_uint(in, 4, "pid");
    gcd_scan_skip(in, 8, "committed bytes");
    uint64_t working_set = gcd_scan_uint(in, 8, "working set");
    process->rss_bytes =
        process->pid ? working_set : 0; /* Without a pid PerfView gives the idle process's. */
}

/* PerfView works each one out as a quotient, which is not a number for a type that has no nodes. */
static bool read_multipliers(gcd_layout *layout, ep_error *error)
{
    gcd_scanner *in = &layout->scanner;
    uint32_t count = gcd_scan_count(in, sizeof(float), "multiplier count");
    uint64_t start = gcd_scan_skip(in, count * sizeof(float), "multipliers");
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
    uint32_t size = gcd_scan_count(in, 1, "size of the extension");
    uint64_t start = gcd_scan_skip(in, size, "extension");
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
    while (gcd_scan_ok(in) && !layout->has_extension && !gcd_scan_accept(in, GCD_TAG_END)) {
        if (!*facts->writer && gcd_scan_accept(in, GCD_TAG_STRING))
            read_text(in, facts->writer, sizeof facts->writer, "writer's name");
        else if (!gcd_scan_accept(in, GCD_TAG_BLOB))
            gcd_scan_skip_value(in);
        else if (!read_extension(layout, error))
            return false;
    }
    ep_error *fault = &layout->extension_fault;
    bool is_ours = ep_starts_with(facts->writer, GCD_WRITER_NAME);
    if (layout->has_extension || (!is_ours && fault->status == EP_E_NOT_FOUND))
        fault->status = EP_OK;
    if (fault->status == EP_OK && !layout->has_extension && (is_ours || !gcd_scan_ok(in)))
        ep_error_set(fault, EP_E_MALFORMED, "is damaged or cut off at byte %llu",
                     (unsigned long long)in->position);
    return ep_window_check(&in->file, error);
}

bool gcd_layout_read(gcd_layout *layout, int fd, ep_error *error)
{
    *layout = (gcd_layout){.scanner.file.fd = fd};
    gcd_scanner *in = &layout->scanner;
    if (!read_class(layout, error) || !gcd_layout_read_graph(layout, error))
        return false;
    gcd_scan_skip(in, 1 + 2 * sizeof(float), "average multipliers");
    skip_heap_info(in);
    gcd_scan_string(in, NULL, "collection log");
    read_process(in, &layout->facts.process);
    return read_multipliers(layout, error) && gcd_scan_check(in, error) &&
           read_optional_fields(layout, error);
}

void gcd_layout_free(gcd_layout *layout)
{
    ep_window_free(&layout->scanner.file);
    free(layout->types);
    free(layout->multipliers);
    ep_buffer_free(&layout->text);
    ep_buffer_free(&layout->extension);
}
