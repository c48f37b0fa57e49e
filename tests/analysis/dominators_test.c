#include "gcdump/analysis/dominators/census.h"
#include "gcdump/analysis/paths/tree.h"
#include "tests/analysis/heaps.h"

#define TYPES 4

static void release_dominators(void *dominators)
{
    gcd_dominators_free(dominators);
}

static const gcd_dominators *dominators_of(const gcd_graph *graph)
{
    ep_error error;
    gcd_dominators *dominators = test_memory(sizeof *dominators);
    require_ok(gcd_dominators_build(graph, dominators, &error), error);
    return at_test_end(release_dominators, dominators);
}

static uint32_t place_of(const gcd_dominators *dominators, gcd_node node)
{
    for (uint32_t place = 0; place < dominators->count; place++)
        if (dominators->nodes[place] == node)
            return place;
    test_fail("node %u has no place", node);
}

static uint64_t retained_by(const gcd_dominators *dominators, gcd_node node)
{
    return dominators->retained[place_of(dominators, node)];
}

/* The definition: what the root reaches without passing through `removed`. */
static void reach_without(const gcd_graph *graph, gcd_node removed, bool *reached, gcd_node *stack)
{
    memset(reached, 0, graph->node_count);
    size_t depth = 0;
    if (removed != graph->root)
        reached[stack[depth++] = graph->root] = true;
    while (depth > 0) {
        gcd_node node = stack[--depth];
        for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
            gcd_node target = graph->edge_targets[edge];
            if (target != removed && !reached[target])
                reached[stack[depth++] = target] = true;
        }
    }
}

/* Mostly a tree, deep or wide as `reach` has it, with further edges at random and a few loose nodes. */
static const gcd_graph *random_graph(uint64_t *random, uint32_t count, uint32_t extra_edges, uint32_t reach)
{
    sketch *heap = test_memory(sizeof *heap);
    gcd_builder *builder = &heap->builder;
    uint32_t types[TYPES];
    for (int i = 0; i < TYPES; i++)
        types[i] = gcd_builder_type(builder, text_of("T%d", i), "", GCD_TYPE_OBJECT);
    for (uint32_t node = 0; node < count; node++)
        gcd_builder_node(builder, types[random_below(random, TYPES)], 1 + random_below(random, 1000), node);
    for (uint32_t node = 1; node < count; node++)
        if (count > 1000 || random_below(random, 20) > 0)
            sketch_link(heap, node - 1 - random_below(random, node < reach ? node : reach), node);
    for (uint32_t i = 0; i < extra_edges; i++)
        sketch_link(heap, random_below(random, count), random_below(random, count));
    return sketch_graph(heap);
}

typedef struct oracle {
    const gcd_graph *graph;
    const gcd_dominators *dominators;
    bool *reachable, *without;
    gcd_node *stack;
    uint8_t *dominating_types; /* By node, a bit for each type. */
} oracle;

static oracle oracle_for(const gcd_graph *graph)
{
    size_t count = graph->node_count;
    oracle o = {graph,
                dominators_of(graph),
                test_memory(count),
                test_memory(count),
                test_memory(count * sizeof(gcd_node)),
                test_memory(count)};
    reach_without(graph, GCD_NO_NODE, o.reachable, o.stack);
    return o;
}

static void check_place(oracle *o, uint32_t place)
{
    const gcd_dominators *tree = o->dominators;
    gcd_node node = tree->nodes[place];
    require(o->reachable[node] == (place < tree->reached_count));
    reach_without(o->graph, node, o->without, o->stack);
    uint64_t retained = 0;
    for (uint32_t other = 0; other < tree->count; other++) {
        gcd_node below = tree->nodes[other];
        bool dominated = other == place || (o->reachable[below] && !o->without[below]);
        require(dominated == (other >= place && other < tree->ends[place]));
        retained += dominated ? gcd_node_size(o->graph, below) : 0;
        o->dominating_types[below] |= dominated << o->graph->node_types[node];
    }
    assert_int_equal(tree->retained[place], retained);
}

static void check_census(const oracle *o)
{
    ep_error error;
    gcd_census census;
    require_ok(gcd_census_build(o->graph, o->dominators, &census, &error), error);
    at_test_end(free, census.types);
    for (uint32_t type = 0; type < o->graph->type_count; type++) {
        uint64_t retained = 0;
        for (gcd_node node = 0; node < o->graph->node_count; node++)
            retained += o->dominating_types[node] >> type & 1 ? gcd_node_size(o->graph, node) : 0;
        assert_int_equal(census.types[type].retained, retained);
    }
    assert_int_equal(census.unreached_objects, o->dominators->count - o->dominators->reached_count);
}

