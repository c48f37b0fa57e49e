/* Each sample that survived inside a finding votes for one statement. Its stack says which methods were
 * running, and the code says which of their statements kept the object: seldom the one that allocated it. */
#include <stdlib.h>

#include "eventpipe/events/event_type.h"
#include "gcdump/analysis/sites/search.h"

/* Points for a statement, on top of what the code says for it. */
enum {
    RUNNING = 35,
    INTO_LIBRARY = 60, /* It was running, and a library allocated. */
    TAKES_RESULT = 50, /* It hands what the running one made to a method that adds. */
    PER_CALLER = -12,
    IN_FACTORY = -25, /* A constructor, or a helper that makes things for several callers. */
};

#define MAX_INLINED 3
#define MAX_SEARCHED 32U /* Methods for one frame. */
#define MAX_USES 4096U   /* Of a method in which results are traced. */

#define FEWEST_FOR_CALLER 3U /* Samples that must all have come through it. */
#define TOTALS_TYPES 2U

/* One sample's statement */

typedef struct choice {
    const gcd_site_evidence *evidence;
    const gcd_clues *clues;
    gcd_statement best;
    gcd_statement inliner, best_inliner; /* That calls the inlined method in hand, and that of the best. */
    int best_points;
    unsigned searched;
    gcd_statement direct; /* That did what the frame in hand was doing, which may be an inlined method's. */
} choice;

/* What a frame was doing: calling the frame inside it, or else making the object. */
typedef struct doing {
    gcd_callee callee;
    uint64_t type;
    int points; /* For the statement that did it. */
} doing;

static void consider(choice *c, gcd_statement statement, int points)
{
    points += gcd_score_of(c->clues, statement);
    if (!c->best.routine || points > c->best_points) {
        c->best = statement;
        c->best_inliner = c->inliner;
        c->best_points = points;
    }
}

static bool does(const gcd_routine *routine, const gcd_use *use, const doing *what)
{

    if (what->callee.written)
        return gcd_may_call(routine, use, what->callee);
    return (use->kind == GCD_USE_CONSTRUCT || use->kind == GCD_USE_TYPE) &&
           routine->unit->keys[use->member].type == what->type;
}

/* Where there is no offset to go by. NULL if no instruction fits. */
static const gcd_use *find_use(const choice *c, const gcd_routine *routine, const doing *what)
{
    const gcd_use *best = NULL;
    for (const gcd_use *use = gcd_uses_of(routine); use < gcd_uses_of(routine) + routine->body->use_count;
         use++)
        if (does(routine, use, what) &&
            (!best || gcd_score_of(c->clues, gcd_statement_at(routine, use->offset)) >
                          gcd_score_of(c->clues, gcd_statement_at(routine, best->offset))))
            best = use;
    return best;
}

static bool is_factory(const choice *c, const gcd_routine *routine)
{
    return gcd_is_constructor(routine) ||
           (gcd_gives_object(gcd_member_of(routine)) && gcd_member_of(routine)->name[0] != '<' &&
            gcd_call_count(c->evidence, gcd_keys_of(routine)->written) > 1);
}

static bool makes(gcd_statement running, uint32_t member, uint32_t before)
{
    const gcd_routine *routine = running.routine;
    for (const gcd_use *use = gcd_uses_of(routine); member != GCD_NO_MEMBER && use->offset < before; use++)
        if (use->member == member && gcd_is_call(use) &&
            gcd_statement_at(routine, use->offset).line == running.line)
            return true;
    return false;
}

/* Optimized code has no frame for a method that it inlined, or left by a tail call. So the application's
 * methods that the running statement calls are searched too. Returns how many of them lay between it and what
 * it did. */
