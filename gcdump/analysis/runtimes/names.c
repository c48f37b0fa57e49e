#include "gcdump/analysis/runtimes/names.h"

#include "eventpipe/base/error.h"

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

static bool span_matches(gcd_span name, gcd_span pattern)
{
    bool any_start = pattern.size > 0 && pattern.start[0] == '*';
    bool any_end = pattern.size > 1 && pattern.start[pattern.size - 1] == '*';
    const char *text = pattern.start + any_start;
    size_t size = pattern.size - any_start - any_end;
    if (size > name.size || (!any_start && !any_end && size != name.size))
        return false;
    if (any_start && any_end)
        return memmem(name.start, name.size, text, size) != NULL;
    return memcmp(name.start + (any_start ? name.size - size : 0), text, size) == 0;
}

bool gcd_simple_name_in(const char *name, const char *list)
{
    gcd_span simple = gcd_simple_name(name);
    while (*list) {
        gcd_span pattern = {list, strcspn(list, " ")};
        if (span_matches(simple, pattern))
            return true;
        list += pattern.size + (list[pattern.size] == ' ');
    }
    return false;
}

bool gcd_is_array(const char *name)
{
    size_t size = strlen(name);
    return size > 2 && (name[size - 1] == ']' || strcmp(name + size - 2, ",>") == 0);
}

static bool starts_with_any(const char *text, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (gcd_starts_with(text, starts[i]))
            return true;
    return false;
}

static const char *file_name(const char *path)
{
    const char *name = path + strlen(path);
    while (name > path && name[-1] != '/' && name[-1] != '\\')
        name--;
    return name;
}

/* CoreCLR names a nested type without its namespace, so the module has to tell. */
static bool is_framework(const gcd_type *type)
{
    static const char *const starts[] = {
        "System.",
        "Microsoft.Extensions.",
        "Microsoft.AspNetCore.",
        "Microsoft.Win32.",
        "Microsoft.CSharp.",
        "Microsoft.EntityFrameworkCore.",
        "Mono.",
        "mscorlib.",
    };
    return starts_with_any(type->name, starts, EP_COUNT_OF(starts)) ||
           starts_with_any(file_name(type->module), starts, EP_COUNT_OF(starts));
}

static bool is_collection(const gcd_type *type)
{
    static const char *const starts[] = {"System.Collections.", "System.Threading.Channels."};
    return starts_with_any(type->name, starts, EP_COUNT_OF(starts)) ||
           starts_with_any(file_name(type->module), starts, EP_COUNT_OF(starts)) ||
           gcd_simple_name_in(
               type->name,
               "Node CallbackNode TaskNode Tables Entry *Segment Container Tuple ValueTuple StrongBox Lazy "
               "WeakReference ConditionalWeakTable Action Func *EventHandler "
               "*Callback Predicate MulticastDelegate Object");
}

gcd_type_role gcd_role_of(const gcd_type *type)
{
    if (type->kind != GCD_TYPE_OBJECT)
        return GCD_ROLE_NONE;
    bool framework = is_framework(type);
    bool holds_references = strstr(type->name, "][") || strcmp(type->name, "System.String[]") == 0;
    if (framework && !holds_references &&
        gcd_simple_name_in(type->name, "String Byte SByte Char Boolean Int16 Int32 Int64 UInt16 UInt32 "
                                       "UInt64 IntPtr Single Double Decimal Guid DateTime"))
        return GCD_ROLE_DATA;
    if (gcd_is_array(type->name) || (framework && is_collection(type)))
        return GCD_ROLE_PLUMBING;
    /* dotnet-gcdump spells "<>c" as "[]c". */
    if (gcd_simple_name_in(type->name, "<* []*"))
        return GCD_ROLE_GENERATED;
    return framework ? GCD_ROLE_FRAMEWORK : GCD_ROLE_APPLICATION;
}

bool gcd_is_named_as_link(const char *name)
{
    return gcd_simple_name_in(name, "*Node *Link *Cell *Entry *Bucket *Segment *Chunk");
}

bool gcd_is_whole_collection(const char *name)
{
    return gcd_starts_with(name, "System.Collections.") && !gcd_is_array(name) &&
           !gcd_is_named_as_link(name) && !gcd_simple_name_in(name, "Tables");
}

gcd_span gcd_static_field(const char *name)
{
    if (!gcd_starts_with(name, GCD_STATIC_PREFIX))
        return (gcd_span){0};
    const char *dot = strrchr(name, '.');
    const char *start = dot ? dot + 1 : name + strlen(GCD_STATIC_PREFIX);
    size_t size = strlen(start);
    return (gcd_span){start, size - (size > 0 && start[size - 1] == ']')};
}
