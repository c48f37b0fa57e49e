/* Finds the heap dumps in a trace. */
#include "gcdump/sources/trace/catalog.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "eventpipe/base/command_line.h"
#include "eventpipe/base/id_map.h"
#include "eventpipe/base/io.h"
#include "eventpipe/events/code_events.h"
#include "eventpipe/events/gc_events.h"
#include "gcdump/base/units.h"
#include "gcdump/heap/facts.h"

/* Tells the dumps of a trace apart. */

typedef struct span {
    size_t first, end;
    bool has_start, has_end, has_content;
} span;

/* Whether the event shows that a heap was walked. */
static inline bool gcd_entry_is_content(const gcd_entry *entry)
{
    return entry->kind == EP_BULK_NODE || entry->kind == EP_BULK_EDGE || entry->kind == EP_DUMP_STATUS;
}

static inline bool gcd_entry_closes_dump(const gcd_entry *entry)
{
    return entry->kind == EP_GC_END || entry->kind == EP_GEN_AWARE_END;
}

/* The entries from `first` that belong together. Either boundary may have been lost, so a span also
 * ends where the next GC starts, or where the numbering of node or edge events starts again. */
static span span_from(const gcd_catalog *catalog, size_t first)
{
    const gcd_entry *opener = &catalog->entries[first];
    span found = {.first = first, .has_start = gcd_entry_opens_dump(opener)};
    bool seen[EP_HEAP_EVENT_COUNT] = {0};
    for (found.end = first + found.has_start; found.end < catalog->entry_count && !found.has_end;
         found.end++) {
        const gcd_entry *entry = &catalog->entries[found.end];
        bool is_numbered = entry->kind == EP_BULK_NODE || entry->kind == EP_BULK_EDGE;
        if (entry->pid != opener->pid || gcd_entry_opens_dump(entry) ||
            (is_numbered && seen[entry->kind] && entry->index == 0))
            break;
        seen[entry->kind] = true;
        found.has_content |= gcd_entry_is_content(entry);
        found.has_end = gcd_entry_closes_dump(entry) && (!found.has_start || entry->count == opener->count);
    }
    return found;
}

/* From the last suspension before the walk to the first restart after it. The thread that restarts the world
 * may lose its core to those that it wakes, and then tells of the restart after the next suspension, or after
 * the session has ended. The collection's end serves in that case. */
static double pause_seconds(const gcd_catalog *catalog, const ep_trace_info *info)
{
    size_t before = catalog->first, after = catalog->end;
    const gcd_entry *entries = catalog->entries;
    if (!catalog->has_start || !catalog->has_end)
        return 0;
    while (before > 0 && entries[before].kind != EP_SUSPEND_BEGIN && entries[before].kind != EP_GC_END)
        before--;
    if (entries[before].kind != EP_SUSPEND_BEGIN)
        return 0;
    while (after < catalog->entry_count && entries[after].kind != EP_SUSPEND_BEGIN &&
           entries[after].kind != EP_RESTART_END)
        after++;
    if (after == catalog->entry_count || entries[after].kind != EP_RESTART_END)
        after = catalog->end - 1;
    return ep_trace_seconds(info, entries[before].timestamp, entries[after].timestamp);
}

static uint64_t in_units(double seconds, double units_per_second)
{
    const double longest = 1e9;
    return seconds > 0 && seconds < longest ? (uint64_t)(seconds * units_per_second) : 0;
}

static void note_facts(const gcd_catalog *catalog, const ep_trace_reader *reader, gcd_facts *facts)
{
    const ep_trace_info *info = ep_trace_about(reader);
    const gcd_entry *opener = &catalog->entries[catalog->first];
    facts->from_trace = true;
    facts->format_version = info->version;
    facts->verdict.lost_events = ep_trace_lost_since(reader, opener->timestamp);
    facts->process.pid = facts->process.runtime_pid = opener->pid;
    facts->process.pause_ns = in_units(pause_seconds(catalog, info), 1e9);
    if (info->start_unix_ms > 0)
        facts->process.time_unix_ms =
            (uint64_t)info->start_unix_ms +
            in_units(ep_trace_seconds(info, info->start_ticks, opener->timestamp), 1e3);
}

