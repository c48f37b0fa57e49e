/* Files as users bring them, through the command. */
#include <sys/stat.h>

#include "tests/files/checks.h"

/* Runs in the scratch folder, with $G as the command. */
#define in_scratch(...) \
    run_shell("cd '%s' && G='%s' && %s", scratch_folder(), built("gcdump"), text_of(__VA_ARGS__))

static void check_sample(outcome result)
{
    assert_int_equal(integer_member(parse_json(expect_success(result).out), "objects"), 8);
}

TEST(a_dump_is_known_by_its_content_plain_or_packed_by_any_name_or_on_a_pipe)
{
    tool_path("zstd");
    tool_path("zip");
    tool_path("xz");
    tool_path("lz4");
    expect_success(run_gcdump("convert", save_sample("d.nettrace")));
    for (const char *const *file = WORDS("d.nettrace", "d.gcdump"); *file; file++) {
        for (const char *const *pack =
                 WORDS("cat $F", "gzip -c $F", "zstd -qc $F", "zip -q - $F", "tar cz notes $F", "xz -0c $F",
                       "lz4 -qc $F", "lz4 -qc -BD -B5 --no-frame-crc $F", "cat $F | zstd -q --long=31",
                       "tar c notes $F", "tar c notes $F | xz -0", "lz4 -qf $F inner && tar cz notes inner",
                       "gzip -c $F; head -c 600 /dev/zero", "zip -q x.zip notes $F && cat x.zip && rm x.zip",
                       "{ head -c 99 $F | gzip; tail -c +100 $F | gzip; }");
             *pack; pack++) {
            expect_success(
                in_scratch("F=%s; echo hello > notes; { %s; } > 'mein größter dump.txt'", *file, *pack));
            check_sample(run_gcdump("info", scratch("mein größter dump.txt"), "--format", "json"));
            check_sample(in_scratch("cat mein* | $G info - --format json"));
        }
        check_sample(in_scratch("$G info - --format json < %s", *file));
        check_sample(in_scratch("$G info <(gzip -c %s) --format json", *file));
    }
}

TEST(the_static_binary_unpacks_every_kind_with_no_program_at_hand)
{
    if (!file_exists(built("gcdump-static")))
        skip_because("this build has no static binary");
    save_sample("t");
    for (const char *const *pack = WORDS("gzip", "xz -0", "lz4 -q", "zstd -q --long=31"); *pack; pack++)
        check_sample(in_scratch("tar c t | %s > packed && PATH= $G-static info packed --format json", *pack));
}

static void check_named_as(const void *bytes, size_t size, const char *kind, const char *advice)
{
    write_whole_file(scratch("x.gcdump"), bytes, size);
    for (const char *const *line = WORDS("$G report x.gcdump", "cat x.gcdump | $G info -",
                                         "gzip -c x.gcdump > x.gz; $G convert x.gz");
         *line; line++) {
        outcome result = expect_status(in_scratch("%s", *line), 1);
        assert_contains(result.err, kind);
        assert_contains(result.err, advice);
        assert_string_equal(result.out, "");
    }
}

#define CHECK_NAMED_AS(bytes, kind, advice) check_named_as(bytes, sizeof(bytes) - 1, kind, advice)

TEST(other_kinds_of_file_are_named_with_what_to_do_instead)
{
    CHECK_NAMED_AS("", "empty", "check that");
    CHECK_NAMED_AS("\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\4\0\x3E\0", "core is cut short", "copy it again");
    CHECK_NAMED_AS("MDMP\x93\xA7", "Windows", "dotnet-dump");
    CHECK_NAMED_AS("\x14\0\0\0!FastSerialization.1\4\4\1\3\0\0\0\0\0\0\0\5\0\0\0Trace\6", "NetPerf",
                   "3.1 or later");
    CHECK_NAMED_AS("Nettrace\0\0\0\0\7\0\0\0\0\0\0\0", "version 7", "newer gcdump");
    CHECK_NAMED_AS("Dear diary", "neither a .gcdump nor a .nettrace", "gcdump collect");
    const uint8_t etl[256] = {[2] = 1, [72] = 2, [74] = 2, [75] = 0xC0};
    check_named_as(etl, sizeof etl, "ETL file", "PerfView");
    assert_contains(
        expect_status(in_scratch("echo 1 > a.pdb; zip -q p.etl.zip a.pdb x.gcdump; $G info p.etl.zip"), 1)
            .err,
        "ETL file");
    assert_contains(expect_status(in_scratch("mv a.pdb a.etl; $G info a.etl"), 1).err, "ETL file");

    assert_contains(expect_status(run_gcdump("info", scratch_folder()), 1).err, "is a folder");
    assert_contains(expect_status(run_gcdump("info", scratch("absent")), 1).err, "No such file");
}

