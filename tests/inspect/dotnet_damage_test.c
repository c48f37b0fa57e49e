/* Values from memory that is not what the dump says: damaged, or changed since. */
#include "eventpipe/base/text.h"
#include "gcdump/analysis/values/duplicates.h"
#include "gcdump/analysis/values/inspection.h"
#include "gcdump/analysis/values/sample.h"
#include "gcdump/heap/indexes.h"
#include "gcdump/sources/coreclr/values/contents.h"
#include "gcdump/sources/load.h"
#include "tests/collect/runtimes.h"

typedef struct damage {
    gcd_memory_source process;
    const gcd_graph *graph;
    const gcd_address_order *objects;
    uint64_t seed;
    uint64_t other_type; /* If set, the one damage is that each object has this method table. */
} damage;

/* One word in eight, within objects only, becomes noise, a small number or the address of some object. */
static uint64_t damaged_word(const damage *damage, uint64_t address, uint64_t word)
{
    gcd_node node = gcd_object_at(damage->graph, damage->objects, address);
    if (node == GCD_NO_NODE)
        return word;
    bool is_header = damage->graph->addresses[node] == address;
    if (is_header || damage->other_type)
        return is_header && damage->other_type ? damage->other_type : word;
    uint64_t random = damage->seed ^ address;
    switch (random_below(&random, 32)) {
    case 0:
        return random_next(&random);
    case 1:
        return random_below(&random, 5000);
    case 2:
        return damage->graph->addresses[node];
    case 3:
        return damage->graph->addresses[random_below(&random, damage->graph->node_count)];
    default:
        return word;
    }
}

static size_t read_damaged(void *context, uint64_t address, void *bytes, size_t size)
{
    const damage *damage = context;
    size = damage->process.read(damage->process.context, address, bytes, size);
    for (size_t at = (0 - address) % 8; at + 8 <= size; at += 8) {
        uint64_t word;
        memcpy(&word, (char *)bytes + at, sizeof word);
        word = damaged_word(damage, address + at, word);
        memcpy((char *)bytes + at, &word, sizeof word);
    }
    return size;
}

static void close_damaged(void *context)
{
    const damage *damage = context;
    damage->process.close(damage->process.context);
}

static void free_heap(void *heap)
{
    gcd_heap_free(heap);
}

static gcd_heap *dump_of(const child *app)
{
    expect_success(
        run_gcdump("collect", "-p", app->pid_text, "--method", "events", "-o", scratch("app.gcdump")));
    gcd_heap *heap = at_test_end(free_heap, test_memory(sizeof *heap));
    ep_error error;
    require_ok(gcd_heap_load(heap, scratch("app.gcdump"),
                             &(gcd_load_options){.addresses = true, .fields = true}, &error),
               error);
    return heap;
}

static void read_through(gcd_heap *heap, const child *app, damage *damage)
{
    ep_error error;
    damage->graph = &heap->graph;
    require_ok(damage->objects = gcd_heap_addresses(heap, &error), error);
    require_ok(gcd_memory_source_of_process(app->pid, &damage->process, &error), error);
    gcd_memory_source source = {read_damaged, close_damaged, damage, damage->process.mappings,
                                damage->process.mapping_count};
    gcd_clr *clr = gcd_clr_open(&source, &error);
    require_ok(clr, error);
    gcd_heap_keep_runtime(heap, clr);
}

static void expect_valid_text(const char *text)
{
    char *copy = ep_text_copy(ep_text_of(text));
    assert_string_equal(copy, text ? text : "");
    free(copy);
}

/* A few of each type. */
static size_t inspect_each_type(gcd_heap *heap)
{
    ep_error error;
    uint8_t *seen = test_memory(heap->graph.type_count);
    size_t with_contents = 0;
    for (gcd_node node = 0; node < heap->graph.node_count; node++) {
        if (!gcd_node_is_object(&heap->graph, node) || seen[heap->graph.node_types[node]] == 5)
            continue;
        seen[heap->graph.node_types[node]]++;
        gcd_inspection inspection;
        require_ok(gcd_inspect(heap, node, 20, &inspection, &error), error);
        expect_valid_text(inspection.value);
        for (size_t i = 0; i < inspection.related[GCD_RELATION_FIELD].count; i++)
            expect_valid_text(inspection.related[GCD_RELATION_FIELD].rows[i].value);
        with_contents += inspection.has_contents;
        gcd_inspection_free(&inspection);
    }
    return with_contents;
}

TEST(damaged_objects_give_text_and_an_end)
{
    damage *damages = test_memory(6 * sizeof *damages);
    const child *app = start_dotnet("10", dotnet_program("Planted"));
    gcd_heap *heap = dump_of(app);
    uint64_t random = test_seed(17);
    for (damage *damage = damages; damage < damages + 6; damage++) {
        damage->seed = random_next(&random);
        read_through(heap, app, damage);
        assert_between(inspect_each_type(heap), 300, heap->graph.node_count);
        ep_error error;
        require_ok(gcd_sample_values(heap, &error), error);
    }
}

TEST(an_address_that_now_has_another_type_gives_no_value)
{
    damage *damage = test_memory(sizeof *damage);
    const child *app = start_dotnet("10", dotnet_program("Planted"));
    gcd_heap *heap = dump_of(app);
    /* A boxed double has the size of the 20,000 sessions, so their size alone would not tell. */
    for (uint32_t type = 0; type < heap->graph.type_count; type++)
        if (strcmp(heap->graph.types[type].name, "System.Double") == 0)
            damage->other_type = heap->graph.types[type].id;
    require(damage->other_type);
    read_through(heap, app, damage);
    ep_error error;
    require_ok(gcd_sample_values(heap, &error), error);
    assert_null(gcd_find_text_column(&heap->graph.columns, GCD_COLUMN_VALUE));
}

TEST(a_sample_of_the_strings_estimates_the_copies)
{
    const child *app = start_dotnet("10", dotnet_program("Planted"));
    gcd_heap *heap = dump_of(app);
    ep_error error;
    gcd_duplicates found;
    require_ok(gcd_heap_read_process(heap, app->pid, &error), error);
    require_ok(gcd_duplicates_find(heap, &(gcd_duplicates_limits){.strings = 8000}, &found, &error), error);
    assert_between(found.compared, 7500, 8500);
    size_t row = 0;
    while (row < found.row_count && strcmp(found.rows[row].text, "secret-country") != 0)
        row++;
    require(row < found.row_count);
    assert_between(found.rows[row].copies, 2500, 3700);
    gcd_duplicates_free(&found);
}

TEST_MAIN(CASE(damaged_objects_give_text_and_an_end),
          CASE(an_address_that_now_has_another_type_gives_no_value),
          CASE(a_sample_of_the_strings_estimates_the_copies))
