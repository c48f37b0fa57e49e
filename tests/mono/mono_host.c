#include "tests/mono/mono_host.h"

#include <dlfcn.h>

/* A sanitized module needs the sanitizer's runtime to be first in a process that was built without it. Mono
 * handles its own faults, and frees little at exit. */
static const char *const *sanitizer_words(void)
{
    const char **words = test_memory(3 * sizeof *words);
    Dl_info runtime;
    void *symbol = dlsym(RTLD_DEFAULT, "__asan_init");
    if (dlsym(RTLD_DEFAULT, "__tsan_init"))
        skip_because("ThreadSanitizer cannot follow how Mono stops threads");
    if (symbol && dladdr(symbol, &runtime)) {
        if (!strstr(runtime.dli_fname, ".so"))
            skip_because("this compiler links AddressSanitizer statically, so it cannot be loaded into Mono");
        words[0] = text_of("LD_PRELOAD=%s", runtime.dli_fname);
        words[1] = "ASAN_OPTIONS=detect_leaks=0:handle_segv=0:handle_sigfpe=0:use_sigaltstack=0";
    }
    return words;
}

static size_t count_words(const char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

const char *const *joined_words(const char *const *first, const char *const *second)
{
    size_t first_count = count_words(first), second_count = count_words(second);
    const char **all = test_memory((first_count + second_count + 1) * sizeof *all);
    memcpy(all, first, first_count * sizeof *all);
    memcpy(all + first_count, second, second_count * sizeof *all);
    return all;
}

const char *const *mono_words(const char *profile, const char *const *words)
{
    const char *mono = tool_path("mono");
    if (!file_exists(built("libmono-profiler-gcdump.so")))
        missing_tool("libmono-2.0-dev");
    const char *const *environment =
        joined_words(sanitizer_words(), WORDS(text_of("LD_LIBRARY_PATH=%s", built(""))));
    for (; *words && strchr(*words, '=') && **words != '-'; words++)
        environment = joined_words(environment, WORDS(*words));
    return joined_words(joined_words(environment, WORDS(mono, text_of("--profile=%s", profile))), words);
}

const char *mono_program(const char *name)
{
    const char *path = built(text_of("tests/mono/%s.exe", name));
    if (!file_exists(path))
        missing_tool("mcs");
    return path;
}

const char *mono_compiler(void)
{
    const char *launcher = tool_path("mcs");
    const char *path =
        text_of("%.*s/../lib/mono/4.5/mcs.exe", (int)(strrchr(launcher, '/') - launcher), launcher);
    if (!file_exists(path))
        missing_tool("mcs.exe");
    return path;
}

child *await_ready(child *program)
{
    child_await(program, "ready");
    return program;
}

const char *collect_from(const child *program, const char *file_name)
{
    const char *path = scratch(file_name);
    expect_success(run_gcdump("collect", "-p", program->pid_text, "-t", "200", "-o", path));
    return path;
}

json_t *type_row(const json_t *report, const char *name)
{
    json_t *row = find_row(member(report, "types"), "name", name);
    if (!row)
        test_fail("the report has no type %s", name);
    return row;
}
