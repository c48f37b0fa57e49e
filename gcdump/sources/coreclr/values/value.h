/* A place in a runtime's memory, and the ways from it to its fields and elements. Each call takes an
 * unreadable value and gives another, or 0, so a chain of them needs one check at its end. */
#ifndef GCD_CORECLR_VALUE_H
#define GCD_CORECLR_VALUE_H

#include "gcdump/sources/coreclr/fields.h"

#define GCD_CLR_STRING_DATA 12 /* The offset of a string's UTF-16. */

/* All zero is unreadable. */
typedef struct gcd_clr_value {
    /* A reference has been followed: these are the object's address and actual type, and both are 0 for null.
     * Otherwise they are where the data starts and its declared type, which is NULL if that is not loaded. */
    uint64_t address;
    const gcd_clr_type *type;
    gcd_clr_element kind;
} gcd_clr_value;

static inline bool gcd_clr_is_object(gcd_clr_value value)
{
    return value.kind == GCD_CLR_REFERENCE && value.type;
}

gcd_clr_value gcd_clr_object(gcd_clr *clr, uint64_t address);
/* What a box holds; any other value as it is. */
gcd_clr_value gcd_clr_unbox(gcd_clr_value value);
/* The field after `field` in the source, a base class's first; NULL starts and ends the list. */
const gcd_clr_field *gcd_clr_next_field(gcd_clr *clr, const gcd_clr_type *type, const gcd_clr_field *field);
gcd_clr_value gcd_clr_field_of(gcd_clr *clr, gcd_clr_value owner, const gcd_clr_field *field);
gcd_clr_value gcd_clr_member(gcd_clr *clr, gcd_clr_value owner, const char *name);

/* Of an array, over all its dimensions, or of a string. */
uint32_t gcd_clr_length(gcd_clr *clr, gcd_clr_value object);

/* The bytes of a primitive; 0 for anything else. */
unsigned gcd_clr_primitive_size(gcd_clr_element kind);
/* A primitive's bits, with the sign extended if it has one. */
int64_t gcd_clr_integer(gcd_clr *clr, gcd_clr_value value);
int64_t gcd_clr_integer_member(gcd_clr *clr, gcd_clr_value owner, const char *name);

/* Whether the name of the type starts with the text. */
bool gcd_clr_name_starts(gcd_clr *clr, const gcd_clr_type *type, const char *start);

/* The items of arrays and of the framework's common collections, in the order that a foreach gives. */

/* A listing gives up after this many items, empty slots and links. */
#define GCD_CLR_MOST_STEPS (1U << 22)

typedef struct gcd_clr_item {
    uint64_t index;
    gcd_clr_value key, value; /* Only a dictionary has keys. */
} gcd_clr_item;

typedef struct gcd_clr_items {
    /* Set by the caller. */
    gcd_clr_item *items;
    size_t capacity;
    bool spread; /* Take items from all over a collection that has indexes, and not its first. */

    size_t listed;
    uint64_t count; /* Of the whole collection. */
    bool has_keys;
} gcd_clr_items;

/* False if the value is no collection that we know, or lacks the fields that we know it by. */
bool gcd_clr_list_items(gcd_clr *clr, gcd_clr_value collection, gcd_clr_items *items);

#endif
