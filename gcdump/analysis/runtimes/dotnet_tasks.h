/* What the names of .NET's types say of their part in an await. Stock and qualified names both work. */
#ifndef GCD_DOTNET_TASKS_H
#define GCD_DOTNET_TASKS_H

#include "eventpipe/base/buffer.h"
#include "gcdump/heap/graph.h"

typedef enum gcd_task_role {
    GCD_TASK_NONE,
    GCD_TASK_METHOD,        /* The box that holds a suspended async method. */
    GCD_TASK_PLAIN,         /* A task that a timer, a semaphore or the program completes. */
    GCD_TASK_PROMISE,       /* A task that other tasks complete, such as that of WhenAll. */
    GCD_TASK_STATE_MACHINE, /* A method's state as an object of its own: an iterator, or a debug build. */
    GCD_TASK_WRAPPER,       /* Stands between a task and its continuation. */
    GCD_TASK_ACTION,        /* The delegate that resumes a method. */
    GCD_TASK_LIST,          /* Where a task keeps several continuations. */
    GCD_TASK_CONTEXT,       /* What a task refers to ahead of its continuation. */
    /* The runtime's own async, from .NET 11 on. */
    GCD_TASK_FRAME,      /* A suspended method. Its first reference is to its caller's, if that has one. */
    GCD_TASK_OF_FRAMES,  /* The task that the last of a chain of frames completes. */
    GCD_TASK_FRAME_WAIT, /* Stands between what is awaited and the first frame. */
} gcd_task_role;

gcd_task_role gcd_task_role_of(const char *type_name);
bool gcd_is_continuation_field(const char *field_name);
/* What a completed task has in place of its continuation, or GCD_NO_NODE. */
gcd_node gcd_completion_sentinel(const gcd_graph *graph);
/* Appends the method that a box's type stands for, as its source names it: "Shop.Warehouse.Reserve". Any
 * other name stays as it is. */
void gcd_async_method_name(ep_buffer *out, const char *box_name);

#endif
