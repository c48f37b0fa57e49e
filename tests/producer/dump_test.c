/* What a host's calls to the sink become in the stream, and who gets a dump when. */
#include <unistd.h>

#include "runtime/dump/describe.h"
#include "runtime/dump/dumper.h"
#include "runtime/dump/snapshot.h"
#include "tests/producer/faults.h"
#include "tests/producer/test_host.h"

enum {
    TYPE_A = 0xA0,
    TYPE_B = 0xB0,
    OWNER_TYPE = 0xC0,
    RECEIVE_ONLY = EP_KEYWORDS_HEAP_SNAPSHOT & ~EP_KEYWORD_HEAP_COLLECT,
};

/* A host that follows a script. As a real one may, it keeps each name only until its next callback. */

static const char *forced_name;
static char name_buffer[100000];

static const char *named(const char *prefix, uintptr_t first, uint32_t second)
{
    if (forced_name)
        (void)snprintf(name_buffer, sizeof name_buffer, "%s", forced_name);
    else
        (void)snprintf(name_buffer, sizeof name_buffer, "%s%lX_%u", prefix, (unsigned long)first, second);
    return name_buffer;
}

static void describe_type(void *context, uintptr_t type, gcrt_type_info *info)
{
    (void)context;
    info->name = named("Type", type, 0);
    info->flags = type == TYPE_B ? GCRT_TYPE_ARRAY : 0;
}

static const char *name_field(void *context, uintptr_t type, uint32_t field)
{
    (void)context;
    return field == 99 ? NULL : named("field", type, field);
}

/* Odd tokens turn out to be statics, and token 2 turns out to be certain. */
static void describe_root(void *context, uintptr_t token, gcrt_root_info *info)
{
    (void)context;
    if (token == 2)
        info->flags = 0;
    if (token % 2 == 0)
        return;
    info->kind = info->kind == GCRT_ROOT_THREAD_STATIC ? info->kind : GCRT_ROOT_STATIC;
    info->owner_type = OWNER_TYPE;
    info->name = named("static", token, 0);
}

static void (*script)(gcrt_sink *sink);

static void follow_script(void *context, gcrt_sink *sink)
{
    (void)context;
    script(sink);
}

static void enable_script(void (*walk)(gcrt_sink *sink))
{
    script = walk;
    gcrt_heap_walker walker = {.struct_size = sizeof walker,
                               .walk_heap = follow_script,
                               .describe_type = describe_type,
                               .name_field = name_field,
                               .describe_root = describe_root};
    assert_int_equal(gcrt_dumps_enable(&walker), GCRT_OK);
}

static void start_script(void (*walk)(gcrt_sink *sink), const char *name)
{
    forced_name = name;
    start_runtime(NULL);
    enable_script(walk);
}

static const char *listing_of(void (*walk)(gcrt_sink *sink))
{
    start_script(walk, NULL);
    return stream_listing(whole_dump_of(getpid()));
}

static void two_objects(gcrt_sink *sink)
{
    gcrt_sink_object(sink, AT(0x2000), TYPE_A, 24);
    gcrt_sink_edge(sink, AT(0x1000), 8);
    gcrt_sink_edge(sink, NULL, 16);
    gcrt_sink_root(sink, AT(0x2000), GCRT_ROOT_STATIC, 0, 1);
    gcrt_sink_edge(sink, AT(0x2000), 99);
    gcrt_sink_object(sink, AT(0x1000), TYPE_B, UINT64_C(5) << 30);
    gcrt_sink_edge(sink, AT(0x2000), 8);
    gcrt_sink_edge(sink, AT(0x2000), 0);
    gcrt_sink_weak_table_entry(sink, AT(0x2000), AT(0x1000));
    gcrt_sink_weak_table_entry(sink, AT(0x2000), NULL);
}

