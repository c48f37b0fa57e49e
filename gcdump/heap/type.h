/* What is known of a type. A made-up node has a type too, which says what kind of root it groups. */
#ifndef GCD_TYPE_H
#define GCD_TYPE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum gcd_type_kind {
    GCD_TYPE_OBJECT,    /* Only these count as objects. */
    GCD_TYPE_MADE_UP,   /* "[.NET Roots]", "[static vars]", "[static var T.f]" and the like. */
    GCD_TYPE_UNDEFINED, /* Referred to but never described. */
} gcd_type_kind;

/* Files hold these values. A source sets only what its producer said; analysis fills the gaps from names. */
enum {
    GCD_TRAIT_ARRAY = 0x1,
    GCD_TRAIT_STRING = 0x2,
    GCD_TRAIT_DELEGATE = 0x4,
    GCD_TRAIT_FINALIZABLE = 0x8,
    GCD_TRAIT_SHAPE_STATED = 0x10, /* Of the four above, those that are not set do not apply. */
    GCD_TRAIT_COLLECTIBLE = 0x20,  /* Its assembly can be unloaded. */

    GCD_TRAIT_COLLECTION = 0x100,
    GCD_TRAIT_PLAIN_DATA = 0x200,
    GCD_TRAIT_BUILT_IN = 0x400,     /* It belongs to the language or its standard library. */
    GCD_TRAIT_BOOKKEEPING = 0x800,  /* The collector's or the runtime's own. */
    GCD_TRAIT_ROLE_STATED = 0x1000, /* The same for these four: with none, it is the application's. */

    GCD_TRAIT_UNCERTAIN = 0x10000, /* Of a root: a word that only looks like a reference. */
};

/* Each text is valid UTF-8, otherwise untrusted. Size bands are merged. Two types may have one name, and
 * then differ in their module, their token or their root. */
typedef struct gcd_type {
    char *name;   /* The best known: "Shop.Counter+Child", "[static var Shop.Archive.Items]". */
    char *module; /* A path, or "". */
    gcd_type_kind kind;
    uint32_t traits;
    char *stock_name; /* As dotnet-gcdump gives it, or NULL if that is `name`. */
    uint32_t token;   /* Its definition's row in the module, the same in every run; or 0. */
    uint64_t id;      /* The runtime's, for the life of the process; 0 if it has none or several. */

    /* Of a made-up type. */
    uint32_t root; /* A gcd_root_kind. */
    char *owner;   /* A static's class, or a stack root's method or thread; NULL if not known. */
    char *field;   /* The name of a static or of another named root; otherwise NULL. */
} gcd_type;

/* Dumps with and without qualified names have this one in common. */
static inline const char *gcd_stock_name(const gcd_type *type)
{
    return type->stock_name ? type->stock_name : type->name;
}

/* The copy owns its texts. False when out of memory, with nothing to free. A NULL module becomes "". */
bool gcd_type_copy(gcd_type *copy, const gcd_type *type);
void gcd_type_free(gcd_type *type);
/* Takes a copy of a better name, and keeps the old one as the stock name. False when out of memory. */
bool gcd_type_rename(gcd_type *type, const char *name);

#endif
