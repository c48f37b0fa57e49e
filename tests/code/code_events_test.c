#include <inttypes.h>
#include <pthread.h>
#include <unistd.h>

#include "eventpipe/events/code_events.h"
#include "runtime/code/registry.h"
#include "tests/code/fake_host.h"

enum {
    ALL_CODE = EP_KEYWORD_LOADER | EP_KEYWORD_JIT | EP_KEYWORD_IL_MAP
};

static void load_detailed_method(void)
{
    const gcrt_code_position positions[] = {{.native_offset = 0, .il_offset = 1},
                                            {.native_offset = 9, .il_offset = 7}};
    gcrt_method method = fake_method(0, "Total");
    method.positions = positions;
    method.position_count = 2;
    method.data_size = 8;
    method.il_size = 11;
    method.metadata_token = 0x06000003;
    method.allocation_flags = 4;
    assert_int_equal(gcrt_method_loaded(&method), GCRT_OK);
}

static recording *record_rundown(uint64_t keywords)
{
    ep_ipc_tracing request = request_for(PROVIDER("Nobody", 0, 0));
    request.rundown_keywords = keywords;
    return recording_start(getpid(), request);
}

TEST(one_report_gives_every_event_of_a_method_in_order)
{
    start_fake_host((gcrt_options){0});
    recording *session = record_self(EP_RUNTIME_PROVIDER, ALL_CODE, EP_LEVEL_VERBOSE);
    load_fake_module();
    load_detailed_method();
    gcrt_code_freed(fake_code(0), 1);
    gcrt_module_unloaded(FAKE_MODULE);
    recorded_trace trace = stop_and_read(session);

    assert_string_equal(event_names(trace),
                        "ModuleLoad MethodJittingStarted MethodJitMemoryAllocatedForCode "
                        "MethodLoadVerbose MethodILToNativeMap MethodUnloadVerbose ModuleUnload");
    assert_contains(trace.events[0].fields, " ModuleILPath=/app/Shop.dll ");
    assert_contains(trace.events[1].fields,
                    " MethodILSize=11 MethodNamespace=Shop.Order MethodName=Total MethodSignature=(int) ");
    assert_string_equal(trace.events[2].fields,
                        " MethodID=1 ModuleID=20480 JitHotCodeRequestSize=32 JitRODataRequestSize=8 "
                        "AllocatedSizeForJitCode=40 JitAllocFlag=4 ClrInstanceID=0 ");
    assert_int_equal(number_field(&trace.events[3], "MethodStartAddress"), (uintptr_t)fake_code(0));
    assert_contains(trace.events[4].fields, " ILOffsets=0100000007000000 NativeOffsets=0000000009000000 ");
}

TEST(an_informational_session_gets_the_names_and_nothing_more)
{
    start_fake_host((gcrt_options){0});
    recording *session = record_self(EP_RUNTIME_PROVIDER, ALL_CODE, EP_LEVEL_INFORMATIONAL);
    load_detailed_method();
    assert_string_equal(event_names(stop_and_read(session)), "MethodLoadVerbose");
}

TEST(precompiled_code_is_named_but_is_not_counted_as_jit_work)
{
    start_fake_host((gcrt_options){0});
    recording *session = record_self(EP_RUNTIME_PROVIDER, ALL_CODE, EP_LEVEL_VERBOSE);
    gcrt_method method = fake_method(0, "Ahead");
    method.flags = GCRT_METHOD_PRECOMPILED;
    assert_int_equal(gcrt_method_loaded(&method), GCRT_OK);
    assert_string_equal(event_names(stop_and_read(session)), "MethodLoadVerbose");
}

