#include "tests/collect/runtimes.h"

#include "tests/collect/targets.h"

const char *dotnet_launcher(const char *version)
{
    if (strcmp(version, "10") == 0)
        return tool_path("dotnet");
    const char *path = text_of("%s/dotnet%s/lib/dotnet/dotnet", test_tools_folder(), version);
    if (!file_exists(path))
        missing_tool(text_of(".NET %s", version));
    return path;
}

child *start_dotnet_words(const char *version, const char *const *words)
{
    const char *line[32] = {"DOTNET_ROLL_FORWARD=Major"};
    size_t count = 1;
    bool launched = false;
    for (; *words; words++) {
        require(count + 2 < EP_COUNT_OF(line));
        if (!launched && !strchr(*words, '=')) {
            line[count++] = dotnet_launcher(version);
            launched = true;
        }
        line[count++] = *words;
    }
    return start_ready(line);
}
