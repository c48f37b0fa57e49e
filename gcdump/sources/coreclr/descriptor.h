/* The JSON in which .NET 9 and later describe their own structures. */
#ifndef GCD_CORECLR_DESCRIPTOR_H
#define GCD_CORECLR_DESCRIPTOR_H

#include "gcdump/sources/coreclr/address_space.h"

/* All zero describes nothing. */
typedef struct gcd_descriptor {
    gcd_address_space *space;
    struct gcd_descriptor_part {
        struct json_t *json;
        uint64_t pointers;
        uint32_t pointer_count;
    } parts[4]; /* The main one, then its sub-descriptors. */
    size_t part_count;
} gcd_descriptor;

/* A descriptor that cannot be read is left out. False only when memory runs out. */
bool gcd_descriptor_read(gcd_address_space *space, uint64_t address, gcd_descriptor *descriptor);
void gcd_descriptor_free(gcd_descriptor *descriptor);

/* False, with the result unchanged, if the entry is missing. The field "!" is the size of the type. */
bool gcd_descriptor_offset(const gcd_descriptor *descriptor, const char *type, const char *field,
                           uint32_t *offset);
/* A global that is given through the pointer array comes back as that entry. */
bool gcd_descriptor_global(const gcd_descriptor *descriptor, const char *name, uint64_t *value);

#endif
