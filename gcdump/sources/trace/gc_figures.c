/* Adds up what CoreCLR's collector reported during a dump's collection. These events are optional, so one
 * that cannot be read is passed over. */
#include <stdlib.h>

#include "eventpipe/events/gc_events.h"
#include "gcdump/heap/limits.h"
#include "gcdump/heap/parts.h"
#include "gcdump/sources/trace/assembly.h"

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
