/* The shortest paths from the roots, which people read best. */
#include "gcdump/analysis/paths/shortest.h"

#include <stdlib.h>

#include "eventpipe/base/codec.h"
#include "eventpipe/base/error.h"
#include "gcdump/analysis/paths/path.h"
#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/heap/bits.h"
#include "gcdump/heap/types.h"

/* The references that a search for paths is told to ignore. */

typedef struct gcd_exclusions {
    const gcd_graph *graph;
    const char *const *texts;
    size_t text_count;
    ep_id_map verdicts;      /* By type and field. */
    ep_id_map static_values; /* The nodes that excluded statics hold. */
    bool matched;
    bool failed; /* Out of memory. */
} gcd_exclusions;

#define UNDECIDED 2

/* People copy a retainer from our output or from another tool's, so each spelling of it is tried. */
static char *spellings_of(const gcd_graph *graph, gcd_node node, uint32_t edge)
{
    const gcd_type *type = gcd_node_type(graph, node);
    uint32_t field = gcd_edge_field(graph, edge);
    gcd_step step = {.type = type->name,
                     .field = field > GCD_FIELD_WEAK_TABLE ? graph->field_names[field] : NULL};
    gcd_path path = {
        .steps = &step, .step_count = 1, .root_type = type->kind == GCD_TYPE_OBJECT ? NULL : type};
    ep_buffer text = {0};
    ep_buffer_printf(&text, "%s\n%s.%s\n", gcd_stock_name(type), type->name, step.field ? step.field : "");
    gcd_step_label(&text, &path, 0, 0);
    if (!type->field)
        return ep_buffer_take_string(&text);
    /* A static without its class, and without its class's namespace. */
    gcd_type brief = *type;
    const char *owners[] = {NULL, type->owner ? gcd_simple_name(type->owner).start : NULL};
    for (size_t i = 0; i < EP_COUNT_OF(owners); i++) {
        brief.owner = (char *)owners[i];
        ep_buffer_u8(&text, '\n');
        gcd_root_label(&text, &brief, 0);
    }
    ep_buffer_printf(&text, "\n" GCD_STATIC_PREFIX "%s]", type->field);
    return ep_buffer_take_string(&text);
}

static bool is_named(gcd_exclusions *exclusions, gcd_node node, uint32_t edge)
{
    const gcd_graph *graph = exclusions->graph;
    uint64_t key = (uint64_t)graph->node_types[node] << 32 | gcd_edge_field(graph, edge);
    uint64_t *verdict = ep_id_map_add(&exclusions->verdicts, key, UNDECIDED);
    if (verdict && *verdict != UNDECIDED)
        return *verdict;
    char *spellings = verdict ? spellings_of(graph, node, edge) : NULL;
    if (!spellings) {
        exclusions->failed = true;
        return false;
    }
    *verdict = false;
    for (size_t i = 0; i < exclusions->text_count; i++)
        *verdict |= strcasestr(spellings, exclusions->texts[i]) != NULL;
    free(spellings);
    return *verdict;
}

/* Whether to ignore this edge of this node. Ask about statics before handles: CoreCLR keeps statics
 * in arrays that handles hold (`may_hold_statics`), and those references go with the static's own. */
static bool gcd_excludes(gcd_exclusions *exclusions, gcd_node node, uint32_t edge, bool may_hold_statics)
{
    gcd_node target = exclusions->graph->edge_targets[edge];
    if (!is_named(exclusions, node, edge))
        return may_hold_statics && ep_id_map_find(&exclusions->static_values, target);
    exclusions->matched = true;
    if (gcd_node_type(exclusions->graph, node)->field &&
        !ep_id_map_add(&exclusions->static_values, target, 0))
        exclusions->failed = true;
    return true;
}

static void exclusions_free(gcd_exclusions *exclusions)
{
    ep_id_map_free(&exclusions->verdicts);
    ep_id_map_free(&exclusions->static_values);
}

/* A container keeps a singleton in a slot of its own, or in a map of its root scope. The scope's other
 * collections, such as that of what it must dispose of, hold transient objects too, and are not entered. */

typedef struct walk {
    const gcd_graph *graph;
    const gcd_meaning *meanings;
    gcd_singletons *result;
    gcd_node *pending;
    size_t pending_count, capacity;
} walk;

