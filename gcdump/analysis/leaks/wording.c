/* What a finding is called, who is said to hold it, and which advice it gets. */
#include <stdlib.h>

#include "gcdump/analysis/leaks/explain.h"
#include "gcdump/analysis/leaks/patterns.h"
#include "gcdump/analysis/runtimes/dotnet_tasks.h"
#include "gcdump/base/shorten.h"
#include "gcdump/base/units.h"

#define NAME_WIDTH 160 /* Wide enough to lose only the framework's namespaces, as a rule. */

static bool take(ep_buffer *text, char **result)
{
    return (!text->size && !text->failed) || (*result = ep_buffer_take_string(text));
}

static bool has_foreign_root(const gcd_case *leak, const gcd_suspect *suspect)
{
    const gcd_type *root = suspect->path.root_type;
    if (suspect->holder > 0 || !root || !root->owner || suspect->path.root > GCD_ROOT_THREAD_STATIC)
        return false;
    gcd_type owner = {.name = root->owner, .module = root->module};
    return gcd_owner_of_type(leak->application, &owner, (gcd_meaning){0}) < GCD_BY_UNKNOWN;
}

/* The object of other code that the collection is a field of, or 0 if it is the user's or a root's. */
static uint32_t foreign_owner_of(const gcd_case *leak)
{
    const gcd_groups *groups = leak->groups;
    uint32_t at = groups->paths[leak->candidate->entry].parent;
    while (groups->growth[at].role == GCD_ROLE_CONTAINER && !groups->paths[at].singleton)
        at = groups->paths[at].parent;
    gcd_role role = groups->growth[at].role;
    return role == GCD_ROLE_FOREIGN || role == GCD_ROLE_FOREIGN_CLOSURE ? at : 0;
}

static bool find_library(const gcd_case *leak, gcd_suspect *suspect)
{
    const gcd_groups *groups = leak->groups;
    uint32_t owner = foreign_owner_of(leak), blamed = leak->candidate->blamed;
    if (!owner && groups->growth[blamed].role == GCD_ROLE_FOREIGN &&
        !gcd_is_object(groups, leak->candidate->holder) &&
        (!suspect->path.root_type || !suspect->path.root_type->owner || has_foreign_root(leak, suspect)))
        owner = blamed;
    /* EF Core keeps its queries in a cache that another library implements. */
    for (size_t i = 0; leak->candidate->mechanism == GCD_COMPILED_QUERIES && i < leak->path_count; i++)
        if (groups->paths[leak->paths[i]].meaning.construct == GCD_IS_QUERY_KEY)
            owner = leak->paths[i];
    gcd_span name = owner ? gcd_library_of(leak->application->runtime, gcd_type_at(groups->matched, owner))
                          : (gcd_span){0};
    return name.size == 0 || (suspect->library = strndup(name.start, name.size));
}

/* Whether it is beyond the user to remove entries, or to set a limit. */
static bool is_libraries(const gcd_case *leak, const gcd_suspect *suspect)
{
    const gcd_groups *groups = leak->groups;
    const gcd_candidate *candidate = leak->candidate;
    bool has_own_holder = groups->growth[candidate->holder].role >= GCD_ROLE_CLOSURE;
    if (candidate->mechanism == GCD_CACHE_ENTRIES) /* A cache is always a library's object. */
        return has_foreign_root(leak, suspect) && groups->growth[candidate->blamed].role < GCD_ROLE_CLOSURE;
    if (foreign_owner_of(leak) || has_foreign_root(leak, suspect) || leak->ruling.load == GCD_LOAD_POOL)
        return true;
    bool is_runtimes = !gcd_is_object(groups, groups->paths[candidate->collection].parent) &&
                       groups->paths[candidate->collection].meaning.construct == GCD_IS_OBJECT_ARRAY &&
                       suspect->path.root > GCD_ROOT_THREAD_STATIC;
    bool is_known_own =
        has_own_holder || (suspect->holder == 0 && suspect->path.root_type && suspect->path.root_type->owner);
    return is_runtimes ||
           (!is_known_own &&
            (suspect->library || groups->paths[candidate->blamed].meaning.flags & GCD_MEANS_REFLECTION));
}

