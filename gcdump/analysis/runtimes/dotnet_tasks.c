#include "gcdump/analysis/runtimes/dotnet_tasks.h"

#include <fnmatch.h>

#include "eventpipe/base/error.h"
#include "gcdump/base/spelling.h"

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

static bool is_state_machine(const char *start, const char *end)
{
    const char *close = gcd_opens_bracket(*start) ? gcd_closing_bracket(start, end) : end;
    return close < end && close[1] == 'd';
}

gcd_task_role gcd_task_role_of(const char *type_name)
{
    const char *end = type_name + strlen(type_name), *inner = gcd_after_last_separator(type_name, end, "+");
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

/* Whether this static holds the object that a completed task has in place of its continuation. */
static bool is_completion_sentinel(const char *static_name)
{
    return strcmp(static_name, "s_taskCompletionSentinel") == 0;
}

/* Appends "Owner." for each outer type, but for the classes that hold lambdas. */
static void put_outer_types(ep_buffer *out, const char *start, const char *end)
{
    for (const char *at; (at = gcd_next_separator(start, end, "+")) < end; start = at + 1)
        if (!gcd_opens_bracket(*start))
            ep_buffer_printf(out, "%.*s.", (int)(at - start), start);
}

void gcd_async_method_name(ep_buffer *out, const char *box_name)
{
    const char *end = box_name + strlen(box_name),
               *box = strstr(gcd_after_last_separator(box_name, end, "+"), BOX);
    const char *open = box ? strpbrk(box, "<[") : NULL;
    if (open) {
        end = gcd_closing_bracket(open, end);
        const char *machine = gcd_after_last_separator(open + 1, end, ","),
                   *inner = gcd_after_last_separator(machine, end, "+");
        if (is_state_machine(inner, end)) {
            put_outer_types(out, machine, inner);
            if (gcd_put_enclosing_method(out, inner, end))
                ep_buffer_string(out, " (lambda)");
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
           !(graph->types[type].field && is_completion_sentinel(graph->types[type].field)))
        type++;
    for (gcd_node node = 0; type < graph->type_count && node < graph->node_count; node++)
        if (graph->node_types[node] == type && graph->first_edge[node] < graph->first_edge[node + 1])
            return graph->edge_targets[graph->first_edge[node]];
    return GCD_NO_NODE;
}