static gcd_meaning meaning_at(const walk *w, gcd_node node)
{
    return w->meanings[w->graph->node_types[node]];
}

static bool enter(walk *w, gcd_node node, gcd_singleton kind)
{
    if (ep_id_map_find(&w->result->nodes, node))
        return true;
    if (!ep_id_map_add(&w->result->nodes, node, kind) ||
        !ep_array_reserve(&w->pending, &w->capacity, w->pending_count + 1, sizeof *w->pending))
        return false;
    if (kind != GCD_SINGLETON)
        w->pending[w->pending_count++] = node;
    return true;
}

static bool follow(walk *w, gcd_meaning from, gcd_node node)
{
    gcd_meaning to = meaning_at(w, node);
    if (from.construct == GCD_IS_DI_CONTAINER)
        return to.construct != GCD_IS_DI_SCOPE || enter(w, node, GCD_ROOT_SCOPE);
    if (from.construct == GCD_IS_DI_SCOPE)
        return to.construct != GCD_IS_MAP || enter(w, node, GCD_NO_SINGLETON);
    if (to.shape == GCD_SHAPE_PART)
        return from.construct == GCD_IS_DI_SINGLETON_SLOT || to.flags & GCD_MEANS_DELEGATE ||
               enter(w, node, GCD_NO_SINGLETON);
    bool is_service = (gcd_is_distinctive(to) || to.shape == GCD_SHAPE_COLLECTION) &&
                      !(to.flags & (GCD_MEANS_DI | GCD_MEANS_REFLECTION));
    return !is_service || enter(w, node, GCD_SINGLETON);
}

/* False when out of memory. Free `nodes` either way. */
static bool singletons_find(const gcd_graph *graph, const gcd_meaning *meanings, gcd_singletons *singletons)
{
    *singletons = (gcd_singletons){0};
    bool has_any = false, ok = true;
    for (uint32_t type = 0; type < graph->type_count; type++)
        has_any |= meanings[type].flags & GCD_MEANS_DI;
    walk w = {.graph = graph, .meanings = meanings, .result = singletons};
    uint32_t containers = 0;
    for (gcd_node node = 0; has_any && ok && node < graph->node_count; node++) {
        gcd_construct construct = meaning_at(&w, node).construct;
        if (construct == GCD_IS_DI_CONTAINER && containers++ < GCD_MAX_CONTAINERS)
            singletons->containers[containers - 1] = node;
        if (construct == GCD_IS_DI_CONTAINER || construct == GCD_IS_DI_SINGLETON_SLOT)
            ok = enter(&w, node, GCD_NO_SINGLETON);
    }
    singletons->container_count = containers <= GCD_MAX_CONTAINERS ? containers : 0;
    while (ok && w.pending_count > 0) {
        gcd_node node = w.pending[--w.pending_count];
        for (uint32_t edge = graph->first_edge[node]; ok && edge < graph->first_edge[node + 1]; edge++)
            ok = follow(&w, meaning_at(&w, node), graph->edge_targets[edge]);
    }
    free(w.pending);
    return ok;
}

/* A breadth-first search that puts some references off. In a busy service, requests in flight reach nearly
 * everything, and differently in each dump; and whoever holds one entry of a doubly linked list reaches all
 * the others. So an edge into such an object waits until all that lasts has been reached some other way.
 * Every edge is still followed in the end, so the same nodes are reached, each by a real path. */

#define LOOK_AHEAD 32

/* In the order in which they are taken up. */
typedef enum delay {
    LIST_ENTRY,  /* Entered from the side, and not from its list. */
    CALLED_BACK, /* Held by a delegate or a registration, which says little of who owns it. */
    WAITING_METHOD,
    IN_FLIGHT,
    IN_A_LOCAL, /* A collection or the like, which some object may own as a field: of an async method, */
    ON_A_STACK, /* or of a thread. */
    NO_DELAY,
} delay;

typedef struct delayed_edge {
    uint32_t holder, edge;
} delayed_edge;

typedef struct edge_queue {
    delayed_edge *items;
    size_t next, count, capacity;
} edge_queue;

