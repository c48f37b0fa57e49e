#include "gcdump/analysis/leaks/leaks.h"

#include <math.h>
#include <stdlib.h>

#include "gcdump/analysis/leaks/merging.h"
#include "gcdump/analysis/leaks/patterns.h"
#include "gcdump/analysis/leaks/suspect.h"
#include "gcdump/heap/large_array.h"

/* The least growth worth reporting. The framework's own tables and pools fill by some hundreds of
 * kilobytes as a process warms up, and as it is traced. */
#define LEAST_GROWTH (16 << 10)
#define LEAST_FRAMEWORK_GROWTH (64 << 10)
#define LEAST_FRAMEWORK_STEP (256 << 10) /* Between just two dumps. */
#define LEAST_OBJECTS 10 /* Fewer of the application's objects are judged as the framework's are. */
/* A pool of buffers fills with the number of threads and requests at once, and not with the work done. */
#define LEAST_POOL_GROWTH (16 << 20)

/* For a single dump. */
#define LEAST_SIZE (512 << 10)
#define LEAST_SHARE_OF_HEAP 0.1

#define MAX_SUSPECTS 1000

static double least_bytes(const gcd_piles *piles, const gcd_pile *pile, const gcd_summary *last)
{
    if (piles->joint.dump_count == 1)
        return fmax(LEAST_SIZE, (double)last->census.bytes * LEAST_SHARE_OF_HEAP);
    if (gcd_is_in_buffer_pool(piles, pile))
        return LEAST_POOL_GROWTH;
    const gcd_gain *culprit = &piles->gains[pile->culprit];
    bool is_telling = culprit->role >= GCD_ROLE_LINK && culprit->objects >= LEAST_OBJECTS;
    if (is_telling)
        return LEAST_GROWTH;
    return piles->joint.dump_count == 2 ? LEAST_FRAMEWORK_STEP : LEAST_FRAMEWORK_GROWTH;
}

/* Objects that only went from one holder to another leave their type's total as it was. Strings and
 * arrays come and go everywhere, so for them the whole heap may vouch instead. */
static bool only_moved(const gcd_piles *piles, const gcd_pile *pile, double heap_growth)
{
    const gcd_gain *culprit = &piles->gains[pile->culprit];
    const gcd_figures *totals = gcd_type_series(&piles->joint, piles->joint.type_paths[pile->culprit].type);
    if (culprit->role <= GCD_ROLE_DATA && heap_growth >= pile->bytes)
        return false;
    return gcd_gained(piles, totals, GCD_BY_BYTES) < culprit->bytes / 4;
}

/* The dump's own collection queues some objects for the finalizer, such as a table's outgrown storage. */
static bool is_passing_garbage(const gcd_piles *piles, const gcd_pile *pile)
{
    return pile->most_objects < LEAST_OBJECTS && gcd_root_of(piles, pile->culprit) == GCD_ROOT_FINALIZER &&
           piles->gains[pile->culprit].role < GCD_ROLE_APPLICATION;
}

static int compare_piles(const void *left, const void *right, void *context)
{
    const gcd_pile *piles = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    if (piles[a].bytes != piles[b].bytes)
        return piles[a].bytes > piles[b].bytes ? -1 : 1;
    return a < b ? -1 : 1;
}

/* Lists the piles that are worth reporting, most likely first. */
static size_t choose_piles(gcd_piles *piles, const gcd_summary *summaries, uint64_t min_bytes,
                           uint32_t *chosen)
{
    const gcd_summary *last = &summaries[piles->joint.dump_count - 1];
    size_t count = 0;
    for (uint32_t index = 0; index < piles->count; index++) {
        const gcd_pile *pile = &piles->items[index];
        if (pile->merged_into == index &&
            pile->bytes >= (min_bytes ? (double)min_bytes : least_bytes(piles, pile, last)) &&
            !is_passing_garbage(piles, pile) &&
            !only_moved(piles, pile, (double)last->census.bytes - (double)summaries->census.bytes))
            chosen[count++] = index;
    }
    qsort_r(chosen, count, sizeof *chosen, compare_piles, piles->items);
    return count < MAX_SUSPECTS ? count : MAX_SUSPECTS;
}

