/* What a dump's text columns say of each type path: a few of its objects' values, and the method that most
 * of its delegates call. */
#ifndef GCD_NOTES_H
#define GCD_NOTES_H

#include "gcdump/heap/graph.h"

#define GCD_VALUES_PER_PATH 3

/* All zero has none. */
typedef struct gcd_path_notes {
    ep_id_map offsets; /* By type path and slot, into `texts`. */
    ep_buffer texts;
} gcd_path_notes;

/* False when out of memory. Free the notes either way. */
bool gcd_path_notes_take(const gcd_graph *graph, const uint32_t *node_type_paths, gcd_path_notes *notes);
/* These two give NULL if there is none. */
const char *gcd_path_value(const gcd_path_notes *notes, uint32_t type_path, unsigned index);
const char *gcd_path_method(const gcd_path_notes *notes, uint32_t type_path);
void gcd_path_notes_free(gcd_path_notes *notes);

#endif
