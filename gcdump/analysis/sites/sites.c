/* Decides what may be said of a finding's lines, and words it. A site is a finding only if enough samples
 * agree on it, or the code leaves no other. Anything else is a candidate, and is called one. */
#include <stdlib.h>

#include "eventpipe/base/thread.h"
#include "eventpipe/events/profiler_events.h"
#include "gcdump/analysis/sites/search.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"

#define ENOUGH_SAMPLES 5U
#define WANTED_SAMPLES 10U /* To aim for, since sampling is at random. */
#define LEAST_SHARE 0.5
#define LEAST_LEAD 2U    /* Times the samples of the next site. */
#define FEWEST_PROOFS 2U /* One may be of a healthy caller that happened to enlarge the collection. */
#define LEAST_SCORE 25
#define LEAST_FAINT_SCORE 8
#define MOST_FRAMES 64U
#define MAX_LINES_LISTED 3

typedef struct wording {
    const gcd_site_evidence *evidence;
    const gcd_site_request *request;
    gcd_sites *sites;
    uint64_t keys[GCD_MAX_SITES]; /* Of the sites' statements. */
    const gcd_unit *without_lines;
    bool failed;
} wording;

static char *take(wording *w, ep_buffer *text)
{
    char *taken = ep_buffer_take_string(text);
    w->failed |= !taken;
    return taken;
}

static void remark(wording *w, const char *caption, ep_buffer *text)
{
    char *taken = take(w, text);
    if (taken && w->sites->remark_count < GCD_MAX_SITE_REMARKS)
        w->sites->remarks[w->sites->remark_count++] = (gcd_site_remark){caption, taken};
    else
        free(taken);
}

/* "Shop/Cart.cs:12  Cart.Add". Beside its file a method needs no namespace. */
static void put_statement(ep_buffer *out, gcd_statement statement)
{
    if (statement.line)
        ep_buffer_printf(out, "%s:%u  ", statement.line->file, statement.line->line);
    size_t start = out->size;
    gcd_put_routine(out, statement.routine);
    const char *type = gcd_member_of(statement.routine)->type, *dot = memrchr(type, '.', strcspn(type, "+<"));
    size_t cut = dot && statement.line && !out->failed ? (size_t)(dot + 1 - type) : 0;
    if (cut > 0 && cut < out->size - start) {
        memmove(out->bytes + start, out->bytes + start + cut, out->size - start - cut);
        out->size -= cut;
    }
}

static char *word_frame(wording *w, const gcd_sampled_frame *frame, const gcd_routine *routine,
                        gcd_callee callee)
{
    ep_buffer text = {0};
    const gcd_line *line =
        routine && frame->offset != GCD_NO_OFFSET
            ? gcd_statement_at(routine, gcd_offset_of_call(routine, frame->offset, callee)).line
            : NULL;
    gcd_put_method(&text, frame->method);
    if (line)
        ep_buffer_printf(&text, " (%s:%u)", line->file, line->line);
    return take(w, &text);
}

static void add_frames(wording *w, const gcd_vote *vote, gcd_code_site *site)
{
    const gcd_survivors *survivors = &w->evidence->survivors;
    size_t count = vote->example ? vote->example->call_count : vote->total->frame_count;
    gcd_callee callee = {0};
    w->failed |= !(site->frames = (char **)calloc(count + 1, sizeof *site->frames));
    for (size_t i = 0; !w->failed && i < count && i < MOST_FRAMES; i++) {
        gcd_sampled_frame frame = {.offset = GCD_NO_OFFSET};
        gcd_frame_keys keys = {0};
        if (vote->example) {
            uint32_t index = survivors->calls[vote->example->first_call + i];
            frame = survivors->frames[index];
            keys = w->evidence->frames[index];
        } else {
            frame.method = w->evidence->totals.frames[vote->total->frames[i]].method;
        }
        site->frames[site->frame_count++] = word_frame(w, &frame, keys.routine, callee);
        callee = keys.method;
    }
}

