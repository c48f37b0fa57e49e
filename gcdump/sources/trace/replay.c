/* The passes over a dump's node and edge records. */
#include "gcdump/sources/trace/replay.h"

#include <stdalign.h>
#include <stdlib.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/search.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/base/units.h"
#include "gcdump/heap/large_array.h"

/* Node and edge records, read from the trace into an array for each field. */

static bool read_records(const gcd_assembly *assembly, const gcd_record_list *list, size_t run,
                         uint64_t first, size_t count, gcd_run_bytes *room, ep_error *error)
{
    uint64_t offset = list->runs[run].offset + (first - list->runs[run].first) * list->record_size;
    size_t size = count * list->record_size;
    ssize_t read = ep_pread_whole(assembly->catalog.file.fd, room->bytes, size, offset);
    if (read < 0)
        return ep_fail_errno(error, "cannot read the trace");
    return (size_t)read == size || ep_fail(error, EP_E_MALFORMED, "the trace shrank while it was being read");
}

/* The decoders are inlined for each pointer size, with a cursor for each record, so that every bounds
 * check folds away. */
EP_INLINE void decode_nodes(const uint8_t *bytes, size_t count, uint8_t pointer_size,
                            gcd_node_columns *columns)
{
    size_t size = ep_node_record_size(pointer_size), first = columns->count;
    for (size_t i = 0; i < count; i++) {
        ep_codec codec = ep_decoder(ep_cursor_over(bytes + i * size, size, 0), pointer_size, 0);
        ep_node_record record = {0};
        ep_code_node_record(&codec, &record);
        columns->addresses[first + i] = record.address;
        columns->sizes[first + i] = record.size;
        columns->type_ids[first + i] = record.type_id;
        columns->edge_counts[first + i] = record.edge_count;
    }
}

EP_INLINE void decode_edges(gcd_run_bytes *room, size_t count, uint8_t pointer_size, uint32_t *fields)
{
    size_t size = ep_edge_record_size(pointer_size);
    for (size_t i = 0; i < count; i++) {
        ep_codec codec = ep_decoder(ep_cursor_over(room->bytes + i * size, size, 0), pointer_size, 0);
        ep_edge_record record = {0};
        ep_code_edge_record(&codec, &record);
        room->addresses[i] = record.target;
        fields[i] = record.field_id;
    }
}

bool gcd_read_node_columns(const gcd_assembly *assembly, size_t first, size_t end, gcd_run_bytes *room,
                           gcd_node_columns *columns, ep_error *error)
{
    const gcd_run *runs = assembly->nodes.runs;
    columns->count = 0;
    for (size_t run = first; run < end; run++) {
        size_t count = (size_t)(runs[run + 1].first - runs[run].first);
        if (!read_records(assembly, &assembly->nodes, run, runs[run].first, count, room, error))
            return false;
        if (assembly->catalog.pointer_size == 8)
            decode_nodes(room->bytes, count, 8, columns);
        else
            decode_nodes(room->bytes, count, 4, columns);
        columns->count += count;
    }
    return true;
}

static size_t run_holding(const gcd_record_list *list, uint64_t record)
{
    size_t after = EP_FIRST_ABOVE(list->runs, list->run_count, first, record);
    return after ? after - 1 : 0;
}

bool gcd_read_edge_columns(const gcd_assembly *assembly, uint64_t first, uint64_t end, gcd_run_bytes *room,
                           gcd_edge_columns *columns, ep_error *error)
{
    const gcd_record_list *edges = &assembly->edges;
    columns->count = columns->dangling = 0;
    for (size_t run = run_holding(edges, first); first < end; run++) {
        size_t count =
            (size_t)((edges->runs[run + 1].first < end ? edges->runs[run + 1].first : end) - first);
        if (!read_records(assembly, edges, run, first, count, room, error))
            return false;
        if (assembly->catalog.pointer_size == 8)
            decode_edges(room, count, 8, columns->fields + columns->count);
        else
            decode_edges(room, count, 4, columns->fields + columns->count);
        if (columns->addresses)
            memcpy(columns->addresses + columns->count, room->addresses, count * sizeof *room->addresses);
        columns->dangling +=
            gcd_address_index_resolve(&assembly->addresses, room->addresses, count, assembly->first_object,
                                      columns->targets + columns->count);
        columns->count += count;
        first += count;
    }
    return true;
}

/* The second pass over a dump, and the names that it gives to references. */

