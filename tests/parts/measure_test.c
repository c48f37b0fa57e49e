/* Measures parts from a planted /proc and /sys, and from real processes that are not .NET. */
#include "gcdump/process/parts.h"
#include "tests/collect/targets.h"
#include "tests/parts/checks.h"

#define KB ((uint64_t)1 << 10)
#define MB ((uint64_t)1 << 20)

typedef struct planted_mapping {
    uint64_t start, size_kb;
    const char *rights, *flags;
    uint64_t resident_kb, written_kb;
    const char *path, *device;
} planted_mapping;

/* A start of 0 follows the mapping before. */
static void plant_smaps(const planted_mapping *mappings, size_t count)
{
    ep_buffer text = {0};
    uint64_t start = 0;
    for (const planted_mapping *one = mappings; one < mappings + count; start += one++->size_kb * KB) {
        start = one->start ? one->start : start;
        ep_buffer_printf(
            &text, "%jx-%jx %s 00000000 %s 7   %s\nRss: %ju kB\nAnonymous: %ju kB\nVmFlags: mr %s \n",
            (uintmax_t)start, (uintmax_t)(start + one->size_kb * KB), one->rights,
            one->device ? one->device : "08:01", one->path ? one->path : "", (uintmax_t)one->resident_kb,
            (uintmax_t)one->written_kb, one->flags ? one->flags : "");
    }
    plant_file("proc/7/smaps", at_test_end(free, ep_buffer_take_string(&text)));
}

#define PLANT_SMAPS(...) \
    plant_smaps((const planted_mapping[]){__VA_ARGS__}, EP_COUNT_OF(((const planted_mapping[]){__VA_ARGS__})))

static const gcd_parts *measure(void)
{
    gcd_parts *parts = test_memory(sizeof *parts);
    plant_file("proc/7/status",
               "Name:\tapp\nPPid:\t1\nVmRSS:\t102400 kB\nRssAnon:\t61440 kB\nRssFile:\t30720 kB\n"
               "RssShmem:\t10240 kB\nThreads:\t9\n");
    gcd_measure_parts(scratch("proc"), 7, parts);
    return parts;
}

#define assert_kb(parts, name, kb) assert_int_equal(gcd_parts_bytes(parts, name), (kb)*KB)

TEST(each_mapping_is_told_by_its_name_or_its_neighbours)
{
    plant_file("proc/7/mountinfo", "30 20 0:33 / /dev/shm rw - tmpfs shm rw\n");
    PLANT_SMAPS({0x1000000, 400, "rw-p", .resident_kb = 300, .path = "[heap]"},
                {0x7f0004000000, 1024, "rw-p", .resident_kb = 1000}, {0, 64512, .rights = "---p"},
                {0x7f0010001000, 4, .rights = "---p"}, {0, 8192, "rw-p", .resident_kb = 20},
                {0x7f0020001000, 9000, "rw-p", .resident_kb = 9000},
                {0x7f0030000000 - 132 * KB, 132, "rw-p", .resident_kb = 100},
                {0, 4096, "rw-p", .resident_kb = 3000}, {0, 4096, "rw-p", .resident_kb = 1000},
                {0, 61440, "---p", .flags = "dd"},
                {0x7f0040000000, 64, "r-xs", .resident_kb = 50, .path = "/memfd:doublemapper (deleted)"},
                {0, 128, "rw-s", .resident_kb = 70, .path = "/memfd:doublemapper (deleted)"},
                {0, 800, "r-xp", .resident_kb = 600, .path = "/lib/libz.so.1"},
                {0, 8, "rw-p", .resident_kb = 8, .written_kb = 4, .path = "/lib/libz.so.1"},
                {0, 16, "rw-p", .resident_kb = 12},
                {0, 5000, "r--s", .resident_kb = 5000, .path = "/data/my index.bin (deleted)"},
                {0, 200, "rw-s", .resident_kb = 200, .path = "/dev/shm/queue", .device = "00:21"});
    const gcd_parts *parts = measure();
    assert_kb(parts, "malloc", 1300);
    assert_kb(parts, "stacks", 20);
    assert_kb(parts, "other", 9100);
    assert_kb(parts, "gc_heap", 4000);
    assert_kb(parts, "code", 50);
    assert_kb(parts, "loader_heaps", 70);
    assert_kb(parts, "library_data", 16);
    assert_kb(parts, "mapped_files", 5604);
    assert_kb(parts, "shared_memory", 200);
    assert_kb(parts, "rss", 20360);
    assert_string_equal(gcd_parts_find(parts, "data_files")->members[0].name, "/data/my index.bin");
}

