#include "gcdump/analysis/compare/profile.h"

#include <stdlib.h>

#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/heap/large_array.h"

#define SLIGHT_BYTES 512
#define SLIGHT_BYTES_BELOW 4096
#define MOST_PATHS_OF_A_SMALL_HEAP 2048
#define LEAST_COMPARED 3 /* Hashes that two sketches have in range. */

uint64_t gcd_name_key(const char *name)
{
    uint64_t hash = 0xCBF29CE484222325U;
    for (; *name; name++)
        hash = (hash ^ (uint8_t)gcd_common_bracket(*name)) * 0x100000001B3U;
    return hash;
}

gcd_sketch *gcd_sketch_types(const gcd_graph *graph)
{
    gcd_sketch *sketches = gcd_large_array(graph->type_count, sizeof *sketches);
    for (gcd_node node = 0; sketches && graph->addresses && node < graph->node_count; node++) {
        gcd_sketch *sketch = &sketches[graph->node_types[node]];
        uint32_t hash = (uint32_t)(gcd_join_keys(graph->addresses[node], 0) >> 32);
        if (sketch->count == GCD_SKETCH_SIZE && hash >= sketch->hashes[GCD_SKETCH_SIZE - 1])
            continue;
        uint32_t at = sketch->count < GCD_SKETCH_SIZE ? sketch->count++ : GCD_SKETCH_SIZE - 1;
        for (; at > 0 && sketch->hashes[at - 1] > hash; at--)
            sketch->hashes[at] = sketch->hashes[at - 1];
        sketch->hashes[at] = hash;
    }
    return sketches;
}

/* A full sketch knows nothing of hashes above its last, so only those below both limits are compared. */
double gcd_sketch_overlap(const gcd_sketch *earlier, const gcd_sketch *later)
{
    uint32_t limit = later->count == GCD_SKETCH_SIZE ? later->hashes[GCD_SKETCH_SIZE - 1] : UINT32_MAX;
    uint32_t compared = 0, shared = 0;
    for (; later->count > 0 && compared < earlier->count && earlier->hashes[compared] <= limit; compared++)
        for (uint32_t i = 0; i < later->count; i++)
            shared += later->hashes[i] == earlier->hashes[compared];
    return compared < LEAST_COMPARED ? -1 : (double)shared / compared;
}

typedef struct profiler {
    const gcd_type_paths *type_paths;
    const gcd_meaning *meanings;
    const gcd_sketch *sketches;
    uint32_t type_count;
    uint32_t *type_numbers; /* 1 more than its place in the profile; the types for no node come last. */
    uint32_t *path_numbers; /* At first, whether it is more than slight. */
    ep_id_map named;        /* By parent and type: the largest path that has a field. */
    gcd_profile *result;
} profiler;

static bool survey_paths(profiler *p, uint32_t *substantial_count)
{
    const gcd_type_path *items = p->type_paths->items;
    uint64_t *below = gcd_large_array(p->type_paths->count, sizeof *below);
    bool ok = below != NULL;
    for (uint32_t path = p->type_paths->count; ok && path-- > 1;) {
        const gcd_type_path *item = &items[path];
        uint64_t bytes = item->figures.bytes + item->figures.native;
        below[item->parent] += below[path] += bytes;
        p->path_numbers[path] |=
            item->figures.count > 1 || bytes >= SLIGHT_BYTES || below[path] >= SLIGHT_BYTES_BELOW;
        p->path_numbers[item->parent] |= p->path_numbers[path];
        *substantial_count += p->path_numbers[path];
        if (item->field < GCD_FIRST_NAMED_FIELD)
            continue;
        uint64_t *largest = ep_id_map_add(&p->named, (uint64_t)item->parent << 32 | item->type, path);
        if ((ok = largest != NULL) && item->figures.count > items[*largest].figures.count)
            *largest = path;
    }
    free(below);
    return ok;
}

