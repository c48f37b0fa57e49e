/* Scores the application's statements against one finding. Each member first gets its traits, from the
 * finding's names. Each use of a member then gives its statement a sign, and a statement's score is the sum
 * of its signs. */
#include <ctype.h>
#include <stdlib.h>

#include "gcdump/analysis/runtimes/scopes.h"
#include "gcdump/analysis/sites/program.h"
#include "gcdump/sources/trace/frame_names.h"

#define MAX_TYPES 16U
#define MAX_HOLDERS 64U
#define MAX_NAME 1024U
#define MAX_REACH 6U /* In calls within the libraries. */

typedef enum sign {
    ADDS,          /* To the application's field that is nearest to the leak. */
    SUBSCRIBES,    /* It makes a delegate of the handler. */
    CALLS_HOLDER,  /* Some other method of a library's, on that field. */
    CALLS_ADDER,   /* A method that adds, and has other callers. */
    AWAITS,        /* In the async method. */
    STARTS,        /* That method. */
    GATHERS,       /* In the finding's method, it calls something that adds. */
    HANDS_OVER,    /* What multiplies, to a method that adds. */
    MAKES_HEADING, /* The application's type, or names it as a generic argument. */
    MAKES_PART,    /* Another of its types that multiply. */
    MAKES_KIN,     /* A library's type that multiplies. */
    REACHES,       /* Code of a library that makes such a type, or adds on the path. */
    CALLS_PATH,    /* A method of a library's type on the path. */
    CALLS_LIBRARY, /* Any other of that library's. */
    CALLS_OUTER,   /* A method on a field of the application's that is further from the leak. */
    NAMES_OTHER,   /* Its generic arguments are the application's types, and none multiplies. */
    SOUNDS_ADDING, /* This alone counts for nothing. */
    REMOVES,
    SIGN_COUNT,
} sign;

static const int weights[SIGN_COUNT] = {
    [ADDS] = 100,       [SUBSCRIBES] = 90,    [CALLS_HOLDER] = 50, [CALLS_ADDER] = 50,   [AWAITS] = 50,
    [STARTS] = 45,      [GATHERS] = 15,       [HANDS_OVER] = 50,   [MAKES_HEADING] = 40, [MAKES_PART] = 25,
    [MAKES_KIN] = 30,   [REACHES] = 40,       [CALLS_PATH] = 20,   [CALLS_LIBRARY] = 8,  [CALLS_OUTER] = 15,
    [NAMES_OTHER] = -6, [SOUNDS_ADDING] = 12,
};

#define BIT(number) (1U << (number))

/* Of a type's name, and then of a member. */
enum {
    HEADING = 0x1,
    MULTIPLIES = 0x2,
    ON_PATH = 0x4,
    /* Of a member alone. */
    HOLDER = 0x8, /* The field, or a getter that gives it. */
    OUTER = 0x10,
    ACCESSOR = 0x20, /* Of the event or the property behind a field on the path. */
    HANDLER = 0x40,
    IN_METHOD = 0x80, /* It is the finding's method, or the compiler made it for that. */
    OWN = 0x100,
    GIVES_PATH = 0x200, /* Its result is of a type on the path. */
    YIELDS = 0x400,     /* A call of it gives something that multiplies. */
    IN_LIBRARY = 0x800,
};

typedef struct search {
    gcd_site_evidence *evidence;
    const gcd_site_request *request;
    gcd_clues *clues;
    ep_id_map own_types; /* A set of keys. */
    ep_id_map types; /* To traits: the application's by their full names, a library's by its simple ones. */
    ep_id_map libraries, path_fields, reaching, adders; /* Sets of keys. */
    const gcd_site_holder *holder;
    uint64_t holder_owner; /* The key of the class that declares it. */
    ep_id_map outer_fields;
    uint64_t written_method;
    bool has_delegates; /* Among the types that multiply. */
    uint32_t **traits;  /* By unit, then member. */
    bool holder_escapes, failed;
} search;