static int weigh_routine(choice *c, const gcd_routine *routine, uint32_t offset, const doing *what,
                         int points, int depth)
{
    const gcd_use *first = gcd_uses_of(routine), *end = first + routine->body->use_count;
    const gcd_use *found = offset == GCD_NO_OFFSET ? find_use(c, routine, what) : NULL;
    bool is_known = found || offset != GCD_NO_OFFSET;
    gcd_statement running = gcd_statement_at(routine, found ? found->offset : is_known ? offset : 0);
    bool is_direct = false;
    for (const gcd_use *use = first; use < end; use++)
        is_direct |= does(routine, use, what) && gcd_statement_at(routine, use->offset).line == running.line;

    if (is_direct)
        c->direct = running;

    int between = 0;
    for (const gcd_use *use = first; !is_direct && depth < MAX_INLINED && use < end; use++) {
        const gcd_unit *unit = routine->unit;
        const gcd_body *body =
            gcd_is_call(use) ? gcd_body_at(&unit->code, unit->code.members[use->member].row) : NULL;
        const gcd_routine *callee = body ? routine + (body - routine->body) : NULL;
        if (callee && callee != routine &&
            (!is_known || gcd_statement_at(routine, use->offset).line == running.line) &&
            c->searched++ < MAX_SEARCHED) {
            gcd_statement outer = c->inliner;
            c->inliner = gcd_statement_at(routine, use->offset);
            int inner = weigh_routine(c, callee, GCD_NO_OFFSET, what, points, depth + 1);
            c->inliner = outer;
            between = inner > between ? inner : between;
        }
    }

    if (!is_known && between == 0 && depth > 1)
        return 0;
    points += between * PER_CALLER + (is_factory(c, routine) ? IN_FACTORY : 0);
    if (is_known || depth == 0)
        consider(c, running, points + (!is_known ? 0 : between ? RUNNING : what->points));
    for (const gcd_use *use = first; use < end; use++) {
        gcd_statement other = gcd_statement_at(routine, use->offset);
        bool takes_result = is_known && routine->body->use_count <= MAX_USES && other.line != running.line &&
                            routine->unit->keys[use->member].verb == GCD_VERB_ADD &&
                            ((what->points != INTO_LIBRARY && makes(running, use->subject, use->offset)) ||
                             makes(running, use->argument, use->offset));
        if (takes_result || gcd_score_of(c->clues, other) > 0)
            consider(c, other, points + (takes_result ? TAKES_RESULT : 0));
    }
    return is_known || between > 0 ? between + 1 : 0;
}

static bool is_library(const gcd_sampled_frame *frame)
{
    return !ep_starts_with(frame->method, "System.");
}

/* A frame that only invokes a delegate, as middleware does, is on the stack of everything. */
static bool only_passes_on(const choice *c, gcd_statement running)
{
    const gcd_routine *routine = running.routine;
    for (const gcd_use *use = gcd_uses_of(routine); use < gcd_uses_of(routine) + routine->body->use_count;
         use++)
        if (strcmp(routine->unit->code.members[use->member].name, "Invoke") == 0 &&
            use->kind == GCD_USE_VIRTUAL_CALL && gcd_statement_at(routine, use->offset).line == running.line)
            return gcd_score_of(c->clues, running) == 0;
    return false;
}

/* Where a helper adds for several callers and there is a way to remove, or it is another module's, the caller
 * whose objects stay is at fault. */
static bool is_callers_fault(const choice *c, gcd_statement caller)
{
    return caller.routine && gcd_adds_to_holder(c->clues, c->best) &&
           gcd_call_count(c->evidence, gcd_keys_of(c->best.routine)->written) > 1 &&
           (c->clues->removal_count > 0 || caller.routine->unit != c->best.routine->unit);
}

/* Proof. A sample shows where an object was made. The statement that was running then may only have made what
 * another went on to keep, or have run work that another had left with a library. */

/* The frames of a sample that are inside the innermost of the application's. */
typedef struct library_part {
    const gcd_frame_keys *frames[EP_MAX_FRAMES];
    size_t count;
} library_part;

