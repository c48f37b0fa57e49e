/* The writer and the reader give the same whether they hold a graph or only pass over it. */
#include <fcntl.h>
#include <unistd.h>

#include "gcdump/heap/parts.h"
#include "gcdump/report/overview.h"
#include "gcdump/sources/gcdump_file/layout.h"
#include "gcdump/sources/gcdump_file/writer.h"
#include "tests/files/builder.h"
#include "tests/files/checks.h"

enum {
    MANY_FIELDS = 20000, /* The last take three bytes each. */
    NODES_AT_ONCE = 5000,
};

static void free_heap(void *heap)
{
    gcd_heap_free(heap);
}

/* Every tenth object is unrooted. Two of the types share a name, so one is a variant, and it owns native
 * memory. */
static gcd_heap *random_heap(uint32_t objects, uint32_t field_count, bool with_weak_edges)
{
    gcd_builder builder = {0};
    uint64_t random = test_seed(30);
    gcd_node root = gcd_builder_group(&builder, GCD_NO_NODE, "[.NET Roots]");
    const uint32_t types[] = {gcd_builder_type(&builder, "Thing", "a.dll", GCD_TYPE_OBJECT),
                              gcd_builder_type(&builder, "Twin", "a.dll", GCD_TYPE_OBJECT)};
    for (uint32_t i = 0; i < field_count; i++)
        gcd_builder_field(&builder, text_of("field%u", i));
    for (uint32_t i = 0; i < objects; i++) {
        gcd_node node = gcd_builder_node(&builder, types[i % 2], 24 + random_below(&random, 3) * 800,
                                         0x1000ULL * (i + 1));
        if (i % 10 != 0)
            gcd_builder_edge(&builder, root, node, GCD_FIELD_NONE);
        for (uint64_t left = random_below(&random, 6); left > 0; left--) {
            uint32_t field = (uint32_t)random_below(&random, random_below(&random, field_count) + 1) +
                             GCD_FIRST_NAMED_FIELD;
            gcd_builder_edge(&builder, node, 2 + (gcd_node)random_below(&random, objects / 10) * 10,
                             with_weak_edges && left == 5 ? GCD_FIELD_WEAK_TABLE : field);
        }
    }
    gcd_heap *heap = at_test_end(free_heap, test_memory(sizeof *heap));
    ep_error error;
    require_ok(gcd_builder_finish(&builder, &heap->graph, &error) &&
                   gcd_count_unrooted(&heap->graph, &heap->facts.unrooted, &error),
               error);
    heap->graph.types[types[1]].stock_name = strdup("Thing");
    heap->facts.has_unrooted = true;
    heap->facts.verdict.completeness = GCD_COMPLETE;
    gcd_native native = {.detail = GCD_NATIVE_OWNERS,
                         .remark = "",
                         .totals.used_bytes = 4096,
                         .owners = &(gcd_native_owner){objects, 4096},
                         .owner_count = 1};
    gcd_native_pack(&native, gcd_add_attachment(&heap->graph.columns, GCD_NATIVE_ATTACHMENT));
    return heap;
}

static const char *saved(const gcd_heap *heap)
{
    ep_error error;
    gcd_conversion result;
    require_ok(gcd_write_heap(heap, scratch("whole.gcdump"), &(gcd_convert_options){0}, &result, &error),
               error);
    return scratch("whole.gcdump");
}

typedef struct stream {
    const gcd_graph *graph;
    gcd_bands bands;
    unsigned passes;
} stream;

static bool stream_records(void *context, gcd_file_writer *writer, ep_error *error)
{
    stream *from = context;
    const gcd_graph *graph = from->graph;
    gcd_records records = {0};
    bool ok = true;
    from->passes++;
    for (gcd_node first = 0; ok && first < graph->node_count; first += NODES_AT_ONCE) {
        uint32_t left = graph->node_count - first;
        gcd_graph_slice slice = {first,
                                 left < NODES_AT_ONCE ? left : NODES_AT_ONCE,
                                 graph->node_types + first,
                                 graph->node_sizes + first,
                                 NULL,
                                 graph->first_edge + first,
                                 graph->edge_targets,
                                 graph->edge_fields};
        ok = gcd_encode_slice(&records, &from->bands, &slice, error) &&
             gcd_file_put_records(writer, &records, error);
    }
    gcd_records_free(&records);
    return ok;
}

static bool stream_addresses(void *context, gcd_file_writer *writer, ep_error *error)
{
    const gcd_graph *graph = ((stream *)context)->graph;
    return gcd_file_put_addresses(writer, graph->addresses, graph->node_count, error);
}

/* Returns how often the records were asked for. */
static unsigned write_in(gcd_record_order order, const gcd_heap *heap, const char *path)
{
    const gcd_graph *graph = &heap->graph;
    stream from = {.graph = graph};
    gcd_file_content content = {.node_count = graph->node_count,
                                .type_count = graph->type_count,
                                .is_64_bit = true,
                                .order = order,
                                .types = graph->types,
                                .bands = &from.bands,
                                .facts = &heap->facts,
                                .columns = &graph->columns,
                                .context = &from,
                                .write_records = stream_records,
                                .write_addresses = stream_addresses};
    ep_error error;
    require_ok(gcd_bands_cover(&from.bands, graph->type_count, &error), error);
    for (gcd_node node = 0; node < graph->node_count; node++) {
        gcd_bands_note(&from.bands, graph->node_types[node], graph->node_sizes[node]);
        content.total_size += graph->node_sizes[node];
    }
    for (uint32_t field = GCD_FIRST_NAMED_FIELD; field < graph->field_count; field++)
        gcd_put_text(&content.field_names, graph->field_names[field]);
    uint64_t size;
    bool too_large, written = gcd_file_write(&content, path, &size, &too_large, &error);
    ep_buffer_free(&content.field_names);
    gcd_bands_free(&from.bands);
    require_ok(written, error);
    return from.passes;
}