/* Types that any code uses say nothing of a leak. */
#define COMMON_TYPES                                                                                       \
    "System.Collections.* System.Object System.String System.Byte System.Char System.Int* System.UInt* "   \
    "System.Double System.Decimal System.Boolean System.Action System.Func System.EventHandler "           \
    "System.*Tuple "                                                                                       \
    "System.Threading.Tasks.Task System.Threading.Tasks.ValueTask System.Runtime.CompilerServices.Async* " \
    "System.Type System.Lazy System.Nullable System.DateTime System.TimeSpan Entry Node Tables"

static uint64_t key_of(const char *text)
{
    return gcd_key_of(text, strlen(text));
}

static void mark(search *s, ep_id_map *map, uint64_t key, uint32_t traits)
{
    uint64_t *value = ep_id_map_add(map, key, 0);
    if (value)
        *value |= traits;
    s->failed |= !value;
}

static uint32_t marks_of(const ep_id_map *map, uint64_t key)
{
    const uint64_t *value = ep_id_map_find(map, key);
    return value ? (uint32_t)*value : 0;
}

/* The finding's names */

static gcd_span after_last(gcd_span name, const char *separators)
{
    size_t start = name.size;
    while (start > 0 && !strchr(separators, name.start[start - 1]))
        start--;
    return (gcd_span){name.start + start, name.size - start};
}

/* The events give a nested type without the one around it. */
static void note_own_type(search *s, const char *type)
{
    gcd_span inner = after_last((gcd_span){type, strlen(type)}, "+");
    mark(s, &s->own_types, key_of(type), OWN);
    mark(s, &s->own_types, gcd_key_of(inner.start, inner.size), OWN);
}

/* Code knows a library's type by an interface, a base class or a wrapper, whose name the type's often ends
 * with: a Timer makes a TimerQueueTimer. So each ending counts, of the type and of those around it. */
static void note_library_type(search *s, gcd_span name, uint32_t traits)
{
    gcd_span nested = after_last(name, ".");
    for (const char *at = nested.start, *end = at + nested.size; at < end; at++) {
        const char *plus = memchr(at, '+', (size_t)(end - at));
        if (isupper((unsigned char)*at))
            mark(s, &s->types, ~gcd_key_of(at, (size_t)((plus ? plus : end) - at)), plus ? ON_PATH : traits);
    }
}

static void note_plain_type(search *s, const char *name, size_t size, uint32_t traits)
{
    char storage[MAX_NAME];
    ep_buffer plain = ep_buffer_over(storage, sizeof storage);
    gcd_put_without_generics(&plain, name, size);
    gcd_span span = {storage, plain.size};
    if (marks_of(&s->own_types, gcd_key_of(storage, plain.size)))
        mark(s, &s->types, gcd_key_of(storage, plain.size), traits);
    else if (traits && !gcd_span_in(span, COMMON_TYPES))
        note_library_type(s, span, traits);
}

/* A List<Order> that grows says as much of Order as Orders that multiply. */
static void note_type(search *s, const char *name, const char *module, uint32_t traits)
{
    if (name[0] == '[')
        return;
    note_plain_type(s, name, strlen(name), traits);
    for (const char *at = name; (traits & MULTIPLIES) && (at = strpbrk(at + 1, "<,"));) {
        size_t size = strcspn(at + 1, "<>[],");
        if (marks_of(&s->own_types, gcd_key_of(at + 1, size)))
            mark(s, &s->types, gcd_key_of(at + 1, size), MULTIPLIES);
    }
    gcd_span library = gcd_module_name(module ? module : "");
    if (!ep_starts_with(library.start, "System.Private") &&
        !ep_starts_with(library.start, "System.Collections"))
        mark(s, &s->libraries, gcd_key_of(library.start, library.size), IN_LIBRARY);
}

static uint64_t field_key(const char *field)
{
    gcd_span written = gcd_field_as_written(field);
    return gcd_key_of(written.start, written.size);
}

static bool is_type(const char *type, uint64_t key)
{
    gcd_span inner = after_last((gcd_span){type, strlen(type)}, "+");
    return key_of(type) == key || gcd_key_of(inner.start, inner.size) == key;
}

/* The class of the application that declares the field, or 0. A dump names the object's class, which may
 * derive from that; then the field's name must be unique. */