static void put_heading(ep_buffer *out, const gcd_case *leak, const gcd_suspect *suspect)
{
    if (leak->groups->paths[leak->candidate->named].meaning.construct == GCD_IS_ASYNC_METHOD &&
        suspect->method)
        ep_buffer_printf(out, "async method %s", suspect->method);
    else
        ep_buffer_string(out, suspect->type->name);
}

static bool is_on_timer_queue(const gcd_case *leak)
{
    const gcd_groups *groups = leak->groups;
    uint32_t at = leak->candidate->blamed;
    while (at != leak->candidate->holder && groups->paths[at].meaning.construct != GCD_IS_TIMER_QUEUE)
        at = groups->paths[at].parent;
    return groups->paths[at].meaning.construct == GCD_IS_TIMER_QUEUE;
}

/* What holds it, where the path's own step would send the user into the runtime. NULL otherwise. */
static const char *runtime_holder(const gcd_case *leak, const gcd_suspect *suspect)
{
    if (is_on_timer_queue(leak))
        return "the runtime's queue of running timers";
    if (suspect->holder > 0)
        return NULL;
    if (suspect->path.root == GCD_ROOT_NONE)
        return "no root: they are garbage, or the dump lacks their roots";
    switch (leak->candidate->mechanism) {
    case GCD_INTERNED_STRINGS:
        return "the runtime's table of interned strings";
    case GCD_ASSEMBLIES:
        return suspect->path.root == GCD_ROOT_HANDLE ? "the runtime, for the life of the process" : NULL;
    case GCD_THREAD_LOCALS:
        return suspect->path.root > GCD_ROOT_STATIC ? "the threads' slots for ThreadLocal values" : NULL;
    default:
        return NULL;
    }
}

static void put_holder(ep_buffer *out, const gcd_case *leak, gcd_suspect *suspect)
{
    const gcd_path *path = &suspect->path;
    const gcd_step *step = &path->steps[suspect->holder];
    const char *words = runtime_holder(leak, suspect);
    suspect->look_here = words ? GCD_NO_STEP : suspect->holder;
    if (words) {
        ep_buffer_string(out, words);
        return;
    }
    if (step->singleton == GCD_ROOT_SCOPE) {
        ep_buffer_string(out, "the root scope of the DI container");
    } else if (leak->groups->paths[leak->candidate->holder].meaning.construct == GCD_IS_ASYNC_METHOD) {
        ep_buffer_string(out, "async method ");
        gcd_async_method_name(out, step->type);
    } else {
        gcd_step_label(out, path, suspect->holder, NAME_WIDTH);
    }
    if (step->singleton == GCD_SINGLETON)
        ep_buffer_string(out, ", a singleton");
    /* Where a static's class is not known, the type of its value helps to find it. */
    if (suspect->holder == 0 && path->step_count > 1 && path->root_type && path->root_type->field &&
        !path->root_type->owner) {
        ep_buffer_string(out, ", of type ");
        gcd_brief_type_name(out, path->steps[1].type, NAME_WIDTH);
    }
    if (suspect->library)
        ep_buffer_printf(out, "; the structure belongs to %s", suspect->library);
}

