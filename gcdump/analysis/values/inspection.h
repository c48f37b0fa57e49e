/* One object in full: what it holds, and what refers to it. */
#ifndef GCD_INSPECTION_H
#define GCD_INSPECTION_H

#include "gcdump/heap/heap.h"

typedef enum gcd_relation {
    GCD_RELATION_FIELD, /* Without the object's contents, each of its references. */
    GCD_RELATION_ITEM,  /* Of an array or a collection. */
    GCD_RELATION_REFERRER,
    GCD_RELATIONS,
} gcd_relation;

/* Each text may be NULL, for not known. */
typedef struct gcd_related {
    char *name; /* "Point.X", "[3]" or "[\"key\"]"; of a referrer, its field. */
    char *type; /* For a root, its label. */
    char *value;
    gcd_node node; /* The object, or GCD_NO_NODE. */
    bool is_root;
} gcd_related;

typedef struct gcd_related_list {
    gcd_related *rows;
    size_t count, capacity;
    uint64_t total; /* With those past the limit. */
} gcd_related_list;

typedef struct gcd_inspection {
    char *value;       /* NULL if it is not known. */
    bool has_contents; /* They were read from the runtime's memory. */
    gcd_related_list related[GCD_RELATIONS];
} gcd_inspection;

/* Values come from the heap's runtime if it has kept one, and otherwise from its sample. `limit` bounds each
 * list but that of an object's declared fields. Free the result after a failure too. */
bool gcd_inspect(gcd_heap *heap, gcd_node node, size_t limit, gcd_inspection *inspection, ep_error *error);
void gcd_inspection_free(gcd_inspection *inspection);

#endif
