#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/analysis/dominators/dominators.h"
#include "tests/files/builder.h"
#include "tests/viewer/viewer.h"

/* A snapshot starts with its top, "(GC roots)" and "[unreachable]". */
#define FIRST_GRAPH_NODE 3
#define MEGABYTE ((size_t)1 << 20)
#define GIGABYTE ((uint64_t)1 << 30)

typedef struct analysed_dump {
    gcd_heap dump;
    gcd_dominators dominators;
} analysed_dump;

static void release_analysed(void *object)
{
    analysed_dump *analysed = object;
    gcd_dominators_free(&analysed->dominators);
    gcd_heap_free(&analysed->dump);
}

static const analysed_dump *analyse(const char *path)
{
    ep_error error;
    analysed_dump *analysed = at_test_end(release_analysed, test_memory(sizeof *analysed));
    gcd_load_options options = {.addresses = true, .fields = true};
    require_ok(gcd_heap_load(&analysed->dump, path, &options, &error), error);
    require_ok(gcd_dominators_build(&analysed->dump.graph, &analysed->dominators, &error), error);
    return analysed;
}

/* Cycles, shared objects, arrays, weak tables, an object past 4 GB, and garbage that points into the rest. */
static const char *tangled_dump(void)
{
    enum {
        LIVE = 3000,
        GARBAGE = 200
    };
    static const char *const types[] = {"System.Object[]", "System.String", "Array", "Window", "Shop.Order"};
    uint64_t random = test_seed(7);
    gcd_builder builder = {0};
    gcd_node first =
        viewer_object(&builder, viewer_static_root(&builder, "Shop.App.Main"), NULL, "Shop.App", 24);
    for (gcd_node i = 1; i < LIVE + GARBAGE; i++) {
        gcd_node holder = i < LIVE ? first + (gcd_node)random_below(&random, i) : GCD_NO_NODE;
        const char *type = i < viewer_awkward_name_count + 1 ? viewer_awkward_names[i - 1] : types[i % 5];
        uint64_t size = i == 100 ? 9 * GIGABYTE : 24 + 8 * random_below(&random, 50);
        viewer_object(&builder, holder, i % 3 ? "next" : NULL, type, size);
    }
    for (int i = 0; i < LIVE / 3; i++) {
        gcd_node from = (gcd_node)random_below(&random, LIVE + GARBAGE);
        gcd_node to = (gcd_node)random_below(&random, from < LIVE || i % 2 ? LIVE : LIVE + GARBAGE);
        gcd_builder_edge(&builder, first + from, first + to, i % 9 ? GCD_FIELD_NONE : GCD_FIELD_WEAK_TABLE);
    }
    gcd_builder_edge(&builder, first + LIVE, first + LIVE + 1, GCD_FIELD_NONE);
    return viewer_save(&builder, "tangled.gcdump", NULL);
}

static const char *small_dump(const char *name)
{
    gcd_builder builder = {0};
    gcd_node cart =
        viewer_object(&builder, viewer_static_root(&builder, "Shop.App.Open"), NULL, "Shop.Cart", 32);
    gcd_node line = viewer_object(&builder, cart, "First", "Shop.Line", 40);
    viewer_object(&builder, cart, "Second", "Shop.Line", 40);
    viewer_object(&builder, line, NULL, "System.String", 100);
    gcd_node note = viewer_object(&builder, GCD_NO_NODE, NULL, "Shop.Note", 16);
    gcd_builder_edge(&builder, cart, note, GCD_FIELD_WEAK_TABLE);
    gcd_builder_edge(&builder, viewer_object(&builder, GCD_NO_NODE, NULL, "Shop.Garbage", 1000), line,
                     GCD_FIELD_NONE);
    return viewer_save(&builder, name, NULL);
}

static json_t *read_by_memlab(const char *dump)
{
    expect_success(run_gcdump("export", dump, "-o", scratch("out.heapsnapshot")));
    viewer_script("read_heapsnapshot.cjs", WORDS(scratch("out.heapsnapshot"), scratch("nodes.json")));
    return parse_json(read_whole_file(scratch("nodes.json"), NULL));
}

