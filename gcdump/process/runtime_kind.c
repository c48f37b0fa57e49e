#include "gcdump/process/runtime_kind.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#include "eventpipe/ipc/message.h"
#include "gcdump/process/procfs.h"

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void set_runtime(gcd_runtime *runtime, gcd_runtime_kind kind, const char *label)
{
    *runtime = (gcd_runtime){.kind = kind};
    (void)snprintf(runtime->label, sizeof runtime->label, "%s", label);
}

/* The version ends where a path or build metadata goes on. */
static void set_dotnet_version(gcd_runtime *runtime, const char *version)
{
    runtime->major = (unsigned)strtoul(version, NULL, 10);
    (void)snprintf(runtime->label, sizeof runtime->label, ".NET %s%.*s", runtime->major < 5 ? "Core " : "",
                   (int)strcspn(version, "/+\n"), version);
}

static void inspect_libraries(const char *maps, gcd_runtime *runtime)
{
    static const char framework_folder[] = "/Microsoft.NETCore.App/";
    if (strstr(maps, "/libmono-profiler-gcdump.so")) {
        set_runtime(runtime, GCD_RUNTIME_OWN_HOST, "Mono");
    } else if (strstr(maps, "/libcoreclr.so")) {
        set_runtime(runtime, GCD_RUNTIME_DOTNET, ".NET");
        const char *framework = strstr(maps, framework_folder);
        if (framework)
            set_dotnet_version(runtime, framework + strlen(framework_folder));
    } else if (strstr(maps, "/mono-sgen") || strstr(maps, "/libmonosgen-2.0.so")) {
        set_runtime(runtime, GCD_RUNTIME_PLAIN_MONO, "Mono");
    }
}

/* Threads give away a runtime that is linked into the program, and anyone may read their names. */
static void inspect_threads(pid_t pid, gcd_runtime *runtime)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return;
    bool own = false;
    for (const struct dirent *thread; (thread = readdir(threads));) {
        char *name = gcd_read_text(NULL, "%s/%s/comm", path, thread->d_name);
        if (name && starts_with(name, ".NET "))
            set_runtime(runtime, GCD_RUNTIME_DOTNET, ".NET");
        else if (name && starts_with(name, "SGen worker"))
            set_runtime(runtime, GCD_RUNTIME_PLAIN_MONO, "Mono");
        else if (name && starts_with(name, "gcdump-") && strtol(thread->d_name, NULL, 10) != pid)
            own = true;
        free(name);
    }
    closedir(threads);
    if (own)
        set_runtime(runtime, GCD_RUNTIME_OWN_HOST,
                    runtime->kind == GCD_RUNTIME_PLAIN_MONO ? "Mono" : "gcdump host");
}

void gcd_runtime_inspect(pid_t pid, gcd_runtime *runtime)
{
    set_runtime(runtime, GCD_RUNTIME_UNKNOWN, "");
    char *maps = gcd_read_text(NULL, "/proc/%d/maps", pid);
    if (maps)
        inspect_libraries(maps, runtime);
    free(maps);
    if (runtime->kind == GCD_RUNTIME_UNKNOWN)
        inspect_threads(pid, runtime);
}

void gcd_runtime_learn_version(gcd_runtime *runtime, const char *version)
{
    if (starts_with(version, EP_IPC_OWN_HOST_PREFIX)) {
        set_runtime(runtime, GCD_RUNTIME_OWN_HOST, version);
    } else if (*version != '\0') {
        /* The version alone does not tell CoreCLR from .NET's own Mono. */
        if (runtime->kind != GCD_RUNTIME_DOTNET)
            runtime->kind = GCD_RUNTIME_UNKNOWN;
        set_dotnet_version(runtime, version);
    }
}
