/* The fields of a type's instances. See runtime.h for ownership and threads. */
#ifndef GCD_CORECLR_FIELDS_H
#define GCD_CORECLR_FIELDS_H

#include "gcdump/sources/coreclr/types.h"

typedef struct gcd_clr_field {
    const char *name;     /* As the programmer wrote it: "Total". */
    const char *raw_name; /* As compiled: "<Total>k__BackingField". */
    /* From the start of the instance's data: that is 8 bytes into an object, and the start of a struct. */
    uint32_t offset;
    gcd_clr_element kind; /* An enum has its underlying kind. */
    const gcd_clr_type *owner;
    uint32_t row; /* In the Field table of the owner's module. */
} gcd_clr_field;

/* Inherited ones too, by rising offset. A struct is one field; gcd_clr_field_type leads into it. */
const gcd_clr_field *gcd_clr_fields(gcd_clr *clr, const gcd_clr_type *type, size_t *count);
/* By either name; the most derived class's if there are several. */
const gcd_clr_field *gcd_clr_field_named(gcd_clr *clr, const gcd_clr_type *type, const char *name);
/* The declared type, or NULL if it is not loaded. For a generic struct this may be the form with
 * System.__Canon for its reference arguments, which has the same layout. */
const gcd_clr_type *gcd_clr_field_type(gcd_clr *clr, const gcd_clr_field *field);

/* One reference of an object, or of an array's element 0. */
typedef struct gcd_clr_slot {
    uint32_t offset; /* From the object's address. */
    /* Through structs: "North.Overflow". NULL in an array of references, and where it is not known. */
    const char *name;
    const gcd_clr_field *field; /* The innermost, or NULL. */
} gcd_clr_slot;

/* One for each reference of the type's runs, in their order. */
const gcd_clr_slot *gcd_clr_slots(gcd_clr *clr, const gcd_clr_type *type, size_t *count);

typedef struct gcd_clr_enum_member {
    const char *name;
    uint64_t value; /* Not sign-extended. */
} gcd_clr_enum_member;

/* In the order declared. */
const gcd_clr_enum_member *gcd_clr_enum_members(gcd_clr *clr, const gcd_clr_type *type, size_t *count);

/* The static and thread-static fields that hold objects. See runtime.h for ownership and threads. */

typedef struct gcd_clr_static {
    const gcd_clr_type *owner; /* If it is collectible, the static is no root. */
    const char *name;          /* As the programmer wrote it. */
    const char *raw_name;      /* As compiled, and as the runtime's events give it. */
    uint64_t slot;             /* Where the reference is. */
    uint64_t object;           /* Not 0. A struct's is its box. */
    gcd_clr_thread thread;     /* All zero unless it is a thread static. */
} gcd_clr_static;

/* Those of every loaded type, generic ones too, as they are in the address space now. The caller frees the
 * array. */
bool gcd_clr_statics(gcd_clr *clr, gcd_clr_static **statics, size_t *count, ep_error *error);

typedef enum gcd_static_kinds {
    GCD_PINNED_STATICS = 1, /* Their slots stay where they are, so a copy of the heap can be asked later. */
    GCD_MOVING_STATICS = 2, /* Of threads, and of collectible types. */
} gcd_static_kinds;

/* Appends some of them, and frees the array on failure. Finding the loaded types is most of the work, so for
 * the moving statics alone those will do that an earlier call found. */
bool gcd_clr_add_statics(gcd_clr *clr, gcd_static_kinds kinds, gcd_clr_static **statics, size_t *count,
                         ep_error *error);

/* From .NET 9 on, the object array that keeps a thread's statics alive. No handle holds it, so it is a root
 * of its own. 0 if there is none. */
uint64_t gcd_clr_thread_statics_root(gcd_clr *clr, const gcd_clr_thread *thread);

#endif
