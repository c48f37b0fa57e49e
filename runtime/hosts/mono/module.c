/* The entry point of `mono --profile=gcdump[:option,...]`. Mono gives a module no way to report a failure,
 * so this file, alone in the runtime, writes to standard error. The program runs on regardless. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/hosts/mono/dumps.h"
#include "runtime/hosts/mono/jit.h"
#include "runtime/hosts/mono/names.h"
#include "runtime/hosts/mono/roots.h"
#include "runtime/hosts/mono/sampler.h"
#include "runtime/hosts/mono/stacks.h"

typedef struct module_options {
    uint64_t features;
    bool lines, no_sampler;
} module_options;

static gcmono_size_trigger trigger;

static bool has_value(const char *text, size_t length, const char *name)
{
    return length > strlen(name) && strncmp(text, name, strlen(name)) == 0;
}

static void set_dump_size(const char *text, size_t length)
{
    trigger.heap_bytes = gcmono_parse_size(text, length);
    if (!trigger.heap_bytes)
        fprintf(stderr, "gcdump: ignoring dumpat=%.*s; give a size such as 500m or 2g\n", (int)length, text);
}

static void apply_option(module_options *options, const char *text, size_t length)
{
    if (gcmono_is_word(text, length, "perfmap"))
        options->features |= GCRT_FEATURE_PERF_MAP;
    else if (gcmono_is_word(text, length, "jitdump"))
        options->features |= GCRT_FEATURE_JITDUMP;
    else if (gcmono_is_word(text, length, "profiler"))
        options->features |= GCRT_FEATURE_PROFILER;
    else if (gcmono_is_word(text, length, "lines"))
        options->lines = true;
    else if (gcmono_is_word(text, length, "nosampler"))
        options->no_sampler = true;
    else if (has_value(text, length, "dumpat="))
        set_dump_size(text + strlen("dumpat="), length - strlen("dumpat="));
    else if (has_value(text, length, "dumpfile="))
        snprintf(trigger.path, sizeof trigger.path, "%.*s", (int)(length - strlen("dumpfile=")),
                 text + strlen("dumpfile="));
    else if (gcmono_is_word(text, length, "dumpvalues"))
        trigger.with_values = true;
    else if (length)
        fprintf(
            stderr,
            "gcdump: ignoring the unknown option '%.*s'; the options are perfmap, jitdump, lines, profiler, "
            "nosampler, dumpat=SIZE, dumpfile=PATH and dumpvalues\n",
            (int)length, text);
}

static module_options parse_options(const char *description)
{
    module_options options = {0};
    for (const char *at = strchr(description, ':'); at; at = strchr(at + 1, ','))
        apply_option(&options, at + 1, strcspn(at + 1, ","));
    return options;
}

/* The first argument that is an assembly, without its folder and extension. Mono has not opened it yet.
 * The caller frees the result, which may be NULL. */
static char *find_program_name(void)
{
    FILE *arguments = fopen("/proc/self/cmdline", "re");
    if (!arguments)
        return NULL;
    char *argument = NULL, *name = NULL;
    size_t capacity = 0;
    while (!name && getdelim(&argument, &capacity, '\0', arguments) > 0) {
        const char *base = basename(argument), *extension = strrchr(base, '.');
        if (*argument != '-' && extension &&
            (!strcasecmp(extension, ".exe") || !strcasecmp(extension, ".dll")))
            name = strndup(base, (size_t)(extension - base));
    }
    free(argument);
    fclose(arguments);
    return name;
}

static void on_allocation(GCMONO_PROFILER, MonoObject *object)
{
    gcrt_report_allocation(object, (uintptr_t)mono_object_get_class(object), mono_object_get_size(object));
}

static void set_allocation_reporting(void *handle, bool on)
{
    mono_profiler_set_gc_allocation_callback(handle, on ? on_allocation : NULL);
}

static void report_file(GCMONO_UNUSED void *context, const char *path, const char *failure)
{
    if (failure)
        fprintf(stderr, "gcdump: the heap reached the size of dumpat, but %s\n", failure);
    else
        fprintf(stderr, "gcdump: the heap reached the size of dumpat, and was dumped to %s\n", path);
}

static void on_runtime_initialized(GCMONO_PROFILER)
{
    gcrt_heap_walker walker = gcmono_walker;
    walker.file_done = report_file;
    walker.reserved_bytes = trigger.heap_bytes ? GCRT_USUAL_RESERVE : 0;
    gcmono_thread_statics_open();
    gcmono_stacks_open();
    gcmono_sampler_open();
    if (gcrt_dumps_enable(&walker) != GCRT_OK)
        fprintf(stderr, "gcdump: this process cannot be dumped: %s\n", gcrt_error_message());
}

static void stop_runtime(void)
{
    gcrt_stop();
    gcmono_sampler_close();
}

/* A dump in progress needs Mono for its names, so the shutdown waits for it. */
static void on_shutdown(GCMONO_PROFILER)
{
    gcmono_thread_statics_close();
    gcmono_wait_outside_runtime(stop_runtime);
}

static bool start_runtime(MonoProfilerHandle handle, const module_options *options)
{
    bool can_sample = gcmono_sampler_prepare(handle, !options->no_sampler);
    gcrt_profiling_hooks hooks = {.struct_size = sizeof hooks,
                                  .context = handle,
                                  .walk_stack = gcmono_walk_own_stack,
                                  .set_sampling = can_sample ? gcmono_set_sampling : NULL,
                                  .set_allocation_reporting = set_allocation_reporting,
                                  .describe_type = gcmono_describe_type};
    char *program_name = find_program_name();
    gcrt_status status = gcrt_start(&(gcrt_options){.struct_size = sizeof(gcrt_options),
                                                    .host_name = "mono",
                                                    .program_name = program_name,
                                                    .profiling = &hooks,
                                                    .features = options->features});
    free(program_name);
    if (status != GCRT_OK)
        fprintf(stderr, "gcdump: running without diagnostics: %s\n", gcrt_error_message());
    return status == GCRT_OK;
}

GCRT_API void mono_profiler_init_gcdump(const char *description);

void mono_profiler_init_gcdump(const char *description)
{
    /* The module may be named both in MONO_ENV_OPTIONS and on the command line. The first counts. */
    static MonoProfilerHandle handle;
    if (handle)
        return;
    handle = mono_profiler_create(NULL);
    module_options options = parse_options(description);
    if (!start_runtime(handle, &options))
        return;

    /* Mono allows these two only now, and aborts if the second is done twice. */
    if (gcrt_features() & GCRT_FEATURE_PROFILER)
        mono_profiler_enable_allocations();
    if ((options.lines || (gcrt_features() & GCRT_FEATURE_JITDUMP)) && !mono_debug_enabled())
        mono_debug_init(MONO_DEBUG_FORMAT_MONO);

    gcmono_size_trigger_set(&trigger);
    gcmono_jit_track(handle);
    gcmono_dumps_prepare(handle);
    mono_profiler_set_runtime_initialized_callback(handle, on_runtime_initialized);
    mono_profiler_set_runtime_shutdown_begin_callback(handle, on_shutdown);
}
