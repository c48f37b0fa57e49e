/* Fills a graph with the marked objects. Their marks give each chunk its first node, and marking counted its
 * edges, so the chunks fill their own parts of the arrays side by side. */
#include <stdlib.h>

#include "eventpipe/base/codec.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/sources/coreclr/heap/kept.h"
#include "gcdump/sources/coreclr/heap/naming.h"
#include "gcdump/sources/coreclr/heap/states.h"
#include "gcdump/sources/coreclr/methods.h"

#define CHUNK_CELLS ((size_t)1 << (GCD_CHUNK_BITS - 6))
#define EDGE_BATCH 1024U
#define FLUSH_EVERY 8U /* Chunks. */

typedef struct filling {
    gcd_objects *objects;
    gcd_graph *graph;
    uint8_t *generations;
    gcd_text_column *methods;
    uint64_t live_bytes[GCD_CLR_GENERATIONS];
} filling;

/* An object of which the graph keeps something in a table, which only one thread may change. */
typedef struct deferred {
    gcd_node node;
    const uint8_t *bytes;
} deferred;

typedef struct chunk {
    gcd_shape_cache cache;
    /* The last edges wait here as their targets' words, so that the cache misses of a batch overlap. */
    uint64_t pending[EDGE_BATCH];
    uint32_t first_pending; /* An edge. */
    uint64_t live_bytes[GCD_CLR_GENERATIONS];
    deferred *deferred;
    size_t deferred_count, deferred_capacity;
    bool failed;
} chunk;

