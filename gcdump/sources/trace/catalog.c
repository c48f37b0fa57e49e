#include "gcdump/sources/trace/catalog.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "eventpipe/base/command_line.h"
#include "eventpipe/events/code_events.h"
#include "eventpipe/events/gc_events.h"
#include "gcdump/sources/trace/choose.h"

#define LONGEST_HEAD 32U
#define LONGEST_PATH_UNITS 4096U
#define SKU_MONO 4U

static bool read_boundary(ep_codec *payload, gcd_entry *entry)
{
    if (entry->kind == EP_GC_START) {
        ep_gc_start start = {0};
        ep_code_gc_start(payload, &start);
        entry->count = start.count;
        return start.depth >= EP_GC_DEPTH_FULL && start.reason == EP_GC_REASON_INDUCED &&
               start.type == EP_GC_TYPE_BLOCKING;
    }
    if (entry->kind == EP_GC_END) {
        ep_gc_end end = {0};
        ep_code_gc_end(payload, &end);
        entry->count = end.count;
        return true;
    }
    ep_gen_aware mark = {0};
    ep_code_gen_aware(payload, &mark);
    entry->count = mark.count;
    return true;
}

static void read_bulk_head(ep_codec *payload, gcd_entry *entry)
{
    ep_bulk_head head = {0};
    ep_code_bulk_head(payload, entry->kind, &head);
    entry->index = head.index;
    entry->count = head.count;
    entry->offset += payload->in.position;
    entry->size -= (uint32_t)payload->in.position;

    size_t least_size = entry->kind == EP_BULK_NODE   ? ep_node_record_size(payload->pointer_size)
                        : entry->kind == EP_BULK_EDGE ? ep_edge_record_size(payload->pointer_size)
                                                      : sizeof(uint32_t);
    if (head.count > entry->size / least_size)
        ep_cursor_reject(&payload->in, "record count");
}

static gcd_entry place_of(const ep_trace_event *event)
{
    return (gcd_entry){.timestamp = event->timestamp,
                       .offset = event->payload_offset,
                       .size = event->payload_size,
                       .pid = event->pid,
                       .kind = event->metadata->heap_event};
}

bool gcd_entry_of(ep_trace_reader *reader, const ep_trace_event *event, gcd_entry *entry, ep_error *error)
{
    *entry = place_of(event);
    if (entry->kind == EP_SUSPEND_END || entry->kind == EP_RESTART_BEGIN ||
        entry->kind == EP_HEAP_EVENT_COUNT)
        return false;
    bool is_boundary = gcd_entry_opens_dump(entry) || gcd_entry_closes_dump(entry);
    if (!is_boundary && !ep_heap_event_is_bulk(entry->kind))
        return true;

    ep_codec payload = ep_trace_payload(reader, event, LONGEST_HEAD);
    bool wanted = true;
    if (is_boundary)
        wanted = read_boundary(&payload, entry);
    else
        read_bulk_head(&payload, entry);
    return ep_cursor_check(&payload.in, "the trace", error) && wanted;
}

static bool is_event(const ep_trace_event *event, ep_code_event which)
{
    return ep_trace_event_is(event, &ep_code_events[which]);
}

static bool note_module(gcd_catalog *catalog, ep_codec payload)
{
    ep_module module = {0};
    payload.version = 0; /* The path is among the first version's fields. */
    ep_code_module(&payload, &module);
    if (!ep_codec_ok(&payload) || module.path.size == 0 ||
        ep_id_map_find(&catalog->module_ids, module.module_id))
        return true;
    size_t offset = catalog->module_paths.size;
    ep_buffer_utf8(&catalog->module_paths, ep_text_limit(module.path, LONGEST_PATH_UNITS));
    ep_buffer_u8(&catalog->module_paths, 0);
    return !catalog->module_paths.failed && ep_id_map_add(&catalog->module_ids, module.module_id, offset);
}

/* A NativeAOT program is one native module, whose build id leads to its symbols. */
static bool note_loaded_module(gcd_catalog *catalog, ep_codec payload, gcd_process_facts *process)
{
    ep_module module = {0};
    ep_code_module(&payload, &module);
    if (ep_codec_ok(&payload) && (module.flags & EP_MODULE_NATIVE) && module.native_build_id.size) {
        GCD_SET_TEXT(process->image_path, module.native_path);
        GCD_SET_TEXT(process->build_id, module.native_build_id);
        for (char *digit = process->build_id; *digit; digit++)
            *digit = (char)tolower((unsigned char)*digit);
    }
    return ep_id_map_add(&catalog->loaded_modules, module.module_id, 0) != NULL;
}

static void note_runtime(gcd_process_facts *process, ep_codec payload)
{
    ep_runtime_info runtime = {0};
    ep_code_runtime_info(&payload, &runtime);
    if (runtime.sku == SKU_MONO)
        process->family = GCD_FAMILY_MONO;
}

static bool note_gc_event(gcd_catalog *catalog, const ep_trace_event *event)
{
    uint32_t id = event->metadata->event_id;
    if ((id != EP_ID_GC_HEAP_STATS && id != EP_ID_GC_DYNAMIC && id != EP_ID_GC_PER_HEAP_HISTORY) ||
        strcmp(event->metadata->provider, EP_RUNTIME_PROVIDER) != 0)
        return true;
    if (!ep_array_reserve(&catalog->gc_events, &catalog->gc_event_capacity, catalog->gc_event_count + 1,
                          sizeof *catalog->gc_events))
        return false;
    catalog->gc_events[catalog->gc_event_count++] = (gcd_gc_event){place_of(event), id, event->version};
    return true;
}

