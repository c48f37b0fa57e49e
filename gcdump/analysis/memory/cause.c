/* Picks, among the narrowest parts that the dumps measured, those that hold the growth, and words them. */
#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/analysis/memory/process_trend.h"
#include "gcdump/analysis/memory/wording.h"
#include "gcdump/base/units.h"

#define MB ((uint64_t)1 << 20)

#define LEAST_CODE_GROWTH (1 * MB) /* While assemblies or dynamic methods multiply. */
#define LEAST_OF_SUSPECTS \
    1024 /* Bytes. What waits for a blocked finalizer is a suspect without any growth. */
#define LEAST_EMITTED_ASSEMBLIES 40U
#define LEAST_UNSTEADY_GROWTH (48 * MB)
#define LEAST_LARGE_BYTES (64 * MB)
#define LEAST_LARGE_LEAK (8 * MB)
#define FILE_BYTES_PER_OBJECT 32U
#define FILE_BYTES_PER_REFERENCE 8U
#define LEAST_REST_BYTES (4 * MB)
#define LEAST_ABSENT_BYTES (1 * MB)
#define LARGE_OBJECT_BYTES 85000U
#define SHOWN_MEMBERS 3U

typedef struct candidate {
    const gcd_part_wording *wording;
    uint64_t bytes;
    uint64_t spare_bytes;          /* Of those bytes, what the GC has already emptied. */
    const gcd_process_row *driver; /* The count that the parts for code grow with, if they are one cause. */
} candidate;

typedef struct search {
    const gcd_series *series;
    const gcd_leaks *leaks;
    gcd_process_trend *trend;
    const gcd_series_dump *last;
    bool is_live_of_code; /* The live objects that grow are those of emitted code, and count with it. */
    uint64_t *sums;       /* One for each dump. */
    candidate found[GCD_MAX_CAUSES];
    size_t found_count;
} search;

static uint64_t gain(const search *s, const char *name)
{
    const gcd_process_row *row = gcd_find_process_row(s->trend, name);
    return row ? gcd_gain_of(row->values, s->series->count) : 0;
}

/* The part in the first dump that has it, or NULL. */
static const gcd_part *first_part(const search *s, const char *name)
{
    const gcd_part *part = NULL;
    for (size_t i = 0; !part && i < s->series->count; i++)
        part = gcd_parts_find(s->series->dumps[i].parts, name);
    return part;
}

static uint64_t allocated_gain(const search *s, const char *name)
{
    const gcd_part *last = gcd_parts_find(s->last->parts, name);
    return last ? ep_minus(last->allocated_bytes, first_part(s, name)->allocated_bytes) : 0;
}

static bool is_split(const search *s, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < s->series->count; i++)
        count += gcd_parts_has_children(s->series->dumps[i].parts, name);
    return gcd_parts_has_children(s->last->parts, name) && count >= MIN(2, s->series->count);
}

static bool is_narrowest(const search *s, const gcd_part_wording *wording)
{
    const gcd_part *part = gcd_parts_find(s->last->parts, wording->name);
    return wording->what && part && !is_split(s, part->name) && (!*part->parent || is_split(s, part->parent));
}

/* What happens in a container that holds much else is the process's concern only near a limit. */
static bool is_of_others(const search *s, const gcd_part_wording *wording, uint64_t bytes)
{
    const gcd_part *parent =
        gcd_parts_find(s->last->parts, gcd_parts_find(s->last->parts, wording->name)->parent);
    uint64_t limit = s->last->facts.process.memory_limit_bytes;
    return parent && parent->flags & GCD_PART_IS_SHARED && !(wording->flags & GCD_PART_IS_FOR_CODE) &&
           (!limit || bytes < limit / 10);
}