static int64_t integer_at(const json_t *array, size_t index)
{
    require(json_is_integer(json_array_get(array, index)));
    return json_integer_value(json_array_get(array, index));
}

static void expect_memlab_to_agree(const char *path)
{
    const json_t *nodes = read_by_memlab(path);
    const analysed_dump *ours = analyse(path);
    const gcd_graph *graph = &ours->dump.graph;
    for (uint32_t place = 0; place < ours->dominators.count; place++) {
        gcd_node node = ours->dominators.nodes[place];
        const json_t *theirs = json_array_get(nodes, FIRST_GRAPH_NODE + node);
        assert_string_equal(text_member(theirs, "name"), gcd_node_type(graph, node)->name);
        assert_int_equal(integer_member(theirs, "retained"), ours->dominators.retained[place]);
        for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++)
            assert_int_equal(
                integer_at(json_array_get(member(theirs, "edges"), edge - graph->first_edge[node]), 2),
                FIRST_GRAPH_NODE + graph->edge_targets[edge]);
    }
    assert_int_equal(integer_member(json_array_get(nodes, 0), "retained"), ours->dump.facts.totals.bytes);
}

TEST(memlab_finds_our_retained_size_for_every_node_of_a_tangled_heap)
{
    expect_memlab_to_agree(tangled_dump());
}

TEST(memlab_finds_our_retained_size_for_every_node_of_a_real_heap)
{
    expect_memlab_to_agree(corpus("recorded/shop-net8.nettrace.gz"));
}

static const char *edges_of(const json_t *nodes, const char *name)
{
    return at_test_end(free, json_dumps(member(find_row(nodes, "name", name), "edges"), JSON_COMPACT));
}

TEST(a_snapshot_names_fields_and_lets_garbage_retain_nothing_that_lives)
{
    const json_t *nodes = read_by_memlab(small_dump("small.gcdump"));
    assert_contains(edges_of(nodes, "Shop.Cart"), "[\"property\",\"First\",");
    assert_contains(edges_of(nodes, "Shop.Cart"), "[\"property\",\"[weak table value]\",");
    assert_contains(edges_of(nodes, "Shop.Line"), "[\"element\",0,");
    assert_contains(edges_of(nodes, "Shop.Garbage"), "[\"weak\",");
    assert_int_equal(integer_member(find_row(nodes, "name", "Shop.Cart"), "retained"),
                     32 + 40 + 40 + 100 + 16);
    assert_int_equal(integer_member(find_row(nodes, "name", "[unreachable]"), "retained"), 1000);
    assert_string_equal(text_member(find_row(nodes, "name", "[static vars]"), "type"), "synthetic");
}

static char *folded(const char *dump)
{
    return expect_success(run_gcdump("export", dump, "--to", "folded", "-o", "-")).out;
}

static uint64_t sum_of_values(char *stacks)
{
    uint64_t sum = 0;
    for (char *line; (line = strsep(&stacks, "\n")) && *line;)
        sum += strtoull(strrchr(line, ' ') + 1, NULL, 10);
    return sum;
}

TEST(folded_stacks_group_siblings_by_type_and_leave_out_garbage)
{
#define CART "[.NET Roots];[static vars];[static var Shop.App.Open];Shop.Cart"
    assert_string_equal(folded(small_dump("small.gcdump")),
                        CART " 32\n" CART ";Shop.Line 80\n" CART ";Shop.Line;System.String 100\n" CART
                             ";Shop.Note 16\n");
}

TEST(folded_stacks_name_fields_on_request_and_none_can_split_a_frame)
{
    outcome result =
        run_gcdump("export", small_dump("small.gcdump"), "--to", "folded", "--fields", "-o", "-");
    assert_string_equal(expect_success(result).out,
                        CART " 32\n" CART ";Shop.Line in First, Second 80\n" CART
                             ";Shop.Line in First, Second;System.String 100\n" CART ";Shop.Note 16\n");

    gcd_builder builder = {0};
    gcd_node holder =
        viewer_object(&builder, gcd_builder_group(&builder, GCD_NO_NODE, "[root]"), NULL, "A", 8);
    for (const char *const *field = WORDS("a;b", "c\n", "d", "e"); *field; field++)
        viewer_object(&builder, holder, *field, "B", 10);
    viewer_object(&builder, holder, "7", "C", 30);
    result =
        run_gcdump("export", viewer_save(&builder, "odd.gcdump", NULL), "--to=folded", "--fields", "-o-");
    assert_string_equal(expect_success(result).out,
                        "[root];A 8\n[root];A;B in a:b, c\\x0a, d, ... 40\n[root];A;C in_7 30\n");
}

