/* Decodes a file's node records into a graph's arrays, and adds the extension's bulk data: true sizes,
 * variant types, weak-table edges, field names and columns. */
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#include "eventpipe/base/codec.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/heap/large_array.h"
#include "gcdump/heap/limits.h"
#include "gcdump/heap/parts.h"
#include "gcdump/sources/gcdump_file/bands.h"
#include "gcdump/sources/gcdump_file/extension.h"
#include "gcdump/sources/gcdump_file/loading.h"

/* A record's head is read before it is checked against the blob's end. */
#define BLOB_PADDING (3 * GCD_CINT_MAX_SIZE + GCD_CINT_SLACK)
#define PREFETCH_DISTANCE 48U
#define NODES_PER_JOB 8192U
#define MOST_NEARBY_BYTES (1U << 20)

static ep_cursor cursor_of(const ep_buffer *part)
{
    return ep_cursor_over(part->bytes, part->size, 0);
}

/* Some nodes, by their distance from the first. */
typedef struct node_run {
    gcd_node first;
    uint32_t count;
    uint32_t *types, *sizes, *first_edge;
} node_run;

typedef struct decoding {
    gcd_loading *loading;
    /* A job reads the stretch of the blob in which its records lie. Where they are scattered, all share the
     * whole. */
    _Atomic uint64_t bytes_read;
    pthread_mutex_t whole_lock;
    uint8_t *_Atomic whole;

    /* Of the jobs that have been committed. */
    uint32_t edge_count;
    uint32_t last_offset; /* Of a record with edges. */
    /* What is yet to be applied to the nodes. */
    ep_cursor variants, weak_edges;
    gcd_native native;
    size_t next_owner;
} decoding;

typedef struct workspace {
    uint32_t offsets[NODES_PER_JOB];
    uint32_t types[NODES_PER_JOB], sizes[NODES_PER_JOB], first_edge[NODES_PER_JOB + 1];
    ep_buffer stretch;
    gcd_node *targets;
    size_t capacity;
} workspace;

/* The extension's facts about single nodes. */

static gcd_load_outcome load_large_sizes(const gcd_extras *extras, gcd_graph *graph)
{
    uint64_t total = 0;
    for (ep_cursor in = cursor_of(&extras->large_sizes); ep_cursor_left(&in) > 0;) {
        uint64_t node = ep_cursor_varint(&in, "node");
        uint64_t size = ep_cursor_varint(&in, "size");
        if (!ep_cursor_ok(&in) || node >= graph->node_count ||
            graph->node_sizes[node] != GCD_MAX_RECORD_SIZE || size <= GCD_MAX_RECORD_SIZE ||
            size > GCD_MAX_HEAP_BYTES - total)
            return GCD_DAMAGED;
        total += size;
        if (!gcd_graph_set_size(graph, (gcd_node)node, size))
            return GCD_NO_MEMORY;
    }
    return GCD_LOADED;
}

/* Takes the next pair if its node is in the run, and gives that as an index. */
static bool take_pair(ep_cursor *in, const node_run *run, uint32_t *index, uint64_t *value)
{
    ep_cursor ahead = *in;
    uint64_t distance = ep_cursor_varint(&ahead, "node") - run->first;
    *index = (uint32_t)distance;
    *value = ep_cursor_varint(&ahead, "value");
    if (!ep_cursor_ok(&ahead) || distance >= run->count)
        return false;
    *in = ahead;
    return true;
}

/* The sums by type stay with the file's type, so a variant must count as that does. */
static gcd_load_outcome load_variants(decoding *pass, const node_run *run)
{
    const gcd_loading *loading = pass->loading;
    const gcd_type *types = loading->names.table.types;
    uint64_t record;
    for (uint32_t i; take_pair(&pass->variants, run, &i, &record);) {
        if (record >= loading->stated_count)
            return GCD_DAMAGED;
        const gcd_stated_type *variant = &loading->stated_types[record];
        uint32_t shared = loading->file_types[variant->file_type].type;
        if (run->types[i] != shared || types[variant->type].kind != types[shared].kind ||
            (types[shared].kind != GCD_TYPE_OBJECT && run->sizes[i]))
            return GCD_DAMAGED;
        run->types[i] = variant->type;
    }
    return GCD_LOADED;
}