TEST(a_trace_without_a_dump_says_how_to_record_one)
{
    script *trace = new_script();
    script_begin_dump(trace);
    script_end_dump(trace);
    outcome result = expect_status(run_gcdump("convert", save_script("t.nettrace", trace)), 1);
    assert_contains(result.err, "holds no heap dump");
    assert_contains(result.err, "Microsoft-Windows-DotNETRuntime:0x1980001:5");
    assert_false(file_exists(scratch("t.gcdump")));
}

TEST(of_several_dumps_the_first_is_read_with_a_notice_unless_another_is_picked)
{
    script *trace = new_script();
    script_begin_dump(trace); /* A collection with no dump in it is not counted. */
    script_end_dump(trace);
    script_sample_dump(trace, true);
    script_sample_dump(trace, false);
    const char *path = save_script("t.nettrace", trace);
    outcome first = run_gcdump("info", path, "--format", "json");
    check_sample(first);
    assert_contains(first.err, "holds 2 heap dumps");
    assert_contains(first.err, "--dump");
    assert_int_equal(integer_member(gcdump_json("report", path, "--dump", "2"), "objects"), 6);
    assert_contains(expect_status(run_gcdump("info", path, "--dump", "3"), 2).err, "the trace holds 2");
    expect_status(run_gcdump("convert", path, "--dump", "0"), 2);
}

TEST(a_walk_in_an_ordinary_collection_does_not_hide_the_dump_that_follows_it)
{
    script *trace = new_script();
    SCRIPT_EVENT(trace, ep_heap_events[EP_GC_START], gc_start, .count = 900);
    script_node(trace, 0x1000, 1, 24, 0);
    SCRIPT_EVENT(trace, ep_heap_events[EP_GC_END], gc_end, .count = 900);
    memset(trace->open_batches, 0, sizeof trace->open_batches);
    script_sample_dump(trace, true);
    const char *path = save_script("t.nettrace", trace);
    outcome result = run_gcdump("info", path, "--format", "json");
    check_sample(result);
    assert_true(json_is_true(member(parse_json(result.out), "complete")));
    assert_contains(result.err, "holds 2 heap dumps, and this is number 2");
    assert_contains(run_gcdump("info", path, "--dump", "1").err, "its start is missing");
}

TEST(a_trace_whose_end_is_cut_off_gives_an_incomplete_dump_packed_or_not)
{
    expect_success(run_program(built("bench/make-trace"), "shop", "50000", scratch("t")));
    for (const char *const *cut = WORDS("head -c 2000000 t", "gzip -1 -c t | head -c 300000",
                                        "zstd -qc t | head -c 150000", "xz -0c t | head -c 100000",
                                        "lz4 -qc -B4 t | head -c 500000", "tar c t | head -c 2000000");
         *cut; cut++) {
        outcome result = expect_status(in_scratch("{ %s; } > cut; $G convert cut", *cut), 3);
        assert_contains(result.err, "cut off at byte");
        json_t *info = gcdump_json("info", scratch("cut.gcdump"));
        assert_between(integer_member(info, "objects"), 5000, 49999);
        assert_true(json_is_false(member(info, "complete")));
    }
}

TEST(packed_bytes_that_fail_their_checksum_are_refused)
{
    save_sample("t");
    expect_success(in_scratch(
        "zip -q0 t.zip t && zstd -q t && gzip -k t && head -c 999999 /dev/zero > later "
        "&& tar czf t.tgz t later && xz -0k t && lz4 -q t t.lz4 && tar c t later | lz4 -q > t.tar.lz4"));
    for (const char *const *name = WORDS("t.zip", "t.zst", "t.gz", "t.tgz", "t.xz", "t.lz4", "t.tar.lz4");
         *name; name++) {
        size_t size;
        char *bytes = read_whole_file(scratch(*name), &size);
        bytes[strcmp(*name, "t.zip") == 0 ? size / 2 : size - (strstr(*name, "gz") ? 6 : 2)] ^= 1;
        write_whole_file(scratch("bad"), bytes, size);
        assert_contains(load_failure(scratch("bad")), "compression is damaged");
    }
}

/* Three dumps, of 8, 6 and 8 objects, among what else people pack. */
static void pack_series(void)
{
    script *smaller = new_script();
    script_sample_dump(smaller, false);
    save_script("2.nettrace", smaller);
    save_sample("1.nettrace");
    expect_success(in_scratch(
        "mkdir d && $G convert 1.nettrace -o d/1 && $G convert 2.nettrace -o d/2 && cp d/1.gcdump "
        "d/10.gcdump && "
        "gzip d/10.gcdump && echo x > d/._1.gcdump && cp 1.nettrace d && touch -d @1000000000 d/2.gcdump && "
        "set -- d/2.gcdump d/._1.gcdump d/10.gcdump.gz d/1.nettrace d/1.gcdump && zip -q s.zip \"$@\" && "
        "tar cf s.tar \"$@\" && xz -0k s.tar"));
}

