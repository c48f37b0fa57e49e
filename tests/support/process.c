/* Programs that tests start. Their output goes to memory files, so a child never waits for us. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "tests/support/support.h"

/* Only a hang should reach this, however loaded the machine is. */
#define PATIENCE_NS (240 * UINT64_C(1000000000))
#define POLL_US 1000

struct child_pipes {
    int in, out, err;
    size_t out_consumed;
    bool reaped;
    const char *name;
};

static bool is_assignment(const char *word)
{
    const char *end = word;
    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    return end != word && *end == '=';
}

static _Noreturn void become(const char *const *words, int in, const struct child_pipes *pipes)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* A shell that runs the tests in the background leaves these ignored. */
    (void)signal(SIGINT, SIG_DFL);
    (void)signal(SIGQUIT, SIG_DFL);
    (void)signal(SIGPIPE, SIG_DFL);
    dup2(in, STDIN_FILENO);
    dup2(pipes->out, STDOUT_FILENO);
    dup2(pipes->err, STDERR_FILENO);
    for (; is_assignment(*words); words++)
        putenv((char *)*words);
    execvp(words[0], (char *const *)words);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", words[0], strerror(errno));
    _exit(127);
}

static void close_input(struct child_pipes *pipes)
{
    if (pipes->in >= 0)
        close(pipes->in);
    pipes->in = -1;
}

static void release_child(void *object)
{
    child *child = object;
    if (!child->pipes->reaped) {
        kill(-child->pid, SIGKILL);
        waitpid(child->pid, NULL, 0);
    }
    close_input(child->pipes);
    close(child->pipes->out);
    close(child->pipes->err);
}

static int output_file(void)
{
    int fd = memfd_create("output", MFD_CLOEXEC);
    require(fd >= 0 && fcntl(fd, F_SETFL, O_APPEND) == 0);
    return fd;
}

child *child_start(const char *const *words)
{
    int input[2];
    require(pipe2(input, O_CLOEXEC) == 0);
    const char *const *program = words;
    while (is_assignment(*program))
        program++;
    child *child = test_memory(sizeof *child);
    child->pipes = test_memory(sizeof *child->pipes);
    *child->pipes = (struct child_pipes){
        .in = input[1], .out = output_file(), .err = output_file(), .name = text_of("%s", *program)};
    child->pid = fork();
    require(child->pid >= 0);
    if (child->pid == 0)
        become(words, input[0], child->pipes);
    setpgid(child->pid, child->pid);
    close(input[0]);
    child->pid_text = text_of("%d", child->pid);
    return at_test_end(release_child, child);
}

static size_t size_of(int fd)
{
    struct stat status;
    require(fstat(fd, &status) == 0);
    return (size_t)status.st_size;
}

static char *read_from(int fd, size_t offset, size_t *size)
{
    size_t count = size_of(fd) - offset;
    char *text = test_memory(count + 1);
    require(ep_pread_whole(fd, text, count, offset) == (ssize_t)count);
    if (size)
        *size = count;
    return text;
}

static _Noreturn void give_up(const child *child, const char *what)
{
    test_fail("%s %s\n-- output:\n%.4000s\n-- errors:\n%.8000s", child->pipes->name, what,
              read_from(child->pipes->out, 0, NULL), read_from(child->pipes->err, 0, NULL));
}

static bool has_ended(const child *child)
{
    siginfo_t ending = {0};
    return waitid(P_PID, (id_t)child->pid, &ending, WEXITED | WNOHANG | WNOWAIT) != 0 || ending.si_pid != 0;
}

static const char *take_line(struct child_pipes *pipes, const char *prefix)
{
    char *line = read_from(pipes->out, pipes->out_consumed, NULL);
    for (char *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        pipes->out_consumed += (size_t)(end - line) + 1;
        if (strncmp(line, prefix, strlen(prefix)) == 0)
            return line;
    }
    return NULL;
}

const char *child_await(child *child, const char *prefix)
{
    size_t seen = child->pipes->out_consumed;
    for (uint64_t start = ep_now_ns(); ep_now_ns() - start < PATIENCE_NS; usleep(POLL_US)) {
        bool ended = has_ended(child);
        size_t size = size_of(child->pipes->out);
        const char *line = size > seen ? take_line(child->pipes, prefix) : NULL;
        if (line)
            return line;
        if (ended)
            give_up(child, text_of("ended without printing \"%s\"", prefix));
        seen = size;
    }
    give_up(child, text_of("did not print \"%s\"", prefix));
}

void child_say(child *child, const char *line)
{
    void (*before)(int) = signal(SIGPIPE, SIG_IGN);
    int written = dprintf(child->pipes->in, "%s\n", line);
    (void)signal(SIGPIPE, before);
    if (written < 0)
        give_up(child, "no longer reads its input");
}

outcome child_finish(child *child)
{
    close_input(child->pipes);
    for (uint64_t start = ep_now_ns(); !has_ended(child); usleep(POLL_US))
        if (ep_now_ns() - start > PATIENCE_NS)
            give_up(child, "did not end");
    int status = 0;
    struct rusage usage;
    require(wait4(child->pid, &status, 0, &usage) == child->pid);
    child->pipes->reaped = true;
    outcome result = {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                      .err = read_from(child->pipes->err, 0, NULL),
                      .peak_kb = usage.ru_maxrss};
    result.out = read_from(child->pipes->out, child->pipes->out_consumed, &result.out_size);
    /* A sanitizer's exit status could pass for the failure that a test expects. */
    if (strstr(result.err, "Sanitizer: ") || strstr(result.err, ": runtime error: "))
        give_up(child, "tripped a sanitizer");
    return result;
}

outcome run_words(const char *const *words)
{
    child *child = child_start(words);
    outcome result = child_finish(child);
    /* Closed now, so that a test may run more programs than there are descriptors. */
    close(child->pipes->out);
    close(child->pipes->err);
    child->pipes->out = child->pipes->err = -1;
    return result;
}

outcome check_status(outcome result, int status, const char *file, int line)
{
    if (result.status != status)
        test_fail_at(file, line, "exit status %d, expected %d\n-- output:\n%.4000s\n-- errors:\n%.8000s",
                     result.status, status, result.out, result.err);
    return result;
}

long process_status_kb(pid_t pid, const char *key)
{
    const char *line = strstr(read_whole_file(text_of("/proc/%d/status", pid), NULL), text_of("\n%s:", key));
    require(line);
    return strtol(strchr(line, ':') + 1, NULL, 10);
}
