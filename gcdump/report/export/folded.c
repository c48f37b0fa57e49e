/* The grouped dominator tree as folded stacks: "root;holder;type 1234", one line for each row. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "gcdump/analysis/paths/tree.h"
#include "gcdump/report/export/formats.h"
#include "gcdump/report/table/escape.h"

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

bool gcd_export_folded(gcd_export_job *job, ep_error *error)
{
    gcd_tree tree;
    gcd_tree_options options = {.max_depth = DEEPEST_STACK, .with_fields = true};
    if (!gcd_tree_build(job->graph, job->dominators, &options, &tree, error))
        return false;
    put_rows(job, &tree);
    gcd_tree_free(&tree);
    return true;
}
