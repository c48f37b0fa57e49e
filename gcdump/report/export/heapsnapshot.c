/* V8's heap snapshot, shaped so that its readers work out the same retained sizes as we do:
 * - The top node leads only to a synthetic one. DevTools takes any other child for a page's window,
 *   and then ignores some edges.
 * - Every object has the type "object". DevTools moves the size of an "array" or "hidden" node to its
 *   owner, and shows the name of a "string" as its content.
 * - What no root reaches hangs from "[unreachable]", and its edges into the rest are weak. Otherwise
 *   garbage would count as a second holder of live objects.
 * - Readers keep a size in 32 bits, so a larger object holds parts that carry the rest.
 * - A delegate's method and a sampled value are labels: nodes of no size, named by their text. */
#include <stdlib.h>

#include "eventpipe/base/codec.h"
#include "gcdump/heap/large_array.h"
#include "gcdump/report/export/formats.h"
#include "gcdump/report/table/escape.h"

#define NODE_FIELDS 6U
#define LARGEST_PART ((uint64_t)UINT32_MAX)
/* No object is larger; the limit keeps a forged size from filling the disk. */
#define LARGEST_OBJECT (256 * LARGEST_PART)

/* These two index the lists in the header. */
typedef enum node_kind {
    NODE_OBJECT = 3,
    NODE_SYNTHETIC = 9,
} node_kind;

typedef enum edge_kind {
    EDGE_ELEMENT = 1,
    EDGE_PROPERTY = 2,
    EDGE_WEAK = 6,
} edge_kind;

/* The graph's nodes follow these, then the parts of large objects, and then the labels. */
enum {
    TOP_NODE,
    ROOTS_NODE,
    UNREACHED_NODE,
    FIRST_GRAPH_NODE,
};

static const char *const label_columns[] = {GCD_COLUMN_METHOD, GCD_COLUMN_VALUE};

/* The types' names follow these strings, then the fields' names, and then the labels. */
enum {
    NO_NAME,
    ROOTS_NAME,
    UNREACHED_NAME,
    PART_NAME,
    REFERENCE_NAME,
    WEAK_TABLE_NAME,
    FIRST_LABEL_KIND,
    FIRST_TYPE_NAME = FIRST_LABEL_KIND + EP_COUNT_OF(label_columns),
};
static const char fixed_strings[] = "\"\",\"(GC roots)\",\"[unreachable]\",\"[part of a large object]\","
                                    "\"[reference]\",\"[weak table value]\",\"[method]\",\"[value]\"";

static const char header[] =
    "{\"snapshot\":{\"meta\":{"
    "\"node_fields\":[\"type\",\"name\",\"id\",\"self_size\",\"edge_count\",\"trace_node_id\"],"
    "\"node_types\":[[\"hidden\",\"array\",\"string\",\"object\",\"code\",\"closure\",\"regexp\","
    "\"number\",\"native\",\"synthetic\",\"concatenated string\",\"sliced string\",\"symbol\",\"bigint\"],"
    "\"string\",\"number\",\"number\",\"number\",\"number\"],"
    "\"edge_fields\":[\"type\",\"name_or_index\",\"to_node\"],"
    "\"edge_types\":[[\"context\",\"element\",\"property\",\"internal\",\"hidden\",\"shortcut\",\"weak\"],"
    "\"string_or_number\",\"node\"],"
    "\"trace_function_info_fields\":[\"function_id\",\"name\",\"script_name\",\"script_id\",\"line\","
    "\"column\"],"
    "\"trace_node_fields\":[\"id\",\"function_info_index\",\"count\",\"size\",\"children\"],"
    "\"sample_fields\":[\"timestamp_us\",\"last_assigned_id\"],"
    "\"location_fields\":[\"object_index\",\"script_id\",\"line\",\"column\"]},";

typedef struct snapshot {
    gcd_export_job *job;
    const gcd_graph *graph;
    bool *unreached;                                    /* By node. */
    gcd_text_column labels[EP_COUNT_OF(label_columns)]; /* Borrowed. */
    uint64_t unreached_count, part_count, label_count;
    uint64_t nodes_written;
    bool list_begun;
} snapshot;

/* It goes from the row's end to its start, so that no number's length is needed beforehand. */
EP_INLINE void put_row(snapshot *snapshot, const uint64_t *numbers, size_t count)
{
    char line[NODE_FIELDS * sizeof ",18446744073709551615"];
    char *end = line + sizeof line, *start = end;
    *--start = '\n';
    for (size_t i = count; i-- > 0; *--start = ',') {
        uint64_t number = numbers[i];
        do
            *--start = (char)('0' + number % 10);
        while (number /= 10);
    }
    start += !snapshot->list_begun;
    snapshot->list_begun = true;
    ep_buffer_put(&snapshot->job->out, start, (size_t)(end - start));
    gcd_export_drain(snapshot->job);
}

