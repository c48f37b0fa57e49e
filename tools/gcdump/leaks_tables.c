/* Findings as rows, for scripts. */
#include <stdlib.h>

#include "tools/gcdump/leaks_output.h"
#include "tools/gcdump/path_output.h"

/* CSV leaves out the last few, whose nested rows would read as a path in a cell. */
#define NESTED_COLUMNS 6

static const gcd_column columns[] = {
    {.key = "type"},
    {.key = "module"},
    {.key = "pattern"},
    {.key = "count"},
    {.key = "retained"},
    {.key = "growth"},
    {.key = "holder"},
    {.key = "root"},
    {.key = "steps"},
    {.key = "other_paths"},
    {.key = "counts"},
    {.key = "sizes"},
    {.key = "advice"},
    {.key = "confidence"},
    {.key = "reason"},
    {.key = "heading"},
    {.key = "held_by"},
    {.key = "library"},
    {.key = "method"},
    {.key = "detail"},
    {.key = "native_bytes"},
    {.key = "native_growth"},
    {.key = "library_version"},
    {.key = "processes"},
    {.key = "growth_per_hour"},
    {.key = "fullness"},
    {.key = "includes"},
    {.key = "other_holders"},
    {.key = "samples"},
    {.key = "allocated_at"},
    {.key = "state"},
    {.key = "sites"},
};
static const gcd_column plain = {0};
static const gcd_column part_columns[] = {{.key = "type"}, {.key = "count"}, {.key = "bytes"}};
static const gcd_column stack_columns[] = {{.key = "share"}, {.key = "frames"}};
static const gcd_column site_columns[] = {{.key = "method"},   {.key = "file"},    {.key = "line"},
                                          {.key = "evidence"}, {.key = "samples"}, {.key = "finding"},
                                          {.key = "frames"}};

/* A finding's nested values. */
typedef struct cells {
    step_list steps, other_steps[GCD_SUSPECT_OTHER_PATHS];
    gcd_value other_paths[GCD_SUSPECT_OTHER_PATHS], other_holders[GCD_SUSPECT_OTHER_PATHS];
    gcd_value parts[GCD_SUSPECT_PARTS][EP_COUNT_OF(part_columns)], samples[GCD_SUSPECT_SAMPLES];
    gcd_value sites[GCD_MAX_SITES][EP_COUNT_OF(site_columns)], *frames[GCD_MAX_SITES];
    gcd_value stacks[GCD_MAX_SITES][EP_COUNT_OF(stack_columns)], states[GCD_SUSPECT_STATES];
    gcd_column state_columns[GCD_SUSPECT_STATES];
    size_t stack_count;
    gcd_list frame_lists[GCD_MAX_SITES];
    gcd_value *series; /* The counts, then the sizes. */
    char *holder, *other_holder_texts[GCD_SUSPECT_OTHER_PATHS];
} cells;

static char *label_of(const gcd_path *path, size_t step)
{
    ep_buffer label = {0};
    gcd_step_label(&label, path, step, 0);
    return ep_buffer_take_string(&label);
}

static bool fill_paths(cells *c, const gcd_suspect *suspect, gcd_format format)
{
    bool ok = (c->holder = label_of(&suspect->path, suspect->holder)) &&
              step_list_make(&c->steps, &suspect->path, format);
    for (size_t i = 0; ok && i < suspect->other_path_count; i++) {
        ok = step_list_make(&c->other_steps[i], &suspect->other_paths[i], format) &&
             (c->other_holder_texts[i] = label_of(&suspect->other_paths[i], suspect->other_holders[i]));
        c->other_paths[i] = GCD_LIST(&c->other_steps[i].list);
        c->other_holders[i] = GCD_TEXT(c->other_holder_texts[i]);
    }
    return ok;
}

