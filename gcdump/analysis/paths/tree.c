#include "gcdump/analysis/paths/tree.h"

#include <stdlib.h>

#include "gcdump/analysis/paths/path.h"
#include "gcdump/analysis/paths/type_paths.h"
#include "gcdump/heap/large_array.h"

#define LOOK_AHEAD 16U

/* The groups are type paths through the dominator tree. Type path 0 stands above the rows of depth 0. */
typedef struct group {
    uint32_t largest;                  /* A place. */
    uint64_t largest_size;             /* 1 more than it retains. */
    uint32_t first_child, child_count; /* Within `ranked`. */
    gcd_row_fields fields;
} group;

typedef struct member {
    uint32_t place, type_path;
} member;

typedef struct grouping {
    const gcd_graph *graph;
    const gcd_dominators *dominators;
    const gcd_tree_options *options;
    gcd_type_path_builder *type_paths;
    member *members;               /* A queue, so that the limit on type paths costs only the deepest ones. */
    uint32_t member_count, queued; /* Those that have left the queue and were kept, and its end. */
    group *groups;
    uint32_t *ranked; /* Type paths by parent, and then by falling retained size. */
    gcd_tree *tree;
    size_t row_capacity;
} grouping;

static void enqueue(grouping *g, uint32_t place, uint32_t above)
{
    g->members[g->queued++] = (member){place, above};
}

/* Finds the type path of one that was queued with its holder's, and queues those that it holds in turn. */
static void add_member(grouping *g, member next)
{
    const gcd_dominators *tree = g->dominators;
    gcd_node node = tree->nodes[next.place];
    uint32_t type_path = gcd_type_path_step(g->type_paths, gcd_exact_step, next.type_path,
                                            g->graph->node_types[node], GCD_FIELD_NONE);
    if (type_path == GCD_NO_TYPE_PATH) {
        g->type_paths->items[next.type_path].figures.retained += tree->retained[next.place];
        return;
    }
    gcd_figures *figures = &g->type_paths->items[type_path].figures;
    figures->count++;
    figures->bytes += gcd_node_bytes(g->graph, node);
    g->members[g->member_count++] = (member){next.place, type_path};
    for (uint32_t child = next.place + 1, end = tree->ends[next.place]; child < end;
         child = tree->ends[child])
        enqueue(g, child, type_path);
}

static void add_top_members(grouping *g)
{
    const gcd_dominators *dominators = g->dominators;
    const gcd_tree_options *options = g->options;
    bool from_root = !options->start_types && !options->start_node;
    for (uint32_t place = 0; place < dominators->count;) {
        gcd_node node = dominators->nodes[place];
        bool starts = from_root || (options->start_types ? options->start_types[g->graph->node_types[node]]
                                                         : node == *options->start_node);
        uint32_t above = 0;
        if (from_root && place > 0)
            above = gcd_type_path_child(g->type_paths, 0, GCD_TYPE_UNREACHED, GCD_FIELD_NONE);
        if (starts)
            enqueue(g, place, above);
        place = starts ? dominators->ends[place] : place + 1;
    }
}

static void group_nodes(grouping *g)
{
    const gcd_dominators *tree = g->dominators;
    add_top_members(g);
    for (uint32_t i = 0; i < g->queued; i++) {
        if (g->queued - i > 2 * LOOK_AHEAD) {
            __builtin_prefetch(&tree->nodes[g->members[i + 2 * LOOK_AHEAD].place]);
            __builtin_prefetch(&tree->ends[g->members[i + 2 * LOOK_AHEAD].place]);
            __builtin_prefetch(&g->graph->node_types[tree->nodes[g->members[i + LOOK_AHEAD].place]]);
            __builtin_prefetch(&g->graph->node_sizes[tree->nodes[g->members[i + LOOK_AHEAD].place]]);
        }
        add_member(g, g->members[i]);
    }
    gcd_type_path *type_paths = g->type_paths->items;
    for (uint32_t type_path = g->type_paths->count - 1; type_path > 0; type_path--) {
        type_paths[type_path].figures.retained += type_paths[type_path].figures.bytes;
        type_paths[type_paths[type_path].parent].figures.retained += type_paths[type_path].figures.retained;
    }
}

