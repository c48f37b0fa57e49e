#include "runtime/hosts/mono/positions.h"

#include <stdlib.h>

/* Mono's headers leave this opaque. */
struct _MonoDebugLineNumberEntry {
    uint32_t il_offset, native_offset;
};

enum {
    HIDDEN_LINE = 0xFEEFEE /* Marks code that the compiler made up. */
};

static int compare_positions(const void *left, const void *right)
{
    const gcrt_code_position *a = left, *b = right;
    if (a->native_offset != b->native_offset)
        return a->native_offset < b->native_offset ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

/* Until the lines are looked up, `line` holds the order in which Mono listed the entries. */
static size_t sort_entries(gcrt_code_position *items, const MonoDebugMethodJitInfo *jit, size_t code_size)
{
    size_t count = 0;
    for (uint32_t i = 0; i < jit->num_line_numbers; i++) {
        const MonoDebugLineNumberEntry *entry = &jit->line_numbers[i];
        if (entry->native_offset < code_size)
            items[count++] = (gcrt_code_position){entry->native_offset, entry->il_offset, i, NULL};
    }
    qsort(items, count, sizeof *items, compare_positions);
    return count;
}

/* Of the entries at one address only the last has any code, and a run of one IL offset needs one entry. */
static size_t drop_repeats(gcrt_code_position *items, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        bool has_code = i + 1 == count || items[i + 1].native_offset != items[i].native_offset;
        if (has_code && (!kept || items[kept - 1].il_offset != items[i].il_offset))
            items[kept++] = (gcrt_code_position){items[i].native_offset, items[i].il_offset, 0, NULL};
    }
    if (kept)
        items[0].native_offset = 0; /* The prologue counts as the first statement. */
    return kept;
}

static void look_up_lines(gcmono_positions *positions, MonoMethod *method)
{
    MonoDebugMethodInfo *symbols = positions->count ? mono_debug_lookup_method(method) : NULL;
    if (!symbols || !(positions->locations = calloc(positions->count, sizeof(MonoDebugSourceLocation *))))
        return;
    for (size_t i = 0; i < positions->count; i++) {
        gcrt_code_position *item = &positions->items[i];
        MonoDebugSourceLocation *location = mono_debug_method_lookup_location(symbols, (int)item->il_offset);
        positions->locations[i] = location;
        if (location && location->row != HIDDEN_LINE) {
            item->file = location->source_file;
            item->line = location->row;
        }
    }
}

gcmono_positions gcmono_positions_of(MonoMethod *method, const void *code, size_t code_size)
{
    gcmono_positions positions = {0};
    MonoDebugMethodJitInfo *jit =
        mono_debug_enabled() ? mono_debug_find_method(method, mono_domain_get()) : NULL;
    if (!jit)
        return positions;
    if (jit->code_start == code && jit->num_line_numbers)
        positions.items = calloc(jit->num_line_numbers, sizeof *positions.items);
    if (positions.items) {
        positions.count = drop_repeats(positions.items, sort_entries(positions.items, jit, code_size));
        look_up_lines(&positions, method);
    }
    mono_debug_free_method_jit_info(jit);
    return positions;
}

void gcmono_positions_free(gcmono_positions *positions)
{
    for (size_t i = 0; positions->locations && i < positions->count; i++)
        mono_debug_free_source_location(positions->locations[i]);
    free(positions->locations);
    free(positions->items);
}
