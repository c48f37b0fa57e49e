/* What leads from a suspect to its line of code: the method behind it, values, and allocation sites. */
#include <stdlib.h>

#include "gcdump/analysis/allocations/sites.h"
#include "gcdump/analysis/compare/policy.h"
#include "gcdump/analysis/leaks/explain.h"
#include "gcdump/analysis/runtimes/dotnet_tasks.h"

static bool grows_with_the_leak(const gcd_case *leak, uint32_t path)
{
    const gcd_growth *growth = leak->groups->growth;
    return leak->groups->members[path].multiplies &&
           growth[path].objects >= growth[leak->candidate->blamed].objects * gcd_policy.moved;
}

/* The application's handler that is nearest to the holder; else any on the way to the leaked objects. */
static const char *find_handler(const gcd_case *leak)
{
    const gcd_groups *groups = leak->groups;
    const char *best = NULL;
    unsigned best_score = 0;
    for (size_t i = 0; i < leak->path_count; i++) {
        uint32_t path = leak->paths[i], blamed = leak->candidate->blamed;
        const char *method = gcd_path_method(&groups->matched->last->notes, groups->paths[path].origin);
        if (!method || !grows_with_the_leak(leak, path))
            continue;
        bool is_own = gcd_owner_of_member(leak->application, method) >= GCD_BY_UNKNOWN;
        bool leads_there = gcd_is_within(groups, blamed, path);
        if (!leads_there && !(is_own && groups->growth[blamed].role < GCD_ROLE_CLOSURE))
            continue;
        unsigned score =
            (is_own ? 2U << 16 : 0U) + (leads_there ? 1U << 16 : 0U) + UINT16_MAX - groups->paths[path].depth;
        if (score > best_score) {
            best = method;
            best_score = score;
        }
    }
    return best;
}

static bool find_method(const gcd_case *leak, gcd_suspect *suspect)
{
    const gcd_groups *groups = leak->groups;
    const gcd_candidate *candidate = leak->candidate;
    ep_buffer text = {0};
    for (uint32_t at = candidate->blamed; !text.size && at != groups->paths[candidate->entry].parent;
         at = groups->paths[at].parent)
        if (groups->paths[at].meaning.construct == GCD_IS_ASYNC_METHOD &&
            (at == candidate->blamed || candidate->mechanism == GCD_CONTINUATIONS ||
             candidate->mechanism == GCD_HUNG_METHODS))
            gcd_async_method_name(&text, gcd_type_at(groups->matched, at)->name);
    const char *handler = text.size || text.failed ? NULL : find_handler(leak);
    if (handler)
        ep_buffer_string(&text, handler);
    return (!text.size && !text.failed) || (suspect->method = ep_buffer_take_string(&text));
}

/* Keys say most, then other strings, then a collection's own summary of its entries. */
static unsigned worth_of_values(const gcd_case *leak, uint32_t path)
{
    const gcd_groups *groups = leak->groups;
    const gcd_matched_path *item = &groups->paths[path];
    if (!gcd_path_value(&groups->matched->last->notes, item->origin, 0))
        return 0;
    if (path == leak->candidate->collection && path != leak->candidate->blamed)
        return 3;
    if (path != leak->candidate->blamed && !grows_with_the_leak(leak, path))
        return 0;
    if (!(item->meaning.flags & GCD_MEANS_STRING))
        return path == leak->candidate->blamed ? 2 : 1;
    return gcd_is_within(groups, leak->candidate->blamed, item->parent) ? 5 : 4;
}

static void add_sample(gcd_suspect *suspect, const char *value)
{
    for (size_t i = 0; value && i < suspect->sample_count; i++)
        if (strcmp(suspect->samples[i], value) == 0)
            return;
    if (value && *value && suspect->sample_count < GCD_SUSPECT_SAMPLES)
        suspect->samples[suspect->sample_count++] = value;
}

/* Two values of the best path show what varies between them, and one of the next adds another clue. */
static void find_samples(const gcd_case *leak, gcd_suspect *suspect)
{
    const gcd_matched_path *paths = leak->groups->paths;
    uint32_t best[2] = {0};
    unsigned scores[2] = {0};
    for (size_t i = 0; i < leak->path_count; i++) {
        uint32_t path = leak->paths[i];
        unsigned worth = worth_of_values(leak, path), score = worth ? (worth << 16) - paths[path].depth : 0;
        if (score > scores[0]) {
            best[1] = best[0];
            scores[1] = scores[0];
        }
        if (score > scores[1] || score > scores[0]) {
            size_t place = score > scores[0] ? 0 : 1;
            best[place] = path;
            scores[place] = score;
        }
    }
    static const unsigned order[][2] = {{0, 0}, {0, 1}, {1, 0}, {0, 2}, {1, 1}};
    for (size_t i = 0; i < EP_COUNT_OF(order); i++)
        if (best[order[i][0]])
            add_sample(suspect, gcd_path_value(&leak->groups->matched->last->notes,
                                               paths[best[order[i][0]]].origin, order[i][1]));
}

static bool is_own_frame(const void *application, const gcd_frame *frame)
{
    gcd_type type = {.name = (char *)frame->method, .module = (char *)frame->module};
    return (*frame->module ? gcd_owner_of_type(application, &type, (gcd_meaning){0})
                           : gcd_owner_of_member(application, frame->method)) >= GCD_BY_UNKNOWN;
}

/* The suspect's own type is asked about first, and then its largest part. That is allocated elsewhere too, so
 * only a site with half of its samples counts. */
static bool find_sites(const gcd_case *leak, gcd_suspect *suspect)
{
    const char *types[] = {suspect->type->name, suspect->parts[0].type};
    gcd_site_query query = {types, 1, is_own_frame, leak->application};
    gcd_site sites[GCD_SUSPECT_SITES];
    size_t count = 0;
    bool ok = gcd_find_sites(leak->allocations, &query, sites, GCD_SUSPECT_SITES, &count);
    if (ok && suspect->part_count > 0 && (count == 0 || sites[0].own_count == 0)) {
        query.types = types + 1;
        ok = gcd_find_sites(leak->allocations, &query, sites, GCD_SUSPECT_SITES, &count);
        size_t kept = 0;
        for (size_t i = 0; ok && i < count; i++)
            if (sites[i].share * gcd_policy.in_step >= 1)
                sites[kept++] = sites[i];
        count = kept;
    }
    for (size_t i = 0; ok && i < count; i++) {
        const char **frames = calloc(sites[i].frame_count + 1, sizeof *frames);
        for (size_t frame = 0; frames && frame < sites[i].frame_count; frame++)
            frames[frame] = sites[i].frames[frame]->method;
        if ((ok = frames != NULL))
            suspect->sites[suspect->site_count++] = (gcd_suspect_site){.share = sites[i].share,
                                                                       .samples = sites[i].samples,
                                                                       .frames = frames,
                                                                       .frame_count = sites[i].frame_count,
                                                                       .own_count = sites[i].own_count};
    }
    return ok;
}

bool gcd_find_clues(const gcd_case *leak, gcd_suspect *suspect)
{
    find_samples(leak, suspect);
    return find_method(leak, suspect) && (leak->allocations->type_count == 0 || find_sites(leak, suspect));
}
