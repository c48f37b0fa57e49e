/* Totals of all allocations, which are what earlier releases wrote, and what Mono gives. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "gcdump/analysis/sites/program.h"
#include "gcdump/sources/trace/methods.h"
#include "tests/mono/mono_host.h"
#include "tests/sites/evidence.h"

enum {
    CONCAT,
    PLACE,
    MAIN,
    LOG,
};

static ep_buffer *packed_shop(void)
{
    gcd_frame frames[] = {[CONCAT] = {"System.String.Concat", "System.Private.CoreLib.dll"},
                          [PLACE] = {"Shop.Orders.Place", "Shop.dll"},
                          [MAIN] = {"Shop.Program.Main", "Shop.dll"},
                          [LOG] = {"Serilog.Logger.Write", "Serilog.dll"}};
    gcd_allocation_stack stacks[] = {
        {.samples = 6, .bytes = 600, .frames = {CONCAT, LOG}, .frame_count = 2},
        {.samples = 1, .bytes = 100, .frames = {PLACE}, .frame_count = 1},
        {.samples = 2, .bytes = 200, .frames = {CONCAT, PLACE, LOG, MAIN}, .frame_count = 4},
        {.samples = 1, .bytes = 50, .frames = {PLACE}, .frame_count = 1},
    };
    gcd_allocated_type types[] = {
        {.name = "System.String", .samples = 10, .bytes = 1000, .first_stack = 0, .stack_count = 3},
        {.name = "Shop.Orders+Order", .samples = 1, .bytes = 50, .first_stack = 3, .stack_count = 1},
    };
    const gcd_allocations allocations = {.duration_ns = 5,
                                         .frames = frames,
                                         .frame_count = EP_COUNT_OF(frames),
                                         .types = types,
                                         .type_count = EP_COUNT_OF(types),
                                         .stacks = stacks,
                                         .stack_count = EP_COUNT_OF(stacks)};
    ep_buffer *bytes = test_buffer();
    gcd_allocations_pack(&allocations, bytes);
    return bytes;
}

static const gcd_sites *sites_of_shop(const char *type_name)
{
    gcd_graph graph = {0};
    const ep_buffer *packed = packed_shop();
    ep_buffer_put(gcd_add_attachment(&graph.columns, GCD_ALLOCATIONS_ATTACHMENT), packed->bytes,
                  packed->size);
    gcd_site_evidence *evidence = evidence_of(&graph, NULL);
    const gcd_application shop = {.runtime = gcd_runtime_of(&graph), .texts = WORDS("Shop"), .text_count = 1};
    gcd_columns_free(&graph.columns);
    const gcd_type type = {.name = (char *)type_name, .module = (char *)""}, *types[] = {&type};
    return sites_for(evidence, &(gcd_site_request){.types = types, .type_count = 1, .application = &shop});
}

TEST(totals_give_a_candidate_in_the_application_with_its_frames_in_order)
{
    const gcd_sites *found = sites_of_shop("System.String");
    assert_int_equal(found->site_count, 1);
    const gcd_code_site *site = &found->sites[0];
    assert_string_equal(site->method, "Shop.Orders.Place");
    assert_string_equal(site->evidence, "allocations");
    assert_false(site->is_finding);
    assert_int_equal(site->samples, 3);
    assert_int_equal((int)(site->share * 100 + 0.5), 30);
    assert_contains(found->remarks[0].text, "3 of 10 samples of all such allocations, leaked or not");
    assert_int_equal(site->frame_count, 4);
    assert_string_equal(site->frames[0], "System.String.Concat");
    assert_string_equal(site->frames[3], "Shop.Program.Main");
    assert_int_equal(sites_of_shop("Shop.NeverSampled")->site_count, 0);
}

static atomic_bool has_sampled;

static void *keep_allocating(void *worker)
{
    for (; !has_sampled; usleep(500))
        child_say(worker, "allocate");
    return NULL;
}

static outcome sample_mono(const char *profile)
{
    child *worker = start_mono(profile, mono_program("Worker"));
    pthread_t thread;
    has_sampled = false;
    assert_int_equal(pthread_create(&thread, NULL, keep_allocating, worker), 0);
    outcome result =
        run_gcdump("collect", "-p", worker->pid_text, "--allocations", "500ms", "-o", scratch("1.gcdump"));
    has_sampled = true;
    pthread_join(thread, NULL);
    return expect_success(result);
}

TEST(mono_gives_totals_through_the_profiler_provider)
{
    sample_mono("gcdump:profiler");
    const gcd_type type = {.name = (char *)"Work.Token", .module = (char *)""}, *types[] = {&type};
    const gcd_application worker = {
        .runtime = gcd_runtime_of(&(gcd_graph){0}), .texts = WORDS("Worker"), .text_count = 1};
    const gcd_sites *found =
        sites_for(evidence_in(scratch("1.gcdump")),
                  &(gcd_site_request){.types = types, .type_count = 1, .application = &worker});
    assert_int_equal(found->site_count, 1);
    assert_string_equal(found->sites[0].method, "Work.Program.Allocate");
}

TEST(mono_without_the_provider_says_how_to_turn_it_on)
{
    assert_contains(sample_mono("gcdump").err, "MONO_DIAGNOSTICS");
}

TEST(a_dumps_names_match_the_runtimes_spelling)
{
    assert_true(gcd_is_same_type("A.List`1[System.String[]]", "A.List<System.String[]>"));
    assert_true(gcd_is_same_type("A.Map`2+Entry[A.B+C,System.Int32][]", "Entry<C,System.Int32>[]"));
    assert_true(gcd_is_same_type("A.Map`2+Entry[A.B+C,System.Int32][]", "A.Map+Entry<A.B+C,System.Int32>[]"));
    assert_true(gcd_is_same_type("A.Box`1[A.Shop+<Place>d__3]", "A.Box<<Place>d__3>"));
    assert_true(gcd_is_same_type("Scratch", "Shop.Formatter+Scratch"));
    assert_false(gcd_is_same_type("Shop.Order", "Order"));
    assert_false(gcd_is_same_type("Shop.Cart+BackOrder", "Order"));
    assert_false(gcd_is_same_type("Shop.Order[]", "Shop.Order"));
    assert_false(gcd_is_same_type("Shop.Order", "Shop.Order[]"));
    assert_false(gcd_is_same_type("A.List`1[System.Int32]", "A.List<System.Int64>"));
}

TEST(generated_code_takes_the_name_of_its_method)
{
    static const char *const names[][2] = {
        {"Shop.Cart.Add(int32,class System.String[])", "Shop.Cart.Add"},
        {"Shop.Cart..ctor()", "Shop.Cart..ctor"},
        {"Shop.Cart+<Add>d__2.MoveNext()", "Shop.Cart.Add"},
        {"Shop.Cart+<>c__DisplayClass2_0.<Add>b__0()", "Shop.Cart.Add"},
        {"Shop.Cart+<>c+<<Add>b__2_0>d.MoveNext()", "Shop.Cart.Add"},
        {"Shop.Cart.<Add>g__Check|2_0()", "Shop.Cart.Add.Check"},
        {"A.Builder`1+Box`1[System.__Canon,Shop.Cart+<Add>d__2].MoveNext()", "A.Builder+Box.MoveNext"},
        {"Shop.Cart+<>c..cctor()", "Shop.Cart+<>c..cctor"},
        {"Shop.Cart<Shop.Line>+<>c__DisplayClass1_0<System.Int32>.<Add>b__0", "Shop.Cart.Add"},
        {"Program+<<Main>$>d__0.MoveNext()", "Program.Main"},
        {"Program.<<Main>$>g__Serve|0_0()", "Program.Main.Serve"},
        {"", ""},
    };
    for (size_t i = 0; i < EP_COUNT_OF(names); i++) {
        ep_buffer *out = test_buffer();
        gcd_put_source_method(out, names[i][0]);
        ep_buffer_u8(out, 0);
        assert_string_equal((const char *)out->bytes, names[i][1]);
    }
}

TEST(an_attachment_cut_at_any_byte_is_refused)
{
    const ep_buffer *whole = packed_shop();
    for (size_t size = 0; size < whole->size; size++) {
        gcd_allocations allocations;
        ep_error error;
        void *cut = memcpy(test_memory(size + 1), whole->bytes, size);
        assert_false(gcd_allocations_unpack(cut, size, &allocations, &error));
        assert_int_equal(error.status, EP_E_MALFORMED);
    }
}

TEST(a_frame_outside_the_table_is_refused)
{
    ep_buffer *bytes = packed_shop();
    bytes->bytes[bytes->size - 1] = LOG + 1;
    gcd_allocations allocations;
    ep_error error;
    assert_false(gcd_allocations_unpack(bytes->bytes, bytes->size, &allocations, &error));
    assert_contains(error.message, "bad frame index");
}

TEST_MAIN(CASE(totals_give_a_candidate_in_the_application_with_its_frames_in_order),
          CASE(mono_gives_totals_through_the_profiler_provider),
          CASE(mono_without_the_provider_says_how_to_turn_it_on),
          CASE(a_dumps_names_match_the_runtimes_spelling), CASE(generated_code_takes_the_name_of_its_method),
          CASE(an_attachment_cut_at_any_byte_is_refused), CASE(a_frame_outside_the_table_is_refused))