static void consider(search *s, candidate one)
{
    if (!one.bytes || !gcd_parts_find(s->last->parts, one.wording->name) ||
        is_of_others(s, one.wording, one.bytes))
        return;
    size_t at = s->found_count;
    for (; at > 0 && s->found[at - 1].bytes < one.bytes; at--)
        if (at < GCD_MAX_CAUSES)
            s->found[at] = s->found[at - 1];
    if (at < GCD_MAX_CAUSES)
        s->found[at] = one;
    s->found_count = MIN(s->found_count + 1, GCD_MAX_CAUSES);
}

/* The GC sizes its budgets by what survives, so some slack comes with every gain in live objects. Spare space
 * is what garbage has left behind, so it counts with the garbage unless there is little of that. */
static void consider_gc_slack(search *s)
{
    const gcd_part_wording *spare = gcd_wording_of(GCD_PART_GC_SPARE), *largest = spare;
    uint64_t spare_gain = gain(s, spare->name), most = spare_gain / 4;
    for (const gcd_part_wording *one = gcd_part_wordings; one->name; one++) {
        if (one->flags & GCD_PART_IS_GC_SLACK && one != spare && is_narrowest(s, one) &&
            gain(s, one->name) > most) {
            largest = one;
            most = gain(s, one->name);
        }
    }
    for (size_t i = 0; i < s->series->count; i++) {
        const gcd_parts *parts = s->series->dumps[i].parts;
        s->sums[i] = ep_minus(gcd_parts_bytes(parts, GCD_PART_GC), gcd_parts_bytes(parts, GCD_PART_LIVE));
    }
    uint64_t bytes = gcd_gain_of(s->sums, s->series->count);
    if (!gcd_is_lasting_growth(s->series, s->sums, largest->least + 2 * gain(s, GCD_PART_LIVE)) ||
        (gcd_parts_find(s->last->parts, GCD_PART_RSS) && gain(s, GCD_PART_RSS) < bytes / 2))
        return;
    bytes = MIN(bytes, largest == spare ? spare_gain : most + spare_gain);
    consider(s, (candidate){largest, bytes, .spare_bytes = largest == spare ? 0 : ep_minus(bytes, most)});
}

/* Code grows as any process warms up, so a little counts only if it goes with what is emitted or loaded. */
static bool consider_code(search *s)
{
    const gcd_process_row *assemblies = &s->trend->rows[GCD_FIGURE_ASSEMBLIES],
                          *methods = &s->trend->rows[GCD_FIGURE_DYNAMIC_METHODS];
    const gcd_process_row *driver = assemblies->growth >= LEAST_EMITTED_ASSEMBLIES ? assemblies : methods;
    if (!driver->growing || !s->leaks || (!s->leaks->suspect_count && driver == methods) ||
        !gcd_parts_find(s->last->parts, GCD_PART_CODE))
        return false;
    for (size_t i = 0; i < s->series->count; i++) {
        s->sums[i] = 0;
        for (const gcd_part_wording *one = gcd_part_wordings; one->name; one++)
            if (one->flags & GCD_PART_IS_FOR_CODE && is_narrowest(s, one))
                s->sums[i] += gcd_parts_bytes(s->series->dumps[i].parts, one->name);
    }
    if (!gcd_is_lasting_growth(s->series, s->sums, LEAST_CODE_GROWTH))
        return false;
    const char *name = driver == assemblies && gain(s, GCD_PART_LOADER_HEAPS) > gain(s, GCD_PART_CODE)
                           ? GCD_PART_LOADER_HEAPS
                           : GCD_PART_CODE;

    s->is_live_of_code =
        s->leaks->suspect_count && ep_starts_with(s->leaks->suspects->type->name, "System.Reflection.Emit.");
    uint64_t bytes =
        gcd_gain_of(s->sums, s->series->count) + (s->is_live_of_code ? gain(s, GCD_PART_LIVE) : 0);
    consider(s, (candidate){gcd_wording_of(name), bytes, .driver = driver});
    return true;
}

static int64_t native_growth_of(const gcd_suspect *findings, size_t count)
{
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += findings[i].native_growth;
    return sum;
}