typedef struct search {
    const gcd_graph *graph;
    const gcd_meaning *meanings;
    gcd_shortest *result;
    gcd_exclusions exclusions;
    gcd_root_group *groups; /* They have the first ranks, in this order. */
    uint32_t group_count;
    uint32_t next_rank;  /* The first whose edges have not been followed. */
    uint64_t *delayable; /* The nodes whose edges, in or out, may be put off. */
    edge_queue queues[NO_DELAY];
    bool failed;
} search;

static delay delay_of(gcd_meaning meaning)
{
    switch (meaning.construct) {
    case GCD_IS_TIMER:
    case GCD_IS_CANCELLATION_CALLBACK:
    case GCD_IS_LIST_NODE:
    case GCD_IS_SLOT_ARRAY:
        return LIST_ENTRY;
    case GCD_IS_ASYNC_METHOD:
        return WAITING_METHOD;
    case GCD_IS_EXECUTION_CONTEXT:
    case GCD_IS_THREAD:
        return IN_FLIGHT;
    default:
        return meaning.flags & GCD_MEANS_FOLLOWS_LOAD && !(meaning.flags & GCD_MEANS_ARRAY) ? IN_FLIGHT
                                                                                            : NO_DELAY;
    }
}

static bool calls_back(gcd_meaning meaning)
{
    return meaning.flags & GCD_MEANS_DELEGATE || meaning.construct == GCD_IS_CANCELLATION_CALLBACK;
}

static bool find_delayable(search *s)
{
    const gcd_graph *graph = s->graph;
    uint64_t *types = gcd_bits_new(graph->type_count);
    bool has_any = false;
    for (uint32_t type = 0; types && type < graph->type_count; type++) {
        if (delay_of(s->meanings[type]) != NO_DELAY || calls_back(s->meanings[type])) {
            gcd_bits_add(types, type);
            has_any = true;
        }
    }
    s->delayable = types ? gcd_bits_new(graph->node_count) : NULL;
    for (gcd_node node = 0; s->delayable && has_any && node < graph->node_count; node++)
        if (gcd_bits_has(types, graph->node_types[node]))
            gcd_bits_add(s->delayable, node);
    for (uint32_t group = 0; s->delayable && group < s->group_count; group++)
        gcd_bits_add(s->delayable, s->groups[group].node);
    free(types);
    return s->delayable != NULL;
}

static inline void reach(gcd_shortest *result, gcd_node node, uint32_t holder, uint32_t field)
{
    gcd_bits_add(result->reached, node);
    if (result->fields)
        result->fields[result->count] = field;
    result->nodes[result->count] = node;
    result->holders[result->count++] = holder;
}

EP_INLINE void cross(const gcd_graph *graph, gcd_shortest *result, uint32_t holder, uint32_t edge)
{
    reach(result, graph->edge_targets[edge], holder,
          result->fields ? gcd_edge_field(graph, edge) : GCD_FIELD_NONE);
}

static bool is_excluded(search *s, uint32_t rank, uint32_t edge)
{
    uint32_t holder = s->result->holders[rank];
    bool held_by_root = holder < s->group_count && s->groups[holder].kind > GCD_ROOT_THREAD_STATIC;
    bool may_hold_statics =
        held_by_root &&
        s->meanings[s->graph->node_types[s->result->nodes[rank]]].construct == GCD_IS_OBJECT_ARRAY;
    return gcd_excludes(&s->exclusions, s->result->nodes[rank], edge, may_hold_statics);
}