static int compare_type_paths(const void *left, const void *right, void *context)
{
    uint32_t index_a = *(const uint32_t *)left, index_b = *(const uint32_t *)right;
    const gcd_type_path *a = (const gcd_type_path *)context + index_a,
                        *b = (const gcd_type_path *)context + index_b;
    if (a->parent != b->parent)
        return a->parent < b->parent ? -1 : 1;
    if ((a->type == GCD_TYPE_UNREACHED) != (b->type == GCD_TYPE_UNREACHED))
        return a->type == GCD_TYPE_UNREACHED ? 1 : -1;
    if (a->figures.retained != b->figures.retained)
        return a->figures.retained > b->figures.retained ? -1 : 1;
    return index_a < index_b ? -1 : 1;
}

static bool rank_groups(grouping *g)
{
    uint32_t count = g->type_paths->count;
    g->groups = calloc(count, sizeof *g->groups);
    g->ranked = calloc(count, sizeof *g->ranked);
    if (!g->groups || !g->ranked)
        return false;
    for (uint32_t i = 0; i < g->member_count; i++) {
        if (g->member_count - i > 2 * LOOK_AHEAD)
            __builtin_prefetch(&g->dominators->retained[g->members[i + 2 * LOOK_AHEAD].place]);
        group *own = &g->groups[g->members[i].type_path];
        uint64_t size = g->dominators->retained[g->members[i].place] + 1;
        if (size > own->largest_size)
            *own = (group){.largest = g->members[i].place, .largest_size = size};
    }
    for (uint32_t type_path = 1; type_path < count; type_path++)
        g->ranked[type_path - 1] = type_path;
    qsort_r(g->ranked, count - 1, sizeof *g->ranked, compare_type_paths, g->type_paths->items);
    for (uint32_t rank = count - 1; rank-- > 0;) {
        group *parent = &g->groups[g->type_paths->items[g->ranked[rank]].parent];
        parent->first_child = rank;
        parent->child_count++;
    }
    return true;
}

static void add_field(gcd_row_fields *fields, uint32_t field)
{
    for (uint32_t i = 0; i < fields->count; i++)
        if (fields->items[i] == field)
            return;
    if (fields->count < GCD_ROW_FIELDS)
        fields->items[fields->count++] = field;
    else
        fields->has_more = true;
}

static bool find_fields(grouping *g)
{
    const gcd_graph *graph = g->graph;
    if (!g->options->with_fields || !graph->edge_fields)
        return true;
    uint32_t *type_paths = gcd_large_array(graph->node_count, sizeof *type_paths); /* 0 outside the tree. */
    if (!type_paths)
        return false;
    for (uint32_t i = 0; i < g->member_count; i++)
        type_paths[g->dominators->nodes[g->members[i].place]] = g->members[i].type_path;
    for (gcd_node node = 0; node < graph->node_count; node++) {
        for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
            if (graph->edge_count - edge > 2 * LOOK_AHEAD)
                __builtin_prefetch(&type_paths[graph->edge_targets[edge + 2 * LOOK_AHEAD]]);
            uint32_t below = type_paths[graph->edge_targets[edge]];
            if (type_paths[node] && below && g->type_paths->items[below].parent == type_paths[node] &&
                graph->edge_fields[edge] >= GCD_FIRST_NAMED_FIELD)
                add_field(&g->groups[below].fields, graph->edge_fields[edge]);
        }
    }
    free(type_paths);
    return true;
}

static bool add_row(grouping *g, gcd_tree_row row)
{
    gcd_tree *tree = g->tree;
    if (!ep_array_reserve(&tree->rows, &g->row_capacity, tree->row_count + 1, sizeof row))
        return false;
    row.held_by = GCD_NO_NODE;
    tree->rows[tree->row_count++] = row;
    return true;
}

static gcd_tree_row row_of(const grouping *g, uint32_t index)
{
    const gcd_type_path *type_path = &g->type_paths->items[index];
    gcd_tree_row row = {
        .depth = type_path->depth - 1U, .largest = GCD_NO_NODE, .figures = type_path->figures};
    if (type_path->type == GCD_TYPE_UNREACHED) {
        row.kind = GCD_ROW_UNREACHED;
        row.name = GCD_UNREACHED_NAME;
        return row;
    }
    row.name = g->graph->types[type_path->type].name;
    row.type = type_path->type;
    row.chain = type_path->chain;
    row.fields = g->groups[index].fields;
    row.largest = g->dominators->nodes[g->groups[index].largest];
    row.figures.count = gcd_objects_of(g->graph, type_path->type, type_path->figures.count);
    return row;
}

