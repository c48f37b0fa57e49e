/* What the runtime's method tables say of its types. See runtime.h for ownership and threads. */
#ifndef GCD_CORECLR_TYPES_H
#define GCD_CORECLR_TYPES_H

#include "gcdump/sources/coreclr/runtime.h"

/* ECMA-335's element types. */
typedef enum gcd_clr_element {
    GCD_CLR_BOOLEAN = 0x02,
    GCD_CLR_CHAR = 0x03,
    GCD_CLR_I1 = 0x04,
    GCD_CLR_U1 = 0x05,
    GCD_CLR_I2 = 0x06,
    GCD_CLR_U2 = 0x07,
    GCD_CLR_I4 = 0x08,
    GCD_CLR_U4 = 0x09,
    GCD_CLR_I8 = 0x0A,
    GCD_CLR_U8 = 0x0B,
    GCD_CLR_R4 = 0x0C,
    GCD_CLR_R8 = 0x0D,
    GCD_CLR_POINTER = 0x0F,
    GCD_CLR_STRUCT = 0x11,
    GCD_CLR_REFERENCE = 0x12,
    GCD_CLR_NATIVE_INT = 0x18,
    GCD_CLR_NATIVE_UINT = 0x19,
    GCD_CLR_FUNCTION_POINTER = 0x1B,
} gcd_clr_element;

/* Offsets count from the object's address, where its method table is. */
typedef struct gcd_clr_run {
    uint32_t offset, count; /* Consecutive references. */
} gcd_clr_run;

typedef struct gcd_clr_module {
    uint64_t address;
    uint64_t loader_allocator; /* The native one. */
    const char *path;          /* As the runtime's events give it: a simple name if there is no file. */
} gcd_clr_module;

typedef struct gcd_clr_type {
    uint64_t method_table;
    uint32_t index; /* Counts up from 0 in the order first read, for the caller's own arrays. */
    uint32_t row;   /* In its module's TypeDef table; 0 for an array. */
    /* An object's size is base_size plus component_size times the 32 bits at offset 8. */
    uint32_t base_size, component_size;
    /* In an array these are the runs of element 0, and repeat every component_size bytes. */
    const gcd_clr_run *runs;
    uint32_t run_count;
    uint32_t rank;        /* 0 unless it is an array, whose data starts at base_size - 8. */
    uint64_t element;     /* An array's element type: a method table, unless it is a pointer. */
    uint64_t parent;      /* A method table, or 0. */
    gcd_clr_element kind; /* As a field or an element: an enum has its underlying kind. */
    bool is_free, is_string, is_value_type, is_enum, is_interface, is_delegate, is_finalizable,
        is_collectible;
    bool is_continuation; /* The saved state of a method that the runtime's own async has suspended. */
    const gcd_clr_module *module;        /* That defines it, or an array's element. Never NULL. */
    const gcd_clr_module *loader_module; /* Whose allocator keeps it alive. Never NULL. */
} gcd_clr_type;

/* NULL unless a valid method table is there, so this also tests a word that may be one. */
const gcd_clr_type *gcd_clr_type_at(gcd_clr *clr, uint64_t method_table);
/* Reads the object's first word through the cache. */
const gcd_clr_type *gcd_clr_type_of_object(gcd_clr *clr, uint64_t address);

/* As a gcd_type has them. */
uint32_t gcd_clr_traits(const gcd_clr_type *type);

/* "Shop.Counter+Child", "System.Collections.Generic.List<Shop.Item>". NULL without the metadata. */
const char *gcd_clr_type_name(gcd_clr *clr, const gcd_clr_type *type);
/* As the runtime's events give it, before dotnet-gcdump respells it: "Child",
 * "System.Collections.Generic.List`1[Shop.Item]". NULL without the metadata. */
const char *gcd_clr_type_event_name(gcd_clr *clr, const gcd_clr_type *type);
/* A generic type's argument, or NULL past the last and for a pointer. */
const gcd_clr_type *gcd_clr_type_argument(gcd_clr *clr, const gcd_clr_type *type, uint32_t index);
/* A loaded type of the core library that is not generic, such as "System.Reflection.LoaderAllocator". */
const gcd_clr_type *gcd_clr_core_type(gcd_clr *clr, const char *name);

#endif