static bool is_put_off(search *s, uint32_t rank, uint32_t edge)
{
    const uint32_t *types = s->graph->node_types;
    gcd_meaning from = s->meanings[types[s->result->nodes[rank]]];
    gcd_meaning to = s->meanings[types[s->graph->edge_targets[edge]]];
    delay wait = delay_of(to);
    bool is_from_list = to.construct == GCD_IS_SLOT_ARRAY
                            ? from.construct != GCD_IS_THREAD_LOCAL_SLOT
                            : delay_of(from) == LIST_ENTRY || from.construct == GCD_IS_TIMER_QUEUE ||
                                  from.construct == GCD_IS_CANCELLATION_LIST ||
                                  from.construct == GCD_IS_LINKED_LIST;
    bool is_local = rank < s->group_count ? s->groups[rank].kind == GCD_ROOT_LOCAL
                                          : from.construct == GCD_IS_ASYNC_METHOD;
    if (is_local && gcd_is_core(to) && to.construct != GCD_IS_ASYNC_METHOD)
        wait = rank < s->group_count ? ON_A_STACK : IN_A_LOCAL;
    else if (from.construct == GCD_IS_THREAD && to.construct == GCD_IS_EXECUTION_CONTEXT)
        wait = ON_A_STACK; /* It is that of whatever the thread happens to run. */
    else if (wait == NO_DELAY && calls_back(from))
        wait = CALLED_BACK;
    if (wait == NO_DELAY || (wait == LIST_ENTRY && is_from_list))
        return false;
    edge_queue *queue = &s->queues[wait];
    if (ep_array_reserve(&queue->items, &queue->capacity, queue->count + 1, sizeof *queue->items))
        queue->items[queue->count++] = (delayed_edge){rank, edge};
    else
        s->failed = true;
    return true;
}

/* Follows the edges of the ranks from `rank` on, up to `end` or as far as there are any. The graph and the
 * result are copies here, so that stores to the arrays cannot be taken to change them. */
static void follow_edges(search *s, uint32_t rank, uint32_t end)
{
    const gcd_graph graph = *s->graph;
    gcd_shortest result = *s->result;
    const uint64_t *delayable = s->delayable;
    const bool excludes = s->exclusions.text_count > 0;
    for (; rank < result.count && rank < end; rank++) {
        gcd_prefetch_queue(&graph, result.nodes + rank, result.count - rank);
        if (result.count - rank > LOOK_AHEAD && gcd_bits_has(delayable, result.nodes[rank + LOOK_AHEAD]))
            __builtin_prefetch(&graph.node_types[result.nodes[rank + LOOK_AHEAD]]);
        gcd_node node = result.nodes[rank];
        bool may_delay_all = gcd_bits_has(delayable, node);
        for (uint32_t edge = graph.first_edge[node], last = graph.first_edge[node + 1]; edge < last; edge++) {
            gcd_node target = graph.edge_targets[edge];
            if (!gcd_bits_has(result.reached, target) && !(excludes && is_excluded(s, rank, edge)) &&
                !((may_delay_all || gcd_bits_has(delayable, target)) && is_put_off(s, rank, edge)))
                cross(&graph, &result, rank, edge);
        }
    }
    s->result->count = result.count;
}

static void search_on(search *s)
{
    follow_edges(s, s->next_rank, UINT32_MAX);
    s->next_rank = s->result->count;
}

/* Takes up the edges of the most urgent queue, and searches on from there. False if all are empty. */
static bool resume(search *s)
{
    for (delay wait = 0; wait < NO_DELAY; wait++) {
        edge_queue *queue = &s->queues[wait];
        if (queue->next == queue->count)
            continue;
        for (; queue->next < queue->count; queue->next++) {
            if (queue->count - queue->next > LOOK_AHEAD)
                gcd_prefetch_edge(s->graph, queue->items[queue->next + LOOK_AHEAD].edge);
            delayed_edge item = queue->items[queue->next];
            if (!gcd_bits_has(s->result->reached, s->graph->edge_targets[item.edge]))
                cross(s->graph, s->result, item.holder, item.edge);
        }
        search_on(s);
        return true;
    }
    return false;
}

/* A static holds one object. Stock files give a root to each copy of a collectible assembly's static, though
 * that keeps nothing alive, and then several objects share the root. */
static bool is_shared_static(const search *s, uint32_t group)
{
    gcd_node node = s->groups[group].node;
    const gcd_type *type = gcd_node_type(s->graph, node);
    return s->groups[group].kind == GCD_ROOT_STATIC && type->field && !type->owner &&
           s->graph->first_edge[node + 1] - s->graph->first_edge[node] > 1;
}

static void search_from(search *s, gcd_root_kind kind, bool uncertain)
{
    for (int shared = 0; shared <= 1; shared++) {
        for (uint32_t group = 0; group < s->group_count; group++)
            if (s->groups[group].kind == kind && s->groups[group].is_uncertain == uncertain &&
                is_shared_static(s, group) == shared)
                follow_edges(s, group, group + 1);
        search_on(s);
    }
}