static void begin_list(snapshot *snapshot, const char *opening)
{
    ep_buffer_string(&snapshot->job->out, opening);
    snapshot->list_begun = false;
}

/* V8 gives odd ids to the objects of its own heap. */
static void put_node(snapshot *snapshot, node_kind kind, uint64_t name, uint64_t size, uint64_t edge_count)
{
    uint64_t id = 2 * snapshot->nodes_written++ + 1;
    put_row(snapshot, (uint64_t[]){kind, name, id, size, edge_count, 0}, NODE_FIELDS);
}

static void put_edge(snapshot *snapshot, edge_kind kind, uint64_t name_or_index, uint64_t target)
{
    put_row(snapshot, (uint64_t[]){kind, name_or_index, target * NODE_FIELDS}, 3);
}

static uint64_t size_of(const gcd_graph *graph, gcd_node node)
{
    uint64_t size = gcd_node_bytes(graph, node);
    return size < LARGEST_OBJECT ? size : LARGEST_OBJECT;
}

static uint64_t parts_of(uint64_t size)
{
    return size > LARGEST_PART ? (size - 1) / LARGEST_PART : 0;
}

/* Nodes come in order, so `done` is each column's next entry. True if that is the node's, which passes it. */
static bool take_label(const snapshot *snapshot, size_t kind, gcd_node node, size_t *done)
{
    const gcd_text_column *column = &snapshot->labels[kind];
    bool is_own = done[kind] < column->count && column->entries[done[kind]].node == node;
    done[kind] += is_own;
    return is_own;
}

static uint64_t labels_of(const snapshot *snapshot, gcd_node node, size_t *done)
{
    uint64_t count = 0;
    for (size_t kind = 0; kind < EP_COUNT_OF(label_columns); kind++)
        count += take_label(snapshot, kind, node, done);
    return count;
}

static void put_nodes(snapshot *snapshot)
{
    const gcd_graph *graph = snapshot->graph;
    size_t labels_done[EP_COUNT_OF(label_columns)] = {0};
    begin_list(snapshot, "\"nodes\":[");
    put_node(snapshot, NODE_SYNTHETIC, NO_NAME, 0, 1);
    put_node(snapshot, NODE_SYNTHETIC, ROOTS_NAME, 0, 2);
    put_node(snapshot, NODE_SYNTHETIC, UNREACHED_NAME, 0, snapshot->unreached_count);
    for (gcd_node node = 0; node < graph->node_count && !snapshot->job->out.failed; node++) {
        uint64_t size = size_of(graph, node), parts = parts_of(size);
        put_node(snapshot, gcd_node_is_object(graph, node) ? NODE_OBJECT : NODE_SYNTHETIC,
                 FIRST_TYPE_NAME + (uint64_t)graph->node_types[node], size - parts * LARGEST_PART,
                 graph->first_edge[node + 1] - graph->first_edge[node] + parts +
                     labels_of(snapshot, node, labels_done));
    }
    for (uint64_t part = 0; part < snapshot->part_count; part++)
        put_node(snapshot, NODE_SYNTHETIC, PART_NAME, LARGEST_PART, 0);
    uint64_t first_name =
        FIRST_TYPE_NAME + (uint64_t)graph->type_count + graph->field_count - GCD_FIRST_NAMED_FIELD;
    for (uint64_t label = 0; label < snapshot->label_count; label++)
        put_node(snapshot, NODE_SYNTHETIC, first_name + label, 0, 0);
}

static uint64_t name_of_field(const gcd_graph *graph, uint32_t field)
{
    if (field < GCD_FIRST_NAMED_FIELD)
        return field == GCD_FIELD_WEAK_TABLE ? WEAK_TABLE_NAME : REFERENCE_NAME;
    return FIRST_TYPE_NAME + (uint64_t)graph->type_count + field - GCD_FIRST_NAMED_FIELD;
}

static void put_edges_of(snapshot *snapshot, gcd_node node)
{
    const gcd_graph *graph = snapshot->graph;
    for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
        gcd_node target = graph->edge_targets[edge];
        uint64_t index = FIRST_GRAPH_NODE + (uint64_t)target;
        uint32_t field = gcd_edge_field(graph, edge);
        if (snapshot->unreached[node] && !snapshot->unreached[target])
            put_edge(snapshot, EDGE_WEAK, name_of_field(graph, field), index);
        else if (field != GCD_FIELD_NONE)
            put_edge(snapshot, EDGE_PROPERTY, name_of_field(graph, field), index);
        else
            put_edge(snapshot, EDGE_ELEMENT, edge - graph->first_edge[node], index);
    }
}

