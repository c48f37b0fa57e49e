/* The figures of a finding, its holders, and what leads from it to a line of code. */
#include <math.h>
#include <stdlib.h>

#include "gcdump/analysis/leaks/search.h"
#include "gcdump/heap/large_array.h"

#define MAX_WAYS (1 + GCD_SUSPECT_OTHER_PATHS)
#define LEAST_PART 0.02 /* Of a finding's bytes, for a type to be listed in it. */
#define MS_PER_HOUR 3600000.0

static bool is_member(const gcd_search *s, uint32_t place, uint32_t pile)
{
    return s->piles[s->places[place].pile].leader == pile;
}

/* Freeing a leak takes mending every holder, and a path shows only one. */
typedef struct holders {
    const gcd_search *s;
    uint32_t pile;
    gcd_way ways[MAX_WAYS];
    const gcd_link *links[MAX_WAYS]; /* From the way's end into the leak, or NULL if it ends there. */
    size_t count;
} holders;

/* The two ends of a list are one collection to the programmer, and so are the parts of a dictionary. */
static bool offer_way(holders *h, uint32_t end, const gcd_link *link)
{
    const gcd_place *places = h->s->places;
    gcd_way new = gcd_way_to(h->s, end);
    for (const gcd_way *known = h->ways; known < h->ways + h->count; known++)
        if (gcd_is_within(h->s, end, known->collection) || h->count == MAX_WAYS ||
            gcd_identity_of(h->s, known, 0) == gcd_identity_of(h->s, &new, 0) ||
            (new.holder == known->holder &&places[new.entry].is_chain &&places[new.entry].type_number ==
             places[known->entry].type_number))
            return false;
    h->links[h->count] = link;
    h->ways[h->count++] = new;
    return true;
}

/* The place leads to the leaked objects, or has most of their bytes below it. */
static bool matters(const holders *h, uint32_t place)
{
    for (const gcd_way *way = h->ways; way < h->ways + h->count; way++)
        if (gcd_is_within(h->s, place, way->entry) && gcd_is_within(h->s, way->end, place))
            return true;
    return is_member(h->s, place, h->pile) &&
           h->s->places[place].bytes_below * GCD_IN_STEP >= h->s->piles[h->pile].bytes;
}

static bool follow_links(holders *h)
{
    const gcd_search *s = h->s;
    const gcd_link *link = s->last->notes.links, *end = link + s->last->notes.link_count;
    bool found = false;
    for (; link < end && link->count * GCD_IN_STEP >= s->places[s->piles[h->pile].way.end].objects; link++)
        if (gcd_reaches_the_gain(s, link) && matters(h, s->aligned.last_paths[link->to]))
            found |= offer_way(h, s->aligned.last_paths[link->from], link);
    return found;
}

/* Objects of the leak's type that have a way of their own; and in dotnet-gcdump's files, which have no edge
 * from a key to its value, a weak table's keys. */
static void add_joined_ways(holders *h)
{
    const gcd_search *s = h->s;
    const gcd_place *heading = &s->places[s->piles[h->pile].way.end];
    for (uint32_t at = s->piles[h->pile].first_member; at; at = s->places[at].next_member) {
        const gcd_place *place = &s->places[at];
        bool are_keys = heading->root == GCD_ROOT_WEAK_TABLE && place->root != GCD_ROOT_WEAK_TABLE &&
                        place->objects == heading->objects;
        bool are_more =
            place->type_number == heading->type_number && place->objects * GCD_EACH >= heading->objects;
        if ((are_keys || are_more) && place->origin && s->piles[place->pile].way.end == at)
            (void)offer_way(h, at, NULL);
    }
}