static bool lacks_a_container(const search *s)
{
    const gcd_singletons *singletons = &s->result->singletons;
    for (uint32_t i = 0; i < singletons->container_count; i++)
        if (!gcd_bits_has(s->result->reached, singletons->containers[i]))
            return true;
    return false;
}

/* Of the ranks from `first` on, keeps only those on the way to a container. They keep their order, so holders
 * still come first. The containers' contents are then searched ahead of everything else. */
static void keep_ways_to_containers(search *s, uint32_t first, uint32_t *new_ranks)
{
    gcd_shortest *result = s->result;
    uint32_t end = result->count;
    for (uint32_t rank = end; rank-- > first;) {
        new_ranks[rank - first] |=
            s->meanings[s->graph->node_types[result->nodes[rank]]].construct == GCD_IS_DI_CONTAINER;
        if (new_ranks[rank - first] && result->holders[rank] >= first)
            new_ranks[result->holders[rank] - first] = 1;
        result->reached[result->nodes[rank] / 64] &= ~(UINT64_C(1) << result->nodes[rank] % 64);
    }
    result->count = s->next_rank = first;
    for (uint32_t rank = first; rank < end; rank++) {
        if (!new_ranks[rank - first])
            continue;
        uint32_t holder = result->holders[rank];
        new_ranks[rank - first] = result->count;
        reach(result, result->nodes[rank], holder >= first ? new_ranks[holder - first] : holder,
              result->fields ? result->fields[rank] : GCD_FIELD_NONE);
    }
}

/* A container may be reachable only through a waiting method or a local variable. Its singletons last all
 * the same, so a trial search finds a way to it, and the rest of that search is undone. */
static void search_from_containers(search *s)
{
    if (!lacks_a_container(s))
        return;
    uint32_t first = s->result->count;
    edge_queue before[NO_DELAY];
    memcpy(before, s->queues, sizeof before);
    while (lacks_a_container(s) && resume(s))
        continue;
    if (lacks_a_container(s))
        search_from(s, GCD_ROOT_LOCAL, false);
    while (lacks_a_container(s) && resume(s))
        continue;
    for (delay wait = 0; wait < NO_DELAY; wait++) {
        s->queues[wait].next = before[wait].next;
        s->queues[wait].count = before[wait].count;
    }
    uint32_t *new_ranks = gcd_large_array(s->result->count - first, sizeof *new_ranks);
    if (new_ranks)
        keep_ways_to_containers(s, first, new_ranks);
    s->failed |= !new_ranks;
    free(new_ranks);
    search_on(s);
}

static void search_all(search *s)
{
    for (uint32_t group = 0; group < s->group_count; group++)
        reach(s->result, s->groups[group].node, s->groups[group].parent, GCD_FIELD_NONE);
    s->result->group_count = s->next_rank = s->group_count;
    for (int uncertain = 0; uncertain <= 1; uncertain++) {
        for (gcd_root_kind kind = 0; kind < GCD_ROOT_NONE; kind++) {
            search_from(s, kind, uncertain);
            if (kind == GCD_ROOT_OTHER && !uncertain)
                search_from_containers(s);
            while (kind >= GCD_ROOT_OTHER && resume(s))
                continue;
        }
    }
}

bool gcd_shortest_find(const gcd_graph *graph, const gcd_meaning *meanings, const char *const *excluded,
                       size_t excluded_count, gcd_shortest *shortest)
{
    bool has_fields = graph->edge_fields || graph->weak_table_edges.count > 0;
    *shortest = (gcd_shortest){
        .nodes = gcd_large_array(graph->node_count, sizeof(gcd_node)),
        .holders = gcd_large_array(graph->node_count, sizeof(uint32_t)),
        .fields = has_fields ? gcd_large_array(graph->node_count, sizeof(uint32_t)) : NULL,
        .reached = gcd_bits_new(graph->node_count),
    };
    search s = {.graph = graph,
                .meanings = meanings,
                .result = shortest,
                .exclusions = {.graph = graph, .texts = excluded, .text_count = excluded_count}};
    s.groups = gcd_root_groups(graph, &s.group_count);
    bool ok = s.groups && shortest->nodes && shortest->holders && shortest->reached &&
              (shortest->fields || !has_fields) && find_delayable(&s) &&
              singletons_find(graph, meanings, &shortest->singletons);
    if (ok)
        search_all(&s);
    shortest->excluded_any = s.exclusions.matched;
    free(s.groups);
    free(s.delayable);
    for (delay wait = 0; wait < NO_DELAY; wait++)
        free(s.queues[wait].items);
    exclusions_free(&s.exclusions);
    return ok && !s.exclusions.failed && !s.failed;
}