/* The most that the earlier dumps take, of those that were written from inside the container. */
static uint64_t bytes_of_our_files(const search *s)
{
    uint64_t bytes = 0;
    for (const gcd_series_dump *dump = s->series->dumps; dump < s->last; dump++)
        if (gcd_parts_bytes(dump->parts, GCD_PART_GCDUMP))
            bytes += FILE_BYTES_PER_OBJECT * dump->facts.totals.objects +
                     FILE_BYTES_PER_REFERENCE * dump->facts.totals.references;
    return bytes;
}

/* Caches and pools fill as a process warms up, and only the search for leaks tells those from a leak. */
static uint64_t growth_of(const search *s, const gcd_part_wording *wording)
{
    const gcd_leaks *leaks = s->leaks ? s->leaks : &(const gcd_leaks){0};
    uint64_t growth = gcd_find_process_row(s->trend, wording->name)->growth, gained = gain(s, wording->name);
    int64_t of_suspects = 0, harmless = 0;
    if (strcmp(wording->name, GCD_PART_LIVE) == 0) {
        if (s->is_live_of_code)
            return 0;
        of_suspects = leaks->growth;
        harmless = leaks->bounded_growth + leaks->ignored_growth;
    } else if (strcmp(wording->name, GCD_PART_NATIVE_OWNED) == 0) {
        of_suspects = MIN(native_growth_of(leaks->suspects, leaks->suspect_count), (int64_t)gained);
        harmless = native_growth_of(leaks->bounded, leaks->bounded_count) +
                   native_growth_of(leaks->dropped, leaks->is_explained ? 0 : leaks->dropped_count);
    } else if (strcmp(wording->name, GCD_PART_PAGE_CACHE) == 0) {
        harmless = (int64_t)MIN(bytes_of_our_files(s), growth);
    } else {
        /* Without the GC's figures, its slack for more live objects is in here too. */
        bool is_slack = strcmp(wording->name, GCD_PART_NOT_LIVE) == 0 && growth < 3 * gain(s, GCD_PART_LIVE);
        return is_slack ? 0 : growth;
    }
    if (of_suspects >= LEAST_OF_SUSPECTS)
        return MAX(gained, (uint64_t)of_suspects);
    return ep_minus(growth, (uint64_t)MAX(harmless, 0)) >= wording->least ? growth : 0;
}

/* A stale pointer can move leaked blocks from one kind of owner to another, so that only their sum is steady.
 */
static void consider_blocks_together(search *s)
{
    const gcd_process_row *used = gcd_find_process_row(s->trend, GCD_PART_MALLOC_USED);
    if (!used || !is_split(s, used->name))
        return;
    for (const gcd_process_row *row = s->trend->rows; row < s->trend->rows + s->trend->row_count; row++)
        if (row->parent == used->name && row->growing)
            return;
    uint64_t bytes =
        ep_minus(used->growth, gain(s, GCD_PART_NATIVE_OWNED) + gain(s, GCD_PART_NATIVE_SCRATCH));
    uint64_t leaked = is_narrowest(s, gcd_wording_of(GCD_PART_NATIVE_UNREFERENCED))
                          ? gain(s, GCD_PART_NATIVE_UNREFERENCED)
                          : 0;
    if (bytes < gcd_wording_of(used->name)->least)
        return;
    bool is_leak = leaked >= bytes / 3;
    consider(s, (candidate){gcd_wording_of(is_leak ? GCD_PART_NATIVE_UNREFERENCED : used->name),
                            .bytes = is_leak ? leaked : bytes});
    s->trend->gated_growth += bytes;
}

