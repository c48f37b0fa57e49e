#include "gcdump/process/memory_room.h"

#include <unistd.h>

#include "gcdump/process/procfs.h"
#include "tests/collect/cgroups.h"

static void put_machine(const char *our_cgroups, const char *target_cgroups, const char *our_mounts)
{
    plant_file("proc/meminfo", "MemTotal:  9999 kB\nMemAvailable:    1000 kB\n");
    plant_file("proc/self/cgroup", our_cgroups);
    plant_file("proc/7/cgroup", target_cgroups);
    plant_file("proc/self/mountinfo", our_mounts);
}

static const char *version_2_mount(const char *part, const char *mount_point)
{
    return text_of("20 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 20 0:26 %s %s rw shared:4 - cgroup2 cgroup2 rw\n",
                   part, mount_point);
}

static void put_group(const char *folder, const char *limit, const char *usage)
{
    plant_file(text_of("%s/memory.max", folder), limit);
    plant_file(text_of("%s/memory.current", folder), usage);
}

static void check_room(uint64_t limit, uint64_t free_bytes, bool shared)
{
    gcd_memory_room room = gcd_measure_memory_room(scratch("proc"), 7);
    assert_true(room.known);
    assert_false(room.limit_hidden);
    assert_int_equal(room.limit_bytes, limit);
    assert_int_equal(room.free_bytes, free_bytes);
    assert_int_equal(room.shared, shared);
}

TEST(version_2_counts_cache_as_free_except_for_mapped_files)
{
    put_machine("0::/user\n", "0::/app\n", version_2_mount("/", scratch("cg")));
    put_group("cg/app", "1000\n", "900\n");
    plant_file("cg/app/memory.stat",
               "anon 500\nfile_mapped 50\nshmem 100\ninactive_file 100\nactive_file 200\n");
    check_room(1000, 350, false);
}

TEST(the_tightest_cgroup_above_the_process_decides)
{
    put_machine("0::/pod/sidecar\n", "0::/pod/app\n", version_2_mount("/", scratch("cg")));
    put_group("cg/pod/app", "1000\n", "500\n");
    put_group("cg/pod", "2000\n", "1900\n");
    check_room(1000, 100, true);
    assert_int_equal(gcd_measure_memory_room(scratch("proc"), 7).bound_bytes, 2000);
}

TEST(with_no_limit_the_machine_decides)
{
    put_machine("0::/user\n", "0::/app\n", version_2_mount("/", scratch("cg")));
    put_group("cg/app", "max\n", "900\n");
    check_room(0, 1024000, true);
}

TEST(inside_a_container_the_mount_is_the_cgroup_itself)
{
    put_machine("0::/\n", "0::/\n", version_2_mount("/", scratch("cg")));
    put_group("cg", "1000\n", "1200\n");
    check_room(1000, 0, true);
}

TEST(from_a_sidecar_the_cgroup_is_read_through_the_mounts_of_the_process)
{
    put_machine("0::/\n", "0::/../app\\x2d1\n", version_2_mount("/", scratch("cg")));
    put_group("cg", "50\n", "10\n");
    assert_true(gcd_measure_memory_room(scratch("proc"), 7).limit_hidden);
    plant_file("proc/7/mountinfo", version_2_mount("/../app\\134x2d1", "/sys/fs/cgroup"));
    put_group("proc/7/root/sys/fs/cgroup", "1000\n", "400\n");
    check_room(1000, 600, false);
}

TEST(version_1_is_found_among_other_controllers_and_knows_limits_out_of_sight)
{
    const char *groups = "5:cpu,cpuacct:/other\n4:memory:/docker/1\n0::/\n";
    put_machine(
        groups, groups,
        text_of("1 1 0:1 / %s rw - cgroup cgroup rw,cpu\n2 1 0:2 /docker/1 %s rw - cgroup cgroup rw,memory\n",
                scratch_folder(), scratch("memory")));
    plant_file("memory/memory.limit_in_bytes", "9223372036854771712\n");
    plant_file("memory/memory.usage_in_bytes", "700\n");
    plant_file("memory/memory.stat",
               "inactive_file 1\nhierarchical_memory_limit 1000\ntotal_inactive_file 100\n");
    check_room(1000, 400, true);
}

TEST(without_proc_nothing_is_known)
{
    assert_false(gcd_measure_memory_room(scratch("missing"), 7).known);
}

TEST(memory_high_bounds_the_room_where_it_is_lower)
{
    put_machine("0::/user\n", "0::/app\n", version_2_mount("/", scratch("cg")));
    put_group("cg/app", "1000\n", "500\n");
    plant_file("cg/app/memory.high", "max\n");
    assert_false(gcd_measure_memory_room(scratch("proc"), 7).throttles);
    plant_file("cg/app/memory.high", "600\n");
    check_room(600, 100, false);
    assert_true(gcd_measure_memory_room(scratch("proc"), 7).throttles);
    plant_file("cg/app/memory.max", "max\n");
    check_room(600, 100, false);
}

TEST(the_tightest_cpu_quota_above_the_process_counts)
{
    put_machine("0::/\n", "0::/pod/app\n", version_2_mount("/", scratch("cg")));
    plant_file("cg/pod/app/cpu.max", "max 100000\n");
    assert_true(gcd_cpu_quota(scratch("proc"), 7) == 0);
    plant_file("cg/pod/app/cpu.max", "150000 100000\n");
    plant_file("cg/pod/cpu.max", "12500 50000\n");
    assert_true(gcd_cpu_quota(scratch("proc"), 7) == 0.25);
}

