#include "gcdump/process/listing.h"

#include <stdlib.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/base/remedies.h"

enum {
    NAMED_MATCHES = 6, /* As many as fit in a message. */
    SHOWN_COMMAND_LENGTH = 100,
};

/* A diagnostics server is a thread of its own, so most processes need no search. */
static bool is_dumpable(gcd_socket_search *search, const gcd_process *process, gcd_socket_place *place)
{
    return process->thread_count > 1 && gcd_socket_find(search, process, place) == GCD_SOCKET_FOUND;
}

bool gcd_list_dumpable(gcd_listed_process **listed, size_t *count, ep_error *error)
{
    gcd_process *processes = NULL;
    size_t process_count = 0;
    *listed = NULL;
    *count = 0;
    if (!gcd_process_list(&processes, &process_count, error))
        return false;

    gcd_socket_search search = {0};
    size_t capacity = 0;
    bool fits = true;
    for (size_t i = 0; i < process_count; i++) {
        fits = ep_array_reserve(listed, &capacity, *count + 1, sizeof **listed);
        if (!fits)
            break;
        gcd_listed_process *entry = &(*listed)[*count];
        if (!is_dumpable(&search, &processes[i], &entry->socket))
            continue;
        entry->process = processes[i];
        gcd_process_program(&entry->process, &entry->program);
        gcd_runtime_inspect(entry->process.pid, &entry->runtime);
        ++*count;
    }
    gcd_socket_search_free(&search);
    free(processes);
    if (fits)
        return true;
    free(*listed);
    return ep_fail_memory(error, "the list of processes");
}

/* Better matches have higher values. */
typedef enum match {
    NO_MATCH,
    MATCH_WITHOUT_SOCKET,
    MATCH_BY_ASSEMBLY,
    MATCH_BY_PROCESS_NAME, /* The only kind that dotnet-gcdump knows. */
} match;

static bool names_assembly(const char *name, const char *program)
{
    size_t length = strlen(program);
    const char *extension = strncmp(name, program, length) == 0 ? name + length : NULL;
    return extension && (!*extension || strcmp(extension, ".dll") == 0 || strcmp(extension, ".exe") == 0);
}

static match match_name(gcd_socket_search *search, const gcd_process *process, const char *name)
{
    if (process->pid == getpid() || process->state == 'Z')
        return NO_MATCH;
    gcd_program program;
    gcd_process_program(process, &program);
    bool by_process = strcmp(name, process->name) == 0 || strcmp(name, basename(program.executable)) == 0;
    if (!by_process && !names_assembly(name, program.name))
        return NO_MATCH;
    gcd_socket_place place;
    if (!is_dumpable(search, process, &place))
        return MATCH_WITHOUT_SOCKET;
    return by_process ? MATCH_BY_PROCESS_NAME : MATCH_BY_ASSEMBLY;
}

/* Moves the best matches to the front, and returns their number. */
static size_t keep_best_matches(gcd_process *processes, size_t count, const char *name)
{
    gcd_socket_search search = {0};
    match best = MATCH_WITHOUT_SOCKET;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        match found = match_name(&search, &processes[i], name);
        if (found > best) {
            best = found;
            kept = 0;
        }
        if (found == best)
            processes[kept++] = processes[i];
    }
    gcd_socket_search_free(&search);
    return kept;
}

static void explain_ambiguity(const gcd_process *matches, size_t count, const char *name, ep_error *error)
{
    ep_error_set(error, EP_E_NOT_FOUND, "%zu processes are named %s", count, name);
    for (size_t i = 0; i < count && i < NAMED_MATCHES; i++) {
        gcd_program program;
        gcd_process_program(&matches[i], &program);
        ep_error_advise(error, "%d is %.*s", matches[i].pid, SHOWN_COMMAND_LENGTH, program.command_line);
    }
    gcd_advise(error, GCD_TRY_CHOOSE_PID, "{} (`gcdump ps` lists them all)");
}

bool gcd_find_named(const char *name, pid_t *pid, ep_error *error)
{
    gcd_process *processes = NULL;
    size_t count = 0;
    if (!gcd_process_list(&processes, &count, error))
        return false;
    count = *name ? keep_best_matches(processes, count, name) : 0;
    if (count == 0)
        ep_error_set(error, EP_E_NOT_FOUND,
                     "no process is named %s; `gcdump ps` lists those that can be dumped", name);
    else if (count > 1)
        explain_ambiguity(processes, count, name, error);
    else
        *pid = processes[0].pid;
    free(processes);
    return count == 1;
}
