/* A profile is varints throughout: the types, the fields, and then the type paths, parents first. */
#include "gcdump/analysis/compare/profile.h"

#include <stdlib.h>

#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/heap/bits.h"

#define TRIVIAL_BYTES 512
#define TRIVIAL_BYTES_BELOW 4096
#define ALWAYS_KEPT_PATHS 2048 /* A heap with no more is packed whole. */
#define LEAST_SKETCHED 3       /* Objects of a type, and hashes that two sketches can compare. */

uint32_t gcd_name_key(const char *name)
{
    uint64_t hash = 0xCBF29CE484222325U;
    for (; *name; name++)
        hash = (hash ^ (uint8_t)gcd_common_bracket(*name)) * 0x100000001B3U;
    return (uint32_t)(hash >> 32 ^ hash);
}

bool gcd_is_trivial(const gcd_figures *figures)
{
    return figures->count <= 1 && figures->bytes < TRIVIAL_BYTES;
}

static void add_to_sketch(gcd_sketch *sketch, uint32_t hash)
{
    uint32_t at = sketch->count < GCD_SKETCH_SIZE ? sketch->count++ : GCD_SKETCH_SIZE - 1;
    for (; at > 0 && sketch->hashes[at - 1] > hash; at--)
        sketch->hashes[at] = sketch->hashes[at - 1];
    sketch->hashes[at] = hash;
}

