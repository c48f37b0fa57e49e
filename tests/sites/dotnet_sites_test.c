/* Lines and versions from real runtimes. The answers are marked "// site: NAME" in the programs' sources. */
#include "eventpipe/base/text.h"
#include "gcdump/sources/assemblies/loaded.h"
#include "tests/files/builder.h"
#include "tests/memory/rooted.h"
#include "tests/sites/evidence.h"

#define SOURCES "tests/dotnet/Sited/*.cs tests/sites/programs/Vendor/*.cs"
#define VENDOR_VERSION "2.38.0-pre1"

static int line_of(const char *mark)
{
    outcome found = expect_success(run_shell("grep -hn '// site: %s$' " SOURCES, mark));
    return (int)strtol(found.out, NULL, 10);
}

/* A copy of the program, after a shell command in its folder. Without its deps.json, Vendor is a library. */
static const char *deploy(const char *change)
{
    const char *folder = scratch("app");
    expect_success(run_shell("cp -r \"$(dirname '%s')\" '%s' && cd '%s' && %s", dotnet_program("Sited"),
                             folder, folder, change));
    return scratch("app/Sited.dll");
}

/* Three dumps. Then the program's files move to "sysroot", so that the analysis has only the dumps. */
static void record(const char *program, const char *scenario, const char *method)
{
    child *target = start_dotnet("10", program, scenario);
    for (int dump = 1; dump <= 3; dump++) {
        expect_success(run_gcdump("collect", "-p", target->pid_text, "--method", method, "-o",
                                  scratch(text_of("%d.gcdump", dump))));
        child_say(target, "more");
        child_await(target, "ready");
    }
    expect_success(child_finish(target));
    expect_success(run_program("mv", scratch("app"), scratch("sysroot")));
}

#define DUMPS scratch("1.gcdump"), scratch("2.gcdump"), scratch("3.gcdump")

static json_t *suspect_of(const json_t *leaks, const char *type_part)
{
    size_t index;
    json_t *suspect;
    json_array_foreach(member(leaks, "suspects"), index,
                       suspect) if (strstr(text_member(suspect, "type"), type_part)) return suspect;
    test_fail("no suspect is of %s", type_part);
}

static json_t *check_place(const json_t *suspect, size_t index, const char *method, const char *mark)
{
    json_t *site = json_array_get(member(suspect, "sites"), index);
    require(site);
    assert_string_equal(text_member(site, "method"), method);
    if (mark)
        assert_int_equal(integer_member(site, "line"), line_of(mark));
    else
        assert_true(json_is_null(member(site, "line")) && json_is_null(member(site, "file")));
    return site;
}

static json_t *check_site(const json_t *suspect, size_t index, const char *method, const char *mark,
                          bool is_finding)
{
    json_t *site = check_place(suspect, index, method, mark);
    assert_int_equal(json_is_true(member(site, "finding")), is_finding);
    return site;
}

/* A suspect's paragraph, with single spaces between its words. */
static const char *paragraph(const char *text, const char *heading)
{
    const char *start = strstr(text, text_of(". %s\n", heading));
    require(start);
    const char *end = strstr(start, "\n\n");
    char *words = test_memory(strlen(start) + 1), *next = words;
    for (const char *at = start; *at && at != end; at++)
        if (!strchr(" \n", *at) || next[-1] != ' ')
            *next++ = (char)(*at == '\n' ? ' ' : *at);
    return words;
}

static void check_own_structures(void)
{
    json_t *leaks = gcdump_json("leaks", DUMPS, "--all");
    json_t *site = check_site(suspect_of(leaks, "Receipt"), 0, "Sited.Leaks.Print.Keep", "keep", true);
    assert_string_equal(text_member(site, "file"), "Sited/Leaks.cs");
    assert_string_equal(text_member(site, "evidence"), "code");
    check_site(suspect_of(leaks, "Session"), 0, "Sited.Sessions.Open", "open", true);
    check_site(suspect_of(leaks, "Widget"), 0, "Sited.Leaks.Show", "listen", true);
    check_site(suspect_of(leaks, "Order"), 0, "Sited.Leaks.Take", "take", false);
    check_site(suspect_of(leaks, "Order"), 1, "Sited.Leaks.Import", "import", false);
    check_site(suspect_of(leaks, "Draft"), 0, "Sited.Leaks.Serve", "draft", false);
    check_site(suspect_of(leaks, "Deliver"), 0, "Sited.Leaks.Deliver", "wait", false);
    check_site(suspect_of(leaks, "Sample"), 0, "Sited.Leaks.Gather", "gather", false);
    check_site(suspect_of(leaks, "Reading"), 0, "Sited.Leaks.Measure", "measure", false);
    check_site(suspect_of(leaks, "Note"), 0, "Sited.Leaks.Pin", "pin", true);
}

