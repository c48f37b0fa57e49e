/* Nothing is claimed, or advised, that the dumps do not show. */
#include "gcdump/heap/parts.h"
#include "gcdump/heap/state.h"
#include "gcdump/sources/load.h"
#include "tests/analysis/heaps.h"

#define FRAME "System.Runtime.CompilerServices.Continuation"

typedef void filler(sketch *heap, size_t round);

static const char *dumps[3];

/* The nodes that a filler gives a state, by rising node, and native memory. */
static ep_buffer states;
static gcd_node next_stated;
static gcd_native_owner owners[200];
static size_t owner_count;
static bool counts_the_dead; /* As a dump from memory does. */

static uint64_t other_step; /* What the mappings with no mark gain in each round. */

static void attach_other_mappings(gcd_graph *graph, uint64_t bytes)
{
    gcd_parts *parts = test_memory(sizeof *parts);
    gcd_parts_put(parts, GCD_PART_RSS, NULL, bytes);
    gcd_parts_put(parts, GCD_PART_OTHER, GCD_PART_RSS, bytes);
    require(gcd_parts_attach(parts, &graph->columns, GCD_PARTS_ATTACHMENT));
}

static uint64_t dead_large_step; /* Likewise for dead large objects, whose types are not known. */

static void attach_dead_large(gcd_graph *graph, uint64_t bytes)
{
    static const char *const parts_within[] = {NULL, GCD_PART_RSS, GCD_PART_GC, GCD_PART_DEAD,
                                               GCD_PART_DEAD_LARGE};
    gcd_parts *parts = test_memory(sizeof *parts);
    for (size_t i = 1; i < EP_COUNT_OF(parts_within); i++)
        gcd_parts_put(parts, parts_within[i], parts_within[i - 1], bytes);
    gcd_parts_put(parts, GCD_PART_LIVE, GCD_PART_GC, 0);
    require(gcd_parts_attach(parts, &graph->columns, GCD_PARTS_ATTACHMENT));
}

static const char *const *frame_methods; /* Given to the runtime's own async frames in turn, or NULL. */

static void name_frames(gcd_graph *graph)
{
    gcd_text_column *column = gcd_add_text_column(&graph->columns, GCD_COLUMN_METHOD);
    size_t turn = 0;
    for (gcd_node node = 0; node < graph->node_count; node++) {
        if (strcmp(gcd_node_type(graph, node)->name, FRAME) != 0)
            continue;
        require(gcd_text_column_set(column, node, frame_methods[turn]));
        turn = frame_methods[turn + 1] ? turn + 1 : 0;
    }
}

static void set_state(gcd_state state)
{
    gcd_put_state(&states, &state, &next_stated);
}

static const char *dump_of(filler *fill, size_t round)
{
    static unsigned files;
    sketch *heap = sketch_new();
    next_stated = owner_count = counts_the_dead = 0;
    fill(heap, round);
    gcd_graph *graph = (gcd_graph *)sketch_graph(heap);
    if (states.size > 0)
        ep_buffer_put(gcd_add_attachment(&graph->columns, GCD_STATE_ATTACHMENT), states.bytes, states.size);
    ep_buffer_free(&states);
    if (owner_count > 0)
        gcd_native_pack(&(gcd_native){.detail = GCD_NATIVE_OWNERS,
                                      .remark = "",
                                      .totals.used_bytes = 1 << 30,
                                      .owners = owners,
                                      .owner_count = owner_count},
                        gcd_add_attachment(&graph->columns, GCD_NATIVE_ATTACHMENT));
    if (frame_methods)
        name_frames(graph);
    if (other_step)
        attach_other_mappings(graph, other_step * round);
    if (dead_large_step)
        attach_dead_large(graph, dead_large_step * round);
    if (counts_the_dead)
        gcd_dead_type_pack(&(gcd_dead_type){"App.Label", "", {100 * round}, {3200 * round}},
                           gcd_add_attachment(&graph->columns, GCD_DEAD_ATTACHMENT));
    ep_error error;
    const char *path = scratch(text_of("evidence-%u.gcdump", ++files));
    require_ok(gcd_write_graph(graph,
                               &(gcd_facts){.verdict.completeness = GCD_COMPLETE,
                                            .process.rss_bytes = (other_step + dead_large_step) * round},
                               path, &error),
               error);
    return path;
}

static json_t *verdict_on(filler *fill)
{
    for (size_t i = 0; i < EP_COUNT_OF(dumps); i++)
        dumps[i] = dump_of(fill, i + 1);
    return gcdump_json("leaks", dumps[0], dumps[1], dumps[2]);
}

static json_t *only(const json_t *verdict, const char *list)
{
    assert_int_equal(json_array_size(member(verdict, list)), 1);
    assert_int_equal(json_array_size(member(verdict, "suspects")), strcmp(list, "suspects") == 0);
    return json_array_get(member(verdict, list), 0);
}

static const char *text_of_verdict(void)
{
    return expect_success(run_gcdump("leaks", dumps[0], dumps[1], dumps[2], "--wide")).out;
}

/* The types are parted by spaces, and each holds the next. */
static gcd_node add_way(sketch *heap, gcd_node holder, const char *types)
{
    for (const char *type = types; *type; type += strspn(type, " ")) {
        size_t size = strcspn(type, " ");
        holder = sketch_object(heap, holder, text_of("%.*s", (int)size, type), 64);
        type += size;
    }
    return holder;
}

static void fixed_table(sketch *heap, size_t round)
{
    gcd_node table = sketch_object(heap, sketch_static(heap, "App.Table"), "App.Line[]", 24 + 8 * 4000);
    for (size_t i = 0; i < 1000 * round; i++)
        sketch_object(heap, table, "App.Line", 2000);
}

