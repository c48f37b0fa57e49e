/* The figures of a finding, its holders, and what leads from it to a line of code. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/analysis/leaks/search.h"
#include "gcdump/heap/large_array.h"

#define LEAST_PART 0.02 /* Of a finding's bytes, for a type to be listed in it. */
#define MS_PER_HOUR 3600000.0

static bool is_member(const gcd_search *s, uint32_t place, uint32_t pile)
{
    return s->piles[s->places[place].pile].leader == pile;
}

/* The two ends of a list are one collection to the programmer, and so are the parts of a dictionary. */
static bool offer_way(gcd_finding *f, uint32_t end, const gcd_link *link)
{
    gcd_way way = gcd_way_to(f->s, end);
    const gcd_place *entry = &f->places[way.entry];
    for (const gcd_way *known = f->way; known < f->way + f->way_count; known++)
        if (gcd_is_within(f->s, end, known->collection) || f->way_count == EP_COUNT_OF(f->way) ||
            gcd_identity_of(f->s, known, 0) == gcd_identity_of(f->s, &way, 0) ||
            (way.holder == known->holder && entry->is_chain &&
             entry->type_number == f->places[known->entry].type_number))
            return false;
    f->links[f->way_count] = link;
    f->way[f->way_count++] = way;
    return true;
}

/* With `among_entries`, only from a way's entries down. */
static bool is_on_a_way(const gcd_finding *f, uint32_t place, bool among_entries)
{
    for (const gcd_way *way = f->way; way < f->way + f->way_count; way++)
        if (gcd_is_within(f->s, way->end, place) &&
            (!among_entries || gcd_is_within(f->s, place, way->entry)))
            return true;
    return false;
}

/* Those to a place that leads to the leaked objects, or that has most of their bytes below it. */
static bool follow_links(gcd_finding *f)
{
    const gcd_search *s = f->s;
    const gcd_link *link = s->last->links, *end = link + s->last->link_count;
    bool found = false;
    for (; link < end && link->count * GCD_IN_STEP >= f->heading->objects; link++) {
        uint32_t to = s->aligned.last_paths[link->to];
        bool has_most =
            is_member(s, to, f->ruling->pile) && s->places[to].bytes_below * GCD_IN_STEP >= f->pile->bytes;
        if (gcd_reaches_the_gain(s, link) && (has_most || is_on_a_way(f, to, true)))
            found |= offer_way(f, s->aligned.last_paths[link->from], link);
    }
    return found;
}

/* Objects of the leak's type that have a way of their own; and in dotnet-gcdump's files, which have no edge
 * from a key to its value, a weak table's keys. */
static void add_joined_ways(gcd_finding *f)
{
    for (uint32_t at = f->pile->first_member; at; at = f->places[at].next_member) {
        const gcd_place *place = &f->places[at], *heading = f->heading;
        bool are_keys = heading->root == GCD_ROOT_WEAK_TABLE && place->root != GCD_ROOT_WEAK_TABLE &&
                        place->objects == heading->objects;
        bool are_more = place->type_number == heading->type_number && gcd_grows_with(f->s, f->pile, at) &&
                        !f->pile->is_cut;
        if ((are_keys || are_more) && place->origin && f->s->piles[place->pile].way.end == at)
            (void)offer_way(f, at, NULL);
    }
}

/* A collection that has the leaked objects themselves comes before one that reaches them through others. */
static void put_the_direct_way_first(gcd_finding *f)
{
    const gcd_place *between = &f->places[f->heading->parent];
    for (size_t i = 1; i < f->way_count && between->multiplies && between->role == f->heading->role; i++) {
        gcd_way way = f->way[i];
        if (f->links[i] && f->s->aligned.last_paths[f->links[i]->to] == f->pile->way.end &&
            !gcd_is_subscription(f->s, way.entry) && f->places[way.end].role == GCD_ROLE_CONTAINER) {
            f->way[i] = f->way[0];
            f->way[0] = way;
            f->links[0] = f->links[i];
            f->links[i] = NULL;
            return;
        }
    }
}