TEST(the_dumps_alone_say_who_adds_and_who_removes)
{
    record(deploy("true"), "own", "memory");
    check_own_structures();
    const char *text = expect_success(run_gcdump("leaks", DUMPS, "--all")).out;
    assert_contains(paragraph(text, "Sited.Receipt"),
                    text_of("Added at Sited/Leaks.cs:%d Leaks.Print.Keep", line_of("keep")));
    assert_contains(paragraph(text, "Sited.Receipt"), "Removed nowhere in the application");
    assert_contains(paragraph(text, "Sited.Session"),
                    text_of("Removed at Sited/Leaks.cs:%d", line_of("close")));
    /* The list is passed to the method that clears it. */
    assert_lacks(paragraph(text, "Sited.Draft"), "nowhere");
    assert_lacks(paragraph(text, "Sited.Order"), "Added at");
    assert_contains(paragraph(text, "Sited.Order"), "--allocations for about");
    assert_contains(paragraph(text, "Sited.Widget"),
                    text_of("Redraw (Sited/Leaks.cs:%d)", line_of("redraw")));
    assert_contains(paragraph(text, "Sited.Sample"),
                    text_of("stands at Sited/Leaks.cs:%d", line_of("blocked")));
    assert_contains(paragraph(text, "async method Sited.Leaks.Deliver"),
                    text_of("(Sited/Leaks.cs:%d)", line_of("wait")));

    size_t size;
    const char *dump = read_whole_file(scratch("3.gcdump"), &size);
    assert_null(memmem(dump, size, "secret", strlen("secret")));
    assert_null(memmem(dump, size, "s\0e\0c\0r\0e\0t", 2 * strlen("secret") - 1));
}

static bool is_cut(const gcd_heap *heap)
{
    gcd_module entry;
    require(gcd_entry_module(gcd_find_attachment(&heap->graph.columns, GCD_CODE_ATTACHMENT), &entry));
    return entry.flags & GCD_MODULE_CUT;
}

TEST(code_that_was_cut_short_gives_candidates_and_never_says_nowhere)
{
    child *target = start_dotnet("10", dotnet_program("Sited"), "own");
    gcd_heap *heap = NULL;
    for (int dump = 1; dump <= 3; dump++) {
        heap = collect_heap(target, "memory");
        assert_int_equal(rename(OUT, scratch(text_of("%d.gcdump", dump))), 0);
        child_say(target, "more");
        child_await(target, "ready");
    }
    assert_contains(expect_success(run_gcdump("leaks", DUMPS, "--all")).out, "nowhere in the application");
    for (uint64_t room = 4 << 20; !is_cut(heap); room -= room / 8)
        require(room > 8 && gcd_attach_code_of_process(target->pid, NULL, room, &heap->graph.columns));
    ep_error error;
    require_ok(gcd_write_graph(&heap->graph, &heap->facts, scratch("3.gcdump"), &error), error);
    const char *text = expect_success(run_gcdump("leaks", DUMPS, "--all")).out;
    assert_contains(text, "Maybe at");
    assert_lacks(text, "Added at");
    assert_lacks(text, "nowhere");
}

TEST(a_dump_by_events_has_the_same_sites)
{
    record(deploy("true"), "own", "events");
    check_own_structures();
    /* The events name a root's method, but not where it stands. */
    assert_contains(paragraph(expect_success(run_gcdump("leaks", DUMPS, "--all")).out, "Sited.Sample"),
                    " or later.");
}

