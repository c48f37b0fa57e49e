/* A depth-first search first drops each link that closes a cycle, which leaves a graph without any, and notes
 * which awaitables lead to a method. The frames are then a tree over that graph: the children of a frame
 * are its members' continuations, grouped by type, method and await. An object can be in several frames, as
 * WhenAll joins stacks, so the total number of members is bounded. */
#include "gcdump/analysis/async/stacks.h"

#include <stdlib.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/analysis/async/continuations.h"
#include "gcdump/analysis/runtimes/dotnet_tasks.h"
#include "gcdump/heap/large_array.h"

#define DROPPED_LINK UINT32_MAX

enum {
    MEMBERS_PER_AWAITABLE = 16,
    FEWEST_MEMBERS = 1 << 20,
};

typedef struct search_state {
    uint32_t place;             /* Among the dominators. */
    uint32_t next_link, parent; /* Of the search. */
    bool is_continuation, is_visited, is_open, leads_to_method, starts_stack, is_cycle;
} search_state;

typedef struct member {
    uint32_t awaitable, type, place, position;
    const char *method; /* Of a frame of the runtime's own async; equal texts have one address. */
    bool is_cycle;
    uint64_t waits;
} member;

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
    member *members;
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
        const uint64_t *index = ep_id_map_find(&merger->links.by_node, dominators->nodes[place]);
        if (!index)
            continue;
        merger->states[*index].place = place;
        if (!merger->links.awaitables[*index].is_method)
            continue;
        merger->stacks->methods++;
        if (place >= counted_end) {
            merger->stacks->retained += dominators->retained[place];
            counted_end = dominators->ends[place];
        }
    }
}

static bool add_member(merger *merger, uint32_t awaitable, uint64_t waits)
{
    if (!ep_array_reserve(&merger->members, &merger->member_capacity, merger->member_count + 1,
                          sizeof(member)))
        return false;
    const search_state *state = &merger->states[awaitable];
    const gcd_awaitable *found = &merger->links.awaitables[awaitable];
    merger->members[merger->member_count++] =
        (member){.awaitable = awaitable,
                 .type = merger->graph->node_types[found->node],
                 .place = state->place,
                 .position = found->position,
                 .method = found->is_method ? gcd_text_at(merger->methods, found->node) : NULL,
                 .is_cycle = state->is_cycle,
                 .waits = waits};
    return true;
}

/* 0 if they share a frame. */
static int compare_frames(const member *a, const member *b)
{
    if (a->type != b->type)
        return a->type < b->type ? -1 : 1;
    if (a->method != b->method)
        return (uintptr_t)a->method < (uintptr_t)b->method ? -1 : 1;
    if (a->position != b->position)
        return a->position < b->position ? -1 : 1;
    return a->is_cycle - b->is_cycle;
}

static int compare_members(const void *left, const void *right)
{
    const member *a = left, *b = right;
    int order = compare_frames(a, b);
    return order ? order : (a->place > b->place) - (a->place < b->place);
}

/* The frame to be taken first comes last. */
static int compare_pending(const void *left, const void *right, void *context)
{
    const pending_frame *a = left, *b = right;
    const merger *merger = context;
    if (a->count != b->count)
        return a->count < b->count ? -1 : 1;
    const gcd_type *types = merger->graph->types;
    const member *of_a = &merger->members[a->first], *of_b = &merger->members[b->first];
    int order = strcmp(types[of_b->type].name, types[of_a->type].name);
    return order ? order : compare_frames(of_b, of_a);
}

/* Turns the members from `first` on into pending frames, each object once. */
static bool group_members(merger *merger, size_t first, uint32_t depth)
{
    member *members = merger->members;
    size_t end = merger->member_count, kept = first, first_frame = merger->pending_count;
    if (first == end)
        return true;
    qsort(members + first, end - first, sizeof *members, compare_members);
    for (size_t i = first; i < end; i++) {
        if (kept > first && members[kept - 1].awaitable == members[i].awaitable) {
            members[kept - 1].waits += members[i].waits;
            continue;
        }
        if (kept == first || compare_frames(&members[kept - 1], &members[i]) != 0) {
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
                             .type = members->type,
                             .example = first->node,
                             .is_method = first->is_method,
                             .is_cycle = members->is_cycle,
                             .count = pending->count};
    uint32_t counted_end = 0;
    for (size_t i = 0; i < pending->count; i++) {
        frame.waits += members[i].waits;
        if (members[i].place >= counted_end) {
            frame.retained += merger->dominators->retained[members[i].place];
            counted_end = merger->dominators->ends[members[i].place];
        }
    }
    if (!ep_array_reserve(&stacks->frames, &merger->frame_capacity, stacks->frame_count + 1, sizeof frame))
        return false;
    ep_buffer name = {0};
    const char *type_name = merger->graph->types[frame.type].name;
    if (members->method)
        ep_buffer_string(&name, members->method);
    else
        (frame.is_method ? gcd_async_method_name : ep_buffer_string)(&name, type_name);
    int position = members->position ? (int)(members->position - 1) : -1;
    frame.await = members->method ? -1 : position;
    frame.il_offset = members->method ? position : -1;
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
        member from = merger->members[pending->first + i];
        const gcd_awaitable *awaitable = &links->awaitables[from.awaitable];
        for (uint32_t link = 0; link < awaitable->link_count; link++) {
            uint32_t next = links->links[awaitable->first_link + link];
            if (next != DROPPED_LINK && !add_member(merger, next, from.waits))
                return false;
        }
    }
    for (size_t i = first; i < merger->member_count; i++)
        merger->members[i].is_cycle = false;
    return group_members(merger, first, pending->depth + 1);
}

static bool merge(merger *merger)
{
    search(merger);
    measure(merger);
    for (uint32_t index = 0; index < merger->links.count; index++) {
        const search_state *state = &merger->states[index];
        if (state->starts_stack && state->leads_to_method && !add_member(merger, index, 1))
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
    if (gcd_continuations_find(graph, &merger.links))
        merger.states = gcd_large_array(merger.links.count, sizeof *merger.states);
    bool ok = merger.states && merge(&merger);
    gcd_continuations_free(&merger.links);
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