static const char *how_samples_bear(const gcd_vote *vote, bool is_finding)
{
    if (vote->origin.routine == vote->statement.routine && vote->origin.line == vote->statement.line &&
        vote->origin.routine)
        return "a candidate: it led to ";
    return is_finding || vote->proofs > 0 ? "" : "a candidate: it allocated ";
}

/* `vote` has no samples for a site that only the code speaks for. */
static void add_site(wording *w, const gcd_vote *vote, uint64_t all_samples, bool is_finding)
{
    gcd_sites *sites = w->sites;
    gcd_statement statement = vote->statement;
    uint64_t key = statement.routine ? gcd_statement_key(statement) : gcd_written_key(vote->method);
    for (size_t i = 0; i < sites->site_count; i++)
        if (w->keys[i] == key)
            return;
    if (sites->site_count == GCD_MAX_SITES)
        return;
    w->keys[sites->site_count] = key;
    gcd_code_site *site = &sites->sites[sites->site_count++];
    *site = (gcd_code_site){.line = statement.line ? statement.line->line : 0,
                            .evidence = vote->example ? "survivors"
                                        : vote->total ? "allocations"
                                                      : "code",
                            .is_finding = is_finding,
                            .samples = vote->samples,
                            .share = vote->share};
    ep_buffer text = {0};
    if (statement.routine)
        gcd_put_routine(&text, statement.routine);
    else
        gcd_put_method(&text, vote->method);
    site->method = take(w, &text);
    if (statement.line)
        w->failed |= !(site->file = strdup(statement.line->file));
    else if (statement.routine && !w->without_lines)
        w->without_lines = statement.routine->unit;
    if (vote->example || vote->total)
        add_frames(w, vote, site);

    if (statement.routine)
        put_statement(&text, statement);
    else
        gcd_put_method(&text, vote->method);
    if (vote->example)
        ep_buffer_printf(&text, "   (%s%s of %s surviving %s)", how_samples_bear(vote, is_finding),
                         gcd_count_text(vote->samples).text, gcd_count_text(all_samples).text,
                         all_samples == 1 ? "sample" : "samples");
    else if (vote->total)
        ep_buffer_printf(&text, "   (a candidate: %s of %s samples of all such allocations, leaked or not)",
                         gcd_count_text(vote->samples).text, gcd_count_text(all_samples).text);
    else
        ep_buffer_string(&text, is_finding ? "   (the only such place in the code)"
                                           : "   (a candidate, by the code)");
    remark(w, is_finding ? "Added at" : sites->site_count == 1 ? "Maybe at" : "Or at", &text);
    if (is_finding && vote->caller.line) {
        ep_buffer_string(&text, "from ");
        put_statement(&text, vote->caller);
        remark(w, "Called", &text);
    }
}

static bool do_samples_agree(const gcd_votes *votes)
{
    const gcd_vote *first = votes->items;
    uint64_t own = 0;
    for (size_t i = 0; i < votes->count; i++)
        own += votes->items[i].is_own ? votes->items[i].samples : 0;
    return own > 0 && first->proofs > 0 && first->samples >= ENOUGH_SAMPLES &&
           (double)first->samples >= LEAST_SHARE * (double)own &&
           (votes->count == 1 || !first[1].is_own || first->samples >= LEAST_LEAD * first[1].samples);
}

/* A statement that was seen to keep goes before those that only made more of what it keeps. */
static void add_likelier_sites(wording *w, const gcd_votes *votes)
{
    gcd_vote first = votes->items[0];
    for (size_t i = 1; first.proofs == 0 && i < votes->count; i++)
        if (votes->items[i].proofs >= FEWEST_PROOFS)
            add_site(w, &votes->items[i], votes->samples, false);
    first.statement = first.origin;
    if (first.origin.routine)
        add_site(w, &first, votes->samples, false);
}

