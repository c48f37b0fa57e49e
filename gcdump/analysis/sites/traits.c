/* A dump and a digest have only names in common. The finding's are noted first, as keys, and then each member
 * is looked up by its own. */
#include <ctype.h>
#include <stdlib.h>

#include "gcdump/analysis/runtimes/dotnet_tasks.h"
#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/analysis/sites/search.h"
#include "gcdump/sources/trace/methods.h"

#define MAX_TYPES 16U
#define MAX_HOLDERS 64U
#define MAX_REACH 6U /* In calls within the libraries. */
#define ASYNC_BOX "StateMachineBox<"
#define COLLECTIONS "System.Collections."

/* Types that any code uses say nothing of a leak. */
static const char common_types[] = "System.Collections.* System.Object System.String System.Byte System.Char "
                                   "System.Int* System.UInt* System.Double "
                                   "System.Decimal System.Boolean System.Action System.Func "
                                   "System.EventHandler System.*Tuple System.Type System.Lazy "
                                   "System.IDisposable System.Console System.AppDomain "
                                   "System.Nullable System.DateTime System.TimeSpan "
                                   "System.Threading.Tasks.Task System.Threading.Tasks.ValueTask "
                                   "System.Runtime.CompilerServices.Async*";

static void mark(gcd_traits *t, ep_id_map *map, uint64_t key, uint32_t traits)
{
    t->failed |= !gcd_mark(map, key, traits);
}

static bool is_own(const gcd_traits *t, uint64_t type)
{
    return gcd_marks_of(&t->evidence->own_types, type);
}

static gcd_span after_last(gcd_span name, char separator)
{
    const char *last = memrchr(name.start, separator, name.size);
    return last ? (gcd_span){last + 1, name.size - (size_t)(last + 1 - name.start)} : name;
}

/* The finding's names */

/* A simple name counts only under the same first namespace. */
static uint64_t library_key(gcd_span type, const char *simple, size_t size)
{
    const char *dot = memchr(type.start, '.', type.size);
    return gcd_key_of(type.start, dot ? (size_t)(dot - type.start) : 0) + ~gcd_key_of(simple, size);
}

/* Code knows a library's type by an interface, a base class or a wrapper, whose name the type's often ends
 * with: a Timer makes a TimerQueueTimer. So each ending counts, of the type and of those around it. */
static void note_library_type(gcd_traits *t, gcd_span name, uint32_t traits)
{
    gcd_span nested = after_last(name, '.');
    for (const char *at = nested.start, *end = at + nested.size; at < end; at++) {
        const char *plus = memchr(at, '+', (size_t)(end - at));
        if (isupper((unsigned char)*at))
            mark(t, &t->types, library_key(name, at, (size_t)((plus ? plus : end) - at)),
                 plus ? GCD_ON_PATH | (traits & GCD_CAPTURES) : traits);
    }
    /* And Task.Delay makes a DelayPromise. */
    gcd_span simple = after_last(nested, '+');
    bool is_product = (traits & GCD_HEADING) || ((traits & GCD_MULTIPLIES) && simple.size < nested.size);
    for (size_t size = 1; is_product && size < simple.size; size++)
        if (isupper((unsigned char)simple.start[size]))
            mark(t, &t->products, library_key(name, simple.start, size), 1);
}

/* A List<Order> that grows says as much of Order as Orders that multiply. */
static void note_type(gcd_traits *t, const char *name, const char *module, uint32_t traits)
{
    char storage[GCD_MAX_NAME];
    ep_buffer plain = ep_buffer_over(storage, sizeof storage);
    gcd_put_without_generics(&plain, name, strlen(name));
    if (plain.size == 0)
        return;
    if (is_own(t, gcd_key_of(storage, plain.size)))
        mark(t, &t->types, gcd_key_of(storage, plain.size), traits);
    else if (!gcd_span_in((gcd_span){storage, plain.size}, common_types))
        note_library_type(t, (gcd_span){storage, plain.size}, traits);
    for (const char *at = name; (traits & GCD_MULTIPLIES) && (at = strpbrk(at + 1, "<,"));) {
        gcd_span argument = {at + 1, strcspn(at + 1, "<>[],")};
        uint64_t key = gcd_key_of(argument.start, argument.size);
        if (is_own(t, key))
            mark(t, &t->types, key, GCD_MULTIPLIES);
        else if (ep_starts_with(name, "System.WeakReference<") && !ep_starts_with(argument.start, "System."))
            note_library_type(t, argument, GCD_MULTIPLIES);
    }
    gcd_span library = gcd_module_name(module ? module : "");
    if (!ep_starts_with(library.start, "System.Private") &&
        !ep_starts_with(library.start, "System.Collections"))
        mark(t, &t->libraries, gcd_key_of(library.start, library.size), 1);
}

