/* Finds a target's process and socket, or says why they cannot be reached. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "eventpipe/ipc/socket.h"
#include "gcdump/base/remedies.h"
#include "gcdump/collect/runtime_table.h"
#include "gcdump/collect/target.h"
#include "gcdump/process/socket_search.h"

/* Says why a process cannot be reached, and what to do about it. */

enum {
    NAMED_CHILDREN = 4,
    MAX_GENERATIONS = 16,
};

void gcd_explain_no_process(pid_t pid, ep_error *error)
{
    if (access("/proc/self", F_OK) != 0) {
        ep_error_set(error, EP_E_NOT_FOUND,
                     "cannot find process %d, because /proc is not mounted and %s holds no socket of it", pid,
                     ep_ipc_socket_folder(getenv("TMPDIR")));
        gcd_advise(error, GCD_TRY_PORT, "mount /proc, or {}");
        return;
    }
    if (kill(pid, 0) != 0 && errno == EPERM)
        ep_error_set(error, EP_E_SYSTEM,
                     "process %d belongs to another user, and /proc hides it; run gcdump as that user or as "
                     "root",
                     pid);
    else
        ep_error_set(error, EP_E_NOT_FOUND,
                     "no such process: %d; `gcdump ps` lists those that can be dumped, by the pids that "
                     "they have here",
                     pid);
}

void gcd_explain_no_access(const gcd_process *process, ep_error *error)
{
    gcd_user_name user = gcd_name_user(process->user);
    if (process->user != geteuid() && geteuid() != 0) {
        ep_error_set(error, EP_E_SYSTEM, "process %d (%s) belongs to another user, %s", process->pid,
                     process->name, user.text);
        gcd_advise(error, GCD_TRY_SUDO, "run gcdump as that user or as root: {} %d", process->pid);
        return;
    }
    ep_error_set(error, EP_E_SYSTEM,
                 "permission denied to look into process %d (%s) of user %s; run gcdump as that user "
                 "inside its container, or as root with the SYS_PTRACE and DAC_OVERRIDE capabilities",
                 process->pid, process->name, user.text);
}

static bool is_closed_to_us(pid_t pid)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/root/", pid);
    return access(path, F_OK) != 0 && (errno == EACCES || errno == EPERM);
}

static bool descends_from(const gcd_process *process, pid_t ancestor)
{
    gcd_process step = *process;
    for (int generation = 0; generation < MAX_GENERATIONS && step.parent != 0; generation++) {
        if (step.parent == ancestor)
            return true;
        if (!gcd_process_read(step.parent, &step))
            break;
    }
    return false;
}

static bool runs_a_runtime(gcd_socket_search *search, const gcd_process *process)
{
    gcd_process_runtime runtime;
    gcd_socket_place place;
    gcd_runtime_inspect(process->pid, &runtime);
    return runtime.kind != GCD_RUNTIME_UNKNOWN || gcd_socket_find(search, process, &place) != GCD_SOCKET_NONE;
}

/* False, leaving the error alone, if no runtime runs below the process. */
static bool explain_wrapper(const gcd_process *wrapper, ep_error *error)
{
    gcd_process *processes = NULL;
    size_t count = 0;
    if (!gcd_process_list(&processes, &count, NULL))
        return false;
    gcd_socket_search search = {0};
    size_t named = 0;
    for (size_t i = 0; i < count && named < NAMED_CHILDREN; i++) {
        const gcd_process *child = &processes[i];
        if (child->thread_count < 2 || !descends_from(child, wrapper->pid) || !runs_a_runtime(&search, child))
            continue;
        if (named++ == 0)
            ep_error_set(error, EP_E_NOT_FOUND, "process %d (%s) is only a wrapper", wrapper->pid,
                         wrapper->name);
        gcd_program program;
        gcd_process_program(child, &program);
        gcd_advise(error, GCD_TRY_PID, "for its child %s, {} %d", program.name, child->pid);
    }
    gcd_socket_search_free(&search);
    free(processes);
    return named > 0;
}

/* The variable that turns the process's diagnostics off, or NULL. */
static const char *diagnostics_switch(pid_t pid)
{
    static const char *const names[] = {"DOTNET_EnableDiagnostics", "DOTNET_EnableDiagnostics_IPC",
                                        "COMPlus_EnableDiagnostics", "COMPlus_EnableDiagnostics_IPC"};
    for (size_t i = 0; i < EP_COUNT_OF(names); i++) {
        char *value = gcd_process_variable(pid, names[i]);
        bool off = value && strcmp(value, "0") == 0;
        free(value);
        if (off)
            return names[i];
    }
    return NULL;
}

