/* What a dump keeps of a command line. */
#include "eventpipe/base/command_line.h"
#include "tests/support/support.h"

/* A '|' stands for /proc's NUL. */
static const char *cut(const char *line)
{
    char *words = text_of("%s", line);
    size_t size = strlen(words);
    char separator = strchr(line, '|') ? '\0' : ' ';
    for (size_t i = 0; i < size; i++)
        words[i] = (char)(words[i] == '|' ? '\0' : words[i]);
    size = ep_cut_arguments(words, size, separator);
    assert_int_equal(words[size], '\0');
    for (size_t i = 0; i < size; i++)
        words[i] = (char)(words[i] ? words[i] : '|');
    return words;
}

TEST(only_the_program_and_its_entry_assembly_stay)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"/app/server --password x", "/app/server"},
        {"/app/server /app/server.dll key.dll", "/app/server /app/server.dll"},
        {"/app/server secret.dll", "/app/server"},
        {"/app/server --key=/server.dll", "/app/server"},
        {"dotnet App.dll --password x Other.dll", "dotnet App.dll"},
        {"dotnet exec --depsfile a.json --roll-forward Major App.DLL x", "dotnet App.DLL"},
        {"dotnet run --token secret.dll", "dotnet"},
        {"dotnet --key=secret.dll", "dotnet"},
        {"dotnet -- secret.dll", "dotnet"},
        {"/usr/bin/dotnet /opt/My App/App.dll x", "/usr/bin/dotnet /opt/My App/App.dll"},
        {"/usr/bin/dotnet /opt/tool --key secret.dll", "/usr/bin/dotnet"},
        {"mono --debug --profile=gcdump app.exe x", "mono app.exe"},
        {"mono --debug app secret.exe", "mono"},
        {"\"C:\\Program Files\\dotnet\\dotnet.exe\" \"C:\\My App\\App.dll\" /pw:x",
         "\"C:\\Program Files\\dotnet\\dotnet.exe\" \"C:\\My App\\App.dll\""},
        {"\"C:\\App.exe\"\"C:\\App.dll\"", "\"C:\\App.exe\""},
        {"\"/app/server --password x", "\"/app/server"},
        {"server\t--password\nx", "server"},
        {"/opt/My App/server|--password|x|", "/opt/My App/server"},
        {"dotnet|My App.dll|a b|", "dotnet|My App.dll"},
    };
    for (size_t i = 0; i < EP_COUNT_OF(cases); i++)
        assert_string_equal(cut(cases[i][0]), cases[i][1]);
}

TEST_MAIN(CASE(only_the_program_and_its_entry_assembly_stay))
