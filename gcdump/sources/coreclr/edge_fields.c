/* Says which field each reference of a dump came from. The runtime reports an object's references in the
 * order of its slots and leaves out the nulls, so the question is which slots were null. It is answered by
 * the first of these that is certain:
 *
 * 1. By count: there are as many references as slots, or all slots have one name.
 * 2. By memory: an object of the type is still at the address, and holds exactly the dump's references.
 * 3. By types: references are matched to slots that could hold them, once as early and once as late as
 * possible. The true slot lies between the two, so it is known where they agree.
 *
 * A batch's objects mostly lie in address order, so those that must be read are read many at a time. */
#include "gcdump/sources/coreclr/methods.h"
#include "gcdump/sources/coreclr/naming.h"

enum {
    WINDOW_BYTES = 32 << 10,
    MAX_GAP = 2 << 10, /* Copying this much costs about what another read does. */
    MAX_WAITING = 512,
    RECENT_COUNT = 64,
};

typedef struct batch_namer {
    gcd_clr_naming *naming;
    gcd_edge_span waiting[MAX_WAITING]; /* To be read, all within one window. */
    size_t waiting_count;
    uint64_t start, end;
    struct {
        uint64_t code;
        uint32_t number;
    } recent_methods[RECENT_COUNT];
    uint8_t window[WINDOW_BYTES];
} batch_namer;

static uint64_t word_in(const uint8_t *object, uint32_t offset)
{
    uint64_t word;
    memcpy(&word, object + offset, sizeof word);
    return word;
}

/* The bytes of an object end before the next one's header. */
static uint32_t readable_size(const gcd_clr_type *type)
{
    return type->base_size - 8;
}

static bool name_by_count(const gcd_edge_span *span)
{
    const gcd_type_plan *plan = span->plan;
    const gcd_clr_type *type = plan->type;
    uint32_t *fields = span->batch->fields + span->first;
    uint64_t length = type->rank ? (span->object->size - type->base_size) / type->component_size : 1;
    if (plan->has_one_name) {
        for (uint32_t i = 0, name = plan->names[0]; name && i < span->count; i++)
            fields[i] = name;
        return true;
    }
    if (span->total != length * plan->slot_count)
        return span->count == 0;
    for (uint32_t i = 0, slot = span->before ? span->before % plan->slot_count : 0; i < span->count; i++) {
        fields[i] = plan->names[slot];
        slot = slot + 1 < plan->slot_count ? slot + 1 : 0;
    }
    return true;
}

static bool is_unchanged(const gcd_edge_span *span, const uint8_t *object)
{
    const gcd_type_plan *plan = span->plan;
    const uint64_t *targets = span->batch->targets + span->first;
    uint32_t seen = 0;
    if ((word_in(object, 0) & ~(uint64_t)7) != plan->type->method_table)
        return false;
    for (uint32_t slot = 0; slot < plan->slot_count; slot++) {
        uint64_t value = word_in(object, plan->slots[slot].offset);
        if (value && seen - span->before < span->count && value != targets[seen - span->before])
            return false;
        seen += value != 0;
    }
    return seen == span->total;
}

static void name_by_memory(const gcd_edge_span *span, const uint8_t *object)
{
    const gcd_type_plan *plan = span->plan;
    for (uint32_t slot = 0, seen = 0; slot < plan->slot_count; slot++) {
        if (!word_in(object, plan->slots[slot].offset))
            continue;
        if (seen - span->before < span->count)
            span->batch->fields[span->first + seen - span->before] = plan->names[slot];
        seen++;
    }
}

static void name_by_types(gcd_clr_naming *naming, const gcd_edge_span *span)
{
    gcd_type_plan *plan = span->plan;
    const gcd_declared_type *declared = span->count == span->total ? gcd_declared_types(naming, plan) : NULL;
    if (!declared)
        return;
    /* The first pass leaves each reference's earliest slot in its field. */
    uint32_t *fields = span->batch->fields + span->first, slot = 0;
    for (uint32_t i = 0; i < span->count; i++) {
        const gcd_ancestry *target = gcd_target_ancestry(naming, span->batch, span->first + i);
        while (slot < plan->slot_count && !gcd_may_hold(&declared[slot], target))
            slot++;
        if (slot == plan->slot_count) {
            memset(fields, 0, span->count * sizeof *fields);
            return;
        }
        fields[i] = slot++;
    }
    slot = plan->slot_count;
    for (uint32_t i = span->count; i-- > 0;) {
        const gcd_ancestry *target = gcd_target_ancestry(naming, span->batch, span->first + i);
        do
            slot--;
        while (slot > fields[i] && !gcd_may_hold(&declared[slot], target));
        fields[i] = slot == fields[i] ? plan->names[slot] : 0;
    }
}

