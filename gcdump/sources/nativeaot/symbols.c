/* A type arrives as "TypeID(0x...)", the offset of its symbol. Each class's statics are one object, whose
 * type says only their layout; but one array holds all those objects, in the order of the classes' symbols.
 */
#include "gcdump/sources/nativeaot/symbols.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "eventpipe/base/text.h"
#include "gcdump/heap/limits.h"
#include "gcdump/heap/type_names.h"
#include "gcdump/sources/nativeaot/demangle.h"
#include "gcdump/sources/nativeaot/symbol_file.h"

typedef struct naming {
    gcd_graph *graph;
    gcd_symbol_file file;
    gcd_mangled_names names;
    size_t class_count; /* Those with statics. */
} naming;

static int compare_offset(const void *offset, const void *symbol)
{
    uint64_t a = *(const uint64_t *)offset, b = ((const gcd_symbol *)symbol)->offset;
    return (a > b) - (a < b);
}

static bool wants_symbol(const gcd_type *type)
{
    return ep_starts_with(gcd_stock_name(type), GCD_NAME_IN_SYMBOLS_PREFIX);
}

static const gcd_symbol *symbol_of(const naming *naming, const gcd_type *type)
{
    if (!wants_symbol(type) || naming->file.count == 0)
        return NULL;
    uint64_t offset = strtoull(gcd_stock_name(type) + strlen(GCD_NAME_IN_SYMBOLS_PREFIX), NULL, 16);
    const gcd_symbol *symbol =
        bsearch(&offset, naming->file.symbols, naming->file.count, sizeof *symbol, compare_offset);
    return symbol && symbol->kind != GCD_SYMBOL_STATICS ? symbol : NULL;
}

/* Without a build id to compare, nearly all types must have a symbol: in another build about one in ten does.
 */
static bool fits(const naming *naming, const char *build_id, const char *path, const gcd_observer *observer)
{
    size_t wanted = 0, found = 0;
    for (uint32_t i = 0; i < naming->graph->type_count; i++) {
        wanted += wants_symbol(&naming->graph->types[i]);
        found += symbol_of(naming, &naming->graph->types[i]) != NULL;
    }
    const char *its_id = naming->file.build_id;
    if (wanted == 0)
        gcd_notify(observer, GCD_NOTICE, "%s is not used: the dump is not of a NativeAOT program", path);
    else if (*build_id && strcmp(build_id, its_id) != 0)
        gcd_notify(observer, GCD_WARNING,
                   "%s gives no names: its build id is %s, and the dumped program's is %s", path,
                   *its_id ? its_id : "missing", build_id);
    else if (naming->file.count == 0)
        gcd_notify(observer, GCD_WARNING,
                   "%s gives no names: it is stripped; give the .dbg that was published with it", path);
    else if (!*build_id && found * 100 < wanted * 98)
        gcd_notify(observer, GCD_WARNING,
                   "%s gives no names: it is from another build, as only %zu of %zu types match", path, found,
                   wanted);
    else
        return true;
    return false;
}

/* As valid UTF-8 of bounded length. Empties the buffer. */
static char *take_text(ep_buffer *text)
{
    ep_text whole = {.bytes = text->bytes, .size = text->size};
    char *copy = text->failed ? NULL : ep_text_copy(ep_text_limit(whole, GCD_MAX_NAME_UNITS));
    ep_buffer_free(text);
    return copy;
}

static bool rename_type(const naming *naming, gcd_type *type, const gcd_symbol *symbol)
{
    ep_buffer name = {0}, assembly = {0};
    ep_buffer_string(&name, symbol->kind == GCD_SYMBOL_STATICS ? "[statics of " : "");
    if (symbol->kind == GCD_SYMBOL_STATICS_TYPE)
        ep_buffer_string(&name, "[statics]");
    else
        gcd_demangle(&naming->names, symbol->name, &name, &assembly);
    ep_buffer_string(&name, symbol->kind == GCD_SYMBOL_STATICS ? "]" : "");
    char *text = take_text(&name), *module = take_text(&assembly);
    bool ok = text && module && gcd_type_rename(type, text);
    if (ok && *module) {
        char *old = type->module;
        type->module = module;
        module = old;
    }
    free(text);
    free(module);
    return ok;
}

