/* What a host can say beyond the CLR's events, as it arrives in the stream. */
#include <sys/prctl.h>
#include <unistd.h>

#include "eventpipe/base/thread.h"
#include "tests/producer/faults.h"
#include "tests/producer/test_host.h"

enum {
    RECORD = 0xA0,
    TABLE = 0xB0,
    GLOBAL_TOKEN = 1,
    TABLE_TOKEN,
    OWN_THREAD_TOKEN,
    NAMED_THREAD_TOKEN,
};

static void describe_type(void *context, uintptr_t type, gcrt_type_info *info)
{
    (void)context;
    info->name = type == TABLE ? "table" : "record";
    info->role = type == TABLE ? GCRT_ROLE_COLLECTION : GCRT_ROLE_UNSTATED;
}

static const char *name_field(void *context, uintptr_t type, uint32_t field)
{
    (void)context, (void)type, (void)field;
    return "slot";
}

static void describe_root(void *context, uintptr_t token, gcrt_root_info *info)
{
    (void)context;
    if (token == GLOBAL_TOKEN || token == TABLE_TOKEN)
        info->name = token == GLOBAL_TOKEN ? "*sessions*" : "symbol table";
    else
        info->thread = token == OWN_THREAD_TOKEN ? (uint64_t)getpid() : 77;
    info->thread_name = token == NAMED_THREAD_TOKEN ? "worker" : NULL;
}

static void describe_heap(void *context, gcrt_heap_info *info)
{
    (void)context;
    info->committed_bytes = 4096;
    info->free_bytes = 4096 - info->live_bytes;
    info->generation_names[0] = "eden";
    info->generation_bytes[0] = 1024;
}

static void start(void (*walk)(void *context, gcrt_sink *sink))
{
    start_walker((gcrt_heap_walker){.walk_heap = walk,
                                    .describe_type = describe_type,
                                    .name_field = name_field,
                                    .describe_root = describe_root,
                                    .describe_heap = describe_heap});
}

static void odd_references(void *context, gcrt_sink *sink)
{
    (void)context;
    gcrt_sink_root(sink, AT(0x1008), GCRT_ROOT_STACK, GCRT_ROOT_INTERIOR, 0);
    gcrt_sink_root(sink, AT(0x9000), GCRT_ROOT_STACK, GCRT_ROOT_INTERIOR, 0);
    gcrt_sink_root(sink, AT(0x9000), GCRT_ROOT_HANDLE, GCRT_ROOT_MAYBE_STALE, 0);
    /* Its size counts a header, and so reaches 16 bytes into the object before it in the walk. */
    gcrt_sink_object(sink, AT(0x2030), RECORD, 64);
    gcrt_sink_object(sink, AT(0x2000), RECORD, 64);
    gcrt_sink_object(sink, AT(0x1000), TABLE, 64);
    gcrt_sink_reference(sink, AT(0x2010), 1, GCRT_REFERENCE_INTERIOR);
    gcrt_sink_reference(sink, AT(0x2038), 0, GCRT_REFERENCE_INTERIOR | GCRT_REFERENCE_UNCERTAIN);
    gcrt_sink_reference(sink, AT(0x2000), 0, GCRT_REFERENCE_UNCERTAIN);
    gcrt_sink_reference(sink, AT(0x2010), 0, GCRT_REFERENCE_UNCERTAIN);
    gcrt_sink_reference(sink, AT(0x2070), 0, GCRT_REFERENCE_INTERIOR);
    gcrt_sink_reference(sink, AT(0x2030), 1, GCRT_REFERENCE_WEAK);
    gcrt_sink_reference(sink, AT(0x2001), 0, GCRT_REFERENCE_WEAK | GCRT_REFERENCE_INTERIOR);
}

TEST(interior_and_uncertain_pointers_lead_to_the_start_of_an_object_or_are_dropped)
{
    start(odd_references);
    stream *dump = whole_dump_of(getpid());
    const char *listing = stream_listing(dump);
    assert_contains(listing, " Address=0x1000 Size=64 TypeID=0xb0 EdgeCount=3\n");
    assert_contains(listing,
                    text_of(" Value=0x2000 ReferencingFieldID=%u Value=0x2030 ReferencingFieldID=%u"
                            " Value=0x2000 ReferencingFieldID=%u\n",
                            EP_EDGE_INTERIOR | 1, EP_EDGE_INTERIOR | EP_EDGE_UNCERTAIN, EP_EDGE_UNCERTAIN));
    assert_contains(listing, " RootedNodeAddress=0x1000 GCRootKind=0 GCRootFlag=0 GCRootID=0\n");
    assert_int_equal(dump->status.roots, 1);

    json_t *info = gcdump_json("info", dump->path);
    assert_true(json_is_true(member(info, "complete")));
    assert_int_equal(integer_member(info, "unrooted_objects"), 0);
}

