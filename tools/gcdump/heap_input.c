#include "tools/gcdump/heap_input.h"

#include "gcdump/sources/coreclr/values/contents.h"
#include "tools/gcdump/console.h"

exit_status load_dump_or_target(const arguments *arguments, unsigned extras, gcd_heap *heap)
{
    if (target_given(arguments) == (arguments->operand_count > 0))
        return fail_usage(arguments, "give either a dump or a process (-p PID)");
    if (!target_given(arguments))
        return load_dump(arguments, arguments->operands[0], extras, heap);
    exit_status status = load_target(arguments, extras, heap);
    if (status != EXIT_DONE || !(extras & WITH_CONTENTS))
        return status;
    /* Our own hosts send their values with the dump. */
    const gcd_process_facts *process = &heap->facts.process;
    bool is_own_host =
        process->family == GCD_FAMILY_OTHER || gcd_find_text_column(&heap->graph.columns, GCD_COLUMN_VALUE);
    ep_error error;
    if (!is_own_host && !gcd_heap_read_process(heap, (pid_t)process->pid, &error))
        gcd_notify(&console, GCD_WARNING, "%s", error.message);
    return status;
}