/* Gives a batch's references their fields: from the trace, from the statics that are no roots, and from the
 * namer. */

static const gcd_namer *batch_namer(const gcd_assembly *assembly)
{
    const gcd_namer *namer = assembly->options.namer;
    return namer && namer->name_batch ? namer : NULL;
}

bool gcd_assembly_has_fields(const gcd_assembly *assembly)
{
    return assembly->field_names.count > 0 || batch_namer(assembly);
}

static bool take_types(void *context, void *scratch, const gcd_batch *batch, ep_error *error)
{
    (void)scratch, (void)error;
    uint32_t *node_types = context;
    for (size_t i = 0; i < batch->count; i++)
        node_types[batch->nodes[i]] = batch->types[i];
    return true;
}

bool gcd_begin_naming(gcd_assembly *assembly, ep_error *error)
{
    if (!batch_namer(assembly))
        return true;
    assembly->node_types = gcd_large_array(gcd_assembly_node_count(assembly), sizeof *assembly->node_types);
    gcd_replay replay = {.context = assembly->node_types, .take = take_types};
    return assembly->node_types ? gcd_replay_run(assembly, &replay, NULL, error)
                                : ep_fail_memory(error, "the names of fields");
}

/* One thread's working memory. */
typedef struct gcd_naming_space {
    gcd_batch_object objects[GCD_BATCH_NODES + 1];
    gcd_node nodes[GCD_BATCH_NODES + 1];
    uint32_t methods[GCD_BATCH_NODES + 1];
    size_t count;
    uint32_t fields[GCD_BATCH_EDGES];
    uint64_t targets[GCD_BATCH_EDGES];
} gcd_naming_space;

static void list_objects(const gcd_node_columns *columns, size_t first, const gcd_batch *batch,
                         gcd_naming_space *space)
{
    size_t count = 0, edge = batch->earlier_here;
    if (batch->earlier_here) {
        size_t at = first - 1;
        uint32_t total = (uint32_t)columns->edge_counts[at];
        space->nodes[count] = batch->earlier_node;
        space->objects[count++] =
            (gcd_batch_object){columns->addresses[at],      columns->type_ids[at], columns->sizes[at], total,
                               total - batch->earlier_left, batch->earlier_here};
    }
    for (size_t i = 0, at = first; i < batch->count; i++, at++) {
        uint32_t here = (uint32_t)gcd_batch_edges_here(batch, i, edge);
        space->nodes[count] = batch->nodes[i];
        space->objects[count++] = (gcd_batch_object){columns->addresses[at],
                                                     columns->type_ids[at],
                                                     columns->sizes[at],
                                                     (uint32_t)columns->edge_counts[at],
                                                     0,
                                                     here};
        edge += here;
    }
    space->count = count;
    memset(space->methods, 0, count * sizeof *space->methods);
}

static void ask_namer(const gcd_assembly *assembly, gcd_edge_columns *edges, gcd_naming_space *space)
{
    const gcd_namer *namer = assembly->options.namer;
    gcd_naming_batch batch = {.objects = space->objects,
                              .object_count = space->count,
                              .targets = space->targets,
                              .fields = space->fields,
                              .methods = space->methods,
                              .target_nodes = edges->targets,
                              .node_types = assembly->node_types,
                              .types = assembly->types.table.types};
    memset(space->fields, 0, edges->count * sizeof *space->fields);
    namer->name_batch(namer->context, &batch);
    uint32_t before_first = GCD_FIRST_NAMED_FIELD + assembly->field_names.count - 1;
    for (size_t i = 0, count = edges->count; i < count; i++)
        edges->fields[i] = space->fields[i] ? before_first + space->fields[i] : edges->fields[i];
}

static void name_statics(const gcd_assembly *assembly, gcd_edge_columns *edges, const gcd_naming_space *space)
{
    for (size_t i = 0, edge = 0; i < space->count; edge += space->objects[i++].edges_here) {
        const gcd_batch_object *object = &space->objects[i];
        const uint64_t *array = object->type_id == assembly->statics.array_type_id
                                    ? ep_id_map_find(&assembly->statics.arrays_by_address, object->address)
                                    : NULL;
        for (size_t at = edge; array && at < edge + object->edges_here; at++) {
            const uint64_t *field = ep_id_map_find(
                &assembly->static_fields, *array << 32 | (edges->targets[at] - assembly->first_object + 1));
            if (field)
                edges->fields[at] = (uint32_t)*field;
        }
    }
}

