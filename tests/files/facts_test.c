/* What a producer says beyond the graph reaches the heap, and survives a .gcdump. */
#include "gcdump/gcdump.h"
#include "gcdump/heap/indexes.h"
#include "gcdump/heap/roots.h"
#include "tests/files/checks.h"

static script *script_of(void (*add_dump)(script *trace))
{
    script *trace = new_script();
    add_dump(trace);
    return trace;
}

static gcd_heap *through_file(const script *trace, const gcd_convert_options *options)
{
    ep_error error;
    gcd_conversion result;
    require_ok(gcd_convert(save_script("t", trace), scratch("d"), options, &result, &error), error);
    return load_checked(scratch("d"));
}

static const gcd_type *type_of(const gcd_graph *graph, uint64_t address)
{
    return gcd_node_type(graph, node_at(graph, address));
}

TEST(two_types_with_one_name_stay_two_but_share_an_entry_for_stock_readers)
{
    assemble(script_of(script_coreclr_dump));
    const gcd_graph *graph = &through_file(script_of(script_coreclr_dump), NULL)->graph;
    assert_ptr_equal(type_of(graph, 0x2000), type_of(graph, 0x2A00));
    assert_ptr_equal(type_of(graph, 0x2100), type_of(graph, 0x2200));
    assert_int_equal(type_of(graph, 0x2000)->token, 5);
    assert_int_equal(type_of(graph, 0x2100)->token, 9);
    assert_int_equal(type_of(graph, 0x2100)->id, 0x30);
    assert_int_equal(type_of(graph, 0x2100)->traits, GCD_TRAIT_SHAPE_STATED | GCD_TRAIT_FINALIZABLE);
    assert_int_equal(type_of(graph, 0x4000)->traits, GCD_TRAIT_SHAPE_STATED | GCD_TRAIT_DELEGATE);
    assert_string_equal(
        expect_success(run_shell("grep -aoP '\\x05\\0\\0\\0Child' '%s' | wc -l", scratch("d"))).out, "1\n");
}

TEST(the_collectors_figures_are_those_of_the_dumps_own_collection)
{
    save_script("t", script_of(script_coreclr_dump));
    expect_success(run_gcdump("convert", scratch("t"), "-o", scratch("d.gcdump")));
    const json_t *gc = member(gcdump_json("report", scratch("d.gcdump")), "gc");
    assert_int_equal(integer_member(gc, "committed_bytes"), 9123);
    assert_int_equal(integer_member(gc, "heap_bytes"), 7350);
    assert_int_equal(integer_member(gc, "free_bytes"), 2048);
    const json_t *large = find_row(member(gc, "generations"), "name", "large");
    assert_int_equal(integer_member(large, "bytes"), 4000);
    assert_int_equal(integer_member(large, "live_bytes"), 1952);
    assert_int_equal(integer_member(gcdump_json("info", scratch("d.gcdump")), "gc_handles"), 77);
    assert_string_equal(text_member(gcdump_json("info", scratch("d.gcdump")), "method"), "events");
}

TEST(a_collectible_static_hangs_from_its_loader_allocator_and_coreclr_names_no_class)
{
    const gcd_graph *graph = &through_file(script_of(script_coreclr_dump), NULL)->graph;
    assert_string_equal(edges_of(graph, group_at(graph, WORDS("[static vars]"))), "[static var Child.Items]");
    assert_string_equal(edges_of(graph, node_at(graph, 0x3100)), "static Table=0x2200");
    const gcd_type *items =
        gcd_node_type(graph, group_at(graph, WORDS("[static vars]", "[static var Child.Items]")));
    assert_int_equal(items->root, GCD_ROOT_STATIC);
    assert_string_equal(items->field, "Items");
    assert_null(items->owner);
}

static void describe_type(void *context, uint64_t id, gcd_type_answer *answer)
{
    (void)context;
    answer->name = id == 0x20 ? "App.Counter+Child" : id == 0x30 ? "App.Tree+Child" : NULL;
}

static const gcd_static_slot *list_statics(void *context, size_t *count)
{
    static const gcd_static_slot slots[] = {
        {0x1010, 0x2000, "App.Archive", "Items", false}, {0x1018, 0x2100, "App.Basket", "Items", false},
        {0x1020, 0x2A00, "App.Pool<T>", "Spare", true},  {0x1028, 0x4000, "App.Changed", "Since", false},
        {0x3110, 0x2200, "App.Plugin", "Table", false},
    };
    (void)context;
    *count = EP_COUNT_OF(slots);
    return slots;
}

static const char *frame_name(void *context, uint64_t id)
{
    (void)context;
    return id == 0x77 ? "App.Program.Main" : NULL;
}