static uint64_t find_owner(const search *s, const gcd_site_holder *holder)
{
    uint64_t type = gcd_exact_key(holder->type), field = field_key(holder->field), owner = 0;
    bool is_unique = true;
    for (size_t i = 0; i < s->evidence->unit_count && marks_of(&s->own_types, type); i++) {
        const gcd_unit *unit = &s->evidence->units[i];
        for (size_t use = 0; unit->is_own && use < unit->code.use_count; use++) {
            const gcd_member *member = &unit->code.members[unit->code.uses[use].member];
            gcd_use_kind kind = unit->code.uses[use].kind;
            if ((kind != GCD_USE_LOAD && kind != GCD_USE_STORE) || field_key(member->name) != field)
                continue;
            if (is_type(member->type, type))
                return key_of(member->type);
            is_unique &= owner == 0 || owner == key_of(member->type);
            owner = key_of(member->type);
        }
    }
    return is_unique ? owner : 0;
}

static void note_holder(search *s, const gcd_site_holder *holder)
{
    if (!holder->type || !holder->field || (marks_of(&s->types, gcd_exact_key(holder->type)) & MULTIPLIES))
        return;
    mark(s, &s->path_fields, field_key(holder->field), ON_PATH);
    uint64_t owner = find_owner(s, holder);
    if (owner && s->holder) {
        mark(s, &s->outer_fields, owner + field_key(holder->field), OUTER);
    } else if (owner) {
        s->holder = holder;
        s->holder_owner = owner;
    }
}

static void note_request(search *s)
{
    const gcd_site_request *request = s->request;
    for (size_t i = 0; i < s->evidence->routine_count; i++)
        note_own_type(s, gcd_member_of(&s->evidence->routines[i])->type);
    /* A struct, or a class of statics, may have no method. */
    for (size_t i = 0; i < s->evidence->unit_count; i++) {
        const gcd_unit *unit = &s->evidence->units[i];
        for (size_t member = 0; unit->is_own && member < unit->code.member_count; member++)
            if (!*unit->code.members[member].assembly && !unit->code.members[member].row)
                note_own_type(s, unit->code.members[member].type);
    }
    for (size_t i = 0; i < request->type_count && i < MAX_TYPES; i++)
        note_type(s, request->types[i]->name, request->types[i]->module, MULTIPLIES | (i == 0 ? HEADING : 0));
    for (size_t i = 0; i < request->holder_count && i < MAX_HOLDERS; i++) {
        const gcd_site_holder *holder = &request->holders[i];
        note_holder(s, holder);
        if (holder->type)
            note_type(s, holder->type, holder->module, ON_PATH);
    }
    for (size_t i = 0; i < request->type_count; i++)
        s->has_delegates |= (request->types[i]->traits & GCD_TRAIT_DELEGATE) != 0;
    s->written_method = request->method ? gcd_written_key(request->method) : 0;
}

/* Members */

static uint32_t traits_of_type(const search *s, gcd_span name)
{
    gcd_span inner = after_last(name, "+"), simple = after_last(name, ".+");
    uint64_t key = gcd_key_of(name.start, name.size);
    if (name.size == 0 || marks_of(&s->own_types, key))
        return name.size
                   ? OWN | marks_of(&s->types, key) | marks_of(&s->types, gcd_key_of(inner.start, inner.size))
                   : 0;
    bool is_interface = simple.size > 1 && simple.start[0] == 'I' && isupper((unsigned char)simple.start[1]);
    uint32_t traits =
        marks_of(&s->types, ~gcd_key_of(simple.start + is_interface, simple.size - is_interface));
    return traits && !gcd_span_in(name, COMMON_TYPES) ? traits : 0;
}

static uint32_t traits_of_name(const search *s, const char *name)
{
    return traits_of_type(s, (gcd_span){name, strlen(name)});
}

/* Of the application's types among a member's generic arguments. */
static uint32_t traits_of_arguments(const search *s, const gcd_member *member)
{
    uint32_t all = 0;
    const char *list = member->arguments;
    for (gcd_span word; gcd_next_word(&list, &word);) {
        uint32_t traits = traits_of_type(s, word);
        all |= traits & OWN ? traits : 0;
    }
    return all;
}