static void lists_in_a_fixed_table(sketch *heap, size_t round)
{
    gcd_node table = sketch_object(heap, sketch_static(heap, "App.Table"), "System.Object[]", 24 + 8 * 1000);
    for (size_t i = 0; i < 40 + 15 * round; i++)
        sketch_list(heap, table, "App.Line", 20 * round);
}

static void list_between_doublings(sketch *heap, size_t round)
{
    gcd_node list =
        add_way(heap, sketch_static(heap, "App.All"), "System.Collections.Generic.List<App.Line>");
    gcd_node array = sketch_object(heap, list, "App.Line[]", 24 + 8 * 4096);
    for (size_t i = 0; i < 2100 + 500 * round; i++)
        sketch_object(heap, array, "App.Line", 2000);
}

TEST(what_fills_an_array_that_never_grows_is_bounded_but_counts_for_the_gate)
{
    json_t *verdict = verdict_on(fixed_table), *table = only(verdict, "bounded");
    assert_true(json_real_value(member(table, "fullness")) == 0.75);
    assert_true(json_is_null(member(table, "advice")));
    assert_int_equal(integer_member(verdict, "bounded_growth"), 2000 * 2000);
    assert_int_equal(integer_member(verdict, "unexplained"), 0);
    assert_contains(text_of_verdict(), "it is in an array that did not grow, and is 75.0% full");
    assert_contains(
        expect_status(run_gcdump("leaks", dumps[0], dumps[1], dumps[2], "--max-growth", "3MB"), 4).err,
        "App.Table");
    expect_success(
        run_gcdump("leaks", dumps[0], dumps[1], dumps[2], "--max-growth", "3MB", "--ignore", "App.Table"));
    only(verdict_on(lists_in_a_fixed_table), "suspects");
    only(verdict_on(list_between_doublings), "suspects");
}

static uint32_t cache_flags, entry_flags;

static void memory_cache(sketch *heap, size_t round)
{
    gcd_node cache =
        add_way(heap, sketch_static(heap, "App.Cache"), "Microsoft.Extensions.Caching.Memory.MemoryCache");
    set_state((gcd_state){.node = cache, .flags = cache_flags, .used = 1000 * round, .limit = 6000});
    gcd_node entries = add_way(heap, cache,
                               "Microsoft.Extensions.Caching.Memory.CoherentState "
                               "System.Collections.Generic.Dictionary<Entry> Entry[]");
    for (size_t i = 0; i < 1000 * round; i++)
        set_state((gcd_state){
            .node = sketch_object(heap, entries, "Microsoft.Extensions.Caching.Memory.CacheEntry", 500),
            .flags = entry_flags});
}

TEST(a_cache_with_a_limit_is_bounded_and_one_with_expiries_is_not_told_to_set_them)
{
    cache_flags = GCD_STATE_HAS_LIMIT;
    entry_flags = GCD_STATE_DISPOSABLE;
    assert_true(json_real_value(member(only(verdict_on(memory_cache), "bounded"), "fullness")) == 0.5);
    cache_flags = GCD_STATE_DISPOSABLE;
    assert_contains(text_member(only(verdict_on(memory_cache), "suspects"), "advice"), "expiry");
    entry_flags = GCD_STATE_EXPIRES;
    assert_true(json_is_null(member(only(verdict_on(memory_cache), "suspects"), "advice")));
}

static void idle_blocks(sketch *heap, size_t round)
{
    gcd_node queue = add_way(heap, sketch_static(heap, "App.Server"),
                             "Microsoft.AspNetCore.PinnedBlockMemoryPool "
                             "System.Collections.Concurrent.ConcurrentQueue<Block> Slot<Block>[]");
    for (size_t i = 0; i < 2000 * round; i++)
        sketch_object(heap, add_way(heap, queue, "Microsoft.AspNetCore.MemoryPoolBlock"), "System.Byte[]",
                      4096);
}

static void ever_more_pools(sketch *heap, size_t round)
{
    gcd_node array =
        sketch_list(heap, sketch_static(heap, "App.Pools"), "Npgsql.PoolingDataSource", 300 * round);
    for (gcd_node pool = array + 1; pool <= array + 300 * round; pool++)
        sketch_object(heap, pool, "System.Byte[]", 4096);
}

TEST(a_pool_that_fills_is_no_backlog_but_pools_that_multiply_are_a_leak)
{
    assert_string_equal(text_member(only(verdict_on(idle_blocks), "bounded"), "pattern"), "pool");
    only(verdict_on(ever_more_pools), "suspects");
}

static void burst(sketch *heap, size_t round)
{
    gcd_node array = sketch_list(heap, sketch_static(heap, "App.Batch"), "App.Row", 0);
    for (size_t i = 0; round == 2 && i < 1000; i++)
        sketch_object(heap, array, "App.Row", 20000);
}

TEST(a_rise_that_is_gone_again_is_no_suspect_but_keeps_the_gate_shut)
{
    assert_int_equal(json_array_size(member(verdict_on(burst), "suspects")), 0);
    assert_contains(
        expect_status(run_gcdump("leaks", dumps[0], dumps[1], dumps[2], "--max-growth", "10MB"), 4).err,
        "static App.Batch");
    expect_success(
        run_gcdump("leaks", dumps[0], dumps[1], dumps[2], "--max-growth", "10MB", "--ignore", "App.Batch"));
}

static void handed_over(sketch *heap, size_t round)
{
    sketch_list(heap, sketch_static(heap, "App.Waiting"), "App.Job", 60000 - 15000 * round);
    sketch_list(heap, sketch_static(heap, "App.Done"), "App.Job", 15000 * round);
}

