/* Scores the application's statements against one finding. Each use of a member gives its statement some
 * signs, by the member's traits, and a statement's score is the sum of their weights. */
#include <stdlib.h>

#include "gcdump/analysis/sites/search.h"

typedef enum sign {
    ADDS,             /* To the holder. */
    SUBSCRIBES,       /* It makes a delegate of the handler. */
    CALLS_HOLDER,     /* Some other method of a library's, on the holder. */
    CALLS_ADDER,      /* A method that adds, and has other callers. */
    AWAITS,           /* In the async method. */
    STARTS,           /* That method. */
    GATHERS,          /* It calls something that adds, in the method that has the objects in a local. */
    CAPTURES,         /* It makes, or adds to, what captures an ExecutionContext. */
    HANDS_OVER,       /* What multiplies, to a method that adds. */
    MAKES_HEADING,    /* The application's type, or names it as a generic argument. */
    MAKES_PART,       /* Another of its types that multiply. */
    MAKES_KIN,        /* A library's type that multiplies. */
    REACHES,          /* See GCD_REACHES. */
    RAN_KEEPER,       /* A sample, leaked or not, shows it running the keeper's code. */
    CALLS_KEEPER,     /* A method of the keeper, if that is a library's. */
    MAKES_LIBRARY,    /* Some object of a library on the path. */
    FOLLOWS_KEY,      /* Its method has put a string together, and strings multiply. */
    GIVES_TO_RUNTIME, /* It emits an assembly or interns a string, and such multiply. */
    SETS_UP,          /* It stores a library's object in the holder, which may go on to grow by itself. */
    CALLS_PATH,       /* A method of a library's type on the path. */
    CALLS_LIBRARY,    /* Any other of that library's. */
    CALLS_OUTER,      /* A method on a field that is further from the leak. */
    CALLS_COLLECTION, /* One that adds, of the kind of collection that grows. */
    NAMES_OTHER,      /* Its generic arguments are the application's types, and none multiplies. */
    SOUNDS_ADDING,
    ADDS_ELSEWHERE, /* To something that has nothing to do with the path. */
    REMOVES,        /* From anything. */
    SIGN_COUNT,
} sign;

static const int weights[SIGN_COUNT] = {
    [ADDS] = 100,         [SUBSCRIBES] = 90,       [CALLS_HOLDER] = 50,
    [CALLS_ADDER] = 50,   [AWAITS] = 85,           [STARTS] = 45,
    [GATHERS] = 15,       [CAPTURES] = 70,         [HANDS_OVER] = 50,
    [MAKES_HEADING] = 40, [MAKES_PART] = 25,       [MAKES_KIN] = 30,
    [REACHES] = 40,       [CALLS_PATH] = 20,       [CALLS_LIBRARY] = 8,
    [CALLS_OUTER] = 15,   [CALLS_COLLECTION] = 10, [NAMES_OTHER] = -6,
    [SOUNDS_ADDING] = 12, [RAN_KEEPER] = 25,       [CALLS_KEEPER] = 5,
    [MAKES_LIBRARY] = 6,  [FOLLOWS_KEY] = 6,       [GIVES_TO_RUNTIME] = 60,
    [SETS_UP] = 45,
};

#define MAX_USES_BACK 64
#define BIT(number) (1U << (number))
/* Alone, these are true of too much. */
#define FAINT \
    (BIT(SOUNDS_ADDING) | BIT(ADDS_ELSEWHERE) | BIT(CALLS_COLLECTION) | BIT(FOLLOWS_KEY) | BIT(REMOVES))
#define KEEPING (BIT(ADDS) | BIT(SUBSCRIBES) | BIT(CALLS_ADDER) | BIT(AWAITS) | BIT(STARTS) | BIT(CAPTURES))

typedef struct search {
    gcd_traits *traits;
    gcd_clues *clues;
    ep_id_map adders, adder_names; /* Sets of keys. */
    bool holder_escapes;           /* It is used where it cannot be followed. */
    bool holder_is_replaced, failed;
} search;