void gcd_shortest_free(gcd_shortest *shortest)
{
    free(shortest->nodes);
    free(shortest->holders);
    free(shortest->fields);
    free(shortest->reached);
    ep_id_map_free(&shortest->singletons.nodes);
    *shortest = (gcd_shortest){0};
}

/* Merges the shortest paths of single nodes into type paths. */

#define RANKS_AHEAD 48

/* Where a static's class is not known, statics of one name and type share a root. Its edges tell them apart.
 */
static unsigned sibling_of(const gcd_graph *graph, gcd_node root, gcd_node node)
{
    const gcd_type *type = gcd_node_type(graph, root);
    uint32_t first = graph->first_edge[root], count = graph->first_edge[root + 1] - first;
    if (type->root != GCD_ROOT_STATIC || !type->field || type->owner || count > GCD_MAX_SIBLINGS)
        return 0;
    unsigned sibling = 0;
    while (sibling + 1 < count && graph->edge_targets[first + sibling] != node)
        sibling++;
    return sibling;
}

void gcd_shortest_to_type_paths(const gcd_graph *graph, gcd_shortest *shortest, const uint64_t *wanted,
                                gcd_type_path_builder *builder)
{
    const gcd_graph heap = *graph; /* These two are copies, which the stores cannot alias. */
    const gcd_shortest ranks = *shortest;
    uint32_t *type_paths = ranks.holders;
    gcd_join_type_path(builder, 0, graph, graph->root);
    for (uint32_t rank = 1; rank < ranks.count; rank++) {
        if (ranks.count - rank > RANKS_AHEAD) {
            __builtin_prefetch(&heap.node_types[ranks.nodes[rank + RANKS_AHEAD]]);
            __builtin_prefetch(&heap.node_sizes[ranks.nodes[rank + RANKS_AHEAD]]);
        }
        if (wanted && !gcd_bits_has(wanted, rank))
            continue;
        gcd_node node = ranks.nodes[rank];
        uint32_t holder = ranks.holders[rank], label = ranks.fields ? ranks.fields[rank] : GCD_FIELD_NONE;
        if (holder < ranks.group_count)
            label = gcd_sibling_label(label, sibling_of(graph, ranks.nodes[holder], node));
        uint32_t own = type_paths[rank] =
            gcd_type_path_step(builder, gcd_eliding_step, type_paths[holder], heap.node_types[node], label);
        gcd_join_type_path(builder, own, &heap, node);
        gcd_type_path *path = &builder->items[own];
        const uint64_t *singleton =
            path->figures.count <= GCD_MAX_CONTAINERS ? ep_id_map_find(&ranks.singletons.nodes, node) : NULL;
        if (singleton && *singleton)
            path->singleton = (uint8_t)*singleton;
    }
    free(shortest->fields);
    shortest->fields = NULL;
}

uint32_t gcd_type_path_unreached(const gcd_graph *graph, gcd_node node, gcd_type_path_builder *builder)
{
    uint32_t group = gcd_type_path_child(builder, 0, GCD_TYPE_UNREACHED, GCD_FIELD_NONE);
    uint32_t type_path = gcd_type_path_child(builder, group, graph->node_types[node], GCD_FIELD_NONE);
    gcd_join_type_path(builder, type_path, graph, node);
    return type_path;
}

gcd_type_paths gcd_finish_type_paths(const gcd_graph *graph, gcd_type_path_builder *builder)
{
    for (gcd_type_path *type_path = builder->items; type_path < builder->items + builder->count; type_path++)
        if (type_path->type < GCD_TYPE_ELIDED)
            type_path->figures.count = gcd_objects_of(graph, type_path->type, type_path->figures.count);
    return (gcd_type_paths){builder->items, builder->count, graph->types, graph->field_names,
                            graph->edge_fields != NULL};
}
