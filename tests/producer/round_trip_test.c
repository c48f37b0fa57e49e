/* Seeded random heaps come back from walk, stream, assemble, write and read as the same graph. The expected
 * graph is worked out from the test's own tables, not by the collector. */
#include <unistd.h>

#include "gcdump/sources/load.h"
#include "runtime/dump/describe.h"
#include "tests/producer/test_host.h"

enum {
    /* The records that fill one event. */
    NODES_PER_EVENT = GCRT_BATCH_CAPACITY / (sizeof(void *) + 24),
    EDGES_PER_EVENT = (GCRT_BATCH_CAPACITY - GCRT_MAX_RECORD_SIZE) / (sizeof(void *) + 4) + 1,
    RECORD_TYPES = 40, /* Type n has n % 5 fields. */
    ARRAY_TYPE = RECORD_TYPES,
    MUTATORS = 3,
};

static const char *const field_names[] = {"First", "Second", "Third", "Fourth"};

typedef struct planted {
    void **slots;
    size_t type, slot_count;
    size_t *targets;   /* For each slot: an index plus one, or 0. */
    size_t weak_value; /* Likewise, if this object is an ephemeron's key. */
    bool live;
} planted;

typedef struct plot {
    gcheap *heap;
    gcheap_thread *thread;
    const gcheap_type *types[RECORD_TYPES + 1];
    const char *type_names[RECORD_TYPES + 1];
    uint64_t random;
    planted *objects;
    size_t count;
    void **nursery; /* A static that holds everything until the planting is over. */
    size_t *roots, root_count;
} plot;

static void define_types(plot *self)
{
    for (size_t i = 0; i <= RECORD_TYPES; i++) {
        self->type_names[i] = i == ARRAY_TYPE ? "Planted.Array[]" : text_of("Planted.Record%zu", i);
        gcheap_field fields[4] = {{0}};
        size_t count = i == ARRAY_TYPE ? 1 : i % 5;
        for (size_t field = 0; i != ARRAY_TYPE && field < count; field++)
            fields[field] = (gcheap_field){field_names[field], field * sizeof(void *)};
        gcheap_type_options options = {.struct_size = sizeof options,
                                       .name = self->type_names[i],
                                       .module_path = "/planted/Plot.dll",
                                       .kind = i == ARRAY_TYPE ? GCHEAP_ARRAY : GCHEAP_OBJECT,
                                       .size = count * sizeof(void *) + (i == ARRAY_TYPE ? 0 : i * i),
                                       .fields = fields,
                                       .field_count = count};
        require((self->types[i] = gcheap_define_type(self->heap, &options)));
    }
}

static plot *plot_begin(uint64_t seed, size_t capacity)
{
    plot *self = test_memory(sizeof *self);
    *self = (plot){.heap = test_heap(NULL),
                   .random = seed,
                   .objects = test_memory(capacity * sizeof(planted)),
                   .roots = test_memory(capacity * sizeof(size_t))};
    define_types(self);
    require((self->thread = gcheap_attach(self->heap)));
    self->nursery = gcheap_define_static(self->thread, self->types[0], "Nursery");
    *self->nursery = gcheap_new_array(self->thread, self->types[ARRAY_TYPE], capacity);
    return self;
}

static size_t plant(plot *self, size_t type, size_t length)
{
    planted *object = &self->objects[self->count];
    *object = (planted){.type = type, .slot_count = type == ARRAY_TYPE ? length : type % 5};
    object->targets = test_memory(object->slot_count * sizeof(size_t));
    object->slots = type == ARRAY_TYPE ? gcheap_new_array(self->thread, self->types[type], length)
                                       : gcheap_new(self->thread, self->types[type]);
    require(object->slots);
    ((void **)*self->nursery)[self->count] = object->slots;
    return self->count++;
}

static void point(plot *self, size_t from, size_t slot, size_t to)
{
    self->objects[from].slots[slot] = self->objects[to].slots;
    self->objects[from].targets[slot] = to + 1;
}

