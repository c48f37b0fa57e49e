/* What the search for leaks found, in its own words. */
#include "gcdump/report/html/data.h"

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

static json_t *sites_json(const gcd_suspect *suspect)
{
    json_t *sites = json_array();
    for (size_t i = 0; i < suspect->site_count; i++) {
        const gcd_suspect_site *site = &suspect->sites[i];
        json_t *frames = gcd_encode_texts(site->frames, gcd_at_most(site->frame_count, MOST_FRAMES));
        gcd_encode_append(&sites, json_pack("{sf so sI}", "share", site->share, "frames", frames, "ownCount",
                                            gcd_encode_number(site->own_count)));
    }
    return sites;
}

static json_t *finding_json(gcd_encoder *encoder, const gcd_suspect *suspect, size_t dump_count)
{
    bool is_named_by_type = strcmp(suspect->heading, suspect->type->name) == 0;
    const gcd_member members[] = {
        {"type", type_name_json(encoder, suspect->type->name)},
        {"heading", gcd_encode_text(is_named_by_type ? NULL : suspect->heading)},
        {"confidence", json_string(gcd_confidence_name(suspect->confidence))},
        {"pattern", gcd_encode_text(suspect->pattern ? suspect->pattern->title : NULL)},
        {"advice", gcd_encode_text(suspect->pattern ? suspect->pattern->advice : NULL)},
        {"heldBy", gcd_encode_text(suspect->held_by)},
        {"reason", gcd_encode_text(suspect->reason)},
        {"detail", gcd_encode_text(suspect->detail)},
        {"count", gcd_encode_integer(suspect->count)},
        {"retained", gcd_encode_integer(suspect->retained)},
        {"growth", json_integer(suspect->growth)},
        {"counts", gcd_encode_series(suspect->counts, dump_count)},
        {"sizes", gcd_encode_series(suspect->sizes, dump_count)},
        {"paths", paths_json(encoder, suspect)},
        {"parts", parts_json(encoder, suspect)},
        {"samples", gcd_encode_texts(suspect->samples, suspect->sample_count)},
        {"sites", sites_json(suspect)},
        {0},
    };
    return gcd_encode_object(members);
}

static json_t *findings_json(gcd_encoder *encoder, const gcd_suspect *list, size_t count)
{
    const gcd_leaks *leaks = &encoder->findings->judgement.leaks;
    size_t dump_count = list == leaks->largest ? 1 : leaks->dump_count;
    json_t *findings = json_array();
    for (size_t i = 0; i < gcd_at_most(count, encoder->limits->findings); i++)
        gcd_encode_append(&findings, finding_json(encoder, &list[i], dump_count));
    return findings;
}

json_t *gcd_suspect_data(gcd_encoder *encoder)
{
    const gcd_leaks *leaks = &encoder->findings->judgement.leaks;
    const gcd_leaks_options *options = &encoder->findings->options;
    const gcd_member members[] = {
        {"suspects", findings_json(encoder, leaks->suspects, leaks->suspect_count)},
        {"suspectCount", gcd_encode_integer(leaks->suspect_count)},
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
