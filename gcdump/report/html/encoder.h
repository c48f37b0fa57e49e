/* What the parts of the page's data share: its names, its rows of types and the steps of its paths.
 * page/data.js describes the result. Every function that gives JSON gives a new value, or NULL when out of
 * memory; json_pack and gcd_encode_append pass that on, so only the outermost result needs checking. */
#ifndef GCD_HTML_ENCODER_H
#define GCD_HTML_ENCODER_H

#include <jansson.h>

#include "gcdump/analysis/paths/path.h"
#include "gcdump/heap/types.h"
#include "gcdump/report/html/findings.h"

/* The names that a page shows. Each stands once, and the rest of the data refers to it by number. */

/* Texts are remembered by address, so they must last as long as the pool. Running out of memory sticks. */
typedef struct gcd_name_pool {
    size_t width; /* Longer names are shortened. */
    size_t shortened_count;
    gcd_type_table texts;
    ep_id_map by_address;
    bool failed;
} gcd_name_pool;

/* NULL is the empty name. */
uint32_t gcd_pool_name(gcd_name_pool *pool, const char *text);
/* These two spell their text as paths do in a terminal. `field` may be NULL. */
uint32_t gcd_pool_root(gcd_name_pool *pool, const gcd_type *root);
uint32_t gcd_pool_field(gcd_name_pool *pool, const char *field);

/* The most of each thing that is written. */
typedef struct gcd_data_limits {
    size_t types, tree_rows, changes, name_width;
    size_t findings; /* In each list of suspects, async stacks or strings. */
} gcd_data_limits;

enum {
    GCD_STEP_CHAIN = 1,
    GCD_STEP_WEAK_KEY = 2,
    GCD_STEP_MADE_UP = 4,
    GCD_STEP_UNREACHED = 8,
    GCD_STEP_SINGLETON = 16,
    GCD_STEP_ROOT_SCOPE = 32,
    GCD_STEP_MORE_FIELDS = 64,
};

typedef struct gcd_encoder {
    const gcd_findings *findings;
    const gcd_data_limits *limits;
    gcd_name_pool names;
    ep_id_map row_by_address; /* Of the name, which tells two types of one name apart. */
    ep_id_map row_by_name;    /* By the name's number, for a type as an earlier dump spells it. */
    ep_id_map step_by_hash;
    ep_id_map versions; /* For gcd_cached_version. */
    json_t *steps;
    bool failed;
} gcd_encoder;

/* Both are borrowed. Free the encoder whatever the result. */
bool gcd_encoder_start(gcd_encoder *encoder, const gcd_findings *findings, const gcd_data_limits *limits);
void gcd_encoder_free(gcd_encoder *encoder);

/* Takes the value. If either is NULL the array is freed, and becomes NULL. */
void gcd_encode_append(json_t **array, json_t *value);

typedef struct gcd_json_member {
    const char *key; /* NULL ends an array of members. */
    json_t *value;
} gcd_json_member;

/* Takes the values. */
json_t *gcd_encode_object(const gcd_json_member *members);

/* For json_pack's "I". */
static inline json_int_t gcd_encode_number(uint64_t number)
{
    return number < INT64_MAX ? (json_int_t)number : INT64_MAX;
}

static inline json_t *gcd_encode_integer(uint64_t number)
{
    return json_integer(gcd_encode_number(number));
}

static inline size_t gcd_at_most(size_t value, size_t bound)
{
    return value < bound ? value : bound;
}

json_int_t gcd_encode_name(gcd_encoder *encoder, const char *name);
/* One more than the row of the type with this name, or 0 if it is not listed. */
json_int_t gcd_encode_row(gcd_encoder *encoder, const char *name);
json_int_t gcd_encode_path(gcd_encoder *encoder, const gcd_path *path);
json_int_t gcd_encode_type_path(gcd_encoder *encoder, const gcd_type_paths *type_paths, uint32_t type_path);

/* A string of any bytes, cut to a length that a page can show. NULL is the empty text. */
json_t *gcd_encode_text(const char *text);
/* "about 40 MB an hour", or the empty text for no growth. */
json_t *gcd_encode_rate(double bytes_per_hour);
json_t *gcd_encode_texts(const char *const *texts, size_t count);
/* These three give an array with a number for each dump. */
json_t *gcd_encode_series(const uint64_t *values, size_t count);
json_t *gcd_encode_counts(const gcd_encoder *encoder, const gcd_figures *history);
json_t *gcd_encode_sizes(const gcd_encoder *encoder, const gcd_figures *history);

#endif