static bool holds_all_statics(const naming *naming, gcd_node node)
{
    const gcd_graph *graph = naming->graph;
    if (graph->first_edge[node + 1] - graph->first_edge[node] != naming->class_count ||
        !gcd_node_is_object(graph, node))
        return false;
    for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
        const gcd_symbol *symbol = symbol_of(naming, gcd_node_type(graph, graph->edge_targets[edge]));
        if (!symbol || symbol->kind != GCD_SYMBOL_STATICS_TYPE)
            return false;
    }
    return true;
}

static bool name_statics(const naming *naming)
{
    gcd_graph *graph = naming->graph;
    gcd_node array = 0;
    while (array < graph->node_count && !holds_all_statics(naming, array))
        array++;
    if (array == graph->node_count || naming->class_count == 0 || graph->multipliers ||
        graph->type_count + naming->class_count > GCD_MAX_TYPES)
        return true;
    gcd_type *types = reallocarray(graph->types, graph->type_count + naming->class_count, sizeof *types);
    if (!types)
        return false;
    graph->types = types;
    const gcd_node *holder = &graph->edge_targets[graph->first_edge[array]];
    for (const gcd_symbol *symbol = naming->file.symbols; symbol < naming->file.symbols + naming->file.count;
         symbol++) {
        if (symbol->kind != GCD_SYMBOL_STATICS)
            continue;
        gcd_type *own = &types[graph->type_count];
        if (!gcd_type_copy(own, gcd_node_type(graph, *holder)))
            return false;
        own->id = 0;
        graph->node_types[*holder++] = graph->type_count++;
        if (!rename_type(naming, own, symbol))
            return false;
    }
    return true;
}

static bool count_unnamed(const gcd_graph *graph, gcd_verdict *verdict)
{
    bool *has_nodes = calloc(graph->type_count + (size_t)1, sizeof *has_nodes);
    if (!has_nodes)
        return false;
    for (gcd_node node = 0; node < graph->node_count; node++)
        has_nodes[graph->node_types[node]] = true;
    verdict->unnamed_types = 0;
    for (uint32_t i = 0; i < graph->type_count; i++)
        verdict->unnamed_types += has_nodes[i] && gcd_type_is_unnamed(&graph->types[i]);
    free(has_nodes);
    return true;
}

static bool name_all(naming *naming, gcd_facts *facts)
{
    for (size_t i = 0; i < naming->file.count; i++) {
        naming->class_count += naming->file.symbols[i].kind == GCD_SYMBOL_STATICS;
        if (!gcd_add_mangled_name(&naming->names, naming->file.symbols[i].name))
            return false;
    }
    if (facts->has_qualified_names)
        return true;
    uint32_t type_count = naming->graph->type_count;
    if (!name_statics(naming))
        return false;
    for (gcd_type *type = naming->graph->types; type < naming->graph->types + type_count; type++) {
        const gcd_symbol *symbol = symbol_of(naming, type);
        if (symbol && !rename_type(naming, type, symbol))
            return false;
    }
    if (!count_unnamed(naming->graph, &facts->verdict))
        return false;
    facts->has_qualified_names = true;
    facts->process.family = GCD_FAMILY_NATIVEAOT;
    return true;
}

bool gcd_name_from_symbols(gcd_heap *heap, const char *path, const gcd_observer *observer, ep_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return ep_fail_errno(error, "cannot take symbols from %s", path);
    naming naming = {.graph = &heap->graph};
    bool ok = gcd_symbol_file_open(&naming.file, fd, error);
    if (!ok)
        ep_error_prefix(error, "cannot take symbols from %s", path);
    else if (fits(&naming, heap->facts.process.build_id, path, observer))
        ok = name_all(&naming, &heap->facts) || ep_fail_memory(error, "the names of types");
    ep_id_map_free(&naming.names);
    gcd_symbol_file_close(&naming.file);
    close(fd);
    return ok;
}