TEST(objects_edges_and_names_arrive_between_the_gc_start_and_end_of_an_induced_full_gc)
{
    const char *listing = listing_of(two_objects);
    const char *in_order[] = {
        " Depth=2 Reason=1 Type=0 ",
        "BulkType Count=3 ",
        " TypeID=0xb0 ModuleID=0 TypeNameID=0 Flags=0x8 CorElementType=29 Name=TypeB0_0 ",
        " FieldID=1 Name=fieldA0_8 FieldID=2 Name=fieldB0_8\n",
        " ObjectID=0x2000 TypeID=0xc0 Flags=0 FieldName=static1_0\n",
        " GCKeyNodeID=0x2000 GCValueNodeID=0x1000 GCRootID=0\n",
        " Address=0x2000 Size=24 TypeID=0xa0 EdgeCount=2 ",
        "Address=0x1000 Size=5368709120 TypeID=0xb0 EdgeCount=2\n",
        " Value=0x1000 ReferencingFieldID=1 Value=0x2000 ReferencingFieldID=0",
        " Value=0x2000 ReferencingFieldID=2 Value=0x2000 ReferencingFieldID=0\n",
        " Failed=0 Nodes=2 Bytes=5368709144 Edges=4 Roots=0 Statics=1 WeakTableEntries=1 ",
        "\nGCEnd ",
    };
    for (size_t i = 0; i < EP_COUNT_OF(in_order); i++) {
        assert_contains(listing, in_order[i]);
        listing = strstr(listing, in_order[i]);
    }
}

static void roots_of_each_kind(gcrt_sink *sink)
{
    gcrt_sink_root(sink, AT(0xDEAD0), GCRT_ROOT_STACK, 0, 0);
    gcrt_sink_weak_table_entry(sink, AT(0xDEAD0), AT(0xDEAD0));
    gcrt_sink_forget_roots(sink);
    gcrt_sink_root(sink, AT(0x10), GCRT_ROOT_STACK, 0, 0);
    gcrt_sink_root(sink, AT(0x20), GCRT_ROOT_FINALIZER, 0, 0);
    gcrt_sink_root(sink, AT(0x30), GCRT_ROOT_HANDLE, GCRT_ROOT_PINNED, 0);
    gcrt_sink_root(sink, AT(0x40), GCRT_ROOT_HANDLE, GCRT_ROOT_WEAK | GCRT_ROOT_REF_COUNTED, 0);
    gcrt_sink_root(sink, AT(0x50), GCRT_ROOT_OTHER, 0, 0);
    gcrt_sink_root(sink, AT(0x60), GCRT_ROOT_OTHER, 0, 3);
    gcrt_sink_root(sink, AT(0x70), GCRT_ROOT_THREAD_STATIC, 0, 0);
    gcrt_sink_root(sink, NULL, GCRT_ROOT_STACK, 0, 0);
}

TEST(roots_take_the_clrs_kinds_and_forgotten_ones_are_gone)
{
    const char *listing = listing_of(roots_of_each_kind);
    assert_contains(listing, "=0x10 GCRootKind=0 GCRootFlag=0 ");
    assert_contains(listing, "=0x20 GCRootKind=1 GCRootFlag=0 ");
    assert_contains(listing, "=0x30 GCRootKind=2 GCRootFlag=0x1 ");
    assert_contains(listing, "=0x40 GCRootKind=2 GCRootFlag=0xa ");
    assert_contains(listing, "=0x50 GCRootKind=3 GCRootFlag=0 ");
    assert_contains(listing, " ObjectID=0x60 TypeID=0xc0 Flags=0 FieldName=static3_0 ");
    assert_contains(listing, " ObjectID=0x70 TypeID=0 Flags=0x1 FieldName=?\n");
    assert_contains(listing, " Roots=5 Statics=2 WeakTableEntries=0 ");
}

static void raw_words(gcrt_sink *sink)
{
    gcrt_sink_root(sink, AT(0x1000), GCRT_ROOT_STACK, GCRT_ROOT_UNCERTAIN, 0);
    gcrt_sink_root(sink, AT(0x1008), GCRT_ROOT_STACK, GCRT_ROOT_UNCERTAIN, 0);
    gcrt_sink_root(sink, AT(0x1000), GCRT_ROOT_OTHER, GCRT_ROOT_UNCERTAIN, 5);
    gcrt_sink_root(sink, AT(0x1010), GCRT_ROOT_OTHER, GCRT_ROOT_UNCERTAIN, 7);
    gcrt_sink_root(sink, AT(0x1018), GCRT_ROOT_HANDLE, GCRT_ROOT_UNCERTAIN, 2);
    gcrt_sink_object(sink, AT(0x1000), TYPE_A, 32);
}