static bool fill_sites(cells *c, const gcd_suspect *suspect)
{
    for (size_t i = 0; i < suspect->code.site_count; i++) {
        const gcd_code_site *site = &suspect->code.sites[i];
        if (!(c->frames[i] = calloc(site->frame_count + 1, sizeof(gcd_value))))
            return false;
        for (size_t frame = 0; frame < site->frame_count; frame++)
            c->frames[i][frame] = GCD_TEXT(site->frames[frame]);
        c->frame_lists[i] = (gcd_list){&plain, 1, site->frame_count, c->frames[i]};
        const gcd_value row[] = {GCD_TEXT(site->method),
                                 GCD_TEXT(site->file),
                                 site->line ? GCD_NUMBER(site->line) : GCD_NULL,
                                 GCD_TEXT(site->evidence),
                                 GCD_COUNT(site->samples),
                                 GCD_BOOL(site->is_finding),
                                 GCD_LIST(&c->frame_lists[i])};
        memcpy(c->sites[i], row, sizeof row);
        c->stacks[c->stack_count][0] = GCD_SHARE(site->share);
        c->stacks[c->stack_count][1] = GCD_LIST(&c->frame_lists[i]);
        c->stack_count += site->samples > 0;
    }
    return true;
}

static bool fill_figures(cells *c, const gcd_suspect *suspect)
{
    size_t dump_count = suspect->dump_count;
    if (!(c->series = calloc(2 * dump_count, sizeof *c->series)))
        return false;
    for (size_t i = 0; i < dump_count; i++) {
        c->series[i] = GCD_COUNT(suspect->counts[i]);
        c->series[dump_count + i] = GCD_BYTES(suspect->sizes[i]);
    }
    for (size_t i = 0; i < suspect->part_count; i++) {
        c->parts[i][0] = GCD_TYPE_NAME(suspect->parts[i].type);
        c->parts[i][1] = GCD_COUNT(suspect->parts[i].count);
        c->parts[i][2] = GCD_BYTES(suspect->parts[i].bytes);
    }
    for (size_t i = 0; i < suspect->sample_count; i++)
        c->samples[i] = GCD_TEXT(suspect->samples[i]);
    for (size_t i = 0; i < suspect->state_count; i++) {
        c->state_columns[i].key = suspect->states[i].name;
        c->states[i] = GCD_COUNT(suspect->states[i].count);
    }
    return true;
}

static void free_cells(cells *c)
{
    step_list_free(&c->steps);
    for (size_t i = 0; i < GCD_SUSPECT_OTHER_PATHS; i++) {
        step_list_free(&c->other_steps[i]);
        free(c->other_holder_texts[i]);
    }
    for (size_t i = 0; i < GCD_MAX_SITES; i++)
        free(c->frames[i]);
    free(c->series);
    free(c->holder);
}