TEST(a_block_that_an_older_kernel_joined_with_a_stack_is_no_stack)
{
    PLANT_SMAPS({0x7f0010001000, 4, .rights = "---p"}, {0, 8192, "rw-p", .resident_kb = 20},
                {0, 4, .rights = "---p"}, {0, 8192 + 40004, "rw-p", .resident_kb = 40024});
    assert_kb(measure(), "stacks", 20);
}

static void plant_cgroup(const char *membership, const char *system)
{
    plant_file("proc/7/cgroup", membership);
    plant_file("proc/self/mountinfo", text_of("40 20 0:40 / %s rw - %s\n", scratch("cgroup"), system));
    plant_file("cgroup/pod/cgroup.procs", "7\n8\n");
    plant_file("proc/8/status", "Name:\tffmpeg\nPPid:\t7\nRssAnon:\t40960 kB\n");
}

static void check_container(const gcd_parts *parts)
{
    assert_kb(parts, "container", 500 * KB);
    assert_kb(parts, "this_process", 90 * KB);
    assert_kb(parts, "other_processes", 40 * KB);
    assert_kb(parts, "page_cache", 280 * KB);
    assert_kb(parts, "tmpfs", 70 * KB);
    assert_kb(parts, "container_other", 5 * KB);
    assert_string_equal(gcd_parts_find(parts, "other_processes")->members[0].name, "ffmpeg");
    assert_int_equal(gcd_parts_find(parts, "container")->flags, 0);
}

TEST(a_cgroup_of_version_1_is_split)
{
    plant_cgroup("4:memory:/pod\n0::/\n", "cgroup cgroup rw,memory");
    plant_file("cgroup/pod/memory.usage_in_bytes", "524288000\n");
    plant_file("cgroup/pod/memory.kmem.usage_in_bytes", "15728640\n");
    plant_file("cgroup/pod/memory.stat",
               "cache 1\ntotal_cache 398458880\ntotal_rss 104857600\ntotal_rss_huge 0\n"
               "total_shmem 83886080\ntotal_mapped_file 31457280\n");
    const gcd_parts *parts = measure();
    check_container(parts);
    assert_kb(parts, "kernel", 15 * KB);
    assert_int_equal(gcd_parts_unreclaimable(parts), 200 * MB);
    assert_kb(parts, "unsplit", 70 * KB);

    plant_file("proc/8/status", "Name:\tbrowser\nPPid:\t1\nRssAnon:\t40960 kB\n");
    assert_int_equal(gcd_parts_find(measure(), "container")->flags, GCD_PART_IS_SHARED);
}

TEST(a_cgroup_of_version_2_is_split)
{
    plant_cgroup("0::/pod\n", "cgroup2 cgroup2 rw");
    plant_file("cgroup/pod/memory.current", "524288000\n");
    plant_file("cgroup/pod/memory.stat",
               "anon 104857600\nfile 398458880\nkernel 14680064\nkernel_stack 1\nsock 1048576\n"
               "shmem 83886080\nfile_mapped 31457280\nslab_reclaimable 10485760\n");
    const gcd_parts *parts = measure();
    check_container(parts);
    assert_kb(parts, "kernel", 5 * KB);
    assert_kb(parts, "kernel_caches", 10 * KB);
}

TEST(of_the_environment_only_known_settings_with_numbers_are_kept)
{
    static const char variables[] =
        "TOKEN=123\0DOTNET_gcServer=1\0DOTNET_GCgen0size=hunter2\0DOTNET_gcServerKey=5\0"
        "MALLOC_ARENA_MAX=2\0COMPlus_GCHeapCount=c";
    PLANT_SMAPS({0x1000000, 400, "rw-p", .resident_kb = 300, .path = "[heap]"});
    write_whole_file(scratch("proc/7/environ"), variables, sizeof variables);
    const gcd_parts *parts = measure();
    assert_string_equal(gcd_parts_find(parts, "gc_heap")->note, "DOTNET_gcServer=1 COMPlus_GCHeapCount=c");
    assert_string_equal(gcd_parts_find(parts, "malloc")->note, "MALLOC_ARENA_MAX=2");
}

