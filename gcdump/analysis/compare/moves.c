#include "gcdump/analysis/compare/moves.h"

#include <stdlib.h>

#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/heap/bits.h"

#define CANDIDATES_TRIED 16

typedef struct stray {
    uint32_t type_path;
    uint64_t bytes; /* With all the type paths below it. */
} stray;

typedef struct pairing {
    const gcd_type_path_builder *joint;
    uint64_t *taken;      /* The joint type paths that have an earlier match. */
    ep_id_map first_free; /* By type: the largest joint type path that had none. */
    uint32_t *next_free;  /* By joint type path: the next of its type. */
} pairing;

/* A parent comes before its children. */
static int compare_strays(const void *left, const void *right)
{
    const stray *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a->type_path < b->type_path ? -1 : 1;
}

/* The type paths that have no counterpart, largest first. NULL when out of memory. */
static stray *find_strays(const pairing *p, const gcd_type_paths *type_paths, const gcd_renumbering *numbers,
                          size_t *count)
{
    *count = 0;
    stray *strays = gcd_large_array(type_paths->count, sizeof *strays);
    if (!strays)
        return NULL;
    for (uint32_t type_path = type_paths->count; type_path-- > 1;) {
        strays[type_path].bytes += type_paths->items[type_path].figures.bytes;
        strays[type_paths->items[type_path].parent].bytes += strays[type_path].bytes;
    }
    for (uint32_t type_path = 1; type_path < type_paths->count; type_path++)
        if (numbers->type_paths[type_path] == GCD_NO_TYPE_PATH ||
            !gcd_bits_has(p->taken, numbers->type_paths[type_path]))
            strays[(*count)++] = (stray){type_path, strays[type_path].bytes};
    qsort(strays, *count, sizeof *strays, compare_strays);
    return strays;
}

static bool list_free_type_paths(pairing *p, const gcd_type_paths *later, const gcd_renumbering *numbers)
{
    size_t count;
    stray *strays = find_strays(p, later, numbers, &count);
    uint64_t *listed = gcd_bits_new(p->joint->count);
    bool ok = strays && listed;
    while (ok && count-- > 0) {
        uint32_t type_path = numbers->type_paths[strays[count].type_path];
        uint64_t *first = ep_id_map_add(&p->first_free, p->joint->items[type_path].type, GCD_NO_TYPE_PATH);
        ok = first != NULL;
        if (ok && !gcd_bits_has(listed, type_path)) {
            gcd_bits_add(listed, type_path);
            p->next_free[type_path] = (uint32_t)*first;
            *first = type_path;
        }
    }
    free(strays);
    free(listed);
    return ok;
}

/* Strings and arrays occur everywhere, so for them the holder's type must agree too. */
static uint32_t find_counterpart(pairing *p, uint32_t type, uint32_t holder_type, bool is_distinctive)
{
    uint64_t *first = ep_id_map_find(&p->first_free, type);
    if (!first)
        return GCD_NO_TYPE_PATH;
    while (*first != GCD_NO_TYPE_PATH && gcd_bits_has(p->taken, (uint32_t)*first))
        *first = p->next_free[*first];
    const gcd_type_path *type_paths = p->joint->items;
    uint32_t type_path = (uint32_t)*first;
    for (unsigned tried = 0; type_path != GCD_NO_TYPE_PATH && tried < CANDIDATES_TRIED;
         tried++, type_path = p->next_free[type_path])
        if (!gcd_bits_has(p->taken, type_path) &&
            (is_distinctive || type_paths[type_paths[type_path].parent].type == holder_type))
            return type_path;
    return GCD_NO_TYPE_PATH;
}

static void place_stray(pairing *p, const gcd_type_paths *earlier, gcd_renumbering *numbers, uint32_t index)
{
    const gcd_type_path *type_path = &earlier->items[index];
    uint32_t type = gcd_renumbered_type(numbers, type_path);
    uint32_t match = gcd_type_path_find_child(p->joint, numbers->type_paths[type_path->parent], type,
                                              numbers->fields[type_path->field]);
    if (match == GCD_NO_TYPE_PATH && gcd_type_path_is_object(earlier, index))
        match = find_counterpart(p, type, gcd_renumbered_type(numbers, &earlier->items[type_path->parent]),
                                 gcd_role_of(&earlier->types[type_path->type]) > GCD_ROLE_DATA);
    numbers->type_paths[index] = match;
    if (match != GCD_NO_TYPE_PATH)
        gcd_bits_add(p->taken, match);
}

bool gcd_follow_moves(const gcd_type_path_builder *joint, const gcd_type_paths *earlier,
                      gcd_renumbering *earlier_numbers, const gcd_type_paths *later,
                      const gcd_renumbering *later_numbers)
{
    pairing p = {joint, gcd_bits_new(joint->count), {0}, gcd_large_array(joint->count, sizeof(uint32_t))};
    bool ok = p.taken && p.next_free;
    for (uint32_t type_path = 0; ok && type_path < earlier->count; type_path++)
        if (earlier_numbers->type_paths[type_path] != GCD_NO_TYPE_PATH)
            gcd_bits_add(p.taken, earlier_numbers->type_paths[type_path]);
    size_t count = 0;
    stray *strays = ok && list_free_type_paths(&p, later, later_numbers)
                        ? find_strays(&p, earlier, earlier_numbers, &count)
                        : NULL;
    ok = strays != NULL;
    for (size_t i = 0; ok && i < count; i++)
        place_stray(&p, earlier, earlier_numbers, strays[i].type_path);
    free(strays);
    free(p.taken);
    free(p.next_free);
    ep_id_map_free(&p.first_free);
    return ok;
}