TEST(room_is_kept_for_the_peak_of_the_processes_and_less_is_spare_where_all_die_together)
{
    put_machine("0::/app\n", "0::/app\n", version_2_mount("/", scratch("cg")));
    put_group("cg/app", "102400\n", "40960\n");
    plant_file("cg/app/cgroup.procs", "7\n8\n");
    plant_file("proc/7/status", "VmHWM: 40 kB\nVmRSS: 30 kB\n");
    plant_file("proc/8/status", "VmHWM: 20 kB\nVmRSS: 10 kB\n");
    check_room(102400, 40960, true);
    /* They did not peak together. */
    plant_file("cg/app/memory.peak", "51200\n");
    check_room(102400, 51200, true);
    /* Cache, or a process that has ended, made the rest of this peak. */
    plant_file("cg/app/memory.peak", "81920\n");
    check_room(102400, 40960, true);
    assert_int_equal(gcd_measure_memory_room(scratch("proc"), 7).spare_bytes, 10240);
    plant_file("cg/app/memory.peak", "102400\n");
    assert_int_equal(gcd_measure_memory_room(scratch("proc"), 7).spare_bytes, 10240);
    plant_file("cg/app/memory.oom.group", "1\n");
    assert_int_equal(gcd_measure_memory_room(scratch("proc"), 7).spare_bytes, 5120);
}

TEST(a_top_that_is_not_the_true_one_may_hide_a_limit)
{
    put_machine("0::/\n", "0::/\n", version_2_mount("/", scratch("cg")));
    plant_file("cg/cgroup.procs", "");
    assert_false(gcd_measure_memory_room(scratch("proc"), 7).top_hidden);
    plant_file("cg/cgroup.type", "domain\n");
    assert_true(gcd_measure_memory_room(scratch("proc"), 7).top_hidden);
}

TEST(a_link_among_the_mounts_of_the_process_does_not_lead_to_our_own_files)
{
    put_machine("0::/\n", "0::/../app\n", "");
    put_group("host", "1000\n", "400\n");
    plant_file("proc/7/mountinfo", version_2_mount("/../app", "/link"));
    plant_file("proc/7/root/file", "");
    require(symlink(scratch("host"), scratch("proc/7/root/link")) == 0);
    assert_true(gcd_measure_memory_room(scratch("proc"), 7).limit_hidden);
}

/* A real limit, of which the figures tell nothing. */
TEST(a_trial_finds_a_hidden_limit_and_gets_nothing_killed)
{
    const char *group = make_cgroup("memory");
    set_cgroup(group, "memory.limit_in_bytes", 64 * MB);
    gcd_memory_room fits = {.known = true, .free_bytes = 4096 * MB, .top_hidden = true}, too_large = fits;
    set_cgroup(group, "cgroup.procs", (uint64_t)getpid());
    gcd_try_room(&fits, 16 * MB);
    gcd_try_room(&too_large, 100 * MB);
    /* Once it has been read a few times, a file's cache outlasts the trial's pages. */
    gcd_memory_room cached = fits;
    cached.bounding = gcd_measure_memory_room("/proc", 0).bounding;
    run_shell("cd '%s' && head -c 40M /dev/zero > file && sync file && cat file file file > /dev/null",
              scratch_folder());
    gcd_try_room(&cached, 100 * MB);
    gcd_memory_room seen = gcd_measure_memory_room("/proc", 0);
    seen.top_hidden = true;
    seen.burst_bytes = 32 * MB; /* So the trial goes past the limit. */
    gcd_try_room(&seen, 48 * MB);
    set_cgroup(group, "../cgroup.procs", (uint64_t)getpid());
    assert_false(fits.found_by_trial || seen.found_by_trial);
    assert_int_equal(fits.free_bytes, 4096 * MB);
    assert_true(too_large.found_by_trial);
    assert_between(too_large.free_bytes, 48 * MB, 64 * MB);
    if (cgroup_figure(group, "memory.stat", "total_shmem") < MB)
        assert_between(cached.free_bytes, 48 * MB, 64 * MB);
    assert_int_equal(cgroup_figure(group, "memory.oom_control", "oom_kill"), 0);
}

TEST_MAIN(CASE(version_2_counts_cache_as_free_except_for_mapped_files),
          CASE(the_tightest_cgroup_above_the_process_decides), CASE(with_no_limit_the_machine_decides),
          CASE(inside_a_container_the_mount_is_the_cgroup_itself),
          CASE(from_a_sidecar_the_cgroup_is_read_through_the_mounts_of_the_process),
          CASE(version_1_is_found_among_other_controllers_and_knows_limits_out_of_sight),
          CASE(without_proc_nothing_is_known), CASE(memory_high_bounds_the_room_where_it_is_lower),
          CASE(the_tightest_cpu_quota_above_the_process_counts),
          CASE(room_is_kept_for_the_peak_of_the_processes_and_less_is_spare_where_all_die_together),
          CASE(a_top_that_is_not_the_true_one_may_hide_a_limit),
          CASE(a_link_among_the_mounts_of_the_process_does_not_lead_to_our_own_files),
          CASE(a_trial_finds_a_hidden_limit_and_gets_nothing_killed))
