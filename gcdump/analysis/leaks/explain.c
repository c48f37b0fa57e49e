#include "gcdump/analysis/leaks/explain.h"

#include <math.h>
#include <stdlib.h>

#include "gcdump/analysis/compare/policy.h"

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

static void add_series(const gcd_case *leak, gcd_suspect *suspect)
{
    const gcd_matched *matched = leak->groups->matched;
    uint32_t named_type = matched->paths[leak->candidate->named].type;
    size_t last = matched->dump_count - 1;
    for (size_t i = 0; i < leak->path_count; i++) {
        const gcd_matched_path *path = &matched->paths[leak->paths[i]];
        for (size_t dump = 0; dump <= last; dump++) {
            const gcd_figures *figures = path->series ? &path->series[dump] : &path->last;
            suspect->sizes[dump] += figures->bytes;
            suspect->counts[dump] += path->type == named_type ? figures->count : 0;
        }
    }
    suspect->count = suspect->counts[last];
    suspect->growth = (int64_t)(suspect->sizes[last] - suspect->sizes[0]);
}

static void add_parts(const gcd_case *leak, gcd_suspect *suspect)
{
    const gcd_matched *matched = leak->groups->matched;
    double least = (double)suspect->sizes[matched->dump_count - 1] * gcd_policy.part;
    gcd_suspect_part part = {0};
    for (size_t i = 0; i < leak->path_count; i++) {
        const gcd_matched_path *path = &matched->paths[leak->paths[i]];
        part.type = gcd_type_at(matched, leak->paths[i])->name;
        part.count += path->last.count;
        part.bytes += path->last.bytes;
        if (i + 1 < leak->path_count && matched->paths[leak->paths[i + 1]].type == path->type)
            continue;
        if (path->type != matched->paths[leak->candidate->named].type && (double)part.bytes > least)
            offer_part(suspect, part);
        part = (gcd_suspect_part){0};
    }
}

bool gcd_explain(const gcd_case *leak, gcd_suspect *suspect)
{
    const gcd_matched *matched = leak->groups->matched;
    const gcd_candidate *candidate = leak->candidate;
    suspect->counts = calloc(matched->dump_count, sizeof *suspect->counts);
    suspect->sizes = calloc(matched->dump_count, sizeof *suspect->sizes);
    if (!suspect->counts || !suspect->sizes)
        return false;
    suspect->type = gcd_type_at(matched, candidate->named);
    suspect->dump_count = matched->dump_count;
    suspect->heap_bytes = matched->last->census.bytes;
    suspect->processes = 1;
    suspect->confidence = leak->ruling.confidence;
    double retained = fmax(candidate->retained, leak->groups->items[candidate - leak->blame->items].retained);
    suspect->retained = (uint64_t)fmin(retained, (double)matched->last->census.bytes);
    add_series(leak, suspect);
    add_parts(leak, suspect);
    return gcd_find_holders(leak, suspect) && gcd_find_clues(leak, suspect) &&
           gcd_word_suspect(leak, suspect);
}

void gcd_suspect_free(gcd_suspect *suspect)
{
    free(suspect->counts);
    free(suspect->sizes);
    gcd_path_free(&suspect->path);
    for (size_t i = 0; i < suspect->other_path_count; i++)
        gcd_path_free(&suspect->other_paths[i]);
    free(suspect->heading);
    free(suspect->held_by);
    free(suspect->reason);
    free(suspect->detail);
    free(suspect->method);
    free(suspect->library);
    for (size_t i = 0; i < suspect->site_count; i++)
        free((void *)suspect->sites[i].frames);
    *suspect = (gcd_suspect){0};
}