static void explain_socket_never_made(const gcd_process *process, const gcd_process_runtime *runtime,
                                      ep_error *error)
{
    char *tmpdir = gcd_process_variable(process->pid, "TMPDIR");
    const char *folder = ep_ipc_socket_folder(tmpdir);
    ep_ipc_socket_name name =
        ep_ipc_name_socket((uint64_t)process->inner_pid, ep_ipc_socket_key(process->pid));
    ep_error_set(error, EP_E_NOT_FOUND, "process %d (%s) runs %s but has no diagnostics socket in %s",
                 process->pid, process->name, runtime->label, folder);
    if (strlen(folder) + 1 + strlen(name.text) >= sizeof((struct sockaddr_un){0}.sun_path))
        ep_error_advise(error, "that path is too long for a socket, so restart it with a shorter TMPDIR");
    else
        ep_error_advise(error, "if it is not just starting, restart it with TMPDIR set to a folder that it "
                               "can write to, and with diagnostics not turned off in its runtimeconfig.json");
    free(tmpdir);
}

static void explain_by_runtime(const gcd_process *process, const gcd_process_runtime *runtime,
                               ep_error *error)
{
    const char *variable = diagnostics_switch(process->pid);
    if (runtime->kind == GCD_RUNTIME_PLAIN_MONO)
        ep_error_set(error, EP_E_UNSUPPORTED,
                     "process %d (%s) runs Mono without gcdump's module; start it with `mono "
                     "--profile=gcdump app.exe`; Mono is silent when a module does not load, so if you did, "
                     "install libmono-profiler-gcdump.so or put its folder in LD_LIBRARY_PATH",
                     process->pid, process->name);
    else if (runtime->lacks_eventpipe)
        ep_error_set(error, EP_E_UNSUPPORTED,
                     "process %d (%s) is a NativeAOT program that was published without EventSourceSupport, "
                     "so it has no diagnostics socket; publish it with EventSourceSupport=true, for .NET 10 "
                     "or later and with workstation GC",
                     process->pid, process->name);
    else if (variable)
        ep_error_set(error, EP_E_UNSUPPORTED,
                     "process %d (%s) has diagnostics turned off by %s=0; restart it without that variable",
                     process->pid, process->name, variable);
    else if (runtime->kind != GCD_RUNTIME_UNKNOWN)
        explain_socket_never_made(process, runtime, error);
    else
        ep_error_set(error, EP_E_UNSUPPORTED,
                     "process %d (%s) is not a runtime that gcdump can dump: that takes .NET Core 3.1 or "
                     "later, Mono with --profile=gcdump, or a program that links libgcdump-runtime; `gcdump "
                     "ps` lists those that are running",
                     process->pid, process->name);
}

static void suggest_memory(const gcd_process_runtime *runtime, ep_error *error)
{
    if (runtime->kind == GCD_RUNTIME_DOTNET && !runtime->guessed && gcd_behaviour_of(runtime)->has_known_heap)
        gcd_advise(error, GCD_TRY_MEMORY_METHOD, "or, with the right to trace it, {}, which needs no socket");
}

void gcd_explain_no_socket(const gcd_process *process, gcd_socket_state state, const gcd_socket_place *place,
                           ep_error *error)
{
    gcd_process_runtime runtime;
    gcd_runtime_inspect(process->pid, &runtime);
    if (state == GCD_SOCKET_DELETED) {
        ep_error_set(error, EP_E_NOT_FOUND,
                     "the diagnostics socket of process %d (%s) was deleted: %s; only a restart makes a new "
                     "one, so first exempt dotnet-diagnostic-* from whatever cleans that folder, or give the "
                     "process a TMPDIR of its own",
                     process->pid, process->name, place->inner_path);
        suggest_memory(&runtime, error);
        return;
    }
    if (runtime.kind == GCD_RUNTIME_UNKNOWN && explain_wrapper(process, error))
        return;
    if (is_closed_to_us(process->pid))
        gcd_explain_no_access(process, error);
    else
        explain_by_runtime(process, &runtime, error);
    suggest_memory(&runtime, error);
}

/* From a pid, a name or a port in the options to a target's process and socket. */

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