TEST(a_damaged_record_gives_no_parts_or_a_forest)
{
    PLANT_SMAPS({0x1000000, 400, "r--s", .resident_kb = 300, .path = "/data"});
    gcd_columns columns = {0};
    gcd_parts *read = test_memory(sizeof *read);
    const gcd_parts *parts = measure();
    require(gcd_parts_attach(parts, &columns, "parts"));
    gcd_parts_unpack(read, &columns, "parts");
    assert_memory_equal(read->rows, parts->rows, parts->count * sizeof *parts->rows);
    ep_buffer *packed = gcd_add_attachment(&columns, "parts");
    for (size_t bit = 0; bit < packed->size * 8; bit++) {
        packed->bytes[bit / 8] ^= 1U << bit % 8;
        gcd_parts_unpack(read, &columns, "parts");
        for (const gcd_part *part = read->rows; part < read->rows + read->count; part++)
            require(!*part->parent || gcd_parts_find(read, part->parent) < part);
        packed->bytes[bit / 8] ^= 1U << bit % 8;
    }
    while (packed->size-- > 0) {
        gcd_parts_unpack(read, &columns, "parts");
        assert_int_equal(read->count, 0);
    }
    gcd_columns_free(&columns);
}

TEST(a_dump_of_our_own_host_has_parts_that_add_up_to_its_rss)
{
    child *shop = start_own_shop();
    uint64_t rss = (uint64_t)process_status_kb(shop->pid, "VmRSS") * KB;
    expect_success(run_gcdump("collect", "-p", shop->pid_text, "-o", scratch("shop.gcdump")));
    json_t *info = gcdump_json("info", scratch("shop.gcdump")), *parts = member(info, "memory");
    check_parts_add_up(parts);
    assert_between(part_bytes(parts, "rss"), rss - MB, rss + MB);
    assert_int_equal(part_bytes(parts, "live_heap"), integer_member(info, "bytes"));
    require(part_bytes(parts, "stacks") > 0 && part_bytes(parts, "libraries") > 0);
    json_t *rows = member(gcdump_json("query", scratch("shop.gcdump"), "SELECT * FROM memory"), "rows");
    assert_int_equal(json_array_size(rows), json_array_size(parts));
    check_parts_add_up(rows);
    check_parts_add_up(member(gcdump_json("report", "-p", shop->pid_text), "memory"));
    require(part_bytes(member(gcdump_json("report", "-p", shop->pid_text), "memory"), "stacks") > 0);
    assert_contains(expect_status(run_gcdump("report", scratch("shop.gcdump"), "--dead"), 1).err,
                    "--method memory");
}

TEST(the_largest_range_runs_over_writable_neighbours_and_ends_at_a_gap_or_a_guard)
{
    PLANT_SMAPS({0x1000000, 400, "rw-p", .written_kb = 300}, {0, 400, "rw-p", .written_kb = 200},
                {0, 4, .rights = "---p"}, {0, 800, "rw-p", .written_kb = 450},
                {0x2000000, 400, "rw-p", .written_kb = 100});
    assert_int_equal(gcd_measure_parts(scratch("proc"), 7, (gcd_parts *)measure()), 500 * KB);
}

TEST_MAIN(CASE(the_largest_range_runs_over_writable_neighbours_and_ends_at_a_gap_or_a_guard),
          CASE(each_mapping_is_told_by_its_name_or_its_neighbours),
          CASE(a_block_that_an_older_kernel_joined_with_a_stack_is_no_stack),
          CASE(a_cgroup_of_version_1_is_split), CASE(a_cgroup_of_version_2_is_split),
          CASE(of_the_environment_only_known_settings_with_numbers_are_kept),
          CASE(a_damaged_record_gives_no_parts_or_a_forest),
          CASE(a_dump_of_our_own_host_has_parts_that_add_up_to_its_rss))