/* Faint clues are worth listing only if few methods have them, each by its best. */
static void add_faint_candidates(wording *w, const gcd_clues *clues)
{
    const gcd_clue *best[GCD_MAX_SITES + 1];
    size_t count = 0;
    for (const gcd_clue *clue = clues->items;
         count < EP_COUNT_OF(best) && clue < clues->items + clues->count && clue->score >= LEAST_FAINT_SCORE;
         clue++) {
        bool is_new = true;
        for (size_t i = 0; i < count; i++)
            is_new &= best[i]->statement.routine != clue->statement.routine;
        if (is_new)
            best[count++] = clue;
    }
    int next = count > GCD_MAX_SITES ? best[GCD_MAX_SITES]->score : 0;
    for (size_t i = 0; i < count && best[i]->score > next; i++)
        add_site(w, &(gcd_vote){.statement = best[i]->statement}, 0, false);
}

static void add_candidates_by_code(wording *w, const gcd_clues *clues)
{
    for (size_t i = 0; i < clues->count; i++)
        if (clues->items[i].score >= LEAST_SCORE && clues->items[i].score * 2 >= clues->items[0].score)
            add_site(w, &(gcd_vote){.statement = clues->items[i].statement}, 0, false);
    if (w->sites->site_count == 0 && clues->count > 0)
        add_faint_candidates(w, clues);
}

/* Beside a finding, another site is listed only if it has enough samples of its own. */
static bool add_sites(wording *w, const gcd_clues *clues, const gcd_votes *votes)
{
    bool are_totals = votes->count > 0 && votes->items[0].total;
    bool is_found = !are_totals && do_samples_agree(votes);
    size_t next = 0;
    if (is_found || (clues->is_decisive && !are_totals && votes->count > 0 &&
                     votes->items[0].statement.routine == clues->items[0].statement.routine))
        add_site(w, &votes->items[next++], votes->samples, true);
    else if (clues->is_decisive)
        add_site(w, &(gcd_vote){.statement = clues->items[0].statement}, 0, true);
    else if (votes->count > 0)
        add_likelier_sites(w, votes);
    is_found |= clues->is_decisive;
    for (; next < votes->count && votes->items[next].is_own; next++)
        if (!is_found || (!are_totals && votes->items[next].samples >= ENOUGH_SAMPLES))
            add_site(w, &votes->items[next], votes->samples, false);
    if (!is_found && (w->sites->samples < WANTED_SAMPLES || votes->count == 0 || votes->items[0].proofs == 0))
        add_candidates_by_code(w, clues);
    if (w->sites->site_count == 0 && next < votes->count)
        add_site(w, &votes->items[next], votes->samples, false);
    return is_found;
}

static void word_removals(wording *w, const gcd_clues *clues)
{
    ep_buffer text = {0};
    for (size_t i = 0; i < clues->removal_count && i < GCD_MAX_SITES; i++) {
        ep_buffer_string(&text, "at ");
        put_statement(&text, clues->removals[i]);
        if (i == GCD_MAX_SITES - 1 && clues->removal_count > GCD_MAX_SITES)
            ep_buffer_string(&text, ", and elsewhere");
        remark(w, i ? "" : "Removed", &text);
    }
    if (clues->removal_count == 0 && clues->shows_all_removals) {
        ep_buffer_string(&text, "nowhere in the application");
        remark(w, "Removed", &text);
    }
}

/* By the samples so far; with none, by how fast the finding grows. */
static uint64_t time_to_sample_ms(const wording *w)
{
    const gcd_survivors *survivors = &w->evidence->survivors;
    double seconds = (double)survivors->duration_ns / (double)EP_SECOND_NS;
    double sampled =
        survivors->duration_ns ? (double)survivors->sampled_ns / (double)survivors->duration_ns : 1;
    double per_second = (double)w->request->bytes_per_second * sampled / EP_SAMPLING_DISTANCE;
    double seen = seconds > 0 ? (double)(w->sites->samples ? w->sites->samples : 1) / seconds : 0;
    if (seen > 0 && (w->sites->samples > 0 || per_second == 0 || per_second > seen))
        per_second = seen;
    double wanted = per_second > 0 ? WANTED_SAMPLES / per_second : 30;
    return (uint64_t)(wanted < 10 ? 10 : wanted > 1e8 ? 1e8 : wanted) * 1000;
}