TEST(much_that_another_structure_hands_over_counts_and_says_so)
{
    assert_contains(text_member(only(verdict_on(handed_over), "suspects"), "reason"), "left other holders");
    expect_status(run_gcdump("leaks", dumps[0], dumps[1], "--max-growth", "1MB"), 4);
}

static void scattered_growth(sketch *heap, size_t round)
{
    for (size_t i = 0; i < 300; i++)
        sketch_object(heap, sketch_static(heap, text_of("Microsoft.Table%zu.Slots", i)), "System.Byte[]",
                      round == 3 ? 50000 : 100);
}

TEST(much_growth_in_small_pieces_is_stated_and_fails_the_gate)
{
    json_t *verdict = verdict_on(scattered_growth);
    assert_int_equal(integer_member(verdict, "minor_growth") + integer_member(verdict, "unexplained"),
                     300 * 49900);
    assert_contains(text_member(verdict, "verdict"), "13.3 MB is unexplained");
    expect_status(run_gcdump("leaks", dumps[0], dumps[1], dumps[2], "--max-growth", "10MB"), 4);
}

static void library_cache(sketch *heap, size_t round)
{
    gcd_node entries = add_way(
        heap, sketch_static(heap, "App.Mapper"),
        "Newtonsoft.Resolver cache:System.Collections.Generic.Dictionary<Contract> Entry<Contract>[]");
    for (size_t i = 0; i < 300 * round; i++)
        sketch_object(heap, entries, "Newtonsoft.Contract", 1000);
}

TEST(a_librarys_cache_gets_medium_confidence_no_advice_and_a_way_to_settle_it)
{
    json_t *cache = only(verdict_on(library_cache), "suspects");
    assert_string_equal(text_member(cache, "confidence"), "medium");
    assert_contains(text_member(cache, "reason"), "levels off");
    assert_string_equal(text_member(cache, "library"), "Newtonsoft");
    assert_true(json_is_null(member(cache, "advice")));
}

static const char *subscriber;

#define TOKEN \
    "System.Threading.CancellationTokenSource System.Threading.CancellationTokenSource+Registrations"
#define NODE "System.Threading.CancellationTokenSource+CallbackNode"

/* The way to the leak passes two unrelated tokens. */
static void registrations(sketch *heap, size_t round)
{
    gcd_node node = add_way(heap, sketch_static(heap, "Microsoft.Logging.Source"),
                            TOKEN " " NODE " Microsoft.Configuration " TOKEN " " NODE
                                  " Microsoft.Server App.Uplink hub:" TOKEN);
    for (size_t i = 0; i < 500 * round; i++)
        sketch_object(heap, node = add_way(heap, node, NODE), subscriber, 200);
}

TEST(a_path_is_not_folded_across_other_owners_and_advice_needs_the_users_own_callback)
{
    subscriber = "App.Upload";
    json_t *own = only(verdict_on(registrations), "suspects");
    assert_string_equal(text_member(own, "holder"), "App.Uplink.hub");
    assert_contains(text_member(own, "advice"), "Dispose");
    subscriber = "Grpc.RetryCall";
    json_t *foreign = only(verdict_on(registrations), "suspects");
    assert_string_equal(text_member(foreign, "pattern"), "cancellation-registration");
    assert_true(json_is_null(member(foreign, "advice")));
    assert_contains(text_member(foreign, "detail"), "The type is from Grpc.");
}

static void cancelled_waits(sketch *heap, size_t round)
{
    gcd_node wait = add_way(heap, sketch_static(heap, "App.Poller"),
                            "App.Poller commands:System.Threading.Channels.UnboundedChannel<App.Order>");
    uint32_t count = 1000 * (uint32_t)round;
    set_state((gcd_state){.node = wait,
                          .flags = GCD_STATE_HAS_ITEMS | GCD_STATE_HAS_WAITERS,
                          .waiters = count,
                          .cancelled_waiters = count});
    for (size_t i = 0; i < count; i++) {
        wait = add_way(heap, wait, "System.Threading.Channels.AsyncOperation<System.Boolean>");
        gcd_node box = sketch_object(heap, wait,
                                     "System.Runtime.CompilerServices.AsyncTaskMethodBuilder+"
                                     "AsyncStateMachineBox<Void,App.Poller+<Tick>d__1>",
                                     200);
        set_state((gcd_state){.node = box, .flags = GCD_STATE_COMPLETABLE | GCD_STATE_COMPLETED});
    }
}

TEST(an_empty_channel_is_no_backlog_and_a_completed_method_does_not_hang)
{
    json_t *waits = only(verdict_on(cancelled_waits), "suspects");
    assert_string_equal(text_member(waits, "pattern"), "cancelled-wait");
    assert_int_equal(integer_member(member(waits, "state"), "completed"), 3000);
    assert_int_equal(integer_member(member(waits, "state"), "items"), 0);
    assert_contains(text_of_verdict(), "has no items, and 3,000 waiters, of which 3,000 are cancelled.");
}

static void windsor(sketch *heap, size_t round)
{
    gcd_node policy = add_way(heap, sketch_static(heap, "App.Container"),
                              "Castle.MicroKernel.Releasers.LifecycledComponentsReleasePolicy");
    sketch_list(heap, policy, "App.Report", 500 * round);
}

TEST(each_container_gets_its_own_advice)
{
    assert_contains(text_member(only(verdict_on(windsor), "suspects"), "advice"), "Call Release");
}

static bool has_pool_threads;

/* The objects move between dumps, as they would if each dump had other requests. */
static void busy_threads(sketch *heap, size_t round)
{
    heap->next_address = round << 30;
    for (size_t i = 0; i < (size_t[]){5, 8, 12}[round - 1]; i++) {
        sketch_object(heap, heap->handles, "System.Threading.Thread", 80);
        if (has_pool_threads)
            sketch_object(heap, heap->handles, "System.Threading.ThreadPoolWorkQueueThreadLocals", 48);
        sketch_object(heap, add_way(heap, heap->locals, "App.Request"), "System.Byte[]", 50000);
    }
}

