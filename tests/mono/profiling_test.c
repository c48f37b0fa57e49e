#include <inttypes.h>

#include "eventpipe/base/io.h"
#include "eventpipe/events/code_events.h"
#include "eventpipe/events/heap_events.h"
#include "eventpipe/events/profiler_events.h"
#include "tests/code/recording.h"
#include "tests/mono/mono_host.h"

#define LATE_PARAMETERS "(int,string[],System.Collections.Generic.List<Work.Token>,Work.Token&)"

static void order(child *worker, const char *command)
{
    child_say(worker, command);
    child_await(worker, "done");
}

static recording *record(const child *worker, const char *provider, uint64_t keywords)
{
    ep_ipc_tracing request = request_for(PROVIDER(provider, keywords, EP_LEVEL_VERBOSE));
    request.rundown_keywords = EP_IPC_DEFAULT_RUNDOWN;
    return recording_start(worker->pid, request);
}

/* The line of TraceClient's output that holds both parts. */
static const char *line_with(const char *output, const char *event, const char *part)
{
    char *rest = text_of("%s", output);
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (strstr(line, event) && strstr(line, part))
            return line;
    test_fail("no line has both %s and %s", event, part);
}

static const char *as_traceevent_sees(const char *trace)
{
    return expect_success(run_program("dotnet", dotnet_program("TraceClient"), "file", trace)).out;
}

TEST(a_live_traceevent_client_at_the_informational_level_names_a_late_method_at_once)
{
    child *worker = start_mono("gcdump", mono_program("Worker"));
    const char *informational = EP_RUNTIME_PROVIDER ":10:4";
    child *client =
        child_start(WORDS("dotnet", dotnet_program("TraceClient"), "live", worker->pid_text, informational));
    child_await(client, "started");
    order(worker, "late");
    const char *line;
    do
        line = child_await(client, EP_RUNTIME_PROVIDER "/Method/LoadVerbose");
    while (!strstr(line, "MethodNamespace=Work.Late\t"));
    assert_contains(line, "MethodName=Spin\tMethodSignature=" LATE_PARAMETERS "\t");

    const char *rest = expect_success(child_finish(client)).out;
    assert_lacks(rest, "JittingStarted");
    assert_contains(rest, "Sku=Mono\t");
    assert_contains(line_with(rest, "Method/DCStopVerbose", "MethodName=Main\t"),
                    "MethodNamespace=Work.Program\t");
    assert_contains(line_with(rest, "Loader/ModuleDCStop", "Worker.exe"), "/tests/mono/Worker.exe\t");
    line_with(rest, "Loader/DomainModuleDCStop", "mscorlib.dll");
    line_with(rest, "Loader/AssemblyDCStop", "FullyQualifiedAssemblyName=mscorlib, Version=4.0.0.0");
    line_with(rest, "Loader/AppDomainDCStop", "AppDomainName=Worker\t");
    assert_contains(rest, "Method/DCStopInit");
    assert_contains(rest, "Method/DCStopComplete");
    assert_contains(rest, "lost=0");
}

TEST(monos_jit_gives_sizes_maps_stacks_unloads_and_module_loads)
{
    child *worker = start_mono("gcdump:lines", mono_program("Worker"));
    recording *session =
        record(worker, EP_RUNTIME_PROVIDER, EP_KEYWORD_JIT | EP_KEYWORD_LOADER | EP_KEYWORD_IL_MAP);
    order(worker, "late");
    order(worker, "dynamic");
    order(worker, "assembly");
    const char *path = recording_stop(session);

    recorded_trace trace = read_trace(path);
    const recorded_event *load = first_event(trace, "MethodLoadVerbose", "Work.Late");
    const char *id = text_of(" MethodID=%" PRIu64 " ", number_field(load, "MethodID"));
    assert_int_equal(count_events(trace, "MethodLoadVerbose", id), 1);
    assert_true(number_field(first_event(trace, "MethodJittingStarted", id), "MethodILSize") > 20);
    assert_int_equal(
        number_field(first_event(trace, "MethodJitMemoryAllocatedForCode", id), "JitHotCodeRequestSize"),
        number_field(load, "MethodSize"));
    assert_true(number_field(first_event(trace, "MethodILToNativeMap", id), "CountOfMapEntries") > 3);
    first_event(trace, "ModuleLoad", "/System.Xml.dll");
    size_t unloaded = count_events(trace, "MethodUnloadVerbose", "MethodName=Fleeting ");
    assert_true(unloaded > 0);
    assert_true(count_events(trace, "MethodDCEndVerbose", "MethodName=Fleeting ") < 10);

    const char *seen = as_traceevent_sees(path);
    const char *memory = line_with(seen, "Method/MemoryAllocatedForJitCode",
                                   text_of("MethodID=%" PRIu64 "\t", number_field(load, "MethodID")));
    assert_contains(memory, text_of("JitHotCodeRequestSize=%" PRIu64 "\t", number_field(load, "MethodSize")));
    assert_contains(memory, "stack=Work.Program.Obey(string);Work.Program.Main();");
}

