#include "gcdump/analysis/values/duplicates.h"
#include "gcdump/base/units.h"
#include "gcdump/heap/contents.h"
#include "gcdump/report/overview.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/path_output.h"
#include "tools/gcdump/target_input.h"

#define TABLE_ROWS 25

static const gcd_column columns[] = {
    {"wasted", "Wasted", GCD_COLUMN_BAR},
    {"copies", "Copies", 0},
    {"length", NULL, 0},
    {"holder", NULL, 0},
    {NULL, "Mostly held by", 0},
    {"held", NULL, 0},
    {"value", "String", 0},
};

static void emit_notes(gcd_emitter *emitter, const gcd_duplicates *found, size_t shown, bool is_stored)
{
    if (found->duplicated > shown)
        gcd_emit_line(emitter, GCD_FAINT, "... and %s more (--all shows %s)",
                      gcd_count_text(found->duplicated - shown).text,
                      is_stored && found->duplicated > found->row_count ? "those that the dump keeps"
                                                                        : "them");
    if (found->compared < found->strings)
        gcd_emit_line(emitter, GCD_PLAIN, "This is a sample: %s of the strings were compared. %s",
                      gcd_count_text(found->compared).text,
                      found->is_lower_bound ? "The figures count those alone."
                                            : "The figures are estimates, and strings with few copies are "
                                              "missed. On a core they are exact.");
}

static exit_status print_duplicates(const arguments *arguments, const gcd_heap *heap,
                                    const gcd_duplicates *found, bool is_stored)
{
    gcd_emitter *emitter = result_open(arguments, TABLE_ROWS);
    if (!emitter)
        return EXIT_FAILED;
    gcd_emit_fact(emitter, "complete", NULL, gcd_complete_value(&heap->facts.verdict));
    gcd_emit_fact(emitter, "strings", "Strings", GCD_COUNT(found->strings));
    gcd_emit_fact(emitter, "compared", NULL, GCD_COUNT(found->compared));
    gcd_emit_fact(emitter, "exact", NULL, GCD_BOOL(found->compared == found->strings));
    gcd_emit_fact(emitter, "duplicated", "With copies", GCD_COUNT(found->duplicated));
    gcd_emit_fact(emitter, "wasted", "Wasted", GCD_BYTES(found->wasted));
    if (found->row_count > 0 || result_format(arguments) != GCD_FORMAT_TABLE)
        gcd_emit_table(emitter, "duplicates", columns, EP_COUNT_OF(columns));
    size_t width = gcd_emit_settings(emitter)->width;
    size_t limit = result_row_limit(arguments, TABLE_ROWS),
           shown = limit > 0 && limit < found->row_count ? limit : found->row_count;
    for (size_t i = 0; i < shown; i++) {
        member_name holder;
        const gcd_duplicate *row = &found->rows[i];
        gcd_emit_row(emitter,
                     (gcd_value[]){GCD_BYTES(row->wasted), GCD_COUNT(row->copies), GCD_COUNT(row->length),
                                   GCD_TEXT(*row->holder ? row->holder : NULL),
                                   member_cell(row->holder, width / 4, &holder), GCD_COUNT(row->held),
                                   GCD_TEXT(row->text)});
    }
    emit_notes(emitter, found, shown, is_stored);
    return result_close(emitter, EXIT_DONE);
}

static exit_status run(const arguments *arguments)
{
    gcd_heap heap;
    exit_status status = load_dump_or_target(arguments, WITH_FIELDS | WITH_ADDRESSES | WITH_CONTENTS, &heap);
    if (status != EXIT_DONE)
        return status;
    ep_error error = {0};
    gcd_duplicates found = {0};
    gcd_duplicates_limits limits = {.rows = result_row_limit(arguments, TABLE_ROWS)};
    bool is_stored = !gcd_heap_contents(&heap) && gcd_duplicates_stored(&heap.graph.columns, &found, &error);
    bool can_compare =
        gcd_heap_contents(&heap) || gcd_find_text_column(&heap.graph.columns, GCD_COLUMN_VALUE);
    bool ok = is_stored || (can_compare && gcd_duplicates_find(&heap, &limits, &found, &error));
    if (!ok && error.status == EP_E_NOT_FOUND && !target_given(arguments))
        ep_error_advise(&error,
                        "give a core or a process (-p PID), or take the dump with `gcdump collect --values`");
    status = ok ? print_duplicates(arguments, &heap, &found, is_stored) : fail_with(&error);
    gcd_duplicates_free(&found);
    gcd_heap_free(&heap);
    return status;
}

static const example examples[] = {
    {"gcdump strings -p 1234", "The strings that a running process holds many times over."},
    {"gcdump strings core.1234 --all --format csv", "All of them, from a core."},
    {0},
};

const command strings_command = {
    .name = "strings",
    .synopsis = "DUMP | -p PID",
    .summary = "List duplicated strings, with the field that holds them",
    .description =
        "Wasted is the size of all copies of a string but one. Whole strings are compared, and their "
        "first 120 characters are shown.\n"
        "It needs the strings' contents: a core, a process, or a dump that was taken with --values. Such a "
        "dump keeps the 100 largest rows, and says if they come from a sample.",
    .max_operands = 1,
    .options = {top_options, format_options, dump_options, target_options, sparing_options},
    .examples = examples,
    .run = run,
};
