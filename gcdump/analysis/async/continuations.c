/* A task and the method that awaits it refer to each other, so a dump without field names does not say
 * which way the wait goes. The order of the references does, since a dump lists them by offset:
 *
 *     a method's box:  contexts, continuation, local references, the box itself, awaiters
 *
 * The task's own fields come first. The state machine follows, and the runtime puts its structs last, of
 * which the first is the builder, which refers to the box. Completion sets the continuation to a sentinel,
 * and later clears the state machine. So a box is suspended if it refers to itself and not to the sentinel,
 * and what it awaits comes after itself. A reference to a box is a continuation only if that box awaits the
 * referrer. Where fields are named, the name decides.
 *
 * The runtime's own async has a chain of frames in place of boxes, and one task for the whole chain:
 *
 *     its task:  the delegate that resumes it, the wait or the first frame, continuation */
#include "gcdump/analysis/async/continuations.h"

#include <stdlib.h>

#include "gcdump/analysis/runtimes/dotnet_tasks.h"
#include "gcdump/heap/bits.h"
#include "gcdump/heap/state.h"

enum {
    /* These keep a forged graph from making the work quadratic. */
    MOST_BOX_REFERENCES = 1024,
    MOST_WRAPPER_REFERENCES = 8,
    DEEPEST_WRAPPING = 4, /* Continuation, delegate, wrapper, delegate. */
};

typedef struct finder {
    const gcd_graph *graph;
    gcd_continuations *found;
    size_t capacity, link_capacity;
    uint8_t *roles; /* By type. */
    uint64_t *continuation_fields;
    uint64_t *lists_read; /* A set of nodes. */
    ep_id_map
        resumes; /* From a chain's task or wait to its first frame; from a frame to the next, or the task. */
    gcd_node sentinel;
    bool failed;
} finder;

typedef struct edge_range {
    uint32_t first, end;
} edge_range;

static gcd_task_role role_of(const finder *finder, gcd_node node)
{
    return (gcd_task_role)finder->roles[finder->graph->node_types[node]];
}

static bool is_continuation(const finder *finder, uint32_t field)
{
    return gcd_bits_has(finder->continuation_fields, field);
}

static edge_range edges_of(const gcd_graph *graph, gcd_node node, uint32_t most)
{
    uint32_t first = graph->first_edge[node], count = graph->first_edge[node + 1] - first;
    return (edge_range){first, first + (count < most ? count : most)};
}

/* The edges from the first that leads to `target`; none if there is no such edge. */
static edge_range from_edge_to(const gcd_graph *graph, edge_range edges, gcd_node target)
{
    while (edges.first < edges.end && graph->edge_targets[edges.first] != target)
        edges.first++;
    return edges;
}

static bool is_empty(edge_range edges)
{
    return edges.first == edges.end;
}

/* The references of a box's builder and awaiters. Empty unless the node is a suspended method. */
static edge_range awaiter_edges(const finder *finder, gcd_node box)
{
    const gcd_graph *graph = finder->graph;
    if (role_of(finder, box) != GCD_TASK_METHOD)
        return (edge_range){0};
    edge_range edges = edges_of(graph, box, MOST_BOX_REFERENCES), own = from_edge_to(graph, edges, box);
    if (!is_empty(from_edge_to(graph, edges, finder->sentinel)))
        return (edge_range){0};
    if (!is_empty(own) || is_empty(edges))
        return own;
    gcd_node state = graph->edge_targets[edges.end - 1];
    if (role_of(finder, state) != GCD_TASK_STATE_MACHINE)
        return own;
    return from_edge_to(graph, edges_of(graph, state, MOST_BOX_REFERENCES), box);
}

static bool awaits(const finder *finder, gcd_node box, gcd_node task)
{
    return box != task && !is_empty(from_edge_to(finder->graph, awaiter_edges(finder, box), task));
}

