#include "gcdump/collect/target.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "eventpipe/ipc/socket.h"
#include "gcdump/base/remedies.h"
#include "gcdump/collect/diagnosis.h"
#include "gcdump/collect/finding.h"

enum {
    EXIT_PATIENCE_MS = 1000
};

typedef struct introduction {
    uint64_t pid;
    char command_line[1024], version[64], system[16];
} introduction;

/* .NET Core 3.1 tells nothing, and .NET 5 no version. */
static bool ask_who_it_is(gcd_target *target, introduction *answer, ep_error *error)
{
    ep_ipc_process_info info = {0};
    ep_buffer storage = {0};
    bool answered = ep_ipc_query_process(&target->client, &info, &storage, error);
    *answer = (introduction){.pid = info.pid};
    GCD_SET_TEXT(answer->command_line, info.command_line);
    GCD_SET_TEXT(answer->system, info.os);
    GCD_SET_TEXT(answer->version, info.runtime_version);
    ep_buffer_free(&storage);
    return answered || error->status == EP_E_UNSUPPORTED;
}

/* A runtime that connects to us may be suspended until we let it go. */
static bool resume_if_listening(gcd_target *target, ep_error *error)
{
    return target->client.listener < 0 || ep_ipc_resume_runtime(&target->client, error) ||
           error->status == EP_E_UNSUPPORTED;
}

/* Behind a port, the server may be only a router that stands in for the runtime. */
static void identify_peer(gcd_target *target, const introduction *answer)
{
    gcd_process peer;
    if (target->process.pid == 0 && !target->behind_router && target->client.peer != 0 &&
        gcd_process_read(target->client.peer, &peer) &&
        (answer->pid == 0 || answer->pid == (uint64_t)peer.inner_pid))
        gcd_adopt_process(target, peer.pid);
}

/* Where this does not know, the trace may. */
static uint64_t family_of(const gcd_runtime *runtime)
{
    if (runtime->guessed)
        return GCD_FAMILY_UNKNOWN;
    return runtime->kind == GCD_RUNTIME_DOTNET        ? GCD_FAMILY_CORECLR
           : runtime->kind == GCD_RUNTIME_NATIVE_AOT  ? GCD_FAMILY_NATIVEAOT
           : runtime->kind == GCD_RUNTIME_DOTNET_MONO ? GCD_FAMILY_MONO
                                                      : GCD_FAMILY_UNKNOWN;
}

static void gather_facts(gcd_target *target, const introduction *answer)
{
    const gcd_process *process = &target->process;
    gcd_process_facts *facts = &target->facts;
    if (process->pid != 0) {
        gcd_program program;
        gcd_process_program(process, &program);
        GCD_SET_TEXT(facts->name, ep_text_of(program.name));
        GCD_SET_TEXT(facts->command_line, ep_text_of(program.command_line));
        gcd_runtime_inspect(process->pid, &target->runtime);
        target->start_key = ep_ipc_socket_key(process->pid);
    } else {
        gcd_name_command_line(answer->command_line, facts->name, sizeof facts->name);
        GCD_SET_TEXT(facts->command_line, ep_text_of(answer->command_line));
    }
    /* Only on Linux does a command line tell the runtime. */
    bool on_linux = strcmp(answer->system, "Linux") == 0 && !target->behind_router;
    gcd_runtime_learn(&target->runtime, answer->version, on_linux ? answer->command_line : "");
    target->behaviour = gcd_behaviour_of(&target->runtime);
    GCD_SET_TEXT(facts->runtime, ep_text_of(target->runtime.label));
    facts->family = family_of(&target->runtime);
    facts->start_ticks = target->start_key;
    facts->runtime_pid = answer->pid ? answer->pid : (uint64_t)process->inner_pid;
    facts->pid = process->pid ? (uint64_t)process->pid : facts->runtime_pid;
    (void)gethostname(facts->machine, sizeof facts->machine - 1);
}

static bool meet(gcd_target *target, ep_error *error)
{
    if (target->process.state == 'T')
        return ep_fail(error, EP_E_UNSUPPORTED,
                       "process %d (%s) is stopped, so it cannot answer; let it run with `kill -CONT %d`",
                       target->process.pid, target->process.name, target->process.pid);
    target->had_other_clients =
        target->client.listener >= 0 || gcd_socket_has_clients(target->process.pid, target->socket.path);
    introduction answer;
    if (!ask_who_it_is(target, &answer, error) || !resume_if_listening(target, error)) {
        gcd_target_explain(target, error);
        return false;
    }
    identify_peer(target, &answer);
    gather_facts(target, &answer);
    if (strcmp(target->facts.name, "dotnet-dsrouter") == 0)
        gcd_notify(target->poller.options->observer, GCD_WARNING,
                   "this is dotnet-dsrouter itself; for the application behind it, take the path that the "
                   "router serves and " GCD_REMEDY_PORT);
    return true;
}

