#include "gcdump/report/html/contents.h"

#include <stdlib.h>

/* The column keeps each text once, so equal texts have one address. */
static void offer_sample(gcd_type_contents *contents, const char *value)
{
    for (size_t i = 0; i < contents->sample_count; i++)
        if (contents->samples[i] == value)
            return;
    if (contents->sample_count < GCD_TYPE_SAMPLES)
        contents->samples[contents->sample_count++] = value;
}

gcd_type_contents *gcd_type_contents_find(const gcd_graph *graph, const gcd_listing *listing)
{
    gcd_type_contents *contents = calloc(listing->row_count + (size_t)1, sizeof *contents);
    if (!contents)
        return NULL;
    const uint8_t *generations = gcd_find_byte_column(&graph->columns, GCD_COLUMN_GENERATION);
    for (gcd_node node = 0; generations && node < graph->node_count; node++) {
        uint32_t row = listing->row_of_type[graph->node_types[node]];
        if (row != GCD_NO_ROW && generations[node] > 0 && generations[node] <= GCD_MAX_GENERATIONS)
            contents[row].generation_bytes[generations[node] - 1] += gcd_node_bytes(graph, node);
    }
    const gcd_text_column *values = gcd_find_text_column(&graph->columns, GCD_COLUMN_VALUE);
    for (size_t i = 0; values && i < values->count; i++) {
        gcd_node node = values->entries[i].node;
        uint32_t row = listing->row_of_type[graph->node_types[node]];
        if (row != GCD_NO_ROW)
            offer_sample(&contents[row], gcd_text_at(values, node));
    }
    return contents;
}
