#include "gcdump/analysis/leaks/suspect.h"

#include <math.h>
#include <stdlib.h>

#include "gcdump/analysis/leaks/patterns.h"

#define LEAST_PART 0.02 /* Of the pile's bytes. */

static bool path_to(const gcd_piles *piles, uint32_t type_path, gcd_path *path)
{
    gcd_origin origin = piles->joint.origins[type_path];
    return gcd_type_path_path(origin.type_paths, origin.type_path, path, NULL);
}

static void offer_part(gcd_suspect *suspect, gcd_suspect_part part)
{
    size_t at = suspect->part_count;
    if (at < GCD_SUSPECT_PARTS)
        suspect->part_count++;
    for (; at > 0 && suspect->parts[at - 1].bytes < part.bytes; at--)
        if (at < GCD_SUSPECT_PARTS)
            suspect->parts[at] = suspect->parts[at - 1];
    if (at < GCD_SUSPECT_PARTS)
        suspect->parts[at] = part;
}

/* The type paths come in order of type. */
static void add_figures(const gcd_piles *piles, uint32_t culprit_type, const uint32_t *type_paths,
                        size_t count, gcd_suspect *suspect)
{
    const gcd_alignment *joint = &piles->joint;
    size_t last = joint->dump_count - 1;
    for (size_t i = 0; i < count; i++) {
        const gcd_figures *series = gcd_type_path_series(joint, type_paths[i]);
        for (size_t dump = 0; dump <= last; dump++) {
            suspect->sizes[dump] += series[dump].bytes;
            suspect->counts[dump] +=
                joint->type_paths[type_paths[i]].type == culprit_type ? series[dump].count : 0;
        }
    }
    suspect->count = suspect->counts[last];
    suspect->growth = (int64_t)(suspect->sizes[last] - suspect->sizes[0]);

    gcd_suspect_part part = {0};
    for (size_t i = 0; i < count; i++) {
        uint32_t type = joint->type_paths[type_paths[i]].type;
        part.type = gcd_joint_name(piles, type_paths[i]);
        part.count += gcd_last_figures(piles, type_paths[i])->count;
        part.bytes += gcd_last_figures(piles, type_paths[i])->bytes;
        if (i + 1 < count && joint->type_paths[type_paths[i + 1]].type == type)
            continue;
        if (type != culprit_type && (double)part.bytes > (double)suspect->sizes[last] * LEAST_PART)
            offer_part(suspect, part);
        part = (gcd_suspect_part){0};
    }
}

static bool leads_to_culprit(const gcd_piles *piles, const gcd_pile *pile, uint32_t type_path)
{
    for (uint32_t at = pile->culprit; piles->gains[at].pile != GCD_NO_PILE;
         at = piles->joint.type_paths[at].parent)
        if (at == type_path)
            return piles->gains[at].multiplies;
    return false;
}

static bool is_within(const gcd_piles *piles, uint32_t type_path, uint32_t top)
{
    while (piles->joint.type_paths[type_path].depth > piles->joint.type_paths[top].depth)
        type_path = piles->joint.type_paths[type_path].parent;
    return type_path == top;
}

/* Freeing the objects takes mending every holder, and the shortest path shows only one. */
static bool add_other_paths(const gcd_piles *piles, const gcd_summary *last, const gcd_pile *pile,
                            gcd_suspect *suspect)
{
    for (const gcd_type_path_link *link = last->links; link < last->links + last->link_count; link++) {
        if ((double)link->count < piles->gains[pile->culprit].objects / 2 ||
            suspect->other_path_count == GCD_SUSPECT_OTHER_PATHS)
            break;
        uint32_t from = piles->joint.last_type_paths[link->from];
        if (!leads_to_culprit(piles, pile, piles->joint.last_type_paths[link->to]) ||
            is_within(piles, from, pile->container) || gcd_root_of(piles, from) == GCD_ROOT_NONE)
            continue;
        if (!path_to(piles, from, &suspect->other_paths[suspect->other_path_count++]))
            return false;
    }
    return true;
}

/* dotnet-gcdump's files have no edge from a key to its value, so the keys' path goes beside the values'. */
static bool add_path_of_keys(const gcd_piles *piles, const gcd_pile *values, gcd_suspect *suspect)
{
    if (suspect->path.root != GCD_ROOT_WEAK_TABLE || suspect->other_path_count > 0)
        return true;
    for (const gcd_pile *pile = piles->items; pile < piles->items + piles->count; pile++)
        if (pile->merged_into == values->merged_into && piles->gains[pile->culprit].multiplies &&
            gcd_root_of(piles, pile->culprit) != GCD_ROOT_WEAK_TABLE)
            return path_to(piles, pile->culprit, &suspect->other_paths[suspect->other_path_count++]);
    return true;
}

bool gcd_describe_suspect(const gcd_piles *piles, const gcd_summary *last, const gcd_pile *pile,
                          const uint32_t *type_paths, size_t type_path_count, gcd_suspect *suspect)
{
    const gcd_alignment *joint = &piles->joint;
    suspect->counts = calloc(joint->dump_count, sizeof *suspect->counts);
    suspect->sizes = calloc(joint->dump_count, sizeof *suspect->sizes);
    if (!suspect->counts || !suspect->sizes || !path_to(piles, pile->culprit, &suspect->path))
        return false;
    suspect->type = &last->types[last->type_paths.items[joint->origins[pile->culprit].type_path].type];
    suspect->pattern = gcd_pattern_of(piles, pile);
    suspect->retained = (uint64_t)fmax(pile->retained, pile->leak_retained);
    size_t steps_up =
        (size_t)(joint->type_paths[pile->culprit].depth - joint->type_paths[pile->holder].depth);
    suspect->holder = suspect->path.step_count > steps_up ? suspect->path.step_count - 1 - steps_up : 0;
    ep_buffer holder = {0};
    gcd_step_label(&holder, &suspect->path, suspect->holder, 0);
    suspect->look_here = suspect->holder;
    suspect->confidence = GCD_CONFIDENCE_MEDIUM;
    suspect->held_by = ep_buffer_take_string(&holder);
    suspect->heading = strdup(suspect->type->name);
    suspect->reason = strdup(joint->dump_count > 1 ? "it keeps growing" : "it is large");
    if (!suspect->held_by || !suspect->heading || !suspect->reason)
        return false;
    add_figures(piles, joint->type_paths[pile->culprit].type, type_paths, type_path_count, suspect);
    return add_other_paths(piles, last, pile, suspect) && add_path_of_keys(piles, pile, suspect);
}

void gcd_suspect_free(gcd_suspect *suspect)
{
    free(suspect->counts);
    free(suspect->sizes);
    free(suspect->heading);
    free(suspect->held_by);
    free(suspect->reason);
    gcd_path_free(&suspect->path);
    for (size_t i = 0; i < suspect->other_path_count; i++)
        gcd_path_free(&suspect->other_paths[i]);
}