static uint32_t add_awaitable(finder *finder, gcd_node node)
{
    gcd_continuations *found = finder->found;
    if (!found->numbers[node]) {
        if (found->count == finder->capacity &&
            !ep_array_reserve(&found->awaitables, &finder->capacity, (size_t)found->count + 1,
                              sizeof *found->awaitables)) {
            finder->failed = true;
            return 0;
        }
        gcd_task_role role = role_of(finder, node);
        found->awaitables[found->count++] =
            (gcd_awaitable){.node = node, .is_method = role == GCD_TASK_METHOD || role == GCD_TASK_FRAME};
        found->numbers[node] = found->count;
    }
    return found->numbers[node] - 1;
}

static void add_link(finder *finder, gcd_node continuation)
{
    gcd_continuations *found = finder->found;
    uint32_t index = add_awaitable(finder, continuation);
    if (found->link_count < finder->link_capacity ||
        ep_array_reserve(&found->links, &finder->link_capacity, (size_t)found->link_count + 1, sizeof index))
        found->links[found->link_count++] = index;
    else
        finder->failed = true;
}

/* Adds the method or promise that `candidate` resumes, if it is a continuation of `task`. */
static void follow(finder *finder, gcd_node task, gcd_node candidate, bool is_named, unsigned depth)
{
    const gcd_graph *graph = finder->graph;
    gcd_task_role role = role_of(finder, candidate);
    if (role == GCD_TASK_METHOD) {
        if (is_named ? !is_empty(awaiter_edges(finder, candidate)) : awaits(finder, candidate, task))
            add_link(finder, candidate);
    } else if (role == GCD_TASK_PROMISE) {
        if (candidate != task && (is_named || !awaits(finder, task, candidate)))
            add_link(finder, candidate);
    } else if (role == GCD_TASK_FRAME_WAIT || role == GCD_TASK_OF_FRAMES) {
        /* A method that awaits a chain's task refers to it too. */
        const uint64_t *frame = ep_id_map_find(&finder->resumes, candidate);
        if (frame && (role == GCD_TASK_FRAME_WAIT || is_named || role_of(finder, task) == GCD_TASK_NONE))
            add_link(finder, (gcd_node)*frame);
    } else if ((role == GCD_TASK_WRAPPER || role == GCD_TASK_ACTION) && depth < DEEPEST_WRAPPING) {
        uint32_t links_before = finder->found->link_count;
        edge_range edges = edges_of(graph, candidate, MOST_WRAPPER_REFERENCES);
        for (; !is_empty(edges) && finder->found->link_count == links_before; edges.first++)
            follow(finder, task, graph->edge_targets[edges.first], is_named, depth + 1);
    }
}

static void follow_all(finder *finder, gcd_node task, gcd_node candidate, bool is_named)
{
    const gcd_graph *graph = finder->graph;
    edge_range edges = edges_of(graph, candidate, 1);
    if (role_of(finder, candidate) != GCD_TASK_LIST || is_empty(edges)) {
        follow(finder, task, candidate, is_named, 0);
        return;
    }
    gcd_node items = graph->edge_targets[edges.first];
    if (gcd_bits_has(finder->lists_read, items))
        return;
    gcd_bits_add(finder->lists_read, items);
    for (edges = edges_of(graph, items, UINT32_MAX); !is_empty(edges); edges.first++)
        follow(finder, task, graph->edge_targets[edges.first], is_named, 0);
}

/* The edges of a chain's task from the one to its wait or its first frame. Empty unless it is suspended. */
static edge_range from_edge_to_chain(const finder *finder, gcd_node task)
{
    const gcd_graph *graph = finder->graph;
    edge_range edges = edges_of(graph, task, MOST_WRAPPER_REFERENCES);
    if (!is_empty(from_edge_to(graph, edges, finder->sentinel)))
        return (edge_range){0};
    for (; !is_empty(edges); edges.first++) {
        gcd_task_role role = role_of(finder, graph->edge_targets[edges.first]);
        if (is_continuation(finder, gcd_edge_field(graph, edges.first)))
            return (edge_range){0};
        if (role == GCD_TASK_FRAME || role == GCD_TASK_FRAME_WAIT)
            break;
    }
    return edges;
}

