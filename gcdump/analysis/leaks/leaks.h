/* Leak suspects: what keeps growing over several dumps, or is large in one. All the wording of a finding
 * is made here, so that the terminal, the report and the public library say the same. The text is not
 * escaped, and names no flag of the command. */
#ifndef GCD_LEAKS_H
#define GCD_LEAKS_H

#include "gcdump/analysis/compare/summary.h"
#include "gcdump/analysis/runtimes/patterns.h"

typedef enum gcd_confidence {
    GCD_CONFIDENCE_LOW, /* Only outside `suspects`. */
    GCD_CONFIDENCE_MEDIUM,
    GCD_CONFIDENCE_HIGH,
} gcd_confidence;

static inline const char *gcd_confidence_name(gcd_confidence confidence)
{
    return confidence == GCD_CONFIDENCE_HIGH ? "high" : confidence ? "medium" : "low";
}

typedef struct gcd_suspect_part {
    const char *type;
    uint64_t count, bytes;
} gcd_suspect_part;

/* How many of a finding's objects are in some state, or a figure of the collection that holds them. */
typedef struct gcd_suspect_state {
    const char *name; /* Static: "disposed", "completed", "cancelled", "items", "capacity" or "waiters". */
    uint64_t count;
} gcd_suspect_state;

#define GCD_SUSPECT_STATES 6
#define GCD_SUSPECT_PARTS 3
#define GCD_SUSPECT_OTHER_PATHS 7
#define GCD_SUSPECT_SAMPLES 3
#define GCD_NO_STEP SIZE_MAX

/* Figures are those of the last dump. */
typedef struct gcd_suspect {
    const gcd_type *type;
    gcd_pattern *pattern; /* NULL if it is no known one. */
    gcd_confidence confidence;
    uint64_t count; /* Objects of that type in this leak. */
    uint64_t retained;
    int64_t growth;           /* In bytes, from the first dump to the last; 0 with one dump. */
    uint64_t *counts, *sizes; /* For each dump: objects of the type, and the bytes of the whole leak. */
    bool has_native;          /* The dumps tell who owns native memory. */
    uint64_t native_bytes;    /* Of native memory that its objects own; 0 if none is known. */
    int64_t native_growth;
    bool may_own_native; /* The dumps do not tell, but its objects have a finalizer or a handle. */
    /* Equal for one finding in any dump or process: a hash of its holder's class and field, and its type. */
    uint64_t identity;
    gcd_path path;
    size_t holder; /* The step of the path that holds the leak: the root, or an object that is not leaked. */
    size_t look_here; /* The same if `held_by` names that step, otherwise GCD_NO_STEP. */
    /* To the further holders that must let go of the same objects, each with its step to look at. */
    gcd_path other_paths[GCD_SUSPECT_OTHER_PATHS];
    size_t other_holders[GCD_SUSPECT_OTHER_PATHS];
    size_t other_path_count;
    gcd_suspect_part parts[GCD_SUSPECT_PARTS]; /* The other types that take most room in the leak. */
    size_t part_count;

    char *heading; /* The type's name, or "async method Shop.Warehouse.Reserve". */
    char *held_by; /* "Shop.PriceFeed.ticks, a singleton" */
    char *reason;  /* The evidence for a suspect; for any other finding, why it is none. A clause. */
    /* Each of these three may be NULL. */
    char *detail;  /* A sentence: what the methods await, which handler was subscribed, and so on. */
    char *method;  /* The async method or the handler. */
    char *library; /* The module that owns the structure, unless the application does. */
    const char *library_version; /* Of that module, or else of the type's library; NULL if not known. */

    gcd_suspect_state states[GCD_SUSPECT_STATES]; /* Only those that the dump records. */
    size_t state_count;
    char *state;     /* The same as a sentence, or NULL: "All 1,800 are already disposed." */
    double fullness; /* Of a bounded structure, from 0 to 1; negative if it cannot be told. */

    const char *samples[GCD_SUSPECT_SAMPLES]; /* Values, if the dump has any. */
    size_t sample_count;
    gcd_sites code; /* The lines that add to it. */

    size_t dump_count;      /* The length of `counts` and `sizes`. */
    uint64_t heap_bytes;    /* Of the last dump. */
    double growth_per_hour; /* In bytes, native ones included; 0 without times. */
    /* For whoever merges the findings of several processes. */
    size_t processes;   /* In how many it grows; 1 from the search. */
    const char *spread; /* NULL, or a borrowed clause: "in 17 of 20 processes". */
} gcd_suspect;

typedef struct gcd_leaks_options {
    uint64_t min_bytes; /* The least growth, or with one dump size, worth reporting. 0: the defaults. */
    /* The application is the modules and namespaces whose names hold one of these. None: it is inferred. */
    const char *const *applications;
    size_t application_count;
    /* A finding is dropped if its type, holder, library or pattern holds one of these. */
    const char *const *ignored;
    size_t ignored_count;
    const char *sysroot;          /* Optional: where the assemblies, or their PDBs, lie. */
    const gcd_observer *observer; /* Optional: it words the remedies. */
    bool explain;                 /* Put every rejected candidate in `dropped`. */
} gcd_leaks_options;

#define GCD_NO_SUSPECT UINT32_MAX

/* It borrows from the last summary. Each list has the largest first. */
typedef struct gcd_leaks {
    gcd_suspect *suspects; /* Most likely first. */
    gcd_suspect *bounded;  /* Growth that has a limit: in a pool, or in an array that never grows. */
    gcd_suspect *minor;    /* Growth that is too small to blame. */
    gcd_suspect *dropped;  /* What was ignored, and with `explain` every other candidate. */
    gcd_suspect *largest;  /* For a series with no suspect: the last dump's largest structures. */
    size_t suspect_count, bounded_count, minor_count, dropped_count, largest_count;
    size_t dump_count;
    /* In bytes, from the first dump to the last. The live heap's growth is the sum of the next four. */
    int64_t heap_growth;
    int64_t growth, bounded_growth, minor_growth; /* `growth` is that of the suspects. */
    int64_t unexplained;    /* The rest. Negative if more has shrunk elsewhere than has grown. */
    int64_t ignored_growth; /* A part of the rest. */
    int64_t native_growth;  /* Of the suspects, and outside the heap. */
    /* What a limit on growth is compared with: the gain of the suspects together or, if that is more, of any
     * one structure that is not ignored. It includes the native memory that they own. */
    int64_t gated_growth;
    char *gated_by; /* NULL for the suspects; else "Shop.Order, held by static Shop.Queue.Pending". */
    uint32_t *suspect_of_type_path; /* For each of the last summary's type paths, or GCD_NO_SUSPECT. */
    bool is_explained;              /* `dropped` has every candidate. */
    bool lacks_application;         /* No type fits the options' `applications`. */
    /* Sentences. */
    char *verdict;
    char *limits;       /* The thresholds that applied. */
    const char *caveat; /* What so few dumps cannot show, or NULL. */
} gcd_leaks;

/* Takes one summary or more, oldest first; the last must be GCD_SUMMARY_FULL. Options may be NULL.
 * On failure there is nothing to free. */
bool gcd_leaks_find(const gcd_summary *summaries, size_t count, const gcd_leaks_options *options,
                    gcd_leaks *leaks, ep_error *error);
void gcd_leaks_free(gcd_leaks *leaks);

/* For gcd_owner_of_type, to tell whose code a type is as the search does. It borrows from both arguments. */
gcd_application gcd_application_of(const gcd_summary *summary, const gcd_leaks_options *options);

#endif
