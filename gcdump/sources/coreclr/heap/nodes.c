/* Turns the marked objects into nodes and edges. Marking gave each chunk its first node and its first edge,
 * so the chunks are listed side by side, in batches that stay in the processor's cache. The batches either
 * fill a graph's arrays or are encoded for a file, which then takes no memory for each object. */
#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/base/pipeline.h"
#include "gcdump/sources/coreclr/heap/steps.h"
#include "gcdump/sources/coreclr/methods.h"
#include "gcdump/sources/gcdump_file/write_graph.h"

#define NODE_BATCH 512U
#define EDGE_BATCH 1024U
#define MOST_SHORT_EDGES 256U /* An object that may have more is listed in parts. */
/* The records of a job with more edges are written as they are made, and by one thread. */
#define MOST_KEPT_EDGES 65536U
#define FLUSH_SIZE ((size_t)256 << 10)
#define ADDRESS_BATCH 16384U

/* The census. */

/* Objects of which something is kept in a table, which only one thread may change. */
typedef struct deferred {
    gcd_seen object;
    gcd_node node;
} deferred;

typedef struct chunk_notes {
    gcd_clr_generation generation;
    uint64_t live_bytes;
    deferred *deferred;
    size_t count, capacity;
} chunk_notes;

static bool measure_batch(void *context, void *scratch, const gcd_seen_batch *batch)
{
    (void)context;
    chunk_notes *notes = scratch;
    if (!ep_array_reserve(&notes->deferred, &notes->capacity, notes->count + GCD_SEEN_BATCH,
                          sizeof(deferred)))
        return false;
    uint64_t total = 0;
    for (size_t i = 0; i < batch->live_count; i++) {
        const gcd_shape *shape = batch->live[i].shape;
        uint64_t size = gcd_object_size(shape, batch->live[i].bytes);
        total += size;
        if (size > GCD_LARGEST_UNBANDED || shape->is_delegate ||
            !atomic_load_explicit(&shape->is_noted, memory_order_relaxed))
            notes->deferred[notes->count++] = (deferred){batch->live[i], batch->first_node + (gcd_node)i};
    }
    notes->generation = batch->generation;
    notes->live_bytes += total;
    return true;
}

static bool name_delegate(const gcd_nodes *nodes, deferred found, uint64_t size)
{
    gcd_shapes *shapes = &nodes->objects->shapes;
    uint8_t start[GCD_CLR_DELEGATE_SIZE] = {0};
    memcpy(start, found.object.bytes, MIN(size, sizeof start));
    pthread_mutex_lock(&shapes->lock);
    const char *method = gcd_clr_delegate_method(shapes->clr, start);
    pthread_mutex_unlock(&shapes->lock);
    return !method || gcd_text_column_set(nodes->methods, found.node, method);
}

static bool commit_notes(void *context, void *scratch)
{
    gcd_nodes *nodes = context;
    chunk_notes *notes = scratch;
    for (const deferred *next = notes->deferred; next < notes->deferred + notes->count; next++) {
        gcd_shape *shape = next->object.shape;
        uint64_t size = gcd_object_size(shape, next->object.bytes);
        gcd_bands_note(&nodes->bands, shape->graph_type, size);
        if (size <= GCD_LARGEST_UNBANDED && !shape->is_noted)
            shape->is_noted = true;
        if ((size >= GCD_LARGE_SIZE && !ep_id_map_add(&nodes->graph->large_sizes, next->node, size)) ||
            (shape->is_delegate && !name_delegate(nodes, *next, size)))
            return false;
    }
    nodes->live_bytes[notes->generation] += notes->live_bytes;
    notes->live_bytes = notes->count = 0;
    return true;
}

static void release_notes(void *scratch)
{
    free(((chunk_notes *)scratch)->deferred);
}

