/* The reader of CoreCLR's types. The input is a list of changes to what was read of a real process, which
 * runs only while that is recorded. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "eventpipe/base/cursor.h"
#include "tests/names/snapshot.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static snapshot taken;

static bool record(ep_error *error)
{
    int input[2], output[2];
    pid_t pid;
    posix_spawn_file_actions_t actions;
    char *words[] = {(char *)"dotnet", (char *)"build/dotnet/Named/Named.dll", NULL}, ready;
    if (pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC) || posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO) ||
        posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO) ||
        posix_spawnp(&pid, words[0], &actions, NULL, words, environ))
        return ep_fail(error, EP_E_SYSTEM, "cannot start dotnet");
    posix_spawn_file_actions_destroy(&actions);
    close(output[1]);
    bool ok = (read(output[0], &ready, 1) == 1 || ep_fail(error, EP_E_SYSTEM, "dotnet ended")) &&
              snapshot_take(&taken, pid, error);
    close(input[1]);
    (void)waitpid(pid, NULL, 0);
    return ok;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    ep_error error;
    if (taken.words.count == 0 && !record(&error)) {
        (void)fprintf(stderr, "%s\n", error.message);
        abort();
    }
    ep_id_slot *words[256];
    uint64_t kept[EP_COUNT_OF(words)];
    size_t count = 0, name_count;
    for (ep_cursor input = ep_cursor_over(bytes, size, 0);
         ep_cursor_left(&input) && count < EP_COUNT_OF(words); count++) {
        words[count] = snapshot_pick(&taken, ep_cursor_u32(&input, "word"));
        kept[count] = words[count]->value;
        uint8_t how = ep_cursor_u8(&input, "how");
        uint64_t number = ep_cursor_u32(&input, "number");
        uint64_t choices[] = {snapshot_pick(&taken, number)->value, words[count]->key - number % 32 * 8,
                              kept[count] ^ number << (how >> 2), number};
        words[count]->value = choices[how % EP_COUNT_OF(choices)];
    }
    gcd_memory_source source = snapshot_source(&taken);
    (void)exercise_runtime(&source, &name_count, NULL);
    while (count--)
        words[count]->value = kept[count];
    return 0;
}