TEST(a_few_more_requests_in_flight_are_no_threads_that_never_end)
{
    for (int pool = 0; pool <= 1; pool++) {
        has_pool_threads = pool;
        assert_int_equal(json_array_size(member(verdict_on(busy_threads), "suspects")), 0);
    }
}

/* The symbols that the compilation in progress reaches, while others were reached before. */
static void compilation(sketch *heap, size_t round)
{
    gcd_node compiler = add_way(heap, heap->locals, "Microsoft.Compiler");
    size_t reached = (size_t[]){10000, 45000, 40000}[round - 1];
    sketch_list(heap, add_way(heap, compiler, "Microsoft.Binder"), "Microsoft.Symbol", reached);
    sketch_list(heap, add_way(heap, compiler, "Microsoft.Parser"), "Microsoft.Token", 70000 - reached);
}

TEST(what_a_call_reaches_of_a_library_is_no_suspect_while_the_heap_stays_level)
{
    assert_contains(text_member(only(verdict_on(compilation), "bounded"), "reason"), "calls in progress");
}

static void stuck_connections(sketch *heap, size_t round)
{
    gcd_node all =
        sketch_list(heap, sketch_static(heap, "System.Net.Sockets.Engine.All"), "System.Object", 0);
    for (size_t i = 0; i < (size_t[]){40, 36, 77}[round - 1]; i++) {
        gcd_node connection = add_way(heap, all,
                                      "System.Net.Sockets.SocketAsyncContext System.Action Pipelines.Socket "
                                      "System.Action StackExchange.Connection");
        sketch_object(heap, add_way(heap, connection, "Pipelines.Arena"), "System.Byte[]", 220000);
    }
}

TEST(the_load_excuses_no_large_share_and_the_heading_is_the_end_of_the_callbacks)
{
    assert_string_equal(text_member(only(verdict_on(stuck_connections), "suspects"), "type"),
                        "StackExchange.Connection");
}

static void pools_and_reporters(sketch *heap, size_t round)
{
    gcd_node reporters =
        sketch_list(heap, sketch_static(heap, "Npgsql.Reporter.All"), "Npgsql.Reporter", 300 * round);
    gcd_node node = add_way(heap, sketch_static(heap, "Npgsql.Manager.Pools"),
                            "System.Collections.Concurrent.ConcurrentDictionary<Source> "
                            "System.Collections.Concurrent.Tables<Source> Node<Source>[]");
    for (gcd_node reporter = reporters + 1; reporter <= reporters + 300 * round; reporter++) {
        gcd_node source = sketch_object(heap, reporter, "Npgsql.Source", 5000);
        sketch_link(heap, add_way(heap, node, "System.Collections.Concurrent.Node<Source>"), source);
    }
}

TEST(every_holder_that_must_let_go_is_given_and_the_direct_one_first)
{
    json_t *pools = only(verdict_on(pools_and_reporters), "suspects");
    assert_string_equal(text_member(pools, "type"), "Npgsql.Source");
    assert_string_equal(text_member(pools, "holder"), "static Npgsql.Manager.Pools");
    assert_string_equal(json_string_value(json_array_get(member(pools, "other_holders"), 0)),
                        "static Npgsql.Reporter.All");
}

static void native_owners(sketch *heap, size_t round)
{
    sketch_list(heap, sketch_static(heap, "App.Log"), "App.Line", 5000 * round);
    gcd_node array = sketch_list(heap, sketch_static(heap, "App.Open"), "App.Connection", 10 * round);
    for (gcd_node node = array + 1; node <= array + 10 * round; node++)
        owners[owner_count++] =
            (gcd_native_owner){sketch_object(heap, node, "SQLitePCL.Handle", 32), 2 << 20};
}

static void unmeasured_owners(sketch *heap, size_t round)
{
    native_owners(heap, round);
    owner_count = 0;
}

TEST(native_memory_ranks_a_suspect_and_counts_for_the_gate)
{
    json_t *first = json_array_get(member(verdict_on(native_owners), "suspects"), 0);
    assert_string_equal(text_member(first, "type"), "App.Connection");
    assert_int_equal(integer_member(first, "native_bytes"), 60 << 20);
    assert_int_equal(integer_member(first, "growth"), 20 * 140);
    assert_contains(text_of_verdict(), "20 more objects own 40.0 MB");
    expect_status(run_gcdump("leaks", dumps[0], dumps[1], dumps[2], "--max-growth", "30MB"), 4);
    expect_status(run_gcdump("leaks", dumps[0], dumps[1], dumps[2], dump_of(unmeasured_owners, 4),
                             "--max-growth", "30MB"),
                  4);
}

static void finalizable_items(sketch *heap, const char *type, size_t round)
{
    gcd_node owner = sketch_object(heap, sketch_static(heap, "App.Main"), "App.Notices", 32);
    sketch_list(heap, owner, type, 100 + 10 * round);
    gcd_type_table *types = &heap->builder.types;
    for (uint32_t i = 0; i < types->count; i++)
        types->types[i].traits |= strcmp(types->types[i].name, type) == 0 ? GCD_TRAIT_FINALIZABLE : 0;
}

static void few_bitmaps(sketch *heap, size_t round)
{
    finalizable_items(heap, "Skia.Bitmap", round);
}

static void few_weak_references(sketch *heap, size_t round)
{
    finalizable_items(heap, "System.WeakReference<App.Observer>", round);
}

