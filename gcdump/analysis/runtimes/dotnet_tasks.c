#include "gcdump/analysis/runtimes/dotnet_tasks.h"

#include <fnmatch.h>

#include "eventpipe/base/error.h"

#define BOX "StateMachineBox"

/* Patterns for a name without its outer types and type arguments. A nested type has no namespace then. */
static const struct {
    const char *pattern;
    gcd_task_role role;
} roles[] = {
    {"AsyncStateMachineBox", GCD_TASK_METHOD},
    {"DebugFinalizableAsyncStateMachineBox", GCD_TASK_METHOD},
    {BOX, GCD_TASK_METHOD},
    {"System.Runtime.CompilerServices.Continuation", GCD_TASK_FRAME},
    {"RuntimeAsyncTask", GCD_TASK_OF_FRAMES},
    {"System.Runtime.CompilerServices.RuntimeAsyncTaskContinuation", GCD_TASK_FRAME_WAIT},
    {"ValueTaskSourceContinuation", GCD_TASK_FRAME_WAIT},
    {"System.Threading.Tasks.Task", GCD_TASK_PLAIN},
    {"TaskNode", GCD_TASK_PLAIN},
    {"DelayPromise*", GCD_TASK_PLAIN},
    {"ValueTaskSourceAsTask", GCD_TASK_PLAIN},
    {"WhenAllPromise", GCD_TASK_PROMISE},
    {"TwoTaskWhenAnyPromise", GCD_TASK_PROMISE},
    {"CompleteOnInvokePromise", GCD_TASK_PROMISE},
    {"CancellationPromise", GCD_TASK_PROMISE},
    {"System.Threading.Tasks.UnwrapPromise", GCD_TASK_PROMISE},
    {"System.Threading.Tasks.Continuation*TaskFrom*Task", GCD_TASK_PROMISE},
    {"System.Threading.Tasks.*TaskContinuation", GCD_TASK_WRAPPER},
    {"ContinuationWrapper", GCD_TASK_WRAPPER},
    {"System.Action", GCD_TASK_ACTION},
    {"System.Threading.ExecutionContext", GCD_TASK_CONTEXT},
    {"System.Threading.Tasks.*TaskScheduler", GCD_TASK_CONTEXT},
    {"System.Func", GCD_TASK_CONTEXT},
};

static int depth_change(char character)
{
    return character == '<' || character == '[' ? 1 : character == '>' || character == ']' ? -1 : 0;
}

/* What follows the last `separator` that is outside all brackets, or the start. */
static const char *after_last(const char *start, const char *end, char separator)
{
    const char *found = start;
    int depth = 0;
    for (const char *at = start; at < end; at++) {
        depth += depth_change(*at);
        if (depth == 0 && *at == separator)
            found = at + 1;
    }
    return found;
}

/* The bracket that closes the one at `open`, or `end`. */
static const char *closing_bracket(const char *open, const char *end)
{
    int depth = 0;
    for (; open < end; open++)
        if ((depth += depth_change(*open)) == 0)
            break;
    return open;
}

static bool is_state_machine(const char *start, const char *end)
{
    const char *close = closing_bracket(start, end);
    return depth_change(*start) > 0 && close < end && close[1] == 'd';
}

gcd_task_role gcd_task_role_of(const char *type_name)
{
    const char *end = type_name + strlen(type_name), *inner = after_last(type_name, end, '+');
    if (end - inner >= 2 && strcmp(end - 2, "[]") == 0)
        return GCD_TASK_NONE;
    if (is_state_machine(inner, end))
        return GCD_TASK_STATE_MACHINE;
    if (strcmp(type_name, "System.Collections.Generic.List<System.Object>") == 0)
        return GCD_TASK_LIST;
    char name[80] = "";
    size_t size = strcspn(inner, "<[`");
    if (size < sizeof name)
        memcpy(name, inner, size);
    for (size_t i = 0; i < EP_COUNT_OF(roles); i++)
        if (fnmatch(roles[i].pattern, name, 0) == 0)
            return roles[i].role;
    return GCD_TASK_NONE;
}

bool gcd_is_continuation_field(const char *field_name)
{
    return strcmp(field_name, "m_continuationObject") == 0;
}

bool gcd_is_completion_sentinel(const char *static_name)
{
    return strcmp(static_name, "s_taskCompletionSentinel") == 0;
}

/* Appends "Owner." for each outer type, but for the classes that hold lambdas. */
static void put_outer_types(ep_buffer *out, const char *start, const char *end)
{
    int depth = 0;
    for (const char *at = start; at < end; at++) {
        depth += depth_change(*at);
        if (depth != 0 || *at != '+')
            continue;
        if (depth_change(*start) == 0)
            ep_buffer_printf(out, "%.*s.", (int)(at - start), start);
        start = at + 1;
    }
}

/* The compiler writes a lambda as "<Outer>b__0" and a local function as "<Outer>g__Name|0_0". */
static void put_method(ep_buffer *out, const char *start, const char *end)
{
    const char *close = depth_change(*start) > 0 ? closing_bracket(start, end) : end;
    if (close == end) {
        ep_buffer_put(out, start, (size_t)(end - start));
        return;
    }
    put_method(out, start + 1, close);
    const char *bar = memchr(close, '|', (size_t)(end - close));
    if (bar && strncmp(close + 1, "g__", 3) == 0)
        ep_buffer_printf(out, ".%.*s", (int)(bar - close - 4), close + 4);
    else if (close[1] == 'b')
        ep_buffer_string(out, " (lambda)");
}

void gcd_async_method_name(ep_buffer *out, const char *box_name)
{
    enum {
        DEEPEST_NESTING = 8 /* Bounds the recursion of put_method. */
    };
    const char *end = box_name + strlen(box_name), *box = strstr(after_last(box_name, end, '+'), BOX);
    const char *open = box ? strpbrk(box, "<[") : NULL;
    if (open) {
        end = closing_bracket(open, end);
        const char *machine = after_last(open + 1, end, ','), *inner = after_last(machine, end, '+');
        if (is_state_machine(inner, end) && strspn(inner, "<[") <= DEEPEST_NESTING) {
            put_outer_types(out, machine, inner);
            put_method(out, inner + 1, closing_bracket(inner, end));
        } else {
            ep_buffer_put(out, machine, (size_t)(end - machine));
        }
    } else {
        ep_buffer_string(out, box_name);
    }
}

gcd_node gcd_completion_sentinel(const gcd_graph *graph)
{
    uint32_t type = 0;
    while (type < graph->type_count &&
           !(graph->types[type].field && gcd_is_completion_sentinel(graph->types[type].field)))
        type++;
    for (gcd_node node = 0; type < graph->type_count && node < graph->node_count; node++)
        if (graph->node_types[node] == type && graph->first_edge[node] < graph->first_edge[node + 1])
            return graph->edge_targets[graph->first_edge[node]];
    return GCD_NO_NODE;
}