static void root(plot *self, size_t index)
{
    void *object = self->objects[index].slots;
    size_t kind = self->root_count % 3;
    if (kind == 0)
        *gcheap_define_static(self->thread, self->types[1], text_of("Root%zu", self->root_count)) = object;
    else
        gcheap_handle_new(self->thread, kind == 1 ? GCHEAP_STRONG : GCHEAP_PINNED, object);
    self->roots[self->root_count++] = index;
}

static void reach(plot *self, size_t index, size_t *queue, size_t *found)
{
    if (!self->objects[index].live)
        queue[(*found)++] = index;
    self->objects[index].live = true;
}

static size_t mark_live(plot *self)
{
    size_t *queue = test_memory(self->count * sizeof *queue);
    size_t found = 0;
    for (size_t i = 0; i < self->root_count; i++)
        reach(self, self->roots[i], queue, &found);
    for (size_t next = 0; next < found; next++) {
        const planted *object = &self->objects[queue[next]];
        for (size_t slot = 0; slot <= object->slot_count; slot++) {
            size_t target = slot < object->slot_count ? object->targets[slot] : object->weak_value;
            if (target)
                reach(self, target - 1, queue, &found);
        }
    }
    return found;
}

/* The comparison */

static gcd_node node_at(const ep_id_map *nodes, const planted *object)
{
    const uint64_t *node = ep_id_map_find(nodes, (uintptr_t)object->slots);
    require(node);
    return (gcd_node)*node;
}

static void compare_object(const plot *self, const gcd_graph *graph, const ep_id_map *nodes,
                           const planted *object)
{
    gcd_node node = node_at(nodes, object);
    const gcd_type *type = gcd_node_type(graph, node);
    assert_string_equal(type->name, self->type_names[object->type]);
    assert_string_equal(type->module, "/planted/Plot.dll");
    assert_int_equal(gcd_node_size(graph, node), gcheap_size(object->slots));

    uint32_t edge = graph->first_edge[node];
    if (object->weak_value) {
        assert_int_equal(graph->edge_targets[edge], node_at(nodes, &self->objects[object->weak_value - 1]));
        assert_int_equal(gcd_edge_field(graph, edge++), GCD_FIELD_WEAK_TABLE);
    }
    for (size_t slot = 0; slot < object->slot_count; slot++) {
        if (!object->targets[slot])
            continue;
        require(edge < graph->first_edge[node + 1]);
        assert_int_equal(graph->edge_targets[edge],
                         node_at(nodes, &self->objects[object->targets[slot] - 1]));
        uint32_t field = gcd_edge_field(graph, edge++);
        if (object->type == ARRAY_TYPE)
            assert_int_equal(field, GCD_FIELD_NONE);
        else
            assert_string_equal(graph->field_names[field], field_names[slot]);
    }
    assert_int_equal(edge, graph->first_edge[node + 1]);
}

static bool is_held_by(const gcd_graph *graph, gcd_node target, const char *holder)
{
    for (gcd_node node = 0; node < graph->node_count; node++) {
        if (gcd_node_is_object(graph, node) || strcmp(gcd_node_type(graph, node)->name, holder) != 0)
            continue;
        for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
            if (graph->edge_targets[edge] == target)
                return true;
        }
    }
    return false;
}

static void compare_roots(const plot *self, const gcd_graph *graph, const ep_id_map *nodes)
{
    for (size_t i = 0; i < self->root_count; i++) {
        const char *holders[] = {text_of("[static var Planted.Record1.Root%zu]", i), "[strong Handles]",
                                 "[pinning Handles]"};
        assert_true(is_held_by(graph, node_at(nodes, &self->objects[self->roots[i]]), holders[i % 3]));
    }
}

static void free_map(void *map)
{
    ep_id_map_free(map);
}

static void free_dump(void *dump)
{
    gcd_heap_free(dump);
}

