#include "gcdump/collect/finding.h"

#include <errno.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include "eventpipe/ipc/socket.h"
#include "gcdump/base/remedies.h"
#include "gcdump/collect/diagnosis.h"
#include "gcdump/process/listing.h"

static bool check_alive(const gcd_process *process, ep_error *error)
{
    if (process->leader != process->pid) {
        ep_error_set(error, EP_E_NOT_FOUND, "%d is a thread, not a process", process->pid);
        return gcd_advise(error, GCD_TRY_PID, "{} %d", process->leader);
    }
    if (process->state == 'Z')
        return ep_fail(error, EP_E_NOT_FOUND,
                       "process %d (%s) has ended; `gcdump ps` lists those that can be dumped", process->pid,
                       process->name);
    return true;
}

static bool find_socket_of(pid_t pid, gcd_target *target, ep_error *error)
{
    gcd_socket_place *place = &target->socket;
    gcd_process process;
    if (!gcd_process_read(pid, &process)) {
        if (gcd_socket_find_by_name(pid, place))
            return true;
        gcd_explain_no_process(pid, error);
        return false;
    }
    if (!check_alive(&process, error))
        return false;
    gcd_socket_search search = {0};
    target->behind_router = gcd_socket_find_router(&search, &process, place);
    gcd_socket_state state =
        target->behind_router ? GCD_SOCKET_FOUND : gcd_socket_find(&search, &process, place);
    gcd_socket_search_free(&search);
    if (state != GCD_SOCKET_FOUND)
        gcd_explain_no_socket(&process, state, place, error);
    return state == GCD_SOCKET_FOUND;
}

void gcd_adopt_process(gcd_target *target, pid_t pid)
{
    if (gcd_process_read(pid, &target->process))
        gcd_exit_watch_open(&target->exit_watch, pid);
}

static bool reach_process(gcd_target *target, const gcd_collect_options *options, ep_error *error)
{
    pid_t pid = options->pid;
    if ((options->name && !gcd_find_named(options->name, &pid, error)) || !find_socket_of(pid, target, error))
        return false;
    ep_ipc_client_dial(&target->client, target->socket.path, gcd_poller_waiter(&target->poller));
    target->client.peer = pid;
    if (target->behind_router)
        gcd_notify(options->observer, GCD_NOTICE,
                   "process %d is a router, so the dump is of the application behind it", pid);
    else
        gcd_adopt_process(target, pid);
    return true;
}

/* With no tag: dial what is served, or has the name of a runtime's own socket; otherwise listen. */
static bool should_listen(const char *path)
{
    uint64_t pid = 0;
    uint64_t key = 0;
    if (ep_ipc_parse_socket_name(basename(path), &pid, &key))
        return false;
    int probe = ep_ipc_dial(path, SOCK_NONBLOCK);
    if (probe >= 0)
        close(probe);
    return probe < 0 && (errno == ENOENT || errno == ECONNREFUSED);
}

static bool reach_port(gcd_target *target, const gcd_collect_options *options, ep_error *error)
{
    char *path = target->socket.path;
    if (snprintf(path, PATH_MAX, "%s", options->port) >= PATH_MAX)
        return ep_fail(error, EP_E_ARGUMENT, "the path of the diagnostic port is too long");
    char *tag = strrchr(path, ',');
    bool listens = tag && strcasecmp(tag, ",listen") == 0;
    if (listens || (tag && strcasecmp(tag, ",connect") == 0))
        *tag = '\0';
    else if (tag && !strchr(tag, '/') && access(path, F_OK) != 0)
        return ep_fail(error, EP_E_ARGUMENT, "a diagnostic port is PATH, PATH,connect or PATH,listen");
    else
        listens = should_listen(path);

    if (!listens) {
        ep_ipc_client_dial(&target->client, path, gcd_poller_waiter(&target->poller));
        return true;
    }
    if (!ep_ipc_client_listen(&target->client, path, gcd_poller_waiter(&target->poller), error))
        return false;
    target->poller.activity = "waiting for a runtime to connect";
    gcd_notify(options->observer, GCD_NOTICE, "waiting for a process that has DOTNET_DiagnosticPorts=%s",
               path);
    return true;
}

bool gcd_find_server(gcd_target *target, const gcd_collect_options *options, ep_error *error)
{
    return (options->port ? reach_port : reach_process)(target, options, error);
}

bool gcd_find_process(gcd_target *target, const gcd_collect_options *options, ep_error *error)
{
    pid_t pid = options->pid;
    if (options->name && !gcd_find_named(options->name, &pid, error))
        return false;
    gcd_adopt_process(target, pid);
    if (target->process.pid == 0) {
        gcd_explain_no_process(pid, error);
        return false;
    }
    return check_alive(&target->process, error);
}