TEST(an_uncertain_root_stays_only_if_an_object_is_there_or_the_host_vouches_for_it)
{
    const char *listing = listing_of(raw_words);
    assert_contains(listing, "=0x1000 GCRootKind=0 GCRootFlag=0 ");
    assert_contains(listing, " ObjectID=0x1000 TypeID=0xc0 Flags=0 FieldName=static5_0\n");
    assert_contains(listing, "=0x1018 GCRootKind=2 ");
    assert_contains(listing, " Roots=2 Statics=1 ");
}

TEST(running_out_of_memory_never_loses_an_uncertain_root_in_silence)
{
    start_script(raw_words, NULL);
    for (size_t nth = 1, struck = true; struck; nth++) {
        faults_fail_nth(FAULT_MEMORY, nth);
        stream *dump = stream_asking_for_dump(getpid());
        bool ended = !dump->refusal && stream_await(dump, EP_GC_END, 1);
        struck = faults_clear();
        stream_abandon(dump);
        assert_true(ended || struck);
        if (ended)
            assert_contains(stream_listing(dump), " Roots=2 Statics=1 ");
    }
}

TEST(an_empty_name_a_character_beyond_the_bmp_or_invalid_utf8_loses_no_event)
{
    const char *names[][2] = {{"", ""},
                              {"Caf\xC3\xA9\xF0\x9F\x97\x91", "Caf\xC3\xA9\xF0\x9F\x97\x91"},
                              {"a\xFFz", "a\xEF\xBF\xBDz"},
                              {"cut\xF0", "cut\xEF\xBF\xBD"}};
    for (size_t i = 0; i < EP_COUNT_OF(names); i++) {
        start_script(two_objects, names[i][0]);
        stream *dump = whole_dump_of(getpid());
        gcrt_stop();
        const char *listing = stream_listing(dump);
        assert_int_equal(dump->records[EP_BULK_TYPE], 3);
        assert_contains(listing, text_of(" Name=%s TypeParameterCount=0\n", names[i][1]));
        assert_contains(listing, text_of(" FieldName=%s\n", names[i][1]));
        if (*names[i][0])
            assert_contains(listing, text_of(" FieldID=2 Name=%s\n", names[i][1]));
    }
}

TEST(a_name_too_long_for_an_event_is_cut_and_its_record_kept)
{
    char *name = memset(test_memory(90001), 'x', 90000);
    start_script(two_objects, name);
    stream *dump = whole_dump_of(getpid());
    assert_int_equal(dump->records[EP_BULK_TYPE], 3);
    assert_contains(stream_listing(dump), text_of(" FieldName=%.*s\n", GCRT_MAX_NAME_UNITS, name));
}

static void offsets_of_an_array(gcrt_sink *sink)
{
    gcrt_sink_object(sink, AT(0x1000), TYPE_B, 32);
    for (uint32_t i = 0; i < GCRT_MAX_FIELDS + 1000; i++)
        gcrt_sink_edge(sink, AT(0x1000), UINT32_MAX - 8 * i);
}

TEST(past_the_limit_on_fields_edges_keep_their_targets_and_lose_their_names)
{
    start_script(offsets_of_an_array, NULL);
    stream *dump = whole_dump_of(getpid());
    assert_int_equal(dump->records[EP_BULK_FIELD_NAME], GCRT_MAX_FIELDS);
    assert_int_equal(dump->records[EP_BULK_EDGE], GCRT_MAX_FIELDS + 1000);
}

static void give_up(gcrt_sink *sink)
{
    two_objects(sink);
    gcrt_sink_fail(sink, "the heap is on fire");
    gcrt_sink_fail(sink, "and this came second");
    two_objects(sink);
}

static void edge_from_nowhere(gcrt_sink *sink)
{
    gcrt_sink_edge(sink, AT(0x1000), 0);
}