static library_part library_part_of(const gcd_site_evidence *evidence, const gcd_survivor *survivor)
{
    library_part part = {0};
    while (part.count < survivor->call_count && part.count < EP_MAX_FRAMES) {
        const gcd_frame_keys *frame =
            &evidence->frames[evidence->survivors.calls[survivor->first_call + part.count]];
        if (frame->routine)
            break;
        part.frames[part.count++] = frame;
    }
    return part;
}

/* A lambda that has outlived the call of its method was stored. */
static bool is_stored_work(const library_part *part, size_t index)
{
    const gcd_frame_keys *frame = part->frames[index];
    bool is_stored = frame->is_lambda;
    for (size_t i = index + 1; is_stored && i < part->count; i++)
        is_stored = part->frames[i]->is_lambda || part->frames[i]->method.written != frame->method.written;
    return is_stored || frame->runs_stored_work;
}

/* The calls of a statement. */
typedef struct calls {
    bool to_keeper, to_runner;
    const gcd_use *running; /* That the sample's frames go on from. NULL if it was inlined. */
    const gcd_use *command; /* On a field, with no object for a result, and by its name no addition. */
} calls;

static bool is_command(const gcd_unit *unit, const gcd_use *use)
{
    return gcd_is_call(use) && use->kind != GCD_USE_CONSTRUCT && use->subject != GCD_NO_MEMBER &&
           unit->keys[use->subject].is_field && !gcd_gives_object(&unit->code.members[use->member]) &&
           (unit->keys[use->member].verb == GCD_VERB_OTHER ||
            gcd_runs_stored_work(unit->code.members[use->member].name));
}

static calls calls_of(const gcd_traits *traits, gcd_statement statement, const library_part *part)
{
    const gcd_routine *routine = statement.routine;
    calls all = {0};
    uint32_t queried = GCD_NO_MEMBER; /* A later call is then on the result, and not on the field. */
    for (const gcd_use *use = gcd_uses_of(routine), *end = use + routine->body->use_count; use < end; use++) {
        if (!gcd_is_call(use) || gcd_statement_at(routine, use->offset).line != statement.line)
            continue;
        all.to_keeper |= (gcd_traits_of(traits, routine->unit, use->member) & GCD_IN_KEEPER) ||
                         (gcd_traits_of(traits, routine->unit, use->subject) & GCD_HOLDER);
        all.to_runner |= gcd_runs_stored_work(routine->unit->code.members[use->member].name);
        if (is_command(routine->unit, use) && use->subject != queried)
            all.command = use;
        else if (routine->unit->keys[use->member].verb != GCD_VERB_READ)
            queried = use->subject;
        if (part->count > 0 && gcd_may_call(routine, use, part->frames[part->count - 1]->method))
            all.running = use;
    }
    return all;
}

/* Either the code shows that the statement keeps. Or it led straight to the keeper, and that was adding or
 * nothing else can have. Past inlined code the line may be an earlier one, so then only the last will do. */
static bool proves(const gcd_traits *traits, const gcd_clues *clues, const gcd_vote *vote)
{
    gcd_statement statement = vote->statement;
    if (statement.routine && gcd_is_seen_to_keep(clues, statement))
        return true;
    library_part part = library_part_of(traits->evidence, vote->example);
    calls made = statement.routine ? calls_of(traits, statement, &part) : (calls){0};
    bool is_in_keeper = made.to_keeper, adds = false;
    for (size_t i = part.count; i-- > 0;) {
        if (!adds && is_stored_work(&part, i))
            return false;
        is_in_keeper |= gcd_is_keepers(traits, part.frames[i]);
        adds |= is_in_keeper && part.frames[i]->verb == GCD_VERB_ADD;
    }
    if (made.to_runner || !is_in_keeper)
        return false;
    return (adds && (made.running || !statement.line)) ||
           (statement.routine && !gcd_may_be_handed_on(clues, statement));
}

/* Libraries name what they store after the method that made it: the lambdas of Register, the class Generate.
 */
