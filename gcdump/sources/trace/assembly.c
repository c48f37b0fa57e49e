#include "gcdump/sources/trace/assembly.h"

#include <inttypes.h>
#include <stdlib.h>

#include "gcdump/base/pipeline.h"
#include "gcdump/base/remedies.h"
#include "gcdump/heap/limits.h"
#include "gcdump/sources/trace/replay.h"

/* The first pass over the node records: it numbers the objects, notes which types and size bands
 * occur, and finds where each run's edges start. */

typedef struct census {
    gcd_assembly *assembly;
    size_t runs_per_job;
    uint64_t last_address, last_size;
} census;

typedef struct workspace {
    gcd_run_bytes room;
    gcd_node_columns columns;
} workspace;

static size_t end_of_job(const census *pass, size_t job)
{
    size_t end = (job + 1) * pass->runs_per_job;
    return end < pass->assembly->nodes.run_count ? end : pass->assembly->nodes.run_count;
}

static bool read_job(void *context, void *scratch, size_t job, ep_error *error)
{
    const census *pass = context;
    workspace *space = scratch;
    return gcd_read_node_columns(pass->assembly, job * pass->runs_per_job, end_of_job(pass, job),
                                 &space->room, &space->columns, error);
}

/* A type gets a shortcut once an object of it below the size bands has been noted. */
static bool note_type(gcd_assembly *assembly, uint64_t id, uint64_t size, ep_error *error)
{
    uint32_t type = gcd_assembly_type(assembly, id);
    if (!type && !(gcd_add_undescribed_type(assembly, id, &type, error) &&
                   gcd_bands_cover(&assembly->bands, assembly->types.table.count, error)))
        return false;
    gcd_bands_note(&assembly->bands, type, size);
    if (size <= GCD_LARGEST_UNBANDED)
        assembly->type_shortcuts[gcd_type_shortcut_of(id)] = (gcd_type_shortcut){id, type};
    return true;
}

static bool note_types(gcd_assembly *assembly, const gcd_node_columns *columns, ep_error *error)
{
    for (size_t i = 0, count = columns->count; i < count; i++) {
        uint64_t id = columns->type_ids[i], size = columns->sizes[i];
        const gcd_type_shortcut *guess = &assembly->type_shortcuts[gcd_type_shortcut_of(id)];
        bool is_noted = guess->id == id && guess->type && size <= GCD_LARGEST_UNBANDED;
        if (__builtin_expect(!is_noted, 0) && !note_type(assembly, id, size, error))
            return false;
    }
    return true;
}

/* False once the total passes the limit. A run has too few values below 2^48 for their sum to wrap. */
static bool add_up(uint64_t *total, const uint64_t *values, size_t count, uint64_t limit)
{
    uint64_t sum = *total, all_bits = 0;
    for (size_t i = 0; i < count; i++) {
        sum += values[i];
        all_bits |= values[i];
    }
    *total = sum;
    return all_bits >> 48 == 0 && sum <= limit;
}

static bool note_slot_arrays(gcd_static_slots *slots, const gcd_node_columns *columns, uint64_t edge)
{
    bool failed = false;
    for (size_t i = 0; i < columns->count && !failed; edge += columns->edge_counts[i++]) {
        if (columns->type_ids[i] != slots->array_type_id)
            continue;
        gcd_slot_array *array = gcd_note_slot_array(slots, columns->addresses[i], columns->sizes[i], &failed);
        if (array) {
            array->first_edge = edge;
            array->edge_count = columns->edge_counts[i];
        }
    }
    return !failed;
}

/* .NET walks each region of its heap in the order of addresses. */
static void compare_neighbours(census *pass, const gcd_node_columns *columns)
{
    uint64_t address = pass->last_address, size = pass->last_size, proven = 0, overlaps = 0;
    const uint64_t alignment = pass->assembly->catalog.pointer_size;
    for (size_t i = 0; i < columns->count; i++) {
        uint64_t distance = columns->addresses[i] - address;
        proven += distance - size < alignment ? size : 0;
        overlaps += distance > 0 && distance < size;
        address = columns->addresses[i];
        size = columns->sizes[i];
    }
    pass->last_address = address;
    pass->last_size = size;
    pass->assembly->proven_bytes += proven;
    pass->assembly->overlaps += overlaps;
}

static bool count_job(void *context, void *scratch, size_t job, ep_error *error)
{
    census *pass = context;
    const gcd_node_columns *columns = &((const workspace *)scratch)->columns;
    gcd_assembly *assembly = pass->assembly;
    gcd_run *runs = assembly->nodes.runs;
    size_t first = job * pass->runs_per_job;
    for (size_t run = first; run < end_of_job(pass, job); run++) {
        size_t start = (size_t)(runs[run].first - runs[first].first);
        size_t count = (size_t)(runs[run + 1].first - runs[run].first);
        uint64_t edges = runs[run].first_edge, bytes = assembly->facts.totals.bytes;
        if (!add_up(&edges, columns->edge_counts + start, count, GCD_MAX_EDGES))
            return ep_fail(error, EP_E_LIMIT,
                           "the objects near byte %" PRIu64 " pass the limit of %u references",
                           runs[run].offset, GCD_MAX_EDGES);
        if (!add_up(&bytes, columns->sizes + start, count, GCD_MAX_HEAP_BYTES))
            return ep_fail(error, EP_E_MALFORMED, "the trace is damaged: bad object size near byte %" PRIu64,
                           runs[run].offset);
        runs[run + 1].first_edge = edges;
        assembly->facts.totals.bytes = bytes;
    }
    if (assembly->facts.gc.heap_bytes)
        compare_neighbours(pass, columns);
    if (assembly->statics.array_type_id &&
        !note_slot_arrays(&assembly->statics, columns, runs[first].first_edge))
        return ep_fail_memory(error, "the statics");
    return note_types(assembly, columns, error) &&
           (gcd_address_index_add(&assembly->addresses, columns->addresses, columns->sizes, columns->count) ||
            ep_fail_memory(error, "the index of addresses"));
}