static bool make_path(const gcd_finding *f, size_t index, gcd_path *path, size_t *holder)
{
    const gcd_type_paths *last = &f->s->last->type_paths;
    const gcd_place *end = &f->places[f->way[index].end];
    if (!gcd_type_path_path(last, end->origin, path, NULL))
        return false;
    *holder = ep_minus(path->step_count - 1, end->depth - f->places[f->way[index].holder].depth);
    const gcd_link *link = f->links[index];
    return !link ||
           gcd_path_extend(path, link->field >= GCD_FIRST_NAMED_FIELD ? last->field_names[link->field] : NULL,
                           &last->types[last->items[link->to].type], link->count);
}

static bool find_holders(gcd_finding *f, gcd_suspect *suspect)
{
    if (f->heading->multiplies && f->heading->meaning.construct != GCD_IS_THREAD) {
        while (follow_links(f))
            continue;
        add_joined_ways(f);
        put_the_direct_way_first(f);
    }
    f->entry = &f->places[f->way->entry];
    suspect->identity = gcd_identity_of(f->s, f->way, f->pile->named);
    suspect->other_path_count = f->way_count - 1;
    bool ok = make_path(f, 0, &suspect->path, &suspect->holder);
    for (size_t i = 0; ok && i < suspect->other_path_count; i++)
        ok = make_path(f, i + 1, &suspect->other_paths[i], &suspect->other_holders[i]);
    return ok;
}

/* What would be freed if every holder let go. Dominators leave out what two of the finding's places share, so
 * the places below are added up as well, except for those that something outside refers to.
 * Leaked threads take their stacks with them. */
static bool add_retained(const gcd_finding *f, gcd_suspect *suspect)
{
    const gcd_search *s = f->s;
    struct {
        uint64_t below;
        bool is_inside, is_shared;
    } *sums = gcd_large_array(s->place_count, sizeof *sums);
    for (uint32_t at = 1; sums && at < s->place_count; at++)
        sums[at].is_inside = is_member(s, at, f->ruling->pile) ||
                             (sums[s->places[at].parent].is_inside && !s->places[at].pile);
    for (const gcd_link *link = s->last->links; sums && link < s->last->links + s->last->link_count; link++) {
        uint32_t from = s->aligned.last_paths[link->from], to = s->aligned.last_paths[link->to];
        sums[to].is_shared |= sums[to].is_inside && from && !sums[from].is_inside &&
                              !(f->pile->burden == GCD_THREADS && s->places[from].root == GCD_ROOT_LOCAL) &&
                              link->count * GCD_IN_STEP >= (double)s->places[to].top.count &&
                              !is_on_a_way(f, to, false) && !is_on_a_way(f, from, false);
    }
    for (uint32_t at = s->place_count; sums && at-- > 1;) {
        const gcd_place *place = &s->places[at];
        if (!sums[at].is_inside || sums[at].is_shared || !place->pile)
            continue;
        /* A collection may have more than the leak, as an array of statics does. */
        const gcd_figures *last = &place->series[s->dump_count - 1];
        uint64_t dominated =
            (place->multiplies || place == f->heading) && !f->pile->is_cut ? last->retained : 0;
        sums[is_member(s, place->parent, f->ruling->pile) ? place->parent : 0].below +=
            MAX(dominated, sums[at].below + last->bytes);
    }
    suspect->retained = sums ? MIN(sums->below, suspect->heap_bytes) : 0;
    free(sums);
    return sums != NULL;
}

static bool add_parts(const gcd_search *s, const gcd_pile *pile, gcd_suspect *suspect)
{
    gcd_suspect_part *parts = gcd_large_array(s->aligned.type_count, sizeof *parts);
    for (uint32_t at = pile->first_member; parts && at; at = s->places[at].next_member) {
        const gcd_place *place = &s->places[at];
        if (!place->type || place->type_number == s->places[pile->named].type_number)
            continue;
        parts[place->type_number].type = place->type->name;
        parts[place->type_number].count += place->series[s->dump_count - 1].count;
        parts[place->type_number].bytes += place->series[s->dump_count - 1].bytes;
    }
    while (parts && suspect->part_count < GCD_SUSPECT_PARTS) {
        gcd_suspect_part *largest = parts;
        for (uint32_t type = 1; type < s->aligned.type_count; type++)
            largest = parts[type].bytes > largest->bytes ? &parts[type] : largest;
        if ((double)largest->bytes <= (double)suspect->sizes[s->dump_count - 1] * LEAST_PART)
            break;
        suspect->parts[suspect->part_count++] = *largest;
        largest->bytes = 0;
    }
    free(parts);
    return parts != NULL;
}

