#include "gcdump/analysis/runtimes/names.h"

gcd_span gcd_simple_name(const char *name)
{
    gcd_span simple = {name, 0};
    unsigned depth = 0;
    bool ended = false;
    for (const char *at = name; *at; at++) {
        bool opens = *at == '<' || *at == '[';
        if (depth == 0 && (*at == '.' || *at == '+' || *at == '/')) {
            simple = (gcd_span){at + 1, 0};
            ended = false;
            continue;
        }
        ended |= opens && depth == 0 && at != simple.start; /* A generated name starts with a bracket. */
        simple.size += !ended;
        if (opens)
            depth++;
        else if (depth > 0 && (*at == '>' || *at == ']'))
            depth--;
    }
    return simple;
}

bool gcd_next_word(const char **list, gcd_span *word)
{
    if (!*list || !**list)
        return false;
    const char *end = strchrnul(*list, ' ');
    *word = (gcd_span){*list, (size_t)(end - *list)};
    *list = end + (*end == ' ');
    return true;
}

bool gcd_span_matches(gcd_span name, gcd_span pattern)
{
    const char *star = memchr(pattern.start, '*', pattern.size);
    if (!star)
        return name.size == pattern.size && memcmp(name.start, pattern.start, name.size) == 0;
    size_t before = (size_t)(star - pattern.start), after = pattern.size - before - 1;
    if (before == 0 && after > 0 && star[after] == '*')
        return memmem(name.start, name.size, star + 1, after - 1) != NULL;
    return name.size >= before + after && memcmp(name.start, pattern.start, before) == 0 &&
           memcmp(name.start + name.size - after, star + 1, after) == 0;
}

bool gcd_span_in(gcd_span name, const char *list)
{
    for (gcd_span pattern; gcd_next_word(&list, &pattern);)
        if (gcd_span_matches(name, pattern))
            return true;
    return false;
}

bool gcd_is_array(const char *name)
{
    size_t size = strlen(name);
    return size > 2 && (name[size - 1] == ']' || strcmp(name + size - 2, ",>") == 0);
}

gcd_span gcd_field_as_written(const char *field)
{
    const char *close = field[0] == '<' ? strchr(field, '>') : NULL;
    if (close && (strcmp(close, ">k__BackingField") == 0 || strcmp(close, ">P") == 0))
        return (gcd_span){field + 1, (size_t)(close - field - 1)};
    return (gcd_span){field, strlen(field)};
}
