/* What ClrMD says of a process, and how a dump's names compare with that. */
#ifndef TESTS_NAMES_ORACLE_H
#define TESTS_NAMES_ORACLE_H

#include "gcdump/heap/heap.h"
#include "tests/support/support.h"

typedef struct oracle oracle;

/* Of an idle process. */
oracle *ask_oracle(const child *process);

typedef struct tally {
    size_t known;  /* To the oracle. */
    size_t agreed; /* The rest of the known have no name in the dump, unless they are wrong. */
    size_t wrong;
} tally;

typedef struct comparison {
    tally types, fields, statics, delegates, frames;
} comparison;

/* Prints the first few that are wrong. The heap has its addresses and fields. */
comparison compare_with_oracle(const oracle *oracle, const gcd_heap *heap);

/* The share of references that are named, of those from objects and from arrays of structs, in thousandths.
 */
unsigned named_share(const gcd_heap *heap, pid_t pid);

#endif
