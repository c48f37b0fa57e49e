/* Starting and stopping the runtime's side: the server, its providers and the dump thread. */
#include <errno.h>
#include <gcdump/host.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "eventpipe/base/guest.h"
#include "eventpipe/base/version.h"
#include "eventpipe/ipc/message.h"
#include "eventpipe/server/server.h"
#include "runtime/code/code.h"
#include "runtime/dump/dumper.h"
#include "runtime/dump/trace_file.h"
#include "runtime/sized_struct.h"

/* The strings are never freed, because a dump may still be running when the process exits. */
static struct {
    atomic_bool started;
    pid_t pid; /* Of the process that started. */
    char host_name[64], version[128];
    char program_name[256];
    char spool_folder[PATH_MAX];
    char notice[128];
    ep_error error;
} runtime;

static ep_provider *const providers[] = {&gcrt_dump_provider, &gcrt_values_provider, GCRT_CODE_PROVIDERS};

const char *gcrt_error_message(void)
{
    return runtime.error.message;
}

static gcrt_status refuse(gcrt_status status, const char *message)
{
    ep_error_set(&runtime.error, EP_E_ARGUMENT, "%s", message);
    return status;
}

static gcrt_status status_of_error(void)
{
    if (runtime.error.status == EP_E_ARGUMENT)
        return GCRT_E_ARGUMENT;
    return runtime.error.status == EP_E_MEMORY ? GCRT_E_MEMORY : GCRT_E_SYSTEM;
}

static bool is_on_disk(const char *folder)
{
    struct statfs status;
    return statfs(folder, &status) == 0 && !gcrt_is_in_memory(&status);
}

/* A spool in a file system that lives in memory would count against the target after all. */
static const char *default_spool_folder(void)
{
    const char *tmpdir = secure_getenv("TMPDIR");
    if (tmpdir && *tmpdir)
        return tmpdir;
    return !is_on_disk("/tmp") && is_on_disk("/var/tmp") && access("/var/tmp", W_OK) == 0 ? "/var/tmp"
                                                                                          : "/tmp";
}

static void choose_spool_folder(const char *hosts_choice)
{
    const char *folder = secure_getenv("GCDUMP_SPOOL_DIR");
    if (!folder || !*folder)
        folder = hosts_choice && *hosts_choice ? hosts_choice : default_spool_folder();
    /* A folder that is missing now is reported by the dump that needs it. */
    if (!realpath(folder, runtime.spool_folder))
        (void)snprintf(runtime.spool_folder, sizeof runtime.spool_folder, "%s", folder);
}

static void keep_options(const gcrt_options *options)
{
    (void)snprintf(runtime.host_name, sizeof runtime.host_name, "%s",
                   options->host_name ? options->host_name : "host");
    (void)snprintf(runtime.version, sizeof runtime.version, EP_IPC_OWN_HOST_PREFIX EP_VERSION "-%s",
                   runtime.host_name);
    (void)snprintf(runtime.program_name, sizeof runtime.program_name, "%s",
                   options->program_name ? options->program_name : program_invocation_short_name);
    choose_spool_folder(options->spool_folder);
}

static bool start_serving(const gcrt_options *options)
{
    ep_server_options server = {.providers = providers,
                                .provider_count = EP_COUNT_OF(providers),
                                .program_name = runtime.program_name,
                                .runtime_version = runtime.version,
                                .other_command = gcrt_perf_command};
    if (!gcrt_code_start(options, runtime.program_name, &runtime.error))
        return false;
    if (ep_server_start(&server, &runtime.error))
        return true;
    gcrt_code_stop();
    return false;
}

static void stop_serving(void)
{
    if (!atomic_exchange(&runtime.started, false))
        return;
    gcrt_sampler_hurry();
    ep_server_stop();
}

/* Waits only a bounded time for anything of the host's: the exiting thread may be the one that a dump wants
 * to stop, or be inside a hook or a report. A child that was made without the fork handlers has none of our
 * threads, and shares the parent's descriptors. */
static void stop_at_exit(void)
{
    if (runtime.pid != getpid())
        return;
    gcrt_file_request_await();
    stop_serving();
}

static void forget_in_child(void)
{
    atomic_store(&runtime.started, false);
    gcrt_dumper_forget();
    gcrt_code_forget();
}

static void watch_exit_and_forks(void)
{
    (void)atexit(stop_at_exit);
    pthread_atfork(NULL, NULL, forget_in_child);
}

gcrt_status gcrt_start(const gcrt_options *options)
{
    gcrt_options copy = {.struct_size = sizeof copy};
    if (options && !gcrt_copy_sized(&copy, sizeof copy, options))
        return refuse(GCRT_E_ARGUMENT, "gcrt_options has no struct_size, or sets a field that this version "
                                       "of the library does not know");
    if (atomic_load(&runtime.started))
        return refuse(GCRT_E_STATE, "gcrt_start has already been called");

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_exit_and_forks);
    runtime.pid = getpid();
    keep_options(&copy);
    gcrt_dumper_rewind();
    if (!start_serving(&copy))
        return status_of_error();
    atomic_store(&runtime.started, true);
    ep_server_await_resume();
    return GCRT_OK;
}

void gcrt_stop(void)
{
    gcrt_dumper_disable();
    stop_serving();
    gcrt_code_stop();
}

/* An unknown value is no reason to go without dumps. Gives what each dump says of it, or NULL. */
static const char *choose_snapshot(gcrt_heap_walker *walker)
{
    const char *setting = secure_getenv("GCDUMP_SNAPSHOT");
    char copy[64];
    (void)snprintf(copy, sizeof copy, "%s", setting ? setting : "");
    const char *choice = ep_trimmed(copy);
    if (strcasecmp(choice, "fork") == 0) {
        walker->flags |= GCRT_WALKER_FORKS;
    } else if (strcasecmp(choice, "in-place") == 0) {
        walker->flags &= ~(uint32_t)GCRT_WALKER_FORKS;
    } else if (*choice) {
        (void)snprintf(runtime.notice, sizeof runtime.notice,
                       "the process ignored GCDUMP_SNAPSHOT=%s; give fork or in-place", choice);
        return runtime.notice;
    }
    return NULL;
}

gcrt_status gcrt_dumps_enable(const gcrt_heap_walker *walker)
{
    gcrt_heap_walker copy;
    if (!gcrt_copy_sized(&copy, sizeof copy, walker) || !copy.walk_heap ||
        (copy.flags & ~(uint32_t)GCRT_WALKER_FORKS))
        return refuse(GCRT_E_ARGUMENT, "gcrt_heap_walker has no struct_size or no walk_heap, or sets a field "
                                       "that this version of the library does not know");
    if (!atomic_load(&runtime.started) || gcrt_dumper_is_enabled())
        return refuse(GCRT_E_STATE, "call gcrt_dumps_enable once, after gcrt_start has succeeded");
    const char *notice = choose_snapshot(&copy);
    return gcrt_dumper_enable(&copy, runtime.spool_folder, runtime.host_name, notice, &runtime.error)
               ? GCRT_OK
               : status_of_error();
}

void gcrt_dumps_disable(void)
{
    gcrt_dumper_disable();
}

gcrt_status gcrt_dump_to_file(const char *path, unsigned flags)
{
    return gcrt_file_request(path, flags, &runtime.error);
}
