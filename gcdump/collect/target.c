#include "gcdump/collect/target.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "eventpipe/base/command_line.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/ipc/socket.h"
#include "gcdump/base/remedies.h"
#include "gcdump/collect/core_pipe.h"
#include "gcdump/process/root.h"

#define PATIENCE_FOR_TURN (600 * EP_SECOND_NS)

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
    memcpy(target->cookie, info.cookie, sizeof target->cookie);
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
static uint64_t family_of(const gcd_process_runtime *runtime)
{
    if (runtime->guessed)
        return GCD_FAMILY_UNKNOWN;
    return runtime->kind == GCD_RUNTIME_DOTNET        ? GCD_FAMILY_CORECLR
           : runtime->kind == GCD_RUNTIME_NATIVE_AOT  ? GCD_FAMILY_NATIVEAOT
           : runtime->kind == GCD_RUNTIME_DOTNET_MONO ? GCD_FAMILY_MONO
                                                      : GCD_FAMILY_UNKNOWN;
}

/* The socket's name holds the same start time. Where it has none, the runtime's cookie is as unique. */
static uint64_t key_from_outside(const gcd_target *target)
{
    uint64_t pid = 0, key = 0;
    if (ep_ipc_parse_socket_name(basename(target->socket.path), &pid, &key) && key != 0)
        return key;
    uint32_t start = 0;
    memcpy(&start, target->cookie, sizeof start);
    return start;
}

static void gather_facts(gcd_target *target, const introduction *answer)
{
    const gcd_process *process = &target->process;
    gcd_process_facts *facts = &target->facts;
    if (process->pid != 0) {
        gcd_program program;
        gcd_process_program(process, &program);
        GCD_SET_TEXT(facts->name, ep_text_of(program.name));
        GCD_SET_TEXT(facts->command_line, ep_text_of(program.bare_command_line));
        gcd_runtime_inspect(process->pid, &target->runtime);
        target->start_key = ep_ipc_socket_key(process->pid);
    } else {
        gcd_name_command_line(answer->command_line, facts->name, sizeof facts->name);
        GCD_SET_TEXT(facts->command_line, ep_text_of(answer->command_line));
        ep_cut_arguments(facts->command_line, strlen(facts->command_line), ' ');
    }
    /* Only on Linux does a command line tell the runtime. */
    bool on_linux = strcmp(answer->system, "Linux") == 0 && !target->behind_router;
    gcd_runtime_learn(&target->runtime, answer->version, on_linux ? answer->command_line : "");
    target->behaviour = gcd_behaviour_of(&target->runtime);
    GCD_SET_TEXT(facts->runtime, ep_text_of(target->runtime.label));
    facts->family = family_of(&target->runtime);
    target->is_elsewhere = process->pid == 0 && *answer->system && !on_linux;
    facts->start_ticks = process->pid ? target->start_key : key_from_outside(target);
    facts->runtime_pid = answer->pid ? answer->pid : (uint64_t)process->inner_pid;
    facts->pid = process->pid ? (uint64_t)process->pid : facts->runtime_pid;
    gcd_process_host_name(process->pid, facts->machine, sizeof facts->machine);
    facts->age_ms = process->pid ? gcd_age_ms(target->start_key) : 0;
}

static bool meet(gcd_target *target, ep_error *error)
{
    if (target->process.state == 'T')
        return ep_fail(error, EP_E_UNSUPPORTED,
                       "process %d (%s) is stopped, so it cannot answer; let it run with `kill -CONT %d`",
                       target->process.pid, target->process.name, target->process.pid);
    if (*target->socket.path && (target->process.pid == 0 || target->process.tracer != 0))
        gcd_release_abandoned_pipes(target);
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
                   "router serves and %s",
                   gcd_remedy_for(target->poller.options->observer, GCD_TRY_PORT));
    return true;
}

static bool open_without_socket(gcd_target *target, const gcd_collect_options *options, ep_error *error)
{
    if (target->process.pid == 0 && !gcd_find_process(target, options, error))
        return false;
    gather_facts(target, &(introduction){0});
    return true;
}

/* Reading memory works on a process that has no socket, is stopped, or no longer answers. */
static bool open_as_needed(gcd_target *target, const gcd_collect_options *options, ep_error *error)
{
    bool needs_socket = options->port || options->allocations_ns != 0 || gcd_options_want_trace(options);
    if (options->method == GCD_COLLECT_MEMORY && !needs_socket)
        return open_without_socket(target, options, error);
    if (gcd_find_server(target, options, error) && meet(target, error))
        return true;
    ep_error ignored;
    gcd_heap_survey survey;
    bool has_time = options->timeout_ns == 0 || ep_now_ns() - target->poller.started_ns < options->timeout_ns;
    if (options->method != GCD_COLLECT_AUTO || needs_socket || target->behind_router || !has_time ||
        error->status == EP_E_CANCELLED || !open_without_socket(target, options, &ignored) ||
        !gcd_memory_survey(target->process.pid, &survey, &ignored))
        return false;
    target->no_socket = *error;
    *target->socket.path = '\0';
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
    target->turn = -1;
    gcd_poller_start(&target->poller, options);
    if (open_as_needed(target, options, error))
        return target;
    gcd_target_free(target);
    return NULL;
}