/* Where malloc was not walked, its large blocks are among the mappings that have no mark. */
static void consider_malloc_with_other(search *s)
{
    const gcd_part_wording *heaps = gcd_wording_of(GCD_PART_MALLOC), *other = gcd_wording_of(GCD_PART_OTHER);
    if (!is_narrowest(s, heaps) || !is_narrowest(s, other) ||
        gcd_find_process_row(s->trend, heaps->name)->growing ||
        gcd_find_process_row(s->trend, other->name)->growing)
        return;
    for (size_t i = 0; i < s->series->count; i++) {
        const gcd_parts *parts = s->series->dumps[i].parts;
        s->sums[i] = gcd_parts_find(parts, other->name)
                         ? gcd_parts_bytes(parts, heaps->name) + gcd_parts_bytes(parts, other->name)
                         : GCD_UNKNOWN_FIGURE;
    }
    uint64_t bytes = gcd_gain_of(s->sums, s->series->count);
    if (gcd_is_lasting_growth(s->series, s->sums, heaps->least) && gain(s, GCD_PART_RSS) >= bytes / 2) {
        consider(s, (candidate){heaps, .bytes = gain(s, heaps->name)});
        consider(s, (candidate){other, .bytes = gain(s, other->name)});
    }
}

static void find_growing(search *s)
{
    unsigned grouped = GCD_PART_IS_GC_SLACK | (consider_code(s) ? GCD_PART_IS_FOR_CODE : 0);
    consider_gc_slack(s);
    consider_malloc_with_other(s);
    if (!(grouped & GCD_PART_IS_FOR_CODE))
        consider_blocks_together(s);
    for (const gcd_part_wording *one = gcd_part_wordings; one->name; one++) {
        if (one->flags & grouped || !is_narrowest(s, one))
            continue;
        uint64_t growth = growth_of(s, one);
        consider(s, (candidate){one, .bytes = growth});
        if (growth && one->flags & GCD_PART_IS_GATED)
            s->trend->gated_growth += MAX(growth, allocated_gain(s, one->name));
    }
}

static uint64_t size_of_process(const gcd_parts *parts)
{
    uint64_t size = MAX(gcd_parts_bytes(parts, GCD_PART_RSS), gcd_parts_bytes(parts, GCD_PART_CORE));
    return size ? size : gcd_parts_bytes(parts, GCD_PART_GC);
}

/* A leak is worth a word at any size that cannot be a mistake. In an incomplete dump, what seems dead or
 * spare may be live. */
static void find_large(search *s)
{
    const gcd_parts *parts = s->last->parts;
    uint64_t least = MAX(LEAST_LARGE_BYTES, size_of_process(parts) / 5);
    bool is_whole = s->last->facts.verdict.completeness != GCD_INCOMPLETE;
    for (const gcd_part_wording *one = gcd_part_wordings; is_whole && one->name; one++) {
        if (!is_narrowest(s, one) || strcmp(one->name, GCD_PART_LIVE) == 0)
            continue;
        uint64_t bytes = gcd_parts_bytes(parts, one->name);
        bool is_vague = one->risk == GCD_RISK_RECLAIMED || !gcd_parts_find(parts, GCD_PART_OTHER);
        if (strcmp(one->name, GCD_PART_NATIVE_UNREFERENCED) == 0
                ? bytes >= LEAST_LARGE_LEAK
                : bytes >= (is_vague ? MAX(least, 2 * LEAST_LARGE_BYTES) : least) &&
                      !(one->flags & GCD_PART_IS_LOOSE && bytes < gcd_parts_bytes(parts, GCD_PART_LIVE)))
            consider(s, (candidate){one, .bytes = bytes});
    }
}

static void start_sentence(ep_buffer *out)
{
    ep_buffer_string(out, out->size ? " " : "");
}

typedef struct shown_member {
    gcd_part_member figures;
    bool is_gain;
} shown_member;

static int largest_member_first(const void *left, const void *right)
{
    const gcd_part_member *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes) : strcmp(a->name, b->name);
}

/* The most that a member which `earlier` does not list can have had: it was too small for the list, or its
 * name has changed. */
static uint64_t most_of_unlisted(const gcd_part *part, const gcd_part *earlier)
{
    uint64_t most = earlier->members[GCD_MEMBERS_OF_PART - 1].bytes;
    for (size_t i = 0; i < gcd_part_member_count(earlier); i++)
        if (!gcd_part_find_member(part, earlier->members[i].name))
            most = MAX(most, earlier->members[i].bytes);
    return most;
}

