/* Stage 4: turns groups into candidates, one for each leak, and says of each what accumulates, who holds it,
 * and by which mechanism. */
#ifndef GCD_BLAME_H
#define GCD_BLAME_H

#include "gcdump/analysis/leaks/group.h"
#include "gcdump/analysis/leaks/leaks.h"

/* The mechanisms that are common enough to have a name. */
typedef enum gcd_mechanism {
    GCD_UNKNOWN_MECHANISM,
    GCD_FINALIZER_QUEUE,
    GCD_WEAK_TABLE_VALUES,
    GCD_CAPTURED_CONTEXTS,
    GCD_TIMERS,
    GCD_REGISTRATIONS,
    GCD_EVENT_HANDLERS,
    GCD_CALLBACK_LIST,
    GCD_CHANGE_LISTENERS,
    GCD_SUBSCRIPTIONS,
    GCD_DI_DISPOSABLES,
    GCD_CONTINUATIONS,
    GCD_HUNG_METHODS,
    GCD_DELAYED_METHODS, /* Hung methods that await a timer. Only their advice differs. */
    GCD_THREADS,
    GCD_THREAD_LOCALS,
    GCD_ACTIVITIES,
    GCD_ASSEMBLIES,
    GCD_LOAD_CONTEXTS,
    GCD_INTERNED_STRINGS,
    GCD_METRIC_LABELS,
    GCD_TRACKED_ENTITIES,
    GCD_COMPILED_QUERIES,
    GCD_HANDLES,
    GCD_FIRST_GENERAL, /* Healthy programs grow by these too. */
    GCD_QUEUE = GCD_FIRST_GENERAL,
    GCD_CACHE_ENTRIES,
    GCD_STATIC_COLLECTION,
    GCD_COLLECTION,
    GCD_MECHANISM_COUNT,
} gcd_mechanism;

/* There is one for each group, at the same index. All its indexes but `leader` are of matched paths. */
typedef struct gcd_candidate {
    uint32_t blamed;     /* Whose type best says what is leaking. */
    uint32_t named;      /* The same, but for load contexts, which are named after what they do not reach. */
    uint32_t entry;      /* At or above `blamed`: the highest that grows in step with it. */
    uint32_t collection; /* At or above `entry`: what that is in. */
    uint32_t holder;     /* Above `entry`: a root, or an object that is not part of the leak. */
    gcd_mechanism mechanism;

    uint32_t leader; /* Itself, or the candidate that stands for the leak that it is part of. */
    /* A leader's cover the whole leak. */
    double bytes, retained;
    uint64_t constructs; /* A bit for each gcd_construct that multiplies in step with the rest. */
    unsigned flags;      /* Likewise, of gcd_meaning. */
} gcd_candidate;

typedef struct gcd_blame {
    const gcd_groups *groups;
    gcd_candidate *items;
    uint32_t count;
} gcd_blame;

/* It may split some groups. False when out of memory; free `items` either way. */
bool gcd_assign_blame(gcd_groups *groups, gcd_blame *blame);

/* Who holds the objects of a path that is the entry of its group. */
uint32_t gcd_holder_of(const gcd_groups *groups, uint32_t entry);

static inline bool gcd_includes(const gcd_candidate *candidate, gcd_construct construct)
{
    return candidate->constructs >> construct & 1;
}

/* The steps of gcd_assign_blame, in order. */

/* Unrelated code shares the timer queue, a token or an event. Gives each further type of subscriber a group
 * and a candidate of its own. */
void gcd_split_subscribers(gcd_groups *groups, gcd_blame *blame);
/* Joins candidates that hold the same objects. False when out of memory. */
bool gcd_merge_candidates(gcd_blame *blame);
gcd_mechanism gcd_mechanism_of(const gcd_groups *groups, const gcd_candidate *candidate);
/* Joins to a leak what only gathers because of it, though no reference shows that. */
void gcd_add_consequences(gcd_blame *blame);

uint32_t gcd_leader_of(gcd_blame *blame, uint32_t candidate);
/* Both are leaders. */
void gcd_absorb(gcd_blame *blame, uint32_t leader, uint32_t other);
/* Whether the blamed objects are alive as values in a weak table. */
bool gcd_is_in_weak_table(const gcd_groups *groups, const gcd_candidate *candidate);

/* What makes a candidate rise and fall with the load, if anything does. */
typedef enum gcd_load_kind {
    GCD_NOT_LOAD,
    GCD_LOAD_POOL,
    GCD_LOAD_CONNECTIONS, /* Or requests, or work items. */
    GCD_LOAD_METHODS,     /* Async methods in flight. */
    GCD_LOAD_THREADS,     /* Locals and per-thread caches. */
    GCD_LOAD_FINALIZER,
    GCD_LOAD_UNREACHED,
} gcd_load_kind;

gcd_load_kind gcd_load_kind_of(const gcd_groups *groups, const gcd_candidate *candidate);

#endif