static void word_sampling(wording *w, bool is_found)
{
    const gcd_survivors *survivors = &w->evidence->survivors;
    uint64_t samples = w->sites->samples;
    bool was_sampled = survivors->duration_ns > 0;
    if (is_found || samples >= WANTED_SAMPLES || (!was_sampled && w->evidence->routine_count == 0))
        return;
    ep_buffer text = {0};
    if (was_sampled)
        ep_buffer_printf(&text, "%s of %s in %s survived here, too few to tell%s; ",
                         samples ? gcd_count_text(samples).text : "none",
                         gcd_count_text(survivors->sample_count).text,
                         gcd_duration_text(survivors->duration_ns).text,
                         survivors->dropped ? " (some could not be followed)" : "");
    else
        ep_buffer_printf(&text, "none taken; to %s, ",
                         w->sites->site_count > 0 ? "be sure" : "find the line");
    ep_buffer_printf(&text, "%s for about %s", gcd_remedy_for(w->request->observer, GCD_TRY_ALLOCATIONS),
                     gcd_rough_time_text(time_to_sample_ms(w)).text);
    remark(w, "Samples", &text);
}

static void word_missing_lines(wording *w)
{
    if (!w->without_lines)
        return;
    const gcd_module *module = &w->without_lines->module;
    ep_buffer text = {0};
    if (module->flags & GCD_MODULE_FOREIGN_PDB)
        ep_buffer_printf(&text, "%s.pdb is not a portable PDB of this build; ", module->name);
    else
        ep_buffer_printf(&text, "%s has no PDB; ", module->name);
    ep_buffer_printf(&text, "for lines, deploy its own beside it, build with DebugType=embedded, or %s",
                     gcd_remedy_for(w->request->observer, GCD_TRY_SYSROOT));
    remark(w, "Lines", &text);
}

bool gcd_sites_find(gcd_site_evidence *evidence, const gcd_site_request *request, gcd_sites *sites)
{
    *sites = (gcd_sites){0};
    if (!evidence)
        return true;
    wording w = {.evidence = evidence, .request = request, .sites = sites};
    gcd_traits traits = {0};
    gcd_clues clues = {0};
    gcd_votes votes = {0};
    bool has_totals = evidence->totals.type_count > 0;
    bool ok = gcd_open_program(evidence, request->sysroot, request->application) &&
              gcd_find_traits(evidence, request, &traits) && gcd_read_clues(&traits, &clues) &&
              (has_totals ? gcd_count_totals(&traits, &votes) : gcd_count_survivors(&traits, &clues, &votes));
    if (ok) {
        sites->samples = has_totals ? 0 : votes.samples;
        bool is_found = add_sites(&w, &clues, &votes);
        word_removals(&w, &clues);
        word_sampling(&w, is_found || has_totals);
        word_missing_lines(&w);
    }
    gcd_traits_free(&traits);
    gcd_clues_free(&clues);
    gcd_votes_free(&votes);
    return ok && !w.failed;
}

void gcd_sites_free(gcd_sites *sites)
{
    for (gcd_code_site *site = sites->sites; site < sites->sites + sites->site_count; site++) {
        for (size_t i = 0; i < site->frame_count; i++)
            free(site->frames[i]);
        free((void *)site->frames);
        free(site->method);
        free(site->file);
    }
    for (size_t i = 0; i < sites->remark_count; i++)
        free(sites->remarks[i].text);
    *sites = (gcd_sites){0};
}

/* The line of a method */

/* The lines at which a method may stand. */
typedef struct line_list {
    const gcd_line *lines[MAX_LINES_LISTED];
    size_t count; /* One more than fits, if there are too many. */
} line_list;

static void list_line(line_list *list, const gcd_routine *routine, uint32_t offset)
{
    const gcd_line *line = gcd_statement_at(routine, offset).line;
    if (list->count > MAX_LINES_LISTED)
        return;
    for (size_t i = 0; i < list->count; i++)
        if (list->lines[i]->line == line->line)
            return;
    if (list->count < MAX_LINES_LISTED)
        list->lines[list->count] = line;
    list->count++;
}