bool gcd_nodes_begin(gcd_nodes *nodes, gcd_census_taker *taker, ep_error *error)
{
    *taker = (gcd_census_taker){.context = nodes,
                                .scratch_size = sizeof(chunk_notes),
                                .look = measure_batch,
                                .commit = commit_notes,
                                .release = release_notes};
    if (!gcd_bands_cover(&nodes->bands, nodes->graph->type_count, error))
        return false;
    for (size_t i = 0; i < nodes->naming->group_count; i++)
        gcd_bands_note(&nodes->bands, nodes->naming->group_types[i], 0);
    return !nodes->objects->options->fields ||
           (nodes->methods = gcd_add_text_column(&nodes->graph->columns, GCD_COLUMN_METHOD)) ||
           ep_fail_memory(error, "the graph");
}

void gcd_nodes_finish(const gcd_nodes *nodes)
{
    if (nodes->methods)
        gcd_text_column_sort(nodes->methods);
}

/* Listing. Job 0 is the made-up nodes, and each other job a chunk. */

typedef struct lister lister;

/* A batch is either whole nodes, or a part of one node's edges. Of the parts only the first has the node. */
struct lister {
    const gcd_nodes *nodes;
    bool (*take_batch)(lister *self);
    bool is_part, has_failed;
    gcd_node first_node;
    uint32_t node_count, edge_count;
    uint32_t edges_before; /* In the whole graph. */
    uint32_t types[NODE_BATCH], sizes[NODE_BATCH], first_edge[NODE_BATCH + 1];
    uint32_t fields[EDGE_BATCH];
    gcd_node targets[EDGE_BATCH];
    /* The edges wait here as their targets' words, so that the cache misses of a batch overlap. */
    uint64_t words[EDGE_BATCH];

    /* For a file. */
    gcd_records records;
    gcd_file_writer *writer; /* Set while it is this job's turn to write. */
    ep_error *error;
};

static void hand_over(lister *self)
{
    self->has_failed = self->has_failed || !self->take_batch(self);
    self->first_node += self->node_count;
    self->edges_before += self->edge_count;
    self->node_count = self->edge_count = 0;
}

static void end_batch(lister *self)
{
    const gcd_cell *cells = self->nodes->objects->cells;
    for (size_t i = 0, count = self->edge_count; i < count; i++)
        self->targets[i] = gcd_node_of_word(cells, self->words[i]);
    hand_over(self);
}

static uint32_t field_of_static(const lister *self, uint64_t slot)
{
    const uint64_t *field = ep_id_map_find(&self->nodes->naming->static_fields, slot);
    return field ? (uint32_t)*field : GCD_FIELD_NONE;
}

/* Returns the next edge. If it `only_counts`, nothing is listed. Unless marking met a dangling reference,
 * every target is a live object. */
static inline uint32_t put_edge(lister *self, bool only_counts, uint32_t edge, uint64_t address,
                                uint32_t field)
{
    const gcd_objects *objects = self->nodes->objects;
    if (objects->dangling_count && !gcd_live_object(objects, address))
        return edge;
    if (only_counts)
        return edge + 1;
    if (edge == EDGE_BATCH) {
        self->edge_count = edge;
        end_batch(self);
        edge = 0;
    }
    const gcd_clr_span *span = gcd_span_at(objects, address);
    self->words[edge] = span ? gcd_word_number(span, address) : 0;
    self->fields[edge] = field;
    __builtin_prefetch(&objects->cells[self->words[edge] / 64]);
    return edge + 1;
}

EP_INLINE uint32_t put_edges(lister *self, bool only_counts, uint32_t edge, gcd_seen object, uint64_t address)
{
    const gcd_shape *shape = object.shape;
    size_t dependent_count = 0;
    const gcd_clr_dependent *dependents =
        shape->has_keys ? gcd_dependents_of(self->nodes->objects, address, &dependent_count) : NULL;
    for (size_t i = 0; i < dependent_count; i++)
        edge = put_edge(self, only_counts, edge, dependents[i].value, GCD_FIELD_NONE);
    if (shape->allocator)
        edge = put_edge(self, only_counts, edge, shape->allocator, GCD_FIELD_NONE);
    bool may_hold_statics = !only_counts && shape->component_size && self->nodes->naming->static_fields.count;
    uint32_t slot_count = shape->slot_count, step = shape->component_size;
    for (uint64_t at = 0, left = gcd_object_repeats(shape, object.bytes); left; left--, at += step) {
        for (uint32_t slot = 0; slot < slot_count; slot++) {
            uint64_t offset = at + shape->offsets[slot], target = gcd_word_at(object.bytes + offset);
            if (!target)
                continue;
            uint32_t field = shape->fields ? shape->fields[slot] : GCD_FIELD_NONE;
            if (may_hold_statics && field == GCD_FIELD_NONE)
                field = field_of_static(self, address + offset);
            edge = put_edge(self, only_counts, edge, target, field);
        }
    }
    return edge;
}

