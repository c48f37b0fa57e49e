/* What a finding is called, who is said to hold it, the evidence for its pattern, and why it is listed where
 * it is. */
#include <stdio.h>
#include <stdlib.h>

#include "gcdump/analysis/leaks/search.h"
#include "gcdump/base/shorten.h"

#define NAME_WIDTH 1000 /* Wide enough to lose only the framework's namespaces. */
#define TABLE_SLOTS 100 /* The runtime's arrays of interned strings have more. */
#define MOST_STEPS 16   /* In a list of evidence. */

static const gcd_place *above(const gcd_finding *f, const gcd_place *place)
{
    return &f->places[place->parent];
}

/* NULL for no text. False when out of memory. */
static bool take(ep_buffer *text, char **result)
{
    if (text->size > 0 || text->failed)
        return (*result = ep_buffer_take_string(text)) != NULL;
    ep_buffer_free(text);
    return true;
}

/* Of a root whose class is not known, the entries are the only sign. */
static bool is_own_place(const gcd_finding *f, const gcd_place *place, bool has_own_entries)
{
    uint32_t index = (uint32_t)(place - f->places);
    return gcd_is_own_holder(f->s, index) ||
           (!place->role && has_own_entries && !*gcd_class_of(f->s, index).name);
}

/* Whether the keeper is a singleton that anyone can ask for, and no other library's objects are in it. */
static bool is_in_a_service(const gcd_finding *f)
{
    const gcd_place *holder = &f->places[f->way->holder];
    for (uint32_t at = f->pile->first_member; holder->singleton && at; at = f->places[at].next_member)
        if (f->places[at].role == GCD_ROLE_LIBRARY && gcd_grows_with(f->s, f->pile, at) &&
            f->places[at].owner == GCD_BY_LIBRARY &&
            strcmp(f->places[at].type->module, holder->type->module) != 0)
            return false;
    return holder->singleton;
}

static unsigned seen_of_owners(const gcd_finding *f)
{
    const gcd_place *owner = above(f, f->entry), *first = NULL;
    while (owner->role == GCD_ROLE_CONTAINER)
        owner = above(f, owner);
    for (const gcd_place *at = f->heading; at != f->places && at->depth >= f->entry->depth; at = above(f, at))
        first = gcd_can_keep(at) ? at : first;
    bool has_own_entries = first && gcd_is_own(first);
    bool has_own_keeper = is_own_place(f, &f->places[f->way->keeper], has_own_entries);
    bool has_own_method = f->suspect->method &&
                          gcd_owner_of_member(&f->s->application, f->suspect->method) == GCD_BY_APPLICATION;
    return (gcd_is_own(f->heading) ? GCD_SHOWS_OWN_TYPE : 0) |
           (is_own_place(f, owner, has_own_entries) ? GCD_SHOWS_OWN_FIELD : 0) |
           (has_own_keeper ? GCD_SHOWS_OWN_KEEPER : 0) |
           (is_own_place(f, &f->places[f->way->holder], has_own_entries) ? GCD_SHOWS_OWN_HOLDER : 0) |
           (has_own_entries || (!first && (has_own_keeper || has_own_method)) ? GCD_SHOWS_OWN_CALLBACK : 0) |
           (is_in_a_service(f) ? GCD_SHOWS_SERVICE : 0);
}