TEST(folded_values_add_up_to_the_reachable_bytes)
{
    const char *path = tangled_dump();
    const analysed_dump *ours = analyse(path);
    assert_true(ours->dominators.retained[0] < ours->dump.facts.totals.bytes);
    assert_int_equal(sum_of_values(folded(path)), ours->dominators.retained[0]);
}

TEST(no_name_can_split_a_frame_or_a_line_or_pass_for_a_value)
{
    gcd_builder builder = {0};
    gcd_node root = gcd_builder_group(&builder, GCD_NO_NODE, "[root]");
    viewer_object(&builder, root, NULL, "a;b\nc\x1B", 30);
    viewer_object(&builder, root, NULL, "ends in 1.5", 20);
    viewer_object(&builder, root, NULL, "", 10);
    assert_string_equal(folded(viewer_save(&builder, "names.gcdump", NULL)),
                        "[root];a:b\\x0ac\\x1b 30\n[root];ends in_1.5 20\n[root];[no name] 10\n");
}

static const char *deep_dump(size_t depth, size_t name_length)
{
    gcd_builder builder = {0};
    gcd_node node = gcd_builder_group(&builder, GCD_NO_NODE, "[root]");
    for (size_t i = 0; i < depth; i++)
        node = viewer_object(&builder, node, NULL, text_of("T%0*zu", (int)name_length, i), 8);
    return viewer_save(&builder, "deep.gcdump", NULL);
}

TEST(a_very_deep_tree_is_cut_short_and_keeps_its_bytes)
{
    char *stacks = folded(deep_dump(5000, 4));
    assert_lacks(stacks, "T0129");
    assert_int_equal(sum_of_values(stacks), 5000 * 8);
}

TEST(an_export_takes_far_less_memory_than_it_writes)
{
    enum {
        READ_MB = 400
    }; /* Of about 415, so that the writer is still there to be measured. */
    const char *fifo = scratch("fifo");
    require(mkfifo(fifo, 0600) == 0);
    int fd = open(fifo, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    require(fd >= 0);
    child *writer =
        child_start(WORDS(built("gcdump"), "export", deep_dump(120, 60000), "--to", "folded", "-o", fifo));
    require(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 120000) == 1 && fcntl(fd, F_SETFL, 0) == 0);
    char *block = test_memory(MEGABYTE);
    for (int i = 0; i < READ_MB; i++)
        assert_int_equal(ep_read_whole(fd, block, MEGABYTE), MEGABYTE);
    assert_between(process_status_kb(writer->pid, "VmHWM") / 1024, 0, READ_MB * 3 / 4);
    close(fd);
}

static json_t *read_as_msgpack(const char *dump)
{
    expect_success(run_gcdump("export", dump, "--to", "msgpack", "-o", scratch("graph")));
    return parse_json(viewer_script("read_msgpack.cjs", WORDS(scratch("graph"))).out);
}

static void expect_same_nodes(const json_t *document, const analysed_dump *ours)
{
    const gcd_graph *graph = &ours->dump.graph;
    const gcd_dominators *dominators = &ours->dominators;
    const json_t *nodes = member(document, "nodes"), *dominator = member(nodes, "dominator");
    assert_int_equal(json_array_size(member(nodes, "type")), graph->node_count);
    for (uint32_t place = 0; place < dominators->count; place++) {
        gcd_node node = dominators->nodes[place];
        const json_t *type =
            json_array_get(member(document, "types"), integer_at(member(nodes, "type"), node));
        assert_string_equal(text_member(type, "name"), gcd_node_type(graph, node)->name);
        assert_string_equal(text_member(type, "module"), gcd_node_type(graph, node)->module);
        assert_string_equal(text_member(type, "kind"), gcd_node_is_object(graph, node) ? "object" : "root");
        assert_int_equal(integer_at(member(nodes, "size"), node), gcd_node_size(graph, node));
        assert_int_equal(integer_at(member(nodes, "address"), node), graph->addresses[node]);
        assert_int_equal(integer_at(member(nodes, "first_edge"), node + 1), graph->first_edge[node + 1]);
        assert_int_equal(integer_at(member(nodes, "retained"), node), dominators->retained[place]);
        assert_int_equal(json_is_null(json_array_get(dominator, node)),
                         place == 0 || place >= dominators->reached_count);
        for (uint32_t child = place + 1; child < dominators->ends[place]; child = dominators->ends[child])
            assert_int_equal(integer_at(dominator, dominators->nodes[child]), node);
    }
}

