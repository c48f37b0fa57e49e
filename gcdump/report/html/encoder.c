#include "gcdump/report/html/encoder.h"

#include <stdlib.h>
#include <xxhash.h>

#include "gcdump/base/shorten.h"
#include "gcdump/base/units.h"
#include "gcdump/report/table/escape.h"

/* The names that a page shows. */

/* The top bits of a key tell a label from the text at its address. */
#define ROOT_KEY ((uint64_t)1 << 62)
#define FIELD_KEY ((uint64_t)2 << 62)

/* Characters of no width can make a name long in bytes however narrow it is. */
static uint32_t add(gcd_name_pool *pool, uint64_t key, ep_buffer *narrowed)
{
    char *text = gcd_displayable(narrowed, 2 * pool->width);
    uint32_t index = text ? gcd_type_table_add(&pool->texts, text, NULL, GCD_TYPE_OBJECT) : GCD_NO_TYPE;
    free(text);
    pool->failed |= index == GCD_NO_TYPE || !ep_id_map_add(&pool->by_address, key, index);
    return index;
}

uint32_t gcd_pool_name(gcd_name_pool *pool, const char *text)
{
    const uint64_t *known = ep_id_map_find(&pool->by_address, (uintptr_t)text);
    if (known)
        return (uint32_t)*known;
    ep_buffer narrowed = {0};
    gcd_shorten_type_name(&narrowed, text ? text : "", pool->width);
    uint32_t count_before = pool->texts.count;
    uint32_t index = add(pool, (uintptr_t)text, &narrowed);
    pool->shortened_count += index == count_before && text && gcd_display_width(text) > pool->width;
    return index;
}

static uint32_t label(gcd_name_pool *pool, uint64_t key, const gcd_path *path)
{
    const uint64_t *known = ep_id_map_find(&pool->by_address, key);
    if (known)
        return (uint32_t)*known;
    ep_buffer text = {0};
    gcd_step_label(&text, path, 0, pool->width);
    return add(pool, key, &text);
}

uint32_t gcd_pool_root(gcd_name_pool *pool, const gcd_type *root)
{
    return label(pool, ROOT_KEY | (uintptr_t)root,
                 &(gcd_path){.steps = &(gcd_step){.type = root->name}, .step_count = 1, .root_type = root});
}

uint32_t gcd_pool_field(gcd_name_pool *pool, const char *field)
{
    gcd_step step = {.field = field, .count = 1};
    return label(pool, FIELD_KEY | (uintptr_t)field, &(gcd_path){.steps = &step, .step_count = 1});
}

static void pool_free(gcd_name_pool *pool)
{
    gcd_type_table_free(&pool->texts);
    ep_id_map_free(&pool->by_address);
}

/* What the parts of the page's data share: its names, its rows of types and the steps of its paths. */

#define LONGEST_TEXT 800

static bool index_rows(gcd_encoder *encoder)
{
    const gcd_findings *findings = encoder->findings;
    const gcd_graph *graph = &findings->heap->graph;
    const gcd_summary *summary = findings->summary;
    size_t row_count = gcd_at_most(findings->listing.row_count, encoder->limits->types);
    bool ok = true;
    for (uint32_t row = 0; ok && row < row_count; row++) {
        uint32_t name = gcd_pool_name(&encoder->names, findings->listing.rows[row].name);
        ok = ep_id_map_add(&encoder->row_by_name, name, row) != NULL;
    }
    /* Paths borrow a type's name from the summary, and the tree from the graph. */
    for (uint32_t type = 0; ok && type < graph->type_count; type++) {
        uint32_t row = findings->listing.row_of_type[type];
        ok = row >= row_count ||
             (ep_id_map_add(&encoder->row_by_address, (uintptr_t)graph->types[type].name, row) &&
              ep_id_map_add(&encoder->row_by_address, (uintptr_t)summary->types[type].name, row));
    }
    return ok;
}

bool gcd_encoder_start(gcd_encoder *encoder, const gcd_findings *findings, const gcd_data_limits *limits)
{
    *encoder = (gcd_encoder){
        .findings = findings, .limits = limits, .names.width = limits->name_width, .steps = json_array()};
    return encoder->steps && index_rows(encoder);
}

void gcd_encoder_free(gcd_encoder *encoder)
{
    json_decref(encoder->steps);
    pool_free(&encoder->names);
    ep_id_map_free(&encoder->row_by_address);
    ep_id_map_free(&encoder->row_by_name);
    ep_id_map_free(&encoder->step_by_hash);
    ep_id_map_free(&encoder->versions);
}

void gcd_encode_append(json_t **array, json_t *value)
{
    if (json_array_append_new(*array, value) != 0) {
        json_decref(*array);
        *array = NULL;
    }
}

