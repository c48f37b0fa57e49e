#include <stdlib.h>

#include "gcdump/analysis/async/stacks.h"
#include "gcdump/analysis/sites/sites.h"
#include "gcdump/report/overview.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/path_output.h"
#include "tools/gcdump/target_input.h"

#define TABLE_ROWS 100
#define FIGURES_WIDTH 20

static const gcd_column columns[] = {
    {"stack", NULL, 0},
    {"depth", NULL, GCD_COLUMN_INDENT},
    {"count", "Count", 0},
    {"waits", NULL, 0},
    {"retained", "Retained", 0},
    {"name", NULL, 0},
    {NULL, "What is awaited, then who awaits it", 0},
    {"kind", NULL, 0},
    {"cycle", NULL, 0},
    {"type", NULL, 0},
    {"example", NULL, 0},
    {"await", NULL, 0},
    {"line", NULL, 0},
};

/* "Shop/Cart.cs:12", which the caller frees; or NULL. */
static char *line_of(gcd_site_evidence *evidence, const gcd_async_frame *frame)
{
    ep_buffer text = {0};
    bool is_known =
        frame->is_method && evidence &&
        (frame->il_offset >= 0 ? gcd_put_offset_line(&text, evidence, frame->name, (uint32_t)frame->il_offset)
                               : gcd_put_method_line(&text, evidence, frame->name, frame->await));
    return is_known ? ep_buffer_take_string(&text) : NULL;
}

static void emit_frame(gcd_emitter *emitter, const gcd_graph *graph, gcd_site_evidence *evidence,
                       uint64_t stack, const gcd_async_frame *frame)
{
    ep_buffer text = {0};
    char *line = line_of(evidence, frame);
    if (line)
        ep_buffer_printf(&text, "  %s", line);
    else if (frame->await > 0)
        ep_buffer_printf(&text, "  (await %d)", frame->await + 1);
    size_t width = gcd_emit_settings(emitter)->width,
           used = FIGURES_WIDTH + 2 * (size_t)frame->depth + text.size;
    char *place = ep_buffer_take_string(&text);
    member_name method;
    gcd_value name = frame->is_method
                         ? member_cell(frame->name, width > used ? width - used : width > 0, &method)
                         : GCD_TYPE_NAME(frame->name);
    if (place && *place)
        ep_buffer_printf(&text, "%s%s", name.text, place);
    char *with_place = ep_buffer_take_string(&text);
    name = with_place && *with_place ? GCD_TEXT(with_place) : name;
    uint64_t address = graph->addresses ? graph->addresses[frame->example] : 0;
    gcd_emit_row(emitter,
                 (gcd_value[]){GCD_NUMBER(stack), GCD_NUMBER(frame->depth), GCD_COUNT(frame->count),
                               GCD_COUNT(frame->waits), GCD_BYTES(frame->retained), GCD_TEXT(frame->name),
                               name, GCD_TEXT(frame->is_method ? "method" : "task"),
                               GCD_BOOL(frame->is_cycle), GCD_TEXT(graph->types[frame->type].name),
                               address ? GCD_ADDRESS(address) : GCD_NULL,
                               frame->await >= 0 ? GCD_NUMBER((uint64_t)frame->await + 1) : GCD_NULL,
                               line ? GCD_TEXT(line) : GCD_NULL});
    free(line);
    free(place);
    free(with_place);
}

static void emit_frames(gcd_emitter *emitter, const gcd_graph *graph, const char *sysroot,
                        const gcd_async_stacks *stacks)
{
    gcd_site_evidence *evidence = gcd_site_evidence_take(graph, NULL);
    gcd_open_program(evidence, sysroot, NULL);
    gcd_emit_table(emitter, "frames", columns, EP_COUNT_OF(columns));
    uint64_t stack = 0;
    for (size_t i = 0; i < stacks->frame_count; i++) {
        stack += stacks->frames[i].depth == 0;
        emit_frame(emitter, graph, evidence, stack, &stacks->frames[i]);
    }
    gcd_site_evidence_free(evidence);
}

static exit_status print_stacks(const arguments *arguments, const gcd_heap *heap,
                                const gcd_async_stacks *stacks)
{
    gcd_emitter *emitter = result_open(arguments, TABLE_ROWS);
    if (!emitter)
        return EXIT_FAILED;
    gcd_emit_fact(emitter, "complete", NULL, gcd_complete_value(&heap->facts.verdict));
    gcd_emit_fact(emitter, "methods", "Waiting methods", GCD_COUNT(stacks->methods));
    gcd_emit_fact(emitter, "retained", "Retained", GCD_BYTES(stacks->retained));
    gcd_emit_fact(emitter, "cut", NULL, GCD_BOOL(stacks->is_cut));
    if (stacks->frame_count > 0 || result_format(arguments) != GCD_FORMAT_TABLE)
        emit_frames(emitter, &heap->graph, option_text(arguments, "sysroot"), stacks);
    for (size_t i = 0; i < stacks->frame_count; i++)
        if (stacks->frames[i].is_cycle)
            gcd_emit_line(emitter, GCD_STRONG, "Deadlock: the stack that starts at %s awaits itself.",
                          stacks->frames[i].name);
    if (stacks->is_cut)
        gcd_notify(&console, GCD_WARNING,
                   "the waits join too often to list every frame; the totals are whole");
    return result_close(emitter, EXIT_DONE);
}

static exit_status run(const arguments *arguments)
{
    gcd_heap heap;
    exit_status status = load_dump_or_target(arguments, WITH_FIELDS | WITH_ADDRESSES, &heap);
    if (status != EXIT_DONE)
        return status;
    ep_error error;
    const gcd_dominators *dominators = gcd_heap_dominators(&heap, &error);
    gcd_async_stacks stacks = {0};
    bool ok = dominators && gcd_async_stacks_find(&heap.graph, dominators, &stacks, &error);
    status = ok ? print_stacks(arguments, &heap, &stacks) : fail_with(&error);
    gcd_async_stacks_free(&stacks);
    gcd_heap_free(&heap);
    return status;
}

static const example examples[] = {
    {"gcdump async app.gcdump", "Where the async methods wait, and what they keep alive."},
    {"gcdump async -p 1234 --format json", "The same for a running process, with an address for each frame."},
    {0},
};

const command async_command = {
    .name = "async",
    .synopsis = "DUMP | -p PID",
    .summary = "Merge the waiting async methods into stacks",
    .description =
        "A stack starts at what is awaited, such as a semaphore's task. Each line below it is a method "
        "or task that resumes when the one above completes. Count is the number of objects at that "
        "place, and Retained is what they keep alive.\n"
        "Any dump will do: field names are used if it has them.",
    .max_operands = 1,
    .options = {top_options, format_options, dump_options, target_options, sparing_options},
    .examples = examples,
    .run = run,
};