static bool fail_without_dump(const gcd_catalog *catalog, uint64_t lost_events, ep_error *error)
{
    if (catalog->stop.status != EP_OK)
        return ep_fail(error, EP_E_MALFORMED, "%s, before any heap dump; copy or record it again",
                       catalog->stop.message);
    ep_error_set(error, EP_E_NOT_FOUND, "the trace holds no heap dump");
    if (lost_events)
        ep_error_advise(error, "it lost %s events, so a larger buffer may help",
                        gcd_count_text(lost_events).text);
    ep_error_advise(error,
                    "take one with 'gcdump collect -p PID', or record one with 'dotnet-trace collect -p PID "
                    "--providers " EP_RUNTIME_PROVIDER ":0x%X:5'",
                    EP_KEYWORDS_HEAP_SNAPSHOT);
    return false;
}

static bool is_bounded(span dump)
{
    return dump.has_start && dump.has_end;
}

/* CoreCLR also walks the heap in any ordinary collection that slips in ahead of the induced one. That walk
 * has no start, and holds the garbage of the generations that were not collected. */
static bool is_better_default(span found, span chosen)
{
    return !chosen.has_content || (is_bounded(found) && !is_bounded(chosen));
}

/* Sets the catalog's chosen entries, and the facts that follow from where they lie in the trace. */
static bool choose_dump(gcd_catalog *catalog, const ep_trace_reader *reader, uint32_t dump_number,
                        gcd_facts *facts, ep_error *error)
{
    span chosen = {0};
    facts->dump_count = 0;
    for (size_t next = 0; next < catalog->entry_count;) {
        span found = span_from(catalog, next);
        next = found.end;
        if (!found.has_content)
            continue;
        facts->dump_count++;
        if (dump_number ? facts->dump_count == dump_number : is_better_default(found, chosen)) {
            chosen = found;
            facts->dump_number = facts->dump_count;
        }
    }
    if (facts->dump_count == 0)
        return fail_without_dump(catalog, ep_trace_lost_events(reader), error);
    if (!chosen.has_content)
        return ep_fail(error, EP_E_ARGUMENT, "there is no dump %u: the trace holds %u", dump_number,
                       facts->dump_count);
    catalog->first = chosen.first;
    catalog->end = chosen.end;
    catalog->has_start = chosen.has_start;
    catalog->has_end = chosen.has_end;
    note_facts(catalog, reader, facts);
    return true;
}

/* One quick pass over a trace, which notes where the events of its heap dumps lie and picks a dump. */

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

/* False for an event that has no part in a dump, and for a damaged one, which alone sets *error. */
static bool entry_of(ep_trace_reader *reader, const ep_trace_event *event, gcd_entry *entry, ep_error *error)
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
        bool is_entry = entry_of(reader, &event, &entry, &catalog->stop);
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
        if (catalog->entry_count > 0)
            qsort(catalog->entries, catalog->entry_count, sizeof *catalog->entries, by_process_and_time);
        catalog->pointer_size = ep_trace_about(reader)->pointer_size;
        ok = choose_dump(catalog, reader, dump_number, facts, error);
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

/* Watches a trace that is still being written, for the progress and the end of its heap dump. */

/* With server GC the start, the walk and the end are on different threads, so the file may hold them in
 * any order. */
struct gcd_follower {
    int fd;
    ep_trace_reader *reader;
    gcd_trace_progress progress;
    ep_id_map started;   /* The counts of the GCs that could hold a dump. */
    ep_id_map end_times; /* Of all full GCs, by count. */
    uint64_t latest_end; /* Of a GC that is in both. */
    uint64_t first_content;
    bool has_content;
};

gcd_follower *gcd_follower_open(int fd, ep_error *error)
{
    gcd_follower *follower = calloc(1, sizeof *follower);
    if (!follower) {
        ep_fail_memory(error, "following the trace");
        return NULL;
    }
    follower->fd = fd;
    follower->reader = ep_trace_open(fd, error);
    if (follower->reader)
        return follower;
    free(follower);
    return NULL;
}

void gcd_follower_close(gcd_follower *follower)
{
    if (!follower)
        return;
    ep_trace_close(follower->reader);
    ep_id_map_free(&follower->started);
    ep_id_map_free(&follower->end_times);
    free(follower);
}

static bool note_boundary(gcd_follower *follower, const gcd_entry *entry)
{
    ep_id_map *map = gcd_entry_opens_dump(entry) ? &follower->started : &follower->end_times;
    if (!ep_id_map_add(map, entry->count, entry->timestamp))
        return false;
    const uint64_t *end = ep_id_map_find(&follower->end_times, entry->count);
    follower->progress.gc_started = follower->started.count > 0;
    if (end && ep_id_map_find(&follower->started, entry->count)) {
        follower->progress.gc_ended = true;
        follower->latest_end = *end > follower->latest_end ? *end : follower->latest_end;
    }
    return true;
}

