#include "gcdump/analysis/paths/paths.h"

#include <stdlib.h>

#include "gcdump/analysis/paths/path.h"
#include "gcdump/analysis/paths/shortest.h"
#include "gcdump/heap/bits.h"

#define LOOK_AHEAD 48U

typedef struct ending {
    uint32_t type_path;
    uint64_t count, bytes;
} ending;

typedef struct tracing {
    const gcd_graph *graph;
    const gcd_paths_query *query;
    gcd_meaning *meanings;
    gcd_shortest shortest;
    gcd_type_path_builder *builder;
    uint32_t node_type_path; /* Of query->node, if no root reaches it. */
    gcd_paths *result;
} tracing;

static bool is_asked_about(const tracing *t, gcd_node node)
{
    return t->query->types ? t->query->types[t->graph->node_types[node]] : node == t->query->node;
}

/* The references just as they are, without the groups above the root. Only a run of objects of one type that
 * one field links is a single step. */
static bool trace_object(const tracing *t, gcd_path *path)
{
    const gcd_shortest *shortest = &t->shortest;
    uint32_t rank = 0, field = GCD_FIELD_NONE;
    while (shortest->nodes[rank] != t->query->node)
        rank++;
    for (size_t capacity = 0; !path->root_type; rank = shortest->holders[rank]) {
        const gcd_type *type = gcd_node_type(t->graph, shortest->nodes[rank]);
        gcd_step step = {.type = type->name,
                         .module = type->module,
                         .field = field >= GCD_FIRST_NAMED_FIELD ? t->graph->field_names[field] : NULL,
                         .count = rank >= shortest->group_count,
                         .weak_key = field == GCD_FIELD_WEAK_TABLE};
        gcd_step *below = path->step_count > 0 ? &path->steps[path->step_count - 1] : NULL;
        if (below && below->type == step.type && below->field == step.field && !below->weak_key &&
            !step.weak_key) {
            below->count++;
            below->chain = true;
        } else if (ep_array_reserve(&path->steps, &capacity, path->step_count + 1, sizeof step)) {
            path->steps[path->step_count++] = step;
        } else {
            return false;
        }
        path->root_type = rank < shortest->group_count ? type : NULL;
        field = shortest->fields ? shortest->fields[rank] : GCD_FIELD_NONE;
    }
    path->root = gcd_root_kind_of(path->root_type);
    for (gcd_step *low = path->steps, *high = low + path->step_count - 1; low < high; low++, high--) {
        gcd_step kept = *low;
        *low = *high;
        *high = kept;
    }
    return true;
}

static bool type_path_reached_nodes(tracing *t)
{
    gcd_shortest *shortest = &t->shortest;
    uint64_t *on_a_path = gcd_bits_new(shortest->count);
    if (!on_a_path)
        return false;

    for (uint32_t rank = shortest->count; rank-- > 0;) {
        if (rank >= LOOK_AHEAD)
            __builtin_prefetch(&t->graph->node_types[shortest->nodes[rank - LOOK_AHEAD]]);
        if (is_asked_about(t, shortest->nodes[rank]))
            gcd_bits_add(on_a_path, rank);
        if (gcd_bits_has(on_a_path, rank))
            gcd_bits_add(on_a_path, shortest->holders[rank]);
    }
    gcd_shortest_to_type_paths(t->graph, shortest, on_a_path, t->builder);

    free(on_a_path);
    return true;
}

/* An object that the search missed is either released by the exclusions, or was never reachable. */
static bool type_path_missed_nodes(tracing *t)
{
    const gcd_graph *graph = t->graph;
    gcd_shortest unhindered = {0};
    bool ok = t->query->excluded_count == 0 || gcd_shortest_find(graph, t->meanings, NULL, 0, &unhindered);
    double released = 0;
    for (gcd_node node = 0; ok && node < graph->node_count; node++) {
        if (gcd_bits_has(t->shortest.reached, node) || !is_asked_about(t, node))
            continue;
        if (unhindered.reached && gcd_bits_has(unhindered.reached, node)) {
            released += gcd_node_weight(graph, node);
            t->result->released_bytes += gcd_node_bytes(graph, node);
        } else {
            t->node_type_path = gcd_type_path_unreached(graph, node, t->builder);
        }
    }
    t->result->released_count = (uint64_t)(released + 0.5);
    gcd_shortest_free(&unhindered);
    return ok;
}