/* Thread-safe. The batch's first object is `first` among the columns. */
static void name_edges(const gcd_assembly *assembly, const gcd_node_columns *columns, size_t first,
                       const gcd_batch *batch, gcd_edge_columns *edges, gcd_naming_space *space)
{
    const uint32_t *fields_by_id = assembly->fields_by_id;
    for (size_t i = 0, count = edges->count, limit = assembly->field_id_limit; i < count; i++) {
        uint32_t id = edges->fields[i] & EP_EDGE_FIELD_MASK;
        edges->fields[i] = id < limit ? fields_by_id[id] : GCD_FIELD_NONE;
    }
    if (assembly->node_types || assembly->static_fields.count)
        list_objects(columns, first, batch, space);
    if (assembly->node_types)
        ask_namer(assembly, edges, space);
    if (assembly->static_fields.count)
        name_statics(assembly, edges, space);
}

/* Until the end, an entry holds the namer's index in place of an offset. */
/* Keeps the batch's delegates. One thread at a time. False when out of memory. */
static bool keep_methods(gcd_assembly *assembly, const gcd_naming_space *space)
{
    gcd_text_column *found = &assembly->delegates;
    for (size_t i = 0; i < space->count; i++) {
        if (!space->methods[i])
            continue;
        if (!ep_array_reserve(&found->entries, &found->capacity, found->count + 1, sizeof *found->entries))
            return false;
        found->entries[found->count++] = (gcd_text_entry){space->nodes[i], space->methods[i] - 1};
    }
    return true;
}

static bool name_methods(gcd_assembly *assembly, const gcd_namer *namer)
{
    const gcd_text_column *found = &assembly->delegates;
    gcd_text_column *methods = gcd_add_text_column(&assembly->columns, GCD_COLUMN_METHOD);
    for (size_t i = 0; methods && i < found->count; i++) {
        const char *name = namer->method_name(namer->context, found->entries[i].offset);
        if (name && !gcd_text_column_set(methods, found->entries[i].node, name))
            return false;
    }
    if (methods)
        gcd_text_column_sort(methods);
    return methods != NULL;
}

bool gcd_end_naming(gcd_assembly *assembly, ep_buffer *field_names, ep_error *error)
{
    const gcd_namer *namer = batch_namer(assembly);
    for (uint32_t i = 0; i < assembly->field_names.count; i++)
        ep_buffer_put(field_names, assembly->field_names.types[i].name,
                      strlen(assembly->field_names.types[i].name) + 1);
    const char *name;
    for (uint32_t i = 0; namer && namer->field_name && (name = namer->field_name(namer->context, i)); i++) {
        ep_buffer_utf8(field_names, ep_text_of(name));
        ep_buffer_u8(field_names, 0);
    }
    bool ok = !field_names->failed &&
              (!namer || !namer->method_name || !assembly->delegates.count || name_methods(assembly, namer));
    free(assembly->node_types);
    assembly->node_types = NULL;
    gcd_text_column_free(&assembly->delegates);
    return ok || ep_fail_memory(error, "the names of fields");
}

/* The second pass over a dump: its objects with their edges, as nodes, in the order reported. */

/* Some runs of nodes with all their edges, or one run with a part of its edges. */
typedef struct job {
    size_t first_run, end_run;
    uint64_t first_edge, end_edge;
    bool is_last_part;
} job;

typedef struct pass {
    gcd_assembly *assembly;
    const gcd_replay *replay;
    job *jobs;
    size_t job_count, job_capacity;
    gcd_totals totals;
    uint64_t dangling;
    bool is_final;
} pass;

typedef struct workspace {
    gcd_run_bytes room;
    gcd_node_columns columns;
    gcd_node nodes[GCD_COLUMN_SIZE];
    uint32_t types[GCD_COLUMN_SIZE];
    gcd_edge_columns edges;
    gcd_batch batch;
    gcd_naming_space naming;
    uint64_t repeated_bytes;
    void (*release)(void *scratch);
    alignas(max_align_t) uint8_t scratch[];
} workspace;

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t first_edge_of(const gcd_assembly *assembly, size_t run)
{
    return least(assembly->nodes.runs[run].first_edge, assembly->usable_edges);
}

