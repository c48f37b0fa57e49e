/* library JOB DUMP... uses the public C library as a program would, and prints a figure that shows the work:
 *   open DUMP          the bytes that the root retains
 *   walk DUMP          the bytes of all objects, after reading every node and edge
 *   paths DUMP TYPE    the objects on all paths to the type
 *   leaks DUMP...      the number of suspects */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gcdump/gcdump.h"

static void require(gcdump_status status)
{
    if (status == GCDUMP_OK)
        return;
    (void)fprintf(stderr, "library: %s\n", gcdump_last_error());
    exit(EXIT_FAILURE);
}

static uint64_t walk(const gcdump_heap *heap)
{
    uint64_t bytes = 0;
    for (uint32_t node = 0; node < gcdump_heap_totals(heap)->node_count; node++) {
        bool is_sound = gcdump_node_retained(heap, node) >= gcdump_node_size(heap, node) &&
                        gcdump_node_dominator(heap, node) != node;
        for (uint32_t edge = gcdump_edge_count(heap, node); edge-- > 0;) {
            const char *field = gcdump_edge_field(heap, node, edge);
            is_sound &= gcdump_edge_target(heap, node, edge) != GCDUMP_NONE && (!field || *field);
        }
        if (is_sound && gcdump_heap_type(heap, gcdump_node_type(heap, node))->is_object)
            bytes += gcdump_node_size(heap, node);
    }
    return bytes;
}

static uint64_t count_on_paths(const gcdump_heap *heap, const char *type)
{
    gcdump_findings *paths;
    require(gcdump_find_paths(heap, type, &paths));
    uint64_t count = 0;
    for (size_t i = 0; gcdump_finding_at(paths, i); i++)
        count += gcdump_finding_at(paths, i)->count;
    gcdump_findings_free(paths);
    return count;
}

static uint64_t count_suspects(char *const *paths)
{
    gcdump_history *history;
    require(gcdump_history_new(&history));
    for (; *paths; paths++) {
        gcdump_heap *heap;
        require(gcdump_heap_open(*paths, &heap));
        require(gcdump_history_add(history, heap));
        gcdump_heap_free(heap);
    }
    gcdump_findings *suspects;
    require(gcdump_find_leaks(history, &suspects));
    size_t count = 0;
    while (gcdump_finding_at(suspects, count))
        count++;
    gcdump_findings_free(suspects);
    gcdump_history_free(history);
    return count;
}

static uint64_t run(const char *job, char *const *operands)
{
    if (strcmp(job, "leaks") == 0)
        return count_suspects(operands);
    gcdump_heap *heap;
    require(gcdump_heap_open(operands[0], &heap));
    uint64_t figure = gcdump_node_retained(heap, gcdump_heap_totals(heap)->root);
    if (strcmp(job, "walk") == 0)
        figure = walk(heap);
    else if (strcmp(job, "paths") == 0)
        figure = count_on_paths(heap, operands[1]);
    gcdump_heap_free(heap);
    return figure;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        (void)fputs("usage: library open|walk|paths|leaks DUMP...\n", stderr);
        return 2;
    }
    printf("%" PRIu64 "\n", run(argv[1], argv + 2));
    return 0;
}
