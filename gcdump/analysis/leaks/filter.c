/* The evidence asked for depends on how often such growth is innocent. The application's own objects need
 * little. A library's tables warm up, and need more. What follows the load needs most, unless its objects
 * are seen to stay from one dump to the next. */
#include "gcdump/analysis/leaks/filter.h"

#include <math.h>

#include "gcdump/analysis/compare/policy.h"
#include "gcdump/analysis/compare/trend.h"

typedef struct evidence {
    const gcd_matched *matched;
    const gcd_candidate *candidate;
    const gcd_matched_path *path; /* The blamed one. */
    double objects, bytes;
    bool by_count; /* Otherwise arrays that grow in size. */
    bool is_own;   /* The objects or their holder. */
    bool is_steady;
} evidence;

static gcd_outcome require(gcd_ruling *ruling, double value, double least, gcd_outcome otherwise)
{
    ruling->least = least;
    return value >= least ? GCD_IS_SUSPECT : otherwise;
}

static gcd_outcome require_gain(gcd_ruling *ruling, const evidence *e, gcd_least_gain least)
{
    gcd_outcome outcome = require(ruling, e->bytes, least.bytes, GCD_TOO_SMALL);
    if (outcome || !e->by_count || e->bytes >= gcd_policy.large)
        return outcome;
    return require(ruling, e->objects, least.objects, GCD_TOO_FEW);
}

/* Objects that went from one holder to another leave their type's total as it was. Strings and arrays come
 * and go everywhere, so for them the whole heap may vouch instead. */
static bool only_moved(const evidence *e, const gcd_growth *growth)
{
    const gcd_matched_type *total = &e->matched->types[e->path->type];
    if (!gcd_is_distinctive(e->path->meaning) && e->matched->heap_growth >= e->bytes * gcd_policy.moved)
        return false;
    return gcd_gain_of(e->matched, &total->last, total->series, GCD_BY_BYTES) <
           growth->bytes * gcd_policy.moved;
}

static bool stays(const evidence *e)
{
    const gcd_matched_type *total = &e->matched->types[e->path->type];
    return total->kept_share >= gcd_policy.kept &&
           (double)e->path->last.count * gcd_policy.in_step >= (double)total->last.count;
}

/* These cost the process far more than their objects' bytes. */
static double least_count_of(const evidence *e, const gcd_growth *growth)
{
    switch (e->candidate->mechanism) {
    case GCD_THREADS:
        return growth->role >= GCD_ROLE_CLOSURE ? gcd_policy.own_threads : gcd_policy.threads;
    case GCD_ASSEMBLIES:
        return gcd_policy.assemblies;
    case GCD_LOAD_CONTEXTS:
        return gcd_policy.load_contexts;
    default:
        return 0;
    }
}

static gcd_outcome rule_on_load(gcd_ruling *ruling, const evidence *e, const gcd_growth *growth)
{
    if (e->bytes >= gcd_policy.pool && (ruling->always_rises || ruling->load != GCD_LOAD_POOL))
        return GCD_IS_SUSPECT;
    if (ruling->load == GCD_LOAD_POOL || !ruling->always_rises)
        return GCD_FOLLOWS_THE_LOAD;
    /* Connections that are kept alive stay too, so for them it proves nothing. */
    bool is_telling = growth->role >= GCD_ROLE_CLOSURE || ruling->load == GCD_LOAD_FINALIZER;
    if (ruling->stays && is_telling && e->objects >= gcd_policy.stuck && e->bytes >= gcd_policy.own.bytes)
        return GCD_IS_SUSPECT;
    if (e->objects >= gcd_policy.load.objects && e->bytes >= gcd_policy.load.bytes)
        return GCD_IS_SUSPECT;
    bool is_many = growth->role >= GCD_ROLE_CLOSURE && ruling->load != GCD_LOAD_FINALIZER &&
                   e->objects >= gcd_policy.own_load && e->bytes >= gcd_policy.own.bytes;
    return is_many && (e->is_steady || e->objects >= gcd_policy.load.objects) ? GCD_IS_SUSPECT
                                                                              : GCD_FOLLOWS_THE_LOAD;
}

static gcd_outcome rule_on_size(gcd_ruling *ruling, const evidence *e)
{
    bool has_two = e->matched->dump_count == 2;
    bool is_many = e->by_count && e->objects >= gcd_policy.own_two.objects;
    if (e->is_own && e->by_count && (is_many || (!has_two && ruling->always_rises)))
        return require_gain(ruling, e, has_two ? gcd_policy.own_two : gcd_policy.own);
    gcd_least_gain least = {e->is_own ? 0 : gcd_policy.foreign.objects,
                            has_two ? gcd_policy.foreign_two : gcd_policy.foreign.bytes};
    gcd_outcome outcome = require_gain(ruling, e, least);
    return outcome || !e->by_count || ruling->always_rises || e->bytes >= gcd_policy.large ? outcome
                                                                                           : GCD_UNEVEN;
}

/* A leak that is days old gains little in minutes. A steady rate tells it from a full cache's jitter. */
static bool is_slight(const evidence *e)
{
    return e->by_count && e->objects < (double)e->path->last.count * gcd_policy.slight &&
           e->bytes < gcd_policy.large && !(e->is_steady && e->objects >= gcd_policy.slight_objects);
}

