/* Finding a process's socket, and saying why there is none. */
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "eventpipe/ipc/socket.h"
#include "tests/collect/targets.h"

#define SHOP built("samples/shop-heap")

static const json_t *listed(pid_t pid)
{
    const json_t *processes = member(gcdump_json("ps"), "processes");
    for (size_t i = 0; i < json_array_size(processes); i++) {
        if (integer_member(json_array_get(processes, i), "pid") == pid)
            return json_array_get(processes, i);
    }
    return NULL;
}

static const char *failure_for(pid_t pid)
{
    return expect_status(run_gcdump("collect", "-p", text_of("%d", pid), "-o", scratch("none")), 1).err;
}

/* In new PID and mount namespaces, after the shell commands. Returns its pid outside. The program is
 * opened first, because the commands may hide its path. */
static pid_t start_contained_shop(const char *commands)
{
    need_namespaces();
    const char *script = text_of("exec 3<'%s' && %s && exec /proc/self/fd/3 " SHOP_OBJECTS, SHOP, commands);
    return child_of(
        start_ready(WORDS("unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c", script))->pid);
}

static void leave_stale_socket(uint64_t pid, uint64_t key)
{
    int fd = ep_ipc_listen(scratch(ep_ipc_name_socket(pid, key).text), 0);
    require(fd >= 0);
    close(fd);
}

TEST(ps_gives_the_name_the_runtime_and_the_socket)
{
    child *shop = start_own_shop();
    const json_t *row = listed(shop->pid);
    require(row);
    assert_int_equal(integer_member(row, "inner_pid"), shop->pid);
    assert_string_equal(text_member(row, "name"), "shop-heap");
    assert_string_equal(text_member(row, "runtime"), "gcdump host");
    assert_string_equal(text_member(row, "socket"), socket_of(shop));
    assert_contains(expect_success(run_gcdump("ps")).out, "shop-heap " SHOP_OBJECTS);
}

TEST(a_process_in_other_namespaces_with_a_private_tmp_is_found_by_its_outer_pid)
{
    pid_t pid = start_contained_shop("mount -t tmpfs none /tmp && unset TMPDIR");
    const json_t *row = listed(pid);
    require(row);
    assert_int_equal(integer_member(row, "inner_pid"), 1);
    check_collects_shop(pid);
}

TEST(a_path_that_is_too_long_only_from_outside_is_reached)
{
    const char *folder = text_of("/tmp/%062d", 0);
    pid_t pid = start_contained_shop(
        text_of("mount -t tmpfs none /tmp && mkdir %s && export TMPDIR=%s", folder, folder));
    const json_t *row = listed(pid);
    require(row);
    assert_true(strlen(text_member(row, "socket")) >= 108);
    check_collects_shop(pid);
}

TEST(an_absolute_link_is_followed_inside_the_container)
{
    check_collects_shop(start_contained_shop("mount -t tmpfs none /tmp && mkdir /tmp/real && ln -s /tmp/real "
                                             "/tmp/link && export TMPDIR=/tmp/link"));
}

TEST(a_private_tmp_without_a_pid_namespace_is_found)
{
    need_namespaces();
    const char *script = text_of(
        "exec 3<'%s' && mount -t tmpfs none /tmp && unset TMPDIR && exec /proc/self/fd/3 " SHOP_OBJECTS,
        SHOP);
    check_collects_shop(start_ready(WORDS("unshare", "--mount", "sh", "-c", script))->pid);
}

TEST(a_sidecar_that_shares_only_the_folder_uses_the_inner_pid)
{
    need_namespaces();
    child *shop = start_own_shop();
    expect_success(run_program("unshare", "--mount", "--pid", "--fork", "--mount-proc", built("gcdump"),
                               "collect", "-p", shop->pid_text, "-o", scratch("out.gcdump")));
    check_shop_dump(scratch("out.gcdump"), SHOP_CUSTOMERS);
}

TEST(another_tmpdir_is_found_even_a_relative_one)
{
    require(mkdir(scratch("with space"), 0700) == 0);
    check_collects_shop(
        start_ready(WORDS(text_of("TMPDIR=%s", scratch("with space")), SHOP, SHOP_OBJECTS))->pid);
    check_collects_shop(
        start_ready(WORDS("TMPDIR=with space", "env", "-C", scratch_folder(), SHOP, SHOP_OBJECTS))->pid);
}

TEST(stale_sockets_and_those_of_similar_pids_are_passed_over)
{
    child *shop = start_own_shop();
    uint64_t pid = (uint64_t)shop->pid;
    uint64_t key = ep_ipc_socket_key(shop->pid);
    leave_stale_socket(pid, 0);
    leave_stale_socket(pid, key + 1);
    leave_stale_socket(pid * 10, key);
    check_collects_shop(shop->pid);

    child *other = child_start(WORDS("cat"));
    leave_stale_socket((uint64_t)other->pid, 1);
    assert_null(listed(other->pid));
    assert_contains(failure_for(other->pid), "is not a runtime that gcdump can dump");
}