TEST(dominators_and_retained_sizes_match_brute_force_on_random_graphs)
{
    uint64_t random = test_seed(1);
    for (int round = 0; round < 1500; round++) {
        uint32_t count = 1 + random_below(&random, 80);
        oracle o = oracle_for(random_graph(&random, count, random_below(&random, 1 + count * (round % 4) / 2),
                                           1 + random_below(&random, 12)));
        for (uint32_t place = 0; place < count; place++)
            check_place(&o, place);
        check_census(&o);
    }
}

TEST(they_match_on_graphs_larger_than_one_bin_of_edges)
{
    uint64_t random = test_seed(2);
    for (uint32_t extra_edges = 300; extra_edges <= 300000; extra_edges *= 30) {
        oracle o = oracle_for(random_graph(&random, 140000, extra_edges, 5));
        for (int sample = 0; sample < 40; sample++) {
            uint32_t place = random_below(&random, o.dominators->count - 100);
            for (int tries = 0; tries < 100 && o.dominators->ends[place] < place + 3; tries++)
                place++;
            check_place(&o, place);
        }
    }
}

/* The plain iterative method, for a graph in which each node's first referrer has a lower number. */
static const gcd_node *iterate_to_dominators(const gcd_graph *graph)
{
    gcd_node *above = test_memory(graph->node_count * sizeof *above);
    for (gcd_node node = graph->node_count; node-- > 0;)
        for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++)
            above[graph->edge_targets[edge]] = graph->edge_targets[edge] ? node : 0;
    for (bool changed = true; changed;) {
        changed = false;
        for (gcd_node node = 0; node < graph->node_count; node++) {
            for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
                gcd_node *known = &above[graph->edge_targets[edge]], a = node, b = *known;
                while (a != b)
                    a > b ? (a = above[a]) : (b = above[b]);
                changed |= a != *known;
                *known = a;
            }
        }
    }
    return above;
}

/* Many short edges fill the bins and leave the tree deep. The long ones cross bins, and make climbs long. */
TEST(every_node_of_a_deep_and_dense_graph_has_the_dominator_that_iteration_finds)
{
    const uint32_t count = 270000;
    uint64_t random = test_seed(3);
    for (uint32_t long_edges = 0; long_edges <= 24; long_edges += 8) {
        sketch *heap = test_memory(sizeof *heap);
        uint32_t type = gcd_builder_type(&heap->builder, "T", "", GCD_TYPE_OBJECT);
        for (uint32_t node = 0; node < count + long_edges; node++)
            gcd_builder_node(&heap->builder, type, 8, node);
        for (uint32_t node = 1; node < count; node++) {
            sketch_link(heap, node - 1, node);
            sketch_link(heap, node, node - random_below(&random, node < 8 ? node : 8));
            if (node > 20 && random_below(&random, 30) == 0)
                sketch_link(heap, node - 20, node);
        }
        for (uint32_t i = 0; i < long_edges; i++) {
            uint32_t low = random_below(&random, count / 8),
                     high = count - 1 - random_below(&random, count / 2);
            sketch_link(heap, high, count + i);
            sketch_link(heap, low, count + i);
            if (i % 8 == 0) {
                sketch_link(heap, count + i, count / 4 + low);
                sketch_link(heap, high - 100, low + 100);
            }
        }
        const gcd_graph *graph = sketch_graph(heap);
        const gcd_dominators *tree = dominators_of(graph);
        const gcd_node *expected = iterate_to_dominators(graph);
        assert_int_equal(tree->reached_count, graph->node_count);
        for (uint32_t place = 0; place < tree->count; place++)
            for (uint32_t child = place + 1; child < tree->ends[place]; child = tree->ends[child])
                assert_int_equal(expected[tree->nodes[child]], tree->nodes[place]);
    }
}

