#include "gcdump/analysis/paths/lookup.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/base/shorten.h"
#include "gcdump/heap/large_array.h"

#define SUGGESTIONS 3
#define SUGGESTION_WIDTH 70
#define LONGEST_COMPARED 64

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

/* Our own output drops namespaces from type arguments too, and people copy names from it. */
static bool equals_a_short_form(const char *name, const char *text)
{
    ep_buffer buffer = {0};
    gcd_brief_type_name(&buffer, name, gcd_display_width(text));
    char *shortened = ep_buffer_take_string(&buffer);
    bool equal = shortened && strcasecmp(shortened, text) == 0;
    free(shortened);
    return equal;
}

static closeness closeness_of(const char *name, const char *text)
{
    if (spelled_alike(name, text))
        return IN_FULL;
    gcd_span simple = gcd_simple_name(name);
    if (strcasecmp(name, text) == 0 || strcasecmp(simple.start, text) == 0 || equals_a_short_form(name, text))
        return WITHOUT_NAMESPACE;
    size_t size = strlen(text), qualified_size = (size_t)(simple.start - name) + simple.size;
    if (!gcd_is_array(name) && ((size == simple.size && strncasecmp(simple.start, text, size) == 0) ||
                                (size == qualified_size && strncasecmp(name, text, size) == 0)))
        return WITHOUT_ARGUMENTS;
    return strcasestr(name, text) ? IN_PART : UNLIKE;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Levenshtein's, in any case. */
static size_t edit_distance(gcd_span a, gcd_span b)
{
    size_t row[LONGEST_COMPARED + 1], a_size = smaller(a.size, LONGEST_COMPARED),
                                      b_size = smaller(b.size, LONGEST_COMPARED);
    for (size_t j = 0; j <= b_size; j++)
        row[j] = j;
    for (size_t i = 0; i < a_size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_size; j++) {
            size_t replaced =
                diagonal + (tolower((unsigned char)a.start[i]) != tolower((unsigned char)b.start[j]));
            diagonal = row[j + 1];
            row[j + 1] = smaller(replaced, smaller(row[j], row[j + 1]) + 1);
        }
    }
    return row[b_size];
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
            size_t score = candidates[type]
                               ? 2 * edit_distance(gcd_simple_name(name), wanted) + gcd_is_array(name)
                               : least;
            best = score < least ? type : best;
            least = smaller(score, least);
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
        ep_error_advise(error, "'gcdump report --all' lists the types");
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
        closeness found = chosen[type] ? closeness_of(graph->types[type].name, text) : UNLIKE;
        best = found > best ? found : best;
    }
    if (best == UNLIKE) {
        suggest(graph, chosen, text, error);
        free(chosen);
        return NULL;
    }
    for (uint32_t type = 0; type < graph->type_count; type++)
        chosen[type] = chosen[type] && closeness_of(graph->types[type].name, text) == best;
    return chosen;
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
    return *node != GCD_NO_NODE ||
           ep_fail(
               error, EP_E_NOT_FOUND,
               "no object is at 0x%" PRIx64
               "; objects move between dumps, so take the address from 'gcdump tree --addresses' on this one",
               address);
}