gcd_sketch *gcd_sketch_types(const gcd_graph *graph)
{
    gcd_sketch *sketches = gcd_large_array(graph->type_count, sizeof *sketches);
    for (gcd_node node = 0; sketches && graph->addresses && node < graph->node_count; node++) {
        gcd_sketch *sketch = &sketches[graph->node_types[node]];
        uint64_t mixed = graph->addresses[node] * 0x9E3779B97F4A7C15U;
        uint32_t hash = (uint32_t)((mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9U >> 32);
        if (sketch->count < GCD_SKETCH_SIZE || hash < sketch->hashes[GCD_SKETCH_SIZE - 1])
            add_to_sketch(sketch, hash);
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
    return compared < LEAST_SKETCHED ? -1 : (double)shared / compared;
}

typedef struct packer {
    const gcd_summary *summary;
    ep_buffer out;
    uint32_t *numbers; /* By type path: 1 + its number in the profile, or 0 if it is left out. */
    uint32_t kept_count;
    uint64_t *used_types, *used_fields;
} packer;

static bool choose_paths(packer *p)
{
    const gcd_type_paths *paths = &p->summary->type_paths;
    uint64_t *below = gcd_large_array(paths->count, sizeof *below);
    if (!below)
        return false;
    for (uint32_t path = paths->count; path-- > 0;) {
        const gcd_type_path *item = &paths->items[path];
        below[path] += item->figures.bytes;
        p->numbers[path] |= path == 0 || paths->count <= ALWAYS_KEPT_PATHS ||
                            !gcd_is_trivial(&item->figures) || below[path] >= TRIVIAL_BYTES_BELOW;
        if (path > 0) {
            below[item->parent] += below[path];
            p->numbers[item->parent] |= p->numbers[path];
        }
    }
    free(below);
    for (uint32_t path = 0; path < paths->count; path++) {
        if (!p->numbers[path])
            continue;
        p->numbers[path] = ++p->kept_count;
        if (paths->items[path].type < GCD_TYPE_ELIDED)
            gcd_bits_add(p->used_types, paths->items[path].type);
        gcd_bits_add(p->used_fields, paths->items[path].field);
    }
    return true;
}

static void pack_type(packer *p, uint32_t index, const gcd_sketch *sketch)
{
    const gcd_type *type = &p->summary->types[index];
    const gcd_figures *figures = &p->summary->census.types[index];
    if (!gcd_bits_has(p->used_types, index) && gcd_is_trivial(figures)) {
        ep_buffer_varint(&p->out, 0);
        return;
    }
    /* Only objects that could be blamed need evidence of turnover. */
    bool is_sketched = figures->count >= LEAST_SKETCHED && gcd_is_distinctive(p->summary->meanings[index]) &&
                       !(p->summary->meanings[index].flags & GCD_MEANS_REFLECTION);
    uint32_t key = gcd_name_key(type->name), hash_count = is_sketched ? sketch->count : 0;
    ep_buffer_varint(&p->out, 1 + hash_count);
    ep_buffer_varint(&p->out, key);
    ep_buffer_varint(&p->out, key ^ gcd_name_key(gcd_stock_name(type)));
    ep_buffer_varint(&p->out, figures->count);
    ep_buffer_varint(&p->out, figures->bytes);
    for (uint32_t i = 0; i < hash_count; i++)
        ep_buffer_varint(&p->out, sketch->hashes[i] - (i ? sketch->hashes[i - 1] : 0));
}

static void pack_path(packer *p, uint32_t path)
{
    const gcd_type_path *item = &p->summary->type_paths.items[path];
    ep_buffer_varint(&p->out, path ? p->numbers[path] - p->numbers[item->parent] : 1);
    ep_buffer_varint(&p->out, item->type);
    ep_buffer_varint(&p->out, ((uint64_t)item->field << 3 | item->sibling) << 2 | item->singleton);
    ep_buffer_varint(&p->out, item->figures.count);
    ep_buffer_varint(&p->out, item->figures.bytes);
}

static void pack(packer *p, const gcd_sketch *sketches)
{
    const gcd_summary *summary = p->summary;
    ep_buffer_varint(&p->out, summary->type_count);
    ep_buffer_varint(&p->out, summary->field_count);
    ep_buffer_varint(&p->out, p->kept_count);
    for (uint32_t type = 0; type < summary->type_count; type++)
        pack_type(p, type, &sketches[type]);
    for (uint32_t field = 0; field < summary->field_count; field++)
        ep_buffer_varint(&p->out,
                         gcd_bits_has(p->used_fields, field) ? gcd_name_key(summary->field_names[field]) : 0);
    for (uint32_t path = 0; path < summary->type_paths.count; path++)
        if (p->numbers[path])
            pack_path(p, path);
}

bool gcd_profile_pack(const gcd_sketch *sketches, gcd_summary *summary)
{
    packer p = {.summary = summary,
                .numbers = gcd_large_array(summary->type_paths.count, sizeof(uint32_t)),
                .used_types = gcd_bits_new(summary->type_count),
                .used_fields = gcd_bits_new(summary->field_count)};
    if (p.numbers && p.used_types && p.used_fields && choose_paths(&p)) {
        pack(&p, sketches);
        /* A copy, since the buffer has room to spare. */
        summary->profile = p.out.failed ? NULL : malloc(p.out.size);
        if (summary->profile)
            memcpy(summary->profile, p.out.bytes, p.out.size);
    }
    ep_buffer_free(&p.out);
    free(p.numbers);
    free(p.used_types);
    free(p.used_fields);
    return summary->profile != NULL;
}

/* A profile never leaves this process, so its bytes need no checks. */
static uint64_t next(const uint8_t **at)
{
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
}

static void unpack_type(const uint8_t **at, gcd_profile_type *type)
{
    uint64_t head = next(at);
    if (head == 0)
        return;
    type->is_present = true;
    type->key = (uint32_t)next(at);
    type->stock_key = type->key ^ (uint32_t)next(at);
    type->figures.count = next(at);
    type->figures.bytes = next(at);
    for (uint32_t hash = 0; type->sketch.count < head - 1;)
        type->sketch.hashes[type->sketch.count++] = hash += (uint32_t)next(at);
}

static void unpack_path(const uint8_t **at, uint32_t index, gcd_type_path *path)
{
    path->parent = index - (uint32_t)next(at);
    path->type = (uint32_t)next(at);
    uint64_t packed = next(at);
    path->singleton = packed & 3;
    path->sibling = packed >> 2 & 7;
    path->field = (uint32_t)(packed >> 5);
    path->figures.count = next(at);
    path->figures.bytes = next(at);
}

bool gcd_profile_unpack(const gcd_summary *summary, gcd_profile *profile)
{
    const uint8_t *at = summary->profile;
    profile->type_count = (uint32_t)next(&at);
    profile->field_count = (uint32_t)next(&at);
    profile->path_count = (uint32_t)next(&at);
    profile->types = gcd_large_array(profile->type_count, sizeof *profile->types);
    profile->field_keys = gcd_large_array(profile->field_count, sizeof *profile->field_keys);
    profile->paths = gcd_large_array(profile->path_count, sizeof *profile->paths);
    if (!profile->types || !profile->field_keys || !profile->paths)
        return false;
    for (uint32_t type = 0; type < profile->type_count; type++)
        unpack_type(&at, &profile->types[type]);
    for (uint32_t field = 0; field < profile->field_count; field++)
        profile->field_keys[field] = (uint32_t)next(&at);
    for (uint32_t path = 0; path < profile->path_count; path++)
        unpack_path(&at, path, &profile->paths[path]);
    return true;
}

void gcd_profile_free(gcd_profile *profile)
{
    free(profile->types);
    free(profile->field_keys);
    free(profile->paths);
    *profile = (gcd_profile){0};
}