/* The name is that of the program, which may be quoted, on Windows too. */
static void note_process(gcd_process_facts *process, ep_codec payload)
{
    ep_process_event event = {0};
    ep_code_process_event(&payload, &event);
    GCD_SET_TEXT(process->command_line, event.command_line);
    ep_cut_arguments(process->command_line, strlen(process->command_line), ' ');

    bool quoted = process->command_line[0] == '"';
    const char *start = process->command_line + quoted;
    const char *end = start + strcspn(start, quoted ? "\"" : " ");
    for (const char *c = start; c < end; c++)
        if (*c == '/' || *c == '\\')
            start = c + 1;
    GCD_SET_TEXT(process->name, ((ep_text){.bytes = (const uint8_t *)start, .size = (size_t)(end - start)}));
}

static bool note_other_event(gcd_catalog *catalog, ep_trace_reader *reader, const ep_trace_event *event,
                             gcd_facts *facts)
{
    if (is_event(event, EP_MODULE_LOAD) || is_event(event, EP_MODULE_UNLOAD))
        return note_module(catalog, ep_trace_payload(reader, event, SIZE_MAX));
    if (is_event(event, EP_RUNDOWN_MODULE)) {
        ep_codec payload = ep_trace_payload(reader, event, SIZE_MAX);
        return note_module(catalog, payload) && note_loaded_module(catalog, payload, &facts->process);
    }
    if (is_event(event, EP_PROCESS_INFO))
        note_process(&facts->process, ep_trace_payload(reader, event, SIZE_MAX));
    if (is_event(event, EP_RUNDOWN_RUNTIME))
        note_runtime(&facts->process, ep_trace_payload(reader, event, SIZE_MAX));
    return note_gc_event(catalog, event);
}

static bool add_entry(gcd_catalog *catalog, const gcd_entry *entry)
{
    if (!ep_array_reserve(&catalog->entries, &catalog->entry_capacity, catalog->entry_count + 1,
                          sizeof *entry))
        return false;
    catalog->entries[catalog->entry_count++] = *entry;
    return true;
}

/* Damage ends the scan as a cut does: what came before it may still hold a dump. */
static bool scan(gcd_catalog *catalog, ep_trace_reader *reader, gcd_facts *facts, ep_error *error)
{
    ep_trace_event event;
    while (catalog->stop.status == EP_OK && ep_trace_next(reader, &event, &catalog->stop) == EP_TRACE_EVENT) {
        gcd_entry entry;
        bool is_entry = gcd_entry_of(reader, &event, &entry, &catalog->stop);
        if (!(is_entry ? add_entry(catalog, &entry) : note_other_event(catalog, reader, &event, facts)))
            return ep_fail_memory(error, "the list of the trace's events");
    }
    /* A payload that could not be read looks damaged, but the reader knows better. */
    ep_error cause;
    if (ep_trace_next(reader, &event, &cause) == EP_TRACE_FAILED && cause.status != EP_E_MALFORMED)
        catalog->stop = cause;
    bool is_damage = catalog->stop.status == EP_E_MALFORMED && ep_trace_about(reader)->version != 0;
    if (catalog->stop.status == EP_OK || is_damage)
        return true;
    if (error)
        *error = catalog->stop;
    return false;
}

static int by_process_and_time(const void *left, const void *right)
{
    const gcd_entry *a = left, *b = right;
    if (a->pid != b->pid)
        return a->pid < b->pid ? -1 : 1;
    if (a->timestamp != b->timestamp)
        return a->timestamp < b->timestamp ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void note_producer(gcd_catalog *catalog, gcd_process_facts *process)
{
    for (size_t i = catalog->first; i < catalog->end; i++)
        catalog->is_ours |= ep_heap_event_is_ours(catalog->entries[i].kind);
    if (process->family == GCD_FAMILY_UNKNOWN)
        process->family = catalog->is_ours     ? GCD_FAMILY_OTHER
                          : *process->build_id ? GCD_FAMILY_NATIVEAOT
                                               : GCD_FAMILY_CORECLR;
    if (process->family == GCD_FAMILY_CORECLR || process->family == GCD_FAMILY_MONO)
        process->assemblies = catalog->loaded_modules.count;
    GCD_SET_TEXT(process->method, ep_text_of("events"));
}

bool gcd_catalog_read(gcd_catalog *catalog, int fd, uint32_t dump_number, gcd_facts *facts, ep_error *error)
{
    *catalog = (gcd_catalog){.file.fd = fd};
    ep_trace_reader *reader = ep_trace_open(fd, error);
    bool ok = reader && scan(catalog, reader, facts, error);
    if (ok) {
        if (catalog->entries)
            qsort(catalog->entries, catalog->entry_count, sizeof *catalog->entries, by_process_and_time);
        catalog->pointer_size = ep_trace_about(reader)->pointer_size;
        ok = gcd_choose_dump(catalog, reader, dump_number, facts, error);
    }
    if (ok)
        note_producer(catalog, &facts->process);
    ep_trace_close(reader);
    return ok;
}

void gcd_catalog_free(gcd_catalog *catalog)
{
    ep_window_free(&catalog->file);
    free(catalog->entries);
    free(catalog->gc_events);
    ep_id_map_free(&catalog->loaded_modules);
    ep_id_map_free(&catalog->module_ids);
    ep_buffer_free(&catalog->module_paths);
}

ep_codec gcd_catalog_open(gcd_catalog *catalog, const gcd_entry *entry)
{
    return ep_decoder(ep_window_read(&catalog->file, entry->offset, entry->size), catalog->pointer_size, 0);
}

bool gcd_catalog_check(const gcd_catalog *catalog, const ep_codec *codec, ep_error *error)
{
    return ep_window_check(&catalog->file, error) && ep_cursor_check(&codec->in, "the trace", error);
}
