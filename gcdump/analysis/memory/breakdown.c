/* The kernel's figures come first, and the GC's and malloc's only divide them. The three are read moments
 * apart, and the last two count pages that were never touched, so each part takes what it claims from what
 * its parent has left. That is why the parts always add up. */
#include "gcdump/analysis/memory/breakdown.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/base/units.h"
#include "gcdump/heap/parts.h"

/* The GC's own figure leaves out its tables, and regions that it is about to release. */
#define MOST_RESIDENT(committed) (2 * (committed) + ((uint64_t)32 << 20))

#define LEAST_MAPPED_BLOCK ((uint64_t)128 << 10)

typedef struct breakdown {
    const gcd_heap *heap;
    gcd_parts *parts;
    gcd_parts of_gc;
    gcd_part *root; /* The RSS, or a core. */
    gcd_part *rest; /* What no other part of the root has claimed. */
} breakdown;

uint64_t gcd_memory_of_gc(const gcd_gc_facts *gc)
{
    return MAX(gc->committed_bytes, gc->heap_bytes);
}

uint64_t gcd_memory_outside_gc(const gcd_facts *facts)
{
    uint64_t rss = facts->process.rss_bytes, gc = gcd_memory_of_gc(&facts->gc);
    return rss && gc ? ep_minus(rss, gc) : GCD_UNKNOWN_FIGURE;
}

/* It is added to the root, empty, if it is new. */
static gcd_part *part_named(const breakdown *b, const char *name)
{
    return gcd_parts_put(b->parts, name, b->root ? b->root->name : NULL, gcd_parts_bytes(b->parts, name));
}

static void grow_from_rest(const breakdown *b, gcd_part *part, uint64_t wanted)
{
    part->bytes += b->rest ? gcd_take_bytes(&b->rest->bytes, wanted) : wanted;
}

static void find_root(breakdown *b)
{
    const gcd_process_facts *process = &b->heap->facts.process;
    if (gcd_parts_find(b->parts, GCD_PART_RSS)) {
        b->root = part_named(b, GCD_PART_RSS);
        b->rest = part_named(b, gcd_parts_find(b->parts, GCD_PART_OTHER) ? GCD_PART_OTHER : GCD_PART_UNSPLIT);
    } else if (process->rss_bytes) {
        b->root = gcd_parts_put(b->parts, GCD_PART_RSS, NULL, process->rss_bytes);
        const char *rest = gcd_memory_of_gc(&b->heap->facts.gc) ? GCD_PART_UNSPLIT : GCD_PART_NOT_LIVE;
        b->rest = gcd_parts_put(b->parts, rest, GCD_PART_RSS, process->rss_bytes);
        if (process->file_rss_bytes)
            grow_from_rest(b, part_named(b, GCD_PART_MAPPED_FILES), process->file_rss_bytes);
    } else if (gcd_parts_find(b->parts, GCD_PART_CORE)) {
        b->root = part_named(b, GCD_PART_CORE);
        b->rest = gcd_parts_put(b->parts, GCD_PART_CORE_OTHER, GCD_PART_CORE, b->root->bytes);
        b->rest->count = process->threads;
    }
}

static gcd_part *put_child(const breakdown *b, const char *name, const gcd_part *parent, uint64_t *left,
                           uint64_t wanted)
{
    gcd_part *part = gcd_parts_put(b->parts, name, parent->name, gcd_take_bytes(left, wanted));
    const gcd_part *told = gcd_parts_find(&b->of_gc, name);
    if (told) {
        part->count = told->count;
        memcpy(part->members, told->members, sizeof part->members);
    }
    return part;
}

/* A dump from memory has them in its facts. One by events has them from before its own collection. */
static void add_dead_objects(const breakdown *b, const gcd_part *gc, uint64_t *left)
{
    uint64_t bytes[GCD_DEAD_PARTS], sum = 0;
    for (size_t i = 0; i < GCD_DEAD_PARTS; i++)
        bytes[i] = gcd_parts_bytes(&b->of_gc, gcd_dead_parts[i]);
    bool is_known = gcd_parts_find(&b->of_gc, GCD_PART_DEAD_YOUNG) != NULL;
    for (size_t i = 0; !is_known && i < GCD_MAX_GENERATIONS; i++)
        bytes[gcd_dead_part_of(i)] += b->heap->facts.gc.generations[i].dead_bytes;
    for (size_t i = 0; i < GCD_DEAD_PARTS; i++)
        sum += bytes[i];
    if (!is_known && !sum)
        return;
    gcd_part *dead = put_child(b, GCD_PART_DEAD, gc, left, sum);
    sum = dead->bytes;
    for (size_t i = GCD_DEAD_PARTS; i-- > 0;)
        put_child(b, gcd_dead_parts[i], dead, &sum, i ? bytes[i] : sum);
}