TEST(weak_references_are_listed_apart_and_are_no_edges)
{
    start(odd_references);
    stream *dump = whole_dump_of(getpid());
    assert_contains(stream_listing(dump),
                    " Source=0x1000 Target=0x2030 ReferencingFieldID=1 Source=0x1000 Target=0x2000 ");
    assert_int_equal(dump->records[EP_BULK_WEAK_EDGE], 2);
    assert_int_equal(dump->records[EP_BULK_EDGE], 3);
}

enum {
    SCATTERED = 20011 /* A prime, so that any step visits every place. */
};

static void scattered_words(void *context, gcrt_sink *sink)
{
    (void)context;
    gcrt_sink_root(sink, AT(0x1000), GCRT_ROOT_STACK, 0, 0);
    for (size_t i = 0; i < SCATTERED; i++) {
        size_t place = i * 7919 % SCATTERED, next = (place + 1) % SCATTERED;
        gcrt_sink_object(sink, AT(0x1000 + 64 * place), RECORD, 48);
        for (size_t offset = 0; offset < 64; offset += 16)
            gcrt_sink_reference(sink, AT(0x1000 + 64 * next + offset), 0,
                                GCRT_REFERENCE_UNCERTAIN | GCRT_REFERENCE_INTERIOR);
    }
}

TEST(a_heap_of_nothing_but_raw_words_is_whole_and_any_allocation_for_it_may_fail)
{
    start(scattered_words);
    size_t lost = 0;
    for (size_t nth = 1, struck = true; struck; nth++) {
        faults_fail_nth(FAULT_MEMORY, nth);
        stream *dump = stream_asking_for_dump(getpid());
        bool ended = !dump->refusal && stream_await(dump, EP_GC_END, 1);
        struck = faults_clear();
        stream_abandon(dump);
        lost += !ended;
        assert_true(ended ? dump->status.edges == 3 * (uint64_t)SCATTERED : struck);
    }
    assert_between(lost, 15, 100);
    assert_int_equal(integer_member(gcdump_json("info", whole_dump_of(getpid())->path), "unrooted_objects"),
                     0);
}

static void labelled_roots(void *context, gcrt_sink *sink)
{
    (void)context;
    gcrt_sink_object(sink, AT(0x1000), TABLE, 64);
    gcrt_sink_root(sink, AT(0x1000), GCRT_ROOT_STATIC, 0, GLOBAL_TOKEN);
    gcrt_sink_root(sink, AT(0x1000), GCRT_ROOT_OTHER, 0, TABLE_TOKEN);
    gcrt_sink_root(sink, AT(0x1000), GCRT_ROOT_STACK, 0, OWN_THREAD_TOKEN);
    gcrt_sink_root(sink, AT(0x1000), GCRT_ROOT_STACK, 0, OWN_THREAD_TOKEN);
    gcrt_sink_root(sink, AT(0x1000), GCRT_ROOT_STACK, GCRT_ROOT_UNCERTAIN, NAMED_THREAD_TOKEN);
}

TEST(roots_have_names_threads_and_certainty_and_types_have_roles)
{
    char own_name[16];
    prctl(PR_GET_NAME, own_name);
    start(labelled_roots);
    const char *listing = stream_listing(whole_dump_of(getpid()));
    assert_contains(listing, "BulkTypeRole Count=1 ClrInstanceID=0 TypeID=0xb0 Role=3\n");
    assert_contains(listing, " GCRootID=0 ObjectID=0x1000 TypeID=0 Flags=0 FieldName=*sessions*\n");
    assert_contains(listing, text_of("BulkRootLabel Count=3 ClrInstanceID=0"
                                     " GCRootID=0x1 Flags=0 ThreadID=0 ThreadName= Name=symbol table"
                                     " GCRootID=0x2 Flags=0 ThreadID=%d ThreadName=%s Name="
                                     " GCRootID=0x3 Flags=0x1 ThreadID=77 ThreadName=worker Name=\n",
                                     getpid(), own_name));
    assert_contains(listing, " GCRootKind=0 GCRootFlag=0 GCRootID=0x3\n");
}