/* The runtime holds its threads, its reflection objects and its arrays of statics by handles of its own. */
static unsigned seen_of_place(const gcd_finding *f)
{
    const gcd_place *entry = f->entry, *list = above(f, entry), *top = &f->places[f->way->collection];
    unsigned seen = entry->is_chain ? GCD_SHOWS_CHAIN : 0;
    for (const gcd_place *at = f->heading; at != f->places && at->depth >= top->depth; at = above(f, at))
        seen |= at->is_weak_value || at->root == GCD_ROOT_WEAK_TABLE ? GCD_SHOWS_WEAK_VALUES : 0;
    if (gcd_hangs_from(f->s, f->way, GCD_ROOT_FINALIZER))
        return seen | GCD_SHOWS_FINALIZER;
    bool fills_tables =
        above(f, f->heading) == entry && f->heading->top.count > TABLE_SLOTS * entry->top.count;
    const gcd_place *item =
        fills_tables && entry->meaning.construct == GCD_IS_OBJECT_ARRAY ? f->heading : entry;
    if (gcd_hangs_from(f->s, f->way, GCD_ROOT_HANDLE) && above(f, item)->role)
        return seen | (item->meaning.flags & GCD_MEANS_STRING ? GCD_SHOWS_INTERNED : 0);
    if (gcd_hangs_from(f->s, f->way, GCD_ROOT_HANDLE) && entry->multiplies && !entry->is_chain)
        return seen | (entry->role == GCD_ROLE_RUNTIME ? 0 : GCD_SHOWS_HANDLES);
    if (entry->meaning.flags & GCD_MEANS_DELEGATE && list->meaning.flags & GCD_MEANS_ARRAY)
        seen |= above(f, list)->meaning.flags & GCD_MEANS_DELEGATE ? GCD_SHOWS_EVENT
                : entry->meaning.flags & GCD_MEANS_HANDLER         ? GCD_SHOWS_CALLBACKS
                                                                   : 0;
    if (top->meaning.shape == GCD_SHAPE_COLLECTION ||
        (top->meaning.flags & GCD_MEANS_ARRAY && top != f->heading))
        seen |= GCD_SHOWS_COLLECTION;
    return seen | (!f->places[f->way->holder].role && top->root <= GCD_ROOT_THREAD_STATIC &&
                           top->depth <= f->places[f->way->holder].depth + 2
                       ? GCD_SHOWS_STATIC
                       : 0);
}

static bool expires(const gcd_finding *f)
{
    const gcd_place *at = f->heading;
    while (at->follows && !at->state->expiring)
        at = above(f, at);
    return 2 * at->state->expiring > at->top.count;
}

static unsigned seen_of_state(const gcd_finding *f)
{
    static const unsigned burdens[] = {[GCD_THREADS] = GCD_SHOWS_THREADS,
                                       [GCD_ASSEMBLIES] = GCD_SHOWS_ASSEMBLIES,
                                       [GCD_LOAD_CONTEXTS] = GCD_SHOWS_CONTEXTS};
    const gcd_ruling *r = f->ruling;
    /* Without names, the frames of the runtime's own async are known only by what they hold. */
    const gcd_place *frame = above(f, f->heading);
    bool waits =
        f->heading->waits || (gcd_is_own(f->heading) && frame->waits && frame->owner == GCD_BY_RUNTIME);
    bool spent_is_foreign =
        r->spent && (f->places[r->spent].role == GCD_ROLE_LIBRARY ||
                     (f->heading->role == GCD_ROLE_LIBRARY && gcd_is_finished(&f->places[r->spent])));
    return burdens[f->pile->burden] | (spent_is_foreign ? GCD_SHOWS_SPENT_BY_LIBRARY : 0) |
           (waits ? GCD_SHOWS_WAITING : 0) |
           (f->entry->meaning.construct == GCD_IS_CONTINUATION ? GCD_SHOWS_WAITERS : 0) |
           (r->spent && gcd_is_finished(&f->places[r->spent]) ? GCD_SHOWS_FINISHED : 0) |
           ((f->s->dump_count > 1 && !r->may_be_fixed) || r->spent ? GCD_SHOWS_GROWTH : 0) |
           (r->curve.keeps_growing ? GCD_SHOWS_RISE : 0) | (expires(f) ? GCD_SHOWS_EXPIRY : 0) |
           (r->stays ? GCD_SHOWS_STAYING : 0) | (r->outcome == GCD_IN_A_POOL ? GCD_SHOWS_POOL : 0) |
           (gcd_is_bounded(r->outcome) && r->outcome < GCD_PER_THREAD ? GCD_SHOWS_BOUNDED : 0) |
           (gcd_runtime_is_dotnet(f->s->application.runtime) ? GCD_SHOWS_DOTNET : 0);
}