/* The application's handler on the way to the leaked objects; else its handler beside them, if they are not
 * its own; else a library's on the way. Members come parents first, so the nearest to the holder is taken. */
static const char *find_handler(const gcd_search *s, const gcd_pile *pile)
{
    const char *best = NULL;
    unsigned best_worth = 0;
    for (uint32_t at = pile->first_member; at; at = s->places[at].next_member) {
        const char *method = gcd_path_note(s->last, s->places[at].origin, GCD_NOTE_METHOD);
        if (!method || !strchr(method, '.') || !gcd_grows_with(s, pile, at)) /* Emitted ones have no class. */
            continue;
        gcd_owner owner = gcd_owner_of_member(&s->application, method);
        bool is_own = owner >= GCD_BY_UNKNOWN;
        bool leads_there = gcd_is_within(s, pile->way.end, at);
        unsigned worth =
            leads_there || !gcd_is_own(&s->places[pile->way.end]) ? 2U * is_own + leads_there : 0;
        if (worth > best_worth && owner != GCD_BY_RUNTIME) {
            best = method;
            best_worth = worth;
        }
    }
    return best;
}

static bool find_method(const gcd_finding *f)
{
    const gcd_place *at = f->heading;
    const char *name = find_handler(f->s, f->pile);
    while (!name && at->follows && !at->method)
        at = &f->places[at->parent];
    if (at->method && (gcd_is_own(at) || at == f->heading))
        name = at->method;
    return !name || (f->suspect->method = strdup(name));
}

/* Keys say most, then other strings, then a collection's own summary of its entries. */
static unsigned worth_of_values(const gcd_search *s, const gcd_pile *pile, uint32_t at)
{
    const gcd_place *place = &s->places[at];
    if (!place->origin || !gcd_path_note(s->last, place->origin, 0))
        return 0;
    if (at != pile->way.end && !gcd_grows_with(s, pile, at))
        return at == pile->way.collection ? 3 : 0;
    if (!(place->meaning.flags & GCD_MEANS_STRING))
        return at == pile->way.end ? 2 : 1;
    return gcd_is_within(s, pile->way.end, place->parent) ? 5 : 4;
}

/* Two values of the best place show what varies between them, and one of the next adds another clue. */
static void find_samples(const gcd_search *s, const gcd_pile *pile, gcd_suspect *suspect)
{
    uint32_t best[2] = {0};
    for (int rank = 0; rank < 2; rank++)
        for (uint32_t at = pile->first_member; at; at = s->places[at].next_member)
            if (at != best[0] && worth_of_values(s, pile, at) > worth_of_values(s, pile, best[rank]))
                best[rank] = at;
    static const unsigned order[][2] = {{0, 0}, {0, 1}, {1, 0}, {0, 2}, {1, 1}};
    for (size_t i = 0; i < EP_COUNT_OF(order) && suspect->sample_count < GCD_SUSPECT_SAMPLES; i++) {
        const char *value = gcd_path_note(s->last, s->places[best[order[i][0]]].origin, order[i][1]);
        for (size_t known = 0; value && known < suspect->sample_count; known++)
            value = strcmp(suspect->samples[known], value) == 0 ? NULL : value;
        if (value && *value)
            suspect->samples[suspect->sample_count++] = value;
    }
}

static bool add_figures(const gcd_search *s, const gcd_figures *series, gcd_suspect *suspect)
{
    size_t last = s->dump_count - 1;
    suspect->counts = calloc(s->dump_count, sizeof *suspect->counts);
    suspect->sizes = calloc(s->dump_count, sizeof *suspect->sizes);
    for (size_t dump = 0; suspect->counts && suspect->sizes && dump <= last; dump++) {
        suspect->counts[dump] = series[dump].count;
        suspect->sizes[dump] = series[dump].bytes;
    }
    suspect->count = series[last].count;
    suspect->growth = (int64_t)(series[last].bytes - series->bytes);
    suspect->native_bytes = series[last].native;
    suspect->native_growth = (int64_t)(series[last].native - series->native);
    double hours = gcd_time_between(s, 0, last) / MS_PER_HOUR;
    suspect->growth_per_hour = hours > 0 ? (double)(suspect->growth + suspect->native_growth) / hours : 0;
    return suspect->counts && suspect->sizes;
}

