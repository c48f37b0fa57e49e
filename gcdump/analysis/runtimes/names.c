#include "gcdump/analysis/runtimes/names.h"

#include <strings.h>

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

gcd_span gcd_module_name(const char *path)
{
    const char *end = path + strlen(path), *start = end;
    while (start > path && start[-1] != '/' && start[-1] != '\\')
        start--;
    if (end - start > 4 && (strcasecmp(end - 4, ".dll") == 0 || strcasecmp(end - 4, ".exe") == 0))
        end -= 4;
    return (gcd_span){start, (size_t)(end - start)};
}

gcd_span gcd_namespace_of(const char *type_name)
{
    const char *dot = memrchr(type_name, '.', strcspn(type_name, "<[+/"));
    return (gcd_span){type_name, dot ? (size_t)(dot - type_name) : 0};
}

static size_t end_of_part(gcd_span scope, size_t from)
{
    const char *dot = from < scope.size ? memchr(scope.start + from, '.', scope.size - from) : NULL;
    return dot ? (size_t)(dot - scope.start) : scope.size;
}

gcd_span gcd_product_of(gcd_span scope, const char *vendors)
{
    gcd_span first = {scope.start, end_of_part(scope, 0)};
    return gcd_scope_in(first, vendors) ? (gcd_span){scope.start, end_of_part(scope, first.size + 1)} : first;
}

bool gcd_scope_within(gcd_span scope, gcd_span outer)
{
    return outer.size > 0 && scope.size >= outer.size && scope.start[0] == outer.start[0] &&
           memcmp(scope.start, outer.start, outer.size) == 0 &&
           (scope.size == outer.size || scope.start[outer.size] == '.');
}

size_t gcd_scope_in(gcd_span scope, const char *list)
{
    size_t longest = 0;
    for (const char *at = list; at && scope.size > 0 && (at = strchr(at, *scope.start)) && *at; at++) {
        gcd_span item = {at, at == list || at[-1] == ' ' ? (size_t)(strchrnul(at, ' ') - at) : 0};
        if (item.size > longest && gcd_scope_within(scope, item))
            longest = item.size;
    }
    return longest;
}
