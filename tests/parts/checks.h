/* Checks on the rows of "memory", as `info` and `report` give them. */
#ifndef TESTS_PARTS_CHECKS_H
#define TESTS_PARTS_CHECKS_H

#include "tests/support/support.h"

/* The part must be there. */
uint64_t part_bytes(const json_t *parts, const char *name);
/* Each part that has children is their sum, to the byte, and each parent is there. */
void check_parts_add_up(const json_t *parts);

#endif