static bool find_pattern(const gcd_finding *f)
{
    const gcd_type *in[MOST_STEPS], *by[MOST_STEPS], *with[GCD_MOST_TYPES];
    gcd_pattern_clues evidence = {seen_of_place(f) | seen_of_state(f) | seen_of_owners(f),
                                  {in, 0},
                                  {by, 0},
                                  gcd_multiplying_types(f->s, f->pile, with)};
    for (const gcd_place *at = f->entry; at->role && evidence.in.count < MOST_STEPS; at = above(f, at)) {
        if (at->meaning.flags & GCD_MEANS_ARRAY ? at->meaning.flags & GCD_MEANS_POOL : at != f->entry)
            in[evidence.in.count++] = at->type;
        if (at != f->entry && at->role != GCD_ROLE_CONTAINER)
            break;
    }
    for (const gcd_place *at = &f->places[f->way->end]; at->role && at->depth >= f->entry->depth;
         at = above(f, at)) {
        evidence.by.count = at->role == GCD_ROLE_CONTAINER ? evidence.by.count % MOST_STEPS : 0;
        by[evidence.by.count] = at->type;
        evidence.by.count += !(at->meaning.flags & GCD_MEANS_ARRAY);
    }
    gcd_pattern pattern;
    if (!gcd_match_pattern(f->s->application.runtime, &evidence, &pattern))
        return true;
    pattern.advice = f->ruling->outcome <= GCD_IN_A_POOL ? pattern.advice : NULL;
    if ((f->suspect->pattern = malloc(sizeof pattern)))
        *f->suspect->pattern = pattern;
    return f->suspect->pattern != NULL;
}

/* Appends the name and the version of a type's library, and gives the version. */
static const char *put_library(ep_buffer *out, const gcd_finding *f, const gcd_type *type)
{
    gcd_span name = gcd_library_of(f->s->application.runtime, type);
    char named[NAME_WIDTH];
    (void)snprintf(named, sizeof named, "%.*s", (int)name.size, name.start);
    const char *version = gcd_library_version(f->s->last->code, *type->module ? type->module : named);
    ep_buffer_printf(out, "%s%s%s", named, version ? " " : "", version ? version : "");
    return version;
}

/* What holds it, where the path's own step would send the user into the runtime. NULL otherwise. */
static const char *runtime_holder(const gcd_finding *f)
{
    const gcd_place *list = above(f, f->entry);
    if (list->meaning.construct == GCD_IS_TIMER_QUEUE ||
        (list->meaning.construct == GCD_IS_TIMER && list->is_chain))
        return "the runtime's queue of running timers";
    if (f->pile->burden && f->heading->meaning.construct == GCD_IS_THREAD)
        return "the runtime, for as long as each thread runs";
    if (f->suspect->holder > 0)
        return NULL;
    if (f->pile->burden == GCD_THREADS && f->entry->root == GCD_ROOT_LOCAL)
        return "the local variables of their threads";
    if (f->entry->root == GCD_ROOT_NONE)
        return "no root: they are garbage, or the dump lacks their roots";
    if (seen_of_place(f) & GCD_SHOWS_INTERNED && gcd_runtime_is_dotnet(f->s->application.runtime))
        return "the runtime's table of interned strings";
    if (f->pile->burden == GCD_ASSEMBLIES && f->entry->root == GCD_ROOT_HANDLE)
        return "the runtime, for the life of the process";
    return gcd_includes(f->pile, GCD_IS_THREAD_LOCAL_SLOT) && f->entry->root > GCD_ROOT_STATIC &&
                   !f->pile->burden && f->places[f->way->collection].meaning.flags & GCD_MEANS_ARRAY
               ? "the threads' slots for ThreadLocal values"
               : NULL;
}

static void put_step(ep_buffer *out, const gcd_finding *f, uint32_t place, size_t step)
{
    const gcd_path *path = &f->suspect->path;
    if (path->steps[step].singleton == GCD_ROOT_SCOPE) {
        ep_buffer_string(out, "the root scope of the DI container");
    } else if (f->places[place].method) {
        const char *local = path->steps[step].field ? strchr(path->steps[step].field, '.') : NULL;
        ep_buffer_printf(out, "async method %s%s%s", f->places[place].method, local ? ", in " : "",
                         local ? local + 1 : "");
    } else {
        gcd_step_label(out, path, step, NAME_WIDTH);
    }
}

