/* Where a process's memory is, beside its live objects: the parts, the dead objects and malloc's blocks. */
#include "gcdump/heap/parts.h"

#include <stdlib.h>

#include "gcdump/heap/facts.h"
#include "gcdump/heap/limits.h"
#include "gcdump/heap/packing.h"

/* The attachment's layout, in varints and texts that end in NUL:
 *   version, part count, then for each: name, parent, bytes, allocated bytes, count, flags, note,
 *     member count, then for each member: name, bytes, count */

#define PARTS_VERSION 1U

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
    if (!bytes && !count)
        return;
    gcd_part_member member = {.bytes = bytes, .count = count};
    GCD_SET_TEXT(member.name, ep_text_of(name));
    if (!*member.name)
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
    ep_buffer_varint(out, PARTS_VERSION);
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
    if (take_number(&in) != PARTS_VERSION)
        return;
    for (uint64_t left = take_number(&in); left && ep_cursor_ok(&in); left--)
        take_part(&in, parts);
    if (!ep_cursor_ok(&in))
        parts->count = 0;
}

uint64_t gcd_parts_unreclaimable(const gcd_parts *parts)
{
    uint64_t own =
        ep_minus(gcd_parts_bytes(parts, GCD_PART_RSS), gcd_parts_bytes(parts, GCD_PART_MAPPED_FILES));
    const gcd_part *container = gcd_parts_find(parts, GCD_PART_CONTAINER);
    if (!container)
        return own;
    uint64_t files = ep_minus(gcd_parts_bytes(parts, GCD_PART_PROCESS), own);
    return ep_minus(container->bytes, files + gcd_parts_bytes(parts, GCD_PART_PAGE_CACHE) +
                                          gcd_parts_bytes(parts, GCD_PART_KERNEL_CACHES));
}

/* A record is a name and a module, which end in NUL, and then each generation's count and bytes in varints.
 */

void gcd_dead_type_pack(const gcd_dead_type *type, ep_buffer *out)
{
    gcd_put_text(out, type->name);
    gcd_put_text(out, type->module);
    for (size_t i = 0; i < GCD_DEAD_GENERATIONS; i++)
        gcd_put_pair(out, type->counts[i], type->bytes[i]);
}

bool gcd_next_dead_type(ep_cursor *in, gcd_dead_type *type)
{
    if (ep_cursor_left(in) == 0)
        return false;
    type->name = gcd_get_text(in);
    type->module = gcd_get_text(in);
    for (size_t i = 0; i < GCD_DEAD_GENERATIONS; i++) {
        type->counts[i] = gcd_get_at_most(in, GCD_MAX_HEAP_BYTES, "count");
        type->bytes[i] = gcd_get_at_most(in, GCD_MAX_HEAP_BYTES, "size");
    }
    return ep_cursor_ok(in);
}

/* The attachment's layout, in varints and texts that end in NUL:
 *   version, detail, remark, whether there is residency, then the other totals in their order
 *   group count, then for each: kind, name, blocks, bytes, resident bytes, objects, least size, largest size,
 * sample the owners' resident bytes, their count, then for each: nodes skipped, bytes */

#define NATIVE_VERSION 1U
#define MOST_BYTES ((uint64_t)1 << 48) /* An address space, so that no sum can wrap. */

static const size_t totals[] = {
    offsetof(gcd_malloc_totals, arenas),
    offsetof(gcd_malloc_totals, used_bytes),
    offsetof(gcd_malloc_totals, free_bytes),
    offsetof(gcd_malloc_totals, mapped_bytes),
    offsetof(gcd_malloc_totals, cached_bytes),
    offsetof(gcd_malloc_totals, resident_used_bytes),
    offsetof(gcd_malloc_totals, resident_free_bytes),
    offsetof(gcd_malloc_totals, resident_mapped_bytes),
    offsetof(gcd_malloc_totals, trimmable_bytes),
};

void gcd_native_pack(const gcd_native *native, ep_buffer *out)
{
    gcd_put_pair(out, NATIVE_VERSION, native->detail);
    gcd_put_text(out, native->remark);
    ep_buffer_varint(out, native->totals.has_residency);
    for (size_t i = 0; i < EP_COUNT_OF(totals); i++)
        ep_buffer_varint(out, *(const uint64_t *)((const char *)&native->totals + totals[i]));
    ep_buffer_varint(out, native->group_count);
    for (size_t i = 0; i < native->group_count; i++) {
        const gcd_native_group *group = &native->groups[i];
        ep_buffer_varint(out, group->kind);
        gcd_put_text(out, group->name);
        gcd_put_pair(out, group->blocks, group->bytes);
        gcd_put_pair(out, group->resident_bytes, group->objects);
        gcd_put_pair(out, group->least_size, group->largest_size);
        gcd_put_text(out, group->sample);
    }
    gcd_put_pair(out, native->owned_resident_bytes, native->owner_count);
    gcd_node next = 0;
    for (size_t i = 0; i < native->owner_count; i++) {
        gcd_put_pair(out, native->owners[i].node - next, native->owners[i].bytes);
        next = native->owners[i].node + 1;
    }
}

