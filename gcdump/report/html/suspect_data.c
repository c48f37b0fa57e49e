/* What the search for leaks found, in its own words. */
#include "gcdump/report/html/data.h"
#include "gcdump/report/markdown.h"

#define MOST_FRAMES 16
#define MOST_IGNORED 100

static json_t *type_name_json(gcd_encoder *encoder, const char *name)
{
    return json_pack("[II]", gcd_encode_name(encoder, name), gcd_encode_row(encoder, name));
}

static json_t *held_path_json(gcd_encoder *encoder, const gcd_path *path, size_t holder)
{
    return json_pack("[II]", gcd_encode_path(encoder, path), holder == GCD_NO_STEP ? -1 : (json_int_t)holder);
}

static json_t *paths_json(gcd_encoder *encoder, const gcd_suspect *suspect)
{
    json_t *paths = json_pack("[o]", held_path_json(encoder, &suspect->path, suspect->look_here));
    for (size_t i = 0; i < suspect->other_path_count; i++)
        gcd_encode_append(&paths,
                          held_path_json(encoder, &suspect->other_paths[i], suspect->other_holders[i]));
    return paths;
}

static json_t *parts_json(gcd_encoder *encoder, const gcd_suspect *suspect)
{
    json_t *parts = json_array();
    for (size_t i = 0; i < suspect->part_count; i++)
        gcd_encode_append(&parts, json_pack("[oI]", type_name_json(encoder, suspect->parts[i].type),
                                            gcd_encode_number(suspect->parts[i].bytes)));
    return parts;
}

static json_t *remarks_json(const gcd_sites *code)
{
    json_t *remarks = json_array();
    for (const gcd_site_remark *remark = code->remarks; remark < code->remarks + code->remark_count; remark++)
        gcd_encode_append(&remarks, json_pack("[so]", remark->caption, gcd_encode_text(remark->text)));
    return remarks;
}

static json_t *stacks_json(const gcd_sites *code)
{
    json_t *stacks = json_array();
    for (const gcd_code_site *site = code->sites; site < code->sites + code->site_count; site++) {
        if (site->frame_count == 0)
            continue;
        json_t *frames =
            gcd_encode_texts((const char *const *)site->frames, gcd_at_most(site->frame_count, MOST_FRAMES));
        gcd_encode_append(&stacks, json_pack("{so sI so}", "method", gcd_encode_text(site->method), "samples",
                                             gcd_encode_number(site->samples), "frames", frames));
    }
    return stacks;
}

/* Of all findings, or of one suspect. */
static json_t *markdown_json(const gcd_fleet *fleet, const gcd_suspect *only)
{
    ep_buffer text = {0};
    gcd_write_markdown(&text, fleet, &(gcd_markdown_options){.only = only});
    json_t *string = text.failed ? NULL : json_stringn((const char *)text.bytes, text.size);
    ep_buffer_free(&text);
    return string;
}

/* Whether its figures are by the dumps that the page shows. */
static bool is_of_lead(const gcd_fleet *fleet, const gcd_suspect *suspect)
{
    for (size_t i = 0; i < fleet->finding_count; i++)
        if (suspect == &fleet->copies[i])
            return &fleet->processes[fleet->findings[i].process] == fleet->lead;
    return true;
}