TEST(an_archive_gives_its_dumps_in_the_order_of_their_names)
{
    pack_series();
    for (const char *const *name = WORDS("s.zip", "s.tar", "s.tar.xz"); *name; name++) {
        gcd_inputs inputs;
        ep_error error;
        require_ok(gcd_inputs_open(&inputs, scratch(*name), &error), error);
        assert_int_equal(inputs.count, 3);
        for (size_t i = 0; i < 3; i++)
            assert_string_equal(
                inputs.items[i].name,
                text_of("%s/d/%s", scratch(*name), WORDS("1.gcdump", "2.gcdump", "10.gcdump.gz")[i]));
        struct stat status;
        assert_int_equal(fstat(inputs.items[1].fd, &status), 0);
        assert_int_equal(status.st_mtime, 1000000000);
        gcd_inputs_close(&inputs);
    }
}

TEST(a_series_in_an_archive_never_loses_a_dump_in_silence)
{
    pack_series();
    expect_success(in_scratch("head -c 9000 s.tar > cut.tar && : > d/3.gcdump && zip -qr empty.zip d"));
    gcd_inputs inputs;
    ep_error error;
    assert_false(gcd_inputs_open(&inputs, scratch("cut.tar"), &error));
    assert_contains(error.message, "dumps may be missing");
    assert_false(gcd_inputs_open(&inputs, scratch("empty.zip"), &error));
    assert_contains(error.message, "d/3.gcdump: it is empty");
}

TEST(a_command_that_takes_one_dump_of_an_archive_says_which_and_can_be_given_another)
{
    pack_series();
    outcome first = expect_success(in_scratch("$G info s.zip --format json"));
    assert_int_equal(integer_member(parse_json(first.out), "objects"), 6);
    assert_contains(first.err, "holds 4 dumps, and this is its first, s.zip/d/2.gcdump");
    outcome named = in_scratch("$G info s.tar.xz/d/10.gcdump.gz --format json");
    check_sample(named);
    assert_null(strstr(named.err, "archive holds"));
    check_sample(in_scratch(
        "cp d/1.gcdump größe && LC_ALL=C.UTF-8 zip -q s.zip größe && $G info s.zip/größe --format json"));
    expect_success(in_scratch("$G convert s.zip/d/1.nettrace && cmp 1.gcdump d/1.gcdump"));
    assert_contains(expect_status(in_scratch("$G info s.zip/4.gcdump"), 1).err,
                    "s.zip: it holds no file 4.gcdump");
    assert_contains(expect_status(in_scratch("$G info 1.gcdump/x"), 1).err,
                    "neither a folder nor an archive");
}

TEST(convert_names_its_output_as_dotnet_gcdump_does)
{
    save_sample("a.b.nettrace");
    expect_success(
        in_scratch("gzip -k a.b.nettrace && $G convert a.b.nettrace.gz && $G convert a.b.nettrace -v -o c && "
                   "$G convert - --output d.GCDUMP < a.b.nettrace"));
    check_same_file(scratch("a.b.gcdump"), scratch("c.gcdump"));
    check_same_file(scratch("a.b.gcdump"), scratch("d.GCDUMP"));
    assert_contains(expect_status(in_scratch("$G convert - < a.b.nettrace"), 2).err, "-o");
    assert_contains(expect_status(in_scratch("$G convert c.gcdump"), 1).err, "a .gcdump already");
    assert_contains(expect_status(run_gcdump("convert", save_sample("e.gcdump")), 2).err,
                    "overwrite its own trace");
}

TEST_MAIN(CASE(a_dump_is_known_by_its_content_plain_or_packed_by_any_name_or_on_a_pipe),
          CASE(the_static_binary_unpacks_every_kind_with_no_program_at_hand),
          CASE(other_kinds_of_file_are_named_with_what_to_do_instead),
          CASE(a_trace_without_a_dump_says_how_to_record_one),
          CASE(of_several_dumps_the_first_is_read_with_a_notice_unless_another_is_picked),
          CASE(a_walk_in_an_ordinary_collection_does_not_hide_the_dump_that_follows_it),
          CASE(a_trace_whose_end_is_cut_off_gives_an_incomplete_dump_packed_or_not),
          CASE(packed_bytes_that_fail_their_checksum_are_refused),
          CASE(an_archive_gives_its_dumps_in_the_order_of_their_names),
          CASE(a_series_in_an_archive_never_loses_a_dump_in_silence),
          CASE(a_command_that_takes_one_dump_of_an_archive_says_which_and_can_be_given_another),
          CASE(convert_names_its_output_as_dotnet_gcdump_does))
