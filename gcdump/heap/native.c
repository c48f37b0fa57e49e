/* The attachment's layout, in varints and texts that end in NUL:
 *   version, detail, remark, whether there is residency, then the other totals in their order
 *   group count, then for each: kind, name, blocks, bytes, resident bytes, objects, least size, largest size,
 * sample the owners' resident bytes, their count, then for each: nodes skipped, bytes */
#include "gcdump/heap/native.h"

#include <stdlib.h>

#include "gcdump/heap/packing.h"

#define VERSION 1U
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
    gcd_put_pair(out, VERSION, native->detail);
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
    if (ep_cursor_varint(&in, "version") > VERSION)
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