/* At the full rate these threads would give 600,000 samples a second. They start while the session runs. */
TEST(the_rate_of_sampling_falls_as_threads_multiply)
{
    child *idle = start_mono("gcdump", mono_program("Idle"));
    recording *early = record(idle, EP_SAMPLE_PROVIDER, 0);
    child_say(idle, "600");
    await_ready(idle);

    uint64_t start = ep_now_ns();
    recording *late = record(idle, EP_SAMPLE_PROVIDER, 0);
    require(stream_await_events(late, 2000));
    recorded_trace trace = read_trace(recording_stop(late));
    uint64_t elapsed_ms = (ep_now_ns() - start) / 1000000;
    assert_between(count_events(trace, "ThreadSample", "") + trace.lost, 1200, 8 * elapsed_ms + 2000);
    stream_abandon(early);
}

TEST(dotnet_stack_prints_each_threads_frames)
{
    child *worker = start_mono("gcdump", mono_program("Worker"));
    order(worker, "spin");
    const char *report =
        expect_success(run_program(tool_path("dotnet-stack"), "report", "-p", worker->pid_text)).out;
    assert_contains(report, "  Worker!Work.Early.Spin(int)\n  Worker!Work.Program.SpinForever(");
    assert_contains(report, "  [Native Frames]\n  mscorlib!System.IO.MonoIO.Read(");
    assert_contains(report, "ReadLine()\n  Worker!Work.Program.Main()\n");
    assert_lacks(report, "?!?");
}

/* In a speedscope profile a sample of managed code opens the frame CPU_TIME inside the running method. */
static void add_cpu_time(const json_t *profile, const json_t *frames, double *time_by_frame)
{
    size_t stack[256], depth = 0, index;
    double since = 0;
    json_t *event;
    json_array_foreach(member(profile, "events"), index, event)
    {
        double at = json_number_value(member(event, "at"));
        if (depth >= 2 && !strcmp(text_member(json_array_get(frames, stack[depth - 1]), "name"), "CPU_TIME"))
            time_by_frame[stack[depth - 2]] += at - since;
        since = at;
        bool opens = strcmp(text_member(event, "type"), "O") == 0;
        require(opens ? depth < EP_COUNT_OF(stack) : depth > 0);
        if (opens)
            stack[depth++] = (size_t)integer_member(event, "frame");
        else
            depth--;
    }
}

TEST(dotnet_trace_puts_the_hot_method_on_top_of_a_speedscope_profile)
{
    child *worker = start_mono("gcdump", mono_program("Worker"));
    order(worker, "spin");
    expect_success(run_program(tool_path("dotnet-trace"), "collect", "-p", worker->pid_text, "--duration",
                               "00:00:01", "--format", "speedscope", "-o", scratch("hot.nettrace")));

    json_t *file = parse_json(read_whole_file(scratch("hot.speedscope.json"), NULL));
    json_t *frames = member(member(file, "shared"), "frames"), *profile;
    double *time_by_frame = test_memory(json_array_size(frames) * sizeof *time_by_frame);
    size_t index, hottest = 0;
    json_array_foreach(member(file, "profiles"), index, profile) add_cpu_time(profile, frames, time_by_frame);
    for (size_t i = 0; i < json_array_size(frames); i++)
        hottest = time_by_frame[i] > time_by_frame[hottest] ? i : hottest;
    assert_string_equal(text_member(json_array_get(frames, hottest), "name"), "Worker!Work.Early.Spin(int)");
}

TEST(dotnet_trace_follows_the_compiler_from_its_start_to_its_exit_and_names_every_frame)
{
    write_whole_file(scratch("empty.cs"), "class Empty {}", strlen("class Empty {}"));
    const char *path = scratch("mcs.nettrace");
    const char *providers =
        EP_SAMPLE_PROVIDER "," EP_RUNTIME_PROVIDER ":0x20018:5," EP_PROFILER_PROVIDER ":0x19:5";
    const char *const *tracer =
        WORDS(tool_path("dotnet-trace"), "collect", "-o", path, "--providers", providers, "--", "env");
    const char *const *compiler =
        mono_words("gcdump:profiler", WORDS(mono_compiler(), "-target:library", scratch("empty.cs")));
    expect_success(run_words(joined_words(tracer, compiler)));
    assert_true(file_exists(scratch("empty.dll")));

    const char *seen = as_traceevent_sees(path);
    line_with(seen, "Loader/ModuleLoad", "mscorlib.dll");
    line_with(seen, "SampleProfiler/", "Mono.CSharp.Driver.Main(");
    line_with(seen, "Method/JittingStarted", "Mono.CSharp.Driver.Main(");
    assert_contains(seen, "Method/DCStopComplete");
    assert_lacks(seen, "stack=?");
    assert_lacks(seen, ";?");
}