static void link_frame(finder *finder, gcd_node frame)
{
    const uint64_t *next = ep_id_map_find(&finder->resumes, frame);
    if (next && role_of(finder, (gcd_node)*next) == GCD_TASK_FRAME) {
        add_link(finder, (gcd_node)*next);
    } else if (next) {
        edge_range edges = from_edge_to_chain(finder, (gcd_node)*next);
        if (edges.end - edges.first > 1)
            follow_all(finder, (gcd_node)*next, finder->graph->edge_targets[edges.first + 1], true);
    }
}

static void link_continuations(finder *finder, gcd_node task)
{
    const gcd_graph *graph = finder->graph;
    gcd_task_role role = role_of(finder, task);
    /* In these only the first reference past the contexts can be the continuation. */
    bool has_own_references = role == GCD_TASK_METHOD || role == GCD_TASK_PROMISE;
    uint32_t links_before = finder->found->link_count;
    edge_range edges = edges_of(graph, task, MOST_BOX_REFERENCES);
    for (; !is_empty(edges) && finder->found->link_count == links_before; edges.first++) {
        gcd_node target = graph->edge_targets[edges.first];
        uint32_t field = gcd_edge_field(graph, edges.first);
        if (is_continuation(finder, field)) {
            follow_all(finder, task, target, true);
            return;
        }
        if (field == GCD_FIELD_NONE && (has_own_references || role == GCD_TASK_PLAIN))
            follow_all(finder, task, target, false);
        else if (role_of(finder, target) != GCD_TASK_PROMISE)
            follow(finder, task, target, false, DEEPEST_WRAPPING - 1);
        bool is_context =
            role_of(finder, target) == GCD_TASK_CONTEXT || role_of(finder, target) == GCD_TASK_ACTION;
        if (field == GCD_FIELD_NONE && has_own_references && !is_context)
            return;
    }
}

/* What a method awaits need not be a task: a channel or a socket has its own kind. */
static void add_method(finder *finder, gcd_node box)
{
    edge_range edges = awaiter_edges(finder, box);
    for (; !is_empty(edges); edges.first++) {
        gcd_node target = finder->graph->edge_targets[edges.first];
        gcd_task_role role = role_of(finder, target);
        if (role == GCD_TASK_METHOD ? !is_empty(awaiter_edges(finder, target)) : role != GCD_TASK_OF_FRAMES)
            add_awaitable(finder, target);
    }
}

static gcd_node next_frame(const finder *finder, gcd_node node)
{
    edge_range edges = edges_of(finder->graph, node, 1);
    gcd_node next = is_empty(edges) ? GCD_NO_NODE : finder->graph->edge_targets[edges.first];
    return next != GCD_NO_NODE && role_of(finder, next) == GCD_TASK_FRAME ? next : GCD_NO_NODE;
}

/* False if the node has its successor already, which ends a forged cycle. */
static bool set_successor(finder *finder, gcd_node node, gcd_node next)
{
    size_t count = finder->resumes.count;
    finder->failed |= !ep_id_map_add(&finder->resumes, node, next);
    return finder->resumes.count > count;
}

static void add_chain(finder *finder, gcd_node task)
{
    const gcd_graph *graph = finder->graph;
    edge_range edges = from_edge_to_chain(finder, task);
    gcd_node head = is_empty(edges) ? GCD_NO_NODE : graph->edge_targets[edges.first];
    bool has_wait = head != GCD_NO_NODE && role_of(finder, head) == GCD_TASK_FRAME_WAIT;
    gcd_node frame = has_wait ? next_frame(finder, head) : head;
    if (frame == GCD_NO_NODE)
        return;
    set_successor(finder, task, frame);
    if (has_wait && set_successor(finder, head, frame))
        for (edges = edges_of(graph, head, MOST_WRAPPER_REFERENCES); !is_empty(edges); edges.first++)
            if (role_of(finder, graph->edge_targets[edges.first]) == GCD_TASK_NONE)
                add_awaitable(finder, graph->edge_targets[edges.first]);
    for (gcd_node next; frame != GCD_NO_NODE; frame = next) {
        next = next_frame(finder, frame);
        add_awaitable(finder, frame);
        if (!set_successor(finder, frame, next == GCD_NO_NODE ? task : next))
            return;
    }
}