static bool names_frame(const gcd_member_keys *callee, const library_part *part)
{
    for (size_t i = 0; i < part->count; i++)
        if (part->frames[i]->outer_name == callee->name ||
            (part->frames[i]->is_lambda && part->frames[i]->method.written == callee->written))
            return true;
    return false;
}

/* Whether a call gives the object in this field something other than that command. */
static bool may_leave_work(const gcd_unit *unit, const gcd_use *use, uint64_t field, uint64_t command)
{
    const gcd_member_keys *keys = unit->keys, *callee = &keys[use->member];
    return gcd_is_call(use) && (callee->verb == GCD_VERB_OTHER || callee->verb == GCD_VERB_ADD) &&
           callee->name != command && !ep_starts_with(unit->code.members[use->member].name, "set_") &&
           ((use->subject != GCD_NO_MEMBER && keys[use->subject].exact == field) ||
            (use->argument != GCD_NO_MEMBER && keys[use->argument].exact == field));
}

/* A command may only run work that another statement left with the same object. Where that work was inlined,
 * or is called through an interface, the stack does not show it. */
static void look_for_starter(const gcd_traits *traits, gcd_vote *vote)
{
    const gcd_site_evidence *evidence = traits->evidence;
    library_part part = library_part_of(evidence, vote->example);
    const gcd_use *command = calls_of(traits, vote->statement, &part).command;
    const gcd_member_keys *keys = vote->statement.routine->unit->keys;
    for (const gcd_routine *r = evidence->routines;
         command && r < evidence->routines + evidence->routine_count; r++)
        for (const gcd_use *use = gcd_uses_of(r); use < gcd_uses_of(r) + r->body->use_count; use++) {
            gcd_statement other = {0};
            if (may_leave_work(r->unit, use, keys[command->subject].exact, keys[command->member].name))
                other = gcd_statement_at(r, use->offset);
            if (!other.routine || gcd_statement_key(other) == gcd_statement_key(vote->statement))
                continue;
            vote->proofs = 0;
            if (!vote->origin.routine && names_frame(&r->unit->keys[use->member], &part))
                vote->origin = other;
        }
}

/* A later statement that passes what this one made to a library's type on the path. */
static gcd_statement find_taker(const gcd_traits *traits, gcd_statement maker)
{
    const gcd_routine *routine = maker.routine;
    for (const gcd_use *use = gcd_uses_of(routine), *end = use + routine->body->use_count;
         routine->body->use_count <= MAX_USES && use < end; use++) {
        gcd_verb verb = routine->unit->keys[use->member].verb;
        uint32_t callee = gcd_traits_of(traits, routine->unit, use->member);
        gcd_statement taker = gcd_statement_at(routine, use->offset);
        if (gcd_is_call(use) && (verb == GCD_VERB_OTHER || verb == GCD_VERB_ADD) &&
            (callee & (GCD_ON_PATH | GCD_MULTIPLIES | GCD_OWN)) == GCD_ON_PATH && taker.line != maker.line &&
            (gcd_traits_of(traits, routine->unit, use->argument) & GCD_YIELDS) &&
            makes(maker, use->argument, use->offset))
            return taker;
    }
    return (gcd_statement){0};
}

static void find_origin(const gcd_traits *traits, const gcd_clues *clues, gcd_vote *vote)
{
    if (!vote->statement.routine || clues->is_decisive || gcd_is_seen_to_keep(clues, vote->statement))
        return;
    gcd_statement maker = gcd_maker_for(clues, vote->statement);
    if (maker.routine && maker.line != vote->statement.line) {
        vote->origin = maker;
        vote->proofs = 0;
    }
    look_for_starter(traits, vote);
    if (!vote->origin.routine && vote->proofs == 0)
        vote->origin = find_taker(traits, vote->statement);
    /* Unless the objects of several of a helper's callers stay, the fault may lie in one of those. */
    if (!vote->origin.routine && !vote->has_several_callers &&
        gcd_call_count(traits->evidence, gcd_keys_of(vote->statement.routine)->written) > 1) {
        vote->proofs = 0;
        vote->origin = vote->samples >= FEWEST_FOR_CALLER ? vote->caller : vote->origin;
    }
}