/* With `earlier`, each figure is the gain since then, where that can be told. */
static void put_members(ep_buffer *out, const char *title, const gcd_part *part, const gcd_part *earlier)
{
    shown_member members[GCD_MEMBERS_OF_PART];
    size_t count = gcd_part_member_count(part), shown = 0;
    for (size_t i = 0; i < count; i++) {
        const gcd_part_member *now = &part->members[i], *before = gcd_part_find_member(earlier, now->name);
        members[i] =
            (shown_member){*now, before || (earlier && most_of_unlisted(part, earlier) <= now->bytes / 100)};
        members[i].figures.bytes = ep_minus(now->bytes, before ? before->bytes : 0);
        members[i].figures.count = ep_minus(now->count, before ? before->count : 0);
    }
    qsort(members, count, sizeof *members, largest_member_first);
    for (; shown < MIN(count, SHOWN_MEMBERS) && members[shown].figures.bytes > members->figures.bytes / 100;
         shown++) {
        const gcd_part_member *one = &members[shown].figures;
        bool is_gain = members[shown].is_gain;
        if (shown == 0)
            start_sentence(out);
        ep_buffer_printf(out, "%s%s", shown ? "" : title, shown ? "; " : ": ");
        if (one->count)
            ep_buffer_printf(out, "%s %s", gcd_count_text(one->count).text, is_gain ? "more " : "");
        ep_buffer_printf(out, "%s (%s%s%s)", one->name, is_gain ? "+" : "", gcd_bytes_text(one->bytes).text,
                         earlier && !is_gain ? " in all" : "");
    }
    ep_buffer_string(out, shown ? "." : "");
}

static void put_count(ep_buffer *out, const gcd_part *part, const gcd_part *earlier)
{
    const char *counted = gcd_wording_of(part->name)->counted;
    if (!counted || !part->count)
        return;
    start_sentence(out);
    ep_buffer_printf(out, "The count of %s is %s", counted, gcd_count_text(part->count).text);
    if (earlier && earlier->count && earlier->count < part->count)
        ep_buffer_printf(out, ", up from %s", gcd_count_text(earlier->count).text);
    ep_buffer_string(out, ".");
}

static void put_note(ep_buffer *out, const char *introduction, const gcd_part *part)
{
    if (!introduction || !*part->note)
        return;
    start_sentence(out);
    ep_buffer_printf(out, "%s%s.", introduction, part->note);
}

static void put_code_evidence(ep_buffer *out, const search *s, const gcd_process_row *driver)
{
    ep_buffer_printf(out, "It goes with %s more %s", gcd_count_text(driver->growth).text,
                     driver == &s->trend->rows[GCD_FIGURE_ASSEMBLIES] ? "assemblies" : "dynamic methods");
    const char *separator = ":";
    for (const gcd_part_wording *one = gcd_part_wordings; one->name; one++) {
        bool is_counted = one->flags & GCD_PART_IS_FOR_CODE ||
                          (s->is_live_of_code && strcmp(one->name, GCD_PART_LIVE) == 0);
        if (!is_counted || gain(s, one->name) < LEAST_CODE_GROWTH / 10)
            continue;
        ep_buffer_printf(out, "%s +%s in %s", separator, gcd_bytes_text(gain(s, one->name)).text, one->what);
        separator = ";";
    }
    ep_buffer_string(out, ".");
}