static void object_without_a_type(gcrt_sink *sink)
{
    gcrt_sink_object(sink, AT(0x1000), 0, 24);
}

TEST(a_failed_dump_sends_its_reason_and_ends_the_stream_without_gc_end)
{
    const struct {
        void (*walk)(gcrt_sink *sink);
        const char *reason;
    } cases[] = {{give_up, "the heap is on fire"},
                 {edge_from_nowhere, "the host reported a reference before any object"},
                 {object_without_a_type, "the host reported an object with no address or no type"}};
    for (size_t i = 0; i < EP_COUNT_OF(cases); i++) {
        start_script(cases[i].walk, NULL);
        stream *dump = stream_asking_for_dump(getpid());
        stream_await_close(dump);
        assert_true(dump->ended && dump->status.failed);
        assert_string_equal(dump->reason, cases[i].reason);
        assert_int_equal(dump->seen[EP_GC_END] + dump->seen[EP_BULK_NODE], 0);
        gcrt_stop();
    }
}

TEST(a_request_waits_for_dumps_to_be_enabled_but_its_stop_does_not)
{
    forced_name = NULL;
    start_runtime(NULL);
    stream *impatient = stream_asking_for_dump(getpid());
    stream_stop(impatient);
    assert_int_equal(impatient->seen[EP_GC_START], 0);

    stream *patient = stream_asking_for_dump(getpid());
    enable_script(two_objects);
    stream_stop(patient);
    assert_true(stream_is_whole(patient));
    assert_int_equal(patient->seen[EP_GC_END], 1);
}

TEST(once_dumps_are_disabled_a_request_is_refused_until_they_are_enabled_again)
{
    start_script(two_objects, NULL);
    gcrt_dumps_disable();
    stream *refused = stream_asking_for_dump(getpid());
    assert_false(stream_await(refused, EP_GC_END, 1));
    assert_contains(refused->reason, "shutting down");
    enable_script(two_objects);
    assert_int_equal(whole_dump_of(getpid())->status.nodes, 2);
}

/* On the built-in heap */

TEST(gc_start_has_reached_the_client_before_the_world_stops)
{
    test_host *host = host_start(10);
    host->gate = BEFORE_THE_WALK;
    faults_delay_sends(10);
    stream *dump = stream_asking_for_dump(getpid());
    host_await_gate(host);
    stream_catch_up(dump);
    assert_int_equal(dump->seen[EP_GC_START], 1);
}

TEST(each_request_gives_one_dump_with_all_its_types_and_a_stop_gives_none)
{
    test_host *host = host_start(10);
    stream *bystander = stream_with(getpid(), RECEIVE_ONLY);
    stream *gc_only = stream_with(getpid(), EP_KEYWORD_GC);
    for (size_t dumps = 1; dumps <= 3; dumps++) {
        assert_int_equal(whole_dump_of(getpid())->records[EP_BULK_TYPE], 1);
        assert_true(stream_await(bystander, EP_GC_END, dumps) && stream_is_whole(bystander));
        assert_int_equal(bystander->records[EP_BULK_TYPE], 1);
        assert_true(stream_await(gc_only, EP_GC_END, dumps));
    }
    stream_stop(bystander);
    stream_stop(gc_only);
    assert_int_equal(gc_only->seen[EP_GC_START], 3);
    assert_int_equal(gc_only->seen[EP_BULK_NODE] + gc_only->seen[EP_DUMP_STATUS], 0);
    assert_int_equal(host->walks, 3);
}

TEST(one_session_may_ask_for_the_dump_that_another_receives_and_both_may_stop_at_once)
{
    test_host *host = host_start(10);
    host->gate = BEFORE_THE_WALK;
    stream *receiver = stream_with(getpid(), RECEIVE_ONLY);
    stream *trigger = stream_with(getpid(), EP_KEYWORD_HEAP_COLLECT);
    stream_ask_stop(receiver);
    stream_ask_stop(trigger);
    host_await_gate(host);
    /* Commands are read in the order of their connections, so both stops have been seen by now. */
    assert_true(ask(getpid(), EP_IPC_PROCESS_INFO).arrived);
    host->gate = NO_STAGE;
    stream_await_close(receiver);
    stream_await_close(trigger);
    assert_true(receiver->ended && stream_is_whole(receiver));
    assert_int_equal(trigger->seen[EP_BULK_NODE], 0);
}