static gcd_vote vote_of(const gcd_traits *traits, const gcd_clues *clues, const gcd_survivor *survivor)
{
    const gcd_site_evidence *evidence = traits->evidence;
    choice c = {.evidence = evidence, .clues = clues};
    gcd_vote vote = {.example = survivor};
    doing what = {.type = gcd_exact_key(survivor->type), .points = RUNNING};
    int level = 0;
    for (uint32_t i = 0; i < survivor->call_count; i++) {
        uint32_t index = evidence->survivors.calls[survivor->first_call + i];
        const gcd_sampled_frame *frame = &evidence->survivors.frames[index];
        const gcd_routine *routine = evidence->frames[index].routine;
        uint32_t offset = routine ? gcd_offset_of_call(routine, frame->offset, what.callee) : GCD_NO_OFFSET;
        bool counts =
            routine && (offset == GCD_NO_OFFSET || !only_passes_on(&c, gcd_statement_at(routine, offset)));
        if (counts) {
            const gcd_routine *before = c.best.routine;
            c.searched = 0;
            c.direct = (gcd_statement){0};
            level += weigh_routine(&c, routine, offset, &what, level * PER_CALLER, 0);
            if (c.best.routine != before)
                vote.caller = c.best_inliner;
            if (!vote.caller.routine && offset != GCD_NO_OFFSET && c.best.routine &&
                gcd_keys_of(c.best.routine)->written != gcd_keys_of(routine)->written)
                vote.caller = c.direct.routine && c.best.routine == before
                                  ? c.direct
                                  : gcd_statement_at(routine, offset);
        }
        bool is_own = routine ? counts
                              : !vote.is_own &&
                                    gcd_is_own_frame(evidence, traits->request, frame->method, frame->module);
        if (!vote.is_own &&
            (is_own || !vote.method || (is_library(frame) && ep_starts_with(vote.method, "System."))))
            vote.method = frame->method;
        vote.is_own |= is_own;
        what.callee = evidence->frames[index].method;
        if (vote.is_own || is_library(frame))
            what.points = vote.is_own ? RUNNING : INTO_LIBRARY;
    }
    vote.statement = c.best;
    /* Whatever made the object, it came in by the only way that there is. */
    if (clues->is_decisive &&
        (!c.best.routine || gcd_statement_key(c.best) != gcd_statement_key(clues->items[0].statement)))
        vote = (gcd_vote){.statement = clues->items[0].statement, .example = survivor};
    else if (!clues->is_decisive && is_callers_fault(&c, vote.caller))
        vote = (gcd_vote){.statement = vote.caller, .example = survivor};
    vote.is_own |= vote.statement.routine != NULL;
    vote.score = vote.statement.routine ? gcd_score_of(clues, vote.statement) : 0;
    vote.proofs = vote.is_own && proves(traits, clues, &vote);
    return vote;
}

/* Counting */

static bool add_vote(gcd_votes *votes, gcd_vote vote)
{
    if (!vote.statement.routine && !vote.method)
        return true;
    uint64_t key = vote.statement.routine ? gcd_statement_key(vote.statement) : gcd_written_key(vote.method);
    const uint64_t *index = ep_array_reserve(&votes->items, &votes->capacity, votes->count + 1, sizeof vote)
                                ? ep_id_map_add(&votes->by_key, key, votes->count)
                                : NULL;
    if (index && *index == votes->count) {
        votes->items[votes->count++] = vote;
    } else if (index) {
        gcd_statement *caller = &votes->items[*index].caller;
        if (vote.caller.routine != caller->routine || vote.caller.line != caller->line) {
            votes->items[*index].has_several_callers |= vote.caller.routine && caller->routine;
            *caller = (gcd_statement){0};
        }
        if (vote.samples > votes->items[*index].samples)
            votes->items[*index].total = vote.total;
        votes->items[*index].samples += vote.samples;
        votes->items[*index].proofs += vote.proofs;
        votes->items[*index].share += vote.share;
    }
    return index != NULL;
}