static bool multiplies(const gcd_traits *t, const char *type)
{
    for (size_t i = 0; i < t->request->type_count; i++)
        if (strcmp(t->request->types[i]->name, type) == 0)
            return true;
    return false;
}

/* The class of the application that declares the field, or 0. A dump names the object's class, which may
 * derive from that; then the field's name must be unique. */
static uint64_t find_owner(const gcd_traits *t, uint64_t type, uint64_t field)
{
    uint64_t owner = 0;
    bool is_unique = true;
    for (size_t i = 0; i < t->evidence->unit_count && is_own(t, type); i++) {
        const gcd_unit *unit = &t->evidence->units[i];
        for (size_t member = 0; unit->is_own && member < unit->code.member_count; member++) {
            const gcd_member_keys *keys = &unit->keys[member];
            if (!keys->is_field || keys->name != field || !is_own(t, keys->type))
                continue;
            if (keys->type == type)
                return type;
            is_unique &= owner == 0 || owner == keys->type;
            owner = keys->type;
        }
    }
    return is_unique ? owner : 0;
}

/* Not a part of one, such as its nodes. */
static bool is_collection(const char *type)
{
    size_t size = strcspn(type, "<[");
    return ep_starts_with(type, COLLECTIONS) && !memchr(type, '+', size) && !gcd_is_array(type) &&
           !gcd_span_in((gcd_span){type, size}, "*Node *Segment");
}

static void note_own_holder(gcd_traits *t, const gcd_site_holder *holder, uint64_t owner, uint64_t field)
{
    if (t->holder) {
        mark(t, &t->outer_fields, owner + field, GCD_OUTER);
        return;
    }
    t->holder = holder;
    t->holder_owner = owner;
    t->holder_field = field;
    const char *inner = holder > t->request->holders ? holder[-1].type : NULL;
    t->is_plain =
        !inner || ep_starts_with(inner, COLLECTIONS) || ep_starts_with(inner, "System.Threading.Channels.") ||
        gcd_span_in(gcd_simple_name(inner), "Action *EventHandler Func") || is_own(t, gcd_exact_key(inner));
}

/* An async method that has the objects in a local is where they gather, whatever it waits for. */
static void note_gathering_method(gcd_traits *t, const char *box)
{
    ep_buffer text = {0};
    gcd_async_method_name(&text, box);
    char *name = ep_buffer_take_string(&text);
    t->failed |= !name;
    t->method = name && !t->method ? gcd_written_key(name) : t->method;
    free(name);
}

/* The nodes of a structure multiply, but the class that they are nested in has it. */
static bool may_be_keeper(const gcd_traits *t, const char *type)
{
    gcd_span plain = {type, strcspn(type, "<")};
    bool is_node = memchr(type, '+', plain.size) != NULL;
    return (is_node || !multiplies(t, type)) && !strstr(type, "+<") && !gcd_is_array(type) &&
           !gcd_span_in(plain, common_types);
}