/* One use of a member, with the traits of all that it involves. */
typedef struct step {
    const gcd_routine *routine;
    const gcd_use *use;
    const gcd_member *member;
    gcd_verb verb;
    uint32_t traits, subject, argument, method;
} step;

static step step_of(const search *s, const gcd_routine *routine, const gcd_use *use)
{
    const gcd_unit *unit = routine->unit;
    return (step){.routine = routine,
                  .use = use,
                  .member = &unit->code.members[use->member],
                  .verb = gcd_is_call(use) ? unit->keys[use->member].verb : GCD_VERB_READ,
                  .traits = gcd_traits_of(s->traits, unit, use->member),
                  .subject = gcd_traits_of(s->traits, unit, use->subject),
                  .argument = gcd_traits_of(s->traits, unit, use->argument),
                  .method = gcd_traits_of(s->traits, unit, routine->body->member)};
}

static bool is_on_holder(const step *at)
{
    return (at->traits & GCD_ACCESSOR) || ((at->subject & GCD_HOLDER) && at->use->kind != GCD_USE_CONSTRUCT);
}

static uint32_t signs_of_making(search *s, const step *at)
{
    bool is_own = at->traits & GCD_OWN;
    uint32_t made = at->use->kind == GCD_USE_CONSTRUCT ? at->traits : 0;
    /* A fluent method gives back what it was called on. */
    bool is_fluent = at->member->result == at->member->type &&
                     !gcd_span_in((gcd_span){at->member->name, strlen(at->member->name)},
                                  "Create* From* New* Open* Start*");
    if (!is_own && !is_fluent)
        made |= gcd_traits_of_name(s->traits, at->member->result);
    if (at->traits & GCD_NAMES_PRODUCT)
        made |= GCD_MULTIPLIES;
    /* A collection's methods all have its element as an argument, whatever they do. */
    if (!is_own && !ep_starts_with(at->member->type, "System.Collections") &&
        !strchr(at->member->arguments, '<'))
        made |= gcd_traits_of_arguments(s->traits, at->member);
    if (!(made & GCD_MULTIPLIES) || s->traits->is_captured)
        return 0;
    if (!(made & GCD_OWN))
        return BIT(MAKES_KIN);
    return BIT(made & GCD_HEADING ? MAKES_HEADING : MAKES_PART);
}

/* Where a library has the holder, whatever else is added to is beside the point. */
static bool adds_elsewhere(const search *s, const step *at)
{
    const gcd_traits *t = s->traits;
    const uint32_t related = GCD_ACCESSOR | GCD_HOLDER | GCD_ON_PATH | GCD_MULTIPLIES | GCD_GIVES_PATH |
                             GCD_IN_LIBRARY | GCD_GIVES_LIBRARY;
    return t->keeper && !t->is_plain && !t->method && !((at->traits | at->subject) & related);
}

/* An inner collection often comes out of the holder in ways that the digest does not show. */
static uint32_t signs_of_adding(const search *s, const step *at, bool has_loaded_holder)
{
    bool is_innermost = at->traits & GCD_INNERMOST;
    if (adds_elsewhere(s, at))
        return BIT(ADDS_ELSEWHERE);
    bool is_argument = at->use->kind == GCD_USE_CALL && !(at->subject & at->traits & GCD_OWN);
    uint32_t signs = BIT(SOUNDS_ADDING) | (is_innermost ? BIT(CALLS_COLLECTION) : 0);
    if (s->traits->is_nested ? is_innermost && has_loaded_holder : is_on_holder(at))
        signs |= BIT(ADDS);
    if ((at->method & GCD_IN_METHOD) && !s->traits->is_async)
        signs |= BIT(GATHERS);
    if ((at->argument & GCD_YIELDS) || ((at->subject & GCD_YIELDS) && is_argument))
        signs |= BIT(HANDS_OVER);
    return signs;
}