static uint32_t add_type(profiler *p, uint32_t index, bool is_slight)
{
    uint32_t *number = &p->type_numbers[index < p->type_count ? index : p->type_count + index % 2];
    if (*number > 0) {
        p->result->types[*number - 1].is_slight &= is_slight;
        return *number - 1;
    }
    gcd_profile_type *added = &p->result->types[p->result->type_count];
    *added = (gcd_profile_type){.key = index, .stock_key = index, .index = index, .is_slight = is_slight};
    if (index < p->type_count) {
        const gcd_type *type = &p->type_paths->types[index];
        added->key = gcd_name_key(type->name) + type->kind;
        added->stock_key = gcd_name_key(gcd_stock_name(type)) + type->kind;
        /* Which thread or method has a local is an accident of the moment. */
        if (type->kind == GCD_TYPE_MADE_UP && type->root == GCD_ROOT_LOCAL)
            added->key = added->stock_key = GCD_KEY_OF_LOCALS;
        added->meaning = p->meanings[index];
        added->sketch = p->sketches[index];
    }
    return (*number = ++p->result->type_count) - 1;
}

/* A collection's own fields are left out: its items pass from the tail to the head as it grows, and timers
 * between their queue's two lists. A busy process changes some objects before their fields can be named, so a
 * step with no field takes that of its largest twin. */
static uint32_t field_of(const profiler *p, const gcd_type_path *path)
{
    const gcd_type_path *items = p->type_paths->items;
    const uint64_t *twin = ep_id_map_find(&p->named, (uint64_t)path->parent << 32 | path->type);
    uint32_t field = path->field == GCD_FIELD_NONE && twin ? items[*twin].field : path->field;
    if (field < GCD_FIRST_NAMED_FIELD)
        return field;
    uint32_t holder = items[path->parent].type;
    if (holder < p->type_count && (p->meanings[holder].shape == GCD_SHAPE_COLLECTION ||
                                   p->meanings[holder].construct == GCD_IS_TIMER_QUEUE))
        return GCD_FIELD_NONE;
    return (uint32_t)(gcd_name_key(p->type_paths->field_names[field]) >> 16) | GCD_FIRST_NAMED_FIELD;
}

static void add_paths(profiler *p, bool brief)
{
    for (uint32_t path = 0; path < p->type_paths->count; path++) {
        const gcd_type_path *item = &p->type_paths->items[path];
        bool is_slight = path > 0 && !p->path_numbers[path];
        if (brief && is_slight)
            continue;
        p->result->paths[p->path_numbers[path] = p->result->path_count++] =
            (gcd_profile_path){.parent = path ? p->path_numbers[item->parent] : 0,
                               .type = add_type(p, item->type, is_slight),
                               .field = field_of(p, item),
                               .sibling = item->sibling,
                               .is_slight = is_slight,
                               .count = item->figures.count,
                               .bytes = item->figures.bytes,
                               .native = item->figures.native};
    }
}

bool gcd_profile_build(const gcd_type_paths *type_paths, uint32_t type_count, const gcd_meaning *meanings,
                       const gcd_sketch *sketches, bool brief, gcd_profile *profile)
{
    *profile = (gcd_profile){.is_large = type_paths->count > MOST_PATHS_OF_A_SMALL_HEAP};
    profiler p = {.type_paths = type_paths,
                  .meanings = meanings,
                  .sketches = sketches,
                  .type_count = type_count,
                  .type_numbers = gcd_large_array(type_count + (size_t)2, sizeof(uint32_t)),
                  .path_numbers = gcd_large_array(type_paths->count, sizeof(uint32_t)),
                  .result = profile};
    uint32_t count = 1;
    brief &= profile->is_large;
    bool ok = p.type_numbers && p.path_numbers && survey_paths(&p, &count);
    if (ok) {
        count = brief ? count : type_paths->count;
        profile->paths = gcd_large_array(count, sizeof *profile->paths);
        profile->types = gcd_large_array(count < type_count ? count : type_count + 2, sizeof *profile->types);
    }
    if (ok && profile->paths && profile->types) {
        add_paths(&p, brief);
        gcd_profile_type *fitted = reallocarray(profile->types, profile->type_count + 1, sizeof *fitted);
        if (!fitted)
            free(profile->types);
        profile->types = fitted;
    }
    free(p.type_numbers);
    free(p.path_numbers);
    ep_id_map_free(&p.named);
    return profile->paths && profile->types;
}

void gcd_profile_free(gcd_profile *profile)
{
    free(profile->types);
    free(profile->paths);
    *profile = (gcd_profile){0};
}