static void note_holders(gcd_traits *t)
{
    size_t collections = 0;
    for (size_t i = 0; i < t->request->holder_count && i < MAX_HOLDERS; i++) {
        const gcd_site_holder *holder = &t->request->holders[i];
        bool captures = i > 0 && strcmp(holder[-1].type, "System.Threading.ExecutionContext") == 0 &&
                        multiplies(t, holder[-1].type) && !strstr(holder->type, ASYNC_BOX);
        t->is_captured |= captures;
        if (!t->holder || captures)
            note_type(t, holder->type, holder->module, GCD_ON_PATH | (captures ? GCD_CAPTURES : 0));
        if (!t->keeper &&
            (may_be_keeper(t, holder->type) || (holder->field && i + 1 == t->request->holder_count)))
            t->keeper = gcd_outer_key(holder->type);
        if (!holder->field || multiplies(t, holder->type))
            continue;
        if (!t->holder && strstr(holder->type, ASYNC_BOX)) {
            note_gathering_method(t, holder->type);
            break;
        }
        if (!t->holder && is_collection(holder->type) && collections++ == 0)
            t->innermost = gcd_exact_key(holder->type);
        uint64_t field = gcd_field_key(holder->field),
                 owner = find_owner(t, gcd_exact_key(holder->type), field);
        mark(t, &t->path_fields, field, 1);
        if (owner)
            note_own_holder(t, holder, owner, field);
    }
    t->is_nested = t->holder && collections > 1;
}

static void note_request(gcd_traits *t)
{
    const gcd_site_request *request = t->request;
    for (size_t i = 0; i < request->type_count; i++) {
        const gcd_type *type = request->types[i];
        if (i < MAX_TYPES)
            note_type(t, type->name, type->module, GCD_MULTIPLIES | (i == 0 ? GCD_HEADING : 0));
        t->has_assemblies |= i == 0 && strstr(type->name, "RuntimeAssembly");
        t->has_strings |= strcmp(type->name, "System.String") == 0;
        t->has_delegates |= (type->traits & GCD_TRAIT_DELEGATE) != 0;
        t->is_async |= i == 0 && (strstr(type->name, ASYNC_BOX) || strstr(type->name, "Continuation"));
    }
    t->method = request->method ? gcd_written_key(request->method) : 0;
    note_holders(t);
}

/* Types */

static uint32_t traits_of_type(const gcd_traits *t, gcd_span name)
{
    uint64_t key = gcd_key_of(name.start, name.size);
    if (is_own(t, key))
        return GCD_OWN | gcd_marks_of(&t->types, key);
    gcd_span simple = after_last(after_last(name, '.'), '+');
    bool is_interface = simple.size > 1 && simple.start[0] == 'I' && isupper((unsigned char)simple.start[1]);
    uint32_t traits =
        gcd_marks_of(&t->types, library_key(name, simple.start + is_interface, simple.size - is_interface));
    return (traits && !gcd_span_in(name, common_types) ? traits : 0) |
           (key == t->innermost ? GCD_INNERMOST : 0);
}

/* A digest has each text once, so its address stands for it. In a list, a library's only multiply. */
static uint32_t recall(gcd_traits *t, const char *text, bool is_list)
{
    uint64_t key = (uintptr_t)text * 2 + is_list;
    const uint64_t *known = *text ? ep_id_map_find(&t->known, key) : NULL;
    if (known || !*text)
        return known ? (uint32_t)*known : 0;
    uint32_t all = 0;
    for (gcd_span word; gcd_next_word(&text, &word);) {
        uint32_t traits = traits_of_type(t, word);
        all |= !is_list || (traits & GCD_OWN) ? traits : traits & GCD_MULTIPLIES;
    }
    mark(t, &t->known, key, all);
    return all;
}

uint32_t gcd_traits_of_name(gcd_traits *t, const char *name)
{
    return recall(t, name, false);
}

uint32_t gcd_traits_of_arguments(gcd_traits *t, const gcd_member *member)
{
    return recall(t, member->arguments, true);
}

/* "Autofac.Extras" counts as Autofac. */
static bool is_in_library(const gcd_traits *t, const char *assembly)
{
    for (size_t size = strlen(assembly); size > 0; size--)
        if ((assembly[size] == '\0' || assembly[size] == '.') &&
            gcd_marks_of(&t->libraries, gcd_key_of(assembly, size)))
            return true;
    return false;
}

/* The libraries' code */