TEST(a_finalizer_may_hide_native_memory_but_that_of_a_weak_reference_hides_none)
{
    assert_contains(text_member(only(verdict_on(few_bitmaps), "suspects"), "type"), "Bitmap");
    assert_int_equal(json_array_size(member(verdict_on(few_weak_references), "suspects")), 0);
}

TEST(unexamined_mappings_that_grow_with_such_objects_are_not_told_apart_from_malloc)
{
    other_step = 40 << 20;
    assert_string_equal(text_member(verdict_on(few_bitmaps), "cause"), "outside_gc");
    assert_contains(text_of_verdict(), "may own it");
    assert_string_equal(text_member(verdict_on(few_weak_references), "cause"), "other");
    other_step = 0;
}

static void table_and_disposed_sessions(sketch *heap, size_t round)
{
    sketch_list(heap, sketch_static(heap, "App.Postcodes"), "App.Postcode", 50000 * round);
    gcd_node array = sketch_list(heap, sketch_static(heap, "App.Sessions"), "App.Session", 1800);
    for (gcd_node node = array + 1; node <= array + 1800; node++)
        set_state((gcd_state){.node = node, .flags = GCD_STATE_DISPOSABLE | GCD_STATE_DISPOSED});
}

TEST(in_one_dump_disposed_objects_come_before_a_larger_table_which_gets_no_advice)
{
    const char *dump = dump_of(table_and_disposed_sessions, 1);
    json_t *suspects = member(gcdump_json("leaks", dump), "suspects");
    assert_string_equal(text_member(json_array_get(suspects, 0), "type"), "App.Session");
    assert_true(json_is_null(member(json_array_get(suspects, 1), "advice")));
    assert_contains(expect_success(run_gcdump("leaks", dump)).out, "All 1,800 are already disposed.");
}

static void finalizable_borrowers(sketch *heap, size_t round)
{
    gcd_node array = sketch_list(heap, sketch_static(heap, "App.Models"), "App.Model", 38);
    for (gcd_node model = array + 1; model <= array + 38; model++) {
        sketch_object(heap, model, "System.Byte[]", 100000 * round);
        sketch_link(heap, sketch_object(heap, heap->finalizer, "App.Cursor", 100), model);
    }
}

TEST(what_waits_for_the_finalizer_retains_nothing_that_another_root_holds)
{
    json_t *suspects =
        member(gcdump_json("leaks", dump_of(finalizable_borrowers, 1), "--min-size", "1KB"), "suspects");
    assert_string_equal(text_member(json_array_get(suspects, 0), "type"), "App.Model");
    assert_int_equal(integer_member(find_row(suspects, "type", "App.Cursor"), "retained"), 38 * 100);
}

static void tracing_tables(sketch *heap, size_t round)
{
    gcd_node source = add_way(heap, sketch_static(heap, "System.Diagnostics.Tracing.RuntimeEventSource.Log"),
                              "System.Diagnostics.Tracing.RuntimeEventSource");
    sketch_list(heap, source, "System.String", round == 1 ? 2 : 4000 + 500 * round);
}

TEST(what_a_dump_by_events_makes_in_the_process_is_left_out)
{
    json_t *verdict = verdict_on(tracing_tables);
    assert_int_equal(json_array_size(member(verdict, "suspects")) + json_array_size(member(verdict, "minor")),
                     0);
    expect_success(run_gcdump("leaks", dumps[0], dumps[1], "--max-growth", "100KB"));
}

static void shifting_timers(sketch *heap, size_t round)
{
    gcd_node queues = add_way(heap, sketch_static(heap, "System.Threading.TimerQueue.Instances"),
                              "System.Threading.TimerQueue[]");
    for (size_t i = 0; i < 2; i++) {
        bool is_being_run = round == 2 && i == 0;
        gcd_node queue = add_way(heap, is_being_run ? sketch_static(heap, "System.Work.Next") : queues,
                                 "System.Threading.TimerQueue");
        gcd_node timer = add_way(heap, queue,
                                 round == 2 ? "_shortTimers:System.Threading.TimerQueueTimer"
                                            : "_longTimers:System.Threading.TimerQueueTimer");
        for (size_t count = 1; count < 2000; count++)
            timer = add_way(heap, timer, "_next:System.Threading.TimerQueueTimer");
    }
}

TEST(a_diff_by_path_shows_no_change_for_timers_that_are_only_reached_another_way)
{
    json_t *paths =
        member(gcdump_json("diff", dump_of(shifting_timers, 1), dump_of(shifting_timers, 2), "--by", "path"),
               "paths");
    for (size_t i = 0; i < json_array_size(paths); i++)
        assert_int_equal(integer_member(json_array_get(paths, i), "bytes_change"), 0);
}

static void level_bulk(sketch *heap)
{
    sketch_object(heap, sketch_static(heap, "App.Bulk"), "System.Byte[]", 10 << 20);
}

static size_t thread_step;

static void workers_with_caches(sketch *heap, size_t round)
{
    level_bulk(heap);
    for (size_t i = 0; i < 8 + thread_step * round; i++) {
        gcd_node thread = sketch_object(heap, heap->handles, "System.Threading.Thread", 80);
        sketch_object(heap, add_way(heap, thread, "Microsoft.Scratch"), "System.Byte[]", 300000);
        sketch_object(heap, heap->handles, "System.Threading.ThreadPoolWorkQueueThreadLocals", 48);
    }
}

TEST(what_a_few_more_threads_of_the_pool_bring_is_bounded_but_not_what_very_many_do)
{
    thread_step = 4;
    assert_contains(text_member(only(verdict_on(workers_with_caches), "bounded"), "reason"),
                    "pool's threads");
    thread_step = 40;
    assert_contains(text_member(only(verdict_on(workers_with_caches), "suspects"), "held_by"),
                    "each thread runs");
}