static gcd_load_outcome load_weak_edges(decoding *pass, const node_run *run)
{
    uint64_t position;
    for (uint32_t i; take_pair(&pass->weak_edges, run, &i, &position);) {
        if (position >= run->first_edge[i + 1] - run->first_edge[i])
            return GCD_DAMAGED;
        if (!pass->loading->is_survey &&
            !ep_id_map_add(&pass->loading->graph->weak_table_edges, run->first_edge[i] + position, 0))
            return GCD_NO_MEMORY;
    }
    return GCD_LOADED;
}

static gcd_load_outcome load_pairs(decoding *pass, const node_run *run)
{
    gcd_load_outcome result = load_variants(pass, run);
    return result == GCD_LOADED ? load_weak_edges(pass, run) : result;
}

/* The records. */

static bool fail_record(const gcd_layout *layout, uint64_t offset, const char *field, ep_error *error)
{
    ep_cursor place = {.origin =
                           offset < layout->blob_size ? layout->blob_start + offset : layout->offsets_start,
                       .failed_field = field};
    return ep_cursor_check(&place, "the dump", error);
}

/* Each edge takes a byte of the blob at least, so there is room for all of them unless records overlap,
 * which would let a small file make a huge graph. */
static bool has_room(const gcd_layout *layout, uint32_t edges_so_far, uint32_t count)
{
    return count <= layout->blob_size - edges_so_far;
}

static node_run run_of_job(const decoding *pass, workspace *space, size_t job)
{
    const gcd_graph *graph = pass->loading->graph;
    gcd_node first = (gcd_node)(job * NODES_PER_JOB);
    uint32_t count = MIN(graph->node_count - first, NODES_PER_JOB);
    if (pass->loading->is_survey)
        return (node_run){first, count, space->types, space->sizes, space->first_edge};
    return (node_run){first, count, graph->node_types + first, graph->node_sizes + first,
                      graph->first_edge + first};
}

/* A part of the blob, which is followed by padding. */
typedef struct stretch {
    const uint8_t *bytes;
    uint32_t start, end;
} stretch;

static bool fetch_whole(decoding *pass, stretch *found, ep_error *error)
{
    const gcd_layout *layout = &pass->loading->layout;
    pthread_mutex_lock(&pass->whole_lock);
    if (!pass->whole) {
        uint8_t *blob = gcd_large_array((size_t)layout->blob_size + BLOB_PADDING, 1);
        if (blob ? gcd_layout_fetch(layout, layout->blob_start, blob, layout->blob_size, error)
                 : ep_fail_memory(error, "the graph"))
            pass->whole = blob;
        else
            free(blob);
    }
    *found = (stretch){pass->whole, 0, layout->blob_size};
    pthread_mutex_unlock(&pass->whole_lock);
    return found->bytes != NULL;
}

/* Where the record at that offset ends at the latest. */
static bool bound_record(const gcd_layout *layout, uint32_t offset, uint32_t *end, ep_error *error)
{
    uint8_t head[BLOB_PADDING] = {0};
    if (!gcd_layout_fetch(layout, layout->blob_start + offset, head,
                          MIN(sizeof head, layout->blob_size - offset), error))
        return false;
    int32_t tagged_type, number;
    const uint8_t *in = gcd_get_cint(head, &tagged_type);
    in = gcd_get_cint(tagged_type & 1 ? gcd_get_cint(in, &number) : in, &number);
    *end = (uint32_t)MIN(offset + (uint64_t)(in - head) + (uint64_t)(uint32_t)number * GCD_CINT_MAX_SIZE,
                         layout->blob_size);
    return true;
}

/* If they do, a long stretch is one of large arrays, and not of other jobs' records. */
static bool offsets_rise(const uint32_t *offsets, uint32_t count)
{
    uint32_t i = 1;
    while (i < count && offsets[i - 1] < offsets[i])
        i++;
    return i == count;
}

