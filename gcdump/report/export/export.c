/* Runs an export, and holds the two short formats. */
#include "gcdump/report/export/export.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "gcdump/analysis/paths/tree.h"
#include "gcdump/base/packer.h"
#include "gcdump/report/export/formats.h"
#include "gcdump/report/table/escape.h"

/* The grouped dominator tree as folded stacks: "root;holder;type 1234", one line for each row. */

/* Every line repeats its ancestors, so without a limit a deep tree would give quadratic output. */
#define DEEPEST_STACK 128

/* The format has no quoting. A semicolon would split the frame, and flamegraph.pl would take a
 * number at its end for a second value. */
static void put_frame(ep_buffer *stack, const gcd_graph *graph, const gcd_tree_row *row)
{
    ep_buffer label = {0};
    ep_buffer_string(&label, *row->name ? row->name : "[no name]");
    gcd_row_fields_label(&label, graph, &row->fields);
    char *text = ep_buffer_take_string(&label);
    size_t start = stack->size;
    gcd_escape_for_terminal(stack, text ? text : "");
    stack->failed |= !text;
    free(text);
    bool in_last_number = true;
    for (size_t i = stack->size; i-- > start;) {
        uint8_t *character = &stack->bytes[i];
        if (*character == ';')
            *character = ':';
        else if (*character == ' ' && in_last_number && (i + 1 == stack->size || character[1] != '.'))
            *character = '_';
        in_last_number &= isdigit(*character) || *character == '.';
    }
}

static void put_rows(gcd_export_job *job, const gcd_tree *tree)
{
    ep_buffer stack = {0};
    size_t frame_ends[DEEPEST_STACK + 1] = {0};
    for (size_t i = 0; i < tree->row_count && gcd_export_drain(job); i++) {
        const gcd_tree_row *row = &tree->rows[i];
        if (row->kind == GCD_ROW_UNREACHED)
            break;
        if (row->depth > DEEPEST_STACK)
            continue;
        stack.size = row->depth > 0 ? frame_ends[row->depth - 1] : 0;
        if (row->depth > 0)
            ep_buffer_u8(&stack, ';');
        put_frame(&stack, job->graph, row);
        frame_ends[row->depth] = stack.size;
        job->out.failed |= stack.failed;

        bool has_children =
            row->depth < DEEPEST_STACK && i + 1 < tree->row_count && row[1].depth > row->depth;
        uint64_t bytes = has_children ? row->figures.bytes : row->figures.retained;
        if (bytes > 0) {
            ep_buffer_put(&job->out, stack.bytes, stack.size);
            ep_buffer_printf(&job->out, " %" PRIu64 "\n", bytes);
        }
    }
    ep_buffer_free(&stack);
}

static bool export_folded(gcd_export_job *job, ep_error *error)
{
    gcd_tree tree;
    gcd_tree_options options = {.max_depth = DEEPEST_STACK, .with_fields = true};
    if (!gcd_tree_build(job->graph, job->dominators, &options, &tree, error))
        return false;
    put_rows(job, &tree);
    gcd_tree_free(&tree);
    return true;
}

/* The whole graph as one MessagePack map of columns. docs/viewing.md has the schema. */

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
    msgpack_pack_uint64(&writer->packer,
                        gcd_retained_in_turn(writer->job->dominators, writer->by_node, node));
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

static bool export_msgpack(gcd_export_job *job, ep_error *error)
{
    graph_writer writer = {.job = job,
                           .graph = job->graph,
                           .packer = gcd_packer_into(&job->out),
                           .by_node = gcd_heap_node_dominators(job->heap, error)};
    if (writer.by_node)
        pack_graph(&writer);
    return writer.by_node != NULL;
}

/* Writes a dump in the formats of other viewers. */

static bool fail_output(const gcd_export_job *job, ep_error *error)
{
    errno = job->write_error;
    return job->write_error ? gcd_output_fail(job->file, error) : ep_fail_memory(error, "the export");
}

bool gcd_export(gcd_heap *heap, gcd_export_format format, const gcd_output_file *file, ep_error *error)
{
    static bool (*const writers[])(gcd_export_job *, ep_error *) = {
        [GCD_EXPORT_HEAPSNAPSHOT] = gcd_export_heapsnapshot,
        [GCD_EXPORT_FOLDED] = export_folded,
        [GCD_EXPORT_MSGPACK] = export_msgpack,
        [GCD_EXPORT_SQLITE] = gcd_export_sqlite,
    };
    gcd_export_job job = {
        .heap = heap, .graph = &heap->graph, .dominators = gcd_heap_dominators(heap, error), .file = file};
    bool done = job.dominators && writers[format](&job, error);
    job.out.failed |= !done;
    bool is_written = gcd_export_flush(&job);
    ep_buffer_free(&job.leaving);
    ep_buffer_free(&job.out);
    return done && (is_written || fail_output(&job, error));
}