TEST(a_repeat_is_ignored_and_reused_memory_unloads_what_was_there)
{
    start_fake_host((gcrt_options){0});
    for (size_t i = 0; i < 4; i++)
        load_fake_method(i, text_of("Old%zu", i));
    recording *session = record_self(EP_RUNTIME_PROVIDER, EP_KEYWORD_JIT, EP_LEVEL_INFORMATIONAL);
    load_fake_method(0, "Old0");
    gcrt_method across = fake_method(9, "New");
    across.code = fake_code(1) + FAKE_METHOD_SIZE / 2;
    assert_int_equal(gcrt_method_loaded(&across), GCRT_OK);
    recorded_trace trace = stop_and_read(session);

    assert_string_equal(event_names(trace), "MethodUnloadVerbose MethodUnloadVerbose MethodLoadVerbose");
    first_event(trace, "MethodUnloadVerbose", "Old1");
    first_event(trace, "MethodUnloadVerbose", "Old2");
    recorded_trace rundown = stop_and_read(record_rundown(EP_KEYWORD_JIT));
    assert_int_equal(count_events(rundown, "MethodDCEndVerbose", ""), 3);
    assert_int_equal(count_events(rundown, "MethodDCEndVerbose", "Old"), 2);
}

TEST(reports_that_make_no_sense_are_refused)
{
    const gcrt_code_position backwards[] = {{.native_offset = 5}, {.native_offset = 4}};
    const gcrt_code_position outside[] = {{.native_offset = FAKE_METHOD_SIZE}};
    gcrt_method bad[7];
    for (size_t i = 0; i < EP_COUNT_OF(bad); i++)
        bad[i] = fake_method(0, "Bad");
    bad[0].struct_size = 0;
    bad[1].name = NULL;
    bad[2].code = NULL;
    bad[3].code_size = 0;
    bad[4].position_count = 1;
    bad[5].positions = backwards;
    bad[5].position_count = 2;
    bad[6].positions = outside;
    bad[6].position_count = 1;
    for (size_t i = 0; i < EP_COUNT_OF(bad); i++)
        assert_int_equal(gcrt_method_loaded(&bad[i]), GCRT_E_ARGUMENT);
    assert_int_equal(gcrt_method_loaded(NULL), GCRT_E_ARGUMENT);
    assert_int_equal(gcrt_module_loaded(&(gcrt_module){.struct_size = sizeof(gcrt_module)}), GCRT_E_ARGUMENT);
}

TEST(huge_names_and_maps_are_cut_to_fit_an_event)
{
    enum {
        HUGE = 100000
    };
    char *name = memset(test_memory(HUGE + 1), 'x', HUGE);
    gcrt_method method = fake_method(0, name);
    method.type_name = method.parameters = name;
    method.positions = test_memory(HUGE * sizeof *method.positions);
    method.position_count = HUGE;
    start_fake_host((gcrt_options){0});
    recording *session = record_self(EP_RUNTIME_PROVIDER, ALL_CODE, EP_LEVEL_VERBOSE);
    assert_int_equal(gcrt_method_loaded(&method), GCRT_OK);

    recorded_trace trace = stop_and_read(session);
    assert_int_equal(trace.count, 4);
    assert_int_equal(number_field(first_event(trace, "MethodILToNativeMap", ""), "CountOfMapEntries"), 7000);
}