static bool fetch_records(decoding *pass, workspace *space, uint32_t count, stretch *found, ep_error *error)
{
    const gcd_layout *layout = &pass->loading->layout;
    uint32_t start = UINT32_MAX, last = 0, end;
    for (uint32_t i = count; i < NODES_PER_JOB; i++)
        space->offsets[i] = space->offsets[0];
    for (uint32_t i = 0; i < NODES_PER_JOB; i++) { /* Its fixed length lets the loop use vectors. */
        start = MIN(start, space->offsets[i]);
        last = MAX(last, space->offsets[i]);
    }
    if (last >= layout->blob_size)
        return fail_record(layout, last, "offset of a node", error);
    if (pass->whole || (last - start > MOST_NEARBY_BYTES && !offsets_rise(space->offsets, count)) ||
        pass->bytes_read > 2 * (uint64_t)layout->blob_size)
        return fetch_whole(pass, found, error);
    if (!bound_record(layout, last, &end, error))
        return false;
    pass->bytes_read += end - start;
    ep_buffer_rewind(&space->stretch, 0);
    uint8_t *bytes = ep_buffer_extend(&space->stretch, (size_t)end - start + BLOB_PADDING);
    if (!bytes)
        return ep_fail_memory(error, "the graph");
    memset(bytes + (end - start), 0, BLOB_PADDING);
    *found = (stretch){bytes, start, end};
    return gcd_layout_fetch(layout, layout->blob_start + start, bytes, end - start, error);
}

/* Leaves the file's own type in the run's types, and the count of edges in its first_edge. The arguments are
 * copies, which the stores cannot alias. */
EP_INLINE bool decode_records(const gcd_layout *layout, workspace *space, const node_run run,
                              const stretch records, bool keeps_edges, ep_error *error)
{
    const uint32_t type_count = layout->type_count, node_count = layout->node_count;
    const gcd_file_type *types = layout->types;
    const uint8_t *end = records.bytes + (records.end - records.start);
    uint32_t edge = 0;
    for (uint32_t i = 0; i < run.count; i++) {
        uint32_t offset = space->offsets[i];
        if (keeps_edges && i + PREFETCH_DISTANCE < run.count)
            __builtin_prefetch(records.bytes + (space->offsets[i + PREFETCH_DISTANCE] - records.start));

        int32_t tagged_type, size, count;
        const uint8_t *in = gcd_get_small_cint(records.bytes + (offset - records.start), &tagged_type);
        uint32_t file_type = (uint32_t)tagged_type / 2;
        if (file_type >= type_count)
            return fail_record(layout, offset, "type of a node", error);
        size = types[file_type].size;
        if (tagged_type & 1)
            in = gcd_get_small_cint(in, &size);
        in = gcd_get_small_cint(in, &count);
        if (in > end || !has_room(layout, edge, (uint32_t)count))
            return fail_record(layout, offset, "edge count of a node", error);
        uint32_t last = edge + (uint32_t)count;
        if (keeps_edges && last > space->capacity &&
            !ep_array_reserve(&space->targets, &space->capacity, last, sizeof *space->targets))
            return ep_fail_memory(error, "the graph");

        gcd_node node = run.first + i, *targets = space->targets;
        run.types[i] = file_type;
        run.sizes[i] = size < 0 ? 0 : (uint32_t)size;
        run.first_edge[i] = (uint32_t)count;
        for (; edge < last; edge++) {
            int32_t distance;
            in = gcd_get_small_cint(in, &distance);
            gcd_node target = node + (uint32_t)distance;
            if (in > end || target >= node_count)
                return fail_record(layout, offset, "edge of a node", error);
            if (keeps_edges)
                targets[edge] = target;
        }
    }
    return true;
}

static bool decode_job(void *context, void *scratch, size_t job, ep_error *error)
{
    decoding *pass = context;
    const gcd_layout *layout = &pass->loading->layout;
    workspace *space = scratch;
    const node_run run = run_of_job(pass, space, job);
    stretch records;
    if (!gcd_layout_fetch(layout, layout->offsets_start + (uint64_t)run.first * sizeof(uint32_t),
                          space->offsets, run.count * sizeof(uint32_t), error) ||
        !fetch_records(pass, space, run.count, &records, error))
        return false;
    uint64_t *addresses = pass->loading->graph->addresses;
    if (addresses && !gcd_layout_fetch(layout, layout->addresses_start + run.first * sizeof *addresses,
                                       addresses + run.first, run.count * sizeof *addresses, error))
        return false;
    return pass->loading->is_survey ? decode_records(layout, space, run, records, false, error)
                                    : decode_records(layout, space, run, records, true, error);
}