static void name_batch(void *context, const gcd_naming_batch *batch)
{
    (void)context;
    for (size_t i = 0, edge = 0; i < batch->object_count; edge += batch->objects[i++].edges_here) {
        if (batch->objects[i].type_id == 0x50 && batch->targets[edge] == 0x3000 &&
            gcd_target_type_id(batch, edge) == 0x40)
            batch->fields[edge] = batch->methods[i] = 1;
    }
}

static const char *field_name(void *context, uint32_t index)
{
    (void)context;
    return index == 0 ? "_target" : NULL;
}

static const char *method_name(void *context, uint32_t index)
{
    (void)context;
    return index == 0 ? "App.Plugin.OnExit" : NULL;
}

static const gcd_namer namer = {NULL,       describe_type, list_statics, frame_name,
                                name_batch, field_name,    method_name};

TEST(a_namer_adds_classes_fields_and_methods_and_the_stock_names_stay)
{
    const gcd_heap *heap =
        through_file(script_of(script_coreclr_dump), &(gcd_convert_options){.namer = &namer});
    const gcd_graph *graph = &heap->graph;
    assert_true(heap->facts.has_qualified_names);
    assert_string_equal(type_at(graph, 0x2100), "App.Tree+Child");
    assert_string_equal(type_of(graph, 0x2100)->stock_name, "Child");
    /* App.Changed.Since was given its object after the dump, whose array does not refer to it. */
    assert_string_equal(edges_of(graph, group_at(graph, WORDS("[static vars]"))),
                        "[static var App.Archive.Items] [static var App.Basket.Items]");
    const gcd_type *basket =
        gcd_node_type(graph, group_at(graph, WORDS("[static vars]", "[static var App.Basket.Items]")));
    assert_string_equal(basket->stock_name, "[static var Child.Items]");
    assert_string_equal(basket->owner, "App.Basket");
    assert_string_equal(
        edges_of(graph, group_at(graph, WORDS("[thread static vars]", "[static var App.Pool<T>.Spare]"))),
        "0x2a00");
    assert_string_equal(
        edges_of(graph, group_at(graph, WORDS("[local vars]", "[local vars of App.Program.Main]"))),
        "0x4000");
    assert_string_equal(edges_of(graph, node_at(graph, 0x3100)), "static App.Plugin.Table=0x2200");
    assert_string_equal(edges_of(graph, node_at(graph, 0x4000)), "_target=0x3000");
    assert_string_equal(
        gcd_text_at(gcd_find_text_column(&graph->columns, GCD_COLUMN_METHOD), node_at(graph, 0x4000)),
        "App.Plugin.OnExit");
}

TEST(a_short_name_that_could_mean_several_types_says_so)
{
    through_file(script_of(script_coreclr_dump), &(gcd_convert_options){.namer = &namer});
    outcome both = expect_success(run_gcdump("paths", scratch("d"), "--type", "Child"));
    assert_contains(both.out, "4 objects");
    assert_contains(both.err, "'Child' matches 2 types");
    assert_contains(both.err, "App.Tree+Child (2 in App.dll)");
    for (const char *const *name = WORDS("App.Tree+Child", "Tree+Child", "tree+child"); *name; name++) {
        outcome one = expect_success(run_gcdump("paths", scratch("d"), "--type", *name));
        assert_contains(one.out, "2 objects, 2.0 KB");
        assert_string_equal(one.err, "");
    }
}

TEST(a_whole_name_that_is_also_the_end_of_another_says_so)
{
    script *trace = new_script();
    script_begin_dump(trace);
    script_type(trace, 0x10, "CacheEntry");
    script_type(trace, 0x20, "Caching.Memory.CacheEntry");
    script_root(trace, 0x1000, EP_ROOT_HANDLE, 0);
    script_node(trace, 0x1000, 0x10, 24, 1);
    script_edge(trace, 0x2000, 0);
    script_node(trace, 0x2000, 0x20, 24, 0);
    script_end_dump(trace);
    assert_contains(expect_success(run_gcdump("paths", save_script("t", trace), "--type", "CacheEntry")).err,
                    "it could also mean Caching.Memory.CacheEntry");
}