static inline void put_node(lister *self, uint32_t type, uint64_t size, uint32_t end_of_edges)
{
    self->types[self->node_count] = type;
    self->sizes[self->node_count] = (uint32_t)MIN(size, GCD_LARGE_SIZE);
    self->first_edge[++self->node_count] = end_of_edges;
}

/* Any object. A record starts with its count of edges, so those are counted first. */
static void put_object(lister *self, gcd_seen object, uint64_t address)
{
    uint32_t count = put_edges(self, true, 0, object, address);
    if (count > MOST_SHORT_EDGES) {
        end_batch(self);
        self->is_part = true;
    }
    put_node(self, object.shape->graph_type, gcd_object_size(object.shape, object.bytes),
             self->edge_count + count);
    self->edge_count = put_edges(self, false, self->edge_count, object, address);
    if (self->is_part)
        end_batch(self);
    self->is_part = false;
}

/* An object whose edges are just its few references, none of which dangles. */
EP_INLINE void put_usual_object(lister *self, const gcd_objects *objects, gcd_seen object, uint32_t repeats)
{
    static const uint32_t no_fields[MOST_SHORT_EDGES];
    const gcd_shape *shape = object.shape;
    const gcd_cell *cells = objects->cells;
    const uint32_t *fields = shape->fields ? shape->fields : no_fields, *offsets = shape->offsets;
    size_t edge = self->edge_count, slot_count = shape->slot_count, step = shape->component_size;
    for (const uint8_t *bytes = object.bytes; repeats; repeats--, bytes += step) {
        for (size_t slot = 0; slot < slot_count; slot++) {
            uint64_t target = gcd_word_at(bytes + offsets[slot]);
            const gcd_clr_span *span = target ? gcd_span_at(objects, target) : NULL;
            if (!span)
                continue;
            uint64_t word = gcd_word_number(span, target);
            __builtin_prefetch(&cells[word / 64]);
            self->words[edge] = word;
            self->fields[edge++] = fields[slot];
        }
    }
    put_node(self, shape->graph_type, gcd_object_size(shape, object.bytes), (uint32_t)edge);
    self->edge_count = (uint32_t)edge;
}

static void list_chunk(lister *self, size_t chunk)
{
    gcd_objects *objects = self->nodes->objects;
    const gcd_clr_span span = *gcd_span_of_chunk(objects, chunk);
    bool are_all_rare = objects->dangling_count > 0,
         are_arrays_rare = self->nodes->naming->static_fields.count > 0;
    self->first_node = (gcd_node)(self->nodes->naming->group_count + objects->chunks[chunk].first_object);
    self->edges_before = (uint32_t)(self->nodes->naming->edge_count + objects->chunks[chunk].first_edge);
    for (size_t cell = chunk * GCD_CHUNK_CELLS; cell < (chunk + 1) * GCD_CHUNK_CELLS; cell++) {
        for (uint64_t marks = objects->cells[cell].marks; marks; marks &= marks - 1) {
            uint64_t offset = gcd_word_offset(&span, gcd_first_word_of(cell, marks));
            __builtin_prefetch(span.bytes + offset + 2048);
            gcd_shape *shape = gcd_shape_of(&objects->shapes, span.bytes + offset);
            gcd_seen object = {span.bytes + offset, shape};
            uint32_t repeats = gcd_object_repeats(shape, object.bytes);
            if (self->node_count == NODE_BATCH || self->edge_count + MOST_SHORT_EDGES >= EDGE_BATCH)
                end_batch(self);
            if (are_all_rare || shape->allocator ||
                (shape->has_keys && ep_id_map_find(&objects->first_dependents, span.start + offset)) ||
                (are_arrays_rare && shape->component_size) ||
                (uint64_t)repeats * shape->slot_count > MOST_SHORT_EDGES)
                put_object(self, object, span.start + offset);
            else
                put_usual_object(self, objects, object, repeats);
        }
    }
    end_batch(self);
}

