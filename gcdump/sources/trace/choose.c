#include "gcdump/sources/trace/choose.h"

#include "gcdump/base/units.h"

typedef struct span {
    size_t first, end;
    bool has_start, has_end, has_content;
} span;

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

bool gcd_choose_dump(gcd_catalog *catalog, const ep_trace_reader *reader, uint32_t dump_number,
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
