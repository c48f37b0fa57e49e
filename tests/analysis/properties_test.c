/* What must hold of the leak finder for any heap and any curve. Each seed makes a program of a few
 * structures, whose sizes in each dump are known. */
#include <stdlib.h>

#include "gcdump/analysis/leaks/leaks.h"
#include "tests/analysis/heaps.h"

#define SEEDS 150
#define STRUCTURES 5
#define MOST_DUMPS 6
#define ITEM_SIZE 40
#define LARGE (4 << 20)

typedef enum shape {
    LIST,
    BUCKETS,
    LINKED_LIST,
    EVENT,
    BUFFER,
    SHAPE_COUNT,
} shape;

typedef struct structure {
    shape shape;
    bool is_static;
    uint64_t payload;
    size_t type; /* Two structures may have items of one type. */
    size_t items[MOST_DUMPS];
} structure;

typedef struct program {
    unsigned seed;
    size_t dump_count;
    structure structures[STRUCTURES];
} program;

/* What must make no difference. */
typedef struct disguise {
    bool renames, reroutes, lacks_fields;
} disguise;

static void draw_curve(uint64_t *random, size_t *items)
{
    uint64_t kind = random_below(random, 5), step = 1 + random_below(random, MOST_DUMPS - 1);
    size_t start = 2 + random_below(random, 100), rate = 20 + random_below(random, 40);
    for (size_t dump = 0; dump < MOST_DUMPS; dump++) {
        const size_t curves[] = {start, start + rate * dump, start + (dump < step ? 0 : 3 * rate),
                                 start + rate * (dump < step ? dump : step), 2 + random_below(random, 300)};
        items[dump] = curves[kind];
    }
}

static program program_of(unsigned seed)
{
    uint64_t random = seed;
    program p = {.seed = seed, .dump_count = 2 + random_below(&random, MOST_DUMPS - 2)};
    for (size_t i = 0; i < STRUCTURES; i++) {
        structure *s = &p.structures[i];
        *s = (structure){.shape = (shape)random_below(&random, SHAPE_COUNT),
                         .is_static = random_below(&random, 2),
                         .payload = (uint64_t[]){200, 5000, 300000}[random_below(&random, 3)],
                         .type = i};
        draw_curve(&random, s->items);
    }
    return p;
}

static const char *name_of(const char *plain, size_t index, disguise how)
{
    static const char *const misleading[] = {"Task", "CacheEntry", "BufferPool", "TimerQueueTimer", "Thread"};
    return how.renames ? text_of("App.%s.%s", plain, misleading[index]) : text_of("App.%s%zu", plain, index);
}

static gcd_node add_held(sketch *heap, gcd_node holder, const char *field, const char *type, uint64_t size,
                         disguise how)
{
    return sketch_object(heap, holder, field && !how.lacks_fields ? text_of("%s:%s", field, type) : type,
                         size);
}

static void add_structure(sketch *heap, gcd_node holder, const structure *s, size_t count, disguise how)
{
    const char *item = name_of("Item", s->type, how), *field = s->is_static ? NULL : "kept";
    const char *const tops[] = {
        "System.Collections.Generic.List<%s>", "System.Collections.Concurrent.ConcurrentDictionary<%s>",
        "System.Collections.Generic.LinkedList<%s>", "System.Action<%s>", "System.IO.MemoryStream<%s>"};
    gcd_node top =
        add_held(heap, holder, field,
                 text_of("%.*s%s>", (int)strcspn(tops[s->shape], "%"), tops[s->shape], item), 64, how);
    if (s->shape == BUFFER) {
        sketch_object(heap, top, "System.Byte[]", 24 + count * s->payload);
        return;
    }
    gcd_node array =
                 s->shape == LINKED_LIST ? top : sketch_object(heap, top, "System.Object[]", 24 + 8 * count),
             link = array;
    for (size_t i = 0; i < count; i++) {
        if (s->shape == BUCKETS)
            link = sketch_object(heap, i % 3 ? link : array,
                                 text_of("System.Collections.Concurrent.Node<%s>", item), 48);
        else if (s->shape == LINKED_LIST)
            link =
                sketch_object(heap, link, text_of("System.Collections.Generic.LinkedListNode<%s>", item), 48);
        else if (s->shape == EVENT)
            link = sketch_object(heap, array, text_of("System.Action<%s>", item), 48);
        add_held(heap, sketch_object(heap, link, item, ITEM_SIZE), "body", "System.Byte[]", s->payload, how);
    }
}

