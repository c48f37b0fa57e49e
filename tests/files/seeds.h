/* Small valid files of every form that the readers know, for fuzzing and for mutation. Needs no cmocka. */
#ifndef TESTS_FILES_SEEDS_H
#define TESTS_FILES_SEEDS_H

#include "tests/files/script.h"

/* They are named seed-0, seed-1 and so on. These return how many there are, or 0 on failure. */
size_t write_trace_seeds(const char *folder);
size_t write_gcdump_seeds(const char *folder);

/* Adds an event that describes its own fields, in the form of the script's version:
 *     Count = -5, Point.X = 1, Point.Y = 2.5, Items[0] = 7, Items[1] = 8, Name = "héllo" */
void script_described_event(script *trace);

#endif
