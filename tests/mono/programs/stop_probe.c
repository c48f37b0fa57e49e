/* Preloaded into Mono as `--profile=stops`: reports at the end what a collecting thread did, while the world
 * was stopped, that could wait for a stopped thread. Mono's own locks are known to be safe, and do not count.
 */
#include <dlfcn.h>
#include <link.h>
#include <mono/metadata/profiler.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);
void __libc_free(void *ptr);

static _Thread_local __attribute__((tls_model("initial-exec"))) volatile bool stopping;
static atomic_uint stops, heap_calls, locks;
static uintptr_t module_start, module_size;

EXPORTED void *malloc(size_t size)
{
    heap_calls += stopping;
    return __libc_malloc(size);
}

EXPORTED void *calloc(size_t nmemb, size_t size)
{
    heap_calls += stopping;
    return __libc_calloc(nmemb, size);
}

EXPORTED void *realloc(void *ptr, size_t size)
{
    heap_calls += stopping;
    return __libc_realloc(ptr, size);
}

EXPORTED void free(void *ptr)
{
    heap_calls += stopping && ptr;
    __libc_free(ptr);
}

EXPORTED int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    static int (*_Atomic lock)(pthread_mutex_t *);
    if (!lock)
        lock = dlsym(RTLD_NEXT, "pthread_mutex_lock");
    locks += stopping && (uintptr_t)__builtin_return_address(0) - module_start < module_size;
    return lock(mutex);
}

static void on_gc_event(UNUSED MonoProfiler *profiler, MonoProfilerGCEvent event, UNUSED uint32_t generation,
                        UNUSED mono_bool is_serial)
{
    if (event == MONO_GC_EVENT_PRE_STOP_WORLD_LOCKED || event == MONO_GC_EVENT_POST_START_WORLD) {
        stopping = event == MONO_GC_EVENT_PRE_STOP_WORLD_LOCKED;
        stops += stopping;
    }
}

static int find_module(struct dl_phdr_info *object, UNUSED size_t size, UNUSED void *context)
{
    for (size_t i = 0; strstr(object->dlpi_name, "libmono-profiler-gcdump") && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
            module_start = object->dlpi_addr + segment->p_vaddr;
            module_size = segment->p_memsz;
        }
    }
    return 0;
}

static void on_initialized(UNUSED MonoProfiler *profiler)
{
    dl_iterate_phdr(find_module, NULL);
}

static void on_shutdown(UNUSED MonoProfiler *profiler)
{
    printf("watched=%s heap_calls=%u locks=%u\n", stops && module_size ? "yes" : "no", heap_calls, locks);
}

EXPORTED void mono_profiler_init_stops(UNUSED const char *description)
{
    MonoProfilerHandle handle = mono_profiler_create(NULL);
    mono_profiler_set_gc_event_callback(handle, on_gc_event);
    mono_profiler_set_runtime_initialized_callback(handle, on_initialized);
    mono_profiler_set_runtime_shutdown_begin_callback(handle, on_shutdown);
}