TEST(a_core_has_them_on_the_machine_that_has_its_files_or_through_the_sysroot)
{
    child *target = start_dotnet("10", deploy("true"), "own");
    expect_success(run_shell(
        "\"$(dirname \"$(grep -m1 -o '/.*libcoreclr.so' /proc/%d/maps)\")/createdump\" -h -f '%s' %d",
        target->pid, scratch("core"), target->pid));
    expect_success(child_finish(target));
    check_site(suspect_of(gcdump_json("leaks", scratch("core"), "--all"), "Receipt"), 0,
               "Sited.Leaks.Print.Keep", "keep", true);
    expect_success(run_program("mv", scratch("app"), scratch("sysroot")));
    json_t *leaks = gcdump_json("leaks", scratch("core"), "--all", "--sysroot", scratch("sysroot"));
    check_site(suspect_of(leaks, "Receipt"), 0, "Sited.Leaks.Print.Keep", "keep", true);
}

TEST(a_pdb_of_another_build_gives_no_line_and_the_right_one_may_come_later)
{
    const char *other = text_of("\"$(dirname \"%s\")/Heaps.pdb\"", dotnet_program("Heaps"));
    record(deploy(text_of("mkdir ../pdbs && mv Sited.pdb ../pdbs && cp %s Sited.pdb", other)), "own",
           "memory");
    check_site(suspect_of(gcdump_json("leaks", DUMPS, "--all"), "Receipt"), 0, "Sited.Leaks.Print.Keep", NULL,
               true);
    const char *text = paragraph(expect_success(run_gcdump("leaks", DUMPS, "--all")).out, "Sited.Receipt");
    assert_contains(text, "Sited.pdb is not a portable PDB of this build");
    assert_contains(text, "--sysroot");
    json_t *leaks = gcdump_json("leaks", DUMPS, "--all", "--sysroot", scratch("sysroot"));
    check_site(suspect_of(leaks, "Receipt"), 0, "Sited.Leaks.Print.Keep", NULL, true);
    leaks = gcdump_json("leaks", DUMPS, "--all", "--sysroot", scratch("pdbs"));
    check_site(suspect_of(leaks, "Receipt"), 0, "Sited.Leaks.Print.Keep", "keep", true);
}

TEST(a_project_is_the_application_and_its_embedded_pdb_gives_lines)
{
    /* The file is listed once more, as a reference. */
    record(deploy("sed -i '0,/^    }$/s//, \"Again\\/1.0\": {\"runtime\": {\"Vendor.dll\": {}}}}/' "
                  "Sited.deps.json && "
                  "grep -q Again Sited.deps.json"),
           "desk", "memory");
    json_t *site =
        check_site(suspect_of(gcdump_json("leaks", DUMPS), "Visit"), 0, "Vendor.Desk.Note", "vendor", true);
    assert_string_equal(text_member(site, "file"), "Vendor/Tracker.cs");
}

TEST(a_library_has_its_package_version_and_the_sysroot_shows_which_call_reaches_its_structure)
{
    record(deploy("rm Sited.deps.json"), "desk", "memory");
    json_t *suspect = suspect_of(gcdump_json("leaks", DUMPS), "Visit");
    assert_string_equal(text_member(suspect, "library_version"), VENDOR_VERSION);
    check_site(suspect, 0, "Sited.Program.Serve", "greet", false);
    check_site(suspect, 1, "Sited.Program.Serve", "desk", false);
    suspect = suspect_of(gcdump_json("leaks", DUMPS, "--sysroot", scratch("sysroot")), "Visit");
    check_site(suspect, 0, "Sited.Program.Serve", "desk", false);
}

TEST(files_that_were_replaced_under_the_process_are_read_from_its_memory)
{
    child *target = start_dotnet("10", deploy("true"), "own");
    expect_success(run_shell("cd '%s' && rm Sited.dll && cp Vendor.dll Sited.dll", scratch("app")));
    expect_success(run_gcdump("collect", "-p", target->pid_text, "-o", scratch("1.gcdump")));
    json_t *leaks = gcdump_json("leaks", scratch("1.gcdump"), "--all");
    check_site(suspect_of(leaks, "Receipt"), 0, "Sited.Leaks.Print.Keep", "keep", true);
}