static const char *way_from_the_stack;

static void few_on_a_stack(sketch *heap, size_t round)
{
    level_bulk(heap);
    gcd_node holder = add_way(heap, heap->locals, way_from_the_stack);
    for (size_t i = 0; i < 2 * round; i++)
        sketch_object(heap, add_way(heap, holder, "Microsoft.Compilation"), "System.Byte[]", 1 << 20);
}

TEST(a_few_of_a_librarys_objects_that_only_a_stack_reaches_are_a_suspect_only_in_a_collection)
{
    way_from_the_stack = "Microsoft.State";
    only(verdict_on(few_on_a_stack), "bounded");
    way_from_the_stack = "Microsoft.State System.Collections.Generic.List<Compilation> Compilation[]";
    only(verdict_on(few_on_a_stack), "suspects");
}

static bool is_from_memory, is_turned_over;

static void finalizer_queue(sketch *heap, size_t round)
{
    counts_the_dead = is_from_memory;
    heap->next_address = (is_turned_over ? round : 1) << 30;
    for (size_t i = 0; i < 700; i++)
        sketch_object(heap, add_way(heap, heap->finalizer, "App.Label"), "System.Byte[]", 1500);
}

TEST(a_finalizer_queue_that_keeps_its_objects_is_a_suspect_though_no_collection_adds_to_it)
{
    is_from_memory = true;
    json_t *verdict = verdict_on(finalizer_queue), *labels = only(verdict, "suspects");
    assert_string_equal(text_member(labels, "type"), "App.Label");
    assert_contains(text_member(labels, "advice"), "finalizer that blocks");
    assert_int_equal(integer_member(labels, "growth"), 0);
    assert_true(json_is_null(member(verdict, "cause")));
    is_turned_over = true;
    assert_int_equal(json_array_size(member(verdict_on(finalizer_queue), "suspects")), 0);
    is_from_memory = is_turned_over = false;
    assert_int_equal(json_array_size(member(verdict_on(finalizer_queue), "suspects")), 0);
}

static size_t slot_count;

static void own_array(sketch *heap, size_t round)
{
    gcd_node owner = add_way(heap, sketch_static(heap, "App.Main"), "App.Lines");
    gcd_node array = sketch_object(heap, owner, "App.Line[]", 24 + 8 * slot_count);
    for (size_t i = 0; i < 2000 + 500 * round; i++)
        sketch_object(heap, array, "App.Line", 500);
}

TEST(an_array_that_may_have_been_doubled_by_hand_is_a_suspect_and_says_what_would_bound_it)
{
    slot_count = 4096;
    json_t *lines = only(verdict_on(own_array), "suspects");
    assert_string_equal(text_member(lines, "confidence"), "medium");
    assert_contains(text_member(lines, "reason"), "85.4% full, and bounds it unless your code resizes");
    assert_true(json_is_null(member(lines, "advice")));
    slot_count = 8192;
    only(verdict_on(own_array), "bounded");
    slot_count = 4000;
    only(verdict_on(own_array), "bounded");
}

static const uint32_t *item_counts;

static void list_of_structs(sketch *heap, size_t round)
{
    gcd_node list = add_way(heap, sketch_static(heap, "App.Main"),
                            "App.Meter samples:System.Collections.Generic.List<App.Sample>");
    set_state((gcd_state){
        .node = list, .flags = GCD_STATE_HAS_ITEMS, .items = item_counts[round - 1], .capacity = 1 << 20});
    sketch_object(heap, list, "App.Sample[]", 16 << 20);
}

TEST(a_list_of_structs_is_found_by_its_items_between_two_doublings)
{
    item_counts = (const uint32_t[]){600000, 610000, 620000};
    json_t *samples = only(verdict_on(list_of_structs), "suspects");
    assert_string_equal(text_member(samples, "holder"), "App.Meter.samples");
    assert_int_equal(integer_member(samples, "growth"), 0);
    assert_contains(text_member(samples, "reason"), "its items grew");
    item_counts = (const uint32_t[]){1000, 900000, 800000};
    assert_int_equal(json_array_size(member(verdict_on(list_of_structs), "suspects")), 0);
}

static void limit_elsewhere(sketch *heap, size_t round)
{
    for (size_t i = 0; i < 2100; i++)
        add_way(heap, sketch_static(heap, text_of("Microsoft.Class%zu.Instance", i)), "Microsoft.Option");
    gcd_node cache = add_way(heap, sketch_static(heap, "Microsoft.Host.Cache"), "Microsoft.SmallCache");
    set_state((gcd_state){.node = cache, .flags = GCD_STATE_HAS_LIMIT, .limit = 100});
    sketch_list(heap, heap->locals, "App.Order", 20000 * round);
}

TEST(the_limit_of_an_unrelated_cache_bounds_nothing)
{
    only(verdict_on(limit_elsewhere), "suspects");
}

static const char *entry_type;
static uint32_t entry_state;

static void librarys_list(sketch *heap, size_t round)
{
    gcd_node owner = add_way(heap, sketch_static(heap, "Npgsql.Metrics.All"), "Npgsql.Registry");
    gcd_node array = sketch_list(heap, owner, entry_type, 1000 * round);
    for (gcd_node node = array + 1; node <= array + 1000 * round; node++)
        set_state((gcd_state){.node = node, .flags = GCD_STATE_DISPOSABLE | entry_state});
}

static const char *advice_on_a_librarys_list_of(const char *type, uint32_t flags)
{
    entry_type = type;
    entry_state = flags;
    return json_string_value(member(only(verdict_on(librarys_list), "suspects"), "advice"));
}

