/* Which runtime a process runs, and so how it can be dumped. */
#ifndef GCD_RUNTIME_KIND_H
#define GCD_RUNTIME_KIND_H

#include <sys/types.h>

typedef enum gcd_runtime_kind {
    GCD_RUNTIME_UNKNOWN,
    GCD_RUNTIME_DOTNET,     /* CoreCLR or NativeAOT: it walks the heap before it answers the request. */
    GCD_RUNTIME_OWN_HOST,   /* It links this project's runtime library; Mono with our module does. */
    GCD_RUNTIME_PLAIN_MONO, /* Without our module. */
} gcd_runtime_kind;

typedef struct gcd_runtime {
    gcd_runtime_kind kind;
    unsigned major;  /* Of .NET; 0 if not known. */
    char label[128]; /* ".NET 8.0.15" */
} gcd_runtime;

/* Goes by the process's libraries and threads. */
void gcd_runtime_inspect(pid_t pid, gcd_runtime *runtime);
/* Adds what the runtime itself gave as its version. */
void gcd_runtime_learn_version(gcd_runtime *runtime, const char *version);

#endif