static bool gives_to_runtime(const gcd_traits *traits, const step *at)
{
    if (!traits->has_assemblies)
        return traits->has_strings && !traits->keeper && strcmp(at->member->name, "Intern") == 0;
    if (at->use->kind == GCD_USE_CONSTRUCT)
        return gcd_span_in(gcd_simple_name(at->member->type),
                           "XmlSerializer XslCompiledTransform ProxyGenerator");
    return strcmp(at->member->name, "DefineDynamicAssembly") == 0 ||
           strstr(at->member->type, ".CSharpScript");
}

/* Where a library's objects multiply, the one that a field has is not among them. */
static bool is_on_lasting_one(search *s, const step *at)
{
    const gcd_unit *unit = at->routine->unit;
    uint32_t subject = at->use->subject;
    return subject != GCD_NO_MEMBER && unit->keys[subject].is_field && !(at->subject & GCD_HOLDER) &&
           (gcd_traits_of_name(s->traits, unit->code.members[subject].result) & (GCD_HEADING | GCD_OWN)) ==
               GCD_HEADING;
}

static uint32_t signs_of_library_call(search *s, const step *at)
{
    if (is_on_lasting_one(s, at))
        return 0;
    uint32_t signs = at->verb == GCD_VERB_OTHER && is_on_holder(at) ? BIT(CALLS_HOLDER) : 0;
    if ((at->traits & GCD_CAPTURES) && (at->use->kind == GCD_USE_CONSTRUCT || at->verb == GCD_VERB_ADD))
        signs |= BIT(CAPTURES);
    if ((at->traits & GCD_ON_PATH) || (at->subject & GCD_GIVES_PATH)) {
        bool names_other = gcd_traits_of_arguments(s->traits, at->member) == GCD_OWN;
        signs |= BIT(CALLS_PATH) | (names_other ? BIT(NAMES_OTHER) : 0);
    } else if ((at->traits & GCD_IN_LIBRARY) || (at->subject & (GCD_IN_LIBRARY | GCD_GIVES_LIBRARY))) {
        signs |= BIT(CALLS_LIBRARY);
    }
    bool makes = at->use->kind == GCD_USE_CONSTRUCT ||
                 (at->use->kind == GCD_USE_CALL && at->member->result == at->member->type);
    if (makes && (at->traits & GCD_IN_LIBRARY))
        signs |= BIT(MAKES_LIBRARY);
    if (gives_to_runtime(s->traits, at))
        signs |= BIT(GIVES_TO_RUNTIME);
    if (at->traits & GCD_IN_KEEPER)
        signs |= BIT(CALLS_KEEPER);
    return signs | (at->subject & GCD_OUTER ? BIT(CALLS_OUTER) : 0) |
           (at->traits & GCD_REACHES ? BIT(REACHES) : 0);
}

static bool builds_string(const gcd_member *member)
{
    return strcmp(member->name, "ToStringAndClear") == 0 ||
           (strcmp(member->type, "System.String") == 0 &&
            (strcmp(member->name, "Concat") == 0 || strcmp(member->name, "Format") == 0));
}

static uint32_t signs_of_call(search *s, const step *at, bool has_loaded_holder)
{
    if (at->verb == GCD_VERB_READ || at->verb == GCD_VERB_REMOVE)
        return at->verb == GCD_VERB_REMOVE ? BIT(REMOVES) : 0;
    uint32_t signs =
        signs_of_making(s, at) | (at->verb == GCD_VERB_ADD ? signs_of_adding(s, at, has_loaded_holder) : 0);
    if (!(at->traits & GCD_OWN))
        return signs | signs_of_library_call(s, at);
    return signs | (s->traits->is_async && (at->traits & ~at->method & GCD_IN_METHOD) ? BIT(STARTS) : 0);
}

/* A new value either links to the old one, or lets go of it. */
static uint32_t signs_of_store(search *s, const step *at, uint32_t value)
{
    if (gcd_is_constructor(at->routine))
        return s->traits->is_plain || !(value & GCD_IN_LIBRARY) ? 0 : BIT(SETS_UP);
    bool links = (value & GCD_YIELDS) && (value & GCD_OWN);
    s->holder_is_replaced |= !links && !(value & GCD_HOLDER);
    return links ? BIT(ADDS) : 0;
}