/* A virtual call is taken to go only to the types of the finding, which keeps the search small. */
static bool reaches(const gcd_traits *t, const gcd_member_keys *callee, bool is_virtual)
{
    return gcd_marks_of(&t->reaching, callee->written) ||
           (is_virtual && gcd_marks_of(&t->reaching, callee->name));
}

static bool is_goal(gcd_traits *t, const gcd_unit *unit, const gcd_use *use)
{
    const gcd_member *members = unit->code.members;
    if (use->kind == GCD_USE_CONSTRUCT)
        return gcd_traits_of_name(t, members[use->member].type) & GCD_HEADING;
    return unit->keys[use->member].verb == GCD_VERB_ADD && use->subject != GCD_NO_MEMBER &&
           gcd_marks_of(&t->path_fields, unit->keys[use->subject].name) &&
           (gcd_traits_of_name(t, members[use->subject].type) & GCD_ON_PATH);
}

static void reach_one_further(gcd_traits *t, const gcd_unit *unit, bool is_first, ep_id_map *found)
{
    for (size_t i = 0; i < unit->code.body_count; i++) {
        const gcd_body *body = &unit->code.bodies[i];
        bool does = false;
        for (const gcd_use *use = unit->code.uses + body->first_use, *end = use + body->use_count;
             !does && use < end; use++)
            does = gcd_is_call(use) &&
                   (is_first ? is_goal(t, unit, use)
                             : reaches(t, &unit->keys[use->member], use->kind == GCD_USE_VIRTUAL_CALL));
        if (does)
            mark(t, found, unit->keys[body->member].written, 1);
        if (does && gcd_traits_of_name(t, unit->code.members[body->member].type))
            mark(t, found, unit->keys[body->member].name, 1);
    }
}

static void search_libraries(gcd_traits *t)
{
    for (unsigned depth = 0; t->request->sysroot && depth < MAX_REACH; depth++) {
        ep_id_map found = {0};
        for (size_t i = 0; i < t->evidence->unit_count; i++) {
            gcd_unit *unit = &t->evidence->units[i];
            if (unit->is_own || !is_in_library(t, unit->module.name))
                continue;
            gcd_load_unit(t->evidence, unit, t->request->sysroot);
            reach_one_further(t, unit, depth == 0, &found);
        }
        for (size_t i = 0; i < found.capacity; i++)
            if (found.slots[i].used)
                mark(t, &t->reaching, found.slots[i].key, 1);
        ep_id_map_free(&found);
    }
}

/* Members */

/* An accessor that has no body is an interface's, and may be the holder's own. */
static uint32_t traits_of_field(const gcd_traits *t, const gcd_member *member, const gcd_member_keys *keys)
{
    if (!gcd_marks_of(&t->path_fields, keys->name))
        return 0;
    bool is_event = ep_starts_with(member->name, "add_") || ep_starts_with(member->name, "remove_");
    bool is_setter = ep_starts_with(member->name, "set_");
    if (is_event && !is_own(t, keys->type))
        return GCD_ACCESSOR;
    if (!keys->is_field && !is_event && !is_setter && !ep_starts_with(member->name, "get_"))
        return 0;
    bool is_abstract =
        !keys->is_field && is_own(t, keys->type) && !gcd_routine_named(t->evidence, keys->written);
    if (!t->holder || keys->name != t->holder_field || (keys->type != t->holder_owner && !is_abstract))
        return gcd_marks_of(&t->outer_fields, keys->type + keys->name);
    return is_event ? GCD_ACCESSOR : is_setter ? GCD_SETTER : GCD_HOLDER;
}

/* The finding's method may also be a loop that gathers objects in a local, which one delegate started. A dump
 * names a lambda as the compiler did, or as "Shop.Cart.Add (lambda)". */
static bool is_handler(const gcd_traits *t, const gcd_member *member, const gcd_member_keys *keys,
                       uint32_t type)
{
    const char *method = t->request->method;
    if (!method || !(t->has_delegates || (type & GCD_MULTIPLIES)))
        return false;
    if (strstr(method, ">b__"))
        return keys->exact == gcd_exact_key(method);
    return (strstr(method, "(lambda)") != NULL) == (strstr(member->name, ">b__") != NULL);
}