static void add_holes(const breakdown *b, const gcd_part *gc, uint64_t *left)
{
    const gcd_gc_facts *facts = &b->heap->facts.gc;
    gcd_part *holes = put_child(b, GCD_PART_GC_FREE, gc, left, facts->free_bytes), *unpinned = holes;
    const gcd_part *pinned = gcd_parts_find(&b->of_gc, GCD_PART_PINNED_HOLES);
    if (pinned) {
        uint64_t unclaimed = holes->bytes;
        put_child(b, GCD_PART_PINNED_HOLES, holes, &unclaimed, pinned->bytes);
        unpinned = put_child(b, GCD_PART_OTHER_HOLES, holes, &unclaimed, unclaimed);
    }
    for (const gcd_generation *one = facts->generations;
         !pinned && one < facts->generations + GCD_MAX_GENERATIONS; one++)
        gcd_part_add_member(unpinned, gcd_generation_title(one->name), one->free_bytes, 0);
}

/* The mappings show only CoreCLR's GC, and may count a neighbour with it. */
static void add_gc(const breakdown *b)
{
    const gcd_facts *facts = &b->heap->facts;
    uint64_t committed = MAX(gcd_memory_of_gc(&facts->gc), facts->totals.bytes);
    if (!gcd_memory_of_gc(&facts->gc) && !gcd_parts_bytes(b->parts, GCD_PART_GC)) {
        grow_from_rest(b, part_named(b, GCD_PART_LIVE), facts->totals.bytes);
        return;
    }
    gcd_part *gc = part_named(b, GCD_PART_GC);
    const gcd_part *told = gcd_parts_find(&b->of_gc, GCD_PART_GC);
    gc->count = told ? told->count : gc->count;
    gc->allocated_bytes = gcd_memory_of_gc(&facts->gc);
    bool is_dotnet = gcd_is_of_dotnet(facts);
    if (b->rest && (!is_dotnet || facts->gc.committed_bytes)) {
        uint64_t most = is_dotnet ? MOST_RESIDENT(committed) : 0;
        b->rest->bytes += gcd_take_bytes(&gc->bytes, ep_minus(gc->bytes, most));
    }
    if (!gc->bytes)
        grow_from_rest(b, gc, committed);
    uint64_t left = gc->bytes;
    put_child(b, GCD_PART_LIVE, gc, &left, facts->totals.bytes)->allocated_bytes = facts->totals.bytes;
    add_dead_objects(b, gc, &left);
    if (facts->gc.heap_bytes)
        add_holes(b, gc, &left);
    put_child(b, GCD_PART_GC_SPARE, gc, &left, left);
}

static void add_handle_table(const breakdown *b)
{
    const gcd_part *told = gcd_parts_find(&b->of_gc, GCD_PART_HANDLE_TABLE);
    uint64_t count = told ? told->count : b->heap->facts.process.gc_handles;
    if (!count || !b->rest)
        return;
    uint64_t bytes = gcd_handle_table_bytes(MIN(count, UINT32_MAX));
    put_child(b, GCD_PART_HANDLE_TABLE, b->root, &b->rest->bytes, bytes)->count = count;
}

static const char *part_of_group(const gcd_native_group *group)
{
    static const char *const names[GCD_NATIVE_KINDS] = {
        [GCD_NATIVE_OF_LIBRARY] = GCD_PART_NATIVE_OF_LIBRARIES,
        [GCD_NATIVE_OF_THREADS] = GCD_PART_NATIVE_OF_LIBRARIES,
        [GCD_NATIVE_OF_RUNTIME] = GCD_PART_NATIVE_OF_RUNTIME,
        [GCD_NATIVE_OF_JIT] = GCD_PART_NATIVE_SCRATCH,
        [GCD_NATIVE_OF_DEAD_OBJECTS] = GCD_PART_NATIVE_OF_DEAD,
        [GCD_NATIVE_OF_UNKNOWN] = GCD_PART_NATIVE_UNKNOWN,
        [GCD_NATIVE_OF_NOBODY] = GCD_PART_NATIVE_UNREFERENCED,
    };
    bool is_runtime = group->kind == GCD_NATIVE_OF_LIBRARY && strstr(group->name, "libcoreclr.so");
    return is_runtime ? GCD_PART_NATIVE_OF_RUNTIME : names[group->kind];
}