static bool put_holder(ep_buffer *out, const gcd_finding *f)
{
    gcd_suspect *suspect = f->suspect;
    const gcd_path *path = &suspect->path;
    const char *words = runtime_holder(f);
    suspect->look_here = words ? GCD_NO_STEP : suspect->holder;
    if (words) {
        ep_buffer_string(out, words);
        return true;
    }
    put_step(out, f, f->way->holder, suspect->holder);
    if (path->steps[suspect->holder].singleton == GCD_SINGLETON)
        ep_buffer_string(out, ", a singleton");
    /* Where a static's class is not known, the type of its value helps to find it. */
    if (suspect->holder == 0 && path->step_count > 1 && path->root_type && path->root_type->field &&
        !path->root_type->owner) {
        ep_buffer_string(out, ", of type ");
        gcd_brief_type_name(out, path->steps[1].type, NAME_WIDTH);
    }
    size_t keeper = suspect->holder + f->places[f->way->keeper].depth - f->places[f->way->holder].depth;
    if (keeper > suspect->holder && keeper < path->step_count) {
        ep_buffer_string(out, ", through ");
        put_step(out, f, f->way->keeper, keeper);
    }
    gcd_type class = gcd_class_of(f->s, f->way->keeper);
    gcd_span library = gcd_library_of(f->s->application.runtime, &class);
    if (library.size == 0 || gcd_is_own_holder(f->s, f->way->keeper))
        return true;
    ep_buffer_string(out, "; the structure belongs to ");
    suspect->library_version = put_library(out, f, &class);
    return (suspect->library = strndup(library.start, library.size)) != NULL;
}

/* The first thing above the method that is more than a task, or else the highest task. */
static void put_awaited(ep_buffer *out, const gcd_finding *f)
{
    const gcd_place *awaited = NULL;
    ep_buffer_string(out, " awaits ");
    for (const gcd_place *at = above(f, f->heading); at->role && !gcd_is_own(at); at = above(f, at)) {
        gcd_construct construct = at->meaning.construct;
        if (construct == GCD_IS_TIMER || construct == GCD_IS_CANCELLATION_CALLBACK) {
            ep_buffer_string(out, construct == GCD_IS_TIMER ? "a timer, as Task.Delay does"
                                                            : "the cancellation of a token");
            return;
        }
        if (awaited && at->meaning.shape == GCD_SHAPE_COLLECTION && !above(f, at)->meaning.construct)
            break;
        if (at->role == GCD_ROLE_CONTAINER && construct != GCD_IS_QUEUE)
            continue;
        awaited = at;
        if (construct != GCD_IS_TASK && !(at->meaning.flags & GCD_MEANS_CALLBACK))
            break;
    }
    if (!awaited || awaited->method)
        ep_buffer_string(out, awaited ? awaited->method : "a task");
    else
        gcd_brief_type_name(out, awaited->type->name, NAME_WIDTH);
}

static void start_sentence(ep_buffer *out, const char *words)
{
    ep_buffer_printf(out, "%s%s", out->size ? " " : "", words);
}

static void put_method(ep_buffer *out, const gcd_finding *f)
{
    start_sentence(out, f->heading->waits ? "" : "The handler is ");
    ep_buffer_printf(out, "%s (", f->suspect->method);
    if (gcd_put_method_line(out, f->s->last->code, f->suspect->method,
                            gcd_path_await(f->s->last, f->heading->origin)))
        ep_buffer_u8(out, ')');
    else if (!out->failed)
        ep_buffer_rewind(out, out->size - strlen(" ("));
    if (f->heading->waits)
        put_awaited(out, f);
    ep_buffer_u8(out, '.');
}

/* The library whose objects accumulate, or else whose objects lead to them, unless it is named already. */
static void put_maker(ep_buffer *out, const gcd_finding *f)
{
    const gcd_place *maker = f->heading;
    while (maker->follows && (maker->role != GCD_ROLE_LIBRARY || gcd_is_core(maker->meaning)))
        maker = above(f, maker);
    for (uint32_t at = f->pile->first_member; at && f->pile->burden == GCD_THREADS && !gcd_is_own(f->heading);
         at = f->places[at].next_member)
        if (maker->role != GCD_ROLE_LIBRARY && gcd_grows_with(f->s, f->pile, at))
            maker = &f->places[at];
    gcd_suspect *suspect = f->suspect;
    gcd_span library = gcd_library_of(f->s->application.runtime, maker->type);
    if (maker->role != GCD_ROLE_LIBRARY || library.size == 0 || gcd_span_in(library, suspect->library))
        return;
    start_sentence(out, maker == f->heading ? "The type is from " : "They are reached through objects of ");
    const char *version = put_library(out, f, maker->type);
    suspect->library_version = suspect->library ? suspect->library_version : version;
    ep_buffer_u8(out, '.');
}