static uint32_t traits_of_field(const search *s, const gcd_member *member)
{
    const char *property = strchr(member->name, '_');
    bool is_getter = ep_starts_with(member->name, "get_");
    bool is_accessor = ep_starts_with(member->name, "add_") || ep_starts_with(member->name, "remove_");
    uint64_t field = field_key(is_getter || is_accessor ? property + 1 : member->name),
             type = key_of(member->type);
    if (is_accessor)
        return marks_of(&s->path_fields, field) && (type == s->holder_owner || !marks_of(&s->own_types, type))
                   ? ACCESSOR
                   : 0;
    if (s->holder && type == s->holder_owner && field == field_key(s->holder->field))
        return HOLDER;
    return marks_of(&s->outer_fields, type + field);
}

/* "Autofac.Extras" counts as Autofac. */
static bool is_in_library(const search *s, const char *assembly)
{
    for (size_t size = strlen(assembly); size > 0; size--)
        if ((assembly[size] == '\0' || assembly[size] == '.') &&
            marks_of(&s->libraries, gcd_key_of(assembly, size)))
            return true;
    return false;
}

/* The finding's method may also be a loop that gathers objects in a local, which one delegate started. */
static bool is_handler(const search *s, const gcd_member *member, const gcd_member_keys *keys)
{
    const char *method = s->request->method;
    bool is_meant = strchr(method, '<') && !strstr(method, "(lambda)")
                        ? keys->exact == gcd_exact_key(method) || !strstr(method, "__")
                        : (strstr(method, "(lambda)") != NULL) == (strstr(member->name, ">b__") != NULL);
    return is_meant && (s->has_delegates || (traits_of_name(s, member->type) & MULTIPLIES));
}

static uint32_t traits_of_member(const search *s, const gcd_member *member, const gcd_member_keys *keys)
{
    uint32_t type = traits_of_name(s, member->type), result = traits_of_name(s, member->result);
    uint32_t traits = type | traits_of_field(s, member);
    if (result & (ON_PATH | MULTIPLIES) && !(result & OWN))
        traits |= GIVES_PATH;
    if ((member->name[0] == '.' || !member->name[0] ? type : result | traits_of_arguments(s, member)) &
        MULTIPLIES)
        traits |= YIELDS;
    if (!(type & OWN) && is_in_library(s, member->assembly))
        traits |= IN_LIBRARY;
    if (s->request->method && keys->written == s->written_method)
        traits |= IN_METHOD | (is_handler(s, member, keys) ? HANDLER : 0);
    return traits;
}

static uint32_t *traits_in(const search *s, const gcd_unit *unit)
{
    return s->traits[unit - s->evidence->units];
}

/* A getter that does nothing but load the holder stands for it. */
static void find_aliases(search *s)
{
    ep_id_map aliases = {0};
    for (const gcd_routine *r = s->evidence->routines; r < s->evidence->routines + s->evidence->routine_count;
         r++)
        if (r->body->use_count == 1 && gcd_uses_of(r)->kind == GCD_USE_LOAD &&
            (traits_in(s, r->unit)[gcd_uses_of(r)->member] & HOLDER) &&
            ep_starts_with(gcd_member_of(r)->name, "get_"))
            mark(s, &aliases, gcd_keys_of(r)->exact, HOLDER);
    for (size_t i = 0; aliases.count > 0 && i < s->evidence->unit_count; i++)
        for (size_t member = 0; s->traits[i] && member < s->evidence->units[i].code.member_count; member++)
            s->traits[i][member] |= marks_of(&aliases, s->evidence->units[i].keys[member].exact);
    ep_id_map_free(&aliases);
}