static void list_groups(lister *self)
{
    const gcd_naming *naming = self->nodes->naming;
    self->first_node = self->edges_before = 0;
    self->is_part = true;
    for (size_t group = 0, edge = 0, end = 0; group < naming->group_count; group++) {
        while (end < naming->edge_count && naming->edges[end].from == group)
            end++;
        put_node(self, naming->group_types[group], 0, (uint32_t)(end - edge));
        for (; edge < end; edge++) {
            const gcd_root_edge *root = &naming->edges[edge];
            if (self->edge_count == EDGE_BATCH)
                hand_over(self);
            self->fields[self->edge_count] = GCD_FIELD_NONE;
            self->targets[self->edge_count++] =
                root->address ? gcd_node_at(self->nodes->objects, root->address) : root->to;
        }
        hand_over(self);
    }
    self->is_part = false;
}

static bool list_job(lister *self, size_t job, ep_error *error)
{
    self->error = error;
    if (job == 0)
        list_groups(self);
    else
        list_chunk(self, job - 1);
    return !self->has_failed && gcd_memory_may_go_on(self->nodes->objects->options, error);
}

/* Returns how many it wrote. */
static size_t list_addresses(const gcd_objects *objects, size_t chunk, uint64_t *addresses)
{
    const gcd_clr_span span = *gcd_span_of_chunk(objects, chunk);
    size_t count = 0;
    for (size_t cell = chunk * GCD_CHUNK_CELLS; cell < (chunk + 1) * GCD_CHUNK_CELLS; cell++)
        for (uint64_t marks = objects->cells[cell].marks; marks; marks &= marks - 1)
            addresses[count++] = span.start + gcd_word_offset(&span, gcd_first_word_of(cell, marks));
    return count;
}

/* A key's first edges lead to its values. The keys come by rising node. */
static bool list_weak_edges(const gcd_objects *objects, bool (*take)(void *, gcd_node key, uint32_t position),
                            void *context)
{
    const gcd_clr_snapshot *snapshot = objects->snapshot;
    uint32_t position = 0;
    for (size_t i = 0; i < snapshot->dependent_count; i++) {
        const gcd_clr_dependent *pair = &snapshot->dependents[i];
        gcd_node key = gcd_node_at(objects, pair->key);
        position = i > 0 && pair[-1].key == pair->key ? position : 0;
        if (key != GCD_NO_NODE && gcd_live_object(objects, pair->value) && !take(context, key, position++))
            return false;
    }
    return true;
}

/* The value in the column of generations of a chunk's objects. */
static uint8_t generation_of(const gcd_objects *objects, size_t chunk)
{
    return (uint8_t)(objects->snapshot->gc.regions[objects->chunks[chunk].region].generation + 1);
}

/* Into a graph. */

static bool fill_batch(lister *self)
{
    const gcd_graph *graph = self->nodes->graph;
    memcpy(graph->node_types + self->first_node, self->types, self->node_count * sizeof *self->types);
    memcpy(graph->node_sizes + self->first_node, self->sizes, self->node_count * sizeof *self->sizes);
    for (uint32_t i = 0; i < self->node_count; i++)
        graph->first_edge[self->first_node + i] = self->edges_before + self->first_edge[i];
    memcpy(graph->edge_targets + self->edges_before, self->targets, self->edge_count * sizeof *self->targets);
    if (graph->edge_fields)
        memcpy(graph->edge_fields + self->edges_before, self->fields,
               self->edge_count * sizeof *self->fields);
    return true;
}

typedef struct filling {
    const gcd_nodes *nodes;
    uint8_t *generations; /* Or NULL. */
} filling;

