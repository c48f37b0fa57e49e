/* Which runtime a process runs, and so how it can be dumped. */
#ifndef GCD_RUNTIME_KIND_H
#define GCD_RUNTIME_KIND_H

#include <stdbool.h>
#include <sys/types.h>

typedef enum gcd_runtime_kind {
    GCD_RUNTIME_UNKNOWN,
    GCD_RUNTIME_DOTNET,     /* CoreCLR, in a single-file application too. */
    GCD_RUNTIME_OWN_HOST,   /* It links this project's runtime library; Mono with our module does. */
    GCD_RUNTIME_PLAIN_MONO, /* Without our module. */
    GCD_RUNTIME_NATIVE_AOT,
    GCD_RUNTIME_DOTNET_MONO, /* The Mono within .NET, as on Android and iOS. */
} gcd_runtime_kind;

typedef struct gcd_process_runtime {
    gcd_runtime_kind kind;
    unsigned major, patch; /* Of .NET; 0 if not known. */
    bool server_gc;        /* Known for NativeAOT only. */
    bool guessed;          /* Its files are out of sight, so the kind and the GC are only likely. */
    bool lacks_eventpipe, lacks_createdump;
    bool is_library; /* CoreCLR is in a file of its own, not in a single-file application. */
    char label[128]; /* ".NET 8.0.15" */
} gcd_process_runtime;

/* Goes by the process's files and threads. */
void gcd_runtime_inspect(pid_t pid, gcd_process_runtime *runtime);
/* Adds what the runtime itself gave as its version and its command line. Either may be "". */
void gcd_runtime_learn(gcd_process_runtime *runtime, const char *version, const char *command_line);

typedef struct gcd_image_marks {
    gcd_runtime_kind kind; /* One of .NET's runtimes, or unknown. */
    bool lacks_eventpipe;  /* NativeAOT that was published without EventSourceSupport. */
} gcd_image_marks;

/* All zero for a file that cannot be read. */
gcd_image_marks gcd_inspect_image(const char *path);

#endif