static bool find_traits(search *s)
{
    const gcd_site_evidence *evidence = s->evidence;
    if (!(s->traits = (uint32_t **)calloc(evidence->unit_count + 1, sizeof *s->traits)))
        return false;
    for (size_t i = 0; i < evidence->unit_count; i++) {
        const gcd_unit *unit = &evidence->units[i];
        if (!unit->is_own)
            continue;
        if (!(s->traits[i] = calloc(unit->code.member_count + 1, sizeof **s->traits)))
            return false;
        for (size_t member = 0; member < unit->code.member_count; member++)
            s->traits[i][member] = traits_of_member(s, &unit->code.members[member], &unit->keys[member]);
    }
    find_aliases(s);
    return true;
}

/* The libraries' code */

/* A virtual call is taken to go only to the types of the finding, which keeps the search small. */
static bool reaches(const search *s, const gcd_unit *unit, const gcd_use *use)
{
    return gcd_is_call(use) && (marks_of(&s->reaching, unit->keys[use->member].written) ||
                                (use->kind == GCD_USE_VIRTUAL_CALL &&
                                 marks_of(&s->reaching, key_of(unit->code.members[use->member].name))));
}

static bool is_goal(const search *s, const gcd_unit *unit, const gcd_use *use)
{
    const gcd_member *members = unit->code.members;
    if (use->kind == GCD_USE_CONSTRUCT)
        return traits_of_name(s, members[use->member].type) & HEADING;
    return gcd_is_call(use) && unit->keys[use->member].verb == GCD_VERB_ADD &&
           use->subject != GCD_NO_MEMBER &&
           marks_of(&s->path_fields, field_key(members[use->subject].name)) &&
           (traits_of_name(s, members[use->subject].type) & ON_PATH);
}

static void reach_one_further(search *s, const gcd_unit *unit, bool is_first, ep_id_map *found)
{
    for (const gcd_body *body = unit->code.bodies; body && body < unit->code.bodies + unit->code.body_count;
         body++) {
        const gcd_use *use = unit->code.uses + body->first_use, *end = use + body->use_count;
        while (use < end && !(is_first ? is_goal(s, unit, use) : reaches(s, unit, use)))
            use++;
        const gcd_member *member = &unit->code.members[body->member];
        if (use < end)
            mark(s, found, unit->keys[body->member].written, 1);
        if (use < end && traits_of_name(s, member->type))
            mark(s, found, key_of(member->name), 1);
    }
}

static void search_libraries(search *s)
{
    gcd_site_evidence *evidence = s->evidence;
    for (unsigned depth = 0; s->request->sysroot && depth < MAX_REACH; depth++) {
        ep_id_map found = {0};
        for (gcd_unit *unit = evidence->units; unit && unit < evidence->units + evidence->unit_count;
             unit++) {
            if (unit->is_own || !is_in_library(s, unit->module.name))
                continue;
            gcd_load_unit(evidence, unit, s->request->sysroot);
            reach_one_further(s, unit, depth == 0, &found);
        }
        for (size_t i = 0; i < found.capacity; i++)
            if (found.slots[i].used)
                mark(s, &s->reaching, found.slots[i].key, 1);
        ep_id_map_free(&found);
    }
}

/* Statements */

static uint32_t signs_of_making(const search *s, const gcd_member *member, uint32_t traits, bool constructs)
{
    uint32_t made = constructs ? traits : traits & OWN ? 0 : traits_of_name(s, member->result);
    /* A collection's methods all have its element as an argument, whatever they do. */
    if (!(traits & OWN) && !ep_starts_with(member->type, "System.Collections") &&
        !strchr(member->arguments, '<'))
        made |= traits_of_arguments(s, member);
    if (!(made & MULTIPLIES))
        return 0;
    return BIT(!(made & OWN) ? MAKES_KIN : made & HEADING ? MAKES_HEADING : MAKES_PART);
}