static int64_t gain_of(const structure *s, size_t from, size_t to)
{
    const uint64_t overheads[] = {ITEM_SIZE + 8, ITEM_SIZE + 56, ITEM_SIZE + 48, ITEM_SIZE + 56, 0};
    return ((int64_t)s->items[to] - (int64_t)s->items[from]) * (int64_t)(s->payload + overheads[s->shape]);
}

/* Every dump has the same few hops, so that no route changes the heap's size. */
static gcd_node add_route(sketch *heap, size_t dump, disguise how)
{
    gcd_node hops[3];
    for (size_t i = 0; i < EP_COUNT_OF(hops); i++)
        hops[i] = sketch_object(heap, i ? sketch_static(heap, text_of("Host.Way%zu", i)) : heap->locals,
                                text_of("Microsoft.Hop%zu", i), 24);
    return hops[how.reroutes ? dump % EP_COUNT_OF(hops) : 1];
}

static void release_summary(void *summary)
{
    gcd_summary_free(summary);
}

static void release_leaks(void *leaks)
{
    gcd_leaks_free(leaks);
}

static void summarise(sketch *heap, gcd_summary *summary)
{
    ep_error error;
    gcd_heap borrowed = {.graph = *sketch_graph(heap)};
    require_ok(gcd_summarise(&borrowed, GCD_SUMMARY_FULL, summary, &error), error);
    gcd_heap_drop_indexes(&borrowed);
    at_test_end(release_summary, summary);
}

static gcd_summary *summaries_of(const program *p, size_t count, disguise how)
{
    gcd_summary *summaries = test_memory(count * sizeof *summaries);
    for (size_t dump = 0; dump < count; dump++) {
        sketch *heap = sketch_new();
        gcd_node route = add_route(heap, dump, how);
        for (size_t i = 0; i < STRUCTURES; i++) {
            const structure *s = &p->structures[i];
            gcd_node holder = s->is_static ? sketch_static(heap, text_of("%s.Kept", name_of("Owner", i, how)))
                                           : sketch_object(heap, route, name_of("Owner", i, how), 24);
            add_structure(heap, holder, s, s->items[dump], how);
        }
        summarise(heap, &summaries[dump]);
    }
    return summaries;
}

static const gcd_leaks *search(const gcd_summary *summaries, size_t count)
{
    ep_error error;
    gcd_leaks *leaks = test_memory(sizeof *leaks);
    require_ok(gcd_leaks_find(summaries, count, NULL, leaks, &error), error);
    return at_test_end(release_leaks, leaks);
}

static const gcd_leaks *verdict_on(const program *p, disguise how)
{
    return search(summaries_of(p, p->dump_count, how), p->dump_count);
}

static int64_t growth_of(const gcd_suspect *findings, size_t count)
{
    int64_t growth = 0;
    for (size_t i = 0; i < count; i++)
        growth += (int64_t)(findings[i].sizes[findings[i].dump_count - 1] - findings[i].sizes[0]);
    return growth;
}

static size_t count_with_growth(const gcd_suspect *findings, size_t count, int64_t growth)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += findings[i].growth == growth;
    return found;
}

static void check(const program *p, bool holds, const char *claim)
{
    if (!holds)
        test_fail("seed %u: it is not so that %s", p->seed, claim);
}

