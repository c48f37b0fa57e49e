/* Stage 3: gathers the paths that grow together. A group is a collection's inner parts, what it contains,
 * and what that holds in turn. */
#ifndef GCD_GROUP_H
#define GCD_GROUP_H

#include "gcdump/analysis/leaks/grow.h"

#define GCD_NO_GROUP UINT32_MAX

typedef struct gcd_group {
    uint32_t top; /* Its highest path. */
    gcd_trend trend;
    double bytes, most_objects; /* Gained: in all, and by the path that gained most. */
    double retained;
} gcd_group;

/* A path's place in a group. */
typedef struct gcd_member {
    uint32_t group;
    bool multiplies;   /* Its count has the group's trend. */
    double size_below; /* In the last dump, with all the paths below it. */
    /* These cover the path and those below it in the same group. */
    double bytes_below, weak_bytes_below; /* Gained; the second, as the application's weak-table values. */
    double retained;
} gcd_member;

/* It borrows the results of the earlier stages, so that the later ones need only this. */
typedef struct gcd_groups {
    const gcd_matched *matched;
    const gcd_matched_path *paths;
    const gcd_growth *growth;
    gcd_member *members; /* By path. */
    gcd_group *items;
    uint32_t count;
} gcd_groups;

/* False when out of memory. Free the result either way. */
bool gcd_group_paths(const gcd_matched *matched, const gcd_growth *growth, gcd_groups *groups);
void gcd_groups_free(gcd_groups *groups);

/* The collection that a path's objects are in, or the path itself. */
uint32_t gcd_collection_of(const gcd_groups *groups, uint32_t path);
/* Whether there are more of a path's objects in step with all that they hold. */
bool gcd_keeps_pace(const gcd_groups *groups, uint32_t path);
/* The highest of the paths that grow in step with this one and lead to it. */
uint32_t gcd_highest_in_step(const gcd_groups *groups, uint32_t path);
/* Whether `path` is `top` or lies below it. */
bool gcd_is_within(const gcd_groups *groups, uint32_t path, uint32_t top);

static inline bool gcd_is_object(const gcd_groups *groups, uint32_t path)
{
    return groups->growth[path].role != GCD_ROLE_NONE;
}

#endif
