/* What the steps of a search for leaks share. Paths are aligned; piles.c gathers those that grow together and
 * joins.c makes one pile of each leak; judge.c rules on it; and describe.c and wording.c make the finding. */
#ifndef GCD_LEAK_SEARCH_H
#define GCD_LEAK_SEARCH_H

#include "gcdump/analysis/compare/alignment.h"
#include "gcdump/analysis/leaks/leaks.h"
#include "gcdump/base/units.h"

#define GCD_IN_STEP 2.0     /* Two gains within this factor may be of the same objects, or of pairs. */
#define GCD_EACH 4.0        /* Objects of one kind that another brings with it, at most. */
#define GCD_LEAST_SHARE 0.1 /* Of a pile: what has less does not explain it. */
#define GCD_KEPT 0.6        /* Of one dump's objects, at the same address in the next: they stay. */
#define GCD_MOST_TYPES 1024

/* How much it tells that objects of a type accumulate, from least to most. */
typedef enum gcd_role {
    GCD_ROLE_NONE,      /* Not objects. */
    GCD_ROLE_CONTAINER, /* Collections, their parts, and delegates. */
    GCD_ROLE_DATA,
    GCD_ROLE_GLUE, /* Other code's closures, and async methods that have finished. */
    GCD_ROLE_RUNTIME,
    GCD_ROLE_LIBRARY,
    GCD_ROLE_CLOSURE, /* From here on, the application's. */
    GCD_ROLE_LINK,    /* Objects that link to one another, as a list's nodes do. */
    GCD_ROLE_APPLICATION,
    GCD_ROLE_WAITING, /* An async method, unless an object that accumulates owns it. */
} gcd_role;

/* An aligned path. Place 0 is the root, and also stands for none. */
typedef struct gcd_place {
    uint32_t parent, depth;
    uint32_t type_number;
    const gcd_type *type; /* NULL if it stands for no node, or the last dump lacks it. */
    uint32_t origin;      /* The last dump's type path, or 0. */
    gcd_meaning meaning;
    char *method;    /* Owned: the name of an async method, or NULL. */
    gcd_owner owner; /* For an async method, that of the method. */
    gcd_role role;
    gcd_root_kind root;
    gcd_singleton singleton;
    bool is_chain, is_weak_value;
    bool is_awaited; /* It holds an async method. */
    bool waits;      /* An async method, held by what it awaits. */
    const gcd_figures *series;
    const gcd_state_counts *state;

    /* Set anew each time that piles are gathered. */
    gcd_figures top;       /* Where its gain ends: in the last dump, or at its peak. */
    double objects, bytes; /* Gained. The bytes include native ones. */
    bool is_overdue; /* It waits for a finalizer thread that does not run. All of it counts as gained. */
    bool fills; /* A collection's array that did not grow, but has ever more items. They count as its gain. */
    bool multiplies;
    bool follows;       /* It multiplies because its parent does. */
    double bytes_below; /* Gained, with the places that follow it. */
    uint32_t turns;     /* Callbacks and weak tables on the way from the first place that it follows. */
    uint32_t pile, next_member;
} gcd_place;

/* What comes with a pile's objects, and costs far more than they do. */
typedef enum gcd_burden {
    GCD_NO_BURDEN,
    GCD_POOL_THREADS,
    GCD_THREADS,
    GCD_ASSEMBLIES,
    GCD_LOAD_CONTEXTS,
} gcd_burden;

/* From the root down: a holder, the keeper, the collection that is its field, and the entries in that. */
typedef struct gcd_way {
    uint32_t holder; /* Where to look first: the application's nearest object, a singleton, or a root. */
    uint32_t keeper; /* The nearest object that is not the runtime's core, or a root. It may be the holder. */
    uint32_t collection, entry;
    uint32_t end;
} gcd_way;

