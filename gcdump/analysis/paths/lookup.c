#include "gcdump/analysis/paths/lookup.h"

#include <inttypes.h>
#include <stdlib.h>

#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/base/shorten.h"
#include "gcdump/base/typing.h"
#include "gcdump/base/units.h"
#include "gcdump/heap/large_array.h"

#define SUGGESTIONS 3
#define SUGGESTION_WIDTH 70
#define LISTED_MATCHES 4U

typedef enum closeness {
    UNLIKE,
    IN_PART,
    WITHOUT_ARGUMENTS,
    WITHOUT_NAMESPACE,
    IN_FULL,
} closeness;

static bool spelled_alike(const char *a, const char *b)
{
    while (*a && gcd_common_bracket(*a) == gcd_common_bracket(*b)) {
        a++;
        b++;
    }
    return !*a && !*b;
}

/* "Counter+Child" and "Child" are both the end of "Shop.Counter+Child". */
static bool ends_with_names(const char *name, const char *text)
{
    size_t size = strlen(name), wanted = strlen(text);
    const char *tail = size > wanted ? name + size - wanted : NULL;
    return tail && strchr(".+/", tail[-1]) && tail <= gcd_simple_name(name).start &&
           strcasecmp(tail, text) == 0;
}

static closeness closeness_of_name(const char *name, const char *text)
{
    if (spelled_alike(name, text))
        return IN_FULL;
    if (strcasecmp(name, text) == 0 || ends_with_names(name, text) || gcd_is_short_form(name, text))
        return WITHOUT_NAMESPACE;
    gcd_span simple = gcd_simple_name(name);
    size_t size = strlen(text), qualified_size = (size_t)(simple.start - name) + simple.size;
    if (!gcd_is_array(name) && ((size == simple.size && strncasecmp(simple.start, text, size) == 0) ||
                                (size == qualified_size && strncasecmp(name, text, size) == 0)))
        return WITHOUT_ARGUMENTS;
    return strcasestr(name, text) ? IN_PART : UNLIKE;
}

/* A stock name lacks the outer classes, so it is never the whole name. */
static closeness closeness_of(const gcd_type *type, const char *text)
{
    closeness own = closeness_of_name(type->name, text);
    closeness stock = type->stock_name ? closeness_of_name(type->stock_name, text) : UNLIKE;
    stock = stock == IN_FULL ? WITHOUT_NAMESPACE : stock;
    return own > stock ? own : stock;
}

static void suggest(const gcd_graph *graph, bool *candidates, const char *text, ep_error *error)
{
    gcd_span wanted = gcd_simple_name(text);
    ep_buffer names = {0};
    for (unsigned found = 0; found < SUGGESTIONS; found++) {
        uint32_t best = graph->type_count;
        size_t least = 2 * (wanted.size / 3 + 2);
        for (uint32_t type = 0; type < graph->type_count; type++) {
            const char *name = graph->types[type].name;
            gcd_span simple = gcd_simple_name(name);
            size_t score = candidates[type]
                               ? 2 * gcd_edit_distance(simple.start, simple.size, wanted.start, wanted.size) +
                                     gcd_is_array(name)
                               : least;
            best = score < least ? type : best;
            least = score < least ? score : least;
        }
        if (best == graph->type_count)
            break;
        candidates[best] = false;
        ep_buffer_string(&names, found ? " or " : "");
        gcd_shorten_type_name(&names, graph->types[best].name, SUGGESTION_WIDTH);
    }
    ep_error_set(error, EP_E_NOT_FOUND, "no object's type matches '%s'", text);
    if (names.size > 0 && !names.failed)
        ep_error_advise(error, "did you mean %.*s?", (int)names.size, (const char *)names.bytes);
    else
        ep_error_advise(error, "'gcdump report' lists the types");
    ep_buffer_free(&names);
}

