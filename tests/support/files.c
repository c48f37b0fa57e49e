/* Where things are: scratch files, build outputs, the corpus and installed tools. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/io.h"
#include "tests/support/support.h"

const char *scratch(const char *name)
{
    return text_of("%s/%s", scratch_folder(), name);
}

static const char *absolute(const char *path)
{
    char *resolved = realpath(path, NULL);
    return resolved ? at_test_end(free, resolved) : NULL;
}

const char *built(const char *name)
{
    const char *folder = getenv("GCDUMP_TEST_BUILD");
    return text_of("%s/%s", folder ? folder : absolute("build"), name);
}

const char *corpus(const char *name)
{
    const char *chosen = getenv("GCDUMP_CORPUS");
    const char *folder = absolute(chosen ? chosen : "../shared/corpus");
    if (!folder)
        skip_because("there is no corpus of recorded dumps (GCDUMP_CORPUS)");
    return text_of("%s/%s", folder, name);
}

char *read_whole_file(const char *path, size_t *size)
{
    enum {
        CHUNK = 1 << 16
    };
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        test_fail("cannot open %s: %s", path, strerror(errno));
    ep_buffer content = {0};
    ssize_t count = CHUNK;
    while (count == CHUNK) {
        require(ep_buffer_reserve(&content, CHUNK));
        count = ep_read_whole(fd, content.bytes + content.size, CHUNK);
        require(count >= 0);
        content.size += (size_t)count;
    }
    close(fd);
    if (size)
        *size = content.size;
    return at_test_end(free, ep_buffer_take_string(&content));
}

void write_whole_file(const char *path, const void *bytes, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 || !ep_write_whole(fd, bytes, size))
        test_fail("cannot write %s: %s", path, strerror(errno));
    close(fd);
}

void plant_file(const char *name, const char *text)
{
    expect_success(run_shell("mkdir -p \"$(dirname '%s')\"", scratch(name)));
    write_whole_file(scratch(name), text, strlen(text));
}

bool file_exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

const char *test_tools_folder(void)
{
    const char *chosen = getenv("GCDUMP_TEST_TOOLS");
    const char *cache = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (chosen && *chosen)
        return chosen;
    if (cache && *cache)
        return text_of("%s/gcdump-test-tools", cache);
    return text_of("%s/.cache/gcdump-test-tools", home ? home : "");
}

/* The pinned tools come before whatever is on PATH. */
const char *tool_path(const char *name)
{
    const char *path = getenv("PATH");
    char *folders = text_of("%s/bin:%s", test_tools_folder(), path ? path : "");
    for (const char *folder; (folder = strsep(&folders, ":"));) {
        const char *candidate = text_of("%s/%s", folder, name);
        if (access(candidate, X_OK) == 0)
            return candidate;
    }
    missing_tool(name);
}

const char *dotnet_program(const char *name)
{
    tool_path("dotnet");
    const char *program = absolute(text_of("build/dotnet/%s/%s.dll", name, name));
    if (!program)
        missing_tool(text_of("the .NET SDK, which builds %s,", name));
    return program;
}