static const gcd_graph *dump_and_load(void)
{
    const char *path = scratch("planted.gcdump");
    gcd_heap *dump = at_test_end(free_dump, test_memory(sizeof *dump));
    ep_error error;
    require_ok(gcd_convert(whole_dump_of(getpid())->path, path, &(gcd_convert_options){0},
                           &(gcd_conversion){0}, &error),
               error);
    require_ok(gcd_heap_load(dump, path, &(gcd_load_options){.addresses = true, .fields = true}, &error),
               error);
    assert_int_equal(dump->facts.verdict.completeness, GCD_COMPLETE);
    assert_int_equal(dump->facts.verdict.dangling_references, 0);
    return &dump->graph;
}

static void compare(const plot *self, size_t live_count)
{
    const gcd_graph *graph = dump_and_load();
    ep_id_map *nodes = at_test_end(free_map, test_memory(sizeof *nodes));
    for (gcd_node node = 0; node < graph->node_count; node++) {
        if (gcd_node_is_object(graph, node) && strcmp(gcd_node_type(graph, node)->name, "Churn") != 0)
            require(ep_id_map_add(nodes, graph->addresses[node], node));
    }
    assert_int_equal(nodes->count, live_count);
    for (size_t i = 0; i < self->count; i++) {
        if (self->objects[i].live)
            compare_object(self, graph, nodes, &self->objects[i]);
    }
    compare_roots(self, graph, nodes);
}

/* Ends the planting, and gives the count of objects that should be in a dump. */
static size_t plot_finish(plot *self)
{
    *self->nursery = NULL;
    gcheap_detach(self->thread);
    start_runtime(NULL);
    assert_int_equal(gcrt_dumps_enable(gcheap_walker(self->heap)), GCRT_OK);
    return mark_live(self);
}

static void check_round_trip(plot *self)
{
    compare(self, plot_finish(self));
    gcrt_stop();
}

/* Shapes */

static plot *random_plot(uint64_t seed, size_t count)
{
    plot *self = plot_begin(seed, count);
    while (self->count < count) {
        bool array = random_below(&self->random, 10) == 0;
        plant(self, array ? ARRAY_TYPE : random_below(&self->random, RECORD_TYPES),
              random_below(&self->random, 12));
    }
    for (size_t i = 0; i < count; i++) {
        planted *object = &self->objects[i];
        for (size_t slot = 0; slot < object->slot_count; slot++) {
            if (random_below(&self->random, 3) != 0)
                point(self, i, slot, random_below(&self->random, count));
        }
        /* Never the key itself, which readers take for Mono's way of saying that the key is unknown. */
        if (count > 1 && random_below(&self->random, 20) == 0) {
            object->weak_value = 1 + (i + 1 + random_below(&self->random, count - 1)) % count;
            gcheap_ephemeron_new(self->thread, object->slots, self->objects[object->weak_value - 1].slots);
        }
        if (random_below(&self->random, 20) == 0)
            gcheap_handle_new(self->thread, GCHEAP_WEAK, object->slots);
    }
    while (self->root_count < (count < 12 ? count : 12))
        root(self, random_below(&self->random, count));
    return self;
}

/* One array, whose elements go round the other objects. */
static plot *star(size_t nodes, size_t edges)
{
    plot *self = plot_begin(0, nodes);
    root(self, plant(self, ARRAY_TYPE, edges));
    while (self->count < nodes)
        plant(self, 0, 0);
    for (size_t i = 0; i < edges; i++)
        point(self, 0, i, 1 + i % (nodes - 1));
    return self;
}

TEST(random_heaps_with_garbage_cycles_and_ephemerons_come_back_the_same)
{
    uint64_t seed = test_seed(2024);
    const size_t sizes[] = {1, 2, 17, 300, 5000, 30000};
    for (size_t i = 0; i < EP_COUNT_OF(sizes); i++)
        check_round_trip(random_plot(random_next(&seed), sizes[i]));
}

TEST(an_empty_heap_does_not_pass_for_a_whole_dump)
{
    plot_finish(plot_begin(0, 1));
    outcome info = run_gcdump("info", whole_dump_of(getpid())->path, "--format", "json");
    assert_true(json_is_false(member(parse_json(info.out), "complete")));
}

