#include "tests/lab/lab.h"

#include <unistd.h>

enum {
    MOST_WORDS = 64
};

void restart_with_machine(char **argv, const char *flavour, const char *const *programs)
{
    if (getenv("LAB_MACHINE"))
        return;
    const char *chosen = getenv("LAB_FLAVOUR");
    const char *words[MOST_WORDS] = {"tests/lab/machine.sh", "--or-without"};
    size_t count = 2;
    for (; *programs && count + 6 < MOST_WORDS; programs++) {
        words[count++] = "--with";
        words[count++] = *programs;
    }
    words[count++] = chosen ? chosen : flavour;
    words[count++] = argv[0];
    words[count] = argv[1];
    execv(words[0], (char *const *)words);
    perror(words[0]);
    exit(1);
}

static void need_machine(void)
{
    const char *lack = getenv("LAB_LACKS");
    if (lack && !file_exists(built("gcdump-static")))
        skip_because("this build has no static binary");
    if (lack)
        missing_tool(lack);
}

static char *output_of(outcome result)
{
    expect_success(result);
    if (result.out_size > 0 && result.out[result.out_size - 1] == '\n')
        result.out[result.out_size - 1] = '\0';
    return result.out;
}

char *on_node(const char *format, ...)
{
    need_machine();
    char *line;
    va_list values;
    va_start(values, format);
    int length = vasprintf(&line, format, values);
    va_end(values);
    require(length >= 0);
    return output_of(run_program("node", text_of("set -e; %s", (char *)at_test_end(free, line))));
}

/* The helpers that run programs cannot be used once a test is ending. */
static void stop_pod(void *command)
{
    if (system(command) != 0) /* NOLINT(cert-env33-c) */
        print_error("failed: %s\n", (char *)command);
}

static outcome run_joined(const char *const *first, const char *const *rest)
{
    const char *line[MOST_WORDS] = {0};
    size_t count = 0;
    while (*first)
        line[count++] = *first++;
    while (*rest && count + 1 < MOST_WORDS)
        line[count++] = *rest++;
    return run_words(line);
}

const char *start_pod_words(const char *const *words)
{
    need_machine();
    at_test_end(stop_pod, text_of("pod stop %s", words[0]));
    expect_success(run_joined(WORDS("pod", "start"), words));
    return words[0];
}

const char *collect_from_pod_words(const char *pod, const char *const *options)
{
    static unsigned count;
    const char *path = scratch(text_of("from-pod-%u.gcdump", ++count));
    outcome dump = expect_success(
        run_joined(WORDS("pod", "exec", pod, "gcdump", "collect", "-p", "1", "-o", "-"), options));
    write_whole_file(path, dump.out, dump.out_size);
    return path;
}

const char *pid_of_pod(const char *pod)
{
    return output_of(run_program("pod", "pid", pod));
}

const char *ask_pod(const char *pod, const char *line)
{
    return output_of(run_program("pod", "say", pod, line));
}

void leave_in_pod(const char *pod, const char *file, unsigned megabytes)
{
    expect_success(run_program("pod", "leave", pod, file, text_of("%u", megabytes)));
}

const char *shared(const char *name)
{
    need_machine();
    return text_of("%s/%s", getenv("LAB_SHARE"), name);
}
