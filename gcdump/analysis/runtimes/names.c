#include "gcdump/analysis/runtimes/names.h"

gcd_span gcd_simple_name(const char *name)
{
    const char *end = name + strlen(name), *start = gcd_after_last_separator(name, end, ".+/");
    /* A generated name starts with a bracket. */
    const char *rest = gcd_opens_bracket(*start) ? gcd_closing_bracket(start, end) : start;
    return (gcd_span){start, (size_t)(rest - start) + strcspn(rest, "<[")};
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