static uint32_t signs_of_call(const search *s, const gcd_routine *routine, const gcd_use *use)
{
    const uint32_t *all = traits_in(s, routine->unit);
    const gcd_member *member = &routine->unit->code.members[use->member];
    const gcd_member_keys *keys = &routine->unit->keys[use->member];
    uint32_t traits = all[use->member], subject = use->subject == GCD_NO_MEMBER ? 0 : all[use->subject];
    uint32_t argument = use->argument == GCD_NO_MEMBER ? 0 : all[use->argument];
    bool is_on_holder = (traits & ACCESSOR) || ((subject & HOLDER) && use->kind != GCD_USE_CONSTRUCT);
    if (keys->verb == GCD_VERB_REMOVE)
        return BIT(REMOVES) | (is_on_holder ? BIT(CALLS_HOLDER) : 0);
    if (keys->verb == GCD_VERB_READ)
        return 0;
    bool adds = keys->verb == GCD_VERB_ADD;
    uint32_t signs = signs_of_making(s, member, traits, use->kind == GCD_USE_CONSTRUCT);
    signs |= adds ? BIT(SOUNDS_ADDING) | (all[routine->body->member] & IN_METHOD ? BIT(GATHERS) : 0) : 0;
    if (is_on_holder && (adds || !(traits & OWN)))
        signs |= BIT(adds ? ADDS : CALLS_HOLDER);
    if (adds && ((argument & YIELDS) || ((subject & YIELDS) && !(subject & OWN && traits & OWN))))
        signs |= BIT(HANDS_OVER);
    if (traits & OWN)
        return signs | ((traits & IN_METHOD) && !(all[routine->body->member] & IN_METHOD) ? BIT(STARTS) : 0);
    signs |= (traits & ON_PATH) || (subject & GIVES_PATH) ? BIT(CALLS_PATH)
             : traits & IN_LIBRARY                        ? BIT(CALLS_LIBRARY)
                                                          : 0;
    signs |= subject & OUTER ? BIT(CALLS_OUTER) : 0;
    if ((signs & BIT(CALLS_PATH)) && (traits_of_arguments(s, member) & (OWN | MULTIPLIES | ON_PATH)) == OWN)
        signs |= BIT(NAMES_OTHER);
    return signs | (reaches(s, routine->unit, use) ? BIT(REACHES) : 0);
}

static uint32_t signs_of_use(const search *s, const gcd_routine *routine, const gcd_use *use)
{
    const uint32_t *all = traits_in(s, routine->unit);
    uint32_t traits = all[use->member];
    if (gcd_is_call(use))
        return signs_of_call(s, routine, use);
    if (use->kind == GCD_USE_POINT_AT)
        return traits & HANDLER ? BIT(SUBSCRIBES) : 0;
    if ((use->kind != GCD_USE_STORE && use->kind != GCD_USE_CLEAR) || !(traits & HOLDER) ||
        gcd_is_constructor(routine))
        return 0;
    /* What replaces the holder's value either links to the old one, or lets go of it. */
    uint32_t value = use->subject == GCD_NO_MEMBER ? 0 : all[use->subject];
    return value & YIELDS ? BIT(ADDS) : value & HOLDER ? 0 : BIT(REMOVES) | BIT(CALLS_HOLDER);
}

static void add_signs(search *s, gcd_statement statement, uint32_t signs)
{
    gcd_clues *clues = s->clues;
    uint64_t *index =
        ep_array_reserve(&clues->items, &clues->capacity, clues->count + 1, sizeof *clues->items)
            ? ep_id_map_add(&clues->by_statement, gcd_statement_key(statement), clues->count)
            : NULL;
    s->failed |= !index;
    if (index && *index == clues->count)
        clues->items[clues->count++] = (gcd_clue){.statement = statement};
    if (index)
        clues->items[*index].signs |= signs;
}

static void add_removal(gcd_clues *clues, gcd_statement statement)
{
    for (size_t i = 0; i < clues->removal_count && i < GCD_MAX_SITES; i++)
        if (gcd_statement_key(clues->removals[i]) == gcd_statement_key(statement))
            return;
    if (clues->removal_count < GCD_MAX_SITES)
        clues->removals[clues->removal_count] = statement;
    clues->removal_count++;
}