static bool fill_job(void *context, void *scratch, size_t job, ep_error *error)
{
    const filling *fill = context;
    const gcd_objects *objects = fill->nodes->objects;
    lister *self = scratch;
    self->nodes = fill->nodes;
    self->take_batch = fill_batch;
    if (job > 0) {
        const gcd_chunk *chunk = &objects->chunks[job - 1];
        size_t first = fill->nodes->naming->group_count + chunk->first_object;
        if (fill->generations)
            memset(fill->generations + first, generation_of(objects, job - 1),
                   chunk[1].first_object - chunk->first_object);
        if (fill->nodes->graph->addresses)
            list_addresses(objects, job - 1, fill->nodes->graph->addresses + first);
    }
    return list_job(self, job, error);
}

static bool add_weak_edge(void *graph, gcd_node key, uint32_t position)
{
    gcd_graph *own = graph;
    return ep_id_map_add(&own->weak_table_edges, own->first_edge[key] + position, 0) != NULL;
}

bool gcd_nodes_to_graph(const gcd_nodes *nodes, ep_error *error)
{
    const gcd_memory_options *options = nodes->objects->options;
    gcd_graph *graph = nodes->graph;
    filling fill = {.nodes = nodes};
    if (!gcd_graph_allocate_nodes(graph, graph->node_count, options->addresses) ||
        !gcd_graph_allocate_edges(graph, graph->edge_count, options->fields) ||
        ((options->addresses || options->fields) &&
         !(fill.generations =
               gcd_add_byte_column(&graph->columns, GCD_COLUMN_GENERATION, graph->node_count))))
        return ep_fail_memory(error, "the graph");
    graph->first_edge[graph->node_count] = graph->edge_count;
    gcd_pipeline jobs = {.job_count = 1 + nodes->objects->chunk_count,
                         .threads = options->threads,
                         .context = &fill,
                         .scratch_size = sizeof(lister),
                         .prepare = fill_job};
    return gcd_pipeline_run(&jobs, error) &&
           (list_weak_edges(nodes->objects, add_weak_edge, graph) || ep_fail_memory(error, "the graph"));
}

/* Into a file. */

static bool encode_part(lister *self)
{
    const gcd_nodes *nodes = self->nodes;
    gcd_node node = self->first_node + self->node_count - 1;
    gcd_record_encoder encoder;
    if (!gcd_encoder_open(&encoder, &self->records, &nodes->bands, 1, self->edge_count, self->error))
        return false;
    if (self->node_count)
        gcd_encode_node(&encoder, node, self->types[0],
                        gcd_true_size(self->sizes[0], &nodes->graph->large_sizes, node), self->first_edge[1]);
    gcd_encode_edges(&encoder, node, self->targets, self->edge_count);
    gcd_encoder_close(&encoder);
    gcd_records_fields(&self->records, self->fields, self->edge_count);
    return true;
}

static bool encode_batch(lister *self)
{
    gcd_graph_slice slice = {.first_node = self->first_node,
                             .node_count = self->node_count,
                             .types = self->types,
                             .sizes = self->sizes,
                             .large_sizes = &self->nodes->graph->large_sizes,
                             .first_edge = self->first_edge,
                             .targets = self->targets,
                             .fields = self->fields};
    return (self->is_part ? encode_part(self)
                          : gcd_encode_slice(&self->records, &self->nodes->bands, &slice, self->error)) &&
           (!self->writer || self->records.blob.size < FLUSH_SIZE ||
            gcd_file_put_records(self->writer, &self->records, self->error));
}

typedef struct writing {
    const gcd_nodes *nodes;
    gcd_file_writer *writer;
} writing;

static bool is_too_long_to_keep(const gcd_nodes *nodes, size_t job)
{
    const gcd_chunk *chunks = nodes->objects->chunks;
    return (job ? chunks[job].first_edge - chunks[job - 1].first_edge : nodes->naming->edge_count) >
           MOST_KEPT_EDGES;
}

static bool mark_weak_edge(void *records, gcd_node key, uint32_t position)
{
    gcd_records_mark_weak(records, key, position);
    return true;
}