TEST(a_library_is_blamed_only_for_its_own_objects_that_are_done_with)
{
    assert_contains(advice_on_a_librarys_list_of("Npgsql.Source", GCD_STATE_DISPOSED), "its latest version");
    assert_null(advice_on_a_librarys_list_of("Npgsql.Source", 0));
    assert_null(advice_on_a_librarys_list_of("App.Report", GCD_STATE_DISPOSED));
    assert_contains(advice_on_a_librarys_list_of("System.WeakReference<Npgsql.Source>", 0), "reuse them");
    subscriber = "Microsoft.Extensions.Configuration.ConfigurationRoot";
    assert_contains(text_member(only(verdict_on(registrations), "suspects"), "advice"), "once and reuse it");
}

static void runtime_async_frames(sketch *heap, size_t round)
{
    gcd_node wait = add_way(heap, sketch_static(heap, "App.Gate"), "System.Threading.SemaphoreSlim");
    for (size_t i = 0; i < 300 * round; i++) {
        wait = add_way(heap, wait, "System.Threading.SemaphoreSlim+TaskNode");
        add_way(heap, wait,
                "System.Runtime.CompilerServices.RuntimeAsyncTaskContinuation " FRAME " " FRAME " " FRAME
                " App.Basket");
    }
}

TEST(methods_that_the_runtime_itself_suspends_hang_like_others)
{
    json_t *unnamed = only(verdict_on(runtime_async_frames), "suspects");
    assert_string_equal(text_member(unnamed, "pattern"), "hung-async");
    frame_methods =
        WORDS("System.Threading.SemaphoreSlim.WaitAsync", "App.Stock.Reserve", "App.Shop.Checkout");
    json_t *named = only(verdict_on(runtime_async_frames), "suspects");
    frame_methods = NULL;
    assert_string_equal(text_member(named, "heading"), "async method App.Stock.Reserve");
    assert_string_equal(text_member(named, "pattern"), "hung-async");
}

static gcd_node librarys_table(sketch *heap, const char *name)
{
    return add_way(
        heap, sketch_static(heap, text_of("Microsoft.%s.Instance", name)),
        text_of("Microsoft.%s System.Collections.Generic.Dictionary<%s> Entry<%s>[]", name, name, name));
}

/* Some activations are reached another way, so only the tables' entries are equally many. */
static void grains_in_two_tables(sketch *heap, size_t round)
{
    gcd_node activations = librarys_table(heap, "Activations"), directory = librarys_table(heap, "Directory");
    for (size_t i = 0; i < 600 * round; i++) {
        gcd_node node = add_way(heap, activations, "System.Collections.Generic.Node<Activation>");
        if (i % 8)
            sketch_object(heap, node, "Microsoft.Activation", 1500);
        sketch_object(heap, directory, "Microsoft.GrainInfo", 200);
    }
}

TEST(what_a_library_notes_in_two_tables_is_one_suspect)
{
    assert_string_equal(text_member(only(verdict_on(grains_in_two_tables), "suspects"), "type"),
                        "Microsoft.Activation");
}

static const char *listed_type;

static void weakly_listed(sketch *heap, size_t round)
{
    gcd_node channels = sketch_list(heap, sketch_static(heap, "App.Channels"), "App.Channel", 0);
    for (size_t i = 0; i < 1000 * round; i++)
        add_way(heap, sketch_object(heap, channels, "App.Channel", 2000), "Grpc.Tracer");
    sketch_list(heap, sketch_static(heap, "Microsoft.Registry.all"),
                text_of("System.WeakReference<%s>", listed_type), 2000 * round);
}

TEST(weak_references_to_what_a_leak_holds_are_part_of_it_and_others_are_not)
{
    listed_type = "Grpc.Tracer";
    assert_string_equal(text_member(only(verdict_on(weakly_listed), "suspects"), "type"), "App.Channel");
    listed_type = "Microsoft.Meter";
    assert_int_equal(json_array_size(member(verdict_on(weakly_listed), "suspects")), 2);
}

static bool is_text_static;

static void growing_text(sketch *heap, size_t round)
{
    gcd_node holder = is_text_static ? sketch_static(heap, "App.Text") : heap->locals;
    sketch_object(heap, holder, "System.String", (round * 10) << 20);
    for (size_t i = 0; i < 2 && round > 1; i++)
        sketch_object(heap, heap->locals, "System.String", (i ? 10 : round * 10 - 10) << 20);
}

TEST(the_temporaries_of_a_string_that_grows_are_no_second_suspect_but_a_local_one_is_the_first)
{
    is_text_static = true;
    json_t *verdict = verdict_on(growing_text);
    assert_non_null(strstr(text_member(only(verdict, "suspects"), "held_by"), "App.Text"));
    assert_int_equal(json_array_size(member(verdict, "bounded")), 1);
    is_text_static = false;
    only(verdict_on(growing_text), "suspects");
}

static void threads_with_queues(sketch *heap, size_t round)
{
    for (size_t i = 0; i < 100 * round; i++) {
        gcd_node thread = sketch_object(heap, heap->handles, "System.Threading.Thread", 72);
        gcd_node queue = sketch_object(heap, thread, "Microsoft.Queue", 2000);
        sketch_link(heap, heap->locals, queue);
    }
}

TEST(leaked_threads_retain_what_their_own_stacks_refer_to)
{
    json_t *threads = only(verdict_on(threads_with_queues), "suspects");
    assert_int_equal(json_integer_value(member(threads, "growth")), 200 * 2072);
    assert_int_equal(json_integer_value(member(threads, "retained")), 300 * 2072);
}

static void interned_strings(sketch *heap, size_t round)
{
    for (size_t table = 0; table < 2 * round; table++) {
        gcd_node slots = sketch_object(heap, heap->handles, "System.Object[]", 24 + 8 * 1024);
        for (size_t i = 0; i < 1024; i++)
            sketch_object(heap, slots, "System.String", 200);
    }
}