static void put_evidence(ep_buffer *out, const search *s, const gcd_part_wording *wording, bool is_growth)
{
    const gcd_part *part = gcd_parts_find(s->last->parts, wording->name);
    const gcd_part *earlier = is_growth ? first_part(s, wording->name) : NULL;
    uint64_t allocated = is_growth ? allocated_gain(s, part->name) : part->allocated_bytes;
    uint64_t resident = is_growth ? gain(s, part->name) : part->bytes;
    if (wording->flags & GCD_PART_IS_BLOCKS && allocated > resident + resident / 10)
        ep_buffer_printf(out, "That is the resident part of %s%s allocated.", is_growth ? "+" : "",
                         gcd_bytes_text(allocated).text);
    if (wording->members)
        put_members(out, wording->members, part, earlier);
    put_count(out, part, earlier);
    put_note(out, wording->note, part);
    const gcd_part *governor = wording->governor ? gcd_parts_find(s->last->parts, wording->governor) : NULL;
    if (governor) {
        put_count(out, governor, NULL);
        put_note(out, "Set in the environment: ", governor);
    }
}

/* Says so if the causes are the smaller part of the RSS's rise. */
static void put_rest_of_rise(ep_buffer *out, const search *s)
{
    uint64_t rise = gain(s, GCD_PART_RSS), rest = rise;
    for (size_t i = 0; i < s->found_count; i++)
        rest = ep_minus(rest, s->found[i].bytes);
    if (rest > rise / 2 && rest >= LEAST_REST_BYTES)
        ep_buffer_printf(out, " RSS rose by %s, and the rest of that %s.", gcd_bytes_text(rise).text,
                         gcd_parts_find(s->last->parts, GCD_PART_OTHER)
                             ? "is too small or uneven in each part to tell from warming up"
                             : "may be warming up: these dumps do not split it");
}

/* An array that is replaced by a larger one, again and again, leaves large garbage of its own type. */
static bool may_be_left_by_a_suspect(const search *s, const gcd_part *part)
{
    for (size_t i = 0; s->leaks && i < s->leaks->suspect_count; i++) {
        const gcd_suspect *one = &s->leaks->suspects[i];
        bool swells = one->count == one->counts[0] && one->growth > 0;
        if (swells && one->sizes[one->dump_count - 1] >= LARGE_OBJECT_BYTES * one->count &&
            (strcmp(part->name, GCD_PART_DEAD_LARGE) != 0 || !gcd_part_member_count(part) ||
             gcd_part_find_member(part, one->type->name)))
            return true;
    }
    return false;
}

static bool has_suspects(const search *s, const gcd_part_wording *wording)
{
    return strcmp(wording->name, GCD_PART_LIVE) == 0 && s->leaks && s->leaks->suspect_count;
}

static const char *advice_for(const search *s, const gcd_part_wording *wording)
{
    if (wording->flags & GCD_PART_IS_GC_SLACK && !gcd_is_of_dotnet(&s->last->facts))
        return "Nothing leaks there. Look at the collector's settings for the size of its heap.";
    const gcd_part *part = gcd_parts_find(s->last->parts, wording->name);
    bool is_dead = strcmp(wording->name, GCD_PART_DEAD_LARGE) == 0;
    if ((is_dead || strcmp(wording->name, GCD_PART_OTHER_HOLES) == 0) && may_be_left_by_a_suspect(s, part))
        return "A suspect is a large object that is copied as it grows, which can leave such garbage. Mend "
               "that "
               "first.";
    if (is_dead && !gcd_part_member_count(part))
        return "To learn their types, " GCD_READ_MEMORY ".";
    return has_suspects(s, wording) ? "The suspects say who holds them." : wording->advice;
}

/* Until malloc is walked, no part holds what objects own: its large blocks lie among the other mappings. */
static bool may_be_of_a_suspect(const search *s, const gcd_part_wording *wording)
{
    bool has_owners = false;
    for (size_t i = 0; s->leaks && i < s->leaks->suspect_count; i++)
        has_owners |= s->leaks->suspects[i].may_own_native;
    return has_owners && strcmp(wording->name, GCD_PART_OTHER) == 0 && !is_split(s, GCD_PART_MALLOC);
}

