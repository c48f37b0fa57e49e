/* Chromium takes longer to start than a check takes to run, so one serves all the tests of a program. */
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "tests/viewer/viewer.h"

static FILE *connection;
static pid_t driver;

static void stop_driver(void)
{
    (void)fclose(connection);
    waitpid(driver, NULL, 0);
}

static void start_driver(void)
{
    const char *packages = viewer_npm_packages(), *node = tool_path("node"),
               *chromium = tool_path("chromium");
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    driver = fork();
    require(driver >= 0);
    if (driver == 0) {
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        setenv("NODE_PATH", packages, 1);
        unsetenv("TMPDIR"); /* That folder goes when the first test ends. */
        execl(node, node, "tests/viewer/scripts/browser.cjs", chromium, (char *)NULL);
        _exit(127);
    }
    close(ends[1]);
    connection = fdopen(ends[0], "r");
    require(connection && atexit(stop_driver) == 0);
}

void viewer_check_in_browser(const char *const *request)
{
    if (!connection)
        start_driver();
    json_t *words = json_array();
    for (; *request; request++)
        json_array_append_new(words, json_string(*request));
    const char *line = text_of("%s\n", (char *)at_test_end(free, json_dumps(words, JSON_COMPACT)));
    json_decref(words);

    char *answer = NULL;
    size_t capacity = 0;
    bool answered =
        ep_send_whole(fileno(connection), line, strlen(line)) && getline(&answer, &capacity, connection) > 0;
    at_test_end(free, answer);
    if (!answered)
        test_fail("the browser's driver has ended");
    const char *fault = json_string_value(json_array_get(parse_json(text_of("[%s]", answer)), 0));
    require(fault);
    if (*fault)
        test_fail("%s", fault);
}