/* The pairs must come by rising node here, as they do where the records do. */
static bool survey_run(decoding *pass, const node_run *run, ep_error *error)
{
    run->first_edge[run->count] = pass->edge_count;
    if (load_pairs(pass, run) != GCD_LOADED)
        return ep_fail(error, EP_E_MALFORMED, "the extension does not fit the graph");
    for (; pass->next_owner < pass->native.owner_count; pass->next_owner++) {
        gcd_node owner = pass->native.owners[pass->next_owner].node;
        if (owner - run->first >= run->count)
            break;
        pass->loading->graph->node_types[owner] = run->types[owner - run->first];
    }
    return true;
}

/* Puts a job's edges after those of the jobs before it. */
static bool append_job(void *context, void *scratch, size_t job, ep_error *error)
{
    decoding *pass = context;
    const gcd_layout *layout = &pass->loading->layout;
    const gcd_graph *graph = pass->loading->graph;
    workspace *space = scratch;
    const node_run run = run_of_job(pass, space, job);
    for (uint32_t i = 0; graph->node_multipliers && i < run.count; i++)
        graph->node_multipliers[run.first + i] = layout->multipliers[run.types[i]];

    gcd_loaded_type *file_types = pass->loading->file_types;
    uint64_t edge = pass->edge_count;
    uint32_t last_offset = pass->last_offset;
    bool is_in_order = true;
    for (uint32_t i = 0; i < run.count; i++) {
        uint32_t count = run.first_edge[i], offset = space->offsets[i];
        gcd_loaded_type *type = &file_types[run.types[i]];
        type->nodes++;
        type->bytes += run.sizes[i];
        type->edges += count;
        run.types[i] = type->type;
        run.first_edge[i] = (uint32_t)edge;
        edge += count;
        is_in_order &= !count | (offset > last_offset);
        last_offset = count ? offset : last_offset;
    }
    uint32_t count = (uint32_t)(edge - pass->edge_count);
    if (!has_room(layout, pass->edge_count, count))
        return fail_record(layout, space->offsets[0], "edge count of a node", error);
    if (count > 0 && graph->edge_targets)
        memcpy(graph->edge_targets + pass->edge_count, space->targets, count * sizeof *space->targets);
    pass->edge_count += count;
    pass->last_offset = last_offset;
    pass->loading->are_records_in_order &= is_in_order;
    return !pass->loading->is_survey || survey_run(pass, &run, error);
}

static void release_workspace(void *scratch)
{
    workspace *space = scratch;
    ep_buffer_free(&space->stretch);
    free(space->targets);
}

static bool allocate_graph(decoding *pass, bool with_addresses)
{
    const gcd_layout *layout = &pass->loading->layout;
    gcd_graph *graph = pass->loading->graph;
    if (pass->loading->is_survey) {
        /* Only the pages that hold an owner's type cost memory. */
        return gcd_native_read(graph, &pass->native, NULL) &&
               (pass->native.owner_count == 0 ||
                (graph->node_types = calloc(graph->node_count, sizeof(uint32_t))));
    }
    if (layout->multipliers)
        graph->node_multipliers = gcd_large_array(layout->node_count, sizeof(float));
    return (graph->node_multipliers || !layout->multipliers) &&
           gcd_graph_allocate_nodes(graph, layout->node_count, with_addresses) &&
           gcd_graph_allocate_edges(graph, layout->blob_size, false);
}