TEST(traceevent_reads_each_event_of_a_rundown_of_what_was_loaded_before_the_start)
{
    load_fake_module();
    load_detailed_method();
    start_fake_host((gcrt_options){.program_name = "shop"});
    const char *path = recording_stop(record_rundown(EP_IPC_DEFAULT_RUNDOWN));
    assert_string_equal(
        event_names(read_trace(path)),
        "RuntimeInformation DCEndInit MethodDCEndILToNativeMap MethodDCEndVerbose ModuleDCEnd "
        "DomainModuleDCEnd AssemblyDCEnd AppDomainDCEnd DCEndComplete");

    const char *seen = expect_success(run_program("dotnet", dotnet_program("TraceClient"), "file", path)).out;
    assert_contains(seen, "Rundown/Runtime/Start\tClrInstanceID=0\tSku=CoreClr\t");
    assert_contains(seen, "Rundown/Method/DCStopInit\t");
    assert_contains(
        seen,
        "Rundown/Method/ILToNativeMapDCStop\tMethodID=1\tReJITID=0\tMethodExtent=0\tCountOfMapEntries=2\t");
    assert_contains(seen, "MethodSize=32\tMethodToken=100663299\tMethodFlags=Jitted\tMethodNamespace=Shop."
                          "Order\tMethodName=Total\t");
    assert_contains(
        seen,
        "Rundown/Loader/ModuleDCStop\tModuleID=20480\tAssemblyID=20480\tModuleFlags=Manifest\tModuleILPath=/"
        "app/Shop.dll\t");
    assert_contains(seen,
                    "Rundown/Loader/DomainModuleDCStop\tModuleID=20480\tAssemblyID=20480\tAppDomainID=1\t");
    assert_contains(seen, "\tFullyQualifiedAssemblyName=Shop, Version=1.0.0.0\t");
    assert_contains(seen, "Rundown/Loader/AppDomainDCStop\tAppDomainID=1\tAppDomainFlags=Default, "
                          "Executable\tAppDomainName=shop\t");
    assert_contains(seen, "Rundown/Method/DCStopComplete\t");
}

TEST(rundown_keywords_choose_its_events)
{
    start_fake_host((gcrt_options){0});
    load_fake_module();
    load_detailed_method();
    assert_string_equal(
        event_names(stop_and_read(record_rundown(EP_KEYWORD_END_RUNDOWN | EP_KEYWORD_LOADER))),
        "RuntimeInformation DCEndInit ModuleDCEnd DomainModuleDCEnd AssemblyDCEnd AppDomainDCEnd "
        "DCEndComplete");
    assert_string_equal(event_names(stop_and_read(record_rundown(0))), "");
}

TEST(a_rundown_far_larger_than_the_buffer_loses_nothing)
{
    start_fake_host((gcrt_options){0});
    for (size_t i = 0; i < FAKE_METHOD_COUNT; i++)
        load_fake_method(i, "Many");
    ep_ipc_tracing request = request_for(PROVIDER("Nobody", 0, 0));
    request.rundown_keywords = EP_IPC_DEFAULT_RUNDOWN;
    request.buffer_mb = 1;
    recorded_trace trace = stop_and_read(recording_start(getpid(), request));
    assert_int_equal(count_events(trace, "MethodDCEndVerbose", "Many"), FAKE_METHOD_COUNT);
    assert_int_equal(trace.lost, 0);
}

/* Each thread's stack follows from the method that it is reporting, so an event shows whose stack it has. */
static _Thread_local uint64_t method_in_hand;

static size_t depth_for(uint64_t method_id)
{
    return 1 + method_id % 7;
}

static size_t walk_telltale_stack(__attribute__((unused)) void *context, uint64_t *frames, size_t capacity)
{
    for (size_t i = 0; i < depth_for(method_in_hand) && i < capacity; i++)
        frames[i] = method_in_hand * 16 + i;
    return depth_for(method_in_hand);
}

enum {
    REPORTERS = 4,
    REPORTS = 8000,
};

static void *report_methods(void *first)
{
    for (size_t i = (uintptr_t)first; i < REPORTS; i += REPORTERS) {
        gcrt_method method = fake_method(i, "Busy");
        method_in_hand = method.id;
        gcrt_method_loaded(&method);
    }
    return NULL;
}

static void assert_stacks_match_events(recorded_trace trace)
{
    assert_true(trace.count > 0);
    for (size_t i = 0; i < trace.count; i++) {
        uint64_t id = number_field(&trace.events[i], "MethodID");
        assert_int_equal(trace.events[i].frame_count, depth_for(id));
        for (size_t frame = 0; frame < trace.events[i].frame_count; frame++)
            assert_int_equal(trace.events[i].frames[frame], id * 16 + frame);
    }
}

