/* Sums up a trace: its events by kind, and its methods. */
#include <stdlib.h>

#include "gcdump/report/events/views.h"
#include "gcdump/sources/trace/methods.h"

typedef struct tally {
    const gcd_event_kind *kind;
    uint64_t count, bytes, stacks;
} tally;

typedef struct tallies {
    tally *items;
    size_t count, capacity;
} tallies;

static const gcd_column EVENT_COLUMNS[] = {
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
    gcd_emit_table(emitter, "summary", EVENT_COLUMNS, EP_COUNT_OF(EVENT_COLUMNS));
    for (size_t i = 0; i < all->count; i++) {
        const tally *row = &all->items[i];
        const ep_trace_metadata *metadata = row->kind->metadata;
        const gcd_value cells[EP_COUNT_OF(EVENT_COLUMNS)] = {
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

static const gcd_column METHOD_COLUMNS[] = {
    {"code_bytes", "Code", GCD_COLUMN_BAR}, {"data_bytes", "Data", 0}, {"allocated_bytes", "Allocated", 0},
    {"compilations", "Times", 0},           {"id", NULL, 0},           {"name", "Method", 0},
};

/* A session may have asked for the load events, the memory events, or both. */
static uint64_t compilations(const gcd_method *method)
{
    return method->loads > method->allocations ? method->loads : method->allocations;
}

static uint64_t code_bytes(const gcd_method *method)
{
    return method->loads >= method->allocations ? method->loaded_bytes : method->requested_bytes;
}

static int by_code_bytes(const void *left, const void *right)
{
    const gcd_method *a = left;
    const gcd_method *b = right;
    if (code_bytes(a) != code_bytes(b))
        return code_bytes(a) < code_bytes(b) ? 1 : -1;
    return (a->id > b->id) - (a->id < b->id);
}

static void emit_method(gcd_emitter *emitter, const gcd_method *method)
{
    const gcd_value cells[EP_COUNT_OF(METHOD_COLUMNS)] = {
        GCD_BYTES(code_bytes(method)),
        method->allocations ? GCD_BYTES(method->data_bytes) : GCD_NULL,
        method->allocations ? GCD_BYTES(method->allocated_bytes) : GCD_NULL,
        GCD_COUNT(compilations(method)),
        GCD_ADDRESS(method->id),
        GCD_TYPE_NAME(method->name),
    };
    gcd_emit_row(emitter, cells);
}

/* Reorders the methods. */
static void emit_methods(gcd_emitter *emitter, gcd_method *methods, size_t count)
{
    uint64_t compiled = 0;
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        compiled += compilations(&methods[i]) > 0;
        total += code_bytes(&methods[i]);
    }
    if (count > 0)
        qsort(methods, count, sizeof *methods, by_code_bytes);
    gcd_emit_fact(emitter, "method_count", "Methods", GCD_COUNT(compiled));
    gcd_emit_fact(emitter, "code_bytes", "Code", GCD_BYTES(total));
    gcd_emit_table(emitter, "methods", METHOD_COLUMNS, EP_COUNT_OF(METHOD_COLUMNS));
    for (size_t i = 0; i < count; i++) {
        if (compilations(&methods[i]) > 0)
            emit_method(emitter, &methods[i]);
    }
    if (compiled == 0)
        gcd_emit_line(emitter, GCD_PLAIN,
                      "The trace has no JIT events. Record them with: dotnet-trace collect --providers "
                      "%s:0x10:5",
                      EP_RUNTIME_PROVIDER);
}

bool gcd_emit_jit_summary(gcd_emitter *emitter, gcd_trace_walk *walk, ep_error *error)
{
    gcd_traced_methods table = {0};
    ep_trace_event event;
    bool fits = true;
    for (const gcd_event_kind *kind; fits && (kind = gcd_walk_next(walk, &event));)
        fits = !gcd_walk_wants(walk, kind, &event) || gcd_methods_note(&table, walk->reader, &event);
    bool read = fits ? gcd_walk_check(walk, error) : ep_fail_memory(error, "the methods");
    if (read) {
        gcd_emit_trace_facts(emitter, walk);
        emit_methods(emitter, table.methods, table.count);
    }
    gcd_methods_free(&table);
    return read;
}
