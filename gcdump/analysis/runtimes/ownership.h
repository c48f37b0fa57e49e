/* Whose code a type is. The module decides where there is one, and the namespace otherwise. */
#ifndef GCD_OWNERSHIP_H
#define GCD_OWNERSHIP_H

#include "gcdump/analysis/runtimes/meaning.h"
#include "gcdump/analysis/runtimes/names.h"

/* From least to most likely to be the user's. */
typedef enum gcd_owner {
    GCD_BY_RUNTIME,
    GCD_BY_LIBRARY,
    GCD_BY_UNKNOWN, /* Another project of the user's, or a library that we do not know. */
    GCD_BY_APPLICATION,
} gcd_owner;

/* It borrows all its text. */
typedef struct gcd_application {
    const gcd_runtime *runtime;
    /* The application is the modules and namespaces that hold one of these, in any case. */
    const char *const *texts;
    size_t text_count;
    /* With no texts, those that share this start with the program: "Shop" for Shop.Api.dll. If it is empty,
     * all that no known library claims. */
    gcd_span product;
    const char *own_modules; /* And those that the dump says are its own, parted by spaces; or NULL. */
} gcd_application;

/* The product of the program that the process runs, or nothing if no type of the heap bears that out. */
gcd_span gcd_find_product(const gcd_runtime *runtime, const char *process_name, const char *command_line,
                          const gcd_type *types, uint32_t type_count);

gcd_owner gcd_owner_of_type(const gcd_application *application, const gcd_type *type, gcd_meaning meaning);
/* For a name such as "Shop.Warehouse.Reserve", whose module is not known. */
gcd_owner gcd_owner_of_member(const gcd_application *application, const char *name);
/* The same, with the module of those types that share its class's namespace. */
gcd_owner gcd_owner_of_method(const gcd_application *application, const gcd_type *types, uint32_t type_count,
                              const char *name);
/* The module of a static's class, or "". Where the dump does not say, the heap's other types may. */
char *gcd_module_of_class(const gcd_type *types, uint32_t type_count, const gcd_type *root);
/* What to call the library that a type is from. Empty for the runtime's core. */
gcd_span gcd_library_of(const gcd_runtime *runtime, const gcd_type *type);

#endif
