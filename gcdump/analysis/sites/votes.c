/* Each sample that survived inside a finding votes for one statement. Its stack says which methods were
 * running, and the code says which of their statements kept the object: seldom the one that allocated it. */
#include <stdlib.h>

#include "gcdump/analysis/sites/program.h"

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

#define UNIT_SIZE 8U
#define TOTALS_TYPES 2U

/* Samples and objects */

#define DELIMITERS "<>[],"

/* Copies a name up to the next delimiter, without generic arities, and returns that delimiter. */
static const char *take_part(const char *name, ep_buffer *part)
{
    ep_buffer_rewind(part, 0);
    while (*name && !strchr(DELIMITERS, *name)) {
        if (*name == '`')
            name += 1 + strspn(name + 1, "0123456789");
        else
            ep_buffer_u8(part, (uint8_t)*name++);
    }
    return name;
}

/* Either name may lack the classes that a type is nested in. */
static bool is_same_part(const ep_buffer *a, const ep_buffer *b)
{
    const ep_buffer *full = a->size > b->size ? a : b;
    const ep_buffer *part = a->size > b->size ? b : a;
    if (a->failed || b->failed)
        return false;
    size_t outer = full->size - part->size;
    return (outer == 0 || full->bytes[outer - 1] == '+') &&
           memcmp(full->bytes + outer, part->bytes, part->size) == 0;
}

bool gcd_is_same_type(const char *runtime_name, const char *dump_name)
{
    uint8_t storage[2][1024];
    ep_buffer runtime_part = ep_buffer_over(storage[0], sizeof storage[0]);
    ep_buffer dump_part = ep_buffer_over(storage[1], sizeof storage[1]);
    for (;; runtime_name++, dump_name++) {
        runtime_name = take_part(runtime_name, &runtime_part);
        dump_name = take_part(dump_name, &dump_part);
        if (!is_same_part(&runtime_part, &dump_part) ||
            gcd_common_bracket(*runtime_name) != gcd_common_bracket(*dump_name))
            return false;
        if (!*runtime_name)
            return true;
    }
}

static bool is_sampled_object(const gcd_graph *graph, gcd_node node, const gcd_survivor *survivor)
{
    const gcd_type *type = gcd_node_type(graph, node);
    return (gcd_node_size(graph, node) + UNIT_SIZE - 1) / UNIT_SIZE ==
               (survivor->size + UNIT_SIZE - 1) / UNIT_SIZE &&
           (type->id == survivor->type_id || gcd_is_same_type(survivor->type, type->name));
}

/* The node at one of a survivor's places, if it is that object. */
static gcd_node node_at(const gcd_graph *graph, const ep_id_map *nodes, const gcd_survivor *survivor,
                        uint32_t place)
{
    const uint64_t *node = ep_id_map_find(nodes, survivor->places[place].address);
    return node && *node != GCD_NO_NODE && is_sampled_object(graph, (gcd_node)*node, survivor)
               ? (gcd_node)*node
               : GCD_NO_NODE;
}

/* From this epoch on, so many more survivors are at their objects. */
typedef struct change {
    uint32_t epoch;
    int step;
} change;

static int by_epoch(const void *left, const void *right)
{
    const change *a = left, *b = right;
    return a->epoch != b->epoch ? (a->epoch > b->epoch) - (a->epoch < b->epoch) : a->step - b->step;
}

/* The heap is of the epoch in which most survivors are where it has their like. */
static bool find_epoch(const gcd_survivors *survivors, const gcd_graph *graph, const ep_id_map *nodes,
                       uint32_t *epoch)
{
    change *changes = calloc(survivors->count * GCD_MAX_PLACES * 2, sizeof *changes);
    size_t count = 0;
    for (const gcd_survivor *item = survivors->items; changes && item < survivors->items + survivors->count;
         item++) {
        for (uint32_t place = 0; place < item->place_count; place++) {
            if (node_at(graph, nodes, item, place) == GCD_NO_NODE)
                continue;
            changes[count++] = (change){item->places[place].epoch, 1};
            if (place + 1 < item->place_count)
                changes[count++] = (change){item->places[place + 1].epoch, -1};
        }
    }
    if (count > 0)
        qsort(changes, count, sizeof *changes, by_epoch);
    long most = 0, matches = 0;
    for (size_t i = 0; i < count; i++) {
        if ((matches += changes[i].step) >= most) {
            most = matches;
            *epoch = changes[i].epoch;
        }
    }
    bool ok = changes != NULL;
    free(changes);
    return ok;
}

