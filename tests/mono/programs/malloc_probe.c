/* Preloaded into Mono as `--profile=probe`: samples from the start, and reports at the end how many calls of
 * malloc Mono's stack walks made in the signal handler. */
#include <mono/metadata/loader.h>
#include <mono/metadata/profiler.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

#define EXPORTED __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))

void *__libc_malloc(size_t size);

static _Thread_local __attribute__((tls_model("initial-exec"))) volatile bool walking;
static atomic_uint frames, mallocs;

EXPORTED void *malloc(size_t size)
{
    mallocs += walking;
    return __libc_malloc(size);
}

static mono_bool on_frame(UNUSED MonoMethod *method, UNUSED MonoDomain *domain, UNUSED void *code,
                          UNUSED int offset, UNUSED void *context)
{
    frames++;
    return false;
}

static void on_sample(UNUSED MonoProfiler *profiler, UNUSED const mono_byte *address, const void *context)
{
    walking = true;
    mono_stack_walk_async_safe(on_frame, (void *)context, NULL);
    walking = false;
}

static void on_shutdown(UNUSED MonoProfiler *profiler)
{
    printf("walked=%s mallocs=%u\n", frames ? "yes" : "no", mallocs);
}

EXPORTED void mono_profiler_init_probe(UNUSED const char *description)
{
    MonoProfilerHandle handle = mono_profiler_create(NULL);
    mono_profiler_enable_sampling(handle);
    mono_profiler_set_sample_mode(handle, MONO_PROFILER_SAMPLE_MODE_REAL, 2000);
    mono_profiler_set_sample_hit_callback(handle, on_sample);
    mono_profiler_set_runtime_shutdown_begin_callback(handle, on_shutdown);
}