TEST(an_array_with_two_owners_is_credited_to_neither)
{
    sketch *heap = sketch_new();
    gcd_node first = sketch_object(heap, sketch_static(heap, "App.First"), "App.Owner", 24);
    gcd_node second = sketch_object(heap, sketch_static(heap, "App.Second"), "App.Owner", 24);
    gcd_node array = sketch_object(heap, first, "System.Byte[]", 100 << 20);
    sketch_link(heap, second, array);
    const gcd_dominators *dominators = dominators_of(sketch_graph(heap));
    assert_int_equal(retained_by(dominators, first), 24);
    assert_int_equal(retained_by(dominators, second), 24);
    assert_int_equal(retained_by(dominators, heap->statics), 48 + (100 << 20));
}

TEST(an_unreachable_referrer_takes_no_retention_from_the_owner)
{
    sketch *heap = sketch_new();
    gcd_node owner = sketch_object(heap, heap->locals, "App.Owner", 24);
    gcd_node array = sketch_object(heap, owner, "System.Byte[]", UINT64_C(5) << 30);
    gcd_node loose = sketch_object(heap, GCD_NO_NODE, "App.Loose", 32);
    sketch_link(heap, loose, array);
    const gcd_dominators *dominators = dominators_of(sketch_graph(heap));
    assert_int_equal(retained_by(dominators, owner), 24 + (UINT64_C(5) << 30));
    assert_int_equal(retained_by(dominators, loose), 32);
}

/* This shape takes plain Semi-NCA a quadratic time, and a recursive search its whole stack. */
TEST(a_long_list_whose_items_are_also_in_a_table_retains_only_its_nodes)
{
    const size_t length = 550000; /* Enough for its arrays to be mapped by a second thread. */
    sketch *heap = sketch_new();
    gcd_node head = sketch_object(heap, heap->locals, "App.Node", 32), node = head;
    gcd_node table = sketch_object(heap, heap->locals, "App.Item[]", 8);
    for (size_t i = 0; i < length; i++) {
        gcd_node next = sketch_object(heap, node, "App.Node", 32);
        sketch_link(heap, table, sketch_object(heap, node, "App.Item", 24));
        sketch_link(heap, next, node);
        node = next;
    }
    const gcd_dominators *dominators = dominators_of(sketch_graph(heap));
    assert_int_equal(retained_by(dominators, head), 32 * (length + 1));
    assert_int_equal(retained_by(dominators, table), 8);
}

static uint64_t check_row(const gcd_tree *tree, size_t index)
{
    const gcd_tree_row *row = &tree->rows[index];
    uint64_t below = 0;
    bool has_children = false;
    for (size_t i = index + 1; i < tree->row_count && tree->rows[i].depth > row->depth; i++) {
        has_children = true;
        below += tree->rows[i].depth == row->depth + 1 ? tree->rows[i].figures.retained : 0;
    }
    if (has_children)
        assert_int_equal(row->figures.retained, row->figures.bytes + below);
    return row->depth == 0 ? row->figures.retained : 0;
}

TEST(the_rows_of_a_grouped_tree_add_up_however_it_is_cut)
{
    uint64_t random = test_seed(3);
    for (uint32_t round = 0; round < 100; round++) {
        const gcd_graph *graph = random_graph(&random, 600, round, 1 + round % 7);
        gcd_tree_options options = {
            .max_depth = round % 5, .max_children = round % 3, .min_retained = round % 2 ? 2000 : 0};
        ep_error error;
        gcd_tree tree;
        require_ok(gcd_tree_build(graph, dominators_of(graph), &options, &tree, &error), error);
        at_test_end(free, tree.rows);
        uint64_t in_rows = 0, in_graph = 0;
        for (size_t i = 0; i < tree.row_count; i++)
            in_rows += check_row(&tree, i);
        for (gcd_node node = 0; node < graph->node_count; node++)
            in_graph += gcd_node_size(graph, node);
        assert_int_equal(in_rows, in_graph);
    }
}

TEST_MAIN(CASE(dominators_and_retained_sizes_match_brute_force_on_random_graphs),
          CASE(they_match_on_graphs_larger_than_one_bin_of_edges),
          CASE(every_node_of_a_deep_and_dense_graph_has_the_dominator_that_iteration_finds),
          CASE(an_array_with_two_owners_is_credited_to_neither),
          CASE(an_unreachable_referrer_takes_no_retention_from_the_owner),
          CASE(a_long_list_whose_items_are_also_in_a_table_retains_only_its_nodes),
          CASE(the_rows_of_a_grouped_tree_add_up_however_it_is_cut))