TEST(a_hosts_roles_labels_generations_and_texts_arrive)
{
    assemble(script_of(script_host_dump));
    const gcd_heap *heap = through_file(script_of(script_host_dump), NULL);
    const gcd_graph *graph = &heap->graph;
    const uint32_t stated = GCD_TRAIT_SHAPE_STATED | GCD_TRAIT_ROLE_STATED;
    assert_int_equal(heap->facts.verdict.completeness, GCD_COMPLETE);
    assert_int_equal(heap->facts.process.family, GCD_FAMILY_OTHER);
    assert_int_equal(type_of(graph, 0x1040)->traits, stated);
    assert_int_equal(type_of(graph, 0x1000)->traits, stated | GCD_TRAIT_BUILT_IN | GCD_TRAIT_COLLECTION);
    assert_string_equal(edges_of(graph, node_at(graph, 0x1040)), "user=0x1080");
    assert_string_equal(edges_of(graph, group_at(graph, WORDS("[static vars]"))), "[static var sessions]");
    assert_string_equal(
        edges_of(graph, group_at(graph, WORDS("[other roots]", "[other Handles]", "[interned strings]"))),
        "0x1080");
    const gcd_type *stack = gcd_node_type(
        graph, group_at(graph, WORDS("[local vars]", "[local vars of thread worker, uncertain]")));
    assert_int_equal(stack->root, GCD_ROOT_LOCAL);
    assert_int_equal(stack->traits, GCD_TRAIT_UNCERTAIN);

    const uint8_t *generations = gcd_find_byte_column(&graph->columns, GCD_COLUMN_GENERATION);
    require(generations);
    assert_string_equal(heap->facts.gc.generations[generations[node_at(graph, 0x1080)] - 1].name, "new");
    assert_string_equal(heap->facts.gc.generations[generations[node_at(graph, 0x1000)] - 1].name, "gen2");
    assert_string_equal(
        gcd_text_at(gcd_find_text_column(&graph->columns, GCD_COLUMN_VALUE), node_at(graph, 0x1080)),
        "größe...");
    const char *info = expect_success(run_gcdump("info", scratch("d"))).out;
    assert_contains(info, "holds values");
    assert_contains(info, "walked in place");
}

/* A list whose nodes are reported from its tail, with a root at the given node. */
static const char *list_with_root_at(uint64_t length, uint64_t rooted)
{
    script *trace = new_script();
    script_begin_dump(trace);
    script_type(trace, 0x10, "Link");
    if (length)
        script_root(trace, 0x1000 + 32 * rooted, EP_ROOT_HANDLE, 0);
    for (uint64_t i = 0; i < length; i++) {
        script_node(trace, 0x1000 + 32 * i, 0x10, 32, i > 0);
        if (i > 0)
            script_edge(trace, 0x1000 + 32 * (i - 1), 0);
    }
    SCRIPT_EVENT(trace, ep_heap_events[EP_DUMP_STATUS], dump_status, .gc_count = 1, .nodes = length,
                 .bytes = 32 * length, .edges = length ? length - 1 : 0, .roots = length > 0);
    script_end_dump(trace);
    return save_script("t", trace);
}

TEST(a_hosts_dump_that_is_empty_or_mostly_unreachable_says_so)
{
    const char *out = scratch("d.gcdump");
    assert_contains(expect_status(run_gcdump("convert", list_with_root_at(0, 0), "-o", out), 3).err,
                    "it is empty");
    assert_contains(expect_status(run_gcdump("convert", list_with_root_at(40000, 39), "-o", out), 3).err,
                    "99.9% of its bytes are unreachable");
    assert_contains(expect_success(run_gcdump("convert", list_with_root_at(40000, 9999), "-o", out)).err,
                    "75.0% of the dump's bytes are unreachable");
    assert_lacks(expect_success(run_gcdump("convert", list_with_root_at(40000, 39999), "-o", out)).err,
                 "unreachable");
}

TEST(an_attachment_is_carried_untouched)
{
    gcd_columns attachments = {0};
    ep_buffer_put(gcd_add_attachment(&attachments, "notes"), "\0\xFFz", 3);
    const gcd_heap *heap =
        through_file(script_of(script_host_dump), &(gcd_convert_options){.attachments = &attachments});
    gcd_columns_free(&attachments);
    const ep_buffer *notes = gcd_find_attachment(&heap->graph.columns, "notes");
    require(notes && notes->size == 3);
    assert_memory_equal(notes->bytes, "\0\xFFz", 3);
}

TEST(the_roots_of_an_older_file_get_their_facts_from_their_names)
{
    const gcd_graph *graph = &load_checked("tests/files/fixtures/written-by-0.1.0.gcdump")->graph;
    const gcd_type *instance =
        gcd_node_type(graph, group_at(graph, WORDS("[static vars]", "[static var App.Cache.Instance]")));
    assert_string_equal(instance->owner, "App.Cache");
    assert_string_equal(instance->field, "Instance");
    gcd_node per_thread =
        graph->edge_targets[graph->first_edge[group_at(graph, WORDS("[thread static vars]"))]];
    assert_int_equal(gcd_node_type(graph, per_thread)->root, GCD_ROOT_THREAD_STATIC);
    assert_int_equal(
        gcd_node_type(graph, group_at(graph, WORDS("[other roots]", "[finalizer Handles]")))->root,
        GCD_ROOT_FINALIZER);
}