bool *gcd_find_types(const gcd_graph *graph, const char *text, ep_error *error)
{
    bool *chosen = gcd_large_array(graph->type_count, sizeof *chosen);
    if (!chosen) {
        ep_error_set(error, EP_E_MEMORY, "out of memory for the list of types");
        return NULL;
    }
    for (gcd_node node = 0; node < graph->node_count; node++)
        chosen[graph->node_types[node]] = true;
    closeness best = UNLIKE;
    for (uint32_t type = 0; type < graph->type_count; type++) {
        chosen[type] &= graph->types[type].kind == GCD_TYPE_OBJECT;
        closeness found = chosen[type] ? closeness_of(&graph->types[type], text) : UNLIKE;
        best = found > best ? found : best;
    }
    if (best == UNLIKE) {
        suggest(graph, chosen, text, error);
        free(chosen);
        return NULL;
    }
    for (uint32_t type = 0; type < graph->type_count; type++)
        chosen[type] = chosen[type] && closeness_of(&graph->types[type], text) == best;
    return chosen;
}

/* Appends the types with most objects, and takes their counts away. */
static void list_types(ep_buffer *out, const gcd_graph *graph, uint64_t *objects, size_t count)
{
    for (size_t listed = 0; listed < count && listed < LISTED_MATCHES; listed++) {
        uint32_t most = 0;
        for (uint32_t type = 1; type < graph->type_count; type++)
            most = objects[type] > objects[most] ? type : most;
        const char *module = graph->types[most].module, *slash = strrchr(module, '/');
        ep_buffer_string(out, listed ? ", " : "");
        gcd_shorten_type_name(out, graph->types[most].name, SUGGESTION_WIDTH);
        ep_buffer_printf(out, " (%s%s%s)", gcd_count_text(objects[most]).text, *module ? " in " : "",
                         slash ? slash + 1 : module);
        objects[most] = 0;
    }
    if (count > LISTED_MATCHES)
        ep_buffer_printf(out, " and %zu more", count - LISTED_MATCHES);
}

bool gcd_warn_if_ambiguous(const gcd_graph *graph, const char *text, const bool *chosen,
                           const gcd_observer *observer, ep_error *error)
{
    uint64_t *taken = gcd_large_array(2 * (size_t)graph->type_count, sizeof *taken);
    if (!taken)
        return ep_fail_memory(error, "the list of types");
    uint64_t *passed_over = taken + graph->type_count;
    size_t taken_count = 0, passed_count = 0;
    for (gcd_node node = 0; node < graph->node_count; node++)
        taken[graph->node_types[node]]++;
    for (uint32_t type = 0; type < graph->type_count; type++) {
        if (!chosen[type] && graph->types[type].kind == GCD_TYPE_OBJECT &&
            closeness_of(&graph->types[type], text) >= WITHOUT_NAMESPACE)
            passed_over[type] = taken[type];
        taken[type] *= chosen[type];
        taken_count += taken[type] > 0;
        passed_count += passed_over[type] > 0;
    }
    ep_buffer notice = {0};
    if (taken_count > 1)
        ep_buffer_printf(&notice, "'%s' matches %zu types, which are taken together: ", text, taken_count);
    else
        ep_buffer_printf(&notice, "'%s' is taken as ", text);
    list_types(&notice, graph, taken, taken_count);
    ep_buffer_string(&notice, passed_count ? "; it could also mean " : "");
    list_types(&notice, graph, passed_over, passed_count);
    free(taken);
    char *said = ep_buffer_take_string(&notice);
    if (said && taken_count + passed_count > 1)
        gcd_notify(observer, GCD_WARNING, "%s", said);
    free(said);
    return said || ep_fail_memory(error, "the list of types");
}

bool gcd_find_object(const gcd_graph *graph, uint64_t address, gcd_node *node, ep_error *error)
{
    *node = GCD_NO_NODE;
    for (gcd_node at = 0; graph->addresses && at < graph->node_count; at++) {
        uint64_t start = graph->addresses[at];
        if (start > address || (start < address && address - start >= gcd_node_size(graph, at)) ||
            !gcd_node_is_object(graph, at))
            continue;
        *node = at;
        if (start == address)
            break;
    }
    return *node != GCD_NO_NODE || ep_fail(error, EP_E_NOT_FOUND,
                                           "no object is at 0x%" PRIx64
                                           "; objects move between dumps, so take the address from this one",
                                           address);
}
