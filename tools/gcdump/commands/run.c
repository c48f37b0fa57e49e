#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gcdump/process/tracing.h"
#include "tools/gcdump/console.h"

/* As the shell and env(1) have them. */
enum {
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NO_SUCH_PROGRAM = 127,
};

static exit_status run(const arguments *arguments)
{
    ep_error error;
    char **words = calloc(arguments->operand_count + 1, sizeof *words);
    if (!words) {
        (void)ep_fail_memory(&error, "the command");
        return fail_with(&error);
    }
    memcpy(words, arguments->operands, arguments->operand_count * sizeof *words);
    /* The service starts either way: a diagnostic aid must not keep it down. */
    if (gcd_consent_to_tracing(&error))
        gcd_notify(&console, GCD_NOTICE,
                   "gcdump: any process of this user may trace %s, and so read and change its memory",
                   words[0]);
    else
        gcd_notify(&console, GCD_WARNING, "%s", error.message);
    (void)signal(SIGXFSZ, SIG_DFL);
    execvp(words[0], words);
    ep_error_set_errno(&error, "cannot run %s", words[0]);
    free(words);
    fail_with(&error);
    return (exit_status)(error.system_error == ENOENT ? EXIT_NO_SUCH_PROGRAM : EXIT_CANNOT_EXECUTE);
}

const command run_command = {
    .name = "run",
    .synopsis = "-- COMMAND...",
    .summary = "Start a program so that its own user can read its memory",
    .description =
        "Where Yama's ptrace_scope is 1, as on most Kubernetes nodes, a user may not trace its own "
        "processes. "
        "This lifts that for one process, and then becomes COMMAND, with the same pid. gcdump can then read "
        "the heap with a short pause, and with the names of fields. Nothing is loaded into the program.\n"
        "It opens the process to every other process of the same user that can see it: each can read its "
        "secrets, change its memory and run code in it. Other users gain nothing. The children of COMMAND "
        "are "
        "not opened, so a script must start the service with exec. Once the runtime's createdump has run, as "
        "for `dotnet-dump collect`, the permission is gone until a restart.\n"
        "The exit status is that of COMMAND; or 127 if it is not found, and 126 if it cannot be run.",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .examples =
        (const example[]){{"gcdump run -- dotnet Shop.dll", "As the entry point of a container."}, {0}},
    .run = run,
};
