#include "gcdump/sources/trace/assembly.h"

#include <stdlib.h>

#include "gcdump/base/remedies.h"

static bool add_run(gcd_record_list *list, uint64_t offset, uint32_t count)
{
    if (!ep_array_reserve(&list->runs, &list->run_capacity, list->run_count + 2, sizeof(gcd_run)))
        return false;
    list->runs[list->run_count] = (gcd_run){.offset = offset, .first = list->record_count};
    list->record_count += count;
    list->run_count += count > 0;
    return true;
}

bool gcd_gather_records(gcd_record_list *list, const gcd_catalog *catalog, ep_heap_event kind,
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
           gcd_assemble_census(assembly, error) && gcd_assemble_roots(assembly, error) &&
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
