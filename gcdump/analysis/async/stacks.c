/* A depth-first search first drops each link that closes a cycle, which leaves a graph without any, and notes
 * which awaitables lead to a method. The frames are then a tree over that graph: the children of a frame
 * are its members' continuations, grouped by type, method and await. An object can be in several frames, as
 * WhenAll joins stacks, so the total number of members is bounded. */
#include "gcdump/analysis/async/stacks.h"

#include <stdlib.h>
#include <string.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/analysis/async/continuations.h"
#include "gcdump/analysis/runtimes/dotnet_tasks.h"
#include "gcdump/heap/large_array.h"

#define DROPPED_LINK UINT32_MAX

enum {
    MEMBERS_PER_AWAITABLE = 16,
    FEWEST_MEMBERS = 1 << 20,
    LOOK_AHEAD = 16,
    FEWEST_FOR_RADIX_SORT = 64,
};

typedef struct search_state {
    uint32_t place;             /* Among the dominators. */
    uint32_t next_link, parent; /* Of the search. */
    bool is_continuation, is_visited, is_open, leads_to_method, starts_stack, is_cycle;
} search_state;

/* Members of one kind share a frame if they are continuations of the same frame. */
typedef struct member {
    uint64_t order; /* Its kind, then whether it starts a cycle, and then its place in the low half. */
    uint64_t waits;
    uint32_t awaitable;
} member;

#define CYCLE_BIT (UINT64_C(1) << 32)

typedef struct pending_frame {
    size_t first, count; /* Members. */
    uint32_t depth;
} pending_frame;

typedef struct merger {
    const gcd_graph *graph;
    const gcd_dominators *dominators;
    const gcd_text_column *methods;
    gcd_continuations links;
    search_state *states; /* By awaitable. */
    ep_id_map kinds;      /* Numbers each type with its method, and each of those with its position. */
    member *members;      /* Past their count is room for sorting. */
    pending_frame *pending;
    size_t member_count, member_capacity, pending_count, pending_capacity, frame_capacity;
    gcd_async_stacks *stacks;
} merger;

static void search_from(merger *merger, uint32_t start)
{
    search_state *states = merger->states;
    states[start].starts_stack = states[start].is_visited = states[start].is_open = true;
    for (uint32_t at = start; states[start].is_open;) {
        const gcd_awaitable *awaitable = &merger->links.awaitables[at];
        search_state *state = &states[at];
        if (state->next_link == awaitable->link_count) {
            state->is_open = false;
            state->leads_to_method |= awaitable->is_method;
            at = state->parent;
            continue;
        }
        uint32_t *link = &merger->links.links[awaitable->first_link + state->next_link];
        search_state *next = &states[*link];
        if (!next->is_visited) {
            next->is_visited = next->is_open = true;
            next->parent = at;
            at = *link;
            continue;
        }
        state->leads_to_method |= next->leads_to_method;
        /* A search that started below a cycle was not at the start of its stack. */
        next->starts_stack &= next->is_open;
        if (next->is_open) {
            next->is_cycle = next->starts_stack;
            *link = DROPPED_LINK;
        }
        state->next_link++;
    }
}

static void search(merger *merger)
{
    const gcd_continuations *links = &merger->links;
    for (uint32_t link = 0; link < links->link_count; link++)
        merger->states[links->links[link]].is_continuation = true;
    for (uint32_t index = 0; index < links->count; index++)
        if (!merger->states[index].is_continuation)
            search_from(merger, index);
    for (uint32_t index = 0; index < links->count; index++)
        if (!merger->states[index].is_visited)
            search_from(merger, index);
}

/* Finds each awaitable's place, and the totals. */
static void measure(merger *merger)
{
    const gcd_dominators *dominators = merger->dominators;
    uint32_t counted_end = 0;
    for (uint32_t place = 0; merger->links.count > 0 && place < dominators->count; place++) {
        uint32_t number = merger->links.numbers[dominators->nodes[place]];
        if (!number)
            continue;
        merger->states[number - 1].place = place;
        if (!merger->links.awaitables[number - 1].is_method)
            continue;
        merger->stacks->methods++;
        if (place >= counted_end) {
            merger->stacks->retained += dominators->retained[place];
            counted_end = dominators->ends[place];
        }
    }
}

/* Of a frame of the runtime's own async, or NULL. Equal texts have one address. */
static const char *method_of(const merger *merger, const gcd_awaitable *awaitable)
{
    return merger->methods && awaitable->is_method ? gcd_text_at(merger->methods, awaitable->node) : NULL;
}

static const uint64_t *number_of(ep_id_map *numbers, uint64_t key)
{
    const uint64_t *known = ep_id_map_find(numbers, key);
    return known ? known : ep_id_map_add(numbers, key, numbers->count);
}