/* Reading memory works on a process that has no socket, is stopped, or no longer answers. */
static bool open_as_needed(gcd_target *target, const gcd_collect_options *options, ep_error *error)
{
    if (options->method != GCD_COLLECT_MEMORY || options->port || options->allocations_ns != 0)
        return gcd_find_server(target, options, error) && meet(target, error);
    if (!gcd_find_process(target, options, error))
        return false;
    gather_facts(target, &(introduction){0});
    return true;
}

gcd_target *gcd_target_open(const gcd_collect_options *options, ep_error *error)
{
    gcd_target *target = calloc(1, sizeof *target);
    if (!target) {
        (void)ep_fail_memory(error, "the target");
        return NULL;
    }
    target->client.listener = -1;
    target->exit_watch.pidfd = -1;
    gcd_poller_start(&target->poller, options);
    if (open_as_needed(target, options, error))
        return target;
    gcd_target_close(target);
    return NULL;
}

void gcd_target_close(gcd_target *target)
{
    if (!target)
        return;
    gcd_poller_stop(&target->poller);
    ep_ipc_client_close(&target->client);
    gcd_exit_watch_close(&target->exit_watch);
    gcd_target_drop_copy(target);
    free(target);
}

bool gcd_target_await_server(gcd_target *target, ep_error *error)
{
    ep_ipc_process_info info;
    ep_buffer storage = {0};
    bool answered = ep_ipc_query_process(&target->client, &info, &storage, error);
    ep_buffer_free(&storage);
    return answered || error->status == EP_E_UNSUPPORTED;
}

bool gcd_target_refresh(gcd_target *target)
{
    pid_t pid = target->process.pid;
    return pid == 0 || (gcd_process_read(pid, &target->process) && target->process.state != 'Z' &&
                        (target->start_key == 0 || target->start_key == ep_ipc_socket_key(pid)));
}

bool gcd_target_has_ended(gcd_target *target)
{
    if (target->process.pid == 0)
        return false;
    gcd_exit_watch_wait(&target->exit_watch, EXIT_PATIENCE_MS);
    return !gcd_target_refresh(target);
}

void gcd_target_explain_ending(const gcd_target *target, const char *when, ep_error *error)
{
    gcd_exit_watch_wait(&target->exit_watch, EXIT_PATIENCE_MS); /* Its other threads may be ending still. */
    ep_error_set(error, EP_E_NOT_FOUND, "process %d (%s) ended %s: %s", target->exit_watch.pid,
                 *target->facts.name ? target->facts.name : target->process.name, when,
                 gcd_describe_ending(&target->exit_watch).text);
}

bool gcd_is_lost_contact(const ep_error *error)
{
    int cause = error->system_error;
    return cause == ECONNRESET || cause == ECONNREFUSED || cause == ENOENT;
}

void gcd_target_explain(gcd_target *target, ep_error *error)
{
    const gcd_collect_options *options = target->poller.options;
    const char *path = target->socket.path;
    int cause = error->system_error;
    bool nobody_there = cause == ECONNREFUSED || cause == ENOENT;
    if (gcd_is_lost_contact(error) ? gcd_target_has_ended(target) : !gcd_target_refresh(target))
        gcd_target_explain_ending(target, target->behaviour ? "during the dump" : "before the dump", error);
    else if (cause == EACCES && target->process.pid != 0)
        gcd_explain_no_access(&target->process, error);
    else if (cause == EACCES)
        ep_error_set(error, EP_E_SYSTEM, "permission denied on %s; run gcdump as the user who owns it", path);
    else if (nobody_there && target->process.pid != 0)
        gcd_explain_no_socket(&target->process, cause == ENOENT ? GCD_SOCKET_DELETED : GCD_SOCKET_NONE,
                              &target->socket, error);
    else if ((nobody_there || cause == ESRCH) && !options->port && target->process.pid == 0)
        gcd_explain_no_process(target->client.peer, error);
    else if (nobody_there)
        ep_error_set(error, EP_E_NOT_FOUND,
                     "nothing is listening on %s; check the path, or add \",listen\" to wait for a process "
                     "that has it in DOTNET_DiagnosticPorts",
                     path);
    else if (error->status == EP_E_MALFORMED || cause == ECONNRESET)
        ep_error_prefix(error, "%s", path);
}