/* Pile 0 is none. */
typedef struct gcd_pile {
    gcd_way way;     /* It ends at what accumulates. */
    uint32_t named;  /* The same place, but for load contexts, whose way leads to what pins them. */
    uint32_t leader; /* Itself, or the pile that it was joined to. A leader's figures cover those too. */
    uint32_t first_member;
    double bytes, most_objects;   /* Gained: in all, and by the place that gained most. */
    uint64_t constructs;          /* A bit for each gcd_construct that multiplies with the rest. */
    unsigned flags;               /* Likewise, of gcd_meaning. */
    bool has_weak_values, is_cut; /* The second: it is a list in stretches, which dominate one another. */
    gcd_burden burden;
    uint32_t suspect; /* Its number among them, from 1; or 0. */
} gcd_pile;

typedef enum gcd_outcome {
    GCD_IS_SUSPECT,
    GCD_IN_A_POOL,
    GCD_IN_A_FIXED_ARRAY,
    GCD_HAS_A_LIMIT,
    GCD_PER_THREAD,
    GCD_IN_A_CALL,
    GCD_TOO_SMALL,
    GCD_TOO_FEW,
    GCD_UNEVEN,
    GCD_FOLLOWS_THE_LOAD,
    GCD_MADE_BY_THE_DUMP,
    GCD_ONLY_MOVED,
    GCD_IGNORED,
} gcd_outcome;

static inline bool gcd_is_bounded(gcd_outcome outcome)
{
    return outcome >= GCD_IN_A_POOL && outcome <= GCD_IN_A_CALL;
}

typedef struct gcd_curve {
    bool never_falls;
    bool keeps_growing; /* It mostly rises, and still does at the end. */
    bool always_rises;  /* Nearly every interval adds a fair part of the gain. */
    bool is_steady;     /* Three dumps or more, and much the same rate throughout. */
    bool slows;         /* Towards the end, as a cache does that is nearly full. */
    bool may_double;    /* It rose twice and never fell, and an array would not yet have had to again. */
} gcd_curve;

typedef struct gcd_ruling {
    uint32_t pile;
    gcd_outcome outcome;
    gcd_confidence confidence;
    gcd_curve curve;
    double least;    /* The limit that it fell short of, in bytes or objects. */
    double fullness; /* As a suspect's. */
    double weight;   /* To rank by. */
    uint32_t spent;  /* A place on its way, or in step with it, whose objects are disposed or finished. */
    bool follows_load;
    bool stays;        /* The objects of one dump are seen again in the next. */
    bool has_moved;    /* Their type's total stayed level. */
    bool may_be_cache; /* A library's, which the dumps cannot tell from a leak. */
    bool may_be_fixed; /* In an array that did not grow, but that looks as if it has before. */
    bool may_own_native;
} gcd_ruling;

typedef struct gcd_search {
    const gcd_leaks_options *options;
    const gcd_summary *summaries, *last;
    size_t dump_count;
    int64_t heap_growth;
    bool has_native; /* Two dumps or more tell who owns native memory. */
    gcd_application application;
    gcd_alignment aligned;
    gcd_place *places;
    gcd_state_counts *states; /* By place. Most stay untouched. */
    gcd_pile *piles;
    gcd_ruling *rulings; /* On the leaders, weightiest first. */
    uint32_t place_count, pile_count, ruling_count, ignored_count;
    gcd_figures *series; /* By dump: what gcd_pile_series last gave. */
} gcd_search;

/* False when out of memory. */
bool gcd_describe_places(gcd_search *s);
/* A place's gain is from the first dump to the last, or `by_peak` its largest rise between any two. With one
 * dump it is all that is there. */
void gcd_gather_piles(gcd_search *s, bool by_peak);
/* Also lists each leader's members. False when out of memory. */
bool gcd_join_piles(gcd_search *s);
/* The heading's comes first, and then those nearest to the root. */
gcd_type_list gcd_multiplying_types(const gcd_search *s, const gcd_pile *pile,
                                    const gcd_type *room[GCD_MOST_TYPES]);