static json_t *finding_json(gcd_encoder *encoder, const gcd_suspect *suspect, bool is_suspect)
{
    const gcd_fleet *fleet = encoder->findings->fleet;
    bool is_named_by_type = strcmp(suspect->heading, suspect->type->name) == 0;
    const gcd_json_member members[] = {
        {"type", type_name_json(encoder, suspect->type->name)},
        {"heading", gcd_encode_text(is_named_by_type ? NULL : suspect->heading)},
        {"confidence", json_string(gcd_confidence_name(suspect->confidence))},
        {"pattern", gcd_encode_text(suspect->pattern ? suspect->pattern->title : NULL)},
        {"advice", gcd_encode_text(suspect->pattern ? suspect->pattern->advice : NULL)},
        {"heldBy", gcd_encode_text(suspect->held_by)},
        {"reason", gcd_encode_text(suspect->reason)},
        {"detail", gcd_encode_text(suspect->detail)},
        {"state", gcd_encode_text(suspect->state)},
        {"library", gcd_encode_text(gcd_library_name(suspect))},
        {"libraryVersion", gcd_encode_text(suspect->library_version)},
        {"spread", gcd_encode_text(suspect->spread)},
        {"processes", gcd_encode_integer(suspect->processes)},
        {"rate", gcd_encode_rate(suspect->growth_per_hour)},
        {"isOfLead", json_boolean(is_of_lead(fleet, suspect))},
        {"markdown", is_suspect ? markdown_json(fleet, suspect) : json_string("")},
        {"nativeBytes", gcd_encode_integer(suspect->native_bytes)},
        {"nativeGrowth", json_integer(suspect->native_growth)},
        {"heapBytes", gcd_encode_integer(suspect->heap_bytes)},
        {"count", gcd_encode_integer(suspect->count)},
        {"retained", gcd_encode_integer(suspect->retained)},
        {"growth", json_integer(suspect->growth)},
        {"counts", gcd_encode_series(suspect->counts, suspect->dump_count)},
        {"sizes", gcd_encode_series(suspect->sizes, suspect->dump_count)},
        {"paths", paths_json(encoder, suspect)},
        {"parts", parts_json(encoder, suspect)},
        {"samples", gcd_encode_texts(suspect->samples, suspect->sample_count)},
        {"sites", remarks_json(&suspect->code)},
        {"stacks", stacks_json(&suspect->code)},
        {0},
    };
    return gcd_encode_object(members);
}

static json_t *findings_json(gcd_encoder *encoder, const gcd_suspect *list, size_t count)
{
    json_t *findings = json_array();
    for (size_t i = 0; i < gcd_at_most(count, encoder->limits->findings); i++)
        gcd_encode_append(&findings,
                          finding_json(encoder, &list[i], list == encoder->findings->fleet->leaks.suspects));
    return findings;
}

json_t *gcd_suspect_data(gcd_encoder *encoder)
{
    const gcd_leaks *leaks = &encoder->findings->fleet->leaks;
    const gcd_leaks_options *options = &encoder->findings->options;
    const gcd_json_member members[] = {
        {"suspects", findings_json(encoder, leaks->suspects, leaks->suspect_count)},
        {"suspectCount", gcd_encode_integer(leaks->suspect_count)},
        {"bounded", findings_json(encoder, leaks->bounded, leaks->bounded_count)},
        {"boundedCount", gcd_encode_integer(leaks->bounded_count)},
        {"account",
         json_pack("{sI sI sI sI sI}", "heap", (json_int_t)leaks->heap_growth, "suspects",
                   (json_int_t)leaks->growth, "bounded", (json_int_t)leaks->bounded_growth, "minor",
                   (json_int_t)leaks->minor_growth, "unexplained", (json_int_t)leaks->unexplained)},
        {"markdown", markdown_json(encoder->findings->fleet, NULL)},
        {"minor", findings_json(encoder, leaks->minor, leaks->minor_count)},
        {"minorCount", gcd_encode_integer(leaks->minor_count)},
        {"dropped", findings_json(encoder, leaks->dropped, leaks->dropped_count)},
        {"droppedCount", gcd_encode_integer(leaks->dropped_count)},
        {"largest", findings_json(encoder, leaks->largest, leaks->largest_count)},
        {"verdict", gcd_encode_text(leaks->verdict)},
        {"limits", gcd_encode_text(leaks->limits)},
        {"caveat", gcd_encode_text(leaks->caveat)},
        {"ignored", gcd_encode_texts(options->ignored, gcd_at_most(options->ignored_count, MOST_IGNORED))},
        {"lacksApplication", json_boolean(leaks->lacks_application)},
        {"minSize", gcd_encode_integer(options->min_bytes)},
        {0},
    };
    return gcd_encode_object(members);
}
