/* What each member of the application's code has to do with one finding. */
#ifndef GCD_SITES_TRAITS_H
#define GCD_SITES_TRAITS_H

#include "gcdump/analysis/sites/program.h"

enum {
    /* Of a type, and so of its members. */
    GCD_OWN = 0x1,
    GCD_HEADING = 0x2,
    GCD_MULTIPLIES = 0x4,
    GCD_ON_PATH = 0x8,
    GCD_INNERMOST = 0x10,  /* The collection that has the leaked objects. */
    GCD_CAPTURES = 0x8000, /* Its objects capture the ExecutionContexts that hold the leaked ones. */
    /* Of a member. The holder is the application's field that is nearest to the leak. */
    GCD_HOLDER = 0x20,      /* That field, or a getter that gives it. */
    GCD_SETTER = 0x40,      /* Of that field. */
    GCD_OUTER = 0x80,       /* A field of the application's that is further from the leak. */
    GCD_ACCESSOR = 0x100,   /* Of the event behind a field on the path. */
    GCD_IN_METHOD = 0x200,  /* The finding's method, or one that the compiler made for it. */
    GCD_HANDLER = 0x400,    /* That method, where its delegates multiply. */
    GCD_GIVES_PATH = 0x800, /* Its result is of a library's type on the path. */
    GCD_YIELDS = 0x1000,    /* A call of it gives something that multiplies. */
    GCD_IN_LIBRARY = 0x2000,
    GCD_REACHES =
        0x4000, /* In a few calls, a library's code that makes the leaked objects or adds on the path. */
};

typedef struct gcd_traits {
    gcd_site_evidence *evidence;
    const gcd_site_request *request;
    uint32_t **members; /* By unit, then member. NULL for a unit that is not the application's. */
    const gcd_site_holder *holder;
    bool
        is_plain; /* The holder is a collection or an event, which keeps what it is given and nothing else. */
    bool is_nested;   /* It is a collection of collections, and the inner ones grow. */
    bool is_captured; /* Some type has that trait, and then it does not matter who made the objects. */
    bool is_async;    /* Calls of the finding's method multiply. */

    ep_id_map types; /* To traits: the application's by their full names, a library's by its simple ones. */
    ep_id_map known; /* The same by the address of a name. */
    ep_id_map libraries, path_fields, outer_fields, reaching; /* Sets of keys. */
    uint64_t holder_owner, holder_field, method, innermost;   /* Keys. */
    bool has_delegates, failed;
} gcd_traits;

/* False when out of memory. Free the traits either way. */
bool gcd_find_traits(gcd_site_evidence *evidence, const gcd_site_request *request, gcd_traits *traits);
void gcd_traits_free(gcd_traits *traits);

/* Of a type's name in a digest. */
uint32_t gcd_traits_of_name(gcd_traits *traits, const char *name);
/* Of the application's types among a member's generic arguments. */
uint32_t gcd_traits_of_arguments(gcd_traits *traits, const gcd_member *member);

/* 0 for GCD_NO_MEMBER. */
static inline uint32_t gcd_traits_of(const gcd_traits *traits, const gcd_unit *unit, uint32_t member)
{
    return member == GCD_NO_MEMBER ? 0 : traits->members[unit - traits->evidence->units][member];
}

#endif