TEST(a_compressed_single_file_has_its_versions_and_lines)
{
    (void)dotnet_program("Named");
    child *target = child_start(WORDS("build/dotnet/Named-single/Named"));
    child_await(target, "ready");
    expect_success(run_gcdump("collect", "-p", target->pid_text, "-o", scratch("1.gcdump")));
    gcd_site_evidence *evidence = evidence_in(scratch("1.gcdump"));
    const char *version = gcd_library_version(evidence, "System.Collections");
    require(version);
    assert_true(ep_starts_with(version, "10.0."));
    ep_buffer *line = test_buffer();
    assert_true(gcd_put_method_line(line, evidence, "Planted.Program.Main", GCD_ANY_AWAIT));
    ep_buffer_u8(line, 0);
    assert_contains((const char *)line->bytes, "Named/Program.cs:");
}

/* The healthy caller has 30 tickets out at any time, which are in the suspect too. */
static int64_t check_survivors(const char *dump)
{
    json_t *suspect = suspect_of(gcdump_json("leaks", dump), "Ticket");
    json_t *site = check_site(suspect, 0, "Sited.Program.Forget", "forget", true);
    assert_string_equal(text_member(site, "evidence"), "survivors");
    json_t *healthy = find_row(member(suspect, "sites"), "method", "Sited.Program.Borrow");
    assert_between(healthy ? (uint64_t)integer_member(healthy, "samples") : 0, 0, 10);
    const char *frames = json_dumps(member(site, "frames"), 0),
               *caller = strstr(at_test_end(free, (void *)frames), "CallForEver");
    assert_true(caller && strstr(frames, "Program.Forget") < caller);
    return integer_member(site, "samples");
}

static void check_sampling(const char *version, const char *method, const char *setting)
{
    child *target = start_dotnet(version, setting, scratch("app/Sited.dll"), "callers");
    expect_success(run_gcdump("collect", "-p", target->pid_text, "--method", method, "--allocations",
                              "1500ms", "-o", scratch("1.gcdump")));
    expect_success(child_finish(target));
    check_survivors(scratch("1.gcdump"));
}

TEST(survivors_name_the_leaking_caller_beside_a_busier_one_on_each_runtime_and_by_each_method)
{
    deploy("rm Sited.deps.json");
    check_sampling("8", "events", "DOTNET_gcServer=0");
    check_sampling("9", "core", "DOTNET_GCName=libclrgc.so");
    check_sampling("10", "memory", "DOTNET_gcServer=1");
    check_sampling("11", "events", "DOTNET_TieredCompilation=0");
}

TEST(they_name_that_caller_too_where_the_helper_is_the_applications_own)
{
    deploy("true");
    check_sampling("10", "memory", "DOTNET_gcConcurrent=0");
}

static json_t *sample_indirect_leaks(const char *setting)
{
    child *target = start_dotnet("10", setting, scratch("app/Sited.dll"), "indirect");
    expect_success(
        run_gcdump("collect", "-p", target->pid_text, "--allocations", "1500ms", "-o", scratch("1.gcdump")));
    expect_success(child_finish(target));
    return gcdump_json("leaks", scratch("1.gcdump"), "--all");
}

TEST(a_line_that_only_drives_a_library_or_makes_its_payload_or_helps_is_no_finding)
{
    deploy("rm Sited.deps.json");
    json_t *leaks = sample_indirect_leaks("DOTNET_TC_CallCounting=0");
    check_site(suspect_of(leaks, "Beat"), 0, "Sited.Indirect.RunForEver", "repeat", false);
    check_site(suspect_of(leaks, "Beat"), 1, "Sited.Indirect.Drive", "turn", false);
    check_site(suspect_of(leaks, "Parcel"), 0, "Sited.Indirect.Ship", "send", false);
    check_site(suspect_of(leaks, "Parcel"), 1, "Sited.Indirect.Ship", "wrap", false);
    /* It is the right line, and a finding too if a sample happens to be of an engine, and not of its plan. */
    check_place(suspect_of(leaks, "Engine"), 0, "Sited.Indirect.WorkApart", "engine");
    check_site(suspect_of(leaks, "Entry"), 0, "Sited.Indirect.LookUpNew", "vary", false);
    check_site(suspect_of(leaks, "Entry"), 1, "Sited.Indirect.LookUp", "look", false);

    /* Now the JIT inlines the library, and the stacks no longer show its stored work. */
    (void)sample_indirect_leaks("DOTNET_TieredCompilation=1");
    const char *text = expect_success(run_gcdump("leaks", scratch("1.gcdump"), "--all")).out;
    assert_contains(paragraph(text, "Vendor.Beat"), "surviving samples");
    assert_lacks(paragraph(text, "Vendor.Beat"), "Added at");
    assert_lacks(paragraph(text, "Vendor.Parcel"), "Added at");
}

