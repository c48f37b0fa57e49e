/* The listed types, each with its neighbours and its main paths. */
#include "gcdump/heap/code.h"
#include "gcdump/report/html/data.h"

/* A type's second and third paths are listed if they lead to at least this part of it. */
#define MINOR_PATH_DIVISOR 50

static json_t *neighbour_json(gcd_encoder *encoder, const gcd_neighbour *neighbour)
{
    const gcd_graph *graph = &encoder->findings->heap->graph;
    const gcd_type *type = &graph->types[neighbour->type];
    bool made_up = type->kind == GCD_TYPE_MADE_UP;
    json_int_t name = made_up ? gcd_pool_root(&encoder->names, type) : gcd_encode_name(encoder, type->name);
    json_int_t field = gcd_pool_field(&encoder->names, neighbour->field >= GCD_FIRST_NAMED_FIELD
                                                           ? graph->field_names[neighbour->field]
                                                           : NULL);
    int flags =
        (neighbour->field == GCD_FIELD_WEAK_TABLE ? GCD_STEP_WEAK_KEY : 0) | (made_up ? GCD_STEP_MADE_UP : 0);
    return json_pack("[IIIIi]", name, made_up ? 0 : gcd_encode_row(encoder, type->name), field,
                     gcd_encode_number(neighbour->references), flags);
}

static json_t *neighbours_json(gcd_encoder *encoder, const gcd_neighbour_list *list)
{
    json_t *steps = json_array();
    for (size_t i = 0; i < GCD_MAX_NEIGHBOURS && list->top[i].references > 0; i++)
        gcd_encode_append(&steps, neighbour_json(encoder, &list->top[i]));
    return json_pack("[Io]", gcd_encode_number(list->references), steps);
}

static json_t *paths_json(gcd_encoder *encoder, const gcd_listing_row *row, uint64_t type_bytes)
{
    const gcd_findings *findings = encoder->findings;
    const gcd_type_paths *type_paths = &findings->summary->type_paths;
    json_t *paths = json_array();
    for (size_t i = 0; i < GCD_LISTING_TYPE_PATHS && row->type_paths[i] != GCD_NO_TYPE_PATH; i++) {
        uint64_t bytes = type_paths->items[row->type_paths[i]].figures.bytes;
        if (i > 0 && bytes < type_bytes / MINOR_PATH_DIVISOR)
            break;
        gcd_encode_append(&paths, json_pack("[II]", gcd_encode_number(bytes),
                                            gcd_encode_type_path(encoder, type_paths, row->type_paths[i])));
    }
    return paths;
}

/* Up to the last generation that has any. */
static json_t *generation_bytes_json(const gcd_type_contents *contents)
{
    size_t count = GCD_MAX_GENERATIONS;
    while (count > 0 && contents->generation_bytes[count - 1] == 0)
        count--;
    json_t *sizes = json_array();
    for (size_t i = 0; i < count; i++)
        gcd_encode_append(&sizes, gcd_encode_integer(contents->generation_bytes[i]));
    return sizes;
}

/* The page's Owner. Code of unknown origin is taken for the user's. */
static int owner_of(const gcd_findings *findings, const gcd_listing_row *row)
{
    gcd_application application = gcd_application_of(findings->summary, &findings->options);
    gcd_owner owner = gcd_owner_of_type(&application, row->type, row->meaning);
    return owner == GCD_BY_RUNTIME ? 0 : owner == GCD_BY_LIBRARY ? 1 : 2;
}

static json_t *row_json(gcd_encoder *encoder, size_t index)
{
    const gcd_findings *findings = encoder->findings;
    const gcd_listing_row *row = &findings->listing.rows[index];
    const gcd_figures *last = &row->history[findings->series->count - 1];
    const gcd_type_contents *contents = &findings->contents[index];
    json_t *values[] = {
        json_integer(gcd_encode_name(encoder, row->name)),
        json_integer(gcd_encode_name(encoder, row->key->module)),
        json_integer(gcd_encode_name(encoder, gcd_cached_version(&findings->heap->graph.columns,
                                                                 row->type->module, &encoder->versions))),
        json_integer(owner_of(findings, row)),
        gcd_encode_integer(last->retained),
        gcd_encode_counts(encoder, row->history),
        gcd_encode_sizes(encoder, row->history),
        neighbours_json(encoder, &findings->neighbours[index].holders),
        neighbours_json(encoder, &findings->neighbours[index].held),
        paths_json(encoder, row, last->bytes),
        generation_bytes_json(contents),
        gcd_encode_texts(contents->samples, contents->sample_count),
    };
    json_t *tuple = json_array();
    for (size_t i = 0; i < EP_COUNT_OF(values); i++)
        gcd_encode_append(&tuple, values[i]);
    return tuple;
}

json_t *gcd_type_data(gcd_encoder *encoder)
{
    const gcd_listing *listing = &encoder->findings->listing;
    json_t *rows = json_array();
    for (size_t i = 0; i < gcd_at_most(listing->row_count, encoder->limits->types); i++)
        gcd_encode_append(&rows, row_json(encoder, i));
    return json_pack("{so sI}", "types", rows, "typeCount", gcd_encode_number(listing->types.count));
}
