/* The last dump's type paths are the frame, since what is gone by then is no leak. Each earlier profile is
 * unpacked in turn and laid over it, so memory does not grow with the number of dumps except for the figures
 * of what has gained. Names are compared only as finely as every dump allows: stock names unless all have
 * qualified ones, and fields only if all have them. */
#include "gcdump/analysis/leaks/match.h"

#include <stdlib.h>

#include "gcdump/analysis/compare/profile.h"
#include "gcdump/analysis/leaks/moves.h"
#include "gcdump/analysis/runtimes/dotnet_tasks.h"
#include "gcdump/heap/large_array.h"
#include "gcdump/heap/types.h"

typedef struct matcher {
    gcd_matched *result;
    bool use_names, use_fields, use_siblings;
    ep_id_map types, fields; /* From a key to the first of the last summary's that has it. */
    gcd_type_path_builder *frame;
    gcd_moves moves;
    gcd_sketch *sketches;
} matcher;

/* A collection's own fields are left out: its items pass from the tail to the head as it grows. So do timers
 * between their queue's two lists. */
static uint32_t label_of(const matcher *m, const gcd_type_path *path, uint32_t holder_type, uint32_t field)
{
    const gcd_summary *last = m->result->last;
    gcd_meaning holder = holder_type < last->type_count ? last->meanings[holder_type] : (gcd_meaning){0};
    bool is_inside = holder.shape == GCD_SHAPE_COLLECTION || holder.construct == GCD_IS_TIMER_QUEUE;
    if (path->field < GCD_FIRST_NAMED_FIELD)
        field = path->field;
    else if (!m->use_fields || is_inside)
        field = GCD_FIELD_NONE;
    return gcd_sibling_label(field, m->use_siblings ? path->sibling : 0);
}

/* `numbers` receives the number of each type, and then of each field. */
static bool number_names(matcher *m, uint32_t *numbers)
{
    const gcd_summary *last = m->result->last;
    for (uint32_t type = 0; type < last->type_count; type++) {
        const char *name = m->use_names ? last->types[type].name : gcd_stock_name(&last->types[type]);
        const uint64_t *first = ep_id_map_add(&m->types, gcd_name_key(name), type);
        if (!first)
            return false;
        *numbers++ = (uint32_t)*first;
        gcd_figures_add(&m->result->types[*first].last, &last->census.types[type]);
        m->result->types[type].kept_share = -1;
    }
    for (uint32_t field = 0; field < last->field_count; field++) {
        const uint64_t *first = ep_id_map_add(&m->fields, gcd_name_key(last->field_names[field]), field);
        if (!first)
            return false;
        *numbers++ = (uint32_t)*first;
    }
    return true;
}

static bool build_frame(matcher *m)
{
    const gcd_summary *last = m->result->last;
    uint32_t *numbers = gcd_large_array((size_t)last->type_count + last->field_count, sizeof *numbers);
    ep_id_map named = {0};
    bool ok =
        numbers && number_names(m, numbers) &&
        (!m->use_fields || gcd_index_named_steps(last->type_paths.items, last->type_paths.count, &named));
    for (uint32_t index = 1; ok && index < last->type_paths.count; index++) {
        const gcd_type_path *path = &last->type_paths.items[index];
        const gcd_type_path *step =
            &last->type_paths.items[gcd_named_twin(&named, path, path->parent, index)];
        uint32_t *path_of = m->result->path_of;
        path_of[index] = gcd_type_path_child(m->frame, path_of[path->parent],
                                             path->type < GCD_TYPE_ELIDED ? numbers[path->type] : path->type,
                                             label_of(m, step, last->type_paths.items[path->parent].type,
                                                      numbers[last->type_count + step->field]));
        gcd_type_path *aligned = &m->frame->items[path_of[index]];
        gcd_figures_add(&aligned->figures, &path->figures);
        aligned->chain |= path->chain;
        aligned->singleton = path->singleton ? path->singleton : aligned->singleton;
    }
    free(numbers);
    ep_id_map_free(&named);
    return ok && !m->frame->failed;
}

static bool find_owner(const gcd_application *application, const gcd_type *type, gcd_meaning meaning,
                       gcd_owner *owner)
{
    if (meaning.construct != GCD_IS_ASYNC_METHOD) {
        *owner = gcd_owner_of_type(application, type, meaning);
        return true;
    }
    ep_buffer text = {0};
    gcd_async_method_name(&text, type->name);
    char *method = ep_buffer_take_string(&text);
    if (method)
        *owner = gcd_owner_of_member(application, method);
    free(method);
    return method != NULL;
}