static void put_label_edges(snapshot *snapshot, gcd_node node, size_t *done)
{
    uint64_t first = FIRST_GRAPH_NODE + (uint64_t)snapshot->graph->node_count + snapshot->part_count;
    for (size_t kind = 0; kind < EP_COUNT_OF(label_columns); first += snapshot->labels[kind++].count) {
        if (take_label(snapshot, kind, node, done))
            put_edge(snapshot, EDGE_PROPERTY, FIRST_LABEL_KIND + kind, first + done[kind] - 1);
    }
}

static void put_edges(snapshot *snapshot)
{
    const gcd_graph *graph = snapshot->graph;
    const gcd_dominators *dominators = snapshot->job->dominators;
    begin_list(snapshot, "],\n\"edges\":[");
    put_edge(snapshot, EDGE_ELEMENT, 1, ROOTS_NODE);
    put_edge(snapshot, EDGE_ELEMENT, 1, FIRST_GRAPH_NODE + (uint64_t)graph->root);
    put_edge(snapshot, EDGE_ELEMENT, 2, UNREACHED_NODE);
    for (uint32_t place = dominators->reached_count; place < dominators->count; place++)
        put_edge(snapshot, EDGE_ELEMENT, place - dominators->reached_count,
                 FIRST_GRAPH_NODE + (uint64_t)dominators->nodes[place]);
    uint64_t next_part = FIRST_GRAPH_NODE + (uint64_t)graph->node_count;
    size_t labels_done[EP_COUNT_OF(label_columns)] = {0};
    for (gcd_node node = 0; node < graph->node_count && !snapshot->job->out.failed; node++) {
        put_edges_of(snapshot, node);
        for (uint64_t parts = parts_of(size_of(graph, node)); parts > 0; parts--)
            put_edge(snapshot, EDGE_PROPERTY, PART_NAME, next_part++);
        put_label_edges(snapshot, node, labels_done);
    }
}

static void put_string(gcd_export_job *job, const char *text)
{
    ep_buffer_string(&job->out, ",\n");
    gcd_escape_for_json(&job->out, text);
    gcd_export_drain(job);
}

static void put_strings(const snapshot *snapshot)
{
    gcd_export_job *job = snapshot->job;
    ep_buffer_printf(&job->out,
                     "],\n\"trace_function_infos\":[],\n\"trace_tree\":[],\n\"samples\":[],\n"
                     "\"locations\":[],\n\"strings\":[%s",
                     fixed_strings);
    for (uint32_t type = 0; type < job->graph->type_count; type++)
        put_string(job, job->graph->types[type].name);
    for (uint32_t field = GCD_FIRST_NAMED_FIELD; field < job->graph->field_count; field++)
        put_string(job, job->graph->field_names[field]);
    for (size_t kind = 0; kind < EP_COUNT_OF(label_columns); kind++)
        for (size_t i = 0; i < snapshot->labels[kind].count; i++)
            put_string(job, gcd_text_at(&snapshot->labels[kind], snapshot->labels[kind].entries[i].node));
    ep_buffer_string(&job->out, "]}\n");
}

bool gcd_export_heapsnapshot(gcd_export_job *job, ep_error *error)
{
    const gcd_graph *graph = job->graph;
    snapshot snapshot = {.job = job,
                         .graph = graph,
                         .unreached_count = job->dominators->count - job->dominators->reached_count};
    for (gcd_node node = 0; node < graph->node_count; node++)
        snapshot.part_count += parts_of(size_of(graph, node));
    for (size_t kind = 0; kind < EP_COUNT_OF(label_columns); kind++) {
        const gcd_text_column *column = gcd_find_text_column(&graph->columns, label_columns[kind]);
        snapshot.labels[kind] = column ? *column : (gcd_text_column){0};
        snapshot.label_count += snapshot.labels[kind].count;
    }
    uint64_t added = snapshot.part_count + snapshot.label_count;
    unsigned long long node_count = FIRST_GRAPH_NODE + added + graph->node_count;
    unsigned long long edge_count = 3 + snapshot.unreached_count + added + graph->edge_count;
    if (node_count > UINT32_MAX / NODE_FIELDS)
        return ep_fail(error, EP_E_LIMIT, "a heap snapshot cannot hold %llu nodes; export to msgpack instead",
                       node_count);

    snapshot.unreached = gcd_large_array(graph->node_count, sizeof *snapshot.unreached);
    if (!snapshot.unreached)
        return ep_fail_memory(error, "the export");
    for (uint32_t place = job->dominators->reached_count; place < job->dominators->count; place++)
        snapshot.unreached[job->dominators->nodes[place]] = true;

    ep_buffer_printf(&job->out, "%s\"node_count\":%llu,\"edge_count\":%llu,\"trace_function_count\":0},\n",
                     header, node_count, edge_count);
    put_nodes(&snapshot);
    put_edges(&snapshot);
    put_strings(&snapshot);
    free(snapshot.unreached);
    return true;
}