/* Without an instruction for it, which x64 builds cannot assume, the compiler would call a function. */
static inline uint32_t count_bits(uint64_t bits)
{
    bits -= bits >> 1 & 0x5555555555555555U;
    bits = (bits & 0x3333333333333333U) + (bits >> 2 & 0x3333333333333333U);
    return (uint32_t)(((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0FU) * 0x0101010101010101U >> 56);
}

/* The count of marks before the word. */
static inline gcd_node node_of_word(const gcd_cell *cells, uint64_t word)
{
    const gcd_cell *cell = &cells[word / 64];
    return (gcd_node)cell->first_node + count_bits(cell->marks & (gcd_word_bit(word) - 1));
}

gcd_node gcd_node_at(const gcd_objects *objects, uint64_t address)
{
    return gcd_live_object(objects, address)
               ? node_of_word(objects->cells, gcd_word_number(gcd_span_at(objects, address), address))
               : GCD_NO_NODE;
}

static void resolve_pending(const filling *fill, chunk *part, uint32_t end)
{
    const gcd_cell *cells = fill->objects->cells;
    gcd_node *targets = fill->graph->edge_targets + part->first_pending;
    for (size_t i = 0, count = end - part->first_pending; i < count; i++)
        targets[i] = node_of_word(cells, part->pending[i]);
    part->first_pending = end;
}

/* Returns the next edge. Unless marking met a dangling reference, every target is a live object. */
EP_INLINE uint32_t put_edge(const filling *fill, chunk *part, uint32_t edge, uint64_t address, uint32_t field)
{
    const gcd_objects *objects = fill->objects;
    const gcd_clr_span *span = gcd_span_at(objects, address);
    if (!span || (objects->dangling_count && !gcd_live_object(objects, address)))
        return edge;
    uint64_t word = gcd_word_number(span, address);
    __builtin_prefetch(&objects->cells[word / 64]);
    part->pending[edge - part->first_pending] = word;
    if (fill->graph->edge_fields)
        fill->graph->edge_fields[edge] = field;
    if (++edge - part->first_pending == EDGE_BATCH)
        resolve_pending(fill, part, edge);
    return edge;
}

EP_INLINE uint32_t put_edges(const filling *fill, chunk *part, uint32_t edge, const gcd_shape *shape,
                             uint64_t address, const uint8_t *bytes)
{
    if (shape->has_keys) {
        size_t count;
        const gcd_clr_dependent *dependents = gcd_dependents_of(fill->objects, address, &count);
        for (size_t i = 0; i < count; i++)
            edge = put_edge(fill, part, edge, dependents[i].value, GCD_FIELD_NONE);
    }
    if (shape->allocator)
        edge = put_edge(fill, part, edge, shape->allocator, GCD_FIELD_NONE);
    const uint32_t *fields = shape->fields;
    uint32_t slot_count = shape->slot_count, step = shape->component_size;
    for (uint32_t left = gcd_object_repeats(shape, bytes); left; left--, bytes += step) {
        for (uint32_t slot = 0; slot < slot_count; slot++) {
            uint64_t target = gcd_word_at(bytes + shape->offsets[slot]);
            if (target)
                edge = put_edge(fill, part, edge, target, fields ? fields[slot] : GCD_FIELD_NONE);
        }
    }
    return edge;
}

static void defer(chunk *part, deferred object)
{
    if (ep_array_reserve(&part->deferred, &part->deferred_capacity, part->deferred_count + 1, sizeof object))
        part->deferred[part->deferred_count++] = object;
    else
        part->failed = true;
}

/* The cells are those of one region. Returns the next edge. */
static uint32_t fill_cells(const filling *fill, chunk *part, size_t region, size_t cell, size_t end,
                           uint32_t edge)
{
    gcd_objects *objects = fill->objects;
    gcd_graph *graph = fill->graph;
    const gcd_clr_span span = objects->spans[region];
    gcd_clr_generation generation = objects->snapshot->gc.regions[region].generation;
    gcd_node first = (gcd_node)objects->cells[cell].first_node, node = first;
    uint64_t total = 0;
    for (; cell < end; cell++) {
        for (uint64_t marks = objects->cells[cell].marks; marks; marks &= marks - 1, node++) {
            uint64_t offset = (cell * 64 + (unsigned)__builtin_ctzll(marks) - span.first_word) * 8;
            const uint8_t *bytes = span.bytes + offset;
            __builtin_prefetch(bytes + 1024);
            const gcd_shape *shape = gcd_shape_of(&objects->shapes, &part->cache, bytes);
            uint64_t size = gcd_object_size(shape, bytes);
            total += size;
            graph->node_types[node] = shape->graph_type;
            graph->node_sizes[node] = (uint32_t)size;
            graph->first_edge[node] = edge;
            if (graph->addresses)
                graph->addresses[node] = span.start + offset;
            if (shape->is_delegate || size >= GCD_LARGE_SIZE)
                defer(part, (deferred){.node = node, .bytes = bytes});
            edge = put_edges(fill, part, edge, shape, span.start + offset, bytes);
        }
    }
    if (fill->generations)
        memset(fill->generations + first, (int)generation + 1, node - first);
    part->live_bytes[generation] += total;
    return edge;
}

static bool fill_chunk(void *context, void *scratch, size_t job, ep_error *error)
{
    const filling *fill = context;
    const gcd_objects *objects = fill->objects;
    chunk *part = scratch;
    size_t cell = job * CHUNK_CELLS;
    size_t end = cell + CHUNK_CELLS < objects->cell_count ? cell + CHUNK_CELLS : objects->cell_count;
    uint32_t edge = part->first_pending = (uint32_t)objects->chunk_edges[job];
    for (size_t region = gcd_region_of_cell(objects, cell); cell < end; region++) {
        size_t region_end =
            objects->spans[region].first_word / 64 + (objects->spans[region].size + 511) / 512;
        size_t next = region_end < end ? region_end : end;
        edge = fill_cells(fill, part, region, cell, next, edge);
        cell = next;
    }
    resolve_pending(fill, part, edge);
    return part->failed ? ep_fail_memory(error, "the graph") : gcd_memory_may_go_on(objects->options, error);
}

static bool fill_deferred(const filling *fill, chunk *part, deferred object)
{
    gcd_shapes *shapes = &fill->objects->shapes;
    const gcd_shape *shape = gcd_shape_of(shapes, &part->cache, object.bytes);
    uint64_t size = gcd_object_size(shape, object.bytes);
    uint8_t start[GCD_CLR_DELEGATE_SIZE] = {0};
    memcpy(start, object.bytes, size < sizeof start ? size : sizeof start);
    const char *method = shape->is_delegate ? gcd_clr_delegate_method(shapes->clr, start) : NULL;
    return gcd_graph_set_size(fill->graph, object.node, size) &&
           (!method || gcd_text_column_set(fill->methods, object.node, method));
}

/* The other threads find only shapes that are known by now, so this one has the runtime to itself. */
static bool commit_chunk(void *context, void *scratch, size_t job, ep_error *error)
{
    filling *fill = context;
    chunk *part = scratch;
    for (size_t i = 0; i < part->deferred_count; i++)
        if (!fill_deferred(fill, part, part->deferred[i]))
            return ep_fail_memory(error, "the graph");
    part->deferred_count = 0;
    for (size_t i = 0; i < GCD_CLR_GENERATIONS; i++)
        fill->live_bytes[i] += part->live_bytes[i];
    memset(part->live_bytes, 0, sizeof part->live_bytes);
    if (job % FLUSH_EVERY == 0)
        gcd_store_flush(fill->objects->store);
    return true;
}

static void release_chunk(void *scratch)
{
    free(((chunk *)scratch)->deferred);
}

/* Turns the counts of marks and of edges into the first node of each cell and the first edge of each chunk.
 */
static void number_objects(gcd_objects *objects, const gcd_naming *naming)
{
    uint64_t node = naming->group_count, edge = naming->edge_count;
    for (size_t i = 0; i <= objects->cell_count; i++) {
        objects->cells[i].first_node = node;
        node += count_bits(objects->cells[i].marks);
    }
    for (size_t i = 0; i < objects->chunk_count; i++) {
        uint64_t count = objects->chunk_edges[i];
        objects->chunk_edges[i] = edge;
        edge += count;
    }
}

static void fill_groups(const filling *fill, const gcd_naming *naming)
{
    gcd_graph *graph = fill->graph;
    uint32_t edge = 0;
    for (gcd_node group = 0; group < naming->group_count; group++) {
        graph->node_types[group] = naming->group_types[group];
        graph->first_edge[group] = edge;
        for (; edge < naming->edge_count && naming->edges[edge].from == group; edge++) {
            const gcd_root_edge *root = &naming->edges[edge];
            graph->edge_targets[edge] = root->address ? gcd_node_at(fill->objects, root->address) : root->to;
        }
    }
    graph->first_edge[graph->node_count] = graph->edge_count;
}

/* A key's first edges lead to its values. */
static bool mark_weak_edges(const filling *fill)
{
    const gcd_clr_snapshot *snapshot = fill->objects->snapshot;
    uint32_t edge = 0;
    for (size_t i = 0; i < snapshot->dependent_count; i++) {
        const gcd_clr_dependent *pair = &snapshot->dependents[i];
        gcd_node key = gcd_node_at(fill->objects, pair->key);
        if (key == GCD_NO_NODE)
            continue;
        if (i == 0 || pair[-1].key != pair->key)
            edge = fill->graph->first_edge[key];
        if (gcd_node_at(fill->objects, pair->value) != GCD_NO_NODE &&
            !ep_id_map_add(&fill->graph->weak_table_edges, edge++, 0))
            return false;
    }
    return true;
}

/* The slot is in the last live object that starts before it. */
static void name_static_edge(const filling *fill, uint64_t slot, uint32_t field)
{
    const gcd_objects *objects = fill->objects;
    const gcd_graph *graph = fill->graph;
    const gcd_clr_span *span = slot % 8 ? NULL : gcd_span_at(objects, slot);
    if (!span)
        return;
    gcd_node array = node_of_word(objects->cells, gcd_word_number(span, slot)) - 1;
    gcd_node target = gcd_node_at(objects, gcd_word_at(span->bytes + (slot - span->start)));
    for (uint32_t edge = graph->first_edge[array]; edge < graph->first_edge[array + 1]; edge++) {
        if (graph->edge_targets[edge] == target && graph->edge_fields[edge] == GCD_FIELD_NONE) {
            graph->edge_fields[edge] = field;
            return;
        }
    }
}

static bool allocate(filling *fill, const gcd_naming *naming, bool may_overflow, ep_error *error)
{
    const gcd_memory_options *options = fill->objects->options;
    gcd_graph *graph = fill->graph;
    gcd_store *store = fill->objects->store;
    size_t nodes = naming->group_count + fill->objects->live_count;
    size_t edges = naming->edge_count + fill->objects->edge_count;
    if (edges >= UINT32_MAX)
        return ep_fail(error, EP_E_LIMIT, "the heap has more references and roots than a graph can hold");
    bool with_columns = options->addresses || options->fields;
    if (!gcd_graph_allocate_nodes(graph, (uint32_t)nodes, options->addresses) ||
        !gcd_graph_allocate_edges(graph, (uint32_t)edges, options->fields) ||
        (with_columns && !(fill->generations = gcd_add_byte_column(&graph->columns, GCD_COLUMN_GENERATION,
                                                                   (uint32_t)nodes))) ||
        (options->fields && !(fill->methods = gcd_add_text_column(&graph->columns, GCD_COLUMN_METHOD))))
        return ep_fail_memory(error, "the graph");
    if (!may_overflow)
        return true;
    ep_buffer *generations = &graph->columns.first->bytes; /* That column was added first. */
    bool ok = gcd_store_adopt(store, &generations->bytes, nodes, error) &&
              gcd_store_adopt(store, &graph->node_types, nodes * 4, error) &&
              gcd_store_adopt(store, &graph->node_sizes, nodes * 4, error) &&
              gcd_store_adopt(store, &graph->first_edge, (nodes + 1) * 4, error) &&
              gcd_store_adopt(store, &graph->edge_targets, edges * 4, error) &&
              gcd_store_adopt(store, &graph->edge_fields, edges * 4, error) &&
              gcd_store_adopt(store, &graph->addresses, nodes * 8, error);
    fill->generations = generations->bytes;
    return ok;
}

static bool fill_graph(filling *fill, gcd_naming *naming, ep_error *error)
{
    gcd_pipeline chunks = {.job_count = fill->objects->chunk_count,
                           .threads = fill->objects->options->threads,
                           .context = fill,
                           .scratch_size = sizeof(chunk),
                           .prepare = fill_chunk,
                           .commit = commit_chunk,
                           .release = release_chunk};
    number_objects(fill->objects, naming);
    fill_groups(fill, naming);
    if (!gcd_pipeline_run(&chunks, error))
        return false;
    for (size_t i = 0; i < naming->static_fields.capacity; i++)
        if (naming->static_fields.slots[i].used)
            name_static_edge(fill, naming->static_fields.slots[i].key,
                             (uint32_t)naming->static_fields.slots[i].value);
    if (fill->methods)
        gcd_text_column_sort(fill->methods);
    gcd_type_table_move(&naming->types.table, fill->graph);
    fill->graph->is_64_bit = true;
    return (mark_weak_edges(fill) && gcd_type_table_move_to_fields(&naming->fields, fill->graph)) ||
           ep_fail_memory(error, "the graph");
}

bool gcd_objects_to_heap(gcd_objects *objects, bool may_overflow, gcd_heap *heap, ep_error *error)
{
    gcd_naming naming = {0};
    filling fill = {.objects = objects, .graph = &heap->graph};
    bool ok = gcd_name_shapes(&naming, objects, error) && gcd_name_roots(&naming, objects, error) &&
              allocate(&fill, &naming, may_overflow, error) &&
              gcd_record_kept(objects, &objects->snapshot->handles, &heap->graph.columns, error) &&
              fill_graph(&fill, &naming, error) &&
              (!objects->options->fields || gcd_record_states(objects, &heap->graph, error)) &&
              gcd_clr_check(objects->clr, error);
    if (ok) {
        gcd_objects_facts(objects, fill.live_bytes, &heap->facts);
        heap->facts.verdict.unnamed_types = naming.unnamed_types;
    }
    gcd_naming_free(&naming);
    return ok;
}