static bool describe_paths(matcher *m, const gcd_application *application)
{
    gcd_matched *result = m->result;
    const gcd_summary *last = result->last;
    result->paths = gcd_large_array(m->frame->count, sizeof *result->paths);
    gcd_owner *owners = gcd_large_array(last->type_count, sizeof *owners);
    bool ok = result->paths && owners;
    for (uint32_t type = 0; ok && type < last->type_count; type++)
        ok = find_owner(application, &last->types[type], last->meanings[type], &owners[type]);
    for (uint32_t index = 1; ok && index < last->type_paths.count; index++) {
        const gcd_type_path *item = &last->type_paths.items[index];
        gcd_matched_path *path = &result->paths[result->path_of[index]];
        if (path->origin == 0 || item->figures.bytes > last->type_paths.items[path->origin].figures.bytes)
            path->origin = index;
    }
    for (uint32_t index = 1; ok && index < m->frame->count; index++) {
        const gcd_type_path *aligned = &m->frame->items[index];
        gcd_matched_path *path = &result->paths[index];
        const gcd_matched_path *parent = &result->paths[aligned->parent];
        path->parent = aligned->parent;
        path->type = aligned->type;
        path->depth = aligned->depth;
        path->chain = aligned->chain;
        path->is_weak_value = aligned->field == GCD_FIELD_WEAK_TABLE;
        path->singleton = gcd_type_path_singleton(&last->type_paths, path->origin);
        path->last = aligned->figures;
        path->root =
            parent->meaning.shape ? parent->root : gcd_type_path_root(&last->type_paths, path->origin);
        if (aligned->type < GCD_TYPE_ELIDED) {
            path->meaning = last->meanings[last->type_paths.items[path->origin].type];
            path->owner = owners[last->type_paths.items[path->origin].type];
        }
    }
    result->path_count = ok ? m->frame->count : 0;
    free(owners);
    return ok;
}

/* A series begins with the first dump, and only for what has gained since. */
static bool record(const gcd_matched *matched, size_t dump, const gcd_figures *figures,
                   const gcd_figures *last, gcd_figures **series)
{
    bool gains = figures->count < last->count || figures->bytes < last->bytes;
    if (dump == 0 && gains && !gcd_is_trivial(last)) {
        if (!(*series = calloc(matched->dump_count, sizeof **series)))
            return false;
        (*series)[matched->dump_count - 1] = *last;
    }
    if (*series)
        (*series)[dump] = *figures;
    return true;
}

static uint32_t number_of(const ep_id_map *numbers, uint32_t key)
{
    const uint64_t *number = ep_id_map_find(numbers, key);
    return number ? (uint32_t)*number : GCD_NO_TYPE;
}

static uint32_t type_number(const matcher *m, const gcd_profile_type *type)
{
    return type->is_present ? number_of(&m->types, m->use_names ? type->key : type->stock_key) : GCD_NO_TYPE;
}

/* Profiles come oldest first, so `sketches` holds those of the dump before. */
static void compare_sketches(matcher *m, const gcd_profile *profile)
{
    for (const gcd_profile_type *type = profile->types; type < profile->types + profile->type_count; type++) {
        uint32_t number = type_number(m, type);
        if (number == GCD_NO_TYPE || type->sketch.count == 0)
            continue;
        double share = gcd_sketch_overlap(&m->sketches[number], &type->sketch);
        if (share > m->result->types[number].kept_share)
            m->result->types[number].kept_share = share;
        m->sketches[number] = type->sketch;
    }
}

static void renumber(const matcher *m, gcd_profile *profile, gcd_figures *type_sums)
{
    for (const gcd_profile_type *type = profile->types; type < profile->types + profile->type_count; type++)
        if (type_number(m, type) != GCD_NO_TYPE)
            gcd_figures_add(&type_sums[type_number(m, type)], &type->figures);
    for (gcd_type_path *path = profile->paths; path < profile->paths + profile->path_count; path++) {
        if (path->type < GCD_TYPE_ELIDED)
            path->type = type_number(m, &profile->types[path->type]);
        uint32_t holder_type = path > profile->paths ? profile->paths[path->parent].type : GCD_NO_TYPE;
        path->field = label_of(m, path, holder_type, number_of(&m->fields, profile->field_keys[path->field]));
    }
}