/* With none or too many, the method's first stands for them. */
static bool put_lines(ep_buffer *out, const gcd_routine *routine, line_list list)
{
    if (routine && (list.count == 0 || list.count > MAX_LINES_LISTED))
        list = (line_list){{gcd_statement_at(routine, 0).line}, 1};
    for (size_t i = 0; i < list.count; i++)
        ep_buffer_printf(out, "%s%s%u", i ? " or " : list.lines[i]->file, i ? "" : ":", list.lines[i]->line);
    return routine != NULL;
}

/* A dump does not tell overloads apart. But one that is in the heap awaits, or has had its address taken. */
static bool may_be_in_heap(const gcd_routine *routine)
{
    const gcd_code *code = &routine->unit->code;
    for (const gcd_use *use = gcd_uses_of(routine); use < gcd_uses_of(routine) + routine->body->use_count;
         use++)
        if (gcd_is_await(&code->members[use->member]))
            return true;
    return gcd_keys_of(routine)->is_pointed_at;
}

/* The one routine with lines that the name can mean, at this row unless it is 0. The stub that starts a state
 * machine has none. */
static const gcd_routine *find_routine(gcd_site_evidence *evidence, const char *method, uint32_t row)
{
    if (!evidence || !method || !gcd_open_program(evidence, NULL, NULL))
        return NULL;
    const gcd_routine *found = NULL;
    unsigned best = 0, ties = 0;
    uint64_t exact = gcd_exact_key(method);
    bool names_lambda = strstr(method, "(lambda)") || strstr(method, ">b__");
    for (const gcd_routine *routine = gcd_routine_named(evidence, gcd_written_key(method)); routine;
         routine = gcd_next_alike(evidence, routine)) {
        const char *name = gcd_member_of(routine)->name;
        bool is_part =
            strchr(gcd_member_of(routine)->type, '<') && name[0] != '<' && strcmp(name, "MoveNext") != 0;
        if (!gcd_statement_at(routine, 0).line || gcd_is_lambda(routine) != names_lambda || is_part)
            continue;
        if (row && gcd_member_of(routine)->row != row)
            continue;
        unsigned fit = 1U + (gcd_keys_of(routine)->exact == exact) + (may_be_in_heap(routine) ? 2U : 0U);
        ties = fit > best ? 0 : ties + (fit == best);
        found = fit > best ? routine : found;
        best = fit > best ? fit : best;
    }
    return ties == 0 ? found : NULL;
}

/* Awaits are numbered in the order of the code. */
bool gcd_put_method_line(ep_buffer *out, gcd_site_evidence *evidence, const char *method, int await)
{
    const gcd_routine *routine = find_routine(evidence, method, 0);
    line_list list = {0};
    for (int i = 0, number = 0; routine && i < (int)routine->body->use_count; i++) {
        const gcd_use *use = &gcd_uses_of(routine)[i];
        if (gcd_is_await(&routine->unit->code.members[use->member]) &&
            (number++ == await || await == GCD_ANY_AWAIT))
            list_line(&list, routine, use->offset);
    }
    return put_lines(out, routine, list);
}

bool gcd_put_offset_line(ep_buffer *out, gcd_site_evidence *evidence, const char *method, uint32_t offset)
{
    const gcd_routine *routine = find_routine(evidence, method, 0);
    line_list list = {0};
    if (routine)
        list_line(&list, routine, offset);
    return put_lines(out, routine, list);
}

bool gcd_put_root_line(ep_buffer *out, gcd_site_evidence *evidence, const gcd_type *root)
{
    const gcd_routine *routine =
        root && !root->field ? find_routine(evidence, root->owner, root->token & 0xFFFFFF) : NULL;
    line_list list = {0};
    for (size_t i = 0; routine && i < evidence->root_count; i++)
        if (evidence->roots[i].method == gcd_exact_key(root->owner) + root->token)
            list_line(&list, routine, evidence->roots[i].offset);
    if (!put_lines(out, routine, list))
        return false;
    ep_buffer_string(out, list.count == 0 || list.count > MAX_LINES_LISTED ? " or later" : "");
    return true;
}