static void put_frame(ep_buffer *out, const gcd_finding *f)
{
    size_t before = out->size;
    if (f->suspect->holder > 0 || f->suspect->path.root != GCD_ROOT_LOCAL || !f->suspect->path.root_type)
        return;
    start_sentence(out, "The method that holds them stands at ");
    if (gcd_put_root_line(out, f->s->last->code, f->suspect->path.root_type))
        ep_buffer_u8(out, '.');
    else if (!out->failed)
        ep_buffer_rewind(out, before);
}

static void put_detail(ep_buffer *out, const gcd_finding *f)
{
    gcd_suspect *suspect = f->suspect;
    if (f->pile->burden == GCD_LOAD_CONTEXTS) {
        ep_buffer_printf(out, "%s ", gcd_count_text(suspect->count).text);
        gcd_brief_type_name(out, suspect->type->name, NAME_WIDTH);
        ep_buffer_string(out, f->pile->named == f->pile->way.end
                                  ? " cannot unload: they are not collectible, or Unload was never called."
                                  : " cannot unload. The path shows what pins them.");
    }
    if (suspect->method && (f->heading->waits || !f->heading->method))
        put_method(out, f);
    put_maker(out, f);
    put_frame(out, f);
    if (suspect->growth > 0 && (uint64_t)suspect->growth > suspect->retained)
        start_sentence(out, "The growth includes objects that others hold too, which the size leaves out.");
    for (uint32_t at = f->pile->first_member; at && !gcd_is_own(f->heading); at = f->places[at].next_member) {
        const gcd_place *own = &f->places[at];
        if (own->role == GCD_ROLE_APPLICATION && own->follows && at != f->pile->named &&
            own->objects * GCD_IN_STEP >= f->heading->objects) {
            start_sentence(out, "They hold objects of your type ");
            gcd_brief_type_name(out, own->type->name, NAME_WIDTH);
            ep_buffer_u8(out, '.');
            break;
        }
    }
    if (f->ruling->may_own_native && f->heading->meaning.flags & GCD_MEANS_OWNS_NATIVE)
        start_sentence(out,
                       "They have a finalizer or own a handle, and these dumps do not tell how much native "
                       "memory that keeps.");
}

static void add_state(gcd_suspect *suspect, const char *name, uint64_t count)
{
    suspect->states[suspect->state_count++] = (gcd_suspect_state){name, count};
}

static void put_spent(ep_buffer *out, const gcd_finding *f)
{
    const gcd_place *place = f->ruling->spent ? &f->places[f->ruling->spent] : f->heading;
    gcd_state_counts sum = {0};
    uint64_t all = 0;
    for (uint32_t at = f->pile->first_member; at; at = f->places[at].next_member) {
        if (f->places[at].type_number == place->type_number) {
            gcd_add_state_counts(&sum, f->places[at].state);
            all += f->places[at].top.count;
        }
    }
    if (sum.disposable)
        add_state(f->suspect, "disposed", sum.disposed);
    if (sum.completable) {
        add_state(f->suspect, "completed", sum.completed);
        add_state(f->suspect, "cancelled", sum.cancelled);
    }
    uint64_t finished = sum.completed + sum.cancelled;
    uint64_t spent = sum.disposed >= finished ? sum.disposed : finished;
    if (all < 2 || !(sum.disposable || sum.completable) || !place->multiplies)
        return;
    ep_buffer_printf(out, "%s%s %s",
                     spent == 0     ? "None"
                     : spent >= all ? "All"
                                    : gcd_count_text(spent).text,
                     spent >= all ? "" : " of the", gcd_count_text(all).text);
    if (place->method) {
        ep_buffer_printf(out, " calls of %s", place->method);
    } else if (place->type_number != f->places[f->pile->named].type_number) {
        ep_buffer_string(out, " of type ");
        gcd_brief_type_name(out, place->type->name, NAME_WIDTH);
    }
    ep_buffer_printf(out, " %s %s.", spent == 0 ? "is" : "are already",
                     sum.disposable && sum.disposed >= finished ? "disposed"
                     : sum.cancelled > sum.completed            ? "cancelled"
                                                                : "completed");
}

