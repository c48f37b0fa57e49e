#include "gcdump/sources/coreclr/heap/image.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "gcdump/base/units.h"
#include "gcdump/sources/coreclr/heap/native.h"
#include "gcdump/sources/coreclr/values/contents.h"
#include "gcdump/sources/gcdump_file/write_graph.h"

/* The writer packs the names of fields in memory, in buffers that grow. */
#define FIELD_BYTES_PER_EDGE 3U
#define FLUSH_EVERY 16U         /* Batches of records. */
#define HEAP_BYTES_PER_EDGE 24U /* A guess, until marking has counted them. */

uint64_t gcd_image_set_aside(gcd_image *image, uint64_t wanted)
{
    gcd_store *store = &image->store;
    uint64_t bytes = wanted < store->free_bytes ? wanted : store->free_bytes;
    store->free_bytes -= bytes;
    return bytes;
}

void gcd_image_start(gcd_image *image, const gcd_memory_options *options, void (*close)(gcd_image *))
{
    image->close = close;
    image->store.folder = options->overflow_folder;
    image->store.free_bytes = options->memory_bytes ? options->memory_bytes : UINT64_MAX;
    gcd_image_set_aside(image, GCD_LEAST_MEMORY_BYTES);
}

void gcd_image_reserve(gcd_image *image, uint64_t heap_bytes)
{
    image->field_bytes = gcd_image_set_aside(image, heap_bytes / HEAP_BYTES_PER_EDGE * FIELD_BYTES_PER_EDGE);
}

static void release(gcd_image *image)
{
    gcd_malloc_free(&image->malloc);
    gcd_clr_snapshot_free(&image->snapshot);
    gcd_store_close(&image->store);
    image->close(image);
    free(image);
}

/* A runtime that fails to open closes its source too, when the image is still needed to say why. */
static void close_source(void *context)
{
    gcd_image *image = context;
    if (image->clr)
        release(image);
}

bool gcd_image_open_runtime(gcd_image *image, gcd_memory_source source, ep_error *error)
{
    source.context = image;
    source.close = close_source;
    image->clr = gcd_clr_open(&source, error);
    return image->clr != NULL;
}

void gcd_image_close(gcd_image *image)
{
    if (image->clr)
        gcd_clr_close(image->clr);
    else
        release(image);
}

/* A shared runtime's folder is named for its version. */
static void describe_runtime(const gcd_clr_runtime *runtime, gcd_process_facts *facts)
{
    static const char shared[] = "/Microsoft.NETCore.App/";
    const char *version = strstr(runtime->path, shared);
    char label[sizeof facts->runtime];
    if (version && isdigit((unsigned char)*(version += strlen(shared))))
        (void)snprintf(label, sizeof label, ".NET %.*s", (int)strcspn(version, "/"), version);
    else
        (void)snprintf(label, sizeof label, ".NET %u", runtime->major);
    GCD_SET_TEXT(facts->runtime, ep_text_of(label));
}

/* They are the one large part of a file that cannot wait on disk. */
static bool has_room_for_fields(gcd_image *image, const gcd_objects *objects)
{
    uint64_t needed = objects->edge_count * FIELD_BYTES_PER_EDGE;
    image->store.free_bytes += image->field_bytes;
    image->field_bytes = 0;
    if (needed <= image->store.free_bytes + GCD_LEAST_MEMORY_BYTES / 8) {
        gcd_image_set_aside(image, needed);
        return true;
    }
    gcd_notify(objects->options->observer, GCD_WARNING,
               "the names of fields are left out, since they need about %s more memory than is free",
               gcd_bytes_text(needed - image->store.free_bytes).text);
    return false;
}

bool gcd_image_to_heap(gcd_image *image, const gcd_memory_options *options, bool for_writing, gcd_heap *heap,
                       ep_error *error)
{
    gcd_memory_options affordable = *options;
    gcd_objects objects = {
        .clr = image->clr, .snapshot = &image->snapshot, .store = &image->store, .options = &affordable};
    *heap = (gcd_heap){0};
    gcd_heap_keep_runtime(heap, image->clr);
    gcd_notify(options->observer, GCD_PROGRESS, "finding the live objects");
    bool ok = gcd_objects_walk(&objects, error) && gcd_objects_mark(&objects, error) &&
              gcd_find_native_owners(image, &objects, error);
    if (ok && for_writing)
        affordable.fields = has_room_for_fields(image, &objects);
    ok = ok && gcd_objects_to_heap(&objects, for_writing, heap, error) &&
         gcd_attach_native(image, &objects, &heap->graph, error);
    gcd_malloc_free(&image->malloc);
    ok = gcd_store_check(&image->store, error) && ok;
    gcd_objects_free(&objects);
    describe_runtime(gcd_clr_runtime_of(image->clr), &heap->facts.process);
    return ok;
}

void gcd_image_drop_reader(gcd_heap *heap)
{
    if (heap->objects.close)
        heap->objects.close(heap->objects.context);
    heap->objects = (gcd_object_reader){0};
}

void gcd_image_free_heap(gcd_heap *heap)
{
    gcd_image_drop_reader(heap); /* First, as the store may own arrays of the graph. */
    gcd_heap_free(heap);
}

typedef struct progress {
    const gcd_memory_options *options;
    const gcd_store *store;
    unsigned batches;
} progress;

static bool may_go_on_writing(void *context, ep_error *error)
{
    progress *writing = context;
    if (++writing->batches % FLUSH_EVERY == 0)
        gcd_store_flush(writing->store);
    return gcd_memory_may_go_on(writing->options, error);
}

bool gcd_image_write_heap(gcd_heap *heap, const gcd_memory_options *options, const char *output,
                          gcd_conversion *result, ep_error *error)
{
    gcd_image *image = gcd_space_source(gcd_clr_space(gcd_heap_runtime(heap)))->context;
    if (options->before_writing && !options->before_writing(options->context, heap, error))
        return false;
    size_t size = heap->graph.node_count * sizeof(uint32_t);
    gcd_block *scratch = gcd_store_take(&image->store, size, size, error);
    gcd_convert_options writing = {.observer = options->observer,
                                   .threads = options->threads,
                                   .attachments = options->attachments,
                                   .node_scratch = scratch ? (void *)scratch->bytes : NULL,
                                   .may_go_on = may_go_on_writing,
                                   .context = &(progress){.options = options, .store = &image->store}};
    return scratch && gcd_memory_may_go_on(options, error) &&
           gcd_write_heap(heap, output, &writing, result, error);
}

gcd_memory_options gcd_options_for_writing(const gcd_memory_options *options)
{
    gcd_memory_options whole = options ? *options : (gcd_memory_options){0};
    whole.addresses = whole.fields = true;
    return whole;
}
