#include "tests/collect/targets.h"

#include <unistd.h>

#include "eventpipe/ipc/socket.h"

child *start_ready(const char *const *words)
{
    child *started = child_start(words);
    child_await(started, "ready");
    return started;
}

child *start_own_shop(void)
{
    return start_ready(WORDS(built("samples/shop-heap"), SHOP_OBJECTS));
}

const char *socket_of(const child *process)
{
    return scratch(ep_ipc_name_socket((uint64_t)process->pid, ep_ipc_socket_key(process->pid)).text);
}

pid_t child_of(pid_t parent)
{
    outcome found = run_shell("grep -ls '^PPid:.%d$' /proc/[0-9]*/status | cut -d/ -f3", parent);
    pid_t pid = (pid_t)strtol(found.out, NULL, 10);
    require(pid > 0);
    return pid;
}

static int64_t count_of(const json_t *report, const char *type)
{
    const json_t *row = find_row(member(report, "types"), "name", type);
    return row ? integer_member(row, "count") : 0;
}

void check_shop_dump(const char *path, int64_t customers)
{
    json_t *report = gcdump_json("report", path);
    assert_true(json_is_true(member(report, "complete")));
    assert_int_equal(count_of(report, "Shop.Customer"), customers);
    assert_int_equal(count_of(report, "Shop.Order"), customers * 3);
    assert_int_equal(count_of(report, "Shop.Line"), customers * 9);
    assert_int_equal(count_of(report, "Shop.Product"), customers / 2);
}

void check_collects_shop(pid_t pid)
{
    const char *path = scratch("shop.gcdump");
    expect_success(run_gcdump("collect", "-p", text_of("%d", pid), "-o", path));
    check_shop_dump(path, SHOP_CUSTOMERS);
}

void need_namespaces(void)
{
    if (geteuid() != 0 || run_shell("unshare --mount --pid --fork --mount-proc true").status != 0)
        skip_because("making namespaces takes root, and a kernel that allows it");
}