static bool encode_job(void *context, void *scratch, size_t job, ep_error *error)
{
    const writing *to = context;
    lister *self = scratch;
    self->nodes = to->nodes;
    self->take_batch = encode_batch;
    self->writer = NULL;
    if (job == 0)
        list_weak_edges(to->nodes->objects, mark_weak_edge, &self->records);
    return is_too_long_to_keep(to->nodes, job) || list_job(self, job, error);
}

/* A region that has been written makes room for what the writer keeps. */
static bool write_job(void *context, void *scratch, size_t job, ep_error *error)
{
    const writing *to = context;
    const gcd_objects *objects = to->nodes->objects;
    lister *self = scratch;
    self->writer = to->writer;
    if (is_too_long_to_keep(to->nodes, job) && !list_job(self, job, error))
        return false;
    const gcd_clr_span *span = job ? gcd_span_of_chunk(objects, job - 1) : NULL;
    if (span && job < objects->chunk_count && gcd_span_of_chunk(objects, job) != span)
        gcd_store_discard(objects->store, span->bytes, span->size);
    return gcd_file_put_records(to->writer, &self->records, error);
}

static void release_lister(void *scratch)
{
    gcd_records_free(&((lister *)scratch)->records);
}

/* What a vault could not read back would pass for empty objects, so it is asked before the file is whole. */
static bool write_records(void *context, gcd_file_writer *writer, ep_error *error)
{
    const gcd_nodes *nodes = context;
    gcd_pipeline jobs = {.job_count = 1 + nodes->objects->chunk_count,
                         .threads = nodes->objects->options->threads,
                         .context = &(writing){nodes, writer},
                         .scratch_size = sizeof(lister),
                         .prepare = encode_job,
                         .commit = write_job,
                         .release = release_lister};
    return gcd_pipeline_run(&jobs, error) && gcd_store_check(nodes->objects->store, error);
}

static bool write_addresses(void *context, gcd_file_writer *writer, ep_error *error)
{
    const gcd_nodes *nodes = context;
    const gcd_objects *objects = nodes->objects;
    uint64_t *addresses = malloc((ADDRESS_BATCH + GCD_CHUNK_CELLS * 64) * sizeof *addresses);
    bool ok = (addresses || ep_fail_memory(error, "the addresses")) &&
              gcd_file_put_addresses(writer, NULL, nodes->naming->group_count, error);
    for (size_t chunk = 0, count = 0; ok && chunk < objects->chunk_count; chunk++) {
        count += list_addresses(objects, chunk, addresses + count);
        if (count < ADDRESS_BATCH && chunk + 1 < objects->chunk_count)
            continue;
        ok = gcd_file_put_addresses(writer, addresses, count, error) &&
             gcd_memory_may_go_on(objects->options, error);
        count = 0;
    }
    free(addresses);
    return ok;
}

static bool add_generations(const gcd_nodes *nodes)
{
    const gcd_objects *objects = nodes->objects;
    gcd_columns *columns = &nodes->graph->columns;
    bool ok = gcd_add_run(columns, GCD_COLUMN_GENERATION, (uint32_t)nodes->naming->group_count, 0);
    for (size_t first = 0, end = 1; ok && end <= objects->chunk_count; end++) {
        if (end < objects->chunk_count && generation_of(objects, end) == generation_of(objects, first))
            continue;
        ok = gcd_add_run(columns, GCD_COLUMN_GENERATION,
                         (uint32_t)(objects->chunks[end].first_object - objects->chunks[first].first_object),
                         generation_of(objects, first));
        first = end;
    }
    return ok;
}

bool gcd_nodes_to_file(gcd_nodes *nodes, const gcd_heap *heap, const char *output,
                       const gcd_convert_options *options, gcd_conversion *result, ep_error *error)
{
    gcd_file_content records = {.total_size = nodes->objects->live.bytes,
                                .order = GCD_RECORDS_STREAMED,
                                .bands = &nodes->bands,
                                .context = nodes,
                                .write_records = write_records,
                                .write_addresses = write_addresses};
    return (add_generations(nodes) || ep_fail_memory(error, "the generations")) &&
           gcd_write_heap_from(heap, records, true, output, options, result, error);
}