TEST(another_reader_gets_the_whole_graph_back_from_msgpack)
{
    const char *path = tangled_dump();
    const json_t *document = read_as_msgpack(path), *edges = member(document, "edges");
    const analysed_dump *ours = analyse(path);
    const gcd_graph *graph = &ours->dump.graph;
    assert_string_equal(text_member(document, "format"), "gcdump-graph");
    assert_int_equal(integer_member(document, "version"), 1);
    assert_true(json_is_true(member(document, "complete")));
    assert_int_equal(integer_member(document, "objects"), 3200);
    assert_int_equal(integer_member(document, "root"), graph->root);
    assert_string_equal(at_test_end(free, json_dumps(member(document, "fields"), JSON_COMPACT)),
                        "[null,\"[weak table value]\",\"next\"]");
    expect_same_nodes(document, ours);
    assert_int_equal(json_array_size(member(edges, "target")), graph->edge_count);
    for (uint32_t edge = 0; edge < graph->edge_count; edge++) {
        assert_int_equal(integer_at(member(edges, "target"), edge), graph->edge_targets[edge]);
        assert_int_equal(integer_at(member(edges, "field"), edge), gcd_edge_field(graph, edge));
    }
}

static const char *labelled_dump(void)
{
    gcd_heap heap;
    ep_error error;
    require_ok(gcd_heap_load(&heap, small_dump("small.gcdump"), &(gcd_load_options){.fields = true}, &error),
               error);
    gcd_text_column *methods = gcd_add_text_column(&heap.graph.columns, GCD_COLUMN_METHOD);
    gcd_text_column *values = gcd_add_text_column(&heap.graph.columns, GCD_COLUMN_VALUE);
    for (gcd_node node = 0; node < heap.graph.node_count; node++) {
        const char *name = gcd_node_type(&heap.graph, node)->name;
        if (strcmp(name, "Shop.Note") == 0)
            require(gcd_text_column_set(methods, node, "Shop.Page.OnTick"));
        if (strcmp(name, "Shop.Note") == 0 || strcmp(name, "System.String") == 0)
            require(gcd_text_column_set(values, node, text_of("\"%s\"", name)));
    }
    gcd_text_column_sort(methods);
    gcd_text_column_sort(values);
    require_ok(gcd_write_graph(&heap.graph, &heap.facts, scratch("labelled.gcdump"), &error), error);
    gcd_heap_free(&heap);
    return scratch("labelled.gcdump");
}

static void expect_label(const json_t *nodes, const char *type, size_t index, const char *kind,
                         const char *text)
{
    const json_t *edge = json_array_get(member(find_row(nodes, "name", type), "edges"), index);
    assert_string_equal(json_string_value(json_array_get(edge, 1)), kind);
    assert_string_equal(text_member(json_array_get(nodes, integer_at(edge, 2)), "name"), text);
}

TEST(methods_and_sampled_values_reach_the_exports)
{
    const char *dump = labelled_dump();
    expect_memlab_to_agree(dump);
    const json_t *nodes = read_by_memlab(dump), *document = read_as_msgpack(dump);
    expect_label(nodes, "Shop.Note", 0, "[method]", "Shop.Page.OnTick");
    expect_label(nodes, "Shop.Note", 1, "[value]", "\"Shop.Note\"");
    expect_label(nodes, "System.String", 0, "[value]", "\"System.String\"");
    const json_t *method = json_array_get(member(document, "methods"), 0);
    assert_string_equal(json_string_value(json_array_get(method, 1)), "Shop.Page.OnTick");
    assert_int_equal(integer_at(member(member(document, "nodes"), "size"), integer_at(method, 0)), 16);
    assert_int_equal(json_array_size(member(document, "values")), 2);
}

