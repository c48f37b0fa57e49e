#include "gcdump/analysis/runtimes/ownership.h"

#include <stdio.h>
#include <strings.h>

#include "gcdump/analysis/runtimes/table.h"

#define LONGEST_CLASS_NAME 512

static bool has_types(gcd_span product, const gcd_type *types, uint32_t type_count)
{
    for (uint32_t type = 0; type < type_count; type++)
        if (gcd_scope_within(gcd_module_name(types[type].module), product) ||
            gcd_scope_within(gcd_namespace_of(types[type].name), product))
            return true;
    return false;
}

/* The first assembly on the command line, as in "dotnet exec /app/Shop.dll". */
static gcd_span program_in(const char *command_line)
{
    for (gcd_span word; gcd_next_word(&command_line, &word);) {
        word.size -= word.size > 0 && word.start[word.size - 1] == '"';
        const char *end = word.start + word.size - 4, *start = end;
        if (word.size <= 4 || (strncasecmp(end, ".dll", 4) != 0 && strncasecmp(end, ".exe", 4) != 0))
            continue;
        while (start > word.start && !strchr("/\\\"", start[-1]))
            start--;
        return (gcd_span){start, (size_t)(end - start)};
    }
    return (gcd_span){0};
}

gcd_span gcd_find_product(const gcd_runtime *runtime, const char *process_name, const char *command_line,
                          const gcd_type *types, uint32_t type_count)
{
    const gcd_span programs[] = {program_in(command_line), gcd_module_name(process_name)};
    for (size_t i = 0; runtime->is_dotnet && i < 2; i++) {
        gcd_span product = gcd_product_of(programs[i], runtime->vendor_prefixes);
        /* A test runner or a silo is a host, and not the code under study. */
        bool is_host = product.size > 0 && gcd_scope_in(product, runtime->library_scopes) == product.size;
        if (!is_host && has_types(product, types, type_count))
            return product;
    }
    return (gcd_span){0};
}

static bool holds_a_text(const gcd_application *application, gcd_span scope)
{
    for (size_t i = 0; i < application->text_count; i++) {
        /* The user may give a module's file. */
        gcd_span text = gcd_module_name(application->texts[i]);
        for (size_t at = 0; at + text.size <= scope.size; at++)
            if (strncasecmp(scope.start + at, text.start, text.size) == 0)
                return true;
    }
    return false;
}

static gcd_owner owner_of_scope(const gcd_application *application, gcd_span scope)
{
    const gcd_runtime *runtime = application->runtime;
    if (application->text_count ? holds_a_text(application, scope)
                                : gcd_scope_within(scope, application->product))
        return GCD_BY_APPLICATION;
    size_t core = gcd_scope_in(scope, runtime->core_scopes);
    size_t library = gcd_scope_in(scope, runtime->library_scopes);
    if (core > library || (library == 0 && gcd_scope_in(scope, runtime->core_modules)))
        return GCD_BY_RUNTIME;
    if (library > 0 || application->text_count > 0)
        return GCD_BY_LIBRARY;
    bool is_known = application->product.size > 0 || (application->own_modules && *application->own_modules);
    return is_known && !gcd_scope_in(scope, application->own_modules) ? GCD_BY_UNKNOWN : GCD_BY_APPLICATION;
}

gcd_owner gcd_owner_of_member(const gcd_application *application, const char *name)
{
    gcd_span scope = {name, strcspn(name, "<[+/( ")};
    const char *first = memchr(name, '.', scope.size), *last = memrchr(name, '.', scope.size);
    /* Libraries keep to their namespaces; a program's top-level code has none. */
    bool has_namespace = first != last || (first && name[scope.size] && !strchr("( ", name[scope.size]));
    return has_namespace ? owner_of_scope(application, scope) : GCD_BY_APPLICATION;
}

gcd_owner gcd_owner_of_type(const gcd_application *application, const gcd_type *type, gcd_meaning meaning)
{
    gcd_span module = gcd_module_name(type->module), scope = gcd_namespace_of(type->name);
    if (holds_a_text(application, scope) || holds_a_text(application, module))
        return GCD_BY_APPLICATION;
    if (meaning.flags & GCD_MEANS_BUILT_IN)
        return GCD_BY_RUNTIME;
    gcd_owner by_scope = owner_of_scope(application, scope);
    /* dotnet-gcdump mixes up the modules of large objects. */
    if (module.size == 0 || by_scope == GCD_BY_RUNTIME)
        return by_scope;
    gcd_owner by_module = owner_of_scope(application, module);
    return by_module == GCD_BY_UNKNOWN ? by_scope : by_module;
}

gcd_span gcd_library_of(const gcd_runtime *runtime, const gcd_type *type)
{
    gcd_span name = gcd_module_name(type->module);
    if (name.size == 0)
        name = gcd_product_of(gcd_namespace_of(type->name), runtime->vendor_prefixes);
    return gcd_is_core_library(runtime, name) ? (gcd_span){0} : name;
}

char *gcd_module_of_class(const gcd_type *types, uint32_t type_count, const gcd_type *root)
{
    gcd_span scope = gcd_namespace_of(root->owner);
    char *module = root->module;
    for (uint32_t i = 0; scope.size > 0 && !*module && i < type_count; i++)
        if (strncmp(types[i].name, scope.start, scope.size + 1) == 0 && !gcd_is_array(types[i].name) &&
            gcd_namespace_of(types[i].name).size == scope.size)
            module = types[i].module;
    return module;
}

gcd_owner gcd_owner_of_method(const gcd_application *application, const gcd_type *types, uint32_t type_count,
                              const char *name)
{
    gcd_owner owner = gcd_owner_of_member(application, name);
    if (owner != GCD_BY_UNKNOWN)
        return owner;
    char class_name[LONGEST_CLASS_NAME];
    (void)snprintf(class_name, sizeof class_name, "%.*s", (int)gcd_namespace_of(name).size, name);
    gcd_type class = {.name = class_name, .owner = class_name, .module = (char *)""};
    class.module = gcd_module_of_class(types, type_count, &class);
    return *class.module ? gcd_owner_of_type(application, &class, (gcd_meaning){0}) : owner;
}