static void strings_of_two_ages(void *context, gcrt_sink *sink)
{
    (void)context;
    char long_text[300];
    memset(long_text, 'x', sizeof long_text);
    gcrt_sink_root(sink, AT(0x1000), GCRT_ROOT_STACK, 0, 0);
    gcrt_sink_text(sink, "of no object", 12);
    gcrt_sink_generation(sink, 0);
    gcrt_sink_generation(sink, 2);
    gcrt_sink_object(sink, AT(0x1000), RECORD, 16);
    gcrt_sink_text(sink, "hunter2, and no more", 7);
    gcrt_sink_text(sink, "second", 6);
    gcrt_sink_edge(sink, AT(0x2000), 0);
    gcrt_sink_edge(sink, AT(0x3000), 0);
    gcrt_sink_generation(sink, 2);
    gcrt_sink_object(sink, AT(0x2000), RECORD, 32);
    gcrt_sink_text_utf16(sink, (const uint16_t[]){'a', 0, 0xD83D, 0xDDD1}, 4);
    gcrt_sink_generation(sink, 0);
    gcrt_sink_object(sink, AT(0x3000), RECORD, 64);
    gcrt_sink_text(sink, long_text, sizeof long_text);
}

TEST(generations_and_the_heaps_figures_arrive)
{
    start(strings_of_two_ages);
    stream *dump = whole_dump_of(getpid());
    const char *listing = stream_listing(dump);
    assert_contains(listing, "=0 FirstNode=0 Generation=2 FirstNode=2 Generation=0\n");
    assert_contains(
        listing,
        "=0 Generation=0 Bytes=1024 LiveBytes=64 Name=eden Generation=2 Bytes=0 LiveBytes=48 Name=\n");
    json_t *gc = member(gcdump_json("report", dump->path), "gc");
    assert_int_equal(integer_member(gc, "committed_bytes"), 4096);
    assert_int_equal(integer_member(gc, "free_bytes"), 4096 - 112);
}

TEST(texts_go_only_to_the_session_that_asked_for_values)
{
    start(strings_of_two_ages);
    assert_int_equal(whole_dump_of(getpid())->seen[EP_BULK_TEXT], 0);

    stream *bystander = stream_with(getpid(), EP_KEYWORDS_HEAP_SNAPSHOT & ~EP_KEYWORD_HEAP_COLLECT);
    stream *asker = stream_asking_for_values(getpid());
    stream_stop(asker);
    stream_stop(bystander);
    assert_true(stream_is_whole(asker) && stream_is_whole(bystander));
    assert_int_equal(bystander->seen[EP_BULK_TEXT] + bystander->facts.flags, 0);
    assert_int_equal(asker->facts.flags, EP_DUMP_HAS_VALUES);
    char hundred[101] = "";
    memset(hundred, 'x', 100);
    assert_contains(stream_listing(asker),
                    text_of("=0 Address=0x1000 Flags=0 Text=hunter2"
                            " Address=0x2000 Flags=0 Text=a\xEF\xBF\xBD\xF0\x9F\x97\x91"
                            " Address=0x3000 Flags=1 Text=%s\n",
                            hundred));
}

static void brief_stop(void *context, gcrt_sink *sink)
{
    usleep(100000);
    gcrt_sink_world_stopping(sink);
    labelled_roots(context, sink);
    usleep(20000);
    gcrt_sink_world_restarted(sink);
    usleep(100000);
}

TEST(the_pause_is_the_time_for_which_the_host_says_that_the_world_was_stopped)
{
    start(brief_stop);
    stream *dump = whole_dump_of(getpid());
    assert_between(dump->status.pause_ns, 20 * EP_MILLISECOND_NS,
                   dump->facts.walk_ns - 200 * EP_MILLISECOND_NS);
}

TEST_MAIN(CASE(interior_and_uncertain_pointers_lead_to_the_start_of_an_object_or_are_dropped),
          CASE(weak_references_are_listed_apart_and_are_no_edges),
          CASE(a_heap_of_nothing_but_raw_words_is_whole_and_any_allocation_for_it_may_fail),
          CASE(roots_have_names_threads_and_certainty_and_types_have_roles),
          CASE(generations_and_the_heaps_figures_arrive),
          CASE(texts_go_only_to_the_session_that_asked_for_values),
          CASE(the_pause_is_the_time_for_which_the_host_says_that_the_world_was_stopped))
