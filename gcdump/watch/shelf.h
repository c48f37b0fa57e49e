/* The files that a watch has written, kept within a number and a size. It deletes no others. */
#ifndef GCD_SHELF_H
#define GCD_SHELF_H

#include <stddef.h>
#include <stdint.h>

#include "eventpipe/base/error.h"

typedef struct gcd_shelved {
    char *path;
    uint64_t size;
    unsigned run; /* Of the process; each restart begins another. */
} gcd_shelved;

typedef struct gcd_shelf {
    size_t files_per_run; /* The first and the newest. With 1, only the newest. */
    uint64_t budget;
    gcd_shelved *items; /* Oldest first. */
    size_t count, capacity;
} gcd_shelf;

/* Makes the folder if it is missing, and checks that it can be written. A budget of 0 becomes half of the
 * room that is free there; from any other, the dumps that lie there already are taken off. */
bool gcd_shelf_open(gcd_shelf *shelf, const char *folder, size_t files_per_run, uint64_t budget,
                    ep_error *error);
void gcd_shelf_close(gcd_shelf *shelf);

/* Deletes files to leave so much room in the budget, but spares the first and the newest of the run. */
void gcd_shelf_make_room(gcd_shelf *shelf, unsigned run, uint64_t size);
/* Takes the path, unless it fails for want of memory. Of the files that are then too many, only this one is
 * spared. */
bool gcd_shelf_add(gcd_shelf *shelf, gcd_shelved file);
/* NULL if the run has no file. */
const gcd_shelved *gcd_shelf_newest(const gcd_shelf *shelf, unsigned run);

#endif
