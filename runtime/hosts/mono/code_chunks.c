#include "runtime/hosts/mono/code_chunks.h"

#include <gcdump/host.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

/* Mono gives a chunk's size only when it makes it. */
typedef struct chunk {
    const mono_byte *start;
    size_t size;
} chunk;

static pthread_mutex_t chunks_lock = PTHREAD_MUTEX_INITIALIZER;
static void *chunks;

static int compare_chunks(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const chunk *)left)->start, b = (uintptr_t)((const chunk *)right)->start;
    return (a > b) - (a < b);
}

static void on_chunk_created(GCMONO_PROFILER, const mono_byte *start, uintptr_t size)
{
    chunk *created = malloc(sizeof *created);
    if (!created)
        return;
    *created = (chunk){start, size};
    pthread_mutex_lock(&chunks_lock);
    chunk *const *node = tsearch(created, &chunks, compare_chunks);
    if (node)
        (*node)->size = size;
    if (!node || *node != created)
        free(created);
    pthread_mutex_unlock(&chunks_lock);
}

static void on_chunk_destroyed(GCMONO_PROFILER, const mono_byte *start)
{
    const chunk key = {.start = start};
    pthread_mutex_lock(&chunks_lock);
    chunk *const *node = tfind(&key, &chunks, compare_chunks);
    chunk *destroyed = node ? *node : NULL;
    tdelete(&key, &chunks, compare_chunks);
    pthread_mutex_unlock(&chunks_lock);
    if (destroyed)
        gcrt_code_freed(start, destroyed->size);
    free(destroyed);
}

void gcmono_chunks_track(MonoProfilerHandle handle)
{
    mono_profiler_set_jit_chunk_created_callback(handle, on_chunk_created);
    mono_profiler_set_jit_chunk_destroyed_callback(handle, on_chunk_destroyed);
}