/* A wrapper, such as a channel, knows more than the collection inside it. */
static void put_contents(ep_buffer *out, const gcd_finding *f)
{
    const gcd_state_counts *state = NULL;
    for (const gcd_place *at = f->entry; at->role && at != &f->places[f->way->keeper];) {
        at = above(f, at);
        if (at->state->waiters ||
            (at->state->collections && (!state || at->meaning.construct == GCD_IS_QUEUE)))
            state = at->state;
        if (at->role != GCD_ROLE_CONTAINER && (state || gcd_can_keep(at)))
            break;
    }
    if (state && state->collections) {
        add_state(f->suspect, "items", state->items);
        add_state(f->suspect, "capacity", state->capacity);
        start_sentence(out, state->collections == 1 ? "The collection has " : "The collections have ");
        ep_buffer_printf(out, "%s item%s", state->items ? gcd_count_text(state->items).text : "no",
                         state->items == 1 ? "" : "s");
        if (state->capacity > state->items && !state->waiters)
            ep_buffer_printf(out, ", and room for %s", gcd_count_text(state->capacity).text);
        ep_buffer_string(out, state->waiters ? "," : ".");
    }
    if (!state || !state->waiters)
        return;
    add_state(f->suspect, "waiters", state->waiters);
    start_sentence(out, state->collections ? "and " : "The holder has ");
    ep_buffer_printf(out, "%s waiters", gcd_count_text(state->waiters).text);
    if (state->cancelled_waiters)
        ep_buffer_printf(out, ", of which %s are cancelled", gcd_count_text(state->cancelled_waiters).text);
    ep_buffer_u8(out, '.');
}

bool gcd_word_finding(const gcd_finding *f)
{
    gcd_suspect *suspect = f->suspect;
    ep_buffer heading = {0}, held_by = {0}, detail = {0}, state = {0};
    if (f->places[f->pile->named].method && suspect->method)
        ep_buffer_printf(&heading, "async method %s", suspect->method);
    else
        ep_buffer_string(&heading, suspect->type->name);
    bool ok = put_holder(&held_by, f);
    put_detail(&detail, f);
    put_spent(&state, f);
    put_contents(&state, f);
    suspect->heading = ep_buffer_take_string(&heading);
    suspect->held_by = ep_buffer_take_string(&held_by);
    ok &= take(&detail, &suspect->detail);
    return take(&state, &suspect->state) && ok && suspect->heading && suspect->held_by && find_pattern(f);
}

static void put_evidence(ep_buffer *out, const gcd_search *s, const gcd_ruling *ruling)
{
    gcd_curve curve = ruling->curve;
    const gcd_place *heading = &s->places[s->piles[ruling->pile].way.end];
    if (heading->is_overdue || heading->fills)
        ep_buffer_string(out, heading->fills
                                  ? "its items grew throughout, within an array that will double when full"
                                  : "no collection added to the queue, but no finalizer emptied it");
    else if (s->dump_count <= 2)
        ep_buffer_string(out, s->dump_count == 2 ? "it grew between the two dumps"
                              : ruling->spent    ? "its objects are done with"
                                                 : "it is large");
    else if (curve.keeps_growing)
        ep_buffer_string(out, curve.slows          ? "it keeps growing, but more slowly"
                              : curve.always_rises ? "it grew throughout"
                                                   : "it grew, though not in every interval");
    else
        ep_buffer_string(out, !curve.never_falls ? "it rose and fell, and ended higher"
                              : curve.slows
                                  ? "it grew, but hardly at the end, when it may have been full or idle"
                                  : "it grew in one step");
    if (ruling->has_moved)
        ep_buffer_string(out, ", while as many of its type left other holders");
    else if (ruling->stays && !heading->fills)
        ep_buffer_string(out, ", and the same objects stay");
    if (ruling->may_be_fixed)
        ep_buffer_printf(out, "; its array is %s full, and bounds it unless your code resizes that",
                         gcd_share_text(ruling->fullness).text);
    else if (ruling->may_be_cache && s->dump_count > 1)
        ep_buffer_string(out, "; a library's cache that is filling looks the same, but levels off: compare "
                              "dumps taken after several times as much of the same work");
}

