#include "tests/viewer/viewer.h"

const char *const viewer_awkward_names[] = {
    "</script><script>window.injected = 1</script>",
    "<img src=x onerror=\"window.injected = 1\">",
    "<!--<script>",
    "quotes \" ' ` and \\ ${window.injected = 1} &amp;",
    "\"nodes\":[1,2]; ends in 12",
    "@DATA@ __proto__ \xE5\x9E\x8B \xF0\x9F\x98\x80",
    "line\nbreak \x1B[31m \xE2\x80\xA8",
};
const size_t viewer_awkward_name_count = EP_COUNT_OF(viewer_awkward_names);

gcd_node viewer_object(gcd_builder *builder, gcd_node holder, const char *field, const char *type,
                       uint64_t size)
{
    const char *module = strncmp(type, "System.", 7) == 0 ? "/opt/secret/System.dll" : "/opt/secret/Shop.dll";
    uint32_t index = gcd_builder_type(builder, type, module, GCD_TYPE_OBJECT);
    gcd_node node =
        gcd_builder_node(builder, index, size, 0x7F0000000000 + 64 * (uint64_t)builder->node_count);
    if (holder != GCD_NO_NODE)
        gcd_builder_edge(builder, holder, node, field ? gcd_builder_field(builder, field) : GCD_FIELD_NONE);
    return node;
}

gcd_node viewer_static_root(gcd_builder *builder, const char *name)
{
    if (builder->node_count == 0)
        gcd_builder_group(builder, gcd_builder_group(builder, GCD_NO_NODE, "[.NET Roots]"), "[static vars]");
    return gcd_builder_group(builder, 1, text_of("[static var %s]", name));
}

const char *viewer_save_graph(gcd_graph *graph, const char *name, const gcd_facts *facts)
{
    static const gcd_facts complete = {.verdict.completeness = GCD_COMPLETE};
    ep_error error;
    bool written = gcd_write_graph(graph, facts ? facts : &complete, scratch(name), &error);
    gcd_graph_free(graph);
    require_ok(written, error);
    return scratch(name);
}

const char *viewer_save(gcd_builder *builder, const char *name, const gcd_facts *facts)
{
    ep_error error;
    gcd_graph graph;
    require_ok(gcd_builder_finish(builder, &graph, &error), error);
    return viewer_save_graph(&graph, name, facts);
}

const char *viewer_npm_packages(void)
{
    const char *packages = text_of("%s/npm/node_modules", test_tools_folder());
    if (!file_exists(packages))
        missing_tool("the set of npm packages");
    return packages;
}

outcome viewer_script(const char *script, const char *const *arguments)
{
    const char *packages = viewer_npm_packages();
    const char *words[12] = {text_of("NODE_PATH=%s", packages), tool_path("node"),
                             text_of("tests/viewer/scripts/%s", script)};
    for (size_t i = 0; arguments[i]; i++) {
        require(i + 4 < EP_COUNT_OF(words));
        words[i + 3] = arguments[i];
    }
    return expect_success(run_words(words));
}