/* Recursion is bounded by the depth of type paths. */
static bool add_rows_below(grouping *g, uint32_t parent)
{
    const gcd_tree_options *options = g->options;
    const gcd_type_path *type_paths = g->type_paths->items;
    const group *children = &g->groups[parent];
    uint32_t depth = type_paths[parent].depth;
    if (options->max_depth && depth > options->max_depth)
        return true;
    uint64_t rest = type_paths[parent].figures.retained - type_paths[parent].figures.bytes;
    uint32_t shown = 0;
    for (; shown < children->child_count; shown++) {
        uint32_t child = g->ranked[children->first_child + shown];
        uint64_t retained = type_paths[child].figures.retained;
        bool is_cut = retained < options->min_retained ||
                      (double)retained < options->min_share * (double)type_paths[0].figures.retained ||
                      (options->max_children && shown == options->max_children);
        if (is_cut && depth > 0)
            break;
        if (!add_row(g, row_of(g, child)) || !add_rows_below(g, child))
            return false;
        rest -= retained;
    }
    if (shown == 0 || (shown == children->child_count && rest == 0))
        return true;
    gcd_tree_row others = {
        .kind = GCD_ROW_OTHERS, .name = "[others]", .depth = depth, .largest = GCD_NO_NODE};
    others.figures = (gcd_figures){.count = children->child_count - shown, .retained = rest};
    return add_row(g, others);
}

static void offer_root(grouping *g, const ep_id_map *rows, gcd_node root)
{
    for (uint32_t edge = g->graph->first_edge[root]; edge < g->graph->first_edge[root + 1]; edge++) {
        const uint64_t *row = ep_id_map_find(rows, g->graph->edge_targets[edge]);
        if (row && g->tree->rows[*row].held_by == GCD_NO_NODE)
            g->tree->rows[*row].held_by = root;
    }
}

/* CoreCLR holds each static's object twice, so that only the top of the tree dominates it. */
static bool name_holders(grouping *g)
{
    ep_id_map rows = {0};
    uint32_t root_count;
    gcd_root_group *roots = gcd_root_groups(g->graph, &root_count);
    bool ok = roots != NULL;
    for (size_t i = 0; ok && i < g->tree->row_count; i++) {
        const gcd_tree_row *row = &g->tree->rows[i];
        if (row->depth == 1 && row->kind == GCD_ROW_GROUP && gcd_node_is_object(g->graph, row->largest))
            ok = ep_id_map_add(&rows, row->largest, i) != NULL;
    }
    for (int uncertain = 0; ok && uncertain <= 1; uncertain++)
        for (gcd_root_kind kind = 0; kind < GCD_ROOT_NONE; kind++)
            for (uint32_t i = 1; i < root_count; i++)
                if (roots[i].kind == kind && roots[i].is_uncertain == uncertain)
                    offer_root(g, &rows, roots[i].node);
    free(roots);
    ep_id_map_free(&rows);
    return ok;
}

bool gcd_tree_build(const gcd_graph *graph, const gcd_dominators *dominators, const gcd_tree_options *options,
                    gcd_tree *tree, ep_error *error)
{
    *tree = (gcd_tree){0};
    if (graph->node_count == 0)
        return true;
    gcd_meaning *meanings = gcd_meanings_of(graph, gcd_runtime_of(graph));
    grouping g = {
        .graph = graph,
        .dominators = dominators,
        .options = options,
        .type_paths = gcd_type_path_builder_new(graph, meanings, GCD_TYPE_ELIDED),
        .members = gcd_large_array(dominators->count, sizeof(member)),
        .tree = tree,
    };
    bool ok = meanings && g.type_paths && g.members;
    if (ok)
        group_nodes(&g);
    ok = ok && !g.type_paths->failed && rank_groups(&g) && find_fields(&g) && add_rows_below(&g, 0) &&
         name_holders(&g);
    gcd_type_path_builder_free(g.type_paths);
    free(meanings);
    free(g.members);
    free(g.groups);
    free(g.ranked);
    if (ok)
        return true;
    gcd_tree_free(tree);
    return ep_fail_memory(error, "the grouped dominator tree");
}

void gcd_tree_free(gcd_tree *tree)
{
    free(tree->rows);
    *tree = (gcd_tree){0};
}

void gcd_row_fields_label(ep_buffer *out, const gcd_graph *graph, const gcd_row_fields *fields)
{
    for (uint32_t i = 0; i < fields->count; i++)
        ep_buffer_printf(out, "%s%s", i ? ", " : " in ", graph->field_names[fields->items[i]]);
    ep_buffer_string(out, fields->has_more ? ", ..." : "");
}