static uint32_t signs_of(search *s, const step *at, bool has_loaded_holder)
{
    if (at->traits & GCD_SETTER)
        return signs_of_store(s, at, at->argument);
    if (at->use->kind == GCD_USE_STORE && (at->traits & GCD_HOLDER))
        return signs_of_store(s, at, at->subject);
    if (at->use->kind == GCD_USE_POINT_AT)
        return at->traits & GCD_HANDLER ? BIT(SUBSCRIBES) : 0;
    return signs_of_call(s, at, has_loaded_holder);
}

/* NULL when out of memory. */
static gcd_clue *add_signs(search *s, gcd_statement statement, uint32_t signs)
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
    return index ? &clues->items[*index] : NULL;
}

/* A library's object that is made here, and that multiplies, holds whatever it is given afterwards. So the
 * fault is where it is made, unless a later call says that it adds to something else. */
static void find_maker(const step *at, gcd_clue *clue)
{
    if (!clue || !gcd_is_call(at->use) || (at->subject & (GCD_MULTIPLIES | GCD_OWN)) != GCD_MULTIPLIES ||
        !(at->subject & (GCD_ON_PATH | GCD_HEADING)))
        return;
    for (const gcd_use *use = at->use; use > gcd_uses_of(at->routine) && at->use - use < MAX_USES_BACK;)
        if ((--use)->member == at->use->subject && use->kind == GCD_USE_CONSTRUCT) {
            clue->maker = gcd_statement_at(at->routine, use->offset);
            return;
        }
}

