/* The `dotnet` command for a runtime that was put together from NuGet's pack, which lacks one. Like the real
 * command, it leaves all the work to the libhostfxr.so below its own folder. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifndef RUNTIME_VERSION
#define RUNTIME_VERSION "10.0.12"
#endif

typedef int host_main(int argc, char **argv, const char *host, const char *root, const char *application);

int main(int argc, char **argv)
{
    static char host[PATH_MAX], root[PATH_MAX], path[2 * PATH_MAX];
    if (readlink("/proc/self/exe", host, sizeof host - 1) < 0)
        return 1;
    (void)snprintf(root, sizeof root, "%.*s", (int)(strrchr(host, '/') - host), host);
    (void)snprintf(path, sizeof path, "%s/host/fxr/" RUNTIME_VERSION "/libhostfxr.so", root);
    void *library = dlopen(path, RTLD_LAZY);
    host_main *run = NULL;
    if (library)
        *(void **)&run = dlsym(library, "hostfxr_main_startupinfo");
    if (!run) {
        (void)fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    /* Since there is no such application, the first argument names it. */
    (void)snprintf(path, sizeof path, "%s.dll", host);
    return run(argc, argv, host, root, path);
}
