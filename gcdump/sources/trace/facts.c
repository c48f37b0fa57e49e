/* What a trace tells of a dump besides its graph. */
#include <stdio.h>
#include <stdlib.h>

#include "eventpipe/base/search.h"
#include "eventpipe/events/gc_events.h"
#include "gcdump/heap/limits.h"
#include "gcdump/heap/parts.h"
#include "gcdump/sources/trace/assembly.h"

/* Adds up what CoreCLR's collector reported during a dump's collection. These events are optional, so one
 * that cannot be read is passed over. */

typedef struct figures {
    ep_heap_stats stats;
    uint64_t free_bytes[EP_CLR_GENERATIONS], dead_bytes[GCD_DEAD_PARTS];
    uint64_t committed_bytes, committed_time;
    bool has_stats, has_history;
} figures;

static uint64_t bounded(uint64_t bytes)
{
    return bytes < GCD_MAX_HEAP_BYTES ? bytes : GCD_MAX_HEAP_BYTES;
}

/* The earliest figure goes with the RSS, which is read before the dump. */
static void take_committed(figures *sum, ep_codec *payload, uint64_t timestamp)
{
    ep_committed_usage usage = {0};
    ep_code_committed_usage(payload, &usage);
    if (!ep_codec_ok(payload) || !ep_text_equals(usage.name, EP_COMMITTED_USAGE) ||
        (sum->committed_bytes && sum->committed_time < timestamp))
        return;
    sum->committed_time = timestamp;
    sum->committed_bytes = 0;
    for (size_t i = 0; i < EP_COUNT_OF(usage.bytes); i++)
        sum->committed_bytes += bounded(usage.bytes[i]);
}

static void take_event(figures *sum, gcd_catalog *catalog, const gcd_gc_event *event)
{
    ep_codec payload = gcd_catalog_open(catalog, &event->place);
    payload.version = event->version;
    if (event->id == EP_ID_GC_DYNAMIC) {
        take_committed(sum, &payload, event->place.timestamp);
    } else if (event->id == EP_ID_GC_HEAP_STATS) {
        ep_code_heap_stats(&payload, &sum->stats);
        sum->has_stats = ep_codec_ok(&payload);
    } else if (event->version >= 3) {
        ep_heap_history history = {0};
        ep_code_heap_history(&payload, &history);
        sum->has_history |= ep_codec_ok(&payload);
        for (size_t i = 0; i < EP_CLR_GENERATIONS && ep_codec_ok(&payload); i++) {
            uint64_t *dead = &sum->dead_bytes[gcd_dead_part_of(i)];
            sum->free_bytes[i] = bounded(sum->free_bytes[i] + bounded(history.free_bytes[i]));
            *dead = bounded(*dead + bounded(history.dead_bytes[i]));
        }
    }
}

/* The totals follow GCEnd, and the next collection begins with a suspension. */
static uint64_t end_of_collection(const gcd_catalog *catalog)
{
    for (size_t i = catalog->end; i < catalog->entry_count; i++)
        if (catalog->entries[i].kind == EP_SUSPEND_BEGIN || gcd_entry_opens_dump(&catalog->entries[i]))
            return catalog->entries[i].timestamp;
    return UINT64_MAX;
}

/* The garbage was there when the RSS was read. */
static bool attach_parts(const figures *sum, gcd_columns *columns)
{
    gcd_parts *parts = calloc(1, sizeof *parts);
    for (size_t i = 0; parts && i < GCD_DEAD_PARTS; i++)
        gcd_parts_put(parts, gcd_dead_parts[i], NULL, sum->dead_bytes[i]);
    if (parts)
        gcd_parts_put(parts, GCD_PART_GC_FREE, NULL, 0)->count = sum->stats.pinned_objects;
    bool ok = parts && gcd_parts_attach(parts, columns, GCD_GC_PARTS_ATTACHMENT);
    free(parts);
    return ok;
}