TEST(the_figures_add_up_and_large_growth_is_a_suspect_whatever_its_curve)
{
    size_t large_count = 0;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        program p = program_of(seed);
        const gcd_leaks *leaks = verdict_on(&p, (disguise){0});
        int64_t total = 0, lost = 0;
        for (const structure *s = p.structures; s < p.structures + STRUCTURES; s++) {
            int64_t gain = gain_of(s, 0, p.dump_count - 1);
            total += gain;
            lost += gain < 0 ? gain : 0;
            large_count += gain >= LARGE;
            check(&p, gain < LARGE || count_with_growth(leaks->suspects, leaks->suspect_count, gain) > 0,
                  "a large gain is a suspect, to the byte");
        }
        check(&p, leaks->heap_growth == total, "the heap's growth is that of its structures");
        check(&p,
              growth_of(leaks->suspects, leaks->suspect_count) +
                      growth_of(leaks->bounded, leaks->bounded_count) +
                      growth_of(leaks->minor, leaks->minor_count) + leaks->unexplained ==
                  total,
              "the lists and the rest add up");
        check(&p, leaks->unexplained >= lost && leaks->unexplained <= lost + STRUCTURES * INT64_C(4096),
              "only losses and tiny gains are unexplained");
        for (size_t i = 0; i < leaks->suspect_count; i++)
            check(&p, (int64_t)leaks->suspects[i].retained >= leaks->suspects[i].growth,
                  "a suspect retains what it gained");
        for (size_t i = 0; i < leaks->minor_count; i++)
            check(&p, leaks->minor[i].growth < LARGE, "minor growth is small");
    }
    assert_true(large_count > SEEDS / 2);
}

static void check_same_verdict(const program *p, disguise how)
{
    const gcd_leaks *plain = verdict_on(p, (disguise){0}), *other = verdict_on(p, how);
    check(p,
          plain->suspect_count == other->suspect_count && plain->minor_count == other->minor_count &&
              plain->gated_growth == other->gated_growth && plain->unexplained == other->unexplained,
          "the totals stay the same");
    for (size_t i = 0; i < plain->suspect_count; i++) {
        const gcd_suspect *a = &plain->suspects[i], *b = &other->suspects[i];
        check(p,
              a->growth == b->growth && a->count == b->count && a->retained == b->retained &&
                  a->confidence == b->confidence,
              "a suspect's figures stay the same");
        check(p, !a->pattern == !b->pattern && (!a->pattern || a->pattern->advice == b->pattern->advice),
              "a suspect's advice stays the same");
        check(p, !how.reroutes || (a->identity == b->identity && strcmp(a->held_by, b->held_by) == 0),
              "a suspect's holder stays the same");
    }
}

TEST(names_routes_and_missing_fields_change_no_verdict)
{
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        program p = program_of(seed);
        check_same_verdict(
            &p,
            (disguise){.renames = seed % 3 == 0, .reroutes = seed % 3 == 1, .lacks_fields = seed % 3 == 2});
    }
}

TEST(a_rise_between_any_two_dumps_fails_the_gate_whatever_is_added)
{
    for (unsigned seed = 1; seed <= SEEDS / 3; seed++) {
        program p = program_of(seed);
        const gcd_summary *summaries = summaries_of(&p, MOST_DUMPS, (disguise){.reroutes = seed % 2});
        for (size_t first = 0; first < 2; first++) {
            for (size_t last = first + 1; last < MOST_DUMPS; last++) {
                int64_t gated = search(summaries + first, last - first + 1)->gated_growth;
                for (const structure *s = p.structures; s < p.structures + STRUCTURES; s++)
                    for (size_t from = first; from < last; from++)
                        for (size_t to = from + 1; to <= last; to++)
                            check(&p, gated >= gain_of(s, from, to), "the gate sees every rise");
            }
        }
    }
}

TEST(a_structure_that_empties_hides_no_leak_of_the_same_type)
{
    for (unsigned seed = 1; seed <= SEEDS / 3; seed++) {
        program p = program_of(seed);
        structure *leak = &p.structures[0], *busy = &p.structures[1];
        *leak = (structure){.shape = (shape)(seed % BUFFER),
                            .is_static = true,
                            .payload = 300000,
                            .items = {10, 40, 70, 100, 130}};
        *busy = *leak;
        memcpy(busy->items, (size_t[MOST_DUMPS]){150, seed % 6, seed % 6, seed % 6, seed % 6},
               sizeof busy->items);
        const gcd_leaks *leaks = verdict_on(&p, (disguise){0});
        check(&p,
              count_with_growth(leaks->suspects, leaks->suspect_count, gain_of(leak, 0, p.dump_count - 1)) >
                  0,
              "the leak is a suspect");
    }
}