static bool plan_jobs(pass *replaying)
{
    const gcd_assembly *assembly = replaying->assembly;
    const gcd_run *runs = assembly->nodes.runs;
    for (size_t first = 0, end; first < assembly->nodes.run_count; first = end) {
        uint64_t edge = first_edge_of(assembly, first);
        for (end = first + 1; end < assembly->nodes.run_count; end++)
            if (runs[end + 1].first - runs[first].first > GCD_BATCH_NODES ||
                first_edge_of(assembly, end + 1) - edge > GCD_BATCH_EDGES)
                break;
        uint64_t last_edge = first_edge_of(assembly, end);
        do {
            if (!ep_array_reserve(&replaying->jobs, &replaying->job_capacity, replaying->job_count + 1,
                                  sizeof(job)))
                return false;
            uint64_t end_edge = least(edge + GCD_BATCH_EDGES, last_edge);
            replaying->jobs[replaying->job_count++] =
                (job){first, end, edge, end_edge, end_edge == last_edge};
            edge = end_edge;
        } while (edge < last_edge);
    }
    return true;
}

static bool find_types(const gcd_assembly *assembly, const uint64_t *ids, size_t count, uint32_t *types)
{
    for (size_t i = 0; i < count; i++) {
        types[i] = gcd_assembly_type(assembly, ids[i]);
        if (!types[i])
            return false;
    }
    return true;
}

/* Objects lose the edges that the dump lacks. False if fewer are claimed than the census found. */
static bool limit_edge_counts(gcd_node_columns *columns, uint64_t left)
{
    for (size_t i = 0; i < columns->count; i++) {
        if (__builtin_expect(columns->edge_counts[i] > left, 0))
            columns->edge_counts[i] = left;
        left -= columns->edge_counts[i];
    }
    return left == 0;
}

/* Finds the objects whose edges start within the job's part. Returns the first, and sets the batch's counts.
 */
static size_t choose_objects(const job *part, const gcd_node_columns *columns, uint64_t edge,
                             gcd_batch *batch)
{
    size_t first = 0, end = columns->count;
    while (edge < part->first_edge)
        edge += columns->edge_counts[first++];
    batch->edge_count = (size_t)(part->end_edge - part->first_edge);
    batch->earlier_left = (uint32_t)(edge - part->first_edge);
    batch->earlier_here = (uint32_t)least(batch->earlier_left, batch->edge_count);
    if (!part->is_last_part)
        for (end = first; edge < part->end_edge; end++)
            edge += columns->edge_counts[end];
    batch->count = end - first;
    return first;
}

/* Closes the gaps that objects at a repeated address leave, with their edges. */
static void drop_repeats(const gcd_address_index *index, uint32_t first_ordinal, size_t first,
                         workspace *space)
{
    gcd_batch *batch = &space->batch;
    size_t kept = first, edge = batch->earlier_here;
    if (batch->earlier_here && gcd_address_index_is_repeat(index, first_ordinal + (uint32_t)first - 1))
        batch->earlier_here = 0;
    size_t kept_edges = batch->earlier_here;
    for (size_t i = first; i < first + batch->count; i++) {
        size_t here = gcd_batch_edges_here(batch, i - first, edge);
        if (gcd_address_index_is_repeat(index, first_ordinal + (uint32_t)i)) {
            space->repeated_bytes += space->columns.sizes[i];
        } else {
            space->nodes[kept] = space->nodes[i];
            space->types[kept] = space->types[i];
            space->columns.sizes[kept] = space->columns.sizes[i];
            space->columns.edge_counts[kept++] = space->columns.edge_counts[i];
            memmove(space->edges.targets + kept_edges, space->edges.targets + edge, here * sizeof(gcd_node));
            memmove(space->edges.fields + kept_edges, space->edges.fields + edge, here * sizeof(uint32_t));
            kept_edges += here;
        }
        edge += here;
    }
    batch->count = kept - first;
    batch->edge_count = kept_edges;
}

static bool read_objects(const gcd_assembly *assembly, const job *part, workspace *space, size_t *first,
                         ep_error *error)
{
    gcd_node_columns *columns = &space->columns;
    uint64_t first_edge = first_edge_of(assembly, part->first_run);
    if (!gcd_read_node_columns(assembly, part->first_run, part->end_run, &space->room, columns, error))
        return false;
    if (!limit_edge_counts(columns, first_edge_of(assembly, part->end_run) - first_edge) ||
        !gcd_address_index_number(&assembly->addresses, columns->addresses, columns->count,
                                  assembly->first_object, space->nodes) ||
        !find_types(assembly, columns->type_ids, columns->count, space->types))
        return gcd_fail_changed(error);

    gcd_batch *batch = &space->batch;
    *first = choose_objects(part, columns, first_edge, batch);
    batch->nodes = space->nodes + *first;
    batch->types = space->types + *first;
    batch->sizes = columns->sizes + *first;
    batch->edge_counts = columns->edge_counts + *first;
    batch->targets = space->edges.targets;
    batch->fields = space->edges.fields;
    batch->earlier_node = *first ? space->nodes[*first - 1] : GCD_NO_NODE;
    return true;
}