/* malloc rounds a size up by less than 16 bytes, or to whole pages, so this guesses at what was asked for. */
static gcd_short_text size_asked_for(uint64_t size)
{
    static const uint64_t units[] = {1000, 1024, 100, 64};
    if (size >= LEAST_MAPPED_BLOCK)
        return gcd_bytes_text(size);
    size_t unit = 0;
    while (unit < EP_COUNT_OF(units) && (size % units[unit] >= 16 || size < units[unit]))
        unit++;
    gcd_short_text text = gcd_count_text(unit < EP_COUNT_OF(units) ? size - size % units[unit] : size);
    size_t length = strlen(text.text);
    (void)snprintf(text.text + length, sizeof text.text - length, " bytes");
    return text;
}

static void describe_blocks(ep_buffer *out, const gcd_native_group *group)
{
    gcd_short_text least = size_asked_for(group->least_size), largest = size_asked_for(group->largest_size);
    if (strcmp(least.text, largest.text) == 0)
        ep_buffer_printf(out, "blocks of about %s", least.text);
    else
        ep_buffer_printf(out, "blocks of %s to %s", least.text, largest.text);
    ep_buffer_printf(out, "%s%s", *group->name ? " that hold " : "", group->name);
}

static void add_group(const breakdown *b, const gcd_native_group *group)
{
    gcd_part *part = part_named(b, part_of_group(group));
    char name[256] = "";
    ep_buffer out = ep_buffer_over(name, sizeof name - 1);
    part->bytes += group->resident_bytes;
    part->allocated_bytes += group->bytes;
    part->count += group->blocks;
    if (group->kind == GCD_NATIVE_OF_NOBODY)
        describe_blocks(&out, group);
    else
        ep_buffer_string(&out, group->kind == GCD_NATIVE_OF_THREADS ? "threads" : group->name);
    gcd_part_add_member(part, name, group->bytes,
                        group->kind == GCD_NATIVE_OF_NOBODY ? group->blocks : group->objects);
    if (*group->sample && !*part->note)
        GCD_SET_TEXT(part->note, ep_text_of(group->sample));
}

static bool add_live_owners(const breakdown *b, const gcd_native *native)
{
    const gcd_graph *graph = &b->heap->graph;
    gcd_totals *by_type = calloc((size_t)graph->type_count + 1, sizeof *by_type);
    if (!by_type)
        return false;
    for (const gcd_native_owner *one = native->owners; one < native->owners + native->owner_count; one++) {
        by_type[graph->node_types[one->node]].objects++;
        by_type[graph->node_types[one->node]].bytes += one->bytes;
    }
    gcd_part *owned = part_named(b, GCD_PART_NATIVE_OWNED);
    owned->bytes = native->owned_resident_bytes;
    owned->allocated_bytes = native->owned_bytes;
    for (uint32_t type = 0; type < graph->type_count; type++)
        if (by_type[type].bytes)
            gcd_part_add_member(owned, graph->types[type].name, by_type[type].bytes, by_type[type].objects);
    free(by_type);
    return true;
}

/* Where it is not known which pages are resident, each owner has the same share of its bytes. */
static bool add_owners(const breakdown *b, const gcd_native *native, const gcd_part *used)
{
    const char *names[] = {GCD_PART_NATIVE_OWNED,
                           GCD_PART_NATIVE_OF_DEAD,
                           native->detail == GCD_NATIVE_UNREFERENCED ? GCD_PART_NATIVE_UNREFERENCED
                                                                     : GCD_PART_NATIVE_UNKNOWN,
                           GCD_PART_NATIVE_OF_RUNTIME,
                           GCD_PART_NATIVE_OF_LIBRARIES,
                           GCD_PART_NATIVE_SCRATCH};
    for (size_t i = 0; i < EP_COUNT_OF(names); i++)
        gcd_parts_put(b->parts, names[i], used->name, 0);
    for (const gcd_native_group *one = native->groups; one < native->groups + native->group_count; one++) {
        gcd_parts_put(b->parts, part_of_group(one), used->name,
                      gcd_parts_bytes(b->parts, part_of_group(one)));
        add_group(b, one);
    }
    if (!add_live_owners(b, native))
        return false;
    gcd_part *scratch = part_named(b, GCD_PART_NATIVE_SCRATCH);
    scratch->allocated_bytes += native->totals.cached_bytes;
    uint64_t left = used->bytes;
    double share = MIN(1, (double)used->bytes / (double)MAX(used->allocated_bytes, 1));
    for (gcd_part *part = b->parts->rows; part < b->parts->rows + b->parts->count; part++) {
        uint64_t estimate = (uint64_t)((double)MIN(part->allocated_bytes, used->allocated_bytes) * share);
        if (strcmp(part->parent, used->name) == 0)
            part->bytes = gcd_take_bytes(&left, native->totals.has_residency ? part->bytes : estimate);
    }
    scratch->bytes += left;
    return true;
}