static bool make_path(const holders *h, size_t index, gcd_path *path, size_t *holder)
{
    const gcd_type_paths *last = &h->s->last->type_paths;
    const gcd_place *end = &h->s->places[h->ways[index].end];
    if (!gcd_type_path_path(last, end->origin, path, NULL))
        return false;
    size_t steps_up = end->depth - h->s->places[h->ways[index].holder].depth;
    *holder = path->step_count > steps_up ? path->step_count - 1 - steps_up : 0;
    const gcd_link *link = h->links[index];
    return !link ||
           gcd_path_extend(path, link->field >= GCD_FIRST_NAMED_FIELD ? last->field_names[link->field] : NULL,
                           &last->types[last->items[link->to].type], link->count);
}

/* A collection that has the leaked objects themselves comes before one that reaches them through others. */
static size_t first_way(const holders *h)
{
    const gcd_place *places = h->s->places;
    uint32_t between = places[h->ways[0].end].parent;
    for (size_t i = 1; i < h->count && places[between].follows + places[between].multiplies; i++)
        if (h->links[i] && h->s->aligned.last_paths[h->links[i]->to] == h->ways[0].end &&
            places[between].role == places[h->ways[0].end].role &&
            !gcd_is_subscription(h->s, h->ways[i].entry) && places[h->ways[i].end].role == GCD_ROLE_CONTAINER)
            return i;
    return 0;
}

static bool find_holders(holders *h, gcd_suspect *suspect, gcd_way *way)
{
    const gcd_place *heading = &h->s->places[h->ways[0].end];
    if (heading->multiplies && heading->meaning.construct != GCD_IS_THREAD) {
        while (follow_links(h))
            continue;
        add_joined_ways(h);
    }
    size_t first = first_way(h);
    *way = h->ways[first];
    bool ok = make_path(h, first, &suspect->path, &suspect->holder);
    for (size_t i = 0; ok && i < h->count; i++) {
        size_t other = suspect->other_path_count;
        suspect->other_path_count += i != first;
        ok = i == first || make_path(h, i, &suspect->other_paths[other], &suspect->other_holders[other]);
    }
    return ok;
}

static bool is_on_a_way(const holders *h, uint32_t place)
{
    for (const gcd_way *way = h->ways; way < h->ways + h->count; way++)
        if (gcd_is_within(h->s, way->end, place))
            return true;
    return false;
}

enum {
    OUTSIDE,
    INSIDE,
    SHARED, /* Inside, but something outside holds it too. */
};

/* What would be freed if every holder let go. Dominators leave out what two of the finding's places share, so
 * the places below are added up as well, except for those that something outside refers to. */