static bool add_dump(matcher *m, size_t dump, gcd_profile *profile)
{
    gcd_matched *result = m->result;
    gcd_figures *type_sums = gcd_large_array(result->last->type_count, sizeof *type_sums);
    gcd_figures *path_sums = gcd_large_array(result->path_count, sizeof *path_sums);
    uint32_t *matches = gcd_large_array(profile->path_count, sizeof *matches);
    bool ok = type_sums && path_sums && matches;
    if (ok)
        renumber(m, profile, type_sums);
    ok = ok && gcd_moves_follow(&m->moves, profile->paths, profile->path_count, type_sums, matches);
    for (uint32_t path = 0; ok && path < profile->path_count; path++)
        if (matches[path] != GCD_NO_TYPE_PATH)
            gcd_figures_add(&path_sums[matches[path]], &profile->paths[path].figures);
    for (uint32_t path = 1; ok && path < result->path_count; path++)
        ok = record(result, dump, &path_sums[path], &result->paths[path].last, &result->paths[path].series);
    for (uint32_t type = 0; ok && type < result->last->type_count; type++)
        ok = record(result, dump, &type_sums[type], &result->types[type].last, &result->types[type].series);
    free(type_sums);
    free(path_sums);
    free(matches);
    return ok;
}

static bool add_dumps(matcher *m, const gcd_summary *summaries, size_t count)
{
    m->sketches = gcd_large_array(m->result->last->type_count, sizeof *m->sketches);
    bool ok = m->sketches && gcd_moves_start(&m->moves, m->frame, m->result);
    for (size_t dump = 0; ok && dump < count; dump++) {
        gcd_profile profile = {0};
        ok = gcd_profile_unpack(&summaries[dump], &profile);
        if (ok)
            compare_sketches(m, &profile);
        ok = ok && (dump == count - 1 || add_dump(m, dump, &profile));
        gcd_profile_free(&profile);
    }
    return ok;
}

static bool copy_times(const gcd_summary *summaries, size_t count, gcd_matched *matched)
{
    for (size_t dump = 0; dump < count; dump++)
        if (!summaries[dump].time_unix_ms)
            return true;
    matched->times = gcd_large_array(count, sizeof *matched->times);
    for (size_t dump = 0; matched->times && dump < count; dump++)
        matched->times[dump] = summaries[dump].time_unix_ms;
    return matched->times != NULL;
}

bool gcd_match(const gcd_summary *summaries, size_t count, const gcd_application *application,
               gcd_matched *matched)
{
    const gcd_summary *last = &summaries[count - 1];
    *matched = (gcd_matched){
        .last = last,
        .dump_count = count,
        .heap_growth = (double)last->census.bytes - (double)summaries->census.bytes,
        .path_of = gcd_large_array(last->type_paths.count, sizeof(uint32_t)),
        .types = gcd_large_array(last->type_count, sizeof(gcd_matched_type)),
    };
    matcher m = {.result = matched,
                 .use_names = true,
                 .use_fields = true,
                 .use_siblings = true,
                 .frame = gcd_type_path_builder_new(GCD_TYPE_ELIDED)};
    for (const gcd_summary *summary = summaries; summary <= last; summary++) {
        m.use_names &= summary->has_qualified_names;
        m.use_fields &= summary->type_paths.has_fields;
        m.use_siblings &= summary->has_qualified_names == last->has_qualified_names;
    }
    m.use_fields &= m.use_siblings; /* A dump without qualified names may still name a few fields. */
    bool ok = matched->path_of && matched->types && m.frame && copy_times(summaries, count, matched) &&
              build_frame(&m) && describe_paths(&m, application) &&
              (count == 1 || add_dumps(&m, summaries, count));
    gcd_moves_free(&m.moves);
    gcd_type_path_builder_free(m.frame);
    ep_id_map_free(&m.types);
    ep_id_map_free(&m.fields);
    free(m.sketches);
    return ok;
}

void gcd_matched_free(gcd_matched *matched)
{
    for (uint32_t path = 0; path < matched->path_count; path++)
        free(matched->paths[path].series);
    for (uint32_t type = 0; matched->types && type < matched->last->type_count; type++)
        free(matched->types[type].series);
    free(matched->paths);
    free(matched->types);
    free(matched->path_of);
    free(matched->times);
    *matched = (gcd_matched){0};
}
