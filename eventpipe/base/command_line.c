#include "eventpipe/base/command_line.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>

typedef struct word {
    const char *start, *end;
} word;

typedef struct words {
    const char *at, *end;
    char separator;
} words;

static bool separates(const words *rest, char character)
{
    return rest->separator ? (unsigned char)character <= ' ' : character == '\0';
}

/* Empty at the end. A quote that is never closed is an ordinary character. */
static word next_word(words *rest)
{
    while (rest->at < rest->end && separates(rest, *rest->at))
        rest->at++;
    const char *start = rest->at, *closing = NULL;
    if (rest->separator && start < rest->end && *start == '"')
        closing = memchr(start + 1, '"', (size_t)(rest->end - start - 1));
    if (closing)
        rest->at = closing + 1;
    while (!closing && rest->at < rest->end && !separates(rest, *rest->at))
        rest->at++;
    return (word){start, rest->at};
}

static size_t size_of(word text)
{
    return (size_t)(text.end - text.start);
}

static bool equals(word text, const char *other, size_t size)
{
    return size_of(text) == size && strncasecmp(text.start, other, size) == 0;
}

static bool is(word text, const char *other)
{
    return equals(text, other, strlen(other));
}

/* The name of a file, without its folder, its quotes, and a final .dll or .exe. */
static word stem_of(word path, bool *is_assembly)
{
    word name = {path.end, path.end};
    if (size_of(path) > 0 && path.end[-1] == '"')
        name.start = name.end = path.end - 1;
    while (name.start > path.start && !strchr("/\\\"", name.start[-1]))
        name.start--;
    word extension = {size_of(name) > 4 ? name.end - 4 : name.end, name.end};
    *is_assembly = is(extension, ".dll") || is(extension, ".exe");
    name.end = *is_assembly ? extension.start : name.end;
    return name;
}

static bool names_assembly(word path)
{
    bool is_assembly;
    stem_of(path, &is_assembly);
    return is_assembly;
}

/* .NET gives the assembly's full path, with no quotes around one that has spaces. */
static word join_full_path(word first, words rest)
{
    word last = first;
    while (*first.start == '/' && size_of(last) > 0 && *last.start != '-' && !names_assembly(last))
        last = next_word(&rest);
    return names_assembly(last) && *last.start != '-' ? (word){first.start, last.end} : (word){0};
}

/* A launcher's own options come first, and some take the next word as their value. */
static word launched_assembly(words *rest, bool is_dotnet)
{
    bool may_be_value = false;
    for (word next; size_of(next = next_word(rest)) > 0 && !is(next, "--");) {
        bool is_option = *next.start == '-';
        if (!is_option && names_assembly(next))
            return next;
        if (!is_option && !may_be_value && !is(next, "exec"))
            return is_dotnet && rest->separator ? join_full_path(next, *rest) : (word){0};
        may_be_value = is_dotnet && is_option;
    }
    return (word){0};
}

static word entry_assembly(word program, words *rest)
{
    bool is_assembly;
    word name = stem_of(program, &is_assembly);
    if (is(name, "dotnet") || is(name, "mono") || is(name, "mono-sgen") || is(name, "corerun"))
        return launched_assembly(rest, is(name, "dotnet"));
    /* An application's own host is named after its assembly. */
    word second = next_word(rest);
    bool has_same_name = equals(stem_of(second, &is_assembly), name.start, size_of(name));
    return has_same_name && is_assembly && *second.start != '-' ? second : (word){0};
}

size_t ep_cut_arguments(char *line, size_t size, char separator)
{
    words rest = {line, line + size, separator};
    word program = next_word(&rest), entry = entry_assembly(program, &rest);
    size_t kept = size_of(program);
    memmove(line, program.start, kept);
    /* With no separator between the two there is no room for one, and no entry assembly either. */
    if (entry.start && entry.start > program.end) {
        line[kept++] = separator;
        memmove(line + kept, entry.start, size_of(entry));
        kept += size_of(entry);
    }
    line[kept] = '\0';
    return kept;
}