static void emit_cells(gcd_emitter *emitter, const cells *c, const gcd_suspect *suspect)
{
    size_t dump_count = suspect->dump_count;
    const gcd_list other_paths = {&plain, 1, suspect->other_path_count, c->other_paths};
    const gcd_list other_holders = {&plain, 1, suspect->other_path_count, c->other_holders};
    const gcd_list counts = {&plain, 1, dump_count, c->series},
                   sizes = {&plain, 1, dump_count, c->series + dump_count};
    const gcd_list parts = {part_columns, EP_COUNT_OF(part_columns), suspect->part_count,
                            (const gcd_value *)c->parts};
    const gcd_list samples = {&plain, 1, suspect->sample_count, c->samples};
    const gcd_list sites = {site_columns, EP_COUNT_OF(site_columns), suspect->code.site_count,
                            (const gcd_value *)c->sites};
    const gcd_list stacks = {stack_columns, EP_COUNT_OF(stack_columns), c->stack_count,
                             (const gcd_value *)c->stacks};
    const gcd_list state = {c->state_columns, suspect->state_count, 1, c->states};
    const gcd_value row[EP_COUNT_OF(columns)] = {
        GCD_TYPE_NAME(suspect->type->name),
        GCD_TEXT(suspect->type->module),
        GCD_TEXT(suspect->pattern ? suspect->pattern->name : NULL),
        GCD_COUNT(suspect->count),
        GCD_BYTES(suspect->retained),
        dump_count > 1 ? GCD_BYTES_CHANGE(suspect->growth) : GCD_NULL,
        GCD_TEXT(c->holder),
        GCD_TEXT(gcd_root_kind_name(suspect->path.root)),
        GCD_LIST(&c->steps.list),
        GCD_LIST(&other_paths),
        GCD_LIST(&counts),
        GCD_LIST(&sizes),
        GCD_TEXT(suspect->pattern ? suspect->pattern->advice : NULL),
        GCD_TEXT(gcd_confidence_name(suspect->confidence)),
        GCD_TEXT(suspect->reason),
        GCD_TEXT(suspect->heading),
        GCD_TEXT(suspect->held_by),
        GCD_TEXT(suspect->library),
        GCD_TEXT(suspect->method),
        GCD_TEXT(suspect->detail),
        suspect->has_native ? GCD_BYTES(suspect->native_bytes) : GCD_NULL,
        suspect->has_native && dump_count > 1 ? GCD_BYTES_CHANGE(suspect->native_growth) : GCD_NULL,
        GCD_TEXT(suspect->library_version),
        GCD_COUNT(suspect->processes),
        suspect->growth_per_hour != 0 ? GCD_BYTES_CHANGE((int64_t)suspect->growth_per_hour) : GCD_NULL,
        suspect->fullness >= 0 ? GCD_SHARE(suspect->fullness) : GCD_NULL,
        GCD_LIST(&parts),
        GCD_LIST(&other_holders),
        GCD_LIST(&samples),
        GCD_LIST(&stacks),
        suspect->state_count ? GCD_MAP(&state) : GCD_NULL,
        GCD_LIST(&sites),
    };
    gcd_emit_row(emitter, row);
}

static bool emit_table(gcd_emitter *emitter, const char *key, const gcd_suspect *findings, size_t count)
{
    gcd_format format = gcd_emit_settings(emitter)->format;
    gcd_emit_table(emitter, key, columns,
                   EP_COUNT_OF(columns) - (format == GCD_FORMAT_CSV ? NESTED_COLUMNS : 0));
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        cells c = {0};
        ok = fill_paths(&c, &findings[i], format) && fill_sites(&c, &findings[i]) &&
             fill_figures(&c, &findings[i]);
        if (ok)
            emit_cells(emitter, &c, &findings[i]);
        free_cells(&c);
    }
    return ok;
}

bool emit_finding_tables(gcd_emitter *emitter, const gcd_leaks *leaks)
{
    gcd_emit_fact(emitter, "verdict", NULL, GCD_TEXT(leaks->verdict));
    gcd_emit_fact(emitter, "limits", NULL, GCD_TEXT(leaks->limits));
    const struct {
        const char *key;
        int64_t bytes;
    } sums[] = {{"heap_growth", leaks->heap_growth},
                {"bounded_growth", leaks->bounded_growth},
                {"minor_growth", leaks->minor_growth},
                {"unexplained", leaks->unexplained},
                {"gated_growth", leaks->gated_growth}};
    for (size_t i = 0; i < EP_COUNT_OF(sums); i++)
        gcd_emit_fact(emitter, sums[i].key, NULL,
                      leaks->dump_count > 1 ? GCD_BYTES_CHANGE(sums[i].bytes) : GCD_NULL);
    return emit_table(emitter, "suspects", leaks->suspects, leaks->suspect_count) &&
           emit_table(emitter, "bounded", leaks->bounded, leaks->bounded_count) &&
           emit_table(emitter, "minor", leaks->minor, leaks->minor_count) &&
           emit_table(emitter, "dropped", leaks->dropped, leaks->dropped_count) &&
           emit_table(emitter, "largest", leaks->largest, leaks->largest_count);
}