TEST(a_sample_that_lands_while_one_thread_suspends_another_does_no_harm)
{
    child *worker = start_mono("gcdump", "MONO_DEBUG=no-gdb-backtrace", mono_program("Worker"));
    recording *session = record(worker, EP_SAMPLE_PROVIDER, 0);
    order(worker, "early");
    order(worker, "suspend");
    assert_true(count_events(read_trace(recording_stop(session)), "ThreadSample", "") > 0);
    assert_string_equal(expect_success(child_finish(worker)).out, "");
}

static const char *profile_some_work(child *worker)
{
    recording *session =
        record(worker, EP_PROFILER_PROVIDER,
               EP_KEYWORD_GC | EP_KEYWORD_JIT | EP_KEYWORD_ALLOCATION | EP_KEYWORD_TYPE_LOADING);
    order(worker, "allocate");
    order(worker, "collect");
    return recording_stop(session);
}

TEST(the_profiler_provider_gives_phases_and_named_allocations_once_it_is_enabled)
{
    recorded_trace trace = read_trace(profile_some_work(start_mono("gcdump", mono_program("Worker"))));
    assert_int_equal(count_events(trace, "GCAllocation", "") + count_events(trace, "GCEvent", ""), 0);

    const char *path = profile_some_work(
        start_mono("gcdump", "MONO_DIAGNOSTICS=--diagnostic-mono-profiler=enable", mono_program("Worker")));
    trace = read_trace(path);
    uint64_t class_id = number_field(first_event(trace, "ClassLoaded", " ClassName=Work.Token "), "ClassID");
    uint64_t vtable = number_field(
        first_event(trace, "VTableLoaded", text_of(" ClassID=%" PRIu64 " ", class_id)), "VTableID");
    const char *of_tokens = text_of(" VTableID=%" PRIu64 " ", vtable);
    assert_int_equal(count_events(trace, "GCAllocation", of_tokens), 250);
    assert_int_equal(number_field(first_event(trace, "GCAllocation", of_tokens), "ObjectSize"),
                     2 * sizeof(void *) + 8);
    first_event(trace, "JitDoneVerbose", "MethodName=Allocate ");

    const char *phases = "";
    for (size_t i = 0; i < trace.count; i++)
        if (strcmp(trace.events[i].name, "GCEvent") == 0)
            phases = text_of("%s %" PRIu64, phases, number_field(&trace.events[i], "GCEventType"));
    assert_contains(phases, " 6 10 7 0 5 8 9 11");
    line_with(as_traceevent_sees(path), EP_PROFILER_PROVIDER,
              "Work.Program.Allocate();Work.Program.Obey(string)");
}

TEST(the_nosampler_option_leaves_mono_without_a_sampler)
{
    child *with = start_mono("gcdump", mono_program("Worker"));
    child *without = start_mono("gcdump:nosampler", mono_program("Worker"));
    assert_contains(run_shell("cat /proc/%d/task/*/comm", with->pid).out, "Profiler Sample");
    assert_lacks(run_shell("cat /proc/%d/task/*/comm", without->pid).out, "Profiler Sample");
    assert_int_equal(
        count_events(read_trace(recording_stop(record(without, EP_SAMPLE_PROVIDER, 0))), "ThreadSample", ""),
        0);
}

TEST_MAIN(CASE(a_live_traceevent_client_at_the_informational_level_names_a_late_method_at_once),
          CASE(monos_jit_gives_sizes_maps_stacks_unloads_and_module_loads),
          CASE(the_rate_of_sampling_falls_as_threads_multiply), CASE(dotnet_stack_prints_each_threads_frames),
          CASE(dotnet_trace_puts_the_hot_method_on_top_of_a_speedscope_profile),
          CASE(dotnet_trace_follows_the_compiler_from_its_start_to_its_exit_and_names_every_frame),
          CASE(a_sample_that_lands_while_one_thread_suspends_another_does_no_harm),
          CASE(the_profiler_provider_gives_phases_and_named_allocations_once_it_is_enabled),
          CASE(the_nosampler_option_leaves_mono_without_a_sampler))