void gcd_target_free(gcd_target *target)
{
    gcd_poller_stop(&target->poller);
    ep_ipc_client_close(&target->client);
    gcd_exit_watch_close(&target->exit_watch);
    gcd_target_drop_copy(target);
    free(target);
}

bool gcd_target_await_server(gcd_target *target, ep_error *error)
{
    ep_ipc_process_info info = {0};
    ep_buffer storage = {0};
    bool answered = ep_ipc_query_process(&target->client, &info, &storage, error);
    target->is_gone |=
        answered && target->process.pid == 0 && memcmp(info.cookie, target->cookie, sizeof info.cookie) != 0;
    ep_buffer_free(&storage);
    return answered || error->status == EP_E_UNSUPPORTED;
}

/* Turns. The lock is on the folder of the process's socket, which all who can reach the process share, at the
 * offset of its pid. A folder takes only shared locks, so each takes one and then looks for another's. */

static int open_folder_for_turns(const gcd_target *target)
{
    pid_t pid = target->process.pid;
    if (*target->socket.path)
        return open(gcd_folder_of(target->socket.path).text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char *tmpdir = gcd_process_variable(pid, "TMPDIR");
    int folder = gcd_open_in_process(pid, ep_ipc_socket_folder(tmpdir), O_RDONLY | O_DIRECTORY, NULL);
    free(tmpdir);
    return folder >= 0 ? folder : gcd_open_in_process(pid, "/", O_RDONLY | O_DIRECTORY, NULL);
}

/* Where there are no such locks, the turn is always ours. */
static bool take_turn(const gcd_target *target)
{
    struct flock ours = {
        .l_type = F_RDLCK, .l_start = (off_t)(target->facts.runtime_pid % INT_MAX), .l_len = 1};
    struct flock other = ours;
    other.l_type = F_WRLCK;
    if (fcntl(target->turn, F_OFD_SETLK, &ours) != 0 || fcntl(target->turn, F_OFD_GETLK, &other) != 0 ||
        other.l_type == F_UNLCK)
        return true;
    ours.l_type = F_UNLCK;
    (void)fcntl(target->turn, F_OFD_SETLK, &ours);
    return false;
}

bool gcd_target_await_turn(gcd_target *target, ep_error *error)
{
    gcd_poller *poller = &target->poller;
    target->turn = open_folder_for_turns(target);
    if (take_turn(target))
        return true;
    gcd_notify(poller->options->observer, GCD_NOTICE,
               "another gcdump is dumping this process; waiting for it to finish");
    poller->activity = "waiting for another gcdump";
    poller->allowance_ns = PATIENCE_FOR_TURN;
    bool is_waiting = true;
    do {
        /* Two that have met must not meet again. */
        ep_sleep_ns(ep_now_ns() % EP_MILLISECOND_NS * 10);
        is_waiting = gcd_poller_step(poller, error);
    } while (is_waiting && !take_turn(target));
    poller->allowance_ns = 0;
    poller->heard_ns = ep_now_ns();
    if (!is_waiting)
        gcd_target_end_turn(target);
    return is_waiting;
}

void gcd_target_end_turn(gcd_target *target)
{
    if (target->turn >= 0)
        close(target->turn);
    target->turn = -1;
}

/* Its end. */

bool gcd_target_refresh(gcd_target *target)
{
    pid_t pid = target->process.pid;
    if (pid == 0)
        return !target->is_gone;
    return gcd_process_read(pid, &target->process) && target->process.state != 'Z' &&
           (target->start_key == 0 || target->start_key == ep_ipc_socket_key(pid));
}

/* Only the socket of a runtime that we have met, and that we dial, tells of its end. */
static bool is_known_by_socket(const gcd_target *target)
{
    return target->process.pid == 0 && target->behaviour && target->client.listener < 0 &&
           !target->behind_router;
}

bool gcd_target_lives(gcd_target *target)
{
    ep_error error;
    if (is_known_by_socket(target) && !target->is_gone && !gcd_target_await_server(target, &error))
        target->is_gone = error.system_error == ECONNREFUSED || error.system_error == ENOENT;
    return gcd_target_refresh(target);
}

bool gcd_target_has_ended(gcd_target *target)
{
    if (target->process.pid != 0)
        gcd_exit_watch_wait(&target->exit_watch, EXIT_PATIENCE_MS);
    else if (is_known_by_socket(target) && gcd_target_lives(target))
        ep_sleep_ns(EXIT_PATIENCE_MS * EP_MILLISECOND_NS / 4);
    return !gcd_target_lives(target);
}

void gcd_target_explain_ending(const gcd_target *target, const char *when, ep_error *error)
{
    const char *name = *target->facts.name ? target->facts.name : target->process.name;
    if (target->is_gone) {
        ep_error_set(error, EP_E_NOT_FOUND,
                     "process %llu (%s) ended %s: it no longer answers on its socket, and whether the kernel "
                     "killed it for want of memory cannot be seen from here",
                     (unsigned long long)target->facts.pid, name, when);
        return;
    }
    gcd_exit_watch_wait(&target->exit_watch, EXIT_PATIENCE_MS); /* Its other threads may be ending still. */
    ep_error_set(error, EP_E_NOT_FOUND, "process %d (%s) ended %s: %s", target->exit_watch.pid, name, when,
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