static bool prepare(void *context, void *scratch, size_t number, ep_error *error)
{
    const pass *replaying = context;
    const gcd_assembly *assembly = replaying->assembly;
    const gcd_replay *replay = replaying->replay;
    const job *part = &replaying->jobs[number];
    workspace *space = scratch;
    space->release = replay->release;
    space->repeated_bytes = 0;
    space->edges.addresses = assembly->node_types ? space->naming.targets : NULL;

    size_t first;
    if (!read_objects(assembly, part, space, &first, error) ||
        (replay->with_targets && !gcd_read_edge_columns(assembly, part->first_edge, part->end_edge,
                                                        &space->room, &space->edges, error)))
        return false;
    if (replay->with_fields)
        name_edges(assembly, &space->columns, first, &space->batch, &space->edges, &space->naming);
    uint64_t first_ordinal = assembly->nodes.runs[part->first_run].first;
    if (replaying->is_final && assembly->generations)
        gcd_note_generations(assembly, first_ordinal + first, space->batch.nodes, space->batch.count);
    if (assembly->addresses.repeat_count)
        drop_repeats(&assembly->addresses, (uint32_t)first_ordinal, first, space);
    return replay->take(replay->context, space->scratch, &space->batch, error);
}

static bool commit(void *context, void *scratch, size_t number, ep_error *error)
{
    (void)number;
    pass *replaying = context;
    workspace *space = scratch;
    replaying->totals.objects += space->batch.count;
    replaying->totals.bytes -= space->repeated_bytes;
    replaying->totals.references += space->batch.edge_count;
    replaying->dangling += space->edges.dangling;
    const gcd_replay *replay = replaying->replay;
    if (!keep_methods(replaying->assembly, &space->naming))
        return ep_fail_memory(error, "the methods of delegates");
    return !replay->commit || replay->commit(replay->context, space->scratch, error);
}

static void release(void *scratch)
{
    workspace *space = scratch;
    if (space->release)
        space->release(space->scratch);
}

/* Completes the facts with what only a replay shows. */
static void assemble_last_facts(const gcd_assembly *assembly, const gcd_totals *totals, uint64_t dangling,
                                gcd_facts *facts)
{
    *facts = assembly->facts;
    facts->totals = *totals;
    dangling += facts->verdict.dangling_references;
    facts->verdict.dangling_references = dangling;
    if (dangling)
        gcd_verdict_fault(&facts->verdict, GCD_ADVICE_PRODUCER,
                          "%s references lead to objects that are missing", gcd_count_text(dangling).text);
}

bool gcd_replay_run(gcd_assembly *assembly, const gcd_replay *replay, gcd_facts *facts, ep_error *error)
{
    pass replaying = {
        .assembly = assembly,
        .replay = replay,
        .is_final = facts != NULL,
        .totals = {.bytes = assembly->facts.totals.bytes, .references = assembly->weak_edge_count}};
    bool ok = plan_jobs(&replaying) || ep_fail_memory(error, "the list of the trace's events");
    gcd_pipeline pipeline = {
        .job_count = replaying.job_count,
        .threads = assembly->options.threads,
        .context = &replaying,
        .scratch_size = sizeof(workspace) + replay->scratch_size,
        .prepare = prepare,
        .commit = commit,
        .release = release,
    };
    ok = ok && gcd_pipeline_run(&pipeline, error) &&
         (replaying.totals.objects == assembly->addresses.count || gcd_fail_changed(error));
    free(replaying.jobs);
    if (ok && facts)
        assemble_last_facts(assembly, &replaying.totals, replaying.dangling, facts);
    return ok;
}

const gcd_weak_edge *gcd_find_weak_edges(const gcd_assembly *assembly, gcd_node key, uint32_t *count)
{
    size_t first = EP_FIRST_FROM(assembly->weak_edges, assembly->weak_edge_count, key, key);
    *count = 0;
    while (first + *count < assembly->weak_edge_count && assembly->weak_edges[first + *count].key == key)
        ++*count;
    return assembly->weak_edges + first;
}