static bool word(const search *s, size_t rank, bool is_growth, gcd_cause *cause)
{
    const candidate *one = &s->found[rank];
    const gcd_part_wording *wording = one->wording;
    const char *what = one->driver ? "what the runtime keeps for emitted and loaded code" : wording->what;
    ep_buffer finding = {0}, evidence = {0};
    if (is_growth)
        ep_buffer_printf(&finding, "%s in %s (+%s).", rank ? "It also grows" : "The growth is", what,
                         gcd_bytes_text(one->bytes).text);
    else
        ep_buffer_printf(&finding, "%s is in %s.", gcd_bytes_text(one->bytes).text, what);
    if (is_growth && rank == 0)
        put_rest_of_rise(&finding, s);
    if (one->spare_bytes > one->bytes / 10)
        ep_buffer_printf(&evidence, "Of that, %s is space that the GC has emptied and keeps for more.",
                         gcd_bytes_text(one->spare_bytes).text);
    if (one->driver)
        put_code_evidence(&evidence, s, one->driver);
    else
        put_evidence(&evidence, s, wording, is_growth);
    bool is_of_other_gc = wording->flags & GCD_PART_IS_GC_SLACK && !gcd_is_of_dotnet(&s->last->facts);
    gcd_risk risk = is_of_other_gc ? GCD_RISK_UNKNOWN : wording->risk;
    *cause = (gcd_cause){.name = wording->cause ? wording->cause : wording->name,
                         .part = wording->name,
                         .bytes = one->bytes,
                         .can_kill = risk != GCD_RISK_RECLAIMED && risk != GCD_RISK_COLLECTED,
                         .finding = ep_buffer_take_string(&finding),
                         .evidence = ep_buffer_take_string(&evidence),
                         .risk = gcd_risk_sentence(risk),
                         .advice = advice_for(s, wording)};
    if (is_growth && may_be_of_a_suspect(s, wording)) {
        cause->name = s->trend->rows[GCD_FIGURE_OUTSIDE_GC].name;
        cause->advice =
            "The suspects that have a finalizer or a handle may own it, as large blocks of malloc's. "
            "To be sure, " GCD_READ_MEMORY ".";
    }
    if (strcmp(wording->name, GCD_PART_NATIVE_UNREFERENCED) == 0)
        memcpy(cause->sample, gcd_parts_find(s->last->parts, wording->name)->note, sizeof cause->sample);

    return cause->finding && cause->evidence;
}

/* What is small beside the first is left out, unless it is a leak or the first is harmless. */
static bool word_all(const search *s, bool is_growth, gcd_cause *causes, size_t *count)
{
    for (size_t i = 0; i < s->found_count; i++) {
        const candidate *one = &s->found[i];
        bool matters =
            one->bytes >= s->found[0].bytes / 10 || one->wording->flags & GCD_PART_IS_GATED ||
            (!causes[0].can_kill && (one->bytes >= one->wording->least || has_suspects(s, one->wording)));
        if (matters && !word(s, i, is_growth, &causes[(*count)++]))
            return false;
    }
    return true;
}

static void explain_no_cause(ep_buffer *out, const search *s)
{
    const uint64_t *live = s->trend->rows[GCD_FIGURE_LIVE_HEAP].values;
    uint64_t first = live[0], last = live[s->series->count - 1];
    ep_buffer_printf(out, "No part of the memory%s shows large and steady growth; live objects ",
                     gcd_parts_find(s->last->parts, GCD_PART_RSS) ? "" : " that the dumps measured");
    if (last == first)
        ep_buffer_string(out, "did not change");
    else
        ep_buffer_printf(out, "%s by %s", last > first ? "rose" : "fell",
                         gcd_bytes_text(MAX(first, last) - MIN(first, last)).text);
    const gcd_part_wording *most = NULL;
    for (const gcd_part_wording *one = gcd_part_wordings; one->name; one++)
        if (is_narrowest(s, one) && !is_of_others(s, one, 0) &&
            (!most || gain(s, one->name) > gain(s, most->name)))
            most = one;
    uint64_t grown = gain(s, GCD_PART_RSS);
    if (grown >= LEAST_UNSTEADY_GROWTH && most)
        ep_buffer_printf(
            out,
            ". RSS grew by %s all the same, in steps that more dumps would tell from a leak; the "
            "largest gain, %s, is in %s",
            gcd_bytes_text(grown).text, gcd_bytes_text(gain(s, most->name)).text, most->what);
    ep_buffer_string(out, ".");
}