static const uint64_t *kind_of(merger *merger, const gcd_awaitable *awaitable)
{
    const uint64_t is_method = UINT64_C(1) << 63;
    const char *method = method_of(merger, awaitable);
    uint64_t type = merger->graph->node_types[awaitable->node];
    if (method) {
        uint64_t text = (uint64_t)(method - (const char *)merger->methods->texts.bytes);
        const uint64_t *pair = number_of(&merger->kinds, is_method | type << 32 | text);
        if (!pair)
            return NULL;
        type = merger->graph->type_count + *pair;
    }
    return number_of(&merger->kinds, type << 32 | awaitable->position);
}

static bool reserve_members(merger *merger, size_t more)
{
    return more <= merger->member_capacity - merger->member_count ||
           ep_array_reserve(&merger->members, &merger->member_capacity, merger->member_count + more,
                            sizeof(member));
}

static bool add_member(merger *merger, uint32_t awaitable, uint64_t waits, bool is_cycle)
{
    const uint64_t *kind = kind_of(merger, &merger->links.awaitables[awaitable]);
    if (!kind || !reserve_members(merger, 1))
        return false;
    uint64_t order = *kind << 33 | (is_cycle ? CYCLE_BIT : 0) | merger->states[awaitable].place;
    merger->members[merger->member_count++] = (member){order, waits, awaitable};
    return true;
}

static int compare_members(const void *left, const void *right)
{
    const member *a = left, *b = right;
    return (a->order > b->order) - (a->order < b->order);
}

/* By one byte of their order at a time, from the lowest, and only by the bytes in which they differ. There is
 * room for as many again after them. */
static void sort_members(member *members, size_t count)
{
    uint64_t differences = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        differences |= members[i].order ^ members->order;
        is_sorted &= members[i - 1].order <= members[i].order;
    }
    if (!is_sorted && count < FEWEST_FOR_RADIX_SORT)
        qsort(members, count, sizeof *members, compare_members);
    if (is_sorted || count < FEWEST_FOR_RADIX_SORT)
        return;
    member *from = members, *to = members + count;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(uint8_t)(differences >> shift))
            continue;
        size_t starts[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(uint8_t)(from[i].order >> shift) + 1]++;
        for (size_t byte = 1; byte <= UINT8_MAX; byte++)
            starts[byte] += starts[byte - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(uint8_t)(from[i].order >> shift)]++] = from[i];
        member *sorted = to;
        to = from;
        from = sorted;
    }
    memmove(members, from, count * sizeof *members);
}

/* For frames that tie in their counts and names, so that the order in which they were met does not show. */
static int compare_frames(const merger *merger, const member *one, const member *other)
{
    const gcd_awaitable *a = &merger->links.awaitables[one->awaitable],
                        *b = &merger->links.awaitables[other->awaitable];
    const uint32_t *types = merger->graph->node_types;
    uintptr_t method_a = (uintptr_t)method_of(merger, a), method_b = (uintptr_t)method_of(merger, b);
    if (types[a->node] != types[b->node])
        return types[a->node] < types[b->node] ? -1 : 1;
    if (method_a != method_b)
        return method_a < method_b ? -1 : 1;
    if (a->position != b->position)
        return a->position < b->position ? -1 : 1;
    return compare_members(one, other);
}

static const char *type_name_of(const merger *merger, const member *of)
{
    return gcd_node_type(merger->graph, merger->links.awaitables[of->awaitable].node)->name;
}

/* The frame to be taken first comes last. */
static int compare_pending(const void *left, const void *right, void *context)
{
    const pending_frame *a = left, *b = right;
    const merger *merger = context;
    if (a->count != b->count)
        return a->count < b->count ? -1 : 1;
    const member *of_a = &merger->members[a->first], *of_b = &merger->members[b->first];
    int order = strcmp(type_name_of(merger, of_b), type_name_of(merger, of_a));
    return order ? order : compare_frames(merger, of_b, of_a);
}

/* Turns the members from `first` on into pending frames, each object once. */
static bool group_members(merger *merger, size_t first, uint32_t depth)
{
    size_t end = merger->member_count, kept = first, first_frame = merger->pending_count;
    if (first == end)
        return true;
    if (!reserve_members(merger, end - first))
        return false;
    member *members = merger->members;
    sort_members(members + first, end - first);
    for (size_t i = first; i < end; i++) {
        if (kept > first && members[kept - 1].awaitable == members[i].awaitable) {
            members[kept - 1].waits += members[i].waits;
            continue;
        }
        if (kept == first || members[kept - 1].order / CYCLE_BIT != members[i].order / CYCLE_BIT) {
            if (!ep_array_reserve(&merger->pending, &merger->pending_capacity, merger->pending_count + 1,
                                  sizeof(pending_frame)))
                return false;
            merger->pending[merger->pending_count++] = (pending_frame){.first = kept, .depth = depth};
        }
        members[kept++] = members[i];
        merger->pending[merger->pending_count - 1].count++;
    }
    merger->member_count = kept;
    qsort_r(merger->pending + first_frame, merger->pending_count - first_frame, sizeof(pending_frame),
            compare_pending, merger);
    return true;
}