bool gcd_describe(const gcd_search *s, const gcd_ruling *ruling, gcd_suspect *suspect)
{
    const gcd_pile *pile = &s->piles[ruling->pile];
    *suspect = (gcd_suspect){.type = s->places[pile->named].type,
                             .confidence = ruling->confidence,
                             .dump_count = s->dump_count,
                             .heap_bytes = s->last->census.bytes,
                             .processes = 1,
                             .may_own_native = ruling->may_own_native,
                             .has_native = s->has_native || s->last->has_native_owners,
                             .fullness = gcd_is_bounded(ruling->outcome) ? ruling->fullness : -1};
    gcd_finding f = {s,    ruling,  pile,        s->places, &s->places[pile->way.end],
                     NULL, suspect, {pile->way}, {NULL},    1};
    find_samples(s, pile, suspect);
    return add_figures(s, gcd_pile_series(s, pile), suspect) && add_parts(s, pile, suspect) &&
           find_holders(&f, suspect) && add_retained(&f, suspect) && find_method(&f) && gcd_word_finding(&f);
}

static void put_site_holders(ep_buffer *out, const gcd_search *s, const gcd_path *path)
{
    for (const gcd_step *step = path->steps + path->step_count - 1; step-- > path->steps + 1;)
        ep_buffer_put(out, &(gcd_site_holder){step->type, step->module, step->field},
                      sizeof(gcd_site_holder));
    const gcd_type *root = path->root_type;
    if (!root || !root->owner || !root->field)
        return;
    const char *module = gcd_module_of_class(s->last->types, s->last->type_count, root);
    ep_buffer_put(out, &(gcd_site_holder){root->owner, module, root->field}, sizeof(gcd_site_holder));
}

bool gcd_find_code(const gcd_search *s, const gcd_ruling *ruling, gcd_suspect *suspect)
{
    const gcd_type_paths *last = &s->last->type_paths;
    ep_buffer holders = {0};
    for (size_t i = 0; i <= suspect->other_path_count; i++)
        put_site_holders(&holders, s, i ? &suspect->other_paths[i - 1] : &suspect->path);
    uint32_t *groups = gcd_large_array(last->count, sizeof *groups);
    const gcd_type *room[GCD_MOST_TYPES];
    gcd_type_list types = gcd_multiplying_types(s, &s->piles[ruling->pile], room);
    const gcd_type *root =
        suspect->path.root == GCD_ROOT_LOCAL && suspect->holder == 0 ? suspect->path.root_type : NULL;
    gcd_site_request request = {
        .groups = groups,
        .types = types.items,
        .type_count = types.count,
        .holders = (const void *)holders.bytes,
        .holder_count = holders.size / sizeof(gcd_site_holder),
        .method = suspect->method || !root ? suspect->method : root->owner,
        .application = &s->application,
        .await = 1U + (uint32_t)gcd_path_await(s->last, s->places[s->piles[ruling->pile].way.end].origin),
        .observer = s->options->observer,
        .sysroot = s->options->sysroot,
        .bytes_per_second = (uint64_t)fmax(0, suspect->growth_per_hour / 3600)};
    bool ok = !holders.failed && groups;
    for (uint32_t path = 1; ok && path < last->count; path++)
        if (is_member(s, s->aligned.last_paths[path], ruling->pile))
            groups[request.group_count++] = path;
    ok = ok && gcd_sites_find(s->last->code, &request, &suspect->code);
    ep_buffer_free(&holders);
    free(groups);
    return ok;
}

void gcd_suspect_free(gcd_suspect *suspect)
{
    gcd_path_free(&suspect->path);
    for (size_t i = 0; i < suspect->other_path_count; i++)
        gcd_path_free(&suspect->other_paths[i]);
    GCD_FREE_EACH(suspect->counts, suspect->sizes, suspect->pattern, suspect->heading, suspect->held_by,
                  suspect->reason, suspect->detail, suspect->method, suspect->library, suspect->state);
    gcd_sites_free(&suspect->code);
    *suspect = (gcd_suspect){0};
}
