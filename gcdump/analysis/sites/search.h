/* The search for one finding's lines, in three steps: what each member of the application has to do with the
 * finding, what that says of each statement, and which statements the samples speak for. */
#ifndef GCD_SITES_SEARCH_H
#define GCD_SITES_SEARCH_H

#include "gcdump/analysis/sites/program.h"

/* traits.c */

enum {
    /* Of a type, and so of its members. */
    GCD_OWN = 0x1,
    GCD_HEADING = 0x2,
    GCD_MULTIPLIES = 0x4,
    GCD_ON_PATH = 0x8,
    GCD_INNERMOST = 0x10, /* The collection that has the leaked objects. */
    GCD_CAPTURES = 0x20,  /* Its objects capture the ExecutionContexts that hold the leaked ones. */
    /* Of a member. The holder is the application's field that is nearest to the leak. */
    GCD_HOLDER = 0x40,          /* That field, or a getter that gives it. */
    GCD_SETTER = 0x80,          /* Of that field. */
    GCD_OUTER = 0x100,          /* A field of the application's that is further from the leak. */
    GCD_ACCESSOR = 0x200,       /* Of the event behind a field on the path. */
    GCD_IN_METHOD = 0x400,      /* The finding's method, or one that the compiler made for it. */
    GCD_HANDLER = 0x800,        /* That method, where its delegates multiply. */
    GCD_YIELDS = 0x1000,        /* A call of it gives something that multiplies. */
    GCD_GIVES_PATH = 0x2000,    /* Its result is of a library's type on the path. */
    GCD_GIVES_LIBRARY = 0x4000, /* Its result is in the namespace of a library on the path. */
    GCD_IN_LIBRARY = 0x8000,
    GCD_IN_KEEPER = 0x10000,
    GCD_NAMES_PRODUCT = 0x20000, /* A library's method, whose name starts that of a type that multiplies. */
    GCD_REACHES = 0x40000,       /* In a few calls, it makes the leaked objects or adds on the path. */
};

typedef struct gcd_traits {
    gcd_site_evidence *evidence;
    const gcd_site_request *request;
    uint32_t **members; /* By unit, then member. NULL for a unit that is not the application's. */
    const gcd_site_holder *holder;
    bool is_plain;    /* The holder is a collection or an event, which keeps only what it is given. */
    bool is_nested;   /* It is a collection of collections, and the inner ones grow. */
    bool is_captured; /* Some type has that trait, and then it does not matter who made the objects. */
    bool is_async;    /* Calls of the finding's method multiply. */

    ep_id_map types; /* To traits: the application's by their full names, a library's by its simple ones. */
    ep_id_map known; /* The same by the address of a name. */
    ep_id_map libraries, path_fields, outer_fields, reaching, products; /* Sets of keys. */
    uint64_t holder_owner, holder_field, method, innermost;             /* Keys. */
    /* The keeper is the class nearest to the leak that is neither part of it nor a collection. */
    uint64_t keeper;                                 /* Its outer key. */
    bool has_strings, has_assemblies, has_delegates; /* They multiply. */
    bool failed;
} gcd_traits;

/* False when out of memory. Free the traits either way. */
bool gcd_find_traits(gcd_site_evidence *evidence, const gcd_site_request *request, gcd_traits *traits);
void gcd_traits_free(gcd_traits *traits);

/* Of a type's name in a digest. */
uint32_t gcd_traits_of_name(gcd_traits *traits, const char *name);
/* Of a member's generic arguments. */
uint32_t gcd_traits_of_arguments(gcd_traits *traits, const gcd_member *member);

/* Of the keeper, or of the method that makes the finding's handler. */
static inline bool gcd_is_keepers(const gcd_traits *traits, const gcd_frame_keys *frame)
{
    return frame->outer_type == traits->keeper ||
           (frame->method.written == traits->method && !frame->is_lambda);
}

/* 0 for GCD_NO_MEMBER. */
static inline uint32_t gcd_traits_of(const gcd_traits *traits, const gcd_unit *unit, uint32_t member)
{
    return member == GCD_NO_MEMBER ? 0 : traits->members[unit - traits->evidence->units][member];
}

/* clues.c */

typedef struct gcd_clue {
    gcd_statement statement;
    gcd_statement maker; /* Of the new object that it works on, if that multiplies. */
    uint32_t signs;
    int score;
} gcd_clue;

/* What the code says of one finding. */
typedef struct gcd_clues {
    gcd_clue *items; /* Best first. */
    size_t count, capacity;
    ep_id_map by_statement;
    bool is_decisive; /* The first is the only place that can have added to the holder. */

    gcd_statement removals[GCD_MAX_SITES];
    size_t removal_count;    /* It may be larger than the array. */
    bool shows_all_removals; /* Only the application can reach the holder, and all its uses are understood. */
} gcd_clues;

/* False when out of memory. Free the clues either way. */
bool gcd_read_clues(gcd_traits *traits, gcd_clues *clues);
void gcd_clues_free(gcd_clues *clues);
/* 0 if nothing speaks for it. */
int gcd_score_of(const gcd_clues *clues, gcd_statement statement);
bool gcd_adds_to_holder(const gcd_clues *clues, gcd_statement statement);
/* Of the object that it works on, if that is new and multiplies. Otherwise its routine is NULL. */
gcd_statement gcd_maker_for(const gcd_clues *clues, gcd_statement statement);
/* Whether the code shows it to add, subscribe or start what the finding holds. */
bool gcd_is_seen_to_keep(const gcd_clues *clues, gcd_statement statement);
/* Whether a later statement of its method, or a caller, may be the one that keeps what it made. */
bool gcd_may_be_handed_on(const gcd_clues *clues, gcd_statement statement);

/* votes.c */

/* A site that samples speak for. */
typedef struct gcd_vote {
    gcd_statement statement; /* Its routine is NULL where there is only a frame's name. */
    const char *method;      /* That name. */
    gcd_statement caller;    /* Of that statement's method, if all the samples agree on it. */
    gcd_statement origin;    /* Likelier to be the line to change, though the samples are not of it. */
    uint64_t samples;
    uint64_t
        proofs; /* Samples of which the statement is known to have kept the object, and not only made it. */
    double share;
    int score;                   /* By the code, for a tie. */
    const gcd_survivor *example; /* One of these two. */
    const gcd_allocation_stack *total;
    bool is_own, has_several_callers;
} gcd_vote;

typedef struct gcd_votes {
    gcd_vote *items; /* The application's first, and then by share. */
    size_t count, capacity;
    ep_id_map by_key;
    uint64_t samples;
} gcd_votes;

/* Each of these is false when out of memory. */
bool gcd_count_survivors(const gcd_traits *traits, const gcd_clues *clues, gcd_votes *votes);
/* For a dump that has only the totals of all allocations. */
bool gcd_count_totals(const gcd_traits *traits, gcd_votes *votes);
void gcd_votes_free(gcd_votes *votes);

#endif
