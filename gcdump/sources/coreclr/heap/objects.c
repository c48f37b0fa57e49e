#include "gcdump/sources/coreclr/heap/objects.h"

#include <stdlib.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/search.h"
#include "gcdump/base/remedies.h"

bool gcd_memory_may_go_on(const gcd_memory_options *options, ep_error *error)
{
    if (options->cancelled && *options->cancelled)
        return ep_fail(error, EP_E_CANCELLED, "interrupted");
    if (options->deadline_ns && ep_now_ns() >= options->deadline_ns) {
        ep_error_set(error, EP_E_TIMEOUT, "the time ran out while the heap was being read");
        return gcd_advise(error, GCD_TRY_TIMEOUT, "{}");
    }
    return !options->may_go_on || options->may_go_on(options->context, error);
}

const gcd_clr_span *gcd_search_spans(const gcd_objects *objects, uint64_t address)
{
    const gcd_clr_region *region = gcd_clr_gc_region_at(&objects->snapshot->gc, address);
    return region ? &objects->spans[region - objects->snapshot->gc.regions] : NULL;
}

size_t gcd_region_of_cell(const gcd_objects *objects, size_t cell)
{
    return EP_FIRST_ABOVE(objects->spans, objects->snapshot->gc.region_count, first_word, cell * 64) - 1;
}

const uint8_t *gcd_live_object(const gcd_objects *objects, uint64_t address)
{
    const gcd_clr_span *span = address % 8 ? NULL : gcd_span_at(objects, address);
    uint64_t word = span ? gcd_word_number(span, address) : 0;
    return span && objects->cells[word / 64].marks & gcd_word_bit(word)
               ? span->bytes + (address - span->start)
               : NULL;
}

const gcd_clr_dependent *gcd_dependents_of(const gcd_objects *objects, uint64_t address, size_t *count)
{
    const gcd_clr_snapshot *snapshot = objects->snapshot;
    const uint64_t *first = ep_id_map_find(&objects->first_dependents, address);
    *count = 0;
    while (first && *first + *count < snapshot->dependent_count &&
           snapshot->dependents[*first + *count].key == address)
        ++*count;
    return first ? &snapshot->dependents[*first] : NULL;
}

void gcd_objects_free(gcd_objects *objects)
{
    gcd_shapes_free(&objects->shapes);
    free(objects->spans);
    free(objects->census);
    free(objects->guesses);
    gcd_store_release(objects->store, objects->cell_block);
    ep_id_map_free(&objects->first_dependents);
    free(objects->chunk_edges);
    *objects = (gcd_objects){0};
}
