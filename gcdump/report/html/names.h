/* The names that a page shows. Each stands once, and the rest of the data refers to it by number. */
#ifndef GCD_HTML_NAMES_H
#define GCD_HTML_NAMES_H

#include "gcdump/analysis/paths/path.h"
#include "gcdump/heap/types.h"

/* Texts are remembered by address, so they must last as long as the pool. Running out of memory sticks. */
typedef struct gcd_name_pool {
    size_t width; /* Longer names are shortened. */
    size_t shortened_count;
    gcd_type_table texts;
    ep_id_map by_address;
    bool failed;
} gcd_name_pool;

/* NULL is the empty name. */
uint32_t gcd_pool_name(gcd_name_pool *pool, const char *text);
/* These two spell their text as paths do in a terminal. `field` may be NULL. */
uint32_t gcd_pool_root(gcd_name_pool *pool, const gcd_type *root);
uint32_t gcd_pool_field(gcd_name_pool *pool, const char *field);
void gcd_pool_free(gcd_name_pool *pool);

#endif
