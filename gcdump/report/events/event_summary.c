#include "gcdump/report/events/views.h"

#include <stdlib.h>

typedef struct tally {
    const gcd_event_kind *kind;
    uint64_t count, bytes, stacks;
} tally;

typedef struct tallies {
    tally *items;
    size_t count, capacity;
} tallies;

static const gcd_column COLUMNS[] = {
    {"count", "Count", GCD_COLUMN_BAR}, {"bytes", "Payload", 0}, {"stacks", NULL, 0}, {"id", "Id", 0},
    {"provider", "Provider", 0},        {"event", "Event", 0},
};

/* Leaves one tally for each of the walk's kinds. */
static bool count_events(gcd_trace_walk *walk, tallies *all, ep_error *error)
{
    ep_trace_event event;
    for (const gcd_event_kind *kind; (kind = gcd_walk_next(walk, &event));) {
        if (!ep_array_reserve(&all->items, &all->capacity, walk->kind_count, sizeof *all->items))
            return ep_fail_memory(error, "the summary");
        while (all->count <= event.metadata->ordinal)
            all->items[all->count++] = (tally){0};
        if (!gcd_walk_wants(walk, kind, &event))
            continue;
        tally *counted = &all->items[event.metadata->ordinal];
        counted->count++;
        counted->bytes += event.payload_size;
        counted->stacks += event.frame_count > 0;
    }
    return gcd_walk_check(walk, error);
}

static int by_name(const void *left, const void *right)
{
    const gcd_event_kind *a = ((const tally *)left)->kind;
    const gcd_event_kind *b = ((const tally *)right)->kind;
    int order = strcmp(a->metadata->provider, b->metadata->provider);
    return order ? order : strcmp(gcd_event_name(a), gcd_event_name(b));
}

static int by_count(const void *left, const void *right)
{
    uint64_t a = ((const tally *)left)->count;
    uint64_t b = ((const tally *)right)->count;
    return a == b ? by_name(left, right) : a < b ? 1 : -1;
}

/* A trace describes each version of an event apart, and may describe one version many times. */
static void merge_versions(const gcd_trace_walk *walk, tallies *all)
{
    size_t used = 0;
    for (size_t i = 0; i < all->count; i++) {
        all->items[i].kind = &walk->kinds[i];
        if (all->items[i].count > 0)
            all->items[used++] = all->items[i];
    }
    all->count = 0;
    if (used == 0)
        return;
    qsort(all->items, used, sizeof *all->items, by_name);
    for (size_t i = 0; i < used; i++) {
        tally next = all->items[i];
        tally *last = all->count > 0 ? &all->items[all->count - 1] : NULL;
        if (!last || by_name(last, &next) != 0) {
            all->items[all->count++] = next;
            continue;
        }
        last->count += next.count;
        last->bytes += next.bytes;
        last->stacks += next.stacks;
    }
    qsort(all->items, all->count, sizeof *all->items, by_count);
}

static void emit_tallies(gcd_emitter *emitter, const tallies *all)
{
    uint64_t total = 0;
    for (size_t i = 0; i < all->count; i++)
        total += all->items[i].count;
    gcd_emit_fact(emitter, "event_count", "Events", GCD_COUNT(total));
    gcd_emit_table(emitter, "summary", COLUMNS, EP_COUNT_OF(COLUMNS));
    for (size_t i = 0; i < all->count; i++) {
        const tally *row = &all->items[i];
        const ep_trace_metadata *metadata = row->kind->metadata;
        const gcd_value cells[EP_COUNT_OF(COLUMNS)] = {
            GCD_COUNT(row->count),          GCD_BYTES(row->bytes),        GCD_COUNT(row->stacks),
            GCD_NUMBER(metadata->event_id), GCD_TEXT(metadata->provider), GCD_TEXT(gcd_event_name(row->kind)),
        };
        gcd_emit_row(emitter, cells);
    }
}

bool gcd_emit_event_summary(gcd_emitter *emitter, gcd_trace_walk *walk, ep_error *error)
{
    tallies all = {0};
    bool counted = count_events(walk, &all, error);
    if (counted) {
        merge_versions(walk, &all);
        gcd_emit_trace_facts(emitter, walk);
        emit_tallies(emitter, &all);
    }
    free(all.items);
    return counted;
}