static bool load_nodes(decoding *pass, const gcd_load_options *options, ep_error *error)
{
    gcd_graph *graph = pass->loading->graph;
    gcd_pipeline pipeline = {
        .job_count = ((size_t)graph->node_count + NODES_PER_JOB - 1) / NODES_PER_JOB,
        .threads = options->threads,
        .context = pass,
        .scratch_size = sizeof(workspace),
        .prepare = decode_job,
        .commit = append_job,
        .release = release_workspace,
    };
    pass->loading->are_records_in_order = true;
    bool ok = (allocate_graph(pass, options->addresses) || ep_fail_memory(error, "the graph")) &&
              gcd_pipeline_run(&pipeline, error);
    free(pass->whole);
    gcd_native_free(&pass->native);
    graph->edge_count = pass->edge_count;
    if (!ok || pass->loading->is_survey)
        return ok;

    graph->first_edge[graph->node_count] = graph->edge_count;
    graph->edge_targets = gcd_large_array_fit(graph->edge_targets, graph->edge_count, sizeof(gcd_node));
    return true;
}

/* The whole. */

static gcd_load_outcome load_field_names(const ep_buffer *names, gcd_graph *graph)
{
    size_t count = 0;
    for (size_t i = 0; i < names->size; i++)
        count += names->bytes[i] == '\0';
    bool damaged = count > GCD_MAX_TYPES || (names->size && names->bytes[names->size - 1] != '\0');
    if (!gcd_graph_set_field_names(graph, damaged ? &(ep_buffer){0} : names))
        return GCD_NO_MEMORY;
    return damaged ? GCD_DAMAGED : GCD_LOADED;
}

static gcd_load_outcome load_columns(const gcd_extras *extras, const gcd_load_options *options,
                                     gcd_graph *graph)
{
    ep_cursor in = cursor_of(&extras->columns);
    if (!gcd_unpack_columns(&in, (options->fields || options->addresses) && !options->facts_only, graph))
        return GCD_NO_MEMORY;
    return ep_cursor_ok(&in) ? GCD_LOADED : GCD_DAMAGED;
}

/* What can be added only once the nodes are there. */
static gcd_load_outcome finish_nodes(decoding *pass)
{
    const gcd_extras *extras = &pass->loading->layout.extras;
    gcd_graph *graph = pass->loading->graph;
    gcd_load_outcome result = load_large_sizes(extras, graph);
    if (result == GCD_LOADED && !pass->loading->is_survey)
        result = load_pairs(
            pass, &(node_run){0, graph->node_count, graph->node_types, graph->node_sizes, graph->first_edge});
    bool has_leftovers = ep_cursor_left(&pass->variants) > 0 || ep_cursor_left(&pass->weak_edges) > 0;
    return result == GCD_LOADED && has_leftovers ? GCD_DAMAGED : result;
}

bool gcd_load_graph(gcd_loading *loading, const gcd_load_options *options, ep_error *error)
{
    gcd_layout *layout = &loading->layout;
    gcd_graph *graph = loading->graph;
    *graph =
        (gcd_graph){.node_count = layout->node_count, .root = layout->root, .is_64_bit = layout->is_64_bit};
    decoding pass = {.loading = loading,
                     .whole_lock = PTHREAD_MUTEX_INITIALIZER,
                     .variants = cursor_of(&layout->extras.variant_nodes),
                     .weak_edges = cursor_of(&layout->extras.weak_edges)};
    gcd_field_loading edge_fields;
    gcd_field_loading_start(&edge_fields, layout, options);
    gcd_load_outcome columns = load_columns(&layout->extras, options, graph);
    gcd_load_outcome result = load_nodes(&pass, options, error)
                                  ? load_field_names(&layout->extras.field_names, graph)
                                  : GCD_UNREADABLE;
    if (result == GCD_LOADED)
        result = finish_nodes(&pass);
    gcd_load_outcome fields =
        gcd_field_loading_finish(&edge_fields, result == GCD_LOADED ? loading : NULL, error);
    if (result == GCD_LOADED)
        result = fields == GCD_LOADED ? columns : fields;
    if (result == GCD_DAMAGED) {
        gcd_columns_free(&graph->columns);
        ep_error_set(&layout->extension_fault, EP_E_MALFORMED, "does not fit the graph");
        ep_id_map_free(&graph->weak_table_edges);
        free(graph->edge_fields);
        graph->edge_fields = NULL;
    }
    return result == GCD_NO_MEMORY ? ep_fail_memory(error, "the dump's extension") : result != GCD_UNREADABLE;
}
