/* The graph object of a .gcdump: its types, and the places of its tables. */
#include <stdlib.h>

#include "gcdump/heap/limits.h"
#include "gcdump/heap/type_names.h"
#include "gcdump/sources/gcdump_file/layout.h"

#define LEAST_TYPE_SIZE 12U
#define LEAST_DEFERRED_TYPE_SIZE 9U

static bool check_text(const gcd_layout *layout, ep_error *error)
{
    return layout->text.size <= GCD_MAX_TYPE_TEXT ||
           ep_fail(error, EP_E_LIMIT, "the names of the dump's types pass the limit of %zu MB",
                   GCD_MAX_TYPE_TEXT >> 20);
}

static bool read_types(gcd_layout *layout, ep_error *error)
{
    gcd_scanner *in = &layout->scanner;
    layout->type_count = gcd_scan_count(in, LEAST_TYPE_SIZE, "type count");
    if (layout->type_count > GCD_MAX_TYPES)
        return ep_fail(error, EP_E_LIMIT, "the dump has more types than the limit of %u", GCD_MAX_TYPES);
    layout->types = calloc((size_t)layout->type_count + 1, sizeof *layout->types);
    if (!layout->types)
        return ep_fail_memory(error, "the types");
    for (uint32_t i = 0; i < layout->type_count && gcd_scan_ok(in); i++) {
        gcd_file_type *type = &layout->types[i];
        type->name = layout->text.size;
        type->is_deferred = !gcd_scan_string(in, &layout->text, "type name");
        type->size = (int32_t)gcd_scan_uint(in, 4, "type size");
        type->module = layout->text.size;
        gcd_scan_string(in, &layout->text, "module name");
        if (!check_text(layout, error))
            return false;
    }
    return true;
}

static void skip_module_details(gcd_scanner *in, size_t size_width)
{
    gcd_scan_skip(in, 8 + size_width + 8, "module"); /* The base, the size and the build time. */
    gcd_scan_string(in, NULL, "module's symbol file");
    gcd_scan_skip(in, 16 + 4, "module");
    if (!gcd_scan_accept(in, GCD_TAG_END))
        gcd_scan_reject(in, "module");
}

/* Gives the offset of the module's path in the text, or `fallback`. */
static size_t read_module(gcd_layout *layout, ep_id_map *paths_by_label, size_t *size_width, size_t fallback)
{
    gcd_scanner *in = &layout->scanner;
    uint64_t label = in->position;
    if (gcd_scan_accept(in, GCD_TAG_EARLIER_OBJECT)) {
        const uint64_t *path = ep_id_map_find(paths_by_label, gcd_scan_uint(in, 4, "module label"));
        return path ? (size_t)*path : fallback;
    }
    if (!gcd_scan_object(in, "module"))
        return fallback;
    size_t path = layout->text.size;
    gcd_scan_string(in, &layout->text, "module path");
    layout->text.failed |= !ep_id_map_add(paths_by_label, label, path);

    /* PerfView widened the size under the same version number, so both widths are tried. */
    uint64_t details = in->position;
    bool was_ok = gcd_scan_ok(in);
    skip_module_details(in, *size_width);
    if (was_ok && !gcd_scan_ok(in) && *size_width == 4) {
        in->position = details;
        in->failed_field = NULL;
        *size_width = 8;
        skip_module_details(in, *size_width);
    }
    return path;
}

/* NativeAOT's names are in its symbol files, so such a type is known only by its id. */
static bool read_deferred_types(gcd_layout *layout, ep_error *error)
{
    gcd_scanner *in = &layout->scanner;
    ep_id_map paths_by_label = {0};
    size_t size_width = 4;
    gcd_scan_skip(in, 4, "deferred types");
    uint32_t count = gcd_scan_count(in, LEAST_DEFERRED_TYPE_SIZE, "deferred type count");
    if (count > layout->type_count)
        gcd_scan_reject(in, "deferred type count");
    for (uint32_t i = 0; i < count && gcd_scan_ok(in) && layout->text.size <= GCD_MAX_TYPE_TEXT; i++) {
        gcd_file_type *type = &layout->types[i];
        uint32_t id = (uint32_t)gcd_scan_uint(in, 4, "deferred type id");
        size_t module = read_module(layout, &paths_by_label, &size_width, type->module);
        if (type->is_deferred) {
            *type = (gcd_file_type){.name = layout->text.size, .module = module, .size = type->size};
            ep_buffer_printf(&layout->text, GCD_NAME_IN_SYMBOLS_PREFIX "%x)", id);
        }
        gcd_scan_string(in, &layout->text, "deferred type suffix");
    }
    gcd_scan_end(in);
    ep_id_map_free(&paths_by_label);
    return check_text(layout, error);
}

bool gcd_layout_read_graph(gcd_layout *layout, ep_error *error)
{
    gcd_scanner *in = &layout->scanner;
    const gcd_class *graph = gcd_scan_object(in, "graph");
    if (!graph || strcmp(graph->name, GCD_GRAPH_CLASS) != 0 || graph->least_reader > 1) {
        gcd_scan_reject(in, "graph");
        return gcd_scan_check(in, error);
    }
    gcd_scan_skip(in, 8, "total size");
    layout->root = (gcd_node)gcd_scan_uint(in, 4, "root");
    if (!read_types(layout, error))
        return false;

    layout->node_count = gcd_scan_count(in, sizeof(uint32_t) + sizeof(uint64_t), "node count");
    if (layout->root >= layout->node_count)
        gcd_scan_reject(in, "node count or root");
    layout->offsets_start = gcd_scan_skip(in, layout->node_count * sizeof(uint32_t), "node table");
    layout->blob_size = gcd_scan_count(in, 1, "size of the node records");
    layout->blob_start = gcd_scan_skip(in, layout->blob_size, "node records");
    if (graph->least_reader == 1 && !read_deferred_types(layout, error))
        return false;

    if (gcd_scan_count(in, sizeof(uint64_t), "address count") != layout->node_count)
        gcd_scan_reject(in, "address count");
    layout->addresses_start = gcd_scan_skip(in, layout->node_count * sizeof(uint64_t), "addresses");
    layout->is_64_bit = gcd_scan_accept(in, GCD_TAG_BYTE) && gcd_scan_uint(in, 1, "pointer size");
    gcd_scan_end(in);
    return gcd_scan_check(in, error);
}