/* `left` is how many bytes are still without a holder. */
static uint64_t take_share(ep_cursor *in, uint64_t *left)
{
    uint64_t bytes = gcd_get_at_most(in, *left, "bytes");
    *left -= bytes;
    return bytes;
}

static bool take_groups(ep_cursor *in, gcd_native *native, uint64_t *left)
{
    size_t count = gcd_get_at_most(in, ep_cursor_left(in) / 8, "group count");
    native->groups = calloc(count + 1, sizeof *native->groups);
    for (; native->groups && native->group_count < count; native->group_count++) {
        gcd_native_group *group = &native->groups[native->group_count];
        group->kind = (gcd_native_kind)gcd_get_at_most(in, GCD_NATIVE_KINDS - 1, "kind");
        group->name = gcd_get_text(in);
        group->blocks = gcd_get_at_most(in, *left, "blocks");
        group->bytes = take_share(in, left);
        group->resident_bytes = gcd_get_at_most(in, group->bytes, "resident bytes");
        group->objects = gcd_get_at_most(in, group->blocks, "objects");
        group->least_size = gcd_get_at_most(in, group->bytes, "least size");
        group->largest_size = gcd_get_at_most(in, group->bytes, "largest size");
        group->sample = gcd_get_text(in);
    }
    return native->groups != NULL;
}

static bool take_owners(ep_cursor *in, uint32_t node_count, gcd_native *native, uint64_t *left)
{
    native->owned_resident_bytes = gcd_get_at_most(in, *left, "resident bytes");
    size_t count = gcd_get_at_most(in, ep_cursor_left(in) / 2, "owner count");
    native->owners = calloc(count + 1, sizeof *native->owners);
    for (uint64_t next = 0; native->owners && native->owner_count < count; native->owner_count++) {
        if (next == node_count)
            ep_cursor_reject(in, "owner");
        gcd_native_owner *owner = &native->owners[native->owner_count];
        owner->node = (gcd_node)(next + gcd_get_at_most(in, node_count - next - 1, "owner"));
        owner->bytes = take_share(in, left);
        native->owned_bytes += owner->bytes;
        next = owner->node + (uint64_t)1;
    }
    return native->owners != NULL;
}

bool gcd_native_read(const gcd_graph *graph, gcd_native *native, ep_error *error)
{
    *native = (gcd_native){.remark = ""};
    const ep_buffer *packed = gcd_find_attachment(&graph->columns, GCD_NATIVE_ATTACHMENT);
    if (!packed || packed->size == 0)
        return true;
    ep_cursor in = ep_cursor_over(packed->bytes, packed->size, 0);
    if (ep_cursor_varint(&in, "version") > NATIVE_VERSION)
        return ep_fail(error, EP_E_UNSUPPORTED, "the figures of malloc need a later version of gcdump");
    native->detail = (gcd_native_detail)gcd_get_at_most(&in, GCD_NATIVE_UNREFERENCED, "detail");
    native->remark = gcd_get_text(&in);
    native->totals.has_residency = gcd_get_at_most(&in, 1, "residency");
    for (size_t i = 0; i < EP_COUNT_OF(totals); i++)
        *(uint64_t *)((char *)&native->totals + totals[i]) = gcd_get_at_most(&in, MOST_BYTES, "total");
    uint64_t left = native->totals.used_bytes + native->totals.mapped_bytes;
    bool ok = ((take_groups(&in, native, &left) && take_owners(&in, graph->node_count, native, &left)) ||
               ep_fail_memory(error, "the figures of malloc")) &&
              ep_cursor_check(&in, "the table of malloc's blocks", error);
    if (!ok)
        gcd_native_free(native);
    return ok;
}

void gcd_native_free(gcd_native *native)
{
    free(native->groups);
    free(native->owners);
    *native = (gcd_native){.remark = ""};
}

static int by_node(const void *node, const void *owner)
{
    gcd_node a = *(const gcd_node *)node, b = ((const gcd_native_owner *)owner)->node;
    return (a > b) - (a < b);
}

uint64_t gcd_native_bytes_of(const gcd_native *native, gcd_node node)
{
    const gcd_native_owner *owner =
        native->owner_count ? bsearch(&node, native->owners, native->owner_count, sizeof *owner, by_node)
                            : NULL;
    return owner ? owner->bytes : 0;
}