static void add_states(const gcd_graph *graph, gcd_continuations *found)
{
    gcd_state_reader reader = gcd_read_states(graph);
    for (gcd_state state; found->count && gcd_next_state(&reader, &state);) {
        bool has_position = state.flags & (GCD_STATE_HAS_AWAIT | GCD_STATE_HAS_IL_OFFSET);
        if (has_position && found->numbers[state.node])
            found->awaitables[found->numbers[state.node] - 1].position = state.position + 1;
    }
}

/* Nearly every awaitable is a task or a method with one link, so the arrays seldom grow past this room. */
static bool prepare(finder *finder)
{
    const gcd_graph *graph = finder->graph;
    gcd_continuations *found = finder->found;
    for (uint32_t type = 0; type < graph->type_count; type++)
        if (graph->types[type].kind == GCD_TYPE_OBJECT)
            finder->roles[type] = (uint8_t)gcd_task_role_of(graph->types[type].name);
    for (uint32_t field = GCD_FIRST_NAMED_FIELD; field < graph->field_count; field++)
        if (gcd_is_continuation_field(graph->field_names[field]))
            gcd_bits_add(finder->continuation_fields, field);
    size_t room = 1;
    for (gcd_node node = 0; node < graph->node_count; node++)
        room += role_of(finder, node) != GCD_TASK_NONE;
    finder->capacity = finder->link_capacity = room;
    found->awaitables = gcd_large_array(room, sizeof *found->awaitables);
    found->links = gcd_large_array(room, sizeof *found->links);
    found->numbers = gcd_large_array(graph->node_count, sizeof *found->numbers);
    return found->awaitables && found->links && found->numbers;
}

static void find(finder *finder)
{
    const gcd_graph *graph = finder->graph;
    gcd_continuations *found = finder->found;
    for (gcd_node node = 0; node < graph->node_count && !finder->failed; node++) {
        gcd_task_role role = role_of(finder, node);
        if (role == GCD_TASK_METHOD)
            add_method(finder, node);
        else if (role == GCD_TASK_OF_FRAMES)
            add_chain(finder, node);
        else if (role == GCD_TASK_PLAIN || role == GCD_TASK_PROMISE)
            add_awaitable(finder, node);
    }
    for (uint32_t index = 0; index < found->count && !finder->failed; index++) {
        uint32_t first = found->link_count;
        gcd_node node = found->awaitables[index].node;
        (role_of(finder, node) == GCD_TASK_FRAME ? link_frame : link_continuations)(finder, node);
        found->awaitables[index].first_link = first;
        found->awaitables[index].link_count = found->link_count - first;
    }
}

bool gcd_continuations_find(const gcd_graph *graph, gcd_continuations *found)
{
    *found = (gcd_continuations){0};
    finder finder = {.graph = graph,
                     .found = found,
                     .sentinel = gcd_completion_sentinel(graph),
                     .roles = gcd_large_array(graph->type_count, 1),
                     .continuation_fields = gcd_bits_new(graph->field_count),
                     .lists_read = gcd_bits_new(graph->node_count)};
    finder.failed = !finder.roles || !finder.continuation_fields || !finder.lists_read || !prepare(&finder);
    if (!finder.failed)
        find(&finder);
    add_states(graph, found);
    ep_id_map_free(&finder.resumes);
    free(finder.roles);
    free(finder.continuation_fields);
    free(finder.lists_read);
    return !finder.failed;
}

void gcd_continuations_free(gcd_continuations *found)
{
    free(found->awaitables);
    free(found->links);
    free(found->numbers);
    *found = (gcd_continuations){0};
}