/* The heap is large enough for its fields to leave the writer's memory. */
TEST(records_give_the_same_file_however_they_come_and_wherever_they_go)
{
    const gcd_heap *heap = random_heap(800000, MANY_FIELDS, false);
    const char *whole = saved(heap);
    const gcd_heap *loaded = load_checked(whole);
    assert_int_equal(loaded->facts.verdict.completeness, GCD_COMPLETE);
    assert_null(graph_difference(&heap->graph, &loaded->graph));
    for (gcd_record_order order = GCD_RECORDS_IN_ANY_ORDER; order <= GCD_RECORDS_STREAMED; order++) {
        assert_int_equal(write_in(order, heap, scratch("file.gcdump")), 1);
        check_same_file(scratch("file.gcdump"), whole);

        int fd =
            open(scratch("file.gcdump"), O_WRONLY | O_TRUNC | O_CLOEXEC); /* It is written as a pipe is. */
        unsigned passes = write_in(order, heap, text_of("/dev/fd/%d", fd));
        close(fd);
        assert_int_equal(passes, order == GCD_RECORDS_STREAMED ? 1 : 2);
        check_same_file(scratch("file.gcdump"), whole);
    }
}

TEST(info_says_the_same_without_the_graph_where_the_file_states_what_is_unrooted)
{
    gcd_heap *heap = random_heap(30000, MANY_FIELDS, true), surveyed;
    ep_error error;
    require_ok(gcd_heap_load(&surveyed, saved(heap), &(gcd_load_options){.fields = true, .facts_only = true},
                             &error),
               error);
    bool has_edges = surveyed.graph.first_edge != NULL;
    gcd_heap_free(&surveyed);
    assert_false(has_edges);

    const char *stated = expect_success(run_gcdump("info", saved(heap), "--format", "json")).out;
    heap->facts.has_unrooted = false;
    assert_string_equal(stated, expect_success(run_gcdump("info", saved(heap), "--format", "json")).out);
    assert_contains(stated, "\"unrooted_objects\": 3000");
}

static void mend_checksum(int fd)
{
    gcd_layout layout;
    if (gcd_layout_read(&layout, fd, NULL) && layout.extras.checksum.size == sizeof(uint64_t)) {
        uint64_t end = gcd_layout_start_of(&layout, &layout.extras.checksum);
        XXH3_state_t state = {0};
        XXH3_64bits_reset(&state);
        require(gcd_hash_file(&state, fd, layout.blob_start, end, NULL) &&
                gcd_hash_file(&state, fd, 0, layout.blob_start, NULL));
        uint64_t checksum = XXH3_64bits_digest(&state);
        require(pwrite(fd, &checksum, sizeof checksum, (off_t)end) == sizeof checksum);
    }
    gcd_layout_free(&layout);
}

static const char *outcome_of_loading(int fd, bool facts_only)
{
    gcd_heap heap;
    ep_error error;
    if (!gcd_heap_load_descriptor(&heap, fd, &(gcd_load_options){.fields = true, .facts_only = facts_only},
                                  &error))
        return text_of("%s", error.message);
    const gcd_facts facts = heap.facts;
    uint32_t edges = heap.graph.edge_count;
    gcd_heap_free(&heap);
    return text_of("loaded: %d %s %u %llu %llu %d", facts.verdict.completeness, facts.verdict.reason, edges,
                   (unsigned long long)facts.totals.objects, (unsigned long long)facts.totals.bytes,
                   facts.has_unrooted);
}

TEST(a_damaged_byte_has_the_same_outcome_without_the_graph_even_under_a_good_checksum)
{
    size_t size, refused = 0, doubted = 0;
    char *bytes = read_whole_file(saved(random_heap(60, 140, true)), &size);
    for (size_t round = 0; round < size * 2; round++) {
        const size_t at = round / 2;
        const int flip = round % 2 ? 0x20 : 0x81;
        bytes[at] = (char)(bytes[at] ^ flip);
        int fd = memory_file(bytes, size);
        bytes[at] = (char)(bytes[at] ^ flip);
        if (round % 7 != 0)
            mend_checksum(fd);
        const char *whole = outcome_of_loading(fd, false), *surveyed = outcome_of_loading(fd, true);
        close(fd);
        assert_string_equal(surveyed, whole);
        refused += strstr(whole, "of a node") != NULL;
        doubted += ep_starts_with(whole, "loaded: 0");
    }
    assert_true(refused > 100 && doubted > 100);
}

TEST_MAIN(CASE(records_give_the_same_file_however_they_come_and_wherever_they_go),
          CASE(info_says_the_same_without_the_graph_where_the_file_states_what_is_unrooted),
          CASE(a_damaged_byte_has_the_same_outcome_without_the_graph_even_under_a_good_checksum))
