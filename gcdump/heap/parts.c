/* The attachment's layout, in varints and texts that end in NUL:
 *   version, part count, then for each: name, parent, bytes, allocated bytes, count, flags, note,
 *     member count, then for each member: name, bytes, count */
#include "gcdump/heap/parts.h"

#include <stdlib.h>

#include "gcdump/heap/facts.h"
#include "gcdump/heap/limits.h"
#include "gcdump/heap/packing.h"

#define VERSION 1U

const char *const gcd_dead_parts[GCD_DEAD_PARTS] = {GCD_PART_DEAD_YOUNG, GCD_PART_DEAD_OLD,
                                                    GCD_PART_DEAD_LARGE};

size_t gcd_dead_part_of(size_t generation)
{
    return generation < 2 ? 0 : generation == 3 ? 2 : 1;
}

const char *gcd_generation_title(const char *name)
{
    if (strcmp(name, "large") == 0)
        return "the large-object heap";
    return strcmp(name, "pinned") == 0 ? "the pinned-object heap" : name;
}

const gcd_part *gcd_parts_find(const gcd_parts *parts, const char *name)
{
    for (size_t i = 0; i < parts->count; i++)
        if (strcmp(parts->rows[i].name, name) == 0)
            return &parts->rows[i];
    return NULL;
}

gcd_part *gcd_parts_put(gcd_parts *parts, const char *name, const char *parent, uint64_t bytes)
{
    gcd_part *part = (gcd_part *)gcd_parts_find(parts, name);
    if (!part) {
        part = parts->count < GCD_MAX_PARTS ? &parts->rows[parts->count++] : &parts->overflow;
        *part = (gcd_part){0};
        GCD_SET_TEXT(part->name, ep_text_of(name));
        GCD_SET_TEXT(part->parent, ep_text_of(parent));
    }
    part->bytes = bytes;
    return part;
}

uint64_t gcd_parts_bytes(const gcd_parts *parts, const char *name)
{
    const gcd_part *part = gcd_parts_find(parts, name);
    return part ? part->bytes : 0;
}

bool gcd_parts_has_children(const gcd_parts *parts, const char *name)
{
    for (size_t i = 0; i < parts->count; i++)
        if (strcmp(parts->rows[i].parent, name) == 0)
            return true;
    return false;
}

size_t gcd_part_member_count(const gcd_part *part)
{
    size_t count = 0;
    while (count < GCD_MEMBERS_OF_PART && *part->members[count].name)
        count++;
    return count;
}

const gcd_part_member *gcd_part_find_member(const gcd_part *part, const char *name)
{
    for (size_t i = 0; part && i < gcd_part_member_count(part); i++)
        if (strcmp(part->members[i].name, name) == 0)
            return &part->members[i];
    return NULL;
}

void gcd_part_add_member(gcd_part *part, const char *name, uint64_t bytes, uint64_t count)
{
    gcd_part_member member = {.bytes = bytes, .count = count};
    GCD_SET_TEXT(member.name, ep_text_of(name));
    if (!*member.name || (!bytes && !count))
        return;
    const gcd_part_member *same = gcd_part_find_member(part, member.name);
    size_t at = same ? (size_t)(same - part->members) : gcd_part_member_count(part);
    member.bytes += same ? same->bytes : 0;
    member.count += same ? same->count : 0;
    for (; at > 0 && part->members[at - 1].bytes < member.bytes; at--)
        if (at < GCD_MEMBERS_OF_PART)
            part->members[at] = part->members[at - 1];
    if (at < GCD_MEMBERS_OF_PART)
        part->members[at] = member;
}

bool gcd_parts_attach(const gcd_parts *parts, gcd_columns *columns, const char *attachment)
{
    ep_buffer *out = gcd_add_attachment(columns, attachment);
    if (!out)
        return false;
    ep_buffer_rewind(out, 0);
    ep_buffer_varint(out, VERSION);
    ep_buffer_varint(out, parts->count);
    for (const gcd_part *part = parts->rows; part < parts->rows + parts->count; part++) {
        gcd_put_text(out, part->name);
        gcd_put_text(out, part->parent);
        ep_buffer_varint(out, part->bytes);
        ep_buffer_varint(out, part->allocated_bytes);
        ep_buffer_varint(out, part->count);
        ep_buffer_varint(out, part->flags);
        gcd_put_text(out, part->note);
        ep_buffer_varint(out, gcd_part_member_count(part));
        for (size_t i = 0; i < gcd_part_member_count(part); i++) {
            gcd_put_text(out, part->members[i].name);
            ep_buffer_varint(out, part->members[i].bytes);
            ep_buffer_varint(out, part->members[i].count);
        }
    }
    return !out->failed;
}

bool gcd_parts_attach_core(gcd_columns *columns, uint64_t core_bytes)
{
    gcd_parts *parts = calloc(1, sizeof *parts);
    if (parts)
        gcd_parts_put(parts, GCD_PART_CORE, NULL, core_bytes);
    bool ok = parts && gcd_parts_attach(parts, columns, GCD_CORE_PARTS_ATTACHMENT);
    free(parts);
    return ok;
}

/* No sum of such numbers overflows. */
static uint64_t take_number(ep_cursor *in)
{
    return gcd_get_at_most(in, GCD_MAX_HEAP_BYTES, "number");
}

/* Each name is new and each parent earlier, so the parts are a forest. */
static void take_part(ep_cursor *in, gcd_parts *parts)
{
    gcd_part key;
    GCD_SET_TEXT(key.name, ep_text_of(gcd_get_text(in)));
    GCD_SET_TEXT(key.parent, ep_text_of(gcd_get_text(in)));
    if (!*key.name || gcd_parts_find(parts, key.name) || (*key.parent && !gcd_parts_find(parts, key.parent)))
        ep_cursor_reject(in, "name");
    gcd_part *part = gcd_parts_put(parts, key.name, key.parent, take_number(in));
    part->allocated_bytes = take_number(in);
    part->count = take_number(in);
    part->flags = take_number(in);
    GCD_SET_TEXT(part->note, ep_text_of(gcd_get_text(in)));
    for (uint64_t left = take_number(in); left && ep_cursor_ok(in); left--) {
        const char *name = gcd_get_text(in);
        uint64_t bytes = take_number(in);
        gcd_part_add_member(part, name, bytes, take_number(in));
    }
}

void gcd_parts_unpack(gcd_parts *parts, const gcd_columns *columns, const char *attachment)
{
    const ep_buffer *packed = gcd_find_attachment(columns, attachment);
    parts->count = 0;
    if (!packed || packed->size == 0)
        return;
    ep_cursor in = ep_cursor_over(packed->bytes, packed->size, 0);
    if (take_number(&in) != VERSION)
        return;
    for (uint64_t left = take_number(&in); left && ep_cursor_ok(&in); left--)
        take_part(&in, parts);
    if (!ep_cursor_ok(&in))
        parts->count = 0;
}

uint64_t gcd_parts_unreclaimable(const gcd_parts *parts)
{
    uint64_t own =
        gcd_minus(gcd_parts_bytes(parts, GCD_PART_RSS), gcd_parts_bytes(parts, GCD_PART_MAPPED_FILES));
    const gcd_part *container = gcd_parts_find(parts, GCD_PART_CONTAINER);
    if (!container)
        return own;
    uint64_t files = gcd_minus(gcd_parts_bytes(parts, GCD_PART_PROCESS), own);
    return gcd_minus(container->bytes, files + gcd_parts_bytes(parts, GCD_PART_PAGE_CACHE) +
                                           gcd_parts_bytes(parts, GCD_PART_KERNEL_CACHES));
}
