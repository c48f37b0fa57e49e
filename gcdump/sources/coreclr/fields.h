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

#endif