static int compare_endings(const void *left, const void *right)
{
    const ending *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return a->type_path < b->type_path ? -1 : 1;
}

static size_t list_endings(const tracing *t, const gcd_type_paths *type_paths, ending *endings)
{
    if (!t->query->types) {
        if (t->node_type_path == GCD_NO_TYPE_PATH)
            return 0;
        endings[0] = (ending){t->node_type_path, 1, gcd_node_size(t->graph, t->query->node)};
        return 1;
    }
    size_t count = 0;
    for (uint32_t index = 0; index < type_paths->count; index++) {
        const gcd_type_path *type_path = &type_paths->items[index];
        if (type_path->type < GCD_TYPE_ELIDED && t->query->types[type_path->type])
            endings[count++] = (ending){index, type_path->figures.count, type_path->figures.bytes};
    }
    qsort(endings, count, sizeof *endings, compare_endings);
    return count;
}

static bool list_paths(tracing *t)
{
    gcd_paths *result = t->result;
    gcd_type_paths type_paths = gcd_finish_type_paths(t->graph, t->builder);
    ending *endings = calloc(type_paths.count, sizeof *endings);
    if (!endings)
        return false;
    size_t count = list_endings(t, &type_paths, endings), limit = t->query->max_paths;
    result->omitted_paths = limit && count > limit ? count - limit : 0;
    result->count = result->released_count;
    result->bytes = result->released_bytes;
    result->paths = calloc(count - result->omitted_paths + 1, sizeof *result->paths);
    bool ok = result->paths != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        result->count += endings[i].count;
        result->bytes += endings[i].bytes;
        if (i >= count - result->omitted_paths)
            continue;
        gcd_merged_path *merged = &result->paths[result->path_count++];
        *merged = (gcd_merged_path){.count = endings[i].count, .bytes = endings[i].bytes};
        ok = gcd_type_path_path(&type_paths, endings[i].type_path, &merged->path, NULL);
    }
    free(endings);
    return ok;
}

static bool find_paths(tracing *t)
{
    gcd_paths *result = t->result;
    if (t->query->types || !gcd_bits_has(t->shortest.reached, t->query->node))
        return type_path_reached_nodes(t) && type_path_missed_nodes(t) && !t->builder->failed &&
               list_paths(t);
    if (!(result->paths = calloc(1, sizeof *result->paths)))
        return false;
    result->path_count = result->count = result->paths->count = 1;
    result->bytes = result->paths->bytes = gcd_node_size(t->graph, t->query->node);
    return trace_object(t, &result->paths->path);
}

bool gcd_paths_find(const gcd_graph *graph, const gcd_paths_query *query, gcd_paths *paths, ep_error *error)
{
    *paths = (gcd_paths){0};
    if (graph->node_count == 0)
        return true;
    tracing t = {.graph = graph, .query = query, .node_type_path = GCD_NO_TYPE_PATH, .result = paths};
    t.meanings = gcd_meanings_of(graph, gcd_runtime_of(graph));
    t.builder = gcd_type_path_builder_new(graph, t.meanings, graph->node_types[graph->root]);
    bool ok = t.builder && t.meanings &&
              gcd_shortest_find(graph, t.meanings, query->excluded, query->excluded_count, &t.shortest) &&
              find_paths(&t);
    paths->excluded_any = t.shortest.excluded_any;
    gcd_shortest_free(&t.shortest);
    gcd_type_path_builder_free(t.builder);
    free(t.meanings);
    if (ok)
        return true;
    gcd_paths_free(paths);
    return ep_fail_memory(error, "the paths from the roots");
}

void gcd_paths_free(gcd_paths *paths)
{
    for (size_t i = 0; i < paths->path_count; i++)
        gcd_path_free(&paths->paths[i].path);
    free(paths->paths);
    *paths = (gcd_paths){0};
}