/* A block that lies just below the GC's range passes for part of it. */
static uint64_t take_from_gc(const breakdown *b, uint64_t wanted)
{
    uint64_t surplus = ep_minus(gcd_parts_bytes(b->parts, GCD_PART_GC), gcd_memory_of_gc(&b->heap->facts.gc));
    return surplus ? gcd_take_bytes(&part_named(b, GCD_PART_GC)->bytes, MIN(surplus, wanted)) : 0;
}

/* The mappings show malloc's arenas, but not the large blocks that it mapped one by one. */
static bool add_malloc(const breakdown *b, const gcd_native *native)
{
    const gcd_malloc_totals *totals = &native->totals;
    bool is_resident = totals->has_residency, has_arenas = gcd_parts_find(b->parts, GCD_PART_MALLOC) != NULL;
    uint64_t in_use = is_resident ? totals->resident_used_bytes : totals->used_bytes;
    uint64_t unused = is_resident ? totals->resident_free_bytes : totals->free_bytes;
    uint64_t mapped = is_resident ? totals->resident_mapped_bytes : totals->mapped_bytes;
    gcd_part *all = part_named(b, GCD_PART_MALLOC);
    if (is_resident || !has_arenas)
        grow_from_rest(b, all, ep_minus(in_use + unused, all->bytes));
    uint64_t in_arenas = all->bytes;
    grow_from_rest(b, all, mapped);
    all->bytes += take_from_gc(b, in_arenas + mapped - all->bytes);
    all->count = totals->arenas;
    all->allocated_bytes = totals->used_bytes + totals->free_bytes + totals->mapped_bytes;

    uint64_t left = all->bytes;
    gcd_part *freed = put_child(b, GCD_PART_MALLOC_FREE, all, &left, ep_minus(in_arenas, in_use));
    freed->allocated_bytes = totals->free_bytes;
    if (is_resident)
        (void)snprintf(freed->note, sizeof freed->note, "malloc_trim would return %s",
                       gcd_bytes_text(totals->trimmable_bytes).text);
    gcd_part *used = put_child(b, GCD_PART_MALLOC_USED, all, &left, left);
    used->allocated_bytes = totals->used_bytes + totals->mapped_bytes;
    GCD_SET_TEXT(used->note, ep_text_of(native->remark));
    return native->detail < GCD_NATIVE_OWNERS || add_owners(b, native, used);
}

/* A damaged record of malloc costs the dump only that detail. */
static bool add_native(const breakdown *b)
{
    gcd_native native;
    ep_error error;
    if (!gcd_native_read(&b->heap->graph, &native, &error))
        return error.status != EP_E_MEMORY;
    if (native.detail == GCD_NATIVE_NOTHING && *native.remark && b->rest)
        GCD_SET_TEXT(b->rest->note, ep_text_of(native.remark));
    bool ok = native.detail == GCD_NATIVE_NOTHING || add_malloc(b, &native);
    gcd_native_free(&native);
    return ok;
}

gcd_parts *gcd_break_down(const gcd_heap *heap)
{
    gcd_parts *parts = calloc(1, sizeof *parts);
    breakdown *b = calloc(1, sizeof *b);
    bool ok = parts && b;
    if (ok) {
        b->heap = heap;
        b->parts = parts;
        gcd_parts_unpack(parts, &heap->graph.columns, GCD_PARTS_ATTACHMENT);
        if (parts->count == 0)
            gcd_parts_unpack(parts, &heap->graph.columns, GCD_CORE_PARTS_ATTACHMENT);
        gcd_parts_unpack(&b->of_gc, &heap->graph.columns, GCD_GC_PARTS_ATTACHMENT);
        find_root(b);
        ok = add_native(b);
        add_gc(b);
        add_handle_table(b);
    }
    free(b);
    if (ok)
        return parts;
    free(parts);
    return NULL;
}
