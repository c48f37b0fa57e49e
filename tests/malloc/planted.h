/* What programs/allocator.c plants. Each size is all that its block can hold. */
#ifndef TESTS_MALLOC_PLANTED_H
#define TESTS_MALLOC_PLANTED_H

#define PLANTED_KEPT_SIZE 100008 /* In a list that the program's data holds. */
#define PLANTED_KEPT_COUNT 700
#define PLANTED_MAPPED_SIZE ((4 << 20) - 16 - 4096 * 3)
#define PLANTED_INTERIOR_SIZE 7016 /* The only pointer to it is to its middle. */
#define PLANTED_LOST_SIZE 3016
#define PLANTED_LOST_COUNT 1000

#endif