TEST(the_trigger_alone_collects_and_spools_nothing)
{
    test_host *host = host_start(MANY_NODES);
    faults_fail_nth(FAULT_SPOOL_WRITE, 1);
    stream *trigger = stream_with(getpid(), EP_KEYWORD_HEAP_COLLECT | EP_KEYWORD_GC);
    stream_stop(trigger);
    assert_false(faults_clear());
    assert_int_equal(trigger->seen[EP_GC_END], 1);
    assert_int_equal(host->walks, 1);
}

TEST(nothing_is_allocated_while_the_world_is_stopped)
{
    test_host *host = host_start(MANY_NODES);
    whole_dump_of(getpid());
    assert_int_equal(host->allocations_in_walks, 0);
}

TEST(short_reads_short_writes_and_eintr_lose_nothing_on_the_socket_or_the_spool)
{
    host_start(MANY_NODES);
    const char *expected = strstr(stream_listing(whole_dump_of(getpid())), "\nBulkType");
    faults_mangle_transfers();
    const char *mangled = strstr(stream_listing(whole_dump_of(getpid())), "\nBulkType");
    require(expected && mangled);
    assert_memory_equal(mangled, expected, (size_t)(strstr(expected, "\nDumpFacts") - expected));
}

static void *disable_dumps(void *host)
{
    gcrt_dumps_disable();
    return (void *)(size_t)((test_host *)host)->dumps_done;
}

TEST(disabling_waits_for_the_dump_in_progress_which_is_still_delivered)
{
    test_host *host = host_start(10);
    host->gate = WHILE_NAMING;
    stream *running = stream_asking_for_dump(getpid());
    host_await_gate(host);
    stream *waiting = stream_asking_for_dump(getpid());
    pthread_t disabler;
    require(pthread_create(&disabler, NULL, disable_dumps, host) == 0);
    await_that(!gcrt_dumper_is_enabled());
    host->gate = NO_STAGE;
    void *dumps_done;
    pthread_join(disabler, &dumps_done);
    assert_int_equal((size_t)dumps_done, 1);
    assert_true(stream_await(running, EP_GC_END, 1));
    assert_false(stream_await(waiting, EP_GC_END, 1));
    assert_contains(waiting->reason, "shutting down");
}

TEST_MAIN(CASE(objects_edges_and_names_arrive_between_the_gc_start_and_end_of_an_induced_full_gc),
          CASE(roots_take_the_clrs_kinds_and_forgotten_ones_are_gone),
          CASE(an_uncertain_root_stays_only_if_an_object_is_there_or_the_host_vouches_for_it),
          CASE(running_out_of_memory_never_loses_an_uncertain_root_in_silence),
          CASE(an_empty_name_a_character_beyond_the_bmp_or_invalid_utf8_loses_no_event),
          CASE(a_name_too_long_for_an_event_is_cut_and_its_record_kept),
          CASE(past_the_limit_on_fields_edges_keep_their_targets_and_lose_their_names),
          CASE(a_failed_dump_sends_its_reason_and_ends_the_stream_without_gc_end),
          CASE(a_request_waits_for_dumps_to_be_enabled_but_its_stop_does_not),
          CASE(once_dumps_are_disabled_a_request_is_refused_until_they_are_enabled_again),
          CASE(gc_start_has_reached_the_client_before_the_world_stops),
          CASE(each_request_gives_one_dump_with_all_its_types_and_a_stop_gives_none),
          CASE(one_session_may_ask_for_the_dump_that_another_receives_and_both_may_stop_at_once),
          CASE(the_trigger_alone_collects_and_spools_nothing),
          CASE(nothing_is_allocated_while_the_world_is_stopped),
          CASE(short_reads_short_writes_and_eintr_lose_nothing_on_the_socket_or_the_spool),
          CASE(disabling_waits_for_the_dump_in_progress_which_is_still_delivered))