TEST(interned_strings_stay_such_when_the_runtime_adds_tables_for_them)
{
    assert_string_equal(text_member(only(verdict_on(interned_strings), "suspects"), "pattern"),
                        "interned-string");
}

static bool has_swelling_array;

static void beside_large_garbage(sketch *heap, size_t round)
{
    gcd_node owner = add_way(heap, sketch_static(heap, "Microsoft.Breaker.last"), "Microsoft.Failure");
    sketch_object(heap, owner, "System.SByte[]", 256 << 10 << (has_swelling_array ? round : 0));
}

TEST(large_garbage_of_unknown_types_gets_no_advice_on_buffers)
{
    dead_large_step = 40 << 20;
    has_swelling_array = true;
    verdict_on(beside_large_garbage);
    const char *with_suspect = text_of_verdict();
    has_swelling_array = false;
    verdict_on(beside_large_garbage);
    dead_large_step = 0;
    assert_non_null(strstr(with_suspect, "copied as it grows"));
    assert_non_null(strstr(with_suspect, "It also grows in live objects"));
    assert_non_null(strstr(text_of_verdict(), "To learn their types"));
    assert_null(strstr(text_of("%s%s", with_suspect, text_of_verdict()), "ArrayPool"));
}

/* In the last dump the method is running, so its thread has a context too. */
static void unstopped_activities(sketch *heap, size_t round)
{
    gcd_node link = add_way(heap, sketch_static(heap, "App.Trackers.Main"),
                            "App.Tracker System.Net.Sockets.Socket System.Net.Sockets.SocketAsyncContext "
                            "System.Threading.ExecutionContext");
    gcd_node thread = sketch_object(heap, heap->handles, "System.Threading.Thread", 72);
    for (size_t i = 0; i < 2000 * round; i++) {
        link = sketch_object(heap, link, "System.Diagnostics.Activity", 2000);
        if (i == 0 && round == 3)
            sketch_link(heap, add_way(heap, thread, "System.Threading.ExecutionContext"), link);
    }
}

TEST(a_thread_that_happens_to_run_in_a_context_does_not_become_its_holder)
{
    assert_non_null(strstr(steps_text(only(verdict_on(unstopped_activities), "suspects")), "App.Tracker"));
}

TEST_MAIN(CASE(a_thread_that_happens_to_run_in_a_context_does_not_become_its_holder),
          CASE(large_garbage_of_unknown_types_gets_no_advice_on_buffers),
          CASE(interned_strings_stay_such_when_the_runtime_adds_tables_for_them),
          CASE(leaked_threads_retain_what_their_own_stacks_refer_to),
          CASE(the_temporaries_of_a_string_that_grows_are_no_second_suspect_but_a_local_one_is_the_first),
          CASE(weak_references_to_what_a_leak_holds_are_part_of_it_and_others_are_not),
          CASE(what_a_library_notes_in_two_tables_is_one_suspect),
          CASE(a_list_of_structs_is_found_by_its_items_between_two_doublings),
          CASE(unexamined_mappings_that_grow_with_such_objects_are_not_told_apart_from_malloc),
          CASE(what_a_few_more_threads_of_the_pool_bring_is_bounded_but_not_what_very_many_do),
          CASE(a_few_of_a_librarys_objects_that_only_a_stack_reaches_are_a_suspect_only_in_a_collection),
          CASE(a_finalizer_queue_that_keeps_its_objects_is_a_suspect_though_no_collection_adds_to_it),
          CASE(an_array_that_may_have_been_doubled_by_hand_is_a_suspect_and_says_what_would_bound_it),
          CASE(the_limit_of_an_unrelated_cache_bounds_nothing),
          CASE(a_library_is_blamed_only_for_its_own_objects_that_are_done_with),
          CASE(methods_that_the_runtime_itself_suspends_hang_like_others),
          CASE(what_fills_an_array_that_never_grows_is_bounded_but_counts_for_the_gate),
          CASE(a_cache_with_a_limit_is_bounded_and_one_with_expiries_is_not_told_to_set_them),
          CASE(a_pool_that_fills_is_no_backlog_but_pools_that_multiply_are_a_leak),
          CASE(a_rise_that_is_gone_again_is_no_suspect_but_keeps_the_gate_shut),
          CASE(much_that_another_structure_hands_over_counts_and_says_so),
          CASE(much_growth_in_small_pieces_is_stated_and_fails_the_gate),
          CASE(a_librarys_cache_gets_medium_confidence_no_advice_and_a_way_to_settle_it),
          CASE(a_path_is_not_folded_across_other_owners_and_advice_needs_the_users_own_callback),
          CASE(an_empty_channel_is_no_backlog_and_a_completed_method_does_not_hang),
          CASE(each_container_gets_its_own_advice),
          CASE(a_few_more_requests_in_flight_are_no_threads_that_never_end),
          CASE(what_a_call_reaches_of_a_library_is_no_suspect_while_the_heap_stays_level),
          CASE(the_load_excuses_no_large_share_and_the_heading_is_the_end_of_the_callbacks),
          CASE(every_holder_that_must_let_go_is_given_and_the_direct_one_first),
          CASE(native_memory_ranks_a_suspect_and_counts_for_the_gate),
          CASE(a_finalizer_may_hide_native_memory_but_that_of_a_weak_reference_hides_none),
          CASE(in_one_dump_disposed_objects_come_before_a_larger_table_which_gets_no_advice),
          CASE(what_waits_for_the_finalizer_retains_nothing_that_another_root_holds),
          CASE(what_a_dump_by_events_makes_in_the_process_is_left_out),
          CASE(a_diff_by_path_shows_no_change_for_timers_that_are_only_reached_another_way))