TEST(counts_just_around_one_events_capacity_come_back_the_same)
{
    for (size_t events = 1; events <= 2; events++) {
        for (size_t over = 0; over <= 2; over++) {
            plot *self = star(events * NODES_PER_EVENT - 1 + over, events * EDGES_PER_EVENT - 1 + over);
            compare(self, plot_finish(self));
            stream *dump = whole_dump_of(getpid());
            assert_int_equal(dump->seen[EP_BULK_NODE], events + (over == 2));
            assert_int_equal(dump->seen[EP_BULK_EDGE], events + (over == 2));
            gcrt_stop();
        }
    }
}

TEST(an_array_of_a_million_references_comes_back_the_same)
{
    check_round_trip(star(1000, 1000000));
}

/* The star has more objects to scan at once than the copy's stack holds. */
TEST(a_forked_copy_gives_the_same_heaps)
{
    set_variable("GCDUMP_SNAPSHOT", "fork");
    uint64_t seed = test_seed(5);
    for (size_t size = 3; size <= 30000; size *= 10)
        check_round_trip(random_plot(random_next(&seed), size));
    plot *self = star(200000, 300000);
    compare(self, plot_finish(self));
    assert_int_equal(whole_dump_of(getpid())->facts.flags, EP_DUMP_FORKED);
}

/* Mutators */

typedef struct churn {
    gcheap *heap;
    const gcheap_type *type;
    pthread_t threads[MUTATORS];
    atomic_size_t rounds;
    atomic_bool finished, damaged;
} churn;

typedef struct cell {
    struct cell *next;
    size_t depth;
} cell;

/* Builds lists that only its frame holds, and checks that none lost a cell meanwhile. */
static void *mutate(void *argument)
{
    churn *self = argument;
    gcheap_thread *thread = gcheap_attach(self->heap);
    cell *list = NULL;
    gcheap_frame frame;
    gcheap_push_frame(thread, &frame, &list, sizeof(void *));
    for (; !self->finished; self->rounds++) {
        size_t depth = 0;
        for (list = NULL; depth < 500; depth++) {
            cell *added = gcheap_new(thread, self->type);
            *added = (cell){list, depth};
            list = added;
        }
        gcheap_blocking_begin(thread);
        usleep(100);
        gcheap_blocking_end(thread);
        for (const cell *each = list; each && each->depth == depth - 1; each = each->next)
            depth--;
        if (depth != 0)
            self->damaged = true;
    }
    gcheap_pop_frame(thread);
    gcheap_detach(thread);
    return NULL;
}

static void stop_churn(void *argument)
{
    churn *self = argument;
    self->finished = true;
    for (size_t i = 0; i < MUTATORS; i++)
        pthread_join(self->threads[i], NULL);
}

TEST(a_heap_comes_back_the_same_each_time_while_other_threads_allocate_block_and_collect)
{
    plot *self = random_plot(test_seed(77), 5000);
    size_t live_count = plot_finish(self);
    gcheap_type_options options = {.struct_size = sizeof options,
                                   .name = "Churn",
                                   .size = 256,
                                   .fields = &(gcheap_field){"Next", 0},
                                   .field_count = 1};
    churn *others = test_memory(sizeof *others);
    others->heap = self->heap;
    others->type = gcheap_define_type(self->heap, &options);
    for (size_t i = 0; i < MUTATORS; i++)
        require(pthread_create(&others->threads[i], NULL, mutate, others) == 0);
    at_test_end(stop_churn, others);

    for (size_t dumps = 1; dumps <= 8; dumps++) {
        /* Enough rounds for a collection of their own between two dumps. */
        size_t rounds = others->rounds;
        await_that(others->rounds > rounds + 40);
        compare(self, live_count);
    }
    assert_false(others->damaged);
}

TEST_MAIN(CASE(random_heaps_with_garbage_cycles_and_ephemerons_come_back_the_same),
          CASE(an_empty_heap_does_not_pass_for_a_whole_dump),
          CASE(counts_just_around_one_events_capacity_come_back_the_same),
          CASE(an_array_of_a_million_references_comes_back_the_same),
          CASE(a_forked_copy_gives_the_same_heaps),
          CASE(a_heap_comes_back_the_same_each_time_while_other_threads_allocate_block_and_collect))
