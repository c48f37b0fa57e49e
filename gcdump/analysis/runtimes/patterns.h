/* The kinds of leak that have a name. They are matched once a finding is complete, and change nothing but its
 * label and its advice. */
#ifndef GCD_PATTERNS_H
#define GCD_PATTERNS_H

#include "gcdump/analysis/runtimes/meaning.h"

/* The texts are static. */
typedef struct gcd_pattern {
    const char *name;   /* "event-handler"; part of the JSON output. */
    const char *title;  /* "event handlers that are never removed" */
    const char *advice; /* The usual fix. NULL where the dumps do not show enough to give one. */
} gcd_pattern;

/* What the dumps show of a finding. */
enum {
    /* Where its objects are. */
    GCD_SHOWS_COLLECTION = 1 << 0,
    GCD_SHOWS_STATIC = 1 << 1, /* A static holds that collection. */
    GCD_SHOWS_CHAIN = 1 << 2,  /* Each holds the next. */
    GCD_SHOWS_EVENT = 1 << 3,
    GCD_SHOWS_CALLBACKS = 1 << 4, /* Handlers in a list. */
    GCD_SHOWS_WEAK_VALUES = 1 << 5,
    GCD_SHOWS_FINALIZER = 1 << 6,
    GCD_SHOWS_HANDLES = 1 << 7,  /* One each, and not the runtime's own. */
    GCD_SHOWS_INTERNED = 1 << 8, /* Strings in an array of the runtime's. */
    GCD_SHOWS_POOL = 1 << 9,
    GCD_SHOWS_BOUNDED = 1 << 10,
    /* What comes with them. */
    GCD_SHOWS_THREADS = 1 << 11, /* Other than the pool's. */
    GCD_SHOWS_ASSEMBLIES = 1 << 12,
    GCD_SHOWS_CONTEXTS = 1 << 13,
    /* Their state. */
    GCD_SHOWS_WAITING = 1 << 14,  /* Async methods, held by what they await. */
    GCD_SHOWS_WAITERS = 1 << 15,  /* The entries are waits for an item, and no items. */
    GCD_SHOWS_FINISHED = 1 << 16, /* Tasks or waits that have completed, or were cancelled. */
    GCD_SHOWS_GROWTH = 1 << 17,   /* From dump to dump. */
    GCD_SHOWS_RISE = 1 << 18,     /* The growth goes on. */
    GCD_SHOWS_STAYING = 1 << 19,
    GCD_SHOWS_EXPIRY = 1 << 20,
    /* Whose code they are. */
    GCD_SHOWS_OWN_TYPE = 1 << 21,
    GCD_SHOWS_OWN_FIELD = 1 << 22,    /* The collection is a field of the application's. */
    GCD_SHOWS_OWN_KEEPER = 1 << 23,   /* The same, or of an object of the runtime's that is. */
    GCD_SHOWS_OWN_HOLDER = 1 << 24,   /* The same, or of a library's object that is. */
    GCD_SHOWS_OWN_CALLBACK = 1 << 25, /* No library stands between an entry and the application's code. */
    GCD_SHOWS_SERVICE = 1 << 26,      /* The holder is a singleton, and no other library fills it. */
    GCD_SHOWS_DOTNET = 1 << 27,
    GCD_SHOWS_SPENT_BY_LIBRARY =
        1 << 28, /* A library's objects, which are disposed or whose work has ended. */
};

typedef struct gcd_type_list {
    const gcd_type **items;
    size_t count;
} gcd_type_list;

typedef struct gcd_pattern_clues {
    unsigned seen;
    gcd_type_list in;   /* What the entries are in, up to the first object that is no collection. */
    gcd_type_list by;   /* The entries, down to the first object that is no collection. */
    gcd_type_list with; /* All that multiplies. */
} gcd_pattern_clues;

/* False if none fits. */
bool gcd_match_pattern(const gcd_runtime *runtime, const gcd_pattern_clues *evidence, gcd_pattern *pattern);

#endif