/* The holder escapes where it is passed on, or loaded and not called. */
static void read_routine(search *s, const gcd_routine *routine)
{
    const uint32_t *all = traits_in(s, routine->unit);
    const gcd_member *members = routine->unit->code.members;
    if (all[routine->body->member] & (ACCESSOR | HOLDER))
        return;
    bool loads = false, calls = false;
    uint32_t await = 0;
    for (const gcd_use *use = gcd_uses_of(routine), *end = use + routine->body->use_count; use < end; use++) {
        uint32_t signs = signs_of_use(s, routine, use);
        if ((all[routine->body->member] & IN_METHOD) && gcd_is_await(&members[use->member]) &&
            (++await == s->request->await || s->request->await == 0))
            signs |= BIT(AWAITS);
        if (signs & BIT(REMOVES) && signs & BIT(CALLS_HOLDER))
            add_removal(s->clues, gcd_statement_at(routine, use->offset));
        if (signs)
            add_signs(s, gcd_statement_at(routine, use->offset), signs & BIT(REMOVES) ? BIT(REMOVES) : signs);
        if (signs & BIT(ADDS))
            mark(s, &s->adders, gcd_keys_of(routine)->written, 1);
        bool is_on_holder = use->subject != GCD_NO_MEMBER && (all[use->subject] & HOLDER);
        bool is_passed = use->argument != GCD_NO_MEMBER && (all[use->argument] & HOLDER) && !is_on_holder;
        loads |= (all[use->member] & HOLDER) && use->kind != GCD_USE_STORE && use->kind != GCD_USE_CLEAR;
        calls |= is_on_holder;
        s->holder_escapes |= is_passed || (is_on_holder && use->kind == GCD_USE_CONSTRUCT) ||
                             (is_on_holder && use->kind == GCD_USE_STORE && !(all[use->member] & HOLDER) &&
                              *members[use->member].result) ||
                             (is_on_holder && use->kind == GCD_USE_CALL && (all[use->member] & OWN));
    }
    s->holder_escapes |= loads && !calls;
}

/* A call through an interface of the application's goes to any method of that name that adds. */
static void find_callers_of_adders(search *s)
{
    const gcd_site_evidence *evidence = s->evidence;
    const gcd_routine *end = evidence->routines + evidence->routine_count;
    ep_id_map names = {0};
    for (const gcd_routine *r = evidence->routines; r < end; r++)
        if (marks_of(&s->adders, gcd_keys_of(r)->written))
            mark(s, &names, key_of(gcd_member_of(r)->name), 1);
    for (const gcd_routine *r = evidence->routines; names.count > 0 && r < end; r++) {
        for (const gcd_use *use = gcd_uses_of(r); use < gcd_uses_of(r) + r->body->use_count; use++) {
            uint64_t callee = r->unit->keys[use->member].written;
            if (!gcd_is_call(use) || !(traits_in(s, r->unit)[use->member] & OWN) ||
                callee == gcd_keys_of(r)->written || gcd_call_count(evidence, callee) < 2)
                continue;
            if (marks_of(&s->adders, callee) ||
                (!gcd_routine_named(evidence, callee) &&
                 marks_of(&names, key_of(r->unit->code.members[use->member].name))))
                add_signs(s, gcd_statement_at(r, use->offset), BIT(CALLS_ADDER));
        }
    }
    ep_id_map_free(&names);
}

/* What runs once cannot leak, and a constructor does unless its own type multiplies. */
static int score_of(const search *s, const gcd_clue *clue)
{
    const gcd_routine *routine = clue->statement.routine;
    uint32_t signs = clue->signs;
    if (signs & BIT(REMOVES) && !(signs & BIT(ADDS)) && clue->statement.line)
        return 0;
    int score = 0;
    for (unsigned i = 0; i < SIGN_COUNT && (signs & ~BIT(REMOVES)) != BIT(SOUNDS_ADDING); i++)
        score += signs & BIT(i) ? weights[i] : 0;
    bool runs_once = gcd_is_constructor(routine) && !(signs & (BIT(SUBSCRIBES) | BIT(CALLS_ADDER))) &&
                     !(traits_in(s, routine->unit)[routine->body->member] & MULTIPLIES);
    return runs_once ? score / 2 : score;
}

static int best_first(const void *left, const void *right)
{
    const gcd_clue *a = left, *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    if (a->statement.routine != b->statement.routine)
        return a->statement.routine < b->statement.routine ? -1 : 1;
    return (a->statement.line > b->statement.line) - (a->statement.line < b->statement.line);
}

