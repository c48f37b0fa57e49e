/* What a full summary keeps of each type path besides its size: who else refers to its objects, their state,
 * a few of their values, and the method that most of its delegates call. */
#ifndef GCD_NOTES_H
#define GCD_NOTES_H

#include "gcdump/analysis/paths/type_paths.h"
#include "gcdump/analysis/runtimes/ownership.h"
#include "gcdump/heap/state.h"

#define GCD_VALUES_PER_PATH 3
#define GCD_METHOD_SLOT GCD_VALUES_PER_PATH

/* Objects of type path `from` also refer to about `count` objects of type path `to`. */
typedef struct gcd_link {
    uint32_t from, to;
    uint32_t field; /* Of one such reference. */
    uint32_t count;
} gcd_link;

/* All zero has none. */
typedef struct gcd_path_notes {
    gcd_link *links; /* Largest first. */
    size_t link_count;
    gcd_state_counts *states; /* By type path. */
    ep_id_map slots;          /* By type path and slot. The low half is an await, or an offset in `texts`. */
    ep_buffer texts;
} gcd_path_notes;

/* False when out of memory. Free the notes either way. */
bool gcd_path_notes_take(const gcd_graph *graph, const gcd_runtime *runtime, const gcd_type_paths *type_paths,
                         const uint32_t *node_type_paths, gcd_path_notes *notes);
/* The values are in the slots from 0. NULL if there is none. */
const char *gcd_path_note(const gcd_path_notes *notes, uint32_t type_path, unsigned slot);
/* The number of the await at which most of its async methods stand. */
int gcd_path_await(const gcd_path_notes *notes, uint32_t type_path, int otherwise);
void gcd_add_state_counts(gcd_state_counts *sum, const gcd_state_counts *more);
void gcd_path_notes_free(gcd_path_notes *notes);

#endif