TEST(an_event_and_its_stack_stay_one_unit_under_any_level_filter_or_pressure)
{
    const gcrt_profiling_hooks hooks = {.struct_size = sizeof hooks, .walk_stack = walk_telltale_stack};
    start_fake_host((gcrt_options){.profiling = &hooks});
    const ep_ipc_provider verbose =
        PROVIDER(EP_RUNTIME_PROVIDER, EP_KEYWORD_JIT | 0x40000000, EP_LEVEL_VERBOSE);
    const uint32_t memory_event = ep_code_events[EP_JIT_MEMORY].id;
    ep_ipc_tracing starved = request_for(verbose), filtered = request_for(verbose),
                   bare = request_for(verbose);
    starved.buffer_mb = 1;
    filtered.providers->listed_count = 1;
    filtered.providers->listed_ids = (const uint8_t *)&memory_event;
    bare.stacks = false;
    recording *sessions[] = {recording_start(getpid(), starved), recording_start(getpid(), filtered),
                             recording_start(getpid(), bare),
                             record_self(EP_RUNTIME_PROVIDER, EP_KEYWORD_JIT, EP_LEVEL_INFORMATIONAL)};
    pthread_t threads[REPORTERS];
    for (uintptr_t i = 0; i < REPORTERS; i++)
        require(pthread_create(&threads[i], NULL, report_methods, (void *)i) == 0);
    for (size_t i = 0; i < REPORTERS; i++)
        pthread_join(threads[i], NULL);

    recorded_trace trace = stop_and_read(sessions[0]);
    assert_true(trace.lost > 0);
    assert_int_equal(trace.count + trace.lost, 3 * REPORTS);
    assert_stacks_match_events(trace);

    trace = stop_and_read(sessions[1]);
    assert_int_equal(trace.count, 2 * REPORTS);
    assert_int_equal(count_events(trace, "MethodJitMemoryAllocatedForCode", ""), 0);
    assert_stacks_match_events(trace);

    trace = stop_and_read(sessions[2]);
    assert_int_equal(trace.count, 3 * REPORTS);
    for (size_t i = 0; i < trace.count; i++)
        assert_int_equal(trace.events[i].frame_count, 0);

    trace = stop_and_read(sessions[3]);
    assert_int_equal(trace.count, REPORTS);
    assert_stacks_match_events(trace);
}

/* Last, since nothing takes such a module off the list. */
TEST(a_module_that_a_dump_named_stays_in_the_rundown_after_it_is_unloaded)
{
    start_fake_host((gcrt_options){0});
    load_fake_module();
    gcrt_module_unloaded(FAKE_MODULE);
    assert_int_equal(
        count_events(stop_and_read(record_rundown(EP_KEYWORD_LOADER)), "ModuleDCEnd", "Shop.dll"), 0);

    load_fake_module();
    assert_true(gcrt_code_note_module(FAKE_MODULE, "/app/Shop.dll"));
    gcrt_module_unloaded(FAKE_MODULE);
    assert_int_equal(
        count_events(stop_and_read(record_rundown(EP_KEYWORD_LOADER)), "ModuleDCEnd", "Shop.dll"), 1);
}

TEST_MAIN(CASE(one_report_gives_every_event_of_a_method_in_order),
          CASE(an_informational_session_gets_the_names_and_nothing_more),
          CASE(precompiled_code_is_named_but_is_not_counted_as_jit_work),
          CASE(a_repeat_is_ignored_and_reused_memory_unloads_what_was_there),
          CASE(reports_that_make_no_sense_are_refused), CASE(huge_names_and_maps_are_cut_to_fit_an_event),
          CASE(traceevent_reads_each_event_of_a_rundown_of_what_was_loaded_before_the_start),
          CASE(rundown_keywords_choose_its_events), CASE(a_rundown_far_larger_than_the_buffer_loses_nothing),
          CASE(an_event_and_its_stack_stay_one_unit_under_any_level_filter_or_pressure),
          CASE(a_module_that_a_dump_named_stays_in_the_rundown_after_it_is_unloaded))