static int own_and_largest_first(const void *left, const void *right)
{
    const gcd_vote *a = left, *b = right;
    if (a->is_own != b->is_own)
        return a->is_own ? -1 : 1;
    if (a->share != b->share)
        return a->share > b->share ? -1 : 1;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return strcmp(a->method ? a->method : "", b->method ? b->method : "");
}

static void rank(gcd_votes *votes, double whole)
{
    for (size_t i = 0; i < votes->count; i++)
        votes->items[i].share /= whole;
    if (votes->count > 0)
        qsort(votes->items, votes->count, sizeof *votes->items, own_and_largest_first);
}

bool gcd_count_survivors(const gcd_traits *traits, const gcd_clues *clues, gcd_votes *votes)
{
    const gcd_site_evidence *evidence = traits->evidence;
    const gcd_site_request *request = traits->request;
    ep_id_map inside = {0};
    bool ok = true;
    for (size_t i = 0; ok && evidence->sample_count > 0 && i < request->group_count; i++)
        ok = ep_id_map_add(&inside, request->groups[i], 0) != NULL;
    for (size_t i = 0; ok && i < evidence->sample_count; i++) {
        if (!ep_id_map_find(&inside, evidence->samples[i].group))
            continue;
        gcd_vote vote = vote_of(traits, clues, evidence->samples[i].survivor);
        vote.share = (double)++vote.samples;
        votes->samples++;
        ok = add_vote(votes, vote);
    }
    rank(votes, (double)votes->samples);
    if (votes->count > 0)
        find_origin(traits, clues, votes->items);
    ep_id_map_free(&inside);
    return ok;
}

static gcd_vote vote_of_total(const gcd_site_evidence *evidence, const gcd_site_request *request,
                              const gcd_allocation_stack *stack)
{
    gcd_vote vote = {.total = stack, .samples = stack->samples, .share = (double)stack->bytes};
    for (uint32_t i = 0; i < stack->frame_count && !vote.is_own; i++) {
        const gcd_frame *frame = &evidence->totals.frames[stack->frames[i]];
        vote.is_own = gcd_is_own_frame(evidence, request, frame->method, frame->module);
        if (vote.is_own || i == 0)
            vote.method = frame->method;
    }
    return vote;
}

/* The heading's type is asked about, and only if the application allocates none of it the next. */
bool gcd_count_totals(const gcd_traits *traits, gcd_votes *votes)
{
    const gcd_site_evidence *evidence = traits->evidence;
    const gcd_site_request *request = traits->request;
    const gcd_allocations *totals = &evidence->totals;
    bool ok = true, has_own = false;
    double bytes = 0;
    for (size_t i = 0; !has_own && i < request->type_count && i < TOTALS_TYPES; i++) {
        for (size_t t = 0; t < totals->type_count; t++) {
            const gcd_allocated_type *type = &totals->types[t];
            if (!gcd_is_same_type(type->name, request->types[i]->name))
                continue;
            bytes += (double)type->bytes;
            votes->samples += type->samples;
            for (size_t stack = 0; ok && stack < type->stack_count; stack++) {
                gcd_vote vote = vote_of_total(evidence, request, &totals->stacks[type->first_stack + stack]);
                has_own |= vote.is_own;
                ok = add_vote(votes, vote);
            }
        }
    }
    rank(votes, bytes > 0 ? bytes : 1);
    return ok;
}

void gcd_votes_free(gcd_votes *votes)
{
    free(votes->items);
    ep_id_map_free(&votes->by_key);
}
