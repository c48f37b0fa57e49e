#include "gcdump/report/events/views.h"

#include <stdlib.h>

#include "gcdump/sources/trace/methods.h"

static const gcd_column COLUMNS[] = {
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
    const gcd_value cells[EP_COUNT_OF(COLUMNS)] = {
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
    gcd_emit_table(emitter, "methods", COLUMNS, EP_COUNT_OF(COLUMNS));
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