void gcd_add_state_counts(gcd_state_counts *sum, const gcd_state_counts *more);
gcd_way gcd_way_to(const gcd_search *s, uint32_t end);
uint64_t gcd_identity_of(const gcd_search *s, const gcd_way *way, uint32_t named);
/* The class of a holder or a keeper, whose texts are borrowed. A static's has no name if it is not known. */
gcd_type gcd_class_of(const gcd_search *s, uint32_t place);
/* Whether that class is the application's. */
bool gcd_is_own_holder(const gcd_search *s, uint32_t place);
/* Whether `place` is `top` or lies below it. */
bool gcd_is_within(const gcd_search *s, uint32_t place, uint32_t top);
/* Whether no object but the runtime's own arrays stands between the root and the entries. */
bool gcd_hangs_from(const gcd_search *s, const gcd_way *way, gcd_root_kind root);
/* Whether only a stack holds them, through something that has not been there all along. */
bool gcd_is_in_a_call(const gcd_search *s, const gcd_way *way);
/* Whether the place's objects are timers, registrations, waits or the handlers in a list. */
bool gcd_is_subscription(const gcd_search *s, uint32_t place);
/* Whether a link reaches most of what its target has gained. */
bool gcd_reaches_the_gain(const gcd_search *s, const gcd_link *link);
/* The dumps between which bytes and native memory together rose most. */
int64_t gcd_largest_rise(const gcd_figures *series, size_t count, size_t *from, size_t *to);

/* In milliseconds; 0 if it is not known. */
static inline double gcd_time_between(const gcd_search *s, size_t from, size_t to)
{
    uint64_t start = s->summaries[from].time_unix_ms;
    return start ? (double)ep_minus(s->summaries[to].time_unix_ms, start) : 0;
}

static inline bool gcd_is_object(const gcd_search *s, uint32_t place)
{
    return s->places[place].role != GCD_ROLE_NONE;
}

static inline bool gcd_is_own(const gcd_place *place)
{
    return place->role >= GCD_ROLE_CLOSURE;
}

/* An async method is its author's, though the runtime has its state. */
static inline bool gcd_can_keep(const gcd_place *place)
{
    return place->role > GCD_ROLE_RUNTIME || !gcd_is_core(place->meaning);
}

static inline bool gcd_is_finished(const gcd_place *place)
{
    return 2 * (place->state->completed + place->state->cancelled) > place->top.count;
}

static inline bool gcd_grows_with(const gcd_search *s, const gcd_pile *pile, uint32_t place)
{
    return s->places[place].origin && s->places[place].multiplies &&
           s->places[place].objects * GCD_EACH >= s->places[pile->way.end].objects;
}

static inline bool gcd_includes(const gcd_pile *pile, gcd_construct construct)
{
    return pile->constructs >> construct & 1;
}

/* One figure for each dump: the objects that the pile is named after, and the bytes of all of it. What it
 * retains is those that are in use, and its native ones. */
const gcd_figures *gcd_pile_series(const gcd_search *s, const gcd_pile *pile);
/* Of that series, if it has two dumps or more. */
gcd_curve gcd_curve_of(const gcd_search *s, gcd_order figure);
/* Gathers, joins and rules on the piles. False when out of memory. */
bool gcd_judge(gcd_search *s, bool by_peak);
/* Growth of so many bytes is never minor. */
double gcd_large_growth(const gcd_search *s);

typedef struct gcd_finding {
    const gcd_search *s;
    const gcd_ruling *ruling;
    const gcd_pile *pile;
    const gcd_place *places, *heading, *entry;
    gcd_suspect *suspect;
    /* Freeing a leak takes mending every holder. The first way is the one to show, and `entry` is on it. */
    gcd_way way[1 + GCD_SUSPECT_OTHER_PATHS];
    const gcd_link *links[1 + GCD_SUSPECT_OTHER_PATHS]; /* From a way's end into the leak, or NULL. */
    size_t way_count;
} gcd_finding;

/* These fail only for want of memory. Free the suspect either way. */
bool gcd_describe(const gcd_search *s, const gcd_ruling *ruling, gcd_suspect *suspect);
bool gcd_word_finding(const gcd_finding *f);
bool gcd_find_code(const gcd_search *s, const gcd_ruling *ruling, gcd_suspect *suspect);
void gcd_suspect_free(gcd_suspect *suspect);

/* These give text for the caller to free, or NULL when out of memory. */
char *gcd_word_reason(const gcd_search *s, const gcd_ruling *ruling, const gcd_suspect *suspect);
char *gcd_word_limits(const gcd_search *s);
char *gcd_word_verdict(const gcd_search *s, const gcd_leaks *leaks);

#endif
