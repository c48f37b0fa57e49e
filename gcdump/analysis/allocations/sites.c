#include "gcdump/analysis/allocations/sites.h"

#include <stdlib.h>

#include "gcdump/analysis/runtimes/names.h"

#define DELIMITERS "<>[],"

/* Copies a name up to the next delimiter, without generic arities, and returns that delimiter. */
static const char *take_part(const char *name, ep_buffer *part)
{
    ep_buffer_rewind(part, 0);
    while (*name && !strchr(DELIMITERS, *name)) {
        if (*name == '`')
            name += 1 + strspn(name + 1, "0123456789");
        else
            ep_buffer_u8(part, (uint8_t)*name++);
    }
    return name;
}

/* Either name may lack the classes that a type is nested in. */
static bool is_same_part(const ep_buffer *a, const ep_buffer *b)
{
    const ep_buffer *full = a->size > b->size ? a : b;
    const ep_buffer *part = a->size > b->size ? b : a;
    if (a->failed || b->failed)
        return false;
    size_t outer = full->size - part->size;
    return (outer == 0 || full->bytes[outer - 1] == '+') &&
           memcmp(full->bytes + outer, part->bytes, part->size) == 0;
}

bool gcd_is_same_type(const char *runtime_name, const char *dump_name)
{
    uint8_t storage[2][1024];
    ep_buffer runtime_part = ep_buffer_over(storage[0], sizeof storage[0]);
    ep_buffer dump_part = ep_buffer_over(storage[1], sizeof storage[1]);
    for (;; runtime_name++, dump_name++) {
        runtime_name = take_part(runtime_name, &runtime_part);
        dump_name = take_part(dump_name, &dump_part);
        if (!is_same_part(&runtime_part, &dump_part) ||
            gcd_common_bracket(*runtime_name) != gcd_common_bracket(*dump_name))
            return false;
        if (!*runtime_name)
            return true;
    }
}

typedef struct candidate {
    gcd_site site;
    double largest_share; /* Of one stack. */
} candidate;

typedef struct search {
    const gcd_allocations *allocations;
    const gcd_site_query *query;
    candidate *candidates;
    size_t count, capacity;
    uint32_t *by_first_frame; /* One more than the candidate's index, or 0. */
} search;

static gcd_site order_frames(const search *search, const gcd_allocation_stack *stack)
{
    const gcd_site_query *query = search->query;
    const gcd_frame *others[GCD_MAX_SITE_FRAMES];
    size_t other_count = 0;
    gcd_site site = {.frame_count = stack->frame_count};
    for (uint32_t i = 0; i < stack->frame_count; i++) {
        const gcd_frame *frame = &search->allocations->frames[stack->frames[i]];
        if (query->is_own && query->is_own(query->context, frame))
            site.frames[site.own_count++] = frame;
        else
            others[other_count++] = frame;
    }
    for (size_t i = 0; i < other_count; i++)
        site.frames[site.own_count + i] = others[i];
    return site;
}

static bool add_stack(search *search, const gcd_allocation_stack *stack, double share)
{
    if (stack->frame_count == 0)
        return true;
    gcd_site site = order_frames(search, stack);
    uint32_t *number = &search->by_first_frame[site.frames[0] - search->allocations->frames];
    if (!ep_array_reserve(&search->candidates, &search->capacity, search->count + 1, sizeof(candidate)))
        return false;
    if (*number == 0) {
        search->candidates[search->count++] = (candidate){site, share};
        *number = (uint32_t)search->count;
    }
    candidate *found = &search->candidates[*number - 1];
    if (share > found->largest_share) {
        site.share = found->site.share;
        site.samples = found->site.samples;
        *found = (candidate){site, share};
    }
    found->site.share += share;
    found->site.samples += stack->samples;
    return true;
}

/* One stock name may stand for several of the runtime's types. */
static bool add_type(search *search, const char *name, size_t *sampled_types)
{
    const gcd_allocations *allocations = search->allocations;
    double bytes = 0;
    for (size_t i = 0; i < allocations->type_count; i++)
        if (gcd_is_same_type(allocations->types[i].name, name))
            bytes += (double)allocations->types[i].bytes;
    *sampled_types += bytes > 0;
    for (size_t i = 0; bytes > 0 && i < allocations->type_count; i++) {
        const gcd_allocated_type *type = &allocations->types[i];
        size_t stack_count = gcd_is_same_type(type->name, name) ? type->stack_count : 0;
        for (size_t j = 0; j < stack_count; j++) {
            const gcd_allocation_stack *stack = &allocations->stacks[type->first_stack + j];
            if (!add_stack(search, stack, (double)stack->bytes / bytes))
                return false;
        }
    }
    return true;
}

static int own_and_largest_first(const void *left, const void *right)
{
    const gcd_site *a = &((const candidate *)left)->site;
    const gcd_site *b = &((const candidate *)right)->site;
    if ((a->own_count > 0) != (b->own_count > 0))
        return a->own_count > 0 ? -1 : 1;
    if (a->share != b->share)
        return a->share > b->share ? -1 : 1;
    return strcmp(a->frames[0]->method, b->frames[0]->method);
}

bool gcd_find_sites(const gcd_allocations *allocations, const gcd_site_query *query, gcd_site *sites,
                    size_t limit, size_t *count)
{
    search search = {.allocations = allocations,
                     .query = query,
                     .by_first_frame = calloc(allocations->frame_count + 1, sizeof(uint32_t))};
    size_t sampled_types = 0;
    bool ok = search.by_first_frame != NULL;
    for (size_t i = 0; ok && i < query->type_count; i++)
        ok = add_type(&search, query->types[i], &sampled_types);
    if (search.count > 0)
        qsort(search.candidates, search.count, sizeof(candidate), own_and_largest_first);
    for (*count = 0; ok && *count < limit && *count < search.count; ++*count) {
        sites[*count] = search.candidates[*count].site;
        sites[*count].share /= (double)sampled_types;
    }
    free(search.candidates);
    free(search.by_first_frame);
    return ok;
}
