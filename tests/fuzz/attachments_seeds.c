/* The attachments of a real dump, cut down to the fuzzer's nodes. In each seed another part grows. */
#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/sources/load.h"
#include "tests/fuzz/attachments.h"
#include "tests/fuzz/seed.h"

#define FIRST_ITEM 4U
#define GROWTH (UINT64_C(100) << 20)

static bool cut_down(gcd_graph *graph)
{
    gcd_native native;
    ep_buffer packed[2] = {{0}};
    if (!gcd_native_read(graph, &native, NULL))
        return false;
    native.owner_count = MIN(native.owner_count, FUZZED_NODES);
    for (uint32_t i = 0; i < native.owner_count; i++)
        native.owners[i].node = FIRST_ITEM + i;
    gcd_native_pack(&native, &packed[0]);
    gcd_native_free(&native);
    for (gcd_node i = 0, next = 0; i < FUZZED_NODES; i++)
        gcd_put_state(&packed[1],
                      &(gcd_state){.node = FIRST_ITEM - 1 + i,
                                   .flags = GCD_STATE_HAS_ITEMS | GCD_STATE_DISPOSABLE | 1U << i % 11,
                                   .items = i,
                                   .capacity = 2 * i,
                                   .limit = i},
                      &next);
    for (size_t i = 0; i < EP_COUNT_OF(packed); i++) {
        ep_buffer *kept =
            gcd_add_attachment(&graph->columns, i ? GCD_STATE_ATTACHMENT : GCD_NATIVE_ATTACHMENT);
        ep_buffer_free(kept);
        *kept = packed[i];
    }
    ep_buffer *dead = gcd_add_attachment(&graph->columns, GCD_DEAD_ATTACHMENT);
    ep_buffer_rewind(dead, MIN(dead->size, 250));
    return true;
}

/* False once there is no such row. */
static bool write_growth(const char *folder, gcd_columns *columns, const char *attachment, size_t row)
{
    static gcd_parts first, parts;
    ep_buffer seed = {0};
    gcd_parts_unpack(&first, columns, attachment);
    parts = first;
    for (uint32_t dump = 0; dump < FUZZED_DUMPS && row < parts.count; dump++) {
        for (const gcd_part *part = &parts.rows[row]; part; part = gcd_parts_find(&parts, part->parent))
            parts.rows[part - parts.rows].bytes += GROWTH;
        (void)gcd_parts_attach(&parts, columns, attachment);
        for (size_t i = 0; i < EP_COUNT_OF(fuzzed_attachments); i++) {
            ep_cursor part = gcd_cursor_of(gcd_find_attachment(columns, fuzzed_attachments[i]));
            gcd_put_part(&seed, part.bytes, part.size);
        }
    }
    bool ok = seed.size && gcd_parts_attach(&first, columns, attachment) &&
              write_seed(folder, first.rows[row].name, seed.bytes, seed.size);
    ep_buffer_free(&seed);
    return ok;
}

int main(int argc, char **argv)
{
    gcd_heap heap;
    size_t count = 0;
    if (argc != 2 || !gcd_heap_load(&heap, "tests/files/fixtures/written-by-0.3.0.gcdump", NULL, NULL))
        return 1;
    for (size_t i = cut_down(&heap.graph) ? 0 : 2; i < 2; i++)
        for (size_t row = 0; write_growth(argv[1], &heap.graph.columns, fuzzed_attachments[i], row); row++)
            count++;
    gcd_heap_free(&heap);
    return count == 0;
}