static gcd_outcome rule_on_series(gcd_ruling *ruling, const evidence *e, const gcd_growth *growth,
                                  const gcd_leaks_options *options)
{
    double least_count = least_count_of(e, growth);
    if (least_count > 0 && !options->min_bytes) {
        gcd_outcome outcome = require(ruling, e->objects, least_count, GCD_TOO_FEW);
        return outcome || ruling->always_rises ? outcome : GCD_UNEVEN;
    }
    if (only_moved(e, growth))
        return GCD_ONLY_MOVED;
    if (options->min_bytes)
        return require(ruling, e->bytes, (double)options->min_bytes, GCD_TOO_SMALL);
    if (ruling->load)
        return rule_on_load(ruling, e, growth);
    /* An object may own native memory with no finalizer, and older files do not say which have one. */
    bool may_own_native = options->native_growth > 0 && growth->role >= GCD_ROLE_UNKNOWN && e->is_steady &&
                          e->objects >= gcd_policy.own_two.objects;
    if (ruling->owns_native || may_own_native)
        return GCD_IS_SUSPECT;
    if (ruling->slows && e->bytes < gcd_policy.slowing)
        return GCD_SLOWING;
    return is_slight(e) ? GCD_TOO_SLIGHT : rule_on_size(ruling, e);
}

/* Without a collection between two dumps nothing joins the queue, but a running finalizer would empty it. */
static bool is_stuck(const gcd_ruling *ruling, const evidence *e)
{
    if (ruling->load != GCD_LOAD_FINALIZER || !ruling->stays || e->objects < gcd_policy.stuck ||
        e->bytes < gcd_policy.own.bytes)
        return false;
    const gcd_figures *series = e->path->series;
    size_t dump = e->matched->dump_count - 1;
    while (dump > 0 && series[dump - 1].count < series[dump].count)
        dump--;
    return dump > 0 && series[dump - 1].count == series[dump].count &&
           (double)series[dump].count >= gcd_policy.stuck;
}

static gcd_confidence confidence_in(const gcd_ruling *ruling, const evidence *e)
{
    if (ruling->outcome)
        return GCD_CONFIDENCE_LOW;
    bool is_explained = e->is_own || ruling->stays ||
                        (e->candidate->mechanism && e->candidate->mechanism < GCD_FIRST_GENERAL);
    bool is_high =
        e->matched->dump_count > 2 && ruling->always_rises && !ruling->slows && is_explained &&
        (ruling->stays || (!ruling->load && e->objects >= gcd_policy.own_two.objects) || e->is_steady);
    return is_high ? GCD_CONFIDENCE_HIGH : GCD_CONFIDENCE_MEDIUM;
}

static bool is_worth_showing(const gcd_ruling *ruling, const evidence *e)
{
    if (ruling->outcome == GCD_ONLY_MOVED || e->matched->dump_count == 1)
        return false;
    if (ruling->outcome == GCD_NOT_SUSTAINED)
        return e->bytes >= gcd_policy.foreign.bytes;
    return e->bytes >= gcd_policy.minor_bytes || (e->is_own && !ruling->load && ruling->always_rises);
}

gcd_ruling gcd_filter(const gcd_blame *blame, uint32_t index, const gcd_leaks_options *options)
{
    const gcd_groups *groups = blame->groups;
    const gcd_candidate *candidate = &blame->items[index];
    const gcd_growth *growth = &groups->growth[candidate->blamed];
    const gcd_matched *matched = groups->matched;
    evidence e = {.matched = matched,
                  .candidate = candidate,
                  .path = &groups->paths[candidate->blamed],
                  .objects = growth->objects,
                  .bytes = candidate->bytes,
                  .by_count = groups->members[candidate->blamed].multiplies,
                  .is_own = growth->role >= GCD_ROLE_CLOSURE ||
                            groups->growth[candidate->holder].role >= GCD_ROLE_CLOSURE};
    gcd_ruling ruling = {.load = gcd_load_kind_of(groups, candidate), .weight = e.bytes};
    if (candidate->leader != index) {
        ruling.outcome = GCD_PART_OF_ANOTHER;
        return ruling;
    }
    if (e.path->series) {
        gcd_order figure = e.by_count ? GCD_BY_COUNT : GCD_BY_BYTES;
        ruling.always_rises = gcd_always_rises(e.path->series, matched->dump_count, figure);
        e.is_steady = gcd_grows_steadily(e.path->series, matched->dump_count, figure, matched->times);
        ruling.slows =
            e.by_count &&
            gcd_late_rate(e.path->series, matched->dump_count, figure, matched->times) <
                (candidate->mechanism == GCD_CACHE_ENTRIES ? gcd_policy.cache_rate : gcd_policy.steady_rate);
        ruling.stays = stays(&e);
    }
    ruling.owns_native = options->native_growth > 0 && candidate->flags & GCD_MEANS_OWNS_NATIVE &&
                         !ruling.load && ruling.always_rises && e.by_count &&
                         e.objects >= gcd_policy.native_owners;

    if (matched->dump_count == 1)
        ruling.outcome =
            require(&ruling, e.bytes,
                    options->min_bytes
                        ? (double)options->min_bytes
                        : fmax(gcd_policy.size, (double)matched->last->census.bytes * gcd_policy.heap_share),
                    GCD_TOO_SMALL);
    else if (is_stuck(&ruling, &e))
        ruling.outcome = GCD_IS_SUSPECT;
    else if (groups->items[index].trend != GCD_SUSTAINED || e.bytes <= 0)
        ruling.outcome = only_moved(&e, growth) ? GCD_ONLY_MOVED : GCD_NOT_SUSTAINED;
    else
        ruling.outcome = rule_on_series(&ruling, &e, growth, options);

    ruling.confidence = confidence_in(&ruling, &e);
    ruling.is_minor = ruling.outcome && is_worth_showing(&ruling, &e);
    if (least_count_of(&e, growth) > 0)
        ruling.weight += e.objects * gcd_policy.unseen_bytes;
    if (ruling.owns_native)
        ruling.weight += (double)options->native_growth;
    return ruling;
}