/* The first thing above the method that is more than a task, or else the highest task; 0 if there is none. */
static uint32_t find_awaited(const gcd_case *leak)
{
    const gcd_groups *groups = leak->groups;
    uint32_t awaited = 0;
    for (uint32_t at = groups->paths[leak->candidate->blamed].parent; gcd_is_object(groups, at);
         at = groups->paths[at].parent) {
        gcd_construct construct = groups->paths[at].meaning.construct;
        gcd_role role = groups->growth[at].role;
        if (construct == GCD_IS_TIMER || construct == GCD_IS_CANCELLATION_CALLBACK)
            return at;
        if (role >= GCD_ROLE_LINK || (role == GCD_ROLE_CONTAINER && awaited &&
                                      groups->paths[at].meaning.shape == GCD_SHAPE_COLLECTION &&
                                      !groups->paths[groups->paths[at].parent].meaning.construct))
            break;
        if (role == GCD_ROLE_CONTAINER && construct != GCD_IS_QUEUE)
            continue;
        awaited = at;
        if (construct != GCD_IS_TASK && construct != GCD_IS_ASYNC_METHOD && construct != GCD_IS_CONTINUATION)
            break;
    }
    return awaited;
}

static void put_awaited(ep_buffer *out, const gcd_case *leak)
{
    const gcd_groups *groups = leak->groups;
    uint32_t awaited = find_awaited(leak);
    gcd_construct construct = groups->paths[awaited].meaning.construct;
    if (construct == GCD_IS_TIMER)
        ep_buffer_string(out, "a timer, as Task.Delay does");
    else if (construct == GCD_IS_CANCELLATION_CALLBACK)
        ep_buffer_string(out, "the cancellation of a token");
    else if (construct == GCD_IS_ASYNC_METHOD)
        gcd_async_method_name(out, gcd_type_at(groups->matched, awaited)->name);
    else if (awaited)
        gcd_brief_type_name(out, gcd_type_at(groups->matched, awaited)->name, NAME_WIDTH);
    else
        ep_buffer_string(out, "a task");
}

static void put_detail(ep_buffer *out, const gcd_case *leak, const gcd_suspect *suspect)
{
    gcd_mechanism mechanism = leak->candidate->mechanism;
    if (suspect->method && (mechanism == GCD_HUNG_METHODS || mechanism == GCD_CONTINUATIONS)) {
        ep_buffer_printf(out, "%s awaits ", suspect->method);
        put_awaited(out, leak);
        ep_buffer_u8(out, '.');
    } else if (mechanism == GCD_LOAD_CONTEXTS) {
        ep_buffer_printf(out, "%s ", gcd_count_text(suspect->count).text);
        gcd_brief_type_name(out, suspect->type->name, NAME_WIDTH);
        ep_buffer_string(out, leak->candidate->named == leak->candidate->blamed
                                  ? " cannot unload: they are not collectible, or Unload was never called."
                                  : " cannot unload. The path shows what pins them.");
        if (suspect->method)
            ep_buffer_printf(out, " The handler is %s.", suspect->method);
    } else if (suspect->method &&
               leak->groups->paths[leak->candidate->blamed].meaning.construct != GCD_IS_ASYNC_METHOD) {
        ep_buffer_printf(out, "The handler is %s.", suspect->method);
    }
    if (leak->ruling.owns_native)
        ep_buffer_printf(
            out, "%sThey have a finalizer or own a handle, and memory outside the GC grows with them.",
            out->size ? " " : "");
}

bool gcd_word_suspect(const gcd_case *leak, gcd_suspect *suspect)
{
    if (!find_library(leak, suspect))
        return false;
    gcd_mechanism mechanism = leak->candidate->mechanism;
    if (mechanism == GCD_HUNG_METHODS &&
        leak->groups->paths[find_awaited(leak)].meaning.construct == GCD_IS_TIMER)
        mechanism = GCD_DELAYED_METHODS;
    suspect->pattern = gcd_pattern_of(mechanism, gcd_runtime_is_dotnet(leak->application->runtime),
                                      is_libraries(leak, suspect));
    ep_buffer heading = {0}, held_by = {0}, detail = {0};
    put_heading(&heading, leak, suspect);
    put_holder(&held_by, leak, suspect);
    put_detail(&detail, leak, suspect);
    suspect->heading = ep_buffer_take_string(&heading);
    suspect->held_by = ep_buffer_take_string(&held_by);
    return take(&detail, &suspect->detail) && suspect->heading && suspect->held_by;
}