char *gcd_word_reason(const gcd_search *s, const gcd_ruling *ruling, const gcd_suspect *suspect)
{
    static const char *const clauses[] = {
        [GCD_IN_A_POOL] = "it is in a pool, which fills with the peak load",
        [GCD_IN_A_FIXED_ARRAY] = "it is in an array that did not grow",
        [GCD_HAS_A_LIMIT] = "it is in a cache or a queue that has a limit",
        [GCD_PER_THREAD] = "it comes with the pool's threads, of which there are a few more under this load",
        [GCD_IN_A_CALL] = "it belongs to calls in progress, which were not seen to last",
        [GCD_UNEVEN] = "it is small, and fell, slowed down or rose only once, as tables do that warm up",
        [GCD_FOLLOWS_THE_LOAD] = "such objects come and go with the load, and these were not seen to stay",
        [GCD_MADE_BY_THE_DUMP] = "the runtime makes these when it is asked for a dump or a trace",
        [GCD_ONLY_MOVED] = "the objects only moved here: their type's total stayed level",
        [GCD_IGNORED] = "it is ignored",
    };
    ep_buffer text = {0};
    if (ruling->outcome == GCD_IS_SUSPECT)
        put_evidence(&text, s, ruling);
    else if (ruling->outcome == GCD_TOO_SMALL)
        ep_buffer_printf(&text, "under the limit of %s", gcd_bytes_text((uint64_t)ruling->least).text);
    else if (ruling->outcome == GCD_TOO_FEW)
        ep_buffer_printf(&text, "it gained fewer than %.0f objects", ruling->least);
    else
        ep_buffer_string(&text, clauses[ruling->outcome]);
    if (gcd_is_bounded(ruling->outcome) && suspect->fullness >= 0)
        ep_buffer_printf(&text, ", and is %s full", gcd_share_text(suspect->fullness).text);
    return ep_buffer_take_string(&text);
}

char *gcd_word_verdict(const gcd_search *s, const gcd_leaks *leaks)
{
    ep_buffer text = {0};
    size_t count = leaks->suspect_count;
    int64_t native = leaks->native_growth, rest = leaks->unexplained - leaks->ignored_growth;
    if (count > 0 && leaks->growth <= 0 && native <= 0)
        ep_buffer_printf(&text, "%zu %s out", count, count == 1 ? "structure stands" : "structures stand");
    else if (count > 0)
        ep_buffer_printf(&text, "%zu %s by %s%s", count, count == 1 ? "suspect grew" : "suspects grew",
                         gcd_bytes_text(leaks->growth > 0 ? (uint64_t)leaks->growth : 0).text,
                         count == 1 ? "" : " together");
    else if (s->dump_count == 1)
        ep_buffer_string(&text, leaks->bounded_count
                                    ? "No suspects: what is large has a limit."
                                    : "No suspects: no one structure holds a large part of the heap.");
    else
        ep_buffer_string(&text, leaks->minor_count + leaks->bounded_count
                                    ? "No suspects among the objects that grew."
                                    : "No suspects: no objects grew past the limits.");
    if (native > 0)
        ep_buffer_printf(&text, ", and by %s of native memory", gcd_bytes_text((uint64_t)native).text);
    ep_buffer_string(&text, count > 0 ? "." : "");
    if (leaks->bounded_growth > 0)
        ep_buffer_printf(&text, " Bounded structures grew by %s.",
                         gcd_bytes_text((uint64_t)leaks->bounded_growth).text);
    if ((double)(leaks->minor_growth + rest) >= gcd_large_growth(s))
        ep_buffer_printf(&text,
                         " Of the live heap's growth, %s is in many small gains, and %s is unexplained.",
                         gcd_bytes_text(leaks->minor_growth > 0 ? (uint64_t)leaks->minor_growth : 0).text,
                         gcd_bytes_text(rest > 0 ? (uint64_t)rest : 0).text);
    else if ((double)-rest >= gcd_large_growth(s))
        ep_buffer_printf(&text, " Other objects shrank by %s.", gcd_bytes_text((uint64_t)-rest).text);
    if (s->ignored_count > 0)
        ep_buffer_printf(&text, " %u that grew %s ignored.", s->ignored_count,
                         s->ignored_count == 1 ? "is" : "are");
    return ep_buffer_take_string(&text);
}