static bool note_event(gcd_follower *follower, const ep_trace_event *event)
{
    gcd_trace_progress *progress = &follower->progress;
    gcd_entry entry;
    if (!entry_of(follower->reader, event, &entry, NULL))
        return true;
    if (gcd_entry_opens_dump(&entry) || gcd_entry_closes_dump(&entry))
        return note_boundary(follower, &entry);

    if (gcd_entry_is_content(&entry) && !follower->has_content) {
        follower->has_content = true;
        follower->first_content = entry.timestamp;
    }
    if (entry.kind == EP_BULK_NODE) {
        progress->objects += entry.count;
    } else if (entry.kind == EP_BULK_EDGE) {
        progress->references += entry.count;
    } else if (entry.kind == EP_DUMP_PROGRESS) {
        ep_codec payload = ep_trace_payload(follower->reader, event, SIZE_MAX);
        ep_dump_progress walk = {0};
        ep_code_dump_progress(&payload, &walk);
        progress->walked = walk.objects;
    } else if (entry.kind == EP_DUMP_STATUS) {
        ep_codec payload = ep_trace_payload(follower->reader, event, SIZE_MAX);
        ep_dump_status status = {0};
        ep_code_dump_status(&payload, &status);
        progress->dump_failed |= status.failed != 0;
        if (status.failed)
            GCD_SET_TEXT(progress->failure, status.reason);
    }
    return true;
}

/* Empty for an event that has none. `offset` is its place in the file. */
static ep_text command_line_in(ep_trace_reader *reader, const ep_trace_event *event, uint64_t *offset)
{
    bool is_process = ep_trace_event_is(event, &ep_code_events[EP_PROCESS_INFO]);
    if (!is_process && !ep_trace_event_is(event, &ep_code_events[EP_RUNTIME_START]) &&
        !ep_trace_event_is(event, &ep_code_events[EP_RUNDOWN_RUNTIME]))
        return (ep_text){0};
    ep_codec payload = ep_trace_payload(reader, event, SIZE_MAX);
    const uint8_t *start = payload.in.bytes + payload.in.position;
    ep_process_event process = {0};
    ep_runtime_info runtime = {0};
    if (is_process)
        ep_code_process_event(&payload, &process);
    else
        ep_code_runtime_info(&payload, &runtime);
    ep_text line = is_process ? process.command_line : runtime.command_line;
    *offset = event->payload_offset + (line.size ? (uint64_t)(line.bytes - start) : 0);
    return line;
}

/* The event keeps its size, so nothing after it moves. */
static bool blank_arguments(gcd_follower *follower, const ep_trace_event *event, ep_error *error)
{
    uint64_t offset = 0;
    ep_text line = command_line_in(follower->reader, event, &offset);
    if (line.size == 0)
        return true;
    char *kept = ep_text_copy(line);
    if (!kept)
        return ep_fail_memory(error, "following the trace");
    ep_cut_arguments(kept, strlen(kept), ' ');
    ep_buffer blanked = {0};
    ep_buffer_utf16(&blanked, ep_text_of(kept));
    while (blanked.size < line.size && !blanked.failed)
        ep_buffer_u16(&blanked, ' ');
    bool ok = blanked.failed ? ep_fail_memory(error, "following the trace")
                             : ep_pwrite_whole(follower->fd, blanked.bytes, line.size, offset) ||
                                   ep_fail_errno(error, "cannot take the command line out of the trace");
    ep_buffer_free(&blanked);
    free(kept);
    return ok;
}

bool gcd_follower_poll(gcd_follower *follower, gcd_trace_progress *progress, ep_error *error)
{
    ep_trace_event event;
    ep_trace_step step;
    while ((step = ep_trace_next(follower->reader, &event, error)) == EP_TRACE_EVENT) {
        if (!note_event(follower, &event))
            return ep_fail_memory(error, "following the trace");
        if (!blank_arguments(follower, &event, error))
            return false;
    }
    if (step != EP_TRACE_FAILED)
        follower->progress.read_bytes = ep_trace_read_bytes(follower->reader);
    *progress = follower->progress;
    progress->lost_events = ep_trace_lost_events(follower->reader);
    progress->stream_ended = step == EP_TRACE_END;
    progress->dump_ended =
        progress->gc_ended && follower->has_content && follower->latest_end >= follower->first_content;
    return step != EP_TRACE_FAILED;
}
