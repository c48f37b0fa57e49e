/* A dump never takes the process past its memory limit. */
#include <sys/vfs.h>

#include "runtime/dump/spool.h"
#include "tests/collect/cgroups.h"
#include "tests/collect/targets.h"
#include "tests/producer/client.h"

static void plant_megabytes(const char *name, uint64_t megabytes)
{
    plant_file(name, text_of("%ju\n", (uintmax_t)(megabytes * MB)));
}

static uint64_t planted_room(void)
{
    gcrt_memory_limits limits;
    gcrt_memory_limits_find(&limits, scratch("proc"));
    return gcrt_memory_room(&limits) / MB;
}

/* The files are laid out as the kernel's documentation has them. */
TEST(version_2_gives_the_tightest_room_of_a_cgroup_and_its_parents)
{
    plant_file("proc/meminfo", "MemTotal:       16777216 kB\nMemFree: 1 kB\nMemAvailable:    8388608 kB\n");
    assert_int_equal(planted_room(), 8192 - 64);

    plant_file("proc/self/cgroup", "0::/pods/a\\x2db/app\n");
    plant_file("proc/self/mountinfo",
               text_of("20 1 0:1 / / rw - overlay overlay rw,lowerdir=%05000d\n"
                       "30 20 0:2 /pods/other /nowhere rw - cgroup2 cgroup2 rw\n"
                       "31 20 0:2 /pods/a\\134x2db %s/c\\040g rw shared:9 - cgroup2 cgroup2 rw,nsdelegate\n",
                       0, scratch_folder()));
    plant_file("c g/app/memory.max", "max\n");
    plant_file("c g/app/memory.high", "max\n");
    plant_megabytes("c g/app/memory.current", 100);
    assert_int_equal(planted_room(), 8192 - 64);

    plant_megabytes("c g/memory.max", 1024);
    plant_megabytes("c g/memory.current", 900);
    plant_file(
        "c g/memory.stat",
        "anon 1\nfile 9\nshmem 7\nfile_mapped 20971520\ninactive_file 104857600\nactive_file 52428800\n");
    assert_int_equal(planted_room(), 1024 - (900 - 100 - 30) - 32);

    plant_megabytes("c g/app/memory.high", 128);
    assert_int_equal(planted_room(), 128 - 100 - 4);
    plant_megabytes("c g/app/memory.current", 130);
    assert_int_equal(planted_room(), 0);
}

TEST(version_1_is_preferred_where_it_has_the_controller_and_counts_limits_out_of_sight)
{
    plant_file("proc/self/cgroup", "5:cpu:/x\n4:memory:/docker/1\n0::/\n");
    plant_file("proc/self/mountinfo", text_of("30 20 0:2 / /nowhere rw - cgroup2 cgroup2 rw\n"
                                              "31 20 0:3 /docker/1 %s rw - cgroup cgroup rw,memory\n",
                                              scratch("memory")));
    plant_file("memory/memory.limit_in_bytes", "9223372036854771712\n");
    plant_megabytes("memory/memory.usage_in_bytes", 200);
    plant_file("memory/memory.stat",
               "inactive_file 1\nhierarchical_memory_limit 268435456\ntotal_inactive_file 52428800\n");
    assert_int_equal(planted_room(), 256 - 150 - 8);
}

static const char *spool_in_memory(void)
{
    struct statfs file_system;
    if (statfs("/dev/shm", &file_system) != 0 || !gcrt_is_in_memory(&file_system))
        skip_because("/dev/shm is not a tmpfs");
    return "GCDUMP_SPOOL_DIR=/dev/shm";
}

static void assert_survived(const char *group, child *host, int status)
{
    expect_status(child_finish(host), status);
    assert_int_equal(cgroup_figure(group, "memory.oom_control", "oom_kill"), 0);
}

/* The spool of these objects would take 90 MB. */
TEST(a_spool_on_tmpfs_fails_the_dump_before_it_fills_the_cgroup)
{
    const char *const snapshots[] = {"GCDUMP_SNAPSHOT=in-place", "GCDUMP_SNAPSHOT=fork"};
    for (size_t i = 0; i < EP_COUNT_OF(snapshots); i++) {
        const char *group = make_cgroup("memory");
        child *host = start_ready(IN_CGROUP(group, spool_in_memory(), snapshots[i],
                                            built("tests/producer/moody-host"), "15000000"));
        leave_free(group, 40 * MB);
        for (int round = 0; round < 2; round++) {
            stream *dump = stream_asking_for_dump(host->pid);
            stream_await_close(dump);
            assert_true(dump->status.failed);
            assert_contains(dump->reason,
                            "would fill the process's memory limit, because /dev/shm is held in memory");
        }
        assert_survived(group, host, 7);
    }
}

TEST(a_spool_on_tmpfs_that_fits_is_no_failure)
{
    const char *group = make_cgroup("memory");
    child *host =
        start_ready(IN_CGROUP(group, spool_in_memory(), built("tests/producer/moody-host"), "1000000"));
    leave_free(group, 40 * MB);
    assert_int_equal(whole_dump_of(host->pid)->status.nodes, 1000000);
    assert_survived(group, host, 7);
}

TEST(without_room_for_a_copy_the_heap_is_walked_in_place_and_the_user_is_told)
{
    const char *group = make_cgroup("memory");
    child *shop =
        start_ready(IN_CGROUP(group, "GCDUMP_SNAPSHOT=fork", built("samples/shop-heap"), "1150000"));
    assert_int_equal(whole_dump_of(shop->pid)->facts.flags, EP_DUMP_FORKED);
    leave_free(group, 40 * MB);
    const char *dump = scratch("shop.gcdump");
    outcome collected = expect_success(run_gcdump("collect", "-p", shop->pid_text, "-o", dump));
    assert_contains(collected.err, "walked in place, because a forked copy may need ");
    check_shop_dump(dump, 50000);
    assert_survived(group, shop, 0);
}

TEST(a_forked_walk_is_given_up_when_memory_runs_short)
{
    const char *group = make_cgroup("memory");
    child *host = start_ready(
        IN_CGROUP(group, "GCDUMP_SNAPSHOT=fork", built("tests/producer/moody-host"), "1000", "hold"));
    stream *dump = stream_asking_for_dump(host->pid);
    require(stream_await(dump, EP_DUMP_PROGRESS, 1));
    set_cgroup(group, "memory.limit_in_bytes", cgroup_figure(group, "memory.stat", "total_rss") + 4 * MB);
    stream_await_close(dump);
    assert_contains(dump->reason, "memory ran short during the forked walk");
    assert_survived(group, host, 7);
}

TEST_MAIN(CASE(version_2_gives_the_tightest_room_of_a_cgroup_and_its_parents),
          CASE(version_1_is_preferred_where_it_has_the_controller_and_counts_limits_out_of_sight),
          CASE(a_spool_on_tmpfs_fails_the_dump_before_it_fills_the_cgroup),
          CASE(a_spool_on_tmpfs_that_fits_is_no_failure),
          CASE(without_room_for_a_copy_the_heap_is_walked_in_place_and_the_user_is_told),
          CASE(a_forked_walk_is_given_up_when_memory_runs_short))