static char *summary_sentence(const search *s)
{
    const gcd_process_trend *trend = s->trend;
    ep_buffer out = {0};
    for (size_t i = 0; i < trend->cause_count; i++)
        ep_buffer_printf(&out, "%s%s", i ? " " : "", trend->causes[i].finding);
    if (s->series->count > 1 && !trend->cause_count)
        explain_no_cause(&out, s);
    for (size_t i = 0; s->series->count == 1 && i < trend->large_count; i++)
        ep_buffer_printf(&out, "%s%s", i ? " " : "", trend->large[i].finding);
    return ep_buffer_take_string(&out);
}

static char *unmeasured_sentence(const search *s)
{
    const gcd_parts *parts = s->last->parts;
    const gcd_part *used = gcd_parts_find(parts, GCD_PART_MALLOC_USED), *why = used;
    const char *lacks[4];
    size_t count = 0;
    if (!gcd_parts_find(parts, GCD_PART_CONTAINER))
        lacks[count++] = "the container";
    if (!gcd_parts_find(parts, GCD_PART_RSS))
        lacks[count++] =
            gcd_parts_find(parts, GCD_PART_CORE) ? "which pages of the core were resident" : "the RSS";
    else if (!gcd_parts_find(parts, GCD_PART_OTHER))
        lacks[count++] = "the split of the RSS";
    if (!is_split(s, GCD_PART_MALLOC))
        lacks[count++] = "what malloc has in use and what it has free";
    else if (!is_split(s, GCD_PART_MALLOC_USED))
        lacks[count++] = "who owns malloc's blocks";
    else if (!gcd_parts_find(parts, GCD_PART_NATIVE_UNREFERENCED))
        lacks[count++] = "whether blocks have leaked";
    for (const gcd_part *part = parts->rows; !used && part < parts->rows + parts->count; part++)
        if (*part->note && (strstr(part->name, GCD_PART_OTHER) || strcmp(part->name, GCD_PART_UNSPLIT) == 0))
            why = part;
    ep_buffer out = {0};
    for (size_t i = 0; i < count; i++)
        ep_buffer_printf(&out, "%s%s", i ? "; " : "Not measured: ", lacks[i]);
    if (count && why && *why->note)
        ep_buffer_printf(&out, " (%s)", why->note);
    ep_buffer_string(&out, count ? "." : "");
    /* A trend shows these two as the GC counts them, so here is what they pass their parent by. */
    const gcd_facts *facts = &s->last->facts;
    uint64_t resident = gcd_parts_bytes(parts, GCD_PART_GC);
    uint64_t absent = ep_minus(facts->totals.bytes + facts->gc.free_bytes, resident);
    if (resident && absent >= LEAST_ABSENT_BYTES)
        ep_buffer_printf(
            &out, "%sOf the GC's live and free bytes, %s are not resident: never touched, or swapped out.",
            count ? " " : "", gcd_bytes_text(absent).text);
    return ep_buffer_take_string(&out);
}

bool gcd_find_causes(const gcd_series *series, const gcd_leaks *leaks, gcd_process_trend *trend,
                     ep_error *error)
{
    search s = {series, leaks, trend, &series->dumps[series->count - 1],
                .sums = calloc(series->count, sizeof *s.sums)};
    if (s.sums && series->count > 1)
        find_growing(&s);
    bool ok = s.sums && word_all(&s, true, trend->causes, &trend->cause_count);
    if (ok && !trend->cause_count) {
        find_large(&s);
        ok = word_all(&s, false, trend->large, &trend->large_count);
    }
    free(s.sums);

    ok = ok && (trend->sentence = summary_sentence(&s)) && (trend->unmeasured = unmeasured_sentence(&s));
    return ok || ep_fail_memory(error, "the cause");
}
