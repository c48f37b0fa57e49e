/* The reader of a core's heap: the GC's records, handles, stacks and objects. See damage.h. */
#include "gcdump/sources/coreclr/heap/image.h"
#include "gcdump/sources/coreclr/internal.h"
#include "tests/files/graphs.h"
#include "tests/fuzz/damage.h"
#include "tests/fuzz/fuzzer.h"

#define MOST_HEAP_BYTES (2U << 20)

static void keep_image(gcd_image *image)
{
    (void)image;
}

/* Each region has an allocation of its own, so that a read past its end is seen. */
static bool copy_regions(const subject *it, gcd_clr_gc *gc, ep_buffer *copies)
{
    uint64_t left = MOST_HEAP_BYTES;
    for (gcd_clr_region *region = gc->regions; region < gc->regions + gc->region_count; region++) {
        uint64_t size = gcd_clr_region_size(region);
        if (size > left)
            return false;
        left -= size;
        uint8_t *copy = calloc(1, size + 1);
        ep_buffer_put(copies, &copy, sizeof copy);
        (void)it->source.read(NULL, region->start, copy, size);
        region->bytes = copy;
    }
    return true;
}

static const char *read_heap(subject *it, uint64_t only_roots)
{
    static const gcd_memory_options options = {.addresses = true, .fields = true, .threads = 1};
    gcd_image *image = calloc(1, sizeof *image);
    check(image);
    gcd_image_start(image, &options, keep_image);
    gcd_clr *clr = image->clr = reopen_runtime(it);
    clr->listed_epoch = gcd_space_epoch(clr->space) + 1; /* So it finds no statics, which only name roots. */

    ep_buffer copies = {0};
    ep_error error = {0};
    gcd_heap heap = {0};
    const char *fault = NULL;
    bool ok = gcd_clr_snapshot_take(&image->snapshot, clr, it->core.threads, it->core.thread_count, &error);
    if (ok && only_roots)
        (void)gcd_clr_snapshot_finish(&image->snapshot, clr, &error);
    if (ok && !only_roots && copy_regions(it, &image->snapshot.gc, &copies)) {
        if (gcd_image_to_heap(image, &options, false, &heap, &error))
            fault = graph_fault(&heap.graph);
        gcd_heap_free(&heap);
    } else {
        gcd_clr_close(clr);
    }
    image->clr = NULL;
    gcd_image_close(image);
    for (size_t i = 0; i < copies.size / sizeof(void *); i++)
        free(((void **)copies.bytes)[i]);
    ep_buffer_free(&copies);
    return error.status == EP_E_MEMORY ? "it ran out of memory" : fault;
}

static void add_questions(subject *it)
{
    static changing_core files[4];
    static size_t count;
    check(count < EP_COUNT_OF(files) && changing_core_open(it->whole = &files[count++], it->path));
    add_question(it, learn_question(it, read_heap, false));
    add_question(it, learn_question(it, read_heap, true));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    bool is_complete;
    damage done = damage_of("core", add_questions, bytes, size);
    report(done.is_whole
               ? exercise_changes(done.subject->whole, done.changes, done.change_count, &is_complete)
               : ask_with_damage(&done, done.question));
    return 0;
}
