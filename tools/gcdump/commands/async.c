#include "gcdump/analysis/async/stacks.h"
#include "gcdump/report/overview.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/heap_input.h"
#include "tools/gcdump/member_name.h"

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
};

static void emit_frames(gcd_emitter *emitter, const gcd_graph *graph, const gcd_async_stacks *stacks)
{
    gcd_emit_table(emitter, "frames", columns, EP_COUNT_OF(columns));
    size_t width = gcd_emit_settings(emitter)->width;
    uint64_t stack = 0;
    for (size_t i = 0; i < stacks->frame_count; i++) {
        const gcd_async_frame *frame = &stacks->frames[i];
        uint64_t address = graph->addresses ? graph->addresses[frame->example] : 0;
        size_t used = FIGURES_WIDTH + 2 * (size_t)frame->depth,
               room = width > used ? width - used : width > 0;
        member_name method;
        stack += frame->depth == 0;
        gcd_emit_row(emitter,
                     (gcd_value[]){GCD_NUMBER(stack), GCD_NUMBER(frame->depth), GCD_COUNT(frame->count),
                                   GCD_COUNT(frame->waits), GCD_BYTES(frame->retained), GCD_TEXT(frame->name),
                                   frame->is_method ? member_cell(frame->name, room, &method)
                                                    : GCD_TYPE_NAME(frame->name),
                                   GCD_TEXT(frame->is_method ? "method" : "task"), GCD_BOOL(frame->is_cycle),
                                   GCD_TEXT(graph->types[frame->type].name),
                                   address ? GCD_ADDRESS(address) : GCD_NULL});
    }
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
        emit_frames(emitter, &heap->graph, stacks);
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