static bool add_frame(merger *merger, const pending_frame *pending)
{
    gcd_async_stacks *stacks = merger->stacks;
    const member *members = merger->members + pending->first;
    const gcd_awaitable *first = &merger->links.awaitables[members->awaitable];
    gcd_async_frame frame = {.depth = pending->depth,
                             .type = merger->graph->node_types[first->node],
                             .example = first->node,
                             .is_method = first->is_method,
                             .is_cycle = members->order & CYCLE_BIT,
                             .count = pending->count};
    uint32_t counted_end = 0;
    for (size_t i = 0; i < pending->count; i++) {
        frame.waits += members[i].waits;
        if (pending->count - i > LOOK_AHEAD) {
            __builtin_prefetch(&merger->dominators->retained[(uint32_t)members[i + LOOK_AHEAD].order]);
            __builtin_prefetch(&merger->dominators->ends[(uint32_t)members[i + LOOK_AHEAD].order]);
        }
        uint32_t place = (uint32_t)members[i].order;
        if (place >= counted_end) {
            frame.retained += merger->dominators->retained[place];
            counted_end = merger->dominators->ends[place];
        }
    }
    if (!ep_array_reserve(&stacks->frames, &merger->frame_capacity, stacks->frame_count + 1, sizeof frame))
        return false;
    ep_buffer name = {0};
    const char *type_name = merger->graph->types[frame.type].name, *method = method_of(merger, first);
    if (method)
        ep_buffer_string(&name, method);
    else
        (frame.is_method ? gcd_async_method_name : ep_buffer_string)(&name, type_name);
    int position = first->position ? (int)(first->position - 1) : -1;
    frame.await = method ? -1 : position;
    frame.il_offset = method ? position : -1;
    frame.name = ep_buffer_take_string(&name);
    stacks->frames[stacks->frame_count++] = frame;
    return frame.name != NULL;
}

static bool add_continuations(merger *merger, const pending_frame *pending)
{
    const gcd_continuations *links = &merger->links;
    size_t first = merger->member_count;
    if (first > FEWEST_MEMBERS + (size_t)MEMBERS_PER_AWAITABLE * links->count) {
        merger->stacks->is_cut = true;
        return true;
    }
    for (size_t i = 0; i < pending->count; i++) {
        if (pending->count - i > LOOK_AHEAD) {
            /* A continuation was mostly found just before or after what it awaits. */
            uint32_t soon = merger->members[pending->first + i + LOOK_AHEAD].awaitable;
            __builtin_prefetch(&links->awaitables[soon]);
            __builtin_prefetch(&merger->states[soon]);
        }
        member from = merger->members[pending->first + i];
        const gcd_awaitable *awaitable = &links->awaitables[from.awaitable];
        for (uint32_t link = 0; link < awaitable->link_count; link++) {
            uint32_t next = links->links[awaitable->first_link + link];
            if (next != DROPPED_LINK && !add_member(merger, next, from.waits, false))
                return false;
        }
    }
    return group_members(merger, first, pending->depth + 1);
}

static bool merge(merger *merger)
{
    search(merger);
    measure(merger);
    for (uint32_t index = 0; index < merger->links.count; index++) {
        const search_state *state = &merger->states[index];
        if (state->starts_stack && state->leads_to_method && !add_member(merger, index, 1, state->is_cycle))
            return false;
    }
    bool ok = group_members(merger, 0, 0);
    while (ok && merger->pending_count > 0) {
        pending_frame frame = merger->pending[--merger->pending_count];
        ok = add_frame(merger, &frame) && add_continuations(merger, &frame);
    }
    return ok;
}

bool gcd_async_stacks_find(const gcd_graph *graph, const gcd_dominators *dominators, gcd_async_stacks *stacks,
                           ep_error *error)
{
    *stacks = (gcd_async_stacks){0};
    merger merger = {.graph = graph,
                     .dominators = dominators,
                     .methods = gcd_find_text_column(&graph->columns, GCD_COLUMN_METHOD),
                     .stacks = stacks};
    if (gcd_continuations_find(graph, &merger.links)) {
        merger.states = gcd_large_array(merger.links.count, sizeof *merger.states);
        merger.member_capacity = (size_t)merger.links.count * 3 / 2;
        merger.members = gcd_large_array(merger.member_capacity, sizeof *merger.members);
    }
    bool ok = merger.states && merger.members && merge(&merger);
    gcd_continuations_free(&merger.links);
    ep_id_map_free(&merger.kinds);
    free(merger.states);
    free(merger.members);
    free(merger.pending);
    if (!ok)
        gcd_async_stacks_free(stacks);
    return ok || ep_fail_memory(error, "the async stacks");
}

void gcd_async_stacks_free(gcd_async_stacks *stacks)
{
    for (size_t i = 0; i < stacks->frame_count; i++)
        free(stacks->frames[i].name);
    free(stacks->frames);
    *stacks = (gcd_async_stacks){0};
}
