/* Types match across dumps by name and by their module's file name, wherever that was loaded from. If only
 * some dumps have qualified names, they match by the stock names, which all have. Tokens tell apart nested
 * types of one stock name, but only within one build of a program. */
#include "gcdump/report/html/listing.h"

#include <stdlib.h>

typedef struct weighed_type {
    uint32_t type;
    uint64_t weight;
} weighed_type;

/* A dump may come from Windows. */
static char *file_name_of(char *module)
{
    char *name = module + strlen(module);
    while (name > module && name[-1] != '/' && name[-1] != '\\')
        name--;
    return name;
}

/* Adds the type if it is new. GCD_NO_TYPE for one that has no objects in this dump, and when out of memory.
 */
static uint32_t listing_type(gcd_listing *listing, const gcd_summary *summary, uint32_t index)
{
    const gcd_type *type = &summary->types[index];
    if (summary->census.types[index].count == 0)
        return GCD_NO_TYPE;
    gcd_type key = {.name = listing->match.stock_names && type->stock_name ? type->stock_name : type->name,
                    .module = file_name_of(type->module),
                    .kind = type->kind,
                    .token = listing->match.tokens ? type->token : 0};
    return gcd_type_table_put(&listing->types, &key);
}

static bool gather_types(gcd_listing *listing, const gcd_summary *summary)
{
    for (uint32_t i = 0; i < summary->type_count; i++)
        if (listing_type(listing, summary, i) == GCD_NO_TYPE && summary->census.types[i].count > 0)
            return false;
    return true;
}

static void weigh_types(gcd_listing *listing, const gcd_summary *summary, weighed_type *weighed)
{
    for (uint32_t i = 0; i < summary->type_count; i++) {
        uint32_t type = listing_type(listing, summary, i);
        const gcd_figures *figures = &summary->census.types[i];
        uint64_t weight = figures->retained > figures->bytes ? figures->retained : figures->bytes;
        if (type != GCD_NO_TYPE && weight > weighed[type].weight)
            weighed[type].weight = weight;
    }
}

static int heaviest_first(const void *left, const void *right)
{
    const weighed_type *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return a->type < b->type ? -1 : 1;
}

/* Returns the row of each of the listing's types, for the caller to free. */
static uint32_t *choose_rows(gcd_listing *listing, const gcd_summary *summaries, size_t count)
{
    size_t type_count = listing->types.count;
    weighed_type *weighed = calloc(type_count + 1, sizeof *weighed);
    uint32_t *rows = weighed ? calloc(type_count + 1, sizeof *rows) : NULL;
    if (rows) {
        for (uint32_t type = 0; type < type_count; type++)
            weighed[type].type = type;
        for (size_t dump = 0; dump < count; dump++)
            weigh_types(listing, &summaries[dump], weighed);
        qsort(weighed, type_count, sizeof *weighed, heaviest_first);
        for (uint32_t row = 0; row < type_count; row++)
            rows[weighed[row].type] = row < listing->row_count ? row : GCD_NO_ROW;
        for (uint32_t row = 0; row < listing->row_count; row++) {
            listing->rows[row].key = &listing->types.types[weighed[row].type];
            listing->rows[row].history = &listing->figures[row * count];
            memset(listing->rows[row].type_paths, 0xFF, sizeof listing->rows[row].type_paths);
        }
    }
    free(weighed);
    return rows;
}

static void fill_history(gcd_listing *listing, const gcd_summary *summaries, size_t count,
                         const uint32_t *rows)
{
    for (size_t dump = 0; dump < count; dump++) {
        const gcd_summary *summary = &summaries[dump];
        for (uint32_t i = 0; i < summary->type_count; i++) {
            uint32_t type = listing_type(listing, summary, i);
            uint32_t row = type == GCD_NO_TYPE ? GCD_NO_ROW : rows[type];
            if (dump == count - 1)
                listing->row_of_type[i] = row;
            if (row == GCD_NO_ROW)
                continue;
            gcd_figures *figures = &listing->rows[row].history[dump];
            bool is_shared = figures->count > 0;
            listing->rows[row].type = &summary->types[i];
            listing->rows[row].meaning = summary->meanings[i];
            listing->rows[row].name = is_shared ? listing->rows[row].key->name : summary->types[i].name;
            figures->count += summary->census.types[i].count;
            figures->bytes += summary->census.types[i].bytes;
            figures->retained += summary->census.types[i].retained;
        }
    }
}

static void offer_type_path(gcd_listing_row *row, const gcd_type_path *type_paths, uint32_t type_path)
{
    for (size_t i = 0; i < GCD_LISTING_TYPE_PATHS && type_path != GCD_NO_TYPE_PATH; i++) {
        uint32_t rival = row->type_paths[i];
        if (rival == GCD_NO_TYPE_PATH ||
            type_paths[type_path].figures.bytes > type_paths[rival].figures.bytes) {
            row->type_paths[i] = type_path;
            type_path = rival;
        }
    }
}

static void choose_type_paths(gcd_listing *listing, const gcd_type_paths *type_paths)
{
    for (uint32_t type_path = 0; type_path < type_paths->count; type_path++) {
        if (!gcd_type_path_is_object(type_paths, type_path) ||
            type_paths->items[type_path].figures.count == 0)
            continue;
        uint32_t row = listing->row_of_type[type_paths->items[type_path].type];
        if (row != GCD_NO_ROW)
            offer_type_path(&listing->rows[row], type_paths->items, type_path);
    }
}

static bool has_tokens(const gcd_summary *summary)
{
    for (uint32_t type = 0; type < summary->type_count; type++)
        if (summary->types[type].token)
            return true;
    return false;
}

static gcd_type_match type_match(const gcd_series *series)
{
    const gcd_facts *first = &series->dumps[0].facts;
    gcd_type_match match = {.tokens = true};
    for (size_t i = 0; i < series->count; i++) {
        const gcd_facts *facts = &series->dumps[i].facts;
        match.stock_names |= facts->has_qualified_names != first->has_qualified_names;
        match.tokens &=
            gcd_may_be_one_process(&first->process, &facts->process) && has_tokens(&series->summaries[i]);
    }
    return match;
}

bool gcd_listing_build(const gcd_series *series, uint32_t max_rows, gcd_listing *listing, ep_error *error)
{
    size_t count = series->count;
    const gcd_summary *summaries = series->summaries, *last = &summaries[count - 1];
    *listing = (gcd_listing){.match = type_match(series)};
    for (size_t dump = 0; dump < count; dump++)
        if (!gather_types(listing, &summaries[dump]))
            return ep_fail_memory(error, "the report's types");
    listing->row_count = listing->types.count < max_rows ? listing->types.count : max_rows;
    listing->rows = calloc(listing->row_count + 1, sizeof *listing->rows);
    listing->figures = calloc(listing->row_count * count + 1, sizeof *listing->figures);
    listing->row_of_type = calloc(last->type_count + (size_t)1, sizeof *listing->row_of_type);
    bool allocated = listing->rows && listing->figures && listing->row_of_type;
    uint32_t *rows = allocated ? choose_rows(listing, summaries, count) : NULL;
    if (!rows)
        return ep_fail_memory(error, "the report's types");
    fill_history(listing, summaries, count, rows);
    free(rows);
    choose_type_paths(listing, &last->type_paths);
    return true;
}

void gcd_listing_free(gcd_listing *listing)
{
    free(listing->rows);
    free(listing->row_of_type);
    free(listing->figures);
    gcd_type_table_free(&listing->types);
    *listing = (gcd_listing){0};
}
