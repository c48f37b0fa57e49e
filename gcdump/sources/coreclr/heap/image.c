#include "gcdump/sources/coreclr/heap/image.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "gcdump/base/units.h"
#include "gcdump/sources/coreclr/internal.h"
#include "gcdump/sources/coreclr/values/contents.h"
#include "gcdump/sources/gcdump_file/write_graph.h"

#define GRAPH_BYTES_PER_NODE 21U
#define GRAPH_BYTES_PER_EDGE 8U

void gcd_image_start(gcd_image *image, const gcd_memory_options *options, void (*close)(gcd_image *))
{
    image->close = close;
    image->store.folder = options->overflow_folder;
    image->store.free_bytes =
        options->memory_bytes ? ep_minus(options->memory_bytes, GCD_LEAST_MEMORY_BYTES) : UINT64_MAX;
}

static void free_objects(gcd_image *image)
{
    gcd_bands_free(&image->nodes.bands);
    gcd_naming_free(&image->naming);
    gcd_objects_free(&image->objects);
}

static void release(gcd_image *image)
{
    free_objects(image);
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

/* Whether a heap was read whole. A fault may be the reader's as well as the process's, so the process is
 * blamed only for bytes that no version of the runtime could have written. */

#define ADVICE_UNKNOWN \
    "take another dump; if this repeats, gcdump may be misreading this build of the runtime"
#define ADVICE_OVERWRITTEN "the heap has been overwritten, as native or unsafe code can do"

/* An object starts with the address of its type, and memory that is being handed out is zero. A sweep that
 * goes on in the background leaves dead objects' types in place. */
static bool is_overwritten(const gcd_objects *objects, size_t region)
{
    const gcd_clr_span *span = &objects->spans[region];
    uint64_t first_word = gcd_word_at(span->bytes + (objects->walks[region].broken_at - span->start));
    uint8_t byte;
    return first_word && !gcd_space_read(gcd_clr_space(objects->clr), first_word, &byte, 1);
}

static void judge(const gcd_objects *objects, gcd_verdict *verdict)
{
    const gcd_clr_snapshot *snapshot = objects->snapshot;
    uint64_t broken_count = 0, broken_at = 0;
    bool has_evidence = snapshot->wild_references > 0;
    for (size_t i = snapshot->gc.region_count; i-- > 0;) {
        if (!objects->walks[i].broken_at)
            continue;
        broken_count++;
        broken_at = objects->walks[i].broken_at;
        has_evidence |= is_overwritten(objects, i);
    }
    /* Without all threads, a context that is being cleared can pass for damage. */
    const char *advice = has_evidence && !snapshot->unread_roots ? ADVICE_OVERWRITTEN : ADVICE_UNKNOWN;
    verdict->completeness = GCD_COMPLETE;
    verdict->edges_expected = objects->live.references + objects->dangling_count;
    verdict->edges_received = objects->live.references;
    verdict->dangling_references = objects->dangling_count;
    if (snapshot->unread_roots)
        gcd_verdict_fault(verdict, advice, "%s could not be read, so live objects may be missing",
                          snapshot->unread_roots);
    if (broken_count)
        gcd_verdict_fault(verdict, advice,
                          "%s of the GC's regions did not walk to the end, first at 0x%" PRIx64,
                          gcd_count_text(broken_count).text, broken_at);
    if (objects->dangling_count)
        gcd_verdict_fault(verdict, advice, "%s %s to no object", gcd_count_text(objects->dangling_count).text,
                          objects->dangling_count == 1 ? "reference leads" : "references lead");
}

/* The GC's figures. Sizes are as the runtime reports them, so the padding after strings and arrays is in no
 * figure. */
static void add_generations(const gcd_objects *objects, const uint64_t live_bytes[GCD_CLR_GENERATIONS],
                            gcd_gc_facts *facts)
{
    static const char *const names[GCD_CLR_GENERATIONS] = {"gen0",  "gen1",   "gen2",
                                                           "large", "pinned", "frozen"};
    const gcd_clr_gc *gc = &objects->snapshot->gc;
    uint64_t object_bytes[GCD_CLR_GENERATIONS] = {0};
    for (size_t i = 0; i < gc->region_count; i++) {
        gcd_generation *generation = &facts->generations[gc->regions[i].generation];
        generation->free_bytes += objects->walks[i].free_bytes;
        generation->committed_bytes += gc->regions[i].committed_bytes;
        object_bytes[gc->regions[i].generation] += objects->walks[i].object_bytes;
    }
    for (size_t i = 0; i < GCD_CLR_GENERATIONS; i++) {
        gcd_generation *generation = &facts->generations[i];
        GCD_SET_TEXT(generation->name, ep_text_of(names[i]));
        generation->live_bytes = live_bytes[i];
        generation->dead_bytes = object_bytes[i] > live_bytes[i] ? object_bytes[i] - live_bytes[i] : 0;
        generation->bytes = generation->live_bytes + generation->dead_bytes + generation->free_bytes;
        facts->heap_bytes += generation->bytes;
        facts->free_bytes += generation->free_bytes;
        facts->committed_bytes += generation->committed_bytes;
    }
    facts->committed_bytes += gc->idle_committed_bytes;
    GCD_SET_TEXT(facts->out_of_memory, ep_text_of(gc->out_of_memory));
}

static bool count_module(void *count, uint64_t module)
{
    (void)module;
    ++*(uint64_t *)count;
    return true;
}

static void add_facts(const gcd_image *image, gcd_facts *facts)
{
    const gcd_objects *objects = &image->objects;
    add_generations(objects, image->nodes.live_bytes, &facts->gc);
    judge(objects, &facts->verdict);
    facts->verdict.unnamed_types = image->naming.unnamed_types;
    facts->totals = objects->live;
    facts->unrooted = objects->unrooted;
    facts->has_unrooted = facts->has_qualified_names = true;
    facts->process.family = GCD_FAMILY_CORECLR;
    facts->process.gc_handles = objects->snapshot->handle_count;
    gcd_clr_visit_modules(objects->clr, count_module, &facts->process.assemblies);
    describe_runtime(gcd_clr_runtime_of(image->clr), &facts->process);
}

/* The steps. */

static bool take_census(gcd_image *image, gcd_columns *columns, ep_error *error)
{
    gcd_objects *objects = &image->objects;
    gcd_node first = (gcd_node)image->naming.group_count;
    gcd_owners owners = {objects, &image->malloc};
    gcd_kept kept = {0};
    gcd_states states = {0};
    gcd_census_taker takers[4] = {0};
    bool has_states = objects->options->fields;
    gcd_owners_begin(&owners, &takers[0]);
    bool ok = gcd_nodes_begin(&image->nodes, &takers[1], error) &&
              gcd_kept_begin(&kept, objects, &takers[2], error) &&
              (!has_states || gcd_states_begin(&states, objects, &takers[3], error)) &&
              gcd_objects_census(objects, first, takers, EP_COUNT_OF(takers), error);
    if (ok) {
        gcd_objects_number(objects, first);
        gcd_nodes_finish(&image->nodes);
    }
    ok = ok && gcd_kept_finish(&kept, columns, error) &&
         (!has_states || gcd_states_finish(&states, columns, error)) &&
         gcd_owners_finish(&owners, columns, error);
    free(kept.dead);
    gcd_states_free(&states);
    gcd_malloc_free(&image->malloc);
    return ok;
}

/* A file needs no graph, unless it is to hold values. */
static bool needs_graph(const gcd_image *image, const gcd_graph *graph, bool for_writing)
{
    const gcd_memory_options *options = image->objects.options;
    uint64_t size = (uint64_t)graph->node_count * GRAPH_BYTES_PER_NODE +
                    (uint64_t)graph->edge_count * GRAPH_BYTES_PER_EDGE;
    bool fits = size <= image->store.free_bytes + GCD_LEAST_MEMORY_BYTES / 4;
    if (for_writing && options->values && !fits)
        gcd_notify(options->observer, GCD_WARNING,
                   "the dump holds no values: choosing them takes about %s more memory than is free",
                   gcd_bytes_text(size - image->store.free_bytes).text);
    return !for_writing || (options->values && fits);
}

bool gcd_image_to_heap(gcd_image *image, const gcd_memory_options *options, bool for_writing, gcd_heap *heap,
                       ep_error *error)
{
    gcd_objects *objects = &image->objects;
    *objects = (gcd_objects){
        .clr = image->clr, .snapshot = &image->snapshot, .store = &image->store, .options = options};
    image->nodes = (gcd_nodes){.objects = objects, .naming = &image->naming, .graph = &heap->graph};
    *heap = (gcd_heap){0};
    gcd_heap_keep_runtime(heap, image->clr);
    gcd_notify(options->observer, GCD_PROGRESS, "finding the live objects");
    bool ok = gcd_objects_walk(objects, error) && gcd_objects_mark(objects, error) &&
              gcd_name_objects(&image->naming, objects, &heap->graph, error) &&
              take_census(image, &heap->graph.columns, error) && gcd_clr_check(image->clr, error);
    if (ok)
        add_facts(image, &heap->facts);
    if (ok && needs_graph(image, &heap->graph, for_writing)) {
        ok = gcd_nodes_to_graph(&image->nodes, error);
        free_objects(image);
    }
    objects->options = NULL;
    return gcd_store_check(&image->store, error) && ok;
}

void gcd_image_drop_reader(gcd_heap *heap)
{
    if (heap->objects.close)
        heap->objects.close(heap->objects.context);
    heap->objects = (gcd_object_reader){0};
}

bool gcd_image_write_heap(gcd_heap *heap, const gcd_memory_options *options, const char *output,
                          gcd_conversion *result, ep_error *error)
{
    gcd_image *image = gcd_space_source(gcd_clr_space(heap->objects.context))->context;
    gcd_convert_options writing = {.observer = options->observer,
                                   .threads = options->threads,
                                   .attachments = options->attachments,
                                   .may_go_on = gcd_reading_may_go_on,
                                   .context = (void *)options};
    bool has_graph = heap->graph.node_types != NULL;
    image->objects.options = options;
    return (!options->before_writing ||
            options->before_writing(options->context, has_graph ? heap : NULL, error)) &&
           gcd_memory_may_go_on(options, error) &&
           (has_graph ? gcd_write_heap(heap, output, &writing, result, error)
                      : gcd_nodes_to_file(&image->nodes, heap, output, &writing, result, error));
}

gcd_memory_options gcd_options_for_writing(const gcd_memory_options *options)
{
    gcd_memory_options whole = options ? *options : (gcd_memory_options){0};
    whole.addresses = whole.fields = true;
    return whole;
}