bool gcd_match_survivors(gcd_site_evidence *evidence, const gcd_graph *graph, const uint32_t *node_groups)
{
    const gcd_survivors *survivors = &evidence->survivors;
    if (survivors->count == 0 || !graph->addresses || !node_groups)
        return true;
    ep_id_map nodes = {0};
    bool ok = (evidence->samples = calloc(survivors->count, sizeof *evidence->samples)) != NULL;
    for (size_t i = 0; i < survivors->count; i++)
        for (uint32_t place = 0; ok && place < survivors->items[i].place_count; place++)
            ok = ep_id_map_add(&nodes, survivors->items[i].places[place].address, GCD_NO_NODE) != NULL;
    for (gcd_node node = 0; ok && node < graph->node_count; node++) {
        uint64_t *wanted = ep_id_map_find(&nodes, graph->addresses[node]);
        if (wanted)
            *wanted = node;
    }
    uint32_t epoch = 0;
    ok = ok && find_epoch(survivors, graph, &nodes, &epoch);
    for (const gcd_survivor *item = survivors->items; ok && item < survivors->items + survivors->count;
         item++) {
        uint32_t place = item->place_count - 1;
        while (place > 0 && item->places[place].epoch > epoch)
            place--;
        gcd_node node =
            item->places[place].epoch <= epoch ? node_at(graph, &nodes, item, place) : GCD_NO_NODE;
        if (node != GCD_NO_NODE)
            evidence->samples[evidence->sample_count++] = (gcd_live_sample){item, node_groups[node]};
    }
    ep_id_map_free(&nodes);
    return ok;
}

/* One sample's statement */

typedef struct choice {
    const gcd_site_evidence *evidence;
    const gcd_clues *clues;
    gcd_statement best;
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
    const char *result = gcd_member_of(routine)->result;
    return gcd_is_constructor(routine) || (*result && gcd_member_of(routine)->name[0] != '<' &&
                                           !ep_starts_with(result, "System.Threading.Tasks.") &&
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
            int inner = weigh_routine(c, callee, GCD_NO_OFFSET, what, points, depth + 1);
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
        bool takes_result =
            is_known && routine->body->use_count <= MAX_USES && other.line != running.line &&
            routine->unit->keys[use->member].verb == GCD_VERB_ADD &&
            (makes(running, use->subject, use->offset) || makes(running, use->argument, use->offset));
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

static gcd_vote vote_of(const gcd_site_evidence *evidence, const gcd_site_request *request,
                        const gcd_clues *clues, const gcd_survivor *survivor)
{
    choice c = {.evidence = evidence, .clues = clues};
    gcd_vote vote = {.example = survivor};
    doing what = {.type = gcd_exact_key(survivor->type), .points = RUNNING};
    int level = 0;
    for (uint32_t i = 0; i < survivor->call_count; i++) {
        const gcd_sampled_frame *frame =
            &evidence->survivors.frames[evidence->survivors.calls[survivor->first_call + i]];
        const gcd_routine *routine = gcd_routine_of_frame(evidence, frame);
        uint32_t offset = routine ? gcd_offset_of_call(routine, frame->offset, what.callee) : GCD_NO_OFFSET;
        bool counts =
            routine && (offset == GCD_NO_OFFSET || !only_passes_on(&c, gcd_statement_at(routine, offset)));
        if (counts) {
            const gcd_routine *before = c.best.routine;
            c.searched = 0;
            c.direct = (gcd_statement){0};
            level += weigh_routine(&c, routine, offset, &what, level * PER_CALLER, 0);
            if (c.best.routine != before)
                vote.caller = (gcd_statement){0};
            if (!vote.caller.routine && offset != GCD_NO_OFFSET && c.best.routine &&
                gcd_keys_of(c.best.routine)->written != gcd_keys_of(routine)->written)
                vote.caller = c.direct.routine && c.best.routine == before
                                  ? c.direct
                                  : gcd_statement_at(routine, offset);
        }
        bool is_own = routine
                          ? counts
                          : !vote.is_own && gcd_is_own_frame(evidence, request, frame->method, frame->module);
        if (!vote.is_own &&
            (is_own || !vote.method || (is_library(frame) && ep_starts_with(vote.method, "System."))))
            vote.method = frame->method;
        vote.is_own |= is_own;
        what.callee = gcd_callee_named(frame->method);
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
        if (!vote.caller.routine || vote.caller.line != votes->items[*index].caller.line)
            votes->items[*index].caller = (gcd_statement){0};
        if (vote.samples > votes->items[*index].samples)
            votes->items[*index].total = vote.total;
        votes->items[*index].samples += vote.samples;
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

bool gcd_count_survivors(const gcd_site_evidence *evidence, const gcd_site_request *request,
                         const gcd_clues *clues, gcd_votes *votes)
{
    ep_id_map inside = {0};
    bool ok = true;
    for (size_t i = 0; ok && evidence->sample_count > 0 && i < request->group_count; i++)
        ok = ep_id_map_add(&inside, request->groups[i], 0) != NULL;
    for (size_t i = 0; ok && i < evidence->sample_count; i++) {
        if (!ep_id_map_find(&inside, evidence->samples[i].group))
            continue;
        gcd_vote vote = vote_of(evidence, request, clues, evidence->samples[i].survivor);
        vote.share = (double)++vote.samples;
        votes->samples++;
        ok = add_vote(votes, vote);
    }
    rank(votes, (double)votes->samples);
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
bool gcd_count_totals(const gcd_site_evidence *evidence, const gcd_site_request *request, gcd_votes *votes)
{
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