static size_t longest_run(const gcd_record_list *list)
{
    uint64_t longest = 1;
    for (size_t i = 0; i < list->run_count; i++)
        if (list->runs[i + 1].first - list->runs[i].first > longest)
            longest = list->runs[i + 1].first - list->runs[i].first;
    return (size_t)longest;
}

static bool add_run(gcd_record_list *list, uint64_t offset, uint32_t count)
{
    if (!ep_array_reserve(&list->runs, &list->run_capacity, list->run_count + 2, sizeof(gcd_run)))
        return false;
    list->runs[list->run_count] = (gcd_run){.offset = offset, .first = list->record_count};
    list->record_count += count;
    list->run_count += count > 0;
    return true;
}

/* Lists the runs of the chosen dump's node or edge events. */
static bool gather_records(gcd_record_list *list, const gcd_catalog *catalog, ep_heap_event kind,
                           ep_error *error)
{
    list->record_size = kind == EP_BULK_NODE ? ep_node_record_size(catalog->pointer_size)
                                             : ep_edge_record_size(catalog->pointer_size);
    uint32_t next_index = 0;
    bool sound = true, ok = true;
    for (size_t i = catalog->first; i < catalog->end && ok; i++) {
        const gcd_entry *entry = &catalog->entries[i];
        if (entry->kind != kind)
            continue;
        for (uint32_t done = 0; done < entry->count && ok; done += GCD_RUN_CAPACITY) {
            uint32_t left = entry->count - done;
            ok = add_run(list, entry->offset + done * list->record_size,
                         left < GCD_RUN_CAPACITY ? left : GCD_RUN_CAPACITY);
        }
        sound &= entry->index == next_index++;
        if (sound)
            list->sound_runs = list->run_count;
    }
    return (ok && add_run(list, 0, 0)) || ep_fail_memory(error, "the list of the trace's events");
}

static bool assemble_census(gcd_assembly *assembly, ep_error *error)
{
    if (!gather_records(&assembly->nodes, &assembly->catalog, EP_BULK_NODE, error) ||
        !gather_records(&assembly->edges, &assembly->catalog, EP_BULK_EDGE, error) ||
        !gcd_bands_cover(&assembly->bands, assembly->types.table.count, error))
        return false;
    if (assembly->nodes.record_count > GCD_MAX_OBJECTS)
        return ep_fail(error, EP_E_LIMIT, "the dump has more objects than the limit of %u", GCD_MAX_OBJECTS);

    if (!gcd_address_index_init(&assembly->addresses, assembly->catalog.pointer_size,
                                assembly->nodes.record_count))
        return ep_fail_memory(error, "the index of addresses");
    census pass = {.assembly = assembly, .runs_per_job = GCD_BATCH_NODES / longest_run(&assembly->nodes)};
    gcd_pipeline pipeline = {
        .job_count = (assembly->nodes.run_count + pass.runs_per_job - 1) / pass.runs_per_job,
        .threads = assembly->options.threads,
        .context = &pass,
        .scratch_size = sizeof(workspace),
        .prepare = read_job,
        .commit = count_job,
    };
    return gcd_pipeline_run(&pipeline, error) &&
           (gcd_address_index_seal(&assembly->addresses) || ep_fail_memory(error, "the index of addresses"));
}

/* A dump in a trace, made ready to be replayed as a graph. */

bool gcd_assembly_open(gcd_assembly *assembly, int fd, const gcd_convert_options *options, ep_error *error)
{
    *assembly = (gcd_assembly){.options = *options};
    gcd_facts *facts = &assembly->facts;
    if (!gcd_catalog_read(&assembly->catalog, fd, options->dump_number, facts, error))
        return false;
    if (facts->dump_count > 1 && options->dump_number == 0)
        gcd_notify(options->observer, GCD_NOTICE, "the trace holds %u heap dumps, and this is number %u; %s",
                   facts->dump_count, facts->dump_number,
                   gcd_remedy_for(options->observer, GCD_TRY_OTHER_DUMP));
    if (options->process)
        gcd_process_facts_overlay(&facts->process, options->process);
    facts->has_qualified_names = options->namer && options->namer->name_batch;
    return (gcd_assemble_gc_figures(assembly) || ep_fail_memory(error, "the GC's figures")) &&
           gcd_assemble_types(assembly, error) && gcd_gather_static_slots(assembly, error) &&
           assemble_census(assembly, error) && gcd_assemble_roots(assembly, error) &&
           gcd_assemble_host_facts(assembly, error) && gcd_assemble_verdict(assembly, error);
}

void gcd_assembly_close(gcd_assembly *assembly)
{
    gcd_catalog_free(&assembly->catalog);
    gcd_type_names_free(&assembly->types);
    gcd_bands_free(&assembly->bands);
    gcd_type_table_free(&assembly->field_names);
    free(assembly->fields_by_id);
    free(assembly->nodes.runs);
    free(assembly->edges.runs);
    gcd_address_index_free(&assembly->addresses);
    for (size_t i = 0; i < assembly->root_node_count; i++)
        free(assembly->root_nodes[i].children);
    free(assembly->root_nodes);
    free(assembly->weak_edges);
    free(assembly->is_weak_key);
    gcd_static_slots_free(&assembly->statics);
    ep_id_map_free(&assembly->static_fields);
    free(assembly->node_types);
    gcd_text_column_free(&assembly->delegates);
    gcd_columns_free(&assembly->columns);
    free(assembly->generation_runs);
}
