/* Collecting where there is little or nowhere to write. */
#include <sys/stat.h>

#include "tests/collect/targets.h"

static outcome run_with_mounts(const char *script)
{
    need_namespaces();
    return run_program("unshare", "--mount", "sh", "-c", text_of("cd '%s' && %s", scratch_folder(), script));
}

/* The root holds the binary and, if asked, /proc; nothing in it can be written. */
static void check_collects_in_an_empty_root(const char *mounts, const char *target)
{
    if (!file_exists(built("gcdump-static")))
        skip_because("a sanitizer build has no static binary");
    outcome result = expect_success(run_with_mounts(text_of(
        "mkdir root && mount -t tmpfs none root && cp '%s' root/gcdump && %s && mount -o remount,ro root && "
        "exec chroot root /gcdump collect %s -o -",
        built("gcdump-static"), mounts, target)));
    assert_contains(result.err, "--spool-dir");
    write_whole_file(scratch("out"), result.out, result.out_size);
    check_shop_dump(scratch("out"), SHOP_CUSTOMERS);
}

TEST(the_static_binary_dumps_to_standard_output_from_an_empty_read_only_root)
{
    check_collects_in_an_empty_root("mkdir root/proc && mount -t proc none root/proc",
                                    text_of("-p %d", start_own_shop()->pid));
}

TEST(it_needs_not_even_proc_if_it_is_given_the_socket)
{
    const char *socket = socket_of(start_own_shop());
    check_collects_in_an_empty_root(text_of("touch root/socket && mount --bind '%s' root/socket", socket),
                                    "--dport /socket");
}

TEST(a_spool_that_is_too_small_is_refused_and_when_forced_fails_cleanly)
{
    child *shop = start_own_shop();
    const char *script = text_of("mkdir -p small && mount -t tmpfs -o size=256k none small && '%s' collect "
                                 "-p %d -o out --spool-dir small",
                                 built("gcdump"), shop->pid);
    assert_contains(expect_status(run_with_mounts(script), 1).err, "of room to spool, and small has 256");
    assert_contains(expect_status(run_with_mounts(text_of("%s --force", script)), 1).err, "No space left");
    assert_false(file_exists(scratch("out.gcdump")));
    check_collects_shop(shop->pid);
}

TEST(a_temporary_folder_without_room_is_passed_over)
{
    const char *script = text_of(
        "mkdir small && mount -t tmpfs -o size=256k none small && TMPDIR=small '%s' collect -p %d -o out",
        built("gcdump"), start_own_shop()->pid);
    expect_success(run_with_mounts(script));
    check_shop_dump(scratch("out.gcdump"), SHOP_CUSTOMERS);
}

TEST(a_full_disk_for_the_output_is_found_before_the_pause_and_when_forced_the_trace_is_kept)
{
    const char *script =
        text_of("mkdir -p small && mount -t tmpfs -o size=64k none small && '%s' collect -p %d -o small/out",
                built("gcdump"), start_own_shop()->pid);
    outcome refused = expect_status(run_with_mounts(script), 1);
    assert_contains(refused.err, "and small has 64");
    assert_lacks(refused.err, "the trace is in");
    assert_contains(expect_status(run_with_mounts(text_of("%s --force", script)), 1).err, "the trace is in");
    check_shop_dump(expect_success(run_shell("printf %%s '%s'/*.nettrace", scratch_folder())).out,
                    SHOP_CUSTOMERS);
}

TEST_MAIN(CASE(the_static_binary_dumps_to_standard_output_from_an_empty_read_only_root),
          CASE(it_needs_not_even_proc_if_it_is_given_the_socket),
          CASE(a_spool_that_is_too_small_is_refused_and_when_forced_fails_cleanly),
          CASE(a_temporary_folder_without_room_is_passed_over),
          CASE(a_full_disk_for_the_output_is_found_before_the_pause_and_when_forced_the_trace_is_kept))