TEST(a_dump_written_by_version_0_2_0_always_opens_with_all_its_facts)
{
    const gcd_heap *heap = load_checked("tests/files/fixtures/written-by-0.2.0.gcdump");
    const gcd_graph *graph = &heap->graph;
    assert_int_equal(heap->facts.verdict.completeness, GCD_COMPLETE);
    assert_int_equal(heap->facts.totals.objects, 8);
    assert_int_equal(heap->facts.gc.generations[3].free_bytes, 2048);
    assert_int_equal(heap->facts.process.gc_handles, 77);
    assert_string_equal(type_at(graph, 0x2000), "App.Counter+Child");
    assert_string_equal(type_at(graph, 0x2100), "App.Tree+Child");
    assert_string_equal(
        edges_of(graph, group_at(graph, WORDS("[static vars]", "[static var App.Basket.Items]"))), "0x2100");
    gcd_node action = node_at(graph, 0x4000);
    assert_string_equal(gcd_text_at(gcd_find_text_column(&graph->columns, GCD_COLUMN_METHOD), action),
                        "App.Plugin.OnExit");
    const uint8_t *generations = gcd_find_byte_column(&graph->columns, GCD_COLUMN_GENERATION);
    const ep_buffer *notes = gcd_find_attachment(&graph->columns, "notes");
    require(generations && notes);
    assert_int_equal(generations[action], 3);
    assert_int_equal(notes->size, 2);
}

TEST(the_public_library_gives_classes_fields_and_methods)
{
    gcdump_heap *heap;
    require(gcdump_heap_open("tests/files/fixtures/written-by-0.2.0.gcdump", &heap) == GCDUMP_OK);
    at_test_end((void (*)(void *))gcdump_heap_free, heap);
    const char *found = "";
    for (uint32_t node = 0; node < gcdump_heap_totals(heap)->node_count; node++) {
        const gcdump_type *type = gcdump_heap_type(heap, gcdump_node_type(heap, node));
        if (type->field)
            found = text_of("%s %s:%s", found, type->owner, type->field);
        if (gcdump_node_method(heap, node))
            found =
                text_of("%s %s:%s", found, gcdump_node_method(heap, node), gcdump_edge_field(heap, node, 0));
    }
    assert_string_equal(found,
                        " App.Archive:Items App.Basket:Items App.Pool<T>:Spare App.Plugin.OnExit:_target");
}

TEST(indexes_are_built_once_and_find_referrers_instances_and_addresses)
{
    gcd_heap *heap = assemble(script_of(script_coreclr_dump));
    const gcd_graph *graph = &heap->graph;
    const gcd_multimap *referrers = gcd_heap_referrers(heap, NULL),
                       *instances = gcd_heap_instances(heap, NULL);
    const gcd_address_order *order = gcd_heap_addresses(heap, NULL);
    require(referrers && instances && order);
    assert_ptr_equal(gcd_heap_referrers(heap, NULL), referrers);
    gcd_node table = node_at(graph, 0x2200);
    assert_int_equal(referrers->first[table + 1] - referrers->first[table], 1);
    assert_int_equal(gcd_edge_source(graph, referrers->items[referrers->first[table]]),
                     node_at(graph, 0x3100));
    assert_int_equal(instances->items[instances->first[graph->node_types[table]]], node_at(graph, 0x2100));
    assert_int_equal(gcd_object_at(graph, order, 0x3000 + 47), node_at(graph, 0x3000));
    assert_int_equal(gcd_object_at(graph, order, 0x3000 + 48), GCD_NO_NODE);
    assert_int_equal(gcd_object_at(graph, order, 0x10), GCD_NO_NODE);
}

TEST_MAIN(CASE(two_types_with_one_name_stay_two_but_share_an_entry_for_stock_readers),
          CASE(the_collectors_figures_are_those_of_the_dumps_own_collection),
          CASE(a_collectible_static_hangs_from_its_loader_allocator_and_coreclr_names_no_class),
          CASE(a_namer_adds_classes_fields_and_methods_and_the_stock_names_stay),
          CASE(a_short_name_that_could_mean_several_types_says_so),
          CASE(a_whole_name_that_is_also_the_end_of_another_says_so),
          CASE(a_hosts_roles_labels_generations_and_texts_arrive),
          CASE(a_hosts_dump_that_is_empty_or_mostly_unreachable_says_so),
          CASE(an_attachment_is_carried_untouched),
          CASE(the_roots_of_an_older_file_get_their_facts_from_their_names),
          CASE(a_dump_written_by_version_0_2_0_always_opens_with_all_its_facts),
          CASE(the_public_library_gives_classes_fields_and_methods),
          CASE(indexes_are_built_once_and_find_referrers_instances_and_addresses))