static uint32_t traits_of_member(gcd_traits *t, const gcd_member *member, const gcd_member_keys *keys)
{
    uint32_t type = gcd_traits_of_name(t, member->type), result = gcd_traits_of_name(t, member->result);
    uint32_t traits = type | traits_of_field(t, member, keys);
    bool makes_its_type = member->name[0] == '.' || member->name[0] == '\0';
    if ((result & (GCD_ON_PATH | GCD_MULTIPLIES)) && !(result & GCD_OWN))
        traits |= GCD_GIVES_PATH;
    if (!keys->is_field &&
        ((makes_its_type ? type : result | gcd_traits_of_arguments(t, member)) & GCD_MULTIPLIES))
        traits |= GCD_YIELDS;
    if (!(type & GCD_OWN) && is_in_library(t, member->assembly))
        traits |= GCD_IN_LIBRARY;
    if (!(result & GCD_OWN) && is_in_library(t, member->result))
        traits |= GCD_GIVES_LIBRARY;
    if (!(type & GCD_OWN) && reaches(t, keys, traits & (GCD_ON_PATH | GCD_IN_LIBRARY)))
        traits |= GCD_REACHES;
    if (!keys->is_field && !(type & GCD_OWN) &&
        gcd_marks_of(&t->products, library_key((gcd_span){member->type, strlen(member->type)}, member->name,
                                               strlen(member->name))))
        traits |= GCD_NAMES_PRODUCT;
    if (gcd_outer_key(member->type) == t->keeper)
        traits |= GCD_IN_KEEPER;
    if (keys->written == t->method)
        traits |= GCD_IN_METHOD | (is_handler(t, member, keys, type) ? GCD_HANDLER : 0);
    return traits;
}

/* A getter that does nothing but load the holder stands for it. */
static void find_aliases(gcd_traits *t)
{
    const gcd_site_evidence *evidence = t->evidence;
    ep_id_map aliases = {0};
    for (const gcd_routine *r = evidence->routines; r < evidence->routines + evidence->routine_count; r++)
        if (r->body->use_count == 1 && gcd_uses_of(r)->kind == GCD_USE_LOAD &&
            (gcd_traits_of(t, r->unit, gcd_uses_of(r)->member) & GCD_HOLDER) &&
            ep_starts_with(gcd_member_of(r)->name, "get_"))
            mark(t, &aliases, gcd_keys_of(r)->exact, GCD_HOLDER);
    for (size_t i = 0; aliases.count > 0 && i < evidence->unit_count; i++)
        for (size_t member = 0; t->members[i] && member < evidence->units[i].code.member_count; member++)
            t->members[i][member] |= gcd_marks_of(&aliases, evidence->units[i].keys[member].exact);
    ep_id_map_free(&aliases);
}

bool gcd_find_traits(gcd_site_evidence *evidence, const gcd_site_request *request, gcd_traits *t)
{
    *t = (gcd_traits){.evidence = evidence,
                      .request = request,
                      .members = (uint32_t **)calloc(evidence->unit_count + 1, sizeof *t->members)};
    if (!t->members)
        return false;
    note_request(t);
    search_libraries(t);
    for (size_t i = 0; i < evidence->unit_count; i++) {
        const gcd_unit *unit = &evidence->units[i];
        if (unit->is_own && !(t->members[i] = calloc(unit->code.member_count + 1, sizeof **t->members)))
            return false;
        for (size_t member = 0; unit->is_own && member < unit->code.member_count; member++)
            t->members[i][member] = traits_of_member(t, &unit->code.members[member], &unit->keys[member]);
    }
    find_aliases(t);
    return !t->failed && !evidence->failed;
}

void gcd_traits_free(gcd_traits *t)
{
    for (size_t i = 0; t->members && i < t->evidence->unit_count; i++)
        free(t->members[i]);
    free((void *)t->members);
    ep_id_map *maps[] = {&t->types,        &t->known,    &t->libraries, &t->path_fields,
                         &t->outer_fields, &t->reaching, &t->products};
    for (size_t i = 0; i < EP_COUNT_OF(maps); i++)
        ep_id_map_free(maps[i]);
}