/* The handler that is in the heap was subscribed where its delegate is made. Otherwise every way into the
 * holder must be in sight, and be that one statement. */
static bool is_decisive(const search *s)
{
    const gcd_clues *clues = s->clues;
    uint32_t first = clues->count ? clues->items[0].signs : 0, others = 0;
    for (size_t i = 1; i < clues->count; i++)
        others |= clues->items[i].score > 0 ? clues->items[i].signs : 0;
    if (first & BIT(SUBSCRIBES))
        return !(others & BIT(SUBSCRIBES)) && (first & (BIT(ADDS) | BIT(CALLS_ADDER) | BIT(SOUNDS_ADDING)));
    return (first & BIT(ADDS)) &&
           !(others & (BIT(ADDS) | BIT(CALLS_HOLDER) | BIT(SUBSCRIBES) | BIT(CALLS_ADDER))) &&
           !s->holder_escapes && !gcd_is_constructor(clues->items[0].statement.routine);
}

static void rank(search *s)
{
    gcd_clues *clues = s->clues;
    for (size_t i = 0; i < clues->count; i++)
        clues->items[i].score = score_of(s, &clues->items[i]);
    if (clues->count > 0)
        qsort(clues->items, clues->count, sizeof *clues->items, best_first);
    uint32_t all = 0;
    for (size_t i = 0; i < clues->count; i++) {
        *ep_id_map_find(&clues->by_statement, gcd_statement_key(clues->items[i].statement)) = i;
        all |= clues->items[i].signs;
    }
    clues->is_decisive = is_decisive(s);
    /* A library's structure may drop its entries by itself. */
    const gcd_site_holder *inner = s->holder && s->holder > s->request->holders ? s->holder - 1 : NULL;
    bool is_plain = !inner || !inner->type || ep_starts_with(inner->type, "System.Collections") ||
                    ep_starts_with(inner->type, "System.Threading.Channels") || !strchr(inner->type, '.') ||
                    gcd_span_in(gcd_simple_name(inner->type), "Action *EventHandler Func") ||
                    marks_of(&s->own_types, gcd_exact_key(inner->type));
    clues->shows_all_removals =
        s->holder && is_plain && !s->holder_escapes && (all & BIT(ADDS)) && !(all & BIT(CALLS_HOLDER));
}

bool gcd_read_clues(gcd_site_evidence *evidence, const gcd_site_request *request, gcd_clues *clues)
{
    *clues = (gcd_clues){0};
    if (evidence->routine_count == 0)
        return true;
    search s = {.evidence = evidence, .request = request, .clues = clues};
    note_request(&s);
    s.failed |= !find_traits(&s);
    if (!s.failed) {
        search_libraries(&s);
        for (size_t i = 0; i < evidence->routine_count; i++)
            read_routine(&s, &evidence->routines[i]);
        find_callers_of_adders(&s);
        rank(&s);
    }
    for (size_t i = 0; s.traits && i < evidence->unit_count; i++)
        free(s.traits[i]);
    free((void *)s.traits);
    ep_id_map *maps[] = {&s.own_types, &s.types,  &s.libraries,   &s.path_fields,
                         &s.reaching,  &s.adders, &s.outer_fields};
    for (size_t i = 0; i < EP_COUNT_OF(maps); i++)
        ep_id_map_free(maps[i]);
    return !s.failed && !evidence->failed;
}

void gcd_clues_free(gcd_clues *clues)
{
    free(clues->items);
    ep_id_map_free(&clues->by_statement);
}

static const gcd_clue *clue_at(const gcd_clues *clues, gcd_statement statement)
{
    static const gcd_clue none;
    const uint64_t *index = ep_id_map_find(&clues->by_statement, gcd_statement_key(statement));
    return index ? &clues->items[*index] : &none;
}

int gcd_score_of(const gcd_clues *clues, gcd_statement statement)
{
    return clue_at(clues, statement)->score;
}

bool gcd_is_subscriber(const gcd_clues *clues, gcd_statement statement)
{
    return clue_at(clues, statement)->signs & (BIT(CALLS_ADDER) | BIT(SUBSCRIBES));
}