static bool removes_from_holder(const search *s, const step *at, bool has_loaded_holder)
{
    if (at->use->kind == GCD_USE_CLEAR)
        return (at->traits & GCD_HOLDER) && !gcd_is_constructor(at->routine);
    return at->verb == GCD_VERB_REMOVE &&
           (is_on_holder(at) || (s->traits->is_nested && has_loaded_holder && (at->traits & GCD_INNERMOST)));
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

/* It is passed to a method or a constructor, or copied to another field. */
static bool lets_holder_escape(const step *at)
{
    if (!(at->subject & GCD_HOLDER))
        return at->argument & GCD_HOLDER;
    if (at->use->kind == GCD_USE_STORE)
        return !(at->traits & GCD_HOLDER) && *at->member->result;
    return at->use->kind == GCD_USE_CONSTRUCT || (at->use->kind == GCD_USE_CALL && (at->traits & GCD_OWN));
}

static void read_routine(search *s, const gcd_routine *routine)
{
    if (gcd_traits_of(s->traits, routine->unit, routine->body->member) &
        (GCD_ACCESSOR | GCD_HOLDER | GCD_SETTER))
        return;
    bool loads = false, calls = false, has_key = false;
    uint32_t await = 0, wanted_await = s->traits->request->await;
    for (const gcd_use *use = gcd_uses_of(routine), *end = use + routine->body->use_count; use < end; use++) {
        const step at = step_of(s, routine, use);
        uint32_t signs = signs_of(s, &at, loads);
        if (s->traits->is_async && (at.method & GCD_IN_METHOD) && gcd_is_await(at.member) &&
            (++await == wanted_await || wanted_await == 0))
            signs |= BIT(AWAITS);
        if (signs)
            find_maker(&at, add_signs(s, gcd_statement_at(routine, use->offset),
                                      signs | (has_key ? BIT(FOLLOWS_KEY) : 0)));
        has_key |= s->traits->has_strings && builds_string(at.member);
        if (signs & (BIT(ADDS) | BIT(CAPTURES)))
            s->failed |= !gcd_mark(&s->adders, gcd_keys_of(routine)->written, 1) ||
                         !gcd_mark(&s->adder_names, gcd_keys_of(routine)->name, 1);
        if (removes_from_holder(s, &at, loads))
            add_removal(s->clues, gcd_statement_at(routine, use->offset));
        s->holder_escapes |= lets_holder_escape(&at);
        loads |= (at.traits & GCD_HOLDER) && use->kind != GCD_USE_STORE && use->kind != GCD_USE_CLEAR;
        calls |= (at.subject & GCD_HOLDER) != 0;
    }
    s->holder_escapes |= loads && !calls;
}

/* A call through an interface of the application's goes to any method of that name that adds. */
static void find_callers_of_adders(search *s, const gcd_routine *routine)
{
    const gcd_site_evidence *evidence = s->traits->evidence;
    for (const gcd_use *use = gcd_uses_of(routine), *end = use + routine->body->use_count; use < end; use++) {
        const gcd_member_keys *callee = &routine->unit->keys[use->member];
        if (!gcd_is_call(use) || !(gcd_traits_of(s->traits, routine->unit, use->member) & GCD_OWN) ||
            callee->written == gcd_keys_of(routine)->written)
            continue;
        bool adds =
            gcd_marks_of(&s->adders, callee->written) ||
            (gcd_marks_of(&s->adder_names, callee->name) && !gcd_routine_named(evidence, callee->written));
        if (adds && gcd_call_count(evidence, callee->written) > 1)
            (void)add_signs(s, gcd_statement_at(routine, use->offset), BIT(CALLS_ADDER));
    }
}

/* Few samples may be inside the finding, but every stack shows which statement leads to which code. */
static void find_callers_of_keeper(search *s, const gcd_survivor *survivor)
{
    const gcd_site_evidence *evidence = s->traits->evidence;
    const uint32_t *calls = evidence->survivors.calls + survivor->first_call;
    bool is_in_keeper = false;
    for (uint32_t i = 0; i < survivor->call_count; i++) {
        const gcd_frame_keys *frame = &evidence->frames[calls[i]];
        uint32_t offset = evidence->survivors.frames[calls[i]].offset;
        if (frame->routine && is_in_keeper && offset != GCD_NO_OFFSET) {
            offset = gcd_offset_of_call(frame->routine, offset, evidence->frames[calls[i - 1]].method);
            (void)add_signs(s, gcd_statement_at(frame->routine, offset), BIT(RAN_KEEPER));
        }
        if (frame->routine || frame->runs_stored_work)
            return;
        is_in_keeper |= gcd_is_keepers(s->traits, frame);
    }
}

/* What runs once cannot leak, and setting up does unless its own type multiplies. */
static int score_of(const search *s, const gcd_clue *clue)
{
    const gcd_routine *routine = clue->statement.routine;
    uint32_t signs = clue->signs;
    if (!(signs & ~FAINT) || ((signs & BIT(REMOVES)) && !(signs & BIT(ADDS)) && clue->statement.line))
        return 0;
    if (!clue->statement.line && routine->unit->lines.count > 0)
        return 0; /* The compiler wrote it. */
    int score = 0;
    for (unsigned i = 0; i < SIGN_COUNT; i++)
        score += signs & BIT(i) ? weights[i] : 0;
    bool runs_once =
        (gcd_is_constructor(routine) || (!(signs & KEEPING) && gcd_is_setup(s->traits->evidence, routine))) &&
        !(signs & (BIT(SUBSCRIBES) | BIT(CALLS_ADDER) | BIT(RAN_KEEPER))) &&
        !(gcd_traits_of(s->traits, routine->unit, routine->body->member) & GCD_MULTIPLIES);
    if (!runs_once || (signs & (KEEPING | BIT(SETS_UP))))
        return runs_once ? score / 2 : score;
    return gcd_is_main(routine) ? score / 3 : 1; /* Main may have a loop. */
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
 * holder must be in sight, and be that one statement; and a library's object must be seen to get what
 * multiplies. */
static bool is_decisive(const search *s, const gcd_clue *first, uint32_t others)
{
    uint32_t signs = first->signs;
    if (signs & BIT(SUBSCRIBES))
        return !(others & BIT(SUBSCRIBES)) && (signs & (BIT(ADDS) | BIT(CALLS_ADDER) | BIT(SOUNDS_ADDING)));
    return (signs & BIT(ADDS)) &&
           !(others & (BIT(ADDS) | BIT(CALLS_HOLDER) | BIT(SUBSCRIBES) | BIT(CALLS_ADDER))) &&
           (s->traits->is_plain || (signs & BIT(HANDS_OVER))) && !s->holder_escapes &&
           !gcd_is_constructor(first->statement.routine);
}

static void rank(search *s)
{
    gcd_clues *clues = s->clues;
    if (clues->count == 0)
        return;
    for (size_t i = 0; i < clues->count; i++) {
        gcd_clue moved = clues->items[i];
        if (moved.maker.routine && !(moved.signs & BIT(SOUNDS_ADDING))) {
            clues->items[i].signs &= BIT(REMOVES);
            (void)add_signs(s, moved.maker, moved.signs & ~BIT(REMOVES));
        }
    }
    for (size_t i = 0; i < clues->count; i++)
        clues->items[i].score = score_of(s, &clues->items[i]);
    qsort(clues->items, clues->count, sizeof *clues->items, best_first);
    uint32_t others = 0;
    for (size_t i = 0; i < clues->count; i++) {
        *ep_id_map_find(&clues->by_statement, gcd_statement_key(clues->items[i].statement)) = i;
        others |= i > 0 && clues->items[i].score > 0 ? clues->items[i].signs : 0;
    }
    uint32_t all = others | clues->items[0].signs;
    clues->is_decisive = is_decisive(s, clues->items, others);
    clues->shows_all_removals = s->traits->is_plain && !s->holder_escapes && !s->holder_is_replaced &&
                                (all & BIT(ADDS)) && !(all & BIT(CALLS_HOLDER));
}

bool gcd_read_clues(gcd_traits *traits, gcd_clues *clues)
{
    const gcd_site_evidence *evidence = traits->evidence;
    *clues = (gcd_clues){0};
    search s = {.traits = traits, .clues = clues};
    for (size_t i = 0; i < evidence->routine_count; i++)
        read_routine(&s, &evidence->routines[i]);
    for (size_t i = 0; s.adders.count > 0 && i < evidence->routine_count; i++)
        find_callers_of_adders(&s, &evidence->routines[i]);
    for (size_t i = 0; i < evidence->survivors.count; i++)
        find_callers_of_keeper(&s, &evidence->survivors.items[i]);
    rank(&s);
    clues->is_decisive &= !evidence->lacks_code;
    clues->shows_all_removals &= !evidence->lacks_code;
    ep_id_map_free(&s.adders);
    ep_id_map_free(&s.adder_names);
    return !s.failed && !traits->failed;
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

bool gcd_adds_to_holder(const gcd_clues *clues, gcd_statement statement)
{
    return clue_at(clues, statement)->signs & BIT(ADDS);
}

bool gcd_is_seen_to_keep(const gcd_clues *clues, gcd_statement statement)
{
    uint32_t signs = clue_at(clues, statement)->signs;
    if (!(signs & BIT(HANDS_OVER)) || (signs & KEEPING))
        return signs & KEEPING;
    return (signs & BIT(GATHERS)) || ((signs & BIT(CALLS_PATH)) && !gcd_may_be_handed_on(clues, statement));
}

bool gcd_may_be_handed_on(const gcd_clues *clues, gcd_statement statement)
{
    const gcd_routine *routine = statement.routine;
    if (gcd_gives_object(gcd_member_of(routine)) || !statement.line)
        return true;
    for (const gcd_use *use = gcd_uses_of(routine), *end = use + routine->body->use_count; use < end; use++) {
        gcd_statement later = gcd_statement_at(routine, use->offset);
        const gcd_clue *clue = clue_at(clues, later); /* Its signs may have gone to its maker. */
        if (later.line && later.line->line > statement.line->line &&
            ((clue->signs & ~BIT(REMOVES)) || (clue->maker.routine && !(clue->signs & BIT(REMOVES)))))
            return true;
    }
    return false;
}

gcd_statement gcd_maker_for(const gcd_clues *clues, gcd_statement statement)
{
    return clue_at(clues, statement)->maker;
}