bool gcd_assemble_gc_figures(gcd_assembly *assembly)
{
    static const char *const names[EP_CLR_GENERATIONS] = {"gen0", "gen1", "gen2", "large", "pinned"};
    gcd_catalog *catalog = &assembly->catalog;
    const gcd_entry *opener = &catalog->entries[catalog->first];
    uint64_t end = end_of_collection(catalog);
    figures sum = {0};
    for (size_t i = 0; i < catalog->gc_event_count && catalog->has_start && catalog->has_end; i++) {
        const gcd_entry *place = &catalog->gc_events[i].place;
        if (place->pid == opener->pid && place->timestamp >= opener->timestamp && place->timestamp < end)
            take_event(&sum, catalog, &catalog->gc_events[i]);
    }

    gcd_gc_facts *gc = &assembly->facts.gc;
    gc->committed_bytes = sum.committed_bytes;
    if (sum.has_stats)
        assembly->facts.process.gc_handles = sum.stats.handles;
    for (size_t i = 0; i < EP_CLR_GENERATIONS && sum.has_stats && sum.has_history; i++) {
        gcd_generation *generation = &gc->generations[i];
        GCD_SET_TEXT(generation->name, ep_text_of(names[i]));
        generation->bytes = bounded(sum.stats.sizes[i]);
        generation->free_bytes =
            sum.free_bytes[i] < generation->bytes ? sum.free_bytes[i] : generation->bytes;
        generation->live_bytes = generation->bytes - generation->free_bytes;
        gc->heap_bytes += generation->bytes;
        gc->free_bytes += generation->free_bytes;
    }
    return !sum.has_stats || !sum.has_history || attach_parts(&sum, &assembly->columns);
}

/* What only our own hosts send: the roles of types, generations, the texts of objects, and the heap's size.
 */

#define LONGEST_VALUE_UNITS 1000U

static bool take_role(gcd_assembly *assembly, ep_codec *records)
{
    static const uint32_t traits[] = {
        [EP_ROLE_BUILT_IN] = GCD_TRAIT_BUILT_IN,
        [EP_ROLE_COLLECTION] = GCD_TRAIT_BUILT_IN | GCD_TRAIT_COLLECTION,
        [EP_ROLE_DATA] = GCD_TRAIT_BUILT_IN | GCD_TRAIT_PLAIN_DATA,
        [EP_ROLE_BOOKKEEPING] = GCD_TRAIT_BUILT_IN | GCD_TRAIT_BOOKKEEPING,
    };
    ep_type_role_record record = {0};
    ep_code_type_role_record(records, &record);
    uint32_t type = gcd_assembly_type(assembly, record.type_id);
    if (type && record.role < EP_COUNT_OF(traits))
        assembly->types.table.types[type].traits |= traits[record.role];
    return true;
}

static bool take_generation(gcd_assembly *assembly, ep_codec *records)
{
    ep_generation_record record = {0};
    ep_code_generation_record(records, &record);
    gcd_generation *generations = assembly->facts.gc.generations;
    uint8_t count = 0;
    while (count < GCD_MAX_GENERATIONS && *generations[count].name)
        count++;
    if (record.generation >= EP_MAX_GENERATIONS || count == GCD_MAX_GENERATIONS)
        return true;
    gcd_generation *generation = &generations[count];
    assembly->generation_codes[record.generation] = (uint8_t)(count + 1);
    GCD_SET_TEXT(generation->name, record.name);
    if (!*generation->name)
        (void)snprintf(generation->name, sizeof generation->name, "gen%u", record.generation);
    generation->live_bytes = record.live_bytes;
    generation->bytes = record.bytes > record.live_bytes ? record.bytes : record.live_bytes;
    generation->free_bytes = generation->bytes - record.live_bytes;
    return true;
}

static bool take_generation_run(gcd_assembly *assembly, ep_codec *records)
{
    ep_generation_run_record run = {0};
    ep_code_generation_run_record(records, &run);
    size_t count = assembly->generation_run_count;
    if (run.generation >= EP_MAX_GENERATIONS ||
        (count && run.first_node <= assembly->generation_runs[count - 1].first_node))
        return true;
    if (!ep_array_reserve(&assembly->generation_runs, &assembly->generation_run_capacity, count + 1,
                          sizeof run))
        return false;
    assembly->generation_runs[assembly->generation_run_count++] = run;
    if (count == 0)
        assembly->generations =
            gcd_add_byte_column(&assembly->columns, GCD_COLUMN_GENERATION, gcd_assembly_node_count(assembly));
    return assembly->generations != NULL;
}