static void name_method(batch_namer *namer, const gcd_edge_span *span, const uint8_t *object)
{
    uint64_t code = gcd_clr_callee_key(namer->naming->clr, span->plan->type, object);
    size_t recent = code / 8 % RECENT_COUNT;
    if (namer->recent_methods[recent].code != code) {
        namer->recent_methods[recent].code = code;
        namer->recent_methods[recent].number = gcd_method_number(namer->naming, code);
    }
    span->batch->methods[span->object - span->batch->objects] = namer->recent_methods[recent].number;
}

static bool has_method(const gcd_edge_span *span)
{
    const gcd_clr_type *type = span->plan->type;
    return span->object->edges_before == 0 &&
           (type->is_continuation || (type->is_delegate && readable_size(type) >= GCD_CLR_DELEGATE_SIZE));
}

static void name_waiting(batch_namer *namer)
{
    if (namer->waiting_count == 0)
        return;
    const gcd_memory_source *memory = namer->naming->memory;
    size_t size = memory->read(memory->context, namer->start, namer->window, namer->end - namer->start);
    for (const gcd_edge_span *span = namer->waiting; span < namer->waiting + namer->waiting_count; span++) {
        size_t offset = span->object->address - namer->start;
        const uint8_t *object = namer->window + offset;
        if (offset + readable_size(span->plan->type) <= size && is_unchanged(span, object)) {
            name_by_memory(span, object);
            if (has_method(span))
                name_method(namer, span, object);
        } else if (!name_by_count(span)) {
            name_by_types(namer->naming, span);
        }
    }
    namer->waiting_count = 0;
}

static void read_later(batch_namer *namer, const gcd_edge_span *span)
{
    uint64_t start = span->object->address, end = start + readable_size(span->plan->type);
    if (end < start || end - start > WINDOW_BYTES) {
        name_by_types(namer->naming, span);
        return;
    }
    if (start < namer->end || start - namer->end > MAX_GAP || end - namer->start > WINDOW_BYTES ||
        namer->waiting_count == MAX_WAITING)
        name_waiting(namer);
    if (namer->waiting_count == 0)
        namer->start = start;
    namer->end = end;
    namer->waiting[namer->waiting_count++] = *span;
}

/* False if the object cannot be of the type, whose address may have been used again since the dump. */
static bool find_span(gcd_edge_span *span)
{
    const gcd_batch_object *object = span->object;
    const gcd_clr_type *type = span->plan->type;
    uint32_t extra = type->is_collectible,
             extra_here = extra && object->edges_before == 0 && object->edges_here;
    span->first += extra_here;
    span->count = object->edges_here - extra_here;
    span->before = object->edges_before - (extra && object->edges_before);
    span->total = object->edge_count - extra;
    return object->edge_count >= extra && span->plan->slot_count &&
           (type->rank ? object->size >= type->base_size
                       : object->size == type->base_size && span->total <= span->plan->slot_count);
}

void gcd_name_batch(void *naming, const gcd_naming_batch *batch)
{
    batch_namer namer;
    namer.naming = naming;
    namer.waiting_count = namer.start = namer.end = 0;
    memset(namer.recent_methods, 0, sizeof namer.recent_methods);
    size_t first = 0;
    for (const gcd_batch_object *object = batch->objects; object < batch->objects + batch->object_count;
         first += object++->edges_here) {
        gcd_edge_span span = {.batch = batch, .object = object, .first = first};
        bool may_need_names = object->edge_count || namer.naming->has_continuations;
        span.plan = may_need_names ? gcd_plan_of(naming, object->type_id) : NULL;
        if (!span.plan || !find_span(&span) || (!has_method(&span) && name_by_count(&span)))
            continue;
        if (span.plan->type->rank)
            gcd_name_array(naming, &span);
        else
            read_later(&namer, &span);
    }
    name_waiting(&namer);
}