TEST(an_incomplete_dump_is_exported_with_a_warning_and_says_so)
{
    gcd_builder builder = {0};
    viewer_object(&builder, viewer_static_root(&builder, "A.b"), NULL, "A", 24);
    gcd_facts facts = {.verdict = {.completeness = GCD_INCOMPLETE, .reason = "12 events were lost"}};
    const char *dump = viewer_save(&builder, "cut.gcdump", &facts);
    assert_contains(expect_success(run_gcdump("export", dump, "-o", scratch("a.folded"))).err,
                    "12 events were lost");
    assert_true(json_is_false(member(read_as_msgpack(dump), "complete")));
}

TEST(the_output_is_named_after_the_dump_unless_told_otherwise)
{
    small_dump("app.v2.gcdump");
    outcome result = expect_success(
        run_shell("cd %s && %s export app.v2.gcdump --to folded", scratch_folder(), built("gcdump")));
    assert_contains(result.err, "wrote app.v2.folded");
    assert_contains(read_whole_file(scratch("app.v2.folded"), NULL), "Shop.Cart 32\n");
}

TEST(without_a_format_the_choices_are_listed)
{
    outcome result = expect_status(run_gcdump("export", small_dump("a.gcdump"), "-o", scratch("out.txt")), 2);
    assert_contains(result.err, "--to heapsnapshot");
    assert_false(file_exists(scratch("out.txt")));
}

TEST(an_export_never_replaces_a_dump)
{
    const char *dump = small_dump("heap"), *other = small_dump("other.gcdump");
    assert_contains(expect_status(run_gcdump("export", dump, "--to", "folded", "-o", dump), 2).err,
                    "names a dump");
    assert_contains(expect_status(run_gcdump("export", dump, "--to", "folded", "-o", other), 2).err,
                    "names a dump");
    assert_string_equal(folded(dump), folded(other));
}

TEST(a_failed_export_says_why_and_leaves_the_old_file)
{
    write_whole_file(scratch("old.folded"), "old", 3);
    write_whole_file(scratch("bad.gcdump"), "not a dump", 10);
    expect_status(run_gcdump("export", scratch("bad.gcdump"), "-o", scratch("old.folded")), 1);
    assert_string_equal(read_whole_file(scratch("old.folded"), NULL), "old");

    const char *dump = tangled_dump();
    for (const char *const *format = WORDS("heapsnapshot", "folded", "msgpack", "sqlite"); *format; format++)
        assert_contains(expect_status(run_gcdump("export", dump, "--to", *format, "-o", "/dev/full"), 1).err,
                        "No space left on device; free some space");
}

TEST_MAIN(CASE(memlab_finds_our_retained_size_for_every_node_of_a_tangled_heap),
          CASE(memlab_finds_our_retained_size_for_every_node_of_a_real_heap),
          CASE(a_snapshot_names_fields_and_lets_garbage_retain_nothing_that_lives),
          CASE(folded_stacks_group_siblings_by_type_and_leave_out_garbage),
          CASE(folded_stacks_name_fields_on_request_and_none_can_split_a_frame),
          CASE(folded_values_add_up_to_the_reachable_bytes),
          CASE(no_name_can_split_a_frame_or_a_line_or_pass_for_a_value),
          CASE(a_very_deep_tree_is_cut_short_and_keeps_its_bytes),
          CASE(an_export_takes_far_less_memory_than_it_writes),
          CASE(another_reader_gets_the_whole_graph_back_from_msgpack),
          CASE(methods_and_sampled_values_reach_the_exports),
          CASE(an_incomplete_dump_is_exported_with_a_warning_and_says_so),
          CASE(the_output_is_named_after_the_dump_unless_told_otherwise),
          CASE(without_a_format_the_choices_are_listed), CASE(an_export_never_replaces_a_dump),
          CASE(a_failed_export_says_why_and_leaves_the_old_file))
