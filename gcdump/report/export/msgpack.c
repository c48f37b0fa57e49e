/* The whole graph as one MessagePack map of columns. docs/viewing.md has the schema. */
#include "gcdump/base/packer.h"
#include "gcdump/report/export/formats.h"

#define SCHEMA_VERSION 1

typedef struct graph_writer {
    gcd_export_job *job;
    const gcd_graph *graph;
    msgpack_packer packer;
    const gcd_node_dominators *by_node;
} graph_writer;

typedef void pack_cell(graph_writer *writer, uint32_t index);

static void pack_number_entry(msgpack_packer *packer, const char *key, uint64_t number)
{
    gcd_pack_text(packer, key);
    msgpack_pack_uint64(packer, number);
}

static void pack_text_entry(msgpack_packer *packer, const char *key, const char *text)
{
    gcd_pack_text(packer, key);
    gcd_pack_text(packer, text);
}

/* With no cells, the column is nil. */
static void pack_column(graph_writer *writer, const char *key, uint32_t count, pack_cell *cell)
{
    gcd_pack_text(&writer->packer, key);
    if (!cell) {
        msgpack_pack_nil(&writer->packer);
        return;
    }
    msgpack_pack_array(&writer->packer, count);
    for (uint32_t index = 0; index < count && gcd_export_drain(writer->job); index++)
        cell(writer, index);
}

static void pack_type(graph_writer *writer, uint32_t index)
{
    static const char *const kinds[] = {
        [GCD_TYPE_OBJECT] = "object", [GCD_TYPE_MADE_UP] = "root", [GCD_TYPE_UNDEFINED] = "undefined"};
    const gcd_graph *graph = writer->graph;
    msgpack_pack_map(&writer->packer, 5);
    pack_text_entry(&writer->packer, "name", graph->types[index].name);
    pack_text_entry(&writer->packer, "stock_name", gcd_stock_name(&graph->types[index]));
    pack_text_entry(&writer->packer, "module", graph->types[index].module);
    pack_text_entry(&writer->packer, "kind", kinds[graph->types[index].kind]);
    gcd_pack_text(&writer->packer, "multiplier");
    msgpack_pack_double(&writer->packer, graph->multipliers ? graph->multipliers[index] : 1);
}

static void pack_field_name(graph_writer *writer, uint32_t field)
{
    const char *name =
        field == GCD_FIELD_WEAK_TABLE ? "[weak table value]" : writer->graph->field_names[field];
    gcd_pack_text(&writer->packer, field == GCD_FIELD_NONE ? NULL : name);
}

static void pack_node_type(graph_writer *writer, gcd_node node)
{
    msgpack_pack_uint32(&writer->packer, writer->graph->node_types[node]);
}

static void pack_size(graph_writer *writer, gcd_node node)
{
    msgpack_pack_uint64(&writer->packer, gcd_node_size(writer->graph, node));
}

static void pack_address(graph_writer *writer, gcd_node node)
{
    msgpack_pack_uint64(&writer->packer, writer->graph->addresses[node]);
}

static void pack_first_edge(graph_writer *writer, gcd_node node)
{
    msgpack_pack_uint32(&writer->packer, writer->graph->first_edge[node]);
}

static void pack_dominator(graph_writer *writer, gcd_node node)
{
    if (writer->by_node->dominators[node] == GCD_NO_NODE)
        msgpack_pack_nil(&writer->packer);
    else
        msgpack_pack_uint32(&writer->packer, writer->by_node->dominators[node]);
}

static void pack_retained(graph_writer *writer, gcd_node node)
{
    msgpack_pack_uint64(&writer->packer, writer->job->dominators->retained[writer->by_node->places[node]]);
}

static void pack_target(graph_writer *writer, uint32_t edge)
{
    msgpack_pack_uint32(&writer->packer, writer->graph->edge_targets[edge]);
}

static void pack_edge_field(graph_writer *writer, uint32_t edge)
{
    msgpack_pack_uint32(&writer->packer, gcd_edge_field(writer->graph, edge));
}

static void pack_texts(graph_writer *writer, const char *key, const char *name)
{
    const gcd_text_column *column = gcd_find_text_column(&writer->graph->columns, name);
    size_t count = column ? column->count : 0;
    gcd_pack_text(&writer->packer, key);
    msgpack_pack_array(&writer->packer, count);
    for (size_t i = 0; i < count && gcd_export_drain(writer->job); i++) {
        msgpack_pack_array(&writer->packer, 2);
        msgpack_pack_uint32(&writer->packer, column->entries[i].node);
        gcd_pack_text(&writer->packer, gcd_text_at(column, column->entries[i].node));
    }
}

static void pack_completeness(msgpack_packer *packer, gcd_completeness completeness)
{
    gcd_pack_text(packer, "complete");
    if (completeness == GCD_COMPLETE)
        msgpack_pack_true(packer);
    else if (completeness == GCD_INCOMPLETE)
        msgpack_pack_false(packer);
    else
        msgpack_pack_nil(packer);
}

static void pack_graph(graph_writer *writer)
{
    const gcd_graph *graph = writer->graph;
    const gcd_facts *facts = &writer->job->heap->facts;
    msgpack_packer *packer = &writer->packer;
    msgpack_pack_map(packer, 13);
    pack_text_entry(packer, "format", "gcdump-graph");
    pack_number_entry(packer, "version", SCHEMA_VERSION);
    pack_completeness(packer, facts->verdict.completeness);
    pack_number_entry(packer, "objects", facts->totals.objects);
    pack_number_entry(packer, "bytes", facts->totals.bytes);
    pack_number_entry(packer, "references", facts->totals.references);
    pack_number_entry(packer, "root", graph->root);
    pack_column(writer, "types", graph->type_count, pack_type);
    pack_column(writer, "fields", graph->field_count, pack_field_name);
    pack_texts(writer, "methods", GCD_COLUMN_METHOD);
    pack_texts(writer, "values", GCD_COLUMN_VALUE);

    gcd_pack_text(packer, "nodes");
    msgpack_pack_map(packer, 6);
    pack_column(writer, "type", graph->node_count, pack_node_type);
    pack_column(writer, "size", graph->node_count, pack_size);
    pack_column(writer, "address", graph->node_count, graph->addresses ? pack_address : NULL);
    pack_column(writer, "first_edge", graph->node_count + 1, pack_first_edge);
    pack_column(writer, "dominator", graph->node_count, pack_dominator);
    pack_column(writer, "retained", graph->node_count, pack_retained);

    gcd_pack_text(packer, "edges");
    msgpack_pack_map(packer, 2);
    pack_column(writer, "target", graph->edge_count, pack_target);
    pack_column(writer, "field", graph->edge_count, pack_edge_field);
}

bool gcd_export_msgpack(gcd_export_job *job, ep_error *error)
{
    graph_writer writer = {.job = job,
                           .graph = job->graph,
                           .packer = gcd_packer_into(&job->out),
                           .by_node = gcd_heap_node_dominators(job->heap, error)};
    if (writer.by_node)
        pack_graph(&writer);
    return writer.by_node != NULL;
}