TEST(a_name_must_be_that_of_exactly_one_process)
{
    const char *name = text_of("shop-%d", getpid());
    const char *out = scratch("out.gcdump");
    require(symlink(SHOP, scratch(name)) == 0);
    assert_contains(expect_status(run_gcdump("collect", "-n", name, "-o", out), 1).err,
                    "no process is named");
    child *first = start_ready(WORDS(scratch(name), SHOP_OBJECTS));
    expect_success(run_gcdump("collect", "-n", name, "-o", out));
    check_shop_dump(out, SHOP_CUSTOMERS);

    child *second = start_ready(WORDS(scratch(name), "100"));
    const char *message = expect_status(run_gcdump("collect", "-n", name, "-o", out), 1).err;
    assert_contains(message, text_of("%d is ", first->pid));
    assert_contains(message, text_of("%d is ", second->pid));
}

TEST(a_port_is_listened_on_until_a_suspended_process_connects)
{
    const char *port = scratch("port");
    child *shop = child_start(WORDS(text_of("DOTNET_DiagnosticPorts=%s", port), SHOP, SHOP_OBJECTS));
    expect_success(run_gcdump("collect", "--diagnostic-port", port, "--dry-run"));
    child_await(shop, "ready");
    expect_success(
        run_gcdump("collect", "--diagnostic-port", text_of("%s,listen", port), "-o", scratch("out")));
    check_shop_dump(scratch("out.gcdump"), SHOP_CUSTOMERS);
    assert_false(file_exists(port));
    assert_contains(expect_status(run_gcdump("collect", "--dport", text_of("%s,connect", port)), 1).err,
                    "nothing is listening");
}

TEST(listening_never_replaces_a_file)
{
    write_whole_file(scratch("port"), "mine", 4);
    assert_contains(expect_status(run_gcdump("collect", "--dport", scratch("port,listen")), 1).err,
                    "cannot listen");
    assert_string_equal(read_whole_file(scratch("port"), NULL), "mine");
}

TEST(a_process_that_has_ended_is_said_to_have)
{
    child *brief = child_start(WORDS("true"));
    require(waitid(P_PID, (id_t)brief->pid, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
    assert_contains(failure_for(brief->pid), "has ended");
    assert_contains(failure_for(INT32_MAX), "no such process");
}

TEST(diagnostics_that_are_off_are_named_with_their_variable)
{
    child *shop = start_ready(WORDS("DOTNET_EnableDiagnostics=0", SHOP, "100"));
    assert_contains(failure_for(shop->pid), "turned off by DOTNET_EnableDiagnostics=0");
}

TEST(a_deleted_socket_is_told_from_one_that_never_was)
{
    child *shop = start_own_shop();
    require(unlink(socket_of(shop)) == 0);
    assert_contains(failure_for(shop->pid), text_of("was deleted: %s", socket_of(shop)));
    assert_null(listed(shop->pid));
}

TEST(a_shell_wrapper_has_its_child_named)
{
    child *wrapper = start_ready(WORDS("sh", "-c", text_of("'%s' 100; exit", SHOP)));
    assert_contains(failure_for(wrapper->pid), text_of("child shop-heap, use -p %d", child_of(wrapper->pid)));
}

TEST(a_stopped_process_is_not_waited_for)
{
    child *shop = start_own_shop();
    kill(shop->pid, SIGSTOP);
    require(waitid(P_PID, (id_t)shop->pid, &(siginfo_t){0}, WSTOPPED) == 0);
    assert_contains(failure_for(shop->pid), "kill -CONT");
}

TEST(the_process_of_another_user_is_said_to_be)
{
    if (geteuid() != 0)
        skip_because("only root can act as another user");
    child *shop = start_own_shop();
    outcome result = run_shell(
        "setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/3 collect -p %d -o - 3<'%s'",
        shop->pid, built("gcdump"));
    assert_contains(expect_status(result, 1).err, "belongs to another user, root");
}

TEST(mono_without_the_module_is_told_how_to_start)
{
    const char *source =
        "class P { static void Main() { System.Console.WriteLine(\"ready\"); System.Console.Read(); } }";
    write_whole_file(scratch("p.cs"), source, strlen(source));
    expect_success(run_program(tool_path("mcs"), scratch("p.cs")));
    child *mono = start_ready(WORDS(tool_path("mono"), scratch("p.exe")));
    assert_contains(failure_for(mono->pid), "mono --profile=gcdump app.exe");
}

TEST_MAIN(CASE(ps_gives_the_name_the_runtime_and_the_socket),
          CASE(a_process_in_other_namespaces_with_a_private_tmp_is_found_by_its_outer_pid),
          CASE(a_path_that_is_too_long_only_from_outside_is_reached),
          CASE(an_absolute_link_is_followed_inside_the_container),
          CASE(a_private_tmp_without_a_pid_namespace_is_found),
          CASE(a_sidecar_that_shares_only_the_folder_uses_the_inner_pid),
          CASE(another_tmpdir_is_found_even_a_relative_one),
          CASE(stale_sockets_and_those_of_similar_pids_are_passed_over),
          CASE(a_name_must_be_that_of_exactly_one_process),
          CASE(a_port_is_listened_on_until_a_suspended_process_connects),
          CASE(listening_never_replaces_a_file), CASE(a_process_that_has_ended_is_said_to_have),
          CASE(diagnostics_that_are_off_are_named_with_their_variable),
          CASE(a_deleted_socket_is_told_from_one_that_never_was), CASE(a_shell_wrapper_has_its_child_named),
          CASE(a_stopped_process_is_not_waited_for), CASE(the_process_of_another_user_is_said_to_be),
          CASE(mono_without_the_module_is_told_how_to_start))
