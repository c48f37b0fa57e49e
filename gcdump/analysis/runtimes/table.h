/* The form of a runtime's table. */
#ifndef GCD_RUNTIME_TABLE_H
#define GCD_RUNTIME_TABLE_H

#include "gcdump/analysis/runtimes/meaning.h"
#include "gcdump/analysis/runtimes/names.h"

/* A row fits the types in `scope` whose simple names are among `names`. Every row that fits adds its flags;
 * the first to give a shape, or a construct, decides that. An array takes only the flags that its elements'
 * rows give for load and pools. */
typedef struct gcd_type_row {
    const char *scope; /* A namespace, with those inside it. */
    const char *names; /* As for gcd_span_in. NULL is all. */
    gcd_meaning meaning;
} gcd_type_row;

/* For the few types that their arguments or elements single out. */
typedef struct gcd_whole_name {
    const char *name;
    gcd_construct construct;
} gcd_whole_name;

struct gcd_runtime {
    bool is_dotnet;
    const gcd_type_row *rows;
    size_t row_count;
    const gcd_whole_name *whole_names;
    size_t whole_name_count;
    /* Each of these is a list parted by spaces. */
    const char *marks;           /* The scopes that the core modules define. */
    const char *generated;       /* Simple names that the compiler makes. */
    const char *core_scopes;     /* Of the runtime itself. */
    const char *library_scopes;  /* Of well-known libraries. */
    const char *core_modules;    /* Which stand for the first of the core scopes. */
    const char *core_libraries;  /* Modules too basic to be worth naming. */
    const char *vendor_prefixes; /* First parts of a scope that do not tell one product from another. */
};

static inline bool gcd_is_core_library(const gcd_runtime *runtime, gcd_span name)
{
    return gcd_scope_in(name, runtime->core_libraries) > gcd_scope_in(name, runtime->library_scopes);
}

extern const gcd_runtime gcd_dotnet_runtime, gcd_other_runtime;

#endif