/* Evenly spaced dumps of a library's buffer that is doubled when full, and stays under the limit for large.
 */
TEST(a_buffer_that_doubles_stays_a_suspect_between_its_doublings)
{
    size_t flat_count = 0;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        uint64_t random = seed, start = 10000 + random_below(&random, 120000),
                 rate = 60000 + random_below(&random, 120000), size = 1024;
        gcd_summary *summaries = test_memory(MOST_DUMPS * sizeof *summaries);
        bool was_suspect = false;
        for (size_t dump = 0; dump < MOST_DUMPS; dump++) {
            uint64_t before = size;
            while (size < start + rate * dump)
                size *= 2;
            sketch *heap = sketch_new();
            gcd_node owner =
                sketch_object(heap, sketch_static(heap, "Microsoft.Log.Last"), "Microsoft.Log", 24);
            sketch_object(heap, owner, "System.SByte[]", size);
            summarise(heap, &summaries[dump]);
            bool is_suspect = dump > 1 && search(summaries, dump + 1)->suspect_count == 1;
            check(&(program){.seed = seed}, is_suspect || !was_suspect, "a further dump keeps the suspect");
            flat_count += was_suspect && size == before;
            was_suspect = is_suspect;
        }
    }
    assert_true(flat_count > SEEDS / 2);
}

#define LINKS_PER_DUMP 500
#define LINK_BYTES 2048

/* Stale words lead into the list at `cuts` random places, which are then nearer to a root than its head. */
static void add_cut_list(sketch *heap, size_t count, size_t cuts, uint64_t *random)
{
    gcd_node link = sketch_object(heap, heap->locals, "App.Worker", 24);
    link = sketch_object(heap, link, "System.Threading.ExecutionContext", 24);
    for (size_t i = 0; i < count; i++) {
        link = sketch_object(heap, link, "Microsoft.Scope", 32);
        sketch_object(heap, link, "System.Byte[]", LINK_BYTES - 32);
        if (i > 0 && i % 50 == 0 && cuts > 0 && random_below(random, (count - i) / 50) < cuts)
            sketch_link(heap, sketch_object(heap, heap->locals, text_of("Microsoft.Lease%zu", cuts--), 24),
                        link);
    }
}

TEST(stale_words_that_cut_a_list_in_a_further_dump_leave_it_one_suspect)
{
    for (unsigned seed = 1; seed <= SEEDS / 3; seed++) {
        uint64_t random = seed;
        gcd_summary *summaries = test_memory(4 * sizeof *summaries);
        for (size_t dump = 0; dump < 4; dump++) {
            sketch *heap = sketch_new();
            add_cut_list(heap, LINKS_PER_DUMP * (dump + 1), dump == 3 ? 1 + seed % 4 : 0, &random);
            summarise(heap, &summaries[dump]);
        }
        for (size_t count = 3; count <= 4; count++) {
            const program *p = &(program){.seed = seed};
            const gcd_leaks *leaks = search(summaries, count);
            const gcd_suspect *list = leaks->suspects;
            check(p, leaks->suspect_count == 1 && leaks->bounded_count == 0, "the list is one suspect");
            check(p, strstr(list->held_by, "App.Worker") && !list->other_path_count,
                  "its owner alone holds it");
            check(p,
                  list->count == LINKS_PER_DUMP * count && list->retained / LINK_BYTES == list->count &&
                      (size_t)list->growth / LINK_BYTES == LINKS_PER_DUMP * (count - 1),
                  "each link counts once");
        }
    }
}

TEST_MAIN(CASE(a_buffer_that_doubles_stays_a_suspect_between_its_doublings),
          CASE(stale_words_that_cut_a_list_in_a_further_dump_leave_it_one_suspect),
          CASE(the_figures_add_up_and_large_growth_is_a_suspect_whatever_its_curve),
          CASE(names_routes_and_missing_fields_change_no_verdict),
          CASE(a_rise_between_any_two_dumps_fails_the_gate_whatever_is_added),
          CASE(a_structure_that_empties_hides_no_leak_of_the_same_type))