json_t *gcd_encode_object(const gcd_json_member *members)
{
    json_t *object = json_object();
    for (; members->key; members++) {
        if (json_object_set_new(object, members->key, members->value) != 0) {
            json_decref(object);
            object = NULL;
        }
    }
    return object;
}

json_int_t gcd_encode_name(gcd_encoder *encoder, const char *name)
{
    return gcd_pool_name(&encoder->names, name);
}

json_int_t gcd_encode_row(gcd_encoder *encoder, const char *name)
{
    const uint64_t *row = ep_id_map_find(&encoder->row_by_address, (uintptr_t)name);
    if (!row)
        row = ep_id_map_find(&encoder->row_by_name, gcd_pool_name(&encoder->names, name));
    return row ? (json_int_t)*row + 1 : 0;
}

/* Returns the path that is `before` and then this step. */
static json_int_t add_step(gcd_encoder *encoder, json_int_t before, const gcd_path *path, size_t index)
{
    const gcd_step *step = &path->steps[index];
    bool is_root = index == 0 && path->root_type;
    const json_int_t values[] = {
        before,
        is_root ? gcd_pool_root(&encoder->names, path->root_type) : gcd_encode_name(encoder, step->type),
        step->count > 0 ? gcd_encode_row(encoder, step->type) : 0,
        gcd_pool_field(&encoder->names, step->field),
        gcd_encode_number(step->count),
        (step->chain ? GCD_STEP_CHAIN : 0) | (step->weak_key ? GCD_STEP_WEAK_KEY : 0) |
            (step->count == 0 ? GCD_STEP_MADE_UP : 0) |
            (step->singleton == GCD_SINGLETON ? GCD_STEP_SINGLETON : 0) |
            (step->singleton == GCD_ROOT_SCOPE ? GCD_STEP_ROOT_SCOPE : 0) |
            (index == 0 && path->root == GCD_ROOT_NONE ? GCD_STEP_UNREACHED : 0),
    };
    uint64_t *known = ep_id_map_add(&encoder->step_by_hash, XXH3_64bits(values, sizeof values), 0);
    if (known && *known == 0) {
        gcd_encode_append(&encoder->steps, json_pack("[IIIIII]", values[0], values[1], values[2], values[3],
                                                     values[4], values[5]));
        *known = json_array_size(encoder->steps);
    }
    encoder->failed |= !known;
    return known ? (json_int_t)*known : 0;
}

json_int_t gcd_encode_path(gcd_encoder *encoder, const gcd_path *path)
{
    json_int_t encoded = 0;
    for (size_t i = 0; i < path->step_count; i++)
        encoded = add_step(encoder, encoded, path, i);
    return encoded;
}

json_int_t gcd_encode_type_path(gcd_encoder *encoder, const gcd_type_paths *type_paths, uint32_t type_path)
{
    gcd_path path;
    if (!gcd_type_path_path(type_paths, type_path, &path, NULL)) {
        encoder->failed = true;
        return 0;
    }
    json_int_t encoded = gcd_encode_path(encoder, &path);
    gcd_path_free(&path);
    return encoded;
}

json_t *gcd_encode_text(const char *text)
{
    ep_buffer copy = {0};
    ep_buffer_string(&copy, text ? text : "");
    char *shown = gcd_displayable(&copy, LONGEST_TEXT);
    json_t *string = json_string(shown);
    free(shown);
    return string;
}

json_t *gcd_encode_rate(double bytes_per_hour)
{
    return bytes_per_hour >= 1 ? json_sprintf("about %s", gcd_rate_text(bytes_per_hour).text)
                               : json_string("");
}

json_t *gcd_encode_texts(const char *const *texts, size_t count)
{
    json_t *strings = json_array();
    for (size_t i = 0; i < count; i++)
        gcd_encode_append(&strings, gcd_encode_text(texts[i]));
    return strings;
}

json_t *gcd_encode_series(const uint64_t *values, size_t count)
{
    json_t *series = json_array();
    for (size_t dump = 0; dump < count; dump++)
        gcd_encode_append(&series, gcd_encode_integer(values[dump]));
    return series;
}

json_t *gcd_encode_counts(const gcd_encoder *encoder, const gcd_figures *history)
{
    json_t *series = json_array();
    for (size_t dump = 0; dump < encoder->findings->series->count; dump++)
        gcd_encode_append(&series, gcd_encode_integer(history[dump].count));
    return series;
}

json_t *gcd_encode_sizes(const gcd_encoder *encoder, const gcd_figures *history)
{
    json_t *series = json_array();
    for (size_t dump = 0; dump < encoder->findings->series->count; dump++)
        gcd_encode_append(&series, gcd_encode_integer(history[dump].bytes));
    return series;
}
