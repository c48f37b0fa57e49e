/* What a dump may hold. Input past these is refused; docs/file-format.md lists them for users. */
#ifndef GCD_LIMITS_H
#define GCD_LIMITS_H

#include <stddef.h>
#include <stdint.h>

#define GCD_MAX_OBJECTS 2000000000U
#define GCD_MAX_EDGES 4000000000U
#define GCD_MAX_ROOTS 100000000U /* Roots, statics and weak-table entries together. */
#define GCD_MAX_TYPES 4000000U   /* Each static's node has a type of its own. */
#define GCD_MAX_COLUMNS 32U      /* With the attachments. */
#define GCD_MAX_NAME_UNITS 1000000U
#define GCD_MAX_TYPE_TEXT ((size_t)512 << 20) /* All names and modules together. */
#define GCD_MAX_HEAP_BYTES ((uint64_t)1 << 56)

#endif