static bool take_text(gcd_assembly *assembly, ep_codec *records)
{
    ep_text_record record = {0};
    ep_code_text_record(records, &record);
    gcd_node node;
    if (gcd_address_index_resolve(&assembly->addresses, &record.object, 1, assembly->first_object, &node))
        return true;
    ep_buffer text = {0};
    ep_buffer_utf8(&text, ep_text_limit(record.text, LONGEST_VALUE_UNITS));
    ep_buffer_string(&text, record.flags & EP_TEXT_CUT ? "..." : "");
    ep_buffer_u8(&text, 0);
    gcd_text_column *values = gcd_add_text_column(&assembly->columns, GCD_COLUMN_VALUE);
    bool ok = values && !text.failed && gcd_text_column_set(values, node, (const char *)text.bytes);
    ep_buffer_free(&text);
    return ok;
}

static bool take_facts(gcd_assembly *assembly, ep_codec *payload)
{
    ep_dump_facts event = {0};
    ep_code_dump_facts(payload, &event);
    gcd_facts *facts = &assembly->facts;
    facts->gc.committed_bytes = event.committed_bytes;
    if (event.committed_bytes >= event.free_bytes) {
        facts->gc.heap_bytes = event.committed_bytes;
        facts->gc.free_bytes = event.free_bytes;
    }
    if (ep_text_equals(event.host, "mono"))
        facts->process.family = GCD_FAMILY_MONO;
    GCD_SET_TEXT(facts->process.remark, event.note);
    return true;
}

/* A host that states any role speaks for all its types. */
static void mark_roles_stated(gcd_type_table *table)
{
    for (uint32_t type = 0; type < table->count; type++)
        if (table->types[type].kind == GCD_TYPE_OBJECT)
            table->types[type].traits |= GCD_TRAIT_ROLE_STATED;
}

bool gcd_assemble_host_facts(gcd_assembly *assembly, ep_error *error)
{
    static bool (*const takers[EP_HEAP_EVENT_COUNT])(gcd_assembly *, ep_codec *) = {
        [EP_BULK_TYPE_ROLE] = take_role,
        [EP_BULK_GENERATION] = take_generation,
        [EP_BULK_GENERATION_RUN] = take_generation_run,
        [EP_BULK_TEXT] = take_text,
        [EP_DUMP_FACTS] = take_facts,
    };
    gcd_catalog *catalog = &assembly->catalog;
    bool has_roles = false, has_texts = false;
    for (size_t i = catalog->first; i < catalog->end; i++) {
        const gcd_entry *entry = &catalog->entries[i];
        if (!takers[entry->kind])
            continue;
        ep_codec records = gcd_catalog_open(catalog, entry);
        for (uint32_t left = entry->kind == EP_DUMP_FACTS ? 1 : entry->count; left && ep_codec_ok(&records);
             left--)
            if (!takers[entry->kind](assembly, &records))
                return ep_fail_memory(error, "the facts of the dump");
        if (!gcd_catalog_check(catalog, &records, error))
            return false;
        has_roles |= entry->kind == EP_BULK_TYPE_ROLE;
        has_texts |= entry->kind == EP_BULK_TEXT;
    }
    if (has_roles)
        mark_roles_stated(&assembly->types.table);
    gcd_text_column *values = has_texts ? gcd_add_text_column(&assembly->columns, GCD_COLUMN_VALUE) : NULL;
    if (values)
        gcd_text_column_sort(values);
    return values || !has_texts || ep_fail_memory(error, "the facts of the dump");
}

void gcd_note_generations(const gcd_assembly *assembly, uint64_t first_ordinal, const gcd_node *nodes,
                          size_t count)
{
    const ep_generation_run_record *runs = assembly->generation_runs;
    size_t next = EP_FIRST_ABOVE(runs, assembly->generation_run_count, first_node, first_ordinal);
    for (size_t i = 0; i < count; i++) {
        next += next < assembly->generation_run_count && runs[next].first_node == first_ordinal + i;
        bool is_repeat = assembly->addresses.repeat_count &&
                         gcd_address_index_is_repeat(&assembly->addresses, (uint32_t)(first_ordinal + i));
        if (next && !is_repeat)
            assembly->generations[nodes[i]] = assembly->generation_codes[runs[next - 1].generation];
    }
}
