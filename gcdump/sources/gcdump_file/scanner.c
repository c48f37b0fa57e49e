#include "gcdump/sources/gcdump_file/scanner.h"

#include <errno.h>

#include "gcdump/heap/facts.h"
#include "gcdump/heap/limits.h"

#define LONGEST_UNIT 3U
#define STRING_PART_UNITS 65536U

void gcd_scan_reject(gcd_scanner *scanner, const char *field)
{
    if (gcd_scan_ok(scanner))
        scanner->failed_field = field;
}

bool gcd_scan_check(const gcd_scanner *scanner, ep_error *error)
{
    ep_cursor place = {.origin = scanner->position, .failed_field = scanner->failed_field};
    return ep_window_check(&scanner->file, error) && ep_cursor_check(&place, "the dump", error);
}

static ep_cursor view(gcd_scanner *scanner, size_t size)
{
    return ep_window_read(&scanner->file, scanner->position, gcd_scan_ok(scanner) ? size : 0);
}

static void advance(gcd_scanner *scanner, const ep_cursor *in, const char *field)
{
    if (ep_cursor_ok(in))
        scanner->position += in->position;
    else
        gcd_scan_reject(scanner, field);
}

uint64_t gcd_scan_uint(gcd_scanner *scanner, size_t width, const char *field)
{
    ep_cursor in = view(scanner, width);
    uint64_t value = ep_cursor_uint(&in, width, field);
    advance(scanner, &in, field);
    return value;
}

uint64_t gcd_scan_skip(gcd_scanner *scanner, uint64_t size, const char *field)
{
    uint64_t start = scanner->position;
    if (gcd_scan_ok(scanner) && ep_window_reaches(&scanner->file, start + size))
        scanner->position += size;
    else
        gcd_scan_reject(scanner, field);
    return start;
}

uint32_t gcd_scan_count(gcd_scanner *scanner, size_t least_size, const char *field)
{
    uint64_t count = gcd_scan_uint(scanner, 4, field);
    if (count <= INT32_MAX && ep_window_reaches(&scanner->file, scanner->position + count * least_size))
        return (uint32_t)count;
    if (gcd_scan_ok(scanner))
        scanner->position -= 4;
    gcd_scan_reject(scanner, field);
    return 0;
}

/* A collection's log may be of any length, so it is passed in parts. */
static void skip_units(gcd_scanner *scanner, uint32_t units, const char *field)
{
    ep_buffer ignored = {0};
    for (uint32_t part; units > 0 && gcd_scan_ok(scanner); units -= part) {
        part = units < STRING_PART_UNITS ? units : STRING_PART_UNITS;
        ep_cursor in = view(scanner, (size_t)part * LONGEST_UNIT);
        ep_buffer_rewind(&ignored, 0);
        gcd_get_string_units(&in, part, &ignored);
        advance(scanner, &in, field);
    }
    ep_buffer_free(&ignored);
}

bool gcd_scan_string(gcd_scanner *scanner, ep_buffer *out, const char *field)
{
    uint32_t units = (uint32_t)gcd_scan_uint(scanner, 4, field);
    bool is_null = units == UINT32_MAX;
    if (!out) {
        skip_units(scanner, is_null ? 0 : units, field);
        return !is_null;
    }
    if (!is_null && units > GCD_MAX_NAME_UNITS) {
        scanner->position -= 4;
        gcd_scan_reject(scanner, "length of a name (the limit is a million characters)");
    } else if (!is_null) {
        ep_cursor in = view(scanner, (size_t)units * LONGEST_UNIT);
        gcd_get_string_units(&in, units, out);
        advance(scanner, &in, field);
    }
    ep_buffer_u8(out, 0);
    if (out->failed) {
        scanner->file.system_error = ENOMEM;
        gcd_scan_reject(scanner, field);
    }
    return !is_null;
}

bool gcd_scan_accept(gcd_scanner *scanner, gcd_tag tag)
{
    ep_cursor in = view(scanner, 1);
    bool is_next = ep_cursor_u8(&in, "tag") == tag;
    scanner->position += is_next;
    return is_next;
}

static const gcd_class *define_class(gcd_scanner *scanner, const char *field)
{
    gcd_class defined = {.label = scanner->position};
    if (scanner->class_count == EP_COUNT_OF(scanner->classes) || !gcd_scan_accept(scanner, GCD_TAG_OBJECT) ||
        !gcd_scan_accept(scanner, GCD_TAG_NULL))
        gcd_scan_reject(scanner, field);
    defined.version = (uint32_t)gcd_scan_uint(scanner, 4, "class version");
    defined.least_reader = (uint32_t)gcd_scan_uint(scanner, 4, "class version");
    ep_buffer name = {0};
    gcd_scan_string(scanner, &name, "class name");
    gcd_scan_end(scanner);
    if (gcd_scan_ok(scanner)) {
        GCD_SET_TEXT(defined.name, ep_text_of((const char *)name.bytes));
        scanner->classes[scanner->class_count++] = defined;
    }
    ep_buffer_free(&name);
    return gcd_scan_ok(scanner) ? &scanner->classes[scanner->class_count - 1] : NULL;
}

const gcd_class *gcd_scan_object(gcd_scanner *scanner, const char *field)
{
    if (gcd_scan_accept(scanner, GCD_TAG_NULL))
        return NULL;
    if (gcd_scan_accept(scanner, GCD_TAG_EARLIER_OBJECT)) {
        gcd_scan_skip(scanner, 4, field);
        return NULL;
    }
    if (!gcd_scan_accept(scanner, GCD_TAG_OBJECT) && !gcd_scan_accept(scanner, GCD_TAG_PRIVATE_OBJECT))
        gcd_scan_reject(scanner, field);
    if (!gcd_scan_accept(scanner, GCD_TAG_EARLIER_OBJECT))
        return define_class(scanner, field);

    uint64_t label = gcd_scan_uint(scanner, 4, "class label");
    for (size_t i = 0; i < scanner->class_count; i++)
        if (scanner->classes[i].label == label)
            return &scanner->classes[i];
    gcd_scan_reject(scanner, "class label");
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
    uint64_t index = gcd_scan_uint(scanner, 4, "region");
    if (!gcd_scan_ok(scanner) || gcd_scan_accept(scanner, GCD_TAG_NULL))
        return;
    uint64_t table = label_at(scanner, label_at(scanner, scanner->file.file_size - 4));
    uint64_t end = index < label_at(scanner, table) ? label_at(scanner, table + 4 + 4 * index) : 0;
    if (end < scanner->position)
        gcd_scan_reject(scanner, "region");
    else
        gcd_scan_skip(scanner, end - scanner->position, "region");
}

void gcd_scan_skip_value(gcd_scanner *scanner)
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
    uint64_t tag = gcd_scan_uint(scanner, 1, "tag");
    if (tag == GCD_TAG_REGION)
        skip_region(scanner);
    else if (tag == GCD_TAG_STRING)
        gcd_scan_string(scanner, NULL, "string");
    else if (tag == GCD_TAG_BLOB)
        gcd_scan_skip(scanner, gcd_scan_count(scanner, 1, "blob size"), "blob");
    else if (tag < GCD_TAG_REGION && sizes[tag])
        gcd_scan_skip(scanner, sizes[tag], "value");
    else if (tag != GCD_TAG_NULL)
        gcd_scan_reject(scanner, "tag");
}

void gcd_scan_end(gcd_scanner *scanner)
{
    while (gcd_scan_ok(scanner) && !gcd_scan_accept(scanner, GCD_TAG_END))
        gcd_scan_skip_value(scanner);
}