static bool add_retained(const holders *h, gcd_suspect *suspect)
{
    const gcd_search *s = h->s;
    uint8_t *sides = gcd_large_array(s->place_count, sizeof *sides);
    uint64_t *below = sides ? gcd_large_array(s->place_count, sizeof *below) : NULL;
    for (uint32_t at = 1; below && at < s->place_count; at++)
        sides[at] = is_member(s, at, h->pile) || (sides[s->places[at].parent] && !s->places[at].pile);
    const gcd_path_notes *notes = &s->last->notes;
    for (const gcd_link *link = notes->links; below && link < notes->links + notes->link_count; link++) {
        uint32_t from = s->aligned.last_paths[link->from], to = s->aligned.last_paths[link->to];
        if (sides[to] && from && !sides[from] &&
            link->count * GCD_IN_STEP >= (double)s->places[to].top.count && !is_on_a_way(h, to) &&
            !is_on_a_way(h, from))
            sides[to] = SHARED;
    }
    for (uint32_t at = s->place_count; below && at-- > 1;) {
        const gcd_place *place = &s->places[at];
        if (!is_member(s, at, h->pile) || sides[at] == SHARED)
            continue;
        /* A collection may have more than the leak, as an array of statics does. */
        const gcd_figures *last = &place->series[s->dump_count - 1];
        uint64_t dominated = place->multiplies || at == h->ways[0].end ? last->retained : 0;
        uint64_t bytes = dominated > below[at] + last->bytes ? dominated : below[at] + last->bytes;
        *(is_member(s, place->parent, h->pile) ? &below[place->parent] : &suspect->retained) += bytes;
    }
    suspect->retained = suspect->retained < suspect->heap_bytes ? suspect->retained : suspect->heap_bytes;
    free(sides);
    free(below);
    return below != NULL;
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

static bool grows_with_the_leak(const gcd_search *s, const gcd_pile *pile, uint32_t place)
{
    return s->places[place].origin && s->places[place].multiplies &&
           s->places[place].objects * GCD_EACH >= s->places[pile->way.end].objects;
}

/* The application's handler on the way to the leaked objects; else its handler beside them, if they are not
 * its own; else a library's on the way. Members come parents first, so the nearest to the holder is taken. */
static const char *find_handler(const gcd_search *s, const gcd_pile *pile)
{
    const char *best = NULL;
    unsigned best_worth = 0;
    for (uint32_t at = pile->first_member; at; at = s->places[at].next_member) {
        const char *method = gcd_path_note(&s->last->notes, s->places[at].origin, GCD_METHOD_SLOT);
        if (!method || !grows_with_the_leak(s, pile, at))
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

static bool find_method(const gcd_search *s, const gcd_pile *pile, gcd_suspect *suspect)
{
    ep_buffer text = {0};
    const gcd_place *heading = &s->places[pile->way.end];
    const char *handler = find_handler(s, pile);
    while (!handler && heading->follows && heading->meaning.construct != GCD_IS_ASYNC_METHOD)
        heading = &s->places[heading->parent];
    if (heading->meaning.construct == GCD_IS_ASYNC_METHOD &&
        (gcd_is_own(heading) || heading == &s->places[pile->way.end]))
        gcd_put_async_method(&text, s, heading);
    else if (handler)
        ep_buffer_string(&text, handler);
    return (!text.size && !text.failed) || (suspect->method = ep_buffer_take_string(&text));
}

/* Keys say most, then other strings, then a collection's own summary of its entries. */
static unsigned worth_of_values(const gcd_search *s, const gcd_pile *pile, uint32_t at)
{
    const gcd_place *place = &s->places[at];
    if (!place->origin || !gcd_path_note(&s->last->notes, place->origin, 0))
        return 0;
    if (at != pile->way.end && !grows_with_the_leak(s, pile, at))
        return at == pile->way.collection ? 3 : 0;
    if (!(place->meaning.flags & GCD_MEANS_STRING))
        return at == pile->way.end ? 2 : 1;
    return gcd_is_within(s, pile->way.end, place->parent) ? 5 : 4;
}

/* Two values of the best place show what varies between them, and one of the next adds another clue. */
static void find_samples(const gcd_search *s, const gcd_pile *pile, gcd_suspect *suspect)
{
    uint32_t best[2] = {0};
    for (uint32_t at = pile->first_member; at; at = s->places[at].next_member) {
        if (worth_of_values(s, pile, at) <= worth_of_values(s, pile, best[1]))
            continue;
        bool is_first = worth_of_values(s, pile, at) > worth_of_values(s, pile, best[0]);
        best[1] = is_first ? best[0] : at;
        best[0] = is_first ? at : best[0];
    }
    static const unsigned order[][2] = {{0, 0}, {0, 1}, {1, 0}, {0, 2}, {1, 1}};
    for (size_t i = 0; i < EP_COUNT_OF(order) && suspect->sample_count < GCD_SUSPECT_SAMPLES; i++) {
        const char *value = gcd_path_note(&s->last->notes, s->places[best[order[i][0]]].origin, order[i][1]);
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
    if (s->times && s->times[last] > s->times[0])
        suspect->growth_per_hour = (double)(suspect->growth + suspect->native_growth) * MS_PER_HOUR /
                                   (double)(s->times[last] - s->times[0]);
    return suspect->counts && suspect->sizes;
}

bool gcd_describe(const gcd_search *s, const gcd_ruling *ruling, const gcd_figures *series,
                  gcd_suspect *suspect)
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
    holders h = {.s = s, .pile = ruling->pile, .ways = {pile->way}, .count = 1};
    gcd_way way;
    find_samples(s, pile, suspect);
    if (!add_figures(s, series, suspect) || !add_parts(s, pile, suspect) || !find_holders(&h, suspect, &way))
        return false;
    suspect->identity = gcd_identity_of(s, &way, pile->named);
    return add_retained(&h, suspect) && find_method(s, pile, suspect) &&
           gcd_word_suspect(s, ruling, &way, suspect);
}

static size_t add_site_holders(const gcd_search *s, const gcd_path *path, gcd_site_holder *holders)
{
    size_t count = 0;
    for (size_t step = path->step_count - 1; step-- > 1;)
        holders[count++] =
            (gcd_site_holder){path->steps[step].type, path->steps[step].module, path->steps[step].field};
    const gcd_type *root = path->root_type;
    if (root && root->owner && root->field)
        holders[count++] = (gcd_site_holder){
            root->owner, gcd_module_of_class(s->last->types, s->last->type_count, root), root->field};
    return count;
}

bool gcd_find_code(const gcd_search *s, const gcd_ruling *ruling, gcd_suspect *suspect)
{
    const gcd_type_paths *last = &s->last->type_paths;
    size_t steps = suspect->path.step_count;
    for (size_t i = 0; i < suspect->other_path_count; i++)
        steps += suspect->other_paths[i].step_count;
    gcd_site_holder *holders = calloc(steps, sizeof *holders);
    uint32_t *groups = gcd_large_array(last->count, sizeof *groups);
    gcd_type_list types = gcd_multiplying_types(s, &s->piles[ruling->pile]);
    const gcd_type *root =
        suspect->path.root == GCD_ROOT_LOCAL && suspect->holder == 0 ? suspect->path.root_type : NULL;
    gcd_site_request request = {
        .groups = groups,
        .types = types.items,
        .type_count = types.count,
        .holders = holders,
        .method = suspect->method || !root ? suspect->method : root->owner,
        .application = &s->application,
        .await = 1U + (uint32_t)gcd_path_await(
                          &s->last->notes, s->places[s->piles[ruling->pile].way.end].origin, GCD_ANY_AWAIT),
        .observer = s->options->observer,
        .sysroot = s->options->sysroot,
        .bytes_per_second = (uint64_t)fmax(0, suspect->growth_per_hour / 3600)};
    bool ok = holders && groups && types.items;
    for (uint32_t path = 1; ok && path < last->count; path++)
        if (is_member(s, s->aligned.last_paths[path], ruling->pile))
            groups[request.group_count++] = path;
    for (size_t i = 0; ok && i <= suspect->other_path_count; i++)
        request.holder_count += add_site_holders(s, i ? &suspect->other_paths[i - 1] : &suspect->path,
                                                 holders + request.holder_count);
    ok = ok && gcd_sites_find(s->last->code, &request, &suspect->code);
    free(holders);
    free(groups);
    free((void *)types.items);
    return ok;
}

gcd_type_list gcd_multiplying_types(const gcd_search *s, const gcd_pile *pile)
{
    size_t count = 1;
    for (uint32_t at = pile->first_member; at; at = s->places[at].next_member)
        count++;
    gcd_type_list list = {calloc(count, sizeof(gcd_type *)), 1};
    if (list.items)
        list.items[0] = s->places[pile->named].type;
    for (uint32_t at = pile->first_member; list.items && at; at = s->places[at].next_member)
        if (at != pile->named && grows_with_the_leak(s, pile, at))
            list.items[list.count++] = s->places[at].type;
    return list;
}

void gcd_suspect_free(gcd_suspect *suspect)
{
    free(suspect->counts);
    free(suspect->sizes);
    gcd_path_free(&suspect->path);
    for (size_t i = 0; i < suspect->other_path_count; i++)
        gcd_path_free(&suspect->other_paths[i]);
    free(suspect->pattern);
    free(suspect->heading);
    free(suspect->held_by);
    free(suspect->reason);
    free(suspect->detail);
    free(suspect->method);
    free(suspect->library);
    free(suspect->state);
    gcd_sites_free(&suspect->code);
    *suspect = (gcd_suspect){0};
}
