/* The leak suspects. */
#include "gcdump/report/html/data.h"

static json_t *type_name_json(gcd_encoder *encoder, const char *name)
{
    return json_pack("[II]", gcd_encode_name(encoder, name), gcd_encode_row(encoder, name));
}

static json_t *paths_json(gcd_encoder *encoder, const gcd_suspect *suspect)
{
    json_t *paths = json_pack("[I]", gcd_encode_path(encoder, &suspect->path));
    for (size_t i = 0; i < suspect->other_path_count; i++)
        gcd_encode_append(&paths, json_integer(gcd_encode_path(encoder, &suspect->other_paths[i])));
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

static json_t *suspect_json(gcd_encoder *encoder, const gcd_suspect *suspect)
{
    ep_buffer held_by = {0};
    gcd_step_label(&held_by, &suspect->path, suspect->holder, encoder->limits->name_width);
    const gcd_member members[] = {
        {"type", type_name_json(encoder, suspect->type->name)},
        {"pattern", gcd_encode_text(suspect->pattern ? suspect->pattern->title : NULL)},
        {"advice", gcd_encode_text(suspect->pattern ? suspect->pattern->advice : NULL)},
        {"count", gcd_encode_integer(suspect->count)},
        {"retained", gcd_encode_integer(suspect->retained)},
        {"growth", json_integer(suspect->growth)},
        {"counts", gcd_encode_series(encoder, suspect->counts)},
        {"sizes", gcd_encode_series(encoder, suspect->sizes)},
        {"heldBy", gcd_encode_buffer(&held_by)},
        {"holder", gcd_encode_integer(suspect->holder)},
        {"paths", paths_json(encoder, suspect)},
        {"parts", parts_json(encoder, suspect)},
        {0},
    };
    return gcd_encode_object(members);
}

json_t *gcd_suspect_data(gcd_encoder *encoder)
{
    const gcd_leaks *leaks = &encoder->findings->leaks;
    json_t *suspects = json_array();
    for (size_t i = 0; i < gcd_at_most(leaks->suspect_count, encoder->limits->suspects); i++)
        gcd_encode_append(&suspects, suspect_json(encoder, &leaks->suspects[i]));
    return json_pack("{so sI s[]}", "suspects", suspects, "suspectCount",
                     gcd_encode_number(leaks->suspect_count), "limits");
}