TEST(under_watch_the_samples_carry_on_from_dump_to_dump)
{
    child *target = start_dotnet("10", deploy("rm Sited.deps.json"), "callers");
    child *watch = child_start(WORDS(built("gcdump"), "watch", "-p", target->pid_text, "--interval", "1500ms",
                                     "--min-interval", "1ms", "--count", "3", "--allocations", "1500ms", "-o",
                                     scratch("dumps")));
    expect_success(run_shell("until [ \"$(ls '%s'/*.gcdump 2>/dev/null | wc -l)\" -ge 2 ]; do kill -0 %d || "
                             "exit; sleep 0.05; done",
                             scratch("dumps"), watch->pid));
    child_say(target, "stop leaking");
    (void)child_finish(watch);
    char *second = expect_success(run_shell("ls '%s'/*.gcdump | tail -2", scratch("dumps"))).out,
         *third = strchr(second, '\n');
    *third++ = '\0';
    third[strcspn(third, "\n")] = '\0';
    assert_true(check_survivors(third) >= check_survivors(second));
}

TEST(too_few_samples_are_counted_and_say_how_long_to_sample)
{
    child *target = start_dotnet("10", deploy("rm Sited.deps.json"), "desk");
    expect_success(
        run_gcdump("collect", "-p", target->pid_text, "--allocations", "200ms", "-o", scratch("1.gcdump")));
    const char *text =
        paragraph(expect_success(run_gcdump("leaks", scratch("1.gcdump"))).out, "Vendor.Visit");
    assert_lacks(text, "Added at");
    assert_contains(text, "Samples none of ");
    assert_contains(text, "too few to tell; collect with --allocations for about ");
}

/* Neither would end within the test's time if the limit did not count those pauses. On a busy machine the
 * dump itself may then be refused. */
TEST(the_pauses_that_following_adds_to_background_collections_count_towards_the_limit)
{
    child *target = start_dotnet("10", dotnet_program("Sited"), "sweeps");
    const char *told = run_gcdump("collect", "-p", target->pid_text, "--allocations", "1h", "--max-pause",
                                  "500ms", "-o", scratch("1.gcdump"))
                           .err;
    assert_contains(told, "the sampling ended early");
    assert_contains(told, "of that in its collections, to follow the samples");
    child *watch = child_start(WORDS("sh", "-c", "exec \"$@\" 2>&1", "sh", built("gcdump"), "watch", "-p",
                                     target->pid_text, "--interval", "1h", "--allocations", "1ms",
                                     "--max-pause", "1s", "-o", scratch("dumps")));
    child_await(watch, "warning: gave up the samples so far");
}

TEST_MAIN(CASE(the_dumps_alone_say_who_adds_and_who_removes),
          CASE(code_that_was_cut_short_gives_candidates_and_never_says_nowhere),
          CASE(a_dump_by_events_has_the_same_sites),
          CASE(a_core_has_them_on_the_machine_that_has_its_files_or_through_the_sysroot),
          CASE(a_pdb_of_another_build_gives_no_line_and_the_right_one_may_come_later),
          CASE(a_project_is_the_application_and_its_embedded_pdb_gives_lines),
          CASE(a_library_has_its_package_version_and_the_sysroot_shows_which_call_reaches_its_structure),
          CASE(files_that_were_replaced_under_the_process_are_read_from_its_memory),
          CASE(a_compressed_single_file_has_its_versions_and_lines),
          CASE(survivors_name_the_leaking_caller_beside_a_busier_one_on_each_runtime_and_by_each_method),
          CASE(they_name_that_caller_too_where_the_helper_is_the_applications_own),
          CASE(a_line_that_only_drives_a_library_or_makes_its_payload_or_helps_is_no_finding),
          CASE(under_watch_the_samples_carry_on_from_dump_to_dump),
          CASE(too_few_samples_are_counted_and_say_how_long_to_sample),
          CASE(the_pauses_that_following_adds_to_background_collections_count_towards_the_limit))