static int compare_by_type(const void *left, const void *right, void *context)
{
    const gcd_type_path *type_paths = context;
    uint32_t a = type_paths[*(const uint32_t *)left].type, b = type_paths[*(const uint32_t *)right].type;
    return (a > b) - (a < b);
}

static size_t list_type_paths(const gcd_piles *piles, uint32_t leader, uint32_t *type_paths)
{
    size_t count = 0;
    for (uint32_t type_path = 0; type_path < piles->joint.type_path_count; type_path++) {
        const gcd_gain *gain = &piles->gains[type_path];
        if (gain->pile != GCD_NO_PILE && gain->role != GCD_ROLE_NONE &&
            piles->items[gain->pile].merged_into == leader)
            type_paths[count++] = type_path;
    }
    qsort_r(type_paths, count, sizeof *type_paths, compare_by_type, piles->joint.type_paths);
    return count;
}

static bool list_suspects(gcd_piles *piles, const gcd_summary *summaries, uint64_t min_bytes,
                          gcd_leaks *leaks)
{
    uint32_t *chosen = gcd_large_array(piles->count, sizeof *chosen);
    uint32_t *type_paths = gcd_large_array(piles->joint.type_path_count, sizeof *type_paths);
    size_t count = chosen ? choose_piles(piles, summaries, min_bytes, chosen) : 0;
    leaks->suspects = gcd_large_array(count, sizeof *leaks->suspects);
    bool ok = chosen && type_paths && leaks->suspects;
    for (size_t i = 0; ok && i < count; i++)
        ok = gcd_describe_suspect(piles, &summaries[leaks->dump_count - 1], &piles->items[chosen[i]],
                                  type_paths, list_type_paths(piles, chosen[i], type_paths),
                                  &leaks->suspects[leaks->suspect_count++]);
    free(chosen);
    free(type_paths);
    return ok;
}

bool gcd_leaks_find(const gcd_summary *summaries, size_t count, const gcd_leaks_options *options,
                    gcd_leaks *leaks, ep_error *error)
{
    *leaks = (gcd_leaks){.dump_count = count};
    if (count == 0)
        return ep_fail(error, EP_E_ARGUMENT, "a search for leaks needs at least one dump");
    gcd_piles piles;
    bool ok = gcd_piles_find(summaries, count, &piles) && gcd_merge_piles(&piles, &summaries[count - 1]) &&
              list_suspects(&piles, summaries, options ? options->min_bytes : 0, leaks);
    gcd_piles_free(&piles);
    for (size_t i = 0; i < leaks->suspect_count; i++)
        leaks->growth += leaks->suspects[i].growth;
    size_t size = (summaries[count - 1].type_paths.count + 1) * sizeof(uint32_t);
    ok = ok && (leaks->verdict = strdup(leaks->suspect_count ? "There are suspects." : "No suspects.")) &&
         (leaks->limits = strdup("The built-in limits applied.")) &&
         (leaks->suspect_of_type_path = malloc(size));
    if (ok)
        memset(leaks->suspect_of_type_path, 0xFF, size);
    if (ok)
        return true;
    gcd_leaks_free(leaks);
    return ep_fail_memory(error, "the search for leaks");
}

void gcd_leaks_free(gcd_leaks *leaks)
{
    for (size_t i = 0; i < leaks->suspect_count; i++)
        gcd_suspect_free(&leaks->suspects[i]);
    free(leaks->suspects);
    free(leaks->verdict);
    free(leaks->limits);
    free(leaks->suspect_of_type_path);
    *leaks = (gcd_leaks){0};
}

const char *gcd_confidence_name(gcd_confidence confidence)
{
    static const char *const names[] = {"low", "medium", "high"};
    return names[confidence];
}
